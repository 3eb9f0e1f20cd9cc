/* Reading a part of a capture's time, from the index of its chunks. */
#ifndef WLY_STREAM_CAPTURE_SEEK_H
#define WLY_STREAM_CAPTURE_SEEK_H

#include <whylate/read.h>

/* Up to `piece_count` - 1 ascending times that split the records about evenly. Returns how many it
 * put in `cuts`: none unless the input is one capture, without rules. */
size_t wly_capture_cuts(const struct whylate_reader *reader, size_t piece_count, uint64_t *cuts);

/* Before a pass: leaves out, for good, the chunks that end before `time_ns`. Gaps and the kernel's
 * records stay, since they tell of later times too. Does nothing to an input without cuts. */
void wly_capture_skip_before(struct whylate_reader *reader, uint64_t time_ns);

#endif
