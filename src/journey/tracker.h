/* Follows the ids of one slice of time, and hands on each journey that begins in it.
 *
 * The rules are stated for a tracker that forgets nothing and sees the whole input. A real one sees
 * a window, and settles a node once it has been quiet for a while. It makes up for both in one way:
 * any node that might have been another had it seen more leaves a *loose end*. analysis/mend.c
 * looks for the records that those ends would join, and if there are any, the slice is tracked
 * again with a wider window and those ids *pinned*. So patience changes speed, but no answer.
 */
#ifndef WLY_JOURNEY_TRACKER_H
#define WLY_JOURNEY_TRACKER_H

#include "journey/evidence.h"
#include "journey/gaps.h"
#include "journey/path.h"
#include "stream/cursor.h"

/* The records for which an unfinished node must be quiet, at least. */
#define WLY_LEAST_PATIENCE (1U << 16)

/* What all slices of an input go by. */
struct wly_rules_of_joining {
    struct wly_shape shape;
    struct wly_gaps gaps;
    struct wly_map pins; /* by id and subkey: a time until which it is not settled, plus 1 */
    /* In records. With 0, a node that looks finished is settled soon, or at once at a stage that
     * nothing has ever followed. */
    uint64_t patience;
    uint64_t longest_quiet; /* for WLY_TRACKS_AGAIN, which must join all that the slices did */
};

/* Where a node may go on, in one direction. */
struct wly_loose_end {
    uint64_t id, subkey; /* the latter with WLY_SEEKS_EARLIER or without */
    uint64_t time_ns;
    uint64_t found_ns; /* of the nearest record with its id on that side; `time_ns` if none */
};
#define WLY_SEEKS_EARLIER (UINT64_C(1) << 31)

/* What tracking shows besides journeys. Those of several slices add up. */
struct wly_loose_ends {
    WLY_ARRAY(struct wly_loose_end) ends;
    WLY_ARRAY(struct wly_gap) crossings; /* the times of nodes that cross the end of their slice */
    struct wly_map evidence, reuse;
    uint64_t patience;      /* the most that a tracker came to have */
    uint64_t longest_quiet; /* in records, after which a node may still have been joined */
    uint64_t stray_links;   /* that tie ids without any stage */
    uint64_t evicted;       /* live: open journeys that were given up */
};

enum wly_tracking {
    WLY_TRACKS_SLICE,
    WLY_TRACKS_SAMPLE, /* forgets nothing, and only gathers evidence */
    WLY_TRACKS_AGAIN,  /* only hands on journeys, under rules that are known to hold */
    WLY_TRACKS_LIVE
};

/* Nodes with one signature have the same facts, and if they have no links the same path. */
struct wly_route {
    uint64_t signature;
    uint64_t uses; /* not yet added to the evidence */
    struct wly_facts facts;
    bool is_message, hangs;
    struct wly_reach reach;
    struct wly_path path;
};
#define WLY_ROUTES 1024U
#define WLY_RECALLED_IDS 4096U

struct wly_tracker {
    /* The caller sets these, and the rest to zero. */
    const struct wly_vocabulary *vocabulary;
    const struct wly_rules_of_joining *rules;
    enum wly_tracking tracking;
    struct wly_window own; /* journeys that begin in it are handed on */
    struct wly_loose_ends *loose;
    void (*hand_on)(void *context, struct wly_path *path);
    void *context;

    WLY_ARRAY(uint8_t) roles; /* by event; see steps.h */
    struct wly_map node_by_id;
    uint64_t records, now_ns, serials, visits;
    uint64_t uses_begun, latest_id;
    WLY_ARRAY(uint64_t) latest_id_by_stream;
    uint64_t patience, sweep_at, swept_at;
    uint64_t own_last_ns; /* of the nodes of its own journeys */
    struct wly_node *oldest, *newest, *free_nodes;
    uint64_t node_count;
    int64_t unplaced_steps; /* of nodes that have not been freed, where invariants are checked */
    WLY_ARRAY(struct wly_node *) slabs, stack, holders;
    struct wly_ranges *ranges;
    struct wly_tracer tracer;
    struct wly_path path;
    struct wly_route *routes;
    /* The hashes of a few settled ids. If they keep coming back, it is too impatient. */
    uint64_t *recalled, recalls;
    bool is_giving_up, has_seen_all;
};

/* uses.c: which use of an id a record belongs to. */

/* At first, and whenever the vocabulary or the shape has changed. */
void wly_tracker_update(struct wly_tracker *tracker);

/* A link, a drop, a discard, a cause or a range. For a stage, see steps.h. */
void wly_tracker_other(struct wly_tracker *tracker, const struct wly_term *term,
                       const struct whylate_record *record);

/* Whether more is expected on this very id. */
bool wly_node_awaits_more(const struct wly_tracker *tracker, const struct wly_node *node);

/* No stage came after the links that wait on this node, so they are its own. */
void wly_node_take_waiting_links(struct wly_tracker *tracker, struct wly_node *node);

/* settle.c: the life of nodes. */
struct wly_node *wly_node_new(struct wly_tracker *tracker, uint64_t id, uint64_t subkey);

/* For a node without links. */
void wly_tracker_settle_alone(struct wly_tracker *tracker, struct wly_node *node);

/* Settles what has been quiet for long enough. Call it when `records` reaches `sweep_at`. */
void wly_tracker_sweep(struct wly_tracker *tracker);

/* Live: also settles what seems finished and has been quiet since the first time, and gives up what
 * began before the second. */
void wly_tracker_hurry(struct wly_tracker *tracker, uint64_t quiet_since_ns, uint64_t give_up_ns);

/* Settles everything. With `has_seen_all`, the input has ended, and not just the window. */
void wly_tracker_finish(struct wly_tracker *tracker, bool has_seen_all);

/* Brings `loose->evidence` up to date, and forgets what the shape has decided. */
void wly_tracker_flush_routes(struct wly_tracker *tracker);

void wly_tracker_free(struct wly_tracker *tracker);
void wly_loose_ends_free(struct wly_loose_ends *loose);

/* ranges.c: links through byte ranges. */
void wly_ranges_hold(struct wly_tracker *tracker, struct wly_node *holder,
                     const struct whylate_record *record);
/* Leaves in `tracker->holders` the holders of some of the record's range. */
void wly_ranges_find_holders(struct wly_tracker *tracker, const struct whylate_record *record);
void wly_ranges_free(struct wly_ranges *ranges);

#endif
