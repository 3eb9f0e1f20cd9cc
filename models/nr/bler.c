/* Block error curves: the default formula, and look-ups on any set of curves. */
#include "phy.h"

#include <math.h>

/* Where an MCS reaches 10% error with long blocks, and how much short blocks add (fit_bler.py). */
struct fitted {
    float base_db;
    float shift_db;
};

static const struct fitted fitted_64qam[] = {
    {-6.60F, 0.8F}, {-5.31F, 0.8F}, {-4.31F, 0.8F}, {-2.99F, 0.8F}, {-2.18F, 1.9F}, {-1.15F, 1.5F},
    {0.44F, 0.6F},  {0.63F, 2.0F},  {2.30F, 0.6F},  {2.53F, 2.0F},  {2.94F, 1.8F},  {4.09F, 0.7F},
    {4.59F, 2.0F},  {5.94F, 0.8F},  {6.39F, 2.1F},  {7.76F, 1.1F},  {7.96F, 2.3F},  {8.87F, 1.7F},
    {9.61F, 0.9F},  {10.21F, 1.9F}, {11.53F, 0.9F}, {12.41F, 1.6F}, {13.21F, 1.5F}, {14.40F, 1.5F},
    {15.09F, 1.8F}, {16.41F, 1.6F}, {17.13F, 2.4F}, {18.22F, 2.3F}, {19.04F, 1.6F},
};

static const struct fitted fitted_256qam[] = {
    {-6.60F, 0.8F}, {-4.31F, 0.8F}, {-1.72F, 0.7F}, {-0.03F, 1.4F}, {1.72F, 1.9F},  {3.81F, 1.6F},
    {4.69F, 1.6F},  {6.03F, 0.7F},  {6.45F, 1.9F},  {7.83F, 1.1F},  {8.21F, 2.0F},  {9.41F, 1.4F},
    {10.63F, 1.0F}, {11.21F, 1.8F}, {12.59F, 1.0F}, {13.37F, 1.6F}, {14.32F, 1.8F}, {15.52F, 1.0F},
    {16.13F, 2.4F}, {17.29F, 2.1F}, {18.57F, 1.3F}, {18.94F, 0.8F}, {19.89F, 2.3F}, {20.87F, 1.0F},
    {22.06F, 0.9F}, {23.07F, 1.8F}, {23.90F, 2.6F}, {24.65F, 2.6F},
};

static void fit_curve(float *bler, int table, int mcs, double bits)
{
    const double ten_percent_deviations = 1.2815516;
    const struct fitted *fit = table == 1 ? &fitted_64qam[mcs] : &fitted_256qam[mcs];
    double shortness = sqrt(100 / bits) - sqrt(100 / 2024.0);
    double ten_percent_db = fit->base_db + fit->shift_db * shortness;
    double width_db = 0.412 + (0.543 + 0.092 * wly_nr_bits_per_element(table, mcs)) * shortness;
    for (int point = 0; point < NR_CURVE_POINTS; point++) {
        double x = (nr_curve_db(point) - ten_percent_db) / width_db + ten_percent_deviations;
        /* Six deviations out, no 24-bit draw can tell the tail from 0 or 1. */
        bler[point] = fabs(x) > 6 ? (float)(x < 0) : (float)(0.5 * erfc(x * M_SQRT1_2));
    }
}

void wly_nr_curves_fit(struct nr_curves *curves)
{
    for (int mcs = 0; mcs < wly_nr_mcs_count(curves->table); mcs++) {
        for (int size = 0; size < NR_CURVE_SIZES; size++) {
            fit_curve(curves->bler[mcs][size], curves->table, mcs,
                      NR_CURVE_FIRST_BITS + size * NR_CURVE_STEP_BITS);
        }
    }
}

/* Splits a position on an axis of `count` points into a cell and the share of its far side. */
static inline int locate(float position, int count, float *share)
{
    float last = (float)(count - 1);
    position = position > 0 ? position : 0;
    position = position < last ? position : last;
    int cell = (int)position < count - 2 ? (int)position : count - 2;
    *share = position - (float)cell;
    return cell;
}

static inline int locate_size(float bits, float *share)
{
    return locate((bits - NR_CURVE_FIRST_BITS) * (1.0F / NR_CURVE_STEP_BITS), NR_CURVE_SIZES,
                  share);
}

static inline float between(float near, float far, float share)
{
    return near + (far - near) * share;
}

float wly_nr_bler(const struct nr_curves *curves, int mcs, float sinr_db, float code_block_bits)
{
    float along;
    float across;
    int point =
        locate((sinr_db - NR_CURVE_FIRST_DB) * NR_CURVE_STEPS_PER_DB, NR_CURVE_POINTS, &along);
    int size = locate_size(code_block_bits, &across);
    const float *shorter = &curves->bler[mcs][size][point];
    const float *longer = &curves->bler[mcs][size + 1][point];
    return between(between(shorter[0], shorter[1], along), between(longer[0], longer[1], along),
                   across);
}

float wly_nr_block_error(const struct nr_curves *curves, int mcs, float sinr_db,
                         const struct nr_block *block)
{
    float one_passes = 1 - wly_nr_bler(curves, mcs, sinr_db, block->code_block_bits);
    float all_pass = one_passes;
    for (uint32_t i = 1; i < block->code_blocks; i++) {
        all_pass *= one_passes;
    }
    return 1 - all_pass;
}

float wly_nr_needed_db(const struct nr_curves *curves, int mcs, const struct nr_block *block,
                       double target)
{
    float fails_db = NR_CURVE_FIRST_DB;
    float meets_db = (float)nr_curve_db(NR_CURVE_POINTS - 1);
    if (wly_nr_block_error(curves, mcs, meets_db, block) > target) {
        return INFINITY;
    }
    if (wly_nr_block_error(curves, mcs, fails_db, block) <= target) {
        return -INFINITY;
    }
    /* Every curve falls with the SINR, so bisection finds the one crossing. */
    while (meets_db - fails_db > 1e-4F) {
        float middle_db = (fails_db + meets_db) / 2;
        if (wly_nr_block_error(curves, mcs, middle_db, block) <= target) {
            meets_db = middle_db;
        } else {
            fails_db = middle_db;
        }
    }
    return meets_db;
}

static float first_point_meeting_db(const float *bler, double target)
{
    int point = 0;
    while (point < NR_CURVE_POINTS - 1 && bler[point] > target) {
        point++;
    }
    return (float)nr_curve_db(point);
}

float wly_nr_threshold_db(const struct nr_curves *curves, int mcs, double target)
{
    const int elements_per_prb = 12 * 12 - 12;
    struct nr_block block = wly_nr_block(curves->table, mcs, elements_per_prb * 10);
    float across;
    int size = locate_size(block.code_block_bits, &across);
    return between(first_point_meeting_db(curves->bler[mcs][size], target),
                   first_point_meeting_db(curves->bler[mcs][size + 1], target), across);
}
