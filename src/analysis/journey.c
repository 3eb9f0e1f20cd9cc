/* A journey's status and flags, from a walk over its nodes. */
#include "analysis/journey.h"

/* Messages that each link to the next would otherwise each hold all the rest. */
#define MAX_NODES 65536U

/* What a walk over the nodes finds. */
struct survey {
    struct wly_node *end_node, *latest_node; /* of the latest end stage, and of the latest stage */
    const struct wly_step *end, *latest;
    const struct wly_step *drop;
    bool has_open_leaf;
    uint32_t record_flags, flags;
    uint64_t first_ns, last_ns;
};

void wly_builder_free(struct wly_builder *builder)
{
    free(builder->nodes.items);
    free(builder->route.items);
    free(builder->records.items);
    free(builder->path.items);
    free(builder->marks.items);
    free(builder->pattern.items);
    free(builder->hops.items);
    free(builder->causes.items);
    free(builder->evidence.items);
}

/* The time of the node's last stage among its first `steps`, or else of what came before it. */
static uint64_t ready_ns(const struct wly_builder *builder, const struct wly_node *node,
                         size_t steps)
{
    while (steps-- > 0) {
        if (wly_step_is_stage(builder, &node->steps.items[steps])) {
            return node->steps.items[steps].record.time_ns;
        }
    }
    return node->via_ns;
}

/* Where two branches of one journey merge, the critical path takes the one that came last. */
static bool visit_children(struct wly_builder *builder, struct wly_node *node)
{
    bool has_branch = false;
    for (size_t i = 0; i < node->children.count; i++) {
        const struct wly_edge *edge = &node->children.items[i];
        struct wly_node *child = edge->child;
        if (child->is_discarded) {
            continue;
        }
        has_branch |= !child->is_carrier || child->opener != WLY_NO_STAGE;
        uint64_t via_ns = ready_ns(builder, node, edge->parent_steps);
        if (child->visit != node->visit) {
            child->visit = node->visit;
            *WLY_APPEND(&builder->nodes) = child;
        } else if (via_ns <= child->via_ns) {
            continue;
        }
        child->via = node;
        child->via_steps = edge->parent_steps;
        child->via_ns = via_ns;
    }
    return has_branch;
}

static bool has_stream_before(const struct wly_node *node, uint32_t stream,
                              const struct wly_step *step)
{
    for (const struct wly_step *earlier = node->steps.items; earlier < step; earlier++) {
        if (earlier->record.stream == stream) {
            return true;
        }
    }
    return false;
}

/* A stage after the end is mostly a straggler, such as "send returned". But on a thread that the
 * message reached after the end's own, it is the message that goes on, and its time must show. */
static bool goes_beyond(const struct wly_node *node, const struct wly_step *end,
                        const struct wly_step *step)
{
    const struct wly_step *arrival = node->steps.items;
    while (arrival->record.stream != end->record.stream) {
        arrival++;
    }
    return step->record.stream != end->record.stream &&
           !has_stream_before(node, step->record.stream, arrival);
}

static void survey_node(struct wly_builder *builder, struct wly_node *node, struct survey *survey)
{
    const struct wly_shape *shape = builder->tracker->shape;
    const struct wly_step *end = NULL;
    const struct wly_step *latest = NULL;
    WLY_RESERVE(&builder->records, builder->records.count + node->steps.count);
    for (size_t i = 0; i < node->steps.count; i++) {
        struct wly_step *step = &node->steps.items[i];
        const struct wly_term *term = wly_step_term(builder, step);
        step->record.values = node->words.items ? node->words.items + step->words_at : NULL;
        builder->records.items[builder->records.count++] = &step->record;
        survey->record_flags |= step->record.flags;
        if (term->kind == WHYLATE_KIND_STAGE) {
            latest = step;
            if (wly_shape_completes(shape, builder->root->kind, term->stage) ||
                (end && shape->to == WLY_NO_STAGE &&
                 !builder->tracker->vocabulary->stages.items[term->stage].place &&
                 goes_beyond(node, end, step))) {
                end = step;
            }
        } else if (term->kind == WHYLATE_KIND_DROP && node->is_dropped) {
            survey->drop = step;
        }
    }
    if (node->steps.count) {
        survey->first_ns = WLY_MIN(survey->first_ns, node->steps.items[0].record.time_ns);
        survey->last_ns =
            WLY_MAX(survey->last_ns, node->steps.items[node->steps.count - 1].record.time_ns);
    }
    if (end && (!survey->end || end->record.time_ns >= survey->end->record.time_ns)) {
        survey->end = end;
        survey->end_node = node;
    }
    if (latest && (!survey->latest || latest->record.time_ns >= survey->latest->record.time_ns)) {
        survey->latest = latest;
        survey->latest_node = node;
    }
    bool has_branch = node->children.count && visit_children(builder, node);
    bool is_branch = latest || !node->is_carrier;
    survey->has_open_leaf |= is_branch && !has_branch && !end && !node->is_dropped;
    survey->flags |= node->flags;
}

