/* Tracks for streams, and lanes for slices. */
#include "export/perfetto/tracks.h"

#include <inttypes.h>

uint64_t wly_tracks_add(struct wly_tracks *tracks, uint32_t stream, struct wly_track track)
{
    track.parent = stream == WLY_NO_STREAM ? 0 : wly_tracks_stream(tracks, stream)->track;
    track.uuid = ++tracks->track_count;
    wly_trace_declare(tracks->trace, &track);
    return track.uuid;
}

/* Perfetto merges processes and threads that have one id, as those of two hosts or containers may.
 * The first keeps it, and the others become plain tracks. */
static bool claim(struct wly_tracks *tracks, int64_t pid, int64_t tid)
{
    int64_t id = pid ? pid : tid;
    if (id <= 0 || id > INT32_MAX ||
        wly_map_get(&tracks->taken_ids, (uint64_t)pid, (uint64_t)tid)) {
        return false;
    }
    wly_map_put(&tracks->taken_ids, (uint64_t)pid, (uint64_t)tid, 1);
    return true;
}

/* The track of the stream's process or domain. Its uuid is 0 if the stream tells of neither. */
static struct wly_track group_of(struct wly_tracks *tracks,
                                 const struct whylate_stream_info *stream)
{
    const struct whylate_exact_clock *clock = stream->clock;
    if (!clock && !stream->pid && !*stream->process) {
        return (struct wly_track){0};
    }
    char *description =
        clock
            ? wly_format_text("domain %" PRIu32 " (%s): edge n is at %" PRIu64 "/%" PRIu64
                              " + n * %" PRIu64 "/%" PRIu64 " s",
                              clock->id, clock->name, clock->phase_num, clock->phase_den,
                              clock->period_num, clock->period_den)
            : wly_format_text("%s %" PRId64 "%s%s", *stream->process ? stream->process : "process",
                              stream->pid, *stream->host ? " on " : "", stream->host);
    uint32_t number = wly_names_add(&tracks->groups, description);
    if (number == tracks->group_tracks.count) {
        char *domain = clock ? wly_format_text("domain-%s", clock->name) : NULL;
        struct wly_track track = {.name = stream->process, .description = description};
        if (clock) {
            track.name = domain;
        } else if (claim(tracks, stream->pid, 0)) {
            track.pid = stream->pid;
        } else if (stream->pid) {
            track.name = description;
        }
        uint64_t uuid = wly_tracks_add(tracks, WLY_NO_STREAM, track);
        *WLY_APPEND(&tracks->group_tracks) = (struct wly_track){.uuid = uuid, .pid = track.pid};
        free(domain);
    }
    free(description);
    return tracks->group_tracks.items[number];
}

struct wly_sequence *wly_tracks_add_stream(struct wly_tracks *tracks, uint32_t stream)
{
    const struct whylate_stream_info *info = whylate_reader_stream(tracks->reader, stream);
    struct wly_track group = group_of(tracks, info);
    struct wly_track track = {
        .uuid = ++tracks->track_count, .parent = group.uuid, .name = info->role};
    if (group.pid && !info->is_kernel && claim(tracks, 0, info->tid)) {
        track.pid = group.pid;
        track.tid = info->tid;
    }
    wly_trace_declare(tracks->trace, &track);
    if (info->tid && !info->clock) {
        wly_map_put(&tracks->stream_of_tid, (uint64_t)info->tid, info->input, stream + 1ULL);
    }
    struct wly_sequence *sequence = WLY_AT(&tracks->sequences, stream);
    *sequence = (struct wly_sequence){.id = ++tracks->sequence_count, .track = track.uuid};
    return sequence;
}

/* A binary search without a branch on its comparisons, which no processor could predict. */
static size_t lanes_ended_by(const struct wly_lanes *lanes, uint64_t time_ns)
{
    const struct wly_lane *items = lanes->by_end.items;
    size_t count = lanes->by_end.count;
    if (count == 0 || items[count - 1].end_ns <= time_ns) {
        return count;
    }
    size_t low = 0;
    for (; count > 1; count -= count / 2) {
        low += items[low + count / 2 - 1].end_ns <= time_ns ? count / 2 : 0;
    }
    return low;
}

/* Slices come in the order in which their journeys end, not in that of time. Taking the lane that
 * was freed last keeps the others for slices that start earlier. */
uint64_t wly_tracks_lane(struct wly_tracks *tracks, uint32_t stream, uint32_t name,
                         uint64_t start_ns, uint64_t end_ns)
{
    uint64_t found = wly_map_get(&tracks->lanes_of, name, stream);
    if (!found) {
        (void)WLY_APPEND(&tracks->lanes);
        found = tracks->lanes.count;
        wly_map_put(&tracks->lanes_of, name, stream, found);
    }
    struct wly_lanes *lanes = &tracks->lanes.items[found - 1];
    size_t free_count = lanes_ended_by(lanes, start_ns);
    size_t place = lanes_ended_by(lanes, end_ns);
    uint64_t track = 0;
    if (free_count) {
        struct wly_lane *taken = &lanes->by_end.items[free_count - 1];
        track = taken->track;
        if (place-- > free_count) {
            memmove(taken, taken + 1, (place + 1 - free_count) * sizeof *taken);
        }
    } else {
        const char *text = tracks->trace->names.texts.items[name - 1];
        track = wly_tracks_add(tracks, stream, (struct wly_track){.name = text});
        (void)WLY_APPEND(&lanes->by_end);
        struct wly_lane *gap = &lanes->by_end.items[place];
        memmove(gap + 1, gap, (lanes->by_end.count - 1 - place) * sizeof *gap);
    }
    lanes->by_end.items[place] = (struct wly_lane){end_ns, track};
    return track;
}

void wly_tracks_free(struct wly_tracks *tracks)
{
    for (size_t i = 0; i < tracks->sequences.count; i++) {
        free(tracks->sequences.items[i].sent.items);
    }
    for (size_t i = 0; i < tracks->lanes.count; i++) {
        free(tracks->lanes.items[i].by_end.items);
    }
    free(tracks->sequences.items);
    free(tracks->lanes.items);
    free(tracks->group_tracks.items);
    wly_names_free(&tracks->groups);
    wly_map_free(&tracks->taken_ids);
    wly_map_free(&tracks->stream_of_tid);
    wly_map_free(&tracks->lanes_of);
}
