/* A libbabeltrace2 graph: a source for each trace, a merge by time, and our sink. */
#ifndef WLY_IMPORT_CTF_GRAPH_H
#define WLY_IMPORT_CTF_GRAPH_H

#include <babeltrace2/babeltrace.h>

#include "import/ctf/ctf.h"

struct wly_ctf_plugins {
    const bt_plugin *ctf, *utils;
    uint64_t protocol; /* the version of the graph's messages: CTF 2 needs 1 */
};

int wly_ctf_plugins_load(struct wly_ctf_plugins *plugins, const char *path, bool for_ctf_2,
                         struct whylate_error *error);
void wly_ctf_plugins_free(struct wly_ctf_plugins *plugins);

/* NULL on failure; wly_ctf_take_error() then says why. */
bt_graph *wly_ctf_graph_new(const struct wly_ctf_plugins *plugins,
                            const struct wly_ctf_traces *traces,
                            bt_graph_simple_sink_component_consume_func consume, void *context);

/* Whether the trace's metadata and the packet headers of all its files are sound. */
bool wly_ctf_trace_opens(const struct wly_ctf_plugins *plugins, const char *path);

/* Clears the library's error, and gives its first cause. Free the text. */
char *wly_ctf_take_error(void);

#endif
