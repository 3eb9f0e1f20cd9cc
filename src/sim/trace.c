/* Opening and closing a simulation's recording, and its event definitions. */
#include "sim/trace.h"

#include <whylate/collect.h>
#include <whylate/counter.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define PHASE_EVALUATE 0
#define PHASE_COMMIT 1

/* Unless told otherwise, the units share this much, within bounds for each. */
#define ALL_RINGS_BYTES ((size_t)32 << 20)
#define LARGEST_RING_BYTES ((size_t)4 << 20)
#define SMALLEST_RING_BYTES ((size_t)64 << 10)

struct wly_trace {
    struct whylate_recorder *recorder;
    struct whylate_collector *collector; /* NULL if the recorder is the caller's */
    struct whylate_sim_trace_options options;
};

struct whylate_sim_event {
    struct whylate_probe probe;
    unsigned field_count;
    bool may_be_counted;
};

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

static bool can_begin(struct whylate_sim *sim, const char *call)
{
    if (!wly_sim_is_open(sim, call)) {
        return false;
    }
    if (sim->trace || sim->has_events) {
        return wly_sim_fail(sim, "%s: call it once, before whylate_sim_add_event()", call);
    }
    return true;
}

static void begin(struct whylate_sim *sim, struct whylate_recorder *recorder,
                  struct whylate_collector *collector,
                  const struct whylate_sim_trace_options *options)
{
    sim->trace = wly_allocate(1, sizeof *sim->trace);
    sim->trace->recorder = recorder;
    sim->trace->collector = collector;
    if (options) {
        sim->trace->options = *options;
    }
}

bool whylate_sim_trace_into(struct whylate_sim *sim, struct whylate_recorder *recorder,
                            const struct whylate_sim_trace_options *options)
{
    if (!can_begin(sim, __func__)) {
        return false;
    }
    if (!recorder) {
        return wly_sim_fail_on_null(sim, __func__, "recorder");
    }
    begin(sim, recorder, NULL, options);
    return true;
}

bool whylate_sim_trace(struct whylate_sim *sim, const char *capture_directory,
                       const struct whylate_sim_trace_options *options)
{
    if (!can_begin(sim, __func__)) {
        return false;
    }
    struct whylate_error error;
    const struct whylate_collect_options collect = {.replace = options && options->replace,
                                                    .without_switches = true};
    struct whylate_collector *collector =
        whylate_collector_start(capture_directory, &collect, &error);
    if (!collector) {
        return wly_sim_fail(sim, "%s", error.message);
    }
    struct whylate_recorder *recorder = whylate_recorder_open(capture_directory);
    if (!recorder) {
        wly_sim_fail(sim, "%s: cannot record there: %s", capture_directory, strerror(errno));
        whylate_collector_stop(collector, NULL);
        return false;
    }
    begin(sim, recorder, collector, options);
    return true;
}

static bool define(struct whylate_sim *sim, struct whylate_probe *probe,
                   const struct whylate_event *event)
{
    const int result = whylate_probe_define(sim->trace ? sim->trace->recorder : NULL, probe, event);
    if (result == -ENOSPC) {
        return wly_sim_fail(sim,
                            "event %s: the trace is out of room for definitions, of which about "
                            "800 FIFOs take all; trace a smaller model",
                            event->name);
    }
    return result == 0 || wly_sim_fail(sim, "event %s: cannot define it: %s",
                                       event->name ? event->name : "(no name)", strerror(-result));
}

struct whylate_sim_event *whylate_sim_add_event(struct whylate_sim *sim,
                                                const struct whylate_event *event)
{
    if (!wly_sim_is_open(sim, __func__)) {
        return NULL;
    }
    struct whylate_sim_event *added = wly_sim_allocate(sim, sizeof *added);
    if (!added || !define(sim, &added->probe, event)) {
        return NULL;
    }
    added->field_count = event->field_count;
    sim->has_events = true;
    return added;
}

