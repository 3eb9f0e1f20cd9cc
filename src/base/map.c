/* Open addressing with linear probing, at most half full. */
#include "base/map.h"

#include "base/memory.h"

static void grow(struct wly_map *map)
{
    struct wly_map larger = {.capacity = map->capacity ? map->capacity * 2 : 64,
                             .count = map->count};
    larger.slots = wly_allocate(larger.capacity, sizeof *larger.slots);
    for (size_t i = 0; i < map->capacity; i++) {
        const struct wly_map_slot *slot = &map->slots[i];
        if (slot->value) {
            *wly_map_probe(&larger, slot->key, slot->subkey) = *slot;
        }
    }
    free(map->slots);
    *map = larger;
}

void wly_map_put(struct wly_map *map, uint64_t key, uint64_t subkey, uint64_t value)
{
    if (map->count * 2 >= map->capacity) {
        grow(map);
    }
    struct wly_map_slot *slot = wly_map_probe(map, key, subkey);
    map->count += !slot->value;
    *slot = (struct wly_map_slot){key, subkey, value};
}

void wly_map_add(struct wly_map *map, uint64_t key, uint64_t subkey, uint64_t count)
{
    struct wly_map_slot *slot = map->capacity ? wly_map_probe(map, key, subkey) : NULL;
    if (slot && slot->value) {
        slot->value += count;
    } else if (count) {
        wly_map_put(map, key, subkey, count);
    }
}

void wly_map_add_all(struct wly_map *map, const struct wly_map *counts)
{
    /* Slots come in the order of their hashes, and would pile up in a table that is too small. */
    while (map->capacity < counts->capacity) {
        grow(map);
    }
    WLY_MAP_EACH (slot, counts) {
        wly_map_add(map, slot->key, slot->subkey, slot->value);
    }
}

const struct wly_map_slot *wly_map_next(const struct wly_map *map, const struct wly_map_slot *after)
{
    for (size_t at = after ? (size_t)(after - map->slots) + 1 : 0; at < map->capacity; at++) {
        if (map->slots[at].value) {
            return &map->slots[at];
        }
    }
    return NULL;
}

/* Later slots move back into the hole, so that no tombstones pile up in a long run. */
void wly_map_remove(struct wly_map *map, uint64_t key, uint64_t subkey)
{
    struct wly_map_slot *found = map->capacity ? wly_map_probe(map, key, subkey) : NULL;
    if (!found || !found->value) {
        return;
    }
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(found - map->slots);
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        size_t home = wly_map_home(map, map->slots[at].key, map->slots[at].subkey);
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
}

void wly_map_free(struct wly_map *map)
{
    free(map->slots);
    *map = (struct wly_map){0};
}
