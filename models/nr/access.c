/* Random access and discontinuous reception: when a UE may be scheduled at all. */
#include "model.h"

void wly_nr_update_wait(struct nr_env *env, struct nr_ue *ue, int64_t slot)
{
    enum nr_wait wait = nr_wait_of_access(ue->access);
    if (ue->in_rlf) {
        wait = NR_WAIT_RLF;
    } else if (slot < ue->resume_slot) {
        wait = NR_WAIT_HANDOVER;
    }
    if (wait != ue->wait) {
        ue->wait = wait;
        env->wait_changed_slot = slot;
    }
}

void wly_nr_start_rach(struct nr_ue *ue, int64_t slot)
{
    ue->access = NR_IN_RACH;
    ue->rach_attempts = 0;
    ue->preamble_slot = slot;
    ue->served_slot = NR_NEVER;
}

static bool is_awake(const struct whylate_nr *nr, const struct nr_ue *ue, bool has_ul_data,
                     int64_t slot)
{
    const struct nr_carrier *carrier = &nr->carrier;
    int64_t past_inactivity = slot - ue->last_active_slot - carrier->inactivity_slots;
    if (past_inactivity < 0 || (has_ul_data && nr->scenario->drx_ul_wake == NR_WAKE_ON_SR)) {
        return true;
    }
    bool short_cycles =
        past_inactivity < carrier->short_cycle_slots * nr->scenario->drx_short_cycles;
    int64_t cycle = short_cycles ? carrier->short_cycle_slots : carrier->cycle_slots;
    int64_t phase = (slot - carrier->drx_offset_slots) % cycle;
    return (phase < 0 ? phase + cycle : phase) < carrier->on_slots;
}

static void update_access(const struct whylate_nr *nr, struct nr_env *env, int index, int64_t slot)
{
    struct nr_ue *ue = &env->ues[index];
    bool has_ul_data = nr_has_data(&env->links[WHYLATE_NR_UL][index]);
    bool has_data = has_ul_data || nr_has_data(&env->links[WHYLATE_NR_DL][index]);
    if (ue->access == NR_IDLE && has_data) {
        wly_nr_start_rach(ue, slot);
    }
    if (ue->access == NR_IN_RACH && slot >= ue->served_slot) {
        ue->access = NR_CONNECTED;
        ue->served_slot = NR_NEVER;
        ue->last_active_slot = slot;
    }
    if (ue->access == NR_IDLE || ue->access == NR_IN_RACH) {
        return;
    }
    int64_t release_slots = nr->carrier.release_slots;
    if (release_slots != NR_UNSET && !has_data && slot - ue->last_active_slot >= release_slots) {
        ue->access = NR_IDLE;
    } else if (nr->scenario->drx) {
        ue->access = is_awake(nr, ue, has_ul_data, slot) ? NR_CONNECTED : NR_DORMANT;
    }
}

static bool sends_preamble(const struct nr_ue *ue, int64_t slot)
{
    return slot >= ue->preamble_slot && !ue->in_rlf;
}

static void hold_occasion(const struct whylate_nr *nr, struct nr_env *env, int64_t slot)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    uint64_t used[NR_MAX_CELLS] = {0};
    uint64_t collided[NR_MAX_CELLS] = {0};
    for (int index = 0; index < nr->ue_count; index++) {
        struct nr_ue *ue = &env->ues[index];
        if (sends_preamble(ue, slot)) {
            ue->preamble = (int)nr_uniform_below(&env->access_random, scenario->rach_preambles);
            collided[ue->cell] |= used[ue->cell] & (UINT64_C(1) << ue->preamble);
            used[ue->cell] |= UINT64_C(1) << ue->preamble;
        }
    }
    int64_t answer_slot = slot + scenario->rach_rar_window_slots + scenario->rach_msg3_slots;
    for (int index = 0; index < nr->ue_count; index++) {
        struct nr_ue *ue = &env->ues[index];
        if (!sends_preamble(ue, slot)) {
            continue;
        }
        nr_count_for_ue(env, index, NR_COUNT_RACH_PREAMBLES);
        if ((collided[ue->cell] >> ue->preamble & 1) == 0) {
            ue->preamble_slot = NR_NEVER;
            ue->served_slot = answer_slot;
            continue;
        }
        ue->preamble_slot =
            answer_slot + nr_uniform_below(&env->access_random, nr->carrier.backoff_slots + 1);
        if (++ue->rach_attempts == scenario->rach_max_attempts) {
            ue->rach_attempts = 0;
            nr_count_for_ue(env, index, NR_COUNT_RACH_FAILURES);
        }
    }
}

void wly_nr_access_slot(const struct whylate_nr *nr, struct nr_env *env, const struct nr_slot *slot)
{
    for (int ue = 0; ue < nr->ue_count; ue++) {
        update_access(nr, env, ue, slot->number);
        wly_nr_update_wait(env, &env->ues[ue], slot->number);
        env->meters[ue].asleep_slots +=
            env->ues[ue].access == NR_IDLE || env->ues[ue].access == NR_DORMANT;
    }
    if (slot->rach) {
        hold_occasion(nr, env, slot->number);
    }
}
