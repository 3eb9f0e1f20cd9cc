/* The FIFO circuit against two timelines worked out on paper, and against the oracle. */
#include "check.h"
#include "crossing.h"
#include "dice.h"

static struct oracle oracle;
static struct crossing crossing;

static const struct oracle_setup clock_pairs[] = {
    {.write_hz = GHZ, .read_hz = GHZ},
    {.write_hz = GHZ, .read_hz = GHZ, .read_phase_ps = 500},
    {.write_hz = GHZ, .read_hz = GHZ, .read_phase_ps = 40000},
    {.write_hz = 4 * GHZ, .read_hz = 250 * MHZ},
    {.write_hz = 250 * MHZ, .read_hz = 4 * GHZ, .read_phase_ps = 1},
    {.write_hz = 3 * GHZ, .read_hz = 2 * GHZ},
    {.write_hz = 2 * GHZ, .read_hz = 3 * GHZ},
    {.write_hz = 500 * MHZ, .read_hz = 300 * MHZ},
    {.write_hz = 300 * MHZ, .read_hz = 500 * MHZ, .read_phase_ps = 250},
    {.write_hz = 1000 * MHZ, .read_hz = 1001 * MHZ},
    {.write_hz = 1001 * MHZ, .read_hz = 1000 * MHZ},
    {.write_hz = 914 * MHZ, .read_hz = 1326 * MHZ, .read_phase_ps = 137},
    {.write_hz = 1326 * MHZ, .read_hz = 914 * MHZ, .read_phase_ps = 137},
};

static struct whylate_fifo_diagnostics diagnose(void)
{
    struct whylate_fifo_diagnostics state;
    assert_true(whylate_fifo_diagnose(crossing.fifo, &state));
    return state;
}

static void one_packet_follows_the_first_timeline(void **unused)
{
    (void)unused;
    static const struct {
        uint32_t chain[2];
        bool empty, output_valid;
        uint64_t takes;
    } after_edge[] = {
        {{0, 0}, true, false, 0},  {{1, 0}, true, false, 0}, {{1, 1}, true, false, 0},
        {{1, 1}, false, false, 0}, {{1, 1}, true, true, 0},  {{1, 1}, true, false, 1},
    };
    crossing_build(&crossing, &(struct oracle_setup){GHZ, GHZ, 0, 8, 2, 0});
    crossing.write_limit = 1;
    for (size_t edge = 0; edge < COUNT_OF(after_edge); edge++) {
        run_batches(crossing.sim, 1);
        const struct whylate_fifo_diagnostics state = diagnose();
        assert_memory_equal(state.write_gray_chain, after_edge[edge].chain,
                            sizeof after_edge[edge].chain);
        assert_int_equal(state.empty, after_edge[edge].empty);
        assert_int_equal(state.output_valid, after_edge[edge].output_valid);
        assert_int_equal(crossing.takes, after_edge[edge].takes);
    }
    whylate_sim_destroy(crossing.sim);
}

static void credit_returns_as_in_the_second_timeline(void **unused)
{
    (void)unused;
    crossing_build(&crossing, &(struct oracle_setup){GHZ, GHZ, 0, 2, 2, 0});
    for (uint64_t edge = 0; edge <= 7; edge++) {
        run_batches(crossing.sim, 1);
        assert_int_equal(diagnose().full, edge >= 1 && edge < 7);
        assert_int_equal(diagnose().reads > 0, edge >= 4);
    }
    run_batches(crossing.sim, 1);
    assert_int_equal(crossing.writes, 3);
    assert_int_equal(crossing.write_cycle[2], 8);
    whylate_sim_destroy(crossing.sim);
}

static uint32_t gray_of(uint64_t count, uint32_t depth)
{
    const uint32_t pointer = count % (2 * depth);
    return pointer ^ (pointer / 2);
}

static bool chain_agrees(const uint32_t *chain, const uint64_t *sampled, uint64_t edges)
{
    bool agrees = true;
    for (uint32_t stage = 0; stage < oracle.setup.stages; stage++) {
        const uint64_t count = stage < edges ? sampled[edges - 1 - stage] : 0;
        agrees &= chain[stage] == gray_of(count, oracle.setup.depth);
    }
    return agrees;
}

