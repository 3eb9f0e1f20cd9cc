/* The state of a network, and what its parts ask of each other.
 *
 * Envs share nothing that changes, so any thread may step any env. Slots are numbered from the last
 * full reset. Arrays marked "rows" hold `carrier.stride` floats for each entry; see kernels.h.
 */
#ifndef WHYLATE_NR_MODEL_H
#define WHYLATE_NR_MODEL_H

#include "carrier.h"
#include "nr_trace/vocabulary.h"
#include "random.h"

#define NR_NEVER INT64_MAX

enum {
    NR_MAX_GRANTS = NR_MAX_CELLS * NR_MAX_RBGS,
    NR_CACHE_LINE = 64
};

enum nr_counter {
    NR_COUNT_TB_NEW,
    NR_COUNT_TB_RETX,
    NR_COUNT_ACK,
    NR_COUNT_NACK,
    NR_COUNT_RLC_RETX,
    NR_COUNT_HARQ_DROP,
    NR_COUNT_SR,
    NR_COUNT_FRAMES,
    NR_COUNT_REFUSED,
    NR_COUNT_DELIVERED,
    NR_COUNT_DELIVERED_BYTES,
    NR_COUNT_TIMEOUTS,
    NR_COUNT_DROPPED,
    NR_COUNT_DEADLINE_MISSES,
    NR_COUNT_HANDOVERS,
    NR_COUNT_RLF,
    NR_COUNT_RACH_PREAMBLES,
    NR_COUNT_RACH_FAILURES,
    NR_COUNTERS
};

/* One application message, which owns bytes [lo, hi) of its link's stream. */
struct nr_frame {
    int64_t lo, hi;
    int64_t arrival_slot;
    int64_t finish_ns;   /* NR_NEVER until its bytes are in order at the receiver */
    int64_t deadline_ns; /* a delay; NR_NEVER for none */
    int64_t number;      /* in the trace, or -1 */
    uint64_t tag;
    uint32_t bytes;
    bool lost;
    uint8_t status; /* a whylate_nr_status, decided at the end of each step */
};

struct nr_process {
    int64_t lo, hi;
    int64_t ready_slot;
    struct nr_block block;
    float combined_sinr;
    uint8_t transmissions, mcs, rbgs;
};

/* One UE's queue and HARQ entity in one direction. */
struct nr_link {
    int64_t arrived;        /* the end of the bytes that the MAC can see */
    int64_t sent;           /* the first byte of the next new block */
    int64_t reported_bytes; /* what the gNB believes to be waiting */
    int64_t sr_slot;        /* -1 without an outstanding SR */
    uint32_t busy, acked;   /* a bit for each HARQ process */
    float olla_db;
    float average_bytes;
    int64_t last_sent_slot;
    int64_t floor; /* the start of the oldest frame */
    int64_t sr_granted_slot;
    int64_t queued; /* the end of the stream, with frames that are yet to arrive */
    int frame_count;
    bool recheck_order; /* frames may have come into order without a decoded block */
    struct nr_frame *frames;
    struct nr_process *processes;
    int64_t counters[NR_COUNTERS];
};

struct nr_ue {
    int cell;
    enum nr_wait wait; /* why it cannot be scheduled */
    enum nr_access access;
    int headroom_rbgs;
    float control_db; /* the least backoff that power control asks for; -inf without it */
    float open_loop_db, closed_loop_db, tpc_pending_db;
    int64_t tpc_slot; /* when the pending command applies; NR_NEVER without one */
    int64_t last_active_slot;

    bool placed; /* its channel comes from its position, not from given SNRs */
    double position_m[2];
    float path_gain_db[NR_MAX_CELLS];
    float snr[NR_DIRECTIONS][NR_MAX_CELLS]; /* linear, for interference */

    int a3_cell;
    int64_t a3_slots, handover_slot, resume_slot;
    bool in_rlf;
    int out_of_sync, in_sync, found_cell;
    int64_t t310_slot, t311_slot, reestablish_slot;

    int rach_attempts, preamble;
    int64_t preamble_slot, served_slot; /* the earliest for each; NR_NEVER if not due */
};

/* One traffic model at one UE. */
struct nr_source {
    uint64_t random;
    double nominal_ms, next_ms, burst_end_ms;
};

struct nr_wave {
    double per_m[2];
    double phase;
};

struct nr_env {
    _Alignas(NR_CACHE_LINE) int index;
    int64_t episode;
    uint64_t fading_random, decode_random, access_random;
    bool unattached;      /* the UEs have yet to pick their first cell */
    bool channel_changed; /* since the SNRs were last worked out */
    bool admitted;        /* the coming step's traffic is in the queues */
    int64_t faded_slot, next_arrival_slot, next_mobility_slot;
    int64_t wait_changed_slot;

