/* The summary table: one row for each traced UE and direction, over all runs and episodes. */
#include "tables.h"

#include <math.h>

struct tally {
    int64_t events[WHYLATE_NR_EVENT_KINDS];
    int64_t frames[WHYLATE_NR_QUEUED + 1];
    int64_t delivered_blocks;
    WLY_ARRAY(double) delays_ms;
    int64_t samples, sending_samples, access_samples[NR_DORMANT + 1];
    double sinr_sum_db, mcs_sum;
    int64_t run, run_count;   /* the latest run with samples, and how many had any */
    double first_ms, last_ms; /* of that run's samples */
    double earlier_runs_ms;   /* from first to last sample, summed */
};

/* The tallies are by pair, then direction. NULL for a row that belongs to none. */
static struct tally *tally_of(const struct nr_tables *tables, struct tally *tallies, int64_t env,
                              int64_t robot, int64_t direction)
{
    struct whylate_nr_pair key = {env, robot};
    const struct whylate_nr_pair *found =
        bsearch(&key, tables->pairs.items, tables->pairs.count, sizeof key, wly_nr_compare_pairs);
    bool is_direction = direction == WHYLATE_NR_UL || direction == WHYLATE_NR_DL;
    return found != NULL && is_direction ? &tallies[2 * (found - tables->pairs.items) + direction]
                                         : NULL;
}

static void count_sample(struct tally *tally, const struct whylate_nr_sample *sample)
{
    if (tally->samples == 0 || sample->run != tally->run) {
        tally->earlier_runs_ms += tally->last_ms - tally->first_ms;
        tally->first_ms = tally->last_ms = sample->t_ms;
        tally->run = sample->run;
        tally->run_count++;
    }
    tally->first_ms = fmin(tally->first_ms, sample->t_ms);
    tally->last_ms = fmax(tally->last_ms, sample->t_ms);
    tally->samples++;
    if (sample->tx > 0) {
        tally->sending_samples++;
        tally->sinr_sum_db += sample->sinr_db;
        tally->mcs_sum += (double)sample->mcs;
    }
    if (sample->access >= NR_IDLE && sample->access <= NR_DORMANT) {
        tally->access_samples[sample->access]++;
    }
}

static void count_frame(struct tally *tally, const struct whylate_nr_frame *frame)
{
    tally->frames[frame->status]++;
    if (frame->status == WHYLATE_NR_DELIVERED) {
        *WLY_APPEND(&tally->delays_ms) = frame->delay_ms;
        tally->delivered_blocks += (int64_t)frame->tb_count;
    }
}

static void count_rows(const struct nr_tables *tables, struct tally *tallies)
{
    for (size_t i = 0; i < tables->events.count; i++) {
        const struct whylate_nr_event *row = &tables->events.items[i];
        struct tally *tally = tally_of(tables, tallies, row->env, row->robot, row->dir);
        if (tally != NULL) {
            tally->events[row->event]++;
        }
    }
    for (size_t i = 0; i < tables->samples.count; i++) {
        const struct whylate_nr_sample *row = &tables->samples.items[i];
        struct tally *tally = tally_of(tables, tallies, row->env, row->robot, row->dir);
        if (tally != NULL) {
            count_sample(tally, row);
        }
    }
    for (size_t i = 0; i < tables->frames.count; i++) {
        const struct whylate_nr_frame *row = &tables->frames.items[i];
        struct tally *tally = tally_of(tables, tallies, row->env, row->robot, row->dir);
        if (tally != NULL) {
            count_frame(tally, row);
        }
    }
}

static double ratio(double sum, int64_t count)
{
    return count > 0 ? sum / (double)count : NAN;
}

static int compare_reals(const void *left, const void *right)
{
    return WLY_COMPARE(*(const double *)left, *(const double *)right);
}

static double quantile(const double *sorted, size_t count, double share)
{
    if (count == 0) {
        return NAN;
    }
    double position = (double)(count - 1) * share;
    size_t below = (size_t)position;
    size_t above = WLY_MIN(below + 1, count - 1);
    return sorted[below] + (sorted[above] - sorted[below]) * (position - (double)below);
}

