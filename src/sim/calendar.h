/*
 * The order in which the edges of several clocks fall, worked out a few thousand edges at a time.
 * It depends on the clocks alone, so the schedulers need only walk along an array.
 */
#ifndef WLY_SIM_CALENDAR_H
#define WLY_SIM_CALENDAR_H

#include "sim/exact.h"

#include <stddef.h>

/* An entry is one edge. Its low bits are its clock's index. */
typedef uint16_t wly_entry;
#define WLY_ENTRY_CLOCK 0x0fffU
#define WLY_ENTRY_JOINED 0x1000U /* the next entry falls at the same instant */

struct wly_calendar {
    size_t clock_count;
    struct whylate_sim_clock *clocks;
    uint64_t *cycles;      /* of each clock's next edge; must be up to date at a refill */
    const wly_entry *next; /* the entries not yet used, which never end inside a batch */
    const wly_entry *end;  /* can be read, and names some clock */

    /* Working space of a refill. */
    double shortest_period_s;
    uint64_t span; /* of keys */
    uint64_t *steps;
    uint64_t *first_keys;
    uint64_t *counted;
    uint64_t *keys;
    uint64_t *sorted_keys;
    uint16_t *buckets;
    wly_entry *entries;
};

/* Copies the clocks. */
void wly_calendar_init(struct wly_calendar *calendar, const struct whylate_sim_clock *clocks,
                       size_t clock_count);
void wly_calendar_free(struct wly_calendar *calendar);

/* Replaces the entries by at least one batch, going on from `cycles`. */
void wly_calendar_refill(struct wly_calendar *calendar);

/*
 * Passes up to max_batches and counts their edges in `cycles`, but stops before a batch that would
 * take a clock past its limit. Returns the number passed.
 */
uint64_t wly_calendar_pass(struct wly_calendar *calendar, const uint64_t *limits,
                           uint64_t max_batches);

/* The last entry of the batch that starts at `entry`. */
static inline const wly_entry *wly_batch_last(const wly_entry *entry)
{
    while (*entry & WLY_ENTRY_JOINED) {
        entry++;
    }
    return entry;
}

#endif
