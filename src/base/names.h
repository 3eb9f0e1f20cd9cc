/* Numbers distinct strings from 0, in order of first sight. All zero is an empty set. */
#ifndef WLY_BASE_NAMES_H
#define WLY_BASE_NAMES_H

#include "base/map.h"
#include "base/memory.h"

#define WLY_NO_NAME UINT32_MAX

struct wly_names {
    WLY_ARRAY(char *) texts; /* terminated copies, which never move */
    struct wly_map by_hash;
};

uint32_t wly_names_add(struct wly_names *names, const char *text);
/* `text` need not be terminated. It ends at `length` or at a NUL. */
uint32_t wly_names_add_bytes(struct wly_names *names, const char *text, size_t length);
uint32_t wly_names_find(const struct wly_names *names, const char *text); /* or WLY_NO_NAME */
void wly_names_free(struct wly_names *names);

/* The one of `candidates` that `mistyped` most likely meant, or NULL if none is near. */
const char *wly_nearest_name(const char *mistyped, const char *const *candidates, size_t count);

#endif
