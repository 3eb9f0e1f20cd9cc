/* The life of nodes: making them, settling them, handing on their journeys, and freeing them. */
#include "base/invariant.h"
#include "journey/tracker.h"

#define SLAB_NODES 256
#define KEPT_STEP_CAPACITY 64 /* a freed node keeps arrays up to this size for its next use */
#define FORESEEN_STEPS 8U
#define LEAST_SWEEP_RECORDS 1024U
#define SHORT_PATIENCE 1024U /* for what looks finished, so that nodes stay in the cache */
#define LIVE_OPEN_PATIENCE (1U << 20)

/* One id in this many is recalled, so a few that come back stand for thousands. */
#define RECALL_SHIFT 56
#define RECALLS_THAT_ARE_MANY 4U

static const struct wly_node blank_node = {
    .kind = WLY_NO_STAGE, .opener = WLY_NO_STAGE, .last_stage = WLY_NO_STAGE};

static uint64_t hash_of(const struct wly_node *node)
{
    return (node->id + node->subkey * 0xD6E8FEB86659FD93U + 1) * 0x9E3779B97F4A7C15U;
}

static uint64_t *recall_slot(const struct wly_tracker *tracker, uint64_t hash)
{
    return hash >> RECALL_SHIFT ? NULL : &tracker->recalled[(hash >> 40) % WLY_RECALLED_IDS];
}

struct wly_node *wly_node_new(struct wly_tracker *tracker, uint64_t id, uint64_t subkey)
{
    if (!tracker->free_nodes) {
        struct wly_node *slab = wly_allocate(SLAB_NODES, sizeof *slab);
        *WLY_APPEND(&tracker->slabs) = slab;
        for (size_t i = 0; i + 1 < SLAB_NODES; i++) {
            slab[i].newer = &slab[i + 1];
        }
        tracker->free_nodes = slab;
    }
    struct wly_node *node = tracker->free_nodes;
    tracker->free_nodes = node->newer;
    /* A sample reuses no node. This one will most likely have as many steps as the others. */
    if (WLY_RARELY(tracker->tracking == WLY_TRACKS_SAMPLE) && tracker->oldest) {
        WLY_RESERVE(&node->steps, WLY_MIN(tracker->oldest->steps.count, FORESEEN_STEPS));
    }
    /* A copy compiles to a few moves, and a memset() of this size to one slow instruction. */
    memcpy((char *)node + offsetof(struct wly_node, signature),
           (const char *)&blank_node + offsetof(struct wly_node, signature),
           offsetof(struct wly_node, words) - offsetof(struct wly_node, signature));
    node->id = node->message_id = id;
    node->subkey = subkey;
    node->serial = node->journey = ++tracker->serials;
    node->born_at = node->touched_at = tracker->records;
    node->begun_at = tracker->uses_begun;
    node->first_ns = node->last_ns = tracker->now_ns;
    node->older = tracker->newest;
    node->newer = NULL;
    *(tracker->newest ? &tracker->newest->newer : &tracker->oldest) = node;
    tracker->newest = node;
    tracker->node_count++;
    return node;
}

static void free_arrays(struct wly_node *node)
{
    free(node->steps.items);
    free(node->words.items);
    free(node->edges.items);
}

static inline void recycle(struct wly_tracker *tracker, struct wly_node *node)
{
    *(node->older ? &node->older->newer : &tracker->oldest) = node->newer;
    *(node->newer ? &node->newer->older : &tracker->newest) = node->older;
    tracker->node_count--;
    tracker->unplaced_steps -= WLY_CHECKS_INVARIANTS * (int64_t)node->steps.count;
    if (node->steps.capacity > KEPT_STEP_CAPACITY) {
        free_arrays(node);
        *node = (struct wly_node){0};
    }
    node->serial = node->steps.count = node->words.count = node->edges.count = 0;
    node->newer = tracker->free_nodes;
    tracker->free_nodes = node;
}

static void flush_route(struct wly_tracker *tracker, struct wly_route *route)
{
    for (size_t i = 0; route->uses && i < route->facts.all.count; i++) {
        wly_evidence_add(&tracker->loose->evidence, route->facts.all.items[i], route->uses);
    }
    route->signature = route->uses = 0;
}

