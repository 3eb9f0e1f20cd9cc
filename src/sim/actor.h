/*
 * Actors: the pieces into which a parallel run divides a model. An actor is a cluster of units tied
 * by zero-delay ports, with their FIFO sides. It runs whole edges, each as soon as the window
 * admits it and the actors that it depends on are far enough along.
 */
#ifndef WLY_SIM_ACTOR_H
#define WLY_SIM_ACTOR_H

#include "sim/model.h"

#define WLY_NO_WORKER UINT32_MAX

/* Edge n may run once `on` has run all of its edges that fall before edge n - slack. */
struct wly_dependency {
    struct wly_actor *on;
    uint64_t slack;
    struct whylate_sim_time reached; /* the time of its next edge, when last looked at */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): keeps threads' lines apart */
struct wly_actor {
    /* The next edge to run. Its release publishes everything that earlier edges did. */
    _Alignas(WLY_CACHE_LINE) _Atomic uint64_t next;

    /* Read by every worker, seldom written. */
    _Alignas(WLY_CACHE_LINE) _Atomic uint32_t owner;
    _Atomic uint32_t wanted_owner; /* a move that the owner has yet to make, or WLY_NO_WORKER */
    _Atomic uint32_t pinned_owner;
    _Atomic uint64_t report_at; /* the window waits for `next` to reach this */
    struct whylate_unit *units; /* in canonical order */
    size_t unit_count;
    struct whylate_sim_clock clock;
    uint32_t clock_index;
    struct wly_dependency *dependencies; /* mutual: each has a counterpart in the other actor */
    size_t dependency_count;

    /* Written by the owner alone. */
    _Alignas(WLY_CACHE_LINE) _Atomic double cost_ns; /* of one edge: seeded, then sampled */
    uint32_t sample_count;
    uint32_t edges_to_sample;
    const struct wly_actor *waits_for; /* why it last stood still; NULL for the window */
    uint64_t advanced_in_step;         /* of the window, when its streams were last advanced */

    /* Belong to whoever holds the window. */
    _Alignas(WLY_CACHE_LINE) uint64_t watched_cycle;
    uint32_t planned_owner;
    double load;
};

struct wly_actors {
    struct wly_actor *items;
    size_t count;
    uint32_t placed_workers; /* how many workers the owners refer to; 0 before any placement */
    uint64_t move_count;     /* under the simulation's lock, like `moves` */
    struct whylate_sim_move moves[WHYLATE_SIM_KEPT_MOVES];
};

bool wly_actors_build(struct whylate_sim *sim);

/* These bracket a parallel run. At both, every actor stands at the same instant. */
void wly_actors_enter(struct wly_actors *actors);
void wly_actors_leave(struct wly_actors *actors);

/* Whether the dependencies allow the next edge. The window is the caller's business. */
bool wly_actor_is_ready(struct wly_actor *actor);
void wly_actor_run_edge(struct wly_actor *actor);

static inline uint64_t wly_actor_next(const struct wly_actor *actor)
{
    return atomic_load_explicit(&actor->next, memory_order_acquire);
}

static inline uint32_t wly_actor_owner(const struct wly_actor *actor)
{
    return atomic_load_explicit(&actor->owner, memory_order_acquire);
}

static inline double wly_actor_cost_ns(const struct wly_actor *actor)
{
    return atomic_load_explicit(&actor->cost_ns, memory_order_relaxed);
}

#endif
