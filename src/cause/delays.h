/* What made late messages late, in a form that outlives their journeys. */
#ifndef WLY_CAUSE_DELAYS_H
#define WLY_CAUSE_DELAYS_H

#include "cause/sender.h"

/* The part of one message's lateness that came from one cause in one hop. */
struct wly_delay {
    uint64_t rank; /* a hash of the message; the lowest are kept */
    uint64_t lateness_ns;
    struct wly_hand_over from;
    uint64_t end_ns;
    uint64_t backlog_ns; /* when the backlog began in which it queued */
    uint64_t usual_ns;   /* the longest typical hop of its thread */
    uint32_t stream, cause;
    uint32_t backlog_cause;
    bool is_verdicts;
};

/* From when on the thread's history tells of it. */
static inline uint64_t wly_delay_since_ns(const struct wly_delay *delay)
{
    return delay->cause == WHYLATE_CAUSE_QUEUED ? WLY_MIN(delay->backlog_ns, delay->from.sent_ns)
                                                : delay->from.sent_ns;
}

/* All zero to begin with. Free `all.items`. */
struct wly_delays {
    WLY_ARRAY(struct wly_delay) all;
};

/* Of a judged journey. Their lateness sums to about the journey's. */
void wly_delays_add(struct wly_delays *delays, const struct whylate_journey *journey);

/* Keeps a random sample, which does not depend on the order of adding or on earlier sampling. */
#define WLY_SAMPLED_DELAYS 128U
void wly_delays_sample(struct wly_delays *delays);

#endif
