#include "collect/evidence/overdue.h"

/* Arrivals at random come near their mean a sixth of the time, and so seldom get this far. */
#define STEADY 6U
#define MOST_STEADINESS 64U
#define ENOUGH_INTERVALS 16U

/* A timer wakes its thread some tens of microseconds late. */
#define LEAST_OVERDUE_NS 600000U

/* After this, the loop has more likely ended. Its snapshot serves for the rest of a longer wait. */
#define LONGEST_WATCH_NS (2 * WLY_NS_PER_SECOND)

static struct wly_loop *loop_of(struct wly_loops *loops, const void *stage, uint32_t tid)
{
    struct wly_loop *least = loops->all;
    for (struct wly_loop *loop = loops->all; loop < loops->all + loops->count; loop++) {
        if (loop->stage == stage && loop->tid == tid) {
            return loop;
        }
        least = loop->steadiness + loop->intervals < least->steadiness + least->intervals ? loop
                                                                                          : least;
    }
    least = loops->count < WLY_FOLLOWED_LOOPS ? &loops->all[loops->count++] : least;
    *least = (struct wly_loop){.stage = stage, .tid = tid};
    return least;
}

/* The short intervals of a loop that is catching up say nothing against its period. */
void wly_loops_note(struct wly_loops *loops, const void *stage, uint32_t tid, uint64_t time_ns)
{
    struct wly_loop *loop = loop_of(loops, stage, tid);
    uint64_t ns = loop->last_ns ? time_ns - WLY_MIN(time_ns, loop->last_ns) : 0;
    uint64_t near_ns = loop->period_ns / 4;
    loop->last_ns = time_ns;
    loop->intervals += loop->intervals < ENOUGH_INTERVALS;
    loop->longest_ns = WLY_MAX(ns, loop->longest_ns - WLY_MIN(loop->longest_ns, ns / 8));
    if (ns && ns + near_ns >= loop->period_ns && ns <= loop->period_ns + near_ns) {
        loop->steadiness += loop->steadiness < MOST_STEADINESS;
        loop->period_ns = loop->period_ns - loop->period_ns / 8 + ns / 8;
    } else if (loop->steadiness < STEADY) {
        loop->steadiness /= 2;
        loop->period_ns = loop->steadiness ? loop->period_ns : ns;
    } else if (ns > loop->period_ns) {
        loop->steadiness -= 2;
    }
}

/* On a full host no loop is steady: it wakes late, and catches up. It is then due when it has
 * paused for half as long again as it lately did at most. */
static uint64_t due_ns_of(const struct wly_loop *loop)
{
    return loop->last_ns +
           (loop->steadiness >= STEADY ? loop->period_ns : loop->longest_ns + loop->longest_ns / 2);
}

void wly_loops_find_overdue(struct wly_loops *loops, const struct wly_threads *threads,
                            uint64_t now_ns, struct wly_suspects *suspects)
{
    for (struct wly_loop *loop = loops->all; loop < loops->all + loops->count; loop++) {
        uint64_t due_ns = due_ns_of(loop);
        if ((loop->steadiness < STEADY && loop->intervals < ENOUGH_INTERVALS) ||
            now_ns < due_ns + LEAST_OVERDUE_NS) {
            continue;
        }
        struct wly_thread *thread = wly_thread_find(threads, loop->tid);
        if (!thread || !thread->track) {
            loop->steadiness = loop->intervals = 0;
        } else if (now_ns < due_ns + LONGEST_WATCH_NS) {
            *WLY_APPEND(&suspects->all) = (struct wly_suspect){thread, loop->last_ns, false};
        }
    }
}
