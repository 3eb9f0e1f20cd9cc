#include "analysis/period.h"

#include "analysis/explainer.h"
#include "format/clock.h"

/* The collector has no evidence of a shorter delay. */
#define SHORTEST_EXPLAINED_NS 600000U
#define MOST_EXPLAINED_PERIODS 16U

/* A program may well take less to shut down. The collector watches a loop for no longer. */
#define SHORTEST_STOP_NS (400 * WLY_NS_PER_MS)
#define LONGEST_EXPLAINED_STOP_NS (2 * WLY_NS_PER_SECOND)

/* A stretch of a thread's time, in the form that the second look takes. */
struct wly_gap_question {
    struct whylate_gap *gap;
    struct whylate_journey journey;
    struct whylate_hop hop;
    struct whylate_record from, to;
};

static struct wly_cycles *series_at(struct wly_periodic *periodic, uint32_t stage, uint32_t stream,
                                    uint64_t period_ns)
{
    uint64_t known = wly_map_get(&periodic->by_stage_and_stream, stage, stream);
    if (known > 1) {
        return periodic->series.items[known - 2];
    }
    struct wly_cycles *series = wly_allocate(1, sizeof *series);
    wly_cycles_init(series, stage, stream, period_ns);
    *WLY_APPEND(&periodic->series) = series;
    wly_map_put(&periodic->by_stage_and_stream, stage, stream, periodic->series.count + 1);
    return series;
}

/* NULL if the stage keeps no period there. */
static struct wly_cycles *series_of(struct wly_periodic *periodic, const struct wly_beats *beats,
                                    uint32_t stage, uint32_t stream)
{
    uint64_t known = wly_map_get(&periodic->by_stage_and_stream, stage, stream);
    if (known) {
        return known > 1 ? periodic->series.items[known - 2] : NULL;
    }
    const struct wly_beat *beat = beats->all.items;
    const struct wly_beat *end = beat + beats->all.count;
    while (beat < end &&
           (beat->stage != stage || (beat->stream != stream && beat->stream < WLY_EACH_STREAM))) {
        beat++;
    }
    if (beat == end || !beat->period_ns) {
        wly_map_put(&periodic->by_stage_and_stream, stage, stream, 1);
        return NULL;
    }
    uint32_t key = beat->stream == WLY_ALL_STREAMS ? WLY_ALL_STREAMS : stream;
    struct wly_cycles *series = series_at(periodic, stage, key, beat->period_ns);
    wly_map_put(&periodic->by_stage_and_stream, stage, stream,
                wly_map_get(&periodic->by_stage_and_stream, stage, key));
    return series;
}

static const struct wly_settling *settling_of(struct wly_periodic *periodic,
                                              const struct wly_engine *engine)
{
    struct wly_settling *settling = &periodic->settling;
    settling->reader = engine->reader;
    settling->losses = &engine->plan.rules.gaps;
    settling->shown = engine->plan.shown;
    settling->keep_id = engine->options.keep_id;
    settling->counts_from_due = engine->options.period_ns != 0;
    return settling;
}

void wly_periodic_feed(struct wly_periodic *periodic, const struct wly_engine *engine,
                       struct wly_window own, const struct whylate_batch *batch)
{
    const struct wly_settling *settling = settling_of(periodic, engine);
    const struct wly_beats *beats = &engine->plan.beats;
    const struct wly_term *terms = engine->vocabulary.terms.items;
    if (batch->count) {
        periodic->last_ns = WLY_MAX(periodic->last_ns, batch->records[batch->count - 1].time_ns);
    }
    uint64_t stages = 0; /* a bit for each, modulo 64 */
    for (size_t i = 0; i < beats->all.count; i++) {
        stages |= UINT64_C(1) << beats->all.items[i].stage % 64;
    }
    /* Without a branch, since threads' records mix at random. */
    WLY_RESERVE(&periodic->starts, batch->count);
    const struct whylate_record **starts = periodic->starts.items;
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        starts[count] = &batch->records[i];
        count += stages >> terms[batch->records[i].event].stage % 64 & 1;
    }
    struct wly_cycles *series = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct whylate_record *record = starts[i];
        if (!i || starts[i - 1]->event != record->event ||
            starts[i - 1]->stream != record->stream) {
            series = series_of(periodic, beats, terms[record->event].stage, record->stream);
        }
        if (series && wly_window_has(own, record->time_ns)) {
            wly_cycles_add(
                series, settling, own.since_ns,
                (struct wly_cycle){record->time_ns, record->id, record->stream, record->event});
        }
    }
}

