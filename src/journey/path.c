/* The critical path walks back from the last stage, through whatever each stage waited for. */
#include "journey/path.h"

#define CALLS_SEARCHED 256U

struct walk {
    struct wly_path *path;
    struct wly_tracer *tracer;
    uint64_t visit;
    uint64_t start_ns;
    bool has_skipped; /* a stage, on the way to the last one found */
};

void wly_path_free(struct wly_path *path)
{
    free(path->waypoints.items);
    free(path->branches.items);
    free(path->side_hops.items);
}

/* Where branches of one journey merge, the path takes the one that came last. */
static void reach_down(struct walk *walk, struct wly_node *parent, const struct wly_edge *edge,
                       uint32_t *shared)
{
    struct wly_node *child = edge->child;
    uint32_t exit = wly_node_stage_before(parent, edge->parent_steps, UINT64_MAX);
    uint64_t via_ns =
        exit == WLY_NO_STEP ? parent->via_ns : parent->steps.items[exit].record.time_ns;
    if (wly_edge_is_return(edge) || child->is_discarded) {
        return;
    }
    if (child->visit != walk->visit) {
        child->is_shared = parent->is_shared || child->journeys_merge;
        if (child->is_shared && ++*shared > WLY_MAX_SHARED_IDS) {
            return;
        }
        child->visit = walk->visit;
        *WLY_APPEND(&walk->tracer->stack) = child;
    } else if (via_ns <= child->via_ns) {
        return;
    }
    child->via = (struct wly_place){parent, edge->parent_steps};
    child->via_ns = via_ns;
    child->via_edge = (uint32_t)(edge - parent->edges.items);
}

/* The way to the last stage comes first, so that the limit on shared ids seldom cuts it. */
static void find_branches(struct walk *walk, struct wly_node *root)
{
    struct wly_tracer *tracer = walk->tracer;
    uint32_t shared = 0;
    root->via = (struct wly_place){0};
    root->via_ns = 0;
    root->is_shared = false;
    root->visit = walk->visit;
    tracer->stack.count = 0;
    for (struct wly_node *node = root; node->reach.last_edge && node->visit == walk->visit;
         node = node->edges.items[node->reach.last_edge - 1].child) {
        reach_down(walk, node, &node->edges.items[node->reach.last_edge - 1], &shared);
    }
    for (size_t next = 0; next <= tracer->stack.count; next++) {
        struct wly_node *node = next ? tracer->stack.items[next - 1] : root;
        for (size_t i = 0;
             i < node->edges.count && !(node->is_shared && shared > WLY_MAX_SHARED_IDS); i++) {
            reach_down(walk, node, &node->edges.items[i], &shared);
        }
        if (next) {
            *WLY_APPEND(&walk->path->branches) = node;
        }
    }
}

/* A reply that timed out now and then was still waited for. A stage that often comes later was not,
 * nor one that ever does on a branch that began side by side. */
static bool are_independent(const struct wly_shape *shape, const struct wly_step *steps,
                            const struct wly_step *step, const struct wly_step *other)
{
    unsigned order = wly_shape_order(shape, other->stage, step->stage);
    uint32_t ours = steps[step->own_first].stage;
    uint32_t theirs = steps[other->own_first].stage;
    return order & WLY_ORDER_OFTEN_AFTER ||
           (order & WLY_ORDER_RACES &&
            (wly_shape_order(shape, theirs, ours) & wly_shape_order(shape, ours, theirs) &
             WLY_ORDER_OFTEN_AFTER));
}

/* Whether a stage may have waited for an earlier one that another stream stamped on its id.
 *
 *     client: send ........... got       `got` waited for `reply`: the server was called
 *     server:      take reply
 *
 *     audio: begin .......... done       `done` did not wait for the video, which usually
 *     video:       begin done            ends later
 */
