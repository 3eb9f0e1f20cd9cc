/* Follows a journey's verdict to its root. */
#ifndef WLY_CAUSE_CHAIN_H
#define WLY_CAUSE_CHAIN_H

#include "cause/step.h"

#define WLY_MAX_STEPS 10U

/* For a judged journey whose verdict has a backlog: whether the hop that began that took less than
 * half of the excess beyond its usual time. */
bool wly_backlog_is_a_pile_up(const struct whylate_journey *journey,
                              const struct whylate_backlog *backlog);

/* The message, the branch or the activity that the verdict's hop queued behind, or NULL. */
static inline const struct whylate_backlog *wly_backlog_of(const struct whylate_verdict *verdict)
{
    const struct whylate_evidence *evidence = verdict->hop->evidence;
    if (verdict->cause == WHYLATE_CAUSE_QUEUED && evidence && evidence->backlog.is_activity) {
        return &evidence->backlog;
    }
    return verdict->behind ? verdict->behind : verdict->other_branch;
}

/* The stretch of the input that the journey's chain needs. Its verdict must have a hop. */
void wly_chain_times(const struct whylate_journey *journey, uint64_t *since_ns, uint64_t *until_ns);

/* Gives the journey its chain, of at least one step. A history that was fed nothing gives what the
 * verdict itself knows. `cause` is the name of the verdict's. Steps that may have the id of another
 * message's branch are added to the store's `stamped`. */
void wly_chain_follow(const struct wly_history *history, struct whylate_journey *journey,
                      const char *cause, struct wly_step_store *store);

#endif
