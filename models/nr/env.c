/* One env: its memory, its reset, and the order of work within a step and a slot. */
#include "model.h"

#include <stdlib.h>
#include <string.h>

enum {
    STREAM_PLACE,
    STREAM_FADING,
    STREAM_DECODE,
    STREAM_ACCESS,
    STREAM_SHADOW,
    STREAM_TRAFFIC,
    STREAM_BACKGROUND,
    STREAM_EDGE,
    STREAM_ENERGY
};

/* Hands out parts of one block. Without a block it only adds up their sizes. */
struct arena {
    char *block;
    size_t used_bytes;
};

static void *take(struct arena *arena, size_t count, size_t each_bytes)
{
    void *part = arena->block != NULL ? arena->block + arena->used_bytes : NULL;
    arena->used_bytes += (count * each_bytes + NR_CACHE_LINE - 1) / NR_CACHE_LINE * NR_CACHE_LINE;
    return part;
}

static void *allocate(struct arena *arena)
{
    arena->block = aligned_alloc(NR_CACHE_LINE, arena->used_bytes);
    if (arena->block != NULL) {
        memset(arena->block, 0, arena->used_bytes);
    }
    arena->used_bytes = 0;
    return arena->block;
}

static void lay_out_direction(const struct whylate_nr *nr, struct nr_env *env, struct arena *arena,
                              int direction)
{
    size_t ues = (size_t)nr->ue_count;
    size_t row_bytes = nr->carrier.stride * sizeof(float);
    env->links[direction] = take(arena, ues, sizeof(struct nr_link));
    env->snr_db[direction] = take(arena, ues, row_bytes);
    env->ref_db[direction] = env->snr_db[direction];
    env->csi_db[direction] = take(arena, ues, row_bytes);
    if (nr->carrier.interference[direction]) {
        env->ref_db[direction] = take(arena, ues, row_bytes);
        env->interference[direction] = take(arena, ues + NR_MAX_CELLS, row_bytes);
    }
    for (size_t ue = 0; nr->carrier.active[direction] && ue < ues; ue++) {
        void *processes = take(arena, nr->scenario->n_harq, sizeof(struct nr_process));
        void *frames = take(arena, nr->scenario->frame_buffer, sizeof(struct nr_frame));
        if (arena->block != NULL) {
            env->links[direction][ue].processes = processes;
            env->links[direction][ue].frames = frames;
        }
    }
}

static void lay_out_env(const struct whylate_nr *nr, struct nr_env *env, struct arena *arena)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    size_t ues = (size_t)nr->ue_count;
    size_t cells = (size_t)scenario->n_cells;
    size_t row_bytes = nr->carrier.stride * sizeof(float);
    env->ues = take(arena, ues, sizeof *env->ues);
    env->fading.real = take(arena, ues * cells, row_bytes);
    env->fading.imaginary = take(arena, ues * cells, row_bytes);
    env->fading.gain_db = take(arena, ues * cells, row_bytes);
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        lay_out_direction(nr, env, arena, direction);
    }
    env->given_snr_db = take(arena, ues, row_bytes);
    env->waves = take(arena, cells * scenario->shadow_modes, sizeof *env->waves);
    env->sources = take(arena, ues * nr->traffic_count, sizeof *env->sources);
    bool has_reports = scenario->ul && scenario->ul_grant_model == NR_GRANTS_BSR;
    env->reporters = has_reports ? take(arena, ues, sizeof *env->reporters) : NULL;
    env->meters = nr->carrier.metered ? take(arena, ues, sizeof *env->meters) : NULL;
    if (scenario->edge.on) {
        const struct nr_edge_config *edge = &scenario->edge;
        env->jobs = take(arena, edge->queue_cap + edge->servers_per_env, sizeof *env->jobs);
        env->loops = take(arena, nr->info.ues, sizeof *env->loops);
        env->commands = take(arena, nr->info.ues * edge->ret_inflight, sizeof *env->commands);
    }
    env->outcomes = take(arena, ues * scenario->frame_buffer * (scenario->ul + scenario->dl),
                         sizeof *env->outcomes);
}

size_t wly_nr_env_bytes(const struct whylate_nr *nr)
{
    struct nr_env env;
    struct arena arena = {0};
    lay_out_env(nr, &env, &arena);
    return arena.used_bytes;
}

/* Sets every pointer into the env's memory, also those that lie in it. */
void wly_nr_env_point(const struct whylate_nr *nr, struct nr_env *env)
{
    lay_out_env(nr, env, &(struct arena){.block = env->memory});
}

static uint64_t stream_of(const struct whylate_nr *nr, const struct nr_env *env, int use)
{
    uint64_t stream = nr_child_stream(nr->scenario->seed, (uint64_t)env->index);
    stream = nr_child_stream(stream, (uint64_t)(nr->run + env->episode));
    return nr_child_stream(stream, (uint64_t)use);
}

