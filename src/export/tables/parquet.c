/* Tables as Parquet: a row group for each batch, and in it one zstd page for each column.
 *
 *     "PAR1"  column chunks  FileMetaData  its length in four bytes  "PAR1"
 *
 * The numbers beside the field names are those of parquet.thrift in apache/parquet-format.
 */
#include <zstd.h>

#include "base/error.h"
#include "export/tables/file.h"
#include "export/tables/parquet_pages.h"
#include "export/tables/thrift.h"

#define MAGIC "PAR1"

enum {
    COMPRESSION_LEVEL = 1,
    CODEC_ZSTD = 6,
    PAGE_DATA = 0,
    PAGE_DICTIONARY = 2,
    REPETITION_OPTIONAL = 1,
    CONVERTED_UTF8 = 0,
    CONVERTED_UINT_64 = 14
};

static const unsigned physical_types[] = {
    [WHYLATE_COLUMN_BOOL] = 0, [WHYLATE_COLUMN_U64] = 2,  [WHYLATE_COLUMN_I64] = 2,
    [WHYLATE_COLUMN_F64] = 5,  [WHYLATE_COLUMN_TEXT] = 6,
};

struct row_group {
    size_t row_count, column_count;
    uint64_t plain_bytes;
    struct wly_bytes chunks; /* a ColumnChunk for each column */
};

struct parquet {
    uint64_t offset;
    WLY_ARRAY(struct row_group) groups;
    ZSTD_CCtx *compressor;
    struct wly_bytes page, compressed, header;
};

struct chunk {
    uint64_t start, data_start;
    uint64_t plain_bytes;
    enum wly_parquet_encoding encoding;
    struct wly_bounds bounds;
};

static void emit(struct wly_table_file *file, const void *bytes, size_t count)
{
    struct parquet *parquet = file->state;
    fwrite(bytes, 1, count, wly_output_file(file->output));
    parquet->offset += count;
}

/* Writes `parquet->page`, compressed, behind a PageHeader. */
static int write_page(struct wly_table_file *file, struct chunk *chunk, unsigned type,
                      size_t value_count, struct whylate_error *error)
{
    struct parquet *parquet = file->state;
    size_t room = ZSTD_compressBound(parquet->page.count);
    char *compressed = wly_bytes_room(&parquet->compressed, room);
    size_t size = ZSTD_compressCCtx(parquet->compressor, compressed, room, parquet->page.items,
                                    parquet->page.count, COMPRESSION_LEVEL);
    if (ZSTD_isError(size) || room > INT32_MAX) {
        return wly_fail(error, "%s: cannot compress a page of %zu bytes; write CSV instead",
                        wly_output_path(file->output), parquet->page.count);
    }
    parquet->header.count = 0;
    struct wly_thrift header = {.bytes = &parquet->header};
    wly_thrift_i32(&header, 1 /* type */, type);
    wly_thrift_i32(&header, 2 /* uncompressed_page_size */, parquet->page.count);
    wly_thrift_i32(&header, 3 /* compressed_page_size */, size);
    struct wly_thrift inner = wly_thrift_struct(
        &header, type == PAGE_DATA ? 5 /* data_page_header */ : 7 /* dictionary_page_header */);
    wly_thrift_i32(&inner, 1 /* num_values */, value_count);
    wly_thrift_i32(&inner, 2 /* encoding */, chunk->encoding);
    if (type == PAGE_DATA) {
        wly_thrift_i32(&inner, 3 /* definition_level_encoding */, WLY_PARQUET_RLE);
        wly_thrift_i32(&inner, 4 /* repetition_level_encoding */, WLY_PARQUET_RLE);
    }
    wly_thrift_end(&inner);
    wly_thrift_end(&header);
    emit(file, parquet->header.items, parquet->header.count);
    emit(file, compressed, size);
    chunk->plain_bytes += parquet->header.count + parquet->page.count;
    return 0;
}

static void describe_bound(struct wly_thrift *statistics, unsigned field,
                           const struct wly_column *column, uint64_t word)
{
    if (column->type == WHYLATE_COLUMN_TEXT) {
        const char *text = column->dictionary.texts.items[word];
        wly_thrift_binary(statistics, field, text, strlen(text));
    } else {
        size_t width = column->type == WHYLATE_COLUMN_BOOL ? 1 : sizeof word;
        wly_thrift_binary(statistics, field, &word, width);
    }
}

