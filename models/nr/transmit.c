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

static bool met_higher_priority(const struct nr_env *env, const struct nr_work *work, int ue,
                                int direction)
{
    const struct nr_link *links = env->links[direction];
    for (const struct nr_grant *other = work->grants; other < work->grants + work->grant_count;
         other++) {
        if (env->ues[other->ue].cell == env->ues[ue].cell &&
            links[other->ue].weight > links[ue].weight) {
            return true;
        }
    }
    return false;
}

static __attribute__((noinline)) enum nr_limit
what_limited(const struct whylate_nr *nr, const struct nr_env *env, const struct nr_work *work,
             const struct nr_grant *grant, int direction, int64_t room_bytes)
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
    if (uplink && grant->rbgs == env->ues[grant->ue].headroom_rbgs) {
        return NR_LIMIT_HEADROOM;
    }
    return nr->scenario->scheduler == NR_QOS && met_higher_priority(env, work, grant->ue, direction)
               ? NR_LIMIT_PRIORITY
               : NR_LIMIT_OTHER_UES;
}

static inline __attribute__((always_inline)) void
fill_block(const struct whylate_nr *nr, struct nr_env *env, const struct nr_work *work,
           struct nr_grant *grant, int direction, int64_t slot, int mcs)
{
    struct nr_link *link = &env->links[direction][grant->ue];
    const struct nr_block *block = &work->occasion->format->blocks[grant->prbs][mcs];
    int64_t room_bytes = nr_max(1, (int64_t)(block->bits / 8) - nr->scenario->tb_overhead_bytes);
    int64_t bytes = nr_min(room_bytes, link->arrived - link->sent);
    if (env->trace != NULL) {
        grant->limit = what_limited(nr, env, work, grant, direction, room_bytes);
    }
    if (direction == WHYLATE_NR_UL && env->reporters != NULL) {
        bytes = wly_nr_reports_fill(nr, env, grant, room_bytes, slot);
    } else {
        /* A grant uses up what was reported, so later mini-slots do not serve it again. */
        link->reported_bytes = nr_max(0, link->reported_bytes - bytes);
    }
    link->processes[grant->process] = (struct nr_process){
        .lo = link->sent,
        .hi = link->sent + bytes,
        .block = *block,
        .mcs = (uint8_t)mcs,
        .rbgs = (uint8_t)grant->rbgs,
    };
    link->sent += bytes;
    link->busy |= 1U << grant->process;
}

/* With ul_amc_alloc previous and power over the whole band, the estimate is of all RBGs. */
static int mcs_over_whole_band(const struct whylate_nr *nr, const struct nr_env *env,
                               const struct nr_grant *grant, const float *needed_db)
{
    const struct nr_carrier *carrier = &nr->carrier;
    const float *ref_db = nr_row(nr, env->ref_db[WHYLATE_NR_UL], grant->ue);
    const float *csi_db = nr_row(nr, env->csi_db[WHYLATE_NR_UL], grant->ue);
    float sinr_db[NR_MAX_RBGS] = {0};
    for (int s = 0; s < carrier->rbgs; s++) {
        sinr_db[s] = ref_db[s] - grant->backoff_db + csi_db[s];
    }
    return wly_nr_wideband_mcs(nr, WHYLATE_NR_UL, sinr_db,
                               env->links[WHYLATE_NR_UL][grant->ue].olla_db, needed_db);
}

