/* Several times beside a duration that is named like a total: which says how long a row took.
 *
 * The times do, unless there are two, cut to whole seconds, and the duration says the same more
 * finely. A duration that cannot lie between them, or fills little of that, is a doubt.
 */
#include <math.h>

#include "import/table/measure.h"

#define SECOND_NS 1e9L

/* Over the sampled rows that have all the times and the duration. */
struct tally {
    size_t rows, longer, shorter, close, equal;
    long double least_span_ns, most_span_ns;
};

static long double evident_ns(const struct wly_column *column)
{
    return powl(10, wly_column_evident_power(column)) * wly_column_stated_multiple(column);
}

/* The last digit that it uses, up to a second. */
static long double resolution_ns(const struct wly_column *column, long double unit_ns)
{
    long double step_ns = SECOND_NS;
    if (wly_column_stated_power(column) != 0 || column->decimals) {
        return unit_ns * powl(10, -column->decimals);
    }
    for (size_t i = 0; i < column->samples.count; i++) {
        long double ns = column->samples.items[i].value * unit_ns;
        while (isfinite(ns) && step_ns > 1 && fmodl(ns, step_ns) != 0) {
            step_ns /= 10;
        }
    }
    return step_ns;
}

static struct tally tally_rows(const struct wly_table *table, const long double *units_ns,
                               long double blur_ns, const struct wly_column *total,
                               long double unit_ns)
{
    struct tally tally = {.least_span_ns = INFINITY};
    long double rounding_ns = resolution_ns(total, unit_ns);
    for (size_t row = 0; row < total->samples.count; row++) {
        long double total_ns = total->samples.items[row].value * unit_ns;
        long double first_ns = INFINITY;
        long double last_ns = 0;
        bool is_whole = total_ns > 0;
        for (size_t i = 0; i < table->times.count && is_whole; i++) {
            long double ns = table->times.items[i]->samples.items[row].value * units_ns[i];
            is_whole = ns > 0;
            first_ns = fminl(first_ns, ns);
            last_ns = fmaxl(last_ns, ns);
        }
        if (is_whole) {
            long double span_ns = last_ns - first_ns;
            tally.rows++;
            /* Another timer may measure a little more. */
            tally.longer += total_ns > 1.1L * span_ns + blur_ns + rounding_ns;
            tally.shorter += 2 * (total_ns + blur_ns + rounding_ns) < span_ns;
            tally.close += fabsl(total_ns - span_ns) <= blur_ns;
            tally.equal += fabsl(total_ns - span_ns) < rounding_ns;
            tally.least_span_ns = fminl(tally.least_span_ns, span_ns);
            tally.most_span_ns = fmaxl(tally.most_span_ns, span_ns);
        }
    }
    return tally;
}

/* Without a stated unit, in the one that fits best. */
static struct tally tally_total(const struct wly_table *table, const long double *units_ns,
                                long double blur_ns, const struct wly_column *total)
{
    if (total->clues & WLY_CLUE_TWO_PARTS) {
        struct tally hours = tally_rows(table, units_ns, blur_ns, total, 1);
        return hours.longer ? tally_rows(table, units_ns, blur_ns, total, 1 / 60.0L) : hours;
    }
    if (wly_column_stated_power(total) != WLY_NO_UNIT) {
        return tally_rows(table, units_ns, blur_ns, total, evident_ns(total));
    }
    struct tally best = tally_rows(table, units_ns, blur_ns, total, 1);
    for (int power = 3; power <= 9; power += 3) {
        struct tally tally = tally_rows(table, units_ns, blur_ns, total, powl(10, power));
        if (tally.close > best.close || tally.equal == tally.rows) {
            best = tally;
        }
    }
    return best;
}

static void keep_earlier_time(struct wly_table *table)
{
    struct wly_column **times = table->times.items;
    struct wly_comparison seen =
        wly_compare(times[1], evident_ns(times[1]) / evident_ns(times[0]), times[0]);
    bool keeps_second =
        times[0]->hints.is_end || times[1]->hints.is_start ||
        (!times[0]->hints.is_start && !times[1]->hints.is_end && seen.is_never_later);
    times[!keeps_second]->part = WLY_PART_FIELD;
    times[0] = times[keeps_second];
    table->times.count = 1;
}

/* One instant may be written twice, as in two zones. */
static void drop_copies(struct wly_table *table)
{
    struct wly_column **times = table->times.items;
    size_t kept = 1;
    for (size_t i = 1; i < table->times.count; i++) {
        struct wly_comparison seen = wly_compare(times[i], 1, times[kept - 1]);
        if (times[i]->dates && seen.rows > 3 && seen.is_never_earlier && seen.is_never_later &&
            times[i]->sum == times[kept - 1]->sum) {
            times[i]->part = WLY_PART_FIELD;
        } else {
            times[kept++] = times[i];
        }
    }
    table->times.count = kept;
}

static bool is_total(const struct wly_column *column)
{
    return wly_column_means(column, WLY_MEANS_TOTAL) && wly_column_may_be_duration(column);
}

void wly_table_weigh_times(struct wly_table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        if (is_total(&table->columns.items[i])) {
            drop_copies(table);
            break;
        }
    }
    if (table->times.count < 2) {
        return;
    }
    long double units_ns[WLY_MAX_TIME_COLUMNS];
    long double blur_ns = 0;
    for (size_t i = 0; i < table->times.count; i++) {
        const struct wly_column *time = table->times.items[i];
        if (i == WLY_MAX_TIME_COLUMNS || wly_column_evident_power(time) == WLY_NO_UNIT ||
            (!time->dates && wly_source_setting(table->source, "time-unit"))) {
            return;
        }
        units_ns[i] = evident_ns(time);
        blur_ns = fmaxl(blur_ns, resolution_ns(time, units_ns[i]));
    }
    const struct wly_column *rival = NULL;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct wly_column *total = &table->columns.items[i];
        if (!is_total(total)) {
            continue;
        }
        struct tally tally = tally_total(table, units_ns, blur_ns, total);
        bool is_finer = blur_ns >= SECOND_NS && tally.equal < tally.rows;
        if (is_finer && tally.close == tally.rows && table->times.count == 2) {
            keep_earlier_time(table);
            return;
        }
        /* Times that are always equally far apart measure nothing. */
        bool is_fixed = tally.rows > 3 && tally.most_span_ns == tally.least_span_ns &&
                        total->most > 2 * total->least_positive;
        /* Such as when a line was written and when it was stored. */
        bool is_unrelated = table->times.count == 2 && !total->hints.is_qualified &&
                            tally.shorter * 2 > tally.rows &&
                            wly_column_stated_power(total) != WLY_NO_UNIT;
        if (tally.longer || is_fixed || is_unrelated ||
            (is_finer && tally.close * 2 > tally.rows)) {
            rival = rival ? rival : total;
        }
    }
    if (rival) {
        wly_table_doubt(table, "unknown_total",
                        "a row is timed by \"%s\" and \"%s\"%s, but \"%s\" says otherwise; give "
                        "--duration-column '%s' to take that, or --duration-column none to keep "
                        "the times",
                        table->times.items[0]->name, table->times.items[1]->name,
                        table->times.count > 2 ? " and more" : "", rival->name, rival->name);
    }
}
