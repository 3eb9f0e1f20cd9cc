/* The byte-level parts of Parquet. */
#include "import/parquet/decode.h"

#include <string.h>

#include "base/memory.h"

enum {
    THRIFT_TRUE = 1,
    THRIFT_FALSE,
    THRIFT_BYTE,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT
};

#define MAX_DEPTH 16

static void fail(struct wly_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->damaged = true;
}

struct wly_cursor wly_cursor_take(struct wly_cursor *cursor, uint64_t count)
{
    if (count > (uint64_t)(cursor->end - cursor->at)) {
        fail(cursor);
        return *cursor;
    }
    cursor->at += count;
    return (struct wly_cursor){cursor->at - count, cursor->at, cursor->damaged};
}

uint64_t wly_cursor_word(struct wly_cursor *cursor, unsigned bytes)
{
    struct wly_cursor taken = wly_cursor_take(cursor, bytes);
    uint64_t word = 0;
    if (!taken.damaged) {
        memcpy(&word, taken.at, bytes);
    }
    return word;
}

static uint64_t read_varint(struct wly_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = wly_cursor_word(cursor, 1);
        value |= (byte & 0x7F) << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    fail(cursor);
    return 0;
}

static uint64_t read_zigzag(struct wly_cursor *cursor)
{
    uint64_t folded = read_varint(cursor);
    return (folded >> 1) ^ (0 - (folded & 1));
}

/* Returns the next field's type, or 0 at the end of the struct. */
static unsigned next_field(struct wly_cursor *cursor, uint64_t *field)
{
    unsigned header = (unsigned)wly_cursor_word(cursor, 1);
    if (header != 0) {
        *field = header >> 4 ? *field + (header >> 4) : read_zigzag(cursor);
    }
    return header & 15;
}

static size_t enter_list(struct wly_cursor *cursor, unsigned *item_type)
{
    unsigned header = (unsigned)wly_cursor_word(cursor, 1);
    uint64_t count = header >> 4 == 15 ? read_varint(cursor) : header >> 4;
    /* Unlike a field, a boolean item takes a byte. */
    *item_type = WLY_MAX(header & 15, THRIFT_BYTE);
    if (count > (uint64_t)(cursor->end - cursor->at)) {
        fail(cursor);
        return 0;
    }
    return count;
}

static void skip(struct wly_cursor *cursor, unsigned type, int depth)
{
    unsigned inner;
    uint64_t field = 0;
    if (type == THRIFT_BYTE || type == THRIFT_DOUBLE) {
        wly_cursor_take(cursor, type == THRIFT_DOUBLE ? 8 : 1);
    } else if (type >= THRIFT_I16 && type <= THRIFT_I64) {
        read_varint(cursor);
    } else if (type == THRIFT_BINARY) {
        wly_cursor_take(cursor, read_varint(cursor));
    } else if ((type == THRIFT_LIST || type == THRIFT_SET) && depth < MAX_DEPTH) {
        for (size_t left = enter_list(cursor, &inner); left > 0 && !cursor->damaged; left--) {
            skip(cursor, inner, depth + 1);
        }
    } else if (type == THRIFT_STRUCT && depth < MAX_DEPTH) {
        while ((inner = next_field(cursor, &field)) != 0) {
            skip(cursor, inner, depth + 1);
        }
    } else if (type != THRIFT_TRUE && type != THRIFT_FALSE) {
        fail(cursor);
    }
}

/* Moves to the field's value and returns its type, or 0. */
static unsigned seek(struct wly_cursor *cursor, unsigned wanted)
{
    uint64_t field = 0;
    for (unsigned type; (type = next_field(cursor, &field)) != 0; skip(cursor, type, 0)) {
        if (field == wanted) {
            return type;
        }
    }
    fail(cursor);
    return 0;
}

struct wly_cursor wly_thrift_find(struct wly_cursor value, unsigned field)
{
    seek(&value, field);
    return value;
}

int64_t wly_thrift_integer(struct wly_cursor value, unsigned field)
{
    seek(&value, field);
    uint64_t integer = read_zigzag(&value);
    return value.damaged ? -1 : (int64_t)integer;
}

struct wly_cursor wly_thrift_bytes(struct wly_cursor value, unsigned field)
{
    seek(&value, field);
    return wly_cursor_take(&value, read_varint(&value));
}

bool wly_thrift_is_false(struct wly_cursor value, unsigned field)
{
    return seek(&value, field) == THRIFT_FALSE;
}

