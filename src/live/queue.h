/* The records that wait for one live consumer.
 *
 * One thread puts and one takes, and putting never waits. What exceeds the memory allowed goes to a
 * temporary file. What exceeds the whole limit is left out, and loss records take its place.
 */
#ifndef WLY_LIVE_QUEUE_H
#define WLY_LIVE_QUEUE_H

#include <whylate/read.h>

struct wly_queue;

struct wly_queue *wly_queue_new(size_t limit_bytes);
void wly_queue_free(struct wly_queue *queue); /* NULL is fine */

/* Copies the batch. */
void wly_queue_put(struct wly_queue *queue, const struct whylate_reader *reader,
                   const struct whylate_batch *batch);

/* Nothing more will be put. */
void wly_queue_close(struct wly_queue *queue);

/* Waits for a batch, which is valid until the next call. Returns 1, 0 at the end, or -1. */
int wly_queue_take(struct wly_queue *queue, struct whylate_batch *batch,
                   struct whylate_error *error);

/* Whether the taker has enough work that reading ahead would gain nothing. */
bool wly_queue_is_ample(struct wly_queue *queue);

/* For the putter: the records left out so far. */
uint64_t wly_queue_missed(const struct wly_queue *queue);

#endif
