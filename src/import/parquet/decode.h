/* The byte-level parts of Parquet: Thrift's compact protocol, the integer encodings, and Snappy.
 *
 * Reading past the end of a cursor gives zeros and marks it damaged, so callers check once. */
#ifndef WLY_IMPORT_PARQUET_DECODE_H
#define WLY_IMPORT_PARQUET_DECODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct wly_cursor {
    const uint8_t *at, *end;
    bool damaged;
};

/* The next `count` bytes; damaged and empty if there are fewer. */
struct wly_cursor wly_cursor_take(struct wly_cursor *cursor, uint64_t count);

/* A little-endian integer of up to 8 bytes. */
uint64_t wly_cursor_word(struct wly_cursor *cursor, unsigned bytes);

/* A Thrift value is a cursor at its first byte. These find a field of a struct; if it is absent,
 * the cursor is damaged and the integer is -1. */
struct wly_cursor wly_thrift_find(struct wly_cursor value, unsigned field);
int64_t wly_thrift_integer(struct wly_cursor value, unsigned field);
struct wly_cursor wly_thrift_bytes(struct wly_cursor value, unsigned field);
bool wly_thrift_is_false(struct wly_cursor value, unsigned field);

/* Moves from a list's header to its first item, and returns the number of items. */
size_t wly_thrift_enter_list(struct wly_cursor *cursor);
void wly_thrift_skip_struct(struct wly_cursor *cursor);

/* The hybrid of run lengths and bit packing, and DELTA_BINARY_PACKED. */
void wly_parquet_unpack_runs(struct wly_cursor *cursor, unsigned width, uint64_t *words,
                             size_t count);
void wly_parquet_unpack_deltas(struct wly_cursor *cursor, uint64_t *words, size_t count);

/* False unless the block expands to exactly `bytes`. */
bool wly_snappy_expand(struct wly_cursor block, uint8_t *out, size_t bytes);

#endif
