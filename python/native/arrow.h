/* A table in Arrow's memory layout, handed out through Arrow's C stream interface.
 *
 * A stream states its columns first, but a trace shows its fields as it goes, so the whole table is
 * gathered before any of it is handed out. Any number of streams then share its memory.
 */
#ifndef WLY_PYTHON_ARROW_H
#define WLY_PYTHON_ARROW_H

#include "export/tables/rows.h"

/* These three are fixed by the Arrow specification. */
struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

/* Zeroed pages that grow without being copied, and cost nothing until they are written. */
struct wly_pages {
    void *start;
    size_t bytes;
};

/* Text is a dictionary for the whole table, with a 32-bit index in each cell. */
struct wly_arrow_column {
    char *name;
    enum whylate_column_type type;
    struct wly_pages present, cells;
    size_t present_count;
    struct wly_names dictionary;
    WLY_ARRAY(int64_t) text_offsets;
    struct wly_bytes text;
};

struct wly_arrow_table {
    unsigned references;
    size_t row_count;
    WLY_ARRAY(struct wly_arrow_column) columns;
};

struct wly_arrow_table *wly_arrow_table_new(void);
void wly_arrow_table_release(struct wly_arrow_table *table); /* on any thread */

/* A sink for struct wly_rows, whose context is the table. */
int wly_arrow_table_take(void *context, const struct wly_rows *rows, struct whylate_error *error);

void wly_arrow_stream(struct wly_arrow_table *table, struct ArrowArrayStream *stream);

#endif
