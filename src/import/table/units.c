/* The unit of the times and of the durations.
 *
 * It comes from a flag, from the file (a name, a cell, a date), from arithmetic with a column whose
 * unit is known (pace.c too), or from being the only plausible reading. Failing those, the
 * likeliest reading is shown, with a doubt that names the others.
 */
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/error.h"
#include "base/pipes.h"
#include "import/table/measure.h"

/* What a typical message may plausibly take, and what the likeliest reading lies nearest to. */
#define SHORTEST_NS 100.0L
#define LONGEST_NS 3600e9L
#define LIKELIEST_NS 10e6L
#define LIKELIEST_DURATION_NS 100e6L /* what is logged as a duration is mostly a request */
#define LONGEST_UPTIME_NS (3650.0L * WLY_DAY_NS)
#define QUICKEST_LOGGED_NS 1000
#define RECENT_NS (30.0L * WLY_DAY_NS)
#define YEAR_2010_NS 1262304000e9L
#define MAX_EXACT_DECIMALS 9 /* more are the noise of a double */

struct unit {
    int power; /* or WLY_NO_UNIT */
    double factor;
};

static const struct unit unknown = {WLY_NO_UNIT, 0};

static struct unit unit_of_ns(long double ns)
{
    int power = (int)lroundl(log10l(ns));
    bool is_round = power != WLY_NO_UNIT && fabsl(ns / powl(10, power) - 1) < 1e-9L;
    return is_round ? (struct unit){power, 0} : (struct unit){0, (double)ns};
}

static bool is_exact(const struct wly_column *column)
{
    return wly_column_holds_dates(column) || (column->clues & WLY_CLUE_OWN_UNIT);
}

static void set_unit(struct wly_column *column, struct unit unit)
{
    column->power = unit.power;
    column->factor = unit.factor;
}

static struct unit stated_unit(const struct wly_column *column)
{
    int power = wly_column_stated_power(column);
    double multiple = wly_column_stated_multiple(column);
    if (multiple == 1) {
        return (struct unit){power, 0};
    }
    return power == 9 && multiple > 1 ? (struct unit){power, multiple}
                                      : unit_of_ns(powl(10, power) * multiple);
}

/* "ms", "days", "100ns" or "2.4GHz". */
static int read_flag(const struct wly_table *table, const char *flag, struct unit *unit,
                     struct whylate_error *error)
{
    const char *text = wly_source_setting(table->source, flag);
    *unit = unknown;
    if (!text) {
        return 0;
    }
    struct wly_cell amount = {.number.digits = 1};
    const char *word = wly_decimal_read(text, '.', &amount.number);
    long double count = word ? wly_cell_value(&amount) : 1;
    word = word ? word + strspn(word, " ") : text;
    int rate = wly_word_index(word, "hz khz mhz ghz");
    long double ns = 0;
    if (wly_is_one_of(word, "d day days")) {
        *unit = (struct unit){11, 864};
    } else if (wly_is_one_of(word, "min minutes h hours") && count > 0 && count < 100) {
        *unit = (struct unit){9, (double)count * (wly_is_one_of(word, "h hours") ? 3600 : 60)};
    } else if (rate >= 0) {
        ns = powl(10, 9 - 3 * rate) / count;
    } else if (wly_unit_power(word) != WLY_NO_UNIT) {
        ns = powl(10, wly_unit_power(word)) * count;
    }
    *unit = ns > 1e-6L && ns < 1e15L ? unit_of_ns(ns) : *unit;
    if (unit->power == WLY_NO_UNIT) {
        return wly_fail(
            error,
            "%s: --%s cannot be \"%s\"; give days, h, min, s, ms, us, ns or ps, or a tick such "
            "as 100ns or 2.4GHz",
            table->path, flag, text);
    }
    return 0;
}

/* In a long table, how long after an id's first row its others come. */
static long double typical_journey(const struct wly_table *table)
{
    const struct wly_column *time = table->times.items[0];
    long double *gaps = wly_allocate(time->samples.count, sizeof *gaps);
    size_t count = 0;
    struct wly_map first = {0};
    for (size_t i = 0; i < time->samples.count; i++) {
        uint64_t id = table->id->samples.items[i].hash;
        uint64_t earlier = wly_map_get(&first, id, 0);
        if (id && earlier) {
            gaps[count] =
                fabsl(time->samples.items[i].value - time->samples.items[earlier - 1].value);
            count += gaps[count] > 0;
        } else {
            wly_map_put(&first, id, 0, i + 1);
        }
    }
    long double typical = wly_quartile(gaps, count, 3);
    wly_map_free(&first);
    free(gaps);
    return typical;
}

