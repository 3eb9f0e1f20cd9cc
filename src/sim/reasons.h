/* The rules that give each edge of a waiting transaction its cause. docs/hardware.md lists them. */
#ifndef WLY_SIM_REASONS_H
#define WLY_SIM_REASONS_H

#include "sim/waits.h"

static inline struct wly_wait_reason wly_plain_reason(enum wly_wait_cause cause)
{
    return (struct wly_wait_reason){.cause = cause, .on = WLY_NO_LINK};
}

static inline struct wly_wait_reason wly_held_by(const struct wly_output *output)
{
    return (struct wly_wait_reason){.cause = WLY_WAIT_BACKPRESSURE, .on = output->link};
}

/* To the transaction that the output last accepted. */
struct wly_wait_reason wly_lost_at(const struct wly_output *output);

bool wly_is_same_reason(const struct wly_wait_reason *a, const struct wly_wait_reason *b);

/* For an output that has accepted nothing at this edge. */
bool wly_output_is_full(const struct wly_output *output, uint64_t cycle);

/* Behind the transaction that the unit last took from the input. */
struct wly_wait_reason wly_queued_reason(const struct wly_input *input);

/* Why a head, or a held transaction that has been refused, did not move at this edge. */
struct wly_wait_reason wly_reason_of(const struct wly_waits *waits, const struct wly_wait *wait);

/* Finds the part of a transaction's stay in the unit that it spent in a queue, now that it goes to
 * `output`. It may record earlier parts, and leaves the last in `wait`. */
void wly_review_stay(const struct wly_waits *waits, struct wly_wait *wait,
                     struct wly_output *output);

/* Adds what is known only once the wait is over. */
void wly_settle_reason(const struct wly_waits *waits, struct wly_wait *wait, uint64_t until);

#endif
