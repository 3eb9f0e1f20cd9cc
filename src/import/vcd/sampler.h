/* Replays a waveform, samples each channel just before its clock rises, and pushes the records. */
#ifndef WLY_IMPORT_VCD_SAMPLER_H
#define WLY_IMPORT_VCD_SAMPLER_H

#include "import/vcd/waveform.h"

struct wly_vcd_sampler;

/* Declares the events and streams. */
struct wly_vcd_sampler *wly_vcd_sampler_new(struct wly_waveform *waveform);
void wly_vcd_sampler_rewind(struct wly_vcd_sampler *sampler);

/* Returns 1, 0 at the end, or -1. */
int wly_vcd_sampler_read(struct wly_vcd_sampler *sampler, struct whylate_error *error);

void wly_vcd_sampler_free(struct wly_vcd_sampler *sampler); /* NULL is fine */

#endif