    struct nr_ue *ues;
    struct nr_link *links[NR_DIRECTIONS];
    struct nr_fading fading;            /* rows, for each UE and cell */
    float *given_snr_db;                /* rows, for each UE */
    float *snr_db[NR_DIRECTIONS];       /* rows: against noise alone */
    float *ref_db[NR_DIRECTIONS];       /* rows: against the estimated interference too */
    float *csi_db[NR_DIRECTIONS];       /* rows */
    float *interference[NR_DIRECTIONS]; /* rows of estimates over noise: by cell in UL, UE in DL */
    struct nr_wave *waves;              /* for each cell and mode */
    struct nr_source *sources;          /* for each UE and traffic model */
    struct whylate_nr_outcome *outcomes;
    size_t outcome_count;
    struct nr_env_trace *trace; /* NULL unless a UE is being traced */
    void *memory;
};

/* One transmission in the current slot. */
struct nr_grant {
    uint64_t mask; /* a bit for each RBG */
    int ue, process, rbgs, prbs;
    int first_entry; /* in the work area's lists of granted RBGs */
    float backoff_db;
    float tpc_db; /* the command that it caused, or NaN */
    enum nr_limit limit;
    uint8_t transmission;
    bool is_new, decoded, exhausted;
};

/* A UE that asks for RBGs. */
struct nr_request {
    float need_bytes, priority;
    int process, most_rbgs;
    bool is_new;
};

/* One thread's scratch space for a data slot. */
struct nr_work {
    /* One entry for each granted RBG, grant after grant; and one for each grant. */
    _Alignas(NR_CACHE_LINE) float expected[NR_MAX_GRANTS];
    float actual[NR_MAX_GRANTS];
    float share[NR_MAX_GRANTS];
    float effective[NR_MAX_GRANTS];
    float weakest[NR_MAX_GRANTS];
    struct nr_grant grants[NR_MAX_GRANTS];
    int grant_count, entry_count;

    /* For each UE */
    struct nr_request *requests;
    int32_t *grant_of; /* -1 if it is silent */
    int32_t *asking, *retrying, *contending;
    float *scale;
    float *rates;   /* rows */
    float *sinr_db; /* rows: what is decoded */
    float *rise_db; /* rows, laid out like the env's `interference` */
    void *memory;
};

struct whylate_nr {
    struct whylate_nr_scenario *scenario;
    struct nr_carrier carrier;
    const struct nr_kernels *kernels;
    struct whylate_nr_info info;
    int ue_count; /* with the background UEs */
    int64_t run;
    int64_t earlier_runs_ns;
    struct nr_traffic_config traffic[NR_MAX_TRAFFIC_MODELS + NR_DIRECTIONS];
    int traffic_count; /* the scenario's, then the background's */
    struct nr_env *envs;
    struct nr_slot *slots; /* of the current step */
    float *rho_after;      /* the fading's correlation over 0 to slots_per_step slots */
    struct nr_work *work;  /* for each thread */
    struct nr_workers *workers;
    void (*hook)(const struct whylate_nr_sinr *sinr, void *context);
    void *hook_context;
    struct nr_trace *trace;
};

static inline float *nr_row(const struct whylate_nr *nr, float *rows, int row)
{
    return rows + (ptrdiff_t)row * nr->carrier.stride;
}

static inline const float *nr_serving_gain_db(const struct whylate_nr *nr, const struct nr_env *env,
                                              int ue)
{
    return nr_row(nr, env->fading.gain_db, ue * nr->info.cells + env->ues[ue].cell);
}

static inline int64_t nr_first_slot(const struct whylate_nr *nr)
{
    return nr->info.step * nr->carrier.slots_per_step;
}

static inline int64_t nr_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t nr_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline float nr_larger(float a, float b)
{
    return a > b ? a : b;
}

static inline float nr_clamp(float value, float low, float high)
{
    return value > low ? (value < high ? value : high) : low;
}

static inline bool nr_has_data(const struct nr_link *link)
{
    return link->arrived > link->sent || link->busy != 0;
}

/* Every byte before this one has been decoded or given up. */
static inline int64_t nr_in_order(const struct nr_link *link)
{
    int64_t pointer = link->sent;
    for (uint32_t busy = link->busy; busy != 0; busy &= busy - 1) {
        pointer = nr_min(pointer, nr_max(link->processes[__builtin_ctz(busy)].lo, link->floor));
    }
    return pointer;
}

/* Counts what happens to a UE as a whole, so that either direction shows it. */
static inline void nr_count_for_ue(struct nr_env *env, int ue, enum nr_counter counter)
{
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        env->links[direction][ue].counters[counter]++;
    }
}

/* env.c */
size_t wly_nr_env_bytes(const struct whylate_nr *nr);
int wly_nr_env_init(const struct whylate_nr *nr, struct nr_env *env, int index);
int wly_nr_work_init(const struct whylate_nr *nr, struct nr_work *work);
void wly_nr_env_reset(const struct whylate_nr *nr, struct nr_env *env);
void wly_nr_env_step(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work);

/* queue.c */
bool wly_nr_enqueue(const struct whylate_nr *nr, struct nr_env *env, struct nr_link *link,
                    struct nr_frame frame);
