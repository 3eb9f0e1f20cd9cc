/* Seeded random numbers for tests. */
#ifndef TESTS_SIM_DICE_H
#define TESTS_SIM_DICE_H

#include <stdint.h>

static inline uint64_t scramble(uint64_t a, uint64_t b)
{
    uint64_t x = a * UINT64_C(0x9e3779b97f4a7c15) + b + 1;
    x = (x ^ (x >> 31)) * UINT64_C(0xd6e8feb86659fd93);
    x = (x ^ (x >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    return x ^ (x >> 32);
}

static inline uint64_t roll(uint64_t *dice, uint64_t sides)
{
    *dice = scramble(*dice, 0);
    return *dice % sides;
}

#endif
