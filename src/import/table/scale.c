/* From the time columns' values to a time line: order, values that mean "never", and origins. */
#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "import/table/measure.h"

static int check_clarity(const struct wly_table *table, struct whylate_error *error)
{
    const struct wly_column *column;
    double least = INFINITY;
    double most = -INFINITY;
    unsigned clues = 0;
    WLY_FOR_EACH(column, &table->times)
    {
        least = fmin(least, column->least);
        most = fmax(most, column->most);
        clues |= column->clues;
    }
    /* Within one day, either order gives the same latencies. */
    bool is_one_day = floor(least / WLY_DAY_NS) == floor(most / WLY_DAY_NS);
    for (size_t i = 0; i < table->columns.count; i++) {
        column = &table->columns.items[i];
        if (column->part != WLY_PART_TIME && column->part != WLY_PART_DURATION) {
            continue;
        }
        const char *doubt = NULL;
        if (column->clues & WLY_CLUE_EITHER_COMMA) {
            doubt = "the comma may be a decimal mark or part thousands; give --decimal-mark comma "
                    "or --decimal-mark point";
        } else if ((column->clues & WLY_CLUE_EITHER_ORDER) && !is_one_day) {
            doubt =
                "the day or the month may come first; give --date-order dmy or --date-order mdy";
        }
        if (doubt) {
            return wly_fail(error, "%s: line %" PRIu64 " has \"%s\" under \"%s\", where %s",
                            table->path, column->unclear_line, column->unclear_text, column->name,
                            doubt);
        }
        if ((column->clues & WLY_CLUE_EITHER_POINT) && table->delimiter == ';') {
            wly_table_doubt(table, "unknown_decimal_mark",
                            "points, as in 1.234, are taken as decimal marks; if "
                            "they part thousands, give --decimal-mark comma");
        }
        if ((column->clues & WLY_CLUE_ROUNDED) && wly_column_epoch_power(column) != WLY_NO_UNIT) {
            wly_source_warn(table->source,
                            "times under \"%s\" are rounded to a few digits, as "
                            "spreadsheets do; save them again with all their digits",
                            column->name);
        }
    }
    if ((clues & WLY_CLUE_ZONE) && (clues & WLY_CLUE_NO_ZONE)) {
        wly_source_warn(table->source,
                        "only some times name their zone; the rest are taken as UTC");
    }
    return 0;
}

/* Programs write 0 or -1 for a stage that a message never reached. The first stage shows whether
 * these could be true times. */
static void settle_missing(struct wly_table *table)
{
    const struct wly_column *first = table->times.items[0];
    bool clock_is_old = first->most > 0 &&
                        first->least_positive * wly_column_unit_ns(first) >= 1e11 &&
                        first->least_positive > first->most - first->least_positive;

    struct wly_column *column;
    WLY_FOR_EACH(column, &table->times)
    {
        bool is_wide = !table->stage_name && !column->dates;
        bool zero_is_never = clock_is_old || column->zeros > first->zeros;
        bool only_minus_one = column->negatives == column->minus_ones;
        column->missing_up_to = -INFINITY;
        if (is_wide && only_minus_one && zero_is_never) {
            column->missing_up_to = 0;
        } else if (is_wide && only_minus_one && first->negatives == 0) {
            column->missing_up_to = -1;
        }
    }
}

/* Times of day that run through midnight go on into the next day. */
static void settle_midnight(struct wly_table *table)
{
    uint32_t hours = 0;
    const struct wly_column *column;
    WLY_FOR_EACH(column, &table->times)
    {
        hours |= column->hours;
    }
    if (hours == (1U << 24) - 1) {
        wly_source_warn(table->source, "its times of day fill all 24 hours, and are taken as one "
                                       "day; put the date in the same cell as the time");
    } else if ((hours & 1) && (hours >> 23)) {
        table->midnight_ns = __builtin_ctz(~hours) * (WLY_DAY_NS / 24);
    }
    for (size_t i = 0; hours && i < table->columns.count; i++) {
        column = &table->columns.items[i];
        if (column->dates && column->part != WLY_PART_TIME &&
            !(column->clues & WLY_CLUE_TIME_OF_DAY) &&
            column->most - column->least > (table->midnight_ns ? 1.5 : 0.5) * WLY_DAY_NS) {
            wly_source_warn(table->source,
                            "the days under \"%s\" are not added to the times of "
                            "day; put both in one cell",
                            column->name);
        }
    }
}

/* A little before the column's earliest time in a block, since doubles round. */
static double earliest_ns(const struct wly_column *column, size_t block)
{
    double least = column->block_least.items[2 * block];
    if (least <= column->missing_up_to) {
        least = column->missing_up_to < 0 ? 0 : column->block_least.items[2 * block + 1];
    }
    double ns = least * (double)wly_column_unit_ns(column);
    return isfinite(ns) && ns != 0 ? ns - fabs(ns) * 1e-14 - (ns < 0) : ns;
}

