/* Journeys that outlive the scan. */
#ifndef WLY_ANALYSIS_KEEP_H
#define WLY_ANALYSIS_KEEP_H

#include "base/pack.h"
#include "journey/vocabulary.h"

/* A deep copy in one allocation, for free(). It has no verdict yet. */
struct whylate_journey *wly_journey_copy(const struct whylate_journey *journey,
                                         const struct wly_vocabulary *vocabulary);

/* Of a copy. */
size_t wly_journey_bytes(const struct whylate_journey *copy);

/* Unpacking makes a copy, whose names `texts` owns. */
void wly_journey_pack(struct wly_pack *pack, struct whylate_journey **copy,
                      struct wly_names *texts);

void wly_backlog_pack(struct wly_pack *pack, struct whylate_backlog *backlog,
                      struct wly_names *texts);

/* A set of copies, which it owns. */
struct wly_journeys {
    WLY_ARRAY(struct whylate_journey *) all;
};

typedef int wly_journey_order(const struct whylate_journey *a, const struct whylate_journey *b);

/* Sorts the set, and frees all but the first `limit`. */
void wly_journeys_keep_first(struct wly_journeys *set, wly_journey_order *order, size_t limit);

/* Leaves `from` empty. */
void wly_journeys_move(struct wly_journeys *into, struct wly_journeys *from);

/* Unpacking adds to the set. */
void wly_journeys_pack(struct wly_pack *pack, struct wly_journeys *set, struct wly_names *texts);
void wly_journeys_free(struct wly_journeys *set);

#endif
