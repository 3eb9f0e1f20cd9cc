/* How counters hook into a probe.
 *
 * A counted probe's gate points at a byte that sends every record down the
 * slow path, and its `event` points at its first counter. The inline path is as it was.
 */
#ifndef WLY_RECORD_COUNTER_H
#define WLY_RECORD_COUNTER_H

#include <whylate/counter.h>

#define WLY_GATE_COUNTED 0x08U

/* For a counted probe: the gate that it would have otherwise, which says whether to record. */
const uint8_t *wly_recording_gate(const struct whylate_probe *probe);

#endif
