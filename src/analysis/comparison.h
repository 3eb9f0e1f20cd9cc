/* Comparing two runs, and telling a change from noise.
 *
 * Neighbouring journeys are not independent: one stall slows hundreds. So each run is cut into 16
 * to 32 consecutive blocks, and a difference counts only if it is large beside the differences
 * between the blocks of one run (Welch's t on the blocks' means).
 */
#ifndef WLY_ANALYSIS_COMPARISON_H
#define WLY_ANALYSIS_COMPARISON_H

#include <whylate/explain.h>

#include "base/memory.h"

struct wly_run_blocks;

struct wly_run_blocks *wly_run_blocks_new(void);
void wly_run_blocks_free(struct wly_run_blocks *blocks);

/* An `on_journey`, with the blocks as its context. */
void wly_run_blocks_add(const struct whylate_journey *journey, void *context);

enum wly_change {
    WLY_WITHIN_NOISE,
    WLY_SLOWER,
    WLY_FASTER,
    WLY_TOO_FEW,
    WLY_ONLY_BEFORE,
    WLY_ONLY_AFTER
};

struct wly_difference {
    const char *from, *to; /* NULL for the total */
    uint32_t occurrence;
    const char *measure; /* "p50", "p99", or a cause, for its mean time in the hop */
    bool is_cause;
    uint64_t before_ns, after_ns;
    uint64_t before_ps, after_ps; /* of a percentile, where its run has picoseconds; or 0 */
    enum wly_change change;
};

static inline double wly_exact_ns(uint64_t ns, uint64_t ps)
{
    return ps ? (double)ps / 1000 : (double)ns;
}

struct wly_differences {
    WLY_ARRAY(struct wly_difference) all;
};

struct wly_compared_run {
    struct whylate_explainer *explainer;
    const struct whylate_summary *summary;
    const struct wly_run_blocks *blocks;
};

/* A change below `least_change`, a fraction, is noise however steady it is. */
struct wly_differences wly_compare_runs(const struct wly_compared_run *before,
                                        const struct wly_compared_run *after, double least_change);

/* A root of either run. Its step is the second run's, unless only the first has it. */
struct wly_root_difference {
    const struct whylate_step *step;
    const struct whylate_explainer *explainer; /* that names its cause */
    uint64_t before_ns, after_ns;              /* the lateness that it caused */
    enum wly_change change;
};

struct wly_root_differences {
    WLY_ARRAY(struct wly_root_difference) all;
};

/* The largest change first. Stalls are too few to tell their spread, so a root has moved if its
 * lateness for each message has at least doubled or halved, and by a tenth of all the lateness. */
struct wly_root_differences wly_compare_roots(const struct wly_compared_run *before,
                                              const struct wly_compared_run *after);

/* Whether a count is a larger share of its run's messages than it was before, beyond chance. Any at
 * all is more than none. */
bool wly_share_has_grown(uint64_t before, uint64_t before_messages, uint64_t after,
                         uint64_t after_messages);

#endif