static void describe_chunk(struct row_group *group, const struct wly_column *column,
                           const struct chunk *chunk, uint64_t end)
{
    bool has_dictionary = chunk->encoding == WLY_PARQUET_RLE_DICTIONARY;
    const unsigned encodings[] = {WLY_PARQUET_RLE, chunk->encoding, WLY_PARQUET_PLAIN};
    struct wly_thrift outer = {.bytes = &group->chunks};
    wly_thrift_i64(&outer, 2 /* file_offset, which is obsolete */, 0);
    struct wly_thrift meta = wly_thrift_struct(&outer, 3 /* meta_data */);
    wly_thrift_i32(&meta, 1 /* type */, physical_types[column->type]);
    wly_thrift_list(&meta, 2 /* encodings */, WLY_THRIFT_I32, 2U + has_dictionary);
    for (size_t i = 0; i < 2U + has_dictionary; i++) {
        wly_bytes_add_varint(meta.bytes, wly_zigzag(encodings[i]));
    }
    wly_thrift_list(&meta, 3 /* path_in_schema */, WLY_THRIFT_BINARY, 1);
    wly_thrift_binary_item(&meta, column->name, strlen(column->name));
    wly_thrift_i32(&meta, 4 /* codec */, CODEC_ZSTD);
    wly_thrift_i64(&meta, 5 /* num_values */, group->row_count);
    wly_thrift_i64(&meta, 6 /* total_uncompressed_size */, chunk->plain_bytes);
    wly_thrift_i64(&meta, 7 /* total_compressed_size */, end - chunk->start);
    wly_thrift_i64(&meta, 9 /* data_page_offset */, chunk->data_start);
    if (has_dictionary) {
        wly_thrift_i64(&meta, 11 /* dictionary_page_offset */, chunk->start);
    }
    struct wly_thrift statistics = wly_thrift_struct(&meta, 12 /* statistics */);
    wly_thrift_i64(&statistics, 3 /* null_count */, group->row_count - column->words.count);
    if (chunk->bounds.exist) {
        describe_bound(&statistics, 5 /* max_value */, column, chunk->bounds.greatest);
        describe_bound(&statistics, 6 /* min_value */, column, chunk->bounds.least);
    }
    wly_thrift_end(&statistics);
    wly_thrift_end(&meta);
    wly_thrift_end(&outer);
}

static int write_chunk(struct wly_table_file *file, struct row_group *group,
                       const struct wly_column *column, struct whylate_error *error)
{
    struct parquet *parquet = file->state;
    struct chunk chunk = {.start = parquet->offset, .bounds = wly_parquet_bounds(column)};
    if (column->dictionary.texts.count) {
        wly_parquet_dictionary_page(&parquet->page, column);
        if (write_page(file, &chunk, PAGE_DICTIONARY, column->dictionary.texts.count, error) < 0) {
            return -1;
        }
    }
    chunk.data_start = parquet->offset;
    chunk.encoding = wly_parquet_data_page(&parquet->page, column, group->row_count, chunk.bounds);
    if (write_page(file, &chunk, PAGE_DATA, group->row_count, error) < 0) {
        return -1;
    }
    describe_chunk(group, column, &chunk, parquet->offset);
    group->plain_bytes += chunk.plain_bytes;
    return 0;
}

