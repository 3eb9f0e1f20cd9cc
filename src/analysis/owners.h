/* Finds the message that a step served. Its thread stamped an id, which may be a branch's, and the
 * link to that may lie far outside the step's window:
 *
 *     camera    capture 150, link 150 → 7
 *     archiver                              ... got 7, (holds the lock), archived 7
 */
#ifndef WLY_ANALYSIS_OWNERS_H
#define WLY_ANALYSIS_OWNERS_H

#include "analysis/slice.h"
#include "cause/step.h"

/* Gives each step its message's id, or none if the stamp is of no message. Only if the input has
 * links does it scan again, and then only the slices that reach those stamps. */
void wly_find_owners(struct wly_engine *engine, struct wly_stamped_steps *steps);

#endif
