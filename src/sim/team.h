/* The worker threads of a simulation. The thread that asks for a run is worker 0. */
#ifndef WLY_SIM_TEAM_H
#define WLY_SIM_TEAM_H

#include "sim/model.h"

/*
 * Makes sure that there are this many workers; they are kept between runs. Returns 0, or the errno
 * value with which a thread could not be started.
 */
int wly_team_gather(struct whylate_sim *sim, uint32_t workers);
void wly_team_dismiss(struct whylate_sim *sim);

/* As wly_run_serial(). With may_give_up it also ends when wly_choice_parallel_pays() says no. */
uint64_t wly_run_parallel(struct whylate_sim *sim, uint64_t max_batches, bool may_give_up);

#endif
