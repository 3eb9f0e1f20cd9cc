/* Values as bytes, for another process that runs the same build. One function describes a value for
 * both directions: its calls append when packing, and fill in when unpacking. */
#ifndef WLY_BASE_PACK_H
#define WLY_BASE_PACK_H

#include <stdbool.h>

#include <whylate/histogram.h>

#include "base/names.h"

/* All zero packs. Free `bytes.items`. */
struct wly_pack {
    WLY_ARRAY(char) bytes;
    bool is_unpacking;
    bool is_broken; /* the bytes ran out, and zeros were given in their place */
    size_t unpacked_bytes;
};

/* It borrows the bytes. */
struct wly_pack wly_unpacker_of(const void *bytes, size_t count);

void wly_pack_bytes(struct wly_pack *pack, void *value, size_t bytes);
#define WLY_PACK(pack, value) wly_pack_bytes(pack, value, sizeof *(value))

/* The count of the items that follow. */
size_t wly_pack_count(struct wly_pack *pack, size_t count);

/* For items without pointers. */
#define WLY_PACK_ARRAY(pack, array)                                                    \
    do {                                                                               \
        (array)->count = wly_pack_count(pack, (array)->count);                         \
        WLY_RESERVE(array, (array)->count);                                            \
        wly_pack_bytes(pack, (array)->items, (array)->count * sizeof *(array)->items); \
    } while (0)

/* The same, but unpacking appends. */
#define WLY_PACK_MORE(pack, array)                                                     \
    do {                                                                               \
        size_t first_ = (pack)->is_unpacking ? (array)->count : 0;                     \
        size_t more_ = wly_pack_count(pack, (array)->count);                           \
        (array)->count = first_ + more_;                                               \
        WLY_RESERVE(array, (array)->count + 1);                                        \
        wly_pack_bytes(pack, (array)->items + first_, more_ * sizeof *(array)->items); \
    } while (0)

/* The text may be NULL. When it is unpacked, `texts` owns it. */
void wly_pack_text(struct wly_pack *pack, const char **text, struct wly_names *texts);

/* These add what they unpack to what is there. */
void wly_pack_counts(struct wly_pack *pack, uint64_t *counts, size_t count);
void wly_pack_map(struct wly_pack *pack, struct wly_map *map);
void wly_pack_histogram(struct wly_pack *pack, struct whylate_histogram *histogram);

#endif
