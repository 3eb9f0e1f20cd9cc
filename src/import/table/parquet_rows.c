/* The rows of a Parquet file, one row group at a time. */
#include <math.h>

#include "base/error.h"
#include "import/parquet/parquet.h"
#include "import/table/cell.h"
#include "import/table/sheet.h"

/* One column of a row group, as terminated texts one behind the other. */
struct cells {
    const struct wly_parquet_column *column;
    size_t place; /* in the sheet */
    struct wly_bytes texts;
    size_t rows, read_bytes;
};

static void fill_up_to(struct cells *cells, size_t row)
{
    for (; cells->rows < row; cells->rows++) {
        wly_bytes_add_byte(&cells->texts, 0);
    }
}

static int take_cell(void *context, size_t row, const struct wly_parquet_value *value)
{
    struct cells *cells = context;
    fill_up_to(cells, row);
    char *at = wly_bytes_room(&cells->texts, WLY_MAX_CELL_BYTES + 2);
    if (value->type == WLY_PARQUET_TEXT) {
        at = wly_put(at, value->text,
                     strnlen(value->text, WLY_MIN(value->length, WLY_MAX_CELL_BYTES + 1)));
    } else if (value->type == WLY_PARQUET_REAL) {
        at = isfinite(value->real) ? wly_put_f64(at, value->real) : at;
    } else if (cells->column->is_boolean) {
        at = stpcpy(at, value->integer ? "true" : "false");
    } else {
        at = cells->column->is_unsigned ? wly_put_u64(at, (uint64_t)value->integer)
                                        : wly_put_i64(at, value->integer);
        at = cells->column->decimals ? wly_put_u64(stpcpy(at, "e-"), cells->column->decimals) : at;
    }
    *at++ = '\0';
    wly_bytes_end_at(&cells->texts, at);
    cells->rows++;
    return 0;
}

static int copy_group(struct wly_parquet *parquet, struct cells *all, size_t count, size_t rows,
                      struct wly_sheet *sheet, struct whylate_error *error)
{
    for (struct cells *cells = all; cells < all + count; cells++) {
        cells->texts.count = cells->rows = cells->read_bytes = 0;
        if (wly_parquet_read_chunk(parquet, cells->column, take_cell, cells, error) < 0) {
            return -1;
        }
        fill_up_to(cells, rows);
    }
    for (size_t row = 0; row < rows; row++) {
        for (struct cells *cells = all; cells < all + count; cells++) {
            const char *text = cells->texts.items + cells->read_bytes;
            size_t bytes = strlen(text);
            wly_sheet_put(sheet, cells->place, text, bytes);
            cells->read_bytes += bytes + 1;
        }
        wly_sheet_end_row(sheet);
    }
    return 0;
}

static int copy_groups(struct wly_source *source, struct wly_parquet *parquet,
                       struct wly_sheet *sheet, struct whylate_error *error)
{
    WLY_ARRAY(struct cells) all = {0};
    const struct wly_parquet_column *column;
    for (size_t i = 0; (column = wly_parquet_column_at(parquet, i)) && !sheet->is_too_wide; i++) {
        if (column->is_readable) {
            size_t place = wly_sheet_column(sheet, column->name);
            sheet->columns.items[place].unit_power =
                column->is_time ? column->unit_power : WLY_NO_UNIT;
            *WLY_APPEND(&all) = (struct cells){.column = column, .place = place};
        } else {
            wly_source_warn(source, "the column \"%s\" holds lists or bytes, and is left out",
                            column->name);
        }
    }
    size_t rows;
    int status = 1;
    while (status >= 0 && !sheet->is_too_wide &&
           (status = wly_parquet_next_group(parquet, &rows, error)) > 0) {
        status = copy_group(parquet, all.items, all.count, rows, sheet, error);
    }
    for (size_t i = 0; i < all.count; i++) {
        free(all.items[i].texts.items);
    }
    free(all.items);
    return status;
}

struct wly_sheet *wly_sheet_from_parquet(struct wly_source *source, struct whylate_error *error)
{
    struct wly_parquet *parquet = wly_parquet_open(wly_source_path(source), error);
    struct wly_sheet *sheet = parquet ? wly_sheet_new(wly_source_path(source), error) : NULL;
    if (sheet) {
        sheet = wly_sheet_finish(sheet, copy_groups(source, parquet, sheet, error), error);
    }
    wly_parquet_close(parquet);
    return sheet;
}
