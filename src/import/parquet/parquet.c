/* Parquet's footer, column chunks and pages. Field numbers are those of parquet.thrift. */
#include "import/parquet/parquet.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include "base/date.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/pipes.h"
#include "import/parquet/decode.h"

#define MAGIC "PAR1"
#define MAX_PAGE_BYTES (256 << 20)
#define DAMAGED "is damaged or cut short; save the table again"
#define UNSUPPORTED \
    "is stored in a way that is not supported; save it flat, with zstd or Snappy, or as CSV"

enum {
    MAGIC_BYTES = 4,
    MAX_ROWS_PER_BYTE = 64,
    MAX_EXPANSION = 2000,
    MAX_NESTING = 16,
    MAX_COLUMNS = 1 << 14,
    MAX_NAME_BYTES = 200,
    JULIAN_DAY_OF_1970 = 2440588
};
enum {
    TYPE_BOOLEAN = 0,
    TYPE_INT32 = 1,
    TYPE_INT64 = 2,
    TYPE_INT96 = 3,
    TYPE_FLOAT = 4,
    TYPE_DOUBLE = 5,
    TYPE_BYTES = 6
};
enum {
    CODEC_NONE = 0,
    CODEC_SNAPPY = 1,
    CODEC_GZIP = 2,
    CODEC_ZSTD = 6
};
enum {
    PAGE_DATA = 0,
    PAGE_DICTIONARY = 2,
    PAGE_DATA_2 = 3
};
enum {
    PLAIN = 0,
    PLAIN_DICTIONARY = 2,
    RUNS = 3,
    DELTAS = 5,
    RLE_DICTIONARY = 8
};
enum {
    REQUIRED = 0,
    OPTIONAL = 1,
    REPEATED = 2
};
enum {
    CONVERTED_DECIMAL = 5,
    CONVERTED_TIMESTAMP_MILLIS = 9,
    CONVERTED_TIMESTAMP_MICROS = 10,
    CONVERTED_UINT_64 = 14
};

struct wly_parquet {
    char *path;
    uint8_t *bytes;
    size_t byte_count, row_count;
    struct wly_cursor footer;
    WLY_ARRAY(struct wly_parquet_column) columns;

    struct wly_cursor next_group;
    size_t groups_left, rows_left, group_rows;
    WLY_ARRAY(struct wly_cursor) chunks; /* of the row group at hand */
};

/* One column being read. Its functions return NULL, or the end of a sentence about the column. */
struct column {
    struct wly_parquet *parquet;
    int64_t type, codec;
    unsigned full_level;
    size_t row, row_count;
    WLY_ARRAY(uint8_t) page, dictionary_page;
    WLY_ARRAY(struct wly_parquet_value) dictionary;
    WLY_ARRAY(uint64_t) present, words;
    wly_parquet_taker *take;
    void *context;
    bool refused; /* by `take` */
};

bool wly_parquet_is_file(const char *path)
{
    char head[MAGIC_BYTES];
    FILE *file = fopen(wly_readable_path(path), "rbe");
    bool matches =
        file && fread(head, sizeof head, 1, file) == 1 && memcmp(head, MAGIC, sizeof head) == 0;
    if (file) {
        fclose(file);
    }
    return matches;
}

static int load(struct wly_parquet *parquet, struct whylate_error *error)
{
    struct stat status = {0};
    FILE *file = fopen(wly_readable_path(parquet->path), "rbe");
    if (file && fstat(fileno(file), &status) == 0) {
        parquet->bytes = malloc((size_t)status.st_size + 1);
    }
    if (parquet->bytes) {
        parquet->byte_count = fread(parquet->bytes, 1, (size_t)status.st_size, file);
    } else {
        wly_error_set(error, "%s: %s; check the file", parquet->path, strerror(errno));
    }
    if (file) {
        fclose(file);
    }
    return parquet->bytes ? 0 : -1;
}

static void describe_leaf(struct wly_parquet_column *column, struct wly_cursor element)
{
    int64_t converted = wly_thrift_integer(element, 6 /* converted_type */);
    struct wly_cursor unit = wly_thrift_find(
        wly_thrift_find(wly_thrift_find(element, 10 /* logicalType */), 8 /* TIMESTAMP */),
        2 /* unit */);
    column->type = wly_thrift_integer(element, 1 /* type */);
    column->is_boolean = column->type == TYPE_BOOLEAN;
    column->is_unsigned = converted == CONVERTED_UINT_64;
    if (converted == CONVERTED_TIMESTAMP_MILLIS || !wly_thrift_find(unit, 1 /* MILLIS */).damaged) {
        column->unit_power = 6;
    } else if (converted == CONVERTED_TIMESTAMP_MICROS ||
               !wly_thrift_find(unit, 2 /* MICROS */).damaged) {
        column->unit_power = 3;
    }
    column->is_time = column->unit_power || !unit.damaged || column->type == TYPE_INT96;
    if (converted == CONVERTED_DECIMAL) {
        column->decimals = (unsigned)wly_thrift_integer(element, 7 /* scale */) & 63;
    }
    column->is_readable &= column->type >= TYPE_BOOLEAN && column->type <= TYPE_BYTES &&
                           (converted != CONVERTED_DECIMAL || column->type <= TYPE_INT64);
}

