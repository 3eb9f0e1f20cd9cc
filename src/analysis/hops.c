#include "analysis/hops.h"

#include "base/invariant.h"

_Static_assert(WLY_NO_CAUSE == WLY_UNDECLARED, "a term's cause is passed on to its spell");

/* The hop being cut. */
struct cutting {
    const struct wly_builder *builder;
    uint32_t journey;
    struct whylate_cause_time *causes;
    uint32_t cause_count;
    struct whylate_evidence *evidence;
    uint64_t longest_declared_wait_ns;
};

static inline void add_cause(struct cutting *cutting, uint32_t cause, uint64_t ns, uint64_t ps)
{
    if (!ns && !ps) {
        return;
    }
    for (uint32_t i = 0; i < cutting->cause_count; i++) {
        if (cutting->causes[i].cause == cause) {
            cutting->causes[i].ns += ns;
            cutting->causes[i].ps += ps;
            return;
        }
    }
    cutting->causes[cutting->cause_count++] = (struct whylate_cause_time){cause, ns, ps};
}

static void note_declared_wait(struct cutting *cutting, const struct wly_waypoint *waypoint)
{
    const struct whylate_record *record = &waypoint->step->record;
    int behind_field = cutting->builder->vocabulary->terms.items[record->event].behind_field;
    uint64_t since_ns = waypoint[-1].step->record.time_ns;
    if (behind_field >= 0 && record->time_ns - since_ns > cutting->longest_declared_wait_ns) {
        cutting->longest_declared_wait_ns = record->time_ns - since_ns;
        cutting->evidence->has_backlog = true;
        cutting->evidence->backlog = (struct whylate_backlog){
            .id = record->values[behind_field],
            .stream = record->stream,
            .cause = WHYLATE_CAUSE_UNKNOWN,
            .start_ns = since_ns,
            .end_ns = record->time_ns,
            .cpu = -1,
        };
    }
}

/* A thread's history is in whole nanoseconds, so the last cause takes the odd picoseconds. */
static void add_threads_causes(struct cutting *cutting, const struct wly_waypoint *waypoint,
                               uint64_t ps)
{
    const struct wly_step *step = waypoint->step;
    struct wly_stretch stretch = {
        .stream = step->record.stream,
        .journey = cutting->journey,
        .spell = step->spell,
        .start_ns = waypoint[-1].step->record.time_ns,
        .end_ns = step->record.time_ns,
        .free_ns = step->free_ns,
        .is_handed_over = waypoint[-1].step->record.stream != step->record.stream,
    };
    uint64_t cause_ns[WLY_CAUSES_PER_WAYPOINT] = {0};
    wly_timelines_attribute(cutting->builder->timelines, &stretch, cause_ns, cutting->evidence);
    uint64_t left_ns = stretch.end_ns - stretch.start_ns;
    for (uint32_t cause = 0; cause < WLY_CAUSES_PER_WAYPOINT; cause++) {
        if (cause_ns[cause]) {
            left_ns -= cause_ns[cause];
            uint64_t own_ps = left_ns ? WLY_MIN(ps, cause_ns[cause] * 1000) : ps;
            add_cause(cutting, cause, cause_ns[cause], own_ps);
            ps -= own_ps;
        }
    }
    add_cause(cutting, WHYLATE_CAUSE_UNKNOWN, 0, ps);
}

uint32_t wly_cut_hop(const struct wly_builder *builder, const struct wly_path *path,
                     const struct wly_waypoint *from, const struct wly_waypoint *to,
                     struct whylate_cause_time *causes, struct whylate_evidence *evidence)
{
    struct cutting cutting = {builder, (uint32_t)path->root->journey, causes, 0, evidence, 0};
    if (!wly_hop_has_known_cause(builder, from, to)) {
        add_cause(&cutting, WHYLATE_CAUSE_UNKNOWN,
                  to->step->record.time_ns - from->step->record.time_ns,
                  wly_ps_between(builder, from, to));
        return cutting.cause_count;
    }
    for (const struct wly_waypoint *waypoint = from + 1; waypoint <= to; waypoint++) {
        uint64_t ns = waypoint->step->record.time_ns - waypoint[-1].step->record.time_ns;
        uint64_t ps = wly_ps_between(builder, waypoint - 1, waypoint);
        WLY_INVARIANT(waypoint->step->record.time_ns >= waypoint[-1].step->record.time_ns);
        if (waypoint->cause != WLY_NO_CAUSE) {
            add_cause(&cutting, waypoint->cause, ns, ps);
            if (evidence) {
                note_declared_wait(&cutting, waypoint);
            }
        } else if (waypoint->is_retry) {
            add_cause(&cutting, WHYLATE_CAUSE_RETRY, ns, ps);
        } else {
            add_threads_causes(&cutting, waypoint, ps);
        }
    }
    return cutting.cause_count;
}

