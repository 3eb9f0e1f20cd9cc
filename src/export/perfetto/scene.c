/* Records in a Perfetto trace: instants, their arrows, counters, and threads off their CPU. */
#include "export/perfetto/scene.h"

#include <inttypes.h>

#include "base/error.h"
#include "export/tables/columns.h"
#include "format/evidence.h"
#include "format/pattern.h"

#define MAX_LEFT_OPEN 64 /* activities that one end looks past */

_Static_assert(WHYLATE_MAX_FIELDS + WLY_KEY_COUNT <= WLY_TRACE_MAX_ARGUMENTS, "room in a packet");

static const char *const key_names[WLY_KEY_COUNT] = {
    "id",     "flags",      "domain_id", "local_cycle", "phase",     "ordinal", "status",
    "behind", "typical_ns", "late_in",   "cause",       "excess_ns", "path"};

void wly_scene_init(struct wly_scene *scene, const struct whylate_reader *reader,
                    struct wly_output *output, bool compress, uint64_t checkpoint_events)
{
    scene->reader = scene->tracks.reader = reader;
    scene->tracks.trace = &scene->trace;
    for (size_t i = 0; i < WLY_SHARED_SEQUENCES; i++) {
        scene->shared[i].id = ++scene->tracks.sequence_count;
    }
    wly_trace_init(&scene->trace, output, compress, checkpoint_events);
    for (size_t i = 0; i < WLY_KEY_COUNT; i++) {
        scene->keys[i] = wly_trace_intern(&scene->trace, key_names[i]);
    }
}

void wly_scene_free(struct wly_scene *scene)
{
    wly_trace_free(&scene->trace);
    wly_tracks_free(&scene->tracks);
    for (size_t i = 0; i < WLY_SHARED_SEQUENCES; i++) {
        free(scene->shared[i].sent.items);
    }
    free(scene->events.items);
    for (size_t i = 0; i < scene->threads.count; i++) {
        free(scene->threads.items[i].activities.items);
    }
    free(scene->threads.items);
    free(scene->notes.by_event.items);
    free(scene->open_flows.items);
    free(scene->cause_keys.items);
    wly_map_free(&scene->counter_tracks);
    wly_map_free(&scene->hop_names);
    wly_map_free(&scene->latency_tracks);
}

int wly_scene_refuse_time(const struct wly_scene *scene, uint64_t time_ns,
                          struct whylate_error *error)
{
    const char *path = wly_output_path(scene->trace.output);
    if (time_ns < scene->origin_ns) {
        return wly_fail(error,
                        "%s: a record at %" PRIu64 " ns came late, and is before the first; give "
                        "a longer --window",
                        path, time_ns);
    }
    return wly_fail(error,
                    "%s: Perfetto cannot hold the time %" PRIu64 " ns, which is past 2^63; %s",
                    path, time_ns, scene->origin_ns ? "add --until" : "add --from-zero");
}

/* Flow ids are one space for the whole trace, so each id space and generation is moved far off. */
static uint64_t salt_of(struct wly_scene *scene, const char *space)
{
    return wly_trace_intern(&scene->trace, space) * 0x9E3779B97F4A7C15U;
}

static uint64_t flow_of(uint64_t id, uint64_t salt, uint64_t generation)
{
    return id + salt + generation * 0xD6E8FEB86659FD93U;
}

/* A field that is called as one of our own arguments would hide it. */
static uint32_t key_of_field(struct wly_scene *scene, const char *name)
{
    uint32_t key = wly_trace_intern(&scene->trace, name);
    if (key <= scene->keys[WLY_KEY_ORDINAL]) {
        char *other = wly_format_text("%s_field", name);
        key = wly_trace_intern(&scene->trace, other);
        free(other);
    }
    return key;
}

