/* What the text of one cell means. */
#ifndef WLY_IMPORT_TABLE_CELL_H
#define WLY_IMPORT_TABLE_CELL_H

#include <string.h>

#include "base/csv.h"
#include "base/date.h"
#include "base/decimal.h"

#define WLY_NO_UNIT (-1)

enum wly_cell_kind {
    WLY_CELL_MISSING, /* empty, NA, null and the like */
    WLY_CELL_NUMBER,
    WLY_CELL_DATE, /* or a time of day */
    WLY_CELL_TEXT
};

/* Some cells read in two ways, and others show which way the file was written. */
enum wly_cell_clue {
    WLY_CLUE_DECIMAL_POINT = 1 << 0,
    WLY_CLUE_DECIMAL_COMMA = 1 << 1,
    WLY_CLUE_EITHER_POINT = 1 << 2, /* 1.234 */
    WLY_CLUE_EITHER_COMMA = 1 << 3, /* 1,234 */
    WLY_CLUE_DAY_FIRST = 1 << 4,
    WLY_CLUE_MONTH_FIRST = 1 << 5,
    WLY_CLUE_EITHER_ORDER = 1 << 6, /* 01/02/2024 */
    WLY_CLUE_ZONE = 1 << 7,
    WLY_CLUE_NO_ZONE = 1 << 8,
    WLY_CLUE_NO_DATE = 1 << 9,
    WLY_CLUE_TIME_OF_DAY = 1 << 10,
    WLY_CLUE_FRACTION = 1 << 11,
    WLY_CLUE_LEADING_ZERO = 1 << 12, /* 007 */
    WLY_CLUE_ROUNDED = 1 << 13,      /* 1.72202E+09, as spreadsheets shorten long numbers */
    WLY_CLUE_HUGE = 1 << 14,         /* past 64 bits */
    WLY_CLUE_OWN_UNIT = 1 << 15,     /* 12 ms */
    WLY_CLUE_TWO_PARTS = 1 << 16,    /* 1:30, read as h:mm, which as a duration may be m:ss */
    WLY_CLUE_SECONDS = 1 << 17       /* 1:30.5 or 0:01:30 */
};

/* How to take the cells that read in two ways. */
struct wly_dialect {
    bool decimal_comma;
    bool day_first;
};

struct wly_cell {
    enum wly_cell_kind kind;
    unsigned clues;
    struct wly_decimal number; /* in nanoseconds for a date, or a number with its own unit */
};

void wly_cell_read(const char *text, struct wly_dialect dialect, struct wly_cell *cell);

/* The same for a cell of a row, and quick for a plain number. */
static inline void wly_row_cell(const struct wly_row *row, size_t column,
                                struct wly_dialect dialect, struct wly_cell *cell)
{
    const struct wly_plain_number *number = &row->numbers[column];
    const char *text = row->cells[column];
    bool is_plain =
        number->text == text &&
        (number->decimals ? number->decimals != 3 || number->whole_digits > 3 : *text != '0');
    if (!is_plain) {
        wly_cell_read(text, dialect, cell);
        return;
    }
    *cell = (struct wly_cell){
        .kind = WLY_CELL_NUMBER,
        .number = {.digits = number->digits, .exponent = -(int32_t)number->decimals}};
    if (number->decimals) {
        const char *fraction = text + number->whole_digits + 1;
        bool is_whole = fraction[number->decimals - 1] == '0' && !fraction[strspn(fraction, "0")];
        cell->clues = WLY_CLUE_DECIMAL_POINT | (is_whole ? 0 : WLY_CLUE_FRACTION);
    }
}

/* Near enough to compare columns, but not to give a time. */
double wly_cell_value(const struct wly_cell *cell);

/* The power of ten that turns "s", "ms", "usec" and the like into nanoseconds, or WLY_NO_UNIT. */
int wly_unit_power(const char *word);
const char *wly_unit_name(int power);

#endif
