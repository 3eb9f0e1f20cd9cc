/* A circular array of entries, and a map to their places. */
#include "import/latrec/recent.h"

#define MAX_ENTRIES (1U << 17)

static uint64_t scope_of(uint32_t process, unsigned kind)
{
    return (uint64_t)process << 8 | kind;
}

struct wly_latrec_message *wly_latrec_recall(const struct wly_latrec_recent *recent,
                                             uint32_t process, unsigned kind, uint64_t key)
{
    uint64_t place = wly_map_get(&recent->places, key, scope_of(process, kind));
    return place ? &recent->entries.items[place - 1].message : NULL;
}

void wly_latrec_remember(struct wly_latrec_recent *recent, uint32_t process, unsigned kind,
                         uint64_t key, const struct wly_latrec_message *message)
{
    struct wly_latrec_message *known = wly_latrec_recall(recent, process, kind, key);
    if (known && known->branch.generation == message->branch.generation) {
        *known = *message;
        return;
    }
    size_t index = recent->next;
    recent->next = (index + 1) % MAX_ENTRIES;
    struct wly_latrec_recent_entry *entry = WLY_AT(&recent->entries, index);
    if (wly_map_get(&recent->places, entry->key, entry->scope) == index + 1) {
        wly_map_remove(&recent->places, entry->key, entry->scope);
    }
    *entry = (struct wly_latrec_recent_entry){key, scope_of(process, kind), *message};
    wly_map_put(&recent->places, key, entry->scope, index + 1);
}

void wly_latrec_recent_free(struct wly_latrec_recent *recent)
{
    free(recent->entries.items);
    wly_map_free(&recent->places);
}
