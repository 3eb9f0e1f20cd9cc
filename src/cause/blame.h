/* Shares the lateness of an episode's messages among all the roots that had a part in it.
 *
 * Each nanosecond of a thread gets a weight: the lateness that it caused. A stall in which five
 * messages wait weighs five. What the thread did then is cut into pieces, and a piece that waited
 * for another thread passes its weight on to that one.
 */
#ifndef WLY_CAUSE_BLAME_H
#define WLY_CAUSE_BLAME_H

#include "cause/delays.h"

struct wly_blame {
    const struct whylate_step *root; /* NULL for that of the episode's chain */
    double share;
};

/* The shares sum to 1. Free `all.items`. */
struct wly_blames {
    WLY_ARRAY(struct wly_blame) all;
};

/* `history` counts from `since_ns` to `until_ns` only. Outside that, the verdicts' delays go to the
 * episode's chain, and the others to their own role and cause. */
struct wly_blames wly_share_blame(const struct wly_history *history, uint64_t since_ns,
                                  uint64_t until_ns, const struct wly_delays *delays,
                                  struct wly_step_store *store);

#endif
