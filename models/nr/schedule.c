/* The first half of a data slot: who asks for RBGs, and who gets which. */
#include "model.h"

#include <string.h>

/* One cell's allocation in progress. */
struct round {
    const struct whylate_nr *nr;
    struct nr_env *env;
    struct nr_work *work;
    const struct nr_slot *slot;
    int direction;
    const float *values; /* a UE's metric is its row here times its scale */
    int stride;          /* 0 if all UEs share one row */
    int next_rbg;
    bool is_proactive, freezes_idle;
};

void wly_nr_request_grants(const struct whylate_nr *nr, struct nr_env *env, int64_t slot)
{
    for (int ue = 0; ue < nr->ue_count; ue++) {
        struct nr_link *link = &env->links[WHYLATE_NR_UL][ue];
        if (link->reported_bytes <= 0 && link->sr_slot < 0 && link->arrived > link->sent) {
            link->sr_slot = slot;
            link->counters[NR_COUNT_SR]++;
        }
    }
}

static void keep_house(const struct whylate_nr *nr, struct nr_link *link,
                       const struct nr_slot *slot, bool is_proactive)
{
    for (uint32_t acked = link->acked; acked != 0; acked &= acked - 1) {
        int process = __builtin_ctz(acked);
        if (link->processes[process].ready_slot <= slot->number) {
            link->acked &= ~(1U << process);
        }
    }
    if (link->sr_slot >= 0 && slot->number - link->sr_slot >= nr->carrier.sr_delay_slots) {
        link->sr_slot = -1;
        link->sr_granted_slot = slot->number;
        link->reported_bytes = nr_max(link->reported_bytes, 1);
    }
    if (is_proactive) {
        link->reported_bytes = nr_max(link->reported_bytes, 1);
    }
}

/* The busy process that has been ready for longest, or -1. */
static int ready_process(const struct nr_link *link, int64_t slot)
{
    int oldest = -1;
    int64_t oldest_slot = slot + 1;
    for (uint32_t busy = link->busy; busy != 0; busy &= busy - 1) {
        int process = __builtin_ctz(busy);
        if (link->processes[process].ready_slot < oldest_slot) {
            oldest = process;
            oldest_slot = link->processes[process].ready_slot;
        }
    }
    return oldest;
}

static bool make_request(const struct round *round, int ue, struct nr_request *request)
{
    const struct nr_link *link = &round->env->links[round->direction][ue];
    int retry = ready_process(link, round->slot->number);
    if (retry >= 0) {
        *request = (struct nr_request){
            .need_bytes = INFINITY, .process = retry, .most_rbgs = link->processes[retry].rbgs};
        return true;
    }
    bool uplink = round->direction == WHYLATE_NR_UL;
    int64_t need = nr_need_bytes(round->nr, round->env, ue, round->direction);
    int process = __builtin_ctzll(~(uint64_t)(link->busy | link->acked));
    *request = (struct nr_request){
        .need_bytes = (float)need,
        .process = process,
        .most_rbgs = uplink ? round->env->ues[ue].headroom_rbgs : round->nr->carrier.rbgs,
        .is_new = true,
    };
    return need > 0 && process < round->nr->scenario->n_harq;
}

/* The highest MCS whose effective SINR over the whole carrier, plus the offset, is what it needs.
 * `sinr_db` is a row, and is used up. */
int wly_nr_wideband_mcs(const struct whylate_nr *nr, int direction, float *sinr_db, float offset_db,
                        const float *needed_db)
{
    const struct nr_carrier *carrier = &nr->carrier;
    const struct nr_betas *betas = &carrier->links[direction].betas;
    float mean_db = 0;
    for (int s = 0; s < carrier->rbgs; s++) {
        float limited_db = nr_clamp(sinr_db[s], -30, 60);
        mean_db += limited_db * carrier->rbg_share[s];
        sinr_db[s] = limited_db * NR_NEPER_PER_DB;
    }
    float effective_db[NR_MCS_SLOTS] = {0};
    if (nr->scenario->eff_sinr == NR_EESM) {
        nr->kernels->exp(sinr_db, carrier->rbgs);
        nr->kernels->eesm(effective_db, sinr_db, carrier->rbg_share, carrier->rbgs, betas);
        mean_db = 0;
    }
    return nr->kernels->highest(effective_db, mean_db + offset_db, needed_db, betas->count);
}

