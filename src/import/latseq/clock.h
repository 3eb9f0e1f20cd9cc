/* From the counter cycles of a raw LatSeq log to wall time, on a line through two S lines. */
#ifndef WLY_IMPORT_LATSEQ_CLOCK_H
#define WLY_IMPORT_LATSEQ_CLOCK_H

#include "stream/source.h"

struct wly_latseq_pair {
    uint64_t cycles, wall_ns;
};

/* All zero at first. */
struct wly_latseq_clock {
    struct wly_latseq_pair first, last;
    bool has_pairs;
    uint64_t rate_ns, rate_cycles; /* so many nanoseconds in so many cycles, once it is settled */
};

void wly_latseq_clock_add(struct wly_latseq_clock *clock, struct wly_latseq_pair pair);

/* Takes the rate from --counter-hz, or else from the pairs. */
int wly_latseq_clock_settle(struct wly_latseq_clock *clock, struct wly_source *source,
                            struct whylate_error *error);

/* Turns cycles into nanoseconds, rounding down. Returns false if those do not fit. */
bool wly_latseq_clock_convert(const struct wly_latseq_clock *clock, uint64_t *time);

#endif
