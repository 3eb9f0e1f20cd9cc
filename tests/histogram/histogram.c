/* The histogram against a sorted array, for seeded values of every size. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <whylate/histogram.h>

#include <cmocka.h>

#define MOST 40000

static uint64_t values[MOST];

static int compare(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void check_percentiles(const struct whylate_histogram *histogram, size_t count)
{
    assert_int_equal(whylate_histogram_count(histogram), count);
    assert_int_equal(whylate_histogram_min(histogram), values[0]);
    assert_int_equal(whylate_histogram_max(histogram), values[count - 1]);
    for (size_t percent = 1; percent <= 100; percent++) {
        uint64_t truth = values[(percent * count + 99) / 100 - 1];
        uint64_t found = whylate_histogram_quantile(histogram, (double)percent / 100);
        assert_true(found >= truth && found - truth <= (count <= 8192 ? 0 : truth / 250));
        assert_non_null(bsearch(&found, values, count, sizeof found, compare));
    }
}

static void check_size(size_t count)
{
    struct whylate_histogram *whole = whylate_histogram_new();
    struct whylate_histogram *parts[2] = {whylate_histogram_new(), whylate_histogram_new()};
    uint64_t seed = count;
    for (size_t i = 0; i < count; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        values[i] = i == 5 ? UINT64_MAX : seed >> (seed >> 20) % 64;
        whylate_histogram_add(whole, values[i]);
        whylate_histogram_add(parts[i % 7 == 0], values[i]);
    }
    qsort(values, count, sizeof values[0], compare);
    check_percentiles(whole, count);

    static uint64_t saved[2][MOST];
    size_t words = whylate_histogram_save(parts[0], saved[0], MOST);
    assert_null(whylate_histogram_load(saved[0], words - 1));
    struct whylate_histogram *loaded = whylate_histogram_load(saved[0], words);
    whylate_histogram_merge(parts[1], loaded);
    words = whylate_histogram_save(whole, saved[0], MOST);
    assert_int_equal(whylate_histogram_save(parts[1], saved[1], MOST), words);
    assert_memory_equal(saved[0], saved[1], words * sizeof saved[0][0]);

    whylate_histogram_free(whole);
    whylate_histogram_free(loaded);
    whylate_histogram_free(parts[0]);
    whylate_histogram_free(parts[1]);
}

static void percentiles_hold_and_merging_changes_nothing(void **state)
{
    (void)state;
    static const size_t counts[] = {1, 2, 100, 8192, 8193, 9000, MOST};
    for (size_t i = 0; i < sizeof counts / sizeof counts[0]; i++) {
        check_size(counts[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_hold_and_merging_changes_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