/* What a message takes in the times' own numbers, or 0 if that cannot be told. */
static long double typical_total(const struct wly_table *table)
{
    if (table->total && wly_column_stated_power(table->total) == WLY_NO_UNIT) {
        long double ratio = wly_pace_ratio(table, table->total);
        bool is_alike = !table->total->decimals == !table->times.items[0]->decimals;
        return wly_column_typical(table->total) * (ratio > 0 ? ratio : is_alike);
    }
    long double typical = table->stage_name && table->id ? typical_journey(table) : 0;
    const struct wly_column *column;
    WLY_FOR_EACH(column, &table->times)
    {
        typical = fmaxl(typical, fabsl(wly_compare(column, 1, table->times.items[0]).gap));
    }
    return typical;
}

/* A bit for each of ns, us, ms and s in which `typical` is plausible. */
static unsigned plausible_units(const struct wly_column *column, long double typical,
                                long double longest_ns)
{
    unsigned units = 0;
    for (int power = 0; power <= 9; power += 3) {
        long double unit_ns = powl(10, power);
        bool has_digits_below_ns =
            column->decimals > power && (column->decimals <= MAX_EXACT_DECIMALS || !power);
        bool fits =
            typical <= 0 || (typical * unit_ns >= SHORTEST_NS && typical * unit_ns <= longest_ns);
        if (fits && !has_digits_below_ns && column->most * unit_ns < LONGEST_UPTIME_NS) {
            units |= 1U << power / 3;
        }
    }
    return units;
}

static int likeliest(unsigned units, long double typical, long double likeliest_ns)
{
    int best = WLY_NO_UNIT;
    long double best_distance = INFINITY;
    for (int power = 0; power <= 9; power += 3) {
        long double distance =
            fabsl(log10l(fmaxl(typical, 1e-9L) * powl(10, power) / likeliest_ns));
        if ((units >> power / 3 & 1) && (best == WLY_NO_UNIT || distance < best_distance)) {
            best = power;
            best_distance = distance;
        }
    }
    return best;
}

static void doubt_unit(const struct wly_table *table, const struct wly_column *column, int taken,
                       unsigned units, const char *flag)
{
    char others[64] = "";
    units &= ~(1U << taken / 3);
    for (int power = 0; power <= 9; power += 3) {
        size_t used = strlen(others);
        if ((units >> power / 3 & 1) || (!units && power != taken)) {
            snprintf(others + used, sizeof others - used, "%s%s", used ? " or " : "",
                     wly_unit_name(power));
        }
    }
    bool may_be_days = column->decimals && column->least > 40000 && column->most < 55000;
    wly_table_doubt(table, column->part == WLY_PART_TIME ? "unknown_unit" : "unknown_duration_unit",
                    "nothing says what unit \"%s\" is in: it is taken as %s, but may be %s%s; say "
                    "which, as in --%s %s",
                    column->name, wly_unit_name(taken), others,
                    may_be_days ? ", or days for a spreadsheet's dates" : "", flag,
                    wly_unit_name(taken));
}

/* The time column's unit from a column whose unit is known, and that measures the same. */
static struct unit unit_by_arithmetic(const struct wly_table *table)
{
    const struct wly_column *first = table->times.items[0];
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct wly_column *known = &table->columns.items[i];
        int power = wly_column_stated_power(known);
        if (known->part == WLY_PART_TIME || !known->numbers || power == WLY_NO_UNIT) {
            continue;
        }
        long double ratio = known == table->total ? fabsl(wly_step_ratio(first, known)) : 0;
        for (size_t at = 1; at < WLY_MIN(table->times.count, 16U) && ratio == 0; at++) {
            ratio = wly_difference_ratio(first, table->times.items[at], known);
        }
        /* A part may well be half of every row, so an odd tick needs a name to bear it out. */
        struct unit unit =
            ratio > 0 ? unit_of_ns(ratio * powl(10, power) * wly_column_stated_multiple(known))
                      : unknown;
        if (ratio > 0 && (unit.factor == 0 || first->hints.counted || known->hints.is_plain)) {
            return unit;
        }
    }
    const struct wly_column *other = table->other_clock;
    int power;
    if (other && !isnan(wly_column_evident_ns(other)) &&
        (wly_column_is_timed(other) || wly_column_is_surely_date(other)) &&
        wly_find_pace(first, other, &power) &&
        wly_keeps_pace(wly_compare(first, powl(10, power), other), 10)) {
        return unit_of_ns(powl(10, power) * wly_column_evident_ns(other));
    }
    return unknown;
}

