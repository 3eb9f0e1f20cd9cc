/* Periodic work, in words and as JSON. The caller frees each text. */
#ifndef WLY_PRESENT_PERIOD_H
#define WLY_PRESENT_PERIOD_H

#include "base/json.h"
#include "base/memory.h"
#include "present/wording.h"

struct wly_gap_answer {
    const struct whylate_period *period;
    const struct whylate_gap *gap;
};

struct wly_gap_answers {
    WLY_ARRAY(struct wly_gap_answer) all;
};

/* The gaps that wly_word_gaps() tells of, the latest first. */
struct wly_gap_answers wly_gap_answers_of(const struct wly_analysis *analysis);

/* Chains are worded as a journey's. */
struct wly_gap_stretch {
    struct whylate_journey journey;
    struct whylate_hop hop;
};

const struct whylate_journey *wly_gap_as_journey(struct wly_gap_stretch *stretch,
                                                 const struct whylate_gap *gap);

/* For a summary: each period with its jitter, missed cycles and longest gap. NULL without any. */
char *wly_word_periods(const struct wly_analysis *analysis);

/* For an explanation: the gap that matters more than the worst message, or that delayed the one
 * that was asked for, and what its thread did. NULL if there is none. */
char *wly_word_gaps(const struct wly_analysis *analysis);

/* Whether they come before the first message. A gap that nothing explains, in a period that nobody
 * gave, may be a pause of the source, and comes after a message that was late. */
bool wly_gaps_lead(const struct wly_analysis *analysis);

/* Where the words of the first gap end. Each has a headline and one paragraph. */
size_t wly_first_gap_bytes(const char *words);

/* The first of those, or NULL. */
const struct whylate_gap *wly_worst_gap(const struct wly_analysis *analysis);

/* From when its cycle was due until that began, for a picture: a journey with the gap's chain, and
 * neither records nor hops. */
struct whylate_journey wly_wait_in_gap(const struct whylate_gap *gap);

/* The member "periods", and the member "gaps" with those of wly_word_gaps(). */
void wly_json_periods(struct wly_json *json, const struct wly_analysis *analysis);
void wly_json_gaps(struct wly_json *json, const struct wly_analysis *analysis);

#endif
