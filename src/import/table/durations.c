/* In a table with one time or none: which duration is the whole of a row, and which are its parts.
 *
 * The whole is, in this order, the duration that equals the step from an earlier row's time, the
 * one that others sum to, or the longest that is named like a total. Only durations that sum to it
 * are its parts; others may overlap, and stay fields.
 */
#include <math.h>

#include "import/table/measure.h"

#define MAX_CANDIDATES 32
#define MAX_SUMMANDS 12 /* every subset of these is tried */

struct columns {
    struct wly_column *items[MAX_CANDIDATES];
    size_t count;
};

static bool holds_amounts(const struct wly_column *column)
{
    return column->part == WLY_PART_FIELD && column->numbers > column->texts && column->most > 0 &&
           column->negatives == column->minus_ones && !(column->clues & WLY_CLUE_HUGE) &&
           wly_column_epoch_power(column) == WLY_NO_UNIT;
}

bool wly_column_may_be_duration(const struct wly_column *column)
{
    if (wly_column_holds_dates(column)) { /* 00:01:30, or 2 days 00:01:30 */
        return column->part == WLY_PART_FIELD && column->least >= 0 &&
               column->most < 1000.0 * WLY_DAY_NS &&
               (wly_column_means(column, WLY_MEANS_TOTAL) ||
                wly_column_means(column, WLY_MEANS_DURATION));
    }
    switch (column->hints.meaning) {
    case WLY_MEANS_TOTAL:
    case WLY_MEANS_DURATION:
        return holds_amounts(column);
    case WLY_MEANS_TIME:
        return holds_amounts(column) && !column->hints.is_start && !column->hints.is_end;
    case WLY_MEANS_NOTHING:
        return holds_amounts(column) &&
               (wly_column_stated_power(column) != WLY_NO_UNIT || column->hints.counted);
    default:
        return false;
    }
}