/* The schema is a tree, listed parents first. */
static bool read_schema(struct wly_parquet *parquet)
{
    struct {
        int64_t children_left;
        struct wly_parquet_column column;
        char name[MAX_NAME_BYTES];
    } nodes[MAX_NESTING] = {{.column.is_readable = true}};
    struct wly_cursor element = wly_thrift_find(parquet->footer, 2 /* schema */);
    size_t left = wly_thrift_enter_list(&element);
    nodes[0].children_left = wly_thrift_integer(element, 5 /* num_children */);
    for (size_t depth = 0; left > 1 && left <= MAX_COLUMNS && !element.damaged; left--) {
        wly_thrift_skip_struct(&element);
        while (depth && nodes[depth].children_left <= 0) {
            depth--;
        }
        if (nodes[depth].children_left-- <= 0 || depth + 1 == MAX_NESTING) {
            return false;
        }
        struct wly_cursor text = wly_thrift_bytes(element, 4 /* name */);
        int64_t repetition = wly_thrift_integer(element, 3 /* repetition_type */);
        struct wly_parquet_column column = nodes[depth].column;
        column.full_level += repetition == OPTIONAL;
        column.is_readable &= repetition != REPEATED;
        column.name = wly_format_text("%s%s%.*s", nodes[depth].name, depth ? "." : "",
                                      (int)WLY_MIN(text.end - text.at, MAX_NAME_BYTES),
                                      text.at ? (const char *)text.at : "");
        int64_t children = wly_thrift_integer(element, 5 /* num_children */);
        if (children > 0) {
            nodes[++depth].children_left = children;
            nodes[depth].column = column;
            snprintf(nodes[depth].name, sizeof nodes[depth].name, "%s", column.name);
            free(column.name);
        } else {
            column.place = parquet->columns.count;
            describe_leaf(&column, element);
            *WLY_APPEND(&parquet->columns) = column;
        }
    }
    return left == 1;
}

static bool find_footer(struct wly_parquet *parquet)
{
    const size_t tail_bytes = sizeof(uint32_t) + MAGIC_BYTES;
    if (parquet->byte_count < MAGIC_BYTES + tail_bytes) {
        return false;
    }
    const uint8_t *tail = parquet->bytes + parquet->byte_count - tail_bytes;
    uint32_t length;
    memcpy(&length, tail, sizeof length);
    if (memcmp(tail + sizeof length, MAGIC, MAGIC_BYTES) != 0 || length > tail - parquet->bytes) {
        return false;
    }
    parquet->footer = (struct wly_cursor){tail - length, tail, false};
    parquet->row_count = (size_t)wly_thrift_integer(parquet->footer, 3 /* num_rows */);
    parquet->rows_left = parquet->row_count;
    parquet->next_group = wly_thrift_find(parquet->footer, 4 /* row_groups */);
    parquet->groups_left = wly_thrift_enter_list(&parquet->next_group);
    return parquet->row_count <= parquet->byte_count * MAX_ROWS_PER_BYTE && read_schema(parquet);
}

struct wly_parquet *wly_parquet_open(const char *path, struct whylate_error *error)
{
    struct wly_parquet *parquet = wly_allocate(1, sizeof *parquet);
    parquet->path = wly_copy_text(path);
    if (load(parquet, error) == 0) {
        if (find_footer(parquet)) {
            return parquet;
        }
        wly_error_set(error, "%s: the Parquet footer " DAMAGED, path);
    }
    wly_parquet_close(parquet);
    return NULL;
}

void wly_parquet_close(struct wly_parquet *parquet)
{
    if (parquet) {
        for (size_t i = 0; i < parquet->columns.count; i++) {
            free(parquet->columns.items[i].name);
        }
        free(parquet->columns.items);
        free(parquet->chunks.items);
        free(parquet->path);
        free(parquet->bytes);
        free(parquet);
    }
}

size_t wly_parquet_row_count(const struct wly_parquet *parquet)
{
    return parquet->row_count;
}

