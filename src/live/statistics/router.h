/* Which statistics each event's records feed, and feeding them. */
#ifndef WLY_LIVE_STATISTICS_ROUTER_H
#define WLY_LIVE_STATISTICS_ROUTER_H

#include "live/statistics/links.h"

/* How the records of one event reach one statistic. */
struct wly_feed {
    struct wly_statistic *statistic;
    int value, key, second_key; /* subjects, as in format/filter.h */
    int step;                   /* by which a record moves an average without a field */
    bool is_filtered;
};

struct wly_route {
    const struct whylate_event *event;
    WLY_ARRAY(struct wly_feed) feeds;
    struct wly_link_meaning of_link;
    bool is_ready; /* without declarations, feeds are made at the first record */
};

/* The caller sets the first three members, and zeroes the rest. */
struct wly_router {
    struct wly_statistics *statistics;
    const struct whylate_reader *reader;
    bool is_declared; /* otherwise the router adds statistics for every event and field */
    WLY_ARRAY(struct wly_route) routes; /* by event */
    struct wly_names default_names;     /* one for each of `defaults` */
    WLY_ARRAY(struct wly_statistic *) defaults;
    struct wly_link_tallies links;
};

/* Once for each event, before its records. Returns how many declared statistics it feeds, or -1 if
 * it does not fit one that names it. */
int wly_router_connect(struct wly_router *router, uint32_t number,
                       const struct whylate_event *event, struct whylate_error *error);

void wly_router_count(struct wly_router *router, const struct whylate_record *record);
void wly_router_free(struct wly_router *router);

#endif
