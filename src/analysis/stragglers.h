/* Ids that got another record after their journey had been handed on.
 *
 * Closed journeys cannot linger for ever, so a very late branch is cut off from its message. That
 * message may well be the slowest. A second pass that keeps these few ids open joins them.
 */
#ifndef WLY_ANALYSIS_STRAGGLERS_H
#define WLY_ANALYSIS_STRAGGLERS_H

#include <stdbool.h>

#include "base/map.h"

/* All zero is empty. */
struct wly_stragglers {
    uint64_t *handed_on; /* a bit for each id, which distant ids share */
    struct wly_map ids;  /* by id and subkey */
};

void wly_stragglers_note_handed_on(struct wly_stragglers *stragglers, uint64_t id, uint64_t subkey);

/* For an id that turned up without its beginning. It counts if it may have been handed on. */
void wly_stragglers_suspect(struct wly_stragglers *stragglers, uint64_t id, uint64_t subkey);

void wly_stragglers_free(struct wly_stragglers *stragglers);

#endif
