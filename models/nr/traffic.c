/* The frames that a scenario makes by itself: periodic, Poisson, bursty and background traffic. */
#include "model.h"

#include <string.h>

void wly_nr_traffic_plan(struct whylate_nr *nr)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    memcpy(nr->traffic, scenario->traffic, sizeof scenario->traffic);
    nr->traffic_count = scenario->traffic_count;
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        if (scenario->background_ues > 0 && nr->carrier.active[direction]) {
            nr->traffic[nr->traffic_count++] = (struct nr_traffic_config){
                .model = NR_POISSON,
                .dir = direction,
                .bytes = scenario->background_bytes,
                .rate_hz = scenario->background_kbps * 1000 / 8 / scenario->background_bytes,
                .deadline_ms = NAN,
            };
        }
    }
}

static bool applies_to(const struct whylate_nr *nr, int model, int ue)
{
    bool is_background_model = model >= nr->scenario->traffic_count;
    if (is_background_model != (ue >= nr->info.ues)) {
        return false;
    }
    const struct nr_list *chosen = &nr->traffic[model].ues;
    for (int i = 0; i < chosen->count; i++) {
        if (chosen->values[i] == ue) {
            return true;
        }
    }
    return chosen->count == 0;
}

static void start_burst(const struct nr_traffic_config *model, struct nr_source *source,
                        double start_ms)
{
    source->nominal_ms = start_ms;
    source->burst_end_ms = start_ms + nr_exponential(&source->random, model->on_ms);
}

static void add_jitter(const struct nr_traffic_config *model, struct nr_source *source)
{
    source->next_ms = source->nominal_ms + model->jitter_ms * nr_uniform(&source->random);
}

static void advance(const struct nr_traffic_config *model, struct nr_source *source)
{
    double previous_ms = source->next_ms;
    source->nominal_ms += model->model == NR_POISSON
                              ? nr_exponential(&source->random, 1000 / model->rate_hz)
                              : model->period_ms;
    if (model->model == NR_BURSTY && source->nominal_ms >= source->burst_end_ms) {
        double pause_ms = nr_exponential(&source->random, model->off_ms);
        start_burst(model, source, source->burst_end_ms + pause_ms);
    }
    add_jitter(model, source);
    source->next_ms = fmax(source->next_ms, previous_ms);
}

static void start_source(const struct nr_traffic_config *model, struct nr_source *source,
                         double now_ms)
{
    source->nominal_ms = now_ms + model->offset_ms;
    source->next_ms = source->nominal_ms;
    if (model->model == NR_POISSON) {
        advance(model, source);
        return;
    }
    if (model->model == NR_BURSTY) {
        bool starts_on =
            nr_uniform(&source->random) * (model->on_ms + model->off_ms) < model->on_ms;
        double pause_ms = starts_on ? 0 : nr_exponential(&source->random, model->off_ms);
        start_burst(model, source, source->nominal_ms + pause_ms);
    }
    add_jitter(model, source);
}

void wly_nr_traffic_reset(const struct whylate_nr *nr, struct nr_env *env, uint64_t random)
{
    double now_ms = (double)(nr_first_slot(nr) * nr->carrier.slot_ns) / 1e6;
    for (int ue = 0; ue < nr->ue_count; ue++) {
        for (int model = 0; model < nr->traffic_count; model++) {
            struct nr_source *source = &env->sources[ue * nr->traffic_count + model];
            source->random = nr_child_stream(nr_child_stream(random, ue), model);
            source->next_ms = INFINITY;
            if (applies_to(nr, model, ue)) {
                start_source(&nr->traffic[model], source, now_ms);
            }
        }
    }
}

static uint32_t draw_bytes(const struct whylate_nr *nr, const struct nr_traffic_config *model,
                           struct nr_source *source)
{
    const struct nr_list *sizes = &nr->scenario->msg_sizes;
    if (model->bytes != NR_UNSET) {
        return (uint32_t)model->bytes;
    }
    return (uint32_t)sizes->values[nr_uniform_below(&source->random, sizes->count)];
}

/* Merges the UE's sources in time order. A frame arrives at the first slot boundary after it is
 * made; a nanosecond's slack keeps a period such as 0.1 ms from drifting into the next slot. */
static void admit_sources(const struct whylate_nr *nr, struct nr_env *env, int ue)
{
    struct nr_source *sources = &env->sources[ue * nr->traffic_count];
    double end_slot = (double)(nr_first_slot(nr) + nr->carrier.slots_per_step);
    for (;;) {
        int earliest = 0;
        for (int model = 1; model < nr->traffic_count; model++) {
            earliest = sources[model].next_ms < sources[earliest].next_ms ? model : earliest;
        }
        double slot = ceil((sources[earliest].next_ms * 1e6 - 1) / (double)nr->carrier.slot_ns);
        if (slot >= end_slot) {
            return;
        }
        const struct nr_traffic_config *model = &nr->traffic[earliest];
        struct nr_frame frame = {
            .arrival_slot = (int64_t)slot,
            .bytes = draw_bytes(nr, model, &sources[earliest]),
            .deadline_ns = isnan(model->deadline_ms) ? NR_NEVER : llround(model->deadline_ms * 1e6),
        };
        wly_nr_enqueue(nr, env, &env->links[model->dir][ue], frame);
        advance(model, &sources[earliest]);
    }
}

/* Queues the coming step's frames, once however often it is called. */
void wly_nr_traffic_admit(const struct whylate_nr *nr, struct nr_env *env)
{
    if (env->admitted) {
        return;
    }
    env->admitted = true;
    int bytes = nr->scenario->message_bytes;
    struct nr_frame message = {
        .arrival_slot = nr_first_slot(nr), .bytes = (uint32_t)bytes, .deadline_ns = NR_NEVER};
    for (int direction = 0; bytes > 0 && direction < NR_DIRECTIONS; direction++) {
        for (int ue = 0; nr->carrier.active[direction] && ue < nr->info.ues; ue++) {
            wly_nr_enqueue(nr, env, &env->links[direction][ue], message);
        }
    }
    for (int ue = 0; nr->traffic_count > 0 && ue < nr->ue_count; ue++) {
        admit_sources(nr, env, ue);
    }
}
