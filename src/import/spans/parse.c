/* The spans of OTLP, Jaeger and Zipkin JSON. The three spell the same few things differently:
 *
 *     {"resourceSpans": [{"resource": {SERVICE}, "scopeSpans": [{"spans": [SPAN]}]}]}
 *     {"data": [{"spans": [SPAN], "processes": {"p1": {SERVICE}}}]}
 *     [SPAN], or [[SPAN]], where each names its service
 */
#include "base/bytes.h"
#include "base/decimal.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/words.h"
#include "import/json_walk.h"
#include "import/lines.h"
#include "import/spans/spans.h"

#define MAX_TEXT_BYTES 200
#define MAX_NAMES 100000U /* of services and operations; later ones are "(other)" */
#define MAX_TIME_NS ((uint64_t)INT64_MAX)
#define NO_TIME UINT64_MAX
#define HEAD_BYTES 65536

/* A span whose service may be named further down. */
struct pending {
    struct wly_span span;
    uint64_t trace;
    uint32_t process;
};

struct parser {
    struct wly_source *source;
    enum wly_span_dialect dialect;
    struct wly_names *names;
    struct wly_spool *spool;
    uint64_t read, skipped;

    int span_depth; /* -1 outside a span */
    struct pending span;
    uint64_t duration_ns;
    bool has_trace;
    /* The attribute, tag or reference at hand. */
    char key[MAX_TEXT_BYTES], value[MAX_TEXT_BYTES];

    int group_depth; /* of the object that names the services of the pending spans */
    WLY_ARRAY(struct pending) pending;
    struct wly_map service_by_process; /* OTLP's one is under WLY_NO_NAME */
};

enum wly_span_dialect wly_span_dialect_of(const char *head)
{
    if (!wly_json_start(head)) {
        return WLY_SPANS_NONE;
    }
    if (strstr(head, "\"resourceSpans\"") || strstr(head, "\"resource_spans\"") ||
        (strstr(head, "\"batches\"") && strstr(head, "\"resource\""))) {
        return WLY_SPANS_OTLP;
    }
    if (strstr(head, "\"operationName\"") && strstr(head, "\"spanID\"")) {
        return WLY_SPANS_JAEGER;
    }
    bool has_endpoint = strstr(head, "\"localEndpoint\"") ||
                        strstr(head, "\"binaryAnnotations\"") ||
                        (strstr(head, "\"parentId\"") && strstr(head, "\"duration\""));
    return has_endpoint && strstr(head, "\"traceId\"") ? WLY_SPANS_ZIPKIN : WLY_SPANS_NONE;
}

static bool is(const char *key, const char *name)
{
    return key && *key == *name && strcmp(key, name) == 0;
}

static uint32_t name_of(struct parser *parser, const char *text)
{
    bool has_room = parser->names->texts.count < MAX_NAMES ||
                    wly_names_find(parser->names, text) != WLY_NO_NAME;
    return wly_names_add(parser->names, has_room ? text : "(other)");
}

/* Protobuf's own JSON has bytes in base64, where OTLP and everyone else have hexadecimal. */
static void spell_in_hex(char text[MAX_TEXT_BYTES])
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t length = strspn(text, digits);
    if (text[length] != '=' || length > MAX_TEXT_BYTES / 2) {
        return;
    }
    char hex[MAX_TEXT_BYTES];
    size_t used = 0;
    unsigned bits = 0;
    for (unsigned i = 0, held = 0; i < length; i++) {
        bits = (bits & 0xFF) << 6 | (unsigned)(strchr(digits, text[i]) - digits);
        for (held += 6; held >= 8; held -= 8) {
            hex[used++] = "0123456789abcdef"[bits >> (held - 4) & 15];
            hex[used++] = "0123456789abcdef"[bits >> (held - 8) & 15];
        }
    }
    *wly_put(text, hex, used) = '\0';
}

static uint64_t span_id_of(char text[MAX_TEXT_BYTES])
{
    spell_in_hex(text);
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    return !text[digits] && digits <= 16 ? strtoull(text, NULL, 16) : wly_mix_text(0, text);
}

static uint64_t time_of(const char *text, int power)
{
    uint64_t ns;
    const char *end = wly_decimal_read_ns(text, power, &ns);
    return end && !*end && ns <= MAX_TIME_NS ? ns : NO_TIME;
}

static uint64_t flags_of_kind(const char *kind)
{
    if (wly_is_one_of(kind, "2 server span_kind_server")) {
        return WLY_SPAN_SERVES;
    }
    if (wly_is_one_of(kind, "4 producer span_kind_producer")) {
        return WLY_SPAN_SENDS;
    }
    return wly_is_one_of(kind, "5 consumer span_kind_consumer") ? WLY_SPAN_FOLLOWS : 0;
}

