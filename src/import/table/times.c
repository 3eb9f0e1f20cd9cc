/* Which columns are times.
 *
 * The likeliest column is the anchor. Another is a time if it keeps near the anchor, row by row, as
 * stamps of one message do and lengths, counters and latencies do not. Names settle the rest.
 */
#include <fnmatch.h>
#include <math.h>

#include "base/error.h"
#include "import/table/table.h"

#define MAX_COMPARISONS 2000

/* A column beside the anchor, over the sampled rows that have both, in the anchor's unit. */
struct comparison {
    size_t pairs;
    long double anchor, value;               /* medians */
    long double size, gap;                   /* the anchor's magnitude, and the medians' distance */
    long double anchor_spread, value_spread; /* between the quartiles */
    bool keeps_pace;   /* their difference varies much less than either does */
    bool clock_is_old; /* the anchor's origin is long before the run */
    bool steps_agree, never_earlier;
};

static bool holds_values(const struct wly_column *column)
{
    return column->numbers + column->dates > column->texts;
}

static bool holds_dates(const struct wly_column *column)
{
    return column->dates > column->numbers;
}

bool wly_column_counts_rows(const struct wly_column *column)
{
    return column->numbers > 1 && column->unit_steps + 1 == column->numbers &&
           !(column->clues & WLY_CLUE_FRACTION);
}

static bool is_in_order(const struct wly_column *column)
{
    uint64_t steps = column->rises + column->falls;
    return steps > 0 && WLY_MAX(column->rises, column->falls) * 4 >= steps * 3;
}

static int compare_values(const void *a, const void *b)
{
    return WLY_COMPARE(*(const long double *)a, *(const long double *)b);
}

static long double quantile(long double *values, size_t count, size_t quarters)
{
    qsort(values, count, sizeof *values, compare_values);
    return count ? values[(count * quarters - (quarters == 3)) / 4] : 0;
}

/* A quartile of the positive values. */
static long double quartile(const struct wly_column *column, size_t quarters)
{
    long double *values = wly_allocate(column->samples.count, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < column->samples.count; i++) {
        if (column->samples.items[i].value > 0) {
            values[count++] = column->samples.items[i].value;
        }
    }
    long double value = quantile(values, count, quarters);
    free(values);
    return value;
}

/* The unit in which the column would be a time between the years 2001 and 2039. */
int wly_column_epoch_power(const struct wly_column *column)
{
    long double value = quartile(column, 1);
    int stated = wly_column_stated_power(column);
    if (value < 1e9L || quartile(column, 3) > 1.02L * value) {
        return WLY_NO_UNIT; /* the second is a run of years, or rather a clock that began with it */
    }
    for (int power = 9; power >= 0; power -= 3) {
        if (value >= 1e9L && value < 2.2e9L) {
            return stated == WLY_NO_UNIT || stated == power ? power : WLY_NO_UNIT;
        }
        value /= 1000;
    }
    return WLY_NO_UNIT;
}

int wly_column_stated_power(const struct wly_column *column)
{
    return holds_dates(column) || (column->clues & WLY_CLUE_OWN_UNIT) ? 0
                                                                      : column->hints.unit_power;
}

static int evident_power(const struct wly_column *column)
{
    return wly_column_stated_power(column) != WLY_NO_UNIT ? wly_column_stated_power(column)
                                                          : wly_column_epoch_power(column);
}

static bool is_named_as_time(const struct wly_column *column)
{
    return column->hints.is_time || wly_column_stated_power(column) != WLY_NO_UNIT;
}

static bool could_be_time(const struct wly_table *table, const struct wly_column *column)
{
    if (!holds_values(column) || column == table->id || column == table->stage_name ||
        column->hints.is_plan) {
        return false;
    }
    if (holds_dates(column)) {
        /* Beside finer times, a bare date usually just says which day it was. */
        return (column->clues & WLY_CLUE_TIME_OF_DAY) || column->hints.is_time ||
               !(table->clues & WLY_CLUE_TIME_OF_DAY);
    }
    /* "frame" and "packet" may be stages as well as ids. */
    bool is_id =
        column->hints.id_rank && (column->hints.id_rank != 3 ||
                                  (column->most < 1e8 && !(column->clues & WLY_CLUE_FRACTION)));
    return !column->hints.is_quantity && !is_id && !(column->clues & WLY_CLUE_HUGE) &&
           (is_named_as_time(column) || column->most > 1e8 || column->numbers < 3 ||
            !wly_column_counts_rows(column));
}

static struct comparison compare(const struct wly_column *anchor, const struct wly_column *column)
{
    int anchor_power = evident_power(anchor);
    int power = evident_power(column);
    bool both_known = anchor_power != WLY_NO_UNIT && power != WLY_NO_UNIT;
    long double scale = both_known ? powl(10, power - anchor_power) : 1;

