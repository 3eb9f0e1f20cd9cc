/* The signal processing, which is here to take real time and to disturb the caches. */
#include "grid.h"

#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

#define SIGN 0x8000U
#define BFLOAT_MANTISSA_BITS 7
#define HALF_MANTISSA_BITS 10
#define HALF_LARGEST 0x7BFF
#define BFLOAT_QUARTER 0x3E80U
#define INTERFERER_GAIN (4U << BFLOAT_MANTISSA_BITS) /* 16 times, added to the exponent */

struct grid_rows *grid_rows_map(void)
{
    struct grid_rows *rows =
        mmap(NULL, sizeof *rows, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return rows == MAP_FAILED ? NULL : memset(rows, 0, sizeof *rows);
}

void grid_fill_with_noise(struct grid *grid)
{
    uint32_t random = 1;
    for (size_t i = 0; i < GRID_VALUES; i++) {
        random = random * 1664525U + 1013904223U;
        grid->values[i] =
            (uint16_t)((random >> 16 & SIGN) | (BFLOAT_QUARTER + (random >> 16 & 0xFF)));
    }
}

static void amplify(struct grid *grid, uint64_t slot, int gain)
{
    uint16_t *prb = &grid->values[slot * 7 % GRID_PRBS * GRID_PRB_VALUES];
    for (size_t i = 0; i < GRID_PRB_VALUES; i++) {
        prb[i] = (uint16_t)(prb[i] + gain);
    }
}

void grid_move_interferer(struct grid *grid, uint64_t slot)
{
    if (slot > 1) {
        amplify(grid, slot - 1, -(int)INTERFERER_GAIN);
    }
    amplify(grid, slot, INTERFERER_GAIN);
}

/* The exponent's bias goes from 127 to 15. What is too small becomes 0, too large the largest. */
static void convert_values(const uint16_t *restrict from, uint16_t *restrict to)
{
    const int16_t rebias = (127 - 15) << BFLOAT_MANTISSA_BITS;
    const int16_t largest = HALF_LARGEST >> (HALF_MANTISSA_BITS - BFLOAT_MANTISSA_BITS);
    for (size_t i = 0; i < GRID_VALUES; i++) {
        int16_t size = (int16_t)((from[i] & ~SIGN) - rebias);
        size = size < 0 ? 0 : size;
        size = size > largest ? largest : size;
        to[i] = (uint16_t)((from[i] & SIGN) | size << (HALF_MANTISSA_BITS - BFLOAT_MANTISSA_BITS));
    }
}

void grid_convert(const struct grid *grid, struct grid_rows *rows, uint64_t slot)
{
    uint64_t *holder = &rows->rows[slot % GRID_ROWS].slot;
    /* A reader must see that the row is taken before it can see any of the new values. */
    __atomic_exchange_n(holder, 0, __ATOMIC_ACQ_REL);
    convert_values(grid->values, rows->rows[slot % GRID_ROWS].values);
    __atomic_store_n(holder, slot, __ATOMIC_RELEASE);
}

static float magnitude_of(uint16_t half)
{
    uint32_t bits = ((half & ~SIGN) + ((127U - 15U) << HALF_MANTISSA_BITS)) << 13;
    float magnitude;
    memcpy(&magnitude, &bits, sizeof magnitude);
    return magnitude;
}

/* Over the first symbol. */
bool grid_find_loudest_prb(const struct grid_rows *rows, uint64_t slot, unsigned *prb)
{
    const uint16_t *values = rows->rows[slot % GRID_ROWS].values;
    float loudest = -1;
    for (unsigned candidate = 0; candidate < GRID_PRBS; candidate++) {
        float power = 0;
        for (size_t i = 0; i < GRID_PRB_VALUES; i++) {
            float magnitude = magnitude_of(*values++);
            power += magnitude * magnitude;
        }
        if (power > loudest) {
            loudest = power;
            *prb = candidate;
        }
    }
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return __atomic_load_n(&rows->rows[slot % GRID_ROWS].slot, __ATOMIC_RELAXED) == slot;
}
