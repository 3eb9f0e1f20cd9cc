/* The public table writer: checks each cell, and passes it to a batch of rows. */
#include <whylate/table.h>

#include "base/error.h"
#include "export/tables/file.h"

struct whylate_table {
    struct wly_rows rows;
    struct wly_table_file file;
    bool row_begun;
    bool failed;
    struct whylate_error failure;
};

static int add_columns(struct whylate_table *table, const char *path,
                       const struct whylate_column *columns, size_t count,
                       struct whylate_error *error)
{
    if (count == 0 || count > WHYLATE_MAX_COLUMNS) {
        return wly_fail(error, "%s: a table cannot have %zu columns; give from 1 to %d", path,
                        count, WHYLATE_MAX_COLUMNS);
    }
    struct wly_names names = {0};
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        const struct whylate_column *column = &columns[i];
        if (!column->name || column->type < WHYLATE_COLUMN_U64 ||
            column->type > WHYLATE_COLUMN_TEXT) {
            result = wly_fail(error, "%s: column %zu lacks a name or a type; give both", path, i);
        } else if (wly_names_add(&names, column->name) != i) {
            result =
                wly_fail(error, "%s: two columns are called %s; rename one", path, column->name);
        } else {
            wly_rows_add_column(&table->rows, column->name, column->type);
        }
    }
    wly_names_free(&names);
    return result;
}

struct whylate_table *whylate_table_open(const char *path, const struct whylate_column *columns,
                                         size_t column_count,
                                         const struct whylate_table_options *options,
                                         struct whylate_error *error)
{
    struct whylate_table *table = wly_allocate(1, sizeof *table);
    struct whylate_table_options chosen = options ? *options : (struct whylate_table_options){0};
    if (add_columns(table, path, columns, column_count, error) < 0 ||
        wly_table_file_open(&table->file, path, chosen, &table->rows, error) < 0) {
        whylate_table_discard(table);
        return NULL;
    }
    return table;
}

static bool may_set(struct whylate_table *table, size_t index, enum whylate_column_type type)
{
    if (table->failed) {
        return false;
    }
    const struct wly_rows *rows = &table->rows;
    const char *mistake = NULL;
    if (index >= rows->columns.count) {
        mistake = "does not exist; columns count from 0";
    } else if (rows->columns.items[index].type != type) {
        mistake = "has another type; set it with the function for its own";
    } else if (wly_column_has(&rows->columns.items[index], rows->count)) {
        mistake = "was set twice in one row; call whylate_table_end_row() between rows";
    }
    if (mistake) {
        table->failed = true;
        wly_error_set(&table->failure, "%s: column %zu %s", wly_output_path(table->file.output),
                      index, mistake);
    }
    table->row_begun = true;
    return !mistake;
}

static void set_word(struct whylate_table *table, size_t column, enum whylate_column_type type,
                     uint64_t word)
{
    if (may_set(table, column, type)) {
        wly_rows_put(&table->rows, column, word);
    }
}

void whylate_table_u64(struct whylate_table *table, size_t column, uint64_t value)
{
    set_word(table, column, WHYLATE_COLUMN_U64, value);
}

void whylate_table_i64(struct whylate_table *table, size_t column, int64_t value)
{
    set_word(table, column, WHYLATE_COLUMN_I64, (uint64_t)value);
}

void whylate_table_f64(struct whylate_table *table, size_t column, double value)
{
    uint64_t word;
    memcpy(&word, &value, sizeof word);
    set_word(table, column, WHYLATE_COLUMN_F64, word);
}

void whylate_table_bool(struct whylate_table *table, size_t column, bool value)
{
    set_word(table, column, WHYLATE_COLUMN_BOOL, value);
}

void whylate_table_text(struct whylate_table *table, size_t column, const char *text)
{
    if (may_set(table, column, WHYLATE_COLUMN_TEXT) && text) {
        wly_rows_put_text(&table->rows, column, text, strlen(text));
    }
}

static int report(const struct whylate_table *table, struct whylate_error *error)
{
    return table->failed ? wly_fail(error, "%s", table->failure.message) : 0;
}

int whylate_table_end_row(struct whylate_table *table, struct whylate_error *error)
{
    table->failed = table->failed || wly_rows_end_row(&table->rows, &table->failure) < 0;
    table->row_begun = false;
    return report(table, error);
}

int whylate_table_close(struct whylate_table *table, struct whylate_error *error)
{
    int result = table->row_begun ? whylate_table_end_row(table, error) : report(table, error);
    if (result == 0) {
        result = wly_table_file_commit(&table->file, &table->rows, error);
    }
    whylate_table_discard(table);
    return result;
}

void whylate_table_discard(struct whylate_table *table)
{
    if (table) {
        wly_table_file_free(&table->file);
        wly_rows_free(&table->rows);
        free(table);
    }
}
