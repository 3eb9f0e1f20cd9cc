/* The writer of PNG and PDF builds without cairo, and then says what to install. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "present/draw/writers.h"

static void it_says_what_is_missing(void **state)
{
    (void)state;
    struct whylate_error error;
    struct wly_picture picture = {.width = 10, .height = 10};
    assert_int_equal(wly_write_with_cairo(stdout, &picture, WLY_THEME_LIGHT, true, &error), -1);
    assert_non_null(strstr(error.message, "libcairo2-dev"));
    assert_non_null(strstr(error.message, "write SVG"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_says_what_is_missing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
