/* A journey, as `explain` shows it. */
#ifndef WLY_CLI_JOURNEY_H
#define WLY_CLI_JOURNEY_H

#include "cli/analysis.h"

/* `shows_all` folds no hop, and shortens no name and no list of fields. */
void wly_print_journey(const struct wly_analysis *analysis, const struct whylate_journey *journey,
                       const char *after_headline, bool shows_all);

/* Its hops and its chain on one time axis, after an empty line; nothing if it has neither. */
void wly_print_picture(const struct wly_analysis *analysis, const struct whylate_journey *journey,
                       bool shows_all);

#endif
