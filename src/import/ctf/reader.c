/* Turns libbabeltrace2's messages into records: one stream for each thread, and one event for each
 * class of event. */
#include <stdio.h>

#include "base/error.h"
#include "base/units.h"
#include "import/ctf/fields.h"
#include "import/ctf/ros2.h"
#include "import/ctf/salvage.h"
#include "import/lines.h"

#define EVENTS_PER_READ 4096
#define MAX_METADATA_BYTES (16U << 20) /* that are searched for ROS 2's events */
#define NO_THREAD (-1)

struct ctf {
    struct wly_source *source;
    struct wly_ctf_plugins plugins;
    struct wly_ctf_traces traces;
    struct wly_ctf_salvage salvage;
    struct wly_ctf_fields fields;
    const char *host;                                      /* of the first stream */
    bool has_writes, has_source_timestamps, lacks_threads; /* among ROS 2's events */
    bool is_ros2;
    struct wly_names stream_keys; /* the same in every pass, unlike the library's pointers */

    struct pass {
        bt_graph *graph;
        struct wly_ros2 *ros2; /* NULL for other traces */
        WLY_ARRAY(const bt_stream *) held;
        struct wly_map event_by_class, stream_by_thread;
        uint64_t first_ns, latest_ns;
        uint64_t events, skipped;
    } pass;
};

static const char *environment_text(const bt_stream *stream, const char *name)
{
    const bt_value *value = bt_trace_borrow_environment_entry_value_by_name_const(
        bt_stream_borrow_trace_const(stream), name);
    return value && bt_value_is_string(value) ? bt_value_string_get(value) : "";
}

/* A thread's stream; or with NO_THREAD, that of the CTF stream, which is mostly one CPU's. */
static uint32_t add_stream(struct ctf *ctf, const bt_stream *stream, int64_t pid, int64_t tid,
                           const char *thread_name)
{
    const char *path = bt_stream_get_name(stream) ? bt_stream_get_name(stream) : "trace";
    const bt_clock_class *clock =
        bt_stream_class_borrow_default_clock_class_const(bt_stream_borrow_class_const(stream));
    bool is_thread = tid != NO_THREAD;
    struct whylate_stream_info info = {
        .role = is_thread ? thread_name : basename(path),
        .process = is_thread ? thread_name : NULL,
        .host = environment_text(stream, "hostname"),
        .clock_name = clock ? bt_clock_class_get_name(clock) : NULL,
        .pid = pid,
        .tid = is_thread ? tid : 0,
        .is_thread = is_thread,
    };
    ctf->host = ctf->host ? ctf->host : wly_source_keep_text(ctf->source, info.host);
    if (strcmp(ctf->host, info.host) != 0) {
        wly_source_warn(ctf->source,
                        "it holds traces of the hosts %s and %s, whose clocks are taken to agree; "
                        "give each host's directory as an input of its own to have that checked",
                        ctf->host, info.host);
    }
    char *key = wly_format_text("%s\n%s\n%lld\n%lld", info.host, is_thread ? "" : path,
                                (long long)pid, (long long)tid);
    uint32_t number = wly_source_stream(ctf->source, wly_names_add(&ctf->stream_keys, key), &info);
    free(key);
    return number;
}

static uint32_t stream_of(struct ctf *ctf, const bt_stream *stream, const bt_field *context)
{
    int64_t tid = wly_ctf_integer(context, "vtid", NO_THREAD);
    tid = tid == NO_THREAD ? wly_ctf_integer(context, "tid", NO_THREAD) : tid;
    int64_t pid = wly_ctf_integer(context, "vpid", 0);
    pid = pid ? pid : wly_ctf_integer(context, "pid", 0);
    uint64_t thread = (uint64_t)pid << 32 ^ (uint64_t)tid;
    uint64_t found = wly_map_get(&ctf->pass.stream_by_thread, (uintptr_t)stream, thread);
    if (!found) {
        found = add_stream(ctf, stream, pid, tid, wly_ctf_text(context, "procname", "thread")) + 1;
        wly_map_put(&ctf->pass.stream_by_thread, (uintptr_t)stream, thread, found);
    }
    return (uint32_t)found - 1;
}

static bool has_clock(const bt_stream *stream)
{
    return bt_stream_class_borrow_default_clock_class_const(bt_stream_borrow_class_const(stream));
}

