/* A step's observations: named arrays in one block of the caller's, which each env fills its part
 * of. Times are in steps on the env's own clock. docs/nr-learning.md describes them. */
#include "model.h"

#include "base/memory.h"

#include <string.h>

/* The indexes after the env. */
enum shape {
    PER_ENV,
    PER_UE,
    PER_FRAME,
    PER_CELL,
    PER_BACKGROUND_AXIS
};

/* A STEP is an integer that is -1, and a TIME a real that is NaN, where there is none. Others are
 * 0. */
enum sort {
    FLAG,
    COUNT,
    STEP,
    AMOUNT,
    TIME
};

/* When an array is there. */
enum group {
    ALWAYS,
    DETAILS,
    UL_MODELS,
    DOWNLINK,
    DL_MODELS,
    ACCESS,
    FAILURES,
    EDGE,
    ENERGY,
    BACKGROUND,
    DL_BACKGROUND,
    GROUPS
};

/* clang-format off */
#define ARRAYS(X) \
    X(t, ALWAYS, PER_ENV, STEP) \
    X(newest, ALWAYS, PER_UE, STEP) \
    X(queue_len, ALWAYS, PER_UE, COUNT) \
    X(queue_bytes, ALWAYS, PER_UE, COUNT) \
    X(sinr_db, ALWAYS, PER_UE, AMOUNT) \
    X(serving_cell, ALWAYS, PER_UE, COUNT) \
    X(det_env, ALWAYS, PER_ENV, FLAG) \
    X(delivered, ALWAYS, PER_FRAME, FLAG) \
    X(timed_out, ALWAYS, PER_FRAME, FLAG) \
    X(dropped, ALWAYS, PER_FRAME, FLAG) \
    X(cap, ALWAYS, PER_FRAME, STEP) \
    X(cls, ALWAYS, PER_FRAME, COUNT) \
    X(delay, ALWAYS, PER_FRAME, TIME) \
    X(arrival, DETAILS, PER_FRAME, TIME) \
    X(arrival_slot, DETAILS, PER_FRAME, STEP) \
    X(tag, DETAILS, PER_FRAME, COUNT) \
    X(priority, DETAILS, PER_FRAME, COUNT) \
    X(bytes, DETAILS, PER_FRAME, COUNT) \
    X(deadline_miss, DETAILS, PER_FRAME, FLAG) \
    X(gen_accepted, UL_MODELS, PER_UE, COUNT) \
    X(gen_bytes, UL_MODELS, PER_UE, COUNT) \
    X(dl_newest, DOWNLINK, PER_UE, STEP) \
    X(dl_queue_len, DOWNLINK, PER_UE, COUNT) \
    X(gen_dl_accepted, DL_MODELS, PER_UE, COUNT) \
    X(gen_dl_bytes, DL_MODELS, PER_UE, COUNT) \
    X(dl_delivered, DL_MODELS, PER_FRAME, FLAG) \
    X(dl_lost, DL_MODELS, PER_FRAME, FLAG) \
    X(dl_delay, DL_MODELS, PER_FRAME, TIME) \
    X(dl_tag, DL_MODELS, PER_FRAME, COUNT) \
    X(dl_bytes, DL_MODELS, PER_FRAME, COUNT) \
    X(dl_deadline_miss, DL_MODELS, PER_FRAME, FLAG) \
    X(dl_generated, DL_MODELS, PER_FRAME, FLAG) \
    X(access_state, ACCESS, PER_UE, COUNT) \
    X(access_sleep_frac, ACCESS, PER_UE, AMOUNT) \
    X(rach_attempts, ACCESS, PER_UE, COUNT) \
    X(rlf, FAILURES, PER_UE, FLAG) \
    X(edge_done, EDGE, PER_UE, COUNT) \
    X(edge_dropped, EDGE, PER_UE, COUNT) \
    X(edge_dropped_full, EDGE, PER_UE, COUNT) \
    X(edge_dropped_deadline, EDGE, PER_UE, COUNT) \
    X(cmd_dropped, EDGE, PER_UE, COUNT) \
    X(edge_done_cap, EDGE, PER_UE, STEP) \
    X(edge_done_time, EDGE, PER_UE, TIME) \
    X(edge_queue_len, EDGE, PER_ENV, COUNT) \
    X(edge_in_service, EDGE, PER_ENV, COUNT) \
    X(edge_lag, EDGE, PER_ENV, FLAG) \
    X(act_new, EDGE, PER_UE, FLAG) \
    X(act_cap, EDGE, PER_UE, STEP) \
    X(act_time, EDGE, PER_UE, TIME) \
    X(act_age, EDGE, PER_UE, TIME) \
    X(act_latency, EDGE, PER_UE, TIME) \
    X(act_ul_delay, EDGE, PER_UE, TIME) \
    X(act_edge_delay, EDGE, PER_UE, TIME) \
    X(act_ret_delay, EDGE, PER_UE, TIME) \
    X(energy_j, ENERGY, PER_UE, AMOUNT) \
    X(energy_tx_j, ENERGY, PER_UE, AMOUNT) \
    X(energy_cum_j, ENERGY, PER_UE, AMOUNT) \
    X(battery_j, ENERGY, PER_UE, AMOUNT) \
    X(battery_frac, ENERGY, PER_UE, AMOUNT) \
    X(low_battery, ENERGY, PER_UE, FLAG) \
    X(battery_empty, ENERGY, PER_UE, FLAG) \
    X(tx_slots, ENERGY, PER_UE, AMOUNT) \
    X(rx_slots, ENERGY, PER_UE, AMOUNT) \
    X(bg_n, BACKGROUND, PER_CELL, COUNT) \
    X(bg_pos, BACKGROUND, PER_BACKGROUND_AXIS, TIME) \
    X(bg_offered_bytes, BACKGROUND, PER_CELL, COUNT) \
    X(bg_delivered_bytes, BACKGROUND, PER_CELL, COUNT) \
    X(bg_lost_bytes, BACKGROUND, PER_CELL, COUNT) \
    X(bg_queue_bytes, BACKGROUND, PER_CELL, COUNT) \
    X(bg_util, BACKGROUND, PER_CELL, AMOUNT) \
    X(bg_dl_offered_bytes, DL_BACKGROUND, PER_CELL, COUNT) \
    X(bg_dl_delivered_bytes, DL_BACKGROUND, PER_CELL, COUNT) \
    X(bg_dl_lost_bytes, DL_BACKGROUND, PER_CELL, COUNT) \
    X(bg_dl_queue_bytes, DL_BACKGROUND, PER_CELL, COUNT) \
    X(bg_dl_util, DL_BACKGROUND, PER_CELL, AMOUNT)

