/* A hash map from a pair of 64-bit words to a word. All zero is an empty map. */
#ifndef WLY_BASE_MAP_H
#define WLY_BASE_MAP_H

#include <stddef.h>
#include <stdint.h>

/* A value of 0 marks a free slot, so store an index plus one, or a pointer. */
struct wly_map_slot {
    uint64_t key, subkey;
    uint64_t value;
};

struct wly_map {
    struct wly_map_slot *slots;
    size_t capacity; /* a power of two */
    size_t count;
};

static inline size_t wly_map_home(const struct wly_map *map, uint64_t key, uint64_t subkey)
{
    uint64_t mixed = (key + subkey * 0xD6E8FEB86659FD93U) * 0x9E3779B97F4A7C15U;
    return mixed >> (64 - __builtin_ctzll(map->capacity));
}

/* The slot that holds the key, or the free one where it would go. The map must have slots. */
static inline struct wly_map_slot *wly_map_probe(const struct wly_map *map, uint64_t key,
                                                 uint64_t subkey)
{
    for (size_t at = wly_map_home(map, key, subkey);; at = (at + 1) & (map->capacity - 1)) {
        struct wly_map_slot *slot = &map->slots[at];
        if (!slot->value || (slot->key == key && slot->subkey == subkey)) {
            return slot;
        }
    }
}

/* 0 if the key is absent. */
static inline uint64_t wly_map_get(const struct wly_map *map, uint64_t key, uint64_t subkey)
{
    return map->capacity ? wly_map_probe(map, key, subkey)->value : 0;
}

static inline void *wly_map_get_pointer(const struct wly_map *map, uint64_t key, uint64_t subkey)
{
    return (void *)(uintptr_t)wly_map_get(map, key, subkey);
}

void wly_map_put(struct wly_map *map, uint64_t key, uint64_t subkey, uint64_t value);
/* For maps of counts. */
void wly_map_add(struct wly_map *map, uint64_t key, uint64_t subkey, uint64_t count);
void wly_map_add_all(struct wly_map *map, const struct wly_map *counts);
void wly_map_remove(struct wly_map *map, uint64_t key, uint64_t subkey);
void wly_map_free(struct wly_map *map);

/* Visits the slots that are in use. The map must not change meanwhile. */
#define WLY_MAP_EACH(slot, map)                                               \
    for (const struct wly_map_slot *(slot) = wly_map_next(map, NULL); (slot); \
         (slot) = wly_map_next(map, slot))
const struct wly_map_slot *wly_map_next(const struct wly_map *map,
                                        const struct wly_map_slot *after);

#endif
