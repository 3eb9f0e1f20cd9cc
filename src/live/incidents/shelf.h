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
    size_t earlier_count; /* so many of them this run did not write, and never removes */
    uint64_t latest_number;
};

void wly_shelf_open(struct wly_shelf *shelf, const char *directory);
void wly_shelf_close(struct wly_shelf *shelf);

/* The caller frees it. */
char *wly_shelf_path(const struct wly_shelf *shelf, uint64_t number);

/* One that is later than all others, and whose path is free. */
uint64_t wly_shelf_next_number(const struct wly_shelf *shelf);

uint64_t wly_shelf_bytes(const struct wly_shelf *shelf);

/* Takes in an incident that has been saved, and removes the oldest of this run until all fit in
 * `max_bytes`. The new one stays even if they do not. Returns how many it removed. */
uint64_t wly_shelf_add(struct wly_shelf *shelf, uint64_t number, uint64_t max_bytes);

struct wly_inheritance {
    char *path;             /* of the new incident, or NULL; the caller frees it */
    uint32_t still_running; /* processes of that watch, which are no longer collected */
    int error;              /* an errno value, if the history had to stay where it was */
};

/* Makes an incident of the recent history that a killed watch has left, if there is any. */
struct wly_inheritance wly_shelf_inherit(struct wly_shelf *shelf, const char *recent_path);

/* For someone who gave a watch's directory as an input: what to give instead. NULL if `directory`
 * is no such thing; otherwise the caller frees it. */
char *wly_shelf_advice(const char *directory);

#endif
