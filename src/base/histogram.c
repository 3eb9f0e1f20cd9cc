/* The mergeable histogram.
 *
 * It keeps its first 8,192 values as they are. After that it has 256 buckets for each power of two,
 * allocated as they are used, and each remembers the largest value in it. */
#include <whylate/histogram.h>

#include <math.h>

#include "base/memory.h"

#define EXACT_VALUES 8192
#define PAGE_BITS 8
#define PAGE_BUCKETS (1U << PAGE_BITS)
#define PAGES (64 - PAGE_BITS + 1)

/* Saved, it is these words, and then a value and a count for each bucket. */
enum saved_word {
    SAVED_MAGIC,
    SAVED_COUNT,
    SAVED_MIN,
    SAVED_SUM_LOW,
    SAVED_SUM_HIGH,
    SAVED_HEAD_WORDS
};
#define MAGIC UINT64_C(0x3154534948594C57) /* "WLYHIST1" */

struct bucket {
    uint64_t count, largest;
};

struct whylate_histogram {
    uint64_t count, min, max;
    unsigned __int128 sum;
    WLY_ARRAY(uint64_t) values;
    size_t sorted_count;
    uint64_t page_counts[PAGES];
    struct bucket **pages; /* NULL while the values are kept */
};

struct whylate_histogram *whylate_histogram_new(void)
{
    struct whylate_histogram *histogram = wly_allocate(1, sizeof *histogram);
    histogram->min = UINT64_MAX;
    return histogram;
}

void whylate_histogram_free(struct whylate_histogram *histogram)
{
    if (!histogram) {
        return;
    }
    for (size_t i = 0; histogram->pages && i < PAGES; i++) {
        free(histogram->pages[i]);
    }
    free(histogram->pages);
    free(histogram->values.items);
    free(histogram);
}

static inline void add_to_bucket(struct whylate_histogram *histogram, struct bucket **pages,
                                 uint64_t value, uint64_t count)
{
    uint64_t shift = (63 ^ (uint64_t)__builtin_clzll(value | PAGE_BUCKETS)) - PAGE_BITS;
    uint64_t leading = value >> shift;
    uint64_t page = shift + (leading >> PAGE_BITS);
    if (WLY_RARELY(!pages[page])) {
        pages[page] = wly_allocate(PAGE_BUCKETS, sizeof(struct bucket));
    }
    struct bucket *bucket = &pages[page][leading % PAGE_BUCKETS];
    histogram->page_counts[page] += count;
    bucket->count += count;
    if (WLY_RARELY(value > bucket->largest)) {
        bucket->largest = value;
        histogram->max = WLY_MAX(histogram->max, value);
    }
}

static void change_to_buckets(struct whylate_histogram *histogram)
{
    histogram->pages = wly_allocate(PAGES, sizeof(struct bucket *));
    for (size_t i = 0; i < histogram->values.count; i++) {
        add_to_bucket(histogram, histogram->pages, histogram->values.items[i], 1);
    }
    free(histogram->values.items);
    histogram->values = (__typeof__(histogram->values)){0};
}

/* Leaves the minimum and the sum to the caller, since a bucket does not know them. */
static inline void add_many(struct whylate_histogram *histogram, uint64_t value, uint64_t count)
{
    histogram->count += count;
    histogram->max = WLY_MAX(histogram->max, value);
    if (!histogram->pages && histogram->count > EXACT_VALUES) {
        change_to_buckets(histogram);
    }
    if (histogram->pages) {
        add_to_bucket(histogram, histogram->pages, value, count);
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        *WLY_APPEND(&histogram->values) = value;
    }
}

void whylate_histogram_add(struct whylate_histogram *histogram, uint64_t value)
{
    histogram->min = WLY_MIN(histogram->min, value);
    histogram->sum += value;
    add_many(histogram, value, 1);
}

void whylate_histogram_add_all(struct whylate_histogram *histogram, const uint64_t *values,
                               size_t count)
{
    for (; count && !histogram->pages; count--) {
        whylate_histogram_add(histogram, *values++);
    }
    /* In locals, since the compiler must take any bucket to be one of them. */
    uint64_t min = histogram->min;
    struct bucket **pages = histogram->pages;
    unsigned __int128 sum = histogram->sum;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = values[i];
        min = WLY_MIN(min, value);
        sum += value;
        add_to_bucket(histogram, pages, value, 1);
    }
    histogram->min = min;
    histogram->sum = sum;
    histogram->count += count;
}

void whylate_histogram_merge(struct whylate_histogram *into, const struct whylate_histogram *from)
{
    /* Through a copy, so that a histogram can be merged into itself. */
    size_t count = whylate_histogram_save(from, NULL, 0);
    uint64_t *words = wly_allocate(count, sizeof *words);
    whylate_histogram_save(from, words, count);
    into->min = WLY_MIN(into->min, from->min);
    into->sum += from->sum;
    for (size_t i = SAVED_HEAD_WORDS; i < count; i += 2) {
        add_many(into, words[i], words[i + 1]);
    }
    free(words);
}

uint64_t whylate_histogram_count(const struct whylate_histogram *histogram)
{
    return histogram->count;
}

