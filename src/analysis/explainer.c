/* The explainer: infers the shape, and passes the tracker's journeys to the tally and the
 * shortlist. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/diagnosis.h"
#include "analysis/shortlist.h"
#include "analysis/warm_up.h"
#include "base/error.h"
#include "base/units.h"
#include "stream/ahead.h"
#include "stream/reader.h"

/* Live, a closed journey lingers for this long, so that the view is not minutes behind. */
#define LIVE_LINGER_NS WLY_NS_PER_SECOND

struct whylate_explainer {
    struct whylate_reader *reader;
    struct whylate_explain_options options;
    struct wly_vocabulary vocabulary;
    struct wly_shape shape;
    struct wly_warm_up *warm_up; /* while a live reader's shape is being inferred */
    struct wly_timelines timelines;
    struct wly_tracker tracker;
    struct wly_builder builder;
    struct wly_tally tally;
    struct wly_diagnosis diagnosis;
    struct wly_shortlist shortlist;
    WLY_ARRAY(const char *) first_stages, end_stages;
};

static void take_journey(void *context, struct wly_node *root)
{
    struct whylate_explainer *explainer = context;
    const struct whylate_explain_options *options = &explainer->options;
    const struct whylate_journey *journey = wly_build_journey(&explainer->builder, root);
    if (!journey || journey->start_ns < options->since_ns ||
        (options->until_ns && journey->start_ns >= options->until_ns)) {
        return;
    }
    if (options->only_on_journey) {
        options->on_journey(journey, options->context);
        return;
    }
    wly_tally_add(&explainer->tally, journey,
                  explainer->builder.are_hops_numbered ? NULL : explainer->builder.hops.items);
    explainer->builder.are_hops_numbered = true;
    if (options->on_journey) {
        options->on_journey(journey, options->context);
    }
    wly_shortlist_consider(&explainer->shortlist);
}

static int refuse_stage(const struct whylate_explainer *explainer, const char *name,
                        struct whylate_error *error)
{
    const struct wly_names *stages = &explainer->vocabulary.stage_names;
    const char *path = whylate_reader_path(explainer->reader);
    const char *nearest =
        wly_nearest_name(name, (const char *const *)stages->texts.items, stages->texts.count);
    if (nearest) {
        return wly_fail(error, "%s has no stage '%s'; did you mean '%s'?", path, name, nearest);
    }
    char list[600] = "";
    for (size_t i = 0; i < stages->texts.count; i++) {
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "", stages->texts.items[i]);
    }
    return wly_fail(error, "%s has no stage '%s'; give one of its stages: %s", path, name,
                    *list ? list : "(it has none)");
}

static uint32_t given_stage(const struct whylate_explainer *explainer, const char *name)
{
    return name ? wly_vocabulary_find_stage(&explainer->vocabulary, name) : WLY_NO_STAGE;
}

static int check_given_stages(const struct whylate_explainer *explainer,
                              struct whylate_error *error)
{
    const struct whylate_explain_options *options = &explainer->options;
    if (options->from && explainer->shape.from == WLY_NO_STAGE) {
        return refuse_stage(explainer, options->from, error);
    }
    if (options->to && explainer->shape.to == WLY_NO_STAGE) {
        return refuse_stage(explainer, options->to, error);
    }
    return 0;
}

/* Without an inference, every stage has declared its place. */
static void set_shape(struct whylate_explainer *explainer, struct wly_inference *inference,
                      bool has_ended)
{
    struct wly_shape *shape = &explainer->shape;
    wly_shape_free(shape);
    explainer->builder.pattern.count = 0;
    shape->from = given_stage(explainer, explainer->options.from);
    shape->to = given_stage(explainer, explainer->options.to);
    shape->ids_repeat = true;
    (void)WLY_AT(&shape->stages, explainer->vocabulary.stages.count);
    if (inference) {
        wly_inference_conclude(inference, has_ended, shape);
    }
    wly_shape_complete(shape, &explainer->vocabulary);
}

