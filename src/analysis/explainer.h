/* The explainer behind <whylate/explain.h>, for the files that implement it or go beyond it. */
#ifndef WLY_ANALYSIS_EXPLAINER_H
#define WLY_ANALYSIS_EXPLAINER_H

#include "analysis/driver.h"
#include "analysis/findings.h"
#include "analysis/roots.h"
#include "analysis/second_look.h"
#include "analysis/summary.h"
#include "stream/held.h"

/* A live reader cannot be rewound, so its records are held back while the shape is inferred from
 * them: at the start, and again whenever a new stage appears. */
struct wly_live {
    struct wly_held_records held;
    bool is_holding;
    struct wly_map stages_met;
    uint64_t held_since_ns, hurried_ns, concluded_ns;
};

struct whylate_explainer {
    struct wly_engine engine;
    struct wly_yield yield;
    struct wly_yield late;      /* of a scan for the late journeys alone, if one was needed */
    struct wly_tally whole;     /* the baseline, if that is more than what is shown */
    struct wly_tally *baseline; /* never NULL */
    uint64_t first_ns, records, lost, lost_switches;
    bool loss_unknown;

    struct wly_summary summary;
    struct wly_journeys worst, sample;
    struct wly_journeys *asked_for; /* NULL until the end */
    const struct whylate_journey *typical;
    struct wly_findings findings;
    struct wly_second_look second_look;
    struct wly_roots roots;
    const struct whylate_doubt *doubt_by_sort[WLY_DOUBT_COUNT];

    /* The scan that the caller feeds: the only one of a live input, or else one for `on_journey`.
     */
    struct wly_scan scan;
    struct wly_yield again;
    bool is_fed;
    const struct wly_path *shown_path; /* during `on_journey` */
    const struct wly_tally *shown_tally;
    struct wly_journeys chosen; /* by `on_journey` */
    struct wly_second_look look_at_chosen;
    struct wly_live live;
};

/* As whylate_explainer_new(). `drive` may be NULL. */
struct whylate_explainer *wly_explainer_new(struct whylate_reader *reader,
                                            const struct whylate_explain_options *options,
                                            const struct wly_drive *drive,
                                            struct whylate_error *error);

/* As whylate_explain(). */
struct whylate_explainer *wly_explain(struct whylate_reader *reader,
                                      const struct whylate_explain_options *options,
                                      const struct wly_drive *drive, struct whylate_error *error);

/* An explainer of packed tallies alone, one after another, with the reader's names. */
struct whylate_explainer *wly_explain_tallies(struct whylate_reader *reader,
                                              struct wly_pack *tallies,
                                              struct whylate_error *error);

/* A stage that comes after its receiver is done may be no "send returned", but a reply that
 * was late. Returns whether the percentile `fraction` would then break the budget. */
bool wly_explainer_senders_exceed(const struct whylate_explainer *explainer, double fraction,
                                  uint64_t budget_ns);

/* The incomplete messages that break a budget: those that were open for longer when the input
 * ended, and those that lack a beginning which neither the input's start nor a loss explains. */
uint64_t wly_explainer_overdue(const struct whylate_explainer *explainer, uint64_t budget_ns);

/* live.c */
void wly_live_feed(struct whylate_explainer *explainer, const struct whylate_batch *batch);
void wly_live_finish(struct whylate_explainer *explainer);

/* doubts.c: makes the summary's table. */
void wly_list_doubts(struct whylate_explainer *explainer);

/* Whether `check` judges this doubt by a rule of its own, as it does losses and drops. */
bool wly_doubt_has_own_check(const struct whylate_doubt *doubt);

#endif
