/* The final byte ranges of saved frames. */
#include "import/nr/places.h"

#include "nr_trace/story.h"

static bool has_moved(const struct wly_nr_places *places, const struct whylate_nr_event *arrival)
{
    const struct whylate_nr_event *ending =
        wly_map_get_pointer(&places->endings, nr_channel_of(arrival), arrival->frame);
    return ending && ending->lo != arrival->lo;
}

size_t wly_nr_places_find(struct wly_nr_places *places, const struct wly_nr_saved *saved)
{
    const struct whylate_nr_event *rows = saved->events.items;
    for (size_t i = 0; i < saved->events.count; i++) {
        if (rows[i].event >= WHYLATE_NR_EVENT_DELIVERED && rows[i].lo >= 0 &&
            rows[i].hi > rows[i].lo) {
            wly_map_put(&places->endings, nr_channel_of(&rows[i]), rows[i].frame,
                        (uintptr_t)&rows[i]);
        }
    }
    /* A frame that arrives before the end of an earlier one's bytes has pushed that one back. */
    struct wly_map last_arrivals = {0};
    for (size_t i = 0; i < saved->events.count; i++) {
        if (rows[i].event != WHYLATE_NR_EVENT_ARRIVAL) {
            continue;
        }
        uint64_t channel = nr_channel_of(&rows[i]);
        const struct whylate_nr_event *last = wly_map_get_pointer(&last_arrivals, channel, 0);
        if (has_moved(places, &rows[i]) ||
            (last && last->t_ms < rows[i].t_ms && rows[i].lo < last->hi)) {
            wly_map_put(&places->reordered, channel, 0, 1);
        }
        if (!last || rows[i].hi > last->hi) {
            wly_map_put(&last_arrivals, channel, 0, (uintptr_t)&rows[i]);
        }
    }
    wly_map_free(&last_arrivals);
    size_t unknown = 0;
    for (size_t i = 0; places->reordered.count > 0 && i < saved->events.count; i++) {
        unknown += rows[i].event == WHYLATE_NR_EVENT_ARRIVAL &&
                   wly_nr_place_of(places, &rows[i]).lo == INT64_MAX;
    }
    return unknown;
}

struct wly_nr_place wly_nr_place_of(const struct wly_nr_places *places,
                                    const struct whylate_nr_event *arrival)
{
    uint64_t channel = nr_channel_of(arrival);
    const struct whylate_nr_event *ending =
        wly_map_get_pointer(&places->endings, channel, arrival->frame);
    if (ending) {
        return (struct wly_nr_place){ending->lo, ending->hi};
    }
    return wly_map_get(&places->reordered, channel, 0)
               ? (struct wly_nr_place){INT64_MAX, INT64_MAX}
               : (struct wly_nr_place){arrival->lo, arrival->hi};
}

void wly_nr_places_free(struct wly_nr_places *places)
{
    wly_map_free(&places->endings);
    wly_map_free(&places->reordered);
}
