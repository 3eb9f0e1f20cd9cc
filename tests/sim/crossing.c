#include "crossing.h"

#include "check.h"

static struct packet packet_number(uint64_t number)
{
    const uint32_t n = (uint32_t)number;
    return (struct packet){{n, ~n, n * 3, n * 5, n * 7}};
}

static void writer_tick(struct whylate_unit *unit, void *state)
{
    struct crossing *crossing = state;
    const uint64_t cycle = whylate_unit_cycle(unit);
    const struct packet packet = packet_number(crossing->writes);
    crossing->writer_ticks++;
    if (crossing->writes < crossing->write_limit &&
        oracle_wishes(crossing->seed, WISH_WRITE, cycle) &&
        whylate_fifo_write(crossing->fifo, crossing->writes + 1, &packet)) {
        crossing->write_cycle[crossing->writes++] = cycle;
    }
    if (crossing->sleepy && whylate_fifo_full(crossing->fifo)) {
        whylate_unit_sleep_until(unit, WHYLATE_SIM_FOREVER);
    }
}

static void reader_tick(struct whylate_unit *unit, void *state)
{
    struct crossing *crossing = state;
    const uint64_t cycle = whylate_unit_cycle(unit);
    uint64_t transaction;
    struct packet packet;
    crossing->reader_ticks++;
    if (oracle_wishes(crossing->seed, WISH_TAKE, cycle) &&
        whylate_fifo_take(crossing->fifo, &transaction, &packet)) {
        const struct packet expected = packet_number(crossing->takes);
        crossing->take_cycle[crossing->takes++] = cycle;
        crossing->damaged +=
            transaction != crossing->takes || memcmp(&packet, &expected, sizeof packet) != 0;
    }
    const bool has_read =
        oracle_wishes(crossing->seed, WISH_READ, cycle) && whylate_fifo_read(crossing->fifo);
    const bool is_idle =
        whylate_fifo_empty(crossing->fifo) && !whylate_fifo_output_valid(crossing->fifo);
    if (crossing->sleepy && (has_read || is_idle)) {
        whylate_unit_sleep_until(unit, WHYLATE_SIM_FOREVER);
    }
}

void crossing_build(struct crossing *crossing, const struct oracle_setup *setup)
{
    struct whylate_sim *sim = whylate_sim_create();
    *crossing = (struct crossing){.sim = sim, .seed = setup->seed, .write_limit = UINT64_MAX};
    crossing->write_domain = add_domain(sim, 1, setup->write_hz, 0);
    crossing->read_domain = add_domain(sim, 2, setup->read_hz, setup->read_phase_ps);
    crossing->writer =
        whylate_sim_add_unit(sim, crossing->write_domain, "writer", writer_tick, crossing);
    crossing->reader =
        whylate_sim_add_unit(sim, crossing->read_domain, "reader", reader_tick, crossing);
    crossing->fifo = whylate_sim_add_fifo(sim, 17, "fifo", setup->depth, setup->stages);
    assert_true(whylate_fifo_connect(crossing->fifo, crossing->writer, crossing->reader,
                                     sizeof(struct packet)));
    whylate_sim_set(sim, WHYLATE_SIM_WORKERS, 1);
}
