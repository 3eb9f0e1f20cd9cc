/* What FIFOs record. docs/hardware.md lists the events. */
#ifndef WLY_SIM_FIFO_TRACE_H
#define WLY_SIM_FIFO_TRACE_H

#include <whylate/stream.h>

#include "sim/fifo.h"
#include "sim/waits.h"

/* A stage has one probe for each cause that can fill the hop before it. */
enum wly_fifo_event {
    WLY_FIFO_REFUSED,
    WLY_FIFO_WRITE,
    WLY_FIFO_WRITE_AFTER_REFUSAL,
    WLY_FIFO_FULL,
    WLY_FIFO_VISIBLE, /* the reader's events start here */
    WLY_FIFO_READ_AT_ONCE,
    WLY_FIFO_READ_QUEUED,
    WLY_FIFO_READ_LATE,
    WLY_FIFO_OUTPUT,
    WLY_FIFO_CONSUME_AT_ONCE,
    WLY_FIFO_CONSUME_LATE,
    WLY_FIFO_EMPTY,
    WLY_FIFO_EVENT_COUNT
};

struct wly_side_trace {
    struct whylate_stream *stream;
    uint64_t fifo_id;
    uint64_t slot_mask;
    const uint8_t *gates; /* of the side's events, if they lie in a row; else some that are off */
    bool blocked;         /* the flag, as last recorded */

    /* The writer's. */
    bool was_refused; /* what it wrote at this edge */

    /* The reader's. */
    uint64_t visible_count;
    uint32_t visible_gray;
    uint64_t *visible_entry;  /* the latest */
    uint64_t *visible_cycles; /* for each RAM slot */
    uint64_t taken_cycle;
    uint64_t taken_transaction;

    struct whylate_probe probes[WLY_FIFO_EVENT_COUNT]; /* only this side's are defined */
    uint64_t headers[WLY_FIFO_EVENT_COUNT];            /* of their records */
    struct wly_output output;
    struct wly_input input;
};

/* Defines the FIFO's events, under its own name or the one that FIFOs share. Each side gets its
 * stream when its unit does. */
bool wly_fifo_trace_open(struct whylate_fifo *fifo, const char *name);
size_t wly_fifo_events_bytes(const char *name);
void wly_fifo_trace_close(struct whylate_fifo *fifo);

/* For waits.c. The head is the output register, or else the oldest entry that could be read. */
bool wly_fifo_trace_find_head(struct wly_input *input);
void wly_fifo_trace_commit_waits(const struct wly_fifo_side *side);
void wly_fifo_trace_put_queued(const struct wly_waits *waits, struct wly_input *input);

WLY_ALWAYS_INLINE bool wly_reader_has_head(const struct wly_fifo_side *reader, uint64_t cycle)
{
    return reader->circuit.acted_until == WHYLATE_FIFO_OUTPUT_FREE_
               ? !wly_side_blocked_after(reader, cycle - 1)
               : reader->circuit.acted_until <= cycle;
}

/* Once the unit has ticked, and before its sides commit. */
WLY_ALWAYS_INLINE void wly_trace_waits(const struct whylate_unit *unit)
{
    const struct wly_fifo_side *only = unit->sides;
    if (unit->waits->is_active ||
        (only && only->is_reader && wly_reader_has_head(only, unit->cycle))) {
        wly_waits_commit(unit->waits);
    }
}

/* For a full block, or an event that is switched off or narrowed. */
void wly_trace_put_slow(const struct wly_side_trace *trace, enum wly_fifo_event event,
                        uint64_t cycle, uint64_t transaction, uint64_t second_field);

/* A stream's block while a side records at one edge. Its fill stays in a register, and is published
 * once for all of the edge's records. */
struct wly_pen {
    struct wly_side_trace *trace;
    struct whylate_writer *writer;
    uint64_t *block;
    uint64_t fill;
    uint64_t cycle;
    bool is_sure;   /* the edge's records are on and fit, and at most one entry becomes visible */
    uint64_t *next; /* if it is sure */
};

WLY_ALWAYS_INLINE struct wly_pen wly_pen_lift(struct wly_side_trace *trace, uint64_t cycle)
{
    struct whylate_writer *writer = &trace->stream->writer;
    return (struct wly_pen){trace, writer, writer->block, writer->fill, cycle, false, NULL};
}

WLY_ALWAYS_INLINE void wly_pen_put_down(const struct wly_pen *pen)
{
    if (pen->fill != pen->writer->fill) {
        pen->writer->fill = pen->fill;
        /* Release: the records' words must be seen before the fill that covers them. */
        __atomic_store_n(pen->block, pen->fill, __ATOMIC_RELEASE);
    }
}

/* Stores are what a record costs, so they are made in pairs. They need not be atomic: a reader that
 * copies a block while it is overwritten notices that, and discards its copy. */
typedef uint64_t wly_word_pair __attribute__((vector_size(16), aligned(8), may_alias));

