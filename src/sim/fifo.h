/*
 * The asynchronous FIFO circuit, as two sides that are clocked separately.
 *
 * The sides are mirror images. Each has a pointer, a synchronizer chain that samples the other's
 * Gray pointer at each of its own edges, and a flag (full or empty) that blocks it.
 *
 * The chain is a ring of samples indexed by edge, so before edge n its last stage is the sample of
 * edge n - stages, and a long chain costs no more than a short one. The flag that is registered at
 * edge n compares that stage with the side's new Gray pointer. Neither changes until the side acts
 * again, so the comparison is made when the flag is wanted, and an edge costs one sample.
 *
 * A sample is not needed until `stages` edges later. That slack is the lookahead of the parallel
 * scheduler: see actor.c.
 */
#ifndef WLY_SIM_FIFO_H
#define WLY_SIM_FIFO_H

#include "sim/model.h"

#define WLY_SAMPLE_RING (2 * WHYLATE_FIFO_MAX_STAGES)

#define WLY_OUTPUT_FREE UINT64_MAX

struct wly_fifo_side {
    _Alignas(WLY_CACHE_LINE) struct whylate_unit *unit;
    struct wly_fifo_side *next_in_unit;
    struct wly_fifo_side *remote;
    uint64_t count; /* of writes or reads; its low bits are the binary pointer */
    /* The edge after the latest write or read. Taking the output resets it to WLY_OUTPUT_FREE. */
    uint64_t acted_until;
    uint32_t gray;
    uint32_t pointer_mask;
    uint32_t blocking_difference; /* between the two Gray pointers: the top two bits, or none */
    uint32_t stages;
    bool is_reader;
    struct whylate_fifo *fifo;

    /* In a parallel run, samples are rebuilt from the edges at which the other side acted. */
    _Atomic uint64_t *notes; /* for each RAM slot: acted_until as of its latest use */
    const _Atomic uint64_t *remote_notes;
    const struct whylate_sim_clock *remote_clock;
    uint64_t remote_count;  /* as of the latest sample */
    uint64_t remote_until;  /* one past the edge of the last action in remote_count */
    uint64_t sampled_until; /* the first edge that has no sample yet */

    struct wly_side_trace *trace; /* NULL unless traced */
    uint32_t samples[WLY_SAMPLE_RING];
};

struct wly_fifo_entry {
    uint64_t transaction;
    char payload[];
};

struct whylate_fifo {
    char *ram;
    struct wly_fifo_entry *output;
    size_t entry_bytes;
    size_t payload_bytes;
    uint32_t depth;
    uint32_t id;
    struct whylate_sim *sim;
    char name[WLY_SIM_NAME_BYTES];
    struct wly_fifo_side writer;
    struct wly_fifo_side reader;
};

/* Checks the FIFOs and hands each side to its unit. */
bool wly_fifos_start(struct whylate_sim *sim);

static inline struct wly_fifo_entry *wly_fifo_entry(const struct whylate_fifo *fifo, uint64_t count)
{
    return (struct wly_fifo_entry *)(fifo->ram + (count & (fifo->depth - 1)) * fifo->entry_bytes);
}

static inline uint32_t wly_side_gray_of(const struct wly_fifo_side *side, uint64_t count)
{
    const uint32_t pointer = (uint32_t)count & side->pointer_mask;
    return pointer ^ (pointer >> 1);
}

/* Before edge `stages` this finds a slot that is still zero, like a chain after reset. */
static inline uint32_t wly_side_last_stage(const struct wly_fifo_side *side, uint64_t cycle)
{
    return side->samples[(cycle - side->stages) % WLY_SAMPLE_RING];
}

static inline void wly_side_sample(struct wly_fifo_side *side, uint64_t cycle)
{
    side->samples[cycle % WLY_SAMPLE_RING] = side->remote->gray;
}

/* The flag as registered at edge `cycle`, provided that the side has not acted since. */
static inline bool wly_side_blocked_after(const struct wly_fifo_side *side, uint64_t cycle)
{
    return (side->gray ^ wly_side_last_stage(side, cycle)) == side->blocking_difference;
}

static inline bool wly_side_acted_at(const struct wly_fifo_side *side, uint64_t cycle)
{
    return side->acted_until == cycle + 1;
}

/* Whether the previous edge gave a sleeping unit something new to do at this one. */
static inline bool wly_side_wakes(const struct wly_fifo_side *side, uint64_t cycle)
{
    if (wly_side_acted_at(side, cycle - 1)) {
        return side->is_reader;
    }
    return wly_side_blocked_after(side, cycle - 2) && !wly_side_blocked_after(side, cycle - 1);
}

#endif
