/* One edge of one unit, as both schedulers run it. */
#ifndef WLY_SIM_UNIT_H
#define WLY_SIM_UNIT_H

#include "sim/model.h"

/* Whether a sleeping unit has news at its current edge, which then ends its sleep. */
bool wly_unit_wakes(struct whylate_unit *unit);

static inline void wly_unit_set_wake_cycle(struct whylate_unit *unit, uint64_t cycle)
{
    unit->wake_cycle = cycle;
    unit->plain_from = unit->next_in_domain || unit->further_sides ? UINT64_MAX : cycle;
}

WLY_ALWAYS_INLINE void wly_unit_call(struct whylate_unit *unit)
{
    whylate_ticking_cycle = &unit->cycle;
    unit->tick(unit, unit->state);
}

WLY_ALWAYS_INLINE void wly_unit_tick(struct whylate_unit *unit)
{
    if (__builtin_expect(unit->cycle >= unit->wake_cycle, 1) || wly_unit_wakes(unit)) {
        wly_unit_call(unit);
    }
}

#endif
