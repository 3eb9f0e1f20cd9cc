/* A journey, as `explain` shows it. */
#ifndef WLY_CLI_JOURNEY_H
#define WLY_CLI_JOURNEY_H

#include "cli/analysis.h"

/* `rank` is its place among the slowest, from 1, or 0. */
void wly_print_journey(const struct wly_analysis *analysis, const struct whylate_journey *journey,
                       size_t rank);

#endif
