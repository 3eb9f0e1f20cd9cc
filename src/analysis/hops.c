/* Cutting a critical path into hops, and each hop into causes. */
#include "analysis/journey.h"

/* The hop being made. Its causes are the builder's last ones. */
struct cutting {
    struct wly_builder *builder;
    struct whylate_hop *hop;
    struct whylate_cause_time *causes;
    struct whylate_evidence *evidence;
    uint64_t longest_declared_wait_ns;
};

static inline void add_cause(struct cutting *cutting, uint32_t cause, uint64_t ns)
{
    if (!ns) {
        return;
    }
    for (uint32_t i = 0; i < cutting->hop->cause_count; i++) {
        if (cutting->causes[i].cause == cause) {
            cutting->causes[i].ns += ns;
            return;
        }
    }
    cutting->causes[cutting->hop->cause_count++] = (struct whylate_cause_time){cause, ns};
}

static void add_declared(struct cutting *cutting, const struct wly_waypoint *waypoint,
                         uint64_t since_ns)
{
    const struct whylate_record *record = &waypoint->step->record;
    uint64_t ns = record->time_ns - since_ns;
    add_cause(cutting, waypoint->term->cause, ns);
    if (cutting->evidence && waypoint->term->behind_field >= 0 &&
        ns > cutting->longest_declared_wait_ns) {
        cutting->longest_declared_wait_ns = ns;
        cutting->evidence->has_backlog = true;
        cutting->evidence->backlog = (struct whylate_backlog){
            .id = record->values[waypoint->term->behind_field],
            .stream = record->stream,
            .cause = WHYLATE_CAUSE_UNKNOWN,
            .start_ns = since_ns,
            .end_ns = record->time_ns,
            .cpu = -1,
        };
    }
}

static void add_threads_causes(struct cutting *cutting, const struct wly_waypoint *waypoint,
                               uint64_t since_ns)
{
    const struct whylate_record *record = &waypoint->step->record;
    const struct wly_timelines *timelines = cutting->builder->tracker->timelines;
    struct wly_stretch stretch = {
        .stream = record->stream,
        .spell = waypoint->step->spell,
        .journey = cutting->builder->root->journey,
        .start_ns = since_ns,
        .end_ns = record->time_ns,
        .free_ns = waypoint->step->free_ns,
    };
    uint64_t cause_ns[WHYLATE_CAUSE_QUEUED + 1] = {0};
    wly_timelines_attribute(timelines, &stretch, cause_ns, cutting->evidence);
    for (uint32_t cause = 0; cause <= WHYLATE_CAUSE_QUEUED; cause++) {
        add_cause(cutting, cause, cause_ns[cause]);
    }
}

__attribute__((noinline)) static void
fill_hop(struct cutting *cutting, const struct wly_waypoint *from, const struct wly_waypoint *to)
{
    for (const struct wly_waypoint *waypoint = from + 1; waypoint <= to; waypoint++) {
        uint64_t since_ns = waypoint[-1].step->record.time_ns;
        if (waypoint->term->cause != WLY_NO_CAUSE) {
            add_declared(cutting, waypoint, since_ns);
        } else if (waypoint->ends_retry) {
            add_cause(cutting, WHYLATE_CAUSE_RETRY, waypoint->step->record.time_ns - since_ns);
        } else {
            add_threads_causes(cutting, waypoint, since_ns);
        }
    }
}

/* The merge nearest to `to`, on the way from `from`. */
static const struct wly_node *merge_between(const struct wly_waypoint *from,
                                            const struct wly_waypoint *to)
{
    for (const struct wly_node *node = to->node; node && node != from->node; node = node->via) {
        if ((node->parents.count > 1 || node->was_merged) && !node->is_carrier) {
            return node;
        }
    }
    return NULL;
}

/* Whether anything could tell what filled the hop. Often nothing can, and that is quick to see. */
static bool has_known_cause(const struct wly_tracker *tracker, const struct wly_waypoint *from,
                            const struct wly_waypoint *to)
{
    const struct wly_timeline *timeline =
        &tracker->timelines->by_stream.items[to->step->record.stream];
    bool is_declared = to > from + 1 || to->term->cause != WLY_NO_CAUSE || to->ends_retry;
    return tracker->with_causes && (is_declared || to->step->free_ns > from->step->record.time_ns ||
                                    wly_timeline_has_switches(timeline));
}

/* Field by field, which is much faster than an initializer, and leaves the hop's number alone. */
static void make_hop(struct wly_builder *builder, const struct wly_waypoint *from,
                     const struct wly_waypoint *to, struct whylate_hop *hop,
                     struct whylate_cause_time *causes, struct whylate_evidence *evidence)
{
    const struct wly_node *merge = merge_between(from, to);
    hop->from = from->term->name;
    hop->to = to->term->name;
    hop->from_record = &from->step->record;
    hop->to_record = &to->step->record;
    hop->ns = to->step->record.time_ns - from->step->record.time_ns;
    hop->causes = causes;
    hop->evidence = evidence;
    hop->is_retry = to->ends_retry;
    hop->is_merge = merge != NULL;
    hop->last_input_id = merge ? merge->last_input_id : 0;
    if (has_known_cause(builder->tracker, from, to)) {
        hop->cause_count = 0;
        fill_hop(&(struct cutting){builder, hop, causes, evidence, 0}, from, to);
    } else {
        *causes = (struct whylate_cause_time){WHYLATE_CAUSE_UNKNOWN, hop->ns};
        hop->cause_count = hop->ns != 0;
    }
}

void wly_build_hops(struct wly_builder *builder, bool with_evidence)
{
    size_t waypoints = builder->path.count;
    WLY_RESERVE(&builder->hops, waypoints);
    WLY_RESERVE(&builder->causes, waypoints * (WHYLATE_CAUSE_QUEUED + 1));
    WLY_RESERVE(&builder->evidence, with_evidence ? waypoints : 0);

    size_t hop_count = 0;
    struct whylate_cause_time *causes = builder->causes.items;
    const struct wly_waypoint *from = builder->path.items;
    for (size_t i = 1; i < waypoints; i++) {
        const struct wly_waypoint *to = &builder->path.items[i];
        if (to->term->kind != WHYLATE_KIND_STAGE) {
            continue;
        }
        struct whylate_evidence *evidence =
            with_evidence ? &builder->evidence.items[hop_count] : NULL;
        if (evidence) {
            *evidence = (struct whylate_evidence){.cpu = -1};
        }
        struct whylate_hop *hop = &builder->hops.items[hop_count++];
        make_hop(builder, from, to, hop, causes, evidence);
        causes += hop->cause_count;
        from = to;
    }
    builder->journey.hops = builder->hops.items;
    builder->journey.hop_count = builder->hops.count = hop_count;
}
