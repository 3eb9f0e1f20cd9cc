/* yajl reads the JSON. After a syntax error a new parser starts at the next "{", as if inside the
 * array of events. */
#include "import/chrome/parse.h"

#include <inttypes.h>
#include <yajl/yajl_parse.h>

#include "base/error.h"
#include "base/memory.h"
#include "import/json_text.h"
#include "import/lines.h"

#define EVENT_TEXT_BYTES 65536
#define MAX_DEPTH 1000

struct parser {
    struct wly_source *source;
    wly_chrome_handler *handler;
    void *context;
    yajl_handle yajl; /* NULL while looking for a place to go on */

    int depth;
    int array_depth; /* of the array of events while inside it, else 0 */
    bool in_object;  /* the file is an object with "traceEvents", not a bare array */
    bool found_events, finished_events;
    bool has_restarted;
    bool is_in_damage; /* no event has been read since the last error */

    char key[64], event_key[16]; /* the last key, and the last that is an event's own */
    struct wly_chrome_event event;
    char text[EVENT_TEXT_BYTES];
    size_t text_used;

    const char *parsed_from; /* what yajl was last given */
    const char *counted;     /* the place in it that `line` and `column` describe */
    uint64_t line, column;
    uint64_t events, skipped;

    bool has_met_value; /* or a key, in the last stretch */
    struct wly_json_text json;
};

/* Positions are only needed for damage, so lines are counted on demand, and always forward. */
static void count_up_to(struct parser *parser, const char *place)
{
    while (parser->counted < place) {
        const char *end = memchr(parser->counted, '\n', (size_t)(place - parser->counted));
        parser->line += end != NULL;
        parser->column = end ? 1 : parser->column + (uint64_t)(place - parser->counted);
        parser->counted = end ? end + 1 : place;
    }
}

static void skip_event(struct parser *parser, const char *reason)
{
    if (++parser->skipped <= WLY_DAMAGE_REPORTS) {
        wly_source_warn(parser->source,
                        "the text at line %" PRIu64 ", column %" PRIu64 " is skipped: %s",
                        parser->line, parser->column, reason);
    } else if (parser->skipped == WLY_DAMAGE_REPORTS + 1) {
        wly_source_warn(parser->source, "more events are damaged; `whylate info` counts them");
    }
}

static const char *keep(struct parser *parser, const char *text, size_t length)
{
    size_t room = WLY_MIN(WLY_CHROME_MAX_TEXT_BYTES, EVENT_TEXT_BYTES - 1 - parser->text_used);
    if (length > room) {
        for (length = room; length && (text[length] & 0xC0) == 0x80;) {
            length--;
        }
    }
    char *copy = memcpy(parser->text + parser->text_used, text, length);
    copy[length] = '\0';
    parser->text_used = WLY_MIN(parser->text_used + length + 1, EVENT_TEXT_BYTES - 1);
    return copy;
}

static const char **member_of(struct wly_chrome_event *event, const char *key)
{
#define MEMBER(name)                                   \
    {                                                  \
#name, offsetof(struct wly_chrome_event, name) \
    }
    static const struct {
        const char *key;
        size_t offset;
    } members[] = {MEMBER(ph),      MEMBER(name),    MEMBER(cat),     MEMBER(pid),   MEMBER(tid),
                   MEMBER(ts),      MEMBER(dur),     MEMBER(id),      MEMBER(scope), MEMBER(bp),
                   MEMBER(bind_id), MEMBER(flow_in), MEMBER(flow_out)};
#undef MEMBER
    for (size_t i = 0; i < WLY_COUNT_OF(members); i++) {
        if (key[0] == members[i].key[0] && strcmp(key, members[i].key) == 0) {
            return (const char **)((char *)event + members[i].offset);
        }
    }
    return NULL;
}

