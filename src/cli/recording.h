/* What the commands that run a program share. */
#ifndef WLY_CLI_RECORDING_H
#define WLY_CLI_RECORDING_H

#include <whylate/collect.h>

#include "cli/command.h"

extern const struct wly_option wly_recording_options[];

/* Starts a collector, and sets the variables that the program will inherit. Prints why not. */
struct whylate_collector *wly_start_recording(const struct wly_arguments *arguments,
                                              const char *path,
                                              struct whylate_collect_options options);

/* Runs the operands as a program, or follows the process of -p, and then stops the collector.
 * Returns the program's status. */
int wly_record_program(const struct wly_arguments *arguments, struct whylate_collector *collector,
                       void (*on_user_signal)(void), bool *has_run);

#endif
