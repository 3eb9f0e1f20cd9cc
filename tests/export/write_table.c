/* Writes a table through the public interface, for test_table_writer.py.
 *
 *     write_table PATH TYPES [crlf] < cells
 *
 * TYPES has a letter for each column: u, i, f, b or t. Each line of input is one cell: "-" for
 * null, text in hexadecimal, and any other value as its 64-bit word.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <whylate/table.h>

#include "hex.h"

enum {
    MAX_COLUMNS = 26
};

static void set_cell(struct whylate_table *table, size_t column, char type, char *line)
{
    union {
        uint64_t word;
        double number;
    } cell = {strtoull(line, NULL, 10)};
    if (type == 'u') {
        whylate_table_u64(table, column, cell.word);
    } else if (type == 'i') {
        whylate_table_i64(table, column, (int64_t)cell.word);
    } else if (type == 'f') {
        whylate_table_f64(table, column, cell.number);
    } else if (type == 'b') {
        whylate_table_bool(table, column, cell.word);
    } else {
        whylate_table_text(table, column, decode_hex(line));
    }
}

int main(int argc, char **argv)
{
    static const char letters[] = " uifbt";
    const char *types = argv[2];
    size_t count = strnlen(types, MAX_COLUMNS);
    struct whylate_column columns[MAX_COLUMNS];
    char names[MAX_COLUMNS][2] = {{0}};
    for (size_t i = 0; i < count; i++) {
        names[i][0] = (char)('a' + i);
        /* Any other letter makes a column of integers, which set_cell() then gives text. */
        const char *letter = strchr(letters, types[i]);
        columns[i] = (struct whylate_column){names[i], letter ? letter - letters : 1};
    }
    struct whylate_error error;
    struct whylate_table_options options = {.crlf = argc > 3};
    struct whylate_table *table = whylate_table_open(argv[1], columns, count, &options, &error);
    char *line = NULL;
    size_t capacity = 0;
    for (size_t column = 0; table && getline(&line, &capacity, stdin) > 0;) {
        if (*line != '-') {
            set_cell(table, column, types[column], line);
        }
        if (++column == count) {
            whylate_table_end_row(table, NULL);
            column = 0;
        }
    }
    free(line);
    if (!table || whylate_table_close(table, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    return 0;
}