/* Whether the name, another column or the file's own date says that the numbers are a date. */
static bool is_borne_out(const struct wly_table *table, const struct wly_column *column,
                         long double date_ns)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct wly_column *other = &table->columns.items[i];
        if (wly_column_holds_dates(other) && fabsl(other->most - date_ns) < WLY_DAY_NS) {
            return true;
        }
    }
    struct stat file;
    return wly_name_has_word(column->name, "epoch unix utc wall date datetime realtime") ||
           (stat(wly_readable_path(table->path), &file) == 0 &&
            fabsl(file.st_mtime * 1e9L - date_ns) < RECENT_NS);
}

/* Half an hour of uptime in nanoseconds looks like a date in milliseconds, and twenty days like one
 * in microseconds. Nothing in the numbers tells which they are, unless as nanoseconds the messages
 * would be quicker, or come quicker, than a program can log them. */
static bool may_be_uptime(const struct wly_table *table, const struct wly_column *column, int power,
                          long double typical, bool is_odd_date)
{
    long double spacing = (column->most - column->least_positive) / (double)table->row_count;
    return power && !column->decimals && spacing >= QUICKEST_LOGGED_NS &&
           typical >= (is_odd_date ? SHORTEST_NS : QUICKEST_LOGGED_NS) &&
           !is_borne_out(table, column, column->most * powl(10, power));
}

/* For times of which none states a unit. `matters` is false if the durations have their own. */
static struct unit infer_time_unit(struct wly_table *table, const struct wly_column *column,
                                   bool matters)
{
    struct unit unit = unit_by_arithmetic(table);
    if (unit.power != WLY_NO_UNIT) {
        table->is_since_1970 = unit.power == wly_column_epoch_power(column);
        return unit;
    }
    if (column->hints.counted) {
        table->counted = matters ? column->hints.counted : NULL;
        return (struct unit){0, 0};
    }
    long double typical = typical_total(table);
    int power = wly_column_epoch_power(column);
    if (power != WLY_NO_UNIT) {
        long double date_ns = wly_column_typical(column) * powl(10, power);
        bool is_odd_date = date_ns < YEAR_2010_NS || date_ns > time(NULL) * 1e9L + WLY_DAY_NS ||
                           wly_name_has_word(column->name, "mono monotonic uptime steady boot");
        if (matters && may_be_uptime(table, column, power, typical, is_odd_date)) {
            /* As seconds, it would be a clock in its first two seconds. */
            int taken = power == 9 && !is_odd_date
                            ? power
                            : likeliest(1U | 1U << power / 3, typical, LIKELIEST_NS);
            wly_table_doubt(table, "unknown_unit",
                            "\"%s\" may be %s since 1970 or ns of a monotonic clock, and is taken "
                            "as %s; say which with --time-unit %s or --time-unit ns",
                            column->name, wly_unit_name(power), wly_unit_name(taken),
                            wly_unit_name(power));
            power = taken;
        }
        table->is_since_1970 = power == wly_column_epoch_power(column);
        return (struct unit){power, 0};
    }
    unsigned units = plausible_units(column, typical, LONGEST_NS);
    /* Programs mostly write whole nanoseconds, or seconds with a fraction. */
    power = column->decimals && column->most < 1e10 ? 9 : 0;
    if (units && power && !(units >> 3)) {
        power = likeliest(units, typical, LIKELIEST_NS);
    }
    if (matters && units != 1U << power / 3) {
        doubt_unit(table, column, power, units, "time-unit");
    }
    return (struct unit){power, 0};
}

static void settle_time_units(struct wly_table *table, struct unit given, bool matters)
{
    struct unit common = unknown;
    struct wly_column *column;
    WLY_FOR_EACH(column, &table->times)
    {
        bool is_given = given.power != WLY_NO_UNIT && !is_exact(column);
        set_unit(column, is_given ? given : stated_unit(column));
        if (common.power == WLY_NO_UNIT && !is_exact(column)) {
            common = (struct unit){column->power, column->factor};
        }
    }
    const struct wly_column *inferred = NULL;
    WLY_FOR_EACH(column, &table->times)
    {
        int epoch = wly_column_epoch_power(column);
        if (column->power != WLY_NO_UNIT) {
            continue;
        }
        if (common.power == WLY_NO_UNIT) {
            common = infer_time_unit(table, column, matters);
            inferred = column;
        }
        /* Dates in different units may stand side by side. */
        bool has_own = epoch != WLY_NO_UNIT && (!inferred || table->is_since_1970);
        set_unit(column, has_own ? (struct unit){epoch, 0} : common);
    }
}

