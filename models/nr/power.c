/* Closed-loop uplink power control. The open loop is part of a UE's channel. */
#include "model.h"

void wly_nr_power_apply(const struct whylate_nr *nr, struct nr_env *env, int64_t slot)
{
    float range_db = (float)nr->scenario->ul_tpc_range_db;
    for (int index = 0; index < nr->ue_count; index++) {
        struct nr_ue *ue = &env->ues[index];
        if (slot >= ue->tpc_slot) {
            float base_db = nr->scenario->ul_tpc_mode == NR_TPC_ACCUMULATE ? ue->closed_loop_db : 0;
            ue->closed_loop_db = nr_clamp(base_db + ue->tpc_pending_db, -range_db, range_db);
            ue->control_db = ue->open_loop_db - ue->closed_loop_db;
            ue->tpc_slot = NR_NEVER;
        }
    }
}

/* The decoding SINR, averaged linearly over the carrier, against the estimated interference. */
static float measure_db(const struct whylate_nr *nr, const struct nr_env *env,
                        const struct nr_work *work, int ue)
{
    const float *decoding_db = nr_row(nr, work->sinr_db, ue);
    const float *snr_db = nr_row(nr, env->snr_db[WHYLATE_NR_UL], ue);
    const float *ref_db = nr_row(nr, env->ref_db[WHYLATE_NR_UL], ue);
    const float *rise_db = nr_row(nr, work->rise_db, env->ues[ue].cell);
    float sinr[NR_MAX_RBGS] = {0};
    for (int s = 0; s < nr->carrier.rbgs; s++) {
        float surprise_db =
            nr->carrier.interference[WHYLATE_NR_UL] ? rise_db[s] - (snr_db[s] - ref_db[s]) : 0;
        sinr[s] = nr_clamp(decoding_db[s] + surprise_db, -200, 200) * NR_NEPER_PER_DB;
    }
    nr->kernels->exp(sinr, nr->carrier.rbgs);
    float sum = 0;
    for (int s = 0; s < nr->carrier.rbgs; s++) {
        sum += sinr[s];
    }
    return 10 * log10f(sum / (float)nr->carrier.rbgs);
}

static float nearest_step_db(const struct nr_carrier *carrier, float wanted_db)
{
    float best_db = carrier->tpc_steps_db[0];
    for (int i = 1; i < carrier->tpc_step_count; i++) {
        if (fabsf(carrier->tpc_steps_db[i] - wanted_db) < fabsf(best_db - wanted_db)) {
            best_db = carrier->tpc_steps_db[i];
        }
    }
    return best_db;
}

void wly_nr_power_command(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                          int64_t slot)
{
    const struct nr_carrier *carrier = &nr->carrier;
    for (int i = 0; i < work->grant_count; i++) {
        struct nr_grant *grant = &work->grants[i];
        struct nr_ue *ue = &env->ues[grant->ue];
        if (ue->tpc_slot != NR_NEVER) {
            continue;
        }
        float error_db = carrier->tpc_target_db - measure_db(nr, env, work, grant->ue);
        if (nr->scenario->ul_tpc_mode == NR_TPC_ABSOLUTE) {
            grant->tpc_db = nearest_step_db(carrier, ue->closed_loop_db + error_db);
        } else {
            float step_db = nearest_step_db(carrier, error_db);
            bool at_full_power = carrier->spread_db[grant->prbs] > ue->control_db;
            grant->tpc_db = step_db > 0 && at_full_power ? 0 : step_db;
        }
        ue->tpc_pending_db = grant->tpc_db;
        ue->tpc_slot = slot + carrier->tpc_delay_slots;
    }
}
