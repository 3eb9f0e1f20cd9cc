/* The rules that say which use of an id a record belongs to. */
#include "base/waits.h"
#include "journey/steps.h"
#include "stream/catalog.h"

/* How far back a use's steps, or the links above or below it, are searched. */
#define SEARCHED 256U

/* How many other uses may begin between two records that merely raced. Where ids are not known to
 * repeat, they may still wrap after the sample's end, which is further than the second. */
#define RACE_USES 2U
#define RACE_USES_OF_UNIQUE_IDS 1024U
#define MERGE_USES 16U /* between the links of one merge, unless merges are usual */

static unsigned role_of(const struct wly_tracker *tracker, const struct wly_term *term)
{
    const struct wly_shape *shape = &tracker->rules->shape;
    unsigned traits = wly_shape_traits(shape, WLY_ANY_KIND, term->stage);
    unsigned role = term->stage == shape->from ? WLY_ROLE_FROM : 0;
    role |= traits & (WLY_TRAIT_ENDS | WLY_TRAIT_ENDS_SOME_KIND) ? WLY_ROLE_MAY_END : 0;
    role |= term->stage == shape->to || term->place == WHYLATE_PLACE_END ? WLY_ROLE_CLOSES : 0;
    if (term->place == WHYLATE_PLACE_FIRST || term->place == WHYLATE_PLACE_MAY_BEGIN) {
        return role | WLY_ROLE_BEGINS |
               (term->place == WHYLATE_PLACE_FIRST ? WLY_ROLE_DECLARED_FIRST : 0);
    }
    /* A plain stamp with the name of a declared first stage is how a requeue is told. */
    if (term->place != WHYLATE_PLACE_INFERRED ||
        wly_stage_is_declared(tracker->vocabulary, term->stage, WHYLATE_PLACE_FIRST)) {
        return role;
    }
    return role | (!traits ? WLY_ROLE_UNKNOWN : traits & WLY_TRAIT_FIRST ? WLY_ROLE_BEGINS : 0);
}

void wly_tracker_update(struct wly_tracker *tracker)
{
    const struct wly_vocabulary *vocabulary = tracker->vocabulary;
    for (size_t event = tracker->roles.count; event < vocabulary->terms.count; event++) {
        const struct wly_term *term = &vocabulary->terms.items[event];
        *WLY_APPEND(&tracker->roles) =
            term->kind == WHYLATE_KIND_STAGE ? (uint8_t)role_of(tracker, term) : 0;
    }
    (void)WLY_AT(&tracker->latest_id_by_stream, whylate_reader_stream_count(vocabulary->reader));
    if (!tracker->routes) {
        tracker->routes = wly_allocate(WLY_ROUTES, sizeof *tracker->routes);
        tracker->recalled = wly_allocate(WLY_RECALLED_IDS, sizeof *tracker->recalled);
        tracker->patience = tracker->rules->patience;
        tracker->tracer = (struct wly_tracer){.finds_side_hops = tracker->tracer.finds_side_hops,
                                              .shape = &tracker->rules->shape,
                                              .vocabulary = vocabulary,
                                              .visits = &tracker->visits};
    }
}

static unsigned traits_of(const struct wly_tracker *tracker, const struct wly_node *node,
                          uint32_t stage)
{
    return wly_shape_traits(&tracker->rules->shape, node->kind, stage);
}

static bool ids_repeat(const struct wly_tracker *tracker)
{
    return wly_shape_traits(&tracker->rules->shape, WLY_ANY_KIND, WLY_NO_STAGE) &
           WLY_KIND_IDS_REPEAT;
}

static bool was_loss_since(const struct wly_tracker *tracker, const struct wly_node *node)
{
    return wly_gaps_touch(&tracker->rules->gaps, node->last_ns, tracker->now_ns);
}

bool wly_node_awaits_more(const struct wly_tracker *tracker, const struct wly_node *node)
{
    if (node->is_at_end || node->is_dropped || node->is_discarded) {
        return false;
    }
    if (node->opener == WLY_NO_STAGE) {
        return node->is_linked && !node->edges.count && !node->is_carrier;
    }
    return !(traits_of(tracker, node, node->last_stage) & WLY_TRAIT_RESTS) ||
           !wly_node_has_handed_on(node);
}

