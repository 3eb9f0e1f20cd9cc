/* Times that are put together: from seconds and their fraction, or from the digits of a clock. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "import/table/measure.h"

#define SECONDS_POWER 9
#define LONGEST_DURATION_S 1e5 /* more seconds are a clock's */
#define DATED_DIGITS 14        /* 20240726174559 */

static bool holds_counts(const struct wly_column *column)
{
    return column->numbers > column->texts && !column->dates && !column->negatives &&
           !(column->clues & (WLY_CLUE_FRACTION | WLY_CLUE_OWN_UNIT));
}

/* As "tv_nsec" is of "tv_sec". */
static bool is_fraction_of(const struct wly_column *fraction, const struct wly_column *seconds)
{
    int power = fraction->hints.unit_power;
    return power >= 0 && power < SECONDS_POWER && holds_counts(fraction) &&
           fraction->most < pow(10, SECONDS_POWER - power) &&
           wly_names_differ_in_unit(fraction->name, seconds->name);
}

/* 174559.2 and then 174600.1. Seconds that count on have 60 to 99 too, so a column is only taken
 * for a clock once it is seen to jump from the end of one minute to the start of the next. */
static bool holds_clock_digits(const struct wly_column *column)
{
    bool is_dated = column->least_positive > 2.0000101e13 && column->most < 2.04e13;
    if (!column->numbers || column->dates || column->negatives || column->hints.counted ||
        wly_column_stated_power(column) != WLY_NO_UNIT ||
        (!is_dated && (column->least_positive < 1e4 || column->most >= 24e4))) {
        return false;
    }
    size_t seconds_seen = 0;
    bool has_jump = false;
    long double last = NAN;
    for (size_t i = 0; i < column->samples.count; i++) {
        long double value = floorl(column->samples.items[i].value);
        if (fmodl(value, 100) >= 60 || fmodl(value, 1e4L) >= 6000 || fmodl(value, 1e6L) >= 24e4L) {
            return false;
        }
        has_jump |=
            fmodl(last, 100) >= 50 && fmodl(value, 100) < 10 && value > last && value - last < 60;
        seconds_seen += value > last;
        last = value > 0 ? value : last;
    }
    if (is_dated) {
        long double month = fmodl(floorl(last / 1e8L), 100);
        long double day = fmodl(floorl(last / 1e6L), 100);
        return month >= 1 && month <= 12 && day >= 1 && day <= 31 &&
               (has_jump || column->decimals || seconds_seen >= 8);
    }
    return has_jump && wly_column_means(column, WLY_MEANS_TIME) && wly_column_advances(column);
}

bool wly_table_find_split_times(struct wly_table *table)
{
    const struct wly_column *columns = table->columns.items;
    for (size_t i = 0; i < table->columns.count; i++) {
        if (holds_clock_digits(&columns[i])) {
            *WLY_APPEND(&table->split_times) = (struct wly_split_time){.seconds = i, .fraction = i};
        }
        bool is_wanted = columns[i].hints.unit_power == SECONDS_POWER && holds_counts(&columns[i]);
        for (size_t j = 0; is_wanted && j < table->columns.count; j++) {
            if (is_fraction_of(&columns[j], &columns[i])) {
                *WLY_APPEND(&table->split_times) = (struct wly_split_time){
                    .seconds = i,
                    .fraction = j,
                    .omits_zeros = table->is_json || columns[i].most < LONGEST_DURATION_S};
                is_wanted = false;
            }
        }
    }
    return table->split_times.count > 0;
}

static bool read_count(const struct wly_table *table, const char *text, uint64_t *count)
{
    struct wly_cell cell;
    wly_cell_read(text, table->dialect, &cell);
    __int128 whole = 0;
    bool is_count =
        cell.kind == WLY_CELL_NUMBER && wly_decimal_scale(&cell.number, 0, &whole) && whole >= 0;
    *count = (uint64_t)whole;
    return is_count;
}

static void part_clock_digits(struct wly_split_time *split, char **cell)
{
    char digits[DATED_DIGITS + 1];
    char *fraction;
    unsigned long long whole = strtoull(*cell, &fraction, 10);
    if (!whole || whole >= 100000000000000U) {
        return;
    }
    snprintf(digits, sizeof digits, "%014llu", whole);
    int used = whole < 1000000
                   ? 0
                   : sprintf(split->text, "%.4s-%.2s-%.2sT", digits, digits + 4, digits + 6);
    sprintf(split->text + used, "%.2s:%.2s:%.2s%.12s", digits + 8, digits + 10, digits + 12,
            fraction);
    *cell = split->text;
}

void wly_table_join_split_times(struct wly_table *table, struct wly_row *row)
{
    static char nothing[1];
    for (size_t i = 0; i < table->split_times.count; i++) {
        struct wly_split_time *split = &table->split_times.items[i];
        char **cells = row->cells;
        if (split->fraction == split->seconds) {
            part_clock_digits(split, &cells[split->seconds]);
            continue;
        }
        int power = table->columns.items[split->fraction].hints.unit_power;
        uint64_t seconds;
        uint64_t fraction;
        bool has_seconds = read_count(table, cells[split->seconds], &seconds);
        bool has_fraction = read_count(table, cells[split->fraction], &fraction);
        bool lacks_a_zero = split->omits_zeros && (has_seconds || has_fraction) &&
                            (!*cells[split->seconds] || !*cells[split->fraction]);
        if ((has_seconds && has_fraction) || lacks_a_zero) {
            snprintf(split->text, sizeof split->text, "%" PRIu64 "%c%0*" PRIu64 "%.*s", seconds,
                     table->dialect.decimal_comma ? ',' : '.', SECONDS_POWER - power, fraction,
                     power, "000000");
            cells[split->seconds] = split->text;
        } else if (has_seconds) {
            cells[split->seconds] = nothing; /* half a time is no time */
        }
        cells[split->fraction] = nothing;
    }
}
