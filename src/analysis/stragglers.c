#include "analysis/stragglers.h"

#include "base/memory.h"

#define REMEMBERED_IDS (UINT64_C(1) << 23)
#define MAX_STRAGGLERS 65536U

/* Successive ids get successive bits, which keeps this in the cache. */
static uint64_t bit_of(uint64_t id, uint64_t subkey)
{
    const uint64_t odd = 0x9E3779B97F4A7C15U;
    return (id + (id / REMEMBERED_IDS + subkey * odd) * odd) % REMEMBERED_IDS;
}

void wly_stragglers_note_handed_on(struct wly_stragglers *stragglers, uint64_t id, uint64_t subkey)
{
    if (!stragglers->handed_on) {
        stragglers->handed_on = wly_allocate(REMEMBERED_IDS / 64, sizeof(uint64_t));
    }
    uint64_t bit = bit_of(id, subkey);
    stragglers->handed_on[bit / 64] |= UINT64_C(1) << bit % 64;
}

void wly_stragglers_suspect(struct wly_stragglers *stragglers, uint64_t id, uint64_t subkey)
{
    uint64_t bit = bit_of(id, subkey);
    if (stragglers->handed_on && stragglers->handed_on[bit / 64] >> bit % 64 & 1 &&
        stragglers->ids.count < MAX_STRAGGLERS) {
        wly_map_put(&stragglers->ids, id, subkey, 1);
    }
}

void wly_stragglers_free(struct wly_stragglers *stragglers)
{
    free(stragglers->handed_on);
    wly_map_free(&stragglers->ids);
    *stragglers = (struct wly_stragglers){0};
}
