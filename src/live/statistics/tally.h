/* What a statistic keeps for one key: a count, a sum and, for a distribution, the spread. */
#ifndef WLY_LIVE_STATISTICS_TALLY_H
#define WLY_LIVE_STATISTICS_TALLY_H

#include <whylate/event.h>
#include <whylate/histogram.h>

#define WLY_MAX_BUCKETS 1024
#define WLY_DOUBLING_BUCKET_COUNT 16

enum wly_bucketing {
    WLY_NO_BUCKETS,
    WLY_FIXED_BUCKETS,
    WLY_DOUBLING_BUCKETS /* as narrow a power of two as lets 16 of them hold every value */
};

struct wly_bucket_plan {
    enum wly_bucketing bucketing;
    double min, max, width; /* if fixed; `max` is in the last bucket */
    size_t count;
};

struct wly_spread {
    long double min, max;
    /* Sums are of the distance from the first value, so that large values lose no variance. */
    long double origin, distances, squares;
    uint64_t not_finite;
    struct whylate_histogram *magnitudes[2]; /* of integers; [1] holds those below 0 */
    uint64_t underflows, overflows;
    long double first_bucket; /* if doubling: where they start, in widths */
    int width_exponent;
    uint64_t buckets[];
};

/* All zero is empty. */
struct wly_tally {
    uint64_t count;
    __int128 whole_sum;
    long double real_sum;
    bool has_real;
    struct wly_spread *spread;
    long double level, level_since_ns, area; /* of an average over time; the area is up to then */
};

long double wly_word_value(enum whylate_type type, uint64_t word);

void wly_tally_set_level(struct wly_tally *tally, long double level, long double now_ns);

/* For a field that is not text. */
void wly_tally_sum(struct wly_tally *tally, enum whylate_type type, uint64_t word);
void wly_tally_sample(struct wly_tally *tally, const struct wly_bucket_plan *plan,
                      enum whylate_type type, uint64_t word);
void wly_tally_clear(struct wly_tally *tally);

long double wly_tally_total(const struct wly_tally *tally);
double wly_tally_deviation(const struct wly_tally *tally); /* of a sample: over n - 1 */

/* Nearest-rank, of a distribution of integers that is not empty. */
__int128 wly_tally_percentile(const struct wly_tally *tally, unsigned percent);

#endif