#define AS_NUMBER(name, ...) ARRAY_##name,
#define AS_ROW(name, ...) {#name, __VA_ARGS__},
enum { ARRAYS(AS_NUMBER) ARRAY_COUNT };
static const struct {
    const char *name;
    enum group group;
    enum shape shape;
    enum sort sort;
} arrays[] = {ARRAYS(AS_ROW)};
/* clang-format on */

struct nr_observations {
    bool has[GROUPS];
    size_t offsets[ARRAY_COUNT],
        env_bytes[ARRAY_COUNT]; /* the latter is 0 for one that is absent */
    struct whylate_nr_observation listed[ARRAY_COUNT];
    size_t count, bytes;
};

static bool has_model(const struct whylate_nr *nr, int first, int end, int direction)
{
    while (first < end && nr->traffic[first].dir != direction) {
        first++;
    }
    return first < end;
}

static void choose_groups(const struct whylate_nr *nr, bool *has)
{
    int own_models = nr->scenario->traffic.count;
    has[ALWAYS] = true;
    has[DETAILS] = nr->has_details || own_models > 0;
    has[UL_MODELS] = has_model(nr, 0, own_models, WHYLATE_NR_UL);
    has[DOWNLINK] = nr->info.dl;
    has[DL_MODELS] = has_model(nr, 0, own_models, WHYLATE_NR_DL);
    has[ACCESS] = nr->carrier.access;
    has[FAILURES] = nr->scenario->rlf;
    has[EDGE] = nr->scenario->edge.on;
    has[ENERGY] = nr->scenario->energy.on;
    has[BACKGROUND] = nr->info.background_ues > 0;
    has[DL_BACKGROUND] = has_model(nr, own_models, nr->traffic_count, WHYLATE_NR_DL);
}

