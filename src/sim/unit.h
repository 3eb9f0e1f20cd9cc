/* One edge of one unit, as both schedulers run it. */
#ifndef WLY_SIM_UNIT_H
#define WLY_SIM_UNIT_H

#include "sim/model.h"

/* Whether a sleeping unit has news at its current edge, which then ends its sleep. */
bool wly_unit_wakes(struct whylate_unit *unit);

WLY_ALWAYS_INLINE void wly_unit_tick(struct whylate_unit *unit)
{
    if (__builtin_expect(unit->cycle >= unit->wake_cycle, 1) || wly_unit_wakes(unit)) {
        whylate_ticking_cycle = &unit->cycle;
        unit->tick(unit, unit->state);
    }
}

#endif
