/* Setting up the trace of a model's links: their numbers, names and phases. */
#ifndef WLY_SIM_LINKS_H
#define WLY_SIM_LINKS_H

#include "sim/model.h"

#define WLY_PHASES_PER_UNIT 2U /* evaluate, then commit */

bool wly_links_open(struct whylate_sim *sim);

/* Before the streams end. */
void wly_links_close(struct whylate_sim *sim);

#endif
