/* From a root's nodes to a journey: its status, its critical path, its hops and their causes. */
#ifndef WLY_ANALYSIS_JOURNEY_H
#define WLY_ANALYSIS_JOURNEY_H

#include "analysis/tracker.h"

/* A stage or a cause record on the critical path. */
struct wly_waypoint {
    const struct wly_step *step;
    const struct wly_term *term;
    const struct wly_node *node;
    bool ends_retry;
};

struct wly_stage_mark {
    uint64_t node_visit;
    size_t waypoint;
};

struct wly_pattern_step {
    uint32_t event, stream;
};

/* The journey that was built last, and the memory that it lives in. */
struct wly_builder {
    struct wly_tracker *tracker;
    struct whylate_journey journey;
    const struct wly_node *root;
    WLY_ARRAY(struct wly_node *) nodes;
    WLY_ARRAY(struct wly_node *) route;
    WLY_ARRAY(const struct whylate_record *) records;
    WLY_ARRAY(struct wly_waypoint) path;
    WLY_ARRAY(struct wly_stage_mark) marks; /* by stage */
    WLY_ARRAY(struct whylate_hop) hops;
    WLY_ARRAY(struct whylate_cause_time) causes;
    WLY_ARRAY(struct whylate_evidence) evidence;
    WLY_ARRAY(struct wly_pattern_step) pattern; /* empty unless the next journey may repeat it */
    uint32_t pattern_kind;
    uint64_t stray_links;   /* ids that were linked on, where no id of the lot had a stage */
    bool are_hops_numbered; /* the caller sets it; it lasts while journeys repeat */
};

static inline const struct wly_term *wly_step_term(const struct wly_builder *builder,
                                                   const struct wly_step *step)
{
    return &builder->tracker->vocabulary->terms.items[step->record.event];
}

static inline bool wly_step_is_stage(const struct wly_builder *builder, const struct wly_step *step)
{
    return wly_step_term(builder, step)->kind == WHYLATE_KIND_STAGE;
}

/* Returns NULL if the root is no message. The hops have no number yet, and no evidence. */
struct whylate_journey *wly_build_journey(struct wly_builder *builder, struct wly_node *root);

/* Fills `builder->path`, from the root to the step `terminal` of `last_node`. */
void wly_trace_path(struct wly_builder *builder, struct wly_node *last_node,
                    const struct wly_step *terminal);

/* Makes the hops of `builder->path`. Evidence costs more, so it is added only for journeys that are
 * kept, by making them again; their numbers stay. */
void wly_build_hops(struct wly_builder *builder, bool with_evidence);

void wly_builder_free(struct wly_builder *builder);

#endif
