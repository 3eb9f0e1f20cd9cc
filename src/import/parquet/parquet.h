/* Reading the columns of a flat Parquet table, for saved slot traces. */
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

struct wly_parquet;

bool wly_parquet_is_file(const char *path);
struct wly_parquet *wly_parquet_open(const char *path, struct whylate_error *error);
void wly_parquet_close(struct wly_parquet *parquet); /* NULL is fine */

size_t wly_parquet_row_count(const struct wly_parquet *parquet);
bool wly_parquet_has_column(const struct wly_parquet *parquet, const char *name);

/* Gives `take` each cell of the column that is not null, until it fails. */
int wly_parquet_read_column(struct wly_parquet *parquet, const char *name,
                            int (*take)(void *context, size_t row,
                                        const struct wly_parquet_value *value),
                            void *context, struct whylate_error *error);

#endif
