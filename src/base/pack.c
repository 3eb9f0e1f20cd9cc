#include "base/pack.h"

#include <string.h>

struct wly_pack wly_unpacker_of(const void *bytes, size_t count)
{
    return (struct wly_pack){.bytes = {(char *)bytes, count, count}, .is_unpacking = true};
}

void wly_pack_bytes(struct wly_pack *pack, void *value, size_t bytes)
{
    if (!bytes) {
        return;
    }
    if (!pack->is_unpacking) {
        WLY_RESERVE(&pack->bytes, pack->bytes.count + bytes);
        memcpy(pack->bytes.items + pack->bytes.count, value, bytes);
        pack->bytes.count += bytes;
    } else if (pack->is_broken || bytes > pack->bytes.count - pack->unpacked_bytes) {
        pack->is_broken = true;
        memset(value, 0, bytes);
    } else {
        memcpy(value, pack->bytes.items + pack->unpacked_bytes, bytes);
        pack->unpacked_bytes += bytes;
    }
}

size_t wly_pack_count(struct wly_pack *pack, size_t count)
{
    WLY_PACK(pack, &count);
    pack->is_broken |= pack->is_unpacking && count > pack->bytes.count - pack->unpacked_bytes;
    return pack->is_broken ? 0 : count;
}

void wly_pack_text(struct wly_pack *pack, const char **text, struct wly_names *texts)
{
    size_t bytes = wly_pack_count(pack, !pack->is_unpacking && *text ? strlen(*text) + 1 : 0);
    if (!pack->is_unpacking) {
        wly_pack_bytes(pack, (void *)*text, bytes);
        return;
    }
    *text = NULL;
    if (bytes) {
        uint32_t number =
            wly_names_add_bytes(texts, pack->bytes.items + pack->unpacked_bytes, bytes - 1);
        *text = texts->texts.items[number];
        pack->unpacked_bytes += bytes;
    }
}

void wly_pack_counts(struct wly_pack *pack, uint64_t *counts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t theirs = counts[i];
        WLY_PACK(pack, &theirs);
        counts[i] += pack->is_unpacking ? theirs : 0;
    }
}

void wly_pack_map(struct wly_pack *pack, struct wly_map *map)
{
    size_t count = wly_pack_count(pack, map->capacity);
    struct wly_map copy = *map;
    if (pack->is_unpacking) {
        copy = (struct wly_map){wly_allocate(count, sizeof *copy.slots), count, 0};
    }
    wly_pack_bytes(pack, copy.slots, count * sizeof *copy.slots);
    if (pack->is_unpacking) {
        wly_map_add_all(map, &copy);
        wly_map_free(&copy);
    }
}

void wly_pack_histogram(struct wly_pack *pack, struct whylate_histogram *histogram)
{
    WLY_ARRAY(uint64_t) words = {0};
    if (!pack->is_unpacking) {
        words.count = whylate_histogram_save(histogram, NULL, 0);
        WLY_RESERVE(&words, words.count);
        whylate_histogram_save(histogram, words.items, words.count);
    }
    WLY_PACK_ARRAY(pack, &words);
    if (pack->is_unpacking) {
        struct whylate_histogram *loaded = whylate_histogram_load(words.items, words.count);
        pack->is_broken |= !loaded;
        if (loaded) {
            whylate_histogram_merge(histogram, loaded);
        }
        whylate_histogram_free(loaded);
    }
    free(words.items);
}
