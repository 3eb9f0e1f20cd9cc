/*
 * A core, a cache and a memory, each on its own clock. It illustrates; it is not calibrated.
 *
 *     core --request--> cache --miss--> controller --port--> bank
 *          <--reply---        <--------------fill-----------
 */
#ifndef THREE_DOMAINS_MACHINE_H
#define THREE_DOMAINS_MACHINE_H

#include <whylate/sim.h>

#define CACHE_LINES 64

struct core {
    struct whylate_fifo *request, *reply;
    struct whylate_sim_event *issue, *retire;
    uint64_t loads, issued, sent, retired;
    uint64_t wrong_replies;
};

struct cache {
    struct whylate_fifo *request, *reply, *miss, *fill;
    struct whylate_register *lookup;
    struct {
        bool valid;
        uint64_t address, data;
    } lines[CACHE_LINES];
    uint64_t hits, misses;
};

struct memory {
    struct whylate_fifo *miss, *fill;
    struct whylate_port *access;
    struct whylate_sim_event *done;
    uint64_t reported; /* the latest load whose access was recorded as done */
};

struct machine {
    struct core core;
    struct cache cache;
    struct memory memory;
};

/* The same as clocks.yaml. */
void machine_add_default_clocks(struct whylate_sim *sim);

/* Needs the domains and FIFOs. The core stops the run when its last load has returned. */
void machine_build(struct machine *machine, struct whylate_sim *sim, uint64_t loads);

#endif