void wly_tracker_flush_routes(struct wly_tracker *tracker)
{
    for (size_t i = 0; tracker->routes && i < WLY_ROUTES; i++) {
        flush_route(tracker, &tracker->routes[i]);
    }
    tracker->roles.count = 0;
    wly_tracker_update(tracker);
}

static inline bool is_lossy(const struct wly_tracker *tracker, uint64_t since_ns, uint64_t until_ns)
{
    return tracker->rules->gaps.all.count &&
           wly_gaps_touch(&tracker->rules->gaps, since_ns, until_ns);
}

static inline bool is_alone(const struct wly_node *node)
{
    return !node->parents && !node->edges.count;
}

/* Concludes the node and counts its facts, or finds that a node like it has been concluded. */
static inline struct wly_route *conclude(struct wly_tracker *tracker, struct wly_node *node)
{
    bool lossy = is_lossy(tracker, node->first_ns, node->last_ns);
    /* What a sample's last quarter has touched may well go on. */
    bool may_go_on = tracker->tracking == WLY_TRACKS_SAMPLE && !tracker->has_seen_all &&
                     node->is_current && node->touched_at > tracker->records / 4 * 3;
    uint64_t state = (uint64_t)node->doubts << 7 | lossy << 6 | may_go_on << 5 |
                     node->is_dropped << 4 | node->is_discarded << 3 | node->is_linked << 2 |
                     node->is_overlapped << 1 | node->has_first_stage;
    if (node->is_linked || node->edges.count || node->has_linked_on) {
        state = state << 8 | WLY_MIN(node->parents, 2) << 4 | node->was_linked_late << 3 |
                !node->edges.count << 2 | wly_node_has_handed_on(node) << 1 | node->is_merged_late;
    }
    uint64_t signature = (node->signature ^ state) * 0xD6E8FEB86659FD93U | 1;
    struct wly_route *route = &tracker->routes[(signature >> 40) % WLY_ROUTES];
    bool is_known = route->signature == signature && node->steps.count;
    if (is_known && is_alone(node)) {
        node->hangs = route->hangs;
        node->reach.last_ns = node->last_ns;
    } else {
        wly_node_conclude(node, &tracker->rules->shape, tracker->vocabulary,
                          &tracker->tracer.marks);
    }
    if (!is_known) {
        flush_route(tracker, route);
        route->signature = signature;
        if (tracker->tracking != WLY_TRACKS_AGAIN) {
            wly_list_facts(node, lossy, may_go_on, &route->facts);
        }
        route->hangs = node->hangs;
        route->reach = node->reach;
        route->is_message = is_alone(node) && wly_path_trace(&route->path, node, &tracker->tracer);
    }
    route->uses += wly_window_has(tracker->own, node->first_ns);
    return route;
}

static void add_loose_end(struct wly_tracker *tracker, const struct wly_node *node,
                          uint64_t direction, uint64_t time_ns)
{
    *WLY_APPEND(&tracker->loose->ends) =
        (struct wly_loose_end){node->id, node->subkey | direction, time_ns, time_ns};
}

/* A node may be the rest of another if it began with neither a first stage nor a link to it, or has
 * a link and no more. It may go on if it hangs, or if it ends where a requeue may follow. */
static void note_loose_ends(struct wly_tracker *tracker, const struct wly_node *node)
{
    bool is_orphan = !node->is_linked && !node->has_first_stage &&
                     !(node->is_discarded && node->opener == WLY_NO_STAGE);
    bool is_empty = node->hangs && node->opener == WLY_NO_STAGE;
    bool may_requeue =
        node->is_at_end && wly_shape_traits(&tracker->rules->shape, node->kind, node->last_stage) &
                               WLY_TRAIT_MAY_REQUEUE;
    if ((is_orphan || is_empty || node->began_early) && !node->has_predecessor) {
        add_loose_end(tracker, node, WLY_SEEKS_EARLIER, node->first_ns);
    }
    /* The next slice would see links to this one too, and so miss nothing that it could tell. */
    bool is_busy_merge = node->parents > 1 && node->last_ns >= tracker->own.until_ns &&
                         node->last_ns - tracker->own.until_ns >= tracker->now_ns - node->last_ns;
    if ((is_orphan || node->hangs || may_requeue || is_busy_merge) && node->is_current &&
        !tracker->has_seen_all) {
        add_loose_end(tracker, node, 0, node->last_ns);
    }
}

