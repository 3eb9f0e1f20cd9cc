#include "cause/ballot.h"

size_t wly_vote(struct wly_ballot *ballot, uint64_t key, uint64_t subkey, const void *item,
                uint64_t ns, double weight)
{
    size_t place = wly_map_get(&ballot->index, key, subkey);
    if (!place) {
        place = ballot->candidates.count + 1;
        *WLY_APPEND(&ballot->candidates) = (struct wly_candidate){item, 0, 0, place - 1};
        wly_map_put(&ballot->index, key, subkey, place);
    }
    ballot->total_ns += ns;
    ballot->candidates.items[place - 1].ns += ns;
    ballot->candidates.items[place - 1].weighted_ns += (double)ns * weight;
    return place - 1;
}

static int longest_first(const void *left, const void *right)
{
    const struct wly_candidate *a = left;
    const struct wly_candidate *b = right;
    return a->ns != b->ns ? WLY_COMPARE(b->ns, a->ns) : WLY_COMPARE(a->number, b->number);
}

struct wly_candidate wly_ballot_count(struct wly_ballot *ballot)
{
    if (!ballot->candidates.count) {
        return (struct wly_candidate){0};
    }
    qsort(ballot->candidates.items, ballot->candidates.count, sizeof *ballot->candidates.items,
          longest_first);
    return ballot->candidates.items[0];
}

void wly_ballot_free(struct wly_ballot *ballot)
{
    free(ballot->candidates.items);
    wly_map_free(&ballot->index);
}
