/* The list of counters that select by name. */
#include <pthread.h>
#include <string.h>

#include "format/area.h"
#include "record/counter.h"
#include "record/recorder.h"

/* With recording off every macro looks at the hashes, on any thread. Only one whose name fits
 * touches the counter. */
static struct {
    pthread_mutex_t lock;
    unsigned places_used;              /* never falls */
    uint64_t hashes[WLY_MAX_COUNTERS]; /* 0 for a free place */
    const char *names[WLY_MAX_COUNTERS];
    struct whylate_counter *counters[WLY_MAX_COUNTERS];
} by_name = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Never 0. */
static uint64_t hash_of(const char *name)
{
    return wly_definition_hash((const uint8_t *)name, strlen(name)) | 1;
}

void wly_counter_unlist(const struct whylate_counter *counter)
{
    pthread_mutex_lock(&by_name.lock);
    for (unsigned place = 0; place < by_name.places_used; place++) {
        if (by_name.counters[place] == counter) {
            __atomic_store_n(&by_name.hashes[place], 0, __ATOMIC_RELAXED);
            by_name.counters[place] = NULL;
        }
    }
    pthread_mutex_unlock(&by_name.lock);
}

/* The marks stay, since a probe that asks in vain loses only a few nanoseconds. */
static void mark_gates(const char *name)
{
    struct whylate_recorder *recorder = wly_default_recorder();
    if (!recorder) {
        __atomic_store_n(&whylate_undefined_gate, WHYLATE_GATE_ON | WHYLATE_GATE_UNDEFINED,
                         __ATOMIC_RELAXED);
        return;
    }
    struct wly_area *area = recorder->area;
    uint32_t count = __atomic_load_n(&area->definition_count, __ATOMIC_SEQ_CST);
    for (uint32_t number = 0; number < count && number < WLY_MAX_DEFINITIONS; number++) {
        struct wly_definition definition;
        struct whylate_field fields[WHYLATE_MAX_FIELDS];
        if (wly_area_event(area, number, &definition, fields) &&
            strcmp(definition.event.name, name) == 0) {
            __atomic_fetch_or(&area->gates[number], WHYLATE_GATE_UNDEFINED, __ATOMIC_RELAXED);
        }
    }
}

bool wly_counter_enlist(struct whylate_counter *counter, const char *name)
{
    pthread_mutex_lock(&by_name.lock);
    unsigned place = 0;
    while (place < WLY_MAX_COUNTERS && by_name.counters[place]) {
        place++;
    }
    if (place < WLY_MAX_COUNTERS) {
        by_name.counters[place] = counter;
        by_name.names[place] = name;
        /* Release: whoever sees the hash must see the counter. */
        __atomic_store_n(&by_name.hashes[place], hash_of(name), __ATOMIC_RELEASE);
        if (place == by_name.places_used) {
            __atomic_store_n(&by_name.places_used, place + 1, __ATOMIC_RELAXED);
        }
    }
    pthread_mutex_unlock(&by_name.lock);
    mark_gates(name);
    return place < WLY_MAX_COUNTERS;
}

struct whylate_counter *wly_next_counter_named(const char *name, unsigned *place)
{
    uint64_t hash = hash_of(name);
    while (*place < __atomic_load_n(&by_name.places_used, __ATOMIC_RELAXED)) {
        unsigned at = (*place)++;
        if (__atomic_load_n(&by_name.hashes[at], __ATOMIC_ACQUIRE) == hash &&
            strcmp(by_name.names[at], name) == 0) {
            return by_name.counters[at];
        }
    }
    return NULL;
}

bool wly_has_counted_by_name(void)
{
    return __atomic_load_n(&by_name.places_used, __ATOMIC_RELAXED) != 0;
}

bool wly_is_counted_by_name(const struct whylate_event *event)
{
    unsigned place = 0;
    return wly_has_counted_by_name() && wly_next_counter_named(event->name, &place);
}
