/* Rows and delimiters: known cases, and random cells that must survive quoting. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/csv.h"
#include "memory_file.h"

/* The rows as "<a><b>/<c>/", or the error. */
static const char *rows_of(const char *text, char delimiter)
{
    static char rows[4096];
    static struct whylate_error error;
    struct wly_csv *csv = wly_csv_open(memory_file(text, strlen(text)), delimiter, &error);
    struct wly_row row;
    char *end = rows;
    int status;
    while ((status = wly_csv_row(csv, &row, &error)) > 0) {
        for (size_t i = 0; i < row.count; i++) {
            end += sprintf(end, "<%s>", row.cells[i]);
        }
        *end++ = '/';
    }
    *end = '\0';
    wly_csv_close(csv);
    return status < 0 ? error.message : rows;
}

static void the_delimiter_is_the_one_that_leaves_numbers_whole(void **state)
{
    (void)state;
    assert_string_equal(rows_of("a, ms;b, ms\n1,5;2,5\n", 0), "<a, ms><b, ms>/<1,5><2,5>/");
    assert_string_equal(rows_of("t,x\n15,a;b\n25,c;d\n", 0), "<t><x>/<15><a;b>/<25><c;d>/");
    assert_string_equal(rows_of("a\tb\n\t2,5\n", 0), "<a><b>/<><2,5>/");
    assert_string_equal(rows_of("  a   b \n 1.5  2\n", 0), "<a><b>/<1.5><2>/");
    assert_string_equal(rows_of("a, b\n1, 2024-01-02 10:00\n", 0), "<a><b>/<1><2024-01-02 10:00>/");
    assert_string_equal(rows_of("sep=|\na|b\n", 0), "<a><b>/");
}

static void empty_rows_vanish_and_open_quotes_are_reported(void **state)
{
    (void)state;
    assert_string_equal(rows_of("\n,,\n a , \"b \" \n\"\",\n", ','), "<a><b >/");
    assert_string_equal(rows_of("a,\"cut of", ','), "<a><cut of>/");
    assert_non_null(strstr(rows_of("a\n\"b\nc\nd", ','), "line 2 opens a quote"));
}

static void quoted_cells_come_back_unchanged(void **state)
{
    (void)state;
    for (int round = 0; round < 500; round++) {
        char delimiter = ",;\t "[round % 4];
        char text[512];
        char expected[512];
        char *written = text;
        char *end = expected;
        for (int cell = 0; cell < 9; cell++) {
            written = stpcpy(written, "\"x");
            end = stpcpy(end, "<x");
            for (uint32_t n = random_below(8); n > 0; n--) {
                *written++ = *end++ = "a,;\t\n\" "[random_below(7)];
                written = stpcpy(written, end[-1] == '"' ? "\"" : "");
            }
            written += sprintf(written, "\"%c", cell % 3 == 2 ? '\n' : delimiter);
            end = stpcpy(end, cell % 3 == 2 ? ">/" : ">");
        }
        assert_string_equal(rows_of(text, delimiter), expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_delimiter_is_the_one_that_leaves_numbers_whole),
        cmocka_unit_test(empty_rows_vanish_and_open_quotes_are_reported),
        cmocka_unit_test(quoted_cells_come_back_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
