/* Blocks come out whole and in order, whichever thread compressed them; zlib reads them back. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include <cmocka.h>

#include "export/perfetto/blocks.h"
#include "export/perfetto/proto.h"

enum {
    BLOCK_COUNT = 60,
    MAX_BLOCK_BYTES = 100000
};

static uint64_t take_varint(FILE *file)
{
    uint64_t value = 0;
    for (int shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        byte = getc(file);
        assert_int_not_equal(byte, EOF);
        value |= (uint64_t)(byte & 0x7F) << shift;
    }
    return value;
}

/* Odd blocks are noise, which does not compress. */
static void fill(struct wly_bytes *block, unsigned number)
{
    unsigned seed = number;
    size_t count = 1 + (size_t)rand_r(&seed) % MAX_BLOCK_BYTES;
    for (size_t i = 0; i < count; i++) {
        wly_bytes_add_byte(block, number % 2 ? (unsigned)rand_r(&seed) >> 8 : i % 7 + number);
    }
}

static void assert_next_block_is(FILE *file, unsigned number)
{
    static unsigned char packed[2 * MAX_BLOCK_BYTES], plain[MAX_BLOCK_BYTES];
    assert_int_equal(take_varint(file), 1 << 3 | 2);
    uint64_t packet_bytes = take_varint(file);
    long start = ftell(file);
    assert_int_equal(take_varint(file), 50 << 3 | 2);
    uint64_t packed_bytes = take_varint(file);
    assert_int_equal(fread(packed, 1, packed_bytes, file), packed_bytes);
    assert_int_equal(ftell(file) - start, packet_bytes);
    uLongf plain_bytes = sizeof plain;
    assert_int_equal(uncompress(plain, &plain_bytes, packed, packed_bytes), Z_OK);
    struct wly_bytes expected = {0};
    fill(&expected, number);
    assert_int_equal(plain_bytes, expected.count);
    assert_memory_equal(plain, expected.items, expected.count);
    free(expected.items);
}

static void blocks_keep_their_order(void **state)
{
    (void)state;
    char path[] = "/tmp/whylate-blocks-XXXXXX";
    close(mkstemp(path));
    struct wly_output *output = wly_output_open(path, NULL);
    struct wly_blocks *blocks = wly_blocks_new(output, true);
    struct wly_bytes block = {0};
    for (unsigned number = 0; number < BLOCK_COUNT; number++) {
        fill(&block, number);
        (number % 7 == 0 ? wly_blocks_flush : wly_blocks_hand_over)(blocks, &block);
    }
    wly_blocks_free(blocks);
    free(block.items);
    assert_int_equal(wly_output_commit(output, NULL), 0);

    FILE *file = fopen(path, "r");
    unlink(path);
    for (unsigned number = 0; number < BLOCK_COUNT; number++) {
        assert_next_block_is(file, number);
    }
    assert_int_equal(getc(file), EOF);
    fclose(file);
}

static void both_ways_to_write_a_varint_agree(void **state)
{
    (void)state;
    for (unsigned bit = 0; bit < 64; bit++) {
        const uint64_t values[] = {(1ULL << bit) - 1, 1ULL << bit, 0x9E3779B97F4A7C15U >> bit};
        for (size_t i = 0; i < WLY_COUNT_OF(values); i++) {
            char plain[WLY_NUMBER_BYTES], branchless[WLY_NUMBER_BYTES];
            long length = wly_proto_varint(plain, 8, values[i]) - plain;
            assert_int_equal(wly_proto_measurement(branchless, 8, values[i]) - branchless, length);
            assert_memory_equal(plain, branchless, length);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_keep_their_order),
        cmocka_unit_test(both_ways_to_write_a_varint_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
