#include "stream/cursor.h"

#include "base/error.h"
#include "stream/ahead.h"
#include "stream/capture/capture.h"
#include "stream/reader.h"

/* A quiet stream's chunk spans a long time, over which its records are taken to be even. */
#define MARKS_PER_CHUNK 8U
#define MARKS_WANTED 4096U

struct wly_cursor {
    struct whylate_reader *reader;
    struct wly_window window;
    enum wly_cursor_mode mode;
    bool has_begun, may_read_ahead;
    struct wly_read_ahead *ahead;
    uint64_t kernel_since_ns;
    struct wly_capture *capture; /* NULL if the reader itself is read */
    size_t next_entry;
    struct wly_decoder decoder;
    struct wly_merge merge;
    struct wly_run lone_run;
    struct whylate_record batch[WLY_BATCH_RECORDS];
};

/* Rules remember earlier records, and several inputs are aligned by all of theirs. An excerpt's
 * chunks hold more than it shows. */
static struct wly_capture *seekable(const struct whylate_reader *reader)
{
    if (reader->source_count > 1 || reader->rewriter || reader->options.follow ||
        reader->sources->format != &wly_format_capture) {
        return NULL;
    }
    struct wly_capture *capture = reader->sources->state;
    for (size_t i = 0; i < capture->parts.count; i++) {
        if (capture->parts.items[i]->excerpt.until_ns) {
            return NULL;
        }
    }
    return capture->is_windowed || __atomic_load_n(&capture->is_damaged, __ATOMIC_RELAXED)
               ? NULL
               : capture;
}

bool wly_reader_is_seekable(const struct whylate_reader *reader)
{
    return seekable(reader) != NULL;
}

void wly_reader_distrust_index(struct whylate_reader *reader)
{
    struct wly_capture *capture = reader->sources->state;
    __atomic_store_n(&capture->is_damaged, true, __ATOMIC_RELAXED);
}

static bool is_programs_chunk(const struct whylate_reader *reader, const struct wly_entry *entry)
{
    return entry->file && !reader->catalog.streams.items[entry->stream]->info.is_kernel;
}

struct wly_cursor *wly_cursor_open(struct whylate_reader *reader, struct wly_window window,
                                   enum wly_cursor_mode mode)
{
    struct wly_cursor *cursor = wly_allocate(1, sizeof *cursor);
    cursor->reader = reader;
    cursor->window = window;
    cursor->mode = mode;
    cursor->capture = seekable(reader);
    cursor->merge.catalog = &reader->catalog;
    return cursor;
}

void wly_cursor_skip_kernel_before(struct wly_cursor *cursor, uint64_t time_ns)
{
    cursor->kernel_since_ns = time_ns;
}

void wly_cursor_read_ahead(struct wly_cursor *cursor)
{
    cursor->may_read_ahead = true;
}

void wly_cursor_close(struct wly_cursor *cursor)
{
    wly_read_ahead_stop(cursor->ahead);
    wly_decoder_free(&cursor->decoder);
    wly_merge_clear(&cursor->merge);
    free(cursor->lone_run.records.items);
    free(cursor->lone_run.words.items);
    free(cursor);
}

/* The next entry that the cursor needs, or NULL. */
static const struct wly_entry *peek_entry(struct wly_cursor *cursor)
{
    for (; cursor->next_entry < cursor->capture->entries.count; cursor->next_entry++) {
        const struct wly_entry *entry = &cursor->capture->entries.items[cursor->next_entry];
        if (entry->due_ns >= cursor->window.until_ns && cursor->window.until_ns != UINT64_MAX) {
            break;
        }
        bool is_needed =
            is_programs_chunk(cursor->reader, entry)
                ? cursor->mode != WLY_CURSOR_GAPS && entry->latest_ns >= cursor->window.since_ns
                : !entry->file || (cursor->mode == WLY_CURSOR_ORDERED &&
                                   entry->latest_ns >= cursor->kernel_since_ns);
        if (is_needed) {
            return entry;
        }
    }
    return NULL;
}

static int decode(struct wly_cursor *cursor, const struct wly_entry *entry, struct wly_run *run,
                  struct whylate_error *error)
{
    cursor->next_entry++;
    run->records.count = 0;
    if (!wly_capture_decode_run(cursor->capture, &cursor->decoder, entry, run)) {
        wly_reader_distrust_index(cursor->reader);
        return wly_fail(error, "%s has a damaged chunk; read it from its start",
                        whylate_reader_path(cursor->reader));
    }
    if (entry->due_ns < cursor->window.since_ns && is_programs_chunk(cursor->reader, entry)) {
        wly_run_keep_between(run, cursor->window.since_ns, UINT64_MAX);
    }
    return 1;
}

