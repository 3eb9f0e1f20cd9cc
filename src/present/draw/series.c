#include "present/draw/series.h"

#include <string.h>

#include "base/memory.h"

size_t wly_series_length(const struct wly_series *series)
{
    uint64_t span = (series->last_ns >> series->shift) - (series->first_ns >> series->shift);
    return series->is_used ? span + 1 : 0;
}

static void merge_neighbours(struct wly_series *series)
{
    struct wly_column merged[WLY_SERIES_COLUMNS] = {{0}};
    for (size_t i = 0; i < wly_series_length(series); i++) {
        uint64_t key = (series->first_ns >> series->shift) + i;
        struct wly_column *from = &series->columns[key % WLY_SERIES_COLUMNS];
        struct wly_column *into = &merged[key / 2 % WLY_SERIES_COLUMNS];
        into->troubles |= from->troubles;
        if (!into->totals) {
            into->totals = from->totals;
        } else if (from->totals) {
            whylate_histogram_merge(into->totals, from->totals);
            whylate_histogram_free(from->totals);
        }
    }
    memcpy(series->columns, merged, sizeof merged);
    series->shift++;
}

struct wly_column *wly_series_at(struct wly_series *series, uint64_t time_ns)
{
    uint64_t first_ns = series->is_used ? WLY_MIN(series->first_ns, time_ns) : time_ns;
    uint64_t last_ns = WLY_MAX(series->last_ns, time_ns);
    while ((last_ns >> series->shift) - (first_ns >> series->shift) >= WLY_SERIES_COLUMNS) {
        merge_neighbours(series);
    }
    series->is_used = true;
    series->first_ns = first_ns;
    series->last_ns = last_ns;
    return &series->columns[(time_ns >> series->shift) % WLY_SERIES_COLUMNS];
}

void wly_series_mark(struct wly_series *series, uint64_t first_ns, uint64_t last_ns,
                     enum wly_trouble trouble)
{
    wly_series_at(series, first_ns);
    wly_series_at(series, last_ns);
    uint64_t first_key = first_ns >> series->shift;
    for (uint64_t i = 0; i <= (last_ns >> series->shift) - first_key; i++) {
        series->columns[(first_key + i) % WLY_SERIES_COLUMNS].troubles |= 1U << trouble;
    }
}

const struct wly_column *wly_series_column(const struct wly_series *series, size_t index,
                                           uint64_t *first_ns, uint64_t *last_ns)
{
    uint64_t key = (series->first_ns >> series->shift) + index;
    *first_ns = key << series->shift;
    *last_ns = *first_ns + (((uint64_t)1 << series->shift) - 1);
    return &series->columns[key % WLY_SERIES_COLUMNS];
}

void wly_series_free(struct wly_series *series)
{
    for (size_t i = 0; i < WLY_SERIES_COLUMNS; i++) {
        if (series->columns[i].totals) {
            whylate_histogram_free(series->columns[i].totals);
        }
    }
}
