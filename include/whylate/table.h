/* Writing a typed table as CSV, JSON Lines or Parquet. Build with `pkg-config whylate-read`.
 *
 *     const struct whylate_column columns[] = {{"slot", WHYLATE_COLUMN_U64},
 *                                              {"event", WHYLATE_COLUMN_TEXT}};
 *     struct whylate_table *table = whylate_table_open("run.parquet", columns, 2, NULL, &error);
 *     whylate_table_u64(table, 0, slot);
 *     whylate_table_text(table, 1, "grant");
 *     whylate_table_end_row(table, &error);
 *     whylate_table_close(table, &error);
 *
 * The file appears, whole, when the table is closed. docs/export.md says how each format spells
 * values.
 */
#ifndef WHYLATE_TABLE_H
#define WHYLATE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <whylate/error.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WHYLATE_MAX_COLUMNS 4096

enum whylate_column_type {
    WHYLATE_COLUMN_U64 = 1,
    WHYLATE_COLUMN_I64,
    WHYLATE_COLUMN_F64,
    WHYLATE_COLUMN_BOOL,
    WHYLATE_COLUMN_TEXT
};

struct whylate_column {
    const char *name;
    enum whylate_column_type type;
};

enum whylate_table_format {
    WHYLATE_TABLE_BY_NAME, /* .parquet, .jsonl or .ndjson; otherwise CSV */
    WHYLATE_TABLE_CSV,
    WHYLATE_TABLE_JSONL,
    WHYLATE_TABLE_PARQUET
};

struct whylate_table_options {
    enum whylate_table_format format;
    bool crlf; /* CSV rows end in CR LF, not LF */
};

struct whylate_table;

/* `columns` is copied. `options` may be NULL. The path "-" is standard output. */
struct whylate_table *whylate_table_open(const char *path, const struct whylate_column *columns,
                                         size_t column_count,
                                         const struct whylate_table_options *options,
                                         struct whylate_error *error);

/* These set a cell of the current row. A cell that is not set is null, and so is NULL text. A wrong
 * column or type makes the row fail. */
void whylate_table_u64(struct whylate_table *table, size_t column, uint64_t value);
void whylate_table_i64(struct whylate_table *table, size_t column, int64_t value);
void whylate_table_f64(struct whylate_table *table, size_t column, double value);
void whylate_table_bool(struct whylate_table *table, size_t column, bool value);
void whylate_table_text(struct whylate_table *table, size_t column, const char *text);

/* After a failure every later row fails, and so does closing: checking that alone is enough. */
int whylate_table_end_row(struct whylate_table *table, struct whylate_error *error);

/* Finishes the file and frees the table, also on failure. */
int whylate_table_close(struct whylate_table *table, struct whylate_error *error);

/* Frees the table and leaves no file. `table` may be NULL. */
void whylate_table_discard(struct whylate_table *table);

#ifdef __cplusplus
}
#endif
#endif