static bool waited_for(const struct walk *walk, const struct wly_node *node, uint32_t at,
                       uint32_t earlier)
{
    const struct wly_shape *shape = walk->tracer->shape;
    const struct wly_step *steps = node->steps.items;
    const struct wly_step *step = &steps[at];
    const struct wly_step *other = &steps[earlier];
    const struct wly_step *opener = &steps[step->own_first];
    bool is_again = step->marks & (WLY_STEP_REPEATS | WLY_STEP_SPREADS);
    /* Whoever declares middle stages has laid out the path. */
    if (other->marks & WLY_STEP_LEFT_OUT ||
        walk->tracer->vocabulary->terms.items[other->record.event].place == WHYLATE_PLACE_MIDDLE) {
        return !(other->marks & WLY_STEP_LEFT_OUT);
    }
    if (is_again && node->takes_turns && other->marks & (WLY_STEP_REPEATS | WLY_STEP_RECURS)) {
        return true;
    }
    if ((!is_again && are_independent(shape, steps, step, other)) ||
        (steps[other->own_first].stage == opener->stage && opener->traits & WLY_TRAIT_FANS_OUT)) {
        return false;
    }
    if (step->own_before == WLY_NO_STEP) {
        return true;
    }
    if (other->traits & WLY_TRAIT_SEND_RETURNED) {
        return false;
    }
    if ((other->own_before != WLY_NO_STEP && other->own_before > step->own_before) ||
        other->own_first == steps->next_stage) {
        return true;
    }
    return other->own_first > step->own_first &&
           (other->own_after == WLY_NO_STEP ||
            !(wly_shape_order(shape, steps[other->own_after].stage, step->stage) &
              WLY_ORDER_RACES));
}

/* The stage on its own id that a stage waited for, or WLY_NO_STEP. */
static uint32_t own_predecessor(struct walk *walk, struct wly_place place)
{
    const struct wly_node *node = place.node;
    uint32_t at = place.step;
    walk->has_skipped = false;
    while ((at = wly_node_stage_before(node, at, UINT64_MAX)) != WLY_NO_STEP &&
           at != wly_step_at(place)->own_before && !waited_for(walk, node, place.step, at)) {
        walk->has_skipped = true;
    }
    bool is_before_start =
        at != WLY_NO_STEP &&
        (at < node->first_step || node->steps.items[at].record.time_ns < walk->start_ns);
    return is_before_start ? WLY_NO_STEP : at;
}

static struct wly_waypoint *add_waypoint(struct walk *walk, struct wly_place place)
{
    const struct wly_step *step = wly_step_at(place);
    struct wly_waypoint *waypoint = WLY_APPEND(&walk->path->waypoints);
    *waypoint = (struct wly_waypoint){
        .step = step,
        .step_at = place.step,
        .cause = walk->tracer->vocabulary->terms.items[step->record.event].cause,
        .node = place.node,
        .is_loop = step->marks & WLY_STEP_REPEATS && step->traits & WLY_TRAIT_LOOPS,
    };
    return waypoint;
}

/* Adds the node's cause records from before step `end` back to step `first`, as far as they lie
 * between `since_ns` and the waypoint added last. */
static void add_causes(struct walk *walk, struct wly_node *node, uint32_t first, uint32_t end,
                       uint64_t since_ns, uint32_t only_stream)
{
    const struct wly_path *path = walk->path;
    for (uint32_t at = end; node->has_causes && at-- > first;) {
        const struct whylate_record *record = &node->steps.items[at].record;
        if (walk->tracer->vocabulary->terms.items[record->event].kind == WHYLATE_KIND_CAUSE &&
            record->time_ns >= since_ns &&
            (only_stream == UINT32_MAX || only_stream == record->stream) &&
            record->time_ns <=
                path->waypoints.items[path->waypoints.count - 1].step->record.time_ns) {
            add_waypoint(walk, (struct wly_place){node, at});
        }
    }
}

/* The path leaves a parent at its last stage before the link, or sooner if the child had begun by
 * then. So no hop is negative. */
