#include "live/statistics/rows.h"

#include <math.h>
#include <stdio.h>

#include "base/bytes.h"
#include "live/statistics/formula.h"

static struct wly_figure whole(__int128 value)
{
    return (struct wly_figure){.whole = value};
}

static struct wly_figure real(long double value)
{
    return (struct wly_figure){.is_real = true, .real = (double)value};
}

struct wly_figure_text wly_figure_text(struct wly_figure figure)
{
    struct wly_figure_text spelt = {""};
    if (figure.is_real) {
        *wly_put_f64(spelt.text, figure.real) = '\0';
        return spelt;
    }
    char *end = spelt.text + sizeof spelt.text;
    char *at = end - 1;
    unsigned __int128 rest = figure.whole < 0 ? -figure.whole : figure.whole;
    do {
        *--at = (char)('0' + (int)(rest % 10));
        rest /= 10;
    } while (rest);
    if (figure.whole < 0) {
        *--at = '-';
    }
    memmove(spelt.text, at, (size_t)(end - at));
    return spelt;
}

static struct wly_row *add_row(struct wly_rows *rows, const char *key, const char *part,
                               struct wly_figure value)
{
    struct wly_row *row = WLY_APPEND(&rows->list);
    *row = (struct wly_row){.key = key, .value = value, .share = NAN, .cumulative_share = NAN};
    snprintf(row->part, sizeof row->part, "%s", part);
    return row;
}

static struct wly_figure sum_of(const struct wly_tally *tally)
{
    return tally->has_real ? real(wly_tally_total(tally)) : whole(tally->whole_sum);
}

static long double amount_of(const struct wly_statistic *statistic, const struct wly_tally *tally)
{
    return statistic->measure == WLY_COUNT ? tally->count : wly_tally_total(tally);
}

struct bucket_writer {
    struct wly_rows *rows;
    const char *key;
    uint64_t samples, so_far;
};

static void add_bucket(struct bucket_writer *writer, const char *label, uint64_t count)
{
    struct wly_row *row = add_row(writer->rows, writer->key, label, whole(count));
    writer->so_far += count;
    row->is_bucket = true;
    row->share = (double)count / (double)writer->samples;
    row->cumulative_share = (double)writer->so_far / (double)writer->samples;
}

/* Integers are labelled with their last value, as gem5 does, and reals with the next one's first.
 */
static void add_range(struct bucket_writer *writer, long double low, long double width,
                      long double max, bool is_whole, uint64_t count)
{
    char label[sizeof writer->rows->list.items->part];
    long double high = WLY_MIN(low + (width - is_whole), max);
    if (!is_whole && fabsl(low) < width * 1e-9L) {
        low = 0; /* what -0.3 + 3 * 0.1 leaves */
    }
    if (!is_whole && fabsl(high) < width * 1e-9L) {
        high = 0;
    }
    int digits = is_whole ? 21 : 9;
    int length = snprintf(label, sizeof label, "%.*Lg", digits, low + 0.0L);
    if (high - low > width * 1e-9L) {
        snprintf(label + length, sizeof label - (size_t)length, "-%.*Lg", digits, high);
    }
    add_bucket(writer, label, count);
}

static void add_buckets(struct wly_rows *rows, const char *key, const struct wly_bucket_plan *plan,
                        const struct wly_tally *tally)
{
    const struct wly_spread *spread = tally->spread;
    struct bucket_writer writer = {rows, key, tally->count, 0};
    if (plan->bucketing == WLY_FIXED_BUCKETS) {
        bool is_whole =
            !tally->has_real && plan->min == floor(plan->min) && plan->width == floor(plan->width);
        add_bucket(&writer, "underflows", spread ? spread->underflows : 0);
        for (size_t i = 0; i < plan->count; i++) {
            add_range(&writer, plan->min + (long double)i * plan->width, plan->width, plan->max,
                      is_whole, spread ? spread->buckets[i] : 0);
        }
        add_bucket(&writer, "overflows", spread ? spread->overflows : 0);
    } else if (plan->bucketing == WLY_DOUBLING_BUCKETS && spread) {
        bool is_all_zero = spread->min == 0 && spread->max == 0;
        long double width = is_all_zero ? 1 : ldexpl(1, spread->width_exponent);
        for (int i = 0; writer.so_far < tally->count; i++) {
            add_range(&writer, (spread->first_bucket + i) * width, width, INFINITY,
                      !tally->has_real, spread->buckets[i]);
        }
    }
}

static void add_distribution(struct wly_rows *rows, const char *key,
                             const struct wly_bucket_plan *plan, const struct wly_tally *tally)
{
    const struct wly_spread *spread = tally->spread;
    add_row(rows, key, "samples", whole(tally->count));
    add_row(rows, key, "mean", real(tally->count ? wly_tally_total(tally) / tally->count : NAN));
    add_row(rows, key, "stdev", real(wly_tally_deviation(tally)));
    add_buckets(rows, key, plan, tally);
    if (tally->count == 0 || tally->has_real) {
        add_row(rows, key, "min_value", real(tally->count ? spread->min : NAN));
        add_row(rows, key, "max_value", real(tally->count ? spread->max : NAN));
    } else {
        add_row(rows, key, "min_value", whole((__int128)spread->min));
        add_row(rows, key, "max_value", whole((__int128)spread->max));
        add_row(rows, key, "p50", whole(wly_tally_percentile(tally, 50)));
        add_row(rows, key, "p90", whole(wly_tally_percentile(tally, 90)));
        add_row(rows, key, "p99", whole(wly_tally_percentile(tally, 99)));
    }
    if (spread && spread->not_finite) {
        add_row(rows, key, "not_finite", whole(spread->not_finite));
    }
    add_row(rows, key, "sum", sum_of(tally));
    add_row(rows, key, "total", whole(tally->count));
}

