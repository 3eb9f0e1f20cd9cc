#include "import/ctf/graph.h"

#include "base/error.h"
#include "base/names.h"

static const bt_plugin *find_plugin(const char *name)
{
    const bt_plugin *plugin = NULL;
    if (bt_plugin_find(name, BT_TRUE, BT_TRUE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin) !=
        BT_PLUGIN_FIND_STATUS_OK) {
        bt_current_thread_clear_error();
        return NULL;
    }
    return plugin;
}

int wly_ctf_plugins_load(struct wly_ctf_plugins *plugins, const char *path, bool for_ctf_2,
                         struct whylate_error *error)
{
    bt_logging_set_global_level(BT_LOGGING_LEVEL_NONE);
    plugins->protocol = for_ctf_2;
    if (plugins->protocol > bt_get_maximal_mip_version()) {
        return wly_fail(
            error,
            "%s: this is CTF 2, which libbabeltrace2 reads from 2.1 on, and this one is "
            "%u.%u; install a newer one, or have LTTng write CTF 1.8 with `lttng create "
            "--trace-format=ctf-1.8`",
            path, bt_version_get_major(), bt_version_get_minor());
    }
    plugins->ctf = find_plugin("ctf");
    plugins->utils = find_plugin("utils");
    if (!plugins->ctf || !plugins->utils) {
        return wly_fail(error,
                        "%s: babeltrace2's ctf and utils plug-ins are not found; install them, or "
                        "set BABELTRACE_PLUGIN_PATH to their directory",
                        path);
    }
    return 0;
}

void wly_ctf_plugins_free(struct wly_ctf_plugins *plugins)
{
    bt_plugin_put_ref(plugins->ctf);
    bt_plugin_put_ref(plugins->utils);
}

static const bt_component_source *add_source(bt_graph *graph, const struct wly_ctf_plugins *plugins,
                                             const char *const *paths, size_t count)
{
    bt_value *parameters = bt_value_map_create();
    bt_value *inputs = NULL;
    const bt_component_source *source = NULL;
    bool is_sound =
        parameters && bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs) == 0;
    for (size_t i = 0; is_sound && i < count; i++) {
        is_sound = bt_value_array_append_string_element(inputs, paths[i]) == 0;
    }
    if (is_sound) {
        const bt_component_class_source *class =
            bt_plugin_borrow_source_component_class_by_name_const(plugins->ctf, "fs");
        if (bt_graph_add_source_component(graph, class, paths[0], parameters, BT_LOGGING_LEVEL_NONE,
                                          &source) != 0) {
            source = NULL;
        }
    }
    bt_value_put_ref(parameters);
    return source;
}

/* The muxer grows a free input whenever one is connected. */
static bool connect_source(bt_graph *graph, const bt_component_source *source,
                           const bt_component_filter *muxer)
{
    for (uint64_t i = 0; i < bt_component_source_get_output_port_count(source); i++) {
        uint64_t free_input = bt_component_filter_get_input_port_count(muxer) - 1;
        if (bt_graph_connect_ports(
                graph, bt_component_source_borrow_output_port_by_index_const(source, i),
                bt_component_filter_borrow_input_port_by_index_const(muxer, free_input),
                NULL) != 0) {
            return false;
        }
    }
    return true;
}

/* A number for the trace's UUID, or for its path if it has none. */
static uint32_t group_of(const struct wly_ctf_plugins *plugins, const char *path,
                         struct wly_names *groups)
{
    bt_value *parameters = bt_value_map_create();
    bt_query_executor *query = NULL;
    if (parameters && bt_value_map_insert_string_entry(parameters, "input", path) == 0 &&
        bt_value_map_insert_string_entry(parameters, "type", "directory") == 0) {
        query = bt_query_executor_create(
            bt_component_class_source_as_component_class_const(
                bt_plugin_borrow_source_component_class_by_name_const(plugins->ctf, "fs")),
            "babeltrace.support-info", parameters);
    }
    const bt_value *answer = NULL;
    const bt_value *uuid = NULL;
    if (query && bt_query_executor_query(query, &answer) == 0 && bt_value_is_map(answer)) {
        uuid = bt_value_map_borrow_entry_value_const(answer, "group");
    }
    bt_current_thread_clear_error();
    uint32_t group =
        wly_names_add(groups, uuid && bt_value_is_string(uuid) ? bt_value_string_get(uuid) : path);
    bt_value_put_ref(answer);
    bt_query_executor_put_ref(query);
    bt_value_put_ref(parameters);
    return group;
}

/* The snapshots or rotated chunks of one session have one UUID. One source reads them as one trace,
 * and a packet that several of them hold once. */
static bool add_sources(bt_graph *graph, const struct wly_ctf_plugins *plugins,
                        const struct wly_ctf_traces *traces, const bt_component_filter *muxer)
{
    size_t count = traces->paths.count;
    struct wly_names names = {0};
    uint32_t *groups = wly_allocate(count, sizeof *groups);
    for (size_t i = 0; count > 1 && i < count; i++) {
        groups[i] = group_of(plugins, traces->paths.items[i], &names);
    }
    const char **paths = wly_allocate(count, sizeof *paths);
    bool is_sound = true;
    for (size_t group = 0, done = 0; is_sound && done < count; group++) {
        size_t size = 0;
        for (size_t i = 0; i < count; i++) {
            if (groups[i] == group) {
                paths[size++] = traces->paths.items[i];
            }
        }
        const bt_component_source *source = add_source(graph, plugins, paths, size);
        is_sound = source && connect_source(graph, source, muxer);
        done += size;
    }
    free(paths);
    free(groups);
    wly_names_free(&names);
    return is_sound;
}

bt_graph *wly_ctf_graph_new(const struct wly_ctf_plugins *plugins,
                            const struct wly_ctf_traces *traces,
                            bt_graph_simple_sink_component_consume_func consume, void *context)
{
    bt_graph *graph = bt_graph_create(plugins->protocol);
    const bt_component_class_filter *class =
        bt_plugin_borrow_filter_component_class_by_name_const(plugins->utils, "muxer");
    const bt_component_filter *muxer = NULL;
    const bt_component_sink *sink = NULL;
    bool is_sound = graph &&
                    bt_graph_add_filter_component(graph, class, "/muxer/", NULL,
                                                  BT_LOGGING_LEVEL_NONE, &muxer) == 0 &&
                    bt_graph_add_simple_sink_component(graph, "/sink/", NULL, consume, NULL,
                                                       context, &sink) == 0;
    if (is_sound && add_sources(graph, plugins, traces, muxer) &&
        bt_graph_connect_ports(
            graph, bt_component_filter_borrow_output_port_by_index_const(muxer, 0),
            bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL) == 0) {
        return graph;
    }
    bt_graph_put_ref(graph);
    return NULL;
}

bool wly_ctf_trace_opens(const struct wly_ctf_plugins *plugins, const char *path)
{
    bt_graph *graph = bt_graph_create(plugins->protocol);
    bool opens = graph && add_source(graph, plugins, &path, 1);
    bt_current_thread_clear_error();
    bt_graph_put_ref(graph);
    return opens;
}

char *wly_ctf_take_error(void)
{
    const bt_error *error = bt_current_thread_take_error();
    char *text =
        wly_copy_text(error && bt_error_get_cause_count(error)
                          ? bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0))
                          : "no reason given");
    if (error) {
        bt_error_release(error);
    }
    text[strcspn(text, "\n")] = '\0';
    return text;
}
