/* Where things go in a Perfetto trace: a track for each stream, under its process or clock domain,
 * and lanes for slices that may overlap. Tracks are declared and numbered as they are first used,
 * so a trace does not depend on the order in which the reader found the streams. */
#ifndef WLY_EXPORT_PERFETTO_TRACKS_H
#define WLY_EXPORT_PERFETTO_TRACKS_H

#include <whylate/read.h>

#include "export/perfetto/trace.h"

#define WLY_NO_STREAM UINT32_MAX

struct wly_lane {
    uint64_t end_ns, track;
};

/* Sibling tracks of one name, which viewers show as one. */
struct wly_lanes {
    WLY_ARRAY(struct wly_lane) by_end;
};

/* Start with `trace` and `reader`. */
struct wly_tracks {
    struct wly_trace *trace;
    const struct whylate_reader *reader;
    WLY_ARRAY(struct wly_sequence) sequences; /* by stream; without an id until it is used */
    uint64_t track_count;
    uint32_t sequence_count;
    struct wly_names groups;
    WLY_ARRAY(struct wly_track) group_tracks;
    struct wly_map taken_ids;     /* (pid, 0) and (0, tid) */
    struct wly_map stream_of_tid; /* (tid, input) to the stream + 1 */
    struct wly_map lanes_of;      /* (name, stream) to an index + 1 */
    WLY_ARRAY(struct wly_lanes) lanes;
};

struct wly_sequence *wly_tracks_add_stream(struct wly_tracks *tracks, uint32_t stream);

/* The pointer is valid until another stream is met. */
static inline struct wly_sequence *wly_tracks_stream(struct wly_tracks *tracks, uint32_t stream)
{
    if (stream < tracks->sequences.count && tracks->sequences.items[stream].id) {
        return &tracks->sequences.items[stream];
    }
    return wly_tracks_add_stream(tracks, stream);
}

/* Declares a track under a stream's, or at the top for WLY_NO_STREAM. Returns its uuid. */
uint64_t wly_tracks_add(struct wly_tracks *tracks, uint32_t stream, struct wly_track track);

/* A track called `name` under the stream's, on which nothing so far ends after `start_ns`. */
uint64_t wly_tracks_lane(struct wly_tracks *tracks, uint32_t stream, uint32_t name,
                         uint64_t start_ns, uint64_t end_ns);

void wly_tracks_free(struct wly_tracks *tracks);

#endif
