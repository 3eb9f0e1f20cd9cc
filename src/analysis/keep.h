/* Journeys that outlive the pass, and their verdicts. */
#ifndef WLY_ANALYSIS_KEEP_H
#define WLY_ANALYSIS_KEEP_H

#include "analysis/tally.h"

/* A deep copy in one allocation, for free(). */
struct whylate_journey *wly_journey_copy(const struct whylate_journey *journey,
                                         const struct wly_vocabulary *vocabulary);

/* Fills in a copy's typical times and verdict, from a tally that has been summarised. */
void wly_journey_judge(struct whylate_journey *journey, const struct wly_tally *tally);

/* A set of copies, which it owns. */
struct wly_journeys {
    WLY_ARRAY(struct whylate_journey *) all;
};

/* For a set of the `limit` slowest, which is a heap until it is sorted. */
bool wly_slowest_admits(const struct wly_journeys *set, size_t limit,
                        const struct whylate_journey *journey);
void wly_slowest_add(struct wly_journeys *set, size_t limit, struct whylate_journey *copy);

void wly_journeys_sort_slowest_first(struct wly_journeys *set);
void wly_journeys_sort_by_start(struct wly_journeys *set);
void wly_journeys_free(struct wly_journeys *set);

#endif
