/* The state of a network, and what its parts ask of each other.
 *
 * Envs share nothing that changes, so any thread may step any env. Slots are numbered from the last
 * full reset. Arrays marked "rows" hold `carrier.stride` floats for each entry; see kernels.h.
 */
#ifndef WHYLATE_NR_MODEL_H
#define WHYLATE_NR_MODEL_H

#include "carrier.h"
#include "edge.h"
#include "nr_trace/vocabulary.h"
#include "random.h"

#define NR_NEVER INT64_MAX

enum {
    NR_MAX_GRANTS = NR_MAX_CELLS * NR_MAX_RBGS,
    NR_CACHE_LINE = 64,
    NR_MAX_REPORTS = 4,
    /* The scenario's, the background's in both directions, and the two of background_ues. */
    NR_MAX_PLANNED_MODELS = 3 * NR_MAX_TRAFFIC_MODELS + NR_DIRECTIONS,
    /* Who made a frame. Between these two, it is one more than the number of a traffic model. */
    NR_SUBMITTED = 0,
    NR_COMMAND = 255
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
    int32_t mark;        /* the hazard of a detection, or the serial number of a command */
    uint16_t size_class; /* its place in msg_sizes from 1, or 0 */
    uint8_t priority, source;
    bool lost, is_detection;
    uint8_t status; /* a whylate_nr_status, decided at the end of each step */
    uint8_t told;   /* like `number`, the trace's own: an nr_told */
};

struct nr_process {
    int64_t lo, hi;
    int64_t ready_slot;
    struct nr_block block;
    float combined_sinr;
    uint16_t combined_prbs; /* with incremental redundancy */
    uint8_t transmissions, mcs, rbgs;
};

/* One UE's queue and HARQ entity in one direction. */
struct nr_link {
    int64_t arrived;             /* the end of the bytes that the MAC can see */
    int64_t sent;                /* the first byte of the next new block */
    int64_t reported_bytes;      /* what the gNB believes to be waiting */
    int64_t sr_slot;             /* -1 without an outstanding SR */
    uint32_t busy, acked;        /* a bit for each HARQ process */
    float olla_db, next_olla_db; /* the latter counts from the next slot */
    float average_bytes;
    float weight; /* of its metric, from the classes that wait */
    int64_t last_sent_slot;
    int64_t floor; /* the start of the oldest frame */
    int64_t sr_granted_slot;
    int64_t queued; /* the end of the stream, with frames that are yet to arrive */
    int frame_count;
    uint32_t finished_count; /* it only runs up, and wraps */
    int last_prbs;           /* 0 before its first transmission */
    bool recheck_order;      /* frames may have come into order without a decoded block */
    struct nr_frame *frames;
    struct nr_process *processes;
    int64_t counters[NR_COUNTERS];
};

/* One UE's buffer reports, with ul_grant_model bsr. The gNB's estimate is its link's
 * `reported_bytes`. */
struct nr_reporter {
    int64_t seen_bytes;   /* the end of the stream at its last look */
    int64_t hidden_bytes; /* a tail that the UE neither sends nor reports before `tail_slot` */
    int64_t tail_slot;
    struct {
        int64_t slot, bytes;
    } reports[NR_MAX_REPORTS]; /* in flight, oldest first */
    int report_count;
    bool is_owed_bootstrap;
    bool is_armed;   /* bytes have come since a tail was last hidden */
    bool is_at_tail; /* all that is left to send was a hidden tail */
};

/* What one UE used in this step, and its battery. */
struct nr_meter {
    double slots[NR_DIRECTIONS], prb_slots[NR_DIRECTIONS]; /* a mini-slot counts as its share */
    double tx_j, step_j;
    int asleep_slots;
    int64_t earlier_preambles; /* its counter when the step began */
    double used_j, battery_j;  /* since the last reset */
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

    bool placed;    /* its channel comes from its position, not from given SNRs */
    bool has_gains; /* it is placed, but by given path gains */
    double position_m[2], waypoint_m[2];
    double start_m[2]; /* where it was last put, and a reset puts it again */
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
    int64_t frames; /* made so far */
    int step_frames;
    bool is_turning; /* `next_ms` is only the end of a time in which it was on */
};

struct nr_wave {
    double per_m[2];
    double phase;
};

/* A checkpoint holds the members from `episode` up to `ues`, and the memory up to `outcomes`. */
struct nr_env {
    _Alignas(NR_CACHE_LINE) int index;
    int64_t episode;
    int64_t first_step; /* the one after its last reset, which is 0 on its own clock */
    uint64_t fading_random, decode_random, access_random, background_random;
    bool unattached;      /* the UEs have yet to pick their first cell */
    bool channel_changed; /* since the SNRs were last worked out */
    bool admitted;        /* the coming step's traffic is in the queues */
    int32_t hazard;       /* of the latest submission */
    int64_t faded_slot, next_arrival_slot, next_mobility_slot;
    int64_t wait_changed_slot;
    struct nr_edge edge;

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
    struct nr_reporter *reporters;      /* for each UE; NULL with lumped grants */
    struct nr_meter *meters; /* for each UE; NULL without energy, RACH, DRX and background UEs */
    struct nr_job *jobs;     /* at the edge, oldest first; these three are NULL without one */
    struct nr_loop *loops;   /* for each UE */
    struct nr_command *commands; /* under way: ret_inflight places for each UE */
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
    int rated_rbg; /* winners that were found before this RBG took it at a higher metric */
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
    const struct nr_occasion *occasion;

