/* Which columns are times.
 *
 * Times keep pace with the rows and with one another. So the plainest time is taken as the lead,
 * and the columns on its clock are the stages. A name only rules a column out, or speaks for it
 * where the values cannot: in a few rows, or behind a backlog.
 */
#include <math.h>

#include "import/table/measure.h"

#define FEW_ROWS 4        /* fewer show no pace */
#define MAX_NEIGHBOURS 24 /* a column is held against this many others, to keep the cost linear */
#define MAX_OTHER_CLOCKS 8

enum evidence {
    NO_EVIDENCE,
    LACK_OF_CHOICE, /* too few rows to tell */
    NAME_ALONE,
    PACE_ALONE,
    NAME_AND_PACE,
    CALENDAR
};

static bool is_named(const struct wly_column *column)
{
    return wly_column_means(column, WLY_MEANS_TIME) || column->hints.counted ||
           wly_column_stated_power(column) != WLY_NO_UNIT;
}

static bool is_absolute(const struct wly_column *column)
{
    return wly_column_holds_dates(column) ? !(column->clues & WLY_CLUE_NO_DATE)
                                          : wly_column_epoch_power(column) != WLY_NO_UNIT;
}

static bool is_total(const struct wly_column *column)
{
    return wly_column_means(column, WLY_MEANS_TOTAL) && wly_column_holds_values(column);
}

static bool has_total(const struct wly_table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        if (is_total(&table->columns.items[i])) {
            return true;
        }
    }
    return false;
}

/* One that does not only rise, as all do in a table that is sorted by its total. */
static bool has_duration_but(const struct wly_table *table, const struct wly_column *column)
{
    for (size_t i = 0; i < WLY_MIN(table->columns.count, WLY_MAX_TIME_COLUMNS); i++) {
        const struct wly_column *other = &table->columns.items[i];
        if (other != column && other->falls && other->rises < 3 * other->falls &&
            wly_column_may_be_duration(other)) {
            return true;
        }
    }
    return false;
}

static bool could_be_time(const struct wly_table *table, const struct wly_column *column)
{
    if (!wly_column_holds_values(column) || column->part != WLY_PART_FIELD || column == table->id ||
        column == table->stage_name || (column->clues & WLY_CLUE_HUGE) ||
        wly_column_means(column, WLY_MEANS_QUANTITY)) {
        return false;
    }
    if (wly_column_holds_dates(column) && wly_column_may_be_duration(column)) {
        return false;
    }
    if (wly_column_holds_dates(column)) {
        /* Beside finer times, a bare date usually just says which day it was. */
        return (column->clues & WLY_CLUE_TIME_OF_DAY) || !(table->clues & WLY_CLUE_TIME_OF_DAY) ||
               wly_column_means(column, WLY_MEANS_TIME);
    }
    switch (column->hints.meaning) {
    case WLY_MEANS_NOTHING:
    case WLY_MEANS_TIME:
        return is_named(column) || column->most > 1e8 || column->numbers < 3 ||
               !wly_column_counts_rows(column);
    case WLY_MEANS_TOTAL: /* "request_time" may be when it came, and "elapsed" the run's clock */
        return is_absolute(column) ||
               (wly_name_has_word(column->name, "elapsed time") && !column->falls &&
                column->rises >= FEW_ROWS && has_duration_but(table, column));
    case WLY_MEANS_MESSAGE: /* "request" beside "response" */
        return !wly_name_has_word(column->name, WLY_ID_WORDS) &&
               ((column->clues & WLY_CLUE_FRACTION) ||
                (is_absolute(column) && !wly_column_counts_rows(column)));
    default:
        return false;
    }
}

static struct wly_comparison compare(const struct wly_column *column, const struct wly_column *lead)
{
    int power = wly_column_evident_power(column);
    int lead_power = wly_column_evident_power(lead);
    bool both_known = power != WLY_NO_UNIT && lead_power != WLY_NO_UNIT;
    return wly_compare(column,
                       both_known
                           ? powl(10, power - lead_power) * wly_column_stated_multiple(column) /
                                 wly_column_stated_multiple(lead)
                           : 1,
                       lead);
}

/* The nth of the columns that follow `column`, round the end of the row; or NULL. */
static const struct wly_column *neighbour(const struct wly_table *table,
                                          const struct wly_column *column, size_t nth)
{
    return nth < WLY_MIN(table->columns.count, MAX_NEIGHBOURS)
               ? &table->columns.items[(column->number + nth) % table->columns.count]
               : NULL;
}

static bool is_named_duration(const struct wly_column *column)
{
    return wly_column_means(column, WLY_MEANS_TOTAL) ||
           wly_column_means(column, WLY_MEANS_DURATION);
}

static bool differ_by_a_duration(const struct wly_table *table, const struct wly_column *a,
                                 const struct wly_column *b)
{
    const struct wly_column *other;
    for (size_t nth = 1; (other = neighbour(table, b, nth)); nth++) {
        bool may_be = is_named_duration(other) || (wly_column_means(other, WLY_MEANS_NOTHING) &&
                                                   wly_column_means(b, WLY_MEANS_TIME) &&
                                                   !wly_keeps_pace(compare(other, a), 2));
        if (other != a && other->numbers && may_be && wly_difference_ratio(a, b, other) > 0) {
            return true;
        }
    }
    return false;
}