static struct wly_place exit_above(const struct walk *walk, struct wly_place entry)
{
    uint64_t time_ns = wly_step_at(entry)->record.time_ns;
    for (struct wly_place via = entry.node->via; via.node; via = via.node->via) {
        uint32_t exit = wly_node_stage_before(via.node, via.step, time_ns);
        if (exit == WLY_NO_STEP) {
            exit = wly_node_stage_before(via.node, (uint32_t)via.node->steps.count, time_ns);
        }
        if (exit != WLY_NO_STEP && exit >= via.node->first_step &&
            via.node->steps.items[exit].record.time_ns >= walk->start_ns) {
            return (struct wly_place){via.node, exit};
        }
    }
    return (struct wly_place){0};
}

/* A parent that calls one child after another waited for the one before, though it stamped nothing
 * between them. Returns where that one came back, or else `exit`. */
static struct wly_place earlier_call(const struct walk *walk, const struct wly_node *child,
                                     struct wly_place exit)
{
    const struct wly_node *parent = child->via.node;
    struct wly_place latest = exit;
    uint32_t first = child->via_edge - WLY_MIN(child->via_edge, CALLS_SEARCHED);
    for (uint32_t i = first; parent == exit.node && parent->is_on_path && i < child->via_edge;
         i++) {
        const struct wly_edge *edge = &parent->edges.items[i];
        struct wly_place end = wly_edge_end(edge);
        if (!end.node || end.node->visit != walk->visit || end.node->is_on_path) {
            continue;
        }
        const struct wly_step *step = wly_step_at(end);
        if (step->record.time_ns >= wly_step_at(latest)->record.time_ns &&
            step->record.time_ns <= child->first_ns &&
            (wly_edge_is_return(edge) ||
             !(wly_shape_order(walk->tracer->shape, step->stage, child->opener) &
               WLY_ORDER_NOT_AWAITED))) {
            latest = end;
        }
    }
    return latest;
}

/* From the first stage on the path of one id, to the stage of another that it came from. */
static struct wly_place climb(struct walk *walk, struct wly_place entry, struct wly_place start)
{
    size_t entry_at = walk->path->waypoints.count - 1;
    struct wly_place exit = exit_above(walk, entry);
    exit = exit.node ? exit : start;
    struct wly_place before = earlier_call(walk, entry.node, exit);
    uint64_t since_ns = wly_step_at(before)->record.time_ns;
    for (struct wly_place place = entry; place.node; place = place.node->via) {
        bool is_exit = place.node == exit.node;
        add_causes(walk, place.node, is_exit ? exit.step : 0, place.step, since_ns, UINT32_MAX);
        if (is_exit) {
            break;
        }
        struct wly_waypoint *waypoint = &walk->path->waypoints.items[entry_at];
        if (!waypoint->merge && place.node->parents > 1 && !place.node->is_carrier) {
            waypoint->merge = place.node;
        }
    }
    return before;
}

/* The end of the branch that a stage awaited, if that came after `before`; otherwise `before`. */
static struct wly_place or_awaited(const struct walk *walk, struct wly_place place,
                                   struct wly_place before)
{
    const struct wly_step *step = wly_step_at(place);
    struct wly_place end = step->awaited ? wly_edge_end(&place.node->edges.items[step->awaited - 1])
                                         : (struct wly_place){0};
    return end.node && end.node->visit == walk->visit && !end.node->is_on_path &&
                   wly_step_at(end)->record.time_ns >= wly_step_at(before)->record.time_ns
               ? end
               : before;
}

static struct wly_place step_back(struct walk *walk, struct wly_place place, struct wly_place start)
{
    const struct wly_step *step = wly_step_at(place);
    struct wly_place before = {place.node, own_predecessor(walk, place)};
    if (before.step == WLY_NO_STEP) {
        return climb(walk, place, start);
    }
    uint32_t first = before.step;
    before = or_awaited(walk, place, before);
    add_causes(walk, place.node, first, place.step, wly_step_at(before)->record.time_ns,
               walk->has_skipped ? step->record.stream : UINT32_MAX);
    return before;
}

