/* The Perfetto encoder's blocks, descriptors and sequence state. */
#include "export/perfetto/trace.h"

enum {
    TRACE_FILE_CLOCK = 11,
    DESCRIPTOR_SEQUENCE = 1,
    UNIT_NANOSECONDS = 1,
    TEXT_FIELD_BYTES = WLY_TRACE_TEXT_BYTES + WLY_NUMBER_BYTES,
    /* An event with a name and every argument, each with a new key and a text. */
    MAX_PACKET_BYTES = (2 * WLY_TRACE_MAX_ARGUMENTS + 2) * TEXT_FIELD_BYTES
};

void wly_trace_init(struct wly_trace *trace, struct wly_output *output, bool compress,
                    uint64_t checkpoint_events)
{
    *trace = (struct wly_trace){
        .output = output,
        .blocks = wly_blocks_new(output, compress),
        .checkpoint_events = checkpoint_events,
    };
    /* Writing a packet then needs no check for room. */
    wly_bytes_room(&trace->block, WLY_TRACE_BLOCK_BYTES + MAX_PACKET_BYTES);
}

void wly_trace_flush(struct wly_trace *trace)
{
    wly_blocks_flush(trace->blocks, &trace->block);
}

void wly_trace_free(struct wly_trace *trace)
{
    wly_blocks_free(trace->blocks);
    free(trace->block.items);
    free(trace->interned.items);
    free(trace->scratch.items);
    wly_names_free(&trace->names);
}

char *wly_trace_put_text(struct wly_trace *trace, char *at, unsigned field, const char *text,
                         size_t length)
{
    struct wly_bytes *clean = &trace->scratch;
    clean->count = 0;
    wly_bytes_add_utf8(clean, text, WLY_MIN(length, WLY_TRACE_TEXT_BYTES));
    size_t kept = WLY_MIN(clean->count, WLY_TRACE_TEXT_BYTES);
    while (kept < clean->count && (clean->items[kept] & 0xC0) == 0x80) {
        kept--;
    }
    return wly_proto_bytes(at, field, clean->items, kept);
}

static char *put_name(struct wly_trace *trace, char *at, unsigned field, const char *name)
{
    return name && *name ? wly_trace_put_text(trace, at, field, name, strlen(name)) : at;
}

static char *open_packet(struct wly_trace *trace)
{
    if (trace->block.count >= WLY_TRACE_BLOCK_BYTES) {
        wly_blocks_hand_over(trace->blocks, &trace->block);
    }
    return wly_proto_open(trace->block.items + trace->block.count, WLY_TRACE_PACKET);
}

static char *put_track_kind(struct wly_trace *trace, char *at, const struct wly_track *track)
{
    char *body = NULL;
    if (track->tid) {
        body = wly_proto_open(at, WLY_TRACK_THREAD);
        at = wly_proto_varint(body, WLY_THREAD_PID, (uint64_t)track->pid);
        at = wly_proto_varint(at, WLY_THREAD_TID, (uint64_t)track->tid);
        at = put_name(trace, at, WLY_THREAD_NAME, track->name);
    } else if (track->pid) {
        body = wly_proto_open(at, WLY_TRACK_PROCESS);
        at = wly_proto_varint(body, WLY_PROCESS_PID, (uint64_t)track->pid);
        at = put_name(trace, at, WLY_PROCESS_NAME, track->name);
    } else if (track->is_counter) {
        body = wly_proto_open(at, WLY_TRACK_COUNTER);
        at = track->unit && strcmp(track->unit, "ns") == 0
                 ? wly_proto_varint(body, WLY_COUNTER_UNIT, UNIT_NANOSECONDS)
                 : put_name(trace, body, WLY_COUNTER_UNIT_NAME, track->unit);
    }
    return body ? wly_proto_close(body, at) : at;
}

void wly_trace_declare(struct wly_trace *trace, const struct wly_track *track)
{
    char *packet = open_packet(trace);
    char *at = wly_proto_varint(packet, WLY_PACKET_SEQUENCE_ID, DESCRIPTOR_SEQUENCE);
    char *body = wly_proto_open(at, WLY_PACKET_TRACK_DESCRIPTOR);
    at = wly_proto_varint(body, WLY_TRACK_UUID, track->uuid);
    if (track->parent) {
        at = wly_proto_varint(at, WLY_TRACK_PARENT, track->parent);
    }
    at = put_name(trace, at, WLY_TRACK_NAME, track->pid ? NULL : track->name);
    at = put_name(trace, at, WLY_TRACK_DESCRIPTION, track->description);
    at = put_track_kind(trace, at, track);
    wly_bytes_end_at(&trace->block, wly_proto_close(packet, wly_proto_close(body, at)));
}

