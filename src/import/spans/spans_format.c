/* Spans from OTLP, Jaeger and Zipkin. A trace is a message. Each hop of its critical path is the
 * own time of one span, which is the hop's cause. Every span is also a note. */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "import/lines.h"
#include "import/spans/spans.h"

#define MAX_TRACE_SPANS (1U << 22)
#define MAX_EVENT_KINDS 20000U /* names may hold ids; past so many, operations are "(other)" */
#define NO_SPAN UINT64_MAX

/* A trace's own begin and end are named apart from those of the spans within, since its root's
 * operation may be called again further down. */
enum point {
    POINT_BEGIN,
    POINT_START,
    POINT_FINISH,
    POINT_END,
    POINT_NOTE
};

struct tracer {
    struct wly_source *source;
    struct wly_names names;
    struct wly_spool *records;
    struct wly_map events;
    WLY_ARRAY(struct wly_span) spans;
    struct wly_span_path path;
    uint64_t traces, repeats, orphans, unfinished;
};

static const struct whylate_field trace_fields[] = {
    {.name = "spans", .type = WHYLATE_TYPE_U64},
    {.name = "failed_spans", .type = WHYLATE_TYPE_U64},
};
static const struct whylate_field span_fields[] = {
    {.name = "span", .type = WHYLATE_TYPE_TEXT},
    {.name = "parent", .type = WHYLATE_TYPE_TEXT},
    {.name = "dur_ns", .type = WHYLATE_TYPE_U64, .unit = "ns"},
    {.name = "failed", .type = WHYLATE_TYPE_U64},
};

/* A service in the upper half, and an operation in the lower. */
static uint64_t title_key(const struct wly_span *span)
{
    return span ? span->service << 32 | span->operation : NO_SPAN;
}

static char *title_of(const struct tracer *tracer, uint64_t key, const char *ending)
{
    if (key == NO_SPAN) {
        return wly_format_text("(other)%s", ending);
    }
    char *const *names = tracer->names.texts.items;
    return wly_format_text("%s: %s%s", names[key >> 32], names[(uint32_t)key], ending);
}

static uint32_t event_of(struct tracer *tracer, enum point point, const struct wly_span *span,
                         const struct wly_span *owner)
{
    static const char *const endings[] = {" begin", " start", " finish", " end", ""};
    uint64_t name = title_key(span);
    uint64_t cause = title_key(owner);
    /* Names number under 2^29, which leaves room for the point. */
    uint64_t found = wly_map_get(&tracer->events, name, cause << 3 | point);
    if (!found && tracer->events.count >= MAX_EVENT_KINDS) {
        name = cause = NO_SPAN;
        found = wly_map_get(&tracer->events, name, cause << 3 | point);
    }
    if (found) {
        return (uint32_t)found - 1;
    }
    char *name_text = title_of(tracer, name, endings[point]);
    char *cause_text = title_of(tracer, cause, "");
    struct whylate_event event = {
        .name = name_text,
        .kind = point == POINT_NOTE ? WHYLATE_KIND_NOTE : WHYLATE_KIND_STAGE,
        .fields = point == POINT_BEGIN ? trace_fields : span_fields,
        .field_count = point == POINT_BEGIN  ? WLY_COUNT_OF(trace_fields)
                       : point == POINT_NOTE ? WLY_COUNT_OF(span_fields)
                                             : 1,
        .cause = cause == NO_SPAN ? NULL : cause_text,
        .place = point == POINT_BEGIN  ? WHYLATE_PLACE_FIRST
                 : point == POINT_END  ? WHYLATE_PLACE_END
                 : point == POINT_NOTE ? WHYLATE_PLACE_INFERRED
                                       : WHYLATE_PLACE_MIDDLE,
        .phase = point == POINT_END,
    };
    uint32_t number = wly_source_event(tracer->source, &event);
    wly_map_put(&tracer->events, name, cause << 3 | point, 1 + (uint64_t)number);
    free(name_text);
    free(cause_text);
    return number;
}

/* `span` gives the stream, and the values unless there are others. */
static void add_record(struct tracer *tracer, struct whylate_record record,
                       const struct wly_span *span)
{
    char id[WHYLATE_ID_TEXT_BYTES];
    char parent[WHYLATE_ID_TEXT_BYTES] = "";
    snprintf(id, sizeof id, "%016" PRIx64, span->id);
    if (span->parent) {
        snprintf(parent, sizeof parent, "%016" PRIx64, span->parent);
    }
    uint64_t values[] = {(uintptr_t)id, (uintptr_t)parent, span->end_ns - span->start_ns,
                         (span->flags & WLY_SPAN_FAILED) != 0};
    const char *service = tracer->names.texts.items[span->service];
    record.values = record.values ? record.values : values;
    record.stream =
        wly_source_stream(tracer->source, span->service,
                          &(struct whylate_stream_info){.role = service, .process = service});
    wly_spool_add_record(tracer->records, &record);
}

/* Leaves out the spans that have no start, and those without an end that were sent again whole.
 * Returns whether any span's time is still unknown. */
static bool drop_fragments(struct tracer *tracer)
{
    const uint64_t lacking = WLY_SPAN_UNFINISHED | WLY_SPAN_UNTIMED;
    struct wly_span *spans = tracer->spans.items;
    size_t count = tracer->spans.count;
    uint64_t flags = 0;
    for (size_t i = 0; i < count; i++) {
        flags |= spans[i].flags;
    }
    if (!(flags & lacking)) {
        return false;
    }
    struct wly_map whole = {0};
    for (size_t i = 0; i < count; i++) {
        if (!(spans[i].flags & lacking)) {
            wly_map_put(&whole, spans[i].id, spans[i].flags & WLY_SPAN_SHARED, 1);
        }
    }
    bool has_gap = false;
    tracer->spans.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (spans[i].flags & lacking) {
            bool is_whole = wly_map_get(&whole, spans[i].id, spans[i].flags & WLY_SPAN_SHARED);
            has_gap |= !is_whole;
            if (is_whole || (spans[i].flags & WLY_SPAN_UNTIMED)) {
                continue;
            }
            tracer->unfinished++;
        }
        spans[tracer->spans.count++] = spans[i];
    }
    wly_map_free(&whole);
    return has_gap;
}

