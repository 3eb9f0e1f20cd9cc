/* Reading native captures.
 *
 * First the heads of a process's chunks are scanned, which gives its definitions, its streams, its
 * gaps, and an index entry for each chunk of records. Entries are then decoded in order of their
 * earliest time, so only chunks that overlap in time are in memory together.
 */
#ifndef WLY_STREAM_CAPTURE_CAPTURE_H
#define WLY_STREAM_CAPTURE_CAPTURE_H

#include <pthread.h>
#include <zstd.h>

#include "collect/capture.h"
#include "format/evidence.h"
#include "stream/input.h"

/* A file of chunks: a process's own, or one in memory that a private drain fills. */
struct wly_chunk_file {
    struct wly_part *part;
    int file; /* -1 while closed */
    uint64_t scanned_bytes;
};

/* What a ring's chunks have shown so far. */
struct wly_ring_scan {
    uint32_t tenant, stream;
    uint64_t tenant_first_ordinal, next_ordinal;
    uint64_t begin_ns, latest_ns, latest_ticks;
    bool has_records;
    uint64_t skips_seen; /* of its part */
};

/* What a definition's number stands for. */
struct wly_meaning {
    uint32_t event; /* WHYLATE_EVENT_LOSS if it is no event */
    uint32_t field_count, text_fields;
    bool is_clock;
    struct whylate_exact_clock clock;
};

/* One recorder of the capture. */
struct wly_part {
    uint32_t number;
    struct wly_process process;
    WLY_ARRAY(struct wly_meaning) meanings;
    WLY_ARRAY(struct wly_ring_scan) rings;
    WLY_ARRAY(uint32_t) streams; /* of its rings' tenants */
    struct wly_ring_scan kernel, evidence, pauses;
    uint64_t skips;             /* places where chunks were left out on purpose */
    struct wly_excerpt excerpt; /* all zero unless it is one */
    struct wly_chunk_file stored, drained;
    bool has_end;
    uint64_t unrecorded, bad_blocks;
    uint64_t wall_clock_ns, detached_ns; /* its latest; 0 unless it ran on unseen */

    /* While it is followed. */
    bool is_done;
    uint64_t joined_ns;
    struct wly_shared shared; /* if a collector has it */
    struct wly_drain *drain;  /* if none has */
    int sink_lock;            /* if this reader owns its rings; otherwise -1 */
};

/* A chunk of records, or a gap if `file` is NULL. */
struct wly_entry {
    uint64_t due_ns; /* it must be decoded before the stream passes this time */
    struct wly_chunk_file *file;
    union {
        uint64_t offset;
        uint64_t ticks; /* of a gap */
    };
    uint64_t ordinal, count;
    uint64_t latest_ns;        /* the end of a gap */
    uint64_t stream_latest_ns; /* before this chunk */
    uint32_t stream;
    uint16_t skipped;  /* leading records that an earlier chunk had too */
    bool has_no_start; /* a gap that may reach back to the capture's earliest record */
};

/* What one thread needs to unpack chunks. All zero is ready for use. */
struct wly_decoder {
    ZSTD_DCtx *decompressor;
    WLY_ARRAY(uint8_t) stored, body;
};

struct wly_capture {
    struct wly_source *source;
    int directory;
    WLY_ARRAY(struct wly_part *) parts;
    uint64_t seen_until_ns; /* the latest of the parts that have ended */
    bool has_detached_part;
    WLY_ARRAY(struct wly_entry) entries;
    size_t next_entry;
    struct wly_meaning switch_meaning, evidence_meanings[WLY_EVIDENCE_SORTS];
    uint64_t streams_made;
    size_t open_files;
    uint64_t latest_ns;                  /* of the records that have been scanned */
    struct wly_wall_clock wall_clock[2]; /* the first pair and the last */

    bool is_windowed;           /* some records come late, and not where their time says */
    bool is_damaged;            /* a cursor has met a chunk that the index took to be whole */
    pthread_mutex_t files_lock; /* cursors share the open files */
    struct wly_decoder decoder;

    /* While it is followed. */
    struct wly_claim claim;
    bool has_claim, is_running;
    struct wly_clock_map *clock_map;
    uint64_t live_promise_ns;
};

extern const struct wly_format wly_format_capture;

/* index.c */
struct wly_part *wly_capture_add_part(struct wly_capture *capture);
/* With `is_whole`, nobody is writing the file, so a chunk that is cut short is reported. */
int wly_capture_scan(struct wly_capture *capture, struct wly_chunk_file *file, bool is_whole,
                     struct whylate_error *error);
/* Says that what a part lost at its end cannot be counted. */
void wly_capture_end_unknown(struct wly_capture *capture, struct wly_part *part);
void wly_capture_sort_entries(struct wly_capture *capture);

/* decode.c */
int wly_capture_file(struct wly_capture *capture, struct wly_chunk_file *file);
/* The checked and uncompressed body, followed by zeros; NULL if it is damaged. */
const uint8_t *wly_capture_body(struct wly_capture *capture, struct wly_decoder *decoder,
                                struct wly_chunk_file *file, uint64_t offset,
                                const struct wly_frame *frame);
/* False if the chunk is damaged. It changes nothing but the decoder and the run. */
bool wly_capture_decode_run(struct wly_capture *capture, struct wly_decoder *decoder,
                            const struct wly_entry *entry, struct wly_run *run);
void wly_run_keep_between(struct wly_run *run, uint64_t first_ns, uint64_t last_ns);
void wly_decoder_free(struct wly_decoder *decoder);
void wly_capture_decode(struct wly_capture *capture, const struct wly_entry *entry);
void wly_capture_warn_of_damage(struct wly_capture *capture, const struct wly_chunk_file *file,
                                uint64_t offset);

/* live.c */
/* Takes what a part has now, after saving what a killed program left in shared memory. */
int wly_capture_load_part(struct wly_capture *capture, struct wly_part *part,
                          struct whylate_error *error);
/* Takes what running programs have added, and sets `is_running` and `live_promise_ns`. */
int wly_capture_poll(struct wly_capture *capture, struct whylate_error *error);

#endif
