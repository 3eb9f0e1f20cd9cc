/* --sockets, for the commands that run a program. */
#ifndef WLY_CLI_SOCKETS_H
#define WLY_CLI_SOCKETS_H

#include "cli/command.h"

/* If the flag is given, has the program preload the library. Prints why that cannot be done. */
bool wly_preload_sockets(const struct wly_arguments *arguments);

/* Once the program has ended. */
void wly_end_sockets(void);

/* If the flag is given, says what of the program's requests the capture lacks, and why. Returns
 * whether it has said that there are none. `reader` may be NULL. */
bool wly_report_sockets(const struct wly_arguments *arguments, const struct whylate_reader *reader,
                        bool has_records);

#endif
