/* Arithmetic over other statistics, such as "100 * misses / (hits + misses)". */
#ifndef WLY_LIVE_STATISTICS_FORMULA_H
#define WLY_LIVE_STATISTICS_FORMULA_H

#include "live/statistics/statistic.h"

#define WLY_MAX_FORMULA_TERMS 1024

/* Reads the statistic's `formula`. Formulas that it names must have been read. */
int wly_formula_read(const struct wly_statistics *statistics, struct wly_statistic *statistic,
                     struct whylate_error *error);

/* `key` is NULL for a scalar, or a vector's total. A division by zero gives NaN. */
long double wly_formula_value(const struct wly_statistic *statistic, const char *key,
                              const struct wly_span *span);

#endif
