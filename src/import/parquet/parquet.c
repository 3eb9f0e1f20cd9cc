/* Parquet's footer, column chunks and pages. Field numbers are those of parquet.thrift. */
#include "import/parquet/parquet.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/error.h"
#include "base/memory.h"
#include "import/parquet/decode.h"

#define MAGIC "PAR1"
#define DAMAGED "is damaged or cut short; save the table again"
#define UNSUPPORTED \
    "is stored in a way that is not supported; save it flat, with zstd or Snappy, or as CSV"

enum {
    MAGIC_BYTES = 4,
    MAX_ROWS_PER_BYTE = 64,
    MAX_PAGE_BYTES = 1 << 28
};
enum {
    TYPE_INT32 = 1,
    TYPE_INT64 = 2,
    TYPE_FLOAT = 4,
    TYPE_DOUBLE = 5,
    TYPE_BYTES = 6
};
enum {
    CODEC_NONE = 0,
    CODEC_SNAPPY = 1,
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
    DELTAS = 5,
    RLE_DICTIONARY = 8
};
enum {
    REQUIRED = 0,
    OPTIONAL = 1
};

struct wly_parquet {
    char *path;
    uint8_t *bytes;
    size_t byte_count, row_count;
    struct wly_cursor footer;
};

/* One column being read. Its functions return NULL, or the end of a sentence about the column. */
struct column {
    struct wly_parquet *parquet;
    int64_t type, codec;
    bool optional;
    size_t row;
    WLY_ARRAY(uint8_t) page, dictionary_page;
    WLY_ARRAY(struct wly_parquet_value) dictionary;
    WLY_ARRAY(uint64_t) present, words;
    int (*take)(void *context, size_t row, const struct wly_parquet_value *value);
    void *context;
    bool refused; /* by `take` */
};

bool wly_parquet_is_file(const char *path)
{
    char head[MAGIC_BYTES];
    FILE *file = fopen(path, "rbe");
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
    FILE *file = fopen(parquet->path, "rbe");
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
    return parquet->row_count <= parquet->byte_count * MAX_ROWS_PER_BYTE;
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
        free(parquet->path);
        free(parquet->bytes);
        free(parquet);
    }
}

size_t wly_parquet_row_count(const struct wly_parquet *parquet)
{
    return parquet->row_count;
}

/* The column's place among the chunks of a row group, or -1. `*element` is its SchemaElement. */
static long find_column(const struct wly_parquet *parquet, const char *name,
                        struct wly_cursor *element)
{
    *element = wly_thrift_find(parquet->footer, 2 /* schema */);
    long leaves = 0;
    for (size_t left = wly_thrift_enter_list(element); left > 0; left--) {
        struct wly_cursor text = wly_thrift_bytes(*element, 4 /* name */);
        bool is_leaf = wly_thrift_integer(*element, 5 /* num_children */) <= 0;
        if (is_leaf && (size_t)(text.end - text.at) == strlen(name) &&
            strncasecmp((const char *)text.at, name, strlen(name)) == 0) {
            return leaves;
        }
        leaves += is_leaf;
        wly_thrift_skip_struct(element);
    }
    return -1;
}

bool wly_parquet_has_column(const struct wly_parquet *parquet, const char *name)
{
    struct wly_cursor element;
    return find_column(parquet, name, &element) >= 0;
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
    if (type != TYPE_BYTES) {
        return value_of_word(
            type, wly_cursor_word(cursor, type == TYPE_INT32 || type == TYPE_FLOAT ? 4 : 8));
    }
    struct wly_cursor text = wly_cursor_take(cursor, wly_cursor_word(cursor, 4));
    return (struct wly_parquet_value){.type = WLY_PARQUET_TEXT,
                                      .length = (uint32_t)(text.end - text.at),
                                      .text = (const char *)text.at};
}

/* Replaces `*body` by its plain bytes, which lie in `column->page`. */
static const char *expand(struct column *column, struct wly_cursor *body, int64_t bytes)
{
    if (column->codec == CODEC_NONE) {
        return NULL;
    }
    if (column->codec != CODEC_SNAPPY && column->codec != CODEC_ZSTD) {
        return UNSUPPORTED;
    }
    if (bytes < 0 || bytes > MAX_PAGE_BYTES ||
        (size_t)bytes > 65536 + 64 * column->parquet->row_count) {
        return DAMAGED;
    }
    WLY_RESERVE(&column->page, (size_t)bytes + 1);
    uint8_t *plain = column->page.items;
    bool whole = column->codec == CODEC_SNAPPY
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
    if (column->optional) {
        wly_parquet_unpack_runs(levels, 1, column->present.items, count);
    }
    size_t present = 0;
    for (size_t i = 0; i < count; i++) {
        column->present.items[i] = !column->optional || column->present.items[i] != 0;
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
        if (encoding == PLAIN) {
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
    if (count > column->parquet->row_count - column->row || plain_bytes < 0) {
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
    if (!second_form && column->optional) {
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

static const char *read_groups(struct column *column, long place)
{
    struct wly_cursor group = wly_thrift_find(column->parquet->footer, 4 /* row_groups */);
    for (size_t left = wly_thrift_enter_list(&group); left > 0 && !column->refused; left--) {
        struct wly_cursor chunk = wly_thrift_find(group, 1 /* columns */);
        if (wly_thrift_enter_list(&chunk) <= (size_t)place) {
            return DAMAGED;
        }
        for (long i = 0; i < place; i++) {
            wly_thrift_skip_struct(&chunk);
        }
        const char *fault = read_chunk(column, wly_thrift_find(chunk, 3 /* meta_data */));
        if (fault) {
            return fault;
        }
        wly_thrift_skip_struct(&group);
    }
    return column->refused || column->row == column->parquet->row_count ? NULL : DAMAGED;
}

int wly_parquet_read_column(struct wly_parquet *parquet, const char *name,
                            int (*take)(void *context, size_t row,
                                        const struct wly_parquet_value *value),
                            void *context, struct whylate_error *error)
{
    struct wly_cursor element;
    long place = find_column(parquet, name, &element);
    int64_t type = wly_thrift_integer(element, 1 /* type */);
    int64_t repetition = wly_thrift_integer(element, 3 /* repetition_type */);
    struct column column = {.parquet = parquet,
                            .type = type,
                            .optional = repetition == OPTIONAL,
                            .take = take,
                            .context = context};
    bool is_known =
        type == TYPE_INT32 || type == TYPE_INT64 || (type >= TYPE_FLOAT && type <= TYPE_BYTES);
    const char *fault = "is missing; save the whole table";
    if (place >= 0) {
        fault = is_known && repetition <= OPTIONAL ? read_groups(&column, place) : UNSUPPORTED;
    }
    free(column.page.items);
    free(column.dictionary_page.items);
    free(column.dictionary.items);
    free(column.present.items);
    free(column.words.items);
    if (fault) {
        return wly_fail(error, "%s: the column %s %s", parquet->path, name, fault);
    }
    return column.refused ? -1 : 0;
}
