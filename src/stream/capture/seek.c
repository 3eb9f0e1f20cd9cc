#include "stream/capture/seek.h"

#include "stream/capture/capture.h"
#include "stream/reader.h"

/* A quiet stream's chunk spans a long time, over which its records are taken to be even. */
#define SLICES_PER_CHUNK 8U

struct slice {
    uint64_t time_ns, weight;
};

/* Rules remember earlier records, and several inputs are aligned by all of theirs. */
static struct wly_capture *seekable(const struct whylate_reader *reader)
{
    bool is_plain = reader->source_count == 1 && !reader->rewriter && !reader->options.follow;
    return is_plain && reader->sources->format == &wly_format_capture ? reader->sources->state
                                                                      : NULL;
}

static uint64_t own_records(const struct whylate_reader *reader, const struct wly_entry *entry)
{
    return entry->file && !whylate_reader_stream(reader, entry->stream)->is_kernel ? entry->count
                                                                                   : 0;
}

static int by_time(const void *left, const void *right)
{
    return WLY_COMPARE(((const struct slice *)left)->time_ns,
                       ((const struct slice *)right)->time_ns);
}

size_t wly_capture_cuts(const struct whylate_reader *reader, size_t piece_count, uint64_t *cuts)
{
    const struct wly_capture *capture = seekable(reader);
    size_t slice_count = capture ? capture->entries.count * SLICES_PER_CHUNK : 0;
    struct slice *slices = wly_allocate(slice_count, sizeof *slices);
    uint64_t total = 0;
    for (size_t i = 0; i < slice_count; i++) {
        const struct wly_entry *entry = &capture->entries.items[i / SLICES_PER_CHUNK];
        uint64_t span_ns = WLY_MAX(entry->latest_ns, entry->due_ns) - entry->due_ns;
        slices[i].time_ns = entry->due_ns + span_ns / SLICES_PER_CHUNK * (i % SLICES_PER_CHUNK);
        slices[i].weight = own_records(reader, entry);
        total += slices[i].weight;
    }
    qsort(slices, slice_count, sizeof *slices, by_time);
    size_t count = 0;
    uint64_t passed = 0;
    for (size_t i = 0; i < slice_count && count + 1 < piece_count; i++) {
        if (slices[i].weight && passed > total / piece_count * (count + 1) &&
            slices[i].time_ns > (count ? cuts[count - 1] : 0)) {
            cuts[count++] = slices[i].time_ns;
        }
        passed += slices[i].weight;
    }
    free(slices);
    return count;
}

void wly_capture_skip_before(struct whylate_reader *reader, uint64_t time_ns)
{
    struct wly_capture *capture = seekable(reader);
    if (!capture) {
        return;
    }
    size_t kept = 0;
    for (size_t i = 0; i < capture->entries.count; i++) {
        const struct wly_entry *entry = &capture->entries.items[i];
        if (!own_records(reader, entry) || WLY_MAX(entry->latest_ns, entry->due_ns) >= time_ns) {
            capture->entries.items[kept++] = *entry;
        }
    }
    capture->entries.count = kept;
}
