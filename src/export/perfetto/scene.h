/* Draws records and journeys into a Perfetto trace. docs/export.md describes the picture. */
#ifndef WLY_EXPORT_PERFETTO_SCENE_H
#define WLY_EXPORT_PERFETTO_SCENE_H

#include <whylate/explain.h>

#include "cause/evidence.h"
#include "export/perfetto/tracks.h"

#define WLY_MAX_COUNTER_TRACKS 4096
#define WLY_SHARED_SEQUENCES 100

/* The names of the arguments that are not fields. */
enum wly_scene_key {
    WLY_KEY_ID,
    WLY_KEY_FLAGS,
    WLY_KEY_DOMAIN,
    WLY_KEY_CYCLE,
    WLY_KEY_PHASE,
    WLY_KEY_ORDINAL,
    WLY_KEY_STATUS,
    WLY_KEY_BEHIND,
    WLY_KEY_TYPICAL,
    WLY_KEY_LATE_IN,
    WLY_KEY_CAUSE,
    WLY_KEY_EXCESS,
    WLY_KEY_PATH,
    WLY_KEY_COUNT
};

/* How the records of one event are drawn. */
struct wly_scene_event {
    const struct whylate_event *event; /* NULL until its first record */
    uint32_t name;
    uint32_t keys[WHYLATE_MAX_FIELDS];
    uint32_t counted; /* a bit for each field that is plotted */
    uint64_t space_salt, child_salt;
    int child_generation; /* the field, or -1 */
    uint32_t activity;    /* the name of the one that it begins or ends, or 0 */
    bool ends_activity;
};

struct wly_thread_state {
    uint64_t since_ns;
    enum whylate_thread_state state;
    uint64_t activity_track;
    WLY_ARRAY(uint32_t) activities; /* those that are open, the innermost last */
};

struct wly_scene {
    /* Set these after wly_scene_init(). */
    bool flows_follow_ids; /* arrows join the records of an id, as no hops are drawn */
    bool has_verdicts;
    uint64_t origin_ns;
    const char *counters; /* patterns of EVENT.FIELD; NULL for none */

    const struct whylate_reader *reader;
    struct wly_trace trace;
    struct wly_tracks tracks;
    struct wly_sequence shared[WLY_SHARED_SEQUENCES]; /* for slices and counters */
    size_t current_shared;
    uint32_t keys[WLY_KEY_COUNT];
    bool ids_are_text;

    WLY_ARRAY(struct wly_scene_event) events;
    WLY_ARRAY(struct wly_thread_state) threads; /* by stream */
    struct wly_map counter_tracks;              /* (event, field and stream; entity) */
    bool plots_a_field, left_counters_out;

    struct wly_map hop_names;       /* (from, to) */
    struct wly_map latency_tracks;  /* (first stage, last stage) */
    WLY_ARRAY(uint32_t) cause_keys; /* by cause; 0 until met */
    struct wly_notes notes;
    uint64_t flow_count;
    WLY_ARRAY(uint64_t) open_flows; /* by record: that of the side hop that ends there, or 0 */
};

void wly_scene_init(struct wly_scene *scene, const struct whylate_reader *reader,
                    struct wly_output *output, bool compress, uint64_t checkpoint_events);
void wly_scene_free(struct wly_scene *scene);

/* Both fail on a time that Perfetto cannot hold. */
int wly_scene_add_records(struct wly_scene *scene, const struct whylate_record *records,
                          size_t count, struct whylate_error *error);
int wly_scene_add_journey(struct wly_scene *scene, const struct whylate_explainer *explainer,
                          const struct whylate_journey *journey, struct whylate_error *error);

/* After the end: the verdict and the chain of each incident's worst message. */
void wly_scene_add_incidents(struct wly_scene *scene, struct whylate_explainer *explainer);

/* Shared by the files that implement the above. */

/* A slice for each step of a chosen journey's chain, above those of its stack. */
void wly_scene_add_chain(struct wly_scene *scene, const struct whylate_explainer *explainer,
                         const struct whylate_journey *journey);

int wly_scene_refuse_time(const struct wly_scene *scene, uint64_t time_ns,
                          struct whylate_error *error);

WLY_ENCODER_INLINE bool wly_scene_holds(const struct wly_scene *scene, uint64_t time_ns)
{
    return time_ns >= scene->origin_ns && time_ns - scene->origin_ns <= INT64_MAX;
}

WLY_ENCODER_INLINE void wly_scene_put_id(const struct wly_scene *scene,
                                         struct wly_trace_event *event, uint32_t key, uint64_t id)
{
    if (scene->ids_are_text) {
        char digits[WHYLATE_ID_TEXT_BYTES];
        const char *text = whylate_reader_id_text(scene->reader, id, digits);
        wly_trace_text(event, key, text, strlen(text));
    } else {
        wly_trace_u64(event, key, id);
    }
}

/* Call it before events that run forward in time from `time_ns`. Small steps forward compress far
 * better than absolute times, so if the current sequence is past that, the oldest takes over. */
WLY_ENCODER_INLINE void wly_scene_go_to(struct wly_scene *scene, uint64_t time_ns)
{
    if (scene->shared[scene->current_shared].clock_ns > time_ns - scene->origin_ns) {
        scene->current_shared = (scene->current_shared + 1) % WLY_SHARED_SEQUENCES;
    }
}

/* An event of the current shared sequence. */
WLY_ENCODER_INLINE struct wly_trace_event wly_scene_begin_on(struct wly_scene *scene,
                                                             uint64_t track, uint64_t time_ns,
                                                             enum wly_trace_event_type type)
{
    struct wly_trace_event event = wly_trace_begin(
        &scene->trace, &scene->shared[scene->current_shared], time_ns - scene->origin_ns, type);
    wly_trace_on_track(&event, track);
    return event;
}

WLY_ENCODER_INLINE void wly_scene_end_slice(struct wly_scene *scene, uint64_t track,
                                            uint64_t time_ns)
{
    struct wly_trace_event event = wly_scene_begin_on(scene, track, time_ns, WLY_SLICE_END);
    wly_trace_end(&event);
}

#endif
