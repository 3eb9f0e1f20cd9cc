#include "format/columns.h"

#include <string.h>

static uint8_t *column_start(struct wly_encoder *encoder, unsigned column)
{
    return encoder->body + (size_t)column * WLY_MAX_CHUNK_RECORDS * WLY_MAX_VARINT_BYTES;
}

void wly_encoder_reset(struct wly_encoder *encoder)
{
    if (encoder->cursor.value_words) {
        memset(encoder->predicted, 0, sizeof encoder->predicted);
    }
    encoder->cursor = (struct wly_encoder_cursor){.least_time = UINT64_MAX};
    for (unsigned column = 0; column < WLY_COLUMN_COUNT; column++) {
        encoder->cursor.ends[column] = column_start(encoder, column);
    }
}

void wly_encoder_flush(struct wly_encoder *encoder, struct wly_sink *sink)
{
    const struct wly_encoder_cursor *cursor = &encoder->cursor;
    struct wly_records_head *head = &encoder->head;
    size_t body_bytes = 0;
    for (unsigned column = 0; column < WLY_COLUMN_COUNT; column++) {
        size_t bytes = (size_t)(cursor->ends[column] - column_start(encoder, column));
        memmove(encoder->body + body_bytes, column_start(encoder, column), bytes);
        body_bytes += bytes;
        if (column != WLY_COLUMN_VALUES) {
            head->column_bytes[column] = (uint32_t)bytes;
        }
    }
    head->count = cursor->count;
    head->value_words = cursor->value_words;
    head->least_time = cursor->count ? cursor->least_time : 0;
    head->greatest_time = cursor->greatest_time;
    head->flags =
        (head->flags & ~WLY_RECORDS_SORTED) | (cursor->has_descended ? 0 : WLY_RECORDS_SORTED);
    size_t head_bytes = sizeof *head + strlen(encoder->role) + 1;
    /* A type of its own, which readers that do not know evidence pass over. */
    enum wly_chunk_type type =
        head->flags & WLY_RECORDS_EVIDENCE ? WLY_CHUNK_EVIDENCE : WLY_CHUNK_RECORDS;
    wly_sink_write(sink, type, encoder, head_bytes, encoder->body, body_bytes);
    head->first_ordinal += cursor->count;
    wly_encoder_reset(encoder);
}
