#include "scratch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include <whylate/read.h>

#include "format/directory.h"

static char path[] = "/dev/shm/test-capture-XXXXXX";
static int directory = -1;

static void remove_capture(void)
{
    scratch_empty();
    rmdir(path);
}

const char *scratch_capture(void)
{
    if (directory < 0) {
        directory = mkdtemp(path) ? wly_open_directory(path, false) : -1;
        if (directory < 0) {
            abort();
        }
        atexit(remove_capture);
    }
    return path;
}

int scratch_empty(void)
{
    scratch_capture();
    unlinkat(directory, WLY_CAPTURE_FILE, 0);
    unlinkat(directory, wly_chunks_name(1).text, 0);
    return directory;
}

void scratch_store(const uint8_t *bytes, size_t size)
{
    scratch_capture();
    if (!wly_capture_process_count(directory)) {
        wly_capture_join(directory);
    }
    int file = wly_open_file(directory, wly_chunks_name(1).text, O_WRONLY | O_CREAT | O_TRUNC);
    if (file < 0 || write(file, bytes, size) != (ssize_t)size) {
        abort();
    }
    close(file);
}

static bool is_sound(const struct whylate_reader *reader, const struct whylate_record *record)
{
    if (record->event >= whylate_reader_event_count(reader) ||
        record->stream >= whylate_reader_stream_count(reader)) {
        return false;
    }
    const struct whylate_event *event = whylate_reader_event(reader, record->event);
    uint64_t copy[1024];
    size_t words = whylate_record_words(event, record);
    if (words > sizeof copy / sizeof *copy) {
        return false;
    }
    memcpy(copy, record->values, words * sizeof *copy);
    for (uint32_t i = 0; i < event->field_count; i++) {
        if (event->fields[i].type == WHYLATE_TYPE_TEXT &&
            strlen(whylate_record_text(record, (int)i)) > (uint32_t)copy[i]) {
            return false;
        }
    }
    return true;
}

bool scratch_read_all(void)
{
    struct whylate_error error;
    struct whylate_reader *reader = whylate_reader_open(scratch_capture(), NULL, &error);
    if (!reader) {
        return false;
    }
    struct whylate_batch batch;
    int result;
    while ((result = whylate_reader_next(reader, &batch, &error)) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            if (!is_sound(reader, &batch.records[i])) {
                abort();
            }
        }
    }
    whylate_reader_close(reader);
    return result == 0;
}
