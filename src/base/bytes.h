/* Building output in memory, quickly.
 *
 * The wly_put functions write at `at`, which must have room, and return the end of what they wrote:
 *
 *     char *at = wly_bytes_room(&line, WLY_NUMBER_BYTES + 1);
 *     at = wly_put_u64(at, count);
 *     *at++ = '\n';
 *     wly_bytes_end_at(&line, at);
 */
#ifndef WLY_BASE_BYTES_H
#define WLY_BASE_BYTES_H

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "words are written as they lie in memory");

#define WLY_NUMBER_BYTES 32 /* room for any number */

/* All zero is empty. Free `items` when done. */
struct wly_bytes {
    char *items;
    size_t count, capacity;
};

/* The end of the bytes, with room for `more` behind it. */
static inline char *wly_bytes_room(struct wly_bytes *bytes, size_t more)
{
    WLY_RESERVE(bytes, bytes->count + more + 1);
    return bytes->items + bytes->count;
}

static inline void wly_bytes_end_at(struct wly_bytes *bytes, const char *end)
{
    bytes->count = (size_t)(end - bytes->items);
}

static inline char *wly_put(char *at, const void *from, size_t count)
{
    return count ? (char *)memcpy(at, from, count) + count : at;
}

static inline void wly_bytes_add(struct wly_bytes *bytes, const void *from, size_t count)
{
    wly_bytes_end_at(bytes, wly_put(wly_bytes_room(bytes, count), from, count));
}

static inline void wly_bytes_add_text(struct wly_bytes *bytes, const char *text)
{
    wly_bytes_add(bytes, text, strlen(text));
}

static inline void wly_bytes_add_byte(struct wly_bytes *bytes, unsigned byte)
{
    *WLY_APPEND(bytes) = (char)byte;
}

/* Seven bits a byte, lowest first, as in Protocol Buffers, Thrift and Parquet. */
static inline char *wly_put_varint(char *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7) {
        *at++ = (char)(value | 0x80);
    }
    *at++ = (char)value;
    return at;
}

static inline void wly_bytes_add_varint(struct wly_bytes *bytes, uint64_t value)
{
    wly_bytes_end_at(bytes, wly_put_varint(wly_bytes_room(bytes, WLY_NUMBER_BYTES), value));
}

/* Adds `count` bytes of a terminated string, with U+FFFD for each that is not UTF-8. */
void wly_bytes_add_utf8(struct wly_bytes *bytes, const char *text, size_t count);

/* In decimal. */
char *wly_put_u64(char *at, uint64_t value);
char *wly_put_i64(char *at, int64_t value);

/* The fewest digits that read back as `value`, with a point or an exponent, whatever the locale. */
char *wly_put_f64(char *at, double value);

#endif
