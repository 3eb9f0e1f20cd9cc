/* Matches the points of flows and async operations, one id at a time, and spools their stages. */
#include <stdio.h>

#include "import/chrome/trace.h"
#include "import/lines.h"

#define MAX_NUMBERED_REPEATS 16 /* later repeats of a stage share its last name */
#define MAX_NESTING 64
#define ANY_PROCESS UINT64_MAX

/* What a point is in its message. The order is that of records at one instant. */
enum part {
    PART_FIRST,
    PART_MIDDLE,
    PART_END,
    PART_UNMATCHED
};

struct message {
    uint64_t id;   /* as its first point spells it */
    uint32_t name; /* of that point */
    uint32_t generation, flags;
    struct wly_chrome_point *latest; /* of a flow */
    bool is_open;
    WLY_ARRAY(uint32_t) nested; /* the names of the operations that are open inside it */
};

struct tally {
    uint64_t started, matched, unmatched;
};

struct matcher {
    struct wly_chrome_trace *trace;
    uint32_t input_count;
    uint64_t file_points; /* later ones are copies, for flows that branch */
    uint32_t generation;  /* the latest; no two inputs give the same */
    struct wly_map event_by_stage;
    struct tally flows, operations;

    /* For the id and key at hand. */
    bool overlaps;
    size_t missing_ends; /* of async operations */
    WLY_ARRAY(struct message) messages;
    struct wly_map message_by_process; /* or ANY_PROCESS */
    struct wly_map repeats;            /* by message and stage */
};

static bool is_flow(const struct wly_chrome_point *point)
{
    return point->kind >= WLY_CHROME_FLOW_START && point->kind <= WLY_CHROME_FLOW_FINISH;
}

/* PyTorch's flow from a launch call to its GPU kernel. */
static bool is_launch(const struct matcher *matcher, const struct wly_chrome_point *point)
{
    return is_flow(point) && strcmp(wly_chrome_name(matcher->trace, point->name), "ac2g") == 0;
}

/* Each process of a training job numbers its launches alike, so those stay within their input. */
static bool may_cross_inputs(const struct matcher *matcher, const struct wly_chrome_point *point)
{
    return matcher->input_count > 1 && is_flow(point) && !is_launch(matcher, point);
}

/* Another input may spell it the other way. */
static uint64_t shown_id(const struct matcher *matcher, const struct wly_chrome_point *point)
{
    return point->shown_id && !may_cross_inputs(matcher, point) ? point->shown_id : point->id;
}

static uint32_t declare(struct matcher *matcher, const struct wly_chrome_point *point,
                        uint32_t name, enum part part, uint64_t repeat)
{
    static const char *const endings[] = {
        [WLY_CHROME_FLOW_START] = " start",   [WLY_CHROME_FLOW_STEP] = " step",
        [WLY_CHROME_FLOW_FINISH] = " finish", [WLY_CHROME_ASYNC_BEGIN] = " begin",
        [WLY_CHROME_ASYNC_STEP] = "",         [WLY_CHROME_ASYNC_END] = " end",
    };
    static const enum whylate_place places[] = {WHYLATE_PLACE_FIRST, WHYLATE_PLACE_MIDDLE,
                                                WHYLATE_PLACE_END, WHYLATE_PLACE_INFERRED};
    static const struct whylate_field slice = {
        .name = "slice", .type = WHYLATE_TYPE_TEXT, .description = "the slice it is bound to"};
    char number[24] = "";
    if (repeat > 1) {
        snprintf(number, sizeof number, " #%u", (unsigned)repeat);
    }
    /* One name is one stage, and a nested operation may be called like an outermost one. */
    bool is_nested = part == PART_MIDDLE &&
                     (point->kind == WLY_CHROME_ASYNC_BEGIN || point->kind == WLY_CHROME_ASYNC_END);
    char *text =
        wly_format_text("%s%s%s%s", is_nested ? "/" : "",
                        name == WLY_NO_NAME ? "(other)" : wly_chrome_name(matcher->trace, name),
                        endings[point->kind], number);
    struct whylate_event event = {
        .name = text,
        .kind = part == PART_UNMATCHED ? WHYLATE_KIND_NOTE : WHYLATE_KIND_STAGE,
        .space = is_flow(point) ? "flow" : "async",
        .fields = &slice,
        .field_count = is_flow(point),
        .place = places[part],
        .phase = part == PART_FIRST ? 0 : part + 1, /* 1 is for causes */
    };
    uint32_t declared = wly_source_event(matcher->trace->source, &event);
    free(text);
    return declared;
}