/* A slice answers for the nodes that begin in it and all below them, and for those that reach into
 * it without a beginning that it could see. */
static inline void answer_for(struct wly_tracker *tracker, const struct wly_node *node)
{
    struct wly_window own = tracker->own;
    if (node->is_wanted) {
        tracker->own_last_ns = WLY_MAX(tracker->own_last_ns, node->last_ns);
        if (node->last_ns >= own.until_ns && node->first_ns < own.until_ns) {
            *WLY_APPEND(&tracker->loose->crossings) =
                (struct wly_gap){node->first_ns, node->last_ns};
        }
    } else if (node->first_ns >= own.since_ns || node->reach.last_ns < own.since_ns ||
               node->is_linked || node->has_first_stage) {
        return;
    }
    if (!node->is_final || node->hangs || node->began_early) {
        note_loose_ends(tracker, node);
    }
}

static inline void hand_on(struct wly_tracker *tracker, struct wly_path *path,
                           const struct wly_reach *reach, uint32_t doubts)
{
    const struct wly_node *root = path->root;
    struct whylate_journey *journey = &path->journey;
    const struct wly_waypoint *first = path->waypoints.count ? path->waypoints.items : NULL;
    uint32_t record_flags = is_alone(root) ? root->record_flags : reach->record_flags;
    uint32_t own_doubts = doubts;
    journey->id = root->id;
    journey->start_ns = first ? first->step->record.time_ns : root->first_ns;
    journey->total_ns =
        first ? first[path->waypoints.count - 1].step->record.time_ns - journey->start_ns : 0;
    if (record_flags & ~(uint32_t)(WHYLATE_RECORD_BACKDATED | WHYLATE_RECORD_DERIVED)) {
        doubts |= record_flags & WHYLATE_RECORD_AMBIGUOUS ? WLY_DOUBT(UNCERTAIN_LINK) : 0;
        doubts |= record_flags & WHYLATE_RECORD_LATE ? WLY_DOUBT(REORDERED) : 0;
        doubts |= record_flags & WHYLATE_RECORD_CLAMPED ? WLY_DOUBT(CLAMPED) : 0;
        doubts |=
            record_flags & WHYLATE_RECORD_SKEWED && reach->spans_clocks ? WLY_DOUBT(SKEWED) : 0;
    }
    /* What is missing before its first record, or after its last, may be in any gap on that side.
     */
    if (is_lossy(tracker, journey->first_stage_missing ? 0 : root->first_ns,
                 journey->status == WHYLATE_INCOMPLETE && reach->hangs ? UINT64_MAX
                                                                       : root->reach.last_ns)) {
        doubts |= WLY_DOUBT(LOSSY);
    }
    journey->doubts = doubts;
    journey->flags = doubts ? wly_flags_of_doubts(doubts) : 0;
    bool is_open = journey->status == WHYLATE_INCOMPLETE && !journey->first_stage_missing;
    journey->is_given_up = tracker->is_giving_up && is_open;
    tracker->loose->evicted +=
        tracker->tracking == WLY_TRACKS_LIVE && is_open && !tracker->has_seen_all;
    if (reach->has_to && tracker->tracking != WLY_TRACKS_AGAIN) {
        wly_evidence_add(&tracker->loose->evidence,
                         (struct wly_fact){root->kind, WLY_NO_STAGE, 0, WLY_FACT_REACHES_TO, 0}, 1);
    }
    tracker->hand_on(tracker->context, path);
    journey->doubts = own_doubts;
}

/* One that the program stamped, rather than one that a reader inferred. */
static bool is_stray_link(const struct wly_tracker *tracker, const struct wly_node *root)
{
    return !root->reach.last.node && root->has_linked_on && !root->is_linked &&
           !(root->record_flags & WHYLATE_RECORD_DERIVED) && !root->is_discarded &&
           !tracker->rules->gaps.all.count;
}

