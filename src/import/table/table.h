/* A timestamp table, read in three steps.
 *
 * rows.c finds the header and the rows that hold data. survey.c reads them all once, to learn what
 * each column holds. times.c, parts.c, scale.c and layout.c infer each column's part from that.
 * records.c then reads the rows again, in each pass, and pushes their records.
 */
#ifndef WLY_IMPORT_TABLE_TABLE_H
#define WLY_IMPORT_TABLE_TABLE_H

#include "base/csv.h"
#include "base/names.h"
#include "import/table/cell.h"
#include "import/table/hints.h"
#include "stream/source.h"

#define WLY_MAX_TIME_COLUMNS 512U
#define WLY_BLOCK_ROWS 2048    /* read at a time */
#define WLY_MAX_DISTINCT 2000U /* a column's texts are told apart up to this many */

/* One cell of a sampled row. */
struct wly_sample {
    size_t row;
    long double value; /* NaN for text */
    uint64_t hash;
};

struct wly_column {
    char *name;
    size_t number;
    struct wly_name_hints hints;

    /* From the survey. */
    uint64_t numbers, dates, texts;
    unsigned clues;
    uint64_t unclear_line; /* the first cell that reads in two ways */
    char *unclear_text;
    double least, least_positive, most, last;
    uint64_t rises, falls, unit_steps;
    uint64_t zeros, minus_ones, negatives;
    uint32_t hours; /* a bit for each, among times of day */
    struct wly_names distinct;
    WLY_ARRAY(struct wly_sample) samples;
    WLY_ARRAY(double) block_least; /* two for each block: of all values, and of positive ones */

    /* From the layout. */
    bool is_time;
    int power;            /* of ten, from its unit to nanoseconds */
    double missing_up_to; /* values up to this mean "never", as 0 and -1 may */
    bool is_reserved;     /* whylate's own, in an export */
    enum whylate_type type;
};

struct wly_stage {
    struct wly_column *time;
    struct wly_column *duration; /* to add to it, or NULL */
    WLY_ARRAY(struct wly_column *) fields;
};

/* A time whose fraction of a second is in a column of its own. */
struct wly_split_time {
    size_t seconds, fraction; /* the columns' numbers */
    char text[40];            /* both as one cell, for the latest row */
};

/* The fields that one row fills for one stage. */
struct wly_filled {
    const struct wly_column *columns[WHYLATE_MAX_FIELDS];
    enum whylate_type types[WHYLATE_MAX_FIELDS];
    uint64_t values[WHYLATE_MAX_FIELDS];
    uint32_t count;
    uint64_t hash; /* of the columns */
};

struct wly_table {
    struct wly_source *source;
    const char *path;
    char *title;        /* the file's name, without its endings */
    char *stage_prefix; /* the title and a dot with --stages-by-file, else empty */
    struct wly_csv *csv;
    char delimiter;
    struct wly_dialect dialect;
    unsigned clues; /* of all columns of numbers or dates */

    WLY_ARRAY(struct wly_column) columns;
    uint64_t header_line; /* the last line before the data; 0 if there is none */
    uint64_t cut_line;    /* a last line that was cut short, or 0 */
    WLY_ARRAY(char *) cells;
    WLY_ARRAY(struct wly_split_time) split_times;
    uint64_t rows, skipped_rows; /* so far in this pass */
    uint64_t row_count;

    WLY_ARRAY(struct wly_stage) stages;          /* in their usual order */
    struct wly_column *id, *stage_name, *stream; /* each may be NULL; a long table names stages */

    struct wly_column **own_columns; /* NULL unless whylate exported the table */
    __int128 shift_ns;               /* added to make every time positive */
    int factor;                      /* on top of each power of ten: 1, or 864 for days */
    int64_t midnight_ns;             /* times of day before this are on the next day */
    WLY_ARRAY(uint64_t) promises;    /* for each block, the earliest time from there on */

    /* For records.c. */
    struct wly_map events, generations;
    struct wly_names names; /* of the columns, and then of stages and streams */
    WLY_ARRAY(char) key;
    uint64_t last_id, last_time_ns, bad_cells;
    uint64_t begin_ns, backward_rows, backward_line; /* of rows that end before they begin */
    uint32_t repeats, last_stream, phase;
    bool has_begun; /* the row has its first stage */
    bool has_unread_fields;
};

int wly_table_read_header(struct wly_table *table, struct whylate_error *error);
int wly_table_restart(struct wly_table *table, struct whylate_error *error);
/* The next row of data, with a cell for each column even where `count` is less. Returns 1, 0 or -1.
 */
int wly_table_row(struct wly_table *table, struct wly_row *row, struct whylate_error *error);
/* Counts a row that is left out, and warns of the first few. */
void wly_table_skip(struct wly_table *table, uint64_t line, const char *reason);

int wly_table_survey(struct wly_table *table, struct whylate_error *error);
/* Frees what the survey learnt. */
void wly_column_forget(struct wly_column *column);

/* The column that a flag names, or NULL with an error. */
struct wly_column *wly_table_column(struct wly_table *table, const char *flag, const char *name,
                                    struct whylate_error *error);
/* Fails with `problem`, the names of the columns, and `remedy`. */
int wly_table_fail(const struct wly_table *table, const char *problem, const char *remedy,
                   struct whylate_error *error);
bool wly_column_counts_rows(const struct wly_column *column);
/* The unit that its name or cells state, and the one in which it is a recent time; or WLY_NO_UNIT.
 */
int wly_column_stated_power(const struct wly_column *column);
int wly_column_epoch_power(const struct wly_column *column);

/* Fills in `stages`, the likeliest time column first. */
int wly_table_find_times(struct wly_table *table, struct whylate_error *error);
/* Settles the stages' units and order, and the promises. */
int wly_table_settle_times(struct wly_table *table, struct whylate_error *error);
int wly_table_infer_layout(struct wly_table *table, struct whylate_error *error);

/* Finds the split times from a survey, and returns whether there are any. From then on, rows have
 * each in the cell of its seconds. */
bool wly_table_pair_fractions(struct wly_table *table);
void wly_table_join_fractions(struct wly_table *table, struct wly_row *row);

/* The column that says how long after the table's one time a row ends, or NULL. */
struct wly_column *wly_table_find_duration(struct wly_table *table);
/* Adds that end as a stage, once the times are settled. */
void wly_table_add_end(struct wly_table *table, struct wly_column *duration);
bool wly_table_read_duration(const struct wly_table *table, const struct wly_column *column,
                             const struct wly_row *row, uint64_t *ns);

/* Declares every event now, if that can be done, which spares the explainer a pass. */
void wly_table_declare_events(struct wly_table *table);
/* Returns false if the cell is empty. */
bool wly_table_read_id(struct wly_table *table, const char *text, uint64_t *id);
/* Pushes the records of the next block of rows. Returns 1, 0 at the end, or -1. */
int wly_table_push_block(struct wly_table *table, struct whylate_error *error);

/* For tables that whylate exported. `describe` returns a number for the event. `arrange` puts the
 * fields that its kind needs first, and returns false if one is missing. */
void wly_table_recognise_export(struct wly_table *table);
uint64_t wly_table_describe_exported(struct wly_table *table, const struct wly_row *row,
                                     struct whylate_event *event, struct whylate_record *record);
bool wly_table_arrange_exported(struct wly_table *table, enum whylate_kind kind,
                                struct wly_filled *filled);

#endif