struct wly_step *wly_node_make_room_before(struct wly_node *node, struct wly_step *step,
                                           uint64_t time_ns)
{
    for (; step > node->steps.items && step[-1].record.time_ns > time_ns; step--) {
        *step = step[-1];
    }
    node->first_ns = WLY_MIN(node->first_ns, time_ns);
    node->signature += (uint64_t)(step - node->steps.items) << 48;
    return step;
}

void wly_node_keep_values(struct wly_node *node, const struct wly_term *term,
                          const struct whylate_record *record)
{
    size_t words = term->has_text ? whylate_record_words(term->event, record) : term->field_count;
    WLY_RESERVE(&node->words, node->words.count + words);
    memcpy(node->words.items + node->words.count, record->values, words * sizeof(uint64_t));
    node->words.count += words;
    node->doubts |= term->doubts;
}

static struct wly_node *make_current(struct wly_tracker *tracker, struct wly_node *node)
{
    node->is_current = true;
    wly_map_put(&tracker->node_by_id, node->id, node->subkey, (uintptr_t)node);
    return node;
}

static struct wly_node *current_use(struct wly_tracker *tracker, uint64_t id, uint64_t subkey)
{
    struct wly_node *node = wly_map_get_pointer(&tracker->node_by_id, id, subkey);
    return node ? node : make_current(tracker, wly_node_new(tracker, id, subkey));
}

/* With UINT32_MAX, on any stream. */
static bool has_passed(const struct wly_node *node, uint32_t stage, uint32_t stream)
{
    if (!(node->passed >> stage % 64 & 1)) {
        return false;
    }
    for (size_t i = 0; i < WLY_MIN(node->steps.count, SEARCHED); i++) {
        const struct wly_step *step = &node->steps.items[i];
        if (step->stage == stage && (stream == UINT32_MAX || step->record.stream == stream)) {
            return true;
        }
    }
    return false;
}

/* A stage with a given time may come after a drop that its thread stamped later. */
static bool was_stamped_before_drop(const struct wly_tracker *tracker, const struct wly_node *node,
                                    const struct whylate_record *stage)
{
    for (size_t i = 0; i < WLY_MIN(node->steps.count, SEARCHED); i++) {
        const struct whylate_record *other = &node->steps.items[i].record;
        enum whylate_kind kind = tracker->vocabulary->terms.items[other->event].kind;
        if ((kind == WHYLATE_KIND_DROP || kind == WHYLATE_KIND_DISCARD) &&
            stage->flags & WHYLATE_RECORD_BACKDATED && other->stream == stage->stream &&
            other->ordinal > stage->ordinal) {
            return true;
        }
    }
    return false;
}

/* Whether a counter has come round to this id: 254, 255, 0, 1. */
static bool is_in_turn(const struct wly_tracker *tracker, const struct whylate_record *record)
{
    return record->id - tracker->latest_id - 1 <= RACE_USES ||
           record->id - tracker->latest_id_by_stream.items[record->stream] == 1 ||
           (record->id <= 1 && record->id + RACE_USES < tracker->latest_id);
}

static void note_reuse(struct wly_tracker *tracker, const struct wly_node *old, bool is_out_of_turn)
{
    const uint32_t stages[] = {old->last_stage, WLY_NO_STAGE};
    for (size_t i = 0; old->opener != WLY_NO_STAGE && i < WLY_COUNT_OF(stages); i++) {
        struct wly_fact fact = {old->kind, stages[i], 0, WLY_FACT_CAME_AGAIN, false};
        wly_evidence_add(&tracker->loose->reuse, fact, 1);
        fact.sort = WLY_FACT_OUT_OF_TURN;
        wly_evidence_add(&tracker->loose->reuse, fact, is_out_of_turn);
    }
}

