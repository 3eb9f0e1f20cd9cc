/* What one thread did between two times, where, and whom it waited for. */
#ifndef WLY_CAUSE_STEP_H
#define WLY_CAUSE_STEP_H

#include <whylate/explain.h>

#include "cause/history.h"

/* What steps point into. All zero to begin with. */
struct wly_step_store {
    struct wly_names texts;
    WLY_ARRAY(void *) blocks;
};

void *wly_step_store_copy(struct wly_step_store *store, const void *memory, size_t bytes);
void wly_step_store_free(struct wly_step_store *store);

/* The thread that a step waited for, and when. */
struct wly_lead {
    enum whylate_tie tie; /* none if it waited for nobody that can be seen */
    uint32_t tid;
    uint64_t start_ns, end_ns;
};

#define WLY_ANY_CAUSE UINT32_MAX

/* Fills in `step`, whose times are set. If its cause is WLY_ANY_CAUSE, that becomes the state in
 * which the thread spent most of them. */
struct wly_lead wly_describe_step(const struct wly_history *history,
                                  const struct wly_thread_history *thread,
                                  struct wly_step_store *store, struct whylate_step *step);

/* The silence that takes at least half of the time, or NULL. */
const struct wly_silence *wly_silence_over(const struct wly_thread_history *thread,
                                           uint64_t start_ns, uint64_t end_ns);

/* The innermost activity that takes at least half of the time, or NULL. */
const char *wly_activity_over(const struct wly_thread_history *thread, uint64_t start_ns,
                              uint64_t end_ns);

static inline uint64_t wly_overlap_ns(uint64_t start_ns, uint64_t end_ns, uint64_t other_start_ns,
                                      uint64_t other_end_ns)
{
    start_ns = WLY_MAX(start_ns, other_start_ns);
    end_ns = WLY_MIN(end_ns, other_end_ns);
    return end_ns > start_ns ? end_ns - start_ns : 0;
}

/* The index of the span in force at a time, or else of the first. */
static inline size_t wly_span_at(const struct wly_thread_history *thread, uint64_t time_ns)
{
    size_t after = WLY_FIRST_AFTER(&thread->spans, time_ns);
    return after ? after - 1 : 0;
}

static inline uint64_t wly_span_end_ns(const struct wly_thread_history *thread, size_t index)
{
    return index + 1 < thread->spans.count ? thread->spans.items[index + 1].time_ns : UINT64_MAX;
}

#endif
