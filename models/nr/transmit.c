/* The second half of a data slot: link adaptation, decoding, HARQ feedback and the updates.
 *
 * Each step runs over all grants of the slot before the next begins, so that the logarithms and
 * exponentials of different grants share vector instructions. */
#include "model.h"

#include <string.h>

#define LOWEST_SINR_DB (-30.0F)
#define HIGHEST_SINR_DB 60.0F
#define OLLA_LIMIT_DB 10.0F

static const float *rise_of(const struct whylate_nr *nr, const struct nr_env *env,
                            const struct nr_work *work, int ue, int direction)
{
    static const float none[NR_MAX_RBGS];
    if (!nr->carrier.interference[direction]) {
        return none;
    }
    return nr_row(nr, work->rise_db, direction == WHYLATE_NR_UL ? env->ues[ue].cell : ue);
}

void wly_nr_decoding_sinr(const struct whylate_nr *nr, const struct nr_env *env,
                          const struct nr_work *work, int ue, int direction, float backoff_db,
                          float *sinr_db)
{
    nr->kernels->sinr(sinr_db, nr_row(nr, env->snr_db[direction], ue), backoff_db,
                      nr_serving_gain_db(nr, env, ue), rise_of(nr, env, work, ue, direction),
                      nr->carrier.rbgs);
}

static void spread_power(const struct whylate_nr *nr, const struct nr_env *env,
                         struct nr_work *work)
{
    for (int i = 0; i < work->grant_count; i++) {
        struct nr_grant *grant = &work->grants[i];
        grant->backoff_db =
            nr_larger(nr->carrier.spread_db[grant->prbs], env->ues[grant->ue].control_db);
    }
}

static void find_decoding_sinrs(const struct whylate_nr *nr, const struct nr_env *env,
                                struct nr_work *work, int64_t slot, int direction)
{
    for (int ue = 0; nr->hook != NULL && ue < nr->ue_count; ue++) {
        wly_nr_decoding_sinr(nr, env, work, ue, direction, 0, nr_row(nr, work->sinr_db, ue));
    }
    for (int i = 0; i < work->grant_count; i++) {
        const struct nr_grant *grant = &work->grants[i];
        wly_nr_decoding_sinr(nr, env, work, grant->ue, direction, grant->backoff_db,
                             nr_row(nr, work->sinr_db, grant->ue));
    }
    if (nr->hook != NULL) {
        struct whylate_nr_sinr sinr = {.sinr_db = work->sinr_db,
                                       .slot = slot,
                                       .env = env->index,
                                       .direction = direction,
                                       .ues = nr->ue_count,
                                       .rbgs = nr->carrier.rbgs,
                                       .stride = nr->carrier.stride};
        nr->hook(&sinr, nr->hook_context);
    }
}

/* Lists each granted RBG's share of its grant, and its expected and actual SINRs in nepers. */
static void list_entries(const struct whylate_nr *nr, const struct nr_env *env,
                         struct nr_work *work, int direction)
{
    int entry = 0;
    for (int i = 0; i < work->grant_count; i++) {
        struct nr_grant *grant = &work->grants[i];
        const float *ref_db = nr_row(nr, env->ref_db[direction], grant->ue);
        const float *csi_db = nr_row(nr, env->csi_db[direction], grant->ue);
        const float *sinr_db = nr_row(nr, work->sinr_db, grant->ue);
        float per_prb = 1 / (float)grant->prbs;
        grant->first_entry = entry;
        for (uint64_t mask = grant->mask; mask != 0; mask &= mask - 1, entry++) {
            int s = __builtin_ctzll(mask);
            float expected_db = ref_db[s] - grant->backoff_db + csi_db[s];
            work->expected[entry] =
                nr_clamp(expected_db, LOWEST_SINR_DB, HIGHEST_SINR_DB) * NR_NEPER_PER_DB;
            work->actual[entry] =
                nr_clamp(sinr_db[s], LOWEST_SINR_DB, HIGHEST_SINR_DB) * NR_NEPER_PER_DB;
            work->share[entry] = (float)nr->carrier.rbg_prbs[s] * per_prb;
        }
    }
    work->entry_count = entry;
}

static float weighted_sum(const struct nr_work *work, const struct nr_grant *grant,
                          const float *entries)
{
    float sum = 0;
    for (int entry = grant->first_entry; entry < grant->first_entry + grant->rbgs; entry++) {
        sum += entries[entry] * work->share[entry];
    }
    return sum;
}

static struct nr_process *process_of(const struct nr_env *env, const struct nr_grant *grant,
                                     int direction)
{
    return &env->links[direction][grant->ue].processes[grant->process];
}