static double longest_duration_ns(const struct wly_table *table)
{
    long double sum_ns = 0;
    const struct wly_column *column;
    WLY_FOR_EACH(column, &table->parts)
    {
        sum_ns += fmax(column->most, 0) * wly_column_unit_ns(column);
    }
    column = table->total;
    return (double)fmaxl(sum_ns, column ? column->most * wly_column_unit_ns(column) : 0) *
           (1 + 1e-9);
}

static void settle_promises(struct wly_table *table)
{
    size_t blocks = table->times.items[0]->block_least.count / 2;
    double *earliest = wly_allocate(blocks + 1, sizeof *earliest);
    earliest[blocks] = INFINITY;
    double lead_ns = table->ends_at_time ? longest_duration_ns(table) : 0;
    for (size_t block = blocks; block-- > 0;) {
        const struct wly_column *column;
        earliest[block] = earliest[block + 1];
        WLY_FOR_EACH(column, &table->times)
        {
            earliest[block] = fmin(earliest[block], earliest_ns(column, block) - lead_ns);
        }
    }
    if (earliest[0] < 0) {
        uint64_t seconds = (uint64_t)fmin(ceil(-earliest[0] / 1e9), 9e9);
        table->shift_ns = (__int128)seconds * 1000000000;
        wly_source_set(table->source, "seconds_added_to_times", "%" PRIu64, seconds);
    } else if (earliest[0] > 0x1p63 && earliest[0] < 1e21 && table->times.items[0]->power > 0) {
        uint64_t seconds = (uint64_t)(earliest[0] / 1e9) - 1;
        table->shift_ns = -(__int128)seconds * 1000000000;
        wly_source_set(table->source, "seconds_taken_from_times", "%" PRIu64, seconds);
    }
    for (size_t block = 0; block < blocks; block++) {
        double ns = (earliest[block] + (double)table->shift_ns) * (1 - 1e-14) - 1;
        *WLY_APPEND(&table->promises) = (uint64_t)fmax(0, fmin(ns, 1.8e19));
    }
    free(earliest);
}

static bool may_mean_never(const struct wly_column *column, long double value)
{
    return value == -1 || (value == 0 && column->most > 0);
}

/* Above 0 if, in the sampled rows, `a` is more often after `b` than before it. */
static long lateness(const struct wly_column *a, const struct wly_column *b)
{
    long double scale = wly_column_unit_ns(a) / wly_column_unit_ns(b);
    long votes = 0;
    for (size_t i = 0; i < a->samples.count; i++) {
        long double value = a->samples.items[i].value;
        long double other = b->samples.items[i].value;
        if (!may_mean_never(a, value) && !may_mean_never(b, other)) {
            votes += WLY_COMPARE(value * scale, other);
        }
    }
    return votes;
}

/* Stamps of one row often tie, and are then pushed in the order that they usually have. */
static void order_times(struct wly_table *table)
{
    struct wly_column **times = table->times.items;
    for (size_t i = 1; i < table->times.count; i++) {
        struct wly_column *moved = times[i];
        size_t place = 0;
        for (; place < i; place++) {
            long votes = lateness(times[place], moved);
            if (votes > 0 || (votes == 0 && times[place]->number > moved->number)) {
                break;
            }
        }
        memmove(&times[place + 1], &times[place], (i - place) * sizeof(struct wly_column *));
        times[place] = moved;
    }
}

static bool keeps_picoseconds(const struct wly_table *table)
{
    bool keeps = !table->total && !table->parts.count && !table->shift_ns;
    const struct wly_column *column;
    WLY_FOR_EACH(column, &table->times)
    {
        keeps &= column->power == -3 && column->factor == 0 && column->most < 0x1p63;
    }
    return keeps;
}

int wly_table_settle_times(struct wly_table *table, struct whylate_error *error)
{
    if (table->times.count + table->parts.count > WLY_MAX_TIME_COLUMNS) {
        return wly_fail(error,
                        "%s: it has more than %u time columns; choose some with "
                        "--time-columns",
                        table->path, WLY_MAX_TIME_COLUMNS);
    }
    if (check_clarity(table, error) < 0 || wly_table_settle_units(table, error) < 0) {
        return -1;
    }
    for (size_t i = 0; i < table->columns.count; i++) {
        table->columns.items[i].missing_up_to = -1; /* stays so for durations */
    }
    if (table->times.count) {
        order_times(table);
        settle_missing(table);
        settle_midnight(table);
        settle_promises(table);
        table->has_picoseconds = keeps_picoseconds(table);
    }
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        column->is_plain = !column->dates && !(column->clues & WLY_CLUE_OWN_UNIT) &&
                           column->factor == 0 && !table->shift_ns &&
                           !table->dialect.decimal_comma && !column->unit_column;
    }
    return 0;
}
