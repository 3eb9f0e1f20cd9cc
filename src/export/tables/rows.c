/* Batches of columns. */
#include "export/tables/rows.h"

static const char *as_utf8(struct wly_rows *rows, const char *text, size_t *length)
{
    rows->scratch.count = 0;
    wly_bytes_add_utf8(&rows->scratch, text, *length);
    *length = rows->scratch.count;
    wly_bytes_add_byte(&rows->scratch, '\0');
    return rows->scratch.items;
}

size_t wly_rows_add_column(struct wly_rows *rows, const char *name, enum whylate_column_type type)
{
    size_t length = strlen(name);
    *WLY_APPEND(&rows->columns) = (struct wly_column){
        .name = wly_copy_text(as_utf8(rows, name, &length)),
        .type = type,
        .present = wly_allocate(WLY_BATCH_ROWS / 8, 1),
    };
    return rows->columns.count - 1;
}

uint64_t wly_rows_put_text(struct wly_rows *rows, size_t index, const char *text, size_t length)
{
    unsigned all_bits = 0;
    for (size_t i = 0; i < length; i++) {
        all_bits |= (unsigned char)text[i];
    }
    if (all_bits & 0x80) {
        text = as_utf8(rows, text, &length);
    }
    struct wly_names *dictionary = &rows->columns.items[index].dictionary;
    size_t count_before = dictionary->texts.count;
    uint32_t word = wly_names_add_bytes(dictionary, text, length);
    if (word == count_before) {
        rows->text_bytes += length;
    }
    wly_rows_put(rows, index, word);
    return word;
}

static void empty_column(struct wly_column *column, size_t row_count)
{
    if (column->words.count) {
        memset(column->present, 0, (row_count + 7) / 8);
    }
    /* Otherwise columns that are busy in turn would each keep a whole batch's room. */
    if (column->words.count < column->words.capacity / 4 && row_count == WLY_BATCH_ROWS) {
        free(column->words.items);
        column->words.items = NULL;
        column->words.capacity = 0;
    }
    column->words.count = 0;
    wly_names_free(&column->dictionary);
    wly_map_free(&column->known);
}

int wly_rows_flush(struct wly_rows *rows, struct whylate_error *error)
{
    int result = rows->sink.take(rows->sink.context, rows, error);
    for (size_t i = 0; i < rows->columns.count; i++) {
        empty_column(&rows->columns.items[i], rows->count);
    }
    rows->count = 0;
    rows->text_bytes = 0;
    return result;
}

void wly_rows_free(struct wly_rows *rows)
{
    for (size_t i = 0; i < rows->columns.count; i++) {
        struct wly_column *column = &rows->columns.items[i];
        free(column->name);
        free(column->present);
        free(column->words.items);
        wly_names_free(&column->dictionary);
        wly_map_free(&column->known);
    }
    free(rows->columns.items);
    free(rows->scratch.items);
}