/* Frees the root, and what no other journey shares. */
static inline void release(struct wly_tracker *tracker, struct wly_node *node)
{
    size_t base = tracker->stack.count;
    for (;; node = tracker->stack.items[--tracker->stack.count]) {
        node->is_wanted |= wly_window_has(tracker->own, node->first_ns);
        if (tracker->tracking == WLY_TRACKS_SLICE) {
            answer_for(tracker, node);
        }
        for (size_t i = 0; i < node->edges.count; i++) {
            struct wly_node *child = node->edges.items[i].child;
            if (!wly_edge_is_return(&node->edges.items[i])) {
                child->is_wanted |= node->is_wanted;
                if (!--child->holders) {
                    *WLY_APPEND(&tracker->stack) = child;
                }
            }
        }
        recycle(tracker, node);
        if (tracker->stack.count == base) {
            return;
        }
    }
}

static void note_last_stage(struct wly_tracker *tracker, const struct wly_node *node)
{
    struct wly_fact fact = {node->kind, node->last_stage, 0, WLY_FACT_WAS_LAST, false};
    wly_evidence_add(&tracker->loose->reuse, fact, 1);
    fact.stage = WLY_NO_STAGE;
    wly_evidence_add(&tracker->loose->reuse, fact, 1);
}

/* Its children are settled. A root is handed on and freed. */
static inline void settle(struct wly_tracker *tracker, struct wly_node *node)
{
    if (node->is_current) {
        wly_map_remove(&tracker->node_by_id, node->id, node->subkey);
        uint64_t *slot = recall_slot(tracker, hash_of(node));
        if (slot && (node->has_first_stage || node->is_linked)) {
            *slot = hash_of(node) ^ 1;
        }
    }
    node->is_settled = true;
    struct wly_route *route = conclude(tracker, node);
    bool is_own = wly_window_has(tracker->own, node->first_ns);
    if (tracker->tracking == WLY_TRACKS_SAMPLE && node->opener != WLY_NO_STAGE) {
        note_last_stage(tracker, node);
    }
    if (is_own && (node->is_linked || node->edges.count) && tracker->tracking != WLY_TRACKS_AGAIN) {
        wly_evidence_add_links(&tracker->loose->evidence, node);
    }
    if (node->parents) {
        return;
    }
    if (is_own && is_alone(node) && route->is_message) {
        struct wly_path *path = &route->path;
        path->root = node;
        const struct wly_step *steps = node->steps.items;
        struct wly_waypoint *waypoint = path->waypoints.items;
        for (size_t left = path->waypoints.count; left > 0; left--, waypoint++) {
            waypoint->step = &steps[waypoint->step_at];
        }
        hand_on(tracker, path, &route->reach, path->journey.doubts);
    } else if (is_own && !is_alone(node)) {
        if (wly_path_trace(&tracker->path, node, &tracker->tracer)) {
            hand_on(tracker, &tracker->path, &node->reach, tracker->path.journey.doubts);
        }
        tracker->loose->stray_links += is_stray_link(tracker, node);
    }
    release(tracker, node);
}

void wly_tracker_settle_alone(struct wly_tracker *tracker, struct wly_node *node)
{
    if (tracker->tracking != WLY_TRACKS_SAMPLE && !node->holds_range) {
        node->is_final = true;
        settle(tracker, node);
    }
}

/* When nodes may be settled. All zero settles none that is not long quiet. */
struct haste {
    bool settles_all;
    uint64_t quiet_since_ns, give_up_ns;
};

/* Whether any record that still came for it would be of a new use, or leave a loose end. A reader's
 * generation joins whatever comes, and so does --to until it is reached. */
