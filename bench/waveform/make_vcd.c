/*
 * make_vcd BYTES OTHERS: writes a VCD of about that size, and its number of transfers to stderr.
 *
 * The design is a pipeline of three registers, so it has four busy channels with 32-bit data. Its
 * sink stalls now and then. OTHERS more signals change in each cycle, half of them single bits.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define CHANNELS 4
#define OTHER_SIGNALS 5000
#define FIRST_OTHER (1 + 3 * CHANNELS)

static uint64_t written, dice = 1;

static uint32_t roll(void)
{
    dice = dice * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(dice >> 32);
}

static void put(int letter)
{
    putchar_unlocked(letter);
    written++;
}

static void put_code(unsigned signal)
{
    do {
        put('!' + (int)(signal % 94));
        signal /= 94;
    } while (signal);
}

static void declare(unsigned signal, unsigned width, const char *name, unsigned number)
{
    printf("$var wire %u ", width);
    put_code(signal);
    printf(" %s%.0u $end\n", name, number);
}

static void change(unsigned signal, uint32_t value, bool is_vector)
{
    if (is_vector) {
        put('b');
        for (int bit = value ? 31 - __builtin_clz(value) : 0; bit >= 0; bit--) {
            put('0' + (int)(value >> bit & 1));
        }
        put(' ');
    } else {
        put('0' + (int)(value & 1));
    }
    put_code(signal);
    put('\n');
}

static void write_header(void)
{
    puts("$timescale 1ps $end\n$scope module top $end");
    declare(0, 1, "clk", 0);
    for (unsigned stage = 0; stage + 1 < CHANNELS; stage++) {
        printf("$scope module stage%u $end\n", stage);
        for (unsigned side = 0; side < 2; side++) {
            const unsigned first = 1 + 3 * (stage + side);
            declare(first, 1, side ? "out_valid" : "in_valid", 0);
            declare(first + 1, 1, side ? "out_ready" : "in_ready", 0);
            declare(first + 2, 32, side ? "out_data" : "in_data", 0);
        }
        puts("$upscope $end");
    }
    for (unsigned i = 0; i < OTHER_SIGNALS; i++) {
        declare(FIRST_OTHER + i, i % 2 ? 32 : 1, "net", i + 1);
    }
    puts("$upscope $end\n$enddefinitions $end");
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        return 2;
    }
    const uint64_t bytes = strtoull(argv[1], NULL, 10);
    const uint64_t others = strtoull(argv[2], NULL, 10);
    write_header();
    uint32_t now[CHANNELS][3] = {{0}}; /* valid, ready and data */
    uint32_t shown[CHANNELS][3] = {{0}};
    uint64_t transfers = 0;
    for (uint64_t cycle = 0; written < bytes; cycle++) {
        for (unsigned i = CHANNELS; i-- > 0;) {
            transfers += now[i][0] && now[i][1];
            if (now[i][1] || !now[i][0]) {
                now[i][0] = i > 0 ? now[i - 1][0] : roll() % 2;
                now[i][2] = i > 0 ? now[i - 1][2] : roll();
            }
        }
        now[CHANNELS - 1][1] = cycle % 10000 < 9900 && roll() % 8 != 0;
        for (unsigned i = CHANNELS - 1; i-- > 0;) {
            now[i][1] = now[i + 1][1] || !now[i + 1][0];
        }
        written += (uint64_t)printf("#%" PRIu64 "\n1!\n", cycle * 1000);
        for (unsigned i = 0; i < 3 * CHANNELS; i++) {
            if (cycle == 0 || now[i / 3][i % 3] != shown[i / 3][i % 3]) {
                change(1 + i, shown[i / 3][i % 3] = now[i / 3][i % 3], i % 3 == 2);
            }
        }
        for (uint64_t i = 0; i < others; i++) {
            const unsigned other = roll() % OTHER_SIGNALS;
            change(FIRST_OTHER + other, roll() >> roll() % 32, other % 2);
        }
        written += (uint64_t)printf("#%" PRIu64 "\n0!\n", cycle * 1000 + 500);
    }
    fprintf(stderr, "%" PRIu64 "\n", transfers);
    return 0;
}