void wly_nr_observations_lay_out(struct whylate_nr *nr)
{
    static const enum whylate_nr_type types[] = {[FLAG] = WHYLATE_NR_BOOL,
                                                 [COUNT] = WHYLATE_NR_INT64,
                                                 [STEP] = WHYLATE_NR_INT64,
                                                 [AMOUNT] = WHYLATE_NR_DOUBLE,
                                                 [TIME] = WHYLATE_NR_DOUBLE};
    const struct whylate_nr_observation shapes[] = {
        [PER_ENV] = {.rank = 1, .shape = {nr->info.envs, 1, 1}},
        [PER_UE] = {.rank = 2, .shape = {nr->info.envs, nr->info.ues, 1}},
        [PER_FRAME] = {.rank = 3,
                       .shape = {nr->info.envs, nr->info.ues, nr->scenario->frame_buffer}},
        [PER_CELL] = {.rank = 2, .shape = {nr->info.envs, nr->info.cells, 1}},
        [PER_BACKGROUND_AXIS] = {.rank = 3, .shape = {nr->info.envs, nr->info.background_ues, 2}},
    };
    if (nr->observations == NULL) {
        nr->observations = wly_allocate(1, sizeof *nr->observations);
    }
    struct nr_observations *layout = memset(nr->observations, 0, sizeof *layout);
    choose_groups(nr, layout->has);
    for (int i = 0; i < ARRAY_COUNT; i++) {
        if (!layout->has[arrays[i].group]) {
            continue;
        }
        struct whylate_nr_observation *array = &layout->listed[layout->count++];
        *array = shapes[arrays[i].shape];
        array->name = arrays[i].name;
        array->type = types[arrays[i].sort];
        array->offset = layout->offsets[i] = layout->bytes;
        layout->env_bytes[i] = (size_t)array->shape[1] * array->shape[2] *
                               (arrays[i].sort == FLAG ? sizeof(bool) : sizeof(int64_t));
        layout->bytes += (layout->env_bytes[i] * nr->info.envs + NR_CACHE_LINE - 1) /
                         NR_CACHE_LINE * NR_CACHE_LINE;
    }
}

const struct whylate_nr_observation *whylate_nr_observation(const struct whylate_nr *nr,
                                                            size_t index)
{
    return index < nr->observations->count ? &nr->observations->listed[index] : NULL;
}

size_t whylate_nr_observation_bytes(const struct whylate_nr *nr)
{
    return nr->observations->bytes;
}

/* One env's part of each array. */
struct view {
    const struct whylate_nr *nr;
    const struct nr_env *env;
    const bool *has;
    void *parts[ARRAY_COUNT];
};

#define FLAGS(name) ((bool *)view->parts[ARRAY_##name])
#define INTEGERS(name) ((int64_t *)view->parts[ARRAY_##name])
#define REALS(name) ((double *)view->parts[ARRAY_##name])

static void open_view(struct view *view, const struct whylate_nr *nr, const struct nr_env *env)
{
    const struct nr_observations *layout = nr->observations;
    view->nr = nr;
    view->env = env;
    view->has = layout->has;
    for (int i = 0; i < ARRAY_COUNT; i++) {
        view->parts[i] = nr->observed + layout->offsets[i] + env->index * layout->env_bytes[i];
    }
}

static double in_steps(const struct view *view, int64_t ns)
{
    return (double)ns / (double)nr_step_ns(view->nr);
}

static double on_own_clock(const struct view *view, int64_t run_ns)
{
    return in_steps(view, run_ns - view->env->first_step * nr_step_ns(view->nr));
}

static double delay_of(const struct view *view, const struct nr_frame *frame)
{
    return in_steps(view, frame->finish_ns - frame->arrival_slot * view->nr->carrier.slot_ns);
}

static int64_t tag_of(const struct view *view, const struct nr_frame *frame)
{
    bool is_untagged =
        nr_is_generated(frame) && view->nr->traffic[frame->source - 1].tag == NR_UNSET;
    return is_untagged ? frame->source : (int64_t)frame->tag;
}

static bool is_new(const struct view *view, const struct nr_frame *frame)
{
    return frame->arrival_slot >= nr_first_slot(view->nr);
}