void whylate_unit_record(struct whylate_unit *unit, const struct whylate_sim_event *event,
                         uint64_t transaction, const uint64_t *values)
{
    if (WLY_UNLIKELY(!wly_unit_is_ticking(unit))) {
        wly_sim_fail(unit->sim, "%s: only the tick of unit %s may do this", __func__, unit->path);
    } else if (unit->stream) {
        whylate_stream_write(unit->stream, &event->probe, unit->cycle, transaction, values,
                             event->field_count);
    } else if (event->may_be_counted) {
        whylate_count(&event->probe, unit->cycle, transaction, values);
    }
}

struct whylate_probe *whylate_sim_event_probe(struct whylate_sim_event *event)
{
    if (!event) {
        return NULL;
    }
    event->may_be_counted = true;
    return &event->probe;
}

bool whylate_unit_is_traced(const struct whylate_unit *unit)
{
    return unit->sim->trace != NULL;
}

static bool open_stream(struct whylate_sim *sim, struct whylate_unit *unit, size_t ring_bytes)
{
    const struct whylate_domain *domain = unit->domain;
    const struct whylate_sim_clock *edges = &domain->clock;
    const struct whylate_sim_time period = whylate_sim_seconds(edges->period, edges->denominator);
    const struct whylate_sim_time phase = whylate_sim_seconds(edges->phase, edges->denominator);
    const struct whylate_exact_clock clock = {
        .name = domain->name,
        .id = domain->id,
        .period_num = period.numerator,
        .period_den = period.denominator,
        .phase_num = phase.numerator,
        .phase_den = phase.denominator,
    };
    const struct whylate_stream_options options = {
        .role = unit->path,
        .clock = &clock,
        .ring_bytes = ring_bytes,
        .when_full = sim->trace->options.lossy ? WHYLATE_FULL_DROP : WHYLATE_FULL_WAIT,
    };
    unit->stream = whylate_stream_open(sim->trace->recorder, &options);
    for (struct wly_fifo_side *side = unit->sides; side; side = side->next_in_unit) {
        struct wly_side_trace *trace = side->circuit.trace;
        trace->stream = unit->stream;
    }
    return unit->stream ||
           wly_sim_fail(sim, "unit %s: no ring of %zu bytes for its trace: %s; try smaller rings",
                        unit->path, ring_bytes, strerror(errno));
}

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
    define(fifo->sim, &trace->probes[which], &event);
}

