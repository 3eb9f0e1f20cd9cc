/* A table of times, read in three steps.
 *
 * rows.c finds the header and the rows that hold data; JSON, Parquet and a row for each metric are
 * first copied to plain rows (sheet.h). survey.c reads them all once, to learn what each column
 * holds. layout.c infers each column's part from that, through times.c, weigh.c, durations.c,
 * units.c and scale.c. records.c then reads the rows again, in each pass, and pushes their records.
 */
#ifndef WLY_IMPORT_TABLE_TABLE_H
#define WLY_IMPORT_TABLE_TABLE_H

#include "base/csv.h"
#include "base/names.h"
#include "import/table/cell.h"
#include "import/table/hints.h"
#include "import/table/labels.h"
#include "stream/source.h"

#define WLY_MAX_TIME_COLUMNS 512U
#define WLY_MAX_TABLE_STAGES (4 * WLY_MAX_TIME_COLUMNS)
#define WLY_BLOCK_ROWS 2048    /* read at a time */
#define WLY_MAX_DISTINCT 2000U /* a column's texts are told apart up to this many */
#define WLY_HEAD_SAMPLES 256U  /* the first rows are all sampled */
#define WLY_NEVER UINT64_MAX   /* the time of a stage that a row does not reach */

/* One cell of a sampled row. All columns have a sample of the same rows. */
struct wly_sample {
    long double value; /* NaN unless it is a number or a date */
    uint64_t hash;     /* 0 if it is empty */
};

enum wly_part {
    WLY_PART_FIELD,
    WLY_PART_TIME,
    WLY_PART_DURATION,
    WLY_PART_RESERVED /* whylate's own, in an export */
};

struct wly_column {
    char *name;
    size_t number;
    struct wly_name_hints hints;

    /* From the survey. */
    uint64_t numbers, dates, texts;
    unsigned clues;
    uint64_t unclear_cells; /* that read in two ways */
    uint64_t unclear_line;  /* of the first */
    char *unclear_text;
    double least, least_positive, most, last, sum;
    uint64_t last_row; /* that has a number or a date, from 1 */
    uint64_t rises, falls, unit_steps;
    uint64_t zeros, minus_ones, negatives;
    int decimals;   /* the most that a sample has, without zeros at its end */
    uint32_t hours; /* a bit for each, among times of day */
    struct wly_names distinct;
    struct wly_labels labels; /* of `distinct` */
    WLY_ARRAY(struct wly_sample) samples;
    WLY_ARRAY(double) block_least; /* two for each block: of all values, and of positive ones */

    /* From the layout. */
    enum wly_part part;
    int power;              /* of ten, from its unit to nanoseconds */
    double factor;          /* on top of that, as for days or a counter's ticks; 0 for none */
    double missing_up_to;   /* values up to this mean "never", as 0 and -1 may */
    bool has_minutes_first; /* a duration, in which 1:30 is 90 s */
    bool is_plain;          /* a number above 0 needs only that power */
    enum whylate_type type;
    const struct wly_column *unit_column; /* of a duration whose unit stands in another cell */
};

/* One record that a row may give. */
struct wly_stage {
    char *name;
    const struct wly_column *column; /* its time, or the duration that ends at it; may be NULL */
    const char *cause;
    enum whylate_place place;
    bool is_note;
    WLY_ARRAY(struct wly_column *) fields;
    uint64_t time_ns; /* in the latest row, or WLY_NEVER */
    uint64_t last_key, last_hash;
    uint32_t last_event; /* plus 1: what those two stood for in the latest row */
};

/* A time that is put together for each row: seconds and their fraction, or digits such as 174559
 * that stand for 17:45:59. */
struct wly_split_time {
    size_t seconds, fraction; /* the columns' numbers; equal for digits */
    bool omits_zeros;         /* as protobuf does: an absent half is 0 */
    char text[64];            /* as one cell, for the latest row */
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
    char *title;             /* the file's name, without its endings */
    char *stage_prefix;      /* the title and a dot with --stages-by-file, else empty */
    struct wly_sheet *sheet; /* NULL if the rows are read from the file itself */
    struct wly_csv *csv;
    char delimiter;
    struct wly_dialect dialect;
    unsigned clues; /* of all columns of numbers or dates */

    WLY_ARRAY(struct wly_column) columns;
    uint64_t header_line; /* the last line before the data; 0 if there is none */
    uint64_t cut_line;    /* a last line that was cut short, or 0 */
    uint64_t last_line;   /* of the last row of data */
    uint64_t sum_line;    /* a last row that holds the sum of those above it, or 0 */
    WLY_ARRAY(char *) cells;
    WLY_ARRAY(struct wly_split_time) split_times;
    uint64_t rows, skipped_rows; /* so far in this pass */
    uint64_t row_count;
    uint64_t short_rows; /* with fewer cells than there are columns */

    WLY_ARRAY(struct wly_column *) times; /* in their usual order */
    WLY_ARRAY(struct wly_column *) parts; /* durations that follow one another */
    struct wly_column *total;             /* the duration of a whole row, or NULL */
    struct wly_column *other_clock;       /* a time that keeps pace, but has another origin */
    bool ends_at_time;                    /* the durations lie before the time, not behind it */
    bool begins_out_of_turn;              /* rows do not begin in the order of their ids */
    bool is_json;
    bool has_metrics; /* a row of the file is one metric */
    WLY_ARRAY(struct wly_stage) stages;
    struct wly_numbered *numbered;               /* NULL unless columns are numbered */
    struct wly_column *id, *stage_name, *stream; /* each may be NULL; a long table names stages */