static void meet_event(struct wly_scene *scene, struct wly_scene_event *drawn, uint32_t number)
{
    const struct whylate_event *event = whylate_reader_event(scene->reader, number);
    *drawn = (struct wly_scene_event){
        .event = event,
        .name = wly_trace_intern(&scene->trace, event->name),
        .space_salt = salt_of(scene, event->space),
        .child_salt = salt_of(scene, event->child_space),
        .child_generation = whylate_event_find_field(event, "child_generation"),
    };
    const struct wly_note *note = wly_note_of(&scene->notes, scene->reader, number);
    if (note->sort == WLY_NOTE_ACTIVITY_BEGINS || note->sort == WLY_NOTE_ACTIVITY_ENDS) {
        char *name = wly_format_text("%.*s", (int)note->activity_length, note->activity);
        drawn->activity = wly_trace_intern(&scene->trace, name);
        drawn->ends_activity = note->sort == WLY_NOTE_ACTIVITY_ENDS;
        free(name);
    }
    for (uint32_t i = 0; i < event->field_count; i++) {
        drawn->keys[i] = key_of_field(scene, event->fields[i].name);
        char *name = wly_format_text("%s.%s", event->name, event->fields[i].name);
        if (scene->counters && event->fields[i].type != WHYLATE_TYPE_TEXT &&
            event->kind != WHYLATE_KIND_LOSS && wly_patterns_match(scene->counters, name)) {
            drawn->counted |= 1U << i;
            scene->plots_a_field = true;
        }
        free(name);
    }
}

WLY_ENCODER_INLINE void put_field(const struct wly_scene *scene, struct wly_trace_event *event,
                                  const struct wly_scene_event *drawn,
                                  const struct whylate_record *record, uint32_t index)
{
    const struct whylate_field *field = &drawn->event->fields[index];
    uint32_t key = drawn->keys[index];
    uint64_t word = record->values[index];
    size_t length = 0;
    const char *label = NULL;
    if (field->type == WHYLATE_TYPE_U64) {
        if (scene->ids_are_text && wly_field_is_id(drawn->event, index)) {
            wly_scene_put_id(scene, event, key, word);
        } else {
            wly_trace_u64(event, key, word);
        }
    } else if (field->type == WHYLATE_TYPE_F64) {
        wly_trace_f64(event, key, word);
    } else if (field->type == WHYLATE_TYPE_TEXT) {
        wly_trace_text(event, key, whylate_record_text(record, (int)index), (uint32_t)word);
    } else if (field->type == WHYLATE_TYPE_ENUM &&
               (label = whylate_field_label(field, (int64_t)word, &length))) {
        wly_trace_text(event, key, label, length);
    } else {
        wly_trace_i64(event, key, (int64_t)word);
    }
}

/* Readers chain the events of one nanosecond in the order of the file, which is the exact order. */
WLY_ENCODER_INLINE void put_flows(struct wly_trace_event *event,
                                  const struct wly_scene_event *drawn,
                                  const struct whylate_record *record)
{
    enum whylate_kind kind = drawn->event->kind;
    bool is_last = kind == WHYLATE_KIND_DROP || kind == WHYLATE_KIND_DISCARD ||
                   drawn->event->place == WHYLATE_PLACE_END;
    if (is_last || kind == WHYLATE_KIND_STAGE || kind == WHYLATE_KIND_LINK) {
        wly_trace_flow(event, flow_of(record->id, drawn->space_salt, record->generation), is_last);
    }
    if (kind == WHYLATE_KIND_LINK) {
        uint64_t generation =
            drawn->child_generation < 0 ? 0 : record->values[drawn->child_generation];
        wly_trace_flow(event, flow_of(record->values[0], drawn->child_salt, generation), false);
    }
}