/* Whether it is one of ns, us, ms and s. */
static bool is_common(struct unit unit)
{
    return unit.factor == 0 && unit.power >= 0 && unit.power <= 9 && unit.power % 3 == 0;
}

static struct unit duration_unit_by_arithmetic(const struct wly_table *table,
                                               const struct wly_column *column)
{
    const struct wly_column *time = table->times.items[0];
    long double ratio = fabsl(wly_step_ratio(time, column));
    if (ratio > 0) {
        return unit_of_ns(wly_column_unit_ns(time) / ratio);
    }
    ratio = wly_pace_ratio(table, column);
    struct unit unit = ratio > 0 ? unit_of_ns(wly_column_unit_ns(time) * ratio) : unknown;
    return ratio == 1 || is_common(unit) ? unit : unknown;
}

/* Whether the time's unit is the likeliest for a duration, since the two are written alike. */
static bool is_written_alike(const struct wly_table *table, const struct wly_column *column,
                             bool time_is_given)
{
    const struct wly_column *time = table->times.items[0];
    long double typical_ns = wly_column_typical(column) * wly_column_unit_ns(time);
    bool is_vague = wly_column_stated_power(time) == WLY_NO_UNIT && !table->is_since_1970;
    bool is_usual =
        (time->power < 9 || time->decimals) && typical_ns >= 1e6L && typical_ns <= 10e9L;
    return !is_exact(time) && !time->decimals == !column->decimals &&
           (is_usual || is_vague || time_is_given);
}

static struct unit infer_duration_unit(struct wly_table *table, const struct wly_column *column,
                                       bool time_is_given)
{
    const struct wly_column *time = table->times.count ? table->times.items[0] : NULL;
    struct unit measured = time ? duration_unit_by_arithmetic(table, column) : unknown;
    if (measured.power != WLY_NO_UNIT) {
        return measured;
    }
    struct unit same = time ? (struct unit){time->power, time->factor} : unknown;
    if (column->hints.counted && time && time->hints.counted) {
        return same;
    }
    if (column->hints.counted) {
        table->counted = column->hints.counted;
        return (struct unit){0, 0};
    }
    bool is_alike = time && is_written_alike(table, column, time_is_given);
    if (is_alike && (!is_common(same) || table->counted)) {
        wly_table_doubt(
            table, "unknown_duration_unit",
            "nothing says what unit \"%s\" is in: it is taken to be that of \"%s\"; say "
            "which it is with --duration-unit",
            column->name, time->name);
        return same;
    }
    /* Beyond a minute, the typical message does not outlast the whole run. */
    long double run_ns = time ? (time->most - time->least) * wly_column_unit_ns(time) : LONGEST_NS;
    long double typical = wly_column_typical(column);
    unsigned units = plausible_units(column, typical, fminl(LONGEST_NS, fmaxl(60e9L, run_ns)));
    int power =
        is_alike ? same.power : likeliest(units ? units : 15, typical, LIKELIEST_DURATION_NS);
    if (units != 1U << power / 3) {
        doubt_unit(table, column, power, units, "duration-unit");
    }
    return (struct unit){power, 0};
}

/* Whether `column` is named like "unit", "time_unit", or "latency_unit" beside "latency". */
static bool names_unit_of(const struct wly_table *table, const struct wly_column *column,
                          const struct wly_column *duration)
{
    bool is_of_time = table->times.count && wly_names_alike(table->times.items[0]->name, "time");
    struct wly_name_words words;
    wly_words_split(column->name, &words);
    for (int i = 0; i < words.count; i++) {
        if (!wly_is_one_of(words.items[i], is_of_time ? "unit units" : "unit units time") &&
            !wly_name_has_word(duration->name, words.items[i])) {
            return false;
        }
    }
    return wly_words_have(&words, "unit units");
}

/* Where another column gives the unit row by row, `duration` itself gets the longest of those. */
static void take_unit_column(const struct wly_table *table, struct wly_column *duration)
{
    for (size_t i = 0; i < table->columns.count && !duration->unit_column; i++) {
        const struct wly_column *column = &table->columns.items[i];
        size_t count = names_unit_of(table, column, duration) ? column->distinct.texts.count : 0;
        int power = WLY_NO_UNIT;
        for (size_t at = 0; at < count; at++) {
            int stated = wly_unit_power(column->distinct.texts.items[at]);
            power =
                power == WLY_NO_UNIT || (stated != WLY_NO_UNIT && stated > power) ? stated : power;
        }
        if (power != WLY_NO_UNIT) {
            duration->unit_column = column;
            duration->hints.unit_power = power;
        }
    }
}

