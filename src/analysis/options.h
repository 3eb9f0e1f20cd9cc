/* The one parser of the flags that shape an analysis. Commands, exports, figures and Python all
 * give it their settings, without the dashes. */
#ifndef WLY_ANALYSIS_OPTIONS_H
#define WLY_ANALYSIS_OPTIONS_H

#include <whylate/explain.h>

#include "stream/cursor.h"

#define WLY_MAX_WORST 1000000U
#define WLY_MAX_THREADS 1024U

/* From from, to, no-causes, threads, late, period, id, worst, since and until; it passes over
 * others. The options borrow the settings' texts. */
int wly_explain_options_parse(struct whylate_explain_options *options,
                              const struct whylate_property *settings, size_t count,
                              struct whylate_error *error);

/* The options' window, in an input whose first record is at `first_ns`. */
struct wly_window wly_window_of(const struct whylate_explain_options *options, uint64_t first_ns);

#endif
