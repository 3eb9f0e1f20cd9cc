/* A simulation's recording, as the schedulers and the FIFOs see it. */
#ifndef WLY_SIM_TRACE_H
#define WLY_SIM_TRACE_H

#include <whylate/stream.h>

#include "sim/model.h"

/* NULL without a trace. */
struct whylate_recorder *wly_trace_recorder(const struct whylate_sim *sim);

/* Fails the simulation if it cannot. Without a trace the probe is off. */
bool wly_trace_define(struct whylate_sim *sim, struct whylate_probe *probe,
                      const struct whylate_event *event);

/* Opens the streams, if a trace was asked for. */
bool wly_trace_start(struct whylate_sim *sim);

/* Promises readers that every unit is done with the edges before its next one. */
void wly_trace_advance_all(struct whylate_sim *sim);

/* How long full rings have held up the host. No worker may be running. */
uint64_t wly_trace_waited_ns(const struct whylate_sim *sim);

#endif
