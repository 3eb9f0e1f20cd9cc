/*
 * The C side of the DPI calls in divider.sv. It suits any design, and any simulator with DPI.
 *
 *     verilator --binary divider.sv trace.cpp -CFLAGS "$(pkg-config --cflags whylate-read)" \
 *         -LDFLAGS "$(pkg-config --libs whylate-read whylate)"
 *     obj_dir/Vdivider && whylate explain run
 */
#include <cstdio>
#include <cstdlib>
#include <deque>

#include <whylate/collect.h>
#include <whylate/stream.h>

static whylate_collector *collector;
static whylate_recorder *recorder;
static std::deque<whylate_probe> probes;

static void require(bool is_well, const char *message)
{
    if (!is_well) {
        std::fprintf(stderr, "trace: %s\n", message);
        std::exit(1);
    }
}

extern "C" void trace_open(const char *directory)
{
    whylate_error error;
    whylate_collect_options options = {};
    options.without_switches = true;
    collector = whylate_collector_start(directory, &options, &error);
    require(collector, error.message);
    recorder = whylate_recorder_open(directory);
    require(recorder, "cannot open the recorder");
}

/* A stream counts the edges of its clock, so its times are exact. */
extern "C" void *trace_unit(const char *role, const char *clock_name, long long period_ps)
{
    const whylate_exact_clock clock = {clock_name, 0, uint64_t(period_ps), 1000000000000, 0, 1};
    const whylate_stream_options options = {role, &clock, 0, WHYLATE_FULL_WAIT};
    whylate_stream *stream = whylate_stream_open(recorder, &options);
    require(stream, "cannot open a stream");
    return stream;
}

/* `cause` names what fills the time before the stage. */
extern "C" void *trace_stage(const char *name, const char *cause)
{
    whylate_event event = {};
    event.name = name;
    event.cause = cause;
    probes.emplace_back();
    require(whylate_probe_define(recorder, &probes.back(), &event) == 0, "cannot define a stage");
    return &probes.back();
}

extern "C" void trace_record(void *unit, void *stage, long long cycle, long long id)
{
    whylate_stream_write(static_cast<whylate_stream *>(unit), static_cast<whylate_probe *>(stage),
                         uint64_t(cycle), uint64_t(id), nullptr, 0);
}

extern "C" void trace_close()
{
    whylate_error error;
    const bool is_closed = whylate_recorder_close(recorder) == 0;
    require(whylate_collector_stop(collector, &error) == 0, error.message);
    require(is_closed, "cannot finish the trace");
}
