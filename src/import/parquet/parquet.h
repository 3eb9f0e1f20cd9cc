/* Reading the columns of a Parquet table: one whole, or all by row group. */
#ifndef WLY_IMPORT_PARQUET_PARQUET_H
#define WLY_IMPORT_PARQUET_PARQUET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <whylate/error.h>

struct wly_parquet_value {
    enum {
        WLY_PARQUET_INTEGER,
        WLY_PARQUET_REAL,
        WLY_PARQUET_TEXT
    } type;
    uint32_t length;
    union {
        int64_t integer;
        double real;
        const char *text; /* not terminated */
    };
};

/* A leaf of the schema. */
struct wly_parquet_column {
    char *name;       /* with those of the structures around it, as in "timing.sent" */
    bool is_readable; /* it is in no list, and of a type that is known */
    bool is_boolean, is_unsigned, is_time;
    int unit_power;    /* of ten, from a time's unit to nanoseconds */
    unsigned decimals; /* of an integer that stands for a decimal */
    size_t place;      /* among the chunks of a row group */
    int64_t type;
    unsigned full_level; /* the definition level of a cell that is not null */
};

typedef int wly_parquet_taker(void *context, size_t row, const struct wly_parquet_value *value);

struct wly_parquet;

bool wly_parquet_is_file(const char *path);
struct wly_parquet *wly_parquet_open(const char *path, struct whylate_error *error);
void wly_parquet_close(struct wly_parquet *parquet); /* NULL is fine */

size_t wly_parquet_row_count(const struct wly_parquet *parquet);
bool wly_parquet_has_column(const struct wly_parquet *parquet, const char *name);

/* Gives `take` each cell of the column that is not null, until it fails. */
int wly_parquet_read_column(struct wly_parquet *parquet, const char *name, wly_parquet_taker *take,
                            void *context, struct whylate_error *error);

/* NULL after the last. */
const struct wly_parquet_column *wly_parquet_column_at(const struct wly_parquet *parquet,
                                                       size_t index);

/* Goes to the first or the next row group. Returns 1, 0 after the last, or -1. */
int wly_parquet_next_group(struct wly_parquet *parquet, size_t *rows, struct whylate_error *error);

/* As wly_parquet_read_column(), for that row group alone, whose rows count from 0. */
int wly_parquet_read_chunk(struct wly_parquet *parquet, const struct wly_parquet_column *column,
                           wly_parquet_taker *take, void *context, struct whylate_error *error);

#endif
