/*
 * Exact simulated time and clocks.
 *
 * A time is a fraction of seconds, and edge n of a clock falls at phase + n * period. Nothing here
 * rounds, wraps or saturates: a function whose result does not fit returns false.
 */
#ifndef WHYLATE_SIM_TIME_H
#define WHYLATE_SIM_TIME_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Seconds. Times that the library returns are in lowest terms. A denominator of 0 is no time. */
struct whylate_sim_time {
    uint64_t numerator;
    uint64_t denominator;
};

struct whylate_sim_time whylate_sim_seconds(uint64_t numerator, uint64_t denominator);
struct whylate_sim_time whylate_sim_nanoseconds(uint64_t count);
struct whylate_sim_time whylate_sim_picoseconds(uint64_t count);

/* Negative, zero or positive as `a` is before, at or after `b`. */
int whylate_sim_time_compare(struct whylate_sim_time a, struct whylate_sim_time b);

/* Fails if the sum does not fit over the least common denominator of `a` and `b`. */
bool whylate_sim_time_add(struct whylate_sim_time a, struct whylate_sim_time b,
                          struct whylate_sim_time *sum);

bool whylate_sim_time_floor_ns(struct whylate_sim_time time, uint64_t *ns);

/* Edge n falls at (phase + n * period) / denominator seconds, for n up to last_edge. */
struct whylate_sim_clock {
    uint64_t period;
    uint64_t phase;
    uint64_t denominator;
    uint64_t last_edge;
};

/*
 * A clock of hz_numerator / hz_denominator Hz whose edge 0 falls at `phase`. Fails for a zero in
 * the frequency, and if period and phase have no common denominator within 64 bits.
 */
bool whylate_sim_clock_init(struct whylate_sim_clock *clock, uint64_t hz_numerator,
                            uint64_t hz_denominator, struct whylate_sim_time phase);

/* These take constant time, and fail if the edge lies past last_edge. */
bool whylate_sim_clock_edge(const struct whylate_sim_clock *clock, uint64_t edge,
                            struct whylate_sim_time *time);
bool whylate_sim_clock_edge_at_or_after(const struct whylate_sim_clock *clock,
                                        struct whylate_sim_time time, uint64_t *edge);
bool whylate_sim_clock_edge_after(const struct whylate_sim_clock *clock,
                                  struct whylate_sim_time time, uint64_t *edge);

#ifdef __cplusplus
}
#endif

#endif
