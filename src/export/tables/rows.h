/* A table in the making, held by column and handed on in batches. It knows no file format.
 *
 * Columns may be added between rows, since a trace shows its fields as it goes. They are never
 * removed or changed, so each batch has the columns of the one before, and perhaps more.
 */
#ifndef WLY_EXPORT_TABLES_ROWS_H
#define WLY_EXPORT_TABLES_ROWS_H

#include <whylate/table.h>

#include "base/bytes.h"
#include "base/names.h"

#define WLY_BATCH_ROWS 65536U
#define WLY_BATCH_TEXT_BYTES (16U << 20)

struct wly_column {
    char *name;
    enum whylate_column_type type;
    bool is_sparse; /* it belongs to some kinds of row only, so formats may leave its nulls out */
    /* A bit for each row, lowest first, set where the cell is not null: Arrow's validity bitmap. */
    uint8_t *present;
    /* A word for each cell that is not null: the integer, the double's bits, 0 or 1, or the text's
     * number in `dictionary`. */
    WLY_ARRAY(uint64_t) words;
    struct wly_names dictionary; /* of this batch; valid UTF-8 */
    struct wly_map known;        /* spares hashing a text again: see wly_rows_put_name() */
};

struct wly_rows;

/* Takes a batch, which is valid during the call. The last may be empty. */
struct wly_rows_sink {
    int (*take)(void *context, const struct wly_rows *rows, struct whylate_error *error);
    void *context;
};

/* Start with {.sink = ...}. */
struct wly_rows {
    struct wly_rows_sink sink;
    WLY_ARRAY(struct wly_column) columns;
    size_t count; /* finished rows in this batch */
    size_t text_bytes;
    struct wly_bytes scratch;
};

/* Returns the new column's index. The caller keeps names distinct, and within the limit. */
size_t wly_rows_add_column(struct wly_rows *rows, const char *name, enum whylate_column_type type);

static inline bool wly_column_has(const struct wly_column *column, size_t row)
{
    return column->present[row / 8] >> (row % 8) & 1;
}

/* These set a cell of the current row, at most once. */
static inline void wly_rows_put(struct wly_rows *rows, size_t index, uint64_t word)
{
    struct wly_column *column = &rows->columns.items[index];
    *WLY_APPEND(&column->words) = word;
    column->present[rows->count / 8] |= (uint8_t)(1U << (rows->count % 8));
}

/* Returns the word that it put. `text` is terminated, at `length` or later. */
uint64_t wly_rows_put_text(struct wly_rows *rows, size_t index, const char *text, size_t length);

/* Puts the text that wly_rows_remember() was given this key for, if that was in this batch. */
static inline bool wly_rows_put_known(struct wly_rows *rows, size_t index, uint64_t key,
                                      uint64_t subkey)
{
    uint64_t found = wly_map_get(&rows->columns.items[index].known, key, subkey);
    if (found) {
        wly_rows_put(rows, index, found - 1);
    }
    return found;
}

static inline void wly_rows_remember(struct wly_rows *rows, size_t index, uint64_t key,
                                     uint64_t subkey, uint64_t word)
{
    wly_map_put(&rows->columns.items[index].known, key, subkey, word + 1);
}

/* For text that keeps its address and content, such as an event's name. NULL and "" are null. */
static inline void wly_rows_put_name(struct wly_rows *rows, size_t index, const char *name)
{
    if (name && *name && !wly_rows_put_known(rows, index, (uintptr_t)name, 0)) {
        uint64_t word = wly_rows_put_text(rows, index, name, strlen(name));
        wly_rows_remember(rows, index, (uintptr_t)name, 0, word);
    }
}

/* Hands the finished rows to the sink. Call it after the last row, even if there was none. */
int wly_rows_flush(struct wly_rows *rows, struct whylate_error *error);

static inline int wly_rows_end_row(struct wly_rows *rows, struct whylate_error *error)
{
    bool is_full = ++rows->count == WLY_BATCH_ROWS || rows->text_bytes >= WLY_BATCH_TEXT_BYTES;
    return is_full ? wly_rows_flush(rows, error) : 0;
}

void wly_rows_free(struct wly_rows *rows);

#endif
