/* The rules that say which use of an id a record belongs to. */
#include "analysis/tracker.h"

/* Closed journeys linger briefly where nothing has been seen to follow an end. Otherwise they stay
 * until this many more records have come. */
#define BRIEFLY_LINGERING_JOURNEYS 64U
#define LINGERING_RECORDS (1U << 17)
#define STRAGGLE_MARGIN 4U /* and longer, by this many times the furthest straggler */
#define MAX_LIVE_STEPS (1U << 20)
#define PREFETCHED_RECORDS 16U /* another core wrote them, and they are read once */
#define MAX_GAPS (1U << 20)

bool wly_tracker_lost_between(const struct wly_tracker *tracker, uint64_t since_ns,
                              uint64_t until_ns)
{
    size_t low = 0;
    size_t high = tracker->gaps.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (tracker->gaps.items[middle].until_ns >= since_ns) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low < tracker->gaps.count && tracker->gaps.items[low].since_ns <= until_ns;
}

static void take_gap(struct wly_tracker *tracker, const struct whylate_record *record)
{
    if (whylate_reader_stream(tracker->vocabulary->reader, record->stream)->is_kernel) {
        wly_timelines_forget_states(tracker->timelines, record->time_ns,
                                    record->values[WHYLATE_LOSS_UNTIL_NS]);
        return;
    }
    struct wly_gap gap = {record->time_ns,
                          WLY_MAX(record->time_ns, record->values[WHYLATE_LOSS_UNTIL_NS])};
    /* Past the limit, gaps are joined, which can only flag more journeys. */
    while (tracker->gaps.count &&
           (tracker->gaps.items[tracker->gaps.count - 1].until_ns >= gap.since_ns ||
            tracker->gaps.count == MAX_GAPS)) {
        struct wly_gap last = tracker->gaps.items[--tracker->gaps.count];
        gap = (struct wly_gap){WLY_MIN(last.since_ns, gap.since_ns),
                               WLY_MAX(last.until_ns, gap.until_ns)};
    }
    *WLY_APPEND(&tracker->gaps) = gap;
}

static struct wly_node *node_of(struct wly_tracker *tracker, uint64_t id, uint64_t subkey)
{
    struct wly_node *node = wly_map_get_pointer(&tracker->node_by_id, id, subkey);
    return node ? node : wly_node_new(tracker, id, subkey);
}

static bool has_passed(const struct wly_tracker *tracker, const struct wly_node *node,
                       uint32_t stage)
{
    for (size_t i = 0; i < node->steps.count; i++) {
        if (tracker->vocabulary->terms.items[node->steps.items[i].record.event].stage == stage) {
            return true;
        }
    }
    return false;
}

