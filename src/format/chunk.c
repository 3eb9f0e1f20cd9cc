#include "format/chunk.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "format/definition.h"

static uint32_t head_crc(const struct wly_frame *frame, const void *head)
{
    return wly_crc32c(wly_crc32c(0, frame, offsetof(struct wly_frame, head_crc)), head,
                      frame->head_bytes);
}

/* A head that seems to run past the end of the file has a damaged length if a chunk lies in it. */
static bool holds_a_chunk(const uint8_t *bytes, size_t length)
{
    struct wly_frame frame;
    for (size_t at = 0; at + sizeof frame <= length; at++) {
        memcpy(&frame, bytes + at, sizeof frame);
        if (frame.magic == WLY_CHUNK_MAGIC && frame.head_bytes <= length - at - sizeof frame &&
            head_crc(&frame, bytes + at + sizeof frame) == frame.head_crc) {
            return true;
        }
    }
    return false;
}

enum wly_chunk_state wly_chunk_read(int file, uint64_t offset, uint64_t file_bytes,
                                    struct wly_chunk *chunk)
{
    struct wly_frame *frame = &chunk->frame;
    struct iovec parts[] = {{frame, sizeof *frame}, {&chunk->head, WLY_MAX_HEAD_BYTES}};
    ssize_t got = preadv(file, parts, 2, (off_t)offset);
    if (got < (ssize_t)sizeof *frame) {
        return WLY_CHUNK_CUT;
    }
    if (frame->magic != WLY_CHUNK_MAGIC || frame->head_bytes > WLY_MAX_HEAD_BYTES ||
        frame->stored_bytes > WLY_MAX_BODY_BYTES || frame->body_bytes > WLY_MAX_BODY_BYTES) {
        return WLY_CHUNK_DAMAGED;
    }
    if ((size_t)got < sizeof *frame + frame->head_bytes) {
        return holds_a_chunk(chunk->head.bytes, (size_t)got - sizeof *frame) ? WLY_CHUNK_DAMAGED
                                                                             : WLY_CHUNK_CUT;
    }
    if (head_crc(frame, &chunk->head) != frame->head_crc) {
        return WLY_CHUNK_DAMAGED;
    }
    memset(chunk->head.bytes + frame->head_bytes, 0, sizeof chunk->head - frame->head_bytes);
    return offset + wly_chunk_bytes(chunk) <= file_bytes ? WLY_CHUNK_WHOLE : WLY_CHUNK_CUT;
}

uint64_t wly_chunk_find_next(int file, uint64_t offset, uint64_t file_bytes)
{
    const uint32_t magic = WLY_CHUNK_MAGIC;
    char window[2048];
    struct wly_chunk chunk;
    for (offset++; offset < file_bytes;) {
        ssize_t got = pread(file, window, sizeof window, (off_t)offset);
        if (got < (ssize_t)sizeof magic) {
            break;
        }
        const char *found = memmem(window, (size_t)got, &magic, sizeof magic);
        if (!found) {
            offset += (size_t)got - (sizeof magic - 1);
            continue;
        }
        offset += (uint64_t)(found - window);
        if (wly_chunk_read(file, offset, file_bytes, &chunk) != WLY_CHUNK_DAMAGED) {
            return offset;
        }
        offset++;
    }
    return file_bytes;
}

/* Returns 0 or an errno value. */
static int write_parts(int file, struct iovec *parts, int count, uint64_t offset)
{
    while (count > 0) {
        ssize_t written = pwritev(file, parts, count, (off_t)offset);
        if (written < 0 && errno != EINTR) {
            return errno;
        }
        size_t left = written < 0 ? 0 : (size_t)written;
        offset += left;
        for (; count > 0 && left >= parts->iov_len; parts++, count--) {
            left -= parts->iov_len;
        }
        if (count > 0) {
            *parts = (struct iovec){(char *)parts->iov_base + left, parts->iov_len - left};
        }
    }
    return 0;
}

void wly_sink_write(struct wly_sink *sink, enum wly_chunk_type type, const void *head,
                    size_t head_bytes, const void *body, size_t body_bytes)
{
    if (sink->error) {
        return;
    }
    size_t stored_bytes = 0;
    const void *packed = sink->compress && body_bytes
                             ? sink->compress(sink->context, body, body_bytes, &stored_bytes)
                             : NULL;
    struct iovec stored = packed ? (struct iovec){(void *)packed, stored_bytes}
                                 : (struct iovec){(void *)body, body_bytes};
    struct wly_frame frame = {
        .magic = WLY_CHUNK_MAGIC,
        .version = WLY_FORMAT_VERSION,
        .type = (uint8_t)type,
        .codec = packed ? WLY_CODEC_ZSTD : WLY_CODEC_NONE,
        .head_bytes = (uint32_t)head_bytes,
        .stored_bytes = (uint32_t)stored.iov_len,
        .body_bytes = (uint32_t)body_bytes,
        .body_crc = wly_crc32c(0, stored.iov_base, stored.iov_len),
    };
    frame.head_crc = head_crc(&frame, head);
    struct iovec parts[] = {{&frame, sizeof frame}, {(void *)head, head_bytes}, stored};
    sink->error = write_parts(sink->file, parts, 3, sink->bytes);
    if (!sink->error) {
        sink->bytes += sizeof frame + head_bytes + stored.iov_len;
    }
}

void wly_sink_write_twice(struct wly_sink *sink, enum wly_chunk_type type, const void *head,
                          size_t head_bytes, const void *body, size_t body_bytes)
{
    wly_sink_write(sink, type, head, head_bytes, body, body_bytes);
    wly_sink_write(sink, type, head, head_bytes, body, body_bytes);
}

void wly_sink_write_property(struct wly_sink *sink, const char *key, const char *value)
{
    struct wly_definition property = {.type = WLY_DEFINES_PROPERTY, .key = key, .value = value};
    uint64_t hash;
    struct {
        uint32_t number, length;
        uint8_t bytes[1024];
    } body = {.length = (uint32_t)wly_definition_encode(&property, NULL, &hash)};
    if (body.length <= sizeof body.bytes) {
        wly_definition_encode(&property, body.bytes, &hash);
        wly_sink_write(sink, WLY_CHUNK_DEFINITIONS, NULL, 0, &body,
                       sizeof body - sizeof body.bytes + body.length);
    }
}

void wly_sink_resume(struct wly_sink *sink)
{
    struct stat status;
    if (fstat(sink->file, &status) != 0) {
        sink->error = errno;
        return;
    }
    uint64_t file_bytes = (uint64_t)status.st_size;
    struct wly_chunk chunk;
    enum wly_chunk_state state;
    sink->bytes = 0;
    while (sink->bytes < file_bytes &&
           (state = wly_chunk_read(sink->file, sink->bytes, file_bytes, &chunk)) != WLY_CHUNK_CUT) {
        sink->bytes = state == WLY_CHUNK_WHOLE
                          ? sink->bytes + wly_chunk_bytes(&chunk)
                          : wly_chunk_find_next(sink->file, sink->bytes, file_bytes);
    }
    if (sink->bytes < file_bytes && ftruncate(sink->file, (off_t)sink->bytes) != 0) {
        sink->error = errno;
    }
}
