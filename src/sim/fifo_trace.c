/* The definitions of a FIFO's events, and what is not recorded inline. */
#include "sim/fifo_trace.h"

#include "sim/events.h"
#include "sim/hindsight.h"
#include "sim/reasons.h"
#include "sim/trace.h"

#include <stdio.h>

#define PHASE_EVALUATE 0
#define PHASE_COMMIT 1

/* A queued read, its output, one entry that becomes visible, and the flag. */
#define MOST_SURE_WORDS (4 * WHYLATE_RECORD_HEAD_WORDS + 2 + 1 + 1 + 2)

static const struct whylate_field stage_fields[] = {
    {.name = WLY_FIFO_FIELD, .type = WHYLATE_TYPE_U64},
    {.name = "behind", .type = WHYLATE_TYPE_U64, .description = "the transaction ahead of it"},
};

static const struct whylate_field flag_fields[] = {
    {.name = WLY_FIFO_FIELD, .type = WHYLATE_TYPE_U64},
    {.name = "value", .type = WHYLATE_TYPE_U64, .description = "the flag's new state"},
};

#define WRITTEN "the FIFO accepted the write"
#define READ "the FIFO accepted the read"
#define TAKEN "the reader took it from the output register"

static const struct {
    const char *name;
    uint32_t phase;
    const char *cause;
    const char *description;
} fifo_events[WLY_FIFO_EVENT_COUNT] = {
    [WLY_FIFO_REFUSED] = {"refused", PHASE_EVALUATE, NULL, "its first write was refused"},
    [WLY_FIFO_WRITE] = {"write", PHASE_COMMIT, NULL, WRITTEN},
    [WLY_FIFO_WRITE_AFTER_REFUSAL] = {"write", PHASE_COMMIT, "backpressure", WRITTEN},
    [WLY_FIFO_FULL] = {"full", PHASE_COMMIT, NULL, "the full flag changed"},
    [WLY_FIFO_VISIBLE] = {"visible", PHASE_COMMIT, "synchronizer", "the reader can see it"},
    [WLY_FIFO_READ_AT_ONCE] = {"read", PHASE_COMMIT, "in_flight", READ},
    [WLY_FIFO_READ_QUEUED] = {"read", PHASE_COMMIT, "queued", READ},
    [WLY_FIFO_READ_LATE] = {"read", PHASE_COMMIT, "backpressure", READ},
    [WLY_FIFO_OUTPUT] = {"output", PHASE_COMMIT, "in_flight", "it is in the output register"},
    [WLY_FIFO_CONSUME_AT_ONCE] = {"consume", PHASE_EVALUATE, "in_flight", TAKEN},
    [WLY_FIFO_CONSUME_LATE] = {"consume", PHASE_EVALUATE, "backpressure", TAKEN},
    [WLY_FIFO_EMPTY] = {"empty", PHASE_COMMIT, NULL, "the empty flag changed"},
};

#define EVENT_NAME_BYTES ((size_t)2 * WLY_SIM_NAME_BYTES)

/* The name starts with the FIFO's, so that a journey through several has distinct stages. */
static struct whylate_event event_of(const char *fifo_name, enum wly_fifo_event which,
                                     char name[EVENT_NAME_BYTES])
{
    snprintf(name, EVENT_NAME_BYTES, "%s.%s", fifo_name, fifo_events[which].name);
    const bool is_flag = which == WLY_FIFO_FULL || which == WLY_FIFO_EMPTY;
    const bool is_inside = which >= WLY_FIFO_VISIBLE && which <= WLY_FIFO_OUTPUT;
    return (struct whylate_event){
        .name = name,
        .kind = is_flag ? WHYLATE_KIND_NOTE : WHYLATE_KIND_STAGE,
        .fields = is_flag ? flag_fields : stage_fields,
        .field_count = is_flag || which == WLY_FIFO_READ_QUEUED ? 2 : 1,
        .description = fifo_events[which].description,
        .cause = fifo_events[which].cause,
        .place = which < WLY_FIFO_FULL ? WHYLATE_PLACE_MAY_BEGIN
                 : is_inside           ? WHYLATE_PLACE_MIDDLE
                                       : WHYLATE_PLACE_INFERRED,
        .phase = fifo_events[which].phase,
    };
}

