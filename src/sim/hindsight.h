/*
 * Waits whose reason shows only later. A unit that asks whether its outputs have room, and tries a
 * send only then, has not said which output a waiting head wants:
 *
 *     edge      100 ... 299   300    301
 *     east      full          used   takes the head: it was backpressure on east, then arbitration
 *     south     full          full   full
 *
 * So the head's waits are kept, and what each output did meanwhile. They are recorded at the edge
 * at which it moves. The transaction's stages of that edge must follow them, and so are kept until
 * the unit has sent it, or the tick is over.
 */
#ifndef WLY_SIM_HINDSIGHT_H
#define WLY_SIM_HINDSIGHT_H

#include "sim/waits.h"

struct wly_undecided;

/* NULL if all of the transaction's waits so far are recorded. */
struct wly_undecided *wly_undecided_of(const struct wly_waits *waits, const struct wly_wait *wait);
struct wly_undecided *wly_undecided_need(struct wly_waits *waits, const struct wly_wait *wait);

/* Keeps the wait up to this edge. */
void wly_undecided_add(struct wly_undecided *undecided, const struct wly_wait *wait,
                       uint64_t until);

/* The transaction has a stage at this edge, so its waits cannot be kept beyond it. */
void wly_undecided_end(struct wly_undecided *undecided, bool is_taken);

/* Records a stage, after the waits of `undecided` unless that is NULL. `fields` may be NULL if none
 * is text. */
void wly_write_after(const struct wly_waits *waits, struct wly_undecided *undecided,
                     const struct whylate_probe *probe, uint64_t id, const uint64_t *values,
                     const struct whylate_field *fields, uint32_t field_count);

/* Records all that was kept, and frees it. `wanted` is NULL if the unit has not shown it. */
void wly_decide(struct wly_waits *waits, struct wly_undecided *undecided,
                struct wly_output *wanted);

/* After the tick, in this order. The second notes what the outputs did at this edge. */
void wly_decide_ended(struct wly_waits *waits);
void wly_note_outputs(struct wly_waits *waits);

/* When the trace ends, for a head that has something kept. */
void wly_decide_open(struct wly_waits *waits, struct wly_undecided *undecided);

#endif
