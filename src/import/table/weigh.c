/* Beside several times, a plainly named duration must be the distance between two of them.
 *
 * The times are then used, unless they are cut to whole seconds or never differ. Otherwise there
 * are two answers to how long a row took, and the user must choose.
 */
#include <math.h>

#include "import/table/measure.h"

#define SECOND_NS 1e9L
#define MAX_WEIGHED_TIMES 16U /* every pair is tried; more are plainly the stages */

/* In nine rows of ten, and within a tenth, since another timer may measure a little more. */
static bool is_distance(const struct wly_column *total, long double unit_ns,
                        const struct wly_column *a, const struct wly_column *b, long double blur_ns)
{
    long double a_ns = wly_column_evident_ns(a);
    long double b_ns = wly_column_evident_ns(b);
    blur_ns += wly_column_last_digit(total) * unit_ns;
    size_t rows = 0;
    size_t misses = 0;
    for (size_t i = 0; i < total->samples.count; i++) {
        long double took_ns = total->samples.items[i].value * unit_ns;
        long double from_ns = a->samples.items[i].value * a_ns;
        long double to_ns = b->samples.items[i].value * b_ns;
        if (took_ns > 0 && from_ns > 0 && to_ns > 0) {
            rows++;
            misses += fabsl(fabsl(to_ns - from_ns) - took_ns) > took_ns / 10 + blur_ns;
        }
    }
    return misses * 10 <= rows;
}

/* In its stated unit, or else in any. */
static bool lies_between(const struct wly_column *total, const struct wly_column *a,
                         const struct wly_column *b, long double blur_ns)
{
    long double unit_ns = wly_column_evident_ns(total);
    bool fits = (total->clues & WLY_CLUE_TWO_PARTS) && is_distance(total, 1 / 60.0L, a, b, blur_ns);
    for (int power = 0; power <= (isnan(unit_ns) ? 9 : 0) && !fits; power += 3) {
        fits = is_distance(total, isnan(unit_ns) ? powl(10, power) : unit_ns, a, b, blur_ns);
    }
    return fits;
}

static bool is_earlier(const struct wly_column *a, const struct wly_column *b)
{
    struct wly_comparison seen =
        wly_compare(a, wly_column_evident_ns(a) / wly_column_evident_ns(b), b);
    return seen.gap < 0 || (seen.is_never_later && !seen.is_never_earlier);
}

/* As where it is written in two zones. */
static bool are_one_instant(const struct wly_table *table)
{
    bool are_one = true;
    for (size_t i = 1; i < table->times.count && are_one; i++) {
        struct wly_comparison seen = wly_compare(table->times.items[i], 1, table->times.items[0]);
        are_one = seen.rows > 3 && seen.is_never_earlier && seen.is_never_later;
    }
    return are_one;
}

int wly_table_weigh_times(struct wly_table *table, struct whylate_error *error)
{
    if (are_one_instant(table) && wly_table_may_have_durations(table)) {
        wly_table_keep_times(table, 1);
        return 0;
    }
    struct wly_column **times = table->times.items;
    size_t count = table->times.count;
    size_t first = 0;
    size_t last = 0;
    long double blur_ns = 0;
    for (size_t i = 0; i < count; i++) {
        if (count > MAX_WEIGHED_TIMES || isnan(wly_column_evident_ns(times[i])) ||
            (!times[i]->dates && wly_source_setting(table->source, "time-unit"))) {
            return 0;
        }
        blur_ns = fmaxl(blur_ns, wly_column_last_digit(times[i]) * wly_column_evident_ns(times[i]));
        first = is_earlier(times[i], times[first]) ? i : first;
        last = is_earlier(times[last], times[i]) ? i : last;
    }
    size_t rival = SIZE_MAX;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct wly_column *total = &table->columns.items[i];
        if (!wly_column_is_plainly(total, WLY_MEANS_DURATION) ||
            !wly_column_may_be_duration(total)) {
            continue;
        }
        bool is_finer = blur_ns >= SECOND_NS && !(total->clues & WLY_CLUE_TWO_PARTS) &&
                        !(wly_column_last_digit(total) * wly_column_evident_ns(total) >= SECOND_NS);
        if (is_finer && lies_between(total, times[first], times[last], blur_ns)) {
            for (size_t at = count; at-- > 0;) {
                first = times[at]->hints.is_start ? at : first;
            }
            struct wly_column *kept = times[first];
            wly_table_keep_times(table, 0);
            wly_table_give_part(table, kept, WLY_PART_TIME);
            return 0;
        }
        for (size_t pair = 0; pair < count * count; pair++) {
            if (pair / count < pair % count &&
                lies_between(total, times[pair / count], times[pair % count], blur_ns)) {
                return 0;
            }
        }
        rival = WLY_MIN(rival, i);
    }
    if (rival == SIZE_MAX) {
        return 0;
    }
    char *word = wly_column_as_word(&table->columns.items[rival]);
    char *problem =
        wly_format_text("\"%.80s\" is not the time from \"%.80s\" to \"%.80s\"",
                        table->columns.items[rival].name, times[first]->name, times[last]->name);
    char *remedy = wly_format_text(
        "give --duration-column '%s' to take it, or --duration-column none to take the times",
        word);
    wly_table_fail(table, problem, remedy, error);
    free(word);
    free(problem);
    free(remedy);
    return -1;
}
