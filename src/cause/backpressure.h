/* Follows a transaction's wait from link to link, to the unit at its root. docs/hardware.md gives
 * the rules. */
#ifndef WLY_CAUSE_BACKPRESSURE_H
#define WLY_CAUSE_BACKPRESSURE_H

#include <whylate/explain.h>

#include "cause/link_history.h"

/* The waits of one unit for one reason, taken together. */
struct wly_link_stall {
    struct wly_hold longest;
    double since_ns, until_ns; /* from the first to the last */
    double ns;
    uint64_t since_ticks, until_ticks, cycles;
    enum whylate_tie tie;
    bool is_at_full_rate; /* the unit left nothing waiting; it is the link that was at its limit */
    bool is_busy;         /* of a root: see whylate_step */
};

struct wly_stalls {
    WLY_ARRAY(struct wly_link_stall) all;
    enum whylate_ending ending;
};

/* The wait that a journey's chain begins with: the one in which the trace left it, or else those of
 * its verdict's hop and cause. False if no link accounts for that. `cause` is the verdict's name.
 */
bool wly_first_stall(struct wly_link_history *history, const struct whylate_journey *journey,
                     const char *cause, struct wly_link_stall *first);

/* The stretch of the input that following it needs. */
void wly_stall_times(const struct wly_link_stall *first, uint64_t *since_ns, uint64_t *until_ns);

/* Replaces `chain`, which begins with `first`. */
void wly_follow_stall(const struct wly_link_history *history, const struct wly_link_stall *first,
                      struct wly_stalls *chain);

/* Where an incomplete journey was last seen, if that was inside a unit. */
struct wly_stay {
    uint64_t id;
    uint32_t stream;
    uint64_t came_ticks, seen_ticks;
    uint64_t needed_since_ns; /* following it needs the input from then to its end */
};

bool wly_last_stay(struct wly_link_history *history, const struct whylate_journey *journey,
                   struct wly_stay *stay);

/* It was queued there if an output refused the unit to the end, and had been given nothing that
 * came later. Else `chain` is left empty. */
void wly_follow_stay(const struct wly_link_history *history, const struct wly_stay *stay,
                     struct wly_stalls *chain);

/* For a history of the input's end. `found` gets each cycle of waits, whose ending is a deadlock,
 * and each unit that had long left a link waiting. */
void wly_find_standstills(const struct wly_link_history *history,
                          void (*found)(const struct wly_stalls *members, void *context),
                          void *context);

#endif
