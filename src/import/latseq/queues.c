#include "import/latseq/queues.h"

#include "base/error.h"
#include "base/hash.h"

#define MAX_RULES_PER_SHAPE 8

/* The ids that a shape shares with those on the other side of a point. */
struct rule {
    uint64_t meeting; /* a hash of the point and the shared names, equal on both sides */
    uint32_t count;
    /* Where a name occurs twice either value may match, so there are two choices of items. */
    uint8_t items[2][WLY_LATSEQ_MAX_ITEMS];
    uint32_t choice_count;
    uint32_t bearer_items; /* a bit for each item that says whose the data is */
    bool by_frame, by_packet, reassembles, gathers;
};

struct rules {
    struct rule items[MAX_RULES_PER_SHAPE];
    uint32_t count;
};

struct lane {
    uint32_t newest_queue;
    uint32_t served_below; /* no queue from this one on has had a taker */
};

struct builder {
    const struct wly_latseq_log *log;
    struct wly_latseq_queues *out;
    struct rules *giving, *taking; /* for each shape */
    struct wly_map queue_by_ids, lane_by_bearer;
    WLY_ARRAY(struct lane) lanes;
};

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0) {
        names++;
    }
    return *names != NULL;
}

/* The first or the last item of the shape that is an id with this name, or -1. */
static int find_id(const struct wly_latseq_shape *shape, const char *name, bool last)
{
    int found = -1;
    for (uint32_t i = 0; i < shape->item_count && (last || found < 0); i++) {
        if (shape->names[i] == name && shape->groups[i] != WLY_LATSEQ_PROPERTY) {
            found = (int)i;
        }
    }
    return found;
}

static void share_name(struct rule *rule, const struct wly_latseq_shape *shape, const char *name)
{
    static const char *const frames[] = {"fm", "sfn", "frame", NULL};
    static const char *const packets[] = {"psn", "gsn", "rsdu", "sdu", "mui", "ipid", NULL};
    static const char *const bearers[] = {"rnti", "ue", "drb", "lcid", NULL};
    int last = find_id(shape, name, true);
    int first = find_id(shape, name, false);
    rule->items[0][rule->count] = (uint8_t)last;
    rule->items[1][rule->count++] = (uint8_t)first;
    rule->choice_count = first != last ? 2 : rule->choice_count;
    rule->meeting += wly_mix(1, (uintptr_t)name); /* a sum, since the order of names may differ */
    rule->by_frame |= is_one_of(name, frames);
    rule->by_packet |= is_one_of(name, packets);
    if (is_one_of(name, bearers) || shape->groups[last] == WLY_LATSEQ_GLOBAL_ID) {
        rule->bearer_items |= 1U << last;
    }
}

/* Adds the rule by which `shape`, one of `before` and `after`, meets the other. */
static bool add_rule(struct rules *rules, const struct wly_latseq_shape *shape,
                     const struct wly_latseq_shape *before, const struct wly_latseq_shape *after)
{
    struct rule rule = {
        .meeting = wly_mix((uint64_t)after->kind, (uintptr_t)after->from),
        .choice_count = 1,
        .reassembles = after->kind == 'U' && before->rsn >= 0 && after->rsn >= 0 &&
                       before->psn < 0 && after->psn >= 0,
        .gathers = after->kind == 'U' && before->so >= 0 && before->sn >= 0 && after->sn >= 0 &&
                   after->so < 0,
    };
    for (uint32_t i = 0; i < after->item_count; i++) {
        const char *name = after->names[i];
        if (find_id(after, name, true) == (int)i && find_id(before, name, true) >= 0) {
            share_name(&rule, shape, name);
        }
    }
    for (uint32_t i = 0; i < rules->count; i++) {
        if (rules->items[i].meeting == rule.meeting) {
            return true;
        }
    }
    if (rules->count == MAX_RULES_PER_SHAPE) {
        return false;
    }
    rules->items[rules->count++] = rule;
    return true;
}

