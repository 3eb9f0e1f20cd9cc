/* The incidents in a watch's directory, with those that earlier runs have left there. */
#ifndef WLY_LIVE_INCIDENTS_SHELF_H
#define WLY_LIVE_INCIDENTS_SHELF_H

#include <stdint.h>

#include "base/memory.h"

struct wly_shelved_incident {
    uint64_t number;
    uint64_t disk_bytes;
};

struct wly_shelf {
    char *directory;
    WLY_ARRAY(struct wly_shelved_incident) incidents; /* oldest first */
    uint64_t latest_number;
};

void wly_shelf_open(struct wly_shelf *shelf, const char *directory);
void wly_shelf_close(struct wly_shelf *shelf);

/* The caller frees it. */
char *wly_shelf_path(const struct wly_shelf *shelf, uint64_t number);

/* One that is later than all others, and whose path is free. */
uint64_t wly_shelf_next_number(const struct wly_shelf *shelf);

/* Takes in an incident that has been saved, and removes the oldest until all fit in `max_bytes`.
 * The new one stays even if it alone does not. Returns how many it removed. */
uint64_t wly_shelf_add(struct wly_shelf *shelf, uint64_t number, uint64_t max_bytes);

/* For someone who gave a watch's directory as an input: what to give instead. NULL if `directory`
 * is no such thing; otherwise the caller frees it. */
char *wly_shelf_advice(const char *directory);

#endif
