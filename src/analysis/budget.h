/* Budgets: limits on a percentile or the maximum of the total, or of one hop. */
#ifndef WLY_ANALYSIS_BUDGET_H
#define WLY_ANALYSIS_BUDGET_H

#include <whylate/explain.h>

struct wly_budget {
    char *from, *to; /* NULL for the total; free them */
    double fraction; /* 1 for the maximum */
    uint64_t limit_ns;
};

/* "p99=2ms", "max=1s" or "enqueue..dequeue:p99.9=100us". */
int wly_budget_parse(const char *text, struct wly_budget *budget, struct whylate_error *error);

/* What was measured against it. A hop that comes several times in a journey counts at its worst.
 * Fails if no complete journey takes the hop. */
int wly_budget_measure(const struct wly_budget *budget, const struct whylate_summary *summary,
                       uint64_t *ns, struct whylate_error *error);

#endif