WLY_ENCODER_INLINE void add_instant(struct wly_scene *scene, const struct wly_scene_event *drawn,
                                    const struct whylate_record *record)
{
    const uint32_t *keys = scene->keys;
    struct wly_sequence *sequence = wly_tracks_stream(&scene->tracks, record->stream);
    const struct whylate_exact_clock *clock =
        whylate_reader_stream(scene->reader, record->stream)->clock;
    struct wly_trace_event event =
        wly_trace_begin(&scene->trace, sequence, record->time_ns - scene->origin_ns, WLY_INSTANT);
    wly_trace_name(&event, drawn->name);
    if (clock && record->event != WHYLATE_EVENT_LOSS) {
        wly_trace_small(&event, keys[WLY_KEY_DOMAIN], clock->id);
        wly_trace_small(&event, keys[WLY_KEY_PHASE], drawn->event->phase);
        wly_trace_u64(&event, keys[WLY_KEY_CYCLE], record->ticks);
        wly_trace_u64(&event, keys[WLY_KEY_ORDINAL], record->ordinal);
    }
    if (record->event != WHYLATE_EVENT_LOSS) {
        wly_scene_put_id(scene, &event, keys[WLY_KEY_ID], record->id);
    }
    if (scene->flows_follow_ids) {
        put_flows(&event, drawn, record);
    }
    for (uint32_t i = 0; i < drawn->event->field_count; i++) {
        put_field(scene, &event, drawn, record, i);
    }
    if (record->flags & ~(uint32_t)WHYLATE_RECORD_BACKDATED) {
        struct wly_flag_words words = wly_record_flag_words(record->flags);
        wly_trace_text(&event, keys[WLY_KEY_FLAGS], words.text, strlen(words.text));
    }
    wly_trace_end(&event);
}

/* A note's id is an entity, such as one of several queues, and each gets a track. 0: too many. */
static uint64_t counter_track(struct wly_scene *scene, const struct wly_scene_event *drawn,
                              const struct whylate_record *record, uint32_t index)
{
    const struct whylate_field *field = &drawn->event->fields[index];
    uint64_t entity = drawn->event->kind == WHYLATE_KIND_NOTE ? record->id : 0;
    /* By name, as several events may have one. */
    uint64_t key =
        (uint64_t)drawn->name << 43 ^ (uint64_t)drawn->keys[index] << 22 ^ record->stream;
    uint64_t track = wly_map_get(&scene->counter_tracks, key, entity);
    if (!track && scene->counter_tracks.count < WLY_MAX_COUNTER_TRACKS) {
        char *name = wly_format_text("%s.%s%s%.0" PRIu64, drawn->event->name, field->name,
                                     entity ? " " : "", entity);
        struct wly_track counter = {.name = name, .is_counter = true, .unit = field->unit};
        track = wly_tracks_add(&scene->tracks, record->stream, counter);
        wly_map_put(&scene->counter_tracks, key, entity, track);
        free(name);
    }
    scene->left_counters_out |= !track;
    return track;
}

static void add_counters(struct wly_scene *scene, const struct wly_scene_event *drawn,
                         const struct whylate_record *record)
{
    for (uint32_t i = 0; i < drawn->event->field_count; i++) {
        uint64_t track = drawn->counted >> i & 1 ? counter_track(scene, drawn, record, i) : 0;
        if (!track) {
            continue;
        }
        enum whylate_type type = drawn->event->fields[i].type;
        uint64_t word = record->values[i];
        if (type == WHYLATE_TYPE_U64 && word > INT64_MAX) {
            type = WHYLATE_TYPE_F64;
            memcpy(&word, &(double){(double)word}, sizeof word);
        }
        struct wly_trace_event event =
            wly_scene_begin_on(scene, track, record->time_ns, WLY_COUNTER);
        wly_trace_counter(&event, word, type == WHYLATE_TYPE_F64);
        wly_trace_end(&event);
    }
}

