/* What the surveyed values of a column show, alone and beside others. */
#ifndef WLY_IMPORT_TABLE_MEASURE_H
#define WLY_IMPORT_TABLE_MEASURE_H

#include "import/table/table.h"

#define WLY_FEWEST_SURE_ROWS 9 /* fewer may advance by chance */

static inline uint64_t wly_column_filled(const struct wly_column *column)
{
    return column->numbers + column->dates + column->texts;
}

static inline bool wly_column_holds_values(const struct wly_column *column)
{
    return column->numbers + column->dates > column->texts;
}

static inline bool wly_column_holds_dates(const struct wly_column *column)
{
    return column->dates > column->numbers;
}

static inline bool wly_column_means(const struct wly_column *column, enum wly_meaning meaning)
{
    return column->hints.meaning == meaning;
}

static inline bool wly_column_is_plainly(const struct wly_column *column, enum wly_meaning meaning)
{
    return column->hints.meaning == meaning && column->hints.is_plain;
}

static inline bool wly_column_varies(const struct wly_column *column)
{
    return column->least < column->most || column->distinct.texts.count + (column->numbers > 0) > 1;
}

bool wly_column_counts_rows(const struct wly_column *column);
/* Three steps in four go the same way. */
bool wly_column_advances(const struct wly_column *column);
/* Steps go either way, as where rows are written when they end, but each value is above those that
 * are many rows before it. */
bool wly_column_drifts(const struct wly_column *column);
/* As durations do: its numbers neither advance nor repeat, and do not fill a range as ids would. */
bool wly_column_scatters(const struct wly_column *column);
/* Labels repeat: it has several values, and each comes three times or more on average. */
bool wly_column_may_be_label(const struct wly_column *column);
/* Its zero is long before the run, as that of a clock is. */
bool wly_column_is_far_from_zero(const struct wly_column *column);
/* The median of the positive samples, or 0. */
long double wly_column_typical(const struct wly_column *column);
/* The share of the first cells that differ from all before them; with `other`, of such pairs. */
double wly_column_variety(const struct wly_column *column, const struct wly_column *other);

/* The unit that its name or cells state, and the one in which it is a time between the years 2001
 * and 2039; or WLY_NO_UNIT. */
int wly_column_stated_power(const struct wly_column *column);
int wly_column_epoch_power(const struct wly_column *column);
/* How many of the stated unit its own is: 60 for minutes, 100 for "100ns", and mostly 1. */
double wly_column_stated_multiple(const struct wly_column *column);
/* The length of the stated unit, or else of the epoch's; or NaN. */
long double wly_column_evident_ns(const struct wly_column *column);
/* Whole seconds since 1970 also need a name: 1.5 GB of memory looks the same. */
bool wly_column_is_surely_date(const struct wly_column *column);
/* It has a unit, or the name of a time or a duration. */
bool wly_column_is_timed(const struct wly_column *column);

/* The worth of the last digit that it uses; in nanoseconds, as for dates, up to a second. */
long double wly_column_last_digit(const struct wly_column *column);

/* Once its unit is settled. */
long double wly_column_unit_ns(const struct wly_column *column);

/* Sorts the values. */
long double wly_quartile(long double *values, size_t count, size_t quarters);

/* A column, times a scale, beside another, over the sampled rows that have both. */
struct wly_comparison {
    size_t rows;
    long double size;                 /* of the other's median */
    long double gap;                  /* the median of how much later the column is */
    long double gap_spread;           /* between the quartiles */
    long double spread, other_spread; /* of the two themselves */
    bool is_never_earlier, is_never_later;
    bool steps_agree;  /* nine in ten */
    bool varies_along; /* more steps agree than would by chance */
};

struct wly_comparison wly_compare(const struct wly_column *column, long double scale,
                                  const struct wly_column *other);

/* Their difference varies `times` less than either does. */
static inline bool wly_keeps_pace(struct wly_comparison seen, int times)
{
    return seen.rows >= 3 && seen.gap_spread * times < WLY_MIN(seen.spread, seen.other_spread);
}

/* The power of ten, if any, by which `column` keeps pace with `other`. */
bool wly_find_pace(const struct wly_column *column, const struct wly_column *other, int *power);

/* The constant by which the distance between two times gives `duration` in each row, or 0. */
long double wly_difference_ratio(const struct wly_column *a, const struct wly_column *b,
                                 const struct wly_column *duration);

/* The same for the step to a later row, or below 0 for that from an earlier one. Only a power of
 * ten will do. */
long double wly_step_ratio(const struct wly_column *time, const struct wly_column *duration);

/* pace.c. How many of the row's time's units one of `duration` is, by the order of the rows or the
 * pace of their writers; or 0. Only a power of 1,000 will do. */
long double wly_pace_ratio(const struct wly_table *table, const struct wly_column *duration);

#endif