static int infer_ahead(struct whylate_explainer *explainer, struct whylate_error *error)
{
    bool events_complete = wly_reader_catalog(explainer->reader)->events_complete;
    if (events_complete && !explainer->vocabulary.has_inferred_stage && !explainer->options.from &&
        !explainer->options.to) {
        set_shape(explainer, NULL, true);
        return 0;
    }
    struct wly_inference *inference =
        wly_inference_new(&explainer->vocabulary, explainer->options.from);
    struct whylate_batch batch;
    int result;
    while ((result = whylate_reader_next(explainer->reader, &batch, error)) > 0) {
        wly_vocabulary_update(&explainer->vocabulary);
        wly_inference_feed(inference, &batch);
        if (events_complete && wly_inference_is_settled(inference)) {
            break;
        }
    }
    wly_vocabulary_update(&explainer->vocabulary);
    set_shape(explainer, inference, result == 0);
    wly_inference_free(inference);
    if (result < 0 || check_given_stages(explainer, error) < 0) {
        return -1;
    }
    return whylate_reader_rewind(explainer->reader, error);
}

static const char *copy_if_given(const char *text)
{
    return text ? wly_copy_text(text) : NULL;
}

struct whylate_explainer *whylate_explainer_new(struct whylate_reader *reader,
                                                const struct whylate_explain_options *options,
                                                struct whylate_error *error)
{
    struct whylate_explainer *explainer = wly_allocate(1, sizeof *explainer);
    explainer->reader = reader;
    if (options) {
        explainer->options = *options;
        explainer->options.from = copy_if_given(options->from);
        explainer->options.to = copy_if_given(options->to);
        explainer->options.keep_id = copy_if_given(options->keep_id);
    }
    options = &explainer->options;
    wly_shortlist_init(&explainer->shortlist, options, &explainer->builder, &explainer->tally);
    wly_vocabulary_init(&explainer->vocabulary, reader);
    wly_tally_init(&explainer->tally, &explainer->vocabulary);
    explainer->timelines.vocabulary = &explainer->vocabulary;
    explainer->builder.tracker = &explainer->tracker;
    explainer->tracker = (struct wly_tracker){
        .vocabulary = &explainer->vocabulary,
        .shape = &explainer->shape,
        .timelines = &explainer->timelines,
        .with_causes = !options->without_causes,
        .is_live = whylate_reader_is_live(reader),
        .hand_on = take_journey,
        .context = explainer,
    };
    if (explainer->tracker.is_live) {
        explainer->warm_up = wly_warm_up_new(&explainer->vocabulary, options->from);
        set_shape(explainer, NULL, false);
    } else if (infer_ahead(explainer, error) < 0) {
        whylate_explainer_free(explainer);
        return NULL;
    }
    return explainer;
}

static void track(struct whylate_explainer *explainer, const struct whylate_batch *batch)
{
    if (explainer->shape.stages.count <= explainer->vocabulary.stages.count) {
        wly_shape_complete(&explainer->shape, &explainer->vocabulary);
        (void)WLY_AT(&explainer->shape.stages, explainer->vocabulary.stages.count);
    }
    wly_timelines_update(&explainer->timelines);
    wly_tracker_feed(&explainer->tracker, batch);
}

static void end_warm_up(struct whylate_explainer *explainer, bool has_ended)
{
    set_shape(explainer, wly_warm_up_inference(explainer->warm_up), has_ended);
    struct whylate_batch held = wly_warm_up_release(explainer->warm_up);
    track(explainer, &held);
}

int whylate_explainer_feed(struct whylate_explainer *explainer, const struct whylate_batch *batch,
                           struct whylate_error *error)
{
    (void)error;
    wly_vocabulary_update(&explainer->vocabulary);
    if (!explainer->warm_up || !wly_warm_up_hold(explainer->warm_up, batch)) {
        track(explainer, batch);
    } else if (wly_warm_up_is_ripe(explainer->warm_up, batch->frontier_ns)) {
        end_warm_up(explainer, false);
    }
    if (explainer->tracker.is_live && batch->frontier_ns > LIVE_LINGER_NS &&
        batch->frontier_ns != UINT64_MAX && !wly_warm_up_is_holding(explainer->warm_up)) {
        wly_tracker_flush(&explainer->tracker, batch->frontier_ns - LIVE_LINGER_NS);
        if (explainer->options.give_up_ns && batch->frontier_ns > explainer->options.give_up_ns) {
            wly_tracker_give_up(&explainer->tracker,
                                batch->frontier_ns - explainer->options.give_up_ns);
        }
    }
    return 0;
}