void wly_periodic_add_journey(struct wly_periodic *periodic, const struct wly_engine *engine,
                              const struct wly_path *path)
{
    const struct wly_settling *settling = settling_of(periodic, engine);
    const struct wly_step *first = path->waypoints.count ? path->waypoints.items->step : NULL;
    struct wly_cycles *series =
        first && engine->plan.beats.all.count
            ? series_of(periodic, &engine->plan.beats, first->stage, first->record.stream)
            : NULL;
    if (series) {
        struct whylate_journey journey = path->journey;
        journey.id = first->record.id; /* with --from, that may be a branch's */
        wly_cycles_add_journey(series, settling, &journey);
    } else if (path->journey.status == WHYLATE_COMPLETE) {
        periodic->from_due = periodic->from_due ? periodic->from_due : whylate_histogram_new();
        whylate_histogram_add(periodic->from_due, path->journey.total_ns);
        if (settling->on_total) {
            settling->on_total(settling->context, path->journey.id, path->journey.start_ns, 0,
                               path->journey.total_ns);
        }
    }
}

void wly_periodic_pack(struct wly_pack *pack, struct wly_periodic *periodic)
{
    for (size_t i = 0, count = wly_pack_count(pack, periodic->series.count); i < count; i++) {
        struct wly_cycles *series = pack->is_unpacking ? NULL : periodic->series.items[i];
        struct wly_beat beat =
            series ? (struct wly_beat){series->stage, series->stream, series->period_ns}
                   : (struct wly_beat){0};
        WLY_PACK(pack, &beat);
        wly_cycles_pack(pack, series ? series
                                     : series_at(periodic, beat.stage, beat.stream,
                                                 WLY_MAX(beat.period_ns, 1)));
    }
    uint64_t last_ns = periodic->last_ns;
    WLY_PACK(pack, &last_ns);
    periodic->last_ns = WLY_MAX(periodic->last_ns, last_ns);
    if (wly_pack_count(pack, periodic->from_due != NULL)) {
        periodic->from_due = periodic->from_due ? periodic->from_due : whylate_histogram_new();
        wly_pack_histogram(pack, periodic->from_due);
    }
}

void wly_periodic_merge(struct wly_periodic *into, struct wly_periodic *from)
{
    struct wly_pack pack = {0};
    wly_periodic_pack(&pack, from);
    struct wly_pack packed = wly_unpacker_of(pack.bytes.items, pack.bytes.count);
    wly_periodic_pack(&packed, into);
    free(pack.bytes.items);
}

static struct whylate_gap gap_of(const struct wly_late_cycle *gap,
                                 const struct wly_late_cycle *late)
{
    return (struct whylate_gap){.id = gap->cycle.id,
                                .stream = gap->cycle.stream,
                                .start_ns = gap->previous_ns,
                                .end_ns = gap->cycle.start_ns,
                                .missed = gap->missed,
                                .late_id = late->cycle.id,
                                .late_ns = late->late_ns,
                                .skips_ids = gap->skips_ids};
}

