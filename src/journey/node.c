/* How a node ends, and what it reaches. */
#include "journey/node.h"

#include "journey/evidence.h"
#include "stream/catalog.h"

bool wly_node_has_handed_on(const struct wly_node *node)
{
    for (size_t i = node->edges.count; !node->has_linked_on && i-- > 0;) {
        const struct wly_node *child = node->edges.items[i].child;
        if (child->is_carrier && child->opener != WLY_NO_STAGE) {
            return true;
        }
    }
    return node->has_linked_on;
}

/* How many of the node's steps are before `time_ns`. */
static uint32_t steps_before(const struct wly_node *node, uint64_t time_ns)
{
    uint32_t low = 0;
    uint32_t high = (uint32_t)node->steps.count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (node->steps.items[middle].record.time_ns >= time_ns) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

uint32_t wly_node_stage_before(const struct wly_node *node, uint32_t steps, uint64_t time_ns)
{
    if (steps && node->steps.items[steps - 1].record.time_ns > time_ns) {
        steps = steps_before(node, time_ns + 1);
    }
    if (!steps) {
        return WLY_NO_STEP;
    }
    const struct wly_step *step = &node->steps.items[steps - 1];
    return step->stage != WLY_NO_STAGE ? steps - 1 : step->own_before;
}

struct wly_size wly_node_size(const struct wly_node *node)
{
    struct wly_size size = {0};
    for (uint32_t at = 0; at < node->steps.count && size.steps < WLY_LARGEST_SIZE; at++) {
        const struct wly_step *step = &node->steps.items[at];
        size.steps += step->stage != WLY_NO_STAGE;
        size.streams += step->stage != WLY_NO_STAGE && step->own_first == at;
        size.declared_ends += (step->marks & WLY_STEP_CLOSES) != 0;
    }
    return size;
}

struct wly_place wly_edge_end(const struct wly_edge *edge)
{
    if (!wly_edge_is_return(edge)) {
        return edge->child->is_discarded ? (struct wly_place){0} : edge->child->reach.back;
    }
    uint32_t step = wly_node_stage_before(edge->child, edge->child_steps, UINT64_MAX);
    return (struct wly_place){step == WLY_NO_STEP ? NULL : edge->child, step};
}

uint32_t wly_edge_next_stage(const struct wly_node *parent, const struct wly_edge *edge,
                             uint64_t end_ns)
{
    uint32_t at = steps_before(parent, end_ns);
    at = WLY_MAX(at, edge->parent_steps);
    return at < parent->steps.count ? parent->steps.items[at].next_stage : WLY_NO_STEP;
}

void wly_marks_free(struct wly_marks *marks)
{
    free(marks->by_stream.items);
    free(marks->by_stage.items);
    wly_map_free(&marks->by_both);
}

static void mark_stage(struct wly_node *node, uint32_t at, struct wly_marks *marks)
{
    struct wly_step *steps = node->steps.items;
    struct wly_step *step = &steps[at];
    struct wly_mark *own = WLY_AT(&marks->by_stream, step->record.stream);
    struct wly_mark *same = WLY_AT(&marks->by_stage, step->stage);
    step->own_before = own->serial == marks->serial ? own->step : WLY_NO_STEP;
    step->own_first = at;
    if (step->own_before != WLY_NO_STEP) {
        step->own_first = steps[step->own_before].own_first;
        steps[step->own_before].own_after = at;
    }
    if (same->serial == marks->serial) {
        struct wly_step *earlier = &steps[same->step];
        bool repeats = earlier->record.stream == step->record.stream;
        if (!repeats) {
            wly_map_put(&marks->by_both, step->stage, earlier->record.stream, marks->serial);
            repeats =
                wly_map_get(&marks->by_both, step->stage, step->record.stream) == marks->serial;
        }
        step->marks = repeats ? WLY_STEP_REPEATS : WLY_STEP_SPREADS;
        earlier->marks |= WLY_STEP_RECURS;
    }
    *own = *same = (struct wly_mark){marks->serial, at};
}

/* `read write read write` on two threads is one loop. Had either run ahead, they would be two. */
static bool takes_turns(const struct wly_node *node, struct wly_marks *marks)
{
    uint32_t count = 0;
    uint32_t period = 0;
    for (size_t at = 0; at < node->steps.count; at++) {
        const struct wly_step *step = &node->steps.items[at];
        if (!(step->marks & (WLY_STEP_REPEATS | WLY_STEP_SPREADS | WLY_STEP_RECURS))) {
            continue;
        }
        uint32_t *last = &marks->by_stage.items[step->stage].step;
        period = step->marks & WLY_STEP_REPEATS && !period ? count - *last : period;
        if (step->marks & WLY_STEP_SPREADS ||
            (period && (!(step->marks & WLY_STEP_REPEATS) || count - *last != period))) {
            return false;
        }
        *last = count++;
    }
    return period > 0;
}

/* A step that is no stage has the stage before it, of any stream, as its `own_before`. */
static void mark_steps(struct wly_node *node, const struct wly_shape *shape,
                       struct wly_marks *marks)
{
    marks->serial++;
    uint32_t stage_at = WLY_NO_STEP;
    node->first_step = WLY_NO_STEP;
    for (uint32_t at = 0; at < node->steps.count; at++) {
        struct wly_step *step = &node->steps.items[at];
        step->marks = step->awaited = step->traits = 0;
        step->own_before = stage_at;
        step->own_after = WLY_NO_STEP;
        if (step->stage != WLY_NO_STAGE) {
            mark_stage(node, at, marks);
            step->traits = wly_shape_traits(shape, node->kind, step->stage);
            stage_at = at;
            bool may_begin =
                shape->from == WLY_NO_STAGE || step->stage == shape->from || node->parents;
            node->first_step = may_begin ? WLY_MIN(node->first_step, at) : node->first_step;
        }
    }
    node->takes_turns = takes_turns(node, marks);
    stage_at = WLY_NO_STEP;
    for (uint32_t at = (uint32_t)node->steps.count; at-- > 0;) {
        stage_at = node->steps.items[at].stage != WLY_NO_STAGE ? at : stage_at;
        node->steps.items[at].next_stage = stage_at;
    }
}

/* A node being concluded. */
struct ending {
    struct wly_node *node;
    const struct wly_shape *shape;
    const struct wly_vocabulary *vocabulary;
    uint32_t last;     /* the step at which it stops */
    uint32_t decisive; /* the one that says whether it has ended */
};

static unsigned traits_at(const struct ending *ending, uint32_t step)
{
    return ending->node->steps.items[step].traits;
}

/* Whether a stage after the end is on a branch beside the end's own: it has also come before that
 * end, and its visit is not one that the end's always follows, as a sender's is. */
static bool runs_beside(const struct ending *ending, uint32_t at, uint32_t end)
{
    const struct wly_step *steps = ending->node->steps.items;
    const struct wly_step *ours = &steps[steps[at].own_first];
    const struct wly_step *theirs = &steps[steps[end].own_first];
    return !(steps[at].marks & WLY_STEP_LEFT_OUT) &&
           !(steps[at].traits & WLY_TRAIT_SEND_RETURNED) &&
           wly_shape_order(ending->shape, steps[at].stage, steps[end].stage) & WLY_ORDER_RACES &&
           (ours > theirs ||
            wly_shape_order(ending->shape, ours->stage, theirs->stage) & WLY_ORDER_RACES);
}

/* A declared end, or the stage of --to, closes the visit of its stream, unless another declared end
 * follows there. The last of them ends the node: `take done(END) idle` on each of three subscribers
 * ends with the third `done`. A subscriber that declares none still counts. */
static void close_at_declared_ends(struct ending *ending)
{
    struct wly_node *node = ending->node;
    struct wly_step *steps = node->steps.items;
    uint32_t end = WLY_NO_STEP;
    for (uint32_t at = node->first_step; at < node->steps.count; at++) {
        struct wly_step *step = &steps[at];
        bool closes = node->has_to ? step->stage == ending->shape->to
                                   : ending->vocabulary->terms.items[step->record.event].place ==
                                         WHYLATE_PLACE_END;
        if (step->stage == WLY_NO_STAGE) {
            continue;
        }
        if (closes && !(step->marks & WLY_STEP_LEFT_OUT && step->marks & WLY_STEP_REPEATS)) {
            ending->last = end = at;
            step->marks |= node->has_to ? 0 : WLY_STEP_CLOSES;
            for (uint32_t own = step->own_first; own != WLY_NO_STEP; own = steps[own].own_after) {
                steps[own].marks &= ~(uint32_t)WLY_STEP_LEFT_OUT;
                steps[own].marks |= own > at ? WLY_STEP_LEFT_OUT : 0;
            }
        } else if (end != WLY_NO_STEP && !node->has_to && runs_beside(ending, at, end)) {
            ending->last = at;
        }
    }
    for (uint32_t at = 0; end != WLY_NO_STEP && at < node->steps.count; at++) {
        steps[at].marks |= at > ending->last ? WLY_STEP_LEFT_OUT : 0;
        bool counts = steps[at].marks & WLY_STEP_LEFT_OUT && steps[at].stage != WLY_NO_STAGE;
        node->reach.doubts |= counts && !node->has_to ? WLY_DOUBT(AFTER_END) : 0;
    }
}

/* A sender's one stage after its receiver is done is left out. One that stamps several is still at
 * work on the message. */
static void end_at_last_stage(struct ending *ending)
{
    struct wly_node *node = ending->node;
    ending->last = wly_node_stage_before(node, (uint32_t)node->steps.count, UINT64_MAX);
    ending->decisive = ending->last;
    bool is_at_work = false;
    for (uint32_t at = ending->last; at != WLY_NO_STEP;
         at = wly_node_stage_before(node, at, UINT64_MAX)) {
        if (traits_at(ending, at) & WLY_TRAIT_SEND_RETURNED) {
            is_at_work |= node->steps.items[at].own_after != WLY_NO_STEP;
            continue;
        }
        /* Unless the message never left its sender. */
        if (node->steps.items[at].record.stream != node->steps.items[ending->last].record.stream) {
            node->reach.doubts |= is_at_work ? 0 : WLY_DOUBT(SEND_RETURNED);
            ending->last = is_at_work ? ending->last : at;
            ending->decisive = at;
        }
        break;
    }
}

/* Branches may share the id. One of those hangs if its stream stops where it seldom does, beside
 * others or with fewer declared ends than usual, or if an end that races with others is missing. */
static bool has_hung_visit(const struct ending *ending)
{
    const struct wly_node *node = ending->node;
    unsigned usual_ends = 0;
    struct wly_size size =
        node->is_closed && !node->has_to ? wly_node_size(node) : (struct wly_size){0};
    bool lacks_an_end =
        size.declared_ends && size.steps < WLY_LARGEST_SIZE &&
        size.declared_ends < wly_map_get(&ending->shape->sizes, node->kind, WLY_FACT_DECLARED_ENDS);
    for (uint32_t at = 0; at < node->steps.count; at++) {
        const struct wly_step *step = &node->steps.items[at];
        unsigned traits = step->traits;
        usual_ends += traits & WLY_TRAIT_USUAL_END && !(step->marks & WLY_STEP_RECURS);
        if (traits & WLY_TRAIT_STAYS && step->own_after == WLY_NO_STEP && !node->is_dropped &&
            (traits_at(ending, step->own_first) & WLY_TRAIT_FANS_OUT ||
             (lacks_an_end && !(step->marks & WLY_STEP_CLOSES)))) {
            return true;
        }
    }
    return !node->is_closed && traits_at(ending, ending->decisive) & WLY_TRAIT_RACES &&
           usual_ends < wly_shape_usual_ends(ending->shape, node->kind);
}

/* It has fewer stages than nearly all of its kind, and nothing in their place, because a stream
 * stops where it usually goes on or never has it: `publish | take | take done`. */
static bool may_lack_branch(const struct ending *ending)
{
    const struct wly_node *node = ending->node;
    const struct wly_map *usual = &ending->shape->sizes;
    struct wly_size size = wly_node_size(node);
    if (size.steps >= wly_map_get(usual, node->kind, WLY_FACT_STEPS)) {
        return false;
    }
    bool is_short = size.streams < wly_map_get(usual, node->kind, WLY_FACT_STREAMS);
    for (uint32_t at = 0; at < node->steps.count; at++) {
        const struct wly_step *step = &node->steps.items[at];
        unsigned traits = step->stage == WLY_NO_STAGE ? WLY_TRAIT_COMMON : traits_at(ending, at);
        if (!(traits & WLY_TRAIT_COMMON) || traits & WLY_TRAIT_LOOPS) {
            return false;
        }
        is_short |= traits & WLY_TRAIT_STAYS && step->own_after == WLY_NO_STEP;
    }
    return is_short;
}

/* Fewer branches end than in others of its kind: a subscriber was not meant to have it, or lost it.
 */
static bool has_fewer_ends(const struct ending *ending)
{
    const struct wly_node *node = ending->node;
    uint64_t ends = 0;
    if (!wly_ends_beside_others(traits_at(ending, ending->decisive))) {
        return false;
    }
    for (uint32_t at = 0; at < node->steps.count; at++) {
        const struct wly_step *step = &node->steps.items[at];
        ends += step->own_after == WLY_NO_STEP && wly_ends_beside_others(step->traits);
    }
    return ends < wly_map_get(&ending->shape->sizes, node->kind, WLY_FACT_LEAVES);
}

static uint32_t doubts_of_shape(const struct ending *ending)
{
    const struct wly_node *node = ending->node;
    unsigned of_kind = wly_shape_traits(ending->shape, node->kind, WLY_NO_STAGE);
    uint32_t doubts = of_kind & WLY_KIND_COLLIDES ? WLY_DOUBT(SHARED_IDS) : 0;
    doubts |= node->is_merged_late && !(of_kind & WLY_KIND_MERGES) ? WLY_DOUBT(REUSED_ID) : 0;
    for (uint32_t at = 0; at <= ending->last; at++) {
        const struct wly_step *step = &node->steps.items[at];
        unsigned traits = step->traits;
        bool is_surplus = step->marks & (WLY_STEP_REPEATS | WLY_STEP_SPREADS) &&
                          !(traits & (WLY_TRAIT_LOOPS | WLY_TRAIT_SPREADS));
        doubts |= is_surplus && of_kind & WLY_KIND_OVERLAPS ? WLY_DOUBT(REUSED_ID) : 0;
        if (traits & WLY_TRAIT_MAY_SPLIT && at >= node->first_step && at < ending->last &&
            ending->shape->to == WLY_NO_STAGE) {
            doubts |= WLY_DOUBT(TWO_TASKS);
        }
    }
    if (of_kind & WLY_KIND_MAY_LACK_FIRST && !node->is_linked &&
        ending->shape->from == WLY_NO_STAGE) {
        doubts |= WLY_DOUBT(OPTIONAL_FIRST);
    }
    return doubts;
}

static void conclude_stages(struct ending *ending)
{
    struct wly_node *node = ending->node;
    struct wly_reach *reach = &node->reach;
    if (node->is_closed) {
        close_at_declared_ends(ending);
    }
    reach->has_end = ending->last != WLY_NO_STEP;
    reach->has_to = reach->has_end && node->has_to;
    if (!reach->has_end) {
        end_at_last_stage(ending);
        unsigned traits = traits_at(ending, ending->decisive);
        if (wly_node_has_handed_on(node)) {
            node->hangs = !(traits & WLY_TRAIT_RESTS);
            reach->has_end = traits & WLY_TRAIT_ENDS;
            traits = traits & WLY_TRAIT_MAY_NOT_REST ? WLY_TRAIT_MAY_NOT_END : 0;
        } else {
            node->hangs = !(traits & WLY_TRAIT_ENDS);
            reach->has_end = !node->hangs;
        }
        reach->has_end &= !node->is_dropped || node->is_at_end;
        bool is_unsure = traits & WLY_TRAIT_MAY_NOT_END && ending->shape->to == WLY_NO_STAGE;
        reach->doubts |= is_unsure && !node->is_dropped ? WLY_DOUBT(OPTIONAL_END) : 0;
    }
    node->hangs = (node->hangs || has_hung_visit(ending)) && !node->is_dropped;
    bool is_inferred = !node->is_closed && ending->shape->to == WLY_NO_STAGE;
    if (is_inferred && !node->hangs && !node->is_dropped &&
        ((node->has_first_stage && may_lack_branch(ending)) ||
         ((node->has_first_stage || node->is_linked) && has_fewer_ends(ending)))) {
        reach->doubts |= WLY_DOUBT(MISSING_BRANCH);
    }
    reach->doubts |= doubts_of_shape(ending);
    reach->last = reach->back = (struct wly_place){node, ending->last};
}

static bool are_on_two_clocks(const struct wly_vocabulary *vocabulary, uint32_t a, uint32_t b)
{
    if (a == b || a == UINT32_MAX || b == UINT32_MAX) {
        return false;
    }
    const struct whylate_stream_info *one = whylate_reader_stream(vocabulary->reader, a);
    const struct whylate_stream_info *other = whylate_reader_stream(vocabulary->reader, b);
    return one->input != other->input || one->host != other->host;
}

static void reach_own_steps(const struct ending *ending)
{
    struct wly_node *node = ending->node;
    struct wly_reach *reach = &node->reach;
    for (size_t at = 0; at < node->steps.count; at++) {
        const struct whylate_record *record = &node->steps.items[at].record;
        const struct wly_term *term = &ending->vocabulary->terms.items[record->event];
        reach->spans_clocks |= are_on_two_clocks(ending->vocabulary, reach->stream, record->stream);
        reach->stream = record->stream;
        if (term->kind == WHYLATE_KIND_DROP && node->is_dropped) {
            reach->drop_reason = term->name;
        }
    }
}

/* Stages of one nanosecond are told apart by their exact times, and then a child's is the later. */
static bool runs_further(const struct ending *ending, const struct wly_reach *child)
{
    const struct wly_reach *reach = &ending->node->reach;
    if (!child->last.node || !reach->last.node || child->has_to != reach->has_to) {
        return child->last.node && (!reach->last.node || child->has_to);
    }
    const struct whylate_record *theirs = &wly_step_at(child->last)->record;
    const struct whylate_record *ours = &wly_step_at(reach->last)->record;
    const struct wly_catalog *catalog = wly_reader_catalog(ending->vocabulary->reader);
    return theirs->time_ns != ours->time_ns
               ? theirs->time_ns > ours->time_ns
               : wly_record_extra_ps(catalog, theirs) >= wly_record_extra_ps(catalog, ours);
}

static void reach_child(const struct ending *ending, uint32_t edge)
{
    struct wly_node *node = ending->node;
    struct wly_reach *reach = &node->reach;
    const struct wly_reach *child = &node->edges.items[edge].child->reach;
    if (runs_further(ending, child)) {
        reach->last = child->last;
        reach->last_edge = edge + 1;
    }
    /* A branch that the node went on without is not waited for either. */
    bool is_handed_on =
        ending->last == WLY_NO_STEP || ending->last < node->edges.items[edge].parent_steps;
    if (is_handed_on && child->back.node &&
        (!reach->back.node ||
         wly_step_at(child->back)->record.time_ns >= wly_step_at(reach->back)->record.time_ns)) {
        reach->back = child->back;
    }
    reach->doubts |= child->doubts;
    reach->record_flags |= child->record_flags;
    reach->spans_clocks |=
        child->spans_clocks || are_on_two_clocks(ending->vocabulary, reach->stream, child->stream);
    reach->stream = reach->stream == UINT32_MAX ? child->stream : reach->stream;
    reach->last_ns = WLY_MAX(reach->last_ns, child->last_ns);
    reach->drop_reason = child->drop_reason ? child->drop_reason : reach->drop_reason;
    reach->has_end |= child->has_end;
    reach->has_to |= child->has_to;
    reach->hangs |= child->hangs && !node->has_to;
}

/* A stage waited for the branch that came back last since the stage before it. Without a link back,
 * that takes a branch which usually ends before this stage. */
static void note_awaited(const struct ending *ending, uint32_t number)
{
    struct wly_node *node = ending->node;
    const struct wly_edge *edge = &node->edges.items[number];
    struct wly_place end = wly_edge_end(edge);
    uint32_t at =
        end.node ? wly_edge_next_stage(node, edge, wly_step_at(end)->record.time_ns) : WLY_NO_STEP;
    if (at == WLY_NO_STEP) {
        return;
    }
    struct wly_step *step = &node->steps.items[at];
    if (!wly_edge_is_return(edge) &&
        wly_shape_order(ending->shape, wly_step_at(end)->stage, step->stage) &
            WLY_ORDER_NOT_AWAITED) {
        return;
    }
    const struct wly_edge *rival = step->awaited ? &node->edges.items[step->awaited - 1] : NULL;
    int lead = rival ? wly_edge_is_return(edge) - wly_edge_is_return(rival) : 1;
    if (lead > 0 || (lead == 0 && wly_step_at(end)->record.time_ns >=
                                      wly_step_at(wly_edge_end(rival))->record.time_ns)) {
        step->awaited = number + 1;
    }
}

void wly_node_conclude(struct wly_node *node, const struct wly_shape *shape,
                       const struct wly_vocabulary *vocabulary, struct wly_marks *marks)
{
    struct ending ending = {node, shape, vocabulary, WLY_NO_STEP, WLY_NO_STEP};
    node->reach = (struct wly_reach){.record_flags = node->record_flags,
                                     .stream = UINT32_MAX,
                                     .first_ns = node->first_ns,
                                     .last_ns = node->last_ns};
    mark_steps(node, shape, marks);
    reach_own_steps(&ending);
    if (node->opener != WLY_NO_STAGE) {
        conclude_stages(&ending);
    } else {
        node->hangs =
            node->is_linked && !node->edges.count && !node->is_carrier && !node->is_return &&
            !node->is_dropped && !node->has_linked_on &&
            !(wly_shape_traits(shape, WLY_OF_LINKS, node->link_event) & WLY_LINK_LEADS_NOWHERE);
    }
    node->hangs &= !node->is_discarded;
    node->reach.hangs = node->hangs;
    node->reach.doubts |= node->doubts;
    for (uint32_t i = 0; i < node->edges.count; i++) {
        const struct wly_edge *edge = &node->edges.items[i];
        if (!wly_edge_is_return(edge) && !edge->child->is_discarded) {
            reach_child(&ending, i);
        }
        note_awaited(&ending, i);
    }
}
