/* Reading and merging on a second thread, while the caller works on the records before. */
#ifndef WLY_STREAM_AHEAD_H
#define WLY_STREAM_AHEAD_H

#include <whylate/read.h>

struct wly_read_ahead;

/* NULL if it would not pay, or would not be safe: the format must have declared all its events and
 * streams. Until the stop, the caller may only look those up; not their counts, nor properties,
 * warnings or the texts of ids. */
struct wly_read_ahead *wly_read_ahead_start(struct whylate_reader *reader);

/* As whylate_reader_next(). */
int wly_read_ahead_next(struct wly_read_ahead *ahead, struct whylate_batch *batch,
                        struct whylate_error *error);

void wly_read_ahead_stop(struct wly_read_ahead *ahead); /* NULL is fine */

#endif