/* After loss they are to be expected, and the journeys around them are flagged. */
static void warn_of_stray_links(struct whylate_explainer *explainer)
{
    if (!explainer->builder.stray_links || explainer->tracker.gaps.count) {
        return;
    }
    char text[300];
    snprintf(text, sizeof text,
             "links tie ids that have no stage near the link's time (%" PRIu64 " in all), so a "
             "message may count as several. Check their ids and spaces; among stages with given "
             "times, use "
             "WHYLATE_LINK_AT",
             explainer->builder.stray_links);
    wly_catalog_warn(&explainer->reader->catalog, text);
}

int whylate_explainer_finish(struct whylate_explainer *explainer, struct whylate_error *error)
{
    wly_vocabulary_update(&explainer->vocabulary);
    if (explainer->warm_up && wly_warm_up_is_holding(explainer->warm_up)) {
        end_warm_up(explainer, true);
    }
    wly_tracker_finish(&explainer->tracker);
    warn_of_stray_links(explainer);
    whylate_explainer_summary(explainer);
    struct wly_shortlist *shortlist = &explainer->shortlist;
    wly_shortlist_finish(shortlist);
    if (explainer->options.diagnose) {
        wly_find_incidents(&explainer->diagnosis, &explainer->tally, &shortlist->slowest,
                           explainer->options.late_ns);
        wly_find_telling_fields(&explainer->diagnosis, &explainer->tally, &shortlist->slowest,
                                &shortlist->sample);
    }
    return check_given_stages(explainer, error);
}

static int feed_all(struct whylate_explainer *explainer, struct whylate_error *error)
{
    /* A user's callback may ask the reader anything. */
    struct wly_read_ahead *ahead =
        explainer->options.on_journey ? NULL : wly_read_ahead_start(explainer->reader);
    struct whylate_batch batch;
    int result;
    while ((result = ahead ? wly_read_ahead_next(ahead, &batch, error)
                           : whylate_reader_next(explainer->reader, &batch, error)) > 0) {
        explainer->tally.additions = ahead ? wly_read_ahead_additions(ahead) : NULL;
        whylate_explainer_feed(explainer, &batch, error);
    }
    explainer->tally.additions = NULL;
    wly_read_ahead_stop(ahead);
    return result;
}

/* Where ids repeat or records were lost, a late record may be another message's. And what a user's
 * callback has been given cannot be taken back. */
static bool may_join_stragglers(const struct whylate_explainer *explainer)
{
    const struct wly_tracker *tracker = &explainer->tracker;
    return !explainer->shape.ids_repeat && !tracker->gaps.count && !tracker->is_live &&
           !explainer->options.on_journey && !explainer->options.from;
}

/* Frees `first`, and returns the explainer of the second pass. */
static struct whylate_explainer *explain_again(struct whylate_explainer *first,
                                               struct whylate_error *error)
{
    struct whylate_explainer *second =
        whylate_reader_rewind(first->reader, error) == 0
            ? whylate_explainer_new(first->reader, &first->options, error)
            : NULL;
    if (second) {
        second->tracker.kept_open = first->tracker.stragglers.ids;
        first->tracker.stragglers.ids = (struct wly_map){0};
    }
    whylate_explainer_free(first);
    if (second && feed_all(second, error) < 0) {
        whylate_explainer_free(second);
        return NULL;
    }
    return second;
}

struct whylate_explainer *whylate_explain(struct whylate_reader *reader,
                                          const struct whylate_explain_options *options,
                                          struct whylate_error *error)
{
    struct whylate_explainer *explainer = whylate_explainer_new(reader, options, error);
    if (!explainer) {
        return NULL;
    }
    explainer->tracker.finds_stragglers = may_join_stragglers(explainer);
    int status = feed_all(explainer, error);
    if (status == 0 && may_join_stragglers(explainer)) {
        wly_tracker_finish(&explainer->tracker);
        if (explainer->tracker.stragglers.ids.count) {
            explainer = explain_again(explainer, error);
        }
    }
    if (!explainer || status < 0 || whylate_explainer_finish(explainer, error) < 0) {
        whylate_explainer_free(explainer);
        return NULL;
    }
    return explainer;
}