static uint32_t event_of(struct matcher *matcher, const struct wly_chrome_point *point,
                         uint32_t name, enum part part, uint64_t repeat)
{
    uint64_t stage = repeat << 16 | (uint64_t)point->kind << 8 | part;
    uint64_t event = wly_map_get(&matcher->event_by_stage, name, stage);
    if (!event && matcher->event_by_stage.count >= WLY_CHROME_MAX_EVENT_KINDS) {
        name = WLY_NO_NAME;
        event = wly_map_get(&matcher->event_by_stage, name, stage);
    }
    if (!event) {
        event = declare(matcher, point, name, part, repeat) + 1;
        wly_map_put(&matcher->event_by_stage, name, stage, event);
    }
    return (uint32_t)event - 1;
}

/* A stage that came again would count as a retry, so its repeats are numbered. */
static uint64_t count_repeat(struct matcher *matcher, const struct message *message, uint32_t name,
                             uint8_t kind)
{
    uint64_t index = (uint64_t)(message - matcher->messages.items);
    uint64_t stage = (uint64_t)name << 8 | kind;
    uint64_t repeat =
        WLY_MIN(wly_map_get(&matcher->repeats, index, stage) + 1, MAX_NUMBERED_REPEATS);
    wly_map_put(&matcher->repeats, index, stage, repeat);
    return repeat;
}

/* Makes the point a stage of the message, or of none. That of a flow has yet to get its slice. */
static void add_stage(struct matcher *matcher, const struct message *message,
                      struct wly_chrome_point *point, uint32_t name, enum part part)
{
    uint64_t repeat =
        part == PART_MIDDLE && message ? count_repeat(matcher, message, name, point->kind) : 1;
    point->event = event_of(matcher, point, name, part, repeat);
    point->generation = message ? message->generation : 0;
    point->id = message ? message->id : shown_id(matcher, point);
    point->flags = message ? message->flags : 0;
    if (!is_flow(point)) {
        wly_chrome_add_stage(matcher->trace, point, WLY_NO_NAME);
    }
}

static struct message *find_open(const struct matcher *matcher, uint64_t process)
{
    uint64_t found = wly_map_get(&matcher->message_by_process, process, 0);
    return found && matcher->messages.items[found - 1].is_open ? &matcher->messages.items[found - 1]
                                                               : NULL;
}

static void begin_message(struct matcher *matcher, struct wly_chrome_point *point, bool is_doubtful)
{
    uint32_t generation = matcher->generation += matcher->input_count;
    if (may_cross_inputs(matcher, point) && !matcher->overlaps &&
        point->order <= matcher->file_points) {
        generation = 0; /* it may finish in another input, whose reader cannot know the number */
    }
    struct message *message = WLY_APPEND(&matcher->messages);
    *message = (struct message){
        .id = shown_id(matcher, point),
        .name = point->name,
        .generation = generation,
        .flags = is_doubtful ? WHYLATE_RECORD_AMBIGUOUS : 0,
        .latest = point,
        .is_open = true,
    };
    (is_flow(point) ? &matcher->flows : &matcher->operations)->started++;
    add_stage(matcher, message, point, point->name, PART_FIRST);
}

/* Has the receiving thread watched from the hop's beginning, for the causes. */
static void add_wait(struct matcher *matcher, struct wly_chrome_point *from,
                     const struct wly_chrome_point *to)
{
    struct wly_chrome_point wait = {.time_ns = from->time_ns,
                                    .order = to->order,
                                    .stream = to->stream,
                                    .kind = WLY_CHROME_WAIT};
    wly_chrome_spool_by_time(matcher->trace->by_time, &wait);
    if (from->kind == WLY_CHROME_FLOW_START && is_launch(matcher, from)) {
        from->launches = to->order;
    }
}

static void continue_flow(struct matcher *matcher, struct message *message,
                          struct wly_chrome_point *point)
{
    enum part part = point->kind == WLY_CHROME_FLOW_FINISH ? PART_END : PART_MIDDLE;
    if (!message) {
        matcher->flows.unmatched++;
        add_stage(matcher, NULL, point, point->name,
                  may_cross_inputs(matcher, point) ? part : PART_UNMATCHED);
        return;
    }
    if (message->latest->time_ns < point->time_ns) {
        add_wait(matcher, message->latest, point);
    }
    add_stage(matcher, message, point, point->name, part);
    message->latest = point;
    matcher->flows.matched += part == PART_END;
}

/* A further slice that takes in a bound flow makes a flow of its own, from the slice that sent it.
 */
static void branch_flow(struct matcher *matcher, struct wly_chrome_point sender,
                        struct wly_chrome_point *point, bool is_doubtful)
{
    sender.kind = WLY_CHROME_FLOW_START;
    sender.order = ++matcher->trace->point_count;
    begin_message(matcher, &sender, is_doubtful);
    struct message *message = &matcher->messages.items[matcher->messages.count - 1];
    continue_flow(matcher, message, point);
    wly_chrome_spool_by_time(matcher->trace->by_time, &sender);
}

