/* What happened over time, in a bounded number of columns that widen as the input goes on. */
#ifndef WLY_PRESENT_DRAW_SERIES_H
#define WLY_PRESENT_DRAW_SERIES_H

#include <whylate/histogram.h>

#define WLY_SERIES_COLUMNS 512

enum wly_trouble {
    WLY_TROUBLE_DROPPED,
    WLY_TROUBLE_INCOMPLETE,
    WLY_TROUBLE_FLAGGED,
    WLY_TROUBLE_LOSS,
    WLY_TROUBLE_COUNT
};

struct wly_column {
    struct whylate_histogram *totals; /* of complete journeys; NULL if there is none */
    unsigned troubles;                /* a bit for each that occurred */
};

/* All zero is an empty series. Column `key` holds the times whose `time_ns >> shift` is `key`. */
struct wly_series {
    bool is_used;
    unsigned shift;
    uint64_t first_ns, last_ns;
    struct wly_column columns[WLY_SERIES_COLUMNS]; /* by key, modulo their number */
};

/* The column of a time, after making room for it. Times may come in any order. */
struct wly_column *wly_series_at(struct wly_series *series, uint64_t time_ns);

/* Notes a trouble in every column from one time to another. */
void wly_series_mark(struct wly_series *series, uint64_t first_ns, uint64_t last_ns,
                     enum wly_trouble trouble);

size_t wly_series_length(const struct wly_series *series);

/* The columns in order of time, each with the first and last nanosecond that it covers. */
const struct wly_column *wly_series_column(const struct wly_series *series, size_t index,
                                           uint64_t *first_ns, uint64_t *last_ns);

void wly_series_free(struct wly_series *series);

#endif