uint64_t whylate_histogram_min(const struct whylate_histogram *histogram)
{
    return histogram->count ? histogram->min : 0;
}

uint64_t whylate_histogram_max(const struct whylate_histogram *histogram)
{
    return histogram->max;
}

double whylate_histogram_mean(const struct whylate_histogram *histogram)
{
    return histogram->count ? (double)((long double)histogram->sum / histogram->count) : 0;
}

static int compare_values(const void *a, const void *b)
{
    return WLY_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The order of the values is no part of what a caller sees, hence the cast. */
static const uint64_t *sorted_values(const struct whylate_histogram *histogram)
{
    if (histogram->sorted_count != histogram->values.count) {
        qsort(histogram->values.items, histogram->values.count, sizeof(uint64_t), compare_values);
        ((struct whylate_histogram *)histogram)->sorted_count = histogram->values.count;
    }
    return histogram->values.items;
}

bool whylate_histogram_next(const struct whylate_histogram *histogram, size_t *cursor,
                            uint64_t *value, uint64_t *count)
{
    if (!histogram->pages) {
        const uint64_t *values = sorted_values(histogram);
        for (*count = 0; *cursor < histogram->count && (!*count || values[*cursor] == *value);
             ++*count) {
            *value = values[(*cursor)++];
        }
        return *count > 0;
    }
    while (*cursor < PAGES * PAGE_BUCKETS) {
        const struct bucket *page = histogram->pages[*cursor / PAGE_BUCKETS];
        size_t index = *cursor % PAGE_BUCKETS;
        *cursor += page ? 1 : PAGE_BUCKETS - index;
        if (page && page[index].count) {
            *value = page[index].largest;
            *count = page[index].count;
            return true;
        }
    }
    return false;
}

uint64_t whylate_histogram_quantile(const struct whylate_histogram *histogram, double fraction)
{
    if (histogram->count == 0 || !(fraction > 0)) {
        return whylate_histogram_min(histogram);
    }
    /* 0.07 is a hair more than 7/100 in binary, which must not make its rank in 100 the eighth. */
    long double place = (long double)WLY_MIN(fraction, 1.0) * histogram->count;
    uint64_t rank = (uint64_t)ceill(place * (1 - 0x1p-51L));
    if (!histogram->pages) {
        return sorted_values(histogram)[rank - 1];
    }
    uint64_t value = 0, count, below = 0;
    size_t cursor = 0;
    /* Whole pages first, since an explainer asks this for thousands of journeys. */
    for (; below + histogram->page_counts[cursor / PAGE_BUCKETS] < rank; cursor += PAGE_BUCKETS) {
        below += histogram->page_counts[cursor / PAGE_BUCKETS];
    }
    while (below < rank && whylate_histogram_next(histogram, &cursor, &value, &count)) {
        below += count;
    }
    return value;
}

size_t whylate_histogram_save(const struct whylate_histogram *histogram, uint64_t *words,
                              size_t capacity)
{
    uint64_t value = 0, count;
    size_t needed = SAVED_HEAD_WORDS;
    for (size_t cursor = 0; whylate_histogram_next(histogram, &cursor, &value, &count);) {
        needed += 2;
    }
    if (needed > capacity) {
        return needed;
    }
    words[SAVED_MAGIC] = MAGIC;
    words[SAVED_COUNT] = histogram->count;
    words[SAVED_MIN] = histogram->min;
    words[SAVED_SUM_LOW] = (uint64_t)histogram->sum;
    words[SAVED_SUM_HIGH] = (uint64_t)(histogram->sum >> 64);
    uint64_t *at = words + SAVED_HEAD_WORDS;
    for (size_t cursor = 0; whylate_histogram_next(histogram, &cursor, &value, &count); at += 2) {
        at[0] = value;
        at[1] = count;
    }
    return needed;
}

static bool is_saved_histogram(const uint64_t *words, size_t count)
{
    if (count < SAVED_HEAD_WORDS || (count - SAVED_HEAD_WORDS) % 2 || words[SAVED_MAGIC] != MAGIC) {
        return false;
    }
    uint64_t total = 0;
    for (size_t i = SAVED_HEAD_WORDS; i < count; i += 2) {
        bool ascends =
            i == SAVED_HEAD_WORDS ? words[i] >= words[SAVED_MIN] : words[i] > words[i - 2];
        if (!ascends || !words[i + 1] || __builtin_add_overflow(total, words[i + 1], &total)) {
            return false;
        }
    }
    return total == words[SAVED_COUNT];
}

struct whylate_histogram *whylate_histogram_load(const uint64_t *words, size_t count)
{
    if (!is_saved_histogram(words, count)) {
        return NULL;
    }
    struct whylate_histogram *histogram = whylate_histogram_new();
    for (size_t i = SAVED_HEAD_WORDS; i < count; i += 2) {
        add_many(histogram, words[i], words[i + 1]);
    }
    if (histogram->count) {
        histogram->min = words[SAVED_MIN];
        histogram->sum = (unsigned __int128)words[SAVED_SUM_HIGH] << 64 | words[SAVED_SUM_LOW];
    }
    return histogram;
}
