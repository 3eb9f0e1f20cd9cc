/* Tracing a journey's critical path back from its last stage. */
#include "analysis/journey.h"

static bool has_earlier_stage(const struct wly_builder *builder, const struct wly_node *node,
                              size_t steps, uint64_t limit_ns)
{
    for (size_t i = 0; i < steps; i++) {
        if (wly_step_is_stage(builder, &node->steps.items[i]) &&
            node->steps.items[i].record.time_ns <= limit_ns) {
            return true;
        }
    }
    return false;
}

/* The sender may stamp "send returned" after the receiver has stamped. Such a record is off the
 * path: it is back on the thread that handed over, and at other times comes before the hand-over.
 */
static bool lost_a_race(const struct wly_builder *builder, const struct wly_node *node,
                        const struct wly_step *step)
{
    const struct wly_waypoint *path = builder->path.items;
    size_t at = builder->path.count;
    while (at > 0 && path[at - 1].step->record.stream != step->record.stream) {
        at--;
    }
    if (at == 0 || at == builder->path.count || path[at - 1].node != node) {
        return false;
    }
    const struct wly_map *successions = &builder->tracker->shape->successions;
    uint32_t stage = wly_step_term(builder, step)->stage;
    return stage != path[at - 1].term->stage &&
           wly_map_get(successions, path[at - 1].term->stage, stage) &&
           wly_map_get(successions, stage, path[at].term->stage);
}

/* Adds the node's first `steps`, up to a time. From a stage to its repetition is a retry. */
static void add_waypoints(struct wly_builder *builder, const struct wly_node *node, size_t steps,
                          uint64_t limit_ns, const struct wly_step *terminal)
{
    uint64_t node_visit = ++builder->tracker->visits;
    WLY_RESERVE(&builder->path, builder->path.count + steps);
    for (size_t i = 0; i < steps && node->steps.items[i].record.time_ns <= limit_ns; i++) {
        const struct wly_step *step = &node->steps.items[i];
        const struct wly_term *term = wly_step_term(builder, step);
        if (term->kind == WHYLATE_KIND_STAGE) {
            struct wly_stage_mark *mark = &builder->marks.items[term->stage];
            bool is_repeat = mark->node_visit == node_visit;
            if (!is_repeat && step != terminal && i >= 2 && lost_a_race(builder, node, step)) {
                continue;
            }
            for (size_t at = mark->waypoint + 1; is_repeat && at < builder->path.count; at++) {
                builder->path.items[at].ends_retry = true;
            }
            *mark = (struct wly_stage_mark){node_visit, builder->path.count};
            builder->path.items[builder->path.count++] =
                (struct wly_waypoint){step, term, node, is_repeat};
        } else if (term->kind == WHYLATE_KIND_CAUSE && builder->path.count) {
            builder->path.items[builder->path.count++] =
                (struct wly_waypoint){step, term, node, false};
        }
    }
}

static uint64_t first_waypoint_ns(const struct wly_builder *builder, const struct wly_node *node,
                                  uint64_t limit_ns)
{
    for (size_t i = 0; i < node->steps.count; i++) {
        enum whylate_kind kind = wly_step_term(builder, &node->steps.items[i])->kind;
        if (kind == WHYLATE_KIND_STAGE || kind == WHYLATE_KIND_CAUSE) {
            return WLY_MIN(node->steps.items[i].record.time_ns, limit_ns);
        }
    }
    return limit_ns;
}

/* The path leaves a parent at the link, or sooner if the child had begun by then. So no hop is
 * negative. On the way up, each node's `via_ns` becomes the latest time that it may contribute. */
void wly_trace_path(struct wly_builder *builder, struct wly_node *last_node,
                    const struct wly_step *terminal)
{
    size_t last_steps = (size_t)(terminal - last_node->steps.items) + 1;
    builder->route.count = 0;
    uint64_t limit_ns = terminal->record.time_ns;
    for (struct wly_node *node = last_node; node; node = node->via) {
        *WLY_APPEND(&builder->route) = node;
        node->via_ns = limit_ns;
        limit_ns = node->via ? first_waypoint_ns(builder, node, limit_ns) : 0;
    }
    for (size_t i = builder->route.count; i-- > 1;) {
        const struct wly_node *node = builder->route.items[i];
        size_t steps = builder->route.items[i - 1]->via_steps;
        steps = has_earlier_stage(builder, node, steps, node->via_ns) ? steps : node->steps.count;
        add_waypoints(builder, node, steps, node->via_ns, NULL);
    }
    add_waypoints(builder, last_node, last_steps, UINT64_MAX, terminal);
}
