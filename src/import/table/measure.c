#include "import/table/measure.h"

#include <math.h>

#define FEWEST_DRIFTING_ROWS 24
#define FEWEST_AGREEING_ROWS 7 /* fewer all agree by chance too often */
#define NEAR_ROWS 16           /* writers may take turns, each with its own previous row */

bool wly_column_counts_rows(const struct wly_column *column)
{
    return column->numbers > 1 && column->unit_steps + 1 == column->numbers &&
           !(column->clues & WLY_CLUE_FRACTION);
}

bool wly_column_advances(const struct wly_column *column)
{
    uint64_t steps = column->rises + column->falls;
    /* A few steps agree by chance, so they must all agree. */
    return steps > 0 && WLY_MAX(column->rises, column->falls) * 4 >= steps * (steps < 8 ? 4 : 3);
}

bool wly_column_drifts(const struct wly_column *column)
{
    size_t count = WLY_MIN(column->samples.count, WLY_HEAD_SAMPLES);
    size_t rises = 0;
    for (size_t i = count / 2; i < count; i++) {
        rises += column->samples.items[i].value > column->samples.items[i - count / 2].value;
    }
    return count >= FEWEST_DRIFTING_ROWS && rises == count - count / 2 &&
           wly_column_is_far_from_zero(column);
}

bool wly_column_scatters(const struct wly_column *column)
{
    double range = column->most - column->least;
    double mean = column->sum / (double)WLY_MAX(column->numbers, 1U);
    bool is_even =
        range < (double)column->numbers && fabs(mean - column->least - range / 2) < range / 10;
    return column->numbers > column->texts && !wly_column_advances(column) && !is_even &&
           wly_column_variety(column, NULL) > 0.6;
}

bool wly_column_may_be_label(const struct wly_column *column)
{
    return wly_column_varies(column) && wly_column_variety(column, NULL) < 0.3;
}

static int compare_values(const void *a, const void *b)
{
    return WLY_COMPARE(*(const long double *)a, *(const long double *)b);
}

long double wly_quartile(long double *values, size_t count, size_t quarters)
{
    qsort(values, count, sizeof *values, compare_values);
    return count ? values[(count * quarters - (quarters == 3)) / 4] : 0;
}

static long double spread_of(long double *values, size_t count)
{
    return wly_quartile(values, count, 3) - wly_quartile(values, count, 1);
}

static long double positive_quartile(const struct wly_column *column, size_t quarters)
{
    long double *values = wly_allocate(column->samples.count, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < column->samples.count; i++) {
        if (column->samples.items[i].value > 0) {
            values[count++] = column->samples.items[i].value;
        }
    }
    long double value = wly_quartile(values, count, quarters);
    free(values);
    return value;
}

long double wly_column_typical(const struct wly_column *column)
{
    return positive_quartile(column, 2);
}

bool wly_column_is_far_from_zero(const struct wly_column *column)
{
    long double low = positive_quartile(column, 1);
    long double spread = positive_quartile(column, 3) - low;
    return low > 1e4L ? low > 20 * spread : spread > 0 && low > 1000 * spread;
}

double wly_column_variety(const struct wly_column *column, const struct wly_column *other)
{
    struct wly_map seen = {0};
    size_t filled = 0;
    for (size_t i = 0; i < column->samples.count && filled < WLY_HEAD_SAMPLES; i++) {
        if (column->samples.items[i].hash) {
            wly_map_put(&seen, column->samples.items[i].hash,
                        other ? other->samples.items[i].hash : 0, 1);
            filled++;
        }
    }
    double share = (double)seen.count / (double)WLY_MAX(filled, 1U);
    wly_map_free(&seen);
    return share;
}

int wly_column_stated_power(const struct wly_column *column)
{
    bool is_in_ns = wly_column_holds_dates(column) || (column->clues & WLY_CLUE_OWN_UNIT);
    return is_in_ns ? 0 : column->hints.unit_power;
}

double wly_column_stated_multiple(const struct wly_column *column)
{
    bool is_in_ns = wly_column_holds_dates(column) || (column->clues & WLY_CLUE_OWN_UNIT);
    return is_in_ns || column->hints.unit_multiple == 0 ? 1 : column->hints.unit_multiple;
}

