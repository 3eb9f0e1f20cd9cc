/* Runs two_clocks.v under Verilator for a number of rising edges. */
#include "Vtwo_clocks.h"
#include "peer.h"

#include <cstdlib>

/*
 * One clock falls in the evaluation in which the other rises, so an extra evaluation is needed
 * only when a clock rises twice in a row. That is the fewest that Verilator allows.
 */
static void rise(Vtwo_clocks &model, CData &clock, CData &other)
{
    if (clock) {
        clock = 0;
        model.eval();
    }
    clock = 1;
    other = 0;
    model.eval();
}

int main(int argc, char **argv)
{
    const uint64_t edges = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 500000;
    VerilatedContext context;
    Vtwo_clocks model(&context);
    model.write_clock = 0;
    model.read_clock = 0;
    model.eval();

    uint64_t next_write = 0;
    uint64_t next_read = read_phase;
    const auto start = host_clock::now();
    for (uint64_t edge = 0; edge < edges; edge++) {
        if (next_write < next_read) {
            rise(model, model.write_clock, model.read_clock);
            next_write += write_period;
        } else {
            rise(model, model.read_clock, model.write_clock);
            next_read += read_period;
        }
    }
    report(start, edges, model.checksum);
    return 0;
}
