/* Chrome's trace event JSON. A message is a flow or an async operation; other events are notes. */
#include <fnmatch.h>
#include <stdio.h>

#include "base/decimal.h"
#include "base/text.h"
#include "base/units.h"
#include "import/chrome/parse.h"
#include "import/chrome/trace.h"

#define MAX_TIME_NS ((uint64_t)INT64_MAX)
#define MAX_PREAMBLE_BYTES (160U << 20)
#define KEY_BYTES (6 * WLY_JSON_MAX_TEXT_BYTES)

struct chrome {
    struct wly_chrome_trace trace;
    struct wly_map stream_by_thread, name_by_thread; /* by process and thread */
    struct wly_names signatures;
    WLY_ARRAY(uint32_t) note_events; /* for each signature */
};

/* Text that is built up in parts, and cut if it gets too long. */
struct key {
    char text[KEY_BYTES];
    size_t length;
};

static void add_part(struct key *key, const char *part, char separator)
{
    size_t length = part ? strnlen(part, KEY_BYTES - 2 - key->length) : 0;
    memcpy(key->text + key->length, part ? part : "", length);
    key->text[key->length + length] = separator;
    key->length = WLY_MIN(key->length + length + 1, KEY_BYTES - 2);
}

static uint32_t name_of(struct chrome *chrome, const char *text)
{
    return wly_names_add(&chrome->trace.names, text ? text : "");
}

/* A process or thread may be named by text, and then has no number. */
static int64_t number_of(const char *text)
{
    char *end;
    long long number = strtoll(text ? text : "", &end, 10);
    return *end ? 0 : number;
}

static uint32_t stream_of(struct chrome *chrome, const struct wly_chrome_event *event,
                          uint32_t process)
{
    uint32_t thread = name_of(chrome, event->tid);
    uint64_t found = wly_map_get(&chrome->stream_by_thread, process, thread);
    if (!found) {
        struct whylate_stream_info info = {
            .role = event->tid ? event->tid : "main",
            .process = event->pid,
            .clock_name = "trace",
            .pid = number_of(event->pid),
            .tid = number_of(event->tid),
        };
        found =
            wly_source_stream(chrome->trace.source, (uint64_t)process << 32 | thread, &info) + 1;
        wly_map_put(&chrome->stream_by_thread, process, thread, found);
    }
    return (uint32_t)found - 1;
}

static const char *argument_of(const struct wly_chrome_event *event, const char *name)
{
    for (uint32_t i = 0; i < event->argument_count; i++) {
        if (strcmp(event->arguments[i].name, name) == 0) {
            return event->arguments[i].value;
        }
    }
    return NULL;
}

/* Names may come at any place in the file, so they are given to the streams at its end. */
static void read_metadata(struct chrome *chrome, const struct wly_chrome_event *event)
{
    const char *name = argument_of(event, "name");
    bool is_thread = event->name && strcmp(event->name, "thread_name") == 0;
    bool is_process = event->name && strcmp(event->name, "process_name") == 0;
    if (name && *name && (is_thread || is_process)) {
        uint32_t process = name_of(chrome, event->pid);
        uint32_t thread = is_thread ? name_of(chrome, event->tid) : WLY_NO_NAME;
        wly_map_put(&chrome->name_by_thread, process, thread,
                    (uintptr_t)wly_source_keep_text(chrome->trace.source, name));
    }
}

static void name_streams(const struct chrome *chrome)
{
    for (size_t i = 0; i < chrome->stream_by_thread.capacity; i++) {
        const struct wly_map_slot *slot = &chrome->stream_by_thread.slots[i];
        if (slot->value) {
            struct whylate_stream_info *info =
                wly_source_stream_info(chrome->trace.source, (uint32_t)slot->value - 1);
            const char *role =
                wly_map_get_pointer(&chrome->name_by_thread, slot->key, slot->subkey);
            const char *process =
                wly_map_get_pointer(&chrome->name_by_thread, slot->key, WLY_NO_NAME);
            info->role = role ? role : info->role;
            info->process = process ? process : info->process;
        }
    }
}

static enum whylate_type read_argument(const struct wly_chrome_argument *argument, uint64_t *word)
{
    if (!argument->is_number) {
        *word = (uintptr_t)argument->value;
        return WHYLATE_TYPE_TEXT;
    }
    struct wly_decimal decimal;
    __int128 whole = 0;
    if (!strpbrk(argument->value, ".eE") && wly_decimal_read(argument->value, '.', &decimal) &&
        !decimal.is_cut && wly_decimal_scale(&decimal, 0, &whole) && whole >= INT64_MIN) {
        *word = (uint64_t)whole;
        return whole > INT64_MAX ? WHYLATE_TYPE_U64 : WHYLATE_TYPE_I64;
    }
    double real = strtod(argument->value, NULL);
    memcpy(word, &real, sizeof real);
    return WHYLATE_TYPE_F64;
}

