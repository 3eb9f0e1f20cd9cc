/* The columns of time against a direct count, and text that is cleaned and shortened, on seeded
 * random input. */
#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "present/draw/figures.h"
#include "present/draw/letters.h"
#include "present/draw/series.h"

#define TIMES 3000

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ *state >> 29;
}

static void check_columns(const struct wly_series *series, const uint64_t *times)
{
    size_t seen = 0;
    for (size_t index = 0; index < wly_series_length(series); index++) {
        uint64_t first_ns;
        uint64_t last_ns;
        const struct wly_column *column = wly_series_column(series, index, &first_ns, &last_ns);
        uint64_t count = 0;
        uint64_t largest = 0;
        unsigned troubles = 0;
        for (size_t i = 0; i < TIMES; i++) {
            if (times[i] >= first_ns && times[i] <= last_ns) {
                count++;
                largest = i;
                troubles |= i % 100 == 0;
            }
        }
        assert_int_equal(column->totals ? whylate_histogram_count(column->totals) : 0, count);
        assert_int_equal(column->totals ? whylate_histogram_max(column->totals) : 0, largest);
        assert_int_equal(column->troubles, troubles);
        seen += count;
    }
    assert_int_equal(seen, TIMES);
}

static void columns_hold_what_falls_in_them(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (unsigned bits = 1; bits <= 64; bits += 7) {
        uint64_t mask = UINT64_MAX >> (64 - bits);
        uint64_t base = next_random(&random) % (UINT64_MAX - mask + 1);
        uint64_t times[TIMES];
        struct wly_series series = {0};
        for (size_t i = 0; i < TIMES; i++) {
            /* The span grows as it goes, in both directions, so that columns with values merge. */
            uint64_t reach = next_random(&random) & mask >> (1 + (TIMES - 1 - i) * 12 / TIMES);
            times[i] = base + mask / 2 + (i % 2 ? reach : -reach);
            struct wly_column *column = wly_series_at(&series, times[i]);
            column->totals = column->totals ? column->totals : whylate_histogram_new();
            whylate_histogram_add(column->totals, i);
            column->troubles |= i % 100 == 0;
        }
        assert_in_range(wly_series_length(&series), series.shift ? WLY_SERIES_COLUMNS / 2 : 1,
                        WLY_SERIES_COLUMNS);
        check_columns(&series, times);
        wly_series_free(&series);
    }
}

__attribute__((format(printf, 1, 2))) static char *clean(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = wly_clean_format(format, arguments);
    va_end(arguments);
    return text;
}

static void any_bytes_become_text_that_fits(void **state)
{
    (void)state;
    static const char *const pieces[] = {"a", "W",  " ",    "µ",        "→",
                                         "😀", "\n", "\x01", "\xE2\x86", "\xFF"};
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    uint64_t random = 2;
    for (int round = 0; round < 500; round++) {
        char raw[4096] = "";
        char *end = raw;
        for (uint64_t count = next_random(&random) % 800; count; count--) {
            end = stpcpy(end, pieces[next_random(&random) % WLY_COUNT_OF(pieces)]);
        }
        double room = 12 + (double)(next_random(&random) % 6000);
        char *text = clean("%s", raw);
        assert_int_not_equal(mbstowcs(NULL, text, 0), (size_t)-1);
        assert_null(strpbrk(text, "\n\x01"));
        text = wly_shorten(text, 12, false, room);
        assert_int_not_equal(mbstowcs(NULL, text, 0), (size_t)-1);
        assert_true(wly_text_width(text, 12, false) <= room + 0.01);
        free(text);
    }
}

static void the_first_thirty_causes_look_different(void **state)
{
    (void)state;
    for (uint32_t cause = 0; cause < 30; cause++) {
        for (uint32_t other = 0; other < cause; other++) {
            struct wly_paint a = wly_cause_paint(cause);
            struct wly_paint b = wly_cause_paint(other);
            assert_false(a.ink == b.ink && a.hatch == b.hatch && a.is_hollow == b.is_hollow);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(columns_hold_what_falls_in_them),
                                       cmocka_unit_test(the_first_thirty_causes_look_different),
                                       cmocka_unit_test(any_bytes_become_text_that_fits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
