#include "collect/excerpt.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/map.h"
#include "collect/capture.h"

/* A thread's state at the window's start is in a switch record from some time before it. */
#define SWITCH_LEAD_NS WLY_NS_PER_SECOND

static uint64_t size_of(int file)
{
    struct stat status;
    return fstat(file, &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* Reads the next whole chunk from `*offset`, past skips and damage. False at the end. */
static bool next_chunk(int file, uint64_t file_bytes, uint64_t *offset, struct wly_chunk *chunk)
{
    enum wly_chunk_state state;
    while (*offset < file_bytes &&
           (state = wly_chunk_read(file, *offset, file_bytes, chunk)) != WLY_CHUNK_CUT) {
        if (state == WLY_CHUNK_DAMAGED) {
            *offset = wly_chunk_find_next(file, *offset, file_bytes);
        } else if (chunk->frame.type == WLY_CHUNK_SKIP) {
            *offset += wly_chunk_bytes(chunk);
        } else {
            return true;
        }
    }
    return false;
}

/* A skip chunk takes the place of the first one that goes, and says where the file goes on. */
static int skip_range(int file, uint64_t from, uint64_t to)
{
    struct wly_sink sink = {.file = file, .bytes = from};
    struct wly_skip skip = {to - from - sizeof(struct wly_frame) - sizeof skip};
    wly_sink_write(&sink, WLY_CHUNK_SKIP, &skip, sizeof skip, NULL, 0);
    if (!sink.error && skip.bytes &&
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)sink.bytes,
                  (off_t)skip.bytes) != 0) {
        return -errno;
    }
    return -sink.error;
}

static bool is_about_time(const struct wly_chunk *chunk)
{
    return wly_chunk_has_records(chunk) || chunk->frame.type == WLY_CHUNK_WALL_CLOCK;
}

static bool is_before(const struct wly_chunk *chunk, uint64_t time_ns)
{
    if (chunk->frame.type == WLY_CHUNK_WALL_CLOCK) {
        return chunk->head.wall_clock.monotonic_ns < time_ns;
    }
    /* Simulated time cannot be compared, so those chunks go with their neighbours. */
    return !wly_chunk_has_records(chunk) || chunk->head.records.clock ||
           chunk->head.records.greatest_time < time_ns;
}

static int forget_in_file(int file, struct wly_forgetting_place *place, uint64_t time_ns)
{
    uint64_t file_bytes = size_of(file);
    uint64_t skipped_to = place->offset;
    struct wly_chunk chunk;
    int result = 0;
    while (next_chunk(file, file_bytes, &place->offset, &chunk) && is_before(&chunk, time_ns) &&
           result == 0) {
        if (is_about_time(&chunk)) {
            place->skip_offset = place->skip_offset ? place->skip_offset : place->offset;
        } else if (place->skip_offset) {
            result = skip_range(file, place->skip_offset, place->offset);
            place->skip_offset = 0;
        }
        place->offset += wly_chunk_bytes(&chunk);
        place->is_done = chunk.frame.type == WLY_CHUNK_END && place->offset == file_bytes;
    }
    bool has_more_to_skip = result == 0 && place->skip_offset && place->offset > skipped_to;
    return has_more_to_skip ? skip_range(file, place->skip_offset, place->offset) : result;
}

int wly_capture_forget(int capture, struct wly_forgetting *forgetting, uint64_t time_ns)
{
    int result = 0;
    for (uint32_t number = wly_capture_process_count(capture); number > 0 && result == 0;
         number--) {
        struct wly_forgetting_place *place = WLY_AT(&forgetting->by_process, number);
        int file =
            place->is_done ? -1 : wly_open_file(capture, wly_chunks_name(number).text, O_RDWR);
        if (file >= 0) {
            result = forget_in_file(file, place, time_ns - WLY_MIN(time_ns, SWITCH_LEAD_NS));
            close(file);
        }
    }
    return result;
}

static bool touches(const struct wly_records_head *head, struct wly_excerpt window)
{
    uint64_t lead_ns = head->flags & WLY_RECORDS_KERNEL ? SWITCH_LEAD_NS : 0;
    return !head->clock && head->count && head->greatest_time + lead_ns >= window.since_ns &&
           head->least_time <= window.until_ns;
}

/* For each ring, one more than the offsets of its first and last chunk that touch the window. Those
 * between are kept too, or a reader would take them for lost: a chunk long after the window may
 * hold one record from within it, such as the arrival of a request that was read late. */
struct spans {
    struct wly_map firsts, lasts;
};

static uint64_t key_of(const struct wly_records_head *head)
{
    return (uint64_t)head->ring << 32 | (head->flags & (WLY_RECORDS_KERNEL | WLY_RECORDS_EVIDENCE));
}