    /* For each UE */
    struct nr_request *requests;
    int32_t *grant_of; /* -1 if it is silent */
    int32_t *asking, *retrying, *contending;
    float *scale;
    float *average_bytes;    /* with pf_update rbg: as it would be with the RBGs won so far */
    bool *is_contending;     /* with pf_avg_idle freeze: whether its average moves */
    float *rates;            /* rows */
    float *metrics;          /* rows: the rates to the power of qos_gamma */
    float *sinr_db;          /* rows: what is decoded */
    float *rise_db;          /* rows, laid out like the env's `interference` */
    struct nr_job *arrivals; /* at the edge, in one step */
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
    struct nr_traffic_config traffic[NR_MAX_PLANNED_MODELS];
    int traffic_count; /* the scenario's, then the background's */
    bool has_details;  /* some frame may have a tag, a priority or a deadline */
    struct nr_observations *observations;
    char *observed; /* where this step's go, or NULL */
    struct nr_env *envs;
    struct nr_slot *slots; /* of the current step */
    float *rho_after;      /* the fading's correlation over 0 to slots_per_step slots */
    struct nr_work *work;  /* for each thread */
    struct nr_workers *workers;
    void (*hook)(const struct whylate_nr_sinr *sinr, void *context);
    void *hook_context;
    bool is_serial;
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

static inline int64_t nr_step_ns(const struct whylate_nr *nr)
{
    return nr->carrier.slot_ns * nr->carrier.slots_per_step;
}

/* The step in which the frame arrives. This is exact up to 10^15 slots, and faster than dividing.
 */
static inline int64_t nr_capture_step(const struct whylate_nr *nr, const struct nr_frame *frame)
{
    return (int64_t)(((double)frame->arrival_slot + 0.5) * nr->carrier.steps_per_slot);
}

static inline bool nr_is_generated(const struct nr_frame *frame)
{
    return frame->source != NR_SUBMITTED && frame->source != NR_COMMAND;
}

static inline float nr_mean_db(const struct whylate_nr *nr, const float *row_db)
{
    float sum_db = 0;
    for (int s = 0; s < nr->carrier.rbgs; s++) {
        sum_db += row_db[s];
    }
    return sum_db / (float)nr->carrier.rbgs;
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
        const struct nr_process *process = &link->processes[__builtin_ctz(busy)];
        if (process->hi > process->lo) {
            pointer = nr_min(pointer, nr_max(process->lo, link->floor));
        }
    }
    return pointer;
}

/* The unsent bytes that the scheduler would serve. */
static inline int64_t nr_need_bytes(const struct whylate_nr *nr, const struct nr_env *env, int ue,
                                    int direction)
{
    const struct nr_link *link = &env->links[direction][ue];
    if (direction == WHYLATE_NR_DL) {
        return link->arrived - link->sent;
    }
    if (env->reporters == NULL) {
        return nr_min(link->reported_bytes, link->arrived - link->sent);
    }
    return link->reported_bytes +
           env->reporters[ue].is_owed_bootstrap * nr->scenario->sr_boot_bytes;
}