/* Draws the state that a context switch ends, if the thread was off its CPU in it. */
static void add_switch(struct wly_scene *scene, const struct whylate_record *record)
{
    uint32_t input = whylate_reader_stream(scene->reader, record->stream)->input;
    uint64_t found = wly_map_get(&scene->tracks.stream_of_tid, record->id, input);
    if (!found) {
        return; /* it has not stamped yet */
    }
    uint32_t stream = (uint32_t)(found - 1);
    struct wly_thread_state *thread = WLY_AT(&scene->threads, stream);
    static const char *const names[] = {[WHYLATE_STATE_PREEMPTED] = "preempted",
                                        [WHYLATE_STATE_BLOCKED] = "blocked",
                                        [WHYLATE_STATE_THROTTLED] = "throttled"};
    const char *name = (size_t)thread->state < WLY_COUNT_OF(names) ? names[thread->state] : NULL;
    if (name && thread->since_ns <= record->time_ns) {
        uint64_t track =
            wly_tracks_lane(&scene->tracks, stream, wly_trace_intern(&scene->trace, "off CPU"),
                            thread->since_ns, record->time_ns);
        struct wly_trace_event event =
            wly_scene_begin_on(scene, track, thread->since_ns, WLY_SLICE_BEGIN);
        wly_trace_name(&event, wly_trace_intern(&scene->trace, name));
        wly_trace_end(&event);
        wly_scene_end_slice(scene, track, record->time_ns);
    }
    thread->since_ns = record->time_ns;
    thread->state = (enum whylate_thread_state)record->values[WHYLATE_SWITCH_STATE];
}

/* An end also closes what was left open within. One without a beginning has only its instant. */
static void add_activity(struct wly_scene *scene, const struct wly_scene_event *drawn,
                         const struct whylate_record *record)
{
    struct wly_thread_state *thread = WLY_AT(&scene->threads, record->stream);
    if (!drawn->ends_activity) {
        if (!thread->activity_track) {
            thread->activity_track = wly_tracks_add(&scene->tracks, record->stream,
                                                    (struct wly_track){.name = "activities"});
        }
        struct wly_trace_event event =
            wly_scene_begin_on(scene, thread->activity_track, record->time_ns, WLY_SLICE_BEGIN);
        wly_trace_name(&event, drawn->activity);
        wly_trace_end(&event);
        *WLY_APPEND(&thread->activities) = drawn->activity;
        return;
    }
    size_t count = thread->activities.count;
    size_t depth = count;
    while (depth && count - depth < MAX_LEFT_OPEN &&
           thread->activities.items[depth - 1] != drawn->activity) {
        depth--;
    }
    if (depth && thread->activities.items[depth - 1] == drawn->activity) {
        for (; thread->activities.count >= depth; thread->activities.count--) {
            wly_scene_end_slice(scene, thread->activity_track, record->time_ns);
        }
    }
}

int wly_scene_add_records(struct wly_scene *scene, const struct whylate_record *records,
                          size_t count, struct whylate_error *error)
{
    scene->ids_are_text = wly_ids_are_text(scene->reader);
    for (const struct whylate_record *record = records; record < records + count; record++) {
        struct wly_scene_event *drawn = WLY_AT(&scene->events, record->event);
        if (!drawn->event) {
            meet_event(scene, drawn, record->event);
        }
        enum whylate_kind kind = drawn->event->kind;
        if (kind == WHYLATE_KIND_NOTE && wly_is_collectors(drawn->event)) {
            continue;
        }
        struct whylate_record moved;
        const struct whylate_record *shown = record;
        if (!wly_scene_holds(scene, record->time_ns)) {
            if (record->time_ns > scene->origin_ns ||
                (kind != WHYLATE_KIND_LOSS && kind != WHYLATE_KIND_SWITCH)) {
                return wly_scene_refuse_time(scene, record->time_ns, error);
            }
            moved = *record; /* it began before the first record */
            moved.time_ns = scene->origin_ns;
            shown = &moved;
        }
        if (kind == WHYLATE_KIND_SWITCH) {
            add_switch(scene, shown);
            continue;
        }
        add_instant(scene, drawn, shown);
        if (drawn->counted) {
            add_counters(scene, drawn, shown);
        }
        if (drawn->activity) {
            add_activity(scene, drawn, shown);
        }
    }
    return 0;
}