    size_t room = column->samples.count;
    long double *anchors = wly_allocate(3 * room, sizeof *anchors);
    long double *values = anchors + room;
    long double *gaps = values + room;
    struct comparison result = {.never_earlier = true};
    size_t count = 0;
    size_t agreeing = 0;
    const struct wly_sample *other = anchor->samples.items;
    const struct wly_sample *end = other + anchor->samples.count;
    for (size_t i = 0; i < room; i++) {
        const struct wly_sample *sample = &column->samples.items[i];
        while (other < end && other->row < sample->row) {
            other++;
        }
        bool means_never =
            sample->value <= 0 && column->most > 0 && other < end && other->value > 0;
        if (other == end || other->row != sample->row || means_never ||
            !isfinite(sample->value * scale - other->value)) {
            continue;
        }
        anchors[count] = other->value;
        values[count] = sample->value * scale;
        gaps[count] = values[count] - anchors[count];
        result.never_earlier &= gaps[count] >= 0;
        agreeing += count &&
                    (values[count] - values[count - 1]) * (anchors[count] - anchors[count - 1]) > 0;
        count++;
    }
    result.pairs = count;
    result.steps_agree = count > 1 && agreeing * 10 >= (count - 1) * 9;
    result.anchor = quantile(anchors, count, 2);
    result.value = quantile(values, count, 2);
    result.anchor_spread = quantile(anchors, count, 3) - quantile(anchors, count, 1);
    result.value_spread = quantile(values, count, 3) - quantile(values, count, 1);
    long double gap_spread = quantile(gaps, count, 3) - quantile(gaps, count, 1);
    if (!count) {
        result.anchor = quartile(anchor, 2);
        result.value = quartile(column, 2) * scale;
    }
    result.size = fabsl(result.anchor);
    result.gap = fabsl(result.value - result.anchor);
    result.keeps_pace =
        count >= 3 && gap_spread < fminl(result.anchor_spread, result.value_spread) / 2;
    result.clock_is_old = result.size > 1e4L && result.size > 20 * result.anchor_spread;
    free(anchors);
    return result;
}

static bool is_absolute(const struct wly_column *column)
{
    return holds_dates(column) ? !(column->clues & WLY_CLUE_NO_DATE)
                               : wly_column_epoch_power(column) != WLY_NO_UNIT;
}

static bool goes_with(const struct wly_table *table, const struct wly_column *anchor,
                      const struct wly_column *column)
{
    if (holds_dates(column) && !holds_dates(anchor) && !(column->clues & WLY_CLUE_TIME_OF_DAY)) {
        return false;
    }
    if (holds_dates(anchor) && holds_dates(column)) {
        return is_absolute(anchor) == is_absolute(column);
    }
    struct comparison seen = compare(anchor, column);
    bool is_named = is_named_as_time(column) && !column->hints.is_duration;
    if (seen.clock_is_old &&
        seen.gap < seen.size / (is_named && !is_absolute(anchor) ? 10 : 1000)) {
        return true;
    }
    if (is_absolute(anchor) != is_absolute(column) || (is_absolute(anchor) && seen.size > 1e15L)) {
        if (is_named && seen.keeps_pace) {
            wly_source_warn(table->source,
                            "\"%s\" seems to be on another clock than \"%s\", and is "
                            "not a stage; choose with --time-columns",
                            column->name, anchor->name);
        }
        return false;
    }
    if (column->hints.is_duration) {
        return false;
    }
    if (seen.keeps_pace) {
        return is_named || seen.gap < fminl(seen.size, seen.value) + 20 * seen.anchor_spread;
    }
    if (is_named) {
        /* A duration with a time's name is small beside the anchor, and does not grow with it. */
        bool stands_still = seen.pairs > 4 && seen.value_spread < seen.anchor_spread / 10;
        return seen.value >= seen.anchor / 2 || (!stands_still && !seen.clock_is_old);
    }
    /* Without a name or a common pace, as behind a growing backlog or in a very short table. */
    bool varies = column->least < column->most || table->row_count == 1;
    bool grows_alike = seen.steps_agree && seen.value_spread < 20 * seen.anchor_spread;
    return seen.never_earlier && varies && !is_named_as_time(anchor) && !seen.clock_is_old &&
           (grows_alike || table->row_count < 8 || anchor->most == 0);
}

