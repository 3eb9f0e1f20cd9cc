/* Parquet's encodings. Packed values take whole bytes here, although the format allows any number
 * of bits: that is faster to write, and lets zstd find the repeats that bit packing would hide. */
#include "export/tables/parquet_pages.h"

#include <math.h>

#include "export/tables/thrift.h"

#define SIGN_BIT (UINT64_C(1) << 63)
/* Below this spread no difference overflows. Readers disagree about those that do. */
#define MAX_DELTA_SPREAD (UINT64_C(1) << 55)

enum {
    BLOCK_VALUES = 128,
    MINIBLOCKS = 4,
    MINIBLOCK_VALUES = BLOCK_VALUES / MINIBLOCKS,
    MAX_BOUND_TEXT_BYTES = 256 /* bounds stay in memory until the footer is written */
};

/* `flip` turns the order of the type into that of unsigned words. */
static struct wly_bounds integer_bounds(const struct wly_column *column, uint64_t flip)
{
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (size_t i = 0; i < column->words.count; i++) {
        least = WLY_MIN(least, column->words.items[i] ^ flip);
        greatest = WLY_MAX(greatest, column->words.items[i] ^ flip);
    }
    return (struct wly_bounds){true, least ^ flip, greatest ^ flip};
}

static struct wly_bounds double_bounds(const struct wly_column *column)
{
    double least = INFINITY;
    double greatest = -INFINITY;
    for (size_t i = 0; i < column->words.count; i++) {
        double value;
        memcpy(&value, &column->words.items[i], sizeof value);
        if (isnan(value)) {
            return (struct wly_bounds){0}; /* readers order NaN in different ways */
        }
        least = WLY_MIN(least, value);
        greatest = WLY_MAX(greatest, value);
    }
    /* The format wants a bound of zero to cover both zeros. */
    least = least == 0 ? -0.0 : least;
    greatest = greatest == 0 ? 0.0 : greatest;
    struct wly_bounds bounds = {.exist = true};
    memcpy(&bounds.least, &least, sizeof least);
    memcpy(&bounds.greatest, &greatest, sizeof greatest);
    return bounds;
}

static struct wly_bounds text_bounds(const struct wly_column *column)
{
    char *const *texts = column->dictionary.texts.items;
    struct wly_bounds bounds = {0};
    for (size_t i = 1; i < column->dictionary.texts.count; i++) {
        bounds.least = strcmp(texts[i], texts[bounds.least]) < 0 ? i : bounds.least;
        bounds.greatest = strcmp(texts[i], texts[bounds.greatest]) > 0 ? i : bounds.greatest;
    }
    bounds.exist = strlen(texts[bounds.least]) <= MAX_BOUND_TEXT_BYTES &&
                   strlen(texts[bounds.greatest]) <= MAX_BOUND_TEXT_BYTES;
    return bounds;
}

struct wly_bounds wly_parquet_bounds(const struct wly_column *column)
{
    if (column->words.count == 0) {
        return (struct wly_bounds){0};
    }
    switch (column->type) {
    case WHYLATE_COLUMN_F64:
        return double_bounds(column);
    case WHYLATE_COLUMN_TEXT:
        return text_bounds(column);
    default:
        return integer_bounds(column, column->type == WHYLATE_COLUMN_I64 ? SIGN_BIT : 0);
    }
}

void wly_parquet_dictionary_page(struct wly_bytes *page, const struct wly_column *column)
{
    page->count = 0;
    for (size_t i = 0; i < column->dictionary.texts.count; i++) {
        const char *text = column->dictionary.texts.items[i];
        uint32_t length = (uint32_t)strlen(text);
        wly_bytes_add(page, &length, sizeof length);
        wly_bytes_add(page, text, length);
    }
}

static unsigned bytes_to_hold(uint64_t value)
{
    return value ? (71U - (unsigned)__builtin_clzll(value)) / 8 : 0;
}

/* Adds the low `width` bytes of each word, then zeros up to `padded_count` values. */
static void add_packed(struct wly_bytes *page, const uint64_t *words, size_t count,
                       size_t padded_count, unsigned width)
{
    char *at = wly_bytes_room(page, padded_count * width + sizeof *words);
    for (size_t i = 0; i < count; i++, at += width) {
        memcpy(at, &words[i], sizeof *words);
    }
    size_t padding = (padded_count - count) * width;
    wly_bytes_end_at(page, (char *)memset(at, 0, padding) + padding);
}

/* The run-length and bit-packing hybrid has two kinds of run, told apart by the lowest bit. */
static void begin_repeated_run(struct wly_bytes *page, size_t count)
{
    wly_bytes_add_varint(page, count << 1);
}

