/* Decoding and merging on a second thread, while the caller works on the records before. */
#ifndef WLY_STREAM_AHEAD_H
#define WLY_STREAM_AHEAD_H

#include <whylate/histogram.h>
#include <whylate/read.h>

#include "base/memory.h"

struct wly_read_ahead;

/* NULL if it would not pay, or would not be safe: the reader's events and streams must all be known
 * already. Until the stop, the caller may only look those up, and not their counts. */
struct wly_read_ahead *wly_read_ahead_start(struct whylate_reader *reader);

/* As whylate_reader_next(). */
int wly_read_ahead_next(struct wly_read_ahead *ahead, struct whylate_batch *batch,
                        struct whylate_error *error);

/* After `next` has returned 0 or -1. */
void wly_read_ahead_stop(struct wly_read_ahead *ahead);

struct wly_addition {
    struct whylate_histogram *histogram;
    uint64_t value;
};

struct wly_additions {
    WLY_ARRAY(struct wly_addition) all;
};

/* The reading thread has time to spare, so the caller may leave it values to add to histograms.
 * The list is for the last batch only. Those histograms must be left alone until the stop. */
struct wly_additions *wly_read_ahead_additions(struct wly_read_ahead *ahead);

#endif
