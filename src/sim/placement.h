/* Which worker runs which actor. */
#ifndef WLY_SIM_PLACEMENT_H
#define WLY_SIM_PLACEMENT_H

#include "sim/actor.h"

/* Gives every actor an owner, from the costs known so far. No worker may be running. */
void wly_place_actors(struct wly_actors *actors, uint32_t workers);

/*
 * Asks for the one move that most relieves the busiest worker, if it saves at least `min_gain` of
 * that worker's load. Returns the actor, whose owner will make the move, or NULL.
 */
struct wly_actor *wly_request_move(struct wly_actors *actors, double min_gain);

/* For the owner, between two edges: makes the move that was asked for. Returns the new owner. */
uint32_t wly_hand_over(struct whylate_sim *sim, struct wly_actor *actor);

#endif
