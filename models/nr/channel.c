/* From positions or given SNRs to each link's SNR, and fast fading on top of it. */
#include "model.h"

#include <string.h>

static void fill_row(const struct whylate_nr *nr, float *row, float value)
{
    for (int s = 0; s < nr->carrier.rbgs; s++) {
        row[s] = value;
    }
}

static void drop_near_a_cell(const struct whylate_nr *nr, struct nr_ue *ue, uint64_t *random)
{
    const double *cell_m = nr->carrier.cell_m[nr_uniform_below(random, nr->info.cells)];
    double distance_m = nr->scenario->drop_radius_m * sqrt(nr_uniform(random));
    double angle = 2 * M_PI * nr_uniform(random);
    ue->start_m[0] = cell_m[0] + distance_m * cos(angle);
    ue->start_m[1] = cell_m[1] + distance_m * sin(angle);
}

/* Gives each UE the scenario's SNR or position, or else a random position. A reset follows. */
void wly_nr_channel_place(const struct whylate_nr *nr, struct nr_env *env, uint64_t random)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    for (int index = 0; index < nr->ue_count; index++) {
        struct nr_ue *ue = &env->ues[index];
        bool is_background = index >= nr->info.ues;
        const struct nr_list *snr_db =
            is_background ? &scenario->background_snr_db : &scenario->snr_db;
        ue->placed = snr_db->count == 0;
        if (!ue->placed) {
            int in_list = (is_background ? index - nr->info.ues : index) % snr_db->count;
            fill_row(nr, nr_row(nr, env->given_snr_db, index), (float)snr_db->values[in_list]);
        } else if (!is_background && scenario->positions_m.count > 0) {
            memcpy(ue->start_m, &scenario->positions_m.values[2 * index], sizeof ue->start_m);
        } else {
            drop_near_a_cell(nr, ue, &random);
        }
    }
}

static void draw_shadowing(const struct whylate_nr *nr, struct nr_env *env, uint64_t random)
{
    /* Wavelengths of 20 to 60 m decorrelate over 10.3 m. */
    double stretch = nr->scenario->shadow_dcorr_m / 10.3;
    for (int i = 0; i < nr->info.cells * nr->scenario->shadow_modes; i++) {
        double per_m = 2 * M_PI / (stretch * (20 + 40 * nr_uniform(&random)));
        double heading = 2 * M_PI * nr_uniform(&random);
        env->waves[i] = (struct nr_wave){{per_m * cos(heading), per_m * sin(heading)},
                                         2 * M_PI * nr_uniform(&random)};
    }
}

static void fade_by(const struct whylate_nr *nr, struct nr_env *env, float rho)
{
    struct nr_rows rows = {nr->ue_count * nr->info.cells, nr->carrier.rbgs, nr->carrier.stride};
    nr->kernels->fade(&env->fading, rows, rho, nr_random(&env->fading_random));
}

void wly_nr_channel_reset(const struct whylate_nr *nr, struct nr_env *env, uint64_t random)
{
    draw_shadowing(nr, env, random);
    env->unattached = true;
    env->channel_changed = true;
    env->faded_slot = nr_first_slot(nr);
    for (int row = 0; row < nr->ue_count * nr->info.cells; row++) {
        fill_row(nr, nr_row(nr, env->fading.real, row), 1);
    }
    if (nr->scenario->fading) {
        fade_by(nr, env, 0);
    }
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        if (nr->carrier.interference[direction]) {
            size_t rows = (size_t)nr->ue_count + NR_MAX_CELLS;
            memset(env->interference[direction], 0, rows * nr->carrier.stride * sizeof(float));
        }
    }
}

void wly_nr_fade(const struct whylate_nr *nr, struct nr_env *env, int64_t slot)
{
    int64_t elapsed = slot - env->faded_slot;
    if (!nr->scenario->fading || elapsed == 0) {
        return;
    }
    env->faded_slot = slot;
    fade_by(nr, env,
            elapsed <= nr->carrier.slots_per_step
                ? nr->rho_after[elapsed]
                : (float)pow(nr->carrier.rho_per_slot, (double)elapsed));
}

static double path_gain_db(const struct whylate_nr *nr, const struct nr_env *env,
                           const double *position_m, int cell, bool is_shadowed)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    const struct nr_wave *waves = &env->waves[cell * scenario->shadow_modes];
    double sum = 0;
    for (int i = 0; is_shadowed && i < scenario->shadow_modes; i++) {
        sum += cos(waves[i].per_m[0] * position_m[0] + waves[i].per_m[1] * position_m[1] +
                   waves[i].phase);
    }
    double shadow_db = scenario->shadow_sigma_db * sqrt(2.0 / scenario->shadow_modes) * sum;
    const double *cell_m = nr->carrier.cell_m[cell];
    double distance_m = fmax(1, hypot(position_m[0] - cell_m[0], position_m[1] - cell_m[1]));
    return -(scenario->pl_const_db + 10 * scenario->pathloss_exp * log10(distance_m)) - shadow_db;
}

