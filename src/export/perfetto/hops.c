/* Journeys in a Perfetto trace: a slice for each hop, arrows between them, and their latency. */
#include "export/perfetto/scene.h"
#include "export/tables/columns.h"

#define MAX_CAUSES (WLY_TRACE_MAX_ARGUMENTS - WLY_KEY_COUNT)

static uint32_t name_of_hop(struct wly_scene *scene, const char *from, const char *to)
{
    uint64_t name = wly_map_get(&scene->hop_names, (uintptr_t)from, (uintptr_t)to);
    if (!name) {
        char *text = wly_format_text("%s → %s", from, to);
        name = wly_trace_intern(&scene->trace, text);
        wly_map_put(&scene->hop_names, (uintptr_t)from, (uintptr_t)to, name);
        free(text);
    }
    return (uint32_t)name;
}

static uint32_t key_of_cause(struct wly_scene *scene, const struct whylate_explainer *explainer,
                             uint32_t cause)
{
    uint32_t *key = WLY_AT(&scene->cause_keys, cause);
    if (!*key) {
        char *text = wly_format_text("%s_ns", whylate_cause_name(explainer, cause));
        *key = wly_trace_intern(&scene->trace, text);
        free(text);
    }
    return *key;
}

WLY_ENCODER_INLINE void put_text(const struct wly_scene *scene, struct wly_trace_event *event,
                                 enum wly_scene_key key, const char *text)
{
    wly_trace_text(event, scene->keys[key], text, strlen(text));
}

/* Status and flags only where there is something to say. */
WLY_ENCODER_INLINE void put_identity(const struct wly_scene *scene, struct wly_trace_event *event,
                                     const struct whylate_journey *journey)
{
    wly_scene_put_id(scene, event, scene->keys[WLY_KEY_ID], journey->id);
    if (journey->status != WHYLATE_COMPLETE) {
        put_text(scene, event, WLY_KEY_STATUS, whylate_status_name(journey->status));
    }
    if (journey->flags) {
        struct wly_flag_words words =
            wly_flag_words(journey->flags, WHYLATE_JOURNEY_FLAG_COUNT, whylate_journey_flag_name);
        put_text(scene, event, WLY_KEY_FLAGS, words.text);
    }
}

static void add_hop(struct wly_scene *scene, const struct whylate_explainer *explainer,
                    const struct whylate_journey *journey, size_t index, uint64_t start_ns)
{
    const struct whylate_hop *hop = &journey->hops[index];
    uint32_t name = name_of_hop(scene, hop->from, hop->to);
    uint64_t track =
        wly_tracks_lane(&scene->tracks, hop->to_record->stream, name, start_ns, start_ns + hop->ns);
    struct wly_trace_event event = wly_scene_begin_on(scene, track, start_ns, WLY_SLICE_BEGIN);
    wly_trace_name(&event, name);
    if (journey->hop_count > 1 || journey->side_hop_count) {
        wly_trace_flow(&event, scene->flow_count, index + 1 == journey->hop_count);
    }
    put_identity(scene, &event, journey);
    for (uint32_t i = 0; i < WLY_MIN(hop->cause_count, MAX_CAUSES); i++) {
        wly_trace_u64(&event, key_of_cause(scene, explainer, hop->causes[i].cause),
                      hop->causes[i].ns);
    }
    if (hop->evidence && hop->evidence->has_backlog) {
        wly_scene_put_id(scene, &event, scene->keys[WLY_KEY_BEHIND], hop->evidence->backlog.id);
    }
    if (scene->has_verdicts) {
        wly_trace_u64(&event, scene->keys[WLY_KEY_TYPICAL], hop->typical_ns);
    }
    wly_trace_end(&event);
    wly_scene_end_slice(scene, track, start_ns + hop->ns);
}

/* Begins a flow at a stage where a branch leaves. A slice for each arrow keeps packets small. */
static void add_fork(struct wly_scene *scene, const struct whylate_journey *journey,
                     const struct whylate_record *record, uint64_t flow)
{
    uint32_t name = wly_trace_intern(&scene->trace, "branch begins");
    uint64_t track =
        wly_tracks_lane(&scene->tracks, record->stream, name, record->time_ns, record->time_ns);
    struct wly_trace_event event = wly_scene_begin_on(scene, track, record->time_ns, WLY_INSTANT);
    wly_trace_name(&event, name);
    wly_trace_flow(&event, flow, false);
    put_identity(scene, &event, journey);
    wly_trace_end(&event);
}