/* The number of the event, or 0 if there are too many kinds of note for another. */
static uint32_t declare_note(struct chrome *chrome, const char *name, const char *ending,
                             const struct whylate_field *fields, uint32_t count)
{
    struct key key;
    key.length = 0;
    add_part(&key, name, '\n');
    add_part(&key, ending, '\n');
    for (uint32_t i = 0; i < count; i++) {
        add_part(&key, fields[i].name, (char)fields[i].type);
    }
    key.text[key.length] = '\0';
    uint32_t signature = wly_names_find(&chrome->signatures, key.text);
    if (signature == WLY_NO_NAME) {
        if (chrome->note_events.count == WLY_CHROME_MAX_EVENT_KINDS) {
            return 0;
        }
        signature = wly_names_add(&chrome->signatures, key.text);
        snprintf(key.text, sizeof key.text, "%s%s", name, ending);
        struct whylate_event event = {
            .name = key.text, .kind = WHYLATE_KIND_NOTE, .fields = fields, .field_count = count};
        *WLY_APPEND(&chrome->note_events) = wly_source_event(chrome->trace.source, &event);
    }
    return chrome->note_events.items[signature];
}

static void push_note(struct chrome *chrome, const struct wly_chrome_event *event,
                      const struct wly_chrome_point *point)
{
    struct whylate_field fields[WHYLATE_MAX_FIELDS];
    uint64_t values[WHYLATE_MAX_FIELDS];
    uint32_t count = 0;
    if (*event->ph == 'X' && event->dur) {
        fields[0] =
            (struct whylate_field){.name = "dur_ns", .type = WHYLATE_TYPE_U64, .unit = "ns"};
        values[count++] = point->end_ns - point->time_ns;
    }
    for (uint32_t i = 0; i < event->argument_count; i++, count++) {
        fields[count] = (struct whylate_field){
            .name = event->arguments[i].name,
            .type = read_argument(&event->arguments[i], &values[count]),
        };
    }
    const char *name = event->name && *event->name ? event->name : "slice";
    const char *ending = *event->ph == 'B' ? " begin" : *event->ph == 'E' ? " end" : "";
    struct whylate_record record = {
        .time_ns = point->time_ns,
        .values = values,
        .stream = point->stream,
        .event = declare_note(chrome, name, ending, fields, count),
    };
    if (!record.event) {
        static const struct whylate_field field = {.name = "name", .type = WHYLATE_TYPE_TEXT};
        static const struct whylate_event other = {
            .name = "(other)", .kind = WHYLATE_KIND_NOTE, .fields = &field, .field_count = 1};
        values[0] = (uintptr_t)name;
        record.event = wly_source_event(chrome->trace.source, &other);
    }
    wly_spool_add_record(chrome->trace.records, &record);
}

static void add_point(struct chrome *chrome, struct wly_chrome_point point,
                      enum wly_chrome_kind kind)
{
    point.kind = (uint8_t)kind;
    point.order = ++chrome->trace.point_count;
    struct wly_chrome_trace *trace = &chrome->trace;
    if (kind == WLY_CHROME_SLICE || kind == WLY_CHROME_SLICE_BEGIN) {
        uint64_t *last_ns = WLY_AT(&trace->last_slice_ns, point.stream);
        *last_ns = WLY_MAX(*last_ns, point.time_ns);
        struct wly_chrome_use *use = WLY_AT(&trace->uses, point.name);
        use->count++;
        use->ns += point.end_ns - point.time_ns;
        trace->has_original =
            trace->has_original ||
            (trace->slice_pattern && !point.is_gpu_copy &&
             fnmatch(trace->slice_pattern, wly_chrome_name(trace, point.name), 0) == 0);
    }
    if (kind == WLY_CHROME_SLICE) {
        wly_chrome_spool_by_time(trace->by_time, &point);
    } else if (kind == WLY_CHROME_SLICE_BEGIN || kind == WLY_CHROME_SLICE_END) {
        wly_chrome_spool_by_time(trace->edges, &point);
    } else if (!trace->slice_pattern) {
        trace->has_messages = true;
        wly_chrome_spool_by_id(trace->by_id, &point);
    }
}

/* Points belong together if family, category, scope and id agree. Those of the older async events
 * need one name too, and messages.c sees to the names of flows. */
