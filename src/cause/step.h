/* What one thread did between two times, where, and whom it waited for. */
#ifndef WLY_CAUSE_STEP_H
#define WLY_CAUSE_STEP_H

#include <whylate/explain.h>

#include "cause/pieces.h"

/* An id of a step that is still as it was stamped. Its branch has a record within those times. */
struct wly_stamped_step {
    uint64_t *id;
    bool *has_id; /* if NULL, an id of no message stays */
    uint64_t since_ns, until_ns;
};

struct wly_stamped_steps {
    WLY_ARRAY(struct wly_stamped_step) all;
};

/* What steps point into. All zero to begin with. */
struct wly_step_store {
    struct wly_names texts;
    WLY_ARRAY(void *) blocks;
    struct wly_stamped_steps stamped; /* until their messages are found */
};

void *wly_step_store_copy(struct wly_step_store *store, const void *memory, size_t bytes);
void wly_step_store_free(struct wly_step_store *store);

/* A thread that a step waited for, and when. */
struct wly_lead {
    enum whylate_tie tie;
    uint32_t tid;
    struct wly_intervals times;
};

/* The longest first. All zero is none. */
struct wly_leads {
    WLY_ARRAY(struct wly_lead) all;
};

/* Those of the pieces at `place`, or of all if that is NULL. */
struct wly_leads wly_leads_of(const struct wly_pieces *pieces, const struct wly_sight *place);
void wly_leads_free(struct wly_leads *leads);

#define WLY_MAX_SHARES 5U /* functions, or tasks, of one step */
#define WLY_ANY_CAUSE UINT32_MAX

/* Fills in `step` from what the thread did in `times`. If its cause is WLY_ANY_CAUSE, that becomes
 * the state in which the thread spent most of them. `usual_ns` is how long they typically are. */
struct wly_leads wly_describe_step(const struct wly_history *history,
                                   const struct wly_thread_history *thread,
                                   const struct wly_intervals *times, uint64_t usual_ns,
                                   struct wly_step_store *store, struct whylate_step *step);

/* Gives the step the thread's role and numbers. Returns the thread, if anything is known of it. */
const struct wly_thread_history *wly_step_on_stream(const struct wly_history *history,
                                                    struct whylate_step *step, uint32_t stream);
const struct wly_thread_history *wly_step_on_thread(const struct wly_history *history,
                                                    struct whylate_step *step, uint32_t input,
                                                    uint32_t tid);

/* The least that a hypervisor took of those times. */
uint64_t wly_stolen_ns_in(const struct wly_thread_history *thread, uint64_t start_ns,
                          uint64_t end_ns);

static inline bool wly_is_a_state(uint32_t cause)
{
    return cause <= WHYLATE_CAUSE_UNKNOWN || cause == WHYLATE_CAUSE_THROTTLED;
}

uint32_t wly_cause_of_state(enum whylate_thread_state state);
enum whylate_ending wly_ending_of_wait(const struct wly_sight *sight);

/* The silence that takes at least half of the time, or NULL. */
const struct wly_silence *wly_silence_over(const struct wly_thread_history *thread,
                                           uint64_t start_ns, uint64_t end_ns);

/* The innermost activity that takes at least half of the time, or NULL. */
const char *wly_activity_over(const struct wly_thread_history *thread, uint64_t start_ns,
                              uint64_t end_ns);

#endif