size_t wly_fifo_events_bytes(const char *name)
{
    size_t bytes = 0;
    for (enum wly_fifo_event which = 0; which < WLY_FIFO_EVENT_COUNT; which++) {
        char event_name[EVENT_NAME_BYTES];
        const struct whylate_event event = event_of(name, which, event_name);
        bytes += wly_event_bytes(&event);
    }
    return bytes;
}

static void define_fifo_event(const struct whylate_fifo *fifo, const char *fifo_name,
                              enum wly_fifo_event which)
{
    const struct wly_fifo_side *side = which < WLY_FIFO_VISIBLE ? &fifo->writer : &fifo->reader;
    struct wly_side_trace *trace = side->circuit.trace;
    char name[EVENT_NAME_BYTES];
    struct whylate_event event = event_of(fifo_name, which, name);
    event.phase += side->unit->first_phase;
    wly_trace_define(fifo->sim, &trace->probes[which], &event);
    trace->headers[which] = trace->probes[which].header | WHYLATE_HEADER_GIVEN_TIME;
}

static void find_gates(struct wly_side_trace *trace, enum wly_fifo_event first,
                       enum wly_fifo_event end)
{
    static const uint8_t off[sizeof(uint64_t)];
    trace->gates = trace->probes[first].gate;
    for (enum wly_fifo_event which = first; which < end; which++) {
        if (trace->probes[which].gate != trace->probes[first].gate + (which - first)) {
            trace->gates = off;
        }
    }
}

bool whylate_fifo_leave_untraced(struct whylate_fifo *fifo)
{
    if (!fifo || !wly_sim_is_open(fifo->sim, __func__)) {
        return false;
    }
    fifo->is_left_untraced = true;
    return true;
}

bool wly_fifo_trace_open(struct whylate_fifo *fifo, const char *name)
{
    struct whylate_sim *sim = fifo->sim;
    struct wly_side_trace *writer = wly_sim_allocate(sim, sizeof *writer);
    struct wly_side_trace *reader = wly_sim_allocate(sim, sizeof *reader);
    uint64_t *visible_cycles = wly_sim_allocate(sim, fifo->depth * sizeof *visible_cycles);
    if (sim->failed) {
        return false;
    }
    writer->fifo_id = reader->fifo_id = fifo->id;
    reader->blocked = true;
    reader->visible_entry = fifo->reader.circuit.entry;
    reader->visible_cycles = visible_cycles;
    writer->output =
        (struct wly_output){.link = fifo->id, .receiver = fifo->reader.unit, .side = &fifo->writer};
    reader->input =
        (struct wly_input){.link = fifo->id, .sender = fifo->writer.unit, .side = &fifo->reader};
    *WLY_APPEND(&fifo->writer.unit->waits->outputs) = &writer->output;
    *WLY_APPEND(&fifo->reader.unit->waits->inputs) = &reader->input;
    fifo->writer.circuit.trace = writer;
    fifo->reader.circuit.trace = reader;
    fifo->reader.circuit.plain_cycle = &reader->taken_cycle; /* no unit's: a take records */
    for (enum wly_fifo_event which = 0; which < WLY_FIFO_EVENT_COUNT && !sim->failed; which++) {
        define_fifo_event(fifo, name, which);
    }
    writer->slot_mask = reader->slot_mask = fifo->depth - 1;
    find_gates(writer, WLY_FIFO_REFUSED, WLY_FIFO_VISIBLE);
    find_gates(reader, WLY_FIFO_VISIBLE, WLY_FIFO_EVENT_COUNT);
    return !sim->failed;
}

void wly_fifo_trace_close(struct whylate_fifo *fifo)
{
    fifo->writer.circuit.trace = NULL;
    fifo->reader.circuit.trace = NULL;
}

void wly_trace_put_slow(const struct wly_side_trace *trace, enum wly_fifo_event event,
                        uint64_t cycle, uint64_t transaction, uint64_t second_field)
{
    if (whylate_probe_is_on(&trace->probes[event])) {
        whylate_stream_write_slow(trace->stream, &trace->probes[event], cycle, transaction,
                                  (const uint64_t[]){trace->fifo_id, second_field});
    }
}

