/* Choosing the journeys to keep: those asked for, the slowest, a typical one and a sample. */
#ifndef WLY_ANALYSIS_SHORTLIST_H
#define WLY_ANALYSIS_SHORTLIST_H

#include "analysis/journey.h"
#include "analysis/keep.h"

struct wly_shortlist {
    const struct whylate_explain_options *options;
    struct wly_builder *builder;
    const struct wly_tally *tally;
    uint64_t wanted_id;
    bool has_wanted_number;
    size_t slowest_limit;
    struct wly_journeys slowest, with_id, with_branch_id, sample;
    struct wly_journeys one_per_class; /* by class; most places are empty */
    uint64_t random_state;
};

void wly_shortlist_init(struct wly_shortlist *shortlist,
                        const struct whylate_explain_options *options, struct wly_builder *builder,
                        const struct wly_tally *tally);
void wly_shortlist_free(struct wly_shortlist *shortlist);

/* Offers it the builder's journey, which the tally has counted. */
void wly_shortlist_consider(struct wly_shortlist *shortlist);

/* Sorts the journeys and gives them their verdicts. The tally must have been summarised. */
void wly_shortlist_finish(struct wly_shortlist *shortlist);

/* Those with `keep_id`, or else the `keep_worst` slowest. NULL past the last. */
const struct whylate_journey *wly_shortlist_asked_for(const struct wly_shortlist *shortlist,
                                                      size_t index);
const struct whylate_journey *wly_shortlist_typical(const struct wly_shortlist *shortlist);

#endif
