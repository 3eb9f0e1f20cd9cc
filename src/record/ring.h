/* The writer's half of the protocol in format/ring.h. */
#ifndef WLY_RECORD_RING_H
#define WLY_RECORD_RING_H

#include "record/recorder.h"

#define WLY_DEFERRED_WORDS 2048U

/* The writer's private state. What the inline path needs is in a whylate_writer meanwhile. */
struct wly_ring {
    struct whylate_stream stream; /* the writer of an explicit stream; else the ring's, when idle */
    struct whylate_recorder *recorder;
    struct wly_ring *next, *next_idle;
    bool is_in_use, is_in_batch;
    size_t asked_bytes;

    struct wly_ring_header *header;
    size_t mapped_bytes;
    struct wly_file_name unpublished_name;
    bool is_moving; /* tells a child that is forked meanwhile that `header` may be stale */
    uint64_t table_blocks;
    uint32_t *table; /* NULL if the ring was made whole */
    uint64_t *blocks;
    /* In the circle, with pages, and that the file has room for. Without a table they are equal. */
    uint64_t block_count, ready_blocks, max_blocks;
    uint64_t grow_from_ns; /* UINT64_MAX for a tenant that was promised no system calls */
    bool has_its_share;
    bool is_spare;
    uint64_t blocks_started;
    uint64_t stored; /* records in the blocks before the current one */
    uint64_t dropped, dropped_words;
    uint64_t calibrated_ticks;
    bool needs_marker;

    struct wly_tenant tenant;
    enum whylate_when_full when_full;
    struct wly_edge_scale scale;
    struct whylate_stream_counts counts; /* of this tenant */

    /* Records of signal handlers that interrupted a stamp, until that stamp has finished. */
    uint32_t deferred_words;
    uint64_t deferred_dropped;
    uint64_t *deferred; /* WLY_DEFERRED_WORDS */
};

/* An idle ring of the pool or a new one, for a new tenant whose `options` are settled. NULL, with
 * errno set, after saying why. With `may_grow` a new one starts small, which is quick. Call these
 * inside a wly_guard. */
struct wly_ring *wly_pool_take(struct whylate_recorder *recorder,
                               const struct whylate_stream_options *options, bool may_grow);
void wly_pool_return(struct wly_ring *ring);

/* By a step, if the budget allows. The ring may move. */
bool wly_pool_grow(struct wly_ring *ring);

/* Small rings for the first stamps of threads to come. */
void wly_pool_make_spares(struct whylate_recorder *recorder, unsigned count);

void wly_ring_unmap(struct wly_ring *ring);

/* In a forked child: empties the pool. The program may still hold explicit streams, so those stay,
 * without a header and without room, until they are closed. */
void wly_pool_forget_parent(struct whylate_recorder *recorder);

/* Once the rings are saved: frees their shared memory, though threads may go on stamping. */
void wly_pool_give_back_memory(struct whylate_recorder *recorder);

/* Starts a tenant. The writer is left without room, so its first stamp takes the slow path. */
void wly_ring_move_in(struct wly_ring *ring, struct whylate_writer *writer,
                      const struct whylate_stream_options *options, uint32_t tid, uint32_t clock);
void wly_ring_move_out(struct whylate_writer *writer);

/* Where a record of `words` goes, or NULL if it has been counted as dropped. */
uint64_t *wly_ring_reserve(struct whylate_writer *writer, uint32_t words);

static inline void wly_ring_commit(struct whylate_writer *writer, uint32_t words, uint64_t records)
{
    writer->fill += records * WHYLATE_FILL_ONE_RECORD + words;
    __atomic_store_n(writer->block, writer->fill, __ATOMIC_RELEASE);
}

/* Opens the way for the inline path, if a block is free. It never waits or drops. */
void wly_ring_prepare(struct whylate_writer *writer);

bool wly_collector_is_beating(const struct wly_area *area);

/* Notes that the tenant's thread spent this time in the recorder. */
void wly_ring_note_pause(struct wly_ring *ring, uint64_t since_ns, uint64_t until_ns);

void wly_ring_count_dropped(struct whylate_writer *writer, uint64_t records, uint32_t words);
uint64_t wly_ring_next_ordinal(const struct whylate_writer *writer);

/* Without a collector, leaves a pair of clock readings in the ring a few times a second. */
void wly_ring_calibrate_if_due(struct whylate_writer *writer, uint64_t ticks);

#endif
