/* The text of --help. */
#ifndef WLY_CLI_HELP_H
#define WLY_CLI_HELP_H

#include <stdio.h>

#include "cli/command.h"

void wly_print_overview(FILE *file);
void wly_print_help(const struct wly_command *command);

#endif