static long double amount_at(const struct wly_statistic *statistic, const char *key)
{
    return amount_of(statistic, wly_statistic_tally(statistic, key));
}

long double wly_statistic_value(const struct wly_statistic *statistic, const char *key,
                                const struct wly_span *span)
{
    if (statistic->measure <= WLY_SUM) {
        return amount_at(statistic, key);
    }
    if (statistic->measure == WLY_AVERAGE) {
        struct wly_tally tally = *wly_statistic_tally(statistic, key);
        wly_tally_set_level(&tally, tally.level, span->end_ns + span->end_rest_ns);
        return wly_span_ns(span) > 0 ? tally.area / wly_span_ns(span) : NAN;
    }
    long double below = statistic->denominator ? amount_at(statistic->denominator, key)
                        : statistic->cycle_ns  ? wly_span_ns(span) / statistic->cycle_ns
                                               : wly_span_ns(span) / 1e9L;
    return below != 0 ? amount_at(statistic->numerator, key) / below : NAN;
}

static void add_rows_of_key(struct wly_rows *rows, const struct wly_statistic *statistic,
                            const char *key, const struct wly_tally *tally,
                            const struct wly_span *span)
{
    if (statistic->measure == WLY_COUNT) {
        add_row(rows, key, "", whole(tally->count));
    } else if (statistic->measure == WLY_SUM) {
        add_row(rows, key, "", sum_of(tally));
    } else if (statistic->measure == WLY_DISTRIBUTION) {
        add_distribution(rows, key, &statistic->buckets, tally);
    } else if (statistic->measure == WLY_FORMULA) {
        add_row(rows, key, "", real(wly_formula_value(statistic, key, span)));
    } else {
        add_row(rows, key, "", real(wly_statistic_value(statistic, key, span)));
    }
}

struct entry {
    const char *key;
    const struct wly_cell *cell;
};

static int compare_ranks(struct wly_key_rank a, struct wly_key_rank b)
{
    return a.is_number != b.is_number ? WLY_COMPARE(b.is_number, a.is_number)
                                      : WLY_COMPARE(a.number, b.number);
}

/* For each of the two keys: numbers first, by value; then text. */
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    size_t first_bytes = (size_t)(strchrnul(a->key, WLY_KEY_SEPARATOR) - a->key) + 1;
    int order = compare_ranks(a->cell->ranks[0], b->cell->ranks[0]);
    order = order ? order : strncmp(a->key, b->key, first_bytes);
    order = order ? order : compare_ranks(a->cell->ranks[1], b->cell->ranks[1]);
    return order ? order : strcmp(a->key, b->key);
}

struct entries {
    WLY_ARRAY(struct entry) list;
    struct wly_names keys;
};

static void add_own_entries(struct entries *entries, const struct wly_statistic *from)
{
    for (size_t i = 0; from && i < from->cells.count; i++) {
        const char *key = from->keys.texts.items[i];
        if (wly_names_add(&entries->keys, key) == entries->list.count) {
            *WLY_APPEND(&entries->list) = (struct entry){key, &from->cells.items[i]};
        }
    }
}

static void add_entries(struct entries *entries, const struct wly_statistic *from)
{
    if (from->by) {
        add_own_entries(entries, from);
        add_own_entries(entries, from->numerator);
        add_own_entries(entries, from->denominator);
    }
}

void wly_rows_of(struct wly_rows *rows, const struct wly_statistic *statistic,
                 const struct wly_span *span)
{
    struct entries entries = {0};
    add_entries(&entries, statistic);
    for (size_t i = 0; i < statistic->terms.count; i++) {
        const struct wly_formula_term *term = &statistic->terms.items[i];
        if (term->operand && !term->choice) {
            add_entries(&entries, term->operand);
        }
    }
    if (entries.list.count > 0) {
        qsort(entries.list.items, entries.list.count, sizeof(struct entry), compare_entries);
    }
    rows->list.count = 0;
    long double total = amount_of(statistic, &statistic->total), so_far = 0;
    for (size_t i = 0; i < entries.list.count; i++) {
        const struct wly_tally *tally = &entries.list.items[i].cell->tally;
        add_rows_of_key(rows, statistic, entries.list.items[i].key, tally, span);
        if (statistic->measure <= WLY_SUM && total > 0) {
            so_far += amount_of(statistic, tally);
            rows->list.items[i].share = (double)(amount_of(statistic, tally) / total);
            rows->list.items[i].cumulative_share = (double)(so_far / total);
        }
    }
    add_rows_of_key(rows, statistic, NULL, &statistic->total, span);
    wly_names_free(&entries.keys);
    free(entries.list.items);
}
