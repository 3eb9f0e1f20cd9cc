/*
 * Gives a stall in hardware the congestion that its backlog causes. Nothing stands still any more,
 * so the chains of those messages end at whichever unit was busy, anywhere downstream:
 *
 *     cycle    500 ............. 700 ................. 900
 *     sink     takes nothing ------
 *     worker         is refused ---  takes one in 8 cycles, while they come in every cycle
 *
 * docs/hardware.md gives the rule.
 */
#ifndef WLY_ANALYSIS_BACKLOGS_H
#define WLY_ANALYSIS_BACKLOGS_H

#include "analysis/holdups.h"
#include "analysis/incidents.h"

/* For episodes that are grouped by root. Moves each group that is a backlog into its stall's, and
 * leads its chains on to that root. */
void wly_join_backlogs(struct wly_incidents *incidents, const struct wly_links *links,
                       struct wly_step_store *store);

#endif
