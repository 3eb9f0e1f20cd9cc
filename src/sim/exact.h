/* Exact comparisons of clock edges, for the schedulers. */
#ifndef WLY_SIM_EXACT_H
#define WLY_SIM_EXACT_H

#include <whylate/sim_time.h>

__extension__ typedef unsigned __int128 wly_wide;

/* The time of an edge up to last_edge, not in lowest terms. */
static inline struct whylate_sim_time wly_edge_time(const struct whylate_sim_clock *clock,
                                                    uint64_t edge)
{
    return (struct whylate_sim_time){clock->phase + edge * clock->period, clock->denominator};
}

static inline bool wly_time_before(struct whylate_sim_time a, struct whylate_sim_time b)
{
    return (wly_wide)a.numerator * b.denominator < (wly_wide)b.numerator * a.denominator;
}

/* How many edges fall before `time`, or at it too. UINT64_MAX stands for that many or more. */
uint64_t wly_edges_before(const struct whylate_sim_clock *clock, struct whylate_sim_time time);
uint64_t wly_edges_through(const struct whylate_sim_clock *clock, struct whylate_sim_time time);

#endif
