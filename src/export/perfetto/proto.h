/* The Protocol Buffers wire format, and the part of Perfetto's schema that is written here. */
#ifndef WLY_EXPORT_PERFETTO_PROTO_H
#define WLY_EXPORT_PERFETTO_PROTO_H

#include "base/bytes.h"

/* Inlined, field numbers fold into constants, and an event being written stays in registers. */
#define WLY_ENCODER_INLINE static inline __attribute__((always_inline))

enum wly_wire_type {
    WLY_WIRE_VARINT = 0,
    WLY_WIRE_FIXED64 = 1,
    WLY_WIRE_BYTES = 2
};

/* Field numbers, as MESSAGE_FIELD. */
enum {
    WLY_TRACE_PACKET = 1,

    WLY_PACKET_CLOCK_SNAPSHOT = 6,
    WLY_PACKET_TIMESTAMP = 8,
    WLY_PACKET_SEQUENCE_ID = 10,
    WLY_PACKET_TRACK_EVENT = 11,
    WLY_PACKET_INTERNED_DATA = 12,
    WLY_PACKET_SEQUENCE_FLAGS = 13,
    WLY_PACKET_COMPRESSED = 50,
    WLY_PACKET_CLOCK_ID = 58,
    WLY_PACKET_DEFAULTS = 59,
    WLY_PACKET_TRACK_DESCRIPTOR = 60,

    WLY_DEFAULTS_TRACK_EVENT = 11,
    WLY_DEFAULTS_CLOCK_ID = 58,

    WLY_SNAPSHOT_CLOCK = 1,
    WLY_SNAPSHOT_PRIMARY_CLOCK = 2,
    WLY_CLOCK_ID = 1,
    WLY_CLOCK_TIMESTAMP = 2,
    WLY_CLOCK_IS_INCREMENTAL = 3,

    WLY_TRACK_UUID = 1,
    WLY_TRACK_NAME = 2,
    WLY_TRACK_PROCESS = 3,
    WLY_TRACK_THREAD = 4,
    WLY_TRACK_PARENT = 5,
    WLY_TRACK_COUNTER = 8,
    WLY_TRACK_DESCRIPTION = 14,
    WLY_PROCESS_PID = 1,
    WLY_PROCESS_NAME = 6,
    WLY_THREAD_PID = 1,
    WLY_THREAD_TID = 2,
    WLY_THREAD_NAME = 5,
    WLY_COUNTER_UNIT = 3,
    WLY_COUNTER_UNIT_NAME = 6,

    WLY_EVENT_ANNOTATION = 4,
    WLY_EVENT_TYPE = 9,
    WLY_EVENT_NAME_IID = 10,
    WLY_EVENT_TRACK = 11,
    WLY_EVENT_COUNTER_VALUE = 30,
    WLY_EVENT_DOUBLE_COUNTER_VALUE = 44,
    WLY_EVENT_FLOW = 47,
    WLY_EVENT_TERMINATING_FLOW = 48,

    WLY_ANNOTATION_NAME_IID = 1,
    WLY_ANNOTATION_UINT = 3,
    WLY_ANNOTATION_INT = 4,
    WLY_ANNOTATION_DOUBLE = 5,
    WLY_ANNOTATION_STRING = 6,

    WLY_INTERNED_EVENT_NAMES = 2,
    WLY_INTERNED_ANNOTATION_NAMES = 3,
    WLY_INTERNED_IID = 1,
    WLY_INTERNED_TEXT = 2
};

WLY_ENCODER_INLINE char *wly_proto_tag(char *at, unsigned field, enum wly_wire_type type)
{
    unsigned tag = field << 3 | type;
    if (tag >= 0x80) {
        *at++ = (char)(tag | 0x80);
        tag >>= 7;
    }
    *at++ = (char)tag;
    return at;
}

WLY_ENCODER_INLINE char *wly_proto_varint(char *at, unsigned field, uint64_t value)
{
    return wly_put_varint(wly_proto_tag(at, field, WLY_WIRE_VARINT), value);
}

/* The same for values whose length is hard to guess, without a branch on it. It may write up to
 * eight bytes past the end. */
WLY_ENCODER_INLINE char *wly_proto_measurement(char *at, unsigned field, uint64_t value)
{
    if (value >> 56) {
        return wly_proto_varint(at, field, value);
    }
    unsigned more_bytes = (63U - (unsigned)__builtin_clzll(value | 1)) * 37 >> 8; /* that is, / 7 */
    uint64_t word = (value & 0x000000000FFFFFFFU) | (value & 0x00FFFFFFF0000000U) << 4;
    word = (word & 0x00003FFF00003FFFU) | (word & 0x0FFFC0000FFFC000U) << 2;
    word = (word & 0x007F007F007F007FU) | (word & 0x3F803F803F803F80U) << 1;
    word |= 0x8080808080808080U & ((UINT64_C(1) << 8 * more_bytes) - 1);
    at = wly_proto_tag(at, field, WLY_WIRE_VARINT);
    memcpy(at, &word, sizeof word);
    return at + more_bytes + 1;
}

WLY_ENCODER_INLINE char *wly_proto_fixed64(char *at, unsigned field, uint64_t word)
{
    return wly_put(wly_proto_tag(at, field, WLY_WIRE_FIXED64), &word, sizeof word);
}

WLY_ENCODER_INLINE char *wly_proto_bytes(char *at, unsigned field, const void *bytes, size_t count)
{
    return wly_put(wly_put_varint(wly_proto_tag(at, field, WLY_WIRE_BYTES), count), bytes, count);
}

/* Begins a nested message, leaving one byte for its length. Returns where its body goes. */
WLY_ENCODER_INLINE char *wly_proto_open(char *at, unsigned field)
{
    return wly_proto_tag(at, field, WLY_WIRE_BYTES) + 1;
}

/* Ends the message [body, end). A long one moves up to make room for its length. */
WLY_ENCODER_INLINE char *wly_proto_close(char *body, char *end)
{
    size_t count = (size_t)(end - body);
    if (count < 0x80) {
        body[-1] = (char)count;
        return end;
    }
    char length[WLY_NUMBER_BYTES];
    size_t length_bytes = (size_t)(wly_put_varint(length, count) - length);
    memmove(body - 1 + length_bytes, body, count);
    return wly_put(body - 1, length, length_bytes) + count;
}

#endif