static int make_rules(struct builder *builder, struct whylate_error *error)
{
    const struct wly_latseq_log *log = builder->log;
    for (size_t i = 0; i < log->shapes.count; i++) {
        const struct wly_latseq_shape *before = &log->shapes.items[i];
        for (size_t j = 0; before->is_inside && !before->is_out && j < log->shapes.count; j++) {
            const struct wly_latseq_shape *after = &log->shapes.items[j];
            if (!after->is_in && wly_latseq_feeds(before, after) &&
                !(add_rule(&builder->giving[i], before, before, after) &&
                  add_rule(&builder->taking[j], after, before, after))) {
                return wly_fail(error,
                                "%s: lines meet at %s with more than 8 different sets of ids; have "
                                "each probe always write the same ids",
                                wly_source_path(log->source), after->from);
            }
        }
    }
    return 0;
}

static uint64_t hash_ids(const struct wly_latseq_log *log, uint32_t line, const struct rule *rule,
                         uint32_t choice, uint32_t item_bits)
{
    const struct wly_latseq_shape *shape = wly_latseq_shape_of(log, line);
    uint64_t hash = 0;
    for (uint32_t i = 0; i < rule->count; i++) {
        int item = rule->items[choice][i];
        if (item_bits >> item & 1) {
            hash += wly_mix((uintptr_t)shape->names[item],
                            (uint64_t)wly_latseq_value(log, line, item) * 0xD6E8FEB86659FD93U);
        }
    }
    return hash;
}

static uint32_t find_lane(struct builder *builder, uint64_t meeting, uint64_t bearer)
{
    uint64_t found = wly_map_get(&builder->lane_by_bearer, bearer, meeting);
    if (!found) {
        *WLY_APPEND(&builder->lanes) = (struct lane){.newest_queue = WLY_LATSEQ_NONE};
        found = builder->lanes.count;
        wly_map_put(&builder->lane_by_bearer, bearer, meeting, found);
    }
    return (uint32_t)found - 1;
}

/* Whether a line with the queue's ids belongs to it, and not to their next use. */
static bool is_still_open(const struct builder *builder, uint32_t number, uint64_t time_ns)
{
    const struct wly_latseq_queue *queue = &builder->out->queues.items[number];
    const struct lane *lane = &builder->lanes.items[queue->lane];
    uint64_t idle_ns = time_ns - builder->log->lines.items[queue->newest].time_ns;
    if (!queue->by_packet && idle_ns > WLY_LATSEQ_HALF_WRAP_NS) {
        return false;
    }
    /* Later packets pass one whose segment is sent again. */
    bool is_overtaken = lane->served_below > number + 1 && !queue->gathers;
    return lane->newest_queue == number || (!queue->has_takers && !is_overtaken);
}

static void offer(struct builder *builder, uint32_t line, const struct rule *rule, uint32_t choice)
{
    const struct wly_latseq_log *log = builder->log;
    struct wly_latseq_queues *out = builder->out;
    uint64_t ids = hash_ids(log, line, rule, choice, UINT32_MAX);
    if (choice && ids == hash_ids(log, line, rule, 0, UINT32_MAX)) {
        return;
    }
    uint32_t number = (uint32_t)wly_map_get(&builder->queue_by_ids, ids, rule->meeting) - 1;
    if (number == WLY_LATSEQ_NONE ||
        !is_still_open(builder, number, log->lines.items[line].time_ns)) {
        if (number != WLY_LATSEQ_NONE) {
            out->queues.items[number].is_closed = true;
        }
        number = (uint32_t)out->queues.count;
        uint64_t bearer = hash_ids(log, line, rule, 0, rule->bearer_items);
        *WLY_APPEND(&out->queues) = (struct wly_latseq_queue){
            .by_frame = rule->by_frame,
            .by_packet = rule->by_packet,
            .reassembles = rule->reassembles,
            .gathers = rule->gathers,
            .lane = find_lane(builder, rule->meeting + choice, bearer),
        };
        wly_map_put(&builder->queue_by_ids, ids, rule->meeting, out->queues.count);
    }
    struct wly_latseq_queue *queue = &out->queues.items[number];
    builder->lanes.items[queue->lane].newest_queue = number;
    queue->newest = line;
    queue->size++;
    *WLY_APPEND(&out->offers) = (struct wly_latseq_offer){line, number};
}

