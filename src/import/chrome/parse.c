/* An event is an object in the outermost array or under "traceEvents". It may also be outermost
 * itself: on a line of its own, or behind damage. */
#include "import/chrome/parse.h"

#include "base/bytes.h"
#include "base/error.h"
#include "import/lines.h"

#define EVENT_TEXT_BYTES 65536
#define NO_EVENT (-1)

struct parser {
    wly_chrome_handler *handler;
    void *context;
    int event_depth; /* or NO_EVENT */
    struct wly_chrome_event event;
    char text[EVENT_TEXT_BYTES];
    size_t text_used;
    uint64_t events;
};

static const char *keep(struct parser *parser, const char *text, size_t length)
{
    char *copy = parser->text + parser->text_used;
    if (length >= EVENT_TEXT_BYTES - parser->text_used) {
        return "";
    }
    *wly_put(copy, text, length) = '\0';
    parser->text_used += length + 1;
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

static void take_scalar(void *context, const struct wly_json_place *place, const char *text,
                        size_t length)
{
    struct parser *parser = context;
    struct wly_chrome_event *event = &parser->event;
    if (parser->event_depth == NO_EVENT || !place->key || place->kind == WLY_JSON_NULL) {
        return;
    }
    int level = place->depth - parser->event_depth;
    const char *holder = place->keys[parser->event_depth + 1];
    const char **member = NULL;
    if (level == 1) {
        member = member_of(event, place->key);
    } else if (level == 2 && strcmp(holder, "id2") == 0) {
        member = strcmp(place->key, "local") == 0 ? &event->local_id : &event->id;
    } else if (level == 2 && strcmp(holder, "args") == 0 &&
               event->argument_count < WLY_CHROME_MAX_ARGUMENTS) {
        struct wly_chrome_argument *argument = &event->arguments[event->argument_count++];
        argument->name = keep(parser, place->key, strlen(place->key));
        argument->is_number = place->kind != WLY_JSON_STRING;
        member = &argument->value;
    }
    if (member && place->kind == WLY_JSON_BOOLEAN) {
        *member = *text == 't' ? "1" : "0";
    } else if (member) {
        *member = keep(parser, text, length);
    }
}

static void begin_object(void *context, const struct wly_json_place *place)
{
    struct parser *parser = context;
    const char *array = place->depth == 2 ? place->keys[1] : NULL;
    if (!place->key && (place->depth < 2 || (array && strcmp(array, "traceEvents") == 0))) {
        memset(&parser->event, 0, offsetof(struct wly_chrome_event, arguments));
        parser->event.argument_count = 0;
        parser->text_used = 0;
        parser->event_depth = place->depth;
    }
}

static void end_object(void *context, const struct wly_json_place *place)
{
    struct parser *parser = context;
    if (place->depth != parser->event_depth) {
        return;
    }
    parser->event_depth = NO_EVENT;
    /* Some writers end the array with {}. Behind damage, an object may be an event's "args". */
    if (!parser->event.ph && (!parser->text_used || !place->depth)) {
        return;
    }
    const char *problem =
        parser->event.ph ? parser->handler(parser->context, &parser->event) : "it has no \"ph\"";
    parser->events += !problem;
    if (problem) {
        wly_json_skip(place, problem);
    }
}

static void drop_event(void *context)
{
    struct parser *parser = context;
    parser->event_depth = NO_EVENT;
}

int wly_chrome_parse(struct wly_source *source, wly_chrome_handler *handler, void *context,
                     struct whylate_error *error)
{
    static const struct wly_json_walker walker = {begin_object, end_object, take_scalar, drop_event,
                                                  .takes_events = true};
    struct parser *parser = wly_allocate(1, sizeof *parser);
    parser->handler = handler;
    parser->context = context;
    parser->event_depth = NO_EVENT;
    int status = wly_json_walk(source, &walker, parser, error);
    wly_source_set_count(source, "events_read", parser->events);
    if (status == 0 && !parser->events) {
        status = wly_fail(error,
                          "%s: this Chrome trace has no events, which are objects with \"ph\" and "
                          "\"ts\" in an array, alone or under \"traceEvents\"; check that tracing "
                          "was on while the program ran",
                          wly_source_path(source));
    }
    free(parser);
    return status;
}
