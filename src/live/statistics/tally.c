/* A long double holds every 64-bit integer exactly on both of our processors, so one path serves
 * integers and reals. */
#include "live/statistics/tally.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

#define REAL_BUCKET_BITS                                                    \
    10 /* a bucket is at least a thousandth of any real in the distribution \
        */
#define LEAST_EXPONENT (-1100)

long double wly_word_value(enum whylate_type type, uint64_t word)
{
    if (type == WHYLATE_TYPE_F64) {
        double real;
        memcpy(&real, &word, sizeof real);
        return real;
    }
    return type == WHYLATE_TYPE_U64 ? (long double)word : (long double)(int64_t)word;
}

void wly_tally_set_level(struct wly_tally *tally, long double level, long double now_ns)
{
    now_ns = WLY_MAX(now_ns, tally->level_since_ns); /* a late record takes no time back */
    tally->area += tally->level * (now_ns - tally->level_since_ns);
    tally->level = level;
    tally->level_since_ns = now_ns;
}

void wly_tally_sum(struct wly_tally *tally, enum whylate_type type, uint64_t word)
{
    tally->count++;
    if (type == WHYLATE_TYPE_F64) {
        tally->real_sum += wly_word_value(type, word);
        tally->has_real = true;
    } else {
        tally->whole_sum += type == WHYLATE_TYPE_U64 ? (__int128)word : (__int128)(int64_t)word;
    }
}

static void count_in_fixed_bucket(struct wly_spread *spread, const struct wly_bucket_plan *plan,
                                  long double value)
{
    if (value < plan->min) {
        spread->underflows++;
    } else if (value > plan->max) {
        spread->overflows++;
    } else {
        /* In binary, 0.3 / 0.1 falls a hair short of 3. */
        long double slack = plan->width == floor(plan->width) ? 0 : 1e-9L;
        size_t index = (size_t)((value - plan->min) / plan->width + slack);
        spread->buckets[WLY_MIN(index, plan->count - 1)]++;
    }
}

static long double in_widths(long double value, int width_exponent)
{
    return floorl(ldexpl(value, -width_exponent));
}

/* Moves the buckets so that they start at the least value, and hold the greatest. */
static void fit_buckets(struct wly_spread *spread, int least_exponent)
{
    int exponent = WLY_MAX(spread->width_exponent, least_exponent);
    while (in_widths(spread->max, exponent) - in_widths(spread->min, exponent) >=
           WLY_DOUBLING_BUCKET_COUNT) {
        exponent++;
    }
    long double first = in_widths(spread->min, exponent);
    uint64_t moved[WLY_DOUBLING_BUCKET_COUNT] = {0};
    for (int i = 0; i < WLY_DOUBLING_BUCKET_COUNT; i++) {
        if (spread->buckets[i]) {
            long double place =
                in_widths(spread->first_bucket + i, exponent - spread->width_exponent);
            moved[(int)(place - first)] += spread->buckets[i];
        }
    }
    memcpy(spread->buckets, moved, sizeof moved);
    spread->first_bucket = first;
    spread->width_exponent = exponent;
}

static void count_in_doubling_bucket(struct wly_spread *spread, long double value, bool is_real)
{
    int least_exponent = 0;
    if (is_real) {
        least_exponent = value == 0 ? LEAST_EXPONENT : ilogbl(value) - REAL_BUCKET_BITS;
    }
    if (value == spread->min || value == spread->max || least_exponent > spread->width_exponent) {
        fit_buckets(spread, least_exponent);
    }
    spread->buckets[(int)(in_widths(value, spread->width_exponent) - spread->first_bucket)]++;
}

void wly_tally_sample(struct wly_tally *tally, const struct wly_bucket_plan *plan,
                      enum whylate_type type, uint64_t word)
{
    if (!tally->spread) {
        tally->spread = wly_allocate(1, sizeof *tally->spread + plan->count * sizeof(uint64_t));
        tally->spread->width_exponent = LEAST_EXPONENT;
    }
    struct wly_spread *spread = tally->spread;
    long double value = wly_word_value(type, word);
    if (!isfinite(value)) {
        spread->not_finite++;
        return;
    }
    if (tally->count == 0) {
        spread->origin = spread->min = spread->max = value;
    }
    wly_tally_sum(tally, type, word);
    spread->min = WLY_MIN(spread->min, value);
    spread->max = WLY_MAX(spread->max, value);
    spread->distances += value - spread->origin;
    spread->squares += (value - spread->origin) * (value - spread->origin);
    if (type != WHYLATE_TYPE_F64) {
        struct whylate_histogram **magnitudes = &spread->magnitudes[value < 0];
        *magnitudes = *magnitudes ? *magnitudes : whylate_histogram_new();
        whylate_histogram_add(*magnitudes, value < 0 ? 0 - word : word);
    }
    if (plan->bucketing == WLY_FIXED_BUCKETS) {
        count_in_fixed_bucket(spread, plan, value);
    } else if (plan->bucketing == WLY_DOUBLING_BUCKETS) {
        count_in_doubling_bucket(spread, value, type == WHYLATE_TYPE_F64);
    }
}

void wly_tally_clear(struct wly_tally *tally)
{
    if (tally->spread) {
        whylate_histogram_free(tally->spread->magnitudes[0]);
        whylate_histogram_free(tally->spread->magnitudes[1]);
        free(tally->spread);
    }
    *tally = (struct wly_tally){0};
}

long double wly_tally_total(const struct wly_tally *tally)
{
    return (long double)tally->whole_sum + tally->real_sum;
}

double wly_tally_deviation(const struct wly_tally *tally)
{
    if (tally->count < 2) {
        return NAN;
    }
    const struct wly_spread *spread = tally->spread;
    long double scatter = spread->squares - spread->distances * spread->distances / tally->count;
    return (double)sqrtl(WLY_MAX(scatter, 0) / (tally->count - 1));
}

static uint64_t value_at_rank(const struct whylate_histogram *histogram, uint64_t rank)
{
    double count = (double)whylate_histogram_count(histogram);
    return whylate_histogram_quantile(histogram, ((double)rank - 0.5) / count);
}

__int128 wly_tally_percentile(const struct wly_tally *tally, unsigned percent)
{
    struct whylate_histogram *const *magnitudes = tally->spread->magnitudes;
    uint64_t rank = (uint64_t)(((unsigned __int128)tally->count * percent + 99) / 100);
    uint64_t negatives = magnitudes[1] ? whylate_histogram_count(magnitudes[1]) : 0;
    if (rank <= negatives) {
        return -(__int128)value_at_rank(magnitudes[1], negatives + 1 - rank);
    }
    return value_at_rank(magnitudes[0], rank - negatives);
}
