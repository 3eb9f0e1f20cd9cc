/* The stored format, version 1. docs/capture-format.md describes it byte by byte.
 *
 * A process's file is a series of chunks. A chunk is a frame, a head and a body; the body may be
 * compressed. All integers are little-endian, as are both supported architectures, so these structs
 * are the bytes on disk. A later version may lengthen a head, and add types of chunk.
 */
#ifndef WLY_FORMAT_CHUNK_H
#define WLY_FORMAT_CHUNK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WLY_FORMAT_VERSION 1U
#define WLY_CHUNK_MAGIC 0x594C57F1U /* 0xF1 "WLY" */
#define WLY_MAX_HEAD_BYTES 1024U
#define WLY_MAX_BODY_BYTES (2U << 20)
#define WLY_MAX_DEFINITIONS 16384U
#define WLY_MAX_CHUNK_RECORDS 4096U

enum wly_chunk_type {
    WLY_CHUNK_PROCESS = 1, /* head: wly_process */
    WLY_CHUNK_DEFINITIONS, /* body: for each, its number and length as uint32, then its bytes */
    WLY_CHUNK_RECORDS,     /* head: wly_records_head and the role; body: see columns.h */
    WLY_CHUNK_WALL_CLOCK,  /* head: wly_wall_clock */
    WLY_CHUNK_END,         /* head: wly_end */
    WLY_CHUNK_SKIP,        /* head: wly_skip */
    WLY_CHUNK_EXCERPT,     /* head: wly_excerpt */
    WLY_CHUNK_EVIDENCE     /* laid out as records; see evidence.h */
};

enum wly_codec {
    WLY_CODEC_NONE,
    WLY_CODEC_ZSTD
};

struct wly_frame {
    uint32_t magic;
    uint16_t version;
    uint8_t type, codec;
    uint32_t head_bytes;
    uint32_t stored_bytes, body_bytes; /* the body as stored, and uncompressed */
    uint32_t body_crc;                 /* of the stored bytes */
    uint32_t head_crc;                 /* of the frame up to here, then the head */
};

enum wly_host_clock {
    WLY_CLOCK_MONOTONIC,
    WLY_CLOCK_TSC,
    WLY_CLOCK_CNTVCT
};

#if defined(__x86_64__)
#define WLY_CLOCK_COUNTER WLY_CLOCK_TSC
#else
#define WLY_CLOCK_COUNTER WLY_CLOCK_CNTVCT
#endif

struct wly_process {
    uint32_t pid;
    uint32_t clock; /* what stamps read; stored times are CLOCK_MONOTONIC in any case */
    char name[64], host[72], boot_id[40];
};

#define WLY_RECORDS_SORTED 1U /* times never descend */
#define WLY_RECORDS_KERNEL 2U /* switch records, or evidence */
#define WLY_RECORDS_EVIDENCE 4U

struct wly_records_head {
    uint32_t ring, tenant, tid, clock;
    uint64_t tenant_first_ordinal, first_ordinal; /* counted through the ring */
    uint64_t begin_ns;
    uint64_t least_time, greatest_time;
    uint64_t ring_bytes, sufficient_ring_bytes;
    uint32_t count, flags;
    uint32_t column_bytes[3]; /* the fourth column takes the rest */
    uint32_t value_words;
};

struct wly_wall_clock {
    uint64_t monotonic_ns, realtime_ns;
};

struct wly_end {
    uint64_t unrecorded;  /* stamps of threads that got no ring */
    uint64_t clock_steps; /* times that the counter went back */
    uint64_t bad_blocks;  /* blocks of a ring that made no sense */
};

/* So many bytes after this chunk were given up on purpose. Ordinals missing there are no loss. */
struct wly_skip {
    uint64_t bytes;
};

/* The file holds only this stretch of a longer one. Records outside it are to be left out. */
struct wly_excerpt {
    uint64_t since_ns, until_ns;
};

_Static_assert(sizeof(struct wly_frame) == 28 && sizeof(struct wly_process) == 184 &&
                   sizeof(struct wly_records_head) == 96,
               "stored layouts have no padding");

/* Every record before these times has been stored: for streams on the host's clock, less what was
 * back-dated, and for those on exact clocks. UINT64_MAX where there are no such streams. */
struct wly_progress {
    uint64_t host_ns, exact_ns;
};

/* CRC-32C. Start with `crc` at 0. */
uint32_t wly_crc32c(uint32_t crc, const void *data, size_t bytes);

/* A frame and its head, which is zero past its stored length. */
struct wly_chunk {
    struct wly_frame frame;
    union {
        uint8_t bytes[WLY_MAX_HEAD_BYTES + 8];
        struct wly_process process;
        struct wly_records_head records;
        struct wly_wall_clock wall_clock;
        struct wly_end end;
        struct wly_skip skip;
        struct wly_excerpt excerpt;
    } head;
};

static inline bool wly_chunk_has_records(const struct wly_chunk *chunk)
{
    return chunk->frame.type == WLY_CHUNK_RECORDS || chunk->frame.type == WLY_CHUNK_EVIDENCE;
}

/* From its start to the next chunk's. */
static inline uint64_t wly_chunk_bytes(const struct wly_chunk *chunk)
{
    uint64_t skipped =
        chunk->frame.type == WLY_CHUNK_SKIP ? chunk->head.skip.bytes & (UINT64_MAX >> 2) : 0;
    return sizeof chunk->frame + (uint64_t)chunk->frame.head_bytes + chunk->frame.stored_bytes +
           skipped;
}

enum wly_chunk_state {
    WLY_CHUNK_WHOLE,
    WLY_CHUNK_CUT, /* the file ends within it */
    WLY_CHUNK_DAMAGED
};

/* Reads and checks the frame and head at `offset`, but not the body. */
enum wly_chunk_state wly_chunk_read(int file, uint64_t offset, uint64_t file_bytes,
                                    struct wly_chunk *chunk);

/* The offset of the first chunk after `offset` that is not damaged, or `file_bytes`. */
uint64_t wly_chunk_find_next(int file, uint64_t offset, uint64_t file_bytes);

/* Appends chunks to a file. After the first failure it writes nothing more. */
struct wly_sink {
    int file;
    int error; /* an errno value */
    uint64_t bytes;
    /* Optional. Returns the compressed body, valid until the next call, or NULL to store it plain.
     */
    const void *(*compress)(void *context, const void *body, size_t bytes, size_t *stored_bytes);
    void *context;
};

void wly_sink_write(struct wly_sink *sink, enum wly_chunk_type type, const void *head,
                    size_t head_bytes, const void *body, size_t body_bytes);

/* For what every later chunk depends on: with two copies, damage to one costs nothing. */
void wly_sink_write_twice(struct wly_sink *sink, enum wly_chunk_type type, const void *head,
                          size_t head_bytes, const void *body, size_t body_bytes);

/* A property of the capture, from the collector rather than the program. */
void wly_sink_write_property(struct wly_sink *sink, const char *key, const char *value);

/* Makes the sink go on after the last whole chunk that its file already has. */
void wly_sink_resume(struct wly_sink *sink);

#endif
