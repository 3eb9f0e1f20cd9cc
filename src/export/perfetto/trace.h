/* The Perfetto encoder: tracks, sequences and events. It knows nothing of records.
 *
 *     struct wly_trace_event event = wly_trace_begin(trace, sequence, time_ns, WLY_INSTANT);
 *     wly_trace_name(&event, name);
 *     wly_trace_u64(&event, key, value);
 *     wly_trace_end(&event);
 *
 * Packets gather in a block, which is compressed into one outer packet. A file that is cut anywhere
 * therefore holds whole blocks and one torn one. Each sequence has clocks of its own, equal to the
 * trace's: 64 counts from the sequence's last event, and 65 is absolute, for steps back in time.
 */
#ifndef WLY_EXPORT_PERFETTO_TRACE_H
#define WLY_EXPORT_PERFETTO_TRACE_H

#include "base/names.h"
#include "export/perfetto/blocks.h"
#include "export/perfetto/proto.h"

#define WLY_TRACE_TEXT_BYTES 2048 /* longer names and values are cut */
#define WLY_TRACE_CHECKPOINT_EVENTS 1000000U
#define WLY_TRACE_MAX_ARGUMENTS 48

enum wly_trace_event_type {
    WLY_SLICE_BEGIN = 1,
    WLY_SLICE_END,
    WLY_INSTANT,
    WLY_COUNTER
};

enum {
    WLY_INCREMENTAL_CLOCK = 64,
    WLY_ABSOLUTE_CLOCK = 65,
    WLY_STATE_CLEARED = 1,
    WLY_NEEDS_STATE = 2
};

/* Start with `id`, which is not 0, and perhaps `track`. */
struct wly_sequence {
    uint32_t id;
    uint64_t track; /* of events that name none */
    uint64_t checkpoint;
    uint64_t clock_ns;
    WLY_ARRAY(uint8_t) sent; /* by name: a bit for each table in which the reader has it */
};

struct wly_trace {
    struct wly_output *output;
    struct wly_blocks *blocks;
    struct wly_bytes block;
    struct wly_bytes interned; /* names that the current event brings along */
    struct wly_bytes scratch;
    struct wly_names names;
    uint64_t checkpoint; /* a sequence with another number starts afresh */
    uint64_t checkpoint_events, events_to_checkpoint;
};

struct wly_track {
    uint64_t uuid, parent;
    const char *name;
    const char *description;
    int64_t pid, tid; /* a pid makes it a process, and both a thread */
    bool is_counter;
    const char *unit;
};

/* Any failure to write shows in `output`, which must be open until the last flush or the free. */
void wly_trace_init(struct wly_trace *trace, struct wly_output *output, bool compress,
                    uint64_t checkpoint_events);
void wly_trace_flush(struct wly_trace *trace);
void wly_trace_free(struct wly_trace *trace);

/* Parents first. */
void wly_trace_declare(struct wly_trace *trace, const struct wly_track *track);

/* The number by which events give their name, or an argument's. It is not 0. */
uint32_t wly_trace_intern(struct wly_trace *trace, const char *text);

/* An event being written. Until it ends, only wly_trace_intern() may be called on its trace. */
struct wly_trace_event {
    struct wly_trace *trace;
    struct wly_sequence *sequence;
    char *packet, *body, *at;
};

/* Slow paths of the inline functions below. */
void wly_trace_prepare(struct wly_trace *trace, struct wly_sequence *sequence, uint64_t time_ns);
void wly_trace_send_name(struct wly_trace *trace, struct wly_sequence *sequence, unsigned table,
                         uint32_t name);
char *wly_trace_put_text(struct wly_trace *trace, char *at, unsigned field, const char *text,
                         size_t length);

#define WLY_TRACE_BLOCK_BYTES (256U << 10)

/* `time_ns` is below 2^63. */
WLY_ENCODER_INLINE struct wly_trace_event wly_trace_begin(struct wly_trace *trace,
                                                          struct wly_sequence *sequence,
                                                          uint64_t time_ns,
                                                          enum wly_trace_event_type type)
{
    if (trace->events_to_checkpoint == 0 || sequence->checkpoint != trace->checkpoint ||
        trace->block.count >= WLY_TRACE_BLOCK_BYTES) {
        wly_trace_prepare(trace, sequence, time_ns);
    }
    trace->events_to_checkpoint--;
    char *packet = wly_proto_open(trace->block.items + trace->block.count, WLY_TRACE_PACKET);
    /* The other core has just read this buffer, and must give each line back. */
    __builtin_prefetch(packet + 1024, 1);
    char *at = packet;
    if (time_ns >= sequence->clock_ns) {
        at = wly_proto_measurement(at, WLY_PACKET_TIMESTAMP, time_ns - sequence->clock_ns);
        sequence->clock_ns = time_ns;
    } else {
        at = wly_proto_measurement(at, WLY_PACKET_TIMESTAMP, time_ns);
        at = wly_proto_varint(at, WLY_PACKET_CLOCK_ID, WLY_ABSOLUTE_CLOCK);
    }
    at = wly_proto_varint(at, WLY_PACKET_SEQUENCE_ID, sequence->id);
    at = wly_proto_varint(at, WLY_PACKET_SEQUENCE_FLAGS, WLY_NEEDS_STATE);
    char *body = wly_proto_open(at, WLY_PACKET_TRACK_EVENT);
    return (struct wly_trace_event){trace, sequence, packet, body,
                                    wly_proto_varint(body, WLY_EVENT_TYPE, type)};
}

