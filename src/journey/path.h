/* A settled message's status, doubts and critical path. */
#ifndef WLY_JOURNEY_PATH_H
#define WLY_JOURNEY_PATH_H

#include "journey/node.h"

/* A stage or a cause record on the critical path. */
struct wly_waypoint {
    const struct wly_step *step;
    uint32_t step_at; /* in its node */
    uint32_t cause;   /* that its event declares, or WLY_NO_CAUSE */
    const struct wly_node *node;
    const struct wly_node *merge; /* that the hop to this stage enters, if any */
    bool is_retry;                /* it lies between a stage and its rare repetition */
    bool is_loop;                 /* it is a stage's usual repetition */
    uint32_t hop;                 /* for whoever takes the path to fill in */
};

struct wly_path {
    struct whylate_journey journey; /* without its hops and records */
    struct wly_node *root;
    WLY_ARRAY(struct wly_waypoint) waypoints;     /* the first and the last are stages */
    WLY_ARRAY(struct wly_node *) branches;        /* the nodes below the root */
    WLY_ARRAY(struct whylate_side_hop) side_hops; /* listed steps are numbered from the root on */
    const void *numbered_by; /* who filled in the waypoints' `hop`; NULL after a new trace */
};

struct wly_tracer {
    const struct wly_shape *shape;
    const struct wly_vocabulary *vocabulary;
    uint64_t *visits;
    bool finds_side_hops;
    WLY_ARRAY(struct wly_node *) stack;
    struct wly_marks marks;
};

/* Sets what is the same for all roots with one signature: not the id, times and flags. Returns
 * false if the root is no message. */
bool wly_path_trace(struct wly_path *path, struct wly_node *root, struct wly_tracer *tracer);

void wly_path_free(struct wly_path *path);

#endif
