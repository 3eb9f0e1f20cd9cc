/* Looking after a capture's directory: making it ready, and rescuing what killed programs left. */
#ifndef WLY_COLLECT_CAPTURE_H
#define WLY_COLLECT_CAPTURE_H

#include <whylate/collect.h>

#include "format/drain.h"

/* How long a recorder may take from joining a capture to having its shared memory ready. */
#define WLY_JOINING_NS (10 * WLY_NS_PER_SECOND)

/* In a capture that is being replaced. It is a capture itself, should whylate be killed then. */
#define WLY_ASIDE_DIRECTORY "whylate.replaced"

/* The hold of a collector on a capture. */
struct wly_claim {
    int directory;
    int lock_file;
};

int wly_capture_claim(struct wly_claim *claim, const char *path,
                      const struct whylate_collect_options *options, struct whylate_error *error);
void wly_capture_unclaim(const struct wly_claim *claim);

/* Removes its records, and the rings that it points to. Returns 0, or -1 with errno set. */
int wly_capture_empty(const struct wly_claim *claim);

bool wly_is_capture(const char *path);

/* Whether a recorder has had time to store its first definitions. Only from then on can a format
 * that builds on captures, such as latrec's, be recognised. */
bool wly_capture_has_begun(const char *path);

/* Saves an ended recorder's shared memory, compressed. Returns 0 or a negative errno value. */
int wly_capture_rescue(int capture, uint32_t number);

/* Replacing a capture in a way that can be undone. The first makes it empty; the second gives it
 * back what it had in place of what it has, unless a recorder still runs; the third makes the
 * replacement final. */
int wly_capture_set_aside(const char *path, struct whylate_error *error);
bool wly_capture_put_back(const char *path);
void wly_capture_discard_aside(const char *path);

/* What its files take, in whole blocks and without holes, as du counts. */
uint64_t wly_directory_bytes(const char *path);

#endif
