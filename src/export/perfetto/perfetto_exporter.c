/* A Perfetto trace of all of an input, of a window, or of chosen journeys. */
#include "base/error.h"
#include "base/units.h"
#include "export/perfetto/scene.h"
#include "export/scope.h"

struct perfetto {
    struct wly_export export;
    struct wly_scope scope;
    struct wly_output *output;
    struct wly_scene scene;
};

static int add_records(void *state, const struct whylate_record *records, size_t count,
                       struct whylate_error *error)
{
    struct perfetto *perfetto = state;
    return wly_scene_add_records(&perfetto->scene, records, count, error);
}

static int add_journey(void *state, const struct whylate_journey *journey,
                       struct whylate_error *error)
{
    struct perfetto *perfetto = state;
    return wly_scene_add_journey(&perfetto->scene, perfetto->scope.explainer, journey, error);
}

/* A simulation's hops are often shorter than the nanosecond that a viewer can show. */
static bool draws_hops(const struct perfetto *perfetto, const struct whylate_record *first)
{
    const struct wly_export *export = &perfetto->export;
    const struct wly_scope *scope = &perfetto->scope;
    const char *layout = wly_export_setting(export, "layout");
    if (layout) {
        return strcmp(layout, "journeys") == 0;
    }
    if (wly_scope_chooses(scope) || scope->options.from || scope->options.to) {
        return true;
    }
    return !wly_scope_filter_flag(scope) &&
           !whylate_reader_stream(scope->reader, first->stream)->clock;
}

static int start(void *state, const struct whylate_record *first, struct whylate_error *error)
{
    (void)error;
    struct perfetto *perfetto = state;
    struct wly_scene *scene = &perfetto->scene;
    scene->flows_follow_ids = !draws_hops(perfetto, first);
    scene->has_verdicts = wly_scope_chooses(&perfetto->scope);
    scene->origin_ns = wly_export_setting(&perfetto->export, "from-zero") ? first->time_ns : 0;
    perfetto->scope.calls.journey = scene->flows_follow_ids ? NULL : add_journey;
    perfetto->scope.options.with_side_hops = !scene->flows_follow_ids;
    perfetto->scope.options.diagnose = !scene->flows_follow_ids && !scene->has_verdicts &&
                                       !perfetto->scope.options.without_causes &&
                                       !whylate_reader_is_live(perfetto->scope.reader);
    return 0;
}

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    struct perfetto *perfetto = state;
    struct wly_export *export = &perfetto->export;
    const char *layout = wly_export_setting(export, "layout");
    if (layout && strcmp(layout, "journeys") != 0 && strcmp(layout, "records") != 0) {
        return wly_fail(error, "there is no layout '%s'; choose journeys or records", layout);
    }
    uint64_t checkpoint_events = WLY_TRACE_CHECKPOINT_EVENTS;
    const char *checkpoint = wly_export_setting(export, "checkpoint");
    if (checkpoint && (!wly_parse_u64(checkpoint, &checkpoint_events) || !checkpoint_events)) {
        return wly_fail(error, "--checkpoint takes a number of events, not '%s'", checkpoint);
    }
    /* Of a running program, what has been written must outlive a crash. */
    perfetto->output = whylate_reader_is_live(reader) ? wly_output_open_growing(export->path, error)
                                                      : wly_output_open(export->path, error);
    if (!perfetto->output) {
        return -1;
    }
    wly_scene_init(&perfetto->scene, reader, perfetto->output,
                   !wly_export_setting(export, "no-compression"), checkpoint_events);
    perfetto->scene.counters = wly_export_setting(export, "counters");
    perfetto->scope.calls = (struct wly_scope_calls){.start = start, .records = add_records};
    perfetto->scope.shows_loss = true;
    return wly_scope_begin(&perfetto->scope, export, reader, error);
}

static int take_batch(void *state, const struct whylate_batch *batch, struct whylate_error *error)
{
    struct perfetto *perfetto = state;
    if (wly_scope_feed(&perfetto->scope, batch, error) < 0) {
        return -1;
    }
    if (whylate_reader_is_live(perfetto->scope.reader) && wly_export_flush_is_due(state)) {
        wly_trace_flush(&perfetto->scene.trace);
    }
    return wly_output_check(perfetto->output, error);
}

static int finish(void *state, struct whylate_error *error)
{
    struct perfetto *perfetto = state;
    struct wly_scene *scene = &perfetto->scene;
    if (wly_scope_finish(&perfetto->scope, error) < 0) {
        return -1;
    }
    if (perfetto->scope.options.diagnose) {
        wly_scene_add_incidents(scene, perfetto->scope.explainer);
    }
    if (scene->counters && !scene->plots_a_field && perfetto->scope.has_handed_on) {
        wly_export_warn(&perfetto->export,
                        "--counters matched no numeric field; name one as EVENT.FIELD");
    }
    if (scene->left_counters_out) {
        wly_export_warn(&perfetto->export, "it holds only the first %d counter tracks; plot fewer",
                        WLY_MAX_COUNTER_TRACKS);
    }
    if (scene->tracks.track_count == 0) {
        /* Perfetto refuses a file without a packet. */
        wly_tracks_add(&scene->tracks, WLY_NO_STREAM, (struct wly_track){.name = "no records"});
    }
    wly_trace_flush(&scene->trace);
    struct wly_output *output = perfetto->output;
    perfetto->output = NULL;
    return wly_output_commit(output, error);
}

static void release(void *state)
{
    struct perfetto *perfetto = state;
    wly_scope_free(&perfetto->scope);
    wly_scene_free(&perfetto->scene);
    wly_output_discard(perfetto->output);
}

const struct wly_exporter wly_exporter_perfetto = {
    .name = "perfetto",
    .is_binary = true,
    .endings = ".pftrace .perfetto-trace .perfetto",
    .flags = WLY_SCOPE_FLAGS " layout counters from-zero checkpoint no-compression",
    .state_bytes = sizeof(struct perfetto),
    .calls = {.begin = begin, .batch = take_batch, .finish = finish, .free = release},
};