static int add_scalar(struct parser *parser, const char *text, size_t length, bool is_number)
{
    struct wly_chrome_event *event = &parser->event;
    int level = parser->array_depth && *parser->key ? parser->depth - parser->array_depth : 0;
    const char **member = NULL;
    parser->has_met_value = true;
    if (level == 1) {
        member = member_of(event, parser->key);
    } else if (level == 2 && strcmp(parser->event_key, "id2") == 0) {
        member = strcmp(parser->key, "local") == 0 ? &event->local_id : &event->id;
    } else if (level == 2 && strcmp(parser->event_key, "args") == 0 &&
               event->argument_count < WLY_CHROME_MAX_ARGUMENTS) {
        struct wly_chrome_argument *argument = &event->arguments[event->argument_count++];
        argument->name = keep(parser, parser->key, strlen(parser->key));
        argument->is_number = is_number;
        member = &argument->value;
    }
    if (member) {
        *member = keep(parser, text, length);
    }
    *parser->key = '\0';
    return true;
}

static int on_boolean(void *parser, int value)
{
    return add_scalar(parser, value ? "1" : "0", 1, true);
}

static int on_number(void *parser, const char *text, size_t length)
{
    return add_scalar(parser, text, length, true);
}

static int on_string(void *parser, const unsigned char *text, size_t length)
{
    return add_scalar(parser, (const char *)text, length, false);
}

static void copy_key(char *key, size_t capacity, const unsigned char *text, size_t length)
{
    length = WLY_MIN(length, capacity - 1);
    memcpy(key, text, length);
    key[length] = '\0';
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct parser *parser = context;
    parser->has_met_value = true;
    copy_key(parser->key, sizeof parser->key, text, length);
    if (parser->depth == parser->array_depth + 1) {
        copy_key(parser->event_key, sizeof parser->event_key, text, length);
    }
    return true;
}

static int on_object_begin(void *context)
{
    struct parser *parser = context;
    if (parser->array_depth && parser->depth == parser->array_depth) {
        memset(&parser->event, 0, offsetof(struct wly_chrome_event, arguments));
        parser->event.argument_count = 0;
        parser->text_used = 0;
    }
    return ++parser->depth < MAX_DEPTH;
}

static int on_object_end(void *context)
{
    struct parser *parser = context;
    if (--parser->depth != parser->array_depth || !parser->array_depth) {
        return true;
    }
    /* Some writers end the array with {}. After an error, an object may be an event's "args". */
    if (!parser->event.ph && (!parser->text_used || parser->has_restarted)) {
        return true;
    }
    const char *problem =
        parser->event.ph ? parser->handler(parser->context, &parser->event) : "it has no \"ph\"";
    parser->events += !problem;
    parser->is_in_damage = false;
    if (problem) {
        count_up_to(parser, parser->parsed_from + yajl_get_bytes_consumed(parser->yajl) - 1);
        skip_event(parser, problem);
    }
    return true;
}

static int on_array_begin(void *context)
{
    struct parser *parser = context;
    /* A restarted parser may have taken the outer object for an event. */
    bool is_named =
        parser->depth == parser->array_depth + 1 && strcmp(parser->key, "traceEvents") == 0;
    if (parser->depth == 0 || is_named) {
        parser->in_object |= is_named;
        parser->array_depth = parser->depth + 1;
        parser->found_events = true;
        parser->finished_events = false;
    }
    *parser->key = '\0';
    return ++parser->depth < MAX_DEPTH;
}

static int on_array_end(void *context)
{
    struct parser *parser = context;
    if (parser->depth-- == parser->array_depth) {
        parser->array_depth = 0;
        parser->finished_events = true;
    }
    return true;
}

static void start_yajl(struct parser *parser)
{
    static const yajl_callbacks callbacks = {
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object_begin,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array_begin,
        .yajl_end_array = on_array_end,
    };
    parser->yajl = yajl_alloc(&callbacks, NULL, parser);
    yajl_config(parser->yajl, yajl_dont_validate_strings, 1);
    yajl_config(parser->yajl, yajl_allow_comments, 1);
    parser->depth = parser->array_depth = 0;
}

/* A comma too many or too few between events loses nothing. Nor does the end of the outer object,
 * which a restarted parser does not know that it is in. */
static bool is_harmless(const struct parser *parser, char at_fault)
{
    if (parser->array_depth) {
        return parser->depth == parser->array_depth && at_fault && strchr("{],", at_fault);
    }
    return parser->finished_events && parser->has_restarted;
}