/* Past the limit on shared ids, one hop stands for the rest of the way. */
static struct wly_place fold(struct walk *walk, struct wly_node *root, struct wly_place start)
{
    add_waypoint(walk, root->reach.last);
    walk->path->journey.doubts |= WLY_DOUBT(FOLDED);
    struct wly_place deepest = start;
    for (struct wly_node *node = root; node->visit == walk->visit;
         node = node->edges.items[node->reach.last_edge - 1].child) {
        uint32_t exit =
            wly_node_stage_before(node, node->edges.items[node->reach.last_edge - 1].parent_steps,
                                  wly_step_at(root->reach.last)->record.time_ns);
        if (exit != WLY_NO_STEP && exit >= node->first_step &&
            node->steps.items[exit].record.time_ns >= walk->start_ns) {
            deepest = (struct wly_place){node, exit};
        }
    }
    return deepest;
}

static void walk_back(struct walk *walk, struct wly_node *root, struct wly_place start)
{
    struct wly_path *path = walk->path;
    struct wly_place place = root->reach.last;
    walk->start_ns = wly_step_at(start)->record.time_ns;
    if (wly_step_at(place)->record.time_ns < walk->start_ns ||
        (place.node == start.node && place.step < start.step)) {
        place = start;
    } else if (place.node->visit != walk->visit) {
        place = fold(walk, root, start);
    }
    while (place.node != start.node || place.step != start.step) {
        place.node->is_on_path = true;
        add_waypoint(walk, place);
        place = step_back(walk, place, start);
    }
    add_waypoint(walk, start);
    for (size_t low = 0, high = path->waypoints.count - 1; low < high; low++, high--) {
        struct wly_waypoint swapped = path->waypoints.items[low];
        path->waypoints.items[low] = path->waypoints.items[high];
        path->waypoints.items[high] = swapped;
    }
}

/* From a stage to its rare repetition is a retry. */
static void mark_retries(struct walk *walk)
{
    struct wly_waypoint *waypoints = walk->path->waypoints.items;
    struct wly_marks *marks = &walk->tracer->marks;
    marks->serial++;
    for (uint32_t at = 0; at < walk->path->waypoints.count; at++) {
        const struct wly_step *step = waypoints[at].step;
        ((struct wly_node *)waypoints[at].node)->is_on_path = false;
        if (step->stage == WLY_NO_STAGE) {
            continue;
        }
        struct wly_mark *mark = WLY_AT(&marks->by_stage, step->stage);
        if (step->marks & WLY_STEP_REPEATS && !waypoints[at].is_loop &&
            mark->serial == marks->serial && waypoints[mark->step].node == waypoints[at].node) {
            for (uint32_t between = mark->step + 1; between <= at; between++) {
                waypoints[between].is_retry = true;
            }
        }
        *mark = (struct wly_mark){marks->serial, at};
    }
}

static void add_side_hop(struct walk *walk, struct wly_place place)
{
    const struct wly_step *step = wly_step_at(place);
    if (step->stage == WLY_NO_STAGE || step->marks & WLY_STEP_CRITICAL) {
        return;
    }
    struct wly_place before = {place.node, own_predecessor(walk, place)};
    before = before.step == WLY_NO_STEP ? exit_above(walk, place) : or_awaited(walk, place, before);
    if (before.node && wly_step_at(before)->record.time_ns <= step->record.time_ns) {
        *WLY_APPEND(&walk->path->side_hops) =
            (struct whylate_side_hop){wly_step_at(before)->listed_at, step->listed_at};
    }
}

static void flip_critical_marks(const struct wly_path *path)
{
    for (size_t i = 0; i < path->waypoints.count; i++) {
        ((struct wly_step *)path->waypoints.items[i].step)->marks ^= WLY_STEP_CRITICAL;
    }
}

