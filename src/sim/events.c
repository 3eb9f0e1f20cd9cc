/* The model's own events, and its units' activities. */
#include "sim/events.h"

#include <whylate/counter.h>

#include "format/evidence.h"
#include "format/ring.h"
#include "sim/hindsight.h"
#include "sim/links.h"
#include "sim/trace.h"
#include "sim/waits.h"

#define MAX_NESTED_ACTIVITIES 64

struct whylate_sim_event {
    struct whylate_probe probe;
    struct whylate_probe *later_probes; /* for each first phase above 0 */
    struct whylate_event event;         /* a copy, if the simulation is traced */
    bool may_be_counted;
    bool is_on_journey, ends_journey, has_cause;
    bool begins_branch; /* whose id links will carry */
};

static const char *keep_text(struct whylate_sim *sim, const char *text)
{
    const size_t bytes = text ? strlen(text) + 1 : 0;
    char *copy = bytes ? wly_sim_allocate(sim, bytes) : NULL;
    return copy ? memcpy(copy, text, bytes) : NULL;
}

static void keep_event(struct whylate_sim *sim, struct whylate_sim_event *added)
{
    struct whylate_event *event = &added->event;
    const char **texts[] = {&event->name, &event->space, &event->child_space, &event->description,
                            &event->cause};
    for (size_t i = 0; i < WLY_COUNT_OF(texts); i++) {
        *texts[i] = keep_text(sim, *texts[i]);
    }
    struct whylate_field *fields = wly_sim_allocate(sim, event->field_count * sizeof *fields);
    for (uint32_t i = 0; fields && i < event->field_count; i++) {
        const struct whylate_field *field = &event->fields[i];
        fields[i] = (struct whylate_field){
            keep_text(sim, field->name), field->type, keep_text(sim, field->unit),
            keep_text(sim, field->description), keep_text(sim, field->labels)};
    }
    event->fields = fields;
}

struct whylate_sim_event *whylate_sim_add_event(struct whylate_sim *sim,
                                                const struct whylate_event *event)
{
    if (!wly_sim_is_open(sim, __func__)) {
        return NULL;
    }
    struct whylate_sim_event *added = wly_sim_allocate(sim, sizeof *added);
    if (!added || !wly_trace_define(sim, &added->probe, event)) {
        return NULL;
    }
    /* Links carry ids of the default space. */
    const bool is_default = !event->space || !*event->space;
    const bool is_drop = event->kind == WHYLATE_KIND_DROP || event->kind == WHYLATE_KIND_DISCARD;
    added->is_on_journey = is_default && (event->kind == WHYLATE_KIND_STAGE || is_drop ||
                                          event->kind == WHYLATE_KIND_CAUSE);
    added->begins_branch = event->kind == WHYLATE_KIND_LINK && event->field_count > 0 &&
                           (!event->child_space || !*event->child_space);
    added->ends_journey = is_drop || event->place == WHYLATE_PLACE_END;
    added->has_cause = event->kind == WHYLATE_KIND_CAUSE || (event->cause && *event->cause);
    added->event = *event;
    if (sim->trace) {
        keep_event(sim, added);
    }
    *WLY_APPEND(&sim->events) = added;
    return added;
}

static size_t text_bytes(const char *text)
{
    return 1 + (text ? strlen(text) : 0);
}

size_t wly_event_bytes(const struct whylate_event *event)
{
    const size_t numbers_bytes = event->phase < 64 ? 5 : 9;
    size_t bytes = numbers_bytes + text_bytes(event->name) + text_bytes(event->space) +
                   text_bytes(event->child_space) + text_bytes(event->description) +
                   text_bytes(event->cause);
    for (uint32_t i = 0; i < event->field_count; i++) {
        const struct whylate_field *field = &event->fields[i];
        bytes += 1 + text_bytes(field->name) + text_bytes(field->unit) +
                 text_bytes(field->description) + text_bytes(field->labels);
    }
    return sizeof(uint64_t) + sizeof(struct wly_area_definition) + (bytes + 7) / 8 * 8;
}

size_t wly_events_bytes(const struct whylate_sim *sim, uint32_t last_phase)
{
    size_t bytes = 0;
    for (size_t i = 0; i < sim->events.count; i++) {
        bytes += wly_event_bytes(&sim->events.items[i]->event);
    }
    return bytes * (1 + last_phase / WLY_PHASES_PER_UNIT);
}

bool wly_events_define_phases(struct whylate_sim *sim, uint32_t last_phase)
{
    const uint32_t count = last_phase / WLY_PHASES_PER_UNIT;
    for (size_t i = 0; count > 0 && i < sim->events.count && !sim->failed; i++) {
        struct whylate_sim_event *added = sim->events.items[i];
        struct whylate_event event = added->event;
        added->later_probes = wly_sim_allocate(sim, count * sizeof *added->later_probes);
        for (uint32_t later = 0; later < count && !sim->failed; later++) {
            event.phase += WLY_PHASES_PER_UNIT;
            wly_trace_define(sim, &added->later_probes[later], &event);
        }
    }
    return !sim->failed;
}