/* Of the queues that have the line's ids, the one that a line joined last. */
static uint32_t find_queue(struct builder *builder, uint32_t line, const struct rules *rules)
{
    struct wly_latseq_queue *queues = builder->out->queues.items;
    uint32_t best = WLY_LATSEQ_NONE;
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        uint64_t found = 0;
        for (uint32_t choice = 0; !found && choice < rule->choice_count; choice++) {
            uint64_t ids = hash_ids(builder->log, line, rule, choice, UINT32_MAX);
            found = wly_map_get(&builder->queue_by_ids, ids, rule->meeting);
        }
        if (found && (best == WLY_LATSEQ_NONE || queues[found - 1].newest > queues[best].newest)) {
            best = (uint32_t)found - 1;
        }
    }
    if (best != WLY_LATSEQ_NONE) {
        struct lane *lane = &builder->lanes.items[queues[best].lane];
        lane->served_below = WLY_MAX(lane->served_below, best + 1);
        queues[best].has_takers = true;
    }
    return best;
}

static void fill_queues(struct builder *builder)
{
    const struct wly_latseq_log *log = builder->log;
    for (uint32_t line = 0; line < log->lines.count; line++) {
        const struct wly_latseq_line *item = &log->lines.items[line];
        builder->out->takers[line].queue = WLY_LATSEQ_NONE;
        if (item->is_broadcast) {
            continue;
        }
        builder->out->takers[line].queue = find_queue(builder, line, &builder->taking[item->shape]);
        const struct rules *giving = &builder->giving[item->shape];
        for (uint32_t i = 0; i < giving->count; i++) {
            for (uint32_t choice = 0; choice < giving->items[i].choice_count; choice++) {
                offer(builder, line, &giving->items[i], choice);
            }
        }
    }
}

static void count_demand(struct wly_latseq_queues *queues, const struct wly_latseq_log *log)
{
    uint32_t *demands = wly_allocate(queues->queues.count, sizeof *demands);
    size_t offer_count = queues->offers.count;
    for (uint32_t line = (uint32_t)log->lines.count; line-- > 0;) {
        while (offer_count && queues->offers.items[offer_count - 1].line == line) {
            uint32_t *demand = &demands[queues->offers.items[--offer_count].queue];
            *demand -= *demand > 0;
        }
        struct wly_latseq_taker *taker = &queues->takers[line];
        if (taker->queue != WLY_LATSEQ_NONE) {
            /* Within a frame, later takers may be control units that no line leads to. */
            bool by_frame = queues->queues.items[taker->queue].by_frame;
            taker->demand = by_frame ? 1 : demands[taker->queue] + 1;
            demands[taker->queue] += !wly_latseq_continues(log, line);
        }
    }
    free(demands);
}

int wly_latseq_queues_build(struct wly_latseq_queues *queues, const struct wly_latseq_log *log,
                            struct whylate_error *error)
{
    struct builder builder = {
        .log = log,
        .out = queues,
        .giving = wly_allocate(log->shapes.count, sizeof(struct rules)),
        .taking = wly_allocate(log->shapes.count, sizeof(struct rules)),
    };
    *queues = (struct wly_latseq_queues){
        .takers = wly_allocate(log->lines.count, sizeof *queues->takers)};
    int status = make_rules(&builder, error);
    if (status == 0) {
        fill_queues(&builder);
        count_demand(queues, log);
    }
    for (size_t i = 0; i < builder.lanes.count; i++) {
        queues->queues.items[builder.lanes.items[i].newest_queue].is_latest = true;
    }
    queues->lane_count = (uint32_t)builder.lanes.count;
    free(builder.giving);
    free(builder.taking);
    free(builder.lanes.items);
    wly_map_free(&builder.queue_by_ids);
    wly_map_free(&builder.lane_by_bearer);
    return status;
}

void wly_latseq_queues_free(struct wly_latseq_queues *queues)
{
    free(queues->queues.items);
    free(queues->offers.items);
    free(queues->takers);
}
