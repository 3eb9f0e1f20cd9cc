/* latrec's stamps in time order, from .latrec files and from captures that were recorded through
 * <libe3/latrec.h> alike. The join and the tables both read this. */
#ifndef WLY_IMPORT_LATREC_INPUT_H
#define WLY_IMPORT_LATREC_INPUT_H

#include <whylate/read.h>

#include "base/memory.h"
#include "import/latrec/catalog.h"
#include "import/latrec/file.h"

#define WLY_LATREC_MAX_FILES 16384U

/* A record flag beside those of read.h: its time and its payload may be from different laps. */
#define WLY_LATREC_TORN (1U << 15)

/* Another: its stream lost records just before it. */
#define WLY_LATREC_AFTER_GAP (1U << 14)

struct wly_latrec_record {
    uint64_t time_ns, seq, aux, aux2;
    uint32_t ring;
    uint16_t flags;
    uint8_t stage, cpu;
};

/* One writer: a file, or a stream of a capture. */
struct wly_latrec_ring {
    char *name; /* role.tid */
    char *role;
    int64_t tid;
    uint32_t input; /* which of the paths holds it */

    char *file_name; /* NULL for a stream */
    struct wly_latrec_file file;
    const struct whylate_stream_info *stream; /* NULL for a file */
    const struct whylate_reader *capture;

    bool is_after_gap;

    uint32_t process; /* the first ring of the same process */
    bool process_is_doubtful;
    char *process_name;
};

struct wly_latrec_pass {
    bool files_only;
    bool reference_order; /* equal times of one file come as latrec's reader would give them */
    bool wall_clock;
    /* Sees the records of a capture that are not latrec's stamps, gaps included. */
    void (*on_other)(void *context, uint32_t ring, const struct whylate_record *record);
    void *context;
};

struct wly_latrec_input {
    WLY_ARRAY(struct wly_latrec_ring *) rings; /* streams are added as they are met */
    WLY_ARRAY(struct whylate_reader *) captures;
    WLY_ARRAY(char *) refusals; /* why files were skipped */
    uint64_t frontier_ns;       /* later records are at or after this, or flagged late */
    struct wly_latrec_merge *merge;
};

/* Whether `path` is a .latrec file or a directory with one, and whether it is a capture with
 * latrec's stamps. A directory can be both. */
bool wly_latrec_has_files(const char *path);
bool wly_latrec_is_capture(const char *path);

/* Opens those of the reader's paths that are either. */
struct wly_latrec_input *wly_latrec_open(const struct whylate_reader *reader,
                                         struct whylate_error *error);

int wly_latrec_begin_pass(struct wly_latrec_input *input, const struct wly_latrec_pass *pass,
                          struct whylate_error *error);

/* Returns 1 with up to `capacity` records (none, if a live capture is quiet), 0 at the end, or -1.
 */
int wly_latrec_read(struct wly_latrec_input *input, struct wly_latrec_record *records,
                    size_t capacity, size_t *count, struct whylate_error *error);

/* From 0 to 1. */
double wly_latrec_progress(const struct wly_latrec_input *input);

void wly_latrec_close(struct wly_latrec_input *input);

/* Works out which files one process wrote. It makes a pass of its own. */
void wly_latrec_infer_processes(struct wly_latrec_input *input);

/* The ring's header; for a stream, the one that latrec would have written. */
struct wly_latrec_header wly_latrec_header_of(const struct wly_latrec_ring *ring);

/* For input.c, from merge.c. */
struct wly_latrec_merge *wly_latrec_merge_new(void);
void wly_latrec_merge_add_file(struct wly_latrec_merge *merge, uint32_t ring);
void wly_latrec_merge_add_capture(struct wly_latrec_merge *merge, struct whylate_reader *capture,
                                  uint32_t input);
void wly_latrec_merge_free(struct wly_latrec_merge *merge);

/* For merge.c, from input.c. Returns the new ring's number. */
uint32_t wly_latrec_add_stream(struct wly_latrec_input *input, const struct whylate_reader *capture,
                               uint32_t stream, uint32_t path_index);

/* E3Controller's second stage of a control stamps DEQUEUE with a message id, not a PDU's seq. */
static inline bool wly_latrec_dequeues_controls(const struct wly_latrec_ring *ring)
{
    return strcmp(ring->role, "e3controller.prb_block") == 0;
}

#endif
