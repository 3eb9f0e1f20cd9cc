#include "base/names.h"

#include <ctype.h>
#include <string.h>

static uint64_t hash_of(const char *text, size_t length)
{
    uint64_t hash = 0xCBF29CE484222325U; /* FNV-1a */
    for (size_t i = 0; i < length; i++) {
        hash = (hash ^ (unsigned char)text[i]) * 0x100000001B3U;
    }
    return hash;
}

/* Strings with equal hashes take successive subkeys; `*subkey` ends at the first free one. */
static uint32_t find(const struct wly_names *names, const char *text, size_t length, uint64_t hash,
                     uint64_t *subkey)
{
    for (*subkey = 0;; ++*subkey) {
        uint64_t found = wly_map_get(&names->by_hash, hash, *subkey);
        if (!found) {
            return WLY_NO_NAME;
        }
        const char *candidate = names->texts.items[found - 1];
        if (strncmp(candidate, text, length) == 0 && !candidate[length]) {
            return (uint32_t)(found - 1);
        }
    }
}

uint32_t wly_names_add_bytes(struct wly_names *names, const char *text, size_t length)
{
    length = strnlen(text, length);
    uint64_t hash = hash_of(text, length);
    uint64_t subkey;
    uint32_t number = find(names, text, length, hash, &subkey);
    if (number != WLY_NO_NAME) {
        return number;
    }
    *WLY_APPEND(&names->texts) = memcpy(wly_allocate(length + 1, 1), text, length);
    wly_map_put(&names->by_hash, hash, subkey, names->texts.count);
    return (uint32_t)(names->texts.count - 1);
}

uint32_t wly_names_add(struct wly_names *names, const char *text)
{
    return wly_names_add_bytes(names, text, strlen(text));
}

uint32_t wly_names_find(const struct wly_names *names, const char *text)
{
    size_t length = strlen(text);
    uint64_t subkey;
    return find(names, text, length, hash_of(text, length), &subkey);
}

void wly_names_free(struct wly_names *names)
{
    for (size_t i = 0; i < names->texts.count; i++) {
        free(names->texts.items[i]);
    }
    free(names->texts.items);
    wly_map_free(&names->by_hash);
    *names = (struct wly_names){0};
}

/* Levenshtein's, without regard to letter case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t b_length = strlen(b);
    size_t *row = wly_allocate(b_length + 1, sizeof *row);
    for (size_t j = 0; j <= b_length; j++) {
        row[j] = j;
    }
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            size_t replaced =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            size_t inserted_or_removed = WLY_MIN(row[j], row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = WLY_MIN(replaced, inserted_or_removed);
        }
    }
    size_t distance = row[b_length];
    free(row);
    return distance;
}

const char *wly_nearest_name(const char *mistyped, const char *const *candidates, size_t count)
{
    const char *nearest = NULL;
    size_t least = 3 + strlen(mistyped) / 8;
    for (size_t i = 0; i < count; i++) {
        size_t distance = edit_distance(mistyped, candidates[i]);
        if (distance < least) {
            least = distance;
            nearest = candidates[i];
        }
    }
    return nearest;
}
