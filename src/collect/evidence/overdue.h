/* Which threads should have begun their next cycle by now. Like the search for old hops, it only
 * decides where to look. */
#ifndef WLY_COLLECT_EVIDENCE_OVERDUE_H
#define WLY_COLLECT_EVIDENCE_OVERDUE_H

#include "collect/evidence/old_hops.h"

#define WLY_FOLLOWED_LOOPS 64U

/* All zero is empty. */
struct wly_loops {
    struct wly_loop {
        const void *stage; /* only tells stages apart */
        uint32_t tid;
        uint32_t steadiness; /* grows with each interval near the period, and shrinks with others */
        uint32_t intervals;  /* so far, until they are enough */
        uint64_t last_ns, period_ns;
        uint64_t longest_ns; /* of its intervals; it shrinks as time passes */
    } all[WLY_FOLLOWED_LOOPS];
    size_t count;
};

/* A thread has begun a message. */
void wly_loops_note(struct wly_loops *loops, const void *stage, uint32_t tid, uint64_t time_ns);

void wly_loops_find_overdue(struct wly_loops *loops, const struct wly_threads *threads,
                            uint64_t now_ns, struct wly_suspects *suspects);

#endif