static bool looks_finished(const struct wly_tracker *tracker, const struct wly_node *node)
{
    const struct wly_shape *shape = &tracker->rules->shape;
    if (!(node->has_first_stage || node->is_linked) || node->opener == WLY_NO_STAGE ||
        node->next_use || node->holds_range || node->is_carrier || node->subkey >> 32 ||
        (shape->to != WLY_NO_STAGE && node->is_past_from && !node->has_to && !node->is_linked) ||
        (!node->is_at_end && tracker->vocabulary->has_discards)) {
        return false;
    }
    unsigned unsure = WLY_TRAIT_MAY_NOT_END | WLY_TRAIT_MAY_NOT_REST | WLY_TRAIT_MAY_REQUEUE;
    return !wly_node_awaits_more(tracker, node) &&
           !(wly_shape_traits(shape, node->kind, node->last_stage) & unsure);
}

static bool is_quiet(const struct wly_tracker *tracker, const struct wly_node *node,
                     const struct haste *haste)
{
    if (haste->settles_all || tracker->is_giving_up) {
        return true;
    }
    uint64_t quiet_records = tracker->records - node->touched_at;
    if (tracker->tracking == WLY_TRACKS_LIVE && node->is_current) {
        return wly_node_awaits_more(tracker, node)
                   ? quiet_records >= LIVE_OPEN_PATIENCE
                   : quiet_records >= WLY_LEAST_PATIENCE || node->last_ns < haste->quiet_since_ns;
    }
    if (!node->is_current) {
        return !node->is_pending;
    }
    uint64_t patience =
        tracker->tracking == WLY_TRACKS_AGAIN ? tracker->rules->longest_quiet : tracker->patience;
    patience = WLY_MAX(patience, WLY_LEAST_PATIENCE);
    uint64_t short_patience = patience - (WLY_LEAST_PATIENCE - SHORT_PATIENCE);
    if (!tracker->patience && quiet_records >= short_patience && looks_finished(tracker, node)) {
        patience = short_patience;
    }
    /* A range is found by its bytes, which no search for its holder's id would see. */
    return quiet_records >= patience &&
           wly_map_get(&tracker->rules->pins, node->id, node->subkey) <= tracker->now_ns &&
           !(node->holds_range && wly_node_awaits_more(tracker, node));
}

/* Settles what it can of a node and those below it, children first. An edge to a node that is on
 * the way down closes a circle, and is cut. */
static void settle_from(struct wly_tracker *tracker, struct wly_node *top, uint64_t sweep,
                        const struct haste *haste)
{
    tracker->stack.count = 0;
    for (struct wly_node *node = top; node;) {
        if (!node->is_on_stack) {
            if (node->swept_in == sweep || !is_quiet(tracker, node, haste)) {
                break;
            }
            node->swept_in = sweep;
            node->is_on_stack = true;
            wly_node_take_waiting_links(
                tracker, node->is_pending
                             ? wly_map_get_pointer(&tracker->node_by_id, node->id, node->subkey)
                             : node);
            *WLY_APPEND(&tracker->stack) = node;
        }
        struct wly_edge *edge = node->children_settled < node->edges.count
                                    ? &node->edges.items[node->children_settled]
                                    : NULL;
        if (!edge) {
            node->is_on_stack = false;
            struct wly_node *above =
                --tracker->stack.count ? tracker->stack.items[tracker->stack.count - 1] : NULL;
            settle(tracker, node);
            node = above;
        } else if (edge->child->is_settled) {
            node->children_settled++;
        } else if (edge->child->is_on_stack) {
            edge->child->parents -= !wly_edge_is_return(edge);
            edge->child->holders -= !wly_edge_is_return(edge);
            node->doubts |= WLY_DOUBT(UNCERTAIN_LINK);
            *edge = node->edges.items[--node->edges.count];
        } else {
            node = edge->child;
        }
    }
    while (tracker->stack.count) {
        tracker->stack.items[--tracker->stack.count]->is_on_stack = false;
    }
}