int wly_nr_env_init(const struct whylate_nr *nr, struct nr_env *env, int index)
{
    struct arena arena = {.used_bytes = wly_nr_env_bytes(nr)};
    env->index = index;
    env->memory = allocate(&arena);
    if (env->memory == NULL) {
        return -1;
    }
    wly_nr_env_point(nr, env);
    wly_nr_channel_place(nr, env, stream_of(nr, env, STREAM_PLACE));
    wly_nr_env_reset(nr, env);
    return 0;
}

static void lay_out_work(const struct whylate_nr *nr, struct nr_work *work, struct arena *arena)
{
    size_t ues = (size_t)nr->ue_count;
    size_t row_bytes = nr->carrier.stride * sizeof(float);
    work->requests = take(arena, ues, sizeof *work->requests);
    work->grant_of = take(arena, ues, sizeof *work->grant_of);
    work->asking = take(arena, ues, sizeof *work->asking);
    work->retrying = take(arena, ues, sizeof *work->retrying);
    work->contending = take(arena, ues, sizeof *work->contending);
    work->scale = take(arena, ues, sizeof *work->scale);
    work->average_bytes = take(arena, ues, sizeof *work->average_bytes);
    work->is_contending = take(arena, ues, sizeof *work->is_contending);
    work->metrics = take(arena, ues, row_bytes);
    work->arrivals = take(arena, nr->scenario->edge.on ? ues * nr->scenario->frame_buffer : 0,
                          sizeof *work->arrivals);
    work->rates = take(arena, ues, row_bytes);
    work->sinr_db = take(arena, ues, row_bytes);
    work->rise_db = take(arena, ues + NR_MAX_CELLS, row_bytes);
}

int wly_nr_work_init(const struct whylate_nr *nr, struct nr_work *work)
{
    struct arena arena = {0};
    lay_out_work(nr, work, &arena);
    work->memory = allocate(&arena);
    lay_out_work(nr, work, &arena);
    return work->memory != NULL ? 0 : -1;
}

static void reset_link(struct nr_link *link)
{
    struct nr_link fresh = {.last_sent_slot = -1,
                            .sr_granted_slot = -1,
                            .weight = 1,
                            .frames = link->frames,
                            .processes = link->processes};
    memcpy(fresh.counters, link->counters, sizeof fresh.counters);
    *link = fresh;
}

static void reset_ue(const struct whylate_nr *nr, struct nr_ue *ue)
{
    bool idle = nr->scenario->rach && nr->scenario->rach_initial == NR_START_IDLE;
    struct nr_ue fresh = {
        .access = idle ? NR_IDLE : NR_CONNECTED,
        .last_active_slot = nr_first_slot(nr),
        .placed = ue->placed,
        .has_gains = ue->has_gains,
        .position_m = {ue->start_m[0], ue->start_m[1]},
        .start_m = {ue->start_m[0], ue->start_m[1]},
        .a3_cell = -1,
        .handover_slot = NR_NEVER,
        .resume_slot = -1,
        .t310_slot = NR_NEVER,
        .t311_slot = NR_NEVER,
        .reestablish_slot = NR_NEVER,
        .preamble_slot = NR_NEVER,
        .served_slot = NR_NEVER,
    };
    memcpy(fresh.path_gain_db, ue->path_gain_db, sizeof fresh.path_gain_db);
    *ue = fresh;
}

void wly_nr_env_reset(const struct whylate_nr *nr, struct nr_env *env)
{
    env->fading_random = stream_of(nr, env, STREAM_FADING);
    env->decode_random = stream_of(nr, env, STREAM_DECODE);
    env->access_random = stream_of(nr, env, STREAM_ACCESS);
    env->next_arrival_slot = NR_NEVER;
    env->next_mobility_slot = NR_NEVER;
    env->wait_changed_slot = -1;
    env->outcome_count = 0;
    env->first_step = nr->info.step;
    if (env->reporters != NULL) {
        memset(env->reporters, 0, nr->ue_count * sizeof *env->reporters);
    }
    for (int ue = 0; ue < nr->ue_count; ue++) {
        reset_ue(nr, &env->ues[ue]);
        for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
            reset_link(&env->links[direction][ue]);
        }
        wly_nr_reset_mac(nr, env, ue);
    }
    wly_nr_channel_reset(nr, env, stream_of(nr, env, STREAM_SHADOW));
    wly_nr_traffic_reset(nr, env, stream_of(nr, env, STREAM_TRAFFIC));
    if (nr->scenario->background.n_background > 0) {
        wly_nr_background_reset(nr, env, stream_of(nr, env, STREAM_BACKGROUND));
    }
    if (env->loops != NULL) {
        wly_nr_edge_reset(nr, env, stream_of(nr, env, STREAM_EDGE));
    }
    if (env->meters != NULL) {
        wly_nr_meters_reset(nr, env, stream_of(nr, env, STREAM_ENERGY));
    }
}

