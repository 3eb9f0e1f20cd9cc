/* The list of counters that select by name. */
#include <pthread.h>
#include <string.h>

#include "record/counter.h"

uint8_t whylate_counting_gate;

/* Every macro looks at the hashes, on any thread. Only one whose name fits touches the counter. */
static struct {
    pthread_mutex_t lock;
    unsigned places_used;              /* never falls */
    uint64_t hashes[WLY_MAX_COUNTERS]; /* 0 for a free place */
    const char *names[WLY_MAX_COUNTERS];
    struct whylate_counter *counters[WLY_MAX_COUNTERS];
} by_name = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* FNV-1a, and never 0. */
static uint64_t hash_of(const char *name)
{
    uint64_t hash = 0xCBF29CE484222325U;
    for (; *name; name++) {
        hash = (hash ^ (uint8_t)*name) * 0x100000001B3U;
    }
    return hash | 1;
}

void wly_counter_unlist(const struct whylate_counter *counter)
{
    pthread_mutex_lock(&by_name.lock);
    bool has_others = false;
    for (unsigned place = 0; place < by_name.places_used; place++) {
        if (by_name.counters[place] == counter) {
            __atomic_store_n(&by_name.hashes[place], 0, __ATOMIC_RELAXED);
            by_name.counters[place] = NULL;
        }
        has_others |= by_name.counters[place] != NULL;
    }
    __atomic_store_n(&whylate_counting_gate, has_others ? WHYLATE_GATE_UNDEFINED : 0,
                     __ATOMIC_RELAXED);
    pthread_mutex_unlock(&by_name.lock);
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
        __atomic_store_n(&whylate_counting_gate, WHYLATE_GATE_UNDEFINED, __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&by_name.lock);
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

bool wly_is_counted_by_name(const struct whylate_event *event)
{
    unsigned place = 0;
    return __atomic_load_n(&whylate_counting_gate, __ATOMIC_RELAXED) &&
           wly_next_counter_named(event->name, &place);
}
