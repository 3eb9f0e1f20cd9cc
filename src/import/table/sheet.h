/* Rows that are not plain text, copied once into a nameless CSV file, so that one survey and one
 * inference serve every kind of table. Its header is kept here, since columns may turn up late. */
#ifndef WLY_IMPORT_TABLE_SHEET_H
#define WLY_IMPORT_TABLE_SHEET_H

#include <stdio.h>

#include "base/bytes.h"
#include "base/names.h"
#include "stream/source.h"

#define WLY_MAX_CELL_BYTES 1000U /* longer text is cut */

struct wly_sheet_column {
    size_t start, bytes; /* of its cell in the row at hand */
    int unit_power;      /* where the file states one apart from the name; else WLY_NO_UNIT */
};

struct wly_sheet {
    const char *input;
    char path[32];
    FILE *file;
    struct wly_names names;
    WLY_ARRAY(struct wly_sheet_column) columns;
    struct wly_bytes cells;
    size_t width; /* up to the last cell of the row at hand */
    uint64_t rows;
    bool is_too_wide;
};

/* `input` is named in errors, and must outlast the sheet. */
struct wly_sheet *wly_sheet_new(const char *input, struct whylate_error *error);
void wly_sheet_free(struct wly_sheet *sheet); /* NULL is fine */

size_t wly_sheet_column(struct wly_sheet *sheet, const char *name);
void wly_sheet_put(struct wly_sheet *sheet, size_t column, const char *text, size_t bytes);
void wly_sheet_end_row(struct wly_sheet *sheet);
void wly_sheet_drop_row(struct wly_sheet *sheet);

/* Returns the sheet, ready to be read; or frees it and returns NULL, as when `status` is negative.
 */
struct wly_sheet *wly_sheet_finish(struct wly_sheet *sheet, int status,
                                   struct whylate_error *error);

/* JSON Lines or an array of records, and Parquet. */
struct wly_sheet *wly_sheet_from_json(struct wly_source *source, struct whylate_error *error);
struct wly_sheet *wly_sheet_from_parquet(struct wly_source *source, struct whylate_error *error);

#endif
