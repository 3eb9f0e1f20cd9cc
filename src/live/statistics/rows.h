/* A statistic's values as rows, which every format then spells in its own way. */
#ifndef WLY_LIVE_STATISTICS_ROWS_H
#define WLY_LIVE_STATISTICS_ROWS_H

#include "live/statistics/statistic.h"

struct wly_figure {
    bool is_real;
    __int128 whole;
    double real;
};

struct wly_row {
    const char *key; /* NULL for a scalar, and for a vector's total */
    char part[64];   /* of a distribution, such as "mean" or "8-15"; otherwise "" */
    bool is_bucket;
    struct wly_figure value;
    double share, cumulative_share; /* NaN where there is none */
};

struct wly_rows {
    WLY_ARRAY(struct wly_row) list;
};

/* Replaces the rows: keys in order, then the total. */
void wly_rows_of(struct wly_rows *rows, const struct wly_statistic *statistic,
                 const struct wly_span *span);

/* Of anything but a distribution or a formula. `key` is as for wly_statistic_tally(). */
long double wly_statistic_value(const struct wly_statistic *statistic, const char *key,
                                const struct wly_span *span);

struct wly_figure_text {
    char text[48];
};

/* With all the digits that it has. */
struct wly_figure_text wly_figure_text(struct wly_figure figure);

#endif
