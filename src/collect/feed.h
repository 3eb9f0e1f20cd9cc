/* Records that come to a collector from elsewhere than its capture's recorders. */
#ifndef WLY_COLLECT_FEED_H
#define WLY_COLLECT_FEED_H

#include <whylate/collect.h>

#include "base/map.h"
#include "collect/compress.h"
#include "collect/switches.h"

/* What the collector lends. */
struct wly_feeding {
    int capture;
    const char *path;
    struct wly_compressor *compressor;
    struct wly_clock_map *clock_map;
    struct wly_switches *switches; /* may be NULL */
    struct wly_map numbers;        /* of the recorders that the feed has added and serves itself */
    int error;                     /* an errno value, which stops the collector */

    bool flushes;         /* in this round */
    uint64_t stored_ns;   /* how far the kernel's records are */
    uint64_t detached_ns; /* when the feed began to finish, or 0 */
};

/* The last two run on the collector's thread. */
struct wly_feed {
    struct wly_switches *(*open_switches)(struct wly_feed *feed);
    /* In each round. Returns how many processes it is recording. */
    size_t (*serve)(struct wly_feed *feed, struct wly_feeding *feeding);
    void (*finish)(struct wly_feed *feed, struct wly_feeding *feeding);
};

/* whylate_collector_start(), with a feed or NULL. */
struct whylate_collector *wly_collector_start_fed(const char *capture_directory,
                                                  const struct whylate_collect_options *options,
                                                  struct wly_feed *feed,
                                                  struct whylate_error *error);

#endif
