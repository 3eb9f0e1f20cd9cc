/* The journeys that the page can open: the worst, and those that they and the incidents blame. */
#ifndef WLY_PRESENT_DRAW_HELD_H
#define WLY_PRESENT_DRAW_HELD_H

#include "base/map.h"
#include "present/draw/settings.h"
#include "present/wording.h"

/* A message that a sentence names. Ids may be reused, so it has a time as well. */
struct wly_mention {
    uint64_t id, start_ns, end_ns;
    const char *end_stage; /* or NULL; it tells apart messages that overlap */
};

static inline struct wly_mention wly_mention_of_hop(const struct whylate_backlog *hop)
{
    return (struct wly_mention){hop->id, hop->start_ns, hop->end_ns, hop->to};
}

/* So many roots are listed, each with the worst message that it made late. */
#define WLY_PAGE_ROOTS 6U

static inline struct wly_mention wly_mention_of_example(const struct whylate_root *root)
{
    return (struct wly_mention){root->example_id, root->step->start_ns, root->step->end_ns, NULL};
}

/* The other messages that the journey's verdict and chain name. Returns their number. */
#define WLY_MAX_MENTIONS_OF_ONE 12
size_t wly_mentions_of(const struct whylate_journey *journey,
                       struct wly_mention mentions[WLY_MAX_MENTIONS_OF_ONE]);

/* All zero is empty. */
struct wly_held {
    const struct whylate_reader *reader;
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

/* The held journey that is meant, or NULL. */
const struct whylate_journey *wly_held_find(const struct wly_held *held,
                                            struct wly_mention mention);

void wly_held_free(struct wly_held *held);

#endif
