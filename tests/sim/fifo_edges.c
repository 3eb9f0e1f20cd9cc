/*
 * Prints from the simulator what fifo_bench.v prints from Verilog. The arguments are that bench's
 * parameters, in their order, and then a directory for a trace if one is wanted.
 */
#include <whylate/sim.h>

#include <stdio.h>
#include <stdlib.h>

#define PS_PER_SECOND 1000000000000

enum parameter {
    WRITE_PERIOD_PS,
    READ_PERIOD_PS,
    READ_PHASE_PS,
    END_PS,
    ADDRESS_BITS,
    STAGES,
    SEED,
    PARAMETER_COUNT
};

struct end {
    struct whylate_fifo *fifo;
    uint32_t dice;
    uint64_t payload;
};

static uint32_t throw_dice(struct end *end)
{
    const uint32_t shown = end->dice;
    end->dice = shown * 1664525 + 1013904223;
    return shown;
}

static void writer_tick(struct whylate_unit *unit, void *state)
{
    struct end *end = state;
    const uint64_t cycle = whylate_unit_cycle(unit);
    const bool wrote = throw_dice(end) >> 29 < (cycle & 128 ? 2 : 7) &&
                       whylate_fifo_write(end->fifo, end->payload, &end->payload);
    end->payload += wrote;
    printf("write %ju full %d wrote %d\n", cycle, whylate_fifo_full(end->fifo), wrote);
}

static void reader_tick(struct whylate_unit *unit, void *state)
{
    struct end *end = state;
    const uint64_t cycle = whylate_unit_cycle(unit);
    const uint32_t dice = throw_dice(end);
    const bool valid = whylate_fifo_output_valid(end->fifo);
    uint64_t taken = 0;
    if (dice >> 29 < (cycle & 128 ? 7 : 3)) {
        whylate_fifo_take(end->fifo, NULL, &taken);
    }
    if ((dice >> 26 & 7) != 0) {
        whylate_fifo_read(end->fifo);
    }
    printf("read %ju empty %d valid %d took %ju\n", cycle, whylate_fifo_empty(end->fifo), valid,
           taken);
}

int main(int argc, char **argv)
{
    uint64_t values[PARAMETER_COUNT];
    if (argc < 1 + PARAMETER_COUNT) {
        return 2;
    }
    for (int i = 0; i < PARAMETER_COUNT; i++) {
        values[i] = strtoull(argv[1 + i], NULL, 10);
    }
    struct whylate_sim *sim = whylate_sim_create();
    struct whylate_domain *write = whylate_sim_add_domain(
        sim, 1, "write", PS_PER_SECOND, values[WRITE_PERIOD_PS], whylate_sim_picoseconds(0));
    struct whylate_domain *read =
        whylate_sim_add_domain(sim, 2, "read", PS_PER_SECOND, values[READ_PERIOD_PS],
                               whylate_sim_picoseconds(values[READ_PHASE_PS]));
    struct whylate_fifo *fifo =
        whylate_sim_add_fifo(sim, 1, "fifo", 1U << values[ADDRESS_BITS], values[STAGES]);
    struct end writer = {fifo, values[SEED], 1};
    struct end reader = {fifo, ~values[SEED], 0};
    whylate_fifo_connect(fifo, whylate_sim_add_unit(sim, write, "writer", writer_tick, &writer),
                         whylate_sim_add_unit(sim, read, "reader", reader_tick, &reader),
                         sizeof(uint64_t));
    if (argv[1 + PARAMETER_COUNT]) {
        whylate_sim_trace(sim, argv[1 + PARAMETER_COUNT], NULL);
    }
    const int status = whylate_sim_run_to_time(sim, whylate_sim_picoseconds(values[END_PS]));
    whylate_sim_destroy(sim);
    return status == WHYLATE_SIM_DONE ? 0 : 1;
}
