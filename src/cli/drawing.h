/* What `plot` and `report` have in common. */
#ifndef WLY_CLI_DRAWING_H
#define WLY_CLI_DRAWING_H

#include <whylate/draw.h>

#include "cli/command.h"

/* The flags that both take, for the end of a list of options. */
#define WLY_DRAWING_OPTIONS                                                                      \
    {"late", "DURATION", "a longer total counts as late (default: from the typical one)", 0},    \
        {"hops", "N", "the hops that get a row of their own (default: 30; at most 200)", 0},     \
        {"since", "DURATION", "leave out what began earlier, counted from the first record", 0}, \
        {"until", "DURATION", "leave out what began later", 0},                                  \
        {"ue", "[ENV:]UE", "slot traces: the UE to show (default: the slowest frame's)", 0},     \
        {"direction", "ul|dl", "slot traces: the direction to show", 0},                         \
        {"run", "N", "slot traces: the run to show, counted in full resets", 0},

/* Reads the operands, and calls `write`, which returns -1 on failure. Returns the exit status. */
int wly_draw(const struct wly_arguments *arguments, const char *path,
             int (*write)(const struct whylate_figures *figures,
                          const struct wly_arguments *arguments, const char *path,
                          struct whylate_error *error));

/* Tells a person at a terminal where the result is. */
void wly_print_written(const char *path);

#endif