/* The part of the gap that matters is that after the cycle was due. */
static void ask(struct whylate_explainer *explainer, struct whylate_gap *gap,
                const struct wly_late_cycle *late)
{
    uint64_t since_ns = WLY_MAX(gap->end_ns - late->late_ns, gap->start_ns);
    if (gap->end_ns - since_ns < SHORTEST_EXPLAINED_NS && !gap->missed) {
        return;
    }
    struct wly_gap_question *question = wly_allocate(1, sizeof *question);
    question->gap = gap;
    question->to = (struct whylate_record){
        .time_ns = gap->end_ns, .id = gap->id, .event = late->cycle.event, .stream = gap->stream};
    question->from = question->to;
    question->from.time_ns = since_ns;
    question->hop = (struct whylate_hop){
        .from_record = &question->from, .to_record = &question->to, .ns = gap->end_ns - since_ns};
    question->journey.verdict = (struct whylate_verdict){
        .hop = &question->hop, .excess_ns = question->hop.ns, .cause = WHYLATE_CAUSE_UNKNOWN};
    *WLY_APPEND(&explainer->yield.periodic.questions) = question;
    wly_second_look_ask_of_stretch(&explainer->second_look, &question->journey);
}

static bool is_mostly_near(const struct wly_cycles *series)
{
    return series->near_count && series->near_count * 2 + series->hurried_count >=
                                     whylate_histogram_count(series->jitter);
}

/* A sample may mislead: the rate may change after it, or be steady only within bursts. */
static bool has_kept_its_period(const struct wly_cycles *series)
{
    return is_mostly_near(series) && (series->missed - series->gaps.items->missed) * 2 <=
                                         whylate_histogram_count(series->jitter);
}

/* The time after the last cycle, if the input goes on for far longer than a period. */
static const struct whylate_gap *stop_of(struct whylate_explainer *explainer,
                                         const struct wly_cycles *series, bool may_ask)
{
    const struct wly_yield *yield = &explainer->yield;
    const struct wly_plan *plan = &explainer->engine.plan;
    uint64_t end_ns = yield->ends_backdated ? yield->last_ns : yield->periodic.last_ns;
    uint64_t ns = end_ns - WLY_MIN(end_ns, series->last.start_ns);
    if (ns / 3 < series->period_ns || ns - series->period_ns < SHORTEST_STOP_NS ||
        !wly_window_has(plan->shown, series->last.start_ns) ||
        wly_gaps_touch(&plan->rules.gaps, series->last.start_ns, end_ns)) {
        return NULL;
    }
    struct wly_late_cycle late = {.cycle = series->last,
                                  .previous_ns = series->last.start_ns,
                                  .late_ns = ns - series->period_ns};
    late.cycle.start_ns = end_ns;
    struct whylate_gap *stop = wly_summary_block(&explainer->summary, 1, sizeof *stop);
    *stop = gap_of(&late, &late);
    if (may_ask) {
        late.late_ns = WLY_MIN(late.late_ns, LONGEST_EXPLAINED_STOP_NS);
        stop->end_ns = stop->start_ns + series->period_ns + late.late_ns;
        ask(explainer, stop, &late);
        stop->end_ns = end_ns;
    }
    return stop;
}

static struct whylate_period period_of(struct whylate_explainer *explainer,
                                       const struct wly_cycles *series, bool may_ask)
{
    const struct wly_engine *engine = &explainer->engine;
    uint64_t measured_ns = series->period_ns;
    if (is_mostly_near(series) && series->calm_count) {
        measured_ns = series->calm_sum_ns / series->calm_count;
    } else if (engine->options.period_ns) {
        measured_ns = whylate_histogram_quantile(series->intervals, 0.5);
    }
    struct whylate_gap *gaps = wly_summary_block(
        &explainer->summary, series->gaps.count + series->asked_for.count / 2, sizeof *gaps);
    struct whylate_period period = {
        .first_stage = engine->vocabulary.stages.items[series->stage].name,
        .role = series->stream == WLY_ALL_STREAMS
                    ? NULL
                    : whylate_reader_stream(engine->reader, series->stream)->role,
        .given_ns = engine->options.period_ns,
        .period_ns = measured_ns,
        .cycles = series->cycles,
        .missed = series->missed,
        .jitter = wly_distribution_of(series->jitter),
        .lateness = wly_distribution_of(series->lateness),
        .from_due = wly_distribution_of(series->from_due),
        .gaps = gaps,
        .stop = engine->options.period_ns ? stop_of(explainer, series, may_ask) : NULL};
    /* Besides the longest, only those in which a cycle was missed are worth listing. */
    for (const struct wly_late_cycle *gap = series->gaps.items;
         period.gap_count < series->gaps.count && (!period.gap_count || gap->missed); gap++) {
        gaps[period.gap_count] = gap_of(gap, gap);
        if (may_ask && !engine->options.keep_id) {
            ask(explainer, &gaps[period.gap_count], gap);
        }
        period.gap_count++;
    }
    period.asked_for = gaps += period.gap_count;
    for (; period.asked_for_count < series->asked_for.count / 2; period.asked_for_count++) {
        const struct wly_late_cycle *pair = &series->asked_for.items[2 * period.asked_for_count];
        gaps[period.asked_for_count] = gap_of(pair, pair + 1);
        ask(explainer, &gaps[period.asked_for_count], pair);
    }
    return period;
}

