/* What a unit can ask about itself, and its sleep. */
#include "sim/unit.h"

#include "sim/fifo.h"
#include "sim/port.h"

const char *whylate_unit_path(const struct whylate_unit *unit)
{
    return unit->path;
}

uint64_t whylate_unit_cycle(const struct whylate_unit *unit)
{
    return unit->cycle;
}

struct whylate_sim_time whylate_unit_time(const struct whylate_unit *unit)
{
    const struct whylate_sim_time time = wly_edge_time(&unit->domain->clock, unit->cycle);
    return whylate_sim_seconds(time.numerator, time.denominator);
}

void whylate_unit_sleep_until(struct whylate_unit *unit, uint64_t cycle)
{
    if (!unit) {
        return;
    }
    if (!wly_unit_is_ticking(unit) && unit->sim->running) {
        wly_sim_fail(unit->sim, "unit %s: others cannot change its sleep; send it a message",
                     unit->path);
        return;
    }
    wly_unit_set_wake_cycle(unit, cycle);
    wly_sim_interrupt(unit->sim);
}

/* The sleeper looks for news itself, so that no other unit, and no other thread, writes to it. */
bool wly_unit_wakes(struct whylate_unit *unit)
{
    bool wakes = wly_ports_wake(unit);
    for (const struct wly_fifo_side *side = unit->sides; side; side = side->next_in_unit) {
        wakes |= wly_side_wakes(side, unit->cycle);
    }
    if (wakes) {
        wly_unit_set_wake_cycle(unit, 0);
    }
    return wakes;
}
