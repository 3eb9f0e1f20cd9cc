/* The columns of the slot trace's tables, and where each lies in a row. */
#ifndef WHYLATE_NR_COLUMNS_H
#define WHYLATE_NR_COLUMNS_H

#include "nr_trace/vocabulary.h"

/* Every cell is an int64_t or a double. */
struct nr_column {
    const char *name;
    size_t offset;
    bool is_real;
    const char *(*label)(int64_t value); /* for a cell that is saved as text; NULL past the last */
};

struct nr_columns {
    const struct nr_column *each;
    size_t count;
    size_t row_bytes;
};

/* A row of the table of causes: one record of a frame's journey. It begins as an event does, but
 * `step` and `g` are not saved. */
struct nr_cause_row {
    int64_t run, episode, step, g;
    double t_ms;
    int64_t env, robot, dir, record;
    int64_t frame, behind, command, size, n_rbg, mcs, ntx, capped_by, lo, hi;
};

extern const struct nr_columns wly_nr_event_columns, wly_nr_sample_columns, wly_nr_frame_columns,
    wly_nr_summary_columns, wly_nr_cause_columns;

/* The column of the table of causes that holds a field of a frame's record, or NULL. */
const struct nr_column *wly_nr_cause_column(int record, const char *field);

const struct nr_column *wly_nr_find_column(const struct nr_columns *columns, const char *name);

/* Sets every integer to -1 and every real to NaN. */
void wly_nr_clear_row(const struct nr_columns *columns, void *row);

/* Between a cell and the word of a record's field, which may differ in being real. */
uint64_t wly_nr_cell_word(const struct nr_column *column, const void *row, enum whylate_type type);
void wly_nr_set_cell(const struct nr_column *column, void *row, enum whylate_type type,
                     uint64_t word);

/* A whole cell as a number, with a point or a comma as its decimal mark, in any locale. */
bool wly_nr_read_real(char *text, double *value);

/* Whether a whole number such as "2,000" would be misread as one with decimals. */
bool wly_nr_has_thousands_mark(const char *text);

/* As qsort(), for a WLY_ARRAY that may be empty. */
#define NR_SORT(array, compare)                                                                  \
    ((array)->count > 0 ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare) \
                        : (void)0)

/* In a comparison function: decides by this member, unless it is equal. */
#define NR_ORDER_BY(a, b, member)                     \
    if ((a)->member != (b)->member) {                 \
        return WLY_COMPARE((a)->member, (b)->member); \
    }

#endif