static bool is_lost(const struct nr_frame *frame)
{
    return frame->status == WHYLATE_NR_TIMED_OUT || frame->status == WHYLATE_NR_DROPPED;
}

static void report_details(const struct view *view, int ue, int at, const struct nr_frame *frame)
{
    const struct nr_carrier *carrier = &view->nr->carrier;
    REALS(arrival)[at] = on_own_clock(view, frame->arrival_slot * carrier->slot_ns);
    INTEGERS(arrival_slot)[at] = frame->arrival_slot % carrier->slots_per_step;
    INTEGERS(tag)[at] = tag_of(view, frame);
    INTEGERS(priority)[at] = frame->priority;
    INTEGERS(bytes)[at] = frame->hi - frame->lo;
    FLAGS(deadline_miss)[at] = wly_nr_misses_deadline(view->nr, frame);
    if (nr_is_generated(frame) && is_new(view, frame)) {
        INTEGERS(gen_accepted)[ue]++;
        INTEGERS(gen_bytes)[ue] += frame->hi - frame->lo;
    }
}

static void report_uplink(const struct view *view, int ue)
{
    const struct nr_link *link = &view->env->links[WHYLATE_NR_UL][ue];
    for (int i = 0; i < link->frame_count; i++) {
        const struct nr_frame *frame = &link->frames[i];
        int at = ue * view->nr->scenario->frame_buffer + i;
        int64_t step = nr_capture_step(view->nr, frame) - view->env->first_step;
        INTEGERS(cap)[at] = step;
        INTEGERS(cls)[at] = frame->size_class;
        if (frame->status == WHYLATE_NR_DELIVERED) {
            FLAGS(delivered)[at] = true;
            REALS(delay)[at] = delay_of(view, frame);
            INTEGERS(newest)[ue] = nr_max(INTEGERS(newest)[ue], step);
            *FLAGS(det_env) |= frame->is_detection && frame->mark == view->env->hazard;
        } else if (is_lost(frame)) {
            (frame->status == WHYLATE_NR_DROPPED ? FLAGS(dropped) : FLAGS(timed_out))[at] = true;
        }
        if (view->has[DETAILS]) {
            report_details(view, ue, at, frame);
        }
    }
}

static void report_downlink(const struct view *view, int ue)
{
    const struct nr_link *link = &view->env->links[WHYLATE_NR_DL][ue];
    for (int i = 0; i < link->frame_count; i++) {
        const struct nr_frame *frame = &link->frames[i];
        bool is_delivered = frame->status == WHYLATE_NR_DELIVERED;
        if (is_delivered) {
            int64_t step = nr_capture_step(view->nr, frame) - view->env->first_step;
            INTEGERS(dl_newest)[ue] = nr_max(INTEGERS(dl_newest)[ue], step);
        }
        if (!view->has[DL_MODELS]) {
            continue;
        }
        int at = ue * view->nr->scenario->frame_buffer + i;
        FLAGS(dl_delivered)[at] = is_delivered;
        FLAGS(dl_lost)[at] = is_lost(frame);
        REALS(dl_delay)[at] = is_delivered ? delay_of(view, frame) : NAN;
        INTEGERS(dl_tag)[at] = tag_of(view, frame);
        INTEGERS(dl_bytes)[at] = frame->hi - frame->lo;
        FLAGS(dl_deadline_miss)[at] = wly_nr_misses_deadline(view->nr, frame);
        FLAGS(dl_generated)[at] = nr_is_generated(frame);
        if (nr_is_generated(frame) && is_new(view, frame)) {
            INTEGERS(gen_dl_accepted)[ue]++;
            INTEGERS(gen_dl_bytes)[ue] += frame->hi - frame->lo;
        }
    }
}

/* The background's five arrays of each direction lie in the same order. */
static void *background_part(const struct view *view, int uplink_array, int direction)
{
    return view
        ->parts[uplink_array + direction * (ARRAY_bg_dl_offered_bytes - ARRAY_bg_offered_bytes)];
}

static int background_directions(const struct view *view)
{
    return view->has[BACKGROUND] + view->has[DL_BACKGROUND];
}

