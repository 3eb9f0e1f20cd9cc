/* Recorders whose records are not all in their files yet.
 *
 * Where a collector has the recorder, its file is followed. Otherwise a private drain writes chunks
 * into a file in memory, which is then read like any other.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "stream/capture/capture.h"

#define DEFAULT_LIVE_WINDOW_NS (200 * WLY_NS_PER_MS)

static bool has_file(const struct wly_capture *capture, struct wly_file_name name)
{
    return faccessat(capture->directory, name.text, F_OK, 0) == 0;
}

static bool is_being_written(struct wly_capture *capture, struct wly_part *part)
{
    int file = wly_capture_file(capture, &part->stored);
    return file >= 0 && wly_is_locked(file);
}

static int start_private_drain(struct wly_capture *capture, struct wly_part *part,
                               struct whylate_error *error)
{
    part->drained.file = memfd_create("whylate-drain", MFD_CLOEXEC);
    struct wly_sink sink = {
        .file = part->drained.file < 0 ? -1 : fcntl(part->drained.file, F_DUPFD_CLOEXEC, 0)};
    capture->clock_map = capture->clock_map ? capture->clock_map : wly_clock_map_new();
    if (sink.file >= 0) {
        part->drain =
            wly_drain_start(&part->shared, sink, capture->clock_map, part->sink_lock >= 0);
        part->shared.area = NULL;
    }
    return part->drain ? 0
                       : wly_fail(error, "%s: cannot read the rings of a running program: %s",
                                  capture->source->path, strerror(errno));
}

static int finish_private_drain(struct wly_capture *capture, struct wly_part *part,
                                struct whylate_error *error)
{
    wly_drain_finish(part->drain);
    if (part->sink_lock >= 0) {
        wly_capture_release(capture->directory, part->number, part->drain);
        unlinkat(capture->directory, wly_chunks_name(part->number).text, 0);
    }
    wly_drain_free(part->drain);
    part->drain = NULL;
    return wly_capture_scan(capture, &part->drained, true, error);
}

static void explain_missing_end(struct wly_capture *capture, struct wly_part *part,
                                int why_not_shared)
{
    struct wly_file_name name = wly_chunks_name(part->number);
    if (why_not_shared == 0) {
        wly_source_warn(capture->source, "%s is still being recorded; this is what it holds so far",
                        name.text);
    } else if (why_not_shared == -EPROTO || why_not_shared == -EPERM || why_not_shared == -EACCES) {
        wly_source_warn(capture->source,
                        "the rest of %s is in shared memory of another user or version of whylate; "
                        "read the capture as that user, with that version",
                        name.text);
    } else if (has_file(capture, wly_pointer_name(part->number))) {
        wly_source_warn(capture->source,
                        "the rest of %s was never saved, and its shared memory is not here; run a "
                        "whylate command on the capture where it was recorded, before a restart",
                        name.text);
    } else if (has_file(capture, name)) {
        wly_source_warn(
            capture->source,
            "%s is cut short: it has no end, so later records may be missing; copy it again",
            name.text);
    } else {
        wly_source_warn(
            capture->source,
            "%s is missing: its program could not start recording, or the file was removed",
            name.text);
    }
    wly_capture_end_unknown(capture, part);
}

int wly_capture_load_part(struct wly_capture *capture, struct wly_part *part,
                          struct whylate_error *error)
{
    int shared_result = wly_shared_open_in(&part->shared, capture->directory, part->number);
    if (shared_result == -ENOENT) {
        wly_capture_sweep(capture->directory, part->number);
    }
    bool needs_drain = shared_result == 0 && !is_being_written(capture, part);
    if (needs_drain && !wly_shared_is_alive(&part->shared)) {
        /* If the capture cannot be written to, the rings are read where they are. */
        needs_drain = wly_capture_rescue(capture->directory, part->number) < 0;
    }
    int result = wly_capture_scan(capture, &part->stored, shared_result != 0, error);
    if (result == 0 && needs_drain && part->drained.file < 0) {
        result = start_private_drain(capture, part, error);
        result = result < 0 ? result : finish_private_drain(capture, part, error);
    }
    wly_shared_close(&part->shared);
    if (result == 0 && !part->has_end) {
        explain_missing_end(capture, part, shared_result);
    }
    part->is_done = true;
    return result;
}

/* A reader that owns the rings locks the recorder's file, as a collector would, but leaves it
 * empty. */
static int take_on(struct wly_capture *capture, struct wly_part *part, struct whylate_error *error)
{
    struct wly_sink sink = {0};
    if (capture->has_claim) {
        if (wly_capture_open_sink(capture->directory, part->number, &sink) < 0) {
            return 0;
        }
        part->sink_lock = sink.file;
    } else if (wly_capture_has_collector(capture->directory) || is_being_written(capture, part)) {
        return 0;
    }
    int result = wly_capture_scan(capture, &part->stored, false, error);
    return result < 0 ? result : start_private_drain(capture, part, error);
}

