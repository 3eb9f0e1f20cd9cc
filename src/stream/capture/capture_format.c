/* whylate's own captures. */
#include "stream/capture/capture.h"

#include <unistd.h>

#include "base/error.h"

/* Back-dated records are put in exact order if that holds no more than this many at once. */
#define MAX_OVERLAPPING_RECORDS (1U << 21)
#define FALLBACK_WINDOW_NS WLY_NS_PER_SECOND

#define FOLLOW_PAUSE_NS (20 * WLY_NS_PER_MS)
#define OWNER_PAUSE_NS (WLY_NS_PER_MS / 2)

static enum wly_match recognise(const struct wly_glimpse *glimpse)
{
    return glimpse->is_directory && wly_is_capture(glimpse->path) ? WLY_CERTAIN : WLY_NO_MATCH;
}

static void close_file(int file)
{
    if (file >= 0) {
        close(file);
    }
}

static void close_capture(void *state)
{
    struct wly_capture *capture = state;
    for (size_t i = 0; i < capture->parts.count; i++) {
        struct wly_part *part = capture->parts.items[i];
        wly_drain_free(part->drain);
        wly_shared_close(&part->shared);
        close_file(part->stored.file);
        close_file(part->drained.file);
        close_file(part->sink_lock);
        free(part->meanings.items);
        free(part->rings.items);
        free(part->streams.items);
        free(part);
    }
    if (capture->has_claim) {
        wly_capture_unclaim(&capture->claim);
    }
    close_file(capture->directory);
    wly_clock_map_free(capture->clock_map);
    wly_decoder_free(&capture->decoder);
    pthread_mutex_destroy(&capture->files_lock);
    free(capture->parts.items);
    free(capture->entries.items);
    free(capture);
}

struct ending {
    uint64_t time_ns, records;
};

static int compare_endings(const void *left, const void *right)
{
    return WLY_COMPARE(((const struct ending *)left)->time_ns,
                       ((const struct ending *)right)->time_ns);
}

static uint64_t records_of(const struct wly_entry *entry)
{
    return entry->file ? entry->count : 0;
}

/* The most records that are in memory at once if entries are decoded when they are due. */
static uint64_t peak_overlap(const struct wly_capture *capture)
{
    size_t count = capture->entries.count;
    const struct wly_entry *entries = capture->entries.items;
    struct ending *endings = wly_allocate(count, sizeof *endings);
    for (size_t i = 0; i < count; i++) {
        endings[i] = (struct ending){entries[i].latest_ns, records_of(&entries[i])};
    }
    qsort(endings, count, sizeof *endings, compare_endings);
    int64_t held = 0;
    int64_t peak = 0;
    for (size_t begun = 0, ended = 0; begun < count; begun++) {
        for (; ended < count && endings[ended].time_ns < entries[begun].due_ns; ended++) {
            held -= (int64_t)endings[ended].records;
        }
        held += (int64_t)records_of(&entries[begun]);
        peak = WLY_MAX(peak, held);
    }
    free(endings);
    return (uint64_t)peak;
}

static void schedule_entries(struct wly_capture *capture)
{
    wly_capture_sort_entries(capture);
    uint64_t window_ns = capture->source->options->window_ns;
    if (!window_ns && peak_overlap(capture) <= MAX_OVERLAPPING_RECORDS) {
        return;
    }
    capture->is_windowed = true;
    window_ns = window_ns ? window_ns : FALLBACK_WINDOW_NS;
    for (size_t i = 0; i < capture->entries.count; i++) {
        struct wly_entry *entry = &capture->entries.items[i];
        if (entry->stream_latest_ns > window_ns) {
            entry->due_ns = WLY_MAX(entry->due_ns, entry->stream_latest_ns - window_ns);
        }
    }
    wly_capture_sort_entries(capture);
}

static int load(struct wly_capture *capture, struct whylate_error *error)
{
    /* The file that counts the recorders may itself have been cut short. */
    uint32_t count = wly_capture_process_count(capture->directory);
    while (faccessat(capture->directory, wly_chunks_name(count + 1).text, F_OK, 0) == 0 ||
           faccessat(capture->directory, wly_pointer_name(count + 1).text, F_OK, 0) == 0) {
        count++;
    }
    while (capture->parts.count < count && !capture->source->catalog->problem) {
        if (wly_capture_load_part(capture, wly_capture_add_part(capture), error) < 0) {
            return -1;
        }
    }
    if (faccessat(capture->directory, WLY_ASIDE_DIRECTORY "/" WLY_CAPTURE_FILE, F_OK, 0) == 0) {
        wly_source_warn(capture->source,
                        "`record --force` set an earlier capture aside; read it as "
                        "%s/" WLY_ASIDE_DIRECTORY ", or move it out to keep it",
                        capture->source->path);
    }
    schedule_entries(capture);
    wly_source_events_complete(capture->source);
    return 0;
}

static void *open_capture(struct wly_source *source, struct whylate_error *error)
{
    const struct whylate_read_options *options = wly_source_options(source);
    struct wly_capture *capture = wly_allocate(1, sizeof *capture);
    capture->source = source;
    pthread_mutex_init(&capture->files_lock, NULL);
    int result = 0;
    if (options->follow && options->own_rings) {
        result = wly_capture_claim(&capture->claim, source->path,
                                   &(struct whylate_collect_options){0}, error);
        capture->has_claim = result == 0;
    }
    capture->directory = wly_open_directory(source->path, false);
    if (result == 0 && capture->directory < 0) {
        result = wly_fail(error, "%s: %s; check the path and its permissions", source->path,
                          strerror(-capture->directory));
    }
    if (result == 0) {
        result = options->follow ? wly_capture_poll(capture, error) : load(capture, error);
    }
    if (result < 0) {
        close_capture(capture);
        return NULL;
    }
    return capture;
}

static uint64_t next_due_ns(const struct wly_capture *capture)
{
    return capture->next_entry < capture->entries.count
               ? capture->entries.items[capture->next_entry].due_ns
               : UINT64_MAX;
}

static bool must_wait(const struct wly_capture *capture)
{
    return capture->is_running && next_due_ns(capture) >= capture->live_promise_ns;
}

static int read_capture(void *state, struct whylate_error *error)
{
    struct wly_capture *capture = state;
    if (must_wait(capture)) {
        uint64_t promised_ns = capture->live_promise_ns;
        if (wly_capture_poll(capture, error) < 0) {
            return -1;
        }
        if (capture->is_running &&
            (!capture->has_claim || capture->live_promise_ns == promised_ns ||
             must_wait(capture))) {
            wly_sleep_ns(capture->has_claim ? OWNER_PAUSE_NS : FOLLOW_PAUSE_NS);
        }
    }
    if (!must_wait(capture)) {
        if (capture->next_entry == capture->entries.count) {
            return 0;
        }
        wly_capture_decode(capture, &capture->entries.items[capture->next_entry++]);
        wly_source_progress(capture->source, capture->next_entry, capture->entries.count);
    }
    wly_source_promise(capture->source,
                       must_wait(capture) ? capture->live_promise_ns : next_due_ns(capture));
    return 1;
}

static int rewind_capture(void *state, struct whylate_error *error)
{
    (void)error;
    ((struct wly_capture *)state)->next_entry = 0;
    return 0;
}

const struct wly_format wly_format_capture = {
    .name = "whylate",
    .description = "a capture from `whylate record` or WHYLATE_DIR",
    .recognise = recognise,
    .open = open_capture,
    .read = read_capture,
    .rewind = rewind_capture,
    .close = close_capture,
};