static void report_background_frames(const struct view *view, int direction)
{
    int64_t *offered = background_part(view, ARRAY_bg_offered_bytes, direction);
    int64_t *delivered = background_part(view, ARRAY_bg_delivered_bytes, direction);
    int64_t *lost = background_part(view, ARRAY_bg_lost_bytes, direction);
    for (int ue = view->nr->info.ues; ue < view->nr->ue_count; ue++) {
        const struct nr_link *link = &view->env->links[direction][ue];
        int cell = view->env->ues[ue].cell;
        for (int i = 0; i < link->frame_count; i++) {
            const struct nr_frame *frame = &link->frames[i];
            offered[cell] += is_new(view, frame) * (frame->hi - frame->lo);
            delivered[cell] += (frame->status == WHYLATE_NR_DELIVERED) * (frame->hi - frame->lo);
            lost[cell] += is_lost(frame) * (frame->hi - frame->lo);
        }
    }
}

static void clear(const struct view *view)
{
    for (int i = 0; i < ARRAY_COUNT; i++) {
        /* All ones are -1, and a NaN. */
        bool has_none = arrays[i].sort == STEP || arrays[i].sort == TIME;
        memset(view->parts[i], has_none ? 0xFF : 0, view->nr->observations->env_bytes[i]);
    }
}

void wly_nr_report_frames(const struct whylate_nr *nr, const struct nr_env *env)
{
    struct view view;
    open_view(&view, nr, env);
    clear(&view);
    for (int ue = 0; ue < nr->info.ues; ue++) {
        report_uplink(&view, ue);
        report_downlink(&view, ue);
    }
    for (int direction = 0; direction < background_directions(&view); direction++) {
        report_background_frames(&view, direction);
    }
}

static void report_ue(const struct view *view, int index)
{
    const struct whylate_nr *nr = view->nr;
    const struct nr_ue *ue = &view->env->ues[index];
    const struct nr_link *link = &view->env->links[WHYLATE_NR_UL][index];
    INTEGERS(queue_len)[index] = link->frame_count;
    INTEGERS(queue_bytes)[index] = link->queued - nr_in_order(link);
    REALS(sinr_db)[index] = nr_mean_db(nr, nr_row(nr, view->env->ref_db[WHYLATE_NR_UL], index));
    INTEGERS(serving_cell)[index] = ue->cell;
    if (view->has[DOWNLINK]) {
        INTEGERS(dl_queue_len)[index] = view->env->links[WHYLATE_NR_DL][index].frame_count;
    }
    if (view->has[ACCESS]) {
        const struct nr_meter *meter = &view->env->meters[index];
        INTEGERS(access_state)[index] = ue->access;
        REALS(access_sleep_frac)[index] = (double)meter->asleep_slots / nr->carrier.slots_per_step;
        INTEGERS(rach_attempts)
        [index] = link->counters[NR_COUNT_RACH_PREAMBLES] - meter->earlier_preambles;
    }
    if (view->has[FAILURES]) {
        FLAGS(rlf)[index] = ue->in_rlf;
    }
}

static void report_loop(const struct view *view, int ue)
{
    const struct nr_loop *loop = &view->env->loops[ue];
    INTEGERS(edge_done)[ue] = loop->done;
    INTEGERS(edge_dropped)[ue] = loop->dropped_full + loop->dropped_late;
    INTEGERS(edge_dropped_full)[ue] = loop->dropped_full;
    INTEGERS(edge_dropped_deadline)[ue] = loop->dropped_late;
    INTEGERS(cmd_dropped)[ue] = loop->dropped_commands;
    FLAGS(act_new)[ue] = loop->has_new_command;
    if (loop->result.capture_step >= 0) {
        INTEGERS(edge_done_cap)[ue] = loop->result.capture_step - view->env->first_step;
        REALS(edge_done_time)[ue] = on_own_clock(view, loop->result.done_ns);
    }
    const struct nr_command *held = &loop->held;
    if (held->capture_step >= 0) {
        int64_t capture_ns = held->capture_step * nr_step_ns(view->nr);
        INTEGERS(act_cap)[ue] = held->capture_step - view->env->first_step;
        REALS(act_time)[ue] = on_own_clock(view, held->due_ns);
        REALS(act_age)[ue] = (double)(view->nr->info.step + 1 - held->capture_step);
        REALS(act_latency)[ue] = in_steps(view, held->due_ns - capture_ns);
        REALS(act_ul_delay)[ue] = in_steps(view, held->edge_ns - capture_ns);
        REALS(act_edge_delay)[ue] = in_steps(view, held->done_ns - held->edge_ns);
        REALS(act_ret_delay)[ue] = in_steps(view, held->due_ns - held->done_ns);
    }
}

