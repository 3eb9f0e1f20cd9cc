/* Random lines, saved in every encoding, line end and compression, must read back the same. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <iconv.h>
#include <zlib.h>
#include <zstd.h>

#include "base/text.h"
#include "memory_file.h"

#define LINES 6000
#define ROOM (4U << 20)

static char lines[LINES][160];
static char saved[ROOM], scratch[ROOM];

static size_t write_lines(const char *mark, const char *line_end)
{
    static const char *const pieces[] = {"a", "7", ",", "µ", "→", "😀"};
    char *end = stpcpy(saved, mark);
    for (int i = 0; i < LINES; i++) {
        char *at = lines[i];
        *at = '\0';
        for (uint32_t n = random_below(36); n > 0; n--) {
            at = stpcpy(at, pieces[random_below(6)]);
        }
        end = stpcpy(stpcpy(end, lines[i]), line_end);
    }
    return (size_t)(end - saved);
}

static size_t keep_scratch(size_t bytes)
{
    memcpy(saved, scratch, bytes);
    return bytes;
}

static size_t encode(const char *encoding, size_t bytes)
{
    iconv_t encoder = iconv_open(encoding, "UTF-8");
    char *in = saved;
    char *out = scratch;
    size_t room = ROOM;
    assert_int_equal(iconv(encoder, &in, &bytes, &out, &room), 0);
    iconv_close(encoder);
    return keep_scratch(ROOM - room);
}

static size_t pack_part(bool gzip, char *in, size_t bytes, char *out)
{
    if (!gzip) {
        return ZSTD_compress(out, ROOM / 2, in, bytes, 1);
    }
    z_stream stream = {.next_in = (Bytef *)in,
                       .avail_in = (uInt)bytes,
                       .next_out = (Bytef *)out,
                       .avail_out = ROOM / 2};
    deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return stream.total_out;
}

/* In two members, as when compressed files are appended to each other. */
static size_t pack(bool gzip, size_t bytes)
{
    size_t first = pack_part(gzip, saved, bytes / 3, scratch);
    return keep_scratch(first +
                        pack_part(gzip, saved + bytes / 3, bytes - bytes / 3, scratch + first));
}

/* Returns how many whole lines came back. */
static int read_back(size_t bytes, bool damaged)
{
    struct wly_text *text = wly_text_open(memory_file(saved, bytes), NULL);
    char *line;
    size_t length;
    int count = 0;
    while (wly_text_line(text, &line, &length, NULL) > 0 && !wly_text_line_is_open(text)) {
        assert_string_equal(line, lines[count++]);
        assert_int_equal(length, strlen(line));
        assert_int_equal(wly_text_line_number(text), count);
    }
    uint64_t done;
    uint64_t total;
    wly_text_progress(text, &done, &total);
    assert_int_equal(done, bytes);
    assert_int_equal(total, bytes);
    assert_int_equal(wly_text_damage(text) != NULL, damaged);
    wly_text_close(text);
    return count;
}

static void every_way_of_saving_reads_the_same(void **state)
{
    (void)state;
    static const char *const encodings[] = {NULL, "UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE"};
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    for (int way = 0; way < 45; way++) {
        const char *encoding = encodings[way % 5];
        size_t bytes = write_lines(encoding ? "\xEF\xBB\xBF" : "", line_ends[way / 5 % 3]);
        bytes = encoding ? encode(encoding, bytes) : bytes;
        bytes = way >= 15 ? pack(way >= 30, bytes) : bytes;
        assert_int_equal(read_back(bytes, false), LINES);
    }
}

static void a_cut_off_file_gives_its_prefix(void **state)
{
    (void)state;
    for (int gzip = 0; gzip < 2; gzip++) {
        size_t bytes = pack(gzip, write_lines("", "\n"));
        assert_in_range(read_back(bytes * 3 / 4, true), LINES / 4, LINES - 1);
    }
}

static void a_line_end_may_straddle_two_chunks(void **state)
{
    (void)state;
    size_t first = (64U << 10) - 1;
    memset(saved, 'x', first);
    size_t bytes = (size_t)(stpcpy(saved + first, "\r\nlast") - saved);
    size_t head_bytes;
    wly_text_head(memory_file(saved, bytes), scratch, ROOM, &head_bytes);
    assert_string_equal(scratch + first, "\nlast");
    wly_text_head(memory_file(saved, bytes), scratch, 4, &head_bytes);
    assert_string_equal(scratch, "xxx");
    assert_int_equal(head_bytes, 3);
}

static void what_cannot_be_read_is_named(void **state)
{
    (void)state;
    struct whylate_error error;
    assert_null(wly_text_open("/", &error));
    assert_non_null(strstr(error.message, "directory"));

    char *endless = memset(malloc(WLY_MAX_LINE_BYTES + 9), 'x', WLY_MAX_LINE_BYTES + 9);
    struct wly_text *text = wly_text_open(memory_file(endless, WLY_MAX_LINE_BYTES + 9), NULL);
    free(endless);
    char *line;
    size_t length;
    assert_int_equal(wly_text_line(text, &line, &length, &error), -1);
    assert_non_null(strstr(error.message, "line 1 is longer"));
    wly_text_close(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_saving_reads_the_same),
        cmocka_unit_test(a_cut_off_file_gives_its_prefix),
        cmocka_unit_test(a_line_end_may_straddle_two_chunks),
        cmocka_unit_test(what_cannot_be_read_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
