/* What two readings of /proc/stat prove. A hypervisor's theft cannot be planted. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "collect/evidence/steal.h"

static void only_whole_ticks_of_that_cpu_count(void **state)
{
    (void)state;
    const char *earlier = "cpu  9 0 9 9 0 0 0 57 0 0\ncpu1 1 2 3 4 5 6 7 7 0 0\n"
                          "cpu10 1 2 3 4 5 6 7 50 0 0\n";
    const char *later = "cpu  9 0 9 9 0 0 0 63 0 0\ncpu1 9 9 9 9 9 9 9 12 9 9\n"
                        "cpu10 9 9 9 9 9 9 9 51 9 9\n";
    assert_int_equal(wly_stolen_ns(earlier, later, 1), 40000000);
    assert_int_equal(wly_stolen_ns(earlier, later, 10), 0);
    assert_int_equal(wly_stolen_ns(earlier, later, 2), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_whole_ticks_of_that_cpu_count)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
