/* Writes blocks of packets, each compressed into one outer packet.
 *
 * Compressing takes as long as all the rest, so a second thread does one block while the caller
 * fills the next. Only the caller touches the file.
 */
#ifndef WLY_EXPORT_PERFETTO_BLOCKS_H
#define WLY_EXPORT_PERFETTO_BLOCKS_H

#include "base/bytes.h"
#include "base/output.h"

struct wly_blocks;

struct wly_blocks *wly_blocks_new(struct wly_output *output, bool compress);

/* Takes the block, and leaves an empty one of the same capacity. It may be written later. */
void wly_blocks_hand_over(struct wly_blocks *blocks, struct wly_bytes *block);

/* Writes all that was handed over and then `block`, which it empties. */
void wly_blocks_flush(struct wly_blocks *blocks, struct wly_bytes *block);

void wly_blocks_free(struct wly_blocks *blocks); /* NULL is fine */

#endif