int wly_column_epoch_power(const struct wly_column *column)
{
    long double value = positive_quartile(column, 1);
    int stated = wly_column_stated_power(column);
    if (column->hints.counted || value < 1e9L || positive_quartile(column, 3) > 1.02L * value) {
        return WLY_NO_UNIT; /* the last is a run of years, or rather a clock that began with it */
    }
    for (int power = 9; power >= 0; power -= 3) {
        if (value >= 1e9L && value < 2.2e9L) {
            return stated == WLY_NO_UNIT || stated == power ? power : WLY_NO_UNIT;
        }
        value /= 1000;
    }
    return WLY_NO_UNIT;
}

long double wly_column_evident_ns(const struct wly_column *column)
{
    int power = wly_column_stated_power(column);
    power = power != WLY_NO_UNIT ? power : wly_column_epoch_power(column);
    return power == WLY_NO_UNIT ? NAN : powl(10, power) * wly_column_stated_multiple(column);
}

bool wly_column_is_surely_date(const struct wly_column *column)
{
    int power = wly_column_epoch_power(column);
    return wly_column_holds_dates(column) ||
           (power != WLY_NO_UNIT && (power < 9 || column->decimals || wly_column_is_timed(column)));
}

bool wly_column_is_timed(const struct wly_column *column)
{
    return column->hints.meaning >= WLY_MEANS_INSTANT || column->hints.counted ||
           wly_column_stated_power(column) != WLY_NO_UNIT;
}

long double wly_column_unit_ns(const struct wly_column *column)
{
    return powl(10, column->power) * (column->factor > 0 ? column->factor : 1);
}

/* Programs write 0 or -1 for a stage that was never reached. */
static bool means_never(const struct wly_column *column, long double value, long double other)
{
    return (value == 0 || value == -1) && column->most > 0 && other > 0;
}

struct wly_comparison wly_compare(const struct wly_column *column, long double scale,
                                  const struct wly_column *other)
{
    size_t room = column->samples.count;
    long double *others = wly_allocate(3 * room, sizeof *others);
    long double *values = others + room;
    long double *gaps = values + room;
    struct wly_comparison seen = {.is_never_earlier = true, .is_never_later = true};
    size_t count = 0;
    size_t agreeing = 0;
    size_t opposed = 0;
    for (size_t i = 0; i < room; i++) {
        long double value = column->samples.items[i].value;
        others[count] = other->samples.items[i].value;
        values[count] = value * scale;
        gaps[count] = values[count] - others[count];
        if (!isfinite(gaps[count]) || means_never(column, value, others[count])) {
            continue;
        }
        seen.is_never_earlier &= gaps[count] >= 0;
        seen.is_never_later &= gaps[count] <= 0;
        long double product =
            count ? (values[count] - values[count - 1]) * (others[count] - others[count - 1]) : 0;
        agreeing += product > 0;
        opposed += product < 0;
        count++;
    }
    seen.rows = count;
    seen.steps_agree = count > 1 && agreeing * 10 >= (count - 1) * 9;
    seen.varies_along =
        (seen.steps_agree && count >= FEWEST_AGREEING_ROWS) ||
        (double)agreeing - (double)opposed > 3.5 * sqrt((double)(agreeing + opposed));
    seen.size = count ? fabsl(wly_quartile(others, count, 2)) : wly_column_typical(other);
    seen.gap =
        count ? wly_quartile(gaps, count, 2) : wly_column_typical(column) * scale - seen.size;
    seen.gap_spread = spread_of(gaps, count);
    seen.spread = spread_of(values, count);
    seen.other_spread = spread_of(others, count);
    free(others);
    return seen;
}

bool wly_find_pace(const struct wly_column *column, const struct wly_column *other, int *power)
{
    struct wly_comparison seen = wly_compare(column, 1, other);
    if (!(seen.spread > 0 && seen.other_spread > 0 && isfinite(seen.other_spread / seen.spread))) {
        return false;
    }
    *power = (int)lroundl(log10l(seen.other_spread / seen.spread));
    return wly_keeps_pace(wly_compare(column, powl(10, *power), other), 2);
}