static void rate_wideband(const struct round *round, int ue, const float *backoff_db, float *rates)
{
    const struct whylate_nr *nr = round->nr;
    const struct nr_carrier *carrier = &nr->carrier;
    const float *ref_db = nr_row(nr, round->env->ref_db[round->direction], ue);
    const float *csi_db = nr_row(nr, round->env->csi_db[round->direction], ue);
    float olla_db = round->env->links[round->direction][ue].olla_db;
    float sinr_db[NR_MAX_RBGS] = {0};
    for (int s = 0; s < carrier->rbgs; s++) {
        sinr_db[s] = ref_db[s] - backoff_db[s] + csi_db[s] + olla_db;
    }
    int mcs = wly_nr_wideband_mcs(nr, round->direction, sinr_db, 0, carrier->threshold_db);
    const float *bytes_per_bit = round->work->occasion->format->bytes_per_bit;
    for (int s = 0; s < carrier->rbgs; s++) {
        rates[s] = carrier->bits_per_element[mcs] * bytes_per_bit[s];
    }
}

static void raise_rates(const struct round *round, int ue)
{
    const struct whylate_nr *nr = round->nr;
    float *metrics = nr_row(nr, round->work->metrics, ue);
    memcpy(metrics, nr_row(nr, round->work->rates, ue), nr->carrier.stride * sizeof(float));
    nr->kernels->log(metrics, nr->carrier.rbgs);
    for (int s = 0; s < nr->carrier.stride; s++) {
        metrics[s] *= (float)nr->scenario->qos_gamma;
    }
    nr->kernels->exp(metrics, nr->carrier.rbgs);
}

/* With pf_update rbg, the metric divides by the average as it would be after this slot. */
static void expect_average(const struct round *round, int ue, float average_bytes)
{
    round->work->average_bytes[ue] = average_bytes;
    round->work->scale[ue] =
        round->env->links[round->direction][ue].weight / nr_larger(average_bytes, 1e-9F);
}

/* Sets the bytes per RBG of each UE that asks. */
static void rate_all(const struct round *round, const int32_t *ues, int count)
{
    const struct whylate_nr *nr = round->nr;
    const struct nr_carrier *carrier = &nr->carrier;
    const struct nr_link_tables *tables = &carrier->links[round->direction];
    const struct nr_link *links = round->env->links[round->direction];
    const float *ref_db = round->env->ref_db[round->direction];
    const float *csi_db = round->env->csi_db[round->direction];
    const float *bytes_per_bit = round->work->occasion->format->bytes_per_bit;
    bool is_controlled = round->direction == WHYLATE_NR_UL && carrier->power_control;
    float controlled_db[NR_MAX_RBGS];
    const float *backoff_db = is_controlled ? controlled_db : tables->backoff_db;
    for (const int32_t *ue = ues; ue < ues + count; ue++) {
        for (int s = 0; is_controlled && s < carrier->stride; s++) {
            controlled_db[s] = nr_larger(tables->backoff_db[s], round->env->ues[*ue].control_db);
        }
        ptrdiff_t row = (ptrdiff_t)*ue * carrier->stride;
        if (carrier->wideband) {
            rate_wideband(round, *ue, backoff_db, round->work->rates + row);
        } else {
            nr->kernels->rate(round->work->rates + row, ref_db + row, csi_db + row, backoff_db,
                              links[*ue].olla_db, tables->efficiency, bytes_per_bit, carrier->rbgs);
        }
    }
}

/* Sets the scale that makes each UE's row of values its metric. */
static void scale_all(const struct round *round, const int32_t *ues, int count)
{
    const struct nr_link *links = round->env->links[round->direction];
    float *scale = round->work->scale;
    int scheduler = round->nr->scenario->scheduler;
    if (round->nr->carrier.pf_by_rbg) {
        for (const int32_t *ue = ues; ue < ues + count; ue++) {
            expect_average(round, *ue,
                           (1 - round->nr->carrier.pf_weight) * links[*ue].average_bytes);
        }
    } else if (scheduler == NR_ROUND_ROBIN || scheduler == NR_MAX_CI) {
        for (const int32_t *ue = ues; ue < ues + count; ue++) {
            scale[*ue] = scheduler == NR_MAX_CI
                             ? 1
                             : (float)(round->slot->number - links[*ue].last_sent_slot);
        }
    } else {
        for (const int32_t *ue = ues; ue < ues + count; ue++) {
            scale[*ue] = links[*ue].weight / links[*ue].average_bytes;
        }
    }
    for (int i = 0; round->values == round->work->metrics && i < count; i++) {
        raise_rates(round, ues[i]);
    }
}

