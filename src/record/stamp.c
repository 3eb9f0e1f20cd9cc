/* The slow path of a stamp: everything that the inline path leaves out. */
#include <string.h>

#include "record/choice.h"
#include "record/counter.h"
#include "record/host.h"
#include "record/thread.h"

/* A record that is about to be stored. */
struct draft {
    uint64_t header, time, id;
    const uint64_t *values;
    uint64_t text_fields;
    uint32_t field_count, words;
    uint8_t text_bytes[WHYLATE_MAX_FIELDS];
};

static const char *text_of(uint64_t word)
{
    return word ? (const char *)(uintptr_t)word : "";
}

static uint8_t kept_length(const char *text)
{
    size_t length = strnlen(text, WHYLATE_MAX_TEXT_BYTES + 1);
    if (length > WHYLATE_MAX_TEXT_BYTES) {
        length = WHYLATE_MAX_TEXT_BYTES;
        while (length > 0 && (text[length] & 0xC0) == 0x80) {
            length--;
        }
    }
    return (uint8_t)length;
}

static void measure(struct draft *draft, const struct whylate_probe *probe, uint64_t flags,
                    uint64_t id, const uint64_t *values)
{
    uint64_t header = __atomic_load_n(&probe->header, __ATOMIC_RELAXED);
    draft->id = id;
    draft->values = values;
    draft->text_fields = __atomic_load_n(&probe->text_fields, __ATOMIC_RELAXED);
    draft->words = WLY_HEADER_WORDS(header);
    draft->field_count = draft->words - WHYLATE_RECORD_HEAD_WORDS;
    for (uint64_t left = draft->text_fields; left; left &= left - 1) {
        int field = __builtin_ctzll(left);
        draft->text_bytes[field] = kept_length(text_of(values[field]));
        draft->words += draft->text_bytes[field] / 8U + 1;
    }
    draft->header = WLY_HEADER(WLY_HEADER_EVENT(header), draft->words) | flags;
}

/* Text goes behind the values, laid out as readers give it. */
static void lay_out(const struct draft *draft, uint64_t *record)
{
    record[0] = draft->header;
    record[1] = draft->time;
    record[2] = draft->id;
    uint64_t *values = record + WHYLATE_RECORD_HEAD_WORDS;
    uint64_t text_at = draft->field_count;
    for (uint32_t i = 0; i < draft->field_count; i++) {
        values[i] = draft->values[i];
        if (draft->text_fields >> i & 1) {
            uint32_t bytes = draft->text_bytes[i];
            values[text_at + bytes / 8] = 0;
            memcpy(&values[text_at], text_of(draft->values[i]), bytes);
            values[i] = text_at * 8 << 32 | bytes;
            text_at += bytes / 8 + 1;
        }
    }
}

static void store(struct whylate_writer *writer, const struct draft *draft)
{
    if (!draft->words) {
        wly_ring_count_dropped(writer, 1, 0); /* its event could not be defined */
        return;
    }
    uint64_t *record = wly_ring_reserve(writer, draft->words);
    if (record) {
        lay_out(draft, record);
        wly_ring_commit(writer, draft->words, 1);
    }
}

/* A signal handler has interrupted a stamp, whose half-written state it must not touch. Another
 * handler may interrupt this one in turn, but will have finished before it goes on. */