static int next_ordered(struct wly_cursor *cursor, struct whylate_batch *batch,
                        struct whylate_error *error)
{
    for (;;) {
        const struct wly_entry *entry = peek_entry(cursor);
        uint64_t frontier_ns = entry ? entry->due_ns : cursor->window.until_ns;
        size_t count =
            wly_merge_take(&cursor->merge, frontier_ns, cursor->batch, WLY_BATCH_RECORDS);
        if (count || !entry) {
            *batch = (struct whylate_batch){cursor->batch, count,
                                            count ? cursor->batch[count - 1].time_ns : frontier_ns};
            return count > 0;
        }
        struct wly_run *run = wly_merge_new_run(&cursor->merge);
        int status = decode(cursor, entry, run, error);
        wly_merge_add(&cursor->merge, run);
        if (status < 0) {
            return -1;
        }
    }
}

static int next_of_reader(struct wly_cursor *cursor, struct whylate_batch *batch,
                          struct whylate_error *error)
{
    if (!cursor->has_begun && whylate_reader_rewind(cursor->reader, error) < 0) {
        return -1;
    }
    if (!cursor->has_begun && cursor->may_read_ahead) {
        cursor->ahead = wly_read_ahead_start(cursor->reader);
    }
    cursor->has_begun = true;
    int status = cursor->ahead ? wly_read_ahead_next(cursor->ahead, batch, error)
                               : whylate_reader_next(cursor->reader, batch, error);
    bool is_past = status > 0 && cursor->window.until_ns != UINT64_MAX && batch->count &&
                   batch->records->time_ns >= cursor->window.until_ns &&
                   batch->frontier_ns >= cursor->window.until_ns &&
                   !(batch->records->flags & WHYLATE_RECORD_LATE);
    return is_past ? 0 : status;
}

int wly_cursor_next(struct wly_cursor *cursor, struct whylate_batch *batch,
                    struct whylate_error *error)
{
    if (!cursor->capture) {
        return next_of_reader(cursor, batch, error);
    }
    if (cursor->mode == WLY_CURSOR_ORDERED) {
        return next_ordered(cursor, batch, error);
    }
    const struct wly_entry *entry = peek_entry(cursor);
    int status = entry ? decode(cursor, entry, &cursor->lone_run, error) : 0;
    *batch =
        (struct whylate_batch){cursor->lone_run.records.items, cursor->lone_run.records.count, 0};
    return status;
}

uint64_t wly_reader_count_records(struct whylate_reader *reader)
{
    const struct wly_capture *capture = reader->sources->state;
    uint64_t records = 0;
    wly_catalog_restart(&reader->catalog);
    for (size_t i = 0; i < capture->entries.count; i++) {
        const struct wly_entry *entry = &capture->entries.items[i];
        struct whylate_stream_info *stream = &reader->catalog.streams.items[entry->stream]->info;
        *(entry->file ? &stream->records : &stream->lost) += entry->count;
        stream->loss_unknown |= !entry->file && !entry->count;
        records += is_programs_chunk(reader, entry) ? entry->count : 0;
    }
    return records;
}

struct mark {
    uint64_t time_ns, weight;
};

static int by_time(const void *left, const void *right)
{
    return WLY_COMPARE(((const struct mark *)left)->time_ns, ((const struct mark *)right)->time_ns);
}

size_t wly_reader_cuts(const struct whylate_reader *reader, size_t parts, uint64_t *cuts_ns)
{
    const struct wly_capture *capture = reader->sources->state;
    size_t per_chunk = capture->entries.count < MARKS_WANTED / 2 ? MARKS_PER_CHUNK : 1;
    WLY_ARRAY(struct mark) marks = {0};
    uint64_t total = 0;
    uint64_t last_ns = 0;
    for (size_t i = 0; i < capture->entries.count * per_chunk; i++) {
        const struct wly_entry *entry = &capture->entries.items[i / per_chunk];
        uint64_t span_ns = WLY_MAX(entry->latest_ns, entry->due_ns) - entry->due_ns;
        if (is_programs_chunk(reader, entry)) {
            *WLY_APPEND(&marks) =
                (struct mark){entry->due_ns + span_ns / per_chunk * (i % per_chunk), entry->count};
            total += entry->count;
            last_ns = WLY_MAX(last_ns, entry->latest_ns);
        }
    }
    if (marks.count) {
        qsort(marks.items, marks.count, sizeof *marks.items, by_time);
    }
    size_t count = 0;
    uint64_t passed = 0;
    for (size_t i = 0; i < marks.count && count < parts; i++) {
        uint64_t time_ns = marks.items[i].time_ns;
        if (!count || (passed >= total / parts * count && time_ns > cuts_ns[count - 1])) {
            cuts_ns[count++] = time_ns;
        }
        passed += marks.items[i].weight;
    }
    cuts_ns[count] = last_ns;
    free(marks.items);
    return count + 1;
}
