/* Looking after a capture's directory: making it ready, and rescuing what killed programs left. */
#ifndef WLY_COLLECT_CAPTURE_H
#define WLY_COLLECT_CAPTURE_H

#include <whylate/collect.h>

#include "format/drain.h"

/* How long a recorder may take from joining a capture to having its shared memory ready. */
#define WLY_JOINING_NS (10 * WLY_NS_PER_SECOND)

/* The hold of a collector on a capture. */
struct wly_claim {
    int directory;
    int lock_file;
};

int wly_capture_claim(struct wly_claim *claim, const char *path,
                      const struct whylate_collect_options *options, struct whylate_error *error);
void wly_capture_unclaim(const struct wly_claim *claim);

bool wly_is_capture(const char *path);

/* Whether a recorder has had time to store its first definitions. Only from then on can a format
 * that builds on captures, such as latrec's, be recognised. */
bool wly_capture_has_begun(const char *path);

/* Saves an ended recorder's shared memory, compressed. Returns 0 or a negative errno value. */
int wly_capture_rescue(int capture, uint32_t number);

struct wly_cleaning {
    uint64_t saved, removed, in_use, failed;
    uint64_t freed_bytes;
};

/* Goes through this user's shared memory. What ended programs left is saved into its capture, or
 * removed if that is gone. With `discard`, what cannot be saved is removed too. */
struct wly_cleaning wly_clean_shared_memory(bool discard);

#endif
