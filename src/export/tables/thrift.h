/* Writing Thrift's compact protocol, in which Parquet keeps its headers and footer. */
#ifndef WLY_EXPORT_TABLES_THRIFT_H
#define WLY_EXPORT_TABLES_THRIFT_H

#include <stdbool.h>

#include "base/bytes.h"

enum wly_thrift_type {
    WLY_THRIFT_TRUE = 1,
    WLY_THRIFT_FALSE = 2,
    WLY_THRIFT_BYTE = 3,
    WLY_THRIFT_I32 = 5,
    WLY_THRIFT_I64 = 6,
    WLY_THRIFT_BINARY = 8,
    WLY_THRIFT_LIST = 9,
    WLY_THRIFT_STRUCT = 12
};

/* One struct being written. Start with {.bytes = ...}. Field numbers rise, by 15 at most. */
struct wly_thrift {
    struct wly_bytes *bytes;
    unsigned last_field;
};

static inline uint64_t wly_zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

/* A field's header. It is all there is to a boolean. */
static inline void wly_thrift_field(struct wly_thrift *thrift, unsigned field,
                                    enum wly_thrift_type type)
{
    wly_bytes_add_byte(thrift->bytes, (field - thrift->last_field) << 4 | type);
    thrift->last_field = field;
}

static inline void wly_thrift_i32(struct wly_thrift *thrift, unsigned field, size_t value)
{
    wly_thrift_field(thrift, field, WLY_THRIFT_I32);
    wly_bytes_add_varint(thrift->bytes, wly_zigzag((int64_t)value));
}

static inline void wly_thrift_i64(struct wly_thrift *thrift, unsigned field, uint64_t value)
{
    wly_thrift_field(thrift, field, WLY_THRIFT_I64);
    wly_bytes_add_varint(thrift->bytes, wly_zigzag((int64_t)value));
}

static inline void wly_thrift_binary_item(struct wly_thrift *thrift, const void *bytes,
                                          size_t count)
{
    wly_bytes_add_varint(thrift->bytes, count);
    wly_bytes_add(thrift->bytes, bytes, count);
}

static inline void wly_thrift_binary(struct wly_thrift *thrift, unsigned field, const void *bytes,
                                     size_t count)
{
    wly_thrift_field(thrift, field, WLY_THRIFT_BINARY);
    wly_thrift_binary_item(thrift, bytes, count);
}

/* The items follow, without field headers. */
static inline void wly_thrift_list(struct wly_thrift *thrift, unsigned field,
                                   enum wly_thrift_type item_type, size_t count)
{
    wly_thrift_field(thrift, field, WLY_THRIFT_LIST);
    wly_bytes_add_byte(thrift->bytes, (unsigned)WLY_MIN(count, 15) << 4 | item_type);
    if (count >= 15) {
        wly_bytes_add_varint(thrift->bytes, count);
    }
}

static inline struct wly_thrift wly_thrift_struct(struct wly_thrift *thrift, unsigned field)
{
    wly_thrift_field(thrift, field, WLY_THRIFT_STRUCT);
    return (struct wly_thrift){.bytes = thrift->bytes};
}

static inline void wly_thrift_end(struct wly_thrift *thrift)
{
    wly_bytes_add_byte(thrift->bytes, 0);
}

static inline void wly_thrift_empty_struct(struct wly_thrift *thrift, unsigned field)
{
    struct wly_thrift empty = wly_thrift_struct(thrift, field);
    wly_thrift_end(&empty);
}

#endif
