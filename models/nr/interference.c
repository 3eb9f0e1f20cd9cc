/* Interference between cells. A receiver is a gNB in the uplink and a UE in the downlink, and its
 * "rise" is noise plus interference over noise. */
#include "model.h"

#include <string.h>

static int receiver_count(const struct whylate_nr *nr, int direction)
{
    return direction == WHYLATE_NR_UL ? nr->info.cells : nr->ue_count;
}

/* Adds the faded power of the link between a UE and a cell, on the RBGs of `mask`. */
static void hear(const struct whylate_nr *nr, const struct nr_env *env, float *heard, int ue,
                 int cell, float snr, uint64_t mask)
{
    const float *real = nr_row(nr, env->fading.real, ue * nr->info.cells + cell);
    const float *imaginary = nr_row(nr, env->fading.imaginary, ue * nr->info.cells + cell);
    for (; mask != 0; mask &= mask - 1) {
        int s = __builtin_ctzll(mask);
        heard[s] += snr * nr_larger(real[s] * real[s] + imaginary[s] * imaginary[s], 1e-6F);
    }
}

static void hear_ues(const struct whylate_nr *nr, const struct nr_env *env, struct nr_work *work)
{
    for (int i = 0; i < work->grant_count; i++) {
        const struct nr_grant *grant = &work->grants[i];
        const struct nr_ue *ue = &env->ues[grant->ue];
        float power = expf(-grant->backoff_db * NR_NEPER_PER_DB);
        for (int cell = 0; cell < nr->info.cells; cell++) {
            if (cell != ue->cell) {
                hear(nr, env, nr_row(nr, work->rise_db, cell), grant->ue, cell,
                     power * ue->snr[WHYLATE_NR_UL][cell], grant->mask);
            }
        }
    }
}

static void hear_cells(const struct whylate_nr *nr, const struct nr_env *env, struct nr_work *work)
{
    uint64_t used[NR_MAX_CELLS] = {0};
    for (int i = 0; i < work->grant_count; i++) {
        used[env->ues[work->grants[i].ue].cell] |= work->grants[i].mask;
    }
    for (int ue = 0; ue < nr->ue_count; ue++) {
        for (int cell = 0; cell < nr->info.cells; cell++) {
            if (cell != env->ues[ue].cell) {
                hear(nr, env, nr_row(nr, work->rise_db, ue), ue, cell,
                     env->ues[ue].snr[WHYLATE_NR_DL][cell], used[cell]);
            }
        }
    }
}

/* In place: from interference over noise to the rise in dB. */
static void to_rise_db(const struct whylate_nr *nr, float *values, int count)
{
    for (int i = 0; i < count; i++) {
        values[i] += 1;
    }
    nr->kernels->log(values, count);
    for (int i = 0; i < count; i++) {
        values[i] *= NR_DB_PER_NEPER;
    }
}

/* Leaves this slot's rise in the work area, and folds it into the env's average. The references
 * keep the old average until wly_nr_interference_learn(). */
void wly_nr_interference_measure(const struct whylate_nr *nr, struct nr_env *env,
                                 struct nr_work *work, int direction)
{
    int count = receiver_count(nr, direction) * nr->carrier.stride;
    memset(work->rise_db, 0, count * sizeof(float));
    if (direction == WHYLATE_NR_UL) {
        hear_ues(nr, env, work);
    } else {
        hear_cells(nr, env, work);
    }
    float weight = (float)nr->scenario->li_alpha;
    float *average = env->interference[direction];
    for (int i = 0; i < count; i++) {
        average[i] = (1 - weight) * average[i] + weight * work->rise_db[i];
    }
    to_rise_db(nr, work->rise_db, count);
}

static void estimated_rise_db(const struct whylate_nr *nr, const struct nr_env *env, int direction,
                              int receiver, float *rise_db)
{
    memcpy(rise_db, nr_row(nr, env->interference[direction], receiver),
           nr->carrier.stride * sizeof(float));
    to_rise_db(nr, rise_db, nr->carrier.rbgs);
}

static void subtract_rise(const struct whylate_nr *nr, struct nr_env *env, int ue, int direction,
                          const float *rise_db)
{
    const float *snr_db = nr_row(nr, env->snr_db[direction], ue);
    float *ref_db = nr_row(nr, env->ref_db[direction], ue);
    for (int s = 0; s < nr->carrier.rbgs; s++) {
        ref_db[s] = snr_db[s] - rise_db[s];
    }
}

/* Sets one UE's reference SINR from its SNR and the average interference. */
void wly_nr_interference_estimate(const struct whylate_nr *nr, struct nr_env *env, int ue,
                                  int direction)
{
    float rise_db[NR_MAX_RBGS];
    estimated_rise_db(nr, env, direction, direction == WHYLATE_NR_UL ? env->ues[ue].cell : ue,
                      rise_db);
    subtract_rise(nr, env, ue, direction, rise_db);
}

/* The same for every UE, after a data slot. */
void wly_nr_interference_learn(const struct whylate_nr *nr, struct nr_env *env,
                               struct nr_work *work, int direction)
{
    int count = receiver_count(nr, direction) * nr->carrier.stride;
    if (nr->scenario->li_alpha < 1) {
        memcpy(work->rise_db, env->interference[direction], count * sizeof(float));
        to_rise_db(nr, work->rise_db, count);
    }
    for (int ue = 0; ue < nr->ue_count; ue++) {
        int receiver = direction == WHYLATE_NR_UL ? env->ues[ue].cell : ue;
        subtract_rise(nr, env, ue, direction, nr_row(nr, work->rise_db, receiver));
    }
}

/* The UL reference that a UE has, or would have, at a cell: the mean over the RBGs. */
float wly_nr_uplink_sinr_db(const struct whylate_nr *nr, const struct nr_env *env, int ue, int cell)
{
    float sum_db = 0;
    if (nr->carrier.interference[WHYLATE_NR_UL]) {
        float rise_db[NR_MAX_RBGS];
        estimated_rise_db(nr, env, WHYLATE_NR_UL, cell, rise_db);
        for (int s = 0; s < nr->carrier.rbgs; s++) {
            sum_db += rise_db[s];
        }
    }
    return nr->carrier.snr_at_no_loss_db[WHYLATE_NR_UL] + env->ues[ue].path_gain_db[cell] -
           sum_db / (float)nr->carrier.rbgs;
}