static void assert_agreement(void)
{
    const struct whylate_fifo_diagnostics state = diagnose();
    const struct oracle_setup *setup = &oracle.setup;
    if (whylate_domain_cycles(crossing.write_domain) != oracle.write_edges ||
        whylate_domain_cycles(crossing.read_domain) != oracle.read_edges ||
        state.writes != oracle.writes || state.reads != oracle.reads ||
        state.takes != oracle.takes || state.full != oracle.full || state.empty != oracle.empty ||
        state.write_gray != gray_of(oracle.writes, setup->depth) ||
        state.read_gray != gray_of(oracle.reads, setup->depth) ||
        !chain_agrees(state.write_gray_chain, oracle.writes_sampled, oracle.read_edges) ||
        !chain_agrees(state.read_gray_chain, oracle.reads_sampled, oracle.write_edges)) {
        fail_msg(
            "%ju Hz to %ju Hz + %ju ps, depth %u, %u stages, seed %ju: differs after batch %ju",
            setup->write_hz, setup->read_hz, setup->read_phase_ps, setup->depth, setup->stages,
            setup->seed, whylate_sim_batches(crossing.sim));
    }
}

static void run_both(uint64_t batches)
{
    run_batches(crossing.sim, batches);
    for (uint64_t i = 0; i < batches; i++) {
        oracle_batch(&oracle);
    }
    assert_agreement();
}

static void finish_both(void)
{
    assert_int_equal(crossing.damaged, 0);
    assert_memory_equal(crossing.write_cycle, oracle.write_cycle, sizeof oracle.write_cycle);
    assert_memory_equal(crossing.take_cycle, oracle.take_cycle, sizeof oracle.take_cycle);
    whylate_sim_destroy(crossing.sim);
}

static void for_every_shape(void (*compare)(const struct oracle_setup *), uint64_t seeds)
{
    static const uint32_t depths[] = {2, 4, 16, 64};
    static const uint32_t stages[] = {2, 3, 5, 64};
    for (size_t i = 0; i < COUNT_OF(clock_pairs) * COUNT_OF(depths) * COUNT_OF(stages); i++) {
        struct oracle_setup setup = clock_pairs[i / COUNT_OF(depths) / COUNT_OF(stages)];
        setup.depth = depths[i / COUNT_OF(stages) % COUNT_OF(depths)];
        setup.stages = stages[i % COUNT_OF(stages)];
        for (uint64_t seed = 1; seed <= seeds; seed++) {
            setup.seed = seed == 2 ? 0 : seed * 1000 + i;
            oracle_reset(&oracle, &setup);
            crossing_build(&crossing, &setup);
            compare(&setup);
            finish_both();
        }
    }
}

static void compare_each_batch(const struct oracle_setup *setup)
{
    (void)setup;
    for (int i = 0; i < 1500; i++) {
        run_both(1);
    }
    run_both(2500);
}

static void every_register_agrees_with_the_oracle(void **unused)
{
    (void)unused;
    for_every_shape(compare_each_batch, 3);
}

static void compare_asleep(const struct oracle_setup *setup)
{
    (void)setup;
    crossing.sleepy = true;
    run_both(4000);
}

static void sleeping_ends_miss_nothing(void **unused)
{
    (void)unused;
    for_every_shape(compare_asleep, 2);

    /* And they do sleep: the reader ticks at the start, to read, and to take. */
    crossing_build(&crossing, &(struct oracle_setup){GHZ, 3 * GHZ, 0, 2, 2, 0});
    crossing.sleepy = true;
    crossing.write_limit = 1;
    run_batches(crossing.sim, 1000);
    assert_int_equal(crossing.takes, 1);
    assert_int_equal(crossing.reader_ticks, 3);
    whylate_sim_destroy(crossing.sim);
}

/* The sides run on two threads, and the run changes between serial and parallel at random. */
static void compare_apart(const struct oracle_setup *setup)
{
    uint64_t dice = setup->seed;
    assert_true(whylate_sim_start(crossing.sim));
    whylate_unit_pin(crossing.writer, 0);
    whylate_unit_pin(crossing.reader, 1);
    crossing.sleepy = roll(&dice, 2);
    for (int i = 0; i < 6; i++) {
        whylate_sim_set(crossing.sim, WHYLATE_SIM_WORKERS, i % 3 == 1 ? 1 : 2);
        run_both(1 + roll(&dice, i % 2 ? 5 : 300));
    }
}

static void sides_that_run_apart_agree_with_the_oracle(void **unused)
{
    (void)unused;
    for_every_shape(compare_apart, 1);
}