struct wly_column *wly_table_unnamed_duration(const struct wly_table *table)
{
    struct wly_column *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < table->columns.count && !table->header_line && !table->sheet; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (holds_amounts(column) && column != table->id && column != table->stage_name &&
            wly_column_scatters(column)) {
            found = column;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

/* From the part's unit to the total's. One that states none is taken to have the other's. */
static long double scale_to(const struct wly_column *part, const struct wly_column *total)
{
    int from = wly_column_stated_power(part);
    int to = wly_column_stated_power(total);
    return from == WLY_NO_UNIT || to == WLY_NO_UNIT
               ? 1
               : powl(10, from - to) * wly_column_stated_multiple(part) /
                     wly_column_stated_multiple(total);
}

struct summands {
    const struct wly_column *total;
    struct columns parts;
    long double scales[MAX_SUMMANDS], roundings[MAX_SUMMANDS];
    long double rounding;
};

/* How far the chosen parts are from the total, over all rows; infinite unless rounding explains it.
 */
static long double error_of_sum(const struct summands *summands, unsigned chosen)
{
    long double error = 0;
    long double least_rest = INFINITY;
    long double most_rest = -INFINITY;
    size_t rows = 0;
    size_t misses = 0;
    for (size_t row = 0; row < summands->total->samples.count && misses <= 1 + rows / 20; row++) {
        long double total = summands->total->samples.items[row].value;
        long double rest = total;
        long double allowed = summands->rounding + total * 1e-9L;
        for (size_t i = 0; total > 0 && i < summands->parts.count; i++) {
            long double value = summands->parts.items[i]->samples.items[row].value;
            if ((chosen >> i & 1) && value >= 0) {
                rest -= value * summands->scales[i];
                allowed += summands->roundings[i];
            }
        }
        error += total > 0 ? fminl(fabsl(rest), 2 * allowed) : 0;
        least_rest = total > 0 ? fminl(least_rest, rest) : least_rest;
        most_rest = total > 0 ? fmaxl(most_rest, rest) : most_rest;
        rows += total > 10 * allowed;
        misses += total > 0 && fabsl(rest) > allowed;
    }
    /* What is left over alike in every row is no rounding. */
    bool is_biased =
        fabsl(least_rest) > summands->rounding && most_rest - least_rest < summands->rounding;
    return rows >= 2 && misses * 20 <= rows && !is_biased ? error : INFINITY;
}

/* The columns, two at least, that sum to `total` most closely. */
static struct columns find_parts(struct wly_table *table, const struct wly_column *total)
{
    struct summands summands = {.total = total, .rounding = powl(10, -total->decimals) / 2};
    for (size_t i = 0; i < table->columns.count && summands.parts.count < MAX_SUMMANDS; i++) {
        struct wly_column *column = &table->columns.items[i];
        bool may_be = wly_column_may_be_duration(column) ||
                      (wly_column_means(column, WLY_MEANS_NOTHING) && holds_amounts(column));
        long double scale = scale_to(column, total);
        if (!may_be || column == total || column == table->id) {
            continue;
        }
        struct wly_comparison seen = wly_compare(column, scale, total);
        if (!seen.is_never_earlier && seen.gap <= 0) {
            summands.scales[summands.parts.count] = scale;
            summands.roundings[summands.parts.count] = scale * powl(10, -column->decimals) / 2;
            summands.parts.items[summands.parts.count++] = column;
        }
    }
    unsigned best = 0;
    long double least_error = INFINITY;
    for (unsigned chosen = 1; chosen < 1U << summands.parts.count; chosen++) {
        long double error = chosen & (chosen - 1) ? error_of_sum(&summands, chosen) : INFINITY;
        if (error < least_error) {
            best = chosen;
            least_error = error;
        }
    }
    struct columns parts = {0};
    for (size_t i = 0; i < summands.parts.count; i++) {
        if (best >> i & 1) {
            parts.items[parts.count++] = summands.parts.items[i];
        }
    }
    return parts;
}

static bool holds_all(const struct wly_column *total, const struct columns *others)
{
    for (size_t i = 0; i < others->count; i++) {
        const struct wly_column *other = others->items[i];
        struct wly_comparison seen = wly_compare(other, scale_to(other, total), total);
        if (other != total && (!seen.rows || !seen.is_never_later)) {
            return false;
        }
    }
    return true;
}

/* The longest that is named like a total, of those that most rows have. */
static struct wly_column *longest_total(const struct columns *totals)
{
    struct wly_column *best = NULL;
    for (size_t i = 0; i < totals->count; i++) {
        struct wly_column *column = totals->items[i];
        bool is_longer = best && wly_column_filled(column) * 2 > wly_column_filled(best) &&
                         wly_compare(column, scale_to(column, best), best).gap > 0;
        if (!best || wly_column_filled(column) > 2 * wly_column_filled(best) || is_longer) {
            best = column;
        }
    }
    return best;
}

/* A duration that outlasts `total` in every row, where that is named like the total of a part. */
static const struct wly_column *find_longer(const struct wly_column *total,
                                            const struct columns *candidates)
{
    for (size_t i = 0; i < candidates->count && total->hints.is_qualified; i++) {
        const struct wly_column *other = candidates->items[i];
        struct wly_comparison seen = wly_compare(other, scale_to(other, total), total);
        if (seen.rows && seen.is_never_earlier && seen.gap > 0 && other->least < other->most) {
            return other;
        }
    }
    return NULL;
}

/* A column that may as well be the total, though `total` is no shorter. The longer may be a limit,
 * a percentile, or the length of what was worked on: "audio_duration_s" beside "latency_ms". */
static struct wly_column *find_rival(const struct wly_column *total,
                                     const struct columns *candidates)
{
    for (size_t i = 0; i < candidates->count; i++) {
        struct wly_column *other = candidates->items[i];
        bool is_total = wly_column_means(other, WLY_MEANS_TOTAL);
        bool may_be_length = wly_name_has_word(total->name, "duration dur") &&
                             !wly_name_has_word(total->name, "total request") &&
                             scale_to(other, total) < 1;
        if (other != total && other->least < other->most &&
            (total->hints.is_bare ? is_total && may_be_length : is_total || may_be_length)) {
            return other;
        }
    }
    return NULL;
}

/* Beside one that varies, what never does is a setting. */
static void drop_settings(struct columns *totals)
{
    size_t kept = 0;
    for (size_t i = 0; i < totals->count; i++) {
        if (totals->items[i]->least < totals->items[i]->most || totals->items[i]->hints.is_bare) {
            totals->items[kept++] = totals->items[i];
        }
    }
    totals->count = kept ? kept : totals->count;
}

static struct wly_column *find_total(struct wly_table *table, const struct columns *candidates)
{
    struct columns totals = {0};
    struct columns sums = {0};
    for (size_t i = 0; i < candidates->count; i++) {
        struct wly_column *column = candidates->items[i];
        if (table->times.count && wly_step_ratio(table->times.items[0], column) > 0 &&
            !wly_column_means(column, WLY_MEANS_DURATION)) {
            table->ends_at_time = true;
            return column;
        }
        if (wly_column_means(column, WLY_MEANS_TOTAL)) {
            totals.items[totals.count++] = column;
        }
        if (find_parts(table, column).count) {
            sums.items[sums.count++] = column;
        }
    }
    drop_settings(&totals);
    struct wly_column *sum = longest_total(&sums);
    struct wly_column *total = longest_total(&totals);
    if (sum && (!total || !holds_all(total, &sums))) {
        return sum;
    }
    const struct wly_column *longer = total ? find_longer(total, candidates) : NULL;
    struct wly_column *other = total && total != sum ? find_rival(total, candidates) : NULL;
    if (other && !longer) {
        bool is_likelier = other->hints.is_bare && wly_column_means(other, WLY_MEANS_TOTAL);
        wly_table_doubt(
            table, "unknown_total",
            "\"%s\" is taken as the time of a whole row, but that may be \"%s\"; choose "
            "with --duration-column",
            (is_likelier ? other : total)->name, (is_likelier ? total : other)->name);
        return is_likelier ? other : total;
    }
    if (longer) {
        wly_table_doubt(table, "unknown_total",
                        "\"%s\" is taken as the time of a whole row, though \"%s\" is longer; "
                        "choose with --duration-column",
                        total->name, longer->name);
    } else if (total && !holds_all(total, &totals)) {
        wly_table_doubt(table, "unknown_total",
                        "\"%s\" is taken as the time of a whole row, though others are named so "
                        "too; choose with --duration-column",
                        total->name);
    }
    return candidates->count == 1 ? candidates->items[0] : total;
}

/* The one that is never shorter than the others, if one of those rises and falls with it. Stages
 * that follow one another vary apart. */
static struct wly_column *find_holder(const struct columns *candidates)
{
    struct wly_column *longest = longest_total(candidates);
    for (size_t i = 0; i < candidates->count; i++) {
        const struct wly_column *other = candidates->items[i];
        if (other != longest &&
            wly_keeps_pace(wly_compare(other, scale_to(other, longest), longest), 2)) {
            return holds_all(longest, candidates) ? longest : NULL;
        }
    }
    return NULL;
}

static void infer_durations(struct wly_table *table)
{
    struct columns candidates = {0};
    for (size_t i = 0; i < table->columns.count && candidates.count < MAX_CANDIDATES; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (wly_column_may_be_duration(column) && column != table->id &&
            column != table->other_clock) {
            candidates.items[candidates.count++] = column;
        }
    }
    table->total = find_total(table, &candidates);
    if (table->total) {
        return;
    }
    table->total = candidates.count ? find_holder(&candidates) : wly_table_unnamed_duration(table);
    if (table->total) {
        wly_table_doubt(table, "unknown_total",
                        "\"%s\" is taken as the time of a whole row, though nothing names it so; "
                        "choose with --duration-column",
                        table->total->name);
    }
    if (table->total || !candidates.count) {
        return;
    }
    for (size_t i = 0; i < candidates.count; i++) {
        wly_table_give_part(table, candidates.items[i], WLY_PART_DURATION);
    }
    wly_table_doubt(table, "unknown_total",
                    "\"%s\" and the columns like it look like durations, and are taken to follow "
                    "one another; name them, or the one that is the whole, with --duration-column, "
                    "or give --time-columns if they are times",
                    candidates.items[0]->name);
}

void wly_table_find_durations(struct wly_table *table)
{
    const struct wly_column *time = table->times.count ? table->times.items[0] : NULL;
    if (table->parts.count == 1) {
        table->total = table->parts.items[--table->parts.count];
        table->ends_at_time = time && wly_step_ratio(time, table->total) > 0;
    } else if (!table->parts.count) {
        infer_durations(table);
    }
    if (table->total) {
        struct columns parts =
            table->stage_name ? (struct columns){0} : find_parts(table, table->total);
        table->total->part = WLY_PART_DURATION;
        for (size_t i = 0; i < parts.count; i++) {
            wly_table_give_part(table, parts.items[i], WLY_PART_DURATION);
        }
    }
    table->ends_at_time |= time && time->hints.is_end && (table->total || table->parts.count);
}
