/* Storing the time that threads spent in the recorder, as evidence. */
#ifndef WLY_FORMAT_PAUSES_H
#define WLY_FORMAT_PAUSES_H

#include "format/drain.h"

/* In the head of their chunks, apart from the collector's evidence in ring 0. */
#define WLY_PAUSES_RING 1U
#define WLY_PAUSES_ROLE "(recorder)"

/* Takes those from `*taken` on that the header still has. */
void wly_pauses_take(struct wly_drain *drain, const struct wly_ring_header *header,
                     uint64_t *taken);
void wly_pauses_flush(struct wly_drain *drain);

#endif
