/* What a journey waited for, step by step down to the root. */
#ifndef WLY_PRESENT_LANES_H
#define WLY_PRESENT_LANES_H

#include "base/memory.h"
#include "present/short_names.h"
#include "present/wording.h"

struct wly_chain_lane {
    const struct whylate_step *step;
    char *name;
    uint64_t span;     /* of the step's cause */
    double start, end; /* in spans from the journey's start, so perhaps negative */
};

struct wly_chain_lanes {
    WLY_ARRAY(struct wly_chain_lane) all;
};

/* Adds the hop that a lane will be named after, if there is one. */
void wly_chain_lanes_add_names(const struct whylate_journey *journey,
                               struct wly_short_names *names);

struct wly_chain_lanes wly_chain_lanes_of(const struct wly_analysis *analysis,
                                          const struct whylate_journey *journey,
                                          const struct wly_short_names *names);
void wly_chain_lanes_free(struct wly_chain_lanes *lanes);

/* The other message that a step of the journey's chain was serving. False if there is none. */
bool wly_step_serves_another(const struct whylate_journey *journey, const struct whylate_step *step,
                             uint64_t *id);

#endif
