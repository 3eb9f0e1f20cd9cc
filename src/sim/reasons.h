/* The rules that give each edge of a waiting transaction its cause. docs/hardware.md lists them. */
#ifndef WLY_SIM_REASONS_H
#define WLY_SIM_REASONS_H

#include "sim/waits.h"

static inline struct wly_wait_reason wly_plain_reason(enum wly_wait_cause cause)
{
    return (struct wly_wait_reason){.cause = cause, .on = WLY_NO_LINK};
}

/* Behind the transaction that the unit last took from the input. */
struct wly_wait_reason wly_queued_reason(const struct wly_input *input);

/* Why a head, or a held transaction that has been refused, did not move at this edge. */
struct wly_wait_reason wly_reason_of(const struct wly_waits *waits, const struct wly_wait *wait);

/* Corrects the open wait, now that the unit has shown which output the transaction wants. */
void wly_review_reason(const struct wly_waits *waits, struct wly_wait *wait,
                       const struct wly_output *output);

/* Adds what is known only once the wait is over. */
void wly_settle_reason(const struct wly_waits *waits, struct wly_wait *wait);

#endif