/* Returns whether the process has records of its own there. */
static bool find_spans(int file, uint64_t file_bytes, struct wly_excerpt window,
                       struct spans *spans)
{
    bool has_records = false;
    struct wly_chunk chunk;
    for (uint64_t offset = 0; next_chunk(file, file_bytes, &offset, &chunk);
         offset += wly_chunk_bytes(&chunk)) {
        if (wly_chunk_has_records(&chunk) && touches(&chunk.head.records, window)) {
            uint64_t key = key_of(&chunk.head.records);
            if (!wly_map_get(&spans->firsts, key, 0)) {
                wly_map_put(&spans->firsts, key, 0, offset + 1);
            }
            wly_map_put(&spans->lasts, key, 0, offset + 1);
            has_records |= chunk.frame.type == WLY_CHUNK_RECORDS;
        }
    }
    return has_records;
}

static bool belongs_in(const struct wly_chunk *chunk, uint64_t offset, const struct spans *spans)
{
    if (!wly_chunk_has_records(chunk)) {
        return chunk->frame.type != WLY_CHUNK_END;
    }
    uint64_t key = key_of(&chunk->head.records);
    return !chunk->head.records.clock && offset + 1 >= wly_map_get(&spans->firsts, key, 0) &&
           offset < wly_map_get(&spans->lasts, key, 0);
}

static void copy_chunks(int file, uint64_t file_bytes, const struct spans *spans,
                        struct wly_sink *sink)
{
    WLY_ARRAY(char) bytes = {0};
    struct wly_chunk chunk;
    struct wly_end end = {0};
    for (uint64_t offset = 0; !sink->error && next_chunk(file, file_bytes, &offset, &chunk);
         offset += wly_chunk_bytes(&chunk)) {
        size_t length = wly_chunk_bytes(&chunk);
        end = chunk.frame.type == WLY_CHUNK_END ? chunk.head.end : end;
        if (belongs_in(&chunk, offset, spans)) {
            WLY_RESERVE(&bytes, length);
            errno = ENOSPC; /* for a write that is short */
            if (pread(file, bytes.items, length, (off_t)offset) != (ssize_t)length ||
                pwrite(sink->file, bytes.items, length, (off_t)sink->bytes) != (ssize_t)length) {
                sink->error = errno;
            }
            sink->bytes += length;
        }
    }
    wly_sink_write_twice(sink, WLY_CHUNK_END, &end, sizeof end, NULL, 0);
    free(bytes.items);
}

static int copy_spans(int file, const struct spans *spans, int excerpt, struct wly_excerpt window,
                      const char *trigger)
{
    int number = wly_capture_join(excerpt);
    struct wly_sink sink = {
        .file = number < 0 ? number
                           : wly_open_file(excerpt, wly_chunks_name((uint32_t)number).text,
                                           O_WRONLY | O_CREAT | O_EXCL)};
    if (sink.file < 0) {
        return sink.file;
    }
    wly_sink_write_twice(&sink, WLY_CHUNK_EXCERPT, &window, sizeof window, NULL, 0);
    wly_sink_write_property(&sink, "trigger", trigger);
    copy_chunks(file, size_of(file), spans, &sink);
    close(sink.file);
    return -sink.error;
}

static int copy_process(int file, int excerpt, struct wly_excerpt window, const char *trigger)
{
    struct spans spans = {0};
    int result = find_spans(file, size_of(file), window, &spans)
                     ? copy_spans(file, &spans, excerpt, window, trigger)
                     : 0;
    wly_map_free(&spans.firsts);
    wly_map_free(&spans.lasts);
    return result;
}

int wly_capture_excerpt(int capture, const char *path, struct wly_excerpt window,
                        const char *trigger, struct whylate_error *error)
{
    /* Under another name until it is whole. */
    char *unfinished = wly_format_text("%s.part", path);
    struct wly_claim claim;
    if (wly_capture_claim(&claim, unfinished, &(struct whylate_collect_options){.replace = true},
                          error) < 0) {
        free(unfinished);
        return -1;
    }
    int result = 0;
    for (uint32_t number = 1; number <= wly_capture_process_count(capture) && result == 0;
         number++) {
        int file = wly_open_file(capture, wly_chunks_name(number).text, O_RDONLY);
        if (file >= 0) {
            result = copy_process(file, claim.directory, window, trigger);
            close(file);
        }
    }
    wly_capture_unclaim(&claim);
    result = result == 0 && rename(unfinished, path) != 0 ? -errno : result;
    if (result < 0) {
        wly_capture_remove(unfinished);
        wly_error_set(error, "%s: %s; this incident was not saved. Make room on the disk", path,
                      strerror(-result));
    }
    free(unfinished);
    return result < 0 ? -1 : 0;
}

void wly_capture_remove(const char *path)
{
    struct wly_claim claim;
    if (wly_is_capture(path) &&
        wly_capture_claim(&claim, path, &(struct whylate_collect_options){.replace = true}, NULL) ==
            0) {
        unlinkat(claim.directory, WLY_CAPTURE_FILE, 0);
        wly_capture_unclaim(&claim);
        rmdir(path);
    }
}
