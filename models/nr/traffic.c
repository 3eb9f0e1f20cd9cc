/* The frames that a scenario makes by itself, for its UEs and for the background. */
#include "model.h"

#include "base/error.h"

#include <string.h>

static void plan(struct whylate_nr *nr, const struct nr_traffic_config *model, int direction)
{
    if (nr->carrier.active[direction]) {
        nr->traffic[nr->traffic_count] = *model;
        nr->traffic[nr->traffic_count++].dir = direction;
    }
}

void wly_nr_traffic_plan(struct whylate_nr *nr)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    const struct nr_background_config *background = &scenario->background;
    for (int i = 0; i < scenario->traffic.count; i++) {
        plan(nr, &scenario->traffic.each[i], scenario->traffic.each[i].dir);
    }
    const struct nr_traffic_config load = {
        .model = NR_POISSON,
        .bytes = scenario->background_bytes,
        .rate_hz = scenario->background_kbps * 1000 / 8 / scenario->background_bytes,
        .deadline_ms = NAN,
        .max_msgs_per_step = NR_UNSET,
    };
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        if (scenario->background_ues > 0) {
            plan(nr, &load, direction);
        }
        const struct nr_traffic_list *models =
            direction == WHYLATE_NR_UL ? &background->traffic : &background->dl_traffic;
        for (int i = 0; background->n_background > 0 && i < models->count; i++) {
            plan(nr, &models->each[i], direction);
        }
    }
}