/* Writes the columns that the group lacks. */
static int complete_group(struct wly_table_file *file, struct row_group *group,
                          const struct wly_rows *rows, struct whylate_error *error)
{
    for (; group->column_count < rows->columns.count; group->column_count++) {
        if (write_chunk(file, group, &rows->columns.items[group->column_count], error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int write_batch(struct wly_table_file *file, const struct wly_rows *rows,
                       struct whylate_error *error)
{
    struct parquet *parquet = file->state;
    if (!parquet->compressor) {
        parquet->compressor = ZSTD_createCCtx();
        if (!parquet->compressor) {
            return wly_fail(error, "%s: out of memory; free some", wly_output_path(file->output));
        }
        emit(file, MAGIC, strlen(MAGIC));
    }
    if (rows->count == 0) {
        return 0;
    }
    struct row_group *group = WLY_APPEND(&parquet->groups);
    group->row_count = rows->count;
    return complete_group(file, group, rows, error);
}

static void describe_column(struct wly_bytes *footer, const struct wly_column *column)
{
    struct wly_thrift element = {.bytes = footer};
    wly_thrift_i32(&element, 1 /* type */, physical_types[column->type]);
    wly_thrift_i32(&element, 3 /* repetition_type */, REPETITION_OPTIONAL);
    wly_thrift_binary(&element, 4 /* name */, column->name, strlen(column->name));
    if (column->type == WHYLATE_COLUMN_TEXT) {
        wly_thrift_i32(&element, 6 /* converted_type */, CONVERTED_UTF8);
        struct wly_thrift logical = wly_thrift_struct(&element, 10 /* logicalType */);
        wly_thrift_empty_struct(&logical, 1 /* STRING */);
        wly_thrift_end(&logical);
    } else if (column->type == WHYLATE_COLUMN_U64) {
        wly_thrift_i32(&element, 6 /* converted_type */, CONVERTED_UINT_64);
        struct wly_thrift logical = wly_thrift_struct(&element, 10 /* logicalType */);
        struct wly_thrift integer = wly_thrift_struct(&logical, 10 /* INTEGER */);
        wly_thrift_field(&integer, 1 /* bitWidth */, WLY_THRIFT_BYTE);
        wly_bytes_add_byte(footer, 64);
        wly_thrift_field(&integer, 2 /* isSigned */, WLY_THRIFT_FALSE);
        wly_thrift_end(&integer);
        wly_thrift_end(&logical);
    }
    wly_thrift_end(&element);
}

static void describe_schema(struct wly_thrift *meta, const struct wly_rows *rows)
{
    wly_thrift_list(meta, 2 /* schema */, WLY_THRIFT_STRUCT, 1 + rows->columns.count);
    struct wly_thrift root = {.bytes = meta->bytes};
    wly_thrift_binary(&root, 4 /* name */, "schema", strlen("schema"));
    wly_thrift_i32(&root, 5 /* num_children */, rows->columns.count);
    wly_thrift_end(&root);
    for (size_t i = 0; i < rows->columns.count; i++) {
        describe_column(meta->bytes, &rows->columns.items[i]);
    }
}

static void describe_groups(struct wly_thrift *meta, const struct parquet *parquet)
{
    uint64_t row_count = 0;
    for (size_t i = 0; i < parquet->groups.count; i++) {
        row_count += parquet->groups.items[i].row_count;
    }
    wly_thrift_i64(meta, 3 /* num_rows */, row_count);
    wly_thrift_list(meta, 4 /* row_groups */, WLY_THRIFT_STRUCT, parquet->groups.count);
    for (size_t i = 0; i < parquet->groups.count; i++) {
        const struct row_group *group = &parquet->groups.items[i];
        struct wly_thrift item = {.bytes = meta->bytes};
        wly_thrift_list(&item, 1 /* columns */, WLY_THRIFT_STRUCT, group->column_count);
        wly_bytes_add(item.bytes, group->chunks.items, group->chunks.count);
        wly_thrift_i64(&item, 2 /* total_byte_size */, group->plain_bytes);
        wly_thrift_i64(&item, 3 /* num_rows */, group->row_count);
        wly_thrift_end(&item);
    }
}

static int write_footer(struct wly_table_file *file, const struct wly_rows *rows,
                        struct whylate_error *error)
{
    struct parquet *parquet = file->state;
    /* A column that came late is null in the groups before it. Chunks may lie anywhere. */
    for (size_t i = 0; i < parquet->groups.count; i++) {
        if (complete_group(file, &parquet->groups.items[i], rows, error) < 0) {
            return -1;
        }
    }
    struct wly_bytes *footer = &parquet->header;
    footer->count = 0;
    struct wly_thrift meta = {.bytes = footer};
    wly_thrift_i32(&meta, 1 /* version */, 2);
    describe_schema(&meta, rows);
    describe_groups(&meta, parquet);
    wly_thrift_binary(&meta, 6 /* created_by */, "whylate", strlen("whylate"));
    /* Without these, readers do not trust the bounds. */
    wly_thrift_list(&meta, 7 /* column_orders */, WLY_THRIFT_STRUCT, rows->columns.count);
    for (size_t i = 0; i < rows->columns.count; i++) {
        struct wly_thrift order = {.bytes = footer};
        wly_thrift_empty_struct(&order, 1 /* TYPE_ORDER */);
        wly_thrift_end(&order);
    }
    wly_thrift_end(&meta);
    if (footer->count > INT32_MAX) {
        return wly_fail(error, "%s: too many rows and columns for one Parquet file; export less",
                        wly_output_path(file->output));
    }
    uint32_t length = (uint32_t)footer->count;
    wly_bytes_add(footer, &length, sizeof length);
    wly_bytes_add_text(footer, MAGIC);
    emit(file, footer->items, footer->count);
    return 0;
}

static void release(void *state)
{
    struct parquet *parquet = state;
    for (size_t i = 0; i < parquet->groups.count; i++) {
        free(parquet->groups.items[i].chunks.items);
    }
    free(parquet->groups.items);
    ZSTD_freeCCtx(parquet->compressor);
    free(parquet->page.items);
    free(parquet->compressed.items);
    free(parquet->header.items);
}

const struct wly_table_encoder wly_parquet_encoder = {sizeof(struct parquet), write_batch,
                                                      write_footer, release};