/* Picks each new block's MCS: the highest whose own effective SINR meets the error target. */
static void start_blocks(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                         int64_t slot, int direction)
{
    static const float zeros[NR_MCS_SLOTS];
    const struct nr_betas *betas = &nr->carrier.links[direction].betas;
    bool eesm = nr->scenario->eff_sinr == NR_EESM;
    bool looks_back = direction == WHYLATE_NR_UL && nr->scenario->ul_amc_alloc == NR_AMC_PREVIOUS;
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
        const struct nr_link *link = &env->links[direction][grant->ue];
        int prbs = looks_back && link->last_prbs > 0 ? link->last_prbs : grant->prbs;
        const float *needed_db = work->occasion->format->needed_db[prbs];
        if (looks_back && nr->scenario->ul_power == NR_POWER_WHOLE_BAND) {
            fill_block(nr, env, work, grant, direction, slot,
                       mcs_over_whole_band(nr, env, grant, needed_db));
            continue;
        }
        float offset_db = link->olla_db;
        float by_mcs_db[NR_MCS_SLOTS];
        const float *effective_db = zeros;
        if (eesm && grant->rbgs > 1) {
            nr->kernels->eesm(by_mcs_db, linear + grant->first_entry,
                              work->share + grant->first_entry, grant->rbgs, betas);
            effective_db = by_mcs_db;
        } else {
            offset_db += weighted_sum(work, grant, work->expected) * NR_DB_PER_NEPER;
        }
        int mcs = nr->kernels->highest(effective_db, offset_db, needed_db, betas->count);
        fill_block(nr, env, work, grant, direction, slot, mcs);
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

/* One EESM over the PRBs of all attempts, from that of the earlier ones and that of this one. */
static void add_redundancy(struct nr_process *process, float beta, float sinr, int prbs)
{
    int earlier_prbs = process->transmissions > 0 ? process->combined_prbs : 0;
    process->combined_prbs = (uint16_t)(earlier_prbs + prbs);
    if (earlier_prbs > 0) {
        float weakest = fminf(sinr, process->combined_sinr);
        float sum = (float)prbs * expf((weakest - sinr) / beta) +
                    (float)earlier_prbs * expf((weakest - process->combined_sinr) / beta);
        sinr = weakest - beta * logf(sum / (float)process->combined_prbs);
    }
    process->combined_sinr = sinr;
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
    bool is_redundant = nr->scenario->harq_combining == NR_COMBINE_REDUNDANCY;
    for (int i = 0; i < work->grant_count; i++) {
        struct nr_process *process = process_of(env, &work->grants[i], direction);
        if (is_redundant) {
            add_redundancy(process, nr->carrier.links[direction].betas.beta[process->mcs],
                           work->effective[i], work->grants[i].prbs);
        } else {
            process->combined_sinr = work->effective[i] + (combines ? process->combined_sinr : 0);
        }
        work->effective[i] = process->combined_sinr;
        work->grants[i].transmission = ++process->transmissions;
    }
    nr->kernels->log(work->effective, work->grant_count);
    for (int i = 0; i < work->grant_count; i++) {
        const struct nr_process *process = process_of(env, &work->grants[i], direction);
        int mcs = is_redundant ? wly_nr_redundant_mcs(nr->scenario->mcs_table, process->mcs,
                                                      process->transmissions)
                               : process->mcs;
        float error = wly_nr_block_error(nr->carrier.curves, mcs,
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
                      const struct nr_slot *slot, int64_t end_ns, int direction)
{
    const struct nr_carrier *carrier = &nr->carrier;
    struct nr_process *process = &link->processes[grant->process];
    bool uplink = direction == WHYLATE_NR_UL;
    process->ready_slot = uplink ? slot->number + carrier->ul_rtt_slots : slot->dl_feedback_slot;
    link->last_sent_slot = slot->number;
    link->last_prbs = grant->prbs;
    link->counters[grant->is_new ? NR_COUNT_TB_NEW : NR_COUNT_TB_RETX]++;
    if (grant->decoded) {
        link->busy &= ~(1U << grant->process);
        link->acked |= uplink ? 0 : 1U << grant->process;
        link->next_olla_db =
            nr_clamp(link->next_olla_db + carrier->olla_up_db, -OLLA_LIMIT_DB, OLLA_LIMIT_DB);
        link->counters[NR_COUNT_ACK]++;
        wly_nr_finish_frames(nr, link, end_ns);
        return;
    }
    link->next_olla_db = nr_larger(link->next_olla_db - carrier->olla_down_db, -OLLA_LIMIT_DB);
    link->counters[NR_COUNT_NACK]++;
    grant->exhausted = process->transmissions == nr->scenario->max_harq_tx;
    if (grant->exhausted) {
        give_up(nr, link, grant, slot->number);
    }
}

static void update_averages(const struct whylate_nr *nr, struct nr_link *links,
                            const struct nr_work *work)
{
    bool moves_all = nr->scenario->pf_avg_idle == NR_IDLE_DECAYS;
    float kept = 1 - nr->carrier.pf_weight;
    for (int ue = 0; ue < nr->ue_count; ue++) {
        if (moves_all || work->is_contending[ue]) {
            links[ue].average_bytes = nr_larger(kept * links[ue].average_bytes, 1e-9F);
        }
    }
    for (const struct nr_grant *grant = work->grants; grant < work->grants + work->grant_count;
         grant++) {
        const struct nr_process *process = &links[grant->ue].processes[grant->process];
        int64_t bytes = nr->carrier.pf_by_rbg ? grant->is_new * (process->block.bits / 8)
                                              : grant->decoded * (process->hi - process->lo);
        if (moves_all || work->is_contending[grant->ue]) {
            links[grant->ue].average_bytes += nr->carrier.pf_weight * (float)bytes;
        }
    }
}

/* What a slot's transmissions taught the gNB counts from the next slot, not the next mini-slot. */
static void learn_from_sender(struct nr_link *link, bool reports_at_once)
{
    link->olla_db = link->next_olla_db;
    link->reported_bytes = reports_at_once ? link->arrived - link->sent : link->reported_bytes;
}

static void update_links(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                         const struct nr_slot *slot, int direction)
{
    const struct nr_occasion *occasion = work->occasion;
    struct nr_link *links = env->links[direction];
    bool reports_at_once = direction == WHYLATE_NR_DL || env->reporters == NULL;
    int64_t end_ns = slot->number * nr->carrier.slot_ns + occasion->end_ns;
    update_averages(nr, links, work);
    for (int i = 0; i < work->grant_count; i++) {
        struct nr_link *link = &links[work->grants[i].ue];
        feed_back(nr, link, &work->grants[i], slot, end_ns, direction);
        if (occasion->is_first && occasion->is_last) {
            learn_from_sender(link, reports_at_once);
        }
    }
    for (int ue = 0; occasion->is_last && !occasion->is_first && ue < nr->ue_count; ue++) {
        if (links[ue].last_sent_slot == slot->number) {
            learn_from_sender(&links[ue], reports_at_once);
        }
    }
    for (int ue = 0; ue < nr->ue_count; ue++) {
        if (links[ue].recheck_order) {
            wly_nr_finish_frames(nr, &links[ue], end_ns);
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
        start_blocks(nr, env, work, slot->number, direction);
        decode(nr, env, work, direction);
    }
    update_links(nr, env, work, slot, direction);
    if (direction == WHYLATE_NR_UL && work->occasion->is_last) {
        sound(nr, env);
    }
}