WLY_ALWAYS_INLINE void put_one(struct wly_side_trace *trace, enum wly_fifo_event event,
                               uint64_t cycle, uint64_t transaction)
{
    struct wly_pen pen = wly_pen_lift(trace, cycle);
    wly_trace_put(&pen, event, transaction, 0, 1);
    wly_pen_put_down(&pen);
}

__attribute__((noinline)) static void trace_any_edge(const struct whylate_unit *unit)
{
    wly_trace_edge(unit);
}

/* One load reads all the gates. Each is a byte, so a switch meanwhile cannot tear it. */
WLY_ALWAYS_INLINE bool is_all_on(const struct wly_side_trace *trace, bool is_reader)
{
    const uint64_t on = WHYLATE_GATE_ON * (UINT64_MAX / UINT8_MAX);
    _Static_assert(WLY_FIFO_EVENT_COUNT - WLY_FIFO_VISIBLE <= sizeof on, "one word has them all");
    return memcmp(trace->gates, &on,
                  is_reader ? WLY_FIFO_EVENT_COUNT - WLY_FIFO_VISIBLE : WLY_FIFO_VISIBLE) == 0;
}

WLY_ALWAYS_INLINE bool is_usual_read(const struct wly_fifo_side *reader,
                                     const struct wly_side_trace *trace, uint64_t cycle)
{
    const uint32_t written = whylate_fifo_last_stage_(&reader->circuit, cycle);
    return !wly_reader_has_head(reader, cycle) &&
           (written == trace->visible_gray ||
            written == whylate_fifo_gray_of_(&reader->circuit, trace->visible_count + 1));
}

/* The usual edge of a unit that has one FIFO side and nothing else. It makes its checks first, and
 * then calls nothing. */
WLY_ALWAYS_INLINE void trace_only_side(const struct whylate_unit *unit, bool is_reader)
{
    const struct wly_fifo_side *side = unit->sides;
    struct wly_pen pen = wly_pen_lift(side->circuit.trace, unit->cycle);
    if (WLY_UNLIKELY(unit->waits->is_active || !is_all_on(pen.trace, is_reader) ||
                     (uint32_t)pen.fill + MOST_SURE_WORDS > pen.writer->limit_words ||
                     (is_reader && !is_usual_read(side, pen.trace, pen.cycle)))) {
        trace_any_edge(unit);
        return;
    }
    pen.is_sure = true;
    pen.next = pen.block + (uint32_t)pen.fill;
    wly_trace_side(side, is_reader, &pen);
}

static void trace_only_writer(const struct whylate_unit *unit)
{
    trace_only_side(unit, false);
}

static void trace_only_reader(const struct whylate_unit *unit)
{
    trace_only_side(unit, true);
}

wly_edge_tracer *wly_edge_tracer_of(const struct whylate_unit *unit)
{
    const struct wly_fifo_side *side = unit->sides;
    return !side || !side->circuit.trace || unit->waits->is_always_active ? trace_any_edge
           : side->is_reader                                              ? trace_only_reader
                                                                          : trace_only_writer;
}

void whylate_fifo_record_refusal(const struct whylate_fifo_side *writer, uint64_t transaction)
{
    struct wly_side_trace *trace = writer->trace;
    struct wly_waits *waits = trace->output.side->unit->waits;
    waits->is_active = true;
    struct wly_wait *wait = wly_waits_need(waits, transaction);
    const bool is_first = wait->wanted != &trace->output;
    wly_waits_refuse(waits, &trace->output, wait);
    /* One that is still in its port has yet to pass that port's last stage. */
    if (is_first && !(wait->is_head && wait->naming == WLY_NAMED)) {
        wly_waits_cut(waits, wait);
        wait->is_new = false;
        put_one(trace, WLY_FIFO_REFUSED, *writer->cycle, transaction);
    }
}

static void commit_write(struct wly_waits *waits, struct wly_side_trace *trace)
{
    const uint64_t transaction = *trace->output.side->circuit.entry;
    struct wly_wait *wait = wly_waits_need(waits, transaction);
    trace->was_refused = wait->wanted == &trace->output;
    wly_waits_accept(waits, &trace->output, wait);
    wly_waits_forget(waits, transaction);
}

