/* Budgets: limits on a percentile or the maximum of the total, or of the time between two stages.
 */
#ifndef WLY_ANALYSIS_BUDGET_H
#define WLY_ANALYSIS_BUDGET_H

#include <whylate/explain.h>

struct wly_budget {
    char *from, *to; /* NULL for the total */
    double fraction; /* 1 for the maximum */
    uint64_t limit_ns, limit_ps;
    struct whylate_histogram
        *times; /* spans between the stages; NULL until a journey has had them */
};

/* "p99=2ms", "max=1s" or "enqueue..dequeue:p99.9=100us". */
int wly_budget_parse(const char *text, struct wly_budget *budget, struct whylate_error *error);

/* A budget between two stages must be shown every journey. Each counts once, with its longest
 * stretch from the one stage to the next occurrence of the other. */
void wly_budget_add(struct wly_budget *budget, const struct whylate_reader *reader,
                    const struct whylate_journey *journey);

/* What was measured against it: `*ns` is rounded up, and `*ps` is 0 without picoseconds. Fails if
 * no complete journey has its stages. */
int wly_budget_measure(const struct wly_budget *budget, const struct whylate_summary *summary,
                       uint64_t *ns, uint64_t *ps, struct whylate_error *error);

void wly_budget_free(struct wly_budget *budget);

#endif
