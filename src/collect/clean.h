/* Going through what this user's programs have left in shared memory. */
#ifndef WLY_COLLECT_CLEAN_H
#define WLY_COLLECT_CLEAN_H

#include <stdbool.h>
#include <stdint.h>

/* Rings of an ended program that stay, since they could not be saved. */
struct wly_kept_rings {
    const char *shared_path;
    const char *capture_path, *program; /* NULL if the rings cannot be read */
    uint64_t bytes;
    int error; /* an errno value; ENOENT: their capture is not where it was */
};

struct wly_cleaning {
    uint64_t saved, removed, in_use;
    uint64_t homeless, failed; /* both are kept */
    uint64_t freed_bytes;
};

/* What ended programs left is saved into its capture. What cannot be is removed if `discard` is
 * set, and otherwise kept: a capture that is not found may only have been renamed. */
struct wly_cleaning wly_clean_shared_memory(bool discard,
                                            void (*on_kept)(const struct wly_kept_rings *rings));

#endif