size_t wly_thrift_enter_list(struct wly_cursor *cursor)
{
    unsigned item_type;
    return enter_list(cursor, &item_type);
}

void wly_thrift_skip_struct(struct wly_cursor *cursor)
{
    skip(cursor, THRIFT_STRUCT, 0);
}

/* Takes the bytes of `packed_count` values, lowest bit first, and keeps the first `count`. */
static void unpack(struct wly_cursor *cursor, unsigned width, uint64_t packed_count,
                   uint64_t *words, size_t count)
{
    uint64_t needed_bytes = (count * width + 7) / 8;
    uint64_t left_bytes = (uint64_t)(cursor->end - cursor->at);
    /* Some writers leave out the padding of the last run. */
    struct wly_cursor bytes = wly_cursor_take(
        cursor, WLY_MAX(needed_bytes, WLY_MIN(packed_count / 8 * width, left_bytes)));
    unsigned __int128 bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < count; i++) {
        for (; held < width; held += 8) {
            bits |= (unsigned __int128)wly_cursor_word(&bytes, 1) << held;
        }
        words[i] = (uint64_t)(bits & (((unsigned __int128)1 << width) - 1));
        bits >>= width;
        held -= width;
    }
}

void wly_parquet_unpack_runs(struct wly_cursor *cursor, unsigned width, uint64_t *words,
                             size_t count)
{
    while (count > 0 && !cursor->damaged) {
        uint64_t header = read_varint(cursor);
        if (width > 32 || header > UINT32_MAX) {
            fail(cursor);
            return;
        }
        uint64_t length = header & 1 ? (header >> 1) * 8 : header >> 1;
        size_t taken = WLY_MIN(length, count);
        if (header & 1) {
            unpack(cursor, width, length, words, taken);
        } else {
            uint64_t word = wly_cursor_word(cursor, (width + 7) / 8);
            for (size_t i = 0; i < taken; i++) {
                words[i] = word;
            }
        }
        words += taken;
        count -= taken;
    }
}

void wly_parquet_unpack_deltas(struct wly_cursor *cursor, uint64_t *words, size_t count)
{
    uint64_t block_values = read_varint(cursor);
    uint64_t miniblocks = read_varint(cursor);
    uint64_t total = read_varint(cursor);
    uint64_t previous = read_zigzag(cursor);
    if (miniblocks == 0 || block_values < miniblocks || block_values > UINT32_MAX ||
        total != count) {
        fail(cursor);
        return;
    }
    size_t done = 0;
    if (count > 0) {
        words[done++] = previous;
    }
    while (done < count && !cursor->damaged) {
        uint64_t least = read_zigzag(cursor);
        struct wly_cursor widths = wly_cursor_take(cursor, miniblocks);
        for (; widths.at < widths.end && done < count; widths.at++) {
            size_t end = done + WLY_MIN(block_values / miniblocks, count - done);
            if (*widths.at > 64) {
                fail(cursor);
                return;
            }
            unpack(cursor, *widths.at, block_values / miniblocks, words + done, end - done);
            for (; done < end; done++) {
                previous += least + words[done];
                words[done] = previous;
            }
        }
    }
}

/* A block is literals and copies of earlier output, told apart by the low two bits of a tag. */
bool wly_snappy_expand(struct wly_cursor block, uint8_t *out, size_t bytes)
{
    size_t done = 0;
    bool fits = read_varint(&block) == bytes;
    while (fits && block.at < block.end) {
        unsigned tag = (unsigned)wly_cursor_word(&block, 1);
        uint64_t length = (tag >> 2) + 1;
        const uint8_t *from;
        if ((tag & 3) == 0) {
            length = length > 60 ? wly_cursor_word(&block, (unsigned)length - 60) + 1 : length;
            from = wly_cursor_take(&block, length).at;
        } else {
            uint64_t back = wly_cursor_word(&block, 1U << ((tag & 3) - 1));
            if ((tag & 3) == 1) {
                length = 4 + (tag >> 2 & 7);
                back |= (tag >> 5) << 8;
            }
            fits = back > 0 && back <= done;
            from = out + done - (fits ? back : 0);
        }
        fits &= !block.damaged && length <= bytes - done;
        for (uint64_t i = 0; fits && i < length; i++) {
            out[done++] = from[i];
        }
    }
    return fits && done == bytes;
}
