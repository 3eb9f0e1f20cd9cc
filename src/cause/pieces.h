/* A thread's time in pieces, each with the sight that speaks for it and the thread that it waited
 * for. A chain takes the largest of them, and an episode's lateness is shared among all. */
#ifndef WLY_CAUSE_PIECES_H
#define WLY_CAUSE_PIECES_H

#include <whylate/chain.h>

#include "cause/ballot.h"
#include "cause/intervals.h"

/* Less than a tenth of a time is not worth a word. */
#define WLY_REAL_PART 10U

struct wly_piece {
    uint64_t start_ns, ns;
    double weight;
    const struct wly_sight *sight; /* NULL if it was not seen */
    enum whylate_tie tie;          /* none if it waited for nobody that can be seen */
    uint32_t tid;
};

/* Free `all.items`. */
struct wly_pieces {
    WLY_ARRAY(struct wly_piece) all;
};

/* All of the time in which it was blocked. */
struct wly_pieces wly_cut_waits(const struct wly_history *history,
                                const struct wly_thread_history *thread,
                                const struct wly_intervals *times);

/* The time that was sampled. A piece without a sight is time of which the kernel gave no sample.
 * None if the samples are too few to speak for `running_ns`. */
struct wly_pieces wly_cut_work(const struct wly_thread_history *thread,
                               const struct wly_intervals *times, uint64_t running_ns);

/* A place is one function's work, or its call, from whatever line and by whatever callers, on
 * whatever lock or file. Addresses without a symbol are not taken for one function, so there each
 * stack stands alone. */
static inline uint64_t wly_key_of_place(const struct wly_sight *sight)
{
    return wly_key_of_both(sight->function ? sight->function : sight->stack, sight->call);
}

static inline bool wly_is_same_place(const struct wly_sight *a, const struct wly_sight *b)
{
    return a && b ? wly_key_of_place(a) == wly_key_of_place(b) : a == b;
}

/* Counts the pieces that were seen. The candidates' items are sights. */
struct wly_ballot wly_count_places(const struct wly_pieces *pieces);

/* Gives the step the place of `sight`: the lock or file with most of its time, and the stack with
 * most of that. */
void wly_place_step(struct whylate_step *step, const struct wly_pieces *pieces,
                    const struct wly_sight *sight);

#endif
