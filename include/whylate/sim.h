/*
 * Exact simulation of hardware with several clocks. Link with whylate-sim.
 *
 * A model is made of domains (clocks) and units (functions called at each edge of a domain). Units
 * talk only through the ports and FIFOs of <whylate/sim_link.h>. They must share no other mutable
 * state, because the scheduler may run them on several threads; see <whylate/sim_parallel.h>.
 * A batch is all the edges that fall at one instant.
 *
 * Errors: a mistake in building the model, a misuse inside a tick and an overflow of time all fail
 * the simulation for good. The call returns NULL or false, later calls accept that NULL, and every
 * run returns WHYLATE_SIM_FAILED, so checking the first run is enough. A request that is merely
 * refused, such as a change to a started model, leaves the simulation usable. Either way
 * whylate_sim_error() gives the reason.
 */
#ifndef WHYLATE_SIM_H
#define WHYLATE_SIM_H

#include <whylate/sim_link.h>
#include <whylate/sim_parallel.h>
#include <whylate/sim_time.h>
#include <whylate/sim_trace.h>

#ifdef __cplusplus
extern "C" {
#endif

struct whylate_domain;

struct whylate_sim *whylate_sim_create(void);
void whylate_sim_destroy(struct whylate_sim *sim);

/* What failed the simulation, or else the latest refusal, or else NULL. */
const char *whylate_sim_error(const struct whylate_sim *sim);

/* Building. The model is frozen by whylate_sim_start() or by the first run. */

#define WHYLATE_SIM_MAX_DOMAINS 4096
#define WHYLATE_SIM_EXTERNAL UINT32_MAX /* the domain id of a stop that no unit asked for */

/*
 * A clock of hz_numerator / hz_denominator Hz. The id and the name must be unique. A name has up
 * to 63 letters, digits, '_', '-' and '.', since it becomes part of a file name.
 */
struct whylate_domain *whylate_sim_add_domain(struct whylate_sim *sim, uint32_t id,
                                              const char *name, uint64_t hz_numerator,
                                              uint64_t hz_denominator,
                                              struct whylate_sim_time phase);

/* Adds the domains and FIFOs that a YAML file declares. */
bool whylate_sim_load(struct whylate_sim *sim, const char *path);

struct whylate_domain *whylate_sim_find_domain(struct whylate_sim *sim, const char *name);

typedef void whylate_tick_function(struct whylate_unit *unit, void *state);

/* The path must be unique: up to 63 printable ASCII characters without spaces. */
struct whylate_unit *whylate_sim_add_unit(struct whylate_sim *sim, struct whylate_domain *domain,
                                          const char *path, whylate_tick_function *tick,
                                          void *state);

bool whylate_sim_start(struct whylate_sim *sim);

/* Running. Each call goes on from where the last one ended. */

enum whylate_sim_status {
    WHYLATE_SIM_FAILED = -1,
    WHYLATE_SIM_DONE = 0,
    WHYLATE_SIM_STOPPED = 1,       /* see whylate_sim_termination() */
    WHYLATE_SIM_OUT_OF_BATCHES = 2 /* max_batches passed and the condition is still false */
};

enum whylate_sim_status whylate_sim_run_batches(struct whylate_sim *sim, uint64_t batches);

/* Runs every batch before `end`. */
enum whylate_sim_status whylate_sim_run_to_time(struct whylate_sim *sim,
                                                struct whylate_sim_time end);

/* Runs through the batch that holds the last of `cycles` more edges of the domain. */
enum whylate_sim_status whylate_sim_run_cycles(struct whylate_sim *sim,
                                               const struct whylate_domain *domain,
                                               uint64_t cycles);

/* Asks `done` at once and then every poll_batches, while no unit is running. */
enum whylate_sim_status whylate_sim_run_until(struct whylate_sim *sim, bool (*done)(void *state),
                                              void *state, uint64_t poll_batches,
                                              uint64_t max_batches);

/*
 * Runs until whylate_sim_drained(): every FIFO is empty, output register included, and its
 * synchronizers and flags have settled. The model must stop writing and go on reading by itself.
 */
enum whylate_sim_status whylate_sim_drain(struct whylate_sim *sim, uint64_t max_batches);
bool whylate_sim_drained(const struct whylate_sim *sim);

/* Progress, between runs. */

uint64_t whylate_sim_batches(const struct whylate_sim *sim);
struct whylate_sim_time whylate_sim_now(const struct whylate_sim *sim); /* of the last batch */
uint64_t whylate_domain_cycles(const struct whylate_domain *domain);    /* edges completed */
const struct whylate_sim_clock *whylate_domain_clock(const struct whylate_domain *domain);

/* Units. */

const char *whylate_unit_path(const struct whylate_unit *unit);

/* The index and time of the current edge inside the unit's tick, and of the next one outside. */
uint64_t whylate_unit_cycle(const struct whylate_unit *unit);
struct whylate_sim_time whylate_unit_time(const struct whylate_unit *unit);

#define WHYLATE_SIM_FOREVER UINT64_MAX

/*
 * Skips the unit's ticks before `cycle`; a cycle that has passed wakes it. It also wakes when a
 * message arrives on a port, a full port or FIFO gets room, a FIFO stops being empty, or a FIFO's
 * output register is loaded. Call it in the unit's own tick or between runs.
 */
void whylate_unit_sleep_until(struct whylate_unit *unit, uint64_t cycle);

/* Stopping. */

struct whylate_sim_termination {
    const struct whylate_unit *unit; /* NULL for whylate_sim_stop() */
    uint32_t domain_id;              /* or WHYLATE_SIM_EXTERNAL */
    int code;
    uint64_t cycle;                       /* the unit's edge, or else the count of batches */
    struct whylate_sim_time time;         /* of the request */
    struct whylate_sim_time settled_time; /* of the last batch: later only in a parallel run */
    const char *message;                  /* cut to 255 bytes */
};

/*
 * In a tick: ends the run once this batch is complete. Of several requests the earliest wins, then
 * the lowest domain id, then the unit that ticks first.
 */
void whylate_unit_stop(struct whylate_unit *unit, int code, const char *message);

/* From any thread, though not from a signal handler: ends the current or the next run. */
void whylate_sim_stop(struct whylate_sim *sim, int code, const char *message);

/* NULL unless a run has returned WHYLATE_SIM_STOPPED. Runs do nothing until the resume. */
const struct whylate_sim_termination *whylate_sim_termination(const struct whylate_sim *sim);
void whylate_sim_resume(struct whylate_sim *sim);

#ifdef __cplusplus
}
#endif

#endif