/* The id has a new use. `stage` is the record that began it, if a stage did. */
static struct wly_node *supersede(struct wly_tracker *tracker, struct wly_node *old,
                                  const struct whylate_record *stage)
{
    struct wly_node *node =
        old->next_use ? old->next_use : wly_node_new(tracker, old->id, old->subkey);
    unsigned role = stage ? tracker->roles.items[stage->event] : 0;
    bool is_out_of_turn = stage && !node->is_linked && !is_in_turn(tracker, stage);
    bool is_open = wly_node_awaits_more(tracker, old);
    bool is_lossy = was_loss_since(tracker, old);
    bool lacks_first = stage && !node->is_linked &&
                       !(role & (WLY_ROLE_BEGINS | WLY_ROLE_UNKNOWN | WLY_ROLE_FROM)) &&
                       !old->was_linked_late && old->has_first_stage;
    bool may_be_requeue = is_out_of_turn && !old->is_closed && old->is_at_end &&
                          !(role & WLY_ROLE_DECLARED_FIRST) &&
                          traits_of(tracker, old, old->last_stage) & WLY_TRAIT_MAY_REQUEUE;
    if (is_open || may_be_requeue || (lacks_first && !is_lossy && !old->is_closed)) {
        old->doubts |= WLY_DOUBT(REUSED_ID);
        node->doubts |= WLY_DOUBT(REUSED_ID);
        old->last_ns = tracker->now_ns;
    }
    old->last_ns = old->has_first_stage && !lacks_first ? old->last_ns : tracker->now_ns;
    node->is_overlapped = is_open && !is_lossy && old->opener != WLY_NO_STAGE &&
                          (old->has_first_stage || old->is_linked);
    if (tracker->tracking == WLY_TRACKS_SAMPLE) {
        note_reuse(tracker, old, is_out_of_turn);
    }
    if (node->is_return) {
        /* The link that seemed to come back has led to the id's next use. */
        node->first_parent->has_linked_on = true;
        node->edges.count = 0;
    }
    node->is_pending = node->is_return = false;
    node->has_predecessor = !old->was_hurried;
    old->is_current = false;
    old->next_use = NULL;
    return make_current(tracker, node);
}

/* Before there is evidence, an id begins again with the stage that it began with, or when its turn
 * has come. One that began while records were lost may be out of step, and begins afresh. */
static bool unknown_stage_begins_again(const struct wly_tracker *tracker,
                                       const struct wly_node *node,
                                       const struct whylate_record *record, uint32_t stage)
{
    const struct wly_gaps *gaps = &tracker->rules->gaps;
    if (node->is_linked && !node->was_linked_late) {
        return false;
    }
    return stage == node->opener ||
           (record->id == tracker->latest_id + 1 &&
            tracker->uses_begun - node->begun_at > 2 * RACE_USES) ||
           (wly_gaps_touch(gaps, node->first_ns, node->first_ns) &&
            !wly_gaps_touch(gaps, record->time_ns, record->time_ns));
}

static bool first_stage_begins_again(const struct wly_tracker *tracker, const struct wly_node *node,
                                     const struct wly_term *term,
                                     const struct whylate_record *record)
{
    bool is_open = wly_node_awaits_more(tracker, node);
    bool is_declared = term->place == WHYLATE_PLACE_FIRST;
    if (has_passed(node, term->stage, UINT32_MAX)) {
        return is_declared || !is_open ||
               !(traits_of(tracker, node, term->stage) & WLY_TRAIT_LOOPS);
    }
    if (record->flags & WHYLATE_RECORD_LATE) {
        return false;
    }
    if (is_declared || (!is_open && (node->has_first_stage || node->is_linked))) {
        return true;
    }
    unsigned traits = wly_shape_traits(&tracker->rules->shape, WLY_ANY_KIND, term->stage);
    if (is_open && (term->place == WHYLATE_PLACE_MAY_BEGIN || traits & WLY_TRAIT_FOLLOWS)) {
        return false;
    }
    /* It comes second, as it seldom does: it has lost a race, or what came before is left over. */
    uint64_t begun_since = tracker->uses_begun - node->begun_at;
    return was_loss_since(tracker, node) ||
           (ids_repeat(tracker) || node->has_predecessor ? !is_open || begun_since > RACE_USES
                                                         : begun_since > RACE_USES_OF_UNIQUE_IDS);
}

