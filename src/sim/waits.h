/*
 * Why each transaction at a traced unit waits, edge by edge. docs/hardware.md gives the rules.
 *
 * A transaction at a unit is either the head of one of its inputs, or held: received or named by an
 * event, and not yet sent on. It has one open wait. After each tick every head, and each held
 * transaction that an output has refused, is given that edge's reason; when the reason changes or
 * the transaction moves, the wait is recorded, or else kept until its reason shows (hindsight.h).
 * All of this state belongs to the unit's own thread.
 */
#ifndef WLY_SIM_WAITS_H
#define WLY_SIM_WAITS_H

#include <whylate/stream.h>

#include "base/map.h"
#include "base/names.h"
#include "base/waits.h"
#include "sim/model.h"

/* Of an output's state, or of a head's reason, while the head has not shown what it wants. */
#define WLY_SIM_MAX_KEPT_CHANGES 8192U

/* Transactions that a unit remembers while they queue for an output. */
#define WLY_SIM_MAX_BACKLOG 262144U

enum wly_naming {
    WLY_ANONYMOUS,
    WLY_RECOGNISED, /* by its payload; it gets waits, but no stages */
    WLY_NAMED
};

struct wly_wait_reason {
    enum wly_wait_cause cause;
    uint64_t on;
    uint64_t behind;
    const char *activity;
    bool has_behind;
    bool is_run;       /* of lost edges, which is one wait and names the last winner */
    bool is_undecided; /* it holds only where no output turns out to have been in the way */
};

/* Members called `..._until` are one past an edge, so that 0 is never. */
struct wly_wait {
    uint64_t id;
    enum wly_naming naming;
    uint64_t since;
    uint64_t came_at; /* the edge at which it became held */
    struct wly_wait_reason reason;
    struct wly_input *input; /* that it heads, or came by; NULL if it began at this unit */
    struct wly_output *wanted;
    uint64_t tried_until;
    bool is_head;
    bool is_new;     /* no record has named it yet */
    bool is_passed;  /* sent on at this edge */
    bool is_watched; /* held, and in `watched` */
    struct wly_wait *next_free;
};

/* The receiver's end of a traced link. */
struct wly_input {
    uint64_t link;
    const struct whylate_unit *sender;
    struct whylate_port *port; /* one of these two */
    struct wly_fifo_side *side;
    bool has_head;
    struct wly_wait head;
    uint64_t taken_until;
    uint64_t taken_id;
    bool taken_has_id;
    uint64_t served_until; /* when the unit last took, or sent on, a transaction from here */
    uint64_t served_id;
    bool served_has_id;
    struct wly_output *found_full; /* just after the unit had looked at the head */
    uint64_t found_full_until;
};

enum wly_output_state {
    WLY_OUTPUT_USED,
    WLY_OUTPUT_FOUND_FULL, /* by the unit, at these edges or at one just before them */
    WLY_OUTPUT_FULL
};

struct wly_output_span {
    uint64_t since, until;
    enum wly_output_state state;
    struct wly_wait_reason winner;
};

/* The sender's end. A run is a stretch of edges at each of which it accepted or refused. */
struct wly_output {
    uint64_t link;
    const struct whylate_unit *receiver;
    struct whylate_port *port; /* one of these two */
    struct wly_fifo_side *side;
    uint64_t accepted_until;
    uint64_t accepted_id, accepted_came_at;
    bool accepted_has_id;
    const struct wly_input *accepted_from;
    uint64_t refusing_since, refused_until;
    uint64_t refused_id;
    uint64_t run_since, run_until, run_refusals;
    uint64_t blocked_since, blocked_until;  /* the recent refusals in a row that matter most */
    uint64_t least_stay_and_one;            /* of those that the unit held before it sent them */
    WLY_ARRAY(struct wly_output_span) past; /* while some head is undecided */
};

struct wly_wait_probes {
    struct whylate_probe of[2][WLY_WAIT_CAUSE_COUNT][WLY_DETAIL_COUNT]; /* first: has an id */
};

struct wly_port_send {
    struct whylate_port *port;
    uint64_t id;
    enum wly_naming naming;
};

struct wly_waits {
    /* Whether there is anything to follow. A unit with one FIFO side and nothing else is active
     * only while a transaction waits there, which keeps its other edges cheap. */
    bool is_active;
    bool is_always_active;
    struct whylate_unit *unit;
    const struct wly_wait_probes *probes;
    WLY_ARRAY(struct wly_input *) inputs;
    WLY_ARRAY(struct wly_output *) outputs;

    /* A unit may discard what it holds, so the older half is forgotten in the end. */
    struct wly_map held, held_earlier;
    uint64_t held_since; /* the edge that parts the two */
    struct wly_wait *free_waits;
    WLY_ARRAY(struct wly_wait *) watched;
    WLY_ARRAY(struct wly_undecided *) undecided;
    uint64_t refused_until; /* by any output */
    bool serves_several;    /* inputs at one edge; it has been seen to */

    /* This edge so far. */
    WLY_ARRAY(struct wly_port_send) sends;
    struct wly_input *peeked;
    unsigned peek_count;            /* of heads, since an output was last used */
    const struct wly_input *served; /* whose transaction the unit took or sent on */
    const struct wly_input *sent_from;

    /* A transaction may have left and come back unseen. */
    bool has_untraced_input;
    uint64_t anonymous_sent_until, anonymous_received_until;

    struct wly_names activity_names;
    WLY_ARRAY(struct whylate_probe) activity_probes; /* a begin and an end for each name */
    WLY_ARRAY(const char *) activities;              /* under way, innermost last */
    const char *last_activity;                       /* that ended */
    uint64_t activity_since, last_activity_since, last_activity_end;
};

void wly_wait_probes_define(struct whylate_sim *sim, struct wly_wait_probes *probes);

/* Records the waits that are still open, and frees the rest. */
void wly_waits_close(struct wly_waits *waits);

void wly_waits_put(const struct wly_waits *waits, const struct wly_wait *wait, uint64_t until,
                   bool is_open);

/* Records the wait up to this edge, if it has any length. */
void wly_waits_cut(struct wly_waits *waits, struct wly_wait *wait);

/* NULL if the transaction is not at the unit. */
struct wly_wait *wly_waits_find(struct wly_waits *waits, uint64_t id);
struct wly_wait *wly_waits_held(const struct wly_waits *waits, uint64_t id);

/* The same, but a transaction that is not there becomes held, and new. */
struct wly_wait *wly_waits_need(struct wly_waits *waits, uint64_t id);

void wly_waits_forget(struct wly_waits *waits, uint64_t id);

/* The head leaves its link. Returns what the stage for that must follow: see wly_write_after(). */
struct wly_undecided *wly_waits_take(struct wly_waits *waits, struct wly_input *input);

/* What else the tick did. `wait` is NULL for something anonymous. */
void wly_waits_refuse(struct wly_waits *waits, struct wly_output *output, struct wly_wait *wait);
void wly_waits_accept(struct wly_waits *waits, struct wly_output *output, struct wly_wait *wait);
void wly_waits_find_full(struct wly_waits *waits, struct wly_output *output);

/* Before one of the model's own records of the transaction. Returns what that must follow. */
struct wly_undecided *wly_waits_stamp(struct wly_waits *waits, uint64_t id, bool has_cause);

/* After the tick, and before the FIFO sides record their commits. */
void wly_waits_commit(struct wly_waits *waits);

#endif