    struct wly_column **own_columns; /* NULL unless whylate exported the table */
    const char *counted;             /* "ticks" or "cycles" of unknown length, or NULL */
    bool is_since_1970;
    bool has_picoseconds;         /* which the records then keep, as the ticks of an exact clock */
    __int128 shift_ns;            /* added to make every time positive */
    int64_t midnight_ns;          /* times of day before this are on the next day */
    WLY_ARRAY(uint64_t) promises; /* for each block, the earliest time from there on */

    /* For records.c and stamps.c. */
    struct wly_map events, generations;
    struct wly_names names;   /* of the columns, and then of stages and streams */
    struct wly_labels labels; /* of `names` */
    WLY_ARRAY(char) key;
    uint64_t last_id, last_time_ns, bad_cells, repeated_ids;
    uint64_t elapsed_ns;                   /* rows without a time are laid end to end */
    uint64_t backward_rows, backward_line; /* of rows that end before they begin */
    uint32_t repeats, last_stream, phase;
    uint32_t only_stream; /* plus 1, if no column names streams */
    bool has_unread_fields;
};

#define WLY_FOR_EACH(item, array) \
    for (size_t at_ = 0; at_ < (array)->count && ((item) = (array)->items[at_]); at_++)

/* rows.c */
int wly_table_read_header(struct wly_table *table, struct whylate_error *error);
/* From now on the rows are those of `sheet`, which the table frees. */
void wly_table_use_sheet(struct wly_table *table, struct wly_sheet *sheet);
void wly_table_forget_columns(struct wly_table *table);
int wly_table_restart(struct wly_table *table, struct whylate_error *error);
/* The next row of data, with a cell for each column even where `count` is less. Returns 1, 0 or -1.
 */
int wly_table_row(struct wly_table *table, struct wly_row *row, struct whylate_error *error);
/* Counts a row that is left out, and warns of the first few. */
void wly_table_skip(struct wly_table *table, uint64_t line, const char *reason);

/* survey.c */
int wly_table_survey(struct wly_table *table, struct whylate_error *error);
void wly_column_forget(struct wly_column *column); /* frees what the survey learnt */

/* parts.c: finds the split times from a survey, and returns whether there are any. From then on,
 * rows have each in the cell of its seconds. */
bool wly_table_find_split_times(struct wly_table *table);
void wly_table_join_split_times(struct wly_table *table, struct wly_row *row);

/* metrics.c: if a row is one metric, gathers those of a request into one row, and surveys again. */
int wly_table_gather_metrics(struct wly_table *table, struct whylate_error *error);

/* columns.c. The column that a flag names, or NULL with an error. */
struct wly_column *wly_table_column(struct wly_table *table, const char *flag, const char *name,
                                    struct whylate_error *error);
/* Gives `part` to each column that the flag lists. Returns 1, 0 if it is not given, or -1. */
int wly_table_take_list(struct wly_table *table, const char *flag, enum wly_part part,
                        struct whylate_error *error);
void wly_table_give_part(struct wly_table *table, struct wly_column *column, enum wly_part part);
/* Makes fields again of all times but the first `count`. */
void wly_table_keep_times(struct wly_table *table, size_t count);
/* How a flag names it within single quotes: by its name, or else by its number. Free it. */
char *wly_column_as_word(const struct wly_column *column);
/* Fails with `problem`, the names of the columns, and `remedy`. */
int wly_table_fail(const struct wly_table *table, const char *problem, const char *remedy,
                   struct whylate_error *error);
/* The file allows another reading, which would change the answer. The text is "finding; remedy". */
void wly_table_doubt(const struct wly_table *table, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The steps of the inference, in their order. */
int wly_table_infer_layout(struct wly_table *table, struct whylate_error *error);
int wly_table_find_times(struct wly_table *table, struct whylate_error *error);
/* Holds several times against a duration that is plainly named so, and may leave only one. */
int wly_table_weigh_times(struct wly_table *table, struct whylate_error *error);
int wly_table_find_durations(struct wly_table *table, struct whylate_error *error);
int wly_table_settle_units(struct wly_table *table, struct whylate_error *error);
int wly_table_settle_times(struct wly_table *table, struct whylate_error *error);
void wly_table_make_stages(struct wly_table *table);
/* Sets the properties that say how the file was read. */
void wly_table_describe(const struct wly_table *table);

/* durations.c: whether the name and the values of a column that is no time allow a duration. */
bool wly_column_may_be_duration(const struct wly_column *column);
bool wly_table_may_have_durations(const struct wly_table *table);

/* stages.c. It takes `name`. */
struct wly_stage *wly_table_add_stage(struct wly_table *table, char *name,
                                      const struct wly_column *column);

/* numbered.c: the stages that stand for numbered columns, and their times in the latest row. */
void wly_table_fold_numbered(struct wly_table *table);
void wly_table_time_numbered(struct wly_table *table);
void wly_numbered_free(struct wly_numbered *numbered); /* NULL is fine */

/* stamps.c: sets each stage's time from the row. Returns false if it has none. */
bool wly_table_read_times(struct wly_table *table, const struct wly_row *row);
uint64_t wly_table_picoseconds(const struct wly_table *table, const struct wly_stage *stage,
                               const struct wly_row *row);

/* records.c. Declares every event now, if that can be done, which spares the explainer a pass. */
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