static void identify(struct chrome *chrome, const struct wly_chrome_event *event,
                     const char *family, struct wly_chrome_point *point)
{
    const char *id = event->local_id ? event->local_id : event->id;
    struct key key;
    key.length = 0;
    add_part(&key, family, '\n');
    add_part(&key, event->cat, '\n');
    add_part(&key, event->scope, '\n');
    add_part(&key, strcmp(family, "async") == 0 ? event->name : NULL, '\n');
    add_part(&key, event->local_id ? event->pid : NULL, '\n');
    point->key = wly_names_add_bytes(&chrome->trace.names, key.text, key.length);
    point->id = wly_source_named_id(chrome->trace.source, id);
    uint64_t number;
    if (strncasecmp(id, "0x", 2) == 0 && wly_parse_u64(id, &number)) {
        point->shown_id = point->id;
        point->id = number;
    }
}

static bool is_true(const char *flag)
{
    return flag && strcmp(flag, "0") != 0 && strcmp(flag, "false") != 0;
}

/* The newer form of flow, which a slice carries itself. */
static void add_bound_flow(struct chrome *chrome, const struct wly_chrome_event *event,
                           struct wly_chrome_point point)
{
    bool comes_in = is_true(event->flow_in);
    bool goes_out = is_true(event->flow_out);
    if (event->bind_id && (comes_in || goes_out)) {
        identify(chrome, &(struct wly_chrome_event){.id = event->bind_id}, "bound", &point);
        point.is_own_slice = true;
        add_point(chrome, point,
                  !comes_in  ? WLY_CHROME_FLOW_START
                  : goes_out ? WLY_CHROME_FLOW_STEP
                             : WLY_CHROME_FLOW_FINISH);
    }
}

static const struct phase {
    char letter;
    enum wly_chrome_kind kind;
    const char *family; /* NULL for a slice */
} phases[] = {
    {'X', WLY_CHROME_SLICE, NULL},           {'B', WLY_CHROME_SLICE_BEGIN, NULL},
    {'E', WLY_CHROME_SLICE_END, NULL},       {'s', WLY_CHROME_FLOW_START, "flow"},
    {'t', WLY_CHROME_FLOW_STEP, "flow"},     {'f', WLY_CHROME_FLOW_FINISH, "flow"},
    {'b', WLY_CHROME_ASYNC_BEGIN, "nested"}, {'n', WLY_CHROME_ASYNC_STEP, "nested"},
    {'e', WLY_CHROME_ASYNC_END, "nested"},   {'S', WLY_CHROME_ASYNC_BEGIN, "async"},
    {'T', WLY_CHROME_ASYNC_STEP, "async"},   {'p', WLY_CHROME_ASYNC_STEP, "async"},
    {'F', WLY_CHROME_ASYNC_END, "async"},
};

static const struct phase *find_phase(char letter)
{
    for (size_t i = 0; i < WLY_COUNT_OF(phases); i++) {
        if (phases[i].letter == letter) {
            return &phases[i];
        }
    }
    return NULL;
}

static void add_message_point(struct chrome *chrome, const struct wly_chrome_event *event,
                              const struct phase *phase, struct wly_chrome_point point)
{
    point.can_nest = strcmp(phase->family, "nested") == 0;
    point.binds_to_next = phase->letter == 'f' && !(event->bp && *event->bp == 'e');
    identify(chrome, event, phase->family, &point);
    const char *queued = argument_of(event, "queue_duration"); /* Chromium's, for a task */
    uint64_t queued_ms;
    if (queued && wly_parse_u64(queued, &queued_ms) && queued_ms < UINT32_MAX) {
        point.queued_ms = (uint32_t)queued_ms + 1;
    }
    if (phase->kind == WLY_CHROME_ASYNC_STEP && !point.can_nest) {
        const char *step = argument_of(event, "step");
        char *name = wly_format_text("%s %s", event->name ? event->name : "", step ? step : "step");
        point.name = name_of(chrome, name);
        free(name);
    }
    add_point(chrome, point, phase->kind);
}

static bool read_microseconds(const char *text, uint64_t *ns)
{
    const char *end = text ? wly_decimal_read_ns(text, 3, ns) : NULL;
    return end && !*end && *ns <= MAX_TIME_NS;
}