static bool spans_clocks(const struct wly_builder *builder)
{
    const struct whylate_reader *reader = builder->tracker->vocabulary->reader;
    const struct whylate_stream_info *first =
        whylate_reader_stream(reader, builder->records.items[0]->stream);
    for (size_t i = 1; i < builder->records.count; i++) {
        const struct whylate_stream_info *other =
            whylate_reader_stream(reader, builder->records.items[i]->stream);
        if (other->input != first->input || other->host != first->host) {
            return true;
        }
    }
    return false;
}

static uint32_t flags_of(const struct wly_builder *builder, const struct survey *survey)
{
    const struct whylate_journey *journey = &builder->journey;
    uint32_t flags = survey->flags;
    flags |= survey->record_flags & WHYLATE_RECORD_AMBIGUOUS ? WHYLATE_JOURNEY_AMBIGUOUS : 0;
    flags |= survey->record_flags & WHYLATE_RECORD_LATE ? WHYLATE_JOURNEY_REORDERED : 0;
    flags |= survey->record_flags & WHYLATE_RECORD_CLAMPED ? WHYLATE_JOURNEY_CLAMPED : 0;
    flags |= survey->record_flags & WHYLATE_RECORD_SKEWED && spans_clocks(builder)
                 ? WHYLATE_JOURNEY_SKEWED
                 : 0;
    flags |= survey->drop && journey->status == WHYLATE_COMPLETE ? WHYLATE_JOURNEY_PARTIAL : 0;
    /* What is missing before its first record, or after its last, may be in any gap on that side.
     */
    uint64_t since_ns = journey->first_stage_missing ? 0 : survey->first_ns;
    uint64_t until_ns = survey->has_open_leaf && !survey->end ? UINT64_MAX : survey->last_ns;
    if (builder->tracker->gaps.count &&
        wly_tracker_lost_between(builder->tracker, since_ns, until_ns)) {
        flags |= WHYLATE_JOURNEY_LOSSY;
    }
    return flags;
}

static bool is_message(const struct wly_builder *builder, const struct survey *survey)
{
    const struct wly_shape *shape = builder->tracker->shape;
    const struct wly_node *root = builder->root;
    if (root->is_discarded || (!survey->latest && !survey->drop) ||
        (shape->from != WLY_NO_STAGE && root->kind != shape->from)) {
        return false;
    }
    /* With --to, kinds of journey that never go there are left out. */
    return shape->to == WLY_NO_STAGE || survey->end || !root->has_first_stage ||
           wly_map_get(&shape->traits_by_kind, root->kind, shape->to) ||
           shape->from != WLY_NO_STAGE;
}

/* One that the program stamped, rather than one that a reader inferred. */
static bool has_own_link(const struct wly_builder *builder, const struct wly_node *node)
{
    for (size_t i = 0; i < node->steps.count; i++) {
        const struct wly_step *step = &node->steps.items[i];
        if (wly_step_term(builder, step)->kind == WHYLATE_KIND_LINK &&
            !(step->record.flags & WHYLATE_RECORD_DERIVED)) {
            return true;
        }
    }
    return false;
}

/* Most journeys are one id passing the same events on the same streams as the one before. Their
 * status and path need not be worked out again. */
static bool repeats_last(const struct wly_builder *builder, const struct wly_node *root)
{
    if (root->children.count || root->steps.count != builder->pattern.count || !root->steps.count ||
        root->kind != builder->pattern_kind) {
        return false;
    }
    uint32_t differences = 0;
    for (size_t i = 0; i < root->steps.count; i++) {
        const struct whylate_record *record = &root->steps.items[i].record;
        differences |= (record->event ^ builder->pattern.items[i].event) |
                       (record->stream ^ builder->pattern.items[i].stream);
    }
    return !differences;
}

