/* Which triggers become incidents, and what stretch of time each one keeps. */
#ifndef WLY_LIVE_INCIDENTS_POLICY_H
#define WLY_LIVE_INCIDENTS_POLICY_H

#include "base/memory.h"
#include "format/chunk.h"

struct wly_trigger_rules {
    uint64_t before_ns, after_ns;
    uint64_t warm_up_ns;  /* from the first record, in which triggers are ignored */
    uint64_t hold_off_ns; /* from an incident's end, likewise unless they are worse */
};

struct wly_pending_incident {
    struct wly_excerpt window;
    char *reason;
    char *id; /* of the message that missed its deadline, or NULL */
};

struct wly_trigger_counts {
    uint64_t in_warm_up, in_hold_off, within_incidents;
};

/* Something worth keeping went on from `start_ns` to `end_ns`. */
struct wly_trigger {
    uint64_t start_ns, end_ns;
    uint64_t late_ns; /* how bad it is; 0 if that cannot be said */
    bool is_by_hand;
    const char *reason;
    const char *id; /* may be NULL */
};

enum wly_trigger_fate {
    WLY_TRIGGER_KEPT,
    WLY_TRIGGER_COUNTED, /* and no more: its like has been told of, or is being kept */
    /* The user is to be told of these. */
    WLY_TRIGGER_IN_WARM_UP,
    WLY_TRIGGER_IN_HOLD_OFF,
    WLY_TRIGGER_IN_INCIDENT /* that goes by a lesser one */
};

struct wly_told {
    bool has_told;
    uint64_t late_ns;
};

struct wly_recent_incident {
    struct wly_excerpt window;
    uint64_t late_ns; /* of its worst trigger */
    uint64_t sort;    /* a hash of its reason, if its first trigger had no `late_ns` */
    struct wly_told told_within, told_in_hold_off;
};

struct wly_trigger_policy {
    struct wly_trigger_rules rules;
    uint64_t first_ns;
    WLY_ARRAY(struct wly_recent_incident) recent; /* saved or not */
    WLY_ARRAY(struct wly_pending_incident) pending;
    struct wly_trigger_counts counts;
    struct wly_told told_in_warm_up;
};

/* Triggers may come out of order. One that a person gave is never ignored. */
enum wly_trigger_fate wly_trigger_fire(struct wly_trigger_policy *policy,
                                       const struct wly_trigger *trigger);

#endif
