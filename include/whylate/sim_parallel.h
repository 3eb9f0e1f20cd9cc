/*
 * Running a simulation on several threads. Part of <whylate/sim.h>.
 *
 * Results and traces do not depend on anything here, with one exception: a parallel run that is
 * asked to stop may settle a little after the request. By default the scheduler measures the model
 * and chooses serial or parallel by itself.
 *
 * The unit of placement is the actor: the units that zero-delay ports tie together, with their
 * sides of any FIFOs.
 */
#ifndef WHYLATE_SIM_PARALLEL_H
#define WHYLATE_SIM_PARALLEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WHYLATE_SIM_MAX_WORKERS 256

struct whylate_sim;
struct whylate_unit;

enum whylate_sim_option {
    WHYLATE_SIM_WORKERS,           /* 0 chooses (default), 1 is serial, more forces parallel */
    WHYLATE_SIM_LOOKAHEAD_BATCHES, /* how far any unit may run ahead of the slowest: 1024 */
    WHYLATE_SIM_REBALANCE_BATCHES, /* between looks at the balance, 0 for never: 128 */
    WHYLATE_SIM_COOLDOWN_BATCHES,  /* between two moves: 256 */
    WHYLATE_SIM_MIN_GAIN_PERCENT,  /* of the busiest worker's load, that a move must save: 4 */
    WHYLATE_SIM_RECORD_SCHEDULER   /* 1 stamps waits and moves in host time with the probes: 0 */
};

/* Before or between runs. */
bool whylate_sim_set(struct whylate_sim *sim, enum whylate_sim_option option, uint64_t value);

/* Before the start: seeds the placement with the known host cost of one tick. */
bool whylate_unit_set_cost(struct whylate_unit *unit, double tick_ns);

/*
 * Moves the unit's actor to a worker, counted modulo the number of workers, and keeps it there.
 * After the start, from any thread or tick. The move happens between two edges of a parallel run.
 */
bool whylate_unit_pin(struct whylate_unit *unit, uint32_t worker);

/* The rest is for use between runs. */

/* The number of workers at the end of the last run (1 is serial), and a sentence on why. */
uint32_t whylate_sim_workers(const struct whylate_sim *sim);
const char *whylate_sim_workers_reason(struct whylate_sim *sim);

/* Where the unit runs when the simulation is parallel; 0 if it has never been. */
uint32_t whylate_unit_worker(const struct whylate_unit *unit);

struct whylate_sim_move {
    const struct whylate_unit *unit; /* the first of its actor */
    uint64_t cycle;                  /* its first edge on the new worker */
    uint32_t from_worker;
    uint32_t to_worker;
};

#define WHYLATE_SIM_KEPT_MOVES 256

uint64_t whylate_sim_move_count(const struct whylate_sim *sim);

/* Moves count from 0. NULL unless it is one of the latest WHYLATE_SIM_KEPT_MOVES. */
const struct whylate_sim_move *whylate_sim_move_at(const struct whylate_sim *sim, uint64_t index);

#ifdef __cplusplus
}
#endif

#endif
