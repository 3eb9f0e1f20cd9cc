/* A node is one use of an id, and its steps are its records. Links make a graph of nodes, whose
 * roots are the messages.
 *
 * A node is *settled* once no more records can join it or anything below it. What it *reaches* is
 * then worked out once, however many messages share it.
 */
#ifndef WLY_JOURNEY_NODE_H
#define WLY_JOURNEY_NODE_H

#include "journey/doubt.h"
#include "journey/shape.h"

#define WLY_NO_STEP UINT32_MAX

enum wly_step_mark {
    WLY_STEP_REPEATS = 1 << 0,  /* its stream has stamped this stage on this use before */
    WLY_STEP_SPREADS = 1 << 1,  /* only other streams have */
    WLY_STEP_RECURS = 1 << 2,   /* the stage comes again later */
    WLY_STEP_LEFT_OUT = 1 << 3, /* it is after a declared end, or a "send returned" */
    WLY_STEP_CRITICAL = 1 << 4, /* while one journey's side hops are being found */
    WLY_STEP_CLOSES = 1 << 5,   /* it is a declared end that counts */
};

/* The stages that one stream stamps on a node are its *visit*. */
struct wly_step {
    struct whylate_record record; /* `values` is set only when the journey is built */
    uint32_t stage;               /* WLY_NO_STAGE for any other record */
    uint32_t words_at;            /* where its values are in the node's words */
    uint64_t spell, free_ns;      /* its thread's running totals; see cause/timeline.h */

    /* From wly_node_conclude(), as indexes of steps. */
    uint32_t next_stage;                       /* itself, if it is one */
    uint32_t own_first, own_before, own_after; /* in its visit */
    uint32_t awaited;                          /* the edge that it waited for, plus 1 */
    uint32_t marks, traits; /* the latter of its stage in the node's kind, or 0 */
    uint32_t listed_at;     /* among a journey's records, for its side hops */
};

struct wly_edge {
    struct wly_node *child; /* of a return: the descendant that linked back */
    uint32_t parent_steps;  /* how many steps the parent had at the link */
    uint32_t child_steps;   /* of a return: likewise. 0 for a link downwards. */
};

struct wly_place {
    struct wly_node *node; /* NULL for nowhere */
    uint32_t step;
};

/* What holds of a node together with all below it. */
struct wly_reach {
    struct wly_place last; /* the stage to which the total runs */
    struct wly_place back; /* after which a parent that waits for it goes on */
    uint32_t last_edge;    /* through which that lies, plus 1 */
    uint32_t doubts, record_flags;
    uint32_t stream; /* any of its streams */
    uint64_t first_ns, last_ns;
    const char *drop_reason;
    bool has_end, has_to, hangs, spans_clocks;
};

struct wly_node {
    /* What each record touches comes first. */
    WLY_ARRAY(struct wly_step) steps;
    uint64_t id, subkey;
    uint64_t serial;              /* 0 while it is free */
    uint64_t message_id, journey; /* the id and serial of its root; in a merge, of the last input */
    uint64_t born_at, touched_at; /* the tracker's count of records then */
    uint64_t begun_at;            /* and of uses that had begun, when it was touched */
    uint64_t first_ns, last_ns;   /* of what has touched it, links to it included */
    uint64_t signature;           /* a hash of its steps' events and streams */
    uint64_t passed;              /* a bit for each stage, modulo 64 */
    uint64_t ready_ns;            /* of its last stage, or else its parent's before the link */
    uint32_t ready_event;         /* likewise; 0 if there is none */
    uint32_t kind, opener, last_stage; /* `kind` is its first stage, or else its opener */
    uint32_t doubts, record_flags;
    uint32_t parents, holders; /* all, and those that are not yet freed */
    uint32_t link_event;       /* of the first link to it */
    uint32_t children_settled; /* so many of its leading edges are known to be */
    bool is_current;           /* it is the one that its id names now */
    bool has_first_stage, is_at_end, is_closed, is_past_from, has_to;
    bool is_linked, was_linked_late, has_stage_since_link, has_linked_on, is_merged_late;
    bool is_pending, is_return, is_carrier, holds_range, has_causes;
    bool is_dropped, is_discarded, is_overlapped;
    bool has_predecessor; /* the tracker saw the use before it, and so all that decided its start */
    bool began_early;     /* with a stage that came long before its first stage */
    bool was_hurried;     /* it was given waiting links for want of patience */
    bool journeys_merge;  /* its parents are not all of one journey */
    bool takes_turns;     /* its repeated stages come round in one strict order */
    bool is_settled, is_on_stack, is_on_path, is_shared, is_wanted, is_final, hangs;
    uint64_t input_ns, last_input_id; /* of the parent whose last stage came last */
    uint64_t visit, swept_in;         /* the last walk and the last sweep that met it */
    struct wly_node *first_parent;    /* valid until it is settled */
    struct wly_node *next_use;        /* holds links that wait for the id's next stage */