static bool read_time(const bt_clock_snapshot *snapshot, uint64_t *time_ns)
{
    int64_t ns = 0;
    if (bt_clock_snapshot_get_ns_from_origin(snapshot, &ns) != 0 || ns < 0) {
        bt_current_thread_clear_error();
        return false;
    }
    *time_ns = (uint64_t)ns;
    return true;
}

/* Notes what the ready rules will miss, at the first event of each class. */
static void check_ros2_event(struct ctf *ctf, const char *name, const bt_field *context)
{
    if (strcmp(name, "ros2:rmw_take") == 0) {
        ctf->lacks_threads |=
            !wly_ctf_integer(context, "vtid", 0) || !wly_ctf_integer(context, "vpid", 0);
    }
    bool is_write = strcmp(name, "ros2:rmw_publish") == 0 || strcmp(name, "dds:write") == 0;
    for (uint32_t i = 0; is_write && i < ctf->fields.count; i++) {
        ctf->has_source_timestamps |= strcmp(ctf->fields.fields[i].name, "timestamp") == 0;
    }
    ctf->has_writes |= is_write;
}

static void warn_of_ros2_gaps(const struct ctf *ctf)
{
    if (ctf->has_writes && !ctf->has_source_timestamps) {
        wly_source_warn(ctf->source,
                        "its publishes lack the source timestamp that ties them to "
                        "takes; trace ROS 2 Jazzy or later, or a DDS that has the dds:write event");
    }
    if (ctf->lacks_threads) {
        wly_source_warn(ctf->source,
                        "its events do not name their threads, so takes may be tied to "
                        "the wrong callbacks; trace with the vpid and vtid contexts");
    }
}

static void push_event(struct ctf *ctf, const bt_message *message)
{
    const bt_event *event = bt_message_event_borrow_event_const(message);
    const bt_stream *stream = bt_event_borrow_stream_const(event);
    struct whylate_record record = {.values = ctf->fields.values};
    if (!has_clock(stream) ||
        !read_time(bt_message_event_borrow_default_clock_snapshot_const(message),
                   &record.time_ns)) {
        ctf->pass.skipped++;
        return;
    }
    const bt_event_class *class = bt_event_borrow_class_const(event);
    const bt_field *context = bt_event_borrow_common_context_field_const(event);
    uint64_t found = wly_map_get(&ctf->pass.event_by_class, (uintptr_t) class, 0);
    wly_ctf_read_fields(&ctf->fields, event, found ? NULL : ctf->source);
    if (!found) {
        const char *name = bt_event_class_get_name(class);
        struct whylate_event note = {.name = name ? name : "event",
                                     .kind = WHYLATE_KIND_NOTE,
                                     .fields = ctf->fields.fields,
                                     .field_count = ctf->fields.count};
        found = wly_source_event(ctf->source, &note) + 1;
        check_ros2_event(ctf, note.name, context);
        wly_map_put(&ctf->pass.event_by_class, (uintptr_t) class, 0, found);
    }
    record.event = (uint32_t)found - 1;
    record.stream = stream_of(ctf, stream, context);
    if (ctf->pass.ros2) {
        wly_ros2_see(ctf->pass.ros2, &record, event);
    }
    wly_source_push(ctf->source, &record);
    ctf->pass.first_ns = ctf->pass.events++ ? ctf->pass.first_ns : record.time_ns;
    ctf->pass.latest_ns = record.time_ns;
}

/* The tracer knows which buffer lost events, but not whose they were. */
static void push_discarded_events(struct ctf *ctf, const bt_message *message)
{
    const bt_stream *stream = bt_message_discarded_events_borrow_stream_const(message);
    uint64_t count = 0;
    uint64_t since_ns = ctf->pass.latest_ns;
    uint64_t until_ns = UINT64_MAX;
    bt_message_discarded_events_get_count(message, &count);
    if (bt_stream_class_discarded_events_have_default_clock_snapshots(
            bt_stream_borrow_class_const(stream))) {
        read_time(
            bt_message_discarded_events_borrow_beginning_default_clock_snapshot_const(message),
            &since_ns);
        read_time(bt_message_discarded_events_borrow_end_default_clock_snapshot_const(message),
                  &until_ns);
    }
    wly_source_lose(ctf->source, stream_of(ctf, stream, NULL), count, since_ns, until_ns);
}