/* `a b c, b c` is a message and the rest of another. `a b c c` is a retry, and `a b c b c` on two
 * streams a fan-out. */
static bool later_stage_begins_again(const struct wly_tracker *tracker, const struct wly_node *node,
                                     const struct wly_term *term,
                                     const struct whylate_record *record)
{
    if (wly_node_awaits_more(tracker, node) || !has_passed(node, term->stage, UINT32_MAX)) {
        return false;
    }
    unsigned traits = traits_of(tracker, node, term->stage);
    if (traits & WLY_TRAIT_LOOPS ||
        (traits & WLY_TRAIT_SPREADS && !has_passed(node, term->stage, record->stream))) {
        return false;
    }
    if (term->stage == node->opener && (!node->is_linked || node->was_linked_late)) {
        return true; /* its link is yet to come */
    }
    return was_loss_since(tracker, node) ||
           (node->is_at_end && term->stage != node->last_stage &&
            !(tracker->roles.items[record->event] & WLY_ROLE_CLOSES) && !node->is_linked &&
            has_passed(node, term->stage, record->stream));
}

static bool stage_begins_again(const struct wly_tracker *tracker, const struct wly_node *node,
                               const struct wly_term *term, const struct whylate_record *record)
{
    unsigned role = tracker->roles.items[record->event];
    if (node->opener == WLY_NO_STAGE) {
        return role & (WLY_ROLE_BEGINS | WLY_ROLE_UNKNOWN) &&
               (node->is_dropped || node->is_discarded) &&
               !was_stamped_before_drop(tracker, node, record);
    }
    if (record->generation) {
        return false;
    }
    if (role & WLY_ROLE_FROM && has_passed(node, term->stage, UINT32_MAX)) {
        return true;
    }
    if (node->next_use) {
        bool is_open = wly_node_awaits_more(tracker, node);
        bool loops = is_open && traits_of(tracker, node, term->stage) & WLY_TRAIT_LOOPS;
        if ((term->stage == node->opener && !loops) || (!node->next_use->is_return && !is_open)) {
            return true;
        }
    }
    /* Between the two stages that the user gave, nothing else begins a message. */
    if (node->is_past_from && !node->has_to && !node->is_dropped && !node->is_linked &&
        tracker->rules->shape.to != WLY_NO_STAGE && !(role & WLY_ROLE_DECLARED_FIRST) &&
        !was_loss_since(tracker, node)) {
        return false;
    }
    return role & WLY_ROLE_UNKNOWN  ? unknown_stage_begins_again(tracker, node, record, term->stage)
           : role & WLY_ROLE_BEGINS ? first_stage_begins_again(tracker, node, term, record)
                                    : later_stage_begins_again(tracker, node, term, record);
}

struct wly_node *wly_tracker_use_for_stage(struct wly_tracker *tracker, struct wly_node *node,
                                           const struct wly_term *term,
                                           const struct whylate_record *record)
{
    unsigned role = tracker->roles.items[record->event];
    if (!node) {
        node = make_current(tracker, wly_node_new(tracker, record->id, wly_subkey(term, record)));
    } else if (wly_stage_may_begin_again(node, term, role)) {
        if (stage_begins_again(tracker, node, term, record)) {
            node = supersede(tracker, node, record);
        }
        wly_node_take_waiting_links(tracker, node);
        node->is_dropped = node->is_dropped && was_stamped_before_drop(tracker, node, record);
    }
    if (node->opener == WLY_NO_STAGE) {
        node->kind = node->opener = term->stage;
        if (!node->is_linked) {
            tracker->uses_begun++;
            tracker->latest_id = tracker->latest_id_by_stream.items[record->stream] = record->id;
        }
    }
    if (role & WLY_ROLE_BEGINS && !node->has_first_stage && !node->is_linked) {
        node->has_first_stage = true;
        node->began_early =
            node->opener != term->stage && tracker->uses_begun - node->begun_at > RACE_USES;
        node->kind = term->stage;
    }
    node->is_past_from |= (role & WLY_ROLE_FROM) != 0;
    return node;
}

