/* The flags of `record` and `watch` that need no probes in the program: --function and -p. */
#ifndef WLY_CLI_ATTACHING_H
#define WLY_CLI_ATTACHING_H

#include "cli/command.h"
#include "collect/feed.h"
#include "collect/program.h"

extern const struct wly_option wly_attaching_options[];

/* Prepares what those flags ask for, if any; `*feed` is else NULL. Prints why not. */
bool wly_prepare_attaching(const struct wly_arguments *arguments, const char *path,
                           struct whylate_collect_options *options, struct wly_feed **feed);

/* Sets the probes in the child that is about to run the program. Prints why not. */
bool wly_attach_to_child(int pid);

/* With -p: records until the process ends, or a signal comes. False if it could not begin. */
bool wly_follow_process(const struct wly_arguments *arguments,
                        const struct wly_program_hooks *hooks);

/* After the collector has stopped. */
void wly_end_attaching(void);

/* Says why there are no records, if those flags were given. */
bool wly_explain_no_calls(const struct wly_arguments *arguments);

#endif
