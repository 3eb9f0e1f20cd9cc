/* Exports that follow a simulation's capture as it is written. */
#ifndef WLY_SIM_OUTPUTS_H
#define WLY_SIM_OUTPUTS_H

#include <whylate/consume.h>
#include <whylate/sim_trace.h>

/* All zero has none. */
struct wly_outputs {
    struct whylate_reader *reader;
    struct whylate_pass *pass;
};

/* Once the recorder is open. Both return 0 or -1. */
int wly_outputs_start(struct wly_outputs *outputs, const char *capture_directory,
                      const struct whylate_sim_trace_options *options, struct whylate_error *error);

/* Once the collector has stopped. Waits for them to catch up. */
int wly_outputs_finish(struct wly_outputs *outputs, struct whylate_error *error);

#endif
