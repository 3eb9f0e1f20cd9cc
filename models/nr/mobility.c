/* Handover by the A3 event, and radio link failure. */
#include "model.h"

#include <string.h>

static void flush_link(struct nr_link *link)
{
    wly_nr_lose_bytes(link, link->floor, link->arrived);
    link->sent = link->arrived;
    link->busy = 0;
    link->reported_bytes = 0;
}

static void flush_queues(struct nr_env *env, int ue)
{
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        flush_link(&env->links[direction][ue]);
    }
}

static void reset_link_mac(const struct whylate_nr *nr, struct nr_link *link)
{
    for (uint32_t busy = link->busy; busy != 0; busy &= busy - 1) {
        struct nr_process *process = &link->processes[__builtin_ctz(busy)];
        process->transmissions = 0;
        process->combined_sinr = 0;
        if (nr->scenario->harq_fail == NR_RLC_UM) {
            wly_nr_lose_bytes(link, process->lo, process->hi);
        }
    }
    if (nr->scenario->harq_fail == NR_RLC_UM) {
        link->busy = 0;
    }
    link->acked = 0;
    link->olla_db = 0;
    link->next_olla_db = 0;
    link->average_bytes = 100;
    link->sr_slot = -1;
    link->reported_bytes = link->arrived - link->sent;
}

/* Forgets what the UE and its gNB knew of each other. */
void wly_nr_reset_mac(const struct whylate_nr *nr, struct nr_env *env, int index)
{
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        reset_link_mac(nr, &env->links[direction][index]);
        memset(nr_row(nr, env->csi_db[direction], index), 0, nr->carrier.stride * sizeof(float));
    }
    if (env->reporters != NULL) {
        wly_nr_reports_restart(nr, env, index);
    }
    struct nr_ue *ue = &env->ues[index];
    ue->closed_loop_db = 0;
    ue->control_db = ue->open_loop_db;
    ue->tpc_slot = NR_NEVER;
}

static void forget_measurements(struct nr_ue *ue)
{
    ue->a3_cell = -1;
    ue->a3_slots = 0;
    ue->handover_slot = NR_NEVER;
    ue->t310_slot = NR_NEVER;
    ue->out_of_sync = 0;
    ue->in_sync = 0;
}

static void change_cell(const struct whylate_nr *nr, struct nr_env *env, int ue, int cell)
{
    if (cell != env->ues[ue].cell) {
        nr_count_for_ue(env, ue, NR_COUNT_HANDOVERS);
    }
    env->ues[ue].cell = cell;
    wly_nr_reset_mac(nr, env, ue);
    wly_nr_channel_tune(nr, env, ue);
}

static void hand_over(const struct whylate_nr *nr, struct nr_env *env, int index, int64_t slot)
{
    struct nr_ue *ue = &env->ues[index];
    change_cell(nr, env, index, ue->a3_cell);
    if (nr->scenario->ho_rlc == NR_FLUSH) {
        flush_queues(env, index);
    }
    forget_measurements(ue);
    ue->resume_slot = slot + nr->carrier.interruption_slots;
}

static void search(const struct whylate_nr *nr, struct nr_env *env, int index, int64_t slot)
{
    struct nr_ue *ue = &env->ues[index];
    int best = -1;
    for (int cell = 0; cell < nr->info.cells; cell++) {
        if (wly_nr_uplink_sinr_db(nr, env, index, cell) >= nr->scenario->rlf_qin_db &&
            (best < 0 || ue->path_gain_db[cell] > ue->path_gain_db[best])) {
            best = cell;
        }
    }
    if (best >= 0) {
        ue->found_cell = best;
        ue->reestablish_slot = slot + nr->carrier.reestablish_slots;
        ue->t311_slot = NR_NEVER;
    }
}

static void fail_link(const struct whylate_nr *nr, struct nr_env *env, int index, int64_t slot)
{
    struct nr_ue *ue = &env->ues[index];
    int rlc = nr->scenario->rlf_rlc == NR_UNSET ? nr->scenario->ho_rlc : nr->scenario->rlf_rlc;
    nr_count_for_ue(env, index, NR_COUNT_RLF);
    ue->in_rlf = true;
    ue->t311_slot = slot + nr->carrier.t311_slots;
    forget_measurements(ue);
    wly_nr_reset_mac(nr, env, index);
    if (rlc == NR_FLUSH) {
        flush_queues(env, index);
    }
    search(nr, env, index, slot);
}