/* Each stage off the critical path ends a hop too, from the stage that it waited for. */
static void find_side_hops(struct walk *walk)
{
    const struct wly_path *path = walk->path;
    uint32_t listed = 0;
    for (size_t i = 0; i <= path->branches.count; i++) {
        struct wly_node *node = i ? path->branches.items[i - 1] : path->root;
        for (uint32_t at = 0; at < node->steps.count; at = wly_node_next_listed(node, at)) {
            node->steps.items[at].listed_at = listed++;
        }
    }
    flip_critical_marks(path);
    for (size_t i = 0; i <= path->branches.count; i++) {
        struct wly_node *node = i ? path->branches.items[i - 1] : path->root;
        for (uint32_t at = 0; at < node->steps.count; at = wly_node_next_listed(node, at)) {
            add_side_hop(walk, (struct wly_place){node, at});
        }
    }
    flip_critical_marks(path);
}

/* A root without a stage has lost its beginning, so its journey is shown from its first branch. */
static struct wly_place start_of(const struct wly_path *path, struct wly_node *root)
{
    struct wly_node *node = root->first_step == WLY_NO_STEP ? root->reach.last.node : root;
    if (!node || node->visit != root->visit) {
        return (struct wly_place){0};
    }
    for (struct wly_node *above = node; path->branches.count && above; above = above->via.node) {
        node = above->first_step == WLY_NO_STEP ? node : above;
    }
    return (struct wly_place){node, node->first_step};
}

static bool is_message(const struct wly_shape *shape, const struct wly_node *root)
{
    if (root->is_discarded || (!root->reach.last.node && !root->reach.drop_reason)) {
        return false;
    }
    if (shape->from != WLY_NO_STAGE) {
        return root->first_step != WLY_NO_STEP;
    }
    /* With --to, kinds of journey that never go there are left out. */
    return shape->to == WLY_NO_STAGE || root->reach.has_to || !root->has_first_stage ||
           wly_shape_traits(shape, root->kind, WLY_NO_STAGE) & WLY_KIND_REACHES_TO;
}

static void describe(struct wly_path *path, const struct wly_tracer *tracer)
{
    const struct wly_shape *shape = tracer->shape;
    const struct wly_node *root = path->root;
    const struct wly_reach *reach = &root->reach;
    struct whylate_journey *journey = &path->journey;
    bool has_end = shape->to == WLY_NO_STAGE ? reach->has_end : reach->has_to;
    journey->first_stage_missing = !root->has_first_stage && shape->from == WLY_NO_STAGE;
    journey->kind = shape->from != WLY_NO_STAGE    ? shape->from
                    : journey->first_stage_missing ? WLY_NO_STAGE
                                                   : root->kind;
    if (has_end && !reach->hangs && !journey->first_stage_missing && path->waypoints.count > 1) {
        journey->status = WHYLATE_COMPLETE;
        journey->doubts |= reach->drop_reason ? WLY_DOUBT(PARTIAL) : 0;
    } else if (reach->drop_reason && !has_end && (!reach->hangs || root->is_dropped)) {
        journey->status = WHYLATE_DROPPED;
    }
    journey->drop_reason = reach->drop_reason;
    if (path->waypoints.count) {
        const struct wly_stage *stages = tracer->vocabulary->stages.items;
        journey->first_stage = stages[path->waypoints.items->step->stage].name;
        journey->last_stage =
            stages[path->waypoints.items[path->waypoints.count - 1].step->stage].name;
    }
}

bool wly_path_trace(struct wly_path *path, struct wly_node *root, struct wly_tracer *tracer)
{
    path->root = root;
    path->waypoints.count = path->branches.count = path->side_hops.count = 0;
    path->numbered_by = NULL;
    path->journey =
        (struct whylate_journey){.status = WHYLATE_INCOMPLETE, .doubts = root->reach.doubts};
    if (!is_message(tracer->shape, root)) {
        return false;
    }
    struct walk walk = {.path = path, .tracer = tracer, .visit = ++*tracer->visits};
    find_branches(&walk, root);
    struct wly_place start = start_of(path, root);
    if (start.node) {
        walk_back(&walk, root, start);
        mark_retries(&walk);
        if (tracer->finds_side_hops) {
            find_side_hops(&walk);
        }
    }
    describe(path, tracer);
    return true;
}
