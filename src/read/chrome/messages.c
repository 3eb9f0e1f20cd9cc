/* Matches the points of flows and async operations, and pushes them as stages. */
#include <stdio.h>

#include "read/chrome/trace.h"
#include "read/foreign/lines.h"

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

enum use {
    UNUSED,
    OPEN,
    CLOSED,
    OVERLAPPED
};

struct message {
    uint32_t name; /* of its first point */
    uint32_t generation, flags;
    uint64_t latest_ns;
    uint64_t launched_ns; /* when the call that launched a GPU kernel returned, or 0 */
    bool is_open;
    WLY_ARRAY(uint32_t) nested; /* the names of the operations that are open inside it */
};

struct tally {
    uint64_t started, matched, unmatched;
};

struct matcher {
    struct wly_chrome_trace *trace;
    bool has_other_inputs;
    uint8_t *uses; /* an enum use for each key */
    WLY_ARRAY(struct message) messages;
    struct wly_map message_by_key; /* and by process, or ANY_PROCESS */
    struct wly_map repeats;        /* by message and stage */
    struct wly_map event_by_stage;
    WLY_ARRAY(const struct wly_chrome_point *) early; /* they may precede their start in the file */
    struct tally flows, operations;
};

static bool is_flow(const struct wly_chrome_point *point)
{
    return point->kind >= WLY_CHROME_FLOW_START && point->kind <= WLY_CHROME_FLOW_FINISH;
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

static void push(struct matcher *matcher, const struct message *message,
                 const struct wly_chrome_point *point, uint32_t name, enum part part)
{
    uint64_t repeat =
        part == PART_MIDDLE && message ? count_repeat(matcher, message, name, point->kind) : 1;
    uint64_t slice = (uintptr_t)wly_chrome_name(matcher->trace, point->slice);
    wly_source_push(matcher->trace->source,
                    &(struct whylate_record){
                        .time_ns = point->time_ns,
                        .id = point->id,
                        .values = &slice,
                        .stream = point->stream,
                        .event = event_of(matcher, point, name, part, repeat),
                        .generation = message ? message->generation : 0,
                        .flags = message ? message->flags : 0,
                    });
}

static struct message *find_open(const struct matcher *matcher, uint32_t key, uint64_t process)
{
    uint64_t found = wly_map_get(&matcher->message_by_key, key, process);
    return found && matcher->messages.items[found - 1].is_open ? &matcher->messages.items[found - 1]
                                                               : NULL;
}

static void begin_message(struct matcher *matcher, const struct wly_chrome_point *point,
                          struct message *unfinished)
{
    uint32_t generation = (uint32_t)matcher->messages.count + 1;
    if (matcher->has_other_inputs && is_flow(point)) {
        generation = 0; /* it may finish in another input, whose reader cannot know the number */
    }
    if (unfinished) {
        unfinished->is_open = false;
    }
    bool is_launch =
        is_flow(point) && strcmp(wly_chrome_name(matcher->trace, point->name), "ac2g") == 0;
    struct message *message = WLY_APPEND(&matcher->messages);
    *message = (struct message){
        .name = point->name,
        .generation = generation,
        .flags =
            unfinished || matcher->uses[point->key] == OVERLAPPED ? WHYLATE_RECORD_AMBIGUOUS : 0,
        .launched_ns = is_launch ? point->end_ns : 0,
        .latest_ns = point->time_ns,
        .is_open = true,
    };
    wly_map_put(&matcher->message_by_key, point->key, point->process, matcher->messages.count);
    wly_map_put(&matcher->message_by_key, point->key, ANY_PROCESS, matcher->messages.count);
    (is_flow(point) ? &matcher->flows : &matcher->operations)->started++;
    push(matcher, message, point, point->name, PART_FIRST);
}

static void push_cause(struct matcher *matcher, struct message *message,
                       const struct wly_chrome_point *point, const char *cause, uint64_t until_ns)
{
    struct whylate_event event = {
        .name = cause, .kind = WHYLATE_KIND_CAUSE, .space = "flow", .cause = cause, .phase = 1};
    if (until_ns > message->latest_ns) {
        message->latest_ns = until_ns;
        wly_source_push(matcher->trace->source,
                        &(struct whylate_record){
                            .time_ns = until_ns,
                            .id = point->id,
                            .stream = point->stream,
                            .event = wly_source_event(matcher->trace->source, &event),
                            .generation = message->generation,
                        });
    }
}

/* Time that the receiving thread spent in other slices is time in its queue. Before that, a GPU
 * kernel waits for the call that launches it. */
static void push_causes(struct matcher *matcher, struct message *message,
                        const struct wly_chrome_point *point)
{
    uint64_t end_ns = point->time_ns;
    uint64_t busy_ns = wly_chrome_busy_ns(matcher->trace, point->stream, message->latest_ns,
                                          point->time_ns, &end_ns);
    push_cause(matcher, message, point, "launch", WLY_MIN(message->launched_ns, end_ns - busy_ns));
    if (busy_ns) {
        push_cause(matcher, message, point, "unknown", end_ns - busy_ns);
        push_cause(matcher, message, point, "queued", end_ns);
    }
}

static void continue_flow(struct matcher *matcher, const struct wly_chrome_point *point)
{
    struct message *message = find_open(matcher, point->key, ANY_PROCESS);
    enum part part = point->kind == WLY_CHROME_FLOW_FINISH ? PART_END : PART_MIDDLE;
    if (!message) {
        matcher->flows.unmatched++;
        push(matcher, NULL, point, point->name, matcher->has_other_inputs ? part : PART_UNMATCHED);
        return;
    }
    push_causes(matcher, message, point);
    push(matcher, message, point, point->name, part);
    message->latest_ns = point->time_ns;
    message->is_open = part != PART_END;
    matcher->flows.matched += part == PART_END;
}

static void match_flow(struct matcher *matcher, const struct wly_chrome_point *point)
{
    struct message *open = find_open(matcher, point->key, ANY_PROCESS);
    if (point->kind == WLY_CHROME_FLOW_START) {
        begin_message(matcher, point, open);
    } else if (open) {
        continue_flow(matcher, point);
    } else {
        *WLY_APPEND(&matcher->early) = point;
    }
}

static void match_early_points(struct matcher *matcher)
{
    for (size_t i = 0; i < matcher->early.count; i++) {
        continue_flow(matcher, matcher->early.items[i]);
    }
    matcher->early.count = 0;
}

/* An end belongs to the innermost open operation of its name, or of any if it has none. */
static void end_operation(struct matcher *matcher, struct message *message,
                          const struct wly_chrome_point *point)
{
    bool is_named = *wly_chrome_name(matcher->trace, point->name);
    size_t depth = message->nested.count;
    while (depth && is_named && message->nested.items[depth - 1] != point->name) {
        depth--;
    }
    if (depth) {
        uint32_t *ended = &message->nested.items[depth - 1];
        push(matcher, message, point, *ended, PART_MIDDLE);
        memmove(ended, ended + 1, (message->nested.count-- - depth) * sizeof *ended);
    } else if (!is_named || point->name == message->name) {
        push(matcher, message, point, message->name, PART_END);
        message->is_open = false;
        matcher->operations.matched++;
    } else {
        push(matcher, NULL, point, point->name, PART_UNMATCHED);
        matcher->operations.unmatched++;
    }
}

/* Ids are global, but processes often count alike, so an operation of the same process wins. */
static void match_operation(struct matcher *matcher, const struct wly_chrome_point *point)
{
    bool is_begin = point->kind == WLY_CHROME_ASYNC_BEGIN;
    struct message *open = find_open(matcher, point->key, point->process);
    open = open || is_begin ? open : find_open(matcher, point->key, ANY_PROCESS);
    if (is_begin && (!open || !point->can_nest || open->nested.count == MAX_NESTING)) {
        begin_message(matcher, point, open);
    } else if (!open) {
        push(matcher, NULL, point, point->name, PART_UNMATCHED);
        matcher->operations.unmatched++;
    } else if (point->kind == WLY_CHROME_ASYNC_END) {
        end_operation(matcher, open, point);
    } else {
        if (is_begin) {
            *WLY_APPEND(&open->nested) = point->name;
        }
        push(matcher, open, point, point->name, PART_MIDDLE);
    }
}

/* Once an id is seen on two messages at a time, no join by it is sure, not even one that looks
 * clean: the finish may be that of a start long before. */
static void find_overlaps(struct matcher *matcher)
{
    const struct wly_chrome_trace *trace = matcher->trace;
    matcher->uses = wly_allocate(trace->names.texts.count, sizeof *matcher->uses);
    for (size_t i = 0; i < trace->points.count; i++) {
        const struct wly_chrome_point *point = &trace->points.items[i];
        uint8_t *use = &matcher->uses[point->key];
        if (point->can_nest || *use == OVERLAPPED) {
            continue;
        }
        if (point->kind == WLY_CHROME_FLOW_START || point->kind == WLY_CHROME_ASYNC_BEGIN) {
            *use = *use == OPEN ? OVERLAPPED : OPEN;
        } else if (point->kind == WLY_CHROME_FLOW_FINISH || point->kind == WLY_CHROME_ASYNC_END) {
            *use = *use == CLOSED ? OVERLAPPED : *use == OPEN ? CLOSED : UNUSED;
        }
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

void wly_chrome_push_messages(struct wly_chrome_trace *trace)
{
    struct matcher matcher = {
        .trace = trace,
        .has_other_inputs = wly_source_options(trace->source)->more_path_count > 0,
    };
    find_overlaps(&matcher);
    for (size_t i = 0; i < trace->points.count; i++) {
        const struct wly_chrome_point *point = &trace->points.items[i];
        if (i > 0 && point->time_ns != point[-1].time_ns) {
            match_early_points(&matcher);
        }
        if (is_flow(point)) {
            match_flow(&matcher, point);
        } else if (point->kind >= WLY_CHROME_ASYNC_BEGIN) {
            match_operation(&matcher, point);
        }
    }
    match_early_points(&matcher);
    set_counts(&matcher);
    for (size_t i = 0; i < matcher.messages.count; i++) {
        free(matcher.messages.items[i].nested.items);
    }
    free(matcher.messages.items);
    free(matcher.early.items);
    free(matcher.uses);
    wly_map_free(&matcher.message_by_key);
    wly_map_free(&matcher.repeats);
    wly_map_free(&matcher.event_by_stage);
}
