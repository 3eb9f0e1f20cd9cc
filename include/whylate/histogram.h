/* A mergeable histogram of 64-bit values in bounded memory.
 *
 * Count, sum, minimum and maximum are exact. So are percentiles, up to 8,192 values. Beyond that a
 * percentile is a value that did occur, at most 0.4% above the true one.
 */
#ifndef WHYLATE_HISTOGRAM_H
#define WHYLATE_HISTOGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct whylate_histogram;

struct whylate_histogram *whylate_histogram_new(void);
void whylate_histogram_free(struct whylate_histogram *histogram);

void whylate_histogram_add(struct whylate_histogram *histogram, uint64_t value);

/* The same for many, and quicker. */
void whylate_histogram_add_all(struct whylate_histogram *histogram, const uint64_t *values,
                               size_t count);

/* The result does not depend on how the values were split, or on the order of merging. */
void whylate_histogram_merge(struct whylate_histogram *into, const struct whylate_histogram *from);

uint64_t whylate_histogram_count(const struct whylate_histogram *histogram);
uint64_t whylate_histogram_min(const struct whylate_histogram *histogram);
uint64_t whylate_histogram_max(const struct whylate_histogram *histogram);
double whylate_histogram_mean(const struct whylate_histogram *histogram);

/* The least value that at least `fraction` of the values do not exceed; 0 if there are none. */
uint64_t whylate_histogram_quantile(const struct whylate_histogram *histogram, double fraction);

/* Visits the buckets that are not empty, ascending. Start with *cursor at 0. `value` is the largest
 * in the bucket. Returns false after the last. */
bool whylate_histogram_next(const struct whylate_histogram *histogram, size_t *cursor,
                            uint64_t *value, uint64_t *count);

/* Saves it as words, to merge it in another process. Returns the words that it needs, and writes
 * them if `capacity` allows. Loading gives NULL for words that are no histogram. */
size_t whylate_histogram_save(const struct whylate_histogram *histogram, uint64_t *words,
                              size_t capacity);
struct whylate_histogram *whylate_histogram_load(const uint64_t *words, size_t count);

#ifdef __cplusplus
}
#endif
#endif