static void list_records(struct wly_builder *builder, struct wly_node *node)
{
    for (uint32_t at = 0; at < node->steps.count; at = wly_node_next_listed(node, at)) {
        struct wly_step *step = &node->steps.items[at];
        step->record.values = node->words.items ? node->words.items + step->words_at : NULL;
        *WLY_APPEND(&builder->records) = &step->record;
    }
}

static void check_sums(const struct whylate_journey *journey)
{
    uint64_t hops_ns = 0;
    for (size_t i = 0; i < journey->hop_count; i++) {
        uint64_t causes_ns = 0;
        for (uint32_t j = 0; j < journey->hops[i].cause_count; j++) {
            causes_ns += journey->hops[i].causes[j].ns;
        }
        WLY_INVARIANT(causes_ns == journey->hops[i].ns && causes_ns <= journey->total_ns);
        hops_ns += causes_ns;
    }
    WLY_INVARIANT(hops_ns == journey->total_ns);
}

struct whylate_journey *wly_build_journey(struct wly_builder *builder, const struct wly_path *path,
                                          bool with_evidence)
{
    size_t waypoints = path->waypoints.count;
    builder->records.count = builder->hops.count = 0;
    list_records(builder, path->root);
    for (size_t i = 0; i < path->branches.count; i++) {
        list_records(builder, path->branches.items[i]);
    }
    /* A folded path ends in a branch that is not listed. */
    if (path->journey.doubts & WLY_DOUBT(FOLDED)) {
        list_records(builder, path->root->reach.last.node);
    }
    WLY_RESERVE(&builder->causes, waypoints * WLY_CAUSES_PER_WAYPOINT);
    WLY_RESERVE(&builder->evidence, with_evidence ? waypoints : 0);
    struct whylate_cause_time *causes = builder->causes.items;
    const struct wly_stage *stages = builder->vocabulary->stages.items;
    const struct wly_waypoint *from = path->waypoints.items;
    for (size_t i = 1; i < waypoints; i++) {
        const struct wly_waypoint *to = &path->waypoints.items[i];
        if (to->step->stage == WLY_NO_STAGE) {
            continue;
        }
        struct whylate_evidence *evidence =
            with_evidence ? &builder->evidence.items[builder->hops.count] : NULL;
        if (evidence) {
            *evidence = (struct whylate_evidence){.cpu = -1};
        }
        uint32_t cause_count = wly_cut_hop(builder, path, from, to, causes, evidence);
        *WLY_APPEND(&builder->hops) = (struct whylate_hop){
            .from = stages[from->step->stage].name,
            .to = stages[to->step->stage].name,
            .from_record = &from->step->record,
            .to_record = &to->step->record,
            .ns = to->step->record.time_ns - from->step->record.time_ns,
            .ps = wly_ps_between(builder, from, to),
            .number = to->hop,
            .cause_count = cause_count,
            .causes = causes,
            .evidence = evidence,
            .is_retry = to->is_retry,
            .is_merge = to->merge != NULL,
            .last_input_id = to->merge ? to->merge->last_input_id : 0,
        };
        causes += cause_count;
        from = to;
    }
    builder->journey = path->journey;
    builder->journey.hops = builder->hops.items;
    builder->journey.hop_count = builder->hops.count;
    builder->journey.side_hops = path->side_hops.items;
    builder->journey.side_hop_count = path->side_hops.count;
    builder->journey.records = builder->records.items;
    builder->journey.record_count = builder->records.count;
    if (WLY_CHECKS_INVARIANTS) {
        check_sums(&builder->journey);
    }
    return &builder->journey;
}

void wly_builder_free(struct wly_builder *builder)
{
    free(builder->records.items);
    free(builder->hops.items);
    free(builder->causes.items);
    free(builder->evidence.items);
}