void wly_fifo_trace_commit_waits(const struct wly_fifo_side *side)
{
    struct wly_side_trace *trace = side->circuit.trace;
    if (!trace || !wly_side_acted_at(side, side->unit->cycle)) {
        return;
    }
    if (!side->is_reader) {
        commit_write(side->unit->waits, trace);
    } else if (trace->input.has_head) { /* it has been read at last */
        struct wly_wait *head = &trace->input.head;
        struct wly_undecided *undecided = wly_undecided_of(side->unit->waits, head);
        if (head->reason.cause != WLY_WAIT_IN_FLIGHT && head->reason.on != trace->input.link) {
            wly_waits_cut(side->unit->waits, head);
        }
        if (undecided) {
            wly_undecided_end(undecided, true);
        }
        trace->input.has_head = false;
    }
}

bool wly_fifo_trace_find_head(struct wly_input *input)
{
    const struct wly_fifo_side *reader = input->side;
    const struct whylate_fifo_side *circuit = &reader->circuit;
    const struct wly_side_trace *trace = circuit->trace;
    if (!wly_reader_has_head(reader, reader->unit->cycle)) {
        return false;
    }
    struct wly_wait *head = &input->head;
    *head = (struct wly_wait){.id = *circuit->entry,
                              .naming = WLY_NAMED,
                              .since = circuit->acted_until - 1,
                              .reason = wly_plain_reason(WLY_WAIT_IN_FLIGHT),
                              .input = input,
                              .is_head = true};
    if (circuit->acted_until == WHYLATE_FIFO_OUTPUT_FREE_) {
        head->id = *whylate_fifo_entry_after_(circuit, circuit->entry);
        head->since = trace->visible_cycles[circuit->count & (reader->fifo->depth - 1)];
        input->taken_until = circuit->count ? trace->taken_cycle + 1 : 0;
        input->taken_id = trace->taken_transaction;
        input->taken_has_id = true;
        if (trace->taken_cycle > head->since + 1) {
            head->reason = wly_queued_reason(input);
        }
    }
    input->has_head = true;
    return true;
}

void wly_fifo_trace_put_queued(const struct wly_waits *waits, struct wly_input *input)
{
    const struct whylate_fifo_side *circuit = &input->side->circuit;
    const struct wly_side_trace *trace = circuit->trace;
    uint64_t *entry = circuit->entry;
    for (uint64_t count = circuit->count; count < trace->visible_count; count++) {
        struct wly_wait wait = {
            .naming = WLY_NAMED,
            .since = trace->visible_cycles[count & (input->side->fifo->depth - 1)] + 1,
            .reason = {
                .cause = WLY_WAIT_QUEUED, .on = input->link, .behind = *entry, .has_behind = true}};
        entry = whylate_fifo_entry_after_(circuit, entry);
        wait.id = *entry;
        if (count > circuit->count || circuit->acted_until != WHYLATE_FIFO_OUTPUT_FREE_) {
            wly_waits_put(waits, &wait, waits->unit->cycle, true);
        }
    }
}

WLY_ALWAYS_INLINE enum wly_fifo_event note_take(const struct whylate_fifo_side *reader)
{
    struct wly_side_trace *trace = reader->trace;
    const uint64_t cycle = *reader->cycle;
    trace->taken_cycle = cycle;
    trace->taken_transaction = *reader->entry;
    return cycle == reader->acted_until ? WLY_FIFO_CONSUME_AT_ONCE : WLY_FIFO_CONSUME_LATE;
}

__attribute__((noinline)) static void follow_and_record_take(const struct whylate_fifo_side *reader,
                                                             struct wly_waits *waits)
{
    struct wly_side_trace *trace = reader->trace;
    struct wly_undecided *undecided = wly_waits_take(waits, &trace->input);
    wly_write_after(waits, undecided, &trace->probes[note_take(reader)], *reader->entry,
                    &trace->fifo_id, NULL, 1);
}

void whylate_fifo_record_take(const struct whylate_fifo_side *reader)
{
    struct wly_waits *waits = ((const struct wly_fifo_side *)reader)->unit->waits;
    if (waits->is_active) {
        follow_and_record_take(reader, waits);
    } else {
        put_one(reader->trace, note_take(reader), *reader->cycle, *reader->entry);
    }
}
