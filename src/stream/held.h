/* Copies of batches, for whoever needs records after the reader's next call. */
#ifndef WLY_STREAM_HELD_H
#define WLY_STREAM_HELD_H

#include <whylate/read.h>

#include "base/memory.h"

/* All zero is empty. */
struct wly_held_records {
    WLY_ARRAY(struct whylate_record) records; /* `values` are offsets until they are released */
    WLY_ARRAY(uint64_t) words;
};

void wly_hold_records(struct wly_held_records *held, const struct whylate_reader *reader,
                      const struct whylate_batch *batch);

/* All of them as one batch, which is valid until more are held. It leaves `held` empty. */
struct whylate_batch wly_release_records(struct wly_held_records *held);
void wly_held_records_free(struct wly_held_records *held);

#endif