static void run_occasion(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                         const struct nr_slot *slot, int direction)
{
    wly_nr_schedule(nr, env, work, slot, direction);
    wly_nr_transmit(nr, env, work, slot, direction);
    if (direction == WHYLATE_NR_UL && env->reporters != NULL) {
        wly_nr_reports_send(env, work, slot->number);
    }
    if (direction == WHYLATE_NR_UL && nr->scenario->ul_tpc) {
        wly_nr_power_command(nr, env, work, slot->number);
    }
    if (env->meters != NULL) {
        wly_nr_meters_count(nr, env, work, direction);
    }
    if (env->trace != NULL) {
        wly_nr_observe_data(nr, env, work, slot->number, direction);
    }
}

static void run_data_slot(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                          const struct nr_slot *slot, int direction)
{
    if (direction == WHYLATE_NR_UL && nr->scenario->ul_tpc) {
        wly_nr_power_apply(nr, env, slot->number);
    }
    if (direction == WHYLATE_NR_UL && env->reporters != NULL) {
        wly_nr_reports_receive(nr, env, slot->number);
    }
    for (work->occasion = slot->data[direction];; work->occasion++) {
        run_occasion(nr, env, work, slot, direction);
        if (work->occasion->is_last) {
            break;
        }
    }
    if (nr->carrier.interference[direction]) {
        wly_nr_interference_learn(nr, env, work, direction);
    }
}

static void run_slot(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                     const struct nr_slot *slot)
{
    if (slot->number >= env->next_arrival_slot) {
        wly_nr_reveal_arrivals(nr, env, slot->number);
    }
    if (slot->number >= env->next_mobility_slot) {
        wly_nr_mobility_slot(nr, env, slot->number);
    }
    if (nr->carrier.access) {
        wly_nr_access_slot(nr, env, slot);
    }
    if (env->trace != NULL) {
        wly_nr_observe_slot(nr, env, slot->number);
    }
    if (slot->cqi || slot->data[WHYLATE_NR_DL] != NULL || slot->data[WHYLATE_NR_UL] != NULL) {
        wly_nr_fade(nr, env, slot->number);
    }
    if (slot->cqi) {
        wly_nr_report_cqi(nr, env);
        if (env->trace != NULL) {
            wly_nr_observe_cqi(nr, env, slot->number);
        }
    }
    if (slot->data[WHYLATE_NR_DL] != NULL) {
        run_data_slot(nr, env, work, slot, WHYLATE_NR_DL);
    }
    if (slot->sr) {
        if (env->reporters != NULL) {
            wly_nr_reports_request(nr, env, slot->number);
        } else {
            wly_nr_request_grants(nr, env, slot->number);
        }
        if (env->trace != NULL) {
            wly_nr_observe_sr(env, slot->number);
        }
    }
    if (slot->data[WHYLATE_NR_UL] != NULL) {
        run_data_slot(nr, env, work, slot, WHYLATE_NR_UL);
    }
}

static void begin_step(const struct whylate_nr *nr, struct nr_env *env)
{
    const struct nr_background_config *background = &nr->scenario->background;
    if (background->n_background > 0 && background->mobility == NR_RANDOM_WAYPOINT) {
        wly_nr_background_move(nr, env);
    }
    wly_nr_traffic_admit(nr, env);
    wly_nr_channel_begin_step(nr, env);
    if (nr->info.cells > 1) {
        wly_nr_mobility_begin_step(nr, env);
    }
    if (nr->scenario->scheduler == NR_QOS) {
        wly_nr_qos_begin_step(nr, env);
        if (env->trace != NULL) {
            wly_nr_observe_reorder(env);
        }
    }
    if (env->meters != NULL) {
        wly_nr_meters_begin_step(nr, env);
    }
}

static void end_step(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work)
{
    wly_nr_judge_frames(nr, env);
    if (env->trace != NULL) {
        wly_nr_observe_step_end(nr, env);
    }
    if (env->loops != NULL) {
        wly_nr_edge_step(nr, env, work);
        if (env->trace != NULL) {
            wly_nr_observe_release(env, (nr->info.step + 1) * nr_step_ns(nr));
        }
    }
    if (nr->scenario->energy.on) {
        wly_nr_energy_end_step(nr, env);
    }
    if (nr->observed != NULL) {
        wly_nr_report_frames(nr, env);
    }
    wly_nr_remove_frames(nr, env);
    if (nr->observed != NULL) {
        wly_nr_report_state(nr, env);
    }
    wly_nr_channel_move(nr, env);
    env->admitted = false;
}

void wly_nr_env_step(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work)
{
    begin_step(nr, env);
    for (int i = 0; i < nr->carrier.slots_per_step; i++) {
        run_slot(nr, env, work, &nr->slots[i]);
    }
    end_step(nr, env, work);
}
