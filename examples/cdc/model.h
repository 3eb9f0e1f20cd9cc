/* Pairs of an always-ready source and an always-ready sink, each pair across its own FIFO. */
#ifndef CDC_MODEL_H
#define CDC_MODEL_H

#include <whylate/sim.h>

struct cdc_shape {
    uint64_t write_hz;
    uint64_t read_hz;
    uint64_t read_phase_ps;
    uint64_t depth;
    uint64_t stages;
    uint64_t pairs;
    uint64_t domains; /* an even number; each further two are a little faster than the last */
    uint64_t work;    /* mixing iterations in each tick */
    uint64_t skew;    /* multiplies the work of the first pair */
};

/* 914 MHz into 1326 MHz, 137 ps apart, through one FIFO of depth 16 with 2 stages. */
extern const struct cdc_shape cdc_default_shape;

/* Aligned, so that ends on different cores share no cache line. */
struct cdc_end {
    _Alignas(64) struct whylate_fifo *fifo;
    struct whylate_unit *unit;
    uint64_t first_transaction;
    uint64_t count;
    uint64_t checksum;
    uint64_t work;
    uint64_t mixed;
};

struct cdc_pair {
    struct cdc_end source;
    struct cdc_end sink;
};

struct cdc_totals {
    uint64_t sent;
    uint64_t received;
    uint64_t checksum;
};

/* Returns the pairs, to be freed after the last run, or NULL if memory is short. */
struct cdc_pair *cdc_build(struct whylate_sim *sim, const struct cdc_shape *shape);

struct cdc_totals cdc_add_up(const struct cdc_pair *pairs, uint64_t pair_count);

#endif
