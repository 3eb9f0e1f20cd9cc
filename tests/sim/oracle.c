#include "oracle.h"

#include "dice.h"

bool oracle_wishes(uint64_t seed, enum oracle_wish wish, uint64_t cycle)
{
    /* Bursts: every 48 cycles the odds change, to anything from never to always. */
    const uint64_t odds = scramble(seed * 3 + wish, cycle / 48) % 7;
    return seed == 0 || scramble(seed * 3 + wish, ~cycle) % 4 < odds;
}

void oracle_reset(struct oracle *oracle, const struct oracle_setup *setup)
{
    *oracle = (struct oracle){.setup = *setup, .empty = true};
}

static uint64_t synchronized(const uint64_t *sampled, uint64_t edge, uint32_t stages)
{
    return edge < stages ? 0 : sampled[edge - stages];
}

static void write_edge(struct oracle *oracle, uint64_t reads_before)
{
    const struct oracle_setup *setup = &oracle->setup;
    const uint64_t edge = oracle->write_edges++;
    oracle->reads_sampled[edge] = reads_before;
    if (!oracle->full && oracle_wishes(setup->seed, WISH_WRITE, edge)) {
        oracle->write_cycle[oracle->writes++] = edge;
    }
    oracle->full =
        oracle->writes - synchronized(oracle->reads_sampled, edge, setup->stages) >= setup->depth;
}

static void read_edge(struct oracle *oracle, uint64_t writes_before)
{
    const struct oracle_setup *setup = &oracle->setup;
    const uint64_t edge = oracle->read_edges++;
    oracle->writes_sampled[edge] = writes_before;
    if (oracle->takes < oracle->reads && oracle_wishes(setup->seed, WISH_TAKE, edge)) {
        oracle->take_cycle[oracle->takes++] = edge;
    }
    if (!oracle->empty && oracle->takes == oracle->reads &&
        oracle_wishes(setup->seed, WISH_READ, edge)) {
        oracle->read_cycle[oracle->reads++] = edge;
    }
    while (oracle->visible < synchronized(oracle->writes_sampled, edge, setup->stages)) {
        oracle->visible_cycle[oracle->visible++] = edge;
    }
    oracle->empty = oracle->reads >= oracle->visible;
}

void oracle_batch(struct oracle *oracle)
{
    /* Both times in picoseconds, multiplied by both frequencies. */
    const struct oracle_setup *setup = &oracle->setup;
    const unsigned __int128 ps_per_second = 1000000000000;
    const unsigned __int128 write_time = ps_per_second * oracle->write_edges * setup->read_hz;
    const unsigned __int128 read_time =
        ps_per_second * oracle->read_edges * setup->write_hz +
        (unsigned __int128)setup->read_phase_ps * setup->write_hz * setup->read_hz;
    const uint64_t writes_before = oracle->writes;
    const uint64_t reads_before = oracle->reads;
    if (write_time <= read_time) {
        write_edge(oracle, reads_before);
    }
    if (read_time <= write_time) {
        read_edge(oracle, writes_before);
    }
}
