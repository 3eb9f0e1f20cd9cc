/* Some stretches of one thread's time, such as those in which another waited for it. */
#ifndef WLY_CAUSE_INTERVALS_H
#define WLY_CAUSE_INTERVALS_H

#include "cause/history.h"

struct wly_interval {
    uint64_t start_ns, end_ns;
    double weight; /* the lateness that each of its nanoseconds caused */
};

/* In order and apart, unless a function says otherwise. Free `all.items`. */
struct wly_intervals {
    WLY_ARRAY(struct wly_interval) all;
};

/* An empty one is left out. */
void wly_intervals_add(struct wly_intervals *intervals, uint64_t start_ns, uint64_t end_ns,
                       double weight);

/* Puts them in order and apart. Where some overlapped, their weights add up. */
void wly_intervals_flatten(struct wly_intervals *intervals);

uint64_t wly_intervals_ns(const struct wly_intervals *intervals);
double wly_intervals_weighted_ns(const struct wly_intervals *intervals);

/* Their parts in which the thread was in that state, one for each span that they meet. */
struct wly_intervals wly_intervals_in_state(const struct wly_intervals *intervals,
                                            const struct wly_thread_history *thread,
                                            enum whylate_thread_state state);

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
