/* The one rule that splits lateness among hops, for a verdict, an incident and the tail alike. */
#ifndef WLY_ANALYSIS_EXCESS_H
#define WLY_ANALYSIS_EXCESS_H

#include "analysis/tally.h"

/* One hop, in one journey or in several of a kind. */
struct wly_part_of_path {
    const struct wly_hop_tally *typical; /* from the baseline; may be NULL */
    uint64_t count;
    double span;   /* the sum of its times */
    double excess; /* the result */
    double detour; /* the part of it that comes from taking the hop at all */
    size_t place;  /* the caller's */
};

/* A hop's excess is what it takes beyond its median. A path may also be long because of hops that
 * the typical journey does not take, or takes less often. That much is theirs, the longest first.
 *
 *     typical      send 1 decode 1 receive               total   2
 *     resent       send 100 retx 1 decode 1 receive      total 102: all 100 go to send → retx
 *
 * A journey that is not complete is judged by the path that it was seen to take. It reorders the
 * parts. `kind` is NULL if no journey of the kind is complete. */
void wly_share_excess(struct wly_part_of_path *parts, size_t count,
                      const struct wly_kind_tally *kind, uint64_t journeys);

/* What a part's cause takes beyond typical, or 0. */
double wly_cause_excess(const struct wly_part_of_path *part, uint32_t cause, double span);

/* The baseline's kind for a journey. One without a beginning is held against the commonest kind. */
uint32_t wly_peers_of(const struct wly_tally *baseline, const struct whylate_journey *journey);

/* Fills in the typical times and the verdict of a copy, whose hops' numbers are their occurrences.
 */
void wly_journey_judge(struct whylate_journey *journey, const struct wly_tally *baseline);

bool wly_journey_is_late(const struct wly_tally *baseline, const struct whylate_journey *journey);

/* Of judged journeys: negative if `a` exceeds its kind's typical total by more than `b`. */
int wly_compare_worst_first(const struct whylate_journey *a, const struct whylate_journey *b);

#endif