static int poll_private_drain(struct wly_capture *capture, struct wly_part *part,
                              struct wly_progress *progress, struct whylate_error *error)
{
    if (wly_shared_is_alive(&part->drain->shared) && !part->drain->sink.error) {
        *progress = wly_drain_flush(part->drain);
        wly_drain_beat(part->drain, true);
        return wly_capture_scan(capture, &part->drained, false, error);
    }
    int result = finish_private_drain(capture, part, error);
    part->is_done = part->has_end;
    /* It may have saved itself, and removed a ring before the drain could open it. */
    return result < 0 || part->is_done ? result : wly_capture_load_part(capture, part, error);
}

static int poll_part(struct wly_capture *capture, struct wly_part *part,
                     struct wly_progress *progress, struct whylate_error *error)
{
    if (part->drain) {
        return poll_private_drain(capture, part, progress, error);
    }
    if (!part->shared.area &&
        wly_shared_open_in(&part->shared, capture->directory, part->number) < 0) {
        bool is_saved = has_file(capture, wly_chunks_name(part->number));
        return is_saved || wly_now_ns() - part->joined_ns > WLY_JOINING_NS
                   ? wly_capture_load_part(capture, part, error)
                   : 0;
    }
    if (!wly_shared_is_alive(&part->shared) && !is_being_written(capture, part)) {
        wly_shared_close(&part->shared);
        return wly_capture_load_part(capture, part, error);
    }
    if (take_on(capture, part, error) < 0) {
        return -1;
    }
    if (part->drain) {
        return poll_private_drain(capture, part, progress, error);
    }
    /* Before the scan, so that the scan finds all that the progress vouches for. */
    progress->exact_ns = __atomic_load_n(&part->shared.area->stored.exact_ns, __ATOMIC_ACQUIRE);
    progress->host_ns = __atomic_load_n(&part->shared.area->stored.host_ns, __ATOMIC_ACQUIRE);
    return wly_capture_scan(capture, &part->stored, false, error);
}

/* Gives back the memory of chunks that have been decoded. */
static void forget_decoded(struct wly_capture *capture)
{
    size_t left = capture->entries.count - capture->next_entry;
    if (capture->next_entry) {
        memmove(capture->entries.items, capture->entries.items + capture->next_entry,
                left * sizeof(struct wly_entry));
    }
    capture->entries.count = left;
    capture->next_entry = 0;
    for (size_t i = 0; i < capture->parts.count; i++) {
        struct wly_chunk_file *drained = &capture->parts.items[i]->drained;
        uint64_t needed_from = drained->scanned_bytes;
        for (size_t entry = 0; drained->file >= 0 && entry < left; entry++) {
            if (capture->entries.items[entry].file == drained) {
                needed_from = WLY_MIN(needed_from, capture->entries.items[entry].offset);
            }
        }
        if (drained->file >= 0 && needed_from) {
            fallocate(drained->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                      (off_t)needed_from);
        }
    }
}

int wly_capture_poll(struct wly_capture *capture, struct whylate_error *error)
{
    forget_decoded(capture);
    uint64_t given_window_ns = capture->source->options->window_ns;
    uint64_t window_ns = given_window_ns ? given_window_ns : DEFAULT_LIVE_WINDOW_NS;
    /* Before the count, so that no recorder can join and end unseen in between. */
    bool expects_more = !capture->has_claim && wly_capture_has_collector(capture->directory);
    for (uint32_t joined = wly_capture_process_count(capture->directory);
         capture->parts.count < joined;) {
        wly_capture_add_part(capture);
    }
    bool is_any_running = false;
    uint64_t promise_ns = UINT64_MAX;
    for (size_t i = 0; i < capture->parts.count; i++) {
        struct wly_part *part = capture->parts.items[i];
        struct wly_progress progress = {0, 0};
        if (!part->is_done && poll_part(capture, part, &progress, error) < 0) {
            return -1;
        }
        if (!part->is_done) {
            is_any_running = true;
            uint64_t host_ns = progress.host_ns > window_ns ? progress.host_ns - window_ns : 0;
            promise_ns = WLY_MIN(promise_ns, WLY_MIN(host_ns, progress.exact_ns));
        }
    }
    /* Between programs, or when every stream has been closed, what comes next comes later. */
    capture->live_promise_ns =
        promise_ns < UINT64_MAX - window_ns ? promise_ns : capture->latest_ns;
    capture->is_running = is_any_running || expects_more || !capture->parts.count;
    wly_capture_sort_entries(capture);
    return 0;
}
