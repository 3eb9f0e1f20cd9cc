/* The journeys that the page can open: the worst, and those that they and the incidents blame. */
#ifndef WLY_PRESENT_DRAW_HELD_H
#define WLY_PRESENT_DRAW_HELD_H

#include "base/map.h"
#include "present/draw/settings.h"
#include "present/wording.h"

/* A message that a sentence names. Ids may be reused, so it has a time as well. */
struct wly_mention {
    uint64_t id, start_ns, end_ns;
};

/* All zero is empty. */
struct wly_held {
    const struct whylate_journey *first; /* the worst, or the slowest that had the id asked for */
    WLY_ARRAY(const struct whylate_journey *) all;
    size_t worst_count;  /* so many come first, and are the list of the worst */
    size_t victim_count; /* left out of that list, as it has a worse victim of their stall */
    WLY_ARRAY(struct wly_mention) mentions;
    struct wly_map mentioned_ids;
};

/* Once the analysis has its results. */
void wly_held_choose(struct wly_held *held, const struct wly_analysis *analysis,
                     const struct wly_draw_settings *settings);

/* In `on_journey`: keeps it if it is mentioned. `journey` is no longer valid afterwards. */
void wly_held_offer(struct wly_held *held, const struct wly_analysis *analysis,
                    const struct whylate_journey *journey);

/* Its place in `all`, or SIZE_MAX. */
size_t wly_held_place(const struct wly_held *held, const struct whylate_journey *journey);

/* The held journey that had this id at some time between the two, or NULL. */
const struct whylate_journey *wly_held_find(const struct wly_held *held, uint64_t id,
                                            uint64_t start_ns, uint64_t end_ns);

void wly_held_free(struct wly_held *held);

#endif