static void match_flows(struct matcher *matcher, struct wly_chrome_point *points, size_t count,
                        bool is_doubtful)
{
    struct wly_chrome_pairing *pairings = wly_chrome_pair_flows(points, count, &matcher->overlaps);
    const struct wly_chrome_point *sender = NULL;
    for (size_t i = 0; i < count; i++) {
        struct wly_chrome_pairing *pairing = &pairings[i];
        if (pairing->start == i) {
            pairing->start = (uint32_t)matcher->messages.count; /* from here on, its message */
            begin_message(matcher, &points[i], is_doubtful || pairing->is_doubtful);
        } else if (pairing->start == WLY_CHROME_NO_START && sender &&
                   points[i].kind == WLY_CHROME_FLOW_FINISH) {
            branch_flow(matcher, *sender, &points[i], matcher->overlaps);
        } else if (pairing->start == WLY_CHROME_NO_START) {
            continue_flow(matcher, NULL, &points[i]);
        } else {
            continue_flow(matcher, &matcher->messages.items[pairings[pairing->start].start],
                          &points[i]);
        }
        sender = points[i].is_own_slice && points[i].kind != WLY_CHROME_FLOW_FINISH ? &points[i]
                                                                                    : sender;
    }
    for (size_t i = 0; i < count; i++) {
        wly_chrome_spool_by_time(matcher->trace->by_time, &points[i]);
    }
    free(pairings);
}

/* An end belongs to the innermost open operation of its name, or of any if it has none. */
static void end_operation(struct matcher *matcher, struct message *message,
                          struct wly_chrome_point *point)
{
    bool is_named = *wly_chrome_name(matcher->trace, point->name);
    size_t depth = message->nested.count;
    while (depth && is_named && message->nested.items[depth - 1] != point->name) {
        depth--;
    }
    if (depth) {
        uint32_t *ended = &message->nested.items[depth - 1];
        add_stage(matcher, message, point, *ended, PART_MIDDLE);
        memmove(ended, ended + 1, (message->nested.count-- - depth) * sizeof *ended);
    } else if (!is_named || point->name == message->name) {
        add_stage(matcher, message, point, message->name, PART_END);
        message->is_open = false;
        matcher->operations.matched++;
    } else {
        add_stage(matcher, NULL, point, point->name, PART_UNMATCHED);
        matcher->operations.unmatched++;
    }
}

/* If an operation's end is lost, all later uses of its id would seem to be inside it. */
static bool is_next_use(const struct matcher *matcher, const struct message *open,
                        const struct wly_chrome_point *begin)
{
    return !begin->can_nest || open->nested.count == MAX_NESTING ||
           (matcher->missing_ends && begin->name == open->name);
}

/* Ids are global, but processes often count alike, so an operation of the same process wins. */
static void match_operation(struct matcher *matcher, struct wly_chrome_point *point)
{
    bool is_begin = point->kind == WLY_CHROME_ASYNC_BEGIN;
    struct message *open = find_open(matcher, point->process);
    open = open || is_begin ? open : find_open(matcher, ANY_PROCESS);
    if (is_begin && (!open || is_next_use(matcher, open, point))) {
        if (open) {
            matcher->missing_ends -= WLY_MIN(matcher->missing_ends, 1 + open->nested.count);
            open->is_open = false;
        }
        begin_message(matcher, point, open || matcher->overlaps);
        wly_map_put(&matcher->message_by_process, point->process, 0, matcher->messages.count);
        wly_map_put(&matcher->message_by_process, ANY_PROCESS, 0, matcher->messages.count);
    } else if (!open) {
        add_stage(matcher, NULL, point, point->name, PART_UNMATCHED);
        matcher->operations.unmatched++;
    } else if (point->kind == WLY_CHROME_ASYNC_END) {
        end_operation(matcher, open, point);
    } else {
        if (is_begin) {
            *WLY_APPEND(&open->nested) = point->name;
        }
        add_stage(matcher, open, point, point->name, PART_MIDDLE);
    }
}

/* Once an id is seen on two messages at a time, no join by it is sure, not even one that looks
 * clean: the finish may be that of a start long before. */
static bool operations_overlap(const struct wly_chrome_point *points, size_t count)
{
    uint8_t last_kind = WLY_CHROME_ASYNC_STEP;
    for (size_t i = 0; i < count && !points->can_nest; i++) {
        uint8_t kind = points[i].kind;
        if (kind != WLY_CHROME_ASYNC_STEP && kind == last_kind) {
            return true;
        }
        bool has_begun = last_kind != WLY_CHROME_ASYNC_STEP;
        if (kind == WLY_CHROME_ASYNC_BEGIN || (kind == WLY_CHROME_ASYNC_END && has_begun)) {
            last_kind = kind;
        }
    }
    return false;
}