static void reestablish(const struct whylate_nr *nr, struct nr_env *env, int index, int64_t slot)
{
    struct nr_ue *ue = &env->ues[index];
    ue->in_rlf = false;
    ue->reestablish_slot = NR_NEVER;
    change_cell(nr, env, index, ue->found_cell);
    if (nr->scenario->rach) {
        wly_nr_start_rach(ue, slot);
    }
}

static void monitor_link(const struct whylate_nr *nr, struct nr_env *env, int index, int64_t slot)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    struct nr_ue *ue = &env->ues[index];
    float sinr_db = wly_nr_uplink_sinr_db(nr, env, index, ue->cell);
    if (sinr_db < scenario->rlf_qout_db) {
        ue->in_sync = 0;
        ue->out_of_sync += ue->out_of_sync < scenario->n310;
        if (ue->out_of_sync == scenario->n310 && ue->t310_slot == NR_NEVER) {
            ue->t310_slot = slot + nr->carrier.t310_slots;
        }
    } else if (sinr_db > scenario->rlf_qin_db) {
        ue->out_of_sync = 0;
        ue->in_sync += ue->in_sync < scenario->n311;
        if (ue->in_sync == scenario->n311) {
            ue->t310_slot = NR_NEVER;
        }
    }
}

static bool meets_a3(const struct whylate_nr *nr, const struct nr_ue *ue, int neighbour)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    double gain_db = ue->path_gain_db[neighbour];
    if (gain_db - ue->path_gain_db[ue->cell] <= scenario->a3_offset_db + scenario->a3_hyst_db) {
        return false;
    }
    return isnan(scenario->a3_min_target_rsrp_dbm) ||
           scenario->gnb_tx_dbm - 10 * log10(12 * nr->carrier.prbs) + gain_db >=
               scenario->a3_min_target_rsrp_dbm;
}

static void measure_neighbours(const struct whylate_nr *nr, struct nr_ue *ue, int64_t slot)
{
    int neighbour = wly_nr_strongest_cell(nr, ue, ue->cell);
    if (!meets_a3(nr, ue, neighbour)) {
        ue->a3_cell = -1;
        return;
    }
    if (neighbour != ue->a3_cell) {
        ue->a3_cell = neighbour;
        ue->a3_slots = 0;
    }
    int64_t remaining = nr_max(0, nr->carrier.ttt_slots - ue->a3_slots - 1);
    if (remaining < nr->carrier.slots_per_step) {
        ue->handover_slot = slot + remaining;
    } else {
        ue->a3_slots += nr->carrier.slots_per_step;
    }
}

void wly_nr_mobility_begin_step(const struct whylate_nr *nr, struct nr_env *env)
{
    int64_t slot = nr_first_slot(nr);
    for (int index = 0; index < nr->ue_count; index++) {
        struct nr_ue *ue = &env->ues[index];
        if (!ue->in_rlf) {
            if (nr->scenario->rlf) {
                monitor_link(nr, env, index, slot);
            }
            measure_neighbours(nr, ue, slot);
        } else if (ue->reestablish_slot == NR_NEVER) {
            search(nr, env, index, slot);
        }
    }
    env->next_mobility_slot = slot;
}

static int64_t next_timer_slot(const struct nr_ue *ue, int64_t slot)
{
    int64_t next = nr_min(nr_min(ue->t310_slot, ue->t311_slot),
                          nr_min(ue->reestablish_slot, ue->handover_slot));
    return ue->resume_slot > slot ? nr_min(next, ue->resume_slot) : next;
}

/* Runs the timers that are due. */
void wly_nr_mobility_slot(const struct whylate_nr *nr, struct nr_env *env, int64_t slot)
{
    env->next_mobility_slot = NR_NEVER;
    for (int index = 0; index < nr->ue_count; index++) {
        struct nr_ue *ue = &env->ues[index];
        if (slot >= ue->t310_slot) {
            fail_link(nr, env, index, slot);
        }
        if (slot >= ue->t311_slot) {
            ue->t311_slot = NR_NEVER;
            flush_queues(env, index);
        }
        if (slot >= ue->reestablish_slot) {
            reestablish(nr, env, index, slot);
        }
        if (slot >= ue->handover_slot) {
            hand_over(nr, env, index, slot);
        }
        wly_nr_update_wait(env, ue, slot);
        env->next_mobility_slot = nr_min(env->next_mobility_slot, next_timer_slot(ue, slot));
    }
}
