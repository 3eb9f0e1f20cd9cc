/* A chosen journey's chain in a Perfetto trace: a slice for each step, and its stack beneath. */
#include "export/perfetto/scene.h"

#define MAX_FRAMES 64

static void put_text(struct wly_scene *scene, struct wly_trace_event *event, const char *key,
                     const char *text)
{
    if (text) {
        wly_trace_text(event, wly_trace_intern(&scene->trace, key), text, strlen(text));
    }
}

static void put_step(struct wly_scene *scene, struct wly_trace_event *event,
                     const struct whylate_step *step)
{
    wly_trace_u64(event, wly_trace_intern(&scene->trace, "ns"), step->ns);
    put_text(scene, event, "role", step->role);
    put_text(scene, event, "function", step->function);
    put_text(scene, event, "file", step->file);
    if (step->line) {
        wly_trace_u64(event, wly_trace_intern(&scene->trace, "line"), step->line);
    }
    put_text(scene, event, "call", step->call);
    put_text(scene, event, "on", step->on);
    put_text(scene, event, "activity", step->activity);
    if (step->has_id) {
        wly_scene_put_id(scene, event, wly_trace_intern(&scene->trace, "serving"), step->id);
    }
}

/* Returns how many slices it began. */
static size_t begin_frames(struct wly_scene *scene, uint64_t track, uint64_t start_ns,
                           const char *stack)
{
    size_t count = 0;
    for (; stack && *stack && count < MAX_FRAMES; count++) {
        size_t bytes = strcspn(stack, ";");
        char *frame = wly_format_text("%.*s", (int)bytes, stack);
        struct wly_trace_event event = wly_scene_begin_on(scene, track, start_ns, WLY_SLICE_BEGIN);
        wly_trace_name(&event, wly_trace_intern(&scene->trace, frame));
        wly_trace_end(&event);
        free(frame);
        stack += bytes + (stack[bytes] == ';');
    }
    return count;
}

void wly_scene_add_chain(struct wly_scene *scene, const struct whylate_explainer *explainer,
                         const struct whylate_journey *journey)
{
    for (size_t i = 0; i < journey->chain_count; i++) {
        const struct whylate_step *step = &journey->chain[i];
        uint64_t start_ns = WLY_MAX(step->start_ns, scene->origin_ns);
        bool says_nothing = journey->chain_count == 1 && step->cause == WHYLATE_CAUSE_UNKNOWN;
        if (says_nothing || step->end_ns < start_ns || !wly_scene_holds(scene, step->end_ns)) {
            continue;
        }
        const char *cause = whylate_cause_name(explainer, step->cause);
        char *lane = wly_format_text("chain, step %zu", i + 1);
        char *name = wly_format_text("%s: %s", step->role ? step->role : "a thread", cause);
        uint64_t track =
            wly_tracks_lane(&scene->tracks, WLY_NO_STREAM, wly_trace_intern(&scene->trace, lane),
                            start_ns, step->end_ns);
        struct wly_trace_event event = wly_scene_begin_on(scene, track, start_ns, WLY_SLICE_BEGIN);
        wly_trace_name(&event, wly_trace_intern(&scene->trace, name));
        wly_scene_put_id(scene, &event, scene->keys[WLY_KEY_ID], journey->id);
        put_text(scene, &event, "cause", cause);
        put_step(scene, &event, step);
        wly_trace_end(&event);
        for (size_t open = 1 + begin_frames(scene, track, start_ns, step->stack); open; open--) {
            wly_scene_end_slice(scene, track, step->end_ns);
        }
        free(lane);
        free(name);
    }
}