static bool applies_to(const struct whylate_nr *nr, int model, int ue)
{
    bool is_background_model = model >= nr->scenario->traffic.count;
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

/* The mean times for which a source is on and off. It is always on unless the second is above 0. */
struct gate {
    double on_ms, off_ms;
};

static struct gate gate_of(const struct nr_traffic_config *model)
{
    if (model->model != NR_BURSTY) {
        return (struct gate){model->on_ms, model->off_ms};
    }
    const double *seconds = model->on_off.count > 0 ? model->on_off.values : (const double[]){1, 1};
    return (struct gate){1000 * seconds[0], 1000 * seconds[1]};
}

static void switch_on(const struct nr_traffic_config *model, struct nr_source *source,
                      double now_ms)
{
    source->nominal_ms = now_ms;
    source->burst_end_ms = now_ms + nr_exponential(&source->random, gate_of(model).on_ms);
}

static void pause_until_on(const struct nr_traffic_config *model, struct nr_source *source)
{
    switch_on(model, source,
              source->burst_end_ms + nr_exponential(&source->random, gate_of(model).off_ms));
}

static double period_ms_of(const struct nr_traffic_config *model)
{
    return model->model == NR_VIDEO ? 1000 / model->fps : model->period_ms;
}

static void add_jitter(const struct nr_traffic_config *model, struct nr_source *source)
{
    double delayed_ms = source->nominal_ms + model->jitter_ms * nr_uniform(&source->random);
    source->next_ms = fmax(source->next_ms, delayed_ms);
}

/* A rare source may be on many times without a frame. Each such time is a turn of its own, so that
 * finding the next frame never runs far ahead of the clock. */
static void draw_next_burst(const struct nr_traffic_config *model, struct nr_source *source)
{
    if (source->is_turning) {
        pause_until_on(model, source);
    }
    source->nominal_ms += nr_exponential(&source->random, 1000 / model->rate_hz);
    source->is_turning = source->nominal_ms >= source->burst_end_ms;
    source->nominal_ms = fmin(source->nominal_ms, source->burst_end_ms);
    add_jitter(model, source);
}

static void advance(const struct nr_traffic_config *model, struct nr_source *source)
{
    if (model->model == NR_EVENT) {
        source->next_ms = INFINITY;
    } else if (model->model == NR_PERIODIC || model->model == NR_VIDEO) {
        source->nominal_ms += period_ms_of(model);
        if (source->nominal_ms >= source->burst_end_ms) {
            pause_until_on(model, source);
        }
        add_jitter(model, source);
    } else if (model->burst_size <= 1 || source->frames % model->burst_size == 0) {
        draw_next_burst(model, source);
    }
}

static void start_source(const struct nr_traffic_config *model, struct nr_source *source,
                         double now_ms)
{
    bool has_offset = !isnan(model->offset_ms);
    bool is_paced = model->model == NR_PERIODIC || model->model == NR_VIDEO;
    source->nominal_ms = now_ms + (has_offset ? model->offset_ms : 0);
    if (is_paced && (model->phase == NR_UNSET ? !has_offset : model->phase == NR_PHASE_RANDOM)) {
        source->nominal_ms += period_ms_of(model) * nr_uniform(&source->random);
    }
    source->next_ms = source->nominal_ms;
    source->burst_end_ms = INFINITY;
    struct gate gate = gate_of(model);
    if (gate.off_ms > 0) {
        bool starts_on = nr_uniform(&source->random) * (gate.on_ms + gate.off_ms) < gate.on_ms;
        double pause_ms = starts_on ? 0 : nr_exponential(&source->random, gate.off_ms);
        switch_on(model, source, source->nominal_ms + pause_ms);
    }
    if (is_paced) {
        add_jitter(model, source);
    } else {
        advance(model, source);
    }
}

static double now_ms(const struct whylate_nr *nr)
{
    return (double)(nr_first_slot(nr) * nr->carrier.slot_ns) / 1e6;
}

void wly_nr_traffic_reset(const struct whylate_nr *nr, struct nr_env *env, uint64_t random)
{
    for (int ue = 0; ue < nr->ue_count; ue++) {
        for (int model = 0; model < nr->traffic_count; model++) {
            struct nr_source *source = &env->sources[ue * nr->traffic_count + model];
            *source = (struct nr_source){
                .random = nr_child_stream(nr_child_stream(random, ue), model), .next_ms = INFINITY};
            if (applies_to(nr, model, ue)) {
                start_source(&nr->traffic[model], source, now_ms(nr));
            }
        }
    }
}

int whylate_nr_trigger(struct whylate_nr *nr, const char *name, const bool *mask,
                       struct whylate_error *error)
{
    bool is_known = false;
    for (int model = 0; model < nr->scenario->traffic.count; model++) {
        const char *trigger = nr->traffic[model].trigger;
        if (nr->traffic[model].model != NR_EVENT ||
            (name != NULL && (trigger == NULL || strcmp(trigger, name) != 0))) {
            continue;
        }
        is_known = true;
        for (int i = 0; i < nr->info.envs * nr->info.ues; i++) {
            int ue = i % nr->info.ues;
            if (mask[i] && applies_to(nr, model, ue)) {
                nr->envs[i / nr->info.ues].sources[ue * nr->traffic_count + model].next_ms =
                    now_ms(nr);
            }
        }
    }
    if (!is_known) {
        return wly_fail(error, "no traffic model waits for that trigger; add {model: event%s%s}",
                        name != NULL ? ", trigger: " : "", name != NULL ? name : "");
    }
    return 0;
}

static uint32_t video_bytes(const struct nr_traffic_config *model, int64_t index)
{
    double bytes = model->mean_frame_bytes;
    if (model->gop.count > 0) {
        const double *gop = model->gop.values;
        double mean_bytes = (gop[0] + (gop[2] - 1) * gop[1]) / gop[2];
        bytes = gop[index % (int64_t)gop[2] != 0] * (isnan(bytes) ? 1 : bytes / mean_bytes);
    }
    return (uint32_t)fmin(fmax(round(bytes), 1), NR_MAX_FRAME_BYTES);
}

static uint32_t draw_bytes(const struct whylate_nr *nr, const struct nr_traffic_config *model,
                           struct nr_source *source)
{
    const struct nr_list *sizes = &nr->scenario->msg_sizes;
    if (model->model == NR_VIDEO) {
        return video_bytes(model, source->frames);
    }
    if (model->bytes != NR_UNSET) {
        return (uint32_t)model->bytes;
    }
    return (uint32_t)sizes->values[nr_uniform_below(&source->random, sizes->count)];
}

/* When the source next makes a frame, unless it has made as many as one step may take. */
static double due_ms(const struct nr_traffic_config *model, const struct nr_source *source)
{
    return source->step_frames == model->max_msgs_per_step ? INFINITY : source->next_ms;
}

/* Merges the UE's sources in time order. A frame arrives with the slot in which it is made; a
 * nanosecond's slack keeps a period such as 0.1 ms from drifting into the slot before. */
static void admit_sources(const struct whylate_nr *nr, struct nr_env *env, int ue)
{
    struct nr_source *sources = &env->sources[ue * nr->traffic_count];
    double end_slot = (double)(nr_first_slot(nr) + nr->carrier.slots_per_step);
    for (int model = 0; model < nr->traffic_count; model++) {
        sources[model].step_frames = 0;
    }
    for (;;) {
        int earliest = 0;
        double earliest_ms = INFINITY;
        for (int model = 0; model < nr->traffic_count; model++) {
            if (due_ms(&nr->traffic[model], &sources[model]) < earliest_ms) {
                earliest = model;
                earliest_ms = sources[model].next_ms;
            }
        }
        double slot = floor((earliest_ms * 1e6 + 1) / (double)nr->carrier.slot_ns);
        if (slot >= end_slot) {
            return;
        }
        const struct nr_traffic_config *model = &nr->traffic[earliest];
        struct nr_source *source = &sources[earliest];
        if (!source->is_turning) {
            struct nr_frame frame = {
                .arrival_slot = nr_max((int64_t)slot, nr_first_slot(nr)),
                .bytes = draw_bytes(nr, model, source),
                .deadline_ns =
                    isnan(model->deadline_ms) ? NR_NEVER : llround(model->deadline_ms * 1e6),
                .tag = (uint64_t)nr_max(model->tag, 0),
                .priority = (uint8_t)model->priority,
                .source = (uint8_t)(earliest + 1),
            };
            wly_nr_enqueue(nr, env, &env->links[model->dir][ue], &frame);
            source->frames++;
            source->step_frames++;
        }
        advance(model, source);
    }
}

/* Queues the coming step's frames, once however often it is called. */
void wly_nr_traffic_admit(const struct whylate_nr *nr, struct nr_env *env)
{
    if (env->admitted) {
        return;
    }
    env->admitted = true;
    if (env->loops != NULL) {
        wly_nr_commands_begin_step(nr, env);
    }
    int bytes = nr->scenario->message_bytes;
    struct nr_frame message = {.arrival_slot = nr_first_slot(nr),
                               .bytes = (uint32_t)bytes,
                               .deadline_ns = NR_NEVER,
                               .size_class = wly_nr_size_class(nr, (uint32_t)bytes)};
    for (int direction = 0; bytes > 0 && direction < NR_DIRECTIONS; direction++) {
        for (int ue = 0; nr->carrier.active[direction] && ue < nr->info.ues; ue++) {
            wly_nr_enqueue(nr, env, &env->links[direction][ue], &message);
        }
    }
    for (int ue = 0; nr->traffic_count > 0 && ue < nr->ue_count; ue++) {
        admit_sources(nr, env, ue);
    }
}