static bool follows_a_duration(const struct wly_table *table, const struct wly_column *column)
{
    const struct wly_column *other;
    for (size_t nth = 1; (other = neighbour(table, column, nth)); nth++) {
        if (is_named_duration(other) && wly_keeps_pace(compare(column, other), 2)) {
            return true;
        }
    }
    return false;
}

/* Behind a growing backlog, or in a few rows, a later time need not keep pace. It is still on one
 * side of the lead in every row. */
static bool is_lagging_time(const struct wly_table *table, const struct wly_column *column,
                            const struct wly_column *lead, struct wly_comparison seen)
{
    bool units_agree = (wly_column_stated_power(column) == WLY_NO_UNIT) ==
                       (wly_column_stated_power(lead) == WLY_NO_UNIT);
    if (is_named(column) && (table->row_count < FEW_ROWS || seen.rows < 3)) {
        return !wly_column_is_far_from_zero(lead) || seen.gap > -seen.size / 2;
    }
    if (is_named(column) && units_agree) {
        bool moves = wly_column_advances(column) || seen.spread > seen.other_spread / 2;
        return (seen.is_never_earlier && (moves || wly_column_means(column, WLY_MEANS_TIME))) ||
               (seen.is_never_later && seen.steps_agree && column->hints.is_start);
    }
    bool varies = column->least < column->most || table->row_count == 1;
    bool grows_alike = seen.steps_agree && seen.spread < 20 * seen.other_spread;
    return seen.is_never_earlier && varies && units_agree && !follows_a_duration(table, column) &&
           (grows_alike || (!is_named(lead) && table->row_count < FEW_ROWS));
}

static bool shares_clock(const struct wly_table *table, const struct wly_column *column,
                         const struct wly_column *lead)
{
    if (wly_column_holds_dates(column) && wly_column_holds_dates(lead)) {
        return is_absolute(column) == is_absolute(lead);
    }
    if (wly_column_holds_dates(column) && !(column->clues & WLY_CLUE_TIME_OF_DAY)) {
        return false;
    }
    struct wly_comparison seen = compare(column, lead);
    long double gap = fabsl(seen.gap);
    bool keeps_pace = wly_keeps_pace(seen, 2);
    bool is_far = wly_column_is_far_from_zero(lead);
    if (is_absolute(lead)) {
        return gap < seen.size / (is_named(column) || keeps_pace ? 100 : 1000);
    }
    if (is_far && gap < seen.size / (is_named(column) ? 10 : 1000)) {
        return true;
    }
    if (is_absolute(column) || !column->hints.counted != !lead->hints.counted) {
        return keeps_pace && gap < seen.size;
    }
    if (keeps_pace) {
        return is_named(column) || gap < seen.size + 20 * seen.other_spread;
    }
    return differ_by_a_duration(table, lead, column) || is_lagging_time(table, column, lead, seen);
}

/* Durations may rise and fall together too, but not this closely. */
static bool has_companion(const struct wly_table *table, const struct wly_column *column)
{
    bool is_far = wly_column_is_far_from_zero(column);
    const struct wly_column *other;
    for (size_t nth = 1; (other = neighbour(table, column, nth)); nth++) {
        if (!could_be_time(table, other)) {
            continue;
        }
        struct wly_comparison seen = compare(other, column);
        bool is_copy = seen.is_never_earlier && seen.is_never_later;
        if ((wly_keeps_pace(seen, 10) && !is_copy) ||
            (is_far && fabsl(seen.gap) < seen.size / 1000) ||
            (column->hints.is_start && other->hints.is_end && seen.is_never_earlier)) {
            return true;
        }
    }
    return false;
}

/* What never exceeds its row's total counts from the row's start, and is on no clock of the run. */
static bool lies_within_total(const struct wly_table *table, const struct wly_column *column)
{
    const struct wly_column *other;
    for (size_t nth = 1; (other = neighbour(table, column, nth)); nth++) {
        if (is_total(other) && compare(column, other).is_never_later) {
            return true;
        }
    }
    return false;
}