static void locate(const struct whylate_nr *nr, struct nr_env *env, int index)
{
    struct nr_ue *ue = &env->ues[index];
    const float *no_loss_db = nr->carrier.snr_at_no_loss_db;
    if (!ue->placed) {
        const float *given_db = nr_row(nr, env->given_snr_db, index);
        double sum_db = 0;
        for (int s = 0; s < nr->carrier.rbgs; s++) {
            sum_db += given_db[s];
        }
        ue->path_gain_db[0] = (float)(sum_db / nr->carrier.rbgs - no_loss_db[WHYLATE_NR_UL]);
        return;
    }
    /* Beside a channel that the caller gives, the section's background UEs get plain path loss. */
    bool is_shadowed =
        nr->scenario->background.n_background == 0 || (env->ues->placed && !env->ues->has_gains);
    for (int cell = 0; cell < nr->info.cells; cell++) {
        if (!ue->has_gains) {
            ue->path_gain_db[cell] =
                (float)path_gain_db(nr, env, ue->position_m, cell, is_shadowed);
        }
        for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
            if (nr->carrier.interference[direction]) {
                float snr_db = no_loss_db[direction] + ue->path_gain_db[cell];
                ue->snr[direction][cell] = expf(nr_clamp(snr_db, -200, 200) * NR_NEPER_PER_DB);
            }
        }
    }
}

/* The cell with the best large-scale gain, other than `except`. */
int wly_nr_strongest_cell(const struct whylate_nr *nr, const struct nr_ue *ue, int except)
{
    int best = -1;
    for (int cell = 0; cell < nr->info.cells; cell++) {
        if (cell != except && (best < 0 || ue->path_gain_db[cell] > ue->path_gain_db[best])) {
            best = cell;
        }
    }
    return best;
}

static int headroom_rbgs(const struct whylate_nr *nr, double snr_db)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    if (!scenario->phr_cap || scenario->ul_power == NR_POWER_WHOLE_BAND) {
        return nr->carrier.rbgs;
    }
    double prbs = scenario->snr_ref_prbs * pow(10, (snr_db - scenario->phr_min_db) / 10);
    return (int)fmin(fmax(floor(prbs / nr->carrier.rbg_prbs[0]), 1), nr->carrier.rbgs);
}

/* Works out what follows from the UE's serving cell. */
void wly_nr_channel_tune(const struct whylate_nr *nr, struct nr_env *env, int index)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    struct nr_ue *ue = &env->ues[index];
    float gain_db = ue->path_gain_db[ue->cell];
    const float *given_db = nr_row(nr, env->given_snr_db, index);
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        float *snr_db = nr_row(nr, env->snr_db[direction], index);
        float offset_db = direction == WHYLATE_NR_DL ? (float)scenario->dl_snr_offset_db : 0;
        for (int s = 0; s < nr->carrier.rbgs; s++) {
            snr_db[s] = ue->placed ? nr->carrier.snr_at_no_loss_db[direction] + gain_db
                                   : given_db[s] + offset_db;
        }
        if (nr->carrier.interference[direction]) {
            wly_nr_interference_estimate(nr, env, index, direction);
        }
    }
    ue->headroom_rbgs = headroom_rbgs(nr, nr->carrier.snr_at_no_loss_db[WHYLATE_NR_UL] + gain_db);
    ue->open_loop_db = -INFINITY;
    if (nr->carrier.power_control) {
        double wanted_dbm = scenario->ul_pc_p0_dbm - scenario->ul_pc_alpha * gain_db;
        ue->open_loop_db = (float)(scenario->ue_tx_dbm - wanted_dbm);
    }
    ue->control_db = ue->open_loop_db - ue->closed_loop_db;
}

void wly_nr_channel_begin_step(const struct whylate_nr *nr, struct nr_env *env)
{
    for (int ue = 0; env->channel_changed && ue < nr->ue_count; ue++) {
        locate(nr, env, ue);
        if (env->unattached) {
            env->ues[ue].cell = wly_nr_strongest_cell(nr, &env->ues[ue], -1);
        }
        wly_nr_channel_tune(nr, env, ue);
    }
    env->channel_changed = false;
    env->unattached = false;
}

void wly_nr_channel_move(const struct whylate_nr *nr, struct nr_env *env)
{
    const struct nr_list *velocities = &nr->scenario->velocities_mps;
    double step_s = nr->scenario->control_step_ms / 1000;
    for (int ue = 0; velocities->count > 0 && ue < nr->info.ues; ue++) {
        for (int axis = 0; axis < 2; axis++) {
            env->ues[ue].position_m[axis] +=
                velocities->values[(2 * ue + axis) % velocities->count] * step_s;
        }
        env->channel_changed = true;
    }
}

void wly_nr_report_cqi(const struct whylate_nr *nr, struct nr_env *env)
{
    for (int ue = 0; ue < nr->ue_count; ue++) {
        const float *ref_db = nr_row(nr, env->ref_db[WHYLATE_NR_DL], ue);
        const float *gain_db = nr_serving_gain_db(nr, env, ue);
        float *csi_db = nr_row(nr, env->csi_db[WHYLATE_NR_DL], ue);
        for (int s = 0; s < nr->carrier.rbgs; s++) {
            csi_db[s] =
                nr->carrier.reported_db[nr_lookup_index(ref_db[s] + gain_db[s])] - ref_db[s];
        }
    }
}