static bool is_pinned(const struct wly_tracker *tracker, const struct wly_node *node)
{
    return tracker->rules->pins.count &&
           wly_map_get(&tracker->rules->pins, node->id, node->subkey) > tracker->now_ns;
}

void wly_tracker_may_end(struct wly_tracker *tracker, struct wly_node *node, uint32_t stage,
                         unsigned role)
{
    const struct wly_shape *shape = &tracker->rules->shape;
    if (role & WLY_ROLE_CLOSES && (node->is_past_from || shape->from == WLY_NO_STAGE)) {
        node->is_closed = true;
        node->has_to |= stage == shape->to;
    }
    unsigned traits = traits_of(tracker, node, node->last_stage);
    node->is_at_end = node->is_closed || traits & WLY_TRAIT_ENDS ||
                      (node->is_at_end && traits & WLY_TRAIT_SEND_RETURNED);
    if (!tracker->patience && node->is_at_end && node->has_first_stage &&
        (traits & (WLY_TRAIT_FINAL | WLY_TRAIT_MAY_REQUEUE)) == WLY_TRAIT_FINAL &&
        !tracker->vocabulary->has_links && !is_pinned(tracker, node)) {
        wly_tracker_settle_alone(tracker, node);
    }
}

/* With --from, what comes before that stage is no part of any journey. */
static bool is_before_from(const struct wly_tracker *tracker, const struct wly_node *node)
{
    return tracker->rules->shape.from != WLY_NO_STAGE && !node->is_past_from &&
           (node->opener != WLY_NO_STAGE || node->is_linked);
}

static void add_edge(struct wly_node *parent, struct wly_node *child)
{
    *WLY_APPEND(&parent->edges) = (struct wly_edge){child, (uint32_t)parent->steps.count, 0};
    bool is_same_journey = child->journey == parent->journey;
    child->journeys_merge |= parent->journeys_merge && parent->is_pending;
    child->journeys_merge |= child->parents && !is_same_journey;
    /* A merge's output answers to the input that came last. */
    if (!child->parents || parent->ready_ns >= child->input_ns) {
        child->message_id = parent->message_id;
        child->journey = parent->journey;
        child->input_ns = parent->ready_ns;
        child->last_input_id = child->parents && is_same_journey ? parent->id : parent->message_id;
        if (child->opener == WLY_NO_STAGE) {
            child->ready_ns = parent->ready_ns;
            child->ready_event = parent->ready_event;
        }
    }
    child->first_parent = child->parents ? child->first_parent : parent;
    child->parents++;
    child->holders++;
    child->is_past_from |= parent->is_past_from;
}

static void link_nodes(struct wly_tracker *tracker, struct wly_node *parent, struct wly_node *child)
{
    for (size_t i = parent->edges.count; i-- > 0 && i + MERGE_USES > parent->edges.count;) {
        if (parent->edges.items[i].child == child) {
            return;
        }
    }
    child->is_merged_late |= child->is_linked && !child->is_carrier && !child->steps.count &&
                             tracker->uses_begun - child->begun_at > MERGE_USES;
    if (!is_before_from(tracker, parent)) {
        add_edge(parent, child);
    }
    child->was_linked_late |= child->opener != WLY_NO_STAGE && !child->is_linked;
    child->is_linked = true;
    child->has_stage_since_link = false;
}

void wly_node_take_waiting_links(struct wly_tracker *tracker, struct wly_node *node)
{
    struct wly_node *links = node->next_use;
    if (!links) {
        return;
    }
    node->next_use = NULL;
    for (size_t i = 0; i < links->edges.count; i++) {
        *WLY_APPEND(&node->edges) = links->edges.items[i];
    }
    links->edges.count = 0;
    if (!links->is_return) {
        /* It stays between them and the node, as a branch without stages. */
        links->has_linked_on = true;
        link_nodes(tracker, links, node);
        node->last_ns = WLY_MAX(node->last_ns, links->last_ns);
    }
    links->is_pending = false;
}

/* Upwards through first parents, and downwards a little way. A longer circle is cut when it is
 * settled. */
