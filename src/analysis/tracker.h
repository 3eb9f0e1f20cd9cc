/* Follows every id from its first record until its journey can be handed on.
 *
 * A node is one use of an id. Links make a graph of nodes, whose roots are the messages. A journey
 * is handed on when none of its nodes is open, but only after it has lingered a while, since
 * another branch or a straggling record may still come.
 */
#ifndef WLY_ANALYSIS_TRACKER_H
#define WLY_ANALYSIS_TRACKER_H

#include "analysis/shape.h"
#include "analysis/stragglers.h"
#include "analysis/timeline.h"

struct wly_step {
    struct whylate_record record; /* `values` is set when the journey is built */
    uint32_t words_at;            /* where its values are in the node's words */
    uint64_t spell;               /* the count of its thread's spells before it */
    uint64_t free_ns;             /* and the end of the last of them */
};

struct wly_edge {
    struct wly_node *child;
    uint32_t parent_steps; /* how many steps the parent had at the link */
};

struct wly_node {
    uint64_t id, subkey;
    uint64_t serial;
    uint64_t message_id, journey; /* the id and serial of its root; in a merge, of the last input */
    uint64_t last_ns;             /* of its last stage, or else of its parent's before the link */
    uint64_t input_ns, last_input_id;  /* of the parent whose last stage came last */
    uint32_t kind, opener, last_stage; /* WLY_NO_STAGE at first; `last_stage` may be the parent's */
    uint32_t flags;                    /* of enum whylate_journey_flag */
    uint32_t other_stages;             /* not 0 once it has had a stage besides its opener */
    uint32_t open_children;
    uint32_t fresh_parents; /* linked since its last stage */
    uint32_t has_end;       /* a word of its own, since it is read just after it is written */
    bool has_first_stage;
    bool has_completed; /* it has passed the stage of --to, or has been linked on */
    bool is_dropped, is_discarded, is_carrier, was_linked_late, was_merged;
    bool is_kept_open;
    uint8_t cohort;
    bool is_current; /* it is the one that its id names now */
    bool is_open;    /* it, or something linked from it */
    WLY_ARRAY(struct wly_step) steps;
    WLY_ARRAY(uint64_t) words;
    WLY_ARRAY(struct wly_edge) children;
    WLY_ARRAY(struct wly_node *) parents;
    struct wly_node *previous, *next; /* in a list of roots, or of free nodes */

    uint64_t listed_at, listed_ns; /* when it joined its list of roots, in records and in time */

    /* For the walk that builds a journey. */
    uint64_t visit;
    struct wly_node *via;
    uint32_t via_steps;
    uint64_t via_ns;
};

struct wly_node_list {
    struct wly_node *first, *last;
};

struct wly_gap {
    uint64_t since_ns, until_ns;
};

/* Nodes are born into one of two cohorts. When the older has died out, the two change places. That
 * bounds the age of the oldest node without keeping them in order. */
struct wly_cohort {
    uint64_t alive, since_ns;
};

struct wly_tracker {
    const struct wly_vocabulary *vocabulary;
    const struct wly_shape *shape;
    struct wly_timelines *timelines;
    bool with_causes;
    bool is_live, is_giving_up;
    void (*hand_on)(void *context, struct wly_node *root);
    void *context;

    struct wly_map node_by_id;
    struct wly_node_list open_roots, lingering_roots;
    uint64_t lingering_count;
    struct wly_cohort cohorts[2];
    unsigned young_cohort;
    struct wly_node *free_nodes;
    WLY_ARRAY(struct wly_node *) slabs;
    WLY_ARRAY(struct wly_node *) stack;
    uint64_t records, now_ns;
    uint64_t serials, visits, evicted;
    WLY_ARRAY(struct wly_gap) gaps; /* ascending and apart */
    struct wly_ranges *ranges;
    bool finds_stragglers;
    struct wly_stragglers stragglers;
    struct wly_map kept_open; /* the stragglers of an earlier pass */
};

void wly_tracker_feed(struct wly_tracker *tracker, const struct whylate_batch *batch);

/* Hands on the closed journeys that have been quiet since `time_ns`, so that a live view is fresh.
 */
void wly_tracker_flush(struct wly_tracker *tracker, uint64_t time_ns);
/* Hands on the journeys that have been open since before `time_ns`, as evicted. */
void wly_tracker_give_up(struct wly_tracker *tracker, uint64_t time_ns);
void wly_tracker_finish(struct wly_tracker *tracker);
void wly_tracker_free(struct wly_tracker *tracker);

bool wly_tracker_lost_between(const struct wly_tracker *tracker, uint64_t since_ns,
                              uint64_t until_ns);

/* nodes.c: the graph. */
struct wly_node *wly_node_new(struct wly_tracker *tracker, uint64_t id, uint64_t subkey);
struct wly_step *wly_node_add_step(struct wly_tracker *tracker, struct wly_node *node,
                                   const struct wly_term *term,
                                   const struct whylate_record *record);
void wly_node_link(struct wly_tracker *tracker, struct wly_node *parent, struct wly_node *child);
/* Gives the parents that were linked since the node's last stage to `successor`. */
void wly_node_pass_fresh_parents(struct wly_tracker *tracker, struct wly_node *node,
                                 struct wly_node *successor);
bool wly_node_is_ancestor(struct wly_tracker *tracker, const struct wly_node *node,
                          struct wly_node *of);
/* Whether more is expected on this very id. */
bool wly_node_awaits_more(const struct wly_tracker *tracker, const struct wly_node *node);
/* After a change to the node: opens or closes it, and with it what it is linked from. */
void wly_node_reconsider(struct wly_tracker *tracker, struct wly_node *node);
/* Hands the journey on, and frees what no other journey shares. */
void wly_node_retire(struct wly_tracker *tracker, struct wly_node *root);

/* ranges.c: links through byte ranges. */
void wly_ranges_hold(struct wly_tracker *tracker, struct wly_node *holder,
                     const struct whylate_record *record);
/* Leaves in `tracker->stack` the holders of some of the record's range. */
void wly_ranges_find_holders(struct wly_tracker *tracker, const struct whylate_record *record);
void wly_ranges_free(struct wly_ranges *ranges);

#endif