/* Whether any other column keeps near this one. Each comparison spends from `budget`. */
static bool has_companion(const struct wly_table *table, const struct wly_column *column,
                          int *budget)
{
    for (size_t i = 1; i<table->columns.count && * budget> 0; i++) {
        const struct wly_column *other =
            &table->columns.items[(column->number + i) % table->columns.count];
        if (!could_be_time(table, other) || other->hints.is_duration) {
            continue;
        }
        --*budget;
        struct comparison seen = compare(column, other);
        if (seen.keeps_pace || (seen.clock_is_old && seen.gap < seen.size / 1000)) {
            return true;
        }
    }
    return false;
}

/* At most `to_beat` if it cannot beat that. */
static int rank_as_anchor(const struct wly_table *table, const struct wly_column *column,
                          int to_beat, int *budget)
{
    if (!could_be_time(table, column) || (column->hints.is_duration && !is_absolute(column))) {
        return -1;
    }
    bool is_named = is_named_as_time(column);
    bool advances = is_in_order(column) && !wly_column_counts_rows(column);
    bool is_full = (column->numbers + column->dates) * 2 > table->row_count;
    /* An address or a counter may lie among epoch times by chance, so that alone is not enough. */
    int clock = 4 * (holds_dates(column) ? (column->clues & WLY_CLUE_TIME_OF_DAY) != 0
                                         : is_absolute(column));
    int rank = 3 * is_named + 2 * advances + 2 * is_full;
    if (rank + clock + 3 > to_beat && has_companion(table, column, budget)) {
        return rank + clock + 3;
    }
    return rank + (is_named || advances || table->row_count < 3 ? clock : clock / 4);
}

static struct wly_column *find_anchor(struct wly_table *table)
{
    struct wly_column *anchor = NULL;
    int best = -1;
    int budget = MAX_COMPARISONS;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        /* Of equals, a clock beats a duration, which is far smaller. */
        int to_beat = best - (anchor && column->least > 1000 * fmax(anchor->most, 1000) &&
                              evident_power(column) == evident_power(anchor));
        int rank = rank_as_anchor(table, column, to_beat, &budget);
        if (rank > to_beat && rank >= 0) {
            anchor = column;
            best = rank;
        }
    }
    return anchor;
}

static void add_stage(struct wly_table *table, struct wly_column *column)
{
    if (!column->is_time) {
        column->is_time = true;
        WLY_APPEND(&table->stages)->time = column;
    }
}

static int take_named_column(struct wly_table *table, const char *name, struct whylate_error *error)
{
    bool matched = false;
    for (size_t i = 0; strpbrk(name, "*?") && i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (fnmatch(name, column->name, FNM_CASEFOLD) == 0 && holds_values(column)) {
            add_stage(table, column);
            matched = true;
        }
    }
    struct wly_column *column =
        matched ? NULL : wly_table_column(table, "time-columns", name, error);
    if (column && !column->numbers && !column->dates) {
        return wly_fail(error,
                        "%s: column \"%s\" holds no numbers or dates; leave it out of "
                        "--time-columns",
                        table->path, column->name);
    }
    if (column) {
        add_stage(table, column);
    }
    return matched || column ? 0 : -1;
}

static int take_named_columns(struct wly_table *table, const char *list,
                              struct whylate_error *error)
{
    char *copy = wly_copy_text(list);
    char *rest = copy;
    int status = 0;
    for (char *name; status == 0 && (name = strsep(&rest, ","));) {
        status = take_named_column(table, name + strspn(name, " "), error);
    }
    free(copy);
    return status;
}

/* Times advance from row to row, or keep together within a row, or count from a first stage at 0.
 */
static bool may_be_durations(const struct wly_table *table, const struct wly_column *anchor)
{
    for (size_t i = 0; i < table->stages.count; i++) {
        const struct wly_column *column = table->stages.items[i].time;
        if (column->most == 0 || is_absolute(column) || holds_dates(column)) {
            return false;
        }
    }
    int budget = MAX_COMPARISONS;
    return table->stages.count > 1 && table->row_count > 3 && anchor->rises && anchor->falls &&
           !has_companion(table, anchor, &budget);
}

int wly_table_find_times(struct wly_table *table, struct whylate_error *error)
{
    const char *given = wly_source_setting(table->source, "time-columns");
    if (given || table->own_columns) {
        return take_named_columns(table, given ? given : "time_ns", error);
    }
    struct wly_column *anchor = find_anchor(table);
    if (!anchor) {
        return wly_table_fail(table, "no column looks like a time",
                              "name the times with --time-columns A,B", error);
    }
    add_stage(table, anchor);
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (column != anchor && could_be_time(table, column) && goes_with(table, anchor, column)) {
            add_stage(table, column);
        }
    }
    if (may_be_durations(table, anchor)) {
        wly_source_warn(
            table->source,
            "\"%s\" and the columns like it are read as points in time, but look like durations; "
            "if they are, save their running sums, and if not, confirm them with --time-columns",
            anchor->name);
    }
    return 0;
}
