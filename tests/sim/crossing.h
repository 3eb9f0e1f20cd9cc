/* The simulator's counterpart of the oracle: one FIFO under the same traffic. */
#ifndef TESTS_SIM_CROSSING_H
#define TESTS_SIM_CROSSING_H

#include <whylate/sim.h>

#include "oracle.h"

/* Not one word, so that it takes the general path of the copy. */
struct packet {
    uint32_t words[5];
};

struct crossing {
    struct whylate_sim *sim;
    struct whylate_fifo *fifo;
    struct whylate_domain *write_domain, *read_domain;
    struct whylate_unit *writer, *reader;
    uint64_t seed;
    uint64_t write_limit; /* the writer stops after this many */
    bool sleepy;          /* an end that can do nothing sleeps until it is woken */
    uint64_t writes, takes, damaged;
    uint64_t writer_ticks, reader_ticks;
    uint64_t write_cycle[ORACLE_MAX_BATCHES], take_cycle[ORACLE_MAX_BATCHES];
};

/* Packet n is transaction n + 1. The FIFO is "fifo", with id 17. */
void crossing_build(struct crossing *crossing, const struct oracle_setup *setup);

#endif
