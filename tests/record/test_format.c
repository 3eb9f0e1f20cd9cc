/* The arithmetic under the formats: checksums, varints, exact clocks and counter calibration. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "format/columns.h"
#include "format/drain.h"

static void crc_equals_the_published_check_values(void **state)
{
    (void)state;
    uint8_t zeros[32] = {0};
    assert_int_equal(wly_crc32c(0, "123456789", 9), 0xE3069283);
    assert_int_equal(wly_crc32c(0, zeros, sizeof zeros), 0x8A9136AA); /* RFC 3720, B.4 */
    assert_int_equal(wly_crc32c(wly_crc32c(0, "1234", 4), "56789", 5), 0xE3069283);
}

static void varints_round_trip_at_every_length(void **state)
{
    (void)state;
    for (unsigned bits = 0; bits < 64; bits++) {
        for (int offset = -1; offset <= 1; offset++) {
            uint64_t value = (UINT64_C(1) << bits) + (uint64_t)offset;
            uint8_t bytes[WLY_MAX_VARINT_BYTES];
            const uint8_t *end = wly_put_varint(bytes, wly_zigzag(value));
            const uint8_t *cursor = bytes;
            assert_int_equal(wly_unzigzag(wly_take_varint_unchecked(&cursor)), value);
            assert_ptr_equal(cursor, end);
        }
    }
}

static void a_distant_edge_maps_exactly(void **state)
{
    (void)state;
    struct wly_edge_scale scale;
    struct whylate_exact_clock clock = {"lts", 2, 1, 1326000000, 137, 1000000000000};
    assert_true(wly_edge_scale_init(&scale, &clock));
    /* 10^21 / 1326000000 = 754147812971.342..., and the phase adds 0.137. */
    assert_int_equal(wly_edge_ns(&scale, 1000000000000), 754147812971);
    assert_int_equal(wly_edge_ns(&scale, 0), 0);
    clock.period_num = 0;
    assert_false(wly_edge_scale_init(&scale, &clock));
}

/* A 2.6 GHz counter against a clock that is slewed by 20 ppm either way every two minutes. */
static uint64_t first_ticks;
static double seconds_now;

static struct wly_clock_pair pair_at(double seconds)
{
    double slew_seconds = 20e-6 * 120 / (2 * M_PI) * sin(2 * M_PI * seconds / 120);
    return (struct wly_clock_pair){first_ticks + (uint64_t)(seconds * 2.6e9),
                                   (uint64_t)((1000 + seconds + slew_seconds) * 1e9)};
}

static struct wly_clock_pair noisy_pair_now(void)
{
    static unsigned seed = 1;
    struct wly_clock_pair pair = pair_at(seconds_now);
    pair.ns += (uint64_t)(rand_r(&seed) % 61) - 30;
    return pair;
}

static void calibration_holds_a_microsecond_for_an_hour(void **state)
{
    (void)state;
    const unsigned starts[] = {32, 47, 53, 63};
    for (size_t i = 0; i < 4; i++) {
        first_ticks = (UINT64_C(1) << starts[i]) - 1000;
        struct wly_clock_map *map = wly_clock_map_new();
        map->sample = noisy_pair_now;
        /* More pairs than the map keeps, so that it thins the older ones. */
        for (int step = 0; step <= 3600 * 25; step++) {
            seconds_now = step / 25.0;
            wly_clock_map_sample(map);
        }
        for (int step = 0; step < 3600 * 7; step++) {
            struct wly_clock_pair truth = pair_at(step / 7.0 + 0.001);
            assert_in_range(wly_clock_map_convert(map, truth.ticks), truth.ns - 999,
                            truth.ns + 999);
        }
        assert_int_equal(map->steps, 0);
        wly_clock_map_free(map);
    }
}

static void a_counter_that_steps_back_is_counted(void **state)
{
    (void)state;
    struct wly_clock_map *map = wly_clock_map_new();
    map->sample = noisy_pair_now;
    first_ticks = UINT64_C(1) << 40;
    seconds_now = 1;
    wly_clock_map_sample(map);
    first_ticks = 0;
    seconds_now = 2;
    wly_clock_map_sample(map);
    seconds_now = 2.1;
    struct wly_clock_pair truth = pair_at(2.05);
    assert_in_range(wly_clock_map_convert(map, truth.ticks), truth.ns - 999, truth.ns + 999);
    assert_int_equal(map->steps, 1);
    wly_clock_map_free(map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crc_equals_the_published_check_values),
        cmocka_unit_test(varints_round_trip_at_every_length),
        cmocka_unit_test(a_distant_edge_maps_exactly),
        cmocka_unit_test(calibration_holds_a_microsecond_for_an_hour),
        cmocka_unit_test(a_counter_that_steps_back_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