static void add_side_hops(struct wly_scene *scene, const struct whylate_journey *journey)
{
    WLY_RESERVE(&scene->open_flows, journey->record_count);
    uint64_t *open_flows =
        memset(scene->open_flows.items, 0, journey->record_count * sizeof *open_flows);
    for (size_t i = 0; i < journey->side_hop_count; i++) {
        struct whylate_side_hop hop = journey->side_hops[i];
        const struct whylate_record *from = journey->records[hop.from];
        const struct whylate_record *to = journey->records[hop.to];
        if (to->time_ns > journey->start_ns + journey->total_ns) {
            continue;
        }
        uint64_t flow = open_flows[hop.from];
        if (!flow) {
            flow = ++scene->flow_count;
            add_fork(scene, journey, from, flow);
        }
        open_flows[hop.from] = 0;
        open_flows[hop.to] = flow;
        uint32_t name = name_of_hop(scene, whylate_reader_event(scene->reader, from->event)->name,
                                    whylate_reader_event(scene->reader, to->event)->name);
        uint64_t track =
            wly_tracks_lane(&scene->tracks, to->stream, name, from->time_ns, to->time_ns);
        struct wly_trace_event event =
            wly_scene_begin_on(scene, track, from->time_ns, WLY_SLICE_BEGIN);
        wly_trace_name(&event, name);
        wly_trace_flow(&event, flow, false);
        put_identity(scene, &event, journey);
        put_text(scene, &event, WLY_KEY_PATH, "side");
        wly_trace_end(&event);
        wly_scene_end_slice(scene, track, to->time_ns);
    }
}

static void add_latency(struct wly_scene *scene, const struct whylate_journey *journey)
{
    uintptr_t first = (uintptr_t)journey->first_stage;
    uintptr_t last = (uintptr_t)journey->last_stage;
    uint64_t track = wly_map_get(&scene->latency_tracks, first, last);
    if (!track) {
        char *name = wly_format_text("latency %s → %s", journey->first_stage, journey->last_stage);
        struct wly_track counter = {.name = name, .is_counter = true, .unit = "ns"};
        track = wly_tracks_add(&scene->tracks, WLY_NO_STREAM, counter);
        wly_map_put(&scene->latency_tracks, first, last, track);
        free(name);
    }
    struct wly_trace_event event =
        wly_scene_begin_on(scene, track, journey->start_ns + journey->total_ns, WLY_COUNTER);
    wly_trace_counter(&event, journey->total_ns, false);
    wly_trace_end(&event);
}

/* One slice for the whole of a chosen journey, which says why it was late. */
static void add_verdict(struct wly_scene *scene, const struct whylate_explainer *explainer,
                        const struct whylate_journey *journey)
{
    const struct whylate_verdict *verdict = &journey->verdict;
    struct wly_trace *trace = &scene->trace;
    uint64_t end_ns = journey->start_ns + journey->total_ns;
    uint64_t track =
        wly_tracks_lane(&scene->tracks, WLY_NO_STREAM, wly_trace_intern(trace, "journeys"),
                        journey->start_ns, end_ns);
    char digits[WHYLATE_ID_TEXT_BYTES];
    char *name =
        wly_format_text("message %s", whylate_reader_id_text(scene->reader, journey->id, digits));
    struct wly_trace_event event =
        wly_scene_begin_on(scene, track, journey->start_ns, WLY_SLICE_BEGIN);
    wly_trace_name(&event, wly_trace_intern(trace, name));
    put_identity(scene, &event, journey);
    wly_trace_u64(&event, scene->keys[WLY_KEY_TYPICAL], journey->typical_ns);
    if (verdict->hop) {
        uint32_t hop = name_of_hop(scene, verdict->from, verdict->to);
        put_text(scene, &event, WLY_KEY_LATE_IN, trace->names.texts.items[hop - 1]);
        put_text(scene, &event, WLY_KEY_CAUSE, whylate_cause_name(explainer, verdict->cause));
        wly_trace_u64(&event, scene->keys[WLY_KEY_EXCESS], verdict->excess_ns);
    }
    wly_trace_end(&event);
    wly_scene_end_slice(scene, track, end_ns);
    free(name);
}

int wly_scene_add_journey(struct wly_scene *scene, const struct whylate_explainer *explainer,
                          const struct whylate_journey *journey, struct whylate_error *error)
{
    uint64_t time_ns = journey->start_ns;
    if (!wly_scene_holds(scene, time_ns)) {
        return wly_scene_refuse_time(scene, time_ns, error);
    }
    if (!wly_scene_holds(scene, time_ns + journey->total_ns)) {
        return wly_scene_refuse_time(scene, time_ns + journey->total_ns, error);
    }
    scene->flow_count++;
    wly_scene_go_to(scene, time_ns);
    if (journey->side_hop_count && journey->hop_count) {
        add_fork(scene, journey, journey->hops->from_record, scene->flow_count);
    }
    for (size_t i = 0; i < journey->hop_count; i++) {
        add_hop(scene, explainer, journey, i, time_ns);
        time_ns += journey->hops[i].ns;
    }
    if (journey->side_hop_count) {
        add_side_hops(scene, journey);
    }
    if (scene->has_verdicts) {
        add_verdict(scene, explainer, journey);
        wly_scene_add_chain(scene, explainer, journey);
    } else if (journey->status == WHYLATE_COMPLETE && journey->hop_count) {
        add_latency(scene, journey);
    }
    return 0;
}

void wly_scene_add_incidents(struct wly_scene *scene, struct whylate_explainer *explainer)
{
    const struct whylate_summary *summary = whylate_explainer_summary(explainer);
    for (size_t i = 0; i < summary->incident_count; i++) {
        const struct whylate_journey *worst = summary->incidents[i].slowest;
        wly_scene_go_to(scene, worst->start_ns);
        add_verdict(scene, explainer, worst);
        wly_scene_add_chain(scene, explainer, worst);
    }
}
