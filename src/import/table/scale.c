/* From the time columns' values to nanoseconds: units, values that mean "never", and origins. */
#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "import/table/table.h"

#define FOR_EACH_TIME(column, table) \
    for (size_t at_ = 0;             \
         at_ < (table)->stages.count && ((column) = (table)->stages.items[at_].time); at_++)

static int given_power(struct wly_table *table, int *power, struct whylate_error *error)
{
    const char *unit = wly_source_setting(table->source, "time-unit");
    *power = unit ? wly_unit_power(unit) : WLY_NO_UNIT;
    table->factor = 1;
    if (unit && wly_is_one_of(unit, "d day days") && !(table->stages.items[0].time->dates)) {
        table->factor = 864; /* a day is 864e11 ns */
        *power = 11;
    }
    if (unit && *power == WLY_NO_UNIT) {
        return wly_fail(error, "%s: --time-unit cannot be \"%s\"; give days, s, ms, us, ns or ps",
                        table->path, unit);
    }
    return 0;
}

/* Half an hour of uptime in nanoseconds looks like today in milliseconds, but lasts for months. */
static int believable_epoch_power(const struct wly_column *column)
{
    int power = wly_column_epoch_power(column);
    bool is_long = (column->most - column->least_positive) * pow(10, power) > 30.0 * WLY_DAY_NS;
    return is_long && power != 9 && power != 0 && !column->texts ? WLY_NO_UNIT : power;
}

static int settle_units(struct wly_table *table, struct whylate_error *error)
{
    int given;
    if (given_power(table, &given, error) < 0) {
        return -1;
    }
    struct wly_column *column;
    int common = WLY_NO_UNIT;
    unsigned clues = 0;
    FOR_EACH_TIME(column, table)
    {
        bool is_exact = column->dates > column->numbers || (column->clues & WLY_CLUE_OWN_UNIT);
        column->power = given == WLY_NO_UNIT || is_exact ? wly_column_stated_power(column) : given;
        if (column->power == WLY_NO_UNIT) {
            column->power = believable_epoch_power(column);
        }
        common = common == WLY_NO_UNIT && !is_exact ? column->power : common;
        clues |= column->clues;
    }
    FOR_EACH_TIME(column, table)
    {
        if (column->power == WLY_NO_UNIT && common == WLY_NO_UNIT) {
            common = (clues & WLY_CLUE_FRACTION) && column->most < 1e10 ? 9 : 0;
            bool may_be_days = common && column->least > 40000 && column->most < 55000;
            wly_source_warn(table->source,
                            "nothing says what unit the times are in, so they are taken as %s; "
                            "say with --time-unit s, ms, us or ns%s",
                            common ? "seconds" : "nanoseconds",
                            may_be_days ? ", or days for a spreadsheet's dates" : "");
        }
        column->power = column->power == WLY_NO_UNIT ? common : column->power;
    }
    return 0;
}

static int check_clarity(const struct wly_table *table, struct whylate_error *error)
{
    const struct wly_column *column;
    double least = INFINITY;
    double most = -INFINITY;
    unsigned clues = 0;
    FOR_EACH_TIME(column, table)
    {
        least = fmin(least, column->least);
        most = fmax(most, column->most);
        clues |= column->clues;
    }
    /* Within one day, either order gives the same latencies. */
    bool is_one_day = floor(least / WLY_DAY_NS) == floor(most / WLY_DAY_NS);
    FOR_EACH_TIME(column, table)
    {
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
            wly_source_warn(table->source, "points, as in 1.234, are taken as decimal marks; if "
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
    const struct wly_column *first = table->stages.items[0].time;
    bool clock_is_old = first->most > 0 && first->least_positive * pow(10, first->power) >= 1e11 &&
                        first->least_positive > first->most - first->least_positive;

    struct wly_column *column;
    FOR_EACH_TIME(column, table)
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
    FOR_EACH_TIME(column, table)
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
        if (column->dates && !column->is_time && !(column->clues & WLY_CLUE_TIME_OF_DAY) &&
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
    double ns = least * pow(10, column->power);
    return isfinite(ns) && ns != 0 ? ns - fabs(ns) * 1e-14 - (ns < 0) : ns;
}

static void settle_promises(struct wly_table *table)
{
    size_t blocks = table->stages.items[0].time->block_least.count / 2;
    double *earliest = wly_allocate(blocks + 1, sizeof *earliest);
    earliest[blocks] = INFINITY;
    for (size_t block = blocks; block-- > 0;) {
        const struct wly_column *column;
        earliest[block] = earliest[block + 1];
        FOR_EACH_TIME(column, table)
        {
            earliest[block] = fmin(earliest[block], earliest_ns(column, block) * table->factor);
        }
    }
    if (earliest[0] < 0) {
        uint64_t seconds = (uint64_t)fmin(ceil(-earliest[0] / 1e9), 9e9);
        table->shift_ns = (__int128)seconds * 1000000000;
        wly_source_set(table->source, "seconds_added_to_times", "%" PRIu64, seconds);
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
    long double scale = powl(10, a->power - b->power);
    long votes = 0;
    size_t at = 0;
    for (size_t i = 0; i < a->samples.count; i++) {
        const struct wly_sample *sample = &a->samples.items[i];
        while (at < b->samples.count && b->samples.items[at].row < sample->row) {
            at++;
        }
        if (at < b->samples.count && b->samples.items[at].row == sample->row &&
            !may_mean_never(a, sample->value) && !may_mean_never(b, b->samples.items[at].value)) {
            votes += WLY_COMPARE(sample->value * scale, b->samples.items[at].value);
        }
    }
    return votes;
}

/* Stamps of one row often tie, and are then pushed in the order that they usually have. */
static void order_stages(struct wly_table *table)
{
    struct wly_stage *stages = table->stages.items;
    for (size_t i = 1; i < table->stages.count; i++) {
        struct wly_stage moved = stages[i];
        size_t place = 0;
        for (; place < i; place++) {
            long votes = lateness(stages[place].time, moved.time);
            if (votes > 0 || (votes == 0 && stages[place].time->number > moved.time->number)) {
                break;
            }
        }
        memmove(&stages[place + 1], &stages[place], (i - place) * sizeof moved);
        stages[place] = moved;
    }
}

int wly_table_settle_times(struct wly_table *table, struct whylate_error *error)
{
    if (table->stages.count > WLY_MAX_TIME_COLUMNS) {
        return wly_fail(error,
                        "%s: it has more than %u time columns; choose some with "
                        "--time-columns",
                        table->path, WLY_MAX_TIME_COLUMNS);
    }
    if (check_clarity(table, error) < 0 || settle_units(table, error) < 0) {
        return -1;
    }
    order_stages(table);
    settle_missing(table);
    settle_midnight(table);
    settle_promises(table);
    return 0;
}