const struct wly_parquet_column *wly_parquet_column_at(const struct wly_parquet *parquet,
                                                       size_t index)
{
    return index < parquet->columns.count ? &parquet->columns.items[index] : NULL;
}

static const struct wly_parquet_column *find_column(const struct wly_parquet *parquet,
                                                    const char *name)
{
    for (size_t i = 0; i < parquet->columns.count; i++) {
        if (strcasecmp(parquet->columns.items[i].name, name) == 0) {
            return &parquet->columns.items[i];
        }
    }
    return NULL;
}

bool wly_parquet_has_column(const struct wly_parquet *parquet, const char *name)
{
    return find_column(parquet, name) != NULL;
}

static struct wly_parquet_value value_of_word(int64_t type, uint64_t word)
{
    struct wly_parquet_value value = {.type = WLY_PARQUET_REAL};
    if (type == TYPE_DOUBLE) {
        memcpy(&value.real, &word, sizeof value.real);
    } else if (type == TYPE_FLOAT) {
        float narrow;
        memcpy(&narrow, &word, sizeof narrow);
        value.real = narrow;
    } else {
        value.type = WLY_PARQUET_INTEGER;
        value.integer = type == TYPE_INT32 ? (int32_t)word : (int64_t)word;
    }
    return value;
}

static struct wly_parquet_value read_plain(int64_t type, struct wly_cursor *cursor)
{
    if (type == TYPE_INT96) {
        uint64_t ns = wly_cursor_word(cursor, 8);
        return value_of_word(type,
                             ns + (wly_cursor_word(cursor, 4) - JULIAN_DAY_OF_1970) * WLY_DAY_NS);
    }
    if (type != TYPE_BYTES) {
        return value_of_word(
            type, wly_cursor_word(cursor, type == TYPE_INT32 || type == TYPE_FLOAT ? 4 : 8));
    }
    struct wly_cursor text = wly_cursor_take(cursor, wly_cursor_word(cursor, 4));
    return (struct wly_parquet_value){.type = WLY_PARQUET_TEXT,
                                      .length = (uint32_t)(text.end - text.at),
                                      .text = (const char *)text.at};
}

static bool gzip_expand(struct wly_cursor block, uint8_t *out, size_t bytes)
{
    z_stream gzip = {.next_in = (Bytef *)block.at,
                     .avail_in = (uInt)(block.end - block.at),
                     .avail_out = (uInt)bytes};
    gzip.next_out = out;
    bool is_whole = inflateInit2(&gzip, 16 + MAX_WBITS) == Z_OK &&
                    inflate(&gzip, Z_FINISH) == Z_STREAM_END && !gzip.avail_out;
    inflateEnd(&gzip);
    return is_whole;
}

/* Replaces `*body` by its plain bytes, which lie in `column->page`. */
static const char *expand(struct column *column, struct wly_cursor *body, int64_t bytes)
{
    if (column->codec == CODEC_NONE) {
        return NULL;
    }
    if (column->codec != CODEC_SNAPPY && column->codec != CODEC_GZIP &&
        column->codec != CODEC_ZSTD) {
        return UNSUPPORTED;
    }
    if (bytes < 0 || bytes > MAX_PAGE_BYTES ||
        (size_t)bytes >
            65536 + 64 * column->row_count + MAX_EXPANSION * (size_t)(body->end - body->at)) {
        return DAMAGED;
    }
    WLY_RESERVE(&column->page, (size_t)bytes + 1);
    uint8_t *plain = column->page.items;
    bool whole = column->codec == CODEC_GZIP ? gzip_expand(*body, plain, (size_t)bytes)
                 : column->codec == CODEC_SNAPPY
                     ? wly_snappy_expand(*body, plain, (size_t)bytes)
                     : ZSTD_decompress(plain, (size_t)bytes, body->at, body->end - body->at) ==
                           (size_t)bytes;
    *body = (struct wly_cursor){plain, plain + bytes, false};
    return whole ? NULL : DAMAGED;
}

static const char *read_dictionary(struct column *column, struct wly_cursor header,
                                   struct wly_cursor body)
{
    const char *fault =
        expand(column, &body, wly_thrift_integer(header, 2 /* uncompressed size */));
    if (fault) {
        return fault;
    }
    /* Its text must outlast the data pages. */
    size_t bytes = body.end - body.at;
    WLY_RESERVE(&column->dictionary_page, bytes + 1);
    body.at = memcpy(column->dictionary_page.items, body.at, bytes);
    body.end = body.at + bytes;
    int64_t count = wly_thrift_integer(wly_thrift_find(header, 7 /* dictionary_page_header */), 1);
    column->dictionary.count = 0;
    for (int64_t i = 0; i < count && !body.damaged; i++) {
        *WLY_APPEND(&column->dictionary) = read_plain(column->type, &body);
    }
    return body.damaged ? DAMAGED : NULL;
}

