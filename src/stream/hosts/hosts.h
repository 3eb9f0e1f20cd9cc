/* Putting several inputs on the first one's clock. docs/hosts.md has the method.
 *
 * routes.c finds the messages that two inputs share, crossings.c which way they went, line.c what
 * that says of the clocks, and align.c weighs it against what the inputs say themselves.
 */
#ifndef WLY_STREAM_HOSTS_HOSTS_H
#define WLY_STREAM_HOSTS_HOSTS_H

#include "stream/reader.h"

#define WLY_MAX_ROUTE_STAGES 32

struct wly_route_stage {
    const char *name;
    enum whylate_place place;
};

/* The messages that pass the same stages in the same two inputs, which are its sides. */
struct wly_route {
    uint32_t inputs[2];
    uint32_t stage_counts[2];
    struct wly_route_stage stages[2][WLY_MAX_ROUTE_STAGES]; /* each side's in time order */
    WLY_ARRAY(uint64_t) times; /* a row for each message: side 0's times, then side 1's */
    size_t message_count;
};

struct wly_input_times {
    bool has_records;
    uint64_t span_ns[2];
    uint64_t tick_ns; /* the power of ten that its times are rounded to */
    const char *host;
};

struct wly_routes {
    WLY_ARRAY(struct wly_route) routes;
    struct wly_input_times *inputs;
};

/* Reads a whole pass. Free `routes` also on failure. */
int wly_routes_find(struct whylate_reader *reader, struct wly_routes *routes,
                    struct whylate_error *error);
void wly_routes_free(struct wly_routes *routes);

/* The name of a stage that both sides have, or NULL. */
const char *wly_route_shared_stage(const struct wly_route *route);

static inline uint64_t wly_route_time(const struct wly_route *route, size_t message, int side,
                                      uint32_t stage)
{
    size_t width = route->stage_counts[0] + route->stage_counts[1];
    return route->times.items[message * width + (side ? route->stage_counts[0] : 0) + stage];
}

/* Stage `from` of `side` comes before stage `to` of the other side. */
struct wly_crossing {
    const struct wly_route *route;
    int side;
    uint32_t from, to;
    bool is_guess; /* only the timing suggests it */
};

struct wly_crossings {
    WLY_ARRAY(struct wly_crossing) all;
};

/* `given` is the flag "SEND=RECEIVE,...", or NULL to infer them. */
int wly_crossings_find(const struct wly_routes *routes, const char *given,
                       struct wly_crossings *crossings, struct whylate_error *error);

/* Sets each source's correction. It reads a pass, so rewind the reader afterwards. */
int wly_align_inputs(struct whylate_reader *reader, struct whylate_error *error);

#endif
