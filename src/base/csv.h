/* The rows of a delimited text file.
 *
 * Cells are parted by commas, semicolons, tabs, bars or runs of blanks, whichever the head of the
 * file suggests. Quotes follow RFC 4180, and blanks around a cell are left out. Rows without any
 * text are passed over. Titles and comments are rows like any other.
 */
#ifndef WLY_BASE_CSV_H
#define WLY_BASE_CSV_H

#include "base/text.h"

#define WLY_MAX_COLUMNS 4096U

/* A cell that is just digits, or has one point among them, is read as the line is split. */
struct wly_plain_number {
    const char *text; /* the cell, or NULL if it is no such number */
    uint64_t digits;
    uint32_t whole_digits, decimals;
};

struct wly_row {
    char **cells; /* terminated; they last until the next call, and may be changed */
    size_t count;
    const struct wly_plain_number *numbers; /* for WLY_MAX_COLUMNS cells; compare their `text` */
    bool is_open;                           /* it has no line end, and so may have been cut short */
    uint64_t line;                          /* where it begins */
};

struct wly_csv;

/* One of , ; | or a tab, a blank for runs of blanks, or 0 if the text shows no columns. */
char wly_csv_detect_delimiter(const char *head);

/* A `delimiter` of 0 is detected, and is a comma if that fails. */
struct wly_csv *wly_csv_open(const char *path, char delimiter, struct whylate_error *error);
void wly_csv_close(struct wly_csv *csv); /* NULL is fine */

/* Returns 1, 0 at the end, or -1. A quote that the file's last line leaves open ends there. */
int wly_csv_row(struct wly_csv *csv, struct wly_row *row, struct whylate_error *error);

char wly_csv_delimiter(const struct wly_csv *csv);

/* For progress, damage, and whether the last row may have been cut short. */
const struct wly_text *wly_csv_text(const struct wly_csv *csv);

#endif
