/* A summary, as `summary` shows it. */
#ifndef WLY_CLI_SUMMARY_H
#define WLY_CLI_SUMMARY_H

#include "cli/analysis.h"

void wly_print_summary(const struct wly_analysis *analysis, const struct wly_arguments *arguments);

#endif