static void push_discarded_packets(struct ctf *ctf, const bt_message *message)
{
    const bt_stream *stream = bt_message_discarded_packets_borrow_stream_const(message);
    uint64_t since_ns = ctf->pass.latest_ns;
    uint64_t until_ns = UINT64_MAX;
    if (bt_stream_class_discarded_packets_have_default_clock_snapshots(
            bt_stream_borrow_class_const(stream))) {
        read_time(
            bt_message_discarded_packets_borrow_beginning_default_clock_snapshot_const(message),
            &since_ns);
        read_time(bt_message_discarded_packets_borrow_end_default_clock_snapshot_const(message),
                  &until_ns);
    }
    wly_source_lose(ctf->source, stream_of(ctf, stream, NULL), 0, since_ns, until_ns);
}

static void end_stream(struct ctf *ctf, const bt_stream *stream)
{
    const char *path = bt_stream_get_name(stream);
    if (path && wly_names_find(&ctf->salvage.cut_files, path) != WLY_NO_NAME) {
        wly_source_lose(ctf->source, stream_of(ctf, stream, NULL), 0, ctf->pass.latest_ns,
                        UINT64_MAX);
    }
}

static void take_message(struct ctf *ctf, const bt_message *message)
{
    switch (bt_message_get_type(message)) {
    case BT_MESSAGE_TYPE_EVENT:
        push_event(ctf, message);
        break;
    case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
        push_discarded_events(ctf, message);
        break;
    case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
        push_discarded_packets(ctf, message);
        break;
    case BT_MESSAGE_TYPE_STREAM_BEGINNING:
        /* Streams and classes are looked up by address, so none may be freed during the pass. */
        *WLY_APPEND(&ctf->pass.held) = bt_message_stream_beginning_borrow_stream_const(message);
        bt_stream_get_ref(ctf->pass.held.items[ctf->pass.held.count - 1]);
        break;
    case BT_MESSAGE_TYPE_STREAM_END:
        end_stream(ctf, bt_message_stream_end_borrow_stream_const(message));
        break;
    default:
        break;
    }
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
                                                                  void *ctf)
{
    bt_message_array_const messages;
    uint64_t count = 0;
    switch (bt_message_iterator_next(iterator, &messages, &count)) {
    case BT_MESSAGE_ITERATOR_NEXT_STATUS_OK:
        break;
    case BT_MESSAGE_ITERATOR_NEXT_STATUS_END:
        return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
    default:
        return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR;
    }
    for (uint64_t i = 0; i < count; i++) {
        take_message(ctf, messages[i]);
        bt_message_put_ref(messages[i]);
    }
    return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
}

static int refuse(const struct ctf *ctf, struct whylate_error *error)
{
    char *reason = wly_ctf_take_error();
    wly_error_set(error, "%s: libbabeltrace2 cannot read it (%s); `babeltrace2 %s` says more",
                  wly_source_path(ctf->source), reason, wly_source_path(ctf->source));
    free(reason);
    return -1;
}

static void lose_rest(struct ctf *ctf, uint64_t since_ns)
{
    struct whylate_stream_info info = {.role = "unreadable"};
    wly_source_lose(ctf->source, wly_source_stream(ctf->source, UINT64_MAX, &info), 0, since_ns,
                    UINT64_MAX);
}

static int finish(struct ctf *ctf, bool is_damaged, struct whylate_error *error)
{
    const struct pass *pass = &ctf->pass;
    if (is_damaged && !pass->events) {
        return refuse(ctf, error);
    }
    if (is_damaged) {
        char *reason = wly_ctf_take_error();
        wly_source_warn(ctf->source,
                        "it is damaged after event %s, %s into the trace, and the "
                        "rest is not read (%s)",
                        wly_count(pass->events).text,
                        wly_duration(pass->latest_ns - pass->first_ns).text, reason);
        free(reason);
        lose_rest(ctf, pass->latest_ns);
    }
    if (pass->skipped) {
        wly_source_warn(ctf->source, "%s events have no time, or one before 1970, and are skipped",
                        wly_count(pass->skipped).text);
    }
    warn_of_ros2_gaps(ctf);
    wly_source_set_count(ctf->source, "events_read", pass->events);
    wly_source_set_count(ctf->source, "events_skipped", pass->skipped);
    return 0;
}