static void take_member(struct parser *parser, const char *key, char text[MAX_TEXT_BYTES])
{
    struct wly_span *span = &parser->span.span;
    if (wly_is_one_of(key, "traceId trace_id")) {
        spell_in_hex(text);
        parser->span.trace = wly_source_named_id(parser->source, text);
        parser->has_trace = *text != '\0';
    } else if (wly_is_one_of(key, "spanId span_id id")) {
        span->id = span_id_of(text);
    } else if (wly_is_one_of(key, "parentSpanId parent_span_id parentId")) {
        span->parent = span_id_of(text);
    } else if (is(key, "name") || is(key, "operationName")) {
        span->operation = name_of(parser, text);
    } else if (is(key, "startTimeUnixNano") || is(key, "start_time_unix_nano")) {
        span->start_ns = time_of(text, 0);
    } else if (is(key, "endTimeUnixNano") || is(key, "end_time_unix_nano")) {
        span->end_ns = time_of(text, 0);
    } else if (is(key, "startTime") || is(key, "timestamp")) {
        span->start_ns = time_of(text, 3);
    } else if (is(key, "duration")) {
        parser->duration_ns = time_of(text, 3);
    } else if (is(key, "processID")) {
        parser->span.process = name_of(parser, text);
    } else if (is(key, "kind")) {
        span->flags |= flags_of_kind(text);
    } else if (is(key, "shared") && is(text, "true")) {
        span->flags |= WLY_SPAN_SHARED | WLY_SPAN_SERVES;
    }
}

static void take_span_scalar(struct parser *parser, const struct wly_json_place *place,
                             char text[MAX_TEXT_BYTES])
{
    struct wly_span *span = &parser->span.span;
    const char *member = place->keys[parser->span_depth + 1];
    int level = place->depth - parser->span_depth;
    if (level == 1) {
        take_member(parser, member, text);
    } else if (is(place->key, "serviceName") && !is(member, "remoteEndpoint")) {
        bool is_own =
            level == 2 || span->service == WLY_NO_NAME; /* Zipkin 1 has it in annotations */
        span->service = is_own ? name_of(parser, text) : span->service;
    } else if (level == 2 && is(member, "status") && is(place->key, "code")) {
        span->flags |= wly_is_one_of(text, "2 status_code_error") ? WLY_SPAN_FAILED : 0;
    } else if (level == 2 && is(member, "tags") && is(place->key, "error")) {
        span->flags |= WLY_SPAN_FAILED;
    } else if (level == 3 && (is(place->key, "key") || is(place->key, "refType"))) {
        memcpy(parser->key, text, strlen(text) + 1);
    } else if (level == 3 && (is(place->key, "value") || is(place->key, "spanID"))) {
        memcpy(parser->value, text, strlen(text) + 1);
    }
}

static void take_scalar(void *context, const struct wly_json_place *place, const char *bytes,
                        size_t count)
{
    struct parser *parser = context;
    if (!place->key) {
        return;
    }
    char text[MAX_TEXT_BYTES];
    if (count >= sizeof text) {
        for (count = sizeof text - 1; count && (bytes[count] & 0xC0) == 0x80;) {
            count--;
        }
    }
    *wly_put(text, bytes, count) = '\0';
    if (parser->span_depth >= 0) {
        take_span_scalar(parser, place, text);
    } else if (is(place->key, "serviceName") && place->depth > 2 && place->keys[place->depth - 1]) {
        wly_map_put(&parser->service_by_process, name_of(parser, place->keys[place->depth - 1]), 0,
                    1 + (uint64_t)name_of(parser, text));
    } else if (is(place->key, "key")) {
        memcpy(parser->key, text, count + 1);
    } else if (is(place->key, "stringValue") || is(place->key, "string_value")) {
        memcpy(parser->value, text, count + 1);
    }
}

static void spool_pending(struct parser *parser)
{
    for (size_t i = 0; i < parser->pending.count; i++) {
        struct pending *pending = &parser->pending.items[i];
        uint64_t service = wly_map_get(&parser->service_by_process, pending->process, 0);
        if (pending->span.service == WLY_NO_NAME) {
            pending->span.service = service ? service - 1 : name_of(parser, "unknown_service");
        }
        uint64_t words[sizeof pending->span / sizeof(uint64_t)];
        memcpy(words, &pending->span, sizeof words);
        wly_spool_add(parser->spool, pending->trace, words, WLY_COUNT_OF(words));
    }
    parser->pending.count = 0;
}

static bool is_span(const struct parser *parser, const struct wly_json_place *place)
{
    if (place->key) {
        return false;
    }
    if (parser->dialect == WLY_SPANS_ZIPKIN) {
        return place->depth < 2 || (place->depth == 2 && !place->keys[1]);
    }
    return place->depth ? is(place->keys[place->depth - 1], "spans") : false;
}