/* Fills `column->present` for `count` rows, and returns how many have a value. */
static size_t read_levels(struct column *column, struct wly_cursor *levels, size_t count)
{
    WLY_RESERVE(&column->present, count + 1);
    if (column->full_level) {
        wly_parquet_unpack_runs(levels, 32 - (unsigned)__builtin_clz(column->full_level),
                                column->present.items, count);
    }
    size_t present = 0;
    for (size_t i = 0; i < count; i++) {
        column->present.items[i] =
            !column->full_level || column->present.items[i] == column->full_level;
        present += column->present.items[i];
    }
    return present;
}

static const char *read_values(struct column *column, struct wly_cursor body, int64_t encoding,
                               size_t count, size_t present)
{
    bool listed = encoding == PLAIN_DICTIONARY || encoding == RLE_DICTIONARY;
    WLY_RESERVE(&column->words, present + 1);
    if (listed && present > 0) {
        unsigned width = (unsigned)wly_cursor_word(&body, 1);
        wly_parquet_unpack_runs(&body, width, column->words.items, present);
    } else if (column->type == TYPE_BOOLEAN && encoding == RUNS && present > 0) {
        wly_cursor_word(&body, 4); /* its length */
        wly_parquet_unpack_runs(&body, 1, column->words.items, present);
    } else if (column->type == TYPE_BOOLEAN && encoding == PLAIN) {
        for (uint64_t i = 0, bits = 0; i < present; i++, bits >>= 1) {
            bits = i % 8 ? bits : wly_cursor_word(&body, 1);
            column->words.items[i] = bits & 1;
        }
    } else if (encoding == DELTAS && column->type <= TYPE_INT64) {
        wly_parquet_unpack_deltas(&body, column->words.items, present);
    } else if (encoding != PLAIN && present > 0) {
        return UNSUPPORTED;
    }
    const uint64_t *word = column->words.items;
    for (size_t i = 0; i < count && !column->refused; i++, column->row++) {
        if (!column->present.items[i]) {
            continue;
        }
        if (listed && *word >= column->dictionary.count) {
            return DAMAGED;
        }
        struct wly_parquet_value value;
        if (encoding == PLAIN && column->type != TYPE_BOOLEAN) {
            value = read_plain(column->type, &body);
        } else {
            value = listed ? column->dictionary.items[*word] : value_of_word(column->type, *word);
        }
        word++;
        if (body.damaged) {
            return DAMAGED;
        }
        column->refused = column->take(column->context, column->row, &value) < 0;
    }
    return NULL;
}

static const char *read_data(struct column *column, struct wly_cursor header,
                             struct wly_cursor body, bool second_form)
{
    struct wly_cursor details = wly_thrift_find(header, second_form ? 8 : 5);
    size_t count = (size_t)wly_thrift_integer(details, 1 /* num_values */);
    int64_t plain_bytes = wly_thrift_integer(header, 2 /* uncompressed_page_size */);
    if (count > column->row_count - column->row || plain_bytes < 0) {
        return DAMAGED;
    }
    /* The second form keeps its levels in front of the compression. */
    struct wly_cursor levels = {0};
    if (second_form) {
        levels =
            wly_cursor_take(&body, (uint64_t)wly_thrift_integer(details, 5 /* levels' length */));
        plain_bytes -= levels.end - levels.at;
    }
    bool is_plain =
        second_form && (plain_bytes == 0 || wly_thrift_is_false(details, 7 /* is_compressed */));
    const char *fault = is_plain ? NULL : expand(column, &body, plain_bytes);
    if (fault) {
        return fault;
    }
    if (!second_form && column->full_level) {
        levels = wly_cursor_take(&body, wly_cursor_word(&body, 4));
    }
    size_t present = read_levels(column, &levels, count);
    int64_t encoding = wly_thrift_integer(details, second_form ? 4 : 2);
    return levels.damaged ? DAMAGED : read_values(column, body, encoding, count, present);
}