uint32_t wly_trace_intern(struct wly_trace *trace, const char *text)
{
    return wly_names_add(&trace->names, text) + 1;
}

void wly_trace_send_name(struct wly_trace *trace, struct wly_sequence *sequence, unsigned table,
                         uint32_t name)
{
    *WLY_AT(&sequence->sent, name) |= (uint8_t)(1U << table);
    char *body = wly_proto_open(wly_bytes_room(&trace->interned, TEXT_FIELD_BYTES), table);
    char *at = wly_proto_varint(body, WLY_INTERNED_IID, name);
    at = put_name(trace, at, WLY_INTERNED_TEXT, trace->names.texts.items[name - 1]);
    wly_bytes_end_at(&trace->interned, wly_proto_close(body, at));
}

static char *put_clock(char *at, unsigned clock, uint64_t time_ns)
{
    char *body = wly_proto_open(at, WLY_SNAPSHOT_CLOCK);
    at = wly_proto_varint(body, WLY_CLOCK_ID, clock);
    at = wly_proto_varint(at, WLY_CLOCK_TIMESTAMP, time_ns);
    if (clock == WLY_INCREMENTAL_CLOCK) {
        at = wly_proto_varint(at, WLY_CLOCK_IS_INCREMENTAL, true);
    }
    return wly_proto_close(body, at);
}

static char *put_defaults(char *at, const struct wly_sequence *sequence)
{
    char *body = wly_proto_open(at, WLY_PACKET_DEFAULTS);
    at = wly_proto_varint(body, WLY_DEFAULTS_CLOCK_ID, WLY_INCREMENTAL_CLOCK);
    if (sequence->track) {
        char *inner = wly_proto_open(at, WLY_DEFAULTS_TRACK_EVENT);
        at = wly_proto_close(inner, wly_proto_varint(inner, WLY_EVENT_TRACK, sequence->track));
    }
    return wly_proto_close(body, at);
}

/* Tells the reader to forget the sequence's names, and states its defaults and clocks again. */
static void restart_sequence(struct wly_trace *trace, struct wly_sequence *sequence,
                             uint64_t time_ns)
{
    sequence->checkpoint = trace->checkpoint;
    sequence->clock_ns = WLY_MAX(sequence->clock_ns, time_ns); /* snapshots may not go back */
    if (sequence->sent.count) {
        memset(sequence->sent.items, 0, sequence->sent.count);
    }
    char *packet = open_packet(trace);
    char *at = wly_proto_varint(packet, WLY_PACKET_SEQUENCE_ID, sequence->id);
    at = wly_proto_varint(at, WLY_PACKET_SEQUENCE_FLAGS, WLY_STATE_CLEARED);
    char *snapshot = wly_proto_open(put_defaults(at, sequence), WLY_PACKET_CLOCK_SNAPSHOT);
    at = put_clock(snapshot, TRACE_FILE_CLOCK, sequence->clock_ns);
    at = put_clock(at, WLY_INCREMENTAL_CLOCK, sequence->clock_ns);
    at = put_clock(at, WLY_ABSOLUTE_CLOCK, sequence->clock_ns);
    at = wly_proto_varint(at, WLY_SNAPSHOT_PRIMARY_CLOCK, TRACE_FILE_CLOCK);
    wly_bytes_end_at(&trace->block, wly_proto_close(packet, wly_proto_close(snapshot, at)));
}

void wly_trace_prepare(struct wly_trace *trace, struct wly_sequence *sequence, uint64_t time_ns)
{
    if (trace->events_to_checkpoint == 0) {
        trace->events_to_checkpoint = trace->checkpoint_events;
        trace->checkpoint++;
    }
    if (sequence->checkpoint != trace->checkpoint) {
        restart_sequence(trace, sequence, time_ns);
    }
    if (trace->block.count >= WLY_TRACE_BLOCK_BYTES) {
        wly_blocks_hand_over(trace->blocks, &trace->block);
    }
}