static void add_trace(struct tracer *tracer, uint64_t id)
{
    struct wly_span_path *path = &tracer->path;
    bool has_gap = drop_fragments(tracer);
    if (!tracer->spans.count) {
        return;
    }
    size_t count = wly_find_span_path(tracer->spans.items, tracer->spans.count, path);
    tracer->traces++;
    tracer->repeats += tracer->spans.count - count;
    tracer->orphans += path->orphans;
    uint64_t counts[] = {count, 0};
    for (const struct wly_span *span = tracer->spans.items; span < tracer->spans.items + count;
         span++) {
        counts[1] += (span->flags & WLY_SPAN_FAILED) != 0;
        add_record(tracer,
                   (struct whylate_record){.time_ns = span->start_ns,
                                           .id = id,
                                           .event = event_of(tracer, POINT_NOTE, span, NULL)},
                   span);
    }
    /* Where spans are missing, the path is only the likeliest. */
    bool is_open = path->root->flags & WLY_SPAN_UNFINISHED;
    bool is_unsure = !is_open && (has_gap || path->orphans > !!path->root->parent);
    struct whylate_record record = {.time_ns = path->start_ns,
                                    .id = id,
                                    .values = counts,
                                    .event = event_of(tracer, POINT_BEGIN, path->root, NULL),
                                    .flags = is_unsure ? WHYLATE_RECORD_AMBIGUOUS : 0};
    add_record(tracer, record, path->root);
    if (is_open) {
        event_of(tracer, POINT_END, path->root, path->root); /* which it never reaches */
        return;
    }
    if (!path->steps.count) {
        *WLY_APPEND(&path->steps) = (struct wly_span_step){path->start_ns, path->root, NULL};
    }
    for (size_t i = path->steps.count; i-- > 0;) {
        const struct wly_span_step *step = &path->steps.items[i];
        const struct wly_span *named = !i ? path->root : step->next ? step->next : step->owner;
        enum point point = !i ? POINT_END : step->next ? POINT_START : POINT_FINISH;
        record = (struct whylate_record){.time_ns = step->end_ns,
                                         .id = id,
                                         .event = event_of(tracer, point, named, step->owner)};
        add_record(tracer, record, step->owner ? step->owner : named ? named : path->root);
    }
}

static int add_traces(struct tracer *tracer, struct wly_spool *spans, struct whylate_error *error)
{
    struct wly_spool_item item;
    int status = wly_spool_rewind(spans, error);
    while (status >= 0 && (status = wly_spool_next(spans, &item, error)) > 0) {
        if (tracer->spans.count == MAX_TRACE_SPANS) {
            return wly_fail(error, "%s: a trace has more than %u spans; leave it out",
                            wly_source_path(tracer->source), MAX_TRACE_SPANS);
        }
        memcpy(WLY_APPEND(&tracer->spans), item.words, sizeof(struct wly_span));
        if (!wly_spool_is_at(spans, item.key)) {
            add_trace(tracer, item.key);
            tracer->spans.count = 0;
        }
    }
    return status;
}

static void *open_spans(struct wly_source *source, struct whylate_error *error)
{
    if (wly_source_input(source) &&
        strcmp(whylate_reader_format(wly_source_reader(source)), "spans") == 0) {
        wly_error_set(error,
                      "%s: the spans of one trace must be in one input; join the files, as in `cat "
                      "*.json | whylate summary -`",
                      wly_source_path(source));
        return NULL;
    }
    struct tracer tracer = {.source = source, .records = wly_spool_new(source)};
    struct wly_spool *spans = wly_spool_new(source);
    int status = wly_spans_parse(source, &tracer.names, spans, error);
    status = status < 0 ? status : add_traces(&tracer, spans, error);
    wly_source_set(
        source, "read_as",
        "a trace is a message, and a hop is the own time of a span on its critical path");
    wly_source_set_count(source, "traces", tracer.traces);
    wly_source_set_count(source, "spans_repeated", tracer.repeats);
    wly_source_set_count(source, "spans_without_their_parent", tracer.orphans);
    wly_source_set_count(source, "spans_unfinished", tracer.unfinished);
    wly_source_events_complete(source);
    wly_spool_free(spans);
    wly_names_free(&tracer.names);
    wly_map_free(&tracer.events);
    free(tracer.spans.items);
    free(tracer.path.steps.items);
    return wly_spool_finish_records(tracer.records, status, error);
}

/* A Chrome trace may quote spans in its arguments, and spans may have a tag "ph". */
static enum wly_match recognise_spans(const struct wly_glimpse *glimpse)
{
    return wly_span_dialect_of(glimpse->head) && !strstr(glimpse->head, "\"traceEvents\"")
               ? WLY_REFINES
               : WLY_NO_MATCH;
}

const struct wly_format wly_format_spans = {
    .name = "spans",
    .description = "distributed traces in JSON: OTLP, Jaeger or Zipkin",
    .recognise = recognise_spans,
    .open = open_spans,
    .read = wly_spool_read_records,
    .rewind = wly_spool_rewind_records,
    .close = wly_spool_close_records,
};
