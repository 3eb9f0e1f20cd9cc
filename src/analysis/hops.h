/* Cutting a critical path into hops, and each hop into causes. */
#ifndef WLY_ANALYSIS_HOPS_H
#define WLY_ANALYSIS_HOPS_H

#include "cause/timeline.h"
#include "journey/path.h"
#include "stream/catalog.h"

/* What a journey is built from, and the memory that it lives in. */
struct wly_builder {
    const struct wly_vocabulary *vocabulary;
    const struct wly_timelines *timelines;
    const struct wly_catalog *exact; /* NULL unless times have picoseconds */
    bool with_causes;

    struct whylate_journey journey;
    WLY_ARRAY(const struct whylate_record *) records;
    WLY_ARRAY(struct whylate_hop) hops;
    WLY_ARRAY(struct whylate_cause_time) causes;
    WLY_ARRAY(struct whylate_evidence) evidence;
};

/* The most causes that the time up to one waypoint can have. */
#define WLY_CAUSES_PER_WAYPOINT (WHYLATE_CAUSE_RECORDER + 1)

/* 0 unless times have picoseconds. */
static inline uint64_t wly_ps_between(const struct wly_builder *builder,
                                      const struct wly_waypoint *from,
                                      const struct wly_waypoint *to)
{
    if (!builder->exact) {
        return 0;
    }
    uint64_t until_ps = (to->step->record.time_ns - from->step->record.time_ns) * 1000 +
                        wly_record_extra_ps(builder->exact, &to->step->record);
    uint64_t since_ps = wly_record_extra_ps(builder->exact, &from->step->record);
    return until_ps - WLY_MIN(until_ps, since_ps);
}

/* Whether anything could tell what filled the hop. Often nothing can, and that is quick to see. */
static inline bool wly_hop_has_known_cause(const struct wly_builder *builder,
                                           const struct wly_waypoint *from,
                                           const struct wly_waypoint *to)
{
    const struct wly_timeline *timeline =
        &builder->timelines->by_stream.items[to->step->record.stream];
    bool is_declared = to > from + 1 || to->cause != WLY_NO_CAUSE || to->is_retry;
    return builder->with_causes && (is_declared || to->step->free_ns > from->step->record.time_ns ||
                                    wly_timeline_has_switches(timeline) ||
                                    wly_timeline_has_paused(timeline, from->step->record.time_ns));
}

/* Fills `causes` for the hop between two stages of a path, and returns how many there are.
 * `evidence` may be NULL. */
uint32_t wly_cut_hop(const struct wly_builder *builder, const struct wly_path *path,
                     const struct wly_waypoint *from, const struct wly_waypoint *to,
                     struct whylate_cause_time *causes, struct whylate_evidence *evidence);

/* The whole journey, valid until the next call. Each hop's `number` is its waypoint's `hop`. */
struct whylate_journey *wly_build_journey(struct wly_builder *builder, const struct wly_path *path,
                                          bool with_evidence);

void wly_builder_free(struct wly_builder *builder);

#endif
