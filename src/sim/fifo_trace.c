/* The definitions of a FIFO's events, and what is not recorded inline. */
#include "sim/fifo_trace.h"

#include "sim/trace.h"

#include <stdio.h>

#define PHASE_EVALUATE 0
#define PHASE_COMMIT 1

/* A unit may discard what is refused, so the oldest refusals have to be forgotten in the end. */
#define KEPT_REFUSALS 4096

static const struct whylate_field stage_fields[] = {
    {.name = "fifo_id", .type = WHYLATE_TYPE_U64},
    {.name = "behind", .type = WHYLATE_TYPE_U64, .description = "the transaction ahead of it"},
};

static const struct whylate_field flag_fields[] = {
    {.name = "fifo_id", .type = WHYLATE_TYPE_U64},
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
    [WLY_FIFO_REFUSED] = {"refused", PHASE_EVALUATE, "running", "its first write was refused"},
    [WLY_FIFO_WRITE] = {"write", PHASE_COMMIT, "running", WRITTEN},
    [WLY_FIFO_WRITE_AFTER_REFUSAL] = {"write", PHASE_COMMIT, "backpressure", WRITTEN},
    [WLY_FIFO_FULL] = {"full", PHASE_COMMIT, NULL, "the full flag changed"},
    [WLY_FIFO_VISIBLE] = {"visible", PHASE_COMMIT, "synchronizer", "the reader can see it"},
    [WLY_FIFO_READ_AT_ONCE] = {"read", PHASE_COMMIT, "running", READ},
    [WLY_FIFO_READ_QUEUED] = {"read", PHASE_COMMIT, "queued", READ},
    [WLY_FIFO_READ_LATE] = {"read", PHASE_COMMIT, "backpressure", READ},
    [WLY_FIFO_OUTPUT] = {"output", PHASE_COMMIT, "running", "it is in the output register"},
    [WLY_FIFO_CONSUME_AT_ONCE] = {"consume", PHASE_EVALUATE, "running", TAKEN},
    [WLY_FIFO_CONSUME_LATE] = {"consume", PHASE_EVALUATE, "backpressure", TAKEN},
    [WLY_FIFO_EMPTY] = {"empty", PHASE_COMMIT, NULL, "the empty flag changed"},
};

/* The name starts with the FIFO's, so that a journey through several has distinct stages. */
static void define_fifo_event(const struct whylate_fifo *fifo, enum wly_fifo_event which,
                              struct wly_side_trace *trace)
{
    char name[2 * WLY_SIM_NAME_BYTES];
    snprintf(name, sizeof name, "%s.%s", fifo->name, fifo_events[which].name);
    const bool is_flag = which == WLY_FIFO_FULL || which == WLY_FIFO_EMPTY;
    const bool is_entrance = which < WLY_FIFO_FULL;
    const struct whylate_event event = {
        .name = name,
        .kind = is_flag ? WHYLATE_KIND_NOTE : WHYLATE_KIND_STAGE,
        .fields = is_flag ? flag_fields : stage_fields,
        .field_count = is_flag || which == WLY_FIFO_READ_QUEUED ? 2 : 1,
        .description = fifo_events[which].description,
        .cause = fifo_events[which].cause,
        .place = is_entrance ? WHYLATE_PLACE_MAY_BEGIN : WHYLATE_PLACE_INFERRED,
        .phase = fifo_events[which].phase,
    };
    wly_trace_define(fifo->sim, &trace->probes[which], &event);
}

bool whylate_fifo_leave_untraced(struct whylate_fifo *fifo)
{
    if (!fifo || !wly_sim_is_open(fifo->sim, __func__)) {
        return false;
    }
    fifo->is_left_untraced = true;
    return true;
}

bool wly_fifo_trace_open(struct whylate_fifo *fifo)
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
    fifo->writer.circuit.trace = writer;
    fifo->reader.circuit.trace = reader;
    for (enum wly_fifo_event which = 0; which < WLY_FIFO_EVENT_COUNT && !sim->failed; which++) {
        define_fifo_event(fifo, which, which < WLY_FIFO_VISIBLE ? writer : reader);
    }
    return !sim->failed;
}

void wly_fifo_trace_close(struct whylate_fifo *fifo)
{
    struct wly_side_trace *writer = fifo->writer.circuit.trace;
    if (writer) {
        wly_map_free(&writer->refused);
        wly_map_free(&writer->refused_earlier);
    }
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

static bool was_refused(const struct wly_side_trace *trace, uint64_t transaction)
{
    return wly_map_get(&trace->refused, transaction, 0) ||
           wly_map_get(&trace->refused_earlier, transaction, 0);
}

bool wly_trace_forget_refusal(struct wly_side_trace *trace, uint64_t transaction)
{
    if (!was_refused(trace, transaction)) {
        return false;
    }
    const bool is_recent = wly_map_get(&trace->refused, transaction, 0);
    wly_map_remove(is_recent ? &trace->refused : &trace->refused_earlier, transaction, 0);
    trace->refused_count--;
    return true;
}

void whylate_fifo_record_refusal(const struct whylate_fifo_side *writer, uint64_t transaction)
{
    struct wly_side_trace *trace = writer->trace;
    if (was_refused(trace, transaction)) {
        return;
    }
    if (trace->refused.count == KEPT_REFUSALS) {
        trace->refused_count -= trace->refused_earlier.count;
        wly_map_free(&trace->refused_earlier);
        trace->refused_earlier = trace->refused;
        trace->refused = (struct wly_map){0};
    }
    wly_map_put(&trace->refused, transaction, 0, true);
    trace->refused_count++;
    wly_trace_put(trace, WLY_FIFO_REFUSED, *writer->cycle, transaction, 0, 1);
}

void whylate_fifo_record_take(const struct whylate_fifo_side *reader)
{
    struct wly_side_trace *trace = reader->trace;
    const uint64_t cycle = *reader->cycle;
    trace->taken_cycle = cycle;
    trace->taken_transaction = *reader->entry;
    if (cycle == reader->acted_until) {
        wly_trace_put(trace, WLY_FIFO_CONSUME_AT_ONCE, cycle, trace->taken_transaction, 0, 1);
    } else {
        wly_trace_put(trace, WLY_FIFO_CONSUME_LATE, cycle, trace->taken_transaction, 0, 1);
    }
}
