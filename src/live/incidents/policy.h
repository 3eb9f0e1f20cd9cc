/* Which triggers become incidents, and what stretch of time each one keeps. */
#ifndef WLY_LIVE_INCIDENTS_POLICY_H
#define WLY_LIVE_INCIDENTS_POLICY_H

#include "base/memory.h"
#include "format/chunk.h"

struct wly_trigger_rules {
    uint64_t before_ns, after_ns;
    uint64_t warm_up_ns;  /* from the first record, in which triggers are ignored */
    uint64_t hold_off_ns; /* from an incident's end, likewise */
};

struct wly_pending_incident {
    struct wly_excerpt window;
    char *reason;
    char *id; /* of the message that missed its deadline, or NULL */
};

struct wly_trigger_counts {
    uint64_t in_warm_up, in_hold_off, within_incidents;
};

struct wly_trigger_policy {
    struct wly_trigger_rules rules;
    uint64_t first_ns;
    WLY_ARRAY(struct wly_excerpt) recent; /* the latest incidents' windows, saved or not */
    WLY_ARRAY(struct wly_pending_incident) pending;
    struct wly_trigger_counts counts;
};

/* Something worth keeping went on from `start_ns` to `end_ns`. Triggers may come out of order. One
 * that a person gave is never ignored. */
void wly_trigger_fire(struct wly_trigger_policy *policy, uint64_t start_ns, uint64_t end_ns,
                      bool is_by_hand, const char *reason);

#endif