static inline struct nr_command *nr_commands_of(const struct whylate_nr *nr,
                                                const struct nr_env *env, int ue)
{
    return &env->commands[ue * nr->scenario->edge.ret_inflight];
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
void wly_nr_env_point(const struct whylate_nr *nr, struct nr_env *env);
int wly_nr_work_init(const struct whylate_nr *nr, struct nr_work *work);
void wly_nr_env_reset(const struct whylate_nr *nr, struct nr_env *env);
void wly_nr_env_step(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work);

/* queue.c */
bool wly_nr_enqueue(const struct whylate_nr *nr, struct nr_env *env, struct nr_link *link,
                    const struct nr_frame *given);
void wly_nr_reveal_arrivals(const struct whylate_nr *nr, struct nr_env *env, int64_t slot);
void wly_nr_finish_frames(const struct whylate_nr *nr, struct nr_link *link, int64_t end_ns);
void wly_nr_lose_bytes(struct nr_link *link, int64_t lo, int64_t hi);
uint16_t wly_nr_size_class(const struct whylate_nr *nr, uint32_t bytes);
bool wly_nr_misses_deadline(const struct whylate_nr *nr, const struct nr_frame *frame);
void wly_nr_judge_frames(const struct whylate_nr *nr, struct nr_env *env);
void wly_nr_remove_frames(const struct whylate_nr *nr, struct nr_env *env);

/* traffic.c */
void wly_nr_traffic_plan(struct whylate_nr *nr);
void wly_nr_traffic_reset(const struct whylate_nr *nr, struct nr_env *env, uint64_t random);
void wly_nr_traffic_admit(const struct whylate_nr *nr, struct nr_env *env);

/* qos.c: once a step, puts each queue in the order of its classes, and weighs it. */
void wly_nr_qos_begin_step(const struct whylate_nr *nr, struct nr_env *env);

/* reports.c: the uplink's grants, with ul_grant_model bsr */
void wly_nr_reports_request(const struct whylate_nr *nr, struct nr_env *env, int64_t slot);
void wly_nr_reports_receive(const struct whylate_nr *nr, struct nr_env *env, int64_t slot);
int64_t wly_nr_reports_fill(const struct whylate_nr *nr, struct nr_env *env, struct nr_grant *grant,
                            int64_t room_bytes, int64_t slot);
void wly_nr_reports_send(struct nr_env *env, const struct nr_work *work, int64_t slot);
void wly_nr_reports_restart(const struct whylate_nr *nr, struct nr_env *env, int ue);
enum nr_hold wly_nr_reports_hold(const struct whylate_nr *nr, const struct nr_env *env, int ue);

/* background.c */
void wly_nr_background_reset(const struct whylate_nr *nr, struct nr_env *env, uint64_t random);
void wly_nr_background_move(const struct whylate_nr *nr, struct nr_env *env);

/* energy.c */
void wly_nr_meters_reset(const struct whylate_nr *nr, struct nr_env *env, uint64_t random);
void wly_nr_meters_begin_step(const struct whylate_nr *nr, struct nr_env *env);
void wly_nr_meters_count(const struct whylate_nr *nr, struct nr_env *env,
                         const struct nr_work *work, int direction);
void wly_nr_energy_end_step(const struct whylate_nr *nr, struct nr_env *env);

/* edge.c and commands.c */
void wly_nr_edge_reset(const struct whylate_nr *nr, struct nr_env *env, uint64_t random);
void wly_nr_edge_step(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work);
void wly_nr_commands_begin_step(const struct whylate_nr *nr, struct nr_env *env);
void wly_nr_commands_take_result(struct nr_env *env, const struct nr_job *job, int64_t done_ns);
void wly_nr_commands_end_step(const struct whylate_nr *nr, struct nr_env *env);
struct nr_command *wly_nr_command_of(const struct whylate_nr *nr, const struct nr_env *env, int ue,
                                     const struct nr_frame *frame);

/* observations.c: the first of the two last is called before the step's frames leave their queues,
 * and the second after. */
void wly_nr_observations_lay_out(struct whylate_nr *nr);
void wly_nr_report_frames(const struct whylate_nr *nr, const struct nr_env *env);
void wly_nr_report_state(const struct whylate_nr *nr, const struct nr_env *env);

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
int wly_nr_wideband_mcs(const struct whylate_nr *nr, int direction, float *sinr_db, float offset_db,
                        const float *needed_db);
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
void wly_nr_trace_before_reset(struct whylate_nr *nr, const struct nr_env *env);
void wly_nr_forget_numbers(const struct whylate_nr *nr, const struct nr_env *env, int ue);
void wly_nr_trace_reset(struct whylate_nr *nr, const struct nr_env *env);
void wly_nr_observe_slot(const struct whylate_nr *nr, const struct nr_env *env, int64_t slot);
void wly_nr_observe_reorder(const struct nr_env *env);
void wly_nr_observe_sr(const struct nr_env *env, int64_t slot);
void wly_nr_observe_cqi(const struct whylate_nr *nr, const struct nr_env *env, int64_t slot);
void wly_nr_observe_data(const struct whylate_nr *nr, const struct nr_env *env,
                         const struct nr_work *work, int64_t slot, int direction);
void wly_nr_observe_step_end(const struct whylate_nr *nr, const struct nr_env *env);
void wly_nr_observe_release(const struct nr_env *env, int64_t now_ns);
void wly_nr_observe_settle(const struct nr_env *env, int64_t now_ns);

/* observe_loop.c: a control loop after its uplink. They do nothing for one that is not traced. */
void wly_nr_observe_start(const struct nr_env *env, const struct nr_job *job, int64_t now_ns,
                          int64_t behind);
void wly_nr_observe_service(const struct nr_env *env, struct nr_job *job, int64_t now_ns);
void wly_nr_observe_job_end(const struct nr_env *env, struct nr_job *job, int record,
                            int64_t now_ns);
void wly_nr_observe_command_end(const struct whylate_nr *nr, const struct nr_env *env,
                                const struct nr_command *command, int record, int64_t now_ns);
void wly_nr_observe_command_refused(const struct whylate_nr *nr, const struct nr_env *env, int ue,
                                    const struct nr_command *command);
void wly_nr_observe_result_end(const struct nr_env *env, const struct nr_command *result);
void wly_nr_observe_loops_flushed(const struct whylate_nr *nr, const struct nr_env *env);

/* transmit.c: a UE's decoding SINRs before the hook, given its power backoff. */
void wly_nr_decoding_sinr(const struct whylate_nr *nr, const struct nr_env *env,
                          const struct nr_work *work, int ue, int direction, float backoff_db,
                          float *sinr_db);

#endif
