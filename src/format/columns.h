/* The body of a chunk of records: four columns of LEB128 varints, which compress far better apart.
 *
 *     heads    event << 11 | value words << 1 | 1 if the program gave the time
 *     times    zigzag of the difference from the previous record's
 *     ids      the same
 *     values   the same, against that word of the latest record whose event is equal modulo 16,
 *              for a record's first 32 words; plain for the rest
 *
 * Differences start from 0 in each chunk, so that a chunk needs no other.
 */
#ifndef WLY_FORMAT_COLUMNS_H
#define WLY_FORMAT_COLUMNS_H

#include "format/chunk.h"

#define WLY_HEAD_EVENT_SHIFT 11
#define WLY_HEAD_VALUE_WORDS(head) ((uint32_t)((head) >> 1 & 1023U))
#define WLY_PREDICTED_EVENTS 16U
#define WLY_PREDICTED_WORDS 32U
#define WLY_MAX_VARINT_BYTES 10U
#define WLY_MAX_CHUNK_VALUE_WORDS 16384U

enum wly_column {
    WLY_COLUMN_HEADS,
    WLY_COLUMN_TIMES,
    WLY_COLUMN_IDS,
    WLY_COLUMN_VALUES,
    WLY_COLUMN_COUNT
};

static inline uint64_t wly_zigzag(uint64_t difference)
{
    return difference << 1 ^ (0 - (difference >> 63));
}

static inline uint64_t wly_unzigzag(uint64_t coded)
{
    return coded >> 1 ^ (0 - (coded & 1));
}

static inline uint8_t *wly_put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7) {
        *out++ = (uint8_t)(value | 0x80);
    }
    *out++ = (uint8_t)value;
    return out;
}

/* The caller makes sure that WLY_MAX_VARINT_BYTES can be read. Each byte takes back the bit that
 * announced it. */
static inline uint64_t wly_take_varint_unchecked(const uint8_t **cursor)
{
    const uint8_t *at = *cursor;
    uint64_t value = *at++;
    if (value >= 0x80) {
        value += ((uint64_t)*at << 7) - 0x80;
        for (unsigned shift = 14; *at++ >= 0x80 && shift < 64; shift += 7) {
            value += ((uint64_t)*at - 1) << shift;
        }
    }
    *cursor = at;
    return value;
}

/* The same for times and values, which take one byte or two in no pattern that a branch predictor
 * could learn. It reads a byte more. */
static inline uint64_t wly_take_measurement_unchecked(const uint8_t **cursor)
{
    const uint8_t *at = *cursor;
    if (at[0] & at[1] & 0x80) {
        return wly_take_varint_unchecked(cursor);
    }
    uint64_t has_second = at[0] >> 7;
    *cursor = at + 1 + has_second;
    return (at[0] & 0x7FU) | ((uint64_t)at[1] << 7 & -has_second);
}

/* The part of an encoder that changes with each record. A loop keeps a copy of it in registers. */
struct wly_encoder_cursor {
    uint8_t *ends[WLY_COLUMN_COUNT];
    uint64_t time, id, least_time, greatest_time;
    uint32_t count, value_words;
    bool has_descended;
};

/* Builds one stream's chunks. Set `head` and `role` to describe the stream. */
struct wly_encoder {
    struct wly_records_head head;
    char role[128]; /* follows the head, as on disk */
    struct wly_encoder_cursor cursor;
    uint64_t predicted[WLY_PREDICTED_EVENTS][WLY_PREDICTED_WORDS];
    uint8_t body[(3 * WLY_MAX_CHUNK_RECORDS + WLY_MAX_CHUNK_VALUE_WORDS) * WLY_MAX_VARINT_BYTES];
};

void wly_encoder_reset(struct wly_encoder *encoder);

/* Writes the chunk, even an empty one, and starts the next after it. */
void wly_encoder_flush(struct wly_encoder *encoder, struct wly_sink *sink);

static inline bool wly_encoder_has_room(const struct wly_encoder_cursor *cursor, uint32_t words)
{
    return cursor->count < WLY_MAX_CHUNK_RECORDS &&
           cursor->value_words + words <= WLY_MAX_CHUNK_VALUE_WORDS;
}

static inline void wly_encoder_put_unchecked(struct wly_encoder *encoder,
                                             struct wly_encoder_cursor *cursor, uint32_t event,
                                             bool is_given_time, uint64_t time, uint64_t id,
                                             const uint64_t *values, uint32_t words)
{
    uint8_t **ends = cursor->ends;
    uint64_t head = (uint64_t)event << WLY_HEAD_EVENT_SHIFT | words << 1 | is_given_time;
    ends[WLY_COLUMN_HEADS] = wly_put_varint(ends[WLY_COLUMN_HEADS], head);
    ends[WLY_COLUMN_TIMES] =
        wly_put_varint(ends[WLY_COLUMN_TIMES], wly_zigzag(time - cursor->time));
    ends[WLY_COLUMN_IDS] = wly_put_varint(ends[WLY_COLUMN_IDS], wly_zigzag(id - cursor->id));
    uint64_t *predicted = encoder->predicted[event % WLY_PREDICTED_EVENTS];
    for (uint32_t i = 0; i < words; i++) {
        uint64_t coded = values[i];
        if (i < WLY_PREDICTED_WORDS) {
            coded = wly_zigzag(values[i] - predicted[i]);
            predicted[i] = values[i];
        }
        ends[WLY_COLUMN_VALUES] = wly_put_varint(ends[WLY_COLUMN_VALUES], coded);
    }
    cursor->has_descended |= time < cursor->time;
    cursor->least_time = time < cursor->least_time ? time : cursor->least_time;
    cursor->greatest_time = time > cursor->greatest_time ? time : cursor->greatest_time;
    cursor->time = time;
    cursor->id = id;
    cursor->count++;
    cursor->value_words += words;
}

#endif
