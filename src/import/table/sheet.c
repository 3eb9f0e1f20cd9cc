#include "import/table/sheet.h"

#include <errno.h>
#include <unistd.h>

#include "base/csv.h"
#include "base/error.h"
#include "base/scratch.h"
#include "import/table/cell.h"

static void fail_to_write(const char *input, struct whylate_error *error)
{
    wly_error_set(error, "%s: cannot copy its rows to %s: %s; set TMPDIR to a directory with room",
                  input, wly_scratch_directory(), strerror(errno));
}

struct wly_sheet *wly_sheet_new(const char *input, struct whylate_error *error)
{
    int descriptor = wly_scratch_file();
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file) {
        fail_to_write(input, error);
        if (descriptor >= 0) {
            close(descriptor);
        }
        return NULL;
    }
    struct wly_sheet *sheet = wly_allocate(1, sizeof *sheet);
    sheet->input = input;
    sheet->file = file;
    snprintf(sheet->path, sizeof sheet->path, "/proc/self/fd/%d", descriptor);
    return sheet;
}

void wly_sheet_free(struct wly_sheet *sheet)
{
    if (sheet) {
        fclose(sheet->file);
        wly_names_free(&sheet->names);
        free(sheet->columns.items);
        free(sheet->cells.items);
        free(sheet);
    }
}

size_t wly_sheet_column(struct wly_sheet *sheet, const char *name)
{
    uint32_t column = wly_names_find(&sheet->names, name);
    if (column != WLY_NO_NAME) {
        return column;
    }
    if (sheet->columns.count == WLY_MAX_COLUMNS) {
        sheet->is_too_wide = true;
        return 0;
    }
    WLY_APPEND(&sheet->columns)->unit_power = WLY_NO_UNIT;
    return wly_names_add(&sheet->names, name);
}

void wly_sheet_put(struct wly_sheet *sheet, size_t column, const char *text, size_t bytes)
{
    if (bytes > WLY_MAX_CELL_BYTES) {
        for (bytes = WLY_MAX_CELL_BYTES; bytes && (text[bytes] & 0xC0) == 0x80;) {
            bytes--;
        }
    }
    /* Quotes also keep the file from beginning like a compressed or a UTF-16 one. */
    bool is_plain = true;
    for (size_t i = 0; i < bytes && is_plain; i++) {
        is_plain = text[i] > ',' && text[i] != '=' && (i || column || text[i] <= '9');
    }
    char *start = wly_bytes_room(&sheet->cells, 2 * bytes + 2);
    char *at = is_plain ? wly_put(start, text, bytes) : start;
    if (!is_plain) {
        *at++ = '"';
        for (size_t i = 0; i < bytes; i++) {
            at = text[i] == '"' ? wly_put(at, "\"\"", 2) : wly_put(at, text[i] ? &text[i] : " ", 1);
        }
        *at++ = '"';
    }
    sheet->columns.items[column].start = sheet->cells.count;
    sheet->columns.items[column].bytes = (size_t)(at - start);
    sheet->width = WLY_MAX(sheet->width, column + 1);
    wly_bytes_end_at(&sheet->cells, at);
}

void wly_sheet_drop_row(struct wly_sheet *sheet)
{
    for (; sheet->width; sheet->width--) {
        sheet->columns.items[sheet->width - 1].bytes = 0;
    }
    sheet->cells.count = 0;
}

void wly_sheet_end_row(struct wly_sheet *sheet)
{
    for (size_t i = 0; i < sheet->width && !sheet->is_too_wide; i++) {
        const struct wly_sheet_column *cell = &sheet->columns.items[i];
        if (i) {
            putc_unlocked(',', sheet->file);
        }
        fwrite_unlocked(sheet->cells.items + cell->start, 1, cell->bytes, sheet->file);
    }
    putc_unlocked('\n', sheet->file);
    sheet->rows++;
    wly_sheet_drop_row(sheet);
}

struct wly_sheet *wly_sheet_finish(struct wly_sheet *sheet, int status, struct whylate_error *error)
{
    if (status >= 0 && sheet->is_too_wide) {
        wly_error_set(error, "%s: it has more than %u columns; leave some out", sheet->input,
                      WLY_MAX_COLUMNS);
    } else if (status >= 0 && !sheet->columns.count) {
        wly_error_set(
            error,
            "%s: it holds no records with values; give a table of times, spans or a Chrome trace",
            sheet->input);
    } else if (status >= 0 && (fflush(sheet->file) != 0 || ferror(sheet->file))) {
        fail_to_write(sheet->input, error);
    } else if (status >= 0) {
        return sheet;
    }
    wly_sheet_free(sheet);
    return NULL;
}
