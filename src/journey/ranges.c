/* Who holds which bytes of each channel. */
#include "journey/tracker.h"

enum range_field {
    CHANNEL,
    LO,
    HI
};

/* Nodes are never unmapped, so the serial tells whether this one is still the holder. */
struct holding {
    uint64_t lo, hi;
    struct wly_node *node;
    uint64_t serial;
};

struct channel {
    WLY_ARRAY(struct holding) holdings; /* ascending and apart */
};

struct wly_ranges {
    WLY_ARRAY(struct channel) channels;
    struct wly_map channel_by_number;
};

static bool still_holds(const struct holding *holding)
{
    const struct wly_node *node = holding->node;
    return node->serial == holding->serial && node->is_current && !node->is_at_end &&
           !node->is_dropped;
}

/* The first holding that ends after `offset`. */
static size_t first_after(const struct channel *channel, uint64_t offset)
{
    size_t low = 0;
    size_t high = channel->holdings.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (channel->holdings.items[middle].hi > offset) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static void sweep(struct channel *channel)
{
    size_t kept = 0;
    for (size_t i = 0; i < channel->holdings.count; i++) {
        if (still_holds(&channel->holdings.items[i])) {
            channel->holdings.items[kept++] = channel->holdings.items[i];
        }
    }
    channel->holdings.count = kept;
    WLY_RESERVE(&channel->holdings, 2 * kept + 1);
}

/* A range that is held again, after a reset say, passes to its new holder. */
void wly_ranges_hold(struct wly_tracker *tracker, struct wly_node *holder,
                     const struct whylate_record *record)
{
    struct holding holding = {record->values[LO], record->values[HI], holder, holder->serial};
    if (holding.lo >= holding.hi) {
        return;
    }
    struct wly_ranges *ranges = tracker->ranges =
        tracker->ranges ? tracker->ranges : wly_allocate(1, sizeof *ranges);
    uint64_t found = wly_map_get(&ranges->channel_by_number, record->values[CHANNEL], 0);
    if (!found) {
        found = ranges->channels.count + 1;
        wly_map_put(&ranges->channel_by_number, record->values[CHANNEL], 0, found);
    }
    struct channel *channel = WLY_AT(&ranges->channels, found - 1);
    if (channel->holdings.count == channel->holdings.capacity) {
        sweep(channel);
    }
    struct holding *holdings = channel->holdings.items;
    size_t first = first_after(channel, holding.lo);
    size_t end = first;
    while (end < channel->holdings.count && holdings[end].lo < holding.hi) {
        end++;
    }
    memmove(&holdings[first + 1], &holdings[end], (channel->holdings.count - end) * sizeof holding);
    holdings[first] = holding;
    channel->holdings.count += first + 1 - end;
}

void wly_ranges_find_holders(struct wly_tracker *tracker, const struct whylate_record *record)
{
    uint64_t found = tracker->ranges ? wly_map_get(&tracker->ranges->channel_by_number,
                                                   record->values[CHANNEL], 0)
                                     : 0;
    if (!found || record->values[LO] >= record->values[HI]) {
        return;
    }
    const struct channel *channel = &tracker->ranges->channels.items[found - 1];
    for (size_t at = first_after(channel, record->values[LO]);
         at < channel->holdings.count && channel->holdings.items[at].lo < record->values[HI];
         at++) {
        if (still_holds(&channel->holdings.items[at])) {
            *WLY_APPEND(&tracker->holders) = channel->holdings.items[at].node;
        }
    }
}

void wly_ranges_free(struct wly_ranges *ranges)
{
    if (!ranges) {
        return;
    }
    for (size_t i = 0; i < ranges->channels.count; i++) {
        free(ranges->channels.items[i].holdings.items);
    }
    free(ranges->channels.items);
    wly_map_free(&ranges->channel_by_number);
    free(ranges);
}
