/* What `whylate top` shows: rates, loss and hops, over the latest interval and over the whole run.
 */
#ifndef WLY_LIVE_TOP_H
#define WLY_LIVE_TOP_H

#include <whylate/consume.h>
#include <whylate/explain.h>

/* The streams of one role in one program. */
struct wly_top_role {
    const char *process, *role;
    uint64_t records, lost;
    uint64_t recent_records, recent_lost;
};

struct wly_top_hop {
    const char *from, *to; /* NULL for whole journeys */
    struct whylate_histogram *all, *recent;
};

struct wly_top_frame {
    uint64_t elapsed_ns, recent_ns; /* on the input's clock */
    uint64_t complete, dropped, incomplete, flagged, evicted;
    const struct wly_top_role *roles;
    size_t role_count;
    const struct wly_top_hop *hops; /* whole journeys first, then hops as they were met */
    size_t hop_count;
    bool is_last;
};

struct wly_top_options {
    struct whylate_explain_options explain;
    uint64_t interval_ns; /* of real time, between frames */
    /* Returns whether to go on. */
    bool (*show)(const struct wly_top_frame *frame, void *context);
    void *context;
};

struct whylate_consumer wly_top_consumer(const struct wly_top_options *options);

#endif