static bool is_ticking(const struct whylate_unit *unit, const char *call)
{
    return wly_unit_is_ticking(unit) ||
           wly_sim_fail(unit->sim, "%s: only the tick of unit %s may do this", call, unit->path);
}

static void record_traced(struct whylate_unit *unit, const struct whylate_sim_event *event,
                          uint64_t transaction, const uint64_t *values)
{
    const bool is_followed = event->is_on_journey && whylate_probe_is_on(&event->probe);
    struct wly_undecided *undecided =
        is_followed ? wly_waits_stamp(unit->waits, transaction, event->has_cause) : NULL;
    if (undecided && event->may_be_counted) { /* the tick may read the counter next */
        wly_decide(unit->waits, undecided, NULL);
        undecided = NULL;
    }
    /* A counter knows only the first probe. */
    const struct whylate_probe *probe =
        unit->first_phase == 0 || event->may_be_counted
            ? &event->probe
            : &event->later_probes[unit->first_phase / WLY_PHASES_PER_UNIT - 1];
    wly_write_after(unit->waits, undecided, probe, transaction, values, event->event.fields,
                    event->event.field_count);
    if (event->begins_branch && values && whylate_probe_is_on(&event->probe)) {
        wly_waits_need(unit->waits, values[0])->is_new = false;
    }
    if (is_followed && event->ends_journey) {
        wly_waits_forget(unit->waits, transaction);
    }
}

void whylate_unit_record(struct whylate_unit *unit, const struct whylate_sim_event *event,
                         uint64_t transaction, const uint64_t *values)
{
    if (WLY_UNLIKELY(!is_ticking(unit, __func__))) {
        return;
    }
    if (unit->stream) {
        record_traced(unit, event, transaction, values);
    } else if (event->may_be_counted) {
        whylate_count(&event->probe, unit->cycle, transaction, values);
    }
}

struct whylate_probe *whylate_sim_event_probe(struct whylate_sim_event *event)
{
    if (!event) {
        return NULL;
    }
    event->may_be_counted = true;
    return &event->probe;
}

/* Returns the name as the unit keeps it. */
static const char *record_activity(struct whylate_unit *unit, const char *name, bool ends)
{
    struct wly_waits *waits = unit->waits;
    const size_t number = wly_names_add(&waits->activity_names, name);
    while (waits->activity_probes.count < 2 * (number + 1)) {
        const bool is_end = waits->activity_probes.count % 2;
        char *event_name = wly_format_text("%s.%s", name, is_end ? "end" : "begin");
        /* Without room for it, its records count as lost, and the simulation runs on. */
        whylate_probe_define(wly_trace_recorder(unit->sim), WLY_APPEND(&waits->activity_probes),
                             &(struct whylate_event){.name = event_name,
                                                     .kind = WHYLATE_KIND_NOTE,
                                                     .space = WLY_ACTIVITY_SPACE});
        free(event_name);
    }
    whylate_stream_write(unit->stream, &waits->activity_probes.items[2 * number + ends],
                         unit->cycle, 0, NULL, 0);
    return waits->activity_names.texts.items[number];
}

/* Both check the nesting without a trace too, since tracing must change no result. */
void whylate_unit_begin_activity(struct whylate_unit *unit, const char *name)
{
    if (!is_ticking(unit, __func__)) {
        return;
    }
    if (!name || unit->activity_depth == MAX_NESTED_ACTIVITIES) {
        wly_sim_fail(unit->sim,
                     "unit %s: an activity needs a name, and at most %d can be under way; end each "
                     "with whylate_unit_end_activity()",
                     unit->path, MAX_NESTED_ACTIVITIES);
        return;
    }
    unit->activity_depth++;
    struct wly_waits *waits = unit->waits;
    if (waits) {
        const char *kept = record_activity(unit, name, false);
        *WLY_APPEND(&waits->activities) = kept;
        waits->activity_since = unit->cycle;
    }
}

void whylate_unit_end_activity(struct whylate_unit *unit)
{
    if (!is_ticking(unit, __func__)) {
        return;
    }
    if (unit->activity_depth == 0) {
        wly_sim_fail(unit->sim, "unit %s: it ends an activity, but has begun none", unit->path);
        return;
    }
    unit->activity_depth--;
    struct wly_waits *waits = unit->waits;
    if (waits) {
        waits->last_activity =
            record_activity(unit, waits->activities.items[--waits->activities.count], true);
        waits->last_activity_since = waits->activity_since;
        waits->last_activity_end = waits->activity_since = unit->cycle;
    }
}