/* Returns where to look for the next event. */
static const char *give_up(struct parser *parser, const char *end)
{
    size_t consumed = yajl_get_bytes_consumed(parser->yajl);
    const char *fault = WLY_MIN(parser->parsed_from + consumed - (consumed > 0), end - 1);
    count_up_to(parser, fault);
    if (!parser->is_in_damage && !is_harmless(parser, *fault)) {
        skip_event(parser,
                   parser->depth >= MAX_DEPTH ? "it nests 1,000 deep" : "it is not valid JSON");
    }
    parser->is_in_damage |= !parser->array_depth || !is_harmless(parser, *fault);
    yajl_free(parser->yajl);
    parser->yajl = NULL;
    return fault;
}

static void parse_stretch(struct parser *parser, const char *at, const char *end)
{
    while (at < end) {
        if (!parser->yajl) {
            at = memchr(at, '{', (size_t)(end - at));
            if (!at) {
                return;
            }
            start_yajl(parser);
            parser->has_restarted = true;
            yajl_parse(parser->yajl, (const unsigned char *)"[", 1);
            yajl_parse(parser->yajl, (const unsigned char *)at++, 1);
        }
        parser->parsed_from = at;
        if (yajl_parse(parser->yajl, (const unsigned char *)at, (size_t)(end - at)) ==
            yajl_status_ok) {
            return;
        }
        at = give_up(parser, end);
    }
}

static void check_end(struct parser *parser)
{
    if (!parser->yajl || !parser->array_depth || parser->is_in_damage) {
        return;
    }
    if (parser->depth > parser->array_depth) {
        skip_event(parser, "the file is cut short there");
    } else if (parser->in_object) {
        /* A bare array may be left open, by the format's own rules. */
        wly_source_warn(parser->source,
                        "the file is cut short at line %" PRIu64 ", after a whole event",
                        parser->line);
    }
}

/* Whether the text begins with a line that is an event, as if the array's "[" were left out. */
static bool begins_with_event(const char *bytes, size_t length)
{
    const char *end = memchr(bytes, '\n', length);
    length = end ? (size_t)(end - bytes) : length;
    return length && *bytes == '{' && memmem(bytes, length, "\"ph\"", strlen("\"ph\"")) &&
           !memmem(bytes, length, "\"traceEvents\"", strlen("\"traceEvents\""));
}

static int parse_text(struct parser *parser, struct wly_text *text, struct whylate_error *error)
{
    const char *bytes;
    size_t length;
    int status;
    while ((status = wly_json_next_stretch(&parser->json, parser->has_met_value || !parser->yajl,
                                           &bytes, &length, error)) > 0) {
        if (!parser->counted && begins_with_event(bytes, length)) {
            yajl_parse(parser->yajl, (const unsigned char *)"[", 1);
        }
        parser->counted = bytes;
        parser->has_met_value = false;
        parse_stretch(parser, bytes, bytes + length);
        count_up_to(parser, bytes + length);
    }
    if (status < 0) {
        return -1;
    }
    if (wly_text_damage(text)) {
        wly_source_warn(parser->source, "%s", wly_text_damage(text));
    }
    check_end(parser);
    if (!parser->events && parser->found_events && !parser->has_restarted && !parser->skipped) {
        return wly_fail(error,
                        "%s: this Chrome trace has no events; check that tracing was on while the "
                        "program ran",
                        wly_source_path(parser->source));
    }
    if (!parser->events) {
        return wly_fail(error,
                        "%s: this JSON holds no trace event; a Chrome trace is an array of objects "
                        "with \"ph\" and \"ts\", alone or under \"traceEvents\"",
                        wly_source_path(parser->source));
    }
    return 0;
}

int wly_chrome_parse(struct wly_source *source, wly_chrome_handler *handler, void *context,
                     struct whylate_error *error)
{
    struct wly_text *text = wly_text_open(wly_source_path(source), error);
    if (!text) {
        return -1;
    }
    struct parser *parser = wly_allocate(1, sizeof *parser);
    parser->source = source;
    parser->handler = handler;
    parser->context = context;
    parser->line = parser->column = 1;
    parser->json = (struct wly_json_text){.text = text, .path = wly_source_path(source)};
    start_yajl(parser);
    int status = parse_text(parser, text, error);
    wly_source_set_count(source, "events_read", parser->events);
    wly_source_set_count(source, "events_skipped", parser->skipped);
    if (parser->yajl) {
        yajl_free(parser->yajl);
    }
    free(parser->json.stretch.items);
    free(parser);
    wly_text_close(text);
    return status;
}
