#include "format/exact_clock.h"

unsigned __int128 wly_gcd(unsigned __int128 a, unsigned __int128 b)
{
    while (b) {
        unsigned __int128 rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static bool split_into_ns(uint64_t numerator, uint64_t denominator, uint64_t *ns, uint64_t *rest)
{
    unsigned __int128 scaled = (unsigned __int128)numerator * WLY_NS_PER_SECOND;
    *ns = (uint64_t)(scaled / denominator);
    *rest = (uint64_t)(scaled % denominator);
    return scaled / denominator <= UINT64_MAX;
}

bool wly_edge_scale_init(struct wly_edge_scale *scale, const struct whylate_exact_clock *clock)
{
    /* A phase of 0/0 is what a designated initializer leaves when there is none. */
    uint64_t phase_den = clock->phase_num ? clock->phase_den : 1;
    if (!clock->period_num || !clock->period_den || !phase_den) {
        return false;
    }
    uint64_t common = (uint64_t)wly_gcd(clock->period_den, phase_den);
    if (__builtin_mul_overflow(clock->period_den, phase_den / common, &scale->denominator) ||
        __builtin_mul_overflow(clock->period_num, phase_den / common, &scale->period) ||
        __builtin_mul_overflow(clock->phase_num, clock->period_den / common, &scale->phase)) {
        return false;
    }
    return split_into_ns(scale->period, scale->denominator, &scale->period_ns,
                         &scale->period_rest) &&
           split_into_ns(scale->phase, scale->denominator, &scale->phase_ns, &scale->phase_rest);
}

/* The part of a nanosecond, over the scale's denominator. */
static uint64_t fraction_of_ns(const struct wly_edge_scale *scale, uint64_t ticks)
{
    unsigned __int128 rest = (unsigned __int128)ticks * scale->period_rest + scale->phase_rest;
    return (uint64_t)(rest % scale->denominator);
}

uint64_t wly_edge_extra_ps(const struct wly_edge_scale *scale, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)fraction_of_ns(scale, ticks) * 1000 / scale->denominator);
}

int wly_edge_compare_within_ns(const struct wly_edge_scale *a, uint64_t a_ticks,
                               const struct wly_edge_scale *b, uint64_t b_ticks)
{
    unsigned __int128 left = (unsigned __int128)a_ticks * a->period + a->phase;
    unsigned __int128 right = (unsigned __int128)b_ticks * b->period + b->phase;
    if (left > UINT64_MAX || right > UINT64_MAX) {
        left = fraction_of_ns(a, a_ticks);
        right = fraction_of_ns(b, b_ticks);
    }
    left *= b->denominator;
    right *= a->denominator;
    return (left > right) - (left < right);
}
