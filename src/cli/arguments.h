/* Parsing a command's flags. */
#ifndef WLY_CLI_ARGUMENTS_H
#define WLY_CLI_ARGUMENTS_H

#include "cli/command.h"

/* `argv[0]` is the command's name. Prints why, and returns false, on bad usage. Either way the
 * caller frees `flags.items`. */
bool wly_parse_arguments(struct wly_arguments *arguments, int argc, char **argv);

#endif
