/*
 * The kernels, written once in the compiler's vector types. The including file defines LANES,
 * KERNELS, KERNELS_NAME and the four operations that those types lack (SQUARE_ROOT, LARGER,
 * SMALLER, BITS_AT_LEAST), and is compiled for its own instruction set.
 */
#include "kernels.h"

#include <math.h>
#include <string.h>

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));

#define INLINE static inline __attribute__((always_inline))

static const int32_t lane_numbers[NR_ROW_ALIGN] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                   8, 9, 10, 11, 12, 13, 14, 15};

INLINE floats load(const float *from)
{
    floats value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store(float *to, floats value)
{
    memcpy(to, &value, sizeof value);
}

INLINE floats all(float value)
{
    return value - (floats){0};
}

INLINE ints counting_from(int first)
{
    ints numbers;
    memcpy(&numbers, lane_numbers, sizeof numbers);
    return numbers + first;
}

INLINE ints choose_ints(ints mask, ints yes, ints no)
{
    return (mask & yes) | (~mask & no);
}

INLINE floats choose(ints mask, floats yes, floats no)
{
    return (floats)choose_ints(mask, (ints)yes, (ints)no);
}

INLINE floats at_least(floats value, float bound)
{
    return LARGER(value, all(bound));
}

INLINE floats at_most(floats value, float bound)
{
    return SMALLER(value, all(bound));
}

/* e^x within 3e-6 of its value; inputs are limited to +-80. */
INLINE floats exponential(floats x)
{
    const float rounder = 12582912.0F; /* adding 1.5 * 2^23 leaves an integer in the low bits */
    floats power = at_most(at_least(x, -80), 80) * 1.442695041F;
    floats shifted = power + rounder;
    floats f = power - (shifted - rounder);
    floats f2 = f * f;
    floats low = 1.0F + f * 0.69314718F;
    floats middle = 0.24022212F + f * 0.055503406F;
    floats high = 0.0096707700F + f * 0.0013395200F;
    floats fraction = low + f2 * (middle + f2 * high);
    return (floats)((words)fraction + ((words)shifted << 23));
}

/* ln x for positive normal x, from the series of 2 atanh((m - 1) / (m + 1)). */
INLINE floats logarithm(floats x)
{
    const int32_t half_root_two = 0x3f3504f3;
    ints exponent = ((ints)x - half_root_two) >> 23;
    floats mantissa = (floats)((words)x - ((words)exponent << 23));
    floats t = (mantissa - 1.0F) / (mantissa + 1.0F);
    floats t2 = t * t;
    floats series = t * (2.0F + t2 * (0.66655622F + t2 * 0.41201990F));
    return series + __builtin_convertvector(exponent, floats) * 0.69314718F;
}

INLINE words scramble(words x)
{
    x = (x ^ (x >> 16)) * 0x21f0aaadU;
    x = (x ^ (x >> 15)) * 0x735a2d97U;
    return x ^ (x >> 15);
}

/* Box-Muller: a unit-power complex Gaussian from the counters of one key. */
INLINE void gaussian(words counter, uint64_t key, floats *real, floats *imaginary)
{
    words first = scramble(counter * 0x9e3779b9U + (uint32_t)key);
    words second = scramble(first ^ (uint32_t)(key >> 32));
    floats uniform = __builtin_convertvector((ints)(first >> 8) + 1, floats) * 0x1p-24F;
    floats radius = SQUARE_ROOT(at_least(-logarithm(uniform), 0));

    /* An angle within +-pi/2; a spare bit mirrors it into the other half plane. */
    floats angle = __builtin_convertvector((ints)second >> 8, floats) * (0x1p-24F * 3.14159265F);
    floats a2 = angle * angle;
    floats sine =
        angle * (0.99999660F + a2 * (-0.16664824F + a2 * (0.00830629F - a2 * 0.00018363F)));
    floats cosine = 0.99999330F + a2 * (-0.49991244F + a2 * (0.04148769F - a2 * 0.00127121F));
    *real = (floats)((words)(radius * cosine) ^ (second << 31));
    *imaginary = radius * sine;
}

static void fade(const struct nr_fading *fading, struct nr_rows rows, float rho, uint64_t key)
{
    float *reals = fading->real;
    float *imaginaries = fading->imaginary;
    float *gains_db = fading->gain_db;
    float fresh = sqrtf(1 - rho * rho);
    for (int row = 0; row < rows.count; row++) {
        for (int at = row * rows.stride; at < row * rows.stride + rows.rbgs; at += LANES) {
            floats real;
            floats imaginary;
            gaussian((words)counting_from(at), key, &real, &imaginary);
            store(reals + at, load(reals + at) * rho + real * fresh);
            store(imaginaries + at, load(imaginaries + at) * rho + imaginary * fresh);
        }
    }
    /* A loop of its own: shorter dependency chains let more iterations overlap. */
    for (int row = 0; row < rows.count; row++) {
        for (int at = row * rows.stride; at < row * rows.stride + rows.rbgs; at += LANES) {
            floats real = load(reals + at);
            floats imaginary = load(imaginaries + at);
            floats power = at_least(real * real + imaginary * imaginary, 1e-6F);
            store(gains_db + at, logarithm(power) * NR_DB_PER_NEPER);
        }
    }
}

static void rate(float *rates, const float *ref_db, const float *csi_db, const float *backoff_db,
                 float olla_db, const float *efficiency, const float *weight, int rbgs)
{
    /* The small excess keeps a SINR that equals a threshold from rounding below it. */
    float offset_db = olla_db + (0.0001F - NR_LOOKUP_FLOOR_DB);
    for (int s = 0; s < rbgs; s += LANES) {
        floats above_db = load(ref_db + s) + load(csi_db + s) - load(backoff_db + s) + offset_db;
        floats steps = at_least(above_db * (float)NR_LOOKUP_STEPS_PER_DB, 0);
        ints index = __builtin_convertvector(at_most(steps, NR_LOOKUP_SIZE - 1), ints);
        floats found;
#pragma GCC unroll 16
        for (int lane = 0; lane < LANES; lane++) {
            found[lane] = efficiency[index[lane]];
        }
        store(rates + s, found * load(weight + s));
    }
}

static void sinr(float *sinr_db, const float *snr_db, float backoff_db, const float *gain_db,
                 const float *rise_db, int rbgs)
{
    for (int s = 0; s < rbgs; s += LANES) {
        store(sinr_db + s, load(snr_db + s) - backoff_db + load(gain_db + s) - load(rise_db + s));
    }
}

static void best(int32_t *winner, const float *values, const float *scale, const int32_t *ues,
                 struct nr_rows rows)
{
    for (int s = 0; s < rows.rbgs; s += LANES) {
        floats largest = all(-1);
        ints leader = {0};
        for (int i = 0; i < rows.count; i++) {
            int32_t ue = ues[i];
            floats metric = load(values + ue * rows.stride + s) * scale[ue];
            leader = choose_ints(metric > largest, ue + (ints){0}, leader);
            largest = LARGER(metric, largest);
        }
        memcpy(winner + s, &leader, sizeof leader);
    }
}

static void eesm(float *effective_db, const float *linear, const float *weight, int count,
                 const struct nr_betas *betas)
{
    float weakest = linear[0];
    for (int i = 1; i < count; i++) {
        weakest = linear[i] < weakest ? linear[i] : weakest;
    }
    /* Several vectors of MCSs at a time, since the end of each loop over the SINRs is mispredicted.
     */
    enum {
        TOGETHER = LANES < 16 ? 4 : 2
    };
    for (int first = 0; first < betas->count; first += TOGETHER * LANES) {
        floats sums[TOGETHER] = {0};
        for (int i = 0; i < count; i++) {
#pragma GCC unroll 4
            for (int j = 0; j < TOGETHER; j++) {
                floats inverse = load(betas->inverse + first + j * LANES);
                sums[j] += exponential((weakest - linear[i]) * inverse) * weight[i];
            }
        }
#pragma GCC unroll 4
        for (int j = 0; j < TOGETHER; j++) {
            int mcs = first + j * LANES;
            floats effective = weakest - load(betas->beta + mcs) * logarithm(sums[j]);
            store(effective_db + mcs, logarithm(at_least(effective, 1e-6F)) * NR_DB_PER_NEPER);
        }
    }
}

static int highest(const float *value_db, float offset_db, const float *needed_db, int count)
{
    uint64_t met = 1;
    for (int mcs = 0; mcs < count; mcs += LANES) {
        met |= (uint64_t)BITS_AT_LEAST(load(value_db + mcs) + offset_db, load(needed_db + mcs))
               << mcs;
    }
    return 63 - __builtin_clzll(met & ((UINT64_C(1) << count) - 1));
}

static void exp_in_place(float *values, int count)
{
    for (int i = 0; i < count; i += LANES) {
        store(values + i, exponential(load(values + i)));
    }
}

static void log_in_place(float *values, int count)
{
    for (int i = 0; i < count; i += LANES) {
        store(values + i, logarithm(at_least(load(values + i), 1e-30F)));
    }
}

const struct nr_kernels KERNELS = {
    .name = KERNELS_NAME,
    .fade = fade,
    .rate = rate,
    .sinr = sinr,
    .best = best,
    .eesm = eesm,
    .highest = highest,
    .exp = exp_in_place,
    .log = log_in_place,
};
