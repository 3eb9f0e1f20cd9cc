/* Turns glimpses into names, on threads of its own: reading a large program's debugging
 * information takes seconds, in which the rings must go on being drained. */
#ifndef WLY_COLLECT_EVIDENCE_NAMER_H
#define WLY_COLLECT_EVIDENCE_NAMER_H

#include "collect/evidence/glimpse.h"

struct wly_namer;

struct wly_namer *wly_namer_new(void);
void wly_namer_free(struct wly_namer *namer);

bool wly_namer_is_full(const struct wly_namer *namer);

/* Takes over the glimpse. The namer must not be full. */
void wly_namer_add(struct wly_namer *namer, struct wly_thread_glimpse *glimpse);

/* Call it with every round. It wakes the namer's threads now and then, not for each glimpse. */
void wly_namer_nudge(struct wly_namer *namer, uint64_t now_ns);

/* The process whose stack was the last to lead outside its maps, or 0. */
uint32_t wly_namer_lacks_maps_of(const struct wly_namer *namer);

/* Whether any of the track's evidence is yet to be stored. */
bool wly_namer_has_work_for(const struct wly_namer *namer, const struct wly_track *track);

/* Stores what is named, and hurries what belongs to `ending`, which may be NULL. Returns the
 * earliest time among the rest, or UINT64_MAX. */
uint64_t wly_namer_store(struct wly_namer *namer, const struct wly_track *ending);

#endif