static enum nr_limit what_limited(const struct whylate_nr *nr, const struct nr_env *env,
                                  const struct nr_work *work, const struct nr_grant *grant,
                                  int direction, int64_t room_bytes)
{
    const struct nr_link *link = &env->links[direction][grant->ue];
    int64_t unsent = link->arrived - link->sent;
    bool uplink = direction == WHYLATE_NR_UL;
    if (room_bytes >= unsent) {
        return NR_LIMIT_NONE;
    }
    if (work->requests[grant->ue].need_bytes <= 0) {
        return uplink && link->reported_bytes < unsent ? NR_LIMIT_BUFFER_REPORT : NR_LIMIT_ESTIMATE;
    }
    if (grant->rbgs == nr->carrier.rbgs) {
        return NR_LIMIT_CARRIER;
    }
    return uplink && grant->rbgs == env->ues[grant->ue].headroom_rbgs ? NR_LIMIT_HEADROOM
                                                                      : NR_LIMIT_OTHER_UES;
}

static void fill_block(const struct whylate_nr *nr, struct nr_env *env, const struct nr_work *work,
                       struct nr_grant *grant, int direction, const struct nr_block *block, int mcs)
{
    struct nr_link *link = &env->links[direction][grant->ue];
    int64_t room_bytes = nr_max(1, (int64_t)(block->bits / 8) - nr->scenario->tb_overhead_bytes);
    grant->limit = what_limited(nr, env, work, grant, direction, room_bytes);
    link->processes[grant->process] = (struct nr_process){
        .lo = link->sent,
        .hi = nr_min(link->arrived, link->sent + room_bytes),
        .block = *block,
        .mcs = (uint8_t)mcs,
        .rbgs = (uint8_t)grant->rbgs,
    };
    link->sent = link->processes[grant->process].hi;
    link->busy |= 1U << grant->process;
}

/* Picks each new block's MCS: the highest whose own effective SINR meets the error target. */
static void start_blocks(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                         const struct nr_slot_format *format, int direction)
{
    static const float zeros[NR_MCS_SLOTS];
    const struct nr_betas *betas = &nr->carrier.links[direction].betas;
    bool eesm = nr->scenario->eff_sinr == NR_EESM;
    float *linear = work->effective;
    if (eesm) {
        memcpy(linear, work->expected, nr->carrier.stride * nr->info.cells * sizeof(float));
        nr->kernels->exp(linear, work->entry_count);
    }
    for (int i = 0; i < work->grant_count; i++) {
        struct nr_grant *grant = &work->grants[i];
        if (!grant->is_new) {
            continue;
        }
        float offset_db = env->links[direction][grant->ue].olla_db;
        float by_mcs_db[NR_MCS_SLOTS];
        const float *effective_db = zeros;
        if (eesm && grant->rbgs > 1) {
            nr->kernels->eesm(by_mcs_db, linear + grant->first_entry,
                              work->share + grant->first_entry, grant->rbgs, betas);
            effective_db = by_mcs_db;
        } else {
            offset_db += weighted_sum(work, grant, work->expected) * NR_DB_PER_NEPER;
        }
        int mcs = nr->kernels->highest(effective_db, offset_db, format->needed_db[grant->prbs],
                                       betas->count);
        fill_block(nr, env, work, grant, direction, &format->blocks[grant->prbs][mcs], mcs);
    }
}

/* Leaves each grant's linear effective SINR in `work->effective`. */
static void average_by_eesm(const struct whylate_nr *nr, const struct nr_env *env,
                            struct nr_work *work, int direction)
{
    const struct nr_betas *betas = &nr->carrier.links[direction].betas;
    nr->kernels->exp(work->actual, work->entry_count);
    for (int i = 0; i < work->grant_count; i++) {
        const struct nr_grant *grant = &work->grants[i];
        float *linear = work->actual + grant->first_entry;
        float inverse_beta = betas->inverse[process_of(env, grant, direction)->mcs];
        float weakest = linear[0];
        for (int entry = 1; entry < grant->rbgs; entry++) {
            weakest = linear[entry] < weakest ? linear[entry] : weakest;
        }
        for (int entry = 0; entry < grant->rbgs; entry++) {
            linear[entry] = (weakest - linear[entry]) * inverse_beta;
        }
        work->weakest[i] = weakest;
    }
    nr->kernels->exp(work->actual, work->entry_count);
    for (int i = 0; i < work->grant_count; i++) {
        work->effective[i] = weighted_sum(work, &work->grants[i], work->actual);
    }
    nr->kernels->log(work->effective, work->grant_count);
    for (int i = 0; i < work->grant_count; i++) {
        float beta = betas->beta[process_of(env, &work->grants[i], direction)->mcs];
        work->effective[i] = nr_larger(work->weakest[i] - beta * work->effective[i], 1e-6F);
    }
}

static void average_in_db(const struct whylate_nr *nr, struct nr_work *work)
{
    for (int i = 0; i < work->grant_count; i++) {
        work->effective[i] = weighted_sum(work, &work->grants[i], work->actual);
    }
    nr->kernels->exp(work->effective, work->grant_count);
}

