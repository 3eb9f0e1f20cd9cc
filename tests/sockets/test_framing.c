/* What one read's bytes are taken for, on requests written out by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "sockets/framing.h"

#define A16 "aaaaaaaaaaaaaaaa"
#define LONG A16 A16 A16 A16 A16

/* In one read; and in reads of every size, where the protocol gives lengths. */
#define EXPECT(text, expected) \
    assert_int_equal(in_reads(text, sizeof(text) - 1, SIZE_MAX).extent, WLY_EXTENT_##expected)
#define ALWAYS(text, expected)                                                                  \
    for (size_t size = 1; size < sizeof(text); size++) {                                        \
        assert_int_equal(in_reads(text, sizeof(text) - 1, size).extent, WLY_EXTENT_##expected); \
    }

static struct wly_framing in_reads(const char *text, size_t count, size_t read_bytes)
{
    struct wly_framing frame = {0};
    for (size_t taken; count; text += taken, count -= taken) {
        taken = count < read_bytes ? count : read_bytes;
        wly_framing_take(&frame, (const uint8_t *)text, taken);
    }
    return frame;
}

static void test_redis(void **state)
{
    (void)state;
    ALWAYS("*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", WHOLE);
    ALWAYS("*2\r\n$4\r\nECHO\r\n$11\r\n*1\r\n$1\r\nx\r\n\r\n", WHOLE);
    ALWAYS("*2\r\n$4\r\nECHO\r\n$10\r\nabc", PART);
    ALWAYS("*3\r\n$3\r\nSET\r\n$9\r\nab", PART);
    ALWAYS("*1\r\n$4\r\nPING\r\n*1\r\n$4\r\nPING\r\n", SEVERAL);
    ALWAYS("*1\r\n$4\r\nPING\r\n\r\n", WHOLE);
    ALWAYS("PING\r\n", UNKNOWN);
    ALWAYS("SET k v EX 100\r\n", UNKNOWN);
    EXPECT("PING\r\nPING\r\n", SEVERAL);
}

#define GET "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
#define CHUNKED "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"

static void test_http(void **state)
{
    (void)state;
    ALWAYS(GET, WHOLE);
    ALWAYS(GET "\r\n", WHOLE);
    EXPECT("\r\n" GET, WHOLE);
    ALWAYS(GET GET, SEVERAL);
    ALWAYS("GET / HTTP/1.1\r\nHost: a\r\n", PART);
    ALWAYS("GET /" LONG " HTTP/1.1\r\nCookie: " LONG "\r\n\r\n", WHOLE);
    ALWAYS("GET /" LONG " HTTP/1.1\r\nCookie: " LONG "\r\n\r\nG", SEVERAL);
    ALWAYS("POST / HTTP/1.1\r\ncontent-LENGTH:  4\r\n\r\na\nb", PART);
    ALWAYS("POST / HTTP/1.1\r\ncontent-LENGTH:  3\r\n\r\na\nb", WHOLE);
    ALWAYS(CHUNKED "1\r\na\r\n", PART);
    ALWAYS(CHUNKED "A;x=1\r\n\r\n0\r\n\r\nabc\r\n10\r\n" A16 "\r\n0\r\nSum: 1\r\n\r\n", WHOLE);
    ALWAYS(CHUNKED "0\r\n\r\n" GET, SEVERAL);
    ALWAYS(CHUNKED "DELETE / HTTP/1.1\r\n", UNKNOWN);
    ALWAYS("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", MULTIPLEXED);
}

static void test_memcached(void **state)
{
    (void)state;
    ALWAYS("set k 0 0 5\r\nget k\r\n", WHOLE);
    ALWAYS("set k 0 -1 5\r\nget k\r", PART);
    ALWAYS("ms k 10 T0\r\nabc", PART);
    ALWAYS("set k 0 0 1 noreply\r\nv\r\nget k\r\n", SEVERAL);
    ALWAYS("delete " LONG " noreply\r\n", WHOLE);
    EXPECT("get a b c\r\n", UNKNOWN);
    EXPECT("get a\r\nget b\r\n", SEVERAL);
}

static void test_others(void **state)
{
    (void)state;
    EXPECT("\0\0\0\2hi", UNKNOWN);
    EXPECT("\0\0\0\2hi\0\0\0\1!", SEVERAL);
    EXPECT("\2\0\0\0hi\1\0\0\0!", SEVERAL);
    EXPECT("\0\0\0\0\0\0\0\0\0\0\0\0", UNKNOWN);
    EXPECT("{\n  \"a\": 1\n}\n", UNKNOWN);
    EXPECT("OPTIONS rtsp://a RTSP/1.0\r\nCSeq: 1\r\n\r\n", UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_redis), cmocka_unit_test(test_http),
                                       cmocka_unit_test(test_memcached),
                                       cmocka_unit_test(test_others)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
