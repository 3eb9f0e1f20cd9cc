/*
 * The rolling window of a parallel run: the batches that actors may run.
 *
 * It moves in steps of an eighth of its length. When every actor is through the oldest step, that
 * step retires and a new one is admitted, while the actors go on with the other seven. No thread is
 * set aside for this: the oldest step waits on one actor at a time, whose owner then moves it on.
 */
#ifndef WLY_SIM_WINDOW_H
#define WLY_SIM_WINDOW_H

#include "sim/actor.h"

#define WLY_WINDOW_STEPS 8

struct wly_step {
    uint64_t *cycles; /* of each clock, at its end */
    uint64_t batches; /* of the simulation, at its end */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): keeps threads' lines apart */
struct wly_window {
    /* Read by every worker. */
    _Alignas(WLY_CACHE_LINE) _Atomic uint64_t *admitted; /* for each clock: edges before this */
    _Atomic uint64_t admitted_steps;                     /* over all runs */
    atomic_bool finished;                                /* every batch of this run has retired */

    /* The rest belongs to the worker that holds `busy`. */
    _Alignas(WLY_CACHE_LINE) atomic_bool busy;
    struct whylate_sim *sim;
    struct wly_step steps[WLY_WINDOW_STEPS + 1]; /* a ring; it also keeps the latest retired step */
    uint64_t retired_steps;
    uint64_t batches_left;
    size_t actors_through; /* the oldest step */
    bool may_give_up;

    uint64_t next_rebalance_batches;
    uint64_t next_rebalance_ns;
    const struct wly_actor *moving;
};

bool wly_window_init(struct wly_window *window, struct whylate_sim *sim);

/* Admits the first steps of a run. With may_give_up, it ends early if parallel does not pay. */
void wly_window_open(struct wly_window *window, uint64_t max_batches, bool may_give_up);

/*
 * Retires and admits what it can, unless another worker is at it. Returns the actor that the window
 * now waits for, or NULL.
 */
const struct wly_actor *wly_window_roll(struct wly_window *window);

/*
 * Once the workers have left. After a stop, runs every actor through the latest edge that any has
 * run. Then brings the calendar and the count of batches up to date.
 */
void wly_window_close(struct wly_window *window);

static inline uint64_t wly_window_end(const struct wly_window *window,
                                      const struct wly_actor *actor)
{
    return atomic_load_explicit(&window->admitted[actor->clock_index], memory_order_relaxed);
}

#endif