static size_t count_missing_ends(const struct wly_chrome_point *points, size_t count)
{
    size_t open = 0;
    for (size_t i = 0; i < count; i++) {
        open += points[i].kind == WLY_CHROME_ASYNC_BEGIN;
        open -= open && points[i].kind == WLY_CHROME_ASYNC_END;
    }
    return open;
}

static void forget_messages(struct matcher *matcher)
{
    for (; matcher->messages.count; matcher->messages.count--) {
        free(matcher->messages.items[matcher->messages.count - 1].nested.items);
    }
    wly_map_free(&matcher->message_by_process);
    wly_map_free(&matcher->repeats);
}

static void match_operations(struct matcher *matcher, struct wly_chrome_point *points, size_t count)
{
    matcher->overlaps = operations_overlap(points, count);
    matcher->missing_ends = count_missing_ends(points, count);
    for (size_t i = 0; i < count; i++) {
        match_operation(matcher, &points[i]);
    }
}

/* What sets a point's message apart from others with its id and key. */
static uint32_t own_name(const struct wly_chrome_point *point)
{
    return is_flow(point) && !point->is_own_slice ? point->name : WLY_NO_NAME;
}

static int compare_by_time(const void *left, const void *right)
{
    const struct wly_chrome_point *a = left;
    const struct wly_chrome_point *b = right;
    return a->time_ns != b->time_ns ? WLY_COMPARE(a->time_ns, b->time_ns)
                                    : WLY_COMPARE(a->order, b->order);
}

static int compare_by_key(const void *left, const void *right)
{
    const struct wly_chrome_point *a = left;
    const struct wly_chrome_point *b = right;
    if (a->key != b->key) {
        return WLY_COMPARE(a->key, b->key);
    }
    return own_name(a) != own_name(b) ? WLY_COMPARE(own_name(a), own_name(b))
                                      : compare_by_time(a, b);
}

/* Whether flows with several names would join nothing by name, as when a writer calls the start
 * "send" and the finish "receive". The points are sorted by name. */
static bool names_differ_by_stage(const struct wly_chrome_point *points, size_t count)
{
    size_t starts = points->kind == WLY_CHROME_FLOW_START;
    for (size_t i = 1; i < count; i++) {
        if (own_name(&points[i]) == own_name(&points[i - 1]) &&
            points[i].kind != points[i - 1].kind) {
            return false;
        }
        starts += points[i].kind == WLY_CHROME_FLOW_START;
    }
    return starts > 0 && starts < count;
}

static void match_key(struct matcher *matcher, struct wly_chrome_point *points, size_t count)
{
    if (names_differ_by_stage(points, count)) {
        qsort(points, count, sizeof *points, compare_by_time);
        match_flows(matcher, points, count, true);
        forget_messages(matcher);
        return;
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && own_name(&points[end]) == own_name(&points[first])) {
            end++;
        }
        if (is_flow(points)) {
            match_flows(matcher, &points[first], end - first, false);
        } else {
            match_operations(matcher, &points[first], end - first);
        }
        forget_messages(matcher);
    }
}

static void match_id(struct matcher *matcher, struct wly_chrome_point *points, size_t count)
{
    qsort(points, count, sizeof *points, compare_by_key);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && points[end].key == points[first].key) {
            end++;
        }
        match_key(matcher, &points[first], end - first);
    }
}

static void set_counts(const struct matcher *matcher)
{
    struct wly_source *source = matcher->trace->source;
    wly_source_set_count(source, "flows_started", matcher->flows.started);
    wly_source_set_count(source, "flows_matched", matcher->flows.matched);
    wly_source_set_count(source, "flow_events_unmatched", matcher->flows.unmatched);
    wly_source_set_count(source, "async_started", matcher->operations.started);
    wly_source_set_count(source, "async_matched", matcher->operations.matched);
    wly_source_set_count(source, "async_events_unmatched", matcher->operations.unmatched);
}

int wly_chrome_match(struct wly_chrome_trace *trace, struct whylate_error *error)
{
    struct matcher matcher = {
        .trace = trace,
        .file_points = trace->point_count,
        .input_count = 1 + (uint32_t)wly_source_options(trace->source)->more_path_count,
        .generation = (uint32_t)wly_source_input(trace->source),
    };
    struct wly_chrome_points points = {0};
    int status = wly_spool_rewind(trace->by_id, error);
    while (status >= 0 && (status = wly_chrome_next_points(trace->by_id, &points, error)) > 0) {
        match_id(&matcher, points.items, points.count);
    }
    set_counts(&matcher);
    free(points.items);
    free(matcher.messages.items);
    wly_map_free(&matcher.event_by_stage);
    return status;
}
