/* What a journey's slow hop waited for, step by step down to the root, for the waterfall. */
#ifndef WLY_PRESENT_DRAW_LANES_H
#define WLY_PRESENT_DRAW_LANES_H

#include "base/memory.h"
#include "present/wording.h"

struct wly_chain_lane {
    char *name, *caption;
    uint32_t cause;
    uint64_t span;     /* of that cause */
    double start, end; /* in spans from the journey's start, so perhaps negative */
};

struct wly_chain_lanes {
    WLY_ARRAY(struct wly_chain_lane) all;
};

struct wly_chain_lanes wly_chain_lanes_of(const struct wly_analysis *analysis,
                                          const struct whylate_journey *journey);
void wly_chain_lanes_free(struct wly_chain_lanes *lanes);

#endif
