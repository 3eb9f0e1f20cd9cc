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

_Static_assert(WHYLATE_FIFO_SAMPLES_ >= 2 * WHYLATE_FIFO_MAX_STAGES, "the longest chain fits");

struct wly_fifo_side {
    _Alignas(WLY_CACHE_LINE) struct whylate_fifo_side circuit; /* what ticks use inline */
    struct wly_fifo_side *next_in_unit;
    struct wly_fifo_side *remote;
    struct whylate_unit *unit;
    bool is_reader;
    struct whylate_fifo *fifo;

    /* In a parallel run, samples are rebuilt from the edges at which the other side acted. */
    _Atomic uint64_t *notes; /* for each RAM slot: acted_until as of its latest use */
    const _Atomic uint64_t *remote_notes;
    const struct whylate_sim_clock *remote_clock;
    uint64_t remote_count;  /* as of the latest sample */
    uint64_t remote_until;  /* one past the edge of the last action in remote_count */
    uint64_t sampled_until; /* the first edge that has no sample yet */
};

struct whylate_fifo {
    struct wly_fifo_side writer;
    struct wly_fifo_side reader;
    uint32_t depth;
    uint32_t id;
    bool is_left_untraced;
    struct whylate_sim *sim;
    char name[WLY_SIM_NAME_BYTES];
};
_Static_assert(offsetof(struct whylate_fifo, reader) == WHYLATE_FIFO_READER_OFFSET_,
               "compiled ticks rely on it");

/* Checks the FIFOs and hands each side to its unit. */
bool wly_fifos_start(struct whylate_sim *sim);

static inline void wly_side_set_sample(struct wly_fifo_side *side, uint64_t cycle, uint32_t gray)
{
    side->circuit.samples[cycle % WHYLATE_FIFO_SAMPLES_] = gray;
}

static inline bool wly_side_blocked_after(const struct wly_fifo_side *side, uint64_t cycle)
{
    return whylate_fifo_blocked_after_(&side->circuit, cycle);
}

static inline bool wly_side_acted_at(const struct wly_fifo_side *side, uint64_t cycle)
{
    return side->circuit.acted_until == cycle + 1;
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
