/*
 * A SystemC model that records its transactions: a core, and a memory that refreshes once.
 *
 *     c++ memory.cpp -lsystemc $(pkg-config --cflags --libs whylate-read whylate)
 *     ./a.out && whylate explain run
 */
#include <systemc>

#include <whylate/collect.h>
#include <whylate/stream.h>

using namespace sc_core;

static whylate_recorder *recorder;

/* SystemC's processes take turns on one thread, so each module can write a stream of its own. Its
 * clock ticks once in each picosecond, which is SystemC's default resolution. */
struct Trace {
    explicit Trace(const char *role)
    {
        static const whylate_exact_clock clock = {"tick", 0, 1, 1000000000000, 0, 1};
        const whylate_stream_options options = {role, &clock, 0, WHYLATE_FULL_WAIT};
        stream = whylate_stream_open(recorder, &options);
        sc_assert(stream);
    }

    void record(const whylate_probe &probe, uint64_t id) const
    {
        whylate_stream_write(stream, &probe, sc_time_stamp().value(), id, nullptr, 0);
    }

    whylate_stream *stream;
};

/* `cause` names what fills the time before it. `phase` orders the records of one instant. */
static whylate_probe define(whylate_kind kind, const char *name, const char *cause, uint32_t phase)
{
    whylate_event event = {};
    event.kind = kind;
    event.name = name;
    event.cause = cause;
    event.phase = phase;
    whylate_probe probe;
    whylate_probe_define(recorder, &probe, &event);
    return probe;
}

SC_MODULE(Machine)
{
    sc_fifo<uint64_t> requests{"requests", 64};
    Trace core_trace{"core"}, memory_trace{"memory"};
    whylate_probe issue = define(WHYLATE_KIND_STAGE, "issue", nullptr, 0);
    whylate_probe begin = define(WHYLATE_KIND_STAGE, "begin", "queued", 1);
    whylate_probe refreshed = define(WHYLATE_KIND_CAUSE, "refreshed", "refresh", 1);
    whylate_probe done = define(WHYLATE_KIND_STAGE, "done", "access", 1);

    SC_CTOR(Machine)
    {
        SC_THREAD(core);
        SC_THREAD(memory);
    }

    void core()
    {
        for (uint64_t id = 1; id <= 100; id++) {
            core_trace.record(issue, id);
            requests.write(id);
            wait(50, SC_NS);
        }
    }

    void memory()
    {
        for (;;) {
            const uint64_t id = requests.read();
            memory_trace.record(begin, id);
            if (id == 60) {
                wait(350, SC_NS);
                memory_trace.record(refreshed, id);
            }
            wait(12500, SC_PS);
            memory_trace.record(done, id);
        }
    }
};

int sc_main(int, char *[])
{
    whylate_error error;
    whylate_collect_options options = {};
    options.without_switches = true;
    whylate_collector *collector = whylate_collector_start("run", &options, &error);
    if (!collector) {
        SC_REPORT_FATAL("trace", error.message);
    }
    recorder = whylate_recorder_open("run");
    sc_assert(recorder);
    Machine machine("machine");
    sc_start();
    const int closed = whylate_recorder_close(recorder);
    if (whylate_collector_stop(collector, &error) != 0) {
        SC_REPORT_FATAL("trace", error.message);
    }
    return closed != 0;
}
