#include "import/ctf/graph.h"

#include "base/error.h"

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

int wly_ctf_plugins_load(struct wly_ctf_plugins *plugins, const char *path,
                         struct whylate_error *error)
{
    bt_logging_set_global_level(BT_LOGGING_LEVEL_NONE);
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
                                             const char *path)
{
    bt_value *parameters = bt_value_map_create();
    bt_value *inputs = NULL;
    const bt_component_source *source = NULL;
    if (parameters && bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs) == 0 &&
        bt_value_array_append_string_element(inputs, path) == 0) {
        const bt_component_class_source *class =
            bt_plugin_borrow_source_component_class_by_name_const(plugins->ctf, "fs");
        if (bt_graph_add_source_component(graph, class, path, parameters, BT_LOGGING_LEVEL_NONE,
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

bt_graph *wly_ctf_graph_new(const struct wly_ctf_plugins *plugins,
                            const struct wly_ctf_traces *traces,
                            bt_graph_simple_sink_component_consume_func consume, void *context)
{
    bt_graph *graph = bt_graph_create(0);
    const bt_component_class_filter *class =
        bt_plugin_borrow_filter_component_class_by_name_const(plugins->utils, "muxer");
    const bt_component_filter *muxer = NULL;
    const bt_component_sink *sink = NULL;
    bool is_sound = graph &&
                    bt_graph_add_filter_component(graph, class, "/muxer/", NULL,
                                                  BT_LOGGING_LEVEL_NONE, &muxer) == 0 &&
                    bt_graph_add_simple_sink_component(graph, "/sink/", NULL, consume, NULL,
                                                       context, &sink) == 0;
    for (size_t i = 0; is_sound && i < traces->paths.count; i++) {
        const bt_component_source *source = add_source(graph, plugins, traces->paths.items[i]);
        is_sound = source && connect_source(graph, source, muxer);
    }
    if (is_sound && bt_graph_connect_ports(
                        graph, bt_component_filter_borrow_output_port_by_index_const(muxer, 0),
                        bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL) == 0) {
        return graph;
    }
    bt_graph_put_ref(graph);
    return NULL;
}

bool wly_ctf_trace_opens(const struct wly_ctf_plugins *plugins, const char *path)
{
    bt_graph *graph = bt_graph_create(0);
    bool opens = graph && add_source(graph, plugins, path);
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