int wly_ctf_read(void *state, struct whylate_error *error)
{
    struct ctf *ctf = state;
    bool is_first = !ctf->pass.events;
    uint64_t enough = ctf->pass.events + EVENTS_PER_READ;
    bt_graph_run_once_status status = BT_GRAPH_RUN_ONCE_STATUS_OK;
    while (status == BT_GRAPH_RUN_ONCE_STATUS_OK && ctf->pass.events < enough) {
        status = bt_graph_run_once(ctf->pass.graph);
    }
    if (is_first && ctf->salvage.lost_whole_file) {
        lose_rest(ctf, ctf->pass.first_ns);
    }
    uint64_t settled_ns = status == BT_GRAPH_RUN_ONCE_STATUS_OK ? ctf->pass.latest_ns : UINT64_MAX;
    settled_ns = ctf->pass.ros2 ? wly_ros2_settle(ctf->pass.ros2, settled_ns) : settled_ns;
    if (status != BT_GRAPH_RUN_ONCE_STATUS_OK) {
        return finish(ctf, status != BT_GRAPH_RUN_ONCE_STATUS_END, error);
    }
    wly_source_promise(ctf->source, settled_ns);
    return 1;
}

static void end_pass(struct pass *pass)
{
    for (size_t i = 0; i < pass->held.count; i++) {
        bt_stream_put_ref(pass->held.items[i]);
    }
    free(pass->held.items);
    wly_ros2_free(pass->ros2);
    bt_graph_put_ref(pass->graph);
    wly_map_free(&pass->event_by_class);
    wly_map_free(&pass->stream_by_thread);
    *pass = (struct pass){0};
}

int wly_ctf_rewind(void *state, struct whylate_error *error)
{
    struct ctf *ctf = state;
    end_pass(&ctf->pass);
    ctf->pass.ros2 = ctf->is_ros2 ? wly_ros2_new(ctf->source) : NULL;
    ctf->pass.graph = wly_ctf_graph_new(&ctf->plugins, &ctf->traces, consume, ctf);
    return ctf->pass.graph ? 0 : refuse(ctf, error);
}

static bool is_from_ros2(const struct wly_ctf_traces *traces)
{
    char *bytes = wly_resize(NULL, MAX_METADATA_BYTES, 1);
    bool found = false;
    for (size_t i = 0; !found && i < traces->paths.count; i++) {
        char *path = wly_format_text("%s/metadata", traces->paths.items[i]);
        FILE *file = fopen(path, "rbe");
        if (file) {
            size_t size = fread(bytes, 1, MAX_METADATA_BYTES, file);
            found = memmem(bytes, size, "\"ros2:", strlen("\"ros2:")) != NULL;
            fclose(file);
        }
        free(path);
    }
    free(bytes);
    return found;
}

void wly_ctf_close(void *state)
{
    struct ctf *ctf = state;
    end_pass(&ctf->pass);
    wly_ctf_plugins_free(&ctf->plugins);
    wly_ctf_salvage_free(&ctf->salvage);
    wly_ctf_traces_free(&ctf->traces);
    wly_names_free(&ctf->stream_keys);
    free(ctf);
}

void *wly_ctf_open(struct wly_source *source, struct whylate_error *error)
{
    struct ctf *ctf = wly_allocate(1, sizeof *ctf);
    ctf->source = source;
    wly_ctf_find_traces(wly_source_path(source), &ctf->traces);
    int status = wly_ctf_plugins_load(&ctf->plugins, wly_source_path(source),
                                      ctf->traces.has_version_2, error);
    if (status == 0 && wly_ctf_rewind(ctf, error) < 0) {
        wly_ctf_salvage(&ctf->salvage, source, &ctf->plugins, &ctf->traces);
        status = wly_ctf_rewind(ctf, error);
    }
    if (status < 0) {
        wly_ctf_close(ctf);
        return NULL;
    }
    ctf->is_ros2 = is_from_ros2(&ctf->traces);
    if (ctf->is_ros2) {
        ctf->pass.ros2 = wly_ros2_new(source);
        bool follows_chains = wly_source_setting(source, "ros2-chains");
        wly_source_ready_rules(source, follows_chains ? "ros2-chains.yaml" : "ros2.yaml",
                               follows_chains ? wly_ros2_chains_rules : wly_ros2_rules);
    }
    return ctf;
}
