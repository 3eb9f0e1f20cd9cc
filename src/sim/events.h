/* The model's own events. */
#ifndef WLY_SIM_EVENTS_H
#define WLY_SIM_EVENTS_H

#include "sim/model.h"

/* What a definition takes of the trace's room, as format/definition.h lays it out. */
size_t wly_event_bytes(const struct whylate_event *event);

/* What their definitions take of the trace's room, with units of up to that first phase. */
size_t wly_events_bytes(const struct whylate_sim *sim, uint32_t last_phase);

/* Defines each event again for the units whose phases begin later. */
bool wly_events_define_phases(struct whylate_sim *sim, uint32_t last_phase);

#endif