/* Lists the UEs that ask for RBGs, and returns their number. */
static int collect_requests(const struct round *round)
{
    const struct whylate_nr *nr = round->nr;
    struct nr_work *work = round->work;
    struct nr_link *links = round->env->links[round->direction];
    struct nr_ue *ues = round->env->ues;
    int count = 0;
    for (int index = 0, end = nr->ue_count; index < end; index++) {
        keep_house(nr, &links[index], round->slot, round->is_proactive);
        work->grant_of[index] = -1;
        work->asking[count] = index;
        count +=
            ues[index].wait == NR_WAIT_NONE && make_request(round, index, &work->requests[index]);
    }
    for (int index = 0; nr->carrier.access && index < nr->ue_count; index++) {
        if (ues[index].access == NR_CONNECTED && nr_has_data(&links[index])) {
            ues[index].last_active_slot = round->slot->number;
        }
    }
    for (int index = 0; round->freezes_idle && index < nr->ue_count; index++) {
        work->is_contending[index] = ues[index].wait == NR_WAIT_NONE &&
                                     nr_need_bytes(nr, round->env, index, round->direction) > 0;
    }
    rate_all(round, work->asking, count);
    scale_all(round, work->asking, count);
    return count;
}

static float summed_metric(const struct round *round, int ue)
{
    float sum = 0;
    for (int s = 0; s < round->nr->carrier.rbgs; s++) {
        sum += round->values[ue * round->stride + s];
    }
    return sum * round->work->scale[ue];
}

/* Keeps the retransmissions that fit, best summed metric first, and returns how many they are. */
static int admit_retries(const struct round *round, int32_t *ues, int count)
{
    struct nr_request *requests = round->work->requests;
    int rbgs = round->nr->carrier.rbgs;
    int wanted = 0;
    for (int i = 0; i < count; i++) {
        wanted += requests[ues[i]].most_rbgs;
    }
    for (int i = 0; wanted > rbgs && i < count; i++) {
        requests[ues[i]].priority = summed_metric(round, ues[i]);
    }
    /* Dropping the worst until the rest fit leaves the same set, still in the order of the UEs. */
    while (wanted > rbgs) {
        int worst = 0;
        for (int i = 1; i < count; i++) {
            worst = requests[ues[i]].priority <= requests[ues[worst]].priority ? i : worst;
        }
        wanted -= requests[ues[worst]].most_rbgs;
        memmove(ues + worst, ues + worst + 1, (--count - worst) * sizeof *ues);
    }
    return count;
}

/* With ul_retx_sched tdma: keeps the retransmission that has been ready for longest. */
static int admit_one_retry(const struct round *round, int32_t *ues, int count)
{
    int64_t oldest_slot = NR_NEVER;
    for (int i = 0; i < count; i++) {
        const struct nr_link *link = &round->env->links[round->direction][ues[i]];
        int64_t ready_slot = link->processes[round->work->requests[ues[i]].process].ready_slot;
        if (ready_slot < oldest_slot) {
            oldest_slot = ready_slot;
            ues[0] = ues[i];
        }
    }
    return 1;
}

static struct nr_grant *grant_for(struct nr_work *work, int ue)
{
    if (work->grant_of[ue] < 0) {
        const struct nr_request *request = &work->requests[ue];
        work->grant_of[ue] = work->grant_count;
        work->grants[work->grant_count++] = (struct nr_grant){
            .ue = ue, .process = request->process, .is_new = request->is_new, .tpc_db = NAN};
    }
    return &work->grants[work->grant_of[ue]];
}

static int without(int32_t *ues, int count, int32_t ue)
{
    int kept = 0;
    for (int i = 0; i < count; i++) {
        ues[kept] = ues[i];
        kept += ues[i] != ue;
    }
    return kept;
}

/* Gives each RBG that is left to the best of the UEs that still want one. The winners of all RBGs
 * are found at once, and found again only when a UE that has had enough would win another, or
 * one whose metric has fallen since. */
