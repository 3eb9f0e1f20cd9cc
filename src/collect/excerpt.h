/* Keeping only a part of a capture that goes on and on: forgetting its past, and copying a window
 * of it into a capture of its own. Both move whole chunks, and decode none. */
#ifndef WLY_COLLECT_EXCERPT_H
#define WLY_COLLECT_EXCERPT_H

#include <whylate/error.h>

#include "base/memory.h"
#include "format/directory.h"

struct wly_forgetting_place {
    uint64_t offset;      /* of the first chunk that may still go */
    uint64_t skip_offset; /* of the skip chunk that ends there, or 0 */
    bool is_done;
};

struct wly_forgetting {
    WLY_ARRAY(struct wly_forgetting_place) by_process;
};

/* Frees the disk under records from before `time_ns`. The capture stays readable. Returns 0 or a
 * negative errno value. */
int wly_capture_forget(int capture, struct wly_forgetting *forgetting, uint64_t time_ns);

/* Makes `path` a capture of the records within the window, with the property "trigger". */
int wly_capture_excerpt(int capture, const char *path, struct wly_excerpt window,
                        const char *trigger, struct whylate_error *error);

/* Removes a capture's own files, and its directory if that is all. */
void wly_capture_remove(const char *path);

#endif
