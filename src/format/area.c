/* There is no lock: space is reserved atomically, and published when it is whole. */
#include "format/area.h"

#include <errno.h>
#include <string.h>

#include "format/narrowing.h"
#include "format/pages.h"

#define HASH_SLOTS (2 * WLY_MAX_DEFINITIONS)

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
                                          __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
    return start;
}

bool wly_area_commit_definitions(struct wly_area *area, uint32_t offset, size_t bytes)
{
    if (offset + bytes + area->sparse_definition_bytes <= WLY_DEFINITION_BYTES) {
        return true;
    }
    int saved_errno = errno;
    bool is_there = wly_pages_commit(&area->definitions[offset], bytes) == 0;
    errno = saved_errno;
    return is_there;
}

int wly_area_define(struct wly_area *area, const struct wly_definition *definition, bool is_slow)
{
    struct wly_area_definition head;
    head.bytes = wly_definition_encode(definition, NULL, &head.hash);
    uint32_t slot;
    int known = find(area, head.hash, &slot);
    /* A property may be set back to an earlier value, which must then come last. */
    if (known >= 0 && definition->type != WLY_DEFINES_PROPERTY) {
        return known;
    }
    const size_t facts_bytes = sizeof(union wly_event_facts);
    size_t bytes = facts_bytes + sizeof head + (head.bytes + 7) / 8 * 8;
    uint32_t offset = reserve(&area->definition_bytes, bytes, WLY_DEFINITION_BYTES);
    uint32_t number = offset != UINT32_MAX && wly_area_commit_definitions(area, offset, bytes)
                          ? reserve(&area->definition_count, 1, WLY_MAX_DEFINITIONS)
                          : UINT32_MAX;
    if (number == UINT32_MAX) {
        return -ENOSPC;
    }
    offset += facts_bytes;
    memcpy(&area->definitions[offset], &head, sizeof head);
    wly_definition_encode(definition, &area->definitions[offset + sizeof head], &head.hash);
    __atomic_store_n(&area->gates[number], is_slow ? WHYLATE_GATE_SLOW : 0, __ATOMIC_RELAXED);
    __atomic_store_n(&area->offsets[number], offset + 1, __ATOMIC_SEQ_CST);
    if (definition->type == WLY_DEFINES_EVENT) {
        wly_narrowing_apply(area, number, &definition->event);
    }
    /* If another thread takes the slot first, this definition merely cannot be found again. */
    uint16_t empty = 0;
    __atomic_compare_exchange_n(&area->by_hash[slot], &empty, (uint16_t)(number + 1), false,
                                __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    return (int)number;
}

bool wly_area_event(const struct wly_area *area, uint32_t number, struct wly_definition *definition,
                    struct whylate_field fields[WHYLATE_MAX_FIELDS])
{
    struct wly_area_definition head;
    const uint8_t *bytes = wly_area_definition(area, number, &head);
    return bytes && wly_definition_decode(bytes, head.bytes, definition, fields) &&
           definition->type == WLY_DEFINES_EVENT;
}