static bool is_ancestor(struct wly_tracker *tracker, struct wly_node *node,
                        const struct wly_node *of)
{
    const struct wly_node *above = of;
    for (unsigned n = 0; node->edges.count && above && above != node && n < SEARCHED; n++) {
        above = above->first_parent;
    }
    if (!node->edges.count || above == node) {
        return above == node;
    }
    tracker->stack.count = 0;
    *WLY_APPEND(&tracker->stack) = node;
    for (size_t next = 0; next < tracker->stack.count; next++) {
        const struct wly_node *below = tracker->stack.items[next];
        for (size_t i = below->edges.count; i-- > 0 && tracker->stack.count < SEARCHED / 4;) {
            if (below->edges.items[i].child == of) {
                return true;
            }
            *WLY_APPEND(&tracker->stack) = below->edges.items[i].child;
        }
    }
    return false;
}

/* A link to an id that has had stages is that use's or the next one's, and only the id's next stage
 * can tell. Until then a node of its own holds it. */
static struct wly_node *waiting_links(struct wly_tracker *tracker, struct wly_node *node,
                                      struct wly_node *parent, bool is_return)
{
    if (node->next_use && node->next_use->is_return != is_return) {
        wly_node_take_waiting_links(tracker, node);
    }
    if (!node->next_use) {
        node->next_use = wly_node_new(tracker, node->id, node->subkey);
        node->next_use->is_pending = node->next_use->has_predecessor = true;
        node->next_use->is_return = is_return;
    }
    if (is_return) {
        *WLY_APPEND(&node->next_use->edges) =
            (struct wly_edge){parent, (uint32_t)node->steps.count, (uint32_t)parent->steps.count};
        node->next_use->first_parent = parent;
    }
    node->touched_at = tracker->records;
    node->last_ns = node->is_at_end && !is_return ? node->last_ns : tracker->now_ns;
    return node->next_use;
}

static struct wly_node *use_for_link(struct wly_tracker *tracker, struct wly_node *parent,
                                     struct wly_node *child, bool has_generation)
{
    if (is_ancestor(tracker, child, parent)) {
        return waiting_links(tracker, child, parent, true);
    }
    if (has_generation) {
        return child;
    }
    if (child->opener == WLY_NO_STAGE) {
        bool is_spent = child->is_linked && (child->has_linked_on || child->steps.count) &&
                        !wly_node_awaits_more(tracker, child) &&
                        tracker->uses_begun > child->begun_at;
        return is_spent || (child->is_linked && (child->is_dropped || child->is_discarded))
                   ? supersede(tracker, child, NULL)
                   : child;
    }
    /* A link may come after its child's stages, and so may the other links of a merge. */
    bool is_orphan = !child->is_linked && !child->has_first_stage;
    bool joins_merge = child->was_linked_late && !child->has_stage_since_link &&
                       tracker->uses_begun == child->begun_at;
    return (is_orphan || joins_merge) && !child->next_use
               ? child
               : waiting_links(tracker, child, parent, false);
}

/* The use that a record other than a stage belongs to. */
static struct wly_node *use_for_other(struct wly_tracker *tracker, const struct wly_term *term,
                                      const struct whylate_record *record)
{
    struct wly_node *node = current_use(tracker, record->id, wly_subkey(term, record));
    if (record->generation) {
        return node;
    }
    bool is_stop = term->kind == WHYLATE_KIND_DROP || term->kind == WHYLATE_KIND_DISCARD;
    bool was_linked_anew =
        node->next_use && !node->next_use->is_return && !wly_node_awaits_more(tracker, node);
    /* A message may be dropped before its first stage, on an id that an earlier one has had. */
    bool is_stopped_anew =
        is_stop && !node->is_linked &&
        (node->is_dropped || node->is_discarded || (node->is_at_end && ids_repeat(tracker)));
    return was_linked_anew || is_stopped_anew ? supersede(tracker, node, NULL) : node;
}