WLY_ENCODER_INLINE void wly_trace_need_name(struct wly_trace_event *event, unsigned table,
                                            uint32_t name)
{
    struct wly_sequence *sequence = event->sequence;
    if (name >= sequence->sent.count || !(sequence->sent.items[name] >> table & 1)) {
        wly_trace_send_name(event->trace, sequence, table, name);
    }
}

WLY_ENCODER_INLINE void wly_trace_name(struct wly_trace_event *event, uint32_t name)
{
    wly_trace_need_name(event, WLY_INTERNED_EVENT_NAMES, name);
    event->at = wly_proto_varint(event->at, WLY_EVENT_NAME_IID, name);
}

WLY_ENCODER_INLINE void wly_trace_on_track(struct wly_trace_event *event, uint64_t track)
{
    event->at = wly_proto_varint(event->at, WLY_EVENT_TRACK, track);
}

/* An arrow comes from the last event that had this flow. */
WLY_ENCODER_INLINE void wly_trace_flow(struct wly_trace_event *event, uint64_t flow, bool ends_here)
{
    event->at =
        wly_proto_fixed64(event->at, ends_here ? WLY_EVENT_TERMINATING_FLOW : WLY_EVENT_FLOW, flow);
}

WLY_ENCODER_INLINE void wly_trace_counter(struct wly_trace_event *event, uint64_t word,
                                          bool is_double)
{
    event->at = is_double ? wly_proto_fixed64(event->at, WLY_EVENT_DOUBLE_COUNTER_VALUE, word)
                          : wly_proto_varint(event->at, WLY_EVENT_COUNTER_VALUE, word);
}

/* Returns the annotation's body, and leaves `at` where its value goes. */
WLY_ENCODER_INLINE char *wly_trace_open_argument(struct wly_trace_event *event, uint32_t key)
{
    wly_trace_need_name(event, WLY_INTERNED_ANNOTATION_NAMES, key);
    char *body = wly_proto_open(event->at, WLY_EVENT_ANNOTATION);
    event->at = wly_proto_varint(body, WLY_ANNOTATION_NAME_IID, key);
    return body;
}

/* `text` is terminated, at `length` or later. */
WLY_ENCODER_INLINE void wly_trace_text(struct wly_trace_event *event, uint32_t key,
                                       const char *text, size_t length)
{
    char *body = wly_trace_open_argument(event, key);
    char *end = wly_trace_put_text(event->trace, event->at, WLY_ANNOTATION_STRING, text, length);
    event->at = wly_proto_close(body, end);
}

/* Readers would show a value from 2^63 as negative, so it goes as text. */
WLY_ENCODER_INLINE void wly_trace_u64(struct wly_trace_event *event, uint32_t key, uint64_t value)
{
    char *body = wly_trace_open_argument(event, key);
    if (value <= INT64_MAX) {
        event->at = wly_proto_measurement(event->at, WLY_ANNOTATION_UINT, value);
    } else {
        char *digits = wly_proto_open(event->at, WLY_ANNOTATION_STRING);
        event->at = wly_proto_close(digits, wly_put_u64(digits, value));
    }
    body[-1] = (char)(event->at - body);
}

/* For a value that is nearly always below 128. */
WLY_ENCODER_INLINE void wly_trace_small(struct wly_trace_event *event, uint32_t key, uint32_t value)
{
    char *body = wly_trace_open_argument(event, key);
    event->at = wly_proto_varint(event->at, WLY_ANNOTATION_UINT, value);
    body[-1] = (char)(event->at - body);
}

WLY_ENCODER_INLINE void wly_trace_i64(struct wly_trace_event *event, uint32_t key, int64_t value)
{
    char *body = wly_trace_open_argument(event, key);
    event->at = wly_proto_varint(event->at, WLY_ANNOTATION_INT, (uint64_t)value);
    body[-1] = (char)(event->at - body);
}

WLY_ENCODER_INLINE void wly_trace_f64(struct wly_trace_event *event, uint32_t key, uint64_t bits)
{
    char *body = wly_trace_open_argument(event, key);
    event->at = wly_proto_fixed64(event->at, WLY_ANNOTATION_DOUBLE, bits);
    body[-1] = (char)(event->at - body);
}

WLY_ENCODER_INLINE void wly_trace_end(struct wly_trace_event *event)
{
    struct wly_trace *trace = event->trace;
    char *at = wly_proto_close(event->body, event->at);
    if (trace->interned.count) {
        at = wly_proto_bytes(at, WLY_PACKET_INTERNED_DATA, trace->interned.items,
                             trace->interned.count);
        trace->interned.count = 0;
    }
    wly_bytes_end_at(&trace->block, wly_proto_close(event->packet, at));
}

#endif