/* A stage with a given time may come after a drop that its thread stamped later. */
static bool was_stamped_before_drop(const struct wly_tracker *tracker, const struct wly_node *node,
                                    const struct whylate_record *stage)
{
    for (size_t i = 0; i < node->steps.count; i++) {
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

/* With --from, what comes before that stage is no part of any journey. */
static bool is_before_from(const struct wly_tracker *tracker, const struct wly_node *node)
{
    return tracker->shape->from != WLY_NO_STAGE && node->kind != tracker->shape->from;
}

/* The id has a new use. If the old one was still open, it is not certain whose records follow. */
static struct wly_node *supersede(struct wly_tracker *tracker, struct wly_node *old)
{
    bool is_doubtful = wly_node_awaits_more(tracker, old) && !old->has_completed;
    old->is_current = false;
    struct wly_node *node = wly_node_new(tracker, old->id, old->subkey);
    if (is_doubtful) {
        old->flags |= WHYLATE_JOURNEY_AMBIGUOUS;
        node->flags |= WHYLATE_JOURNEY_AMBIGUOUS;
    }
    wly_node_reconsider(tracker, old);
    return node;
}

static bool first_stage_begins_again(const struct wly_tracker *tracker, const struct wly_node *node,
                                     const struct whylate_record *record, uint32_t stage)
{
    const struct wly_shape *shape = tracker->shape;
    if (is_before_from(tracker, node)) {
        return node->opener != WLY_NO_STAGE || node->parents.count;
    }
    if (node->opener == WLY_NO_STAGE) {
        return (node->is_dropped || node->is_discarded) &&
               !was_stamped_before_drop(tracker, node, record);
    }
    if (record->generation) {
        return false;
    }
    if (has_passed(tracker, node, stage)) {
        return true;
    }
    /* Where ids do not repeat, a first stage that comes second has only lost a race. */
    bool may_be_old =
        shape->ids_repeat || wly_tracker_lost_between(tracker, node->last_ns, record->time_ns);
    return may_be_old && !(record->flags & WHYLATE_RECORD_LATE) &&
           (shape->stages.items[stage].start == WLY_STARTS_ALWAYS ||
            !wly_node_awaits_more(tracker, node));
}

/* A stage that is not a first one begins a new use only of an id that has been done with. */
static bool later_stage_begins_again(const struct wly_tracker *tracker, const struct wly_node *node,
                                     const struct whylate_record *record, uint32_t stage)
{
    if (record->generation || node->opener == WLY_NO_STAGE || wly_node_awaits_more(tracker, node)) {
        return false;
    }
    if (stage == node->opener && (!node->parents.count || node->was_linked_late)) {
        return true; /* its link is yet to come */
    }
    /* An id that is kept open for a straggler may instead have wrapped, and lack its first stage.
     */
    bool may_lack_start =
        node->is_kept_open || wly_tracker_lost_between(tracker, node->last_ns, record->time_ns);
    return may_lack_start && has_passed(tracker, node, stage);
}

static struct wly_node *node_for_stage(struct wly_tracker *tracker, const struct wly_term *term,
                                       const struct whylate_record *record)
{
    struct wly_node *node =
        wly_map_get_pointer(&tracker->node_by_id, record->id, wly_subkey(term, record));
    uint32_t stage = term->stage;
    if (!node) {
        return wly_node_new(tracker, record->id, wly_subkey(term, record));
    }
    /* A link to an id that was still open looked like a merge, but the id has begun afresh. */
    if (node->fresh_parents && node->parents.count > node->fresh_parents && stage == node->opener &&
        node->other_stages) {
        struct wly_node *successor = supersede(tracker, node);
        wly_node_pass_fresh_parents(tracker, node, successor);
        return successor;
    }
    bool is_first = tracker->shape->stages.items[stage].start != WLY_STARTS_NEVER;
    bool begins_again = is_first ? first_stage_begins_again(tracker, node, record, stage)
                                 : (node->has_end || node->is_dropped || stage == node->opener) &&
                                       later_stage_begins_again(tracker, node, record, stage);
    return begins_again ? supersede(tracker, node) : node;
}

static void take_stage(struct wly_tracker *tracker, const struct wly_term *term,
                       const struct whylate_record *record)
{
    struct wly_node *node = node_for_stage(tracker, term, record);
    uint32_t stage = term->stage;
    wly_node_add_step(tracker, node, term, record);
    struct wly_timeline *timeline = &tracker->timelines->by_stream.items[record->stream];
    if (tracker->with_causes && timeline->is_thread && node->last_stage != WLY_NO_STAGE) {
        struct wly_ended_hop hop = {
            .start_ns = node->last_ns,
            .end_ns = record->time_ns,
            .message_id = node->message_id,
            .journey = node->journey,
            .from_stage = node->last_stage,
            .to_stage = stage,
            .cause = term->cause == WLY_NO_CAUSE && stage == node->last_stage ? WHYLATE_CAUSE_RETRY
                                                                              : term->cause,
        };
        wly_timeline_add_spell(timeline, &hop,
                               WLY_MIN(tracker->cohorts[0].since_ns, tracker->cohorts[1].since_ns));
    }
    if (!node->has_first_stage && !node->parents.count &&
        tracker->shape->stages.items[stage].start != WLY_STARTS_NEVER) {
        node->has_first_stage = true;
        node->kind = stage;
    }
    node->opener = node->opener == WLY_NO_STAGE ? stage : node->opener;
    node->other_stages |= stage ^ node->opener;
    unsigned traits = wly_shape_traits(tracker->shape, node->kind, stage);
    node->last_stage = stage;
    node->last_ns = record->time_ns;
    node->fresh_parents = 0;
    /* Most stages find their node open, and leave it so. */
    if (traits != WLY_TRAIT_SEEN || !node->is_open || node->is_dropped ||
        tracker->shape->from != WLY_NO_STAGE || stage == tracker->shape->to) {
        node->has_end |= (traits & WLY_TRAIT_ENDS) != 0;
        node->has_completed |= stage == tracker->shape->to;
        node->is_dropped = node->is_dropped && was_stamped_before_drop(tracker, node, record);
        wly_node_reconsider(tracker, node);
    }
}

/* Links to an id that has had no record since its last link are the inputs of one merge. */
static bool link_begins_again(struct wly_tracker *tracker, struct wly_node *parent,
                              const struct wly_node *child, bool has_generation)
{
    if (wly_node_is_ancestor(tracker, child, parent)) {
        return true;
    }
    if (has_generation || child->fresh_parents || wly_node_awaits_more(tracker, child)) {
        return false;
    }
    /* A link may come after all of its child's records, but not after the child's own journey. */
    return child->parents.count || (child->has_first_stage && tracker->shape->ids_repeat);
}

static void take_link(struct wly_tracker *tracker, const struct wly_term *term,
                      const struct whylate_record *record)
{
    uint64_t child_subkey = wly_child_subkey(term, record);
    if (record->id == record->values[0] && child_subkey == wly_subkey(term, record)) {
        return;
    }
    struct wly_node *parent = node_of(tracker, record->id, wly_subkey(term, record));
    struct wly_node *child = node_of(tracker, record->values[0], child_subkey);
    wly_node_add_step(tracker, parent, term, record);
    if (is_before_from(tracker, parent) && parent->opener != WLY_NO_STAGE &&
        !is_before_from(tracker, child)) {
        return;
    }
    if (link_begins_again(tracker, parent, child, term->has_child_generation)) {
        child->has_completed = true;
        child = supersede(tracker, child);
    }
    wly_node_link(tracker, parent, child);
}

/* A retransmission carries the same bytes under the same id; other bytes make it another segment.
 */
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
    wly_ranges_find_holders(tracker, record);
    size_t holder_count = tracker->stack.count;
    if (!holder_count) {
        return;
    }
    struct wly_node *carrier = node_of(tracker, record->id, wly_subkey(term, record));
    if (carries_other_bytes(tracker, carrier, record)) {
        carrier = supersede(tracker, carrier);
    }
    carrier->is_carrier = true;
    wly_node_add_step(tracker, carrier, term, record);
    for (size_t i = 0; i < holder_count; i++) {
        if (!wly_node_is_ancestor(tracker, carrier, tracker->stack.items[i])) {
            wly_node_link(tracker, tracker->stack.items[i], carrier);
        }
    }
    tracker->stack.count = 0;
    wly_node_reconsider(tracker, carrier);
}

static void take_other(struct wly_tracker *tracker, const struct wly_term *term,
                       const struct whylate_record *record)
{
    struct wly_node *node = node_of(tracker, record->id, wly_subkey(term, record));
    bool is_stop = term->kind == WHYLATE_KIND_DROP || term->kind == WHYLATE_KIND_DISCARD;
    /* A message may be dropped before its first stage, on an id that an earlier one has had. */
    if (is_stop && !record->generation && !node->parents.count &&
        (node->is_dropped || node->is_discarded || (node->has_end && tracker->shape->ids_repeat))) {
        node = supersede(tracker, node);
    }
    wly_node_add_step(tracker, node, term, record);
    node->is_dropped |= term->kind == WHYLATE_KIND_DROP;
    node->is_discarded |= term->kind == WHYLATE_KIND_DISCARD && !node->has_end;
    if (term->kind == WHYLATE_KIND_RANGE_HELD) {
        wly_ranges_hold(tracker, node, record);
    }
    wly_node_reconsider(tracker, node);
}

static bool lingers_too_long(const struct wly_tracker *tracker)
{
    if (tracker->lingering_count <= BRIEFLY_LINGERING_JOURNEYS) {
        return false;
    }
    const struct wly_shape *shape = tracker->shape;
    bool is_brief = !tracker->vocabulary->has_links && !shape->goes_on_after_end;
    uint64_t records =
        (is_brief ? 0 : LINGERING_RECORDS) + STRAGGLE_MARGIN * shape->straggle_records;
    return tracker->records - tracker->lingering_roots.first->listed_at >= records;
}

static void take_record(struct wly_tracker *tracker, const struct whylate_record *record)
{
    const struct wly_term *term = &tracker->vocabulary->terms.items[record->event];
    if (term->kind == WHYLATE_KIND_STAGE) {
        take_stage(tracker, term, record);
    } else if (term->kind == WHYLATE_KIND_LINK) {
        take_link(tracker, term, record);
    } else if (term->kind == WHYLATE_KIND_RANGE_CARRIED) {
        take_carried_range(tracker, term, record);
    } else if (term->kind == WHYLATE_KIND_LOSS) {
        take_gap(tracker, record);
    } else if (term->kind == WHYLATE_KIND_SWITCH) {
        if (tracker->with_causes) {
            wly_timelines_switch(tracker->timelines, record);
        }
    } else if (term->kind != WHYLATE_KIND_NOTE) {
        take_other(tracker, term, record);
    }
}

void wly_tracker_feed(struct wly_tracker *tracker, const struct whylate_batch *batch)
{
    /* After each record, not each batch, so that results do not depend on where batches end. */
    for (size_t i = 0; i < batch->count; i++) {
        __builtin_prefetch(&batch->records[WLY_MIN(i + PREFETCHED_RECORDS, batch->count)], 0, 0);
        tracker->records++;
        tracker->now_ns = batch->records[i].time_ns;
        take_record(tracker, &batch->records[i]);
        while (lingers_too_long(tracker)) {
            wly_node_retire(tracker, tracker->lingering_roots.first);
        }
    }
    while (tracker->is_live && tracker->timelines->open_steps > MAX_LIVE_STEPS &&
           tracker->open_roots.first) {
        wly_node_retire(tracker, tracker->open_roots.first);
        tracker->evicted++;
    }
}

void wly_tracker_flush(struct wly_tracker *tracker, uint64_t time_ns)
{
    while (tracker->lingering_roots.first && tracker->lingering_roots.first->listed_ns < time_ns) {
        wly_node_retire(tracker, tracker->lingering_roots.first);
    }
}

void wly_tracker_give_up(struct wly_tracker *tracker, uint64_t time_ns)
{
    tracker->is_giving_up = true;
    while (tracker->open_roots.first && tracker->open_roots.first->listed_ns < time_ns) {
        wly_node_retire(tracker, tracker->open_roots.first);
        tracker->evicted++;
    }
    tracker->is_giving_up = false;
}

void wly_tracker_finish(struct wly_tracker *tracker)
{
    while (tracker->lingering_roots.first) {
        wly_node_retire(tracker, tracker->lingering_roots.first);
    }
    while (tracker->open_roots.first) {
        wly_node_retire(tracker, tracker->open_roots.first);
    }
}
