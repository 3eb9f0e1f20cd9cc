/* What one read's bytes are taken for, on requests written out by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "sockets/framing.h"

#define EXPECT(text, expected_extent, expected_missing_bytes)                            \
    do {                                                                                 \
        struct wly_framing framing =                                                     \
            wly_framing_of((const uint8_t *)(text), sizeof(text) - 1, sizeof(text) - 1); \
        assert_int_equal(framing.extent, WLY_EXTENT_##expected_extent);                  \
        assert_int_equal(framing.missing_bytes, expected_missing_bytes);                 \
    } while (0)

static void test_redis(void **state)
{
    (void)state;
    EXPECT("*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", WHOLE, 0);
    EXPECT("*2\r\n$4\r\nECHO\r\n$11\r\n*1\r\n$1\r\nx\r\n\r\n", WHOLE, 0);
    EXPECT("*2\r\n$4\r\nECHO\r\n$10\r\nabc", WHOLE, 9);
    EXPECT("*3\r\n$3\r\nSET\r\n$9\r\nab", PART, 0);
    EXPECT("*1\r\n$4\r\nPING\r\n*1\r\n$4\r\nPING\r\n", SEVERAL, 0);
    EXPECT("PING\r\n", UNKNOWN, 0);
    EXPECT("PING\r\nPING\r\n", SEVERAL, 0);
}

static void test_http(void **state)
{
    (void)state;
    EXPECT("GET / HTTP/1.1\r\nHost: a\r\n\r\n", WHOLE, 0);
    EXPECT("GET / HTTP/1.1\r\nHost: a\r\n", PART, 0);
    EXPECT("POST / HTTP/1.1\r\ncontent-LENGTH:  7\r\n\r\na\nb", WHOLE, 4);
    EXPECT("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n", PART, 0);
    EXPECT("GET / HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\n", SEVERAL, 0);
    EXPECT("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", MULTIPLEXED, 0);
}

static void test_memcached(void **state)
{
    (void)state;
    EXPECT("set k 0 0 5\r\nget k\r\n", WHOLE, 0);
    EXPECT("ms k 10 T0\r\nabc", WHOLE, 9);
    EXPECT("set k 0 0 1 noreply\r\nv\r\nget k\r\n", SEVERAL, 0);
    EXPECT("get a b c\r\n", UNKNOWN, 0);
    EXPECT("get a\r\nget b\r\n", SEVERAL, 0);
}

static void test_others(void **state)
{
    (void)state;
    EXPECT("\0\0\0\2hi", UNKNOWN, 0);
    EXPECT("\0\0\0\2hi\0\0\0\1!", SEVERAL, 0);
    EXPECT("\2\0\0\0hi\1\0\0\0!", SEVERAL, 0);
    EXPECT("\0\0\0\0\0\0\0\0\0\0\0\0", UNKNOWN, 0);
    EXPECT("{\n  \"a\": 1\n}\n", UNKNOWN, 0);
    EXPECT("OPTIONS rtsp://a RTSP/1.0\r\nCSeq: 1\r\n\r\n", UNKNOWN, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_redis), cmocka_unit_test(test_http),
                                       cmocka_unit_test(test_memcached),
                                       cmocka_unit_test(test_others)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
