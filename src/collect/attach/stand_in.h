/* A place in the capture for a process that has not joined it itself.
 *
 * It has an area, so that readers see it live, but no rings. Its drain is of that area, or else
 * looks on at the process's own rings, which belong to another capture.
 */
#ifndef WLY_COLLECT_ATTACH_STAND_IN_H
#define WLY_COLLECT_ATTACH_STAND_IN_H

#include "collect/attach/sites.h"
#include "collect/feed.h"

struct wly_stand_in {
    uint32_t number;
    struct wly_shared own; /* its descriptor holds the lock that says "alive" */
    struct wly_drain *drain;
    size_t warnings_written, omissions_written;
};

/* Takes over `rings`, which may be NULL. On failure it sets the feeding's error, and returns NULL.
 */
struct wly_stand_in *wly_stand_in_open(struct wly_feeding *feeding, uint32_t pid, const char *name,
                                       struct wly_shared *rings);

/* Those that it has not written yet. */
void wly_stand_in_write_notes(struct wly_stand_in *stand_in, const struct wly_notes *notes);

/* Everything before `written_ns` has been given to the drain's sink. */
void wly_stand_in_flush(struct wly_stand_in *stand_in, struct wly_feeding *feeding,
                        uint64_t written_ns);

void wly_stand_in_close(struct wly_stand_in *stand_in, struct wly_feeding *feeding, bool has_ended);

#endif