    WLY_ARRAY(uint64_t) words;
    WLY_ARRAY(struct wly_edge) edges;
    struct wly_node *older, *newer; /* among all nodes in order of birth, or the free ones */
    struct wly_reach reach;
    uint32_t first_step; /* the stage where its journey begins, which --from may move */

    /* For the walk that finds a path. */
    struct wly_place via; /* its parent there, and how many steps that had at the link */
    uint64_t via_ns;
    uint32_t via_edge;
};

static inline const struct wly_step *wly_step_at(struct wly_place place)
{
    return &place.node->steps.items[place.step];
}

static inline bool wly_edge_is_return(const struct wly_edge *edge)
{
    return edge->child_steps != 0;
}

/* Whether the message lives on below it. Bytes that are merely carried do not count. */
bool wly_node_has_handed_on(const struct wly_node *node);

/* A journey lists no more ids that it shares with other messages, nor more links from one. Outputs
 * that each link to the next would otherwise each hold all the rest. Its total and status do not
 * depend on this. */
#define WLY_MAX_SHARED_IDS 128U

/* The step that a journey lists after step `at`, or the node's count of steps. */
static inline uint32_t wly_node_next_listed(const struct wly_node *node, uint32_t at)
{
    if (++at < WLY_MAX_SHARED_IDS || at == node->steps.count || !node->is_shared ||
        node->has_causes) {
        return at;
    }
    return WLY_MIN(node->steps.items[at].next_stage, (uint32_t)node->steps.count);
}

/* The last stage among the node's first `steps` that is no later than `time_ns`, or WLY_NO_STEP. */
uint32_t wly_node_stage_before(const struct wly_node *node, uint32_t steps, uint64_t time_ns);

/* How many stages it has, on how many streams, and how many are declared ends, each counted up to
 * WLY_LARGEST_SIZE. */
#define WLY_LARGEST_SIZE 64U
struct wly_size {
    uint32_t steps, streams, declared_ends;
};
struct wly_size wly_node_size(const struct wly_node *node);

/* Where the branch through an edge came back, or ended. */
struct wly_place wly_edge_end(const struct wly_edge *edge);

/* The parent's first stage after the link and after that end, or WLY_NO_STEP. */
uint32_t wly_edge_next_stage(const struct wly_node *parent, const struct wly_edge *edge,
                             uint64_t end_ns);

/* Memory for wly_node_conclude(). All zero is ready for use. */
struct wly_marks {
    uint64_t serial;
    WLY_ARRAY(struct wly_mark {
        uint64_t serial;
        uint32_t step;
    })
    by_stream, by_stage;
    struct wly_map by_both;
};

/* Marks the steps and sets `reach`. The node's children have been concluded. */
void wly_node_conclude(struct wly_node *node, const struct wly_shape *shape,
                       const struct wly_vocabulary *vocabulary, struct wly_marks *marks);
void wly_marks_free(struct wly_marks *marks);

#endif
