/* Handing a table out as an Arrow stream of one batch.
 *
 * A receiver may move any child out of its parent and release it later, so each schema and array
 * holds a reference to the table.
 */
#include "arrow.h"

#define ARROW_NULLABLE 2

struct cursor {
    struct wly_arrow_table *table;
    bool has_ended;
};

static struct wly_arrow_table *hold(struct wly_arrow_table *table)
{
    __atomic_add_fetch(&table->references, 1, __ATOMIC_RELAXED);
    return table;
}

static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i <= schema->n_children; i++) {
        struct ArrowSchema *part =
            i < schema->n_children ? schema->children[i] : schema->dictionary;
        if (part && part->release) {
            part->release(part);
        }
        free(part);
    }
    free((void *)schema->children);
    wly_arrow_table_release(schema->private_data);
    schema->release = NULL;
}

static struct ArrowSchema schema_of(struct wly_arrow_table *table, const char *format,
                                    const char *name)
{
    return (struct ArrowSchema){.format = format,
                                .name = name,
                                .flags = ARROW_NULLABLE,
                                .release = release_schema,
                                .private_data = hold(table)};
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    /* Records, journeys and hops have no column of truth values. */
    static const char *const formats[] = {[WHYLATE_COLUMN_U64] = "L",
                                          [WHYLATE_COLUMN_I64] = "l",
                                          [WHYLATE_COLUMN_F64] = "g",
                                          [WHYLATE_COLUMN_BOOL] = "L",
                                          [WHYLATE_COLUMN_TEXT] = "i"};
    struct wly_arrow_table *table = ((struct cursor *)stream->private_data)->table;
    *out = schema_of(table, "+s", "");
    out->n_children = (int64_t)table->columns.count;
    out->children = wly_allocate(table->columns.count, sizeof(struct ArrowSchema *));
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct wly_arrow_column *column = &table->columns.items[i];
        struct ArrowSchema child = schema_of(table, formats[column->type], column->name);
        if (column->type == WHYLATE_COLUMN_TEXT) {
            struct ArrowSchema texts = schema_of(table, "U", "");
            child.dictionary = wly_copy(&texts, sizeof texts);
        }
        out->children[i] = wly_copy(&child, sizeof child);
    }
    return 0;
}

static void release_array(struct ArrowArray *array)
{
    for (int64_t i = 0; i <= array->n_children; i++) {
        struct ArrowArray *part = i < array->n_children ? array->children[i] : array->dictionary;
        if (part && part->release) {
            part->release(part);
        }
        free(part);
    }
    free((void *)array->children);
    free((void *)array->buffers);
    wly_arrow_table_release(array->private_data);
    array->release = NULL;
}

static struct ArrowArray array_of(struct wly_arrow_table *table, size_t length,
                                  const void *const *buffers, size_t buffer_count)
{
    return (struct ArrowArray){.length = (int64_t)length,
                               .n_buffers = (int64_t)buffer_count,
                               .buffers = wly_copy(buffers, buffer_count * sizeof *buffers),
                               .release = release_array,
                               .private_data = hold(table)};
}

static struct ArrowArray *column_array(struct wly_arrow_table *table,
                                       const struct wly_arrow_column *column)
{
    size_t null_count = table->row_count - column->present_count;
    const void *buffers[] = {null_count ? column->present.start : NULL, column->cells.start};
    struct ArrowArray array = array_of(table, table->row_count, buffers, WLY_COUNT_OF(buffers));
    array.null_count = (int64_t)null_count;
    if (column->type == WHYLATE_COLUMN_TEXT) {
        const void *parts[] = {NULL, column->text_offsets.items, column->text.items};
        struct ArrowArray texts =
            array_of(table, column->text_offsets.count - 1, parts, WLY_COUNT_OF(parts));
        array.dictionary = wly_copy(&texts, sizeof texts);
    }
    return wly_copy(&array, sizeof array);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    struct cursor *cursor = stream->private_data;
    struct wly_arrow_table *table = cursor->table;
    if (cursor->has_ended) {
        *out = (struct ArrowArray){0};
        return 0;
    }
    cursor->has_ended = true;
    *out = array_of(table, table->row_count, (const void *[]){NULL}, 1);
    out->n_children = (int64_t)table->columns.count;
    out->children = wly_allocate(table->columns.count, sizeof(struct ArrowArray *));
    for (size_t i = 0; i < table->columns.count; i++) {
        out->children[i] = column_array(table, &table->columns.items[i]);
    }
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    (void)stream;
    return NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    struct cursor *cursor = stream->private_data;
    wly_arrow_table_release(cursor->table);
    free(cursor);
    stream->release = NULL;
}

void wly_arrow_stream(struct wly_arrow_table *table, struct ArrowArrayStream *stream)
{
    struct cursor cursor = {.table = hold(table)};
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream,
                                        wly_copy(&cursor, sizeof cursor)};
}
