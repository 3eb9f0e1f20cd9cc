/*
 * Which output of its receiver held up a stall. A waveform does not show the wiring inside a
 * module, so this is told when the stall ends, from what the outputs did and where the payload
 * went. docs/waveforms.md gives the rules.
 *
 *     cycle   100 ........ 250 ... 299  300
 *     in      stalled ----------------  transfer
 *     out0    stalled ----------------  transfer   it moved, and so did `in`
 *     out1    stalled ---- moves                   it had been free for long
 *     out2    stalled --------------------------   it has not moved, yet `in` has
 */
#ifndef WLY_IMPORT_VCD_BLOCKERS_H
#define WLY_IMPORT_VCD_BLOCKERS_H

#include "import/vcd/records.h"

/* Of one unit. Where it has more, no stall is followed through it. */
#define WLY_VCD_MAX_OUTPUTS 256U

enum wly_vcd_sample {
    WLY_VCD_IDLE,
    WLY_VCD_STALLS,
    WLY_VCD_TRANSFERS
};

struct wly_vcd_blockers *wly_vcd_blockers_new(const struct wly_vcd_records *records);
void wly_vcd_blockers_free(struct wly_vcd_blockers *blockers);

/* Each edge at which a channel's valid is set, and the first after those. */
void wly_vcd_blockers_take(struct wly_vcd_blockers *blockers, uint32_t channel,
                           struct wly_vcd_edge edge, enum wly_vcd_sample sample, uint64_t message);

/* After all edges of a time. Pushes the waits that can be told by now. */
void wly_vcd_blockers_settle(struct wly_vcd_blockers *blockers, uint64_t now);

/* The time before which no wait is still to be pushed. */
uint64_t wly_vcd_blockers_reached(const struct wly_vcd_blockers *blockers, uint64_t now);

/* At the dump's end: settle up to UINT64_MAX, and then call this for each channel. */
void wly_vcd_blockers_push_open(struct wly_vcd_blockers *blockers, uint32_t channel,
                                struct wly_vcd_edge edge);

#endif
