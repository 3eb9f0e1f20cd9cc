/* How long a duration is on the row's own clock, where nothing but the other rows can say.
 *
 * That both are written alike says nothing: whole microseconds stand beside whole milliseconds as
 * often as whole milliseconds do.
 */
#include <math.h>

#include "import/table/measure.h"

#define FEWEST_FALLS 8  /* fewer rows are put in order by chance */
#define FEWEST_TURNS 10 /* and fewer steps follow a duration by chance */
#define LEAST_SIGMAS 6
#define MAX_WRITER_COLUMNS 8

/* The sum of the steps backwards in a * time + b * duration, over the first rows. */
static long double disorder(const struct wly_column *time, long double a,
                            const struct wly_column *duration, long double b, size_t *falls)
{
    long double sum = 0;
    long double last = NAN;
    *falls = 0;
    for (size_t i = 0; i < WLY_MIN(time->samples.count, WLY_HEAD_SAMPLES); i++) {
        long double value = a * time->samples.items[i].value + b * duration->samples.items[i].value;
        if (isfinite(value) && duration->samples.items[i].value >= 0) {
            *falls += value < last;
            sum += value < last ? last - value : 0;
            last = value;
        }
    }
    return sum;
}

/* Rows are written when they end, so starts of 30, 10, 45 with durations of 20, 45, 15 are in
 * order as 50, 55, 60. The two must cancel: a table may as well be sorted by its durations. */
static bool orders_rows(const struct wly_column *time, const struct wly_column *duration,
                        long double ratio)
{
    size_t falls;
    long double left = disorder(time, 1, duration, ratio, &falls);
    return 4 * left < disorder(time, 0, duration, ratio, &falls) &&
           4 * left < disorder(time, 1, duration, 0, &falls) && falls >= FEWEST_FALLS;
}

/* A writer that does one thing at a time never overlaps itself, and its next row comes later by as
 * much as this one took longer. Without a `writer`, all rows are of one. */
static bool paces_writer(const struct wly_column *time, const struct wly_column *duration,
                         long double ratio, const struct wly_column *writer)
{
    long double rounding = 2 * wly_column_last_digit(time);
    long double count = 0;
    long double overlaps = 0;
    long double x = 0;
    long double y = 0;
    long double xx = 0;
    long double xy = 0;
    long double yy = 0;
    struct wly_map latest = {0};
    for (size_t i = 0; i < WLY_MIN(time->samples.count, WLY_HEAD_SAMPLES); i++) {
        uint64_t key = writer ? writer->samples.items[i].hash : 1;
        size_t before = wly_map_get(&latest, key, 0);
        wly_map_put(&latest, key, 0, i + 1);
        if (!before--) {
            continue;
        }
        long double step = time->samples.items[i].value - time->samples.items[before].value;
        long double took = duration->samples.items[ratio < 0 ? i : before].value * fabsl(ratio);
        if (isfinite(step) && took >= 0) {
            count++;
            overlaps += took > step + rounding;
            x += took;
            y += step;
            xx += took * took;
            xy += took * step;
            yy += step * step;
        }
    }
    wly_map_free(&latest);
    if (count < FEWEST_TURNS || overlaps * 20 > count ||
        duration->least_positive >= duration->most) {
        return false;
    }
    xx -= x * x / count;
    xy -= x * y / count;
    yy -= y * y / count;
    long double slope = xx > 0 ? xy / xx : 0;
    long double variance = (yy - slope * xy) / (count - 2) / xx;
    return slope > 0.5L && slope < 2 && slope * slope > LEAST_SIGMAS * LEAST_SIGMAS * variance;
}

/* A negative ratio is for a time that is its row's end. */
static bool fits_rows(const struct wly_table *table, const struct wly_column *duration,
                      long double ratio)
{
    const struct wly_column *time = table->times.items[0];
    bool fits = orders_rows(time, duration, ratio) || paces_writer(time, duration, ratio, NULL);
    for (size_t i = 0, tried = 0; i < table->columns.count && tried < MAX_WRITER_COLUMNS; i++) {
        const struct wly_column *column = &table->columns.items[i];
        if (column != time && column != duration && wly_column_may_be_label(column)) {
            fits = fits || paces_writer(time, duration, ratio, column);
            tried++;
        }
    }
    return fits;
}

long double wly_pace_ratio(const struct wly_table *table, const struct wly_column *duration)
{
    for (int power = -9; power <= 9; power += 3) {
        long double ratio = powl(10, power);
        if (fits_rows(table, duration, ratio) || fits_rows(table, duration, -ratio)) {
            return ratio;
        }
    }
    return 0;
}
