/*
 * The truth about one FIFO between two clocks. It includes nothing of whylate, and works with
 * unwrapped counts and their history where the simulator has Gray pointers and rings.
 */
#ifndef TESTS_SIM_ORACLE_H
#define TESTS_SIM_ORACLE_H

#include <stdbool.h>
#include <stdint.h>

#define ORACLE_MAX_BATCHES 4096

struct oracle_setup {
    uint64_t write_hz, read_hz, read_phase_ps;
    uint32_t depth, stages;
    uint64_t seed; /* 0: both ends are always ready */
};

enum oracle_wish {
    WISH_WRITE,
    WISH_TAKE,
    WISH_READ
};

/* The traffic: whether an end wants to do this at a cycle. */
bool oracle_wishes(uint64_t seed, enum oracle_wish wish, uint64_t cycle);

struct oracle {
    struct oracle_setup setup;
    uint64_t write_edges, read_edges;
    uint64_t writes, reads, takes, visible;
    bool full, empty;

    /* For each edge, the other side's count just before it. */
    uint64_t reads_sampled[ORACLE_MAX_BATCHES], writes_sampled[ORACLE_MAX_BATCHES];

    /* For each packet, the cycle at which it passed. */
    uint64_t write_cycle[ORACLE_MAX_BATCHES], visible_cycle[ORACLE_MAX_BATCHES];
    uint64_t read_cycle[ORACLE_MAX_BATCHES], take_cycle[ORACLE_MAX_BATCHES];
};

void oracle_reset(struct oracle *oracle, const struct oracle_setup *setup);
void oracle_batch(struct oracle *oracle);

#endif