static void list_stages(struct whylate_explainer *explainer)
{
    const struct wly_shape *shape = &explainer->shape;
    explainer->first_stages.count = explainer->end_stages.count = 0;
    for (uint32_t stage = 0;
         stage < WLY_MIN(shape->stages.count, explainer->vocabulary.stages.count); stage++) {
        const char *name = explainer->vocabulary.stages.items[stage].name;
        bool is_end = wly_shape_completes(shape, WLY_NO_STAGE, stage);
        for (uint32_t kind = 0;
             shape->stages.items[stage].varies_by_kind && kind < shape->stages.count; kind++) {
            is_end |= wly_shape_completes(shape, kind, stage);
        }
        if (shape->stages.items[stage].start != WLY_STARTS_NEVER) {
            *WLY_APPEND(&explainer->first_stages) = name;
        }
        if (is_end) {
            *WLY_APPEND(&explainer->end_stages) = name;
        }
    }
    *WLY_APPEND(&explainer->first_stages) = NULL;
    *WLY_APPEND(&explainer->end_stages) = NULL;
    explainer->tally.summary.first_stages = explainer->first_stages.items;
    explainer->tally.summary.end_stages = explainer->end_stages.items;
}

const struct whylate_summary *whylate_explainer_summary(struct whylate_explainer *explainer)
{
    struct whylate_summary *summary = &explainer->tally.summary;
    wly_tally_summarise(&explainer->tally);
    list_stages(explainer);
    summary->evicted = explainer->tracker.evicted;
    summary->records = summary->lost = 0;
    for (uint32_t i = 0; i < whylate_reader_stream_count(explainer->reader); i++) {
        const struct whylate_stream_info *stream = whylate_reader_stream(explainer->reader, i);
        summary->records += stream->is_kernel ? 0 : stream->records;
        summary->lost += stream->is_kernel ? 0 : stream->lost;
    }
    return summary;
}

const struct whylate_journey *whylate_explainer_kept(const struct whylate_explainer *explainer,
                                                     size_t index)
{
    return wly_shortlist_asked_for(&explainer->shortlist, index);
}

const struct whylate_journey *whylate_explainer_typical(const struct whylate_explainer *explainer)
{
    return wly_shortlist_typical(&explainer->shortlist);
}

bool whylate_journey_is_late(const struct whylate_explainer *explainer,
                             const struct whylate_journey *journey)
{
    uint64_t late_ns = explainer->options.late_ns;
    return journey->total_ns >
           (late_ns ? late_ns : wly_late_threshold_ns(wly_tally_peers(&explainer->tally, journey)));
}

struct wly_tally *wly_explainer_tally(struct whylate_explainer *explainer)
{
    return &explainer->tally;
}

const char *whylate_cause_name(const struct whylate_explainer *explainer, uint32_t cause)
{
    const struct wly_names *causes = &explainer->vocabulary.causes;
    return cause < causes->texts.count ? causes->texts.items[cause] : NULL;
}

const char *whylate_status_name(enum whylate_status status)
{
    static const char *const names[] = {"complete", "dropped", "incomplete"};
    return (size_t)status < WLY_COUNT_OF(names) ? names[status] : NULL;
}

const char *whylate_journey_flag_name(unsigned bit)
{
    static const char *const names[] = {"lossy",   "skewed",    "ambiguous",
                                        "partial", "reordered", "clamped"};
    return bit < WLY_COUNT_OF(names) ? names[bit] : NULL;
}

void whylate_explainer_free(struct whylate_explainer *explainer)
{
    if (!explainer) {
        return;
    }
    wly_shortlist_free(&explainer->shortlist);
    free(explainer->diagnosis.incidents.items);
    free(explainer->diagnosis.findings.items);
    wly_names_free(&explainer->diagnosis.texts);
    wly_tally_free(&explainer->tally);
    wly_builder_free(&explainer->builder);
    wly_tracker_free(&explainer->tracker);
    wly_timelines_free(&explainer->timelines);
    wly_warm_up_free(explainer->warm_up);
    wly_shape_free(&explainer->shape);
    wly_vocabulary_free(&explainer->vocabulary);
    free(explainer->first_stages.items);
    free(explainer->end_stages.items);
    free((void *)explainer->options.from);
    free((void *)explainer->options.to);
    free((void *)explainer->options.keep_id);
    free(explainer);
}