static void remember_pattern(struct wly_builder *builder, const struct wly_node *root)
{
    bool is_plain = !root->children.count && builder->journey.status == WHYLATE_COMPLETE &&
                    builder->path.count == root->steps.count;
    for (size_t i = 0; is_plain && i < root->steps.count; i++) {
        const struct whylate_record *record = &root->steps.items[i].record;
        *WLY_APPEND(&builder->pattern) = (struct wly_pattern_step){record->event, record->stream};
    }
    builder->pattern_kind = root->kind;
}

static struct whylate_journey *build_repeat(struct wly_builder *builder, struct wly_node *root)
{
    const struct wly_step *last = &root->steps.items[root->steps.count - 1];
    struct survey survey = {.end = last,
                            .flags = root->flags,
                            .first_ns = root->steps.items->record.time_ns,
                            .last_ns = last->record.time_ns};
    for (size_t i = 0; i < root->steps.count; i++) {
        struct wly_step *step = &root->steps.items[i];
        step->record.values = root->words.items ? root->words.items + step->words_at : NULL;
        survey.record_flags |= step->record.flags;
        builder->records.items[i] = &step->record;
        builder->path.items[i].step = step;
        builder->path.items[i].term = wly_step_term(builder, step);
        builder->path.items[i].node = root;
    }
    wly_build_hops(builder, false);
    struct whylate_journey *journey = &builder->journey;
    journey->id = root->id;
    journey->start_ns = survey.first_ns;
    journey->total_ns = survey.last_ns - survey.first_ns;
    journey->flags = flags_of(builder, &survey);
    return journey;
}

static void describe(struct wly_builder *builder, const struct survey *survey)
{
    const struct wly_node *root = builder->root;
    struct whylate_journey *journey = &builder->journey;
    const struct wly_waypoint *first = builder->path.count ? builder->path.items : NULL;
    const struct wly_waypoint *last = first ? first + builder->path.count - 1 : NULL;
    journey->id = root->id;
    journey->first_stage_missing = !root->has_first_stage;
    journey->kind = root->has_first_stage ? root->kind : WLY_NO_STAGE;
    if (survey->end && root->has_first_stage && builder->hops.count) {
        journey->status = WHYLATE_COMPLETE;
    } else {
        journey->status =
            survey->drop && (!survey->has_open_leaf || root->is_dropped) && !survey->end
                ? WHYLATE_DROPPED
                : WHYLATE_INCOMPLETE;
    }
    journey->is_given_up = builder->tracker->is_giving_up &&
                           journey->status == WHYLATE_INCOMPLETE && root->has_first_stage;
    journey->start_ns = first ? first->step->record.time_ns : survey->first_ns;
    journey->total_ns = first ? last->step->record.time_ns - journey->start_ns : 0;
    journey->first_stage = first ? first->term->event->name : NULL;
    journey->last_stage = first ? last->term->event->name : NULL;
    journey->drop_reason = survey->drop ? wly_step_term(builder, survey->drop)->event->name : NULL;
    journey->records = builder->records.items;
    journey->record_count = builder->records.count;
    journey->flags = flags_of(builder, survey);
    /* A child that began before every stage of its root has left the root off the path. */
    journey->flags |=
        first && root->has_first_stage && first->node != root ? WHYLATE_JOURNEY_AMBIGUOUS : 0;
}

struct whylate_journey *wly_build_journey(struct wly_builder *builder, struct wly_node *root)
{
    builder->root = root;
    if (repeats_last(builder, root)) {
        return build_repeat(builder, root);
    }
    builder->are_hops_numbered = false;
    builder->nodes.count = builder->records.count = builder->path.count = builder->pattern.count =
        0;
    WLY_RESERVE(&builder->marks, builder->tracker->vocabulary->stages.count);
    root->visit = ++builder->tracker->visits;
    root->via = NULL;
    root->via_ns = 0;
    struct survey survey = {.first_ns = UINT64_MAX};
    survey_node(builder, root, &survey);
    for (size_t i = 0; i < builder->nodes.count && i < MAX_NODES; i++) {
        survey_node(builder, builder->nodes.items[i], &survey);
    }
    survey.flags |= builder->nodes.count > MAX_NODES ? WHYLATE_JOURNEY_AMBIGUOUS : 0;
    if (!is_message(builder, &survey)) {
        builder->stray_links += !survey.latest && has_own_link(builder, root);
        return NULL;
    }
    if (survey.end_node) {
        wly_trace_path(builder, survey.end_node, survey.end);
    } else if (survey.latest_node) {
        wly_trace_path(builder, survey.latest_node, survey.latest);
    }
    wly_build_hops(builder, false);
    describe(builder, &survey);
    remember_pattern(builder, root);
    return &builder->journey;
}
