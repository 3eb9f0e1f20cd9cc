/* Opening and closing a simulation's recording. */
#include "sim/trace.h"

#include <whylate/collect.h>

#include "sim/fifo_trace.h"
#include "sim/links.h"
#include "sim/outputs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* Unless told otherwise, the units share this much, within bounds for each. */
#define ALL_RINGS_BYTES ((size_t)32 << 20)
#define LARGEST_RING_BYTES ((size_t)4 << 20)
#define SMALLEST_RING_BYTES ((size_t)64 << 10)

struct wly_trace {
    struct whylate_recorder *recorder;
    struct whylate_collector *collector; /* NULL if the recorder is the caller's */
    struct whylate_sim_trace_options options;
    struct wly_outputs outputs;
};

static bool can_begin(struct whylate_sim *sim, const char *call)
{
    if (!wly_sim_is_open(sim, call)) {
        return false;
    }
    if (sim->trace || sim->events.count > 0) {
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
    if (options && (options->text || options->perfetto)) {
        return wly_sim_fail(sim,
                            "%s: text and perfetto are for whylate_sim_trace(); add "
                            "whylate_export_consumer() to your own pass",
                            __func__);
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
    struct wly_trace *trace = sim->trace;
    return wly_outputs_start(&trace->outputs, capture_directory, &trace->options, &error) == 0 ||
           wly_sim_fail(sim, "%s", error.message);
}

struct whylate_recorder *wly_trace_recorder(const struct whylate_sim *sim)
{
    return sim->trace ? sim->trace->recorder : NULL;
}

bool wly_trace_define(struct whylate_sim *sim, struct whylate_probe *probe,
                      const struct whylate_event *event)
{
    const int result = whylate_probe_define(wly_trace_recorder(sim), probe, event);
    if (result == -ENOSPC) {
        return wly_sim_fail(sim,
                            "event %s: the trace is out of room for definitions; move what varies "
                            "from the names of the model's events into their fields",
                            event->name);
    }
    return result == 0 || wly_sim_fail(sim, "event %s: cannot define it: %s",
                                       event->name ? event->name : "(no name)", strerror(-result));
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
        if (trace) {
            trace->stream = unit->stream;
        }
    }
    return unit->stream ||
           wly_sim_fail(sim, "unit %s: no ring for its trace: %s; try smaller rings", unit->path,
                        strerror(errno));
}

static size_t ring_bytes_of(const struct whylate_sim *sim)
{
    if (sim->trace->options.ring_bytes != 0) {
        return sim->trace->options.ring_bytes;
    }
    /* That is the remedy which a lossy trace's summary gives. The probe library reads it. */
    const char *asked = secure_getenv("WHYLATE_RING_SIZE");
    if (asked && *asked) {
        return 0;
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
    bool ok = wly_links_open(sim);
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
    wly_links_close(sim);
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
    struct wly_trace trace = *sim->trace;
    free(sim->trace);
    sim->trace = NULL;
    if (trace.collector) {
        struct whylate_error error;
        const int closed = whylate_recorder_close(trace.recorder);
        const bool is_collected = whylate_collector_stop(trace.collector, &error) == 0;
        if (!is_collected && trace.outputs.pass) {
            whylate_pass_stop(trace.outputs.pass); /* the capture may never end */
        }
        if (wly_outputs_finish(&trace.outputs, is_collected ? &error : NULL) < 0 || !is_collected) {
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
