/* Binding probes to definitions in a recorder's area. A probe's first stamp does this, perhaps in a
 * signal handler, so there is no lock. */
#include <errno.h>

#include "format/area.h"
#include "record/counter.h"
#include "record/host.h"
#include "record/recorder.h"

static const uint8_t gate_off = 0;

/* For an event that could not be defined: its header stays 0, and its stamps count as lost. */
static const uint8_t gate_counting_loss = WHYLATE_GATE_ON | WHYLATE_GATE_SLOW;

static uint64_t text_fields_of(const struct whylate_event *event)
{
    uint64_t bits = 0;
    for (uint32_t i = 0; i < event->field_count; i++) {
        bits |= (uint64_t)(event->fields[i].type == WHYLATE_TYPE_TEXT) << i;
    }
    return bits;
}

static bool needs_slow_path(const struct whylate_recorder *recorder,
                            const struct whylate_event *event)
{
    bool lacks_counter = !recorder->uses_counter && !recorder->area->is_private;
    return lacks_counter || text_fields_of(event);
}

int wly_recorder_define(struct whylate_recorder *recorder, const struct wly_definition *definition)
{
    bool is_event = definition->type == WLY_DEFINES_EVENT;
    int number = wly_area_define(recorder->area, definition,
                                 is_event && needs_slow_path(recorder, &definition->event));
    if (number < 0) {
        wly_report(WLY_TROUBLE_DEFINITIONS,
                   "a process can define 16,384 events in 1 MiB; stamps of further ones count as "
                   "lost. Move what varies from names into fields");
    }
    return number;
}

/* Readers refuse a capture with a link or a range that lacks them. */
static uint32_t fields_of_its_kind(enum whylate_kind kind)
{
    if (kind == WHYLATE_KIND_RANGE_HELD || kind == WHYLATE_KIND_RANGE_CARRIED) {
        return 3;
    }
    return kind == WHYLATE_KIND_LINK ? 1 : 0;
}

static bool is_well_formed(const struct whylate_event *event)
{
    bool is_good = event->name && event->field_count <= WHYLATE_MAX_FIELDS &&
                   event->field_count >= fields_of_its_kind(event->kind) &&
                   (unsigned)event->kind < WHYLATE_KIND_LOSS &&
                   (unsigned)event->place <= WHYLATE_PLACE_MAY_BEGIN &&
                   (event->fields || !event->field_count);
    for (uint32_t i = 0; is_good && i < event->field_count; i++) {
        is_good = event->fields[i].name && event->fields[i].type >= WHYLATE_TYPE_U64 &&
                  event->fields[i].type <= WHYLATE_TYPE_TEXT;
    }
    return is_good;
}

/* Several threads may reach a new probe at once. The first to set its header decides. */
static int bind_probe(struct whylate_recorder *recorder, struct whylate_probe *probe,
                      const struct whylate_event *event)
{
    int number =
        is_well_formed(event)
            ? wly_recorder_define(
                  recorder, &(struct wly_definition){.type = WLY_DEFINES_EVENT, .event = *event})
            : -EINVAL;
    if (number < 0) {
        __atomic_store_n(&probe->gate, &gate_counting_loss, __ATOMIC_RELEASE);
        return number;
    }
    uint64_t unset = 0;
    uint64_t header = WLY_HEADER(number, WHYLATE_RECORD_HEAD_WORDS + event->field_count);
    __atomic_store_n(&probe->text_fields, text_fields_of(event), __ATOMIC_RELAXED);
    if (!__atomic_compare_exchange_n(&probe->header, &unset, header, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE)) {
        header = unset;
    }
    __atomic_store_n(&probe->gate, &recorder->area->gates[WLY_HEADER_EVENT(header)],
                     __ATOMIC_RELEASE);
    return 0;
}

unsigned whylate_probe_resolve(struct whylate_probe *probe)
{
    bool is_counted = wly_is_counted_by_name(probe->event);
    unsigned gate = 0;
    struct whylate_recorder *recorder = wly_default_recorder();
    if (recorder) {
        if (__atomic_load_n(&probe->gate, __ATOMIC_ACQUIRE) == &whylate_undefined_gate &&
            bind_probe(recorder, probe, probe->event) == 0 && is_counted) {
            uint32_t number = WLY_HEADER_EVENT(__atomic_load_n(&probe->header, __ATOMIC_RELAXED));
            __atomic_fetch_or(&recorder->area->gates[number], WHYLATE_GATE_UNDEFINED,
                              __ATOMIC_RELAXED);
        }
        gate = whylate_gate_of(probe) & ~WHYLATE_GATE_UNDEFINED;
    }
    return is_counted ? WHYLATE_GATE_ON | WHYLATE_GATE_SLOW : gate;
}

unsigned whylate_site_resolve(struct whylate_probe *probe, int16_t *site)
{
    unsigned gate = whylate_probe_resolve(probe);
    uint64_t header = __atomic_load_n(&probe->header, __ATOMIC_ACQUIRE);
    if (header && __atomic_load_n(site, __ATOMIC_RELAXED) == WHYLATE_UNDEFINED_SITE) {
        __atomic_store_n(site, (int16_t)WLY_HEADER_EVENT(header), __ATOMIC_RELEASE);
    }
    return gate;
}

/* After a fork, the default recorder must get its own area before anything is added to it. */
static struct whylate_recorder *usable(struct whylate_recorder *recorder)
{
    return recorder == &wly_process_recorder ? wly_default_recorder() : recorder;
}

int whylate_probe_define(struct whylate_recorder *recorder, struct whylate_probe *probe,
                         const struct whylate_event *event)
{
    *probe = (struct whylate_probe){.gate = &gate_off};
    recorder = usable(recorder);
    return recorder ? bind_probe(recorder, probe, event) : 0;
}

int whylate_recorder_set(struct whylate_recorder *recorder, const char *key, const char *value)
{
    recorder = usable(recorder);
    struct wly_definition property = {.type = WLY_DEFINES_PROPERTY, .key = key, .value = value};
    int number = recorder ? wly_recorder_define(recorder, &property) : 0;
    return number < 0 ? number : 0;
}
