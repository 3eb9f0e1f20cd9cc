/* Decimals and dates, against what libc prints. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <inttypes.h>
#include <time.h>

#include "base/date.h"
#include "base/decimal.h"
#include "memory_file.h"

static uint64_t ns_of(const char *text, int power)
{
    uint64_t ns = 0;
    const char *end = wly_decimal_read_ns(text, power, &ns);
    assert_true(end && !*end);
    return ns;
}

static void decimals_keep_every_nanosecond(void **state)
{
    (void)state;
    for (int round = 0; round < 20000; round++) {
        uint64_t ns = (uint64_t)random_below(INT32_MAX) << 33 | random_below(INT32_MAX);
        char text[64];
        sprintf(text, "%" PRIu64 ".%09" PRIu64 "999", ns / 1000000000, ns % 1000000000);
        assert_int_equal(ns_of(text, 9), ns);
        sprintf(text, "%" PRIu64 "e-3", ns);
        assert_int_equal(ns_of(text, 3), ns);
    }
    assert_int_equal(ns_of("18446744073709551615", 0), UINT64_MAX);
    assert_int_equal(ns_of("1.7220159604721777E+09", 9), 1722015960472177700U);
    assert_int_equal(ns_of(".5", 3), 500);

    uint64_t ns;
    assert_null(wly_decimal_read_ns("18446744073709551616", 0, &ns));
    assert_null(wly_decimal_read_ns("1e999999999999", 0, &ns));
    assert_null(wly_decimal_read_ns("-0.1", 0, &ns));
    assert_null(wly_decimal_read_ns(".", 0, &ns));
}

static void dates_agree_with_strftime(void **state)
{
    (void)state;
    for (int round = 0; round < 5000; round++) {
        time_t seconds = random_below(INT32_MAX);
        time_t shifted = seconds - 19800;
        struct tm utc;
        struct tm local;
        gmtime_r(&seconds, &utc);
        gmtime_r(&shifted, &local);
        char texts[6][64];
        strftime(texts[0], 64, "%Y-%m-%dT%H:%M:%S.000000025Z", &utc);
        strftime(texts[1], 64, "%Y-%m-%d %H:%M:%S,0000000259-05:30", &local);
        strftime(texts[2], 64, "%d.%m.%Y %H:%M:%S.000000025", &utc);
        strftime(texts[3], 64, "%m/%d/%Y %I:%M:%S.000000025 %p", &utc);
        strftime(texts[4], 64, "%b %e, %Y %H:%M:%S.000000025 UTC", &utc);
        strftime(texts[5], 64, "%d-%B-%Y %H:%M:%S.000000025", &utc);
        for (int i = 0; i < 6; i++) {
            struct wly_date date;
            assert_true(wly_date_read(texts[i], false, &date));
            assert_int_equal(date.ns, seconds * 1000000000 + 25);
            assert_int_equal(date.order_matters, i == 3);
        }
    }
    static const char *const wrong[] = {"",           "12",          "2023-02-29", "25:00", "1.2.3",
                                        "10:00 soon", "2024-01-01T", "9999-01-01", "10:"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        struct wly_date date;
        assert_false(wly_date_read(wrong[i], false, &date));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decimals_keep_every_nanosecond),
        cmocka_unit_test(dates_agree_with_strftime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
