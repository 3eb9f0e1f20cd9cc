/* The vector kernels against the C library's mathematics, and the fading against its statistics.
 * That every width gives the same bits is tested on whole runs, in test_model.c. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <math.h>

#include "../../models/nr/kernels.h"
#include "../../models/nr/random.h"

enum {
    ROWS = 4096,
    COUNT = ROWS * NR_ROW_ALIGN
};

static const struct nr_kernels *const kernels = &wly_nr_kernels_128;
static float real[COUNT], imaginary[COUNT], gain_db[COUNT], before[COUNT];

static void assert_near(double value, double expected, double tolerance)
{
    if (!(fabs(value - expected) <= tolerance)) {
        fail_msg("%.9g is not within %g of %.9g", value, tolerance, expected);
    }
}

static void exponentials_and_logarithms_are_accurate(void **state)
{
    (void)state;
    for (int i = 0; i < COUNT; i++) {
        before[i] = real[i] = -40 + 80.0F * (float)i / COUNT;
        gain_db[i] = imaginary[i] = expf(before[i]);
    }
    kernels->exp(real, COUNT);
    kernels->log(imaginary, COUNT);
    for (int i = 0; i < COUNT; i++) {
        assert_near(real[i] / exp((double)before[i]), 1, 1e-5);
        assert_near(imaginary[i], log((double)gain_db[i]), 1e-5);
    }
}

static void eesm_follows_its_definition(void **state)
{
    (void)state;
    struct nr_betas betas = {.count = NR_MCS_SLOTS};
    for (int mcs = 0; mcs < NR_MCS_SLOTS; mcs++) {
        betas.beta[mcs] = 1.6F + 4 * (float)mcs;
        betas.inverse[mcs] = 1 / betas.beta[mcs];
    }
    const float weight[] = {0.4F, 0.3F, 0.2F, 0.1F};
    uint64_t random = 1;
    for (int trial = 0; trial < 500; trial++) {
        float linear[4];
        for (int i = 0; i < 4; i++) {
            linear[i] = (float)pow(10, 3.5 * nr_uniform(&random) - 0.7);
        }
        float effective_db[NR_MCS_SLOTS];
        kernels->eesm(effective_db, linear, weight, 4, &betas);
        for (int mcs = 0; mcs < NR_MCS_SLOTS; mcs++) {
            double sum = 0;
            for (int i = 0; i < 4; i++) {
                sum += weight[i] * exp(-(double)linear[i] / betas.beta[mcs]);
            }
            assert_near(effective_db[mcs], 10 * log10(-betas.beta[mcs] * log(sum)), 0.005);
        }
    }
}

static double mean_product(const float *a, const float *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++) {
        sum += (double)a[i] * b[i];
    }
    return sum / count;
}

/* With 65,536 draws a mean product has a deviation of about 0.003. */
static void fading_is_rayleigh_and_correlated_in_time_only(void **state)
{
    (void)state;
    struct nr_fading fading = {real, imaginary, gain_db};
    struct nr_rows rows = {ROWS, NR_ROW_ALIGN, NR_ROW_ALIGN};
    uint64_t random = 7;
    kernels->fade(&fading, rows, 0, nr_random(&random));
    int below_tenth = 0;
    int above_three = 0;
    for (int i = 0; i < COUNT; i++) {
        double power = (double)real[i] * real[i] + (double)imaginary[i] * imaginary[i];
        assert_near(gain_db[i], 10 * log10(fmax(power, 1e-6)), 1e-3);
        below_tenth += power < 0.1;
        above_three += power > 3;
        before[i] = real[i];
    }
    assert_near((double)below_tenth / COUNT, 1 - exp(-0.1), 0.005);
    assert_near((double)above_three / COUNT, exp(-3), 0.004);
    assert_near(mean_product(real, real, COUNT), 0.5, 0.012);
    assert_near(mean_product(imaginary, imaginary, COUNT), 0.5, 0.012);
    assert_near(mean_product(real, imaginary, COUNT), 0, 0.01);
    assert_near(mean_product(real, real + 1, COUNT - 1), 0, 0.01);
    assert_near(mean_product(real, real + NR_ROW_ALIGN, COUNT - NR_ROW_ALIGN), 0, 0.01);

    for (int i = 0; i < 10; i++) {
        kernels->fade(&fading, rows, 0.93F, nr_random(&random));
    }
    assert_near(mean_product(real, before, COUNT), 0.5 * pow(0.93, 10), 0.01);
    assert_near(mean_product(real, real, COUNT), 0.5, 0.012);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exponentials_and_logarithms_are_accurate),
        cmocka_unit_test(eesm_follows_its_definition),
        cmocka_unit_test(fading_is_rayleigh_and_correlated_in_time_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
