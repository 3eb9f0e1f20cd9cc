/* The reader's half of the protocol in ring.h: one ring into chunks, for a drain. */
#ifndef WLY_FORMAT_RING_READER_H
#define WLY_FORMAT_RING_READER_H

#include "format/drain.h"

/* NULL, with errno set, on failure. */
struct wly_ring_reader *wly_ring_reader_open(struct wly_drain *drain, uint32_t number);
void wly_ring_reader_close(struct wly_ring_reader *ring);

/* Returns how many blocks had filled. */
uint64_t wly_ring_reader_poll(struct wly_ring_reader *ring);
void wly_ring_reader_flush(struct wly_ring_reader *ring);

/* Flushes, and states the ring's last ordinal, so that loss at its end is counted too. */
void wly_ring_reader_finish(struct wly_ring_reader *ring);

uint64_t wly_ring_reader_watermark(const struct wly_ring_reader *ring);
bool wly_ring_reader_has_host_time(const struct wly_ring_reader *ring);

#endif
