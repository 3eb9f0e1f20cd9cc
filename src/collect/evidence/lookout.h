/* Gathers evidence about the threads that are holding up a message, and those that they wait for.
 *
 *     old_hops ─► snapshot of a blocked thread ─┐
 *                 sampler of a running one ─────┴─► namer's thread ─► the track's evidence
 *                 wakers ─► the pending records, which states.c stores in their turn
 *
 * It reads the memory of no process but those that record, and the descendants of its own. */
#ifndef WLY_COLLECT_EVIDENCE_LOOKOUT_H
#define WLY_COLLECT_EVIDENCE_LOOKOUT_H

#include "collect/threads.h"

/* A guest is a thread that never stamps. It is stored for this long after it was last wanted. */
#define WLY_GUEST_STAY_NS (5 * WLY_NS_PER_MS)

struct wly_lookout;

struct wly_lookout *wly_lookout_new(struct wly_threads *threads,
                                    const struct wly_perf_reach *reach);
void wly_lookout_free(struct wly_lookout *lookout);

void wly_lookout_sight(struct wly_lookout *lookout, struct wly_track *track,
                       const struct wly_sighting *sightings, size_t count);
/* Appends wakings, and which guests were wanted when. */
void wly_lookout_add_records(struct wly_lookout *lookout, struct wly_perf_records *records);
void wly_lookout_forget_maps(struct wly_lookout *lookout, uint32_t pid);

/* One round. If it returns true it has taken snapshots: poll the switches, and then confirm them,
 * which drops those of threads that ran meanwhile. */
bool wly_lookout_look(struct wly_lookout *lookout);
void wly_lookout_confirm(struct wly_lookout *lookout);

/* Stores what has been named, and hurries what belongs to `ending`, which may be NULL. Returns the
 * time of the earliest that has not, or UINT64_MAX. */
uint64_t wly_lookout_store(struct wly_lookout *lookout, const struct wly_track *ending);

bool wly_lookout_is_naming(const struct wly_lookout *lookout, const struct wly_track *track);

/* Looks no more. The track must last for as long as its evidence is being named. */
void wly_lookout_detach(struct wly_lookout *lookout, struct wly_track *track);

#endif