/* Every FIFO event has the FIFO's id as its first field, and some have a second. */
WLY_ALWAYS_INLINE void wly_trace_put(struct wly_pen *pen, enum wly_fifo_event event,
                                     uint64_t transaction, uint64_t second_field,
                                     unsigned field_count)
{
    const struct whylate_probe *probe = &pen->trace->probes[event];
    const uint32_t words = WHYLATE_RECORD_HEAD_WORDS + field_count;
    if (!pen->is_sure &&
        WLY_UNLIKELY(__atomic_load_n(probe->gate, __ATOMIC_RELAXED) != WHYLATE_GATE_ON ||
                     (uint32_t)pen->fill + words > pen->writer->limit_words)) {
        wly_pen_put_down(pen);
        wly_trace_put_slow(pen->trace, event, pen->cycle, transaction, second_field);
        *pen = wly_pen_lift(pen->trace, pen->cycle);
        return;
    }
    uint64_t *record = pen->is_sure ? pen->next : pen->block + (uint32_t)pen->fill;
    if (event != WLY_FIFO_OUTPUT) { /* which follows a read */
        whylate_prefetch_ring(record);
    }
    volatile wly_word_pair *pairs = (wly_word_pair *)record;
    pairs[0] = (wly_word_pair){pen->trace->headers[event], pen->cycle};
    pairs[1] = (wly_word_pair){transaction, pen->trace->fifo_id};
    if (field_count > 1) {
        record[WHYLATE_RECORD_HEAD_WORDS + 1] = second_field;
    }
    pen->fill += WHYLATE_FILL_ONE_RECORD + words;
    pen->next = record + words;
}

WLY_ALWAYS_INLINE void wly_trace_write(const struct wly_fifo_side *writer, struct wly_pen *pen)
{
    struct wly_side_trace *trace = pen->trace;
    const uint64_t transaction = *writer->circuit.entry;
    if (WLY_UNLIKELY(trace->was_refused)) {
        trace->was_refused = false;
        wly_trace_put(pen, WLY_FIFO_WRITE_AFTER_REFUSAL, transaction, 0, 1);
    } else {
        wly_trace_put(pen, WLY_FIFO_WRITE, transaction, 0, 1);
    }
}

WLY_ALWAYS_INLINE void wly_trace_read(const struct wly_fifo_side *reader, struct wly_pen *pen)
{
    struct wly_side_trace *trace = pen->trace;
    const uint64_t transaction = *reader->circuit.entry;
    const uint64_t earliest =
        trace->visible_cycles[(reader->circuit.count - 1) & trace->slot_mask] + 1;
    if (trace->taken_cycle > earliest) {
        wly_trace_put(pen, WLY_FIFO_READ_QUEUED, transaction, trace->taken_transaction, 2);
    } else {
        wly_trace_put(pen, pen->cycle == earliest ? WLY_FIFO_READ_AT_ONCE : WLY_FIFO_READ_LATE,
                      transaction, 0, 1);
    }
    wly_trace_put(pen, WLY_FIFO_OUTPUT, transaction, 0, 1);
}

/* An entry becomes visible at the edge whose empty flag is the first to account for it. */
WLY_ALWAYS_INLINE void wly_trace_visible(const struct wly_fifo_side *reader, struct wly_pen *pen)
{
    struct wly_side_trace *trace = pen->trace;
    const uint32_t written = whylate_fifo_last_stage_(&reader->circuit, pen->cycle);
    while (trace->visible_gray != written) {
        const uint64_t count = trace->visible_count++;
        trace->visible_gray = whylate_fifo_gray_of_(&reader->circuit, count + 1);
        trace->visible_cycles[count & trace->slot_mask] = pen->cycle;
        trace->visible_entry = whylate_fifo_entry_after_(&reader->circuit, trace->visible_entry);
        wly_trace_put(pen, WLY_FIFO_VISIBLE, *trace->visible_entry, 0, 1);
        if (pen->is_sure) {
            break;
        }
    }
}

WLY_ALWAYS_INLINE void wly_trace_flag(const struct wly_fifo_side *side, enum wly_fifo_event event,
                                      struct wly_pen *pen)
{
    struct wly_side_trace *trace = pen->trace;
    if (wly_side_blocked_after(side, pen->cycle) != trace->blocked) {
        trace->blocked = !trace->blocked;
        wly_trace_put(pen, event, 0, trace->blocked, 2);
    }
}

WLY_ALWAYS_INLINE void wly_trace_side(const struct wly_fifo_side *side, bool is_reader,
                                      struct wly_pen *pen)
{
    if (wly_side_acted_at(side, pen->cycle)) {
        if (is_reader) {
            wly_trace_read(side, pen);
        } else {
            wly_trace_write(side, pen);
        }
    }
    if (is_reader) {
        wly_trace_visible(side, pen);
    }
    wly_trace_flag(side, is_reader ? WLY_FIFO_EMPTY : WLY_FIFO_FULL, pen);
    wly_pen_put_down(pen);
}

/* Records what the side has done at this edge, once its unit has ticked. */
WLY_ALWAYS_INLINE void wly_trace_commit(const struct wly_fifo_side *side, uint64_t cycle)
{
    if (side->circuit.trace) {
        struct wly_pen pen = wly_pen_lift(side->circuit.trace, cycle);
        wly_trace_side(side, side->is_reader, &pen);
    }
}

/* Records all of an edge once the unit has ticked. */
WLY_ALWAYS_INLINE void wly_trace_edge(const struct whylate_unit *unit)
{
    wly_trace_waits(unit);
    for (const struct wly_fifo_side *side = unit->sides; side; side = side->next_in_unit) {
        wly_trace_commit(side, unit->cycle);
    }
}

/* The quickest function that does the same for this unit. */
typedef void wly_edge_tracer(const struct whylate_unit *unit);
wly_edge_tracer *wly_edge_tracer_of(const struct whylate_unit *unit);

#endif
