/* The rows of a saved table of events, samples or causes, from CSV or Parquet. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/csv.h"
#include "base/error.h"
#include "import/nr/saved.h"
#include "import/parquet/parquet.h"

enum {
    MAX_COLUMNS = 32,
    MAX_LABEL_BYTES = 32
};

struct table {
    struct wly_source *source;
    const char *path;
    const struct nr_columns *columns;
    char *rows;
    size_t count, capacity;
    const struct nr_column *column; /* the one being read from Parquet */
    struct whylate_error *error;
};

static bool store_real(const struct nr_column *column, void *row, double value)
{
    uint64_t word;
    memcpy(&word, &value, sizeof word);
    wly_nr_set_cell(column, row, WHYLATE_TYPE_F64, word);
    bool is_whole = isnan(value) || (value == floor(value) && fabs(value) <= 0x1p53);
    return !column->label && (column->is_real || is_whole);
}

static bool store_text(const struct nr_column *column, void *row, char *text)
{
    if (column->label) {
        for (int64_t value = 0; column->label(value); value++) {
            if (strcasecmp(text, column->label(value)) == 0) {
                wly_nr_set_cell(column, row, WHYLATE_TYPE_I64, (uint64_t)value);
                return true;
            }
        }
        return !*text;
    }
    bool is_missing = !*text || strcmp(text, "NA") == 0 || strcasecmp(text, "null") == 0;
    if (!column->is_real && wly_nr_has_thousands_mark(text)) {
        return false;
    }
    double value;
    return is_missing || (wly_nr_read_real(text, &value) && store_real(column, row, value));
}

/* The rows of all tables begin with the same eight members. */
_Static_assert(offsetof(struct whylate_nr_event, dir) == offsetof(struct nr_cause_row, dir),
               "shared head");
_Static_assert(offsetof(struct whylate_nr_event, dir) == offsetof(struct whylate_nr_sample, dir),
               "shared head");

static const char *fault_of(const struct table *table, const void *row)
{
    struct whylate_nr_event head;
    bool is_event = table->columns == &wly_nr_event_columns;
    memcpy(&head, row, is_event ? sizeof head : offsetof(struct whylate_nr_event, event));
    if (!(head.t_ms >= 0 && head.t_ms <= WLY_NR_MAX_MS)) {
        return "t_ms must be from 0 to 1e11";
    }
    if (head.env < 0 || head.env > WLY_NR_MAX_INDEX || head.robot < 0 ||
        head.robot > WLY_NR_MAX_INDEX) {
        return "env and robot must be from 0 to 65535";
    }
    if (head.run < 0 || head.run > WLY_NR_MAX_RESETS || head.episode < 0 ||
        head.episode > WLY_NR_MAX_RESETS) {
        return "run and episode must be from 0 to 50,000,000";
    }
    if (head.dir < 0 || (is_event && head.event < 0)) {
        return "dir and event cannot be empty";
    }
    bool has_range = is_event && (head.event == WHYLATE_NR_EVENT_ARRIVAL ||
                                  head.event == WHYLATE_NR_EVENT_TB_NEW ||
                                  head.event == WHYLATE_NR_EVENT_TB_RETX);
    return has_range && (head.lo < 0 || head.hi < head.lo) ? "lo and hi must be a range of bytes"
                                                           : NULL;
}

static void *add_row(struct table *table)
{
    if (table->count == table->capacity) {
        table->rows =
            wly_grow(table->rows, &table->capacity, table->count + 1, table->columns->row_bytes);
    }
    void *row = table->rows + table->count++ * table->columns->row_bytes;
    wly_nr_clear_row(table->columns, row);
    return row;
}

static int refuse_size(const struct table *table)
{
    return wly_fail(table->error, "%s: more than 50,000,000 rows; save a shorter trace",
                    table->path);
}

/* Finds each column's cell. Returns the first column that the row lacks, or NULL. */
static const struct nr_column *read_header(const struct table *table, const struct wly_row *row,
                                           size_t *cells)
{
    for (size_t i = 0; i < table->columns->count; i++) {
        cells[i] = 0;
        while (cells[i] < row->count &&
               strcasecmp(row->cells[cells[i]], table->columns->each[i].name) != 0) {
            cells[i]++;
        }
        if (cells[i] == row->count) {
            return &table->columns->each[i];
        }
    }
    return NULL;
}