static void summarise_delays(struct whylate_nr_summary *row, struct tally *tally)
{
    NR_SORT(&tally->delays_ms, compare_reals);
    const double *delays_ms = tally->delays_ms.items;
    size_t count = tally->delays_ms.count;
    double sum_ms = 0;
    for (size_t i = 0; i < count; i++) {
        sum_ms += delays_ms[i];
    }
    row->delay_mean_ms = ratio(sum_ms, (int64_t)count);
    row->delay_p50_ms = quantile(delays_ms, count, 0.5);
    row->delay_p95_ms = quantile(delays_ms, count, 0.95);
    row->delay_max_ms = quantile(delays_ms, count, 1);
}

static void summarise_samples(struct whylate_nr_summary *row, const struct tally *tally,
                              double slot_ms)
{
    const int64_t *in_state = tally->access_samples;
    int64_t known =
        in_state[NR_IDLE] + in_state[NR_IN_RACH] + in_state[NR_CONNECTED] + in_state[NR_DORMANT];
    row->sinr_tx_mean_db = ratio(tally->sinr_sum_db, tally->sending_samples);
    row->mcs_mean = ratio(tally->mcs_sum, tally->sending_samples);
    row->traced_ms = tally->earlier_runs_ms + tally->last_ms - tally->first_ms +
                     (double)tally->run_count * slot_ms;
    double each_ms = known > 0 ? row->traced_ms / (double)known : 0;
    row->idle_ms = each_ms * (double)in_state[NR_IDLE];
    row->rach_ms = each_ms * (double)in_state[NR_IN_RACH];
    row->dormant_ms = each_ms * (double)in_state[NR_DORMANT];
}

static void summarise_events(struct whylate_nr_summary *row, const struct tally *tally)
{
    const int64_t *events = tally->events;
    row->frames = events[WHYLATE_NR_EVENT_ARRIVAL];
    row->delivered = tally->frames[WHYLATE_NR_DELIVERED];
    row->timeouts = tally->frames[WHYLATE_NR_TIMED_OUT];
    row->dropped = tally->frames[WHYLATE_NR_DROPPED];
    row->tb_new = events[WHYLATE_NR_EVENT_TB_NEW];
    row->tb_retx = events[WHYLATE_NR_EVENT_TB_RETX];
    row->retx_per_tb = ratio((double)row->tb_retx, row->tb_new);
    row->nack_ratio = ratio((double)events[WHYLATE_NR_EVENT_NACK],
                            events[WHYLATE_NR_EVENT_ACK] + events[WHYLATE_NR_EVENT_NACK]);
    row->harq_exhausted = events[WHYLATE_NR_EVENT_RLC_RETX] + events[WHYLATE_NR_EVENT_HARQ_DROP];
    row->grants_per_frame = ratio((double)events[WHYLATE_NR_EVENT_GRANT], row->frames);
    row->tbs_per_frame = ratio((double)tally->delivered_blocks, row->delivered);
    row->sr = events[WHYLATE_NR_EVENT_SR];
}

void wly_nr_summarise(struct nr_tables *tables)
{
    if (tables->pairs.count == 0) {
        return;
    }
    struct tally *tallies = wly_allocate(2 * tables->pairs.count, sizeof *tallies);
    count_rows(tables, tallies);
    for (int direction = WHYLATE_NR_UL; direction <= tables->view.dl; direction++) {
        for (size_t i = 0; i < tables->pairs.count; i++) {
            struct tally *both = &tallies[2 * i];
            struct whylate_nr_summary *row = WLY_APPEND(&tables->summaries);
            row->env = tables->pairs.items[i].env;
            row->robot = tables->pairs.items[i].robot;
            row->dir = direction;
            row->handovers = both[0].events[WHYLATE_NR_EVENT_HANDOVER] +
                             both[1].events[WHYLATE_NR_EVENT_HANDOVER];
            row->rlf = both[0].events[WHYLATE_NR_EVENT_RLF] + both[1].events[WHYLATE_NR_EVENT_RLF];
            summarise_events(row, &both[direction]);
            summarise_delays(row, &both[direction]);
            summarise_samples(row, &both[direction], tables->view.slot_ms);
        }
    }
    for (size_t i = 0; i < 2 * tables->pairs.count; i++) {
        free(tallies[i].delays_ms.items);
    }
    free(tallies);
}
