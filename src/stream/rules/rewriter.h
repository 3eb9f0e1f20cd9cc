/* Passing a reader's batches through the rules of their inputs. */
#ifndef WLY_STREAM_RULES_REWRITER_H
#define WLY_STREAM_RULES_REWRITER_H

#include "stream/reader.h"

/* Loads the user's rules, or else each format's own, and sets the reader's `rewriter` if any. */
int wly_rewriter_attach(struct whylate_reader *reader, struct whylate_error *error);

/* Replaces the batch's records, which may leave none. */
void wly_rewriter_apply(const struct whylate_reader *reader, struct whylate_batch *batch);
void wly_rewriter_finish(const struct whylate_reader *reader);

/* NULL is fine for these. */
void wly_rewriter_restart(struct wly_rewriter *rewriter);
void wly_rewriter_free(struct wly_rewriter *rewriter);

#endif
