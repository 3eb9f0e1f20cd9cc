/* Findings as sentences, for the terminal and the report page alike. The caller frees each text,
 * which holds names from the trace as they are. */
#ifndef WLY_PRESENT_WORDING_H
#define WLY_PRESENT_WORDING_H

#include <whylate/explain.h>

struct wly_analysis {
    struct whylate_reader *reader;
    struct whylate_explainer *explainer;
    const struct whylate_summary *summary;
};

/* "message 217 took 134 ms; typical is 18.9 ms" */
char *wly_word_journey(const struct wly_analysis *analysis, const struct whylate_journey *journey);

/* "Late between enqueue and dequeue: it waited ...". For a dropped journey, first what filled
 * its life. NULL if there is nothing to tell, as for a single record. */
char *wly_word_verdict(const struct wly_analysis *analysis, const struct whylate_journey *journey);

/* "83 messages were late (over 2 ms) in 3 incidents", or two sentences if none was. */
char *wly_word_lateness(const struct whylate_summary *summary);

/* "83 late messages: one 82 ms preemption of sender ..." */
char *wly_word_incident(const struct wly_analysis *analysis,
                        const struct whylate_incident *incident);

/* `before`, and then "a or b or others", of a summary's first or end stages. Empty without any. */
char *wly_word_stages(const char *before, const char *const *names);

char *wly_word_finding(const struct whylate_finding *finding);
char *wly_word_outcome(const struct wly_analysis *analysis, const struct whylate_outcome *outcome);

#endif
