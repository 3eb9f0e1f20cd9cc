#include "stream/capture/census.h"

#include "stream/capture/capture.h"
#include "stream/reader.h"

struct whylate_reader *wly_capture_census(const char *path, uint64_t *stored_bytes,
                                          struct whylate_error *error)
{
    struct whylate_reader *reader = wly_reader_open_as(&wly_format_capture, path, NULL, error);
    if (!reader) {
        return NULL;
    }
    const struct wly_capture *capture = reader->sources->state;
    for (size_t i = 0; i < capture->entries.count; i++) {
        const struct wly_entry *entry = &capture->entries.items[i];
        struct whylate_stream_info *stream = wly_source_stream_info(capture->source, entry->stream);
        stream->records += entry->file ? entry->count : 0;
        stream->lost += entry->file ? 0 : entry->count;
        stream->loss_unknown |= entry->count == 0;
    }
    *stored_bytes = 0;
    for (size_t i = 0; i < capture->parts.count; i++) {
        *stored_bytes += capture->parts.items[i]->stored.scanned_bytes;
    }
    return reader;
}
