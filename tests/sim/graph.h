/*
 * Seeded random models, with ports, FIFOs, registers, sleep and events. Each unit folds everything
 * that it sees into a digest that also steers it, so any difference in timing shows.
 */
#ifndef TESTS_SIM_GRAPH_H
#define TESTS_SIM_GRAPH_H

#include <whylate/sim.h>

#define GRAPH_MAX_DOMAINS 5
#define GRAPH_MAX_UNITS 12
#define GRAPH_MAX_LINKS 20

struct graph_node {
    struct graph *graph;
    struct whylate_unit *unit;
    struct whylate_register *stage;
    uint32_t domain;
    uint64_t digest;
    uint64_t transactions;
    uint64_t stop_cycle;
};

struct graph_link {
    struct graph_node *from, *to;
    struct whylate_fifo *fifo; /* or else */
    struct whylate_port *port;
};

struct graph {
    struct whylate_sim *sim;
    struct whylate_sim_event *event;
    bool migrates; /* units pin themselves to a new worker every few edges */
    uint32_t domain_count, node_count, link_count;
    struct whylate_domain *domains[GRAPH_MAX_DOMAINS];
    struct graph_node nodes[GRAPH_MAX_UNITS];
    struct graph_link links[GRAPH_MAX_LINKS];
};

/* How many models to try. The variable WHYLATE_SIM_SEEDS asks for more. */
uint64_t graph_seed_count(void);

void graph_build(struct graph *graph, struct whylate_sim *sim, uint64_t seed, bool reversed);

/* Every unit's digest and cycle, every FIFO's registers, the time and the batches. */
void graph_assert_equal(const struct graph *a, const struct graph *b);

#endif