static void decode(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                   int direction)
{
    if (nr->scenario->eff_sinr == NR_EESM) {
        average_by_eesm(nr, env, work, direction);
    } else {
        average_in_db(nr, work);
    }
    bool combines = nr->scenario->harq_combining == NR_COMBINE_CHASE;
    for (int i = 0; i < work->grant_count; i++) {
        struct nr_process *process = process_of(env, &work->grants[i], direction);
        process->combined_sinr = work->effective[i] + (combines ? process->combined_sinr : 0);
        work->effective[i] = process->combined_sinr;
        work->grants[i].transmission = ++process->transmissions;
    }
    nr->kernels->log(work->effective, work->grant_count);
    for (int i = 0; i < work->grant_count; i++) {
        const struct nr_process *process = process_of(env, &work->grants[i], direction);
        float error = wly_nr_block_error(nr->carrier.curves, process->mcs,
                                         work->effective[i] * NR_DB_PER_NEPER, &process->block);
        work->grants[i].decoded = nr_uniform(&env->decode_random) >= error;
    }
}

static void give_up(const struct whylate_nr *nr, struct nr_link *link, const struct nr_grant *grant,
                    int64_t slot)
{
    struct nr_process *process = &link->processes[grant->process];
    if (nr->scenario->harq_fail == NR_RLC_AM) {
        process->transmissions = 0;
        process->combined_sinr = 0;
        process->ready_slot = slot + nr->scenario->rlc_retx_slots;
        link->counters[NR_COUNT_RLC_RETX]++;
    } else {
        link->busy &= ~(1U << grant->process);
        wly_nr_lose_bytes(link, process->lo, process->hi);
        link->counters[NR_COUNT_HARQ_DROP]++;
    }
}

static void feed_back(const struct whylate_nr *nr, struct nr_link *link, struct nr_grant *grant,
                      const struct nr_slot *slot, int direction)
{
    const struct nr_carrier *carrier = &nr->carrier;
    struct nr_process *process = &link->processes[grant->process];
    bool uplink = direction == WHYLATE_NR_UL;
    process->ready_slot = uplink ? slot->number + carrier->ul_rtt_slots : slot->dl_feedback_slot;
    link->last_sent_slot = slot->number;
    link->reported_bytes = link->arrived - link->sent;
    link->counters[grant->is_new ? NR_COUNT_TB_NEW : NR_COUNT_TB_RETX]++;
    if (grant->decoded) {
        link->busy &= ~(1U << grant->process);
        link->acked |= uplink ? 0 : 1U << grant->process;
        link->olla_db =
            nr_clamp(link->olla_db + carrier->olla_up_db, -OLLA_LIMIT_DB, OLLA_LIMIT_DB);
        link->average_bytes += carrier->pf_weight * (float)(process->hi - process->lo);
        link->counters[NR_COUNT_ACK]++;
        wly_nr_finish_frames(nr, link, slot->number);
        return;
    }
    link->olla_db = nr_larger(link->olla_db - carrier->olla_down_db, -OLLA_LIMIT_DB);
    link->counters[NR_COUNT_NACK]++;
    grant->exhausted = process->transmissions == nr->scenario->max_harq_tx;
    if (grant->exhausted) {
        give_up(nr, link, grant, slot->number);
    }
}

static void update_links(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                         const struct nr_slot *slot, int direction)
{
    struct nr_link *links = env->links[direction];
    float kept = 1 - nr->carrier.pf_weight;
    for (int ue = 0; ue < nr->ue_count; ue++) {
        links[ue].average_bytes = nr_larger(kept * links[ue].average_bytes, 1e-9F);
    }
    for (int i = 0; i < work->grant_count; i++) {
        feed_back(nr, &links[work->grants[i].ue], &work->grants[i], slot, direction);
    }
    for (int ue = 0; ue < nr->ue_count; ue++) {
        if (links[ue].recheck_order) {
            wly_nr_finish_frames(nr, &links[ue], slot->number);
        }
    }
}

/* The gNB learns every UE's uplink fading in each uplink slot. */
static void sound(const struct whylate_nr *nr, struct nr_env *env)
{
    size_t row_bytes = nr->carrier.stride * sizeof(float);
    if (nr->info.cells == 1) {
        memcpy(env->csi_db[WHYLATE_NR_UL], env->fading.gain_db, nr->ue_count * row_bytes);
        return;
    }
    for (int ue = 0; ue < nr->ue_count; ue++) {
        memcpy(nr_row(nr, env->csi_db[WHYLATE_NR_UL], ue), nr_serving_gain_db(nr, env, ue),
               row_bytes);
    }
}

void wly_nr_transmit(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                     const struct nr_slot *slot, int direction)
{
    if (direction == WHYLATE_NR_UL) {
        spread_power(nr, env, work);
    }
    if (nr->carrier.interference[direction]) {
        wly_nr_interference_measure(nr, env, work, direction);
    }
    find_decoding_sinrs(nr, env, work, slot->number, direction);
    if (work->grant_count > 0) {
        list_entries(nr, env, work, direction);
        start_blocks(nr, env, work, slot->data[direction], direction);
        decode(nr, env, work, direction);
    }
    update_links(nr, env, work, slot, direction);
    if (direction == WHYLATE_NR_UL) {
        sound(nr, env);
    }
}