long double wly_column_last_digit(const struct wly_column *column)
{
    if (wly_column_stated_power(column) != 0 || column->decimals) {
        return powl(10, -column->decimals);
    }
    uint64_t digit_ns = 1000000000;
    for (size_t i = 0; i < column->samples.count && digit_ns > 1; i++) {
        long double ns = column->samples.items[i].value;
        while (ns > 0 && ns < 0x1p64L && (uint64_t)ns % digit_ns) {
            digit_ns /= 10;
        }
    }
    return digit_ns;
}

/* How far a distance between times, scaled, may be from a duration, as all three were rounded. A
 * time that went through a double has 16 digits, however many are printed. */
static long double tolerance(const struct wly_column *time, long double ratio,
                             const struct wly_column *duration)
{
    long double blur = time->decimals ? fmaxl(powl(10, -time->decimals), time->most * 2.3e-16L) : 1;
    return blur * ratio + powl(10, -duration->decimals);
}

static bool fits_difference(const struct wly_column *a, const struct wly_column *b,
                            long double ratio, const struct wly_column *duration, size_t needed)
{
    long double allowed = tolerance(a, ratio, duration);
    size_t rows = 0;
    size_t telling = 0;
    size_t misses = 0;
    for (size_t i = 0; i < a->samples.count && misses <= 3 + rows / 10; i++) {
        long double distance = fabsl(b->samples.items[i].value - a->samples.items[i].value);
        long double value = duration->samples.items[i].value;
        if (isfinite(distance) && value > 0) {
            bool fits = fabsl(distance * ratio - value) <= allowed + value * 1e-5L;
            rows++;
            misses += !fits;
            telling += fits && value > 10 * allowed;
        }
    }
    return telling >= needed && misses * 10 <= rows;
}

long double wly_difference_ratio(const struct wly_column *a, const struct wly_column *b,
                                 const struct wly_column *duration)
{
    /* The longest gives the ratio with the least rounding. */
    long double longest = 0;
    long double ratio = 0;
    for (size_t i = 0; i < a->samples.count; i++) {
        long double distance = fabsl(b->samples.items[i].value - a->samples.items[i].value);
        long double value = duration->samples.items[i].value;
        if (value > longest && distance > 0) {
            longest = value;
            ratio = value / distance;
        }
    }
    if (!(ratio > 1e-15L && ratio < 1e15L)) {
        return 0;
    }
    long double round = powl(10, roundl(log10l(ratio)));
    if (fits_difference(a, b, round, duration, 1)) {
        return round;
    }
    /* Any two constants have a ratio. */
    bool varies = duration->most > 1.1 * duration->least_positive;
    return varies && fits_difference(a, b, ratio, duration, 5) ? ratio : 0;
}

/* `way` is -1 for the step from an earlier row, and 1 for that to a later one. */
static bool fits_steps(const struct wly_column *time, long double ratio,
                       const struct wly_column *duration, int way)
{
    long double allowed = tolerance(time, ratio, duration);
    long count = (long)WLY_MIN(time->samples.count, WLY_HEAD_SAMPLES);
    size_t rows = 0;
    size_t fitting = 0;
    for (long i = way < 0; i < count - (way > 0); i++) {
        long double value = duration->samples.items[i].value;
        bool fits = false;
        for (long at = i + way; at >= 0 && at < count && labs(at - i) <= NEAR_ROWS && !fits;
             at += way) {
            long double step = time->samples.items[at].value - time->samples.items[i].value;
            fits = fabsl(step * way * ratio - value) <= allowed;
        }
        rows += value > 0;
        fitting += fits && value > 100 * allowed;
    }
    return rows >= 3 && fitting * 5 >= rows * 4;
}

long double wly_step_ratio(const struct wly_column *time, const struct wly_column *duration)
{
    for (int power = -9; power <= 9 && duration->least_positive < duration->most; power++) {
        for (int way = -1; way <= 1; way += 2) {
            if (fits_steps(time, powl(10, power), duration, way)) {
                return way * powl(10, power);
            }
        }
    }
    return 0;
}