static enum evidence evidence_for(const struct wly_table *table, const struct wly_column *column)
{
    bool is_short = table->row_count < FEW_ROWS;
    if (wly_column_holds_dates(column)) {
        return column->clues & WLY_CLUE_TIME_OF_DAY ? CALENDAR : PACE_ALONE;
    }
    bool has_pace = (wly_column_advances(column) && !is_short) || wly_column_drifts(column) ||
                    (has_companion(table, column) && !lies_within_total(table, column));
    /* An address or a counter may lie among epoch times by chance, so that alone is not enough. */
    if (is_absolute(column) && (has_pace || is_named(column) || is_short)) {
        return CALENDAR;
    }
    if (has_pace && is_named(column)) {
        return NAME_AND_PACE;
    }
    /* A setting that is stepped up now and then, or a measure that follows another, is no clock. */
    if (has_pace && wly_column_variety(column, NULL) > 0.1 &&
        (wly_column_is_far_from_zero(column) ||
         (wly_column_advances(column) && column->most > 1))) {
        return PACE_ALONE;
    }
    bool is_called_time = wly_column_means(column, WLY_MEANS_TIME);
    if (has_total(table)) {
        /* Beside "latency", "db_time" is a part of it, and "start" is not. */
        return ((column->hints.is_start || column->hints.is_end) &&
                (is_short || column->most == 0 || !lies_within_total(table, column))) ||
                       (is_called_time && (is_short || wly_column_is_far_from_zero(column)))
                   ? NAME_ALONE
                   : NO_EVIDENCE;
    }
    bool is_origin = column->least == 0 && column->most == 0;
    bool has_stages = table->stage_name || wly_source_options(table->source)->more_path_count;
    for (size_t i = 0; i < table->columns.count; i++) {
        has_stages |= wly_column_means(&table->columns.items[i], WLY_MEANS_STAGE);
    }
    if (is_named(column) && (is_short || is_origin || (is_called_time && has_stages) ||
                             (is_called_time && wly_column_is_far_from_zero(column)))) {
        return NAME_ALONE;
    }
    return is_short ? LACK_OF_CHOICE : NO_EVIDENCE;
}

/* Of equals the first, unless it is often empty. */
static struct wly_column *find_lead(struct wly_table *table)
{
    struct wly_column *lead = NULL;
    enum evidence best = NO_EVIDENCE;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        bool is_fuller = lead && wly_column_filled(column) > 2 * wly_column_filled(lead);
        if (!could_be_time(table, column) || (best == CALENDAR && !is_fuller)) {
            continue;
        }
        enum evidence evidence = evidence_for(table, column);
        if (evidence > best || (evidence == best && is_fuller)) {
            lead = column;
            best = evidence;
        }
    }
    return lead;
}

/* A date beside the same time as a number, perhaps in another zone or cut to whole seconds. */
static bool repeats_lead(const struct wly_column *column, const struct wly_column *lead)
{
    if (wly_column_holds_dates(column) == wly_column_holds_dates(lead) || !is_absolute(column) ||
        !is_absolute(lead)) {
        return false;
    }
    const struct wly_column *date = wly_column_holds_dates(lead) ? lead : column;
    struct wly_comparison seen = compare(date == lead ? column : lead, date);
    long double off_ns = fabsl(remainderl(seen.gap, 900e9L)); /* zones are whole quarter hours */
    bool is_coarse = fmodl(wly_column_typical(date), 1e9L) == 0;
    return off_ns + seen.gap_spread < (is_coarse ? 2e9L : 1e3L);
}

static void take_clock(struct wly_table *table, struct wly_column *lead)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (column == lead || (could_be_time(table, column) && !repeats_lead(column, lead) &&
                               shares_clock(table, column, lead))) {
            wly_table_give_part(table, column, WLY_PART_TIME);
        }
    }
}

static void drop_clock(struct wly_table *table)
{
    for (; table->times.count; table->times.count--) {
        table->times.items[table->times.count - 1]->part = WLY_PART_FIELD;
    }
}

static bool is_on_other_clock(const struct wly_table *table, const struct wly_column *column,
                              const struct wly_column *lead)
{
    int power;
    return could_be_time(table, column) && !repeats_lead(column, lead) &&
           ((is_named(column) && wly_column_advances(column) &&
             wly_column_is_far_from_zero(column)) ||
            ((is_named(column) || wly_column_is_far_from_zero(column)) &&
             wly_find_pace(column, lead, &power)));
}

/* As where a wall clock stands beside monotonic times: the clock with most stages is taken. */
static void prefer_richer_clock(struct wly_table *table, struct wly_column *lead)
{
    size_t tried = 0;
    for (size_t i = 0; i < table->columns.count && tried < MAX_OTHER_CLOCKS; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (column == table->other_clock || !is_on_other_clock(table, column, lead)) {
            continue;
        }
        tried++;
        size_t before = table->times.count;
        drop_clock(table);
        take_clock(table, column);
        if (table->times.count > before) {
            table->other_clock = lead;
            lead = column;
        } else {
            table->other_clock = table->other_clock ? table->other_clock : column;
            drop_clock(table);
            take_clock(table, lead);
        }
    }
}

int wly_table_find_times(struct wly_table *table, struct whylate_error *error)
{
    int given = wly_table_take_list(table, "time-columns", WLY_PART_TIME, error);
    if (given) {
        return WLY_MIN(given, 0);
    }
    if (table->own_columns) {
        wly_table_give_part(table, wly_table_column(table, "", "time_ns", error), WLY_PART_TIME);
        return 0;
    }
    struct wly_column *lead = find_lead(table);
    if (lead) {
        take_clock(table, lead);
        prefer_richer_clock(table, lead);
    }
    return 0;
}