static int find_header(const struct table *table, struct wly_csv *csv, size_t *cells)
{
    const struct nr_column *missing = table->columns->each;
    struct wly_row row;
    int status;
    while ((status = wly_csv_row(csv, &row, table->error)) > 0 && row.line < 1000) {
        const struct nr_column *lacked = read_header(table, &row, cells);
        if (!lacked) {
            return 0;
        }
        missing = WLY_MAX(missing, lacked);
    }
    if (status < 0) {
        return -1;
    }
    return wly_fail(table->error,
                    "%s: the column %s is missing; save the slot trace's whole "
                    "table, with the headers that it came with",
                    table->path, missing->name);
}

static int read_csv_row(struct table *table, const struct wly_row *row, const size_t *cells)
{
    void *added = add_row(table);
    for (size_t i = 0; i < table->columns->count; i++) {
        const struct nr_column *column = &table->columns->each[i];
        /* Spreadsheets leave out the empty cells at the end of a row. */
        char *text = cells[i] < row->count ? row->cells[cells[i]] : (char[]){""};
        if (!store_text(column, added, text) || (cells[i] >= row->count && !column->is_real)) {
            return wly_fail(table->error,
                            "%s:%" PRIu64 ": %s cannot be \"%.40s\"; correct or remove the row",
                            table->path, row->line, column->name, text);
        }
    }
    const char *fault = fault_of(table, added);
    return fault ? wly_fail(table->error, "%s:%" PRIu64 ": %s; correct or remove the row",
                            table->path, row->line, fault)
                 : 0;
}

static int read_csv(struct table *table, struct wly_csv *csv)
{
    size_t cells[MAX_COLUMNS];
    size_t repeated[MAX_COLUMNS];
    if (find_header(table, csv, cells) < 0) {
        return -1;
    }
    struct wly_row row;
    int status;
    while ((status = wly_csv_row(csv, &row, table->error)) > 0) {
        if (row.cells[0][0] == '#' || !read_header(table, &row, repeated)) {
            continue;
        }
        if (table->count == WLY_NR_MAX_ROWS) {
            return refuse_size(table);
        }
        if (read_csv_row(table, &row, cells) == 0) {
            continue;
        }
        if (!wly_text_line_is_open(wly_csv_text(csv))) {
            return -1;
        }
        table->count--;
        wly_source_warn(table->source, "%s is cut short; its last row was left out", table->path);
    }
    const char *damage = wly_text_damage(wly_csv_text(csv));
    if (status == 0 && damage) {
        wly_source_warn(table->source, "%s: %s", table->path, damage);
    }
    return status;
}

static int take_value(void *context, size_t index, const struct wly_parquet_value *value)
{
    struct table *table = context;
    void *row = table->rows + index * table->columns->row_bytes;
    bool stored = false;
    if (value->type != WLY_PARQUET_TEXT) {
        stored = store_real(table->column, row,
                            value->type == WLY_PARQUET_REAL ? value->real : (double)value->integer);
    } else if (value->length < MAX_LABEL_BYTES) {
        char text[MAX_LABEL_BYTES] = "";
        stored = store_text(table->column, row, memcpy(text, value->text, value->length));
    }
    if (!stored) {
        return wly_fail(table->error, "%s: row %zu has an impossible %s; correct or remove the row",
                        table->path, index + 1, table->column->name);
    }
    return 0;
}

static int read_parquet(struct table *table, struct wly_parquet *parquet)
{
    if (wly_parquet_row_count(parquet) > WLY_NR_MAX_ROWS) {
        return refuse_size(table);
    }
    while (table->count < wly_parquet_row_count(parquet)) {
        add_row(table);
    }
    for (size_t i = 0; table->count > 0 && i < table->columns->count; i++) {
        table->column = &table->columns->each[i];
        if (wly_parquet_read_column(parquet, table->column->name, take_value, table, table->error) <
            0) {
            return -1;
        }
    }
    for (size_t i = 0; i < table->count; i++) {
        const char *fault = fault_of(table, table->rows + i * table->columns->row_bytes);
        if (fault) {
            return wly_fail(table->error, "%s: row %zu: %s; correct or remove the row", table->path,
                            i + 1, fault);
        }
    }
    return 0;
}

int wly_nr_read_rows(struct wly_source *source, const char *path, const struct nr_columns *columns,
                     void **rows, size_t *count, struct whylate_error *error)
{
    struct table table = {.source = source, .path = path, .columns = columns, .error = error};
    int status;
    if (wly_parquet_is_file(path)) {
        struct wly_parquet *parquet = wly_parquet_open(path, error);
        status = parquet ? read_parquet(&table, parquet) : -1;
        wly_parquet_close(parquet);
    } else {
        struct wly_csv *csv = wly_csv_open(path, 0, error);
        status = csv ? read_csv(&table, csv) : -1;
        wly_csv_close(csv);
    }
    *rows = table.rows;
    *count = table.count;
    return status;
}