static const char *read_event(void *context, const struct wly_chrome_event *event)
{
    struct chrome *chrome = context;
    if (*event->ph == 'M') {
        read_metadata(chrome, event);
        return NULL;
    }
    const struct phase *phase = find_phase(*event->ph);
    struct wly_chrome_point point = {0};
    if (!read_microseconds(event->ts, &point.time_ns)) {
        return "its \"ts\" is not a number of microseconds from 0 to 9.2e15";
    }
    if (phase && phase->family && !event->id && !event->local_id) {
        return "it has no \"id\"";
    }
    /* Writers give an unfinished slice no duration, or -1. */
    uint64_t duration_ns = 0;
    bool has_duration = read_microseconds(event->dur, &duration_ns);
    point.end_ns = point.time_ns + (has_duration ? duration_ns : 0);
    point.process = name_of(chrome, event->pid);
    point.stream = stream_of(chrome, event, point.process);
    point.name = phase || event->bind_id ? name_of(chrome, event->name) : WLY_NO_NAME;
    point.is_gpu_copy = event->cat && strcmp(event->cat, "gpu_user_annotation") == 0;
    if (phase && phase->family) {
        add_message_point(chrome, event, phase, point);
        return NULL;
    }
    push_note(chrome, event, &point);
    if (phase && (phase->kind != WLY_CHROME_SLICE || has_duration)) {
        add_point(chrome, point, phase->kind);
    }
    add_bound_flow(chrome, event, point);
    return NULL;
}

static int find_messages(struct wly_chrome_trace *trace, struct whylate_error *error)
{
    if (trace->slice_pattern) {
        return wly_chrome_follow_slices(trace, error) < 0 ? -1 : wly_chrome_match(trace, error);
    }
    return wly_chrome_match(trace, error) < 0 ? -1 : wly_chrome_follow_slices(trace, error);
}

/* The file is read once. Each pass reads the spool of records. */
static void *open_chrome(struct wly_source *source, struct whylate_error *error)
{
    struct chrome chrome = {0};
    struct wly_chrome_trace *trace = &chrome.trace;
    *trace = (struct wly_chrome_trace){
        .source = source,
        .slice_pattern = wly_source_setting(source, "slice"),
        .records = wly_spool_new(source),
        .edges = wly_spool_new(source),
        .by_id = wly_spool_new(source),
        .by_time = wly_spool_new(source),
    };
    int status = wly_chrome_parse(source, read_event, &chrome, error);
    name_streams(&chrome);
    status = status < 0 ? status : find_messages(trace, error);
    if (!trace->has_messages && !trace->slice_pattern) {
        wly_chrome_advise(trace);
    }
    free(trace->uses.items);
    wly_spool_free(trace->edges);
    wly_spool_free(trace->by_id);
    wly_spool_free(trace->by_time);
    free(trace->last_slice_ns.items);
    wly_names_free(&trace->names);
    wly_names_free(&chrome.signatures);
    wly_map_free(&chrome.stream_by_thread);
    wly_map_free(&chrome.name_by_thread);
    free(chrome.note_events.items);
    return wly_spool_finish_records(trace->records, status, error);
}

/* The events may come after more than a glimpse of other members of one large object. */
static bool has_events_later(const struct wly_glimpse *glimpse)
{
    static const char key[] = "\"traceEvents\"";
    struct wly_text *text =
        strstr(glimpse->head, "}\n{") ? NULL : wly_text_open(glimpse->path, NULL);
    size_t matched = 0;
    const char *bytes;
    size_t length;
    for (size_t seen = 0; text && key[matched] && seen < MAX_PREAMBLE_BYTES &&
                          wly_text_bytes(text, &bytes, &length, NULL) > 0;
         seen += length) {
        for (size_t i = 0; i < length && key[matched]; i++) {
            matched = bytes[i] == key[matched] ? matched + 1 : bytes[i] == key[0];
        }
    }
    wly_text_close(text);
    return !key[matched];
}

static enum wly_match recognise_chrome(const struct wly_glimpse *glimpse)
{
    const char *start = glimpse->head + strspn(glimpse->head, " \t\n");
    /* One line of something else, such as a comment, may stand before the JSON. */
    const char *json = *start == '{' || *start == '[' ? start : strchrnul(start, '\n');
    json += strspn(json, " \t\n");
    bool has_events = strstr(json, "\"ph\"") && (strstr(json, "\"ts\"") || strstr(json, "\"pid\""));
    if ((*json == '{' && strstr(json, "\"traceEvents\"")) ||
        ((*json == '[' || *json == '{') && has_events)) {
        return WLY_CERTAIN;
    }
    return *start == '{' && has_events_later(glimpse) ? WLY_CERTAIN : WLY_NO_MATCH;
}

static const struct wly_option options[] = {
    {"slice", "NAME", "Chrome: make slices of this name the messages; * and ? are wildcards", 0},
    {0},
};

const struct wly_format wly_format_chrome = {
    .name = "chrome",
    .description = "Chrome trace JSON, as from Chromium, Node.js or the PyTorch profiler",
    .options = options,
    .recognise = recognise_chrome,
    .open = open_chrome,
    .read = wly_spool_read_records,
    .rewind = wly_spool_rewind_records,
    .close = wly_spool_close_records,
};
