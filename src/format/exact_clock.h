/* Arithmetic on exact clocks, without rounding until the final floor to nanoseconds. */
#ifndef WLY_FORMAT_EXACT_CLOCK_H
#define WLY_FORMAT_EXACT_CLOCK_H

#include <stdbool.h>

#include <whylate/event.h>

#define WLY_NS_PER_SECOND UINT64_C(1000000000)

/* Edge n is at (phase + n * period) / denominator seconds. */
struct wly_edge_scale {
    uint64_t denominator, period, phase;
    /* The same in nanoseconds, as a whole part and a remainder over `denominator`. */
    uint64_t period_ns, period_rest, phase_ns, phase_rest;
};

/* False if the period is 0, or period and phase have no common denominator within 64 bits. */
bool wly_edge_scale_init(struct wly_edge_scale *scale, const struct whylate_exact_clock *clock);

/* Rounded down; UINT64_MAX if it does not fit. */
static inline uint64_t wly_edge_ns(const struct wly_edge_scale *scale, uint64_t ticks)
{
    unsigned __int128 rest = (unsigned __int128)ticks * scale->period_rest + scale->phase_rest;
    unsigned __int128 ns = (unsigned __int128)ticks * scale->period_ns + scale->phase_ns;
    if (rest >= scale->denominator) {
        ns += rest / scale->denominator;
    }
    return ns > UINT64_MAX ? UINT64_MAX : (uint64_t)ns;
}

/* What wly_edge_ns() rounds away, in whole picoseconds. */
uint64_t wly_edge_extra_ps(const struct wly_edge_scale *scale, uint64_t ticks);

/* Orders two edges that lie in the same nanosecond. */
int wly_edge_compare_within_ns(const struct wly_edge_scale *a, uint64_t a_ticks,
                               const struct wly_edge_scale *b, uint64_t b_ticks);

unsigned __int128 wly_gcd(unsigned __int128 a, unsigned __int128 b);

#endif