static void begin_packed_run(struct wly_bytes *page, size_t groups_of_eight)
{
    wly_bytes_add_varint(page, groups_of_eight << 1 | 1);
}

/* Definition levels: 1 for a value and 0 for null, after their length in four bytes. */
static void add_levels(struct wly_bytes *page, const struct wly_column *column, size_t row_count)
{
    uint32_t length = 0;
    wly_bytes_add(page, &length, sizeof length);
    if (column->words.count == 0 || column->words.count == row_count) {
        begin_repeated_run(page, row_count);
        wly_bytes_add_byte(page, column->words.count != 0);
    } else {
        begin_packed_run(page, (row_count + 7) / 8);
        wly_bytes_add(page, column->present, (row_count + 7) / 8);
    }
    length = (uint32_t)(page->count - sizeof length);
    memcpy(page->items, &length, sizeof length);
}

static void add_dictionary_numbers(struct wly_bytes *page, const struct wly_column *column)
{
    size_t count = column->words.count;
    unsigned width = WLY_MAX(1, bytes_to_hold(column->dictionary.texts.count - 1));
    wly_bytes_add_byte(page, 8 * width);
    if (column->dictionary.texts.count == 1) {
        begin_repeated_run(page, count);
        wly_bytes_add_byte(page, 0);
    } else {
        begin_packed_run(page, (count + 7) / 8);
        add_packed(page, column->words.items, count, (count + 7) / 8 * 8, width);
    }
}

/* One block: the `count` differences that start at words[1] - words[0]. */
static void add_delta_block(struct wly_bytes *page, const uint64_t *words, size_t count)
{
    uint64_t deltas[BLOCK_VALUES];
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        deltas[i] = words[i + 1] - words[i];
        least = WLY_MIN(least, (int64_t)deltas[i]);
    }
    wly_bytes_add_varint(page, wly_zigzag(least));
    size_t widths_at = page->count;
    wly_bytes_add(page, (char[MINIBLOCKS]){0}, MINIBLOCKS);
    for (size_t first = 0; first < count; first += MINIBLOCK_VALUES) {
        size_t end = WLY_MIN(first + MINIBLOCK_VALUES, count);
        uint64_t all_bits = 0;
        for (size_t i = first; i < end; i++) {
            deltas[i] -= (uint64_t)least;
            all_bits |= deltas[i];
        }
        unsigned width = bytes_to_hold(all_bits);
        page->items[widths_at++] = (char)(8 * width);
        add_packed(page, deltas + first, end - first, MINIBLOCK_VALUES, width);
    }
}

static void add_deltas(struct wly_bytes *page, const uint64_t *words, size_t count)
{
    wly_bytes_add_varint(page, BLOCK_VALUES);
    wly_bytes_add_varint(page, MINIBLOCKS);
    wly_bytes_add_varint(page, count);
    wly_bytes_add_varint(page, wly_zigzag((int64_t)words[0]));
    for (size_t first = 0; first + 1 < count; first += BLOCK_VALUES) {
        add_delta_block(page, words + first, WLY_MIN(BLOCK_VALUES, count - 1 - first));
    }
}

static void add_booleans(struct wly_bytes *page, const uint64_t *words, size_t count)
{
    for (size_t first = 0; first < count; first += 8) {
        unsigned byte = 0;
        for (size_t i = first; i < WLY_MIN(first + 8, count); i++) {
            byte |= (unsigned)words[i] << (i - first);
        }
        wly_bytes_add_byte(page, byte);
    }
}

/* Parquet stores unsigned words as signed ones, so a column across 2^63 would overflow too. */
static bool suits_deltas(const struct wly_column *column, struct wly_bounds bounds)
{
    return column->type != WHYLATE_COLUMN_F64 && column->words.count > 1 &&
           bounds.greatest - bounds.least < MAX_DELTA_SPREAD &&
           (int64_t)bounds.least <= (int64_t)bounds.greatest;
}

enum wly_parquet_encoding wly_parquet_data_page(struct wly_bytes *page,
                                                const struct wly_column *column, size_t row_count,
                                                struct wly_bounds bounds)
{
    const uint64_t *words = column->words.items;
    size_t count = column->words.count;
    page->count = 0;
    add_levels(page, column, row_count);
    if (column->type == WHYLATE_COLUMN_TEXT && count > 0) {
        add_dictionary_numbers(page, column);
        return WLY_PARQUET_RLE_DICTIONARY;
    }
    if (column->type == WHYLATE_COLUMN_BOOL) {
        add_booleans(page, words, count);
    } else if (suits_deltas(column, bounds)) {
        add_deltas(page, words, count);
        return WLY_PARQUET_DELTA_BINARY_PACKED;
    } else {
        wly_bytes_add(page, words, count * sizeof *words);
    }
    return WLY_PARQUET_PLAIN;
}