static int latest_first(const void *left, const void *right)
{
    const struct wly_cycles *a = *(struct wly_cycles *const *)left;
    const struct wly_cycles *b = *(struct wly_cycles *const *)right;
    int order = WLY_COMPARE(whylate_histogram_max(b->lateness), whylate_histogram_max(a->lateness));
    order = order ? order : WLY_COMPARE(a->stage, b->stage);
    return order ? order : WLY_COMPARE(a->stream, b->stream);
}

void wly_periodic_conclude(struct whylate_explainer *explainer)
{
    struct wly_periodic *periodic = &explainer->yield.periodic;
    const struct whylate_explain_options *options = &explainer->engine.options;
    for (size_t i = 0; i < periodic->series.count; i++) {
        wly_cycles_finish(periodic->series.items[i], settling_of(periodic, &explainer->engine));
    }
    wly_map_free(&periodic->by_stage_and_stream);
    if (periodic->series.count) {
        qsort(periodic->series.items, periodic->series.count, sizeof(struct wly_cycles *),
              latest_first);
    }
    if (options->period_ns && !periodic->from_due) {
        periodic->from_due = whylate_histogram_new();
    }
    for (size_t i = 0; i < periodic->series.count; i++) {
        const struct wly_cycles *series = periodic->series.items[i];
        if (options->period_ns) {
            whylate_histogram_merge(periodic->from_due, series->from_due);
        }
        if (options->period_ns ? series->gaps.count : has_kept_its_period(series)) {
            bool may_ask =
                !options->only_on_journey && periodic->found.count < MOST_EXPLAINED_PERIODS;
            struct whylate_period period = period_of(explainer, series, may_ask);
            *WLY_APPEND(&periodic->found) = period;
        }
    }
    struct whylate_summary *summary = &explainer->summary.public;
    summary->periods = periodic->found.items;
    summary->period_count = periodic->found.count;
    if (options->period_ns) {
        summary->from_due = wly_distribution_of(periodic->from_due);
    }
}

void wly_periodic_take_answers(struct wly_periodic *periodic)
{
    for (size_t i = 0; i < periodic->questions.count; i++) {
        struct wly_gap_question *question = periodic->questions.items[i];
        question->gap->chain = question->journey.chain;
        question->gap->chain_count = question->journey.chain_count;
    }
}

void wly_periodic_free(struct wly_periodic *periodic)
{
    for (size_t i = 0; i < periodic->series.count; i++) {
        wly_cycles_free(periodic->series.items[i]);
        free(periodic->series.items[i]);
    }
    for (size_t i = 0; i < periodic->questions.count; i++) {
        free(periodic->questions.items[i]);
    }
    free(periodic->series.items);
    free(periodic->starts.items);
    free(periodic->found.items);
    free(periodic->questions.items);
    wly_map_free(&periodic->by_stage_and_stream);
    whylate_histogram_free(periodic->from_due);
}
