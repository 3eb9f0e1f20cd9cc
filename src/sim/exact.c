/* Rational time and clocks, in 64-bit terms with 128-bit intermediates. */
#include "sim/exact.h"

#define NS_PER_SECOND UINT64_C(1000000000)
#define PS_PER_SECOND UINT64_C(1000000000000)

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    while (b != 0) {
        const uint64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

struct whylate_sim_time whylate_sim_seconds(uint64_t numerator, uint64_t denominator)
{
    if (denominator == 0) {
        return (struct whylate_sim_time){numerator, 0};
    }
    const uint64_t divisor = greatest_common_divisor(numerator, denominator);
    return (struct whylate_sim_time){numerator / divisor, denominator / divisor};
}

struct whylate_sim_time whylate_sim_nanoseconds(uint64_t count)
{
    return whylate_sim_seconds(count, NS_PER_SECOND);
}

struct whylate_sim_time whylate_sim_picoseconds(uint64_t count)
{
    return whylate_sim_seconds(count, PS_PER_SECOND);
}

int whylate_sim_time_compare(struct whylate_sim_time a, struct whylate_sim_time b)
{
    return (int)wly_time_before(b, a) - (int)wly_time_before(a, b);
}

/* Rewrites both times over their least common denominator. */
static bool share_denominator(struct whylate_sim_time *a, struct whylate_sim_time *b)
{
    if (a->denominator == 0 || b->denominator == 0) {
        return false;
    }
    *a = whylate_sim_seconds(a->numerator, a->denominator);
    *b = whylate_sim_seconds(b->numerator, b->denominator);
    const uint64_t divisor = greatest_common_divisor(a->denominator, b->denominator);
    const uint64_t a_factor = b->denominator / divisor;
    const uint64_t b_factor = a->denominator / divisor;
    if (__builtin_mul_overflow(a->denominator, a_factor, &a->denominator) ||
        __builtin_mul_overflow(a->numerator, a_factor, &a->numerator) ||
        __builtin_mul_overflow(b->numerator, b_factor, &b->numerator)) {
        return false;
    }
    b->denominator = a->denominator;
    return true;
}

bool whylate_sim_time_add(struct whylate_sim_time a, struct whylate_sim_time b,
                          struct whylate_sim_time *sum)
{
    uint64_t numerator;
    if (!share_denominator(&a, &b) ||
        __builtin_add_overflow(a.numerator, b.numerator, &numerator)) {
        return false;
    }
    *sum = whylate_sim_seconds(numerator, a.denominator);
    return true;
}

bool whylate_sim_time_floor_ns(struct whylate_sim_time time, uint64_t *ns)
{
    if (time.denominator == 0) {
        return false;
    }
    const wly_wide result = (wly_wide)time.numerator * NS_PER_SECOND / time.denominator;
    if (result > UINT64_MAX) {
        return false;
    }
    *ns = (uint64_t)result;
    return true;
}

bool whylate_sim_clock_init(struct whylate_sim_clock *clock, uint64_t hz_numerator,
                            uint64_t hz_denominator, struct whylate_sim_time phase)
{
    struct whylate_sim_time period = {hz_denominator, hz_numerator};
    if (!share_denominator(&period, &phase) || period.numerator == 0) {
        return false;
    }
    *clock = (struct whylate_sim_clock){
        .period = period.numerator,
        .phase = phase.numerator,
        .denominator = period.denominator,
        .last_edge = (UINT64_MAX - phase.numerator) / period.numerator,
    };
    return true;
}

bool whylate_sim_clock_edge(const struct whylate_sim_clock *clock, uint64_t edge,
                            struct whylate_sim_time *time)
{
    if (edge > clock->last_edge) {
        return false;
    }
    *time = whylate_sim_seconds(wly_edge_time(clock, edge).numerator, clock->denominator);
    return true;
}

/* Edge n is at or before the time when (phase + n * period) * t.den <= t.num * denominator. */
static wly_wide count_edges(const struct whylate_sim_clock *clock, struct whylate_sim_time time,
                            bool inclusive)
{
    const wly_wide scaled_time = (wly_wide)time.numerator * clock->denominator;
    const wly_wide scaled_phase = (wly_wide)clock->phase * time.denominator + (inclusive ? 0 : 1);
    if (scaled_time < scaled_phase) {
        return 0;
    }
    return (scaled_time - scaled_phase) / ((wly_wide)clock->period * time.denominator) + 1;
}

static uint64_t at_most_64_bits(wly_wide count)
{
    return count > UINT64_MAX ? UINT64_MAX : (uint64_t)count;
}

uint64_t wly_edges_before(const struct whylate_sim_clock *clock, struct whylate_sim_time time)
{
    return at_most_64_bits(count_edges(clock, time, false));
}

uint64_t wly_edges_through(const struct whylate_sim_clock *clock, struct whylate_sim_time time)
{
    return at_most_64_bits(count_edges(clock, time, true));
}

static bool first_edge_past(const struct whylate_sim_clock *clock, struct whylate_sim_time time,
                            bool inclusive, uint64_t *edge)
{
    if (time.denominator == 0) {
        return false;
    }
    const wly_wide count = count_edges(clock, time, inclusive);
    if (count > clock->last_edge) {
        return false;
    }
    *edge = (uint64_t)count;
    return true;
}

bool whylate_sim_clock_edge_at_or_after(const struct whylate_sim_clock *clock,
                                        struct whylate_sim_time time, uint64_t *edge)
{
    return first_edge_past(clock, time, false, edge);
}

bool whylate_sim_clock_edge_after(const struct whylate_sim_clock *clock,
                                  struct whylate_sim_time time, uint64_t *edge)
{
    return first_edge_past(clock, time, true, edge);
}
