/* Adding definitions to a recorder's area. A probe's first stamp does this, perhaps in a signal
 * handler, so there is no lock: space is reserved atomically, and published when it is whole. */
#include <errno.h>
#include <string.h>

#include "record/host.h"
#include "record/recorder.h"

#define HASH_SLOTS (2 * WLY_MAX_DEFINITIONS)

static const uint8_t gate_off = 0;

/* For an event that could not be defined: its header stays 0, and its stamps count as lost. */
static const uint8_t gate_counting_loss = WHYLATE_GATE_ON | WHYLATE_GATE_SLOW;

/* Returns the number of an equal definition, or -1 with `*slot` at a free place for it. */
static int find(const struct wly_area *area, uint64_t hash, uint32_t *slot)
{
    *slot = hash % HASH_SLOTS;
    for (uint32_t tried = 0; tried < HASH_SLOTS; tried++, *slot = (*slot + 1) % HASH_SLOTS) {
        uint32_t entry = __atomic_load_n(&area->by_hash[*slot], __ATOMIC_ACQUIRE);
        struct wly_area_definition head;
        if (!entry || entry > WLY_MAX_DEFINITIONS) {
            break;
        }
        if (wly_area_definition(area, entry - 1, &head) && head.hash == hash) {
            return (int)entry - 1;
        }
    }
    return -1;
}

static uint32_t reserve(uint32_t *used, size_t amount, uint32_t limit)
{
    uint32_t start = __atomic_load_n(used, __ATOMIC_RELAXED);
    do {
        if (start + amount > limit) {
            return UINT32_MAX;
        }
    } while (!__atomic_compare_exchange_n(used, &start, (uint32_t)(start + amount), true,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return start;
}

static uint64_t text_fields_of(const struct whylate_event *event)
{
    uint64_t bits = 0;
    for (uint32_t i = 0; i < event->field_count; i++) {
        bits |= (uint64_t)(event->fields[i].type == WHYLATE_TYPE_TEXT) << i;
    }
    return bits;
}

static uint8_t first_gate(const struct whylate_recorder *recorder,
                          const struct whylate_event *event)
{
    bool lacks_counter = !recorder->uses_counter && !recorder->area->is_private;
    return WHYLATE_GATE_ON | (lacks_counter || text_fields_of(event) ? WHYLATE_GATE_SLOW : 0);
}

int wly_recorder_define(struct whylate_recorder *recorder, const struct wly_definition *definition)
{
    struct wly_area *area = recorder->area;
    struct wly_area_definition head;
    head.bytes = wly_definition_encode(definition, NULL, &head.hash);
    uint32_t slot;
    int known = find(area, head.hash, &slot);
    /* A property may be set back to an earlier value, which must then come last. */
    if (known >= 0 && definition->type != WLY_DEFINES_PROPERTY) {
        return known;
    }
    uint32_t offset = reserve(&area->definition_bytes, sizeof head + (head.bytes + 7) / 8 * 8,
                              WLY_DEFINITION_BYTES);
    uint32_t number =
        offset == UINT32_MAX ? offset : reserve(&area->definition_count, 1, WLY_MAX_DEFINITIONS);
    if (number == UINT32_MAX) {
        wly_report(WLY_TROUBLE_DEFINITIONS,
                   "a process can define 16,384 events in 1 MiB; stamps of further ones count as "
                   "lost. Move what varies from names into fields");
        return -ENOSPC;
    }
    memcpy(&area->definitions[offset], &head, sizeof head);
    wly_definition_encode(definition, &area->definitions[offset + sizeof head], &head.hash);
    if (definition->type == WLY_DEFINES_EVENT) {
        __atomic_store_n(&area->gates[number], first_gate(recorder, &definition->event),
                         __ATOMIC_RELAXED);
    }
    __atomic_store_n(&area->offsets[number], offset + 1, __ATOMIC_RELEASE);
    /* If another thread takes the slot first, this definition merely cannot be found again. */
    uint16_t empty = 0;
    __atomic_compare_exchange_n(&area->by_hash[slot], &empty, (uint16_t)(number + 1), false,
                                __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    return (int)number;
}

static bool is_well_formed(const struct whylate_event *event)
{
    bool is_good = event->name && event->field_count <= WHYLATE_MAX_FIELDS &&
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
    struct whylate_recorder *recorder = wly_default_recorder();
    if (!recorder) {
        return 0;
    }
    bind_probe(recorder, probe, probe->event);
    return whylate_gate_of(probe);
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
