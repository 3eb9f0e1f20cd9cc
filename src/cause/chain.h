/* Follows a journey's verdict to its root. */
#ifndef WLY_CAUSE_CHAIN_H
#define WLY_CAUSE_CHAIN_H

#include <string.h>

#include "cause/step.h"

#define WLY_MAX_STEPS 10U

/* As the late message's own hop between the same stages tells it, or 0. */
static inline uint64_t wly_usual_ns_of(const struct whylate_journey *journey,
                                       const struct whylate_backlog *backlog)
{
    for (size_t i = 0; i < journey->hop_count; i++) {
        const struct whylate_hop *hop = &journey->hops[i];
        if (hop->from_record->stream == hop->to_record->stream &&
            strcmp(hop->from, backlog->from) == 0 && strcmp(hop->to, backlog->to) == 0) {
            return hop->typical_ns;
        }
    }
    return 0;
}

/* Whether the hop that began it exceeds that by less than half of the verdict's excess. */
static inline bool wly_backlog_is_a_pile_up(const struct whylate_journey *journey,
                                            const struct whylate_backlog *backlog)
{
    uint64_t usual_ns = backlog->same_journey ? 0 : wly_usual_ns_of(journey, backlog);
    return backlog->end_ns - backlog->start_ns < usual_ns + journey->verdict.excess_ns / 2;
}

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
