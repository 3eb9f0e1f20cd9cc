/* The reader itself, for the files that implement it. */
#ifndef WLY_STREAM_READER_H
#define WLY_STREAM_READER_H

#include "stream/input.h"

/* Small enough to stay in the first-level cache between the merge and its consumers. */
#define WLY_BATCH_RECORDS 512

struct whylate_reader {
    struct whylate_read_options options;
    struct wly_catalog catalog;
    struct wly_merge merge;
    struct wly_source *sources;
    size_t source_count;
    struct wly_rewriter *rewriter; /* NULL unless some input has rules */
    bool is_aligning;              /* the inputs are not yet on one clock */
    struct whylate_record batch[WLY_BATCH_RECORDS];
};

#endif