static void take_unit_columns(const struct wly_table *table)
{
    for (size_t i = 0; i <= table->parts.count; i++) {
        struct wly_column *duration = i ? table->parts.items[i - 1] : table->total;
        if (duration && wly_column_stated_power(duration) == WLY_NO_UNIT) {
            take_unit_column(table, duration);
        }
    }
}

/* Whether 1:30 is 90 s or 90 minutes. A unit is that of the first part. */
static void settle_two_parts(const struct wly_table *table, struct wly_column *column,
                             struct unit given)
{
    bool is_given = given.power != WLY_NO_UNIT;
    bool names_seconds = strcasestr(column->name, "m:s") != NULL;
    bool names_hours = !names_seconds && (column->hints.unit_multiple == 3600 ||
                                          strcasestr(column->name, "h:m") != NULL);
    column->has_minutes_first = is_given ? given.factor != 3600 : !names_hours;
    if (!is_given && !names_seconds && column->hints.unit_power == WLY_NO_UNIT && !names_hours &&
        !(column->clues & WLY_CLUE_SECONDS)) {
        wly_table_doubt(table, "unknown_duration_unit",
                        "\"%s\" is taken as minutes and seconds, but may be hours and minutes; say "
                        "which with --duration-unit min or --duration-unit h",
                        column->name);
    }
}

static void settle_duration_units(struct wly_table *table, struct wly_column *main,
                                  struct unit given, bool time_is_given)
{
    struct unit common = given;
    struct wly_column *column;
    if (common.power == WLY_NO_UNIT) {
        common = stated_unit(main);
    }
    WLY_FOR_EACH(column, &table->parts)
    {
        common = common.power == WLY_NO_UNIT && !is_exact(column) ? stated_unit(column) : common;
    }
    if (common.power == WLY_NO_UNIT) {
        common = infer_duration_unit(table, main, time_is_given);
    }
    for (size_t i = 0; i <= table->parts.count; i++) {
        column = i ? table->parts.items[i - 1] : main;
        struct unit own = stated_unit(column);
        bool has_own = is_exact(column) || (own.power != WLY_NO_UNIT && given.power == WLY_NO_UNIT);
        set_unit(column, has_own ? own : common);
        if (column->clues & WLY_CLUE_TWO_PARTS) {
            settle_two_parts(table, column, given);
        }
    }
}

static void doubt_multiples(const struct wly_table *table, bool of_times, bool of_durations)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct wly_column *column = &table->columns.items[i];
        bool is_time = column->part == WLY_PART_TIME;
        if (column->hints.may_be_setting && wly_column_stated_multiple(column) != 1 &&
            (is_time ? of_times : of_durations && column->part == WLY_PART_DURATION)) {
            const char *unit = wly_unit_name(column->hints.unit_power);
            wly_table_doubt(table, is_time ? "unknown_unit" : "unknown_duration_unit",
                            "\"%s\" is taken to count steps of %g %s, but that may only be a part "
                            "of its name; say which unit it has, as in --%s-unit %g%s",
                            column->name, column->hints.unit_multiple, unit,
                            is_time ? "time" : "duration", column->hints.unit_multiple, unit);
            return;
        }
    }
}

int wly_table_settle_units(struct wly_table *table, struct whylate_error *error)
{
    struct unit time_unit;
    struct unit duration_unit;
    if (read_flag(table, "time-unit", &time_unit, error) < 0 ||
        read_flag(table, "duration-unit", &duration_unit, error) < 0) {
        return -1;
    }
    struct wly_column *duration = table->parts.count ? table->parts.items[0] : NULL;
    duration = table->total ? table->total : duration;
    if (duration_unit.power == WLY_NO_UNIT) {
        take_unit_columns(table);
    }
    bool has_own_unit = duration && (duration_unit.power != WLY_NO_UNIT ||
                                     wly_column_stated_power(duration) != WLY_NO_UNIT);
    settle_time_units(table, time_unit, !has_own_unit);
    if (duration) {
        bool has_numeric_time = table->times.count && !is_exact(table->times.items[0]);
        settle_duration_units(table, duration,
                              has_own_unit || has_numeric_time ? duration_unit : time_unit,
                              time_unit.power != WLY_NO_UNIT);
    }
    doubt_multiples(table, time_unit.power == WLY_NO_UNIT && !has_own_unit,
                    duration_unit.power == WLY_NO_UNIT);
    if (table->counted) {
        wly_source_set(table->source, "times_are", "%s", table->counted);
        wly_table_doubt(table, "unknown_unit",
                        "its times are %s of unknown length, also where a key or a column ends in "
                        "_ns; say how long one is, as in "
                        "--time-unit 100ns or --time-unit 2.4GHz",
                        table->counted);
    }
    return 0;
}
