/* What each UE uses of the air, and the energy that this costs it. */
#include "model.h"

void wly_nr_meters_reset(const struct whylate_nr *nr, struct nr_env *env, uint64_t random)
{
    const struct nr_energy_config *energy = &nr->scenario->energy;
    double least = energy->initial_soc.values[0];
    double most = energy->initial_soc.values[energy->initial_soc.count - 1];
    for (int ue = 0; ue < nr->ue_count; ue++) {
        double charge = least + (most - least) * nr_uniform(&random);
        env->meters[ue] = (struct nr_meter){.battery_j = energy->battery_j * charge};
    }
}

void wly_nr_meters_begin_step(const struct whylate_nr *nr, struct nr_env *env)
{
    for (int ue = 0; ue < nr->ue_count; ue++) {
        struct nr_meter *meter = &env->meters[ue];
        *meter = (struct nr_meter){
            .earlier_preambles = env->links[WHYLATE_NR_UL][ue].counters[NR_COUNT_RACH_PREAMBLES],
            .used_j = meter->used_j,
            .battery_j = meter->battery_j};
    }
}

static double radiated_w(const struct whylate_nr *nr, const struct nr_grant *grant)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    if (!isnan(scenario->energy.tx_power_dbm)) {
        return expf((float)(scenario->energy.tx_power_dbm - 30) * NR_NEPER_PER_DB);
    }
    float per_reference_dbw = (float)(scenario->ue_tx_dbm - 30) - grant->backoff_db;
    return (double)expf(per_reference_dbw * NR_NEPER_PER_DB) * grant->prbs / scenario->snr_ref_prbs;
}

void wly_nr_meters_count(const struct whylate_nr *nr, struct nr_env *env,
                         const struct nr_work *work, int direction)
{
    const struct nr_energy_config *energy = &nr->scenario->energy;
    double on_air_s =
        (double)nr->carrier.slot_ns * 1e-9 * work->occasion->symbols / NR_SYMBOLS_PER_SLOT;
    for (const struct nr_grant *grant = work->grants; grant < work->grants + work->grant_count;
         grant++) {
        struct nr_meter *meter = &env->meters[grant->ue];
        meter->slots[direction] += work->occasion->share;
        meter->prb_slots[direction] += work->occasion->share * grant->prbs;
        if (energy->on && direction == WHYLATE_NR_UL) {
            meter->tx_j +=
                (radiated_w(nr, grant) / energy->pa_efficiency + energy->tx_circuit_w) * on_air_s;
        }
    }
}

/* Before the step's frames leave their queues. */
void wly_nr_energy_end_step(const struct whylate_nr *nr, struct nr_env *env)
{
    const struct nr_energy_config *energy = &nr->scenario->energy;
    double sleep_w =
        isnan(energy->drx_sleep_power_w) ? energy->idle_power_w : energy->drx_sleep_power_w;
    double slot_s = (double)nr->carrier.slot_ns * 1e-9;
    for (int ue = 0; ue < nr->info.ues; ue++) {
        const struct nr_link *link = &env->links[WHYLATE_NR_UL][ue];
        struct nr_meter *meter = &env->meters[ue];
        int accepted = 0;
        for (int i = 0; i < link->frame_count; i++) {
            accepted += link->frames[i].arrival_slot >= nr_first_slot(nr);
        }
        int awake_slots = nr->carrier.slots_per_step - meter->asleep_slots;
        meter->step_j =
            meter->tx_j + energy->msg_energy_j * accepted +
            slot_s * (energy->rx_power_w * meter->slots[WHYLATE_NR_DL] +
                      energy->idle_power_w * awake_slots + sleep_w * meter->asleep_slots);
        meter->used_j += meter->step_j;
        meter->battery_j = fmax(0, meter->battery_j - meter->step_j);
    }
}