static void allocate(struct round *round, int32_t *ues, int count)
{
    struct nr_work *work = round->work;
    const struct nr_carrier *carrier = &round->nr->carrier;
    int32_t winner[NR_MAX_RBGS];
    int s = round->next_rbg;
    for (int found = s; count > 0 && s < carrier->rbgs; s++) {
        if (s == found || work->requests[winner[s]].rated_rbg > found) {
            found = s;
            round->nr->kernels->best(winner, round->values, work->scale, ues,
                                     (struct nr_rows){count, carrier->rbgs, round->stride});
        }
        int ue = winner[s];
        struct nr_request *request = &work->requests[ue];
        struct nr_grant *grant = grant_for(work, ue);
        grant->mask |= UINT64_C(1) << s;
        grant->rbgs++;
        grant->prbs += carrier->rbg_prbs[s];
        request->need_bytes -= work->rates[ue * carrier->stride + s];
        if (grant->rbgs == request->most_rbgs || request->need_bytes <= 0) {
            request->most_rbgs = 0;
            request->rated_rbg = s + 1;
            count = without(ues, count, ue);
        } else if (carrier->pf_by_rbg) {
            request->rated_rbg = s + 1;
            expect_average(round, ue,
                           work->average_bytes[ue] +
                               carrier->pf_weight * work->rates[ue * carrier->stride + s]);
        }
    }
    round->next_rbg = s;
}

/* Merges the sorted list `more` into the sorted list `ues`, which has room for it. */
static void merge(int32_t *ues, int count, const int32_t *more, int more_count)
{
    for (int to = count + more_count - 1; more_count > 0; to--) {
        ues[to] =
            count > 0 && ues[count - 1] > more[more_count - 1] ? ues[--count] : more[--more_count];
    }
}

static void schedule_cell(struct round *round, int cell, int asking_count)
{
    struct nr_work *work = round->work;
    int retries = 0;
    int fresh = 0;
    for (int i = 0; i < asking_count; i++) {
        int ue = work->asking[i];
        bool here = round->env->ues[ue].cell == cell;
        work->contending[fresh] = ue;
        work->retrying[retries] = ue;
        fresh += here & work->requests[ue].is_new;
        retries += here & !work->requests[ue].is_new;
    }
    if (retries > 0 && round->direction == WHYLATE_NR_UL &&
        round->nr->scenario->ul_retx_sched == NR_RETX_TDMA) {
        retries = admit_one_retry(round, work->retrying, retries);
        fresh = 0;
    }
    retries = admit_retries(round, work->retrying, retries);
    for (int i = 0; round->freezes_idle && i < retries; i++) {
        work->is_contending[work->retrying[i]] = false;
    }
    round->next_rbg = 0;
    if (round->nr->scenario->retx_priority) {
        allocate(round, work->retrying, retries);
        allocate(round, work->contending, fresh);
    } else {
        merge(work->contending, fresh, work->retrying, retries);
        allocate(round, work->contending, fresh + retries);
    }
}

/* Without priority a retransmission may win fewer RBGs than its block needs, and cannot be sent. */
static void cancel_partial_retries(struct nr_work *work)
{
    int kept = 0;
    for (int i = 0; i < work->grant_count; i++) {
        struct nr_grant grant = work->grants[i];
        bool partial = !grant.is_new && work->requests[grant.ue].most_rbgs != 0;
        work->grant_of[grant.ue] = partial ? -1 : kept;
        if (!partial) {
            work->grants[kept++] = grant;
        }
    }
    work->grant_count = kept;
}

void wly_nr_schedule(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work,
                     const struct nr_slot *slot, int direction)
{
    struct round round = {.nr = nr,
                          .env = env,
                          .work = work,
                          .slot = slot,
                          .direction = direction,
                          .values = work->rates,
                          .stride = nr->carrier.stride,
                          .is_proactive = slot->proactive && work->occasion->is_first,
                          .freezes_idle = nr->scenario->pf_avg_idle == NR_IDLE_FREEZES};
    if (nr->scenario->scheduler == NR_QOS && nr->scenario->qos_gamma != 1) {
        round.values = work->metrics;
    }
    if (nr->scenario->scheduler == NR_ROUND_ROBIN) {
        /* Any positive row that all UEs share leaves the choice to their scales. */
        round.values = nr->carrier.rbg_share;
        round.stride = 0;
    }
    work->grant_count = 0;
    int asking_count = collect_requests(&round);
    for (int cell = 0; asking_count > 0 && cell < nr->info.cells; cell++) {
        schedule_cell(&round, cell, asking_count);
    }
    if (!nr->scenario->retx_priority) {
        cancel_partial_retries(work);
    }
}
