/* A table's file: takes batches of rows, and writes them in one of the formats. */
#ifndef WLY_EXPORT_TABLES_FILE_H
#define WLY_EXPORT_TABLES_FILE_H

#include "base/output.h"
#include "export/tables/rows.h"

struct wly_table_file {
    const struct wly_table_encoder *encoder;
    struct wly_output *output;
    struct whylate_table_options options;
    void *state; /* the encoder's, zeroed at first */
};

struct wly_table_encoder {
    size_t state_bytes;
    int (*write)(struct wly_table_file *file, const struct wly_rows *rows,
                 struct whylate_error *error);
    /* Optional. `rows` is empty, and has every column. */
    int (*finish)(struct wly_table_file *file, const struct wly_rows *rows,
                  struct whylate_error *error);
    void (*release)(void *state);
};

extern const struct wly_table_encoder wly_csv_encoder, wly_jsonl_encoder, wly_parquet_encoder;

/* Opens the file, and makes it the sink of `rows`. */
int wly_table_file_open(struct wly_table_file *file, const char *path,
                        struct whylate_table_options options, struct wly_rows *rows,
                        struct whylate_error *error);

/* Writes the last rows, and gives the file its name. */
int wly_table_file_commit(struct wly_table_file *file, struct wly_rows *rows,
                          struct whylate_error *error);

/* Also after a commit, or a failure to open. */
void wly_table_file_free(struct wly_table_file *file);

#endif