static void sweep(struct wly_tracker *tracker, const struct haste *haste)
{
    /* Settling frees nodes anywhere in the list, so it goes by a copy. Links that wait go first,
     * since they make parents of nodes that would pass for roots. */
    tracker->holders.count = 0;
    for (struct wly_node *node = tracker->oldest; node; node = node->newer) {
        if (node->touched_at >= tracker->swept_at && !node->has_first_stage &&
            (!node->is_linked || node->opener == WLY_NO_STAGE)) {
            uint64_t *slot = recall_slot(tracker, hash_of(node));
            if (slot && *slot == (hash_of(node) ^ 1)) {
                tracker->recalls++;
                *slot = 0;
            }
        }
        bool is_given_up = node->first_ns < haste->give_up_ns && !node->parents;
        if (!node->is_settled && (is_given_up || is_quiet(tracker, node, haste))) {
            node->was_hurried |= node->next_use != NULL;
            wly_node_take_waiting_links(tracker, node);
            *WLY_APPEND(&tracker->holders) = node;
        }
    }
    tracker->swept_at = tracker->records;
    uint64_t number = ++tracker->visits;
    for (size_t i = 0; i < tracker->holders.count; i++) {
        struct wly_node *node = tracker->holders.items[i];
        if (node->serial && !node->is_settled) {
            tracker->is_giving_up = node->first_ns < haste->give_up_ns && !node->parents;
            settle_from(tracker, node, tracker->is_giving_up ? ++tracker->visits : number, haste);
        }
    }
    tracker->is_giving_up = false;
}

void wly_tracker_sweep(struct wly_tracker *tracker)
{
    if (tracker->tracking != WLY_TRACKS_SAMPLE) {
        sweep(tracker, &(struct haste){0});
    }
    if (tracker->tracking == WLY_TRACKS_SLICE && tracker->recalls >= RECALLS_THAT_ARE_MANY) {
        tracker->patience = WLY_MAX(2 * tracker->patience, WLY_LEAST_PATIENCE);
        tracker->recalls = 0;
    }
    uint64_t period =
        WLY_MAX(LEAST_SWEEP_RECORDS, tracker->node_count + tracker->latest_id_by_stream.count);
    tracker->sweep_at = tracker->records + period;
    /* A node may be joined until the sweep after its patience has run out. */
    uint64_t longest = WLY_MAX(tracker->patience, WLY_LEAST_PATIENCE) + period;
    tracker->loose->longest_quiet = WLY_MAX(tracker->loose->longest_quiet, longest);
    tracker->loose->patience = WLY_MAX(tracker->loose->patience, tracker->patience);
}

void wly_tracker_hurry(struct wly_tracker *tracker, uint64_t quiet_since_ns, uint64_t give_up_ns)
{
    sweep(tracker, &(struct haste){false, quiet_since_ns, give_up_ns});
}

void wly_tracker_finish(struct wly_tracker *tracker, bool has_seen_all)
{
    tracker->has_seen_all = has_seen_all;
    sweep(tracker, &(struct haste){.settles_all = true});
    wly_tracker_flush_routes(tracker);
    /* Every record has been in a node that was handed on, or that was no message. */
    WLY_INVARIANT(!tracker->node_count && !tracker->unplaced_steps && !tracker->node_by_id.count);
}

void wly_tracker_free(struct wly_tracker *tracker)
{
    for (size_t slab = 0; slab < tracker->slabs.count; slab++) {
        for (size_t i = 0; i < SLAB_NODES; i++) {
            free_arrays(&tracker->slabs.items[slab][i]);
        }
        free(tracker->slabs.items[slab]);
    }
    for (size_t i = 0; tracker->routes && i < WLY_ROUTES; i++) {
        free(tracker->routes[i].facts.all.items);
        wly_path_free(&tracker->routes[i].path);
    }
    free(tracker->routes);
    free(tracker->recalled);
    free(tracker->roles.items);
    free(tracker->latest_id_by_stream.items);
    free(tracker->slabs.items);
    free(tracker->stack.items);
    free(tracker->holders.items);
    free(tracker->tracer.stack.items);
    wly_marks_free(&tracker->tracer.marks);
    wly_path_free(&tracker->path);
    wly_map_free(&tracker->node_by_id);
    wly_ranges_free(tracker->ranges);
}

void wly_loose_ends_free(struct wly_loose_ends *loose)
{
    free(loose->ends.items);
    free(loose->crossings.items);
    wly_map_free(&loose->evidence);
    wly_map_free(&loose->reuse);
    *loose = (struct wly_loose_ends){0};
}