static void take_link(struct wly_tracker *tracker, const struct wly_term *term,
                      const struct whylate_record *record)
{
    uint64_t child_subkey = wly_child_subkey(term, record);
    if (record->id == record->values[0] && child_subkey == wly_subkey(term, record)) {
        return;
    }
    struct wly_node *parent = use_for_other(tracker, term, record);
    wly_tracker_add_step(tracker, parent, term, record);
    struct wly_node *child = current_use(tracker, record->values[0], child_subkey);
    child = use_for_link(tracker, parent, child, term->has_child_generation);
    child->link_event = child->link_event ? child->link_event : record->event;
    parent->has_linked_on |= !child->is_return;
    link_nodes(tracker, parent, child);
    wly_tracker_touch(tracker, child);
}

/* A retransmission carries the same bytes under the same id; other bytes make another segment. */
static bool carries_other_bytes(const struct wly_tracker *tracker, const struct wly_node *carrier,
                                const struct whylate_record *record)
{
    for (size_t i = carrier->steps.count; i-- > 0;) {
        const struct wly_step *step = &carrier->steps.items[i];
        if (tracker->vocabulary->terms.items[step->record.event].kind ==
            WHYLATE_KIND_RANGE_CARRIED) {
            return step->record.time_ns != record->time_ns &&
                   !wly_node_awaits_more(tracker, carrier) &&
                   memcmp(&carrier->words.items[step->words_at], record->values,
                          3 * sizeof(uint64_t)) != 0;
        }
    }
    return false;
}

static void take_carried_range(struct wly_tracker *tracker, const struct wly_term *term,
                               const struct whylate_record *record)
{
    tracker->holders.count = 0;
    wly_ranges_find_holders(tracker, record);
    if (!tracker->holders.count) {
        return;
    }
    struct wly_node *carrier = current_use(tracker, record->id, wly_subkey(term, record));
    if (carries_other_bytes(tracker, carrier, record)) {
        carrier = supersede(tracker, carrier, NULL);
    }
    carrier->is_carrier = true;
    wly_tracker_add_step(tracker, carrier, term, record);
    for (size_t i = 0; i < tracker->holders.count; i++) {
        struct wly_node *holder = tracker->holders.items[i];
        if (holder != carrier && !is_ancestor(tracker, carrier, holder)) {
            link_nodes(tracker, holder, carrier);
            wly_tracker_touch(tracker, holder);
        }
    }
}

/* A hardware wait may be recorded once its reason is known. In the journey it stands at its end. */
static void date_wait(const struct wly_tracker *tracker, const struct wly_node *node,
                      struct wly_step *step, uint64_t until_ticks)
{
    const struct wly_clock *clock =
        wly_reader_catalog(tracker->vocabulary->reader)->streams.items[step->record.stream]->clock;
    const uint64_t until_ns = clock ? wly_edge_ns(&clock->scale, until_ticks) : 0;
    if (clock && (step == node->steps.items || step[-1].record.time_ns <= until_ns)) {
        step->record.ticks = until_ticks;
        step->record.time_ns = until_ns;
    }
}

void wly_tracker_other(struct wly_tracker *tracker, const struct wly_term *term,
                       const struct whylate_record *record)
{
    if (term->kind == WHYLATE_KIND_LINK) {
        take_link(tracker, term, record);
        return;
    }
    if (term->kind == WHYLATE_KIND_RANGE_CARRIED) {
        take_carried_range(tracker, term, record);
        return;
    }
    struct wly_node *node = use_for_other(tracker, term, record);
    struct wly_step *step = wly_tracker_add_step(tracker, node, term, record);
    if (term->is_wait && record->values[WLY_WAIT_UNTIL] < record->ticks) {
        date_wait(tracker, node, step, record->values[WLY_WAIT_UNTIL]);
    }
    node->has_causes |= term->kind == WHYLATE_KIND_CAUSE;
    node->is_dropped |= term->kind == WHYLATE_KIND_DROP;
    node->is_discarded |= term->kind == WHYLATE_KIND_DISCARD && !node->is_at_end;
    if (term->kind == WHYLATE_KIND_RANGE_HELD) {
        node->holds_range = true;
        wly_ranges_hold(tracker, node, record);
    }
}