static void begin_object(void *context, const struct wly_json_place *place)
{
    struct parser *parser = context;
    if (!place->key) {
        *parser->key = *parser->value = '\0';
    }
    if (parser->span_depth < 0 && is_span(parser, place)) {
        parser->span_depth = place->depth;
        parser->group_depth = place->depth - (parser->dialect == WLY_SPANS_OTLP ? 4 : 2);
        parser->span = (struct pending){.span = {.start_ns = NO_TIME,
                                                 .end_ns = NO_TIME,
                                                 .service = WLY_NO_NAME,
                                                 .operation = name_of(parser, "span")},
                                        .process = WLY_NO_NAME};
        parser->duration_ns = parser->dialect == WLY_SPANS_JAEGER ? 0 : NO_TIME;
        parser->has_trace = false;
    }
}

static void end_span(struct parser *parser)
{
    struct wly_span *span = &parser->span.span;
    parser->span_depth = -1;
    bool is_one_way =
        parser->dialect == WLY_SPANS_ZIPKIN && (span->flags & (WLY_SPAN_SENDS | WLY_SPAN_FOLLOWS));
    if (span->end_ns == NO_TIME && (parser->duration_ns != NO_TIME || is_one_way)) {
        span->end_ns = span->start_ns + (parser->duration_ns == NO_TIME ? 0 : parser->duration_ns);
    }
    if (span->start_ns == NO_TIME || (!span->start_ns && span->end_ns > MAX_TIME_NS / 10)) {
        span->flags |= WLY_SPAN_UNTIMED;
    } else if (span->end_ns == NO_TIME || span->end_ns < span->start_ns) {
        span->flags |= WLY_SPAN_UNFINISHED;
        span->end_ns = span->start_ns;
    }
    bool is_skipped = !parser->has_trace || (span->flags & WLY_SPAN_UNTIMED);
    parser->read += !is_skipped;
    if (is_skipped && ++parser->skipped == 1) {
        wly_source_warn(parser->source,
                        "the span \"%s\" lacks its trace or its start, and is left out; `info` "
                        "counts such spans",
                        parser->names->texts.items[span->operation]);
    }
    if (!parser->has_trace) {
        return;
    }
    *WLY_APPEND(&parser->pending) = parser->span;
    if (parser->dialect == WLY_SPANS_ZIPKIN ||
        (parser->dialect == WLY_SPANS_OTLP && parser->service_by_process.count)) {
        spool_pending(parser);
    }
}

/* A tag or a reference of Jaeger's. */
static void end_span_item(struct parser *parser)
{
    struct wly_span *span = &parser->span.span;
    if (is(parser->key, "CHILD_OF") && (!span->parent || (span->flags & WLY_SPAN_FOLLOWS))) {
        span->parent = span_id_of(parser->value);
        span->flags &= ~(uint64_t)WLY_SPAN_FOLLOWS;
    } else if (is(parser->key, "FOLLOWS_FROM") && !span->parent) {
        span->parent = span_id_of(parser->value);
        span->flags |= WLY_SPAN_FOLLOWS;
    } else if (is(parser->key, "span.kind")) {
        span->flags |= flags_of_kind(parser->value);
    } else if (is(parser->key, "error") && is(parser->value, "true")) {
        span->flags |= WLY_SPAN_FAILED;
    }
}

static void end_group(void *context)
{
    struct parser *parser = context;
    spool_pending(parser);
    wly_map_free(&parser->service_by_process);
    parser->span_depth = -1;
}

static void end_object(void *context, const struct wly_json_place *place)
{
    struct parser *parser = context;
    if (place->depth == parser->span_depth) {
        end_span(parser);
    } else if (parser->span_depth >= 0) {
        if (place->depth == parser->span_depth + 2 && !place->key) {
            end_span_item(parser);
        }
    } else if (place->depth <= parser->group_depth) {
        end_group(parser);
    } else if (!place->key && is(parser->key, "service.name") && *parser->value) {
        wly_map_put(&parser->service_by_process, WLY_NO_NAME, 0,
                    1 + (uint64_t)name_of(parser, parser->value));
        *parser->key = '\0';
    }
}

int wly_spans_parse(struct wly_source *source, struct wly_names *names, struct wly_spool *spool,
                    struct whylate_error *error)
{
    static const struct wly_json_walker walker = {begin_object, end_object, take_scalar, end_group,
                                                  false};
    static const char *const dialects[] = {"", "OTLP", "Jaeger", "Zipkin"};
    char *head = wly_allocate(HEAD_BYTES + 1, 1);
    size_t bytes;
    wly_text_head(wly_source_path(source), head, HEAD_BYTES + 1, &bytes);
    struct parser parser = {.source = source,
                            .dialect = wly_span_dialect_of(head),
                            .names = names,
                            .spool = spool,
                            .span_depth = -1};
    free(head);
    int status = wly_json_walk(source, &walker, &parser, error);
    end_group(&parser);
    free(parser.pending.items);
    wly_source_set(source, "dialect", "%s", dialects[parser.dialect]);
    wly_source_set_count(source, "spans_read", parser.read);
    wly_source_set_count(source, "spans_skipped", parser.skipped);
    if (status >= 0 && !parser.read) {
        return wly_fail(
            error, "%s: it holds no whole span; check that the query or the exporter found some",
            wly_source_path(source));
    }
    return status;
}