static void draining_waits_for_pointers_to_settle(void **unused)
{
    (void)unused;
    crossing_build(&crossing, &(struct oracle_setup){GHZ, GHZ, 0, 8, 2, 0});
    crossing.write_limit = 1;
    assert_int_equal(whylate_sim_drain(crossing.sim, 100), WHYLATE_SIM_DONE);
    assert_int_equal(whylate_sim_batches(crossing.sim), 0);
    run_batches(crossing.sim, 1);
    assert_int_equal(whylate_sim_drain(crossing.sim, 5), WHYLATE_SIM_OUT_OF_BATCHES);
    assert_int_equal(crossing.takes, 1);

    /* The read at edge 4 reaches the writer's last stage at edge 6. */
    assert_int_equal(whylate_sim_drain(crossing.sim, 100), WHYLATE_SIM_DONE);
    assert_int_equal(whylate_sim_batches(crossing.sim), 7);
    whylate_sim_destroy(crossing.sim);
}

struct loop {
    struct whylate_fifo *fifo;
    uint64_t taken_cycle;
    unsigned accepted;
};

static void greedy_loop_tick(struct whylate_unit *unit, void *state)
{
    struct loop *loop = state;
    for (int i = 0; i < 3; i++) {
        if (whylate_unit_cycle(unit) == 0) {
            loop->accepted += whylate_fifo_write(loop->fifo, 0, NULL);
        }
        loop->accepted += whylate_fifo_read(loop->fifo);
        if (whylate_fifo_take(loop->fifo, NULL, NULL)) {
            loop->taken_cycle = whylate_unit_cycle(unit);
        }
    }
}

static void a_fifo_inside_one_unit_has_the_same_latency(void **unused)
{
    (void)unused;
    struct whylate_sim *sim = whylate_sim_create();
    struct loop loop = {.fifo = whylate_sim_add_fifo(sim, 0, "loop", 4, 2)};
    struct whylate_unit *unit =
        whylate_sim_add_unit(sim, add_domain(sim, 0, GHZ, 0), "u", greedy_loop_tick, &loop);
    whylate_fifo_connect(loop.fifo, unit, unit, 0);
    run_batches(sim, 20);
    assert_int_equal(loop.accepted, 2);
    assert_int_equal(loop.taken_cycle, 5);
    whylate_sim_destroy(sim);
}

struct relay {
    struct whylate_fifo *fifo;
    size_t payload_bytes;
    uint8_t writes, takes;
};

/* The compiler knows the size of `bytes`, which need not be the payload's. Taking is rare, so the
 * output register has to outlast a full RAM. Every other take is by the library's function. */
static void relay_tick(struct whylate_unit *unit, void *state)
{
    struct relay *relay = state;
    uint8_t bytes[20];
    memset(bytes, relay->writes + 1, sizeof bytes);
    relay->writes += whylate_fifo_write(relay->fifo, relay->writes, bytes);
    memset(bytes, 0, sizeof bytes);
    uint64_t transaction;
    if (whylate_unit_cycle(unit) % 16 == 15) {
        assert_true(relay->takes % 2 ? (whylate_fifo_take)(relay->fifo, &transaction, bytes)
                                     : whylate_fifo_take(relay->fifo, &transaction, bytes));
        assert_int_equal(transaction, relay->takes++);
        for (size_t i = 0; i < sizeof bytes; i++) {
            assert_int_equal(bytes[i], i < relay->payload_bytes ? relay->takes : 0);
        }
    }
    whylate_fifo_read(relay->fifo);
}

static void payloads_of_any_size_arrive_whole(void **unused)
{
    (void)unused;
    for (size_t payload_bytes = 0; payload_bytes <= 20; payload_bytes++) {
        struct whylate_sim *sim = whylate_sim_create();
        struct relay relay = {.fifo = whylate_sim_add_fifo(sim, 0, "relay", 2, 2),
                              .payload_bytes = payload_bytes};
        struct whylate_unit *unit =
            whylate_sim_add_unit(sim, add_domain(sim, 0, GHZ, 0), "u", relay_tick, &relay);
        whylate_fifo_connect(relay.fifo, unit, unit, payload_bytes);
        run_batches(sim, 160);
        assert_int_equal(relay.takes, 10);
        whylate_sim_destroy(sim);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_packet_follows_the_first_timeline),
        cmocka_unit_test(credit_returns_as_in_the_second_timeline),
        cmocka_unit_test(every_register_agrees_with_the_oracle),
        cmocka_unit_test(sleeping_ends_miss_nothing),
        cmocka_unit_test(sides_that_run_apart_agree_with_the_oracle),
        cmocka_unit_test(draining_waits_for_pointers_to_settle),
        cmocka_unit_test(a_fifo_inside_one_unit_has_the_same_latency),
        cmocka_unit_test(payloads_of_any_size_arrive_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
