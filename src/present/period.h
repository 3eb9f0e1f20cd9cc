/* Periodic work, in words and as JSON. The caller frees each text. */
#ifndef WLY_PRESENT_PERIOD_H
#define WLY_PRESENT_PERIOD_H

#include "base/json.h"
#include "present/wording.h"

/* For a summary: each period with its jitter, missed cycles and longest gap. NULL without any. */
char *wly_word_periods(const struct wly_analysis *analysis);

/* For an explanation: the gap that matters more than the worst message, or that delayed the one
 * that was asked for, and what its thread did. NULL if there is none. */
char *wly_word_gaps(const struct wly_analysis *analysis);

/* The first of those, or NULL. */
const struct whylate_gap *wly_worst_gap(const struct wly_analysis *analysis);

/* The member "periods", and the member "gaps" with those of wly_word_gaps(). */
void wly_json_periods(struct wly_json *json, const struct wly_analysis *analysis);
void wly_json_gaps(struct wly_json *json, const struct wly_analysis *analysis);

#endif