static void defer(struct whylate_writer *writer, struct draft *draft)
{
    struct wly_ring *ring = writer->ring;
    __atomic_fetch_add(&ring->header->deferred, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&writer->deferred, 1, __ATOMIC_RELAXED);
    uint32_t at = __atomic_load_n(&ring->deferred_words, __ATOMIC_RELAXED);
    do {
        if (!draft->words || at + draft->words > WLY_DEFERRED_WORDS) {
            __atomic_fetch_add(&ring->deferred_dropped, 1, __ATOMIC_RELAXED);
            return;
        }
    } while (!__atomic_compare_exchange_n(&ring->deferred_words, &at, at + draft->words, false,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    draft->header |= WLY_HEADER_DEFERRED;
    lay_out(draft, &ring->deferred[at]);
}

static void store_deferred(struct whylate_writer *writer)
{
    struct wly_ring *ring = writer->ring;
    uint32_t at = 0;
    uint32_t end = 0;
    while (!__atomic_compare_exchange_n(&ring->deferred_words, &end, 0, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE)) {
        while (at < end) {
            uint32_t words = WLY_HEADER_WORDS(ring->deferred[at]);
            uint64_t *record = wly_ring_reserve(writer, words);
            if (record) {
                memcpy(record, &ring->deferred[at], words * sizeof *record);
                wly_ring_commit(writer, words, 1);
            }
            __atomic_fetch_sub(&ring->header->deferred, 1, __ATOMIC_RELAXED);
            at += words;
        }
    }
    uint64_t dropped = __atomic_exchange_n(&ring->deferred_dropped, 0, __ATOMIC_RELAXED);
    if (dropped) {
        wly_ring_count_dropped(writer, dropped, 0);
        __atomic_fetch_sub(&ring->header->deferred, dropped, __ATOMIC_RELAXED);
    }
}

void whylate_flush_deferred(void)
{
    struct whylate_writer *writer = &whylate_thread_writer;
    while (__atomic_load_n(&writer->deferred, __ATOMIC_RELAXED)) {
        whylate_writer_set_busy(writer, 1);
        __atomic_store_n(&writer->deferred, 0, __ATOMIC_RELAXED);
        store_deferred(writer);
        whylate_writer_set_busy(writer, 0);
    }
}

static bool is_counted(const struct whylate_probe *probe)
{
    return whylate_gate_of(probe) & WLY_GATE_COUNTED;
}

/* The gate was on a moment ago. A counted probe's always is, so there its own gate is asked. */
static inline bool is_recorded(const struct whylate_probe *probe, uint64_t id,
                               const uint64_t *values)
{
    const uint8_t *gate = is_counted(probe) ? wly_recording_gate(probe)
                                            : __atomic_load_n(&probe->gate, __ATOMIC_ACQUIRE);
    unsigned state = __atomic_load_n(gate, __ATOMIC_RELAXED);
    uint32_t event = WLY_HEADER_EVENT(__atomic_load_n(&probe->header, __ATOMIC_RELAXED));
    return (state & WHYLATE_GATE_ON) && gate != &whylate_undefined_gate &&
           (!(state & WHYLATE_GATE_FILTERED) || wly_is_record_chosen(gate, event, id, values));
}

static void stamp_thread(const struct whylate_probe *probe, uint64_t flags, uint64_t time,
                         uint64_t id, const uint64_t *values)
{
    struct whylate_writer *writer = &whylate_thread_writer;
    if (!writer->ring && !wly_thread_attach(!flags)) {
        return;
    }
    struct draft draft;
    measure(&draft, probe, flags, id, values);
    bool is_nested = __atomic_load_n(&writer->busy, __ATOMIC_RELAXED);
    bool reads_counter = !flags && wly_process_recorder.uses_counter;
    whylate_writer_set_busy(writer, 1);
    if (reads_counter) {
        draft.time = whylate_counter_read();
    } else {
        draft.time = flags ? time : wly_now_ns();
    }
    if (is_nested) {
        defer(writer, &draft);
        return;
    }
    store(writer, &draft);
    if (reads_counter) {
        wly_ring_calibrate_if_due(writer, draft.time);
    }
    whylate_writer_set_busy(writer, 0);
    whylate_flush_deferred();
}

/* Counting comes last, so that what an overflow's callback records follows its cause. */
void whylate_stamp_slow(const struct whylate_probe *probe, uint64_t flags, uint64_t time,
                        uint64_t id, const uint64_t *values)
{
    if (is_recorded(probe, id, values)) {
        stamp_thread(probe, flags, time, id, values);
    }
    if (is_counted(probe)) {
        whylate_count(probe, flags ? time : wly_now_ns(), id, values);
    } else if (probe->event && wly_is_counted_by_name(probe->event)) {
        wly_count_by_name(probe->event, flags ? time : wly_now_ns(), id, values);
    }
}

void whylate_stamp(const struct whylate_probe *probe, uint64_t id, const uint64_t *values)
{
    if (whylate_probe_is_on(probe)) {
        whylate_stamp_slow(probe, 0, 0, id, values);
    }
}

void whylate_stamp_at(const struct whylate_probe *probe, uint64_t monotonic_ns, uint64_t id,
                      const uint64_t *values)
{
    if (whylate_probe_is_on(probe)) {
        whylate_stamp_slow(probe, WHYLATE_HEADER_GIVEN_TIME, monotonic_ns, id, values);
    }
}

void whylate_stream_write_slow(struct whylate_stream *stream, const struct whylate_probe *probe,
                               uint64_t ticks, uint64_t id, const uint64_t *values)
{
    const struct wly_ring *ring = stream ? stream->writer.ring : NULL;
    if (ring && !ring->header) {
        wly_report(WLY_TROUBLE_FORK,
                   "the stream '%s' was opened before fork(), so what the child writes to it is "
                   "not recorded; open a recorder and a stream in the child",
                   ring->tenant.role);
    } else if (ring && is_recorded(probe, id, values)) {
        struct draft draft;
        measure(&draft, probe, WHYLATE_HEADER_GIVEN_TIME, id, values);
        draft.time = ticks;
        store(&stream->writer, &draft);
    }
    if (is_counted(probe)) {
        whylate_count(probe, ticks, id, values);
    }
}
