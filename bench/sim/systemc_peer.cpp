/*
 * The two-clock model in SystemC: `systemc_peer EDGES clocked|self-timed`. The self-timed model is
 * the faster: its methods trigger themselves and share plain variables, with no signals at all.
 */
#include "peer.h"

#include <cstdlib>
#include <cstring>
#include <systemc>

using namespace sc_core;

struct TwoClocks : sc_module {
    SC_HAS_PROCESS(TwoClocks);

    TwoClocks(const sc_module_name &name, uint64_t edges, sc_clock *write_clock,
              sc_clock *read_clock)
        : sc_module(name), edges_left(edges)
    {
        if (write_clock != nullptr) {
            SC_METHOD(write_edge);
            sensitive << write_clock->posedge_event();
            dont_initialize();
            SC_METHOD(read_edge);
            sensitive << read_clock->posedge_event();
            dont_initialize();
        } else {
            SC_METHOD(timed_write_edge);
            SC_METHOD(timed_read_edge);
        }
    }

    static unsigned gray(uint64_t count)
    {
        const unsigned binary = count % 32;
        return binary ^ (binary >> 1);
    }

    void count_edge()
    {
        if (--edges_left == 0) {
            sc_pause();
        }
    }

    void write_edge()
    {
        if (!full) {
            ram[writes % 16] = writes + 1;
            writes++;
        }
        full = gray(writes) == (read_chain[1] ^ 24);
        read_chain[1] = read_chain[0];
        read_chain[0] = gray(reads);
        count_edge();
    }

    void read_edge()
    {
        if (output_valid) {
            checksum += output;
        }
        output_valid = !empty;
        if (!empty) {
            output = ram[reads++ % 16];
        }
        empty = gray(reads) == write_chain[1];
        write_chain[1] = write_chain[0];
        write_chain[0] = gray(writes);
        count_edge();
    }

    void timed_write_edge()
    {
        write_edge();
        next_trigger(write_step);
    }

    void timed_read_edge()
    {
        if (!phase_passed) {
            phase_passed = true;
            next_trigger(sc_time::from_value(read_phase));
            return;
        }
        read_edge();
        next_trigger(read_step);
    }

    const sc_time write_step = sc_time::from_value(write_period);
    const sc_time read_step = sc_time::from_value(read_period);
    uint64_t edges_left, ram[16] = {}, writes = 0, reads = 0, output = 0, checksum = 0;
    unsigned read_chain[2] = {}, write_chain[2] = {};
    bool full = false, empty = true, output_valid = false, phase_passed = false;
};

static void run(uint64_t edges, sc_clock *write_clock, sc_clock *read_clock)
{
    TwoClocks model("model", edges, write_clock, read_clock);
    const auto start = host_clock::now();
    sc_start();
    report(start, edges, model.checksum);
}

int sc_main(int argc, char **argv)
{
    const uint64_t edges = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 500000;
    if (argc > 2 && std::strcmp(argv[2], "clocked") == 0) {
        sc_clock write_clock("write_clock", sc_time::from_value(write_period));
        sc_clock read_clock("read_clock", sc_time::from_value(read_period), 0.5,
                            sc_time::from_value(read_phase));
        run(edges, &write_clock, &read_clock);
    } else {
        run(edges, nullptr, nullptr);
    }
    return 0;
}