static const char *read_chunk(struct column *column, struct wly_cursor meta)
{
    const struct wly_parquet *parquet = column->parquet;
    int64_t start = wly_thrift_integer(meta, 11 /* dictionary_page_offset */);
    struct wly_cursor file = {parquet->bytes, parquet->bytes + parquet->byte_count, false};
    wly_cursor_take(
        &file, (uint64_t)(start > 0 ? start : wly_thrift_integer(meta, 9 /* data_page_offset */)));
    struct wly_cursor pages =
        wly_cursor_take(&file, (uint64_t)wly_thrift_integer(meta, 7 /* total_compressed_size */));
    column->codec = wly_thrift_integer(meta, 4 /* codec */);
    column->dictionary.count = 0;
    const char *fault = NULL;
    while (!fault && !column->refused && pages.at < pages.end) {
        struct wly_cursor header = pages;
        wly_thrift_skip_struct(&pages);
        struct wly_cursor body =
            wly_cursor_take(&pages, (uint64_t)wly_thrift_integer(header, 3 /* compressed size */));
        int64_t type = pages.damaged ? -1 : wly_thrift_integer(header, 1 /* type */);
        if (type == PAGE_DICTIONARY) {
            fault = read_dictionary(column, header, body);
        } else if (type == PAGE_DATA || type == PAGE_DATA_2) {
            fault = read_data(column, header, body, type == PAGE_DATA_2);
        }
    }
    return pages.damaged ? DAMAGED : fault;
}

static const char *read_groups(struct column *column, size_t place)
{
    struct wly_cursor group = wly_thrift_find(column->parquet->footer, 4 /* row_groups */);
    for (size_t left = wly_thrift_enter_list(&group); left > 0 && !column->refused; left--) {
        struct wly_cursor chunk = wly_thrift_find(group, 1 /* columns */);
        if (wly_thrift_enter_list(&chunk) <= place) {
            return DAMAGED;
        }
        for (size_t i = 0; i < place; i++) {
            wly_thrift_skip_struct(&chunk);
        }
        const char *fault = read_chunk(column, wly_thrift_find(chunk, 3 /* meta_data */));
        if (fault) {
            return fault;
        }
        wly_thrift_skip_struct(&group);
    }
    return NULL;
}

/* Reads the column's chunk in the row group at hand, or all of them. */
static int read_cells(struct wly_parquet *parquet, const struct wly_parquet_column *leaf,
                      bool is_whole, wly_parquet_taker *take, void *context,
                      struct whylate_error *error)
{
    struct column column = {.parquet = parquet,
                            .type = leaf->type,
                            .full_level = leaf->full_level,
                            .row_count = is_whole ? parquet->row_count : parquet->group_rows,
                            .take = take,
                            .context = context};
    const char *fault = UNSUPPORTED;
    if (leaf->is_readable) {
        fault = is_whole ? read_groups(&column, leaf->place)
                         : read_chunk(&column, parquet->chunks.items[leaf->place]);
    }
    free(column.page.items);
    free(column.dictionary_page.items);
    free(column.dictionary.items);
    free(column.present.items);
    free(column.words.items);
    if (fault || (!column.refused && column.row != column.row_count)) {
        return wly_fail(error, "%s: the column %s %s", parquet->path, leaf->name,
                        fault ? fault : DAMAGED);
    }
    return column.refused ? -1 : 0;
}

int wly_parquet_read_column(struct wly_parquet *parquet, const char *name, wly_parquet_taker *take,
                            void *context, struct whylate_error *error)
{
    const struct wly_parquet_column *column = find_column(parquet, name);
    if (!column) {
        return wly_fail(error, "%s: the column %s is missing; save the whole table", parquet->path,
                        name);
    }
    return read_cells(parquet, column, true, take, context, error);
}

int wly_parquet_next_group(struct wly_parquet *parquet, size_t *rows, struct whylate_error *error)
{
    if (!parquet->groups_left) {
        return 0;
    }
    parquet->groups_left--;
    *rows = parquet->group_rows = (size_t)wly_thrift_integer(parquet->next_group, 3 /* num_rows */);
    struct wly_cursor chunk = wly_thrift_find(parquet->next_group, 1 /* columns */);
    if (*rows > parquet->rows_left || wly_thrift_enter_list(&chunk) != parquet->columns.count) {
        return wly_fail(error, "%s: a row group " DAMAGED, parquet->path);
    }
    parquet->rows_left -= *rows;
    for (size_t i = 0; i < parquet->columns.count; i++) {
        *WLY_AT(&parquet->chunks, i) = wly_thrift_find(chunk, 3 /* meta_data */);
        wly_thrift_skip_struct(&chunk);
    }
    wly_thrift_skip_struct(&parquet->next_group);
    return 1;
}

int wly_parquet_read_chunk(struct wly_parquet *parquet, const struct wly_parquet_column *column,
                           wly_parquet_taker *take, void *context, struct whylate_error *error)
{
    return read_cells(parquet, column, false, take, context, error);
}