void wly_nr_reveal_arrivals(const struct whylate_nr *nr, struct nr_env *env, int64_t slot);
void wly_nr_finish_frames(const struct whylate_nr *nr, struct nr_link *link, int64_t slot);
void wly_nr_lose_bytes(struct nr_link *link, int64_t lo, int64_t hi);
void wly_nr_judge_frames(const struct whylate_nr *nr, struct nr_env *env);
void wly_nr_remove_frames(const struct whylate_nr *nr, struct nr_env *env);

/* traffic.c */
void wly_nr_traffic_plan(struct whylate_nr *nr);
void wly_nr_traffic_reset(const struct whylate_nr *nr, struct nr_env *env, uint64_t random);
void wly_nr_traffic_admit(const struct whylate_nr *nr, struct nr_env *env);

/* channel.c */
void wly_nr_channel_place(const struct whylate_nr *nr, struct nr_env *env, uint64_t random);
void wly_nr_channel_reset(const struct whylate_nr *nr, struct nr_env *env, uint64_t random);
void wly_nr_channel_begin_step(const struct whylate_nr *nr, struct nr_env *env);
void wly_nr_channel_move(const struct whylate_nr *nr, struct nr_env *env);
void wly_nr_channel_tune(const struct whylate_nr *nr, struct nr_env *env, int index);
void wly_nr_fade(const struct whylate_nr *nr, struct nr_env *env, int64_t slot);
void wly_nr_report_cqi(const struct whylate_nr *nr, struct nr_env *env);
int wly_nr_strongest_cell(const struct whylate_nr *nr, const struct nr_ue *ue, int except);

/* interference.c */
void wly_nr_interference_measure(const struct whylate_nr *nr, struct nr_env *env,
                                 struct nr_work *work, int direction);
void wly_nr_interference_estimate(const struct whylate_nr *nr, struct nr_env *env, int ue,
                                  int direction);
void wly_nr_interference_learn(const struct whylate_nr *nr, struct nr_env *env,
                               struct nr_work *work, int direction);
float wly_nr_uplink_sinr_db(const struct whylate_nr *nr, const struct nr_env *env, int ue,
                            int cell);

/* schedule.c, transmit.c and power.c: one data slot */
void wly_nr_request_grants(const struct whylate_nr *nr, struct nr_env *env, int64_t slot);
void wly_nr_schedule(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                     const struct nr_slot *slot, int direction);
void wly_nr_transmit(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                     const struct nr_slot *slot, int direction);
void wly_nr_power_apply(const struct whylate_nr *nr, struct nr_env *env, int64_t slot);
void wly_nr_power_command(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                          int64_t slot);

/* mobility.c and access.c */
void wly_nr_reset_mac(const struct whylate_nr *nr, struct nr_env *env, int index);
void wly_nr_mobility_begin_step(const struct whylate_nr *nr, struct nr_env *env);
void wly_nr_mobility_slot(const struct whylate_nr *nr, struct nr_env *env, int64_t slot);
void wly_nr_access_slot(const struct whylate_nr *nr, struct nr_env *env,
                        const struct nr_slot *slot);
void wly_nr_start_rach(struct nr_ue *ue, int64_t slot);
void wly_nr_update_wait(struct nr_env *env, struct nr_ue *ue, int64_t slot);

/* workers.c: runs wly_nr_env_step() for every env, on the caller's thread and threads - 1 more. */
struct nr_workers *wly_nr_workers_start(struct whylate_nr *nr, struct whylate_error *error);
void wly_nr_workers_step(struct nr_workers *workers);
void wly_nr_workers_stop(struct nr_workers *workers);

/* network.c: the envs and UEs that an index or WHYLATE_NR_ALL stands for, as [first, end). */
struct nr_selection {
    int first_env, end_env, first_ue, end_ue;
};
int wly_nr_select(const struct whylate_nr *nr, int env, int ue, struct nr_selection *selection,
                  struct whylate_error *error);

/* trace.c and observe.c. An env's state is const to them: a trace cannot change a run. */
bool wly_nr_trace_go_on(struct whylate_nr *nr);
void wly_nr_trace_begin_step(struct whylate_nr *nr);
void wly_nr_trace_end_step(struct whylate_nr *nr);
void wly_nr_trace_reset(struct whylate_nr *nr, const struct nr_env *env);
void wly_nr_observe_slot(const struct whylate_nr *nr, const struct nr_env *env, int64_t slot);
void wly_nr_observe_sr(const struct nr_env *env, int64_t slot);
void wly_nr_observe_cqi(const struct whylate_nr *nr, const struct nr_env *env, int64_t slot);
void wly_nr_observe_data(const struct whylate_nr *nr, const struct nr_env *env,
                         const struct nr_work *work, int64_t slot, int direction);
void wly_nr_observe_step_end(const struct whylate_nr *nr, const struct nr_env *env);

/* transmit.c: a UE's decoding SINRs before the hook, given its power backoff. */
void wly_nr_decoding_sinr(const struct whylate_nr *nr, const struct nr_env *env,
                          const struct nr_work *work, int ue, int direction, float backoff_db,
                          float *sinr_db);

#endif