static void report_energy(const struct view *view, int ue)
{
    const struct nr_energy_config *energy = &view->nr->scenario->energy;
    const struct nr_meter *meter = &view->env->meters[ue];
    REALS(energy_j)[ue] = meter->step_j;
    REALS(energy_tx_j)[ue] = meter->tx_j;
    REALS(energy_cum_j)[ue] = meter->used_j;
    REALS(battery_j)[ue] = meter->battery_j;
    REALS(battery_frac)[ue] = meter->battery_j / energy->battery_j;
    FLAGS(low_battery)[ue] = meter->battery_j / energy->battery_j < energy->low_battery_frac;
    FLAGS(battery_empty)[ue] = meter->battery_j == 0;
    REALS(tx_slots)[ue] = meter->slots[WHYLATE_NR_UL];
    REALS(rx_slots)[ue] = meter->slots[WHYLATE_NR_DL];
}

static void report_background_load(const struct view *view, int direction)
{
    const struct whylate_nr *nr = view->nr;
    int64_t *queued = background_part(view, ARRAY_bg_queue_bytes, direction);
    double *used = background_part(view, ARRAY_bg_util, direction);
    int slots = 0;
    for (int i = 0; i < nr->carrier.slots_per_step; i++) {
        slots += nr->slots[i].data[direction] != NULL;
    }
    for (int ue = nr->info.ues; ue < nr->ue_count; ue++) {
        const struct nr_link *link = &view->env->links[direction][ue];
        int cell = view->env->ues[ue].cell;
        queued[cell] += link->queued - nr_in_order(link);
        used[cell] +=
            view->env->meters[ue].prb_slots[direction] / (WLY_MAX(slots, 1) * nr->carrier.prbs);
    }
}

static void report_env(const struct view *view)
{
    const struct whylate_nr *nr = view->nr;
    const struct nr_env *env = view->env;
    *INTEGERS(t) = nr->info.step - env->first_step;
    for (int i = 0; i < env->edge.job_count; i++) {
        *INTEGERS(edge_queue_len) += 1;
        *INTEGERS(edge_in_service) += env->jobs[i].is_started;
    }
    for (int i = 0; i < nr->info.background_ues; i++) {
        const struct nr_ue *ue = &env->ues[nr->info.ues + i];
        INTEGERS(bg_n)[ue->cell]++;
        if (ue->placed) {
            memcpy(&REALS(bg_pos)[2 * i], ue->position_m, sizeof ue->position_m);
        }
    }
}

void wly_nr_report_state(const struct whylate_nr *nr, const struct nr_env *env)
{
    struct view view;
    open_view(&view, nr, env);
    report_env(&view);
    for (int ue = 0; ue < nr->info.ues; ue++) {
        report_ue(&view, ue);
        if (view.has[EDGE]) {
            report_loop(&view, ue);
        }
        if (view.has[ENERGY]) {
            report_energy(&view, ue);
        }
    }
    for (int direction = 0; direction < background_directions(&view); direction++) {
        report_background_load(&view, direction);
    }
}

void whylate_nr_observe_start(struct whylate_nr *nr, void *block)
{
    nr->observed = block;
    for (struct nr_env *env = nr->envs; env < nr->envs + nr->info.envs; env++) {
        if (!env->unattached) {
            continue;
        }
        /* The step works this out again, from the channel that it is given by then. */
        wly_nr_channel_begin_step(nr, env);
        env->unattached = env->channel_changed = true;
        if (env->meters != NULL) {
            wly_nr_meters_begin_step(nr, env);
        }
        struct view opened;
        const struct view *view = &opened;
        open_view(&opened, nr, env);
        clear(view);
        wly_nr_report_state(nr, env);
        *INTEGERS(t) = -1;
    }
    nr->observed = NULL;
}
