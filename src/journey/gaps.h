/* The times in which some stream of the program lost records. */
#ifndef WLY_JOURNEY_GAPS_H
#define WLY_JOURNEY_GAPS_H

#include <whylate/read.h>

#include "base/memory.h"

struct wly_gap {
    uint64_t since_ns, until_ns; /* both are within it */
};

struct wly_gaps {
    WLY_ARRAY(struct wly_gap) all; /* ascending and apart */
};

static inline struct wly_gap wly_gap_of(const struct whylate_record *loss)
{
    return (struct wly_gap){loss->time_ns,
                            WLY_MAX(loss->time_ns, loss->values[WHYLATE_LOSS_UNTIL_NS])};
}

/* Returns whether that changed anything. It is quick for gaps that come in order. */
bool wly_gaps_add(struct wly_gaps *gaps, struct wly_gap gap);

bool wly_gaps_touch(const struct wly_gaps *gaps, uint64_t since_ns, uint64_t until_ns);

#endif
