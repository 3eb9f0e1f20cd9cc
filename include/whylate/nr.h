/* A slot-level model of the 5G NR MAC: many independent networks (envs) of many UEs, advanced one
 * control step at a time. Build with `pkg-config whylate-nr`; docs/nr.md is the manual.
 *
 *     struct whylate_nr_scenario *scenario = whylate_nr_scenario_new();
 *     whylate_nr_scenario_set(scenario, "snr_db", "5,12,15,18", &error);
 *     struct whylate_nr *nr = whylate_nr_new(scenario, &error);
 *     whylate_nr_submit(nr, 0, 3, WHYLATE_NR_UL, 2500, my_tag, &error);
 *     whylate_nr_step(nr);
 *     size_t count;
 *     const struct whylate_nr_outcome *outcomes = whylate_nr_outcomes(nr, 0, &count);
 *
 * Use one network from one thread at a time. Results depend on the scenario, its seed and the calls
 * made, and never on the number of threads, the vector instructions or the trace.
 */
#ifndef WHYLATE_NR_H
#define WHYLATE_NR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <whylate/error.h>

#ifdef __cplusplus
extern "C" {
#endif

enum whylate_nr_direction {
    WHYLATE_NR_UL,
    WHYLATE_NR_DL
};

/* Every env, or every UE that is not a background UE, where a function says so. */
#define WHYLATE_NR_ALL (-1)

/* Scenarios: docs/nr-scenarios.md lists the keys. */

struct whylate_nr_scenario;

/* Every key has its default. */
struct whylate_nr_scenario *whylate_nr_scenario_new(void);
void whylate_nr_scenario_free(struct whylate_nr_scenario *scenario);

/* Sets the keys that a YAML file gives. */
int whylate_nr_scenario_load(struct whylate_nr_scenario *scenario, const char *path,
                             struct whylate_error *error);

/* `value` is YAML, and a list may drop its brackets: "20", "pf", "5,12,15", "null". The name
 * "edge.service_ms" is a key of a section, and "preset" sets several keys. */
int whylate_nr_scenario_set(struct whylate_nr_scenario *scenario, const char *name,
                            const char *value, struct whylate_error *error);

/* The value as YAML, to be freed. NULL for an unknown key. */
char *whylate_nr_scenario_get(const struct whylate_nr_scenario *scenario, const char *name);

/* The keys in turn; NULL after the last. */
const char *whylate_nr_scenario_key(size_t index);

/* The network */

struct whylate_nr;

struct whylate_nr_info {
    int envs, ues;
    int background_ues; /* numbered from `ues` */
    int cells, prbs, rbgs, slots_per_step, threads;
    bool ul, dl;
    int64_t slot_ns;
    int64_t step;     /* steps done since the last full reset */
    const char *simd; /* the vector instructions in use */
};

/* Copies the scenario, after checking that its keys agree with each other. */
struct whylate_nr *whylate_nr_new(const struct whylate_nr_scenario *scenario,
                                  struct whylate_error *error);

/* Closes the trace too, but only whylate_nr_trace_close() reports a failure to save it. */
void whylate_nr_free(struct whylate_nr *nr);

/* Lives as long as the network, and follows it. */
const struct whylate_nr_info *whylate_nr_info(const struct whylate_nr *nr);

/* The gNB's x and y, or NULL past the last cell. */
const double *whylate_nr_cell_position_m(const struct whylate_nr *nr, int cell);

/* The channel, which holds until it is given again. Arrays are indexed [env][ue]: one UL SNR for
 * each UE, or one for each of its RBGs (one cell only); or x and y, with or without a z that is
 * ignored; or the path gain to each cell. `count` is the number of floats. */
int whylate_nr_set_snr(struct whylate_nr *nr, const float *snr_db, size_t count,
                       struct whylate_error *error);
int whylate_nr_set_positions(struct whylate_nr *nr, const float *positions_m, size_t count,
                             struct whylate_error *error);
int whylate_nr_set_path_gains(struct whylate_nr *nr, const float *gains_db, size_t count,
                              struct whylate_error *error);

/* Queues a frame that arrives at the start of the next step; its outcome repeats `tag`. Returns 1,
 * 0 if the queue refused it, or -1. */
int whylate_nr_submit(struct whylate_nr *nr, int env, int ue, enum whylate_nr_direction direction,
                      uint32_t bytes, uint64_t tag, struct whylate_error *error);

/* At most one frame for each UE. Arrays are indexed [env][ue], and any may be NULL. */
struct whylate_nr_requests {
    const uint32_t *bytes;        /* 0 for no frame */
    const uint32_t *size_classes; /* instead, places in msg_sizes from 1; 0 for no frame */
    const uint64_t *tags;
    const uint32_t *priorities; /* the class, for the scheduler qos */
    const double *deadlines_ms; /* infinite or NaN for none */
    const bool *detections;     /* the frame reports its env's hazard: see det_env */
    const int32_t *hazards;     /* [env] */
};

/* Queues them as whylate_nr_submit() does, or none if one is impossible. `accepted` may be NULL. */
int whylate_nr_submit_all(struct whylate_nr *nr, enum whylate_nr_direction direction,
                          const struct whylate_nr_requests *requests, bool *accepted,
                          struct whylate_error *error);

/* Makes the `event` traffic models with that trigger, or all of them for NULL, send a frame at the
 * start of the next step where mask[env][ue] is set. */
int whylate_nr_trigger(struct whylate_nr *nr, const char *name, const bool *mask,
                       struct whylate_error *error);

void whylate_nr_step(struct whylate_nr *nr);

enum whylate_nr_type {
    WHYLATE_NR_BOOL,
    WHYLATE_NR_INT64,
    WHYLATE_NR_DOUBLE
};

/* One array of a step's observations, which docs/nr-learning.md lists. Its first index is the env.
 */
struct whylate_nr_observation {
    const char *name;
    enum whylate_nr_type type;
    int rank, shape[3];
    size_t offset; /* in bytes, from the start of the block */
};

/* The arrays in turn, NULL after the last; and the size of a block that holds them all. Both grow
 * when a frame is first submitted with a tag, a priority or a deadline. */
const struct whylate_nr_observation *whylate_nr_observation(const struct whylate_nr *nr,
                                                            size_t index);
size_t whylate_nr_observation_bytes(const struct whylate_nr *nr);

/* A step that also fills the block, which must be aligned as by malloc(). */
void whylate_nr_step_observed(struct whylate_nr *nr, void *block);

/* Fills the block with what holds before the first step, such as SINRs and batteries, for each env
 * that has not stepped since its reset. `t` is -1, and the other envs' parts are left as they are.
 */
void whylate_nr_observe_start(struct whylate_nr *nr, void *block);

enum whylate_nr_status {
    WHYLATE_NR_DELIVERED,
    WHYLATE_NR_TIMED_OUT,
    WHYLATE_NR_DROPPED,
    WHYLATE_NR_QUEUED /* in a table of frames only */
};

struct whylate_nr_outcome {
    uint64_t tag;  /* 0 for a frame that the scenario made, unless its model has a tag */
    int64_t frame; /* its number in the trace, or -1 */
    int64_t arrival_ns, end_ns;
    uint32_t bytes;
    int32_t ue;
    int32_t direction;
    int32_t status;
    int32_t queue_index;
    int32_t missed_deadline; /* it has a deadline, which was not met */
};

/* The frames of one env that ended in the last step, by UE, direction and place in the queue.
 * Background UEs are left out. Valid until the next step or reset. */
const struct whylate_nr_outcome *whylate_nr_outcomes(const struct whylate_nr *nr, int env,
                                                     size_t *count);

/* Starts one env afresh while the clock runs on. WHYLATE_NR_ALL is a full reset, which also puts
 * the clock back to 0. Queued frames vanish; the channel inputs and the counters stay, and UEs
 * that velocities_mps has moved go back to where they were put. */
int whylate_nr_reset(struct whylate_nr *nr, int env, struct whylate_error *error);

/* Counters are named by number, from 0 until the name is NULL: "delivered", "tb_new", "nack"... */
const char *whylate_nr_counter_name(size_t index);

/* A total since the network was made. `env` and `ue` may be WHYLATE_NR_ALL. -1 for a bad argument.
 */
int64_t whylate_nr_counter(const struct whylate_nr *nr, const char *name, int env, int ue,
                           enum whylate_nr_direction direction);

/* A hash of all state, random streams included, to check that two runs are the same. */
uint64_t whylate_nr_digest(const struct whylate_nr *nr);

/* A checkpoint holds all that the next step reads, but not the trace or the hook. Only the release
 * that wrote it loads it. Damage is noticed, but forgery is not: load only your own. */
size_t whylate_nr_checkpoint_bytes(const struct whylate_nr *nr);
void whylate_nr_checkpoint_save(const struct whylate_nr *nr, void *checkpoint);

/* Fails, changing nothing, if a key differs other than seed, steps, threads, simd and the trace's
 * two. Unless `strict`, and if the state has the same shape, it then loads all the same, returns 1
 * and names those keys in `error`. No trace may be open. */
int whylate_nr_checkpoint_load(struct whylate_nr *nr, const void *checkpoint, size_t bytes,
                               bool strict, struct whylate_error *error);

/* One data slot's decoding SINRs: the value for a UE and an RBG is sinr_db[ue * stride + rbg]. Rows
 * of UEs that are silent in the uplink mean nothing. */
struct whylate_nr_sinr {
    float *sinr_db;
    int64_t slot;
    int env, direction, ues, rbgs, stride;
};

/* The hook may change the SINRs before they are decoded. It runs on the network's threads, for
 * several envs at once. NULL removes it. */
void whylate_nr_set_sinr_hook(struct whylate_nr *nr,
                              void (*hook)(const struct whylate_nr_sinr *sinr, void *context),
                              void *context);

/* While set, the caller's thread steps every env, in order. For a hook that needs that. */
void whylate_nr_set_serial(struct whylate_nr *nr, bool is_serial);

/* The slot trace. <whylate/nr_tables.h> turns a flushed or closed one into tables. */

/* Starts a capture in the directory, in place of an earlier capture there. With NULL the records
 * join the process's own recording, as under `whylate record`. The key max_events caps it. */
int whylate_nr_trace_open(struct whylate_nr *nr, const char *capture_directory,
                          struct whylate_error *error);

/* Between steps, at any time. `env` and `ue` may be WHYLATE_NR_ALL. */
int whylate_nr_trace_attach(struct whylate_nr *nr, int env, int ue, struct whylate_error *error);
int whylate_nr_trace_detach(struct whylate_nr *nr, int env, int ue, struct whylate_error *error);

/* Whether the cap stopped the open trace. */
bool whylate_nr_trace_truncated(const struct whylate_nr *nr);

/* Makes the capture whole, so that it can be read until the next step, reset or attach adds to it.
 * It does nothing to the process's own recording. */
int whylate_nr_trace_flush(struct whylate_nr *nr, struct whylate_error *error);

int whylate_nr_trace_close(struct whylate_nr *nr, struct whylate_error *error);

/* The physical layer */

/* The transport block size of TS 38.214 5.1.3.2, or 0 for impossible arguments. `elements_per_prb`
 * is 12 times the symbols, less DMRS and overhead; the size is scaled by 2^-scaling. */
uint32_t whylate_nr_tbs_bits(int elements_per_prb, int prbs, int modulation_order, double rate,
                             int layers, int scaling);

/* From the network's curves: a code block's error rate, and the SINR at which the scheduler takes
 * an MCS to meet bler_target. NaN for an MCS that its table lacks. */
double whylate_nr_bler(const struct whylate_nr *nr, int mcs, double sinr_db,
                       double code_block_bits);
double whylate_nr_threshold_db(const struct whylate_nr *nr, int mcs);

#ifdef __cplusplus
}
#endif
#endif