static bool trace_fifo(struct whylate_sim *sim, struct whylate_fifo *fifo)
{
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

static size_t ring_bytes_of(const struct whylate_sim *sim)
{
    if (sim->trace->options.ring_bytes != 0) {
        return sim->trace->options.ring_bytes;
    }
    size_t bytes = LARGEST_RING_BYTES;
    while (bytes > SMALLEST_RING_BYTES && bytes * sim->units.count > ALL_RINGS_BYTES) {
        bytes /= 2;
    }
    return bytes;
}

bool wly_trace_start(struct whylate_sim *sim)
{
    if (!sim->trace) {
        return true;
    }
    const size_t ring_bytes = ring_bytes_of(sim);
    bool ok = true;
    for (size_t i = 0; ok && i < sim->fifos.count; i++) {
        ok = trace_fifo(sim, sim->fifos.items[i]);
    }
    for (size_t i = 0; ok && i < sim->units.count; i++) {
        ok = open_stream(sim, sim->units.items[i], ring_bytes);
    }
    whylate_recorder_set(sim->trace->recorder, "sim.lossless",
                         sim->trace->options.lossy ? "false" : "true");
    return ok;
}

void wly_trace_advance_all(struct whylate_sim *sim)
{
    for (size_t i = 0; sim->trace && i < sim->units.count; i++) {
        whylate_stream_advance(sim->units.items[i]->stream, sim->units.items[i]->cycle);
    }
}

uint64_t wly_trace_waited_ns(const struct whylate_sim *sim)
{
    uint64_t waited_ns = 0;
    for (size_t i = 0; sim->trace && i < sim->units.count; i++) {
        waited_ns += whylate_stream_counts(sim->units.items[i]->stream).waited_ns;
    }
    return waited_ns;
}

void wly_trace_put_slow(const struct wly_side_trace *trace, enum wly_fifo_event event,
                        uint64_t cycle, uint64_t transaction, uint64_t second_field)
{
    if (whylate_probe_is_on(&trace->probes[event])) {
        whylate_stream_write_slow(trace->stream, &trace->probes[event], cycle, transaction,
                                  (const uint64_t[]){trace->fifo_id, second_field});
    }
}

static size_t find_refusal(const struct wly_side_trace *trace, uint64_t transaction)
{
    size_t index = 0;
    while (index < trace->refused_count && trace->refused[index] != transaction) {
        index++;
    }
    return index;
}

bool wly_trace_forget_refusal(struct wly_side_trace *trace, uint64_t transaction)
{
    const size_t index = find_refusal(trace, transaction);
    if (index == trace->refused_count) {
        return false;
    }
    trace->refused_count--;
    for (size_t i = index; i < trace->refused_count; i++) {
        trace->refused[i] = trace->refused[i + 1];
    }
    return true;
}

void whylate_fifo_record_refusal(const struct whylate_fifo_side *writer, uint64_t transaction)
{
    struct wly_side_trace *trace = writer->trace;
    if (find_refusal(trace, transaction) == trace->refused_count) {
        if (trace->refused_count == WLY_COUNT_OF(trace->refused)) {
            wly_trace_forget_refusal(trace, trace->refused[0]);
        }
        trace->refused[trace->refused_count++] = transaction;
        wly_trace_put(trace, WLY_FIFO_REFUSED, *writer->cycle, transaction, 0, 1);
    }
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

static void set_count(struct whylate_recorder *recorder, const char *key, uint64_t count)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, count);
    whylate_recorder_set(recorder, key, text);
}

/* Returns the number of records dropped. */
static uint64_t close_streams(struct whylate_sim *sim)
{
    struct whylate_stream_counts total = {0};
    for (size_t i = 0; i < sim->fifos.count; i++) {
        sim->fifos.items[i]->writer.circuit.trace = NULL;
        sim->fifos.items[i]->reader.circuit.trace = NULL;
    }
    for (size_t i = 0; i < sim->units.count; i++) {
        struct whylate_unit *unit = sim->units.items[i];
        if (unit->stream) {
            const struct whylate_stream_counts counts = whylate_stream_counts(unit->stream);
            total.dropped += counts.dropped;
            total.waits += counts.waits;
            total.waited_ns += counts.waited_ns;
        }
    }
    /* Before the last stream ends, so that a live reader sees them. */
    set_count(sim->trace->recorder, "sim.producer_stalls", total.waits);
    set_count(sim->trace->recorder, "sim.producer_stall_ns", total.waited_ns);
    for (size_t i = 0; i < sim->units.count; i++) {
        if (sim->units.items[i]->stream) {
            whylate_stream_close(sim->units.items[i]->stream);
            sim->units.items[i]->stream = NULL;
        }
    }
    return total.dropped;
}

bool whylate_sim_close_trace(struct whylate_sim *sim)
{
    if (!sim->trace) {
        return true;
    }
    if (sim->running) {
        return wly_sim_refuse(sim, "%s: call it between runs", __func__);
    }
    const uint64_t dropped = close_streams(sim);
    const struct wly_trace trace = *sim->trace;
    free(sim->trace);
    sim->trace = NULL;
    if (trace.collector) {
        struct whylate_error error;
        const int closed = whylate_recorder_close(trace.recorder);
        if (whylate_collector_stop(trace.collector, &error) != 0) {
            return wly_sim_refuse(sim, "%s", error.message);
        }
        if (closed != 0) {
            return wly_sim_refuse(sim, "cannot finish the trace: %s", strerror(-closed));
        }
    }
    if (dropped > 0 && !trace.options.lossy) {
        return wly_sim_refuse(sim,
                              "the lossless trace lost %" PRIu64 " records, because its collector "
                              "or live reader was gone; the simulation's results are unaffected",
                              dropped);
    }
    return true;
}
