/* Parallel runs against serial ones, and the scheduler's placement, moves and choices. */
#include "check.h"
#include "dice.h"
#include "graph.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

static struct graph serial, parallel;

static void build_both(uint64_t seed)
{
    static const uint64_t lookaheads[] = {1024, 100, 1024, 5, 1};
    graph_build(&serial, whylate_sim_create(), seed, false);
    graph_build(&parallel, whylate_sim_create(), seed, seed / 4 % 2);
    parallel.migrates = seed / 8 % 2;
    whylate_sim_set(serial.sim, WHYLATE_SIM_WORKERS, 1);
    whylate_sim_set(parallel.sim, WHYLATE_SIM_WORKERS, 1U << seed % 4);
    whylate_sim_set(parallel.sim, WHYLATE_SIM_LOOKAHEAD_BATCHES,
                    lookaheads[seed % COUNT_OF(lookaheads)]);
}

static void destroy_both(void)
{
    whylate_sim_destroy(serial.sim);
    whylate_sim_destroy(parallel.sim);
}

static void run_in_every_way(struct graph *graph)
{
    run_batches(graph->sim, 400);
    struct whylate_sim_time end;
    assert_true(
        whylate_sim_time_add(whylate_sim_now(graph->sim), whylate_sim_nanoseconds(50), &end));
    assert_int_equal(whylate_sim_run_to_time(graph->sim, end), WHYLATE_SIM_DONE);
    run_batches(graph->sim, 1);
    assert_int_equal(whylate_sim_run_cycles(graph->sim, graph->domains[graph->nodes[0].domain], 1),
                     WHYLATE_SIM_DONE);
}

static void random_graphs_end_as_in_serial(void **unused)
{
    (void)unused;
    uint64_t moves = 0;
    for (uint64_t seed = 0; seed < graph_seed_count(); seed++) {
        build_both(seed);
        run_in_every_way(&serial);
        run_in_every_way(&parallel);
        graph_assert_equal(&serial, &parallel);

        whylate_sim_set(parallel.sim, WHYLATE_SIM_WORKERS, 1 + seed % 3);
        run_batches(serial.sim, 200);
        run_batches(parallel.sim, 200);
        graph_assert_equal(&serial, &parallel);
        moves += whylate_sim_move_count(parallel.sim);
        destroy_both();
    }
    assert_true(moves > 0);
}

/* Brings the serial run to where the parallel one settled, past any further stops. */
static void catch_up(void)
{
    while (whylate_sim_batches(serial.sim) < whylate_sim_batches(parallel.sim)) {
        whylate_sim_resume(serial.sim);
        whylate_sim_run_batches(serial.sim, whylate_sim_batches(parallel.sim) -
                                                whylate_sim_batches(serial.sim));
    }
    whylate_sim_resume(serial.sim);
    whylate_sim_resume(parallel.sim);
    graph_assert_equal(&serial, &parallel);
}

static void stops_have_the_serial_winner_and_settle(void **unused)
{
    (void)unused;
    for (uint64_t seed = 0; seed < graph_seed_count(); seed++) {
        build_both(seed);
        for (uint32_t i = 0; i < serial.node_count; i++) {
            serial.nodes[i].stop_cycle = parallel.nodes[i].stop_cycle = 60 + scramble(seed, i) % 3;
        }
        assert_int_equal(whylate_sim_run_batches(serial.sim, 100000), WHYLATE_SIM_STOPPED);
        assert_int_equal(whylate_sim_run_batches(parallel.sim, 100000), WHYLATE_SIM_STOPPED);
        const struct whylate_sim_termination *expected = whylate_sim_termination(serial.sim);
        const struct whylate_sim_termination *stop = whylate_sim_termination(parallel.sim);
        assert_string_equal(whylate_unit_path(stop->unit), whylate_unit_path(expected->unit));
        assert_int_equal(stop->cycle, expected->cycle);
        assert_time(stop->time, expected->time.numerator, expected->time.denominator);
        assert_int_equal(
            whylate_sim_time_compare(stop->settled_time, whylate_sim_now(parallel.sim)), 0);
        assert_in_range(whylate_sim_batches(parallel.sim) - whylate_sim_batches(serial.sim), 0,
                        1024);
        catch_up();

        whylate_sim_run_batches(parallel.sim, 200);
        catch_up();
        destroy_both();
    }
}

/* Two units that hold each other up in host time, so as to force an order of events. */
struct race {
    atomic_bool late_has_asked;
    struct whylate_sim *sim;
    _Atomic uint64_t reader_cycle;
};

static void early_tick(struct whylate_unit *unit, void *state)
{
    struct race *race = state;
    while (!race->late_has_asked) {
        sched_yield();
    }
    if (whylate_unit_cycle(unit) == 10) {
        whylate_unit_stop(unit, 1, "early");
    }
}

static void late_tick(struct whylate_unit *unit, void *state)
{
    if (whylate_unit_cycle(unit) == 50) {
        whylate_unit_stop(unit, 2, "late");
        ((struct race *)state)->late_has_asked = true;
    }
}

static struct whylate_sim *build_race(struct race *race, whylate_tick_function *first,
                                      whylate_tick_function *second, uint32_t stages)
{
    struct whylate_sim *sim = race->sim = whylate_sim_create();
    struct whylate_unit *a =
        whylate_sim_add_unit(sim, add_domain(sim, 1, GHZ, 0), "a", first, race);
    struct whylate_unit *b =
        whylate_sim_add_unit(sim, add_domain(sim, 2, GHZ, 0), "b", second, race);
    if (stages > 0) {
        whylate_fifo_connect(whylate_sim_add_fifo(sim, 1, "f", 4, stages), a, b, 0);
    }
    whylate_sim_set(sim, WHYLATE_SIM_WORKERS, 2);
    assert_true(whylate_sim_start(sim) && whylate_unit_pin(a, 0) && whylate_unit_pin(b, 1));
    return sim;
}

static void a_request_found_while_settling_wins_if_earlier(void **unused)
{
    (void)unused;
    struct race race = {0};
    struct whylate_sim *sim = build_race(&race, early_tick, late_tick, 0);
    assert_int_equal(whylate_sim_run_batches(sim, 1000), WHYLATE_SIM_STOPPED);
    assert_string_equal(whylate_sim_termination(sim)->message, "early");
    assert_time(whylate_sim_termination(sim)->time, 1, 100 * MHZ);
    assert_time(whylate_sim_termination(sim)->settled_time, 1, 20 * MHZ);
    assert_int_equal(whylate_sim_batches(sim), 51);
    whylate_sim_destroy(sim);
}

static void lagging_writer_tick(struct whylate_unit *unit, void *state)
{
    while (whylate_unit_cycle(unit) == 0 && ((struct race *)state)->reader_cycle < 5) {
        sched_yield();
    }
}

static void leading_reader_tick(struct whylate_unit *unit, void *state)
{
    ((struct race *)state)->reader_cycle = whylate_unit_cycle(unit);
}

/* This ends only if the reader gets to edge 5 while the writer is still inside edge 0. */
static void stages_let_a_side_run_ahead(void **unused)
{
    (void)unused;
    struct race race = {0};
    run_batches(build_race(&race, lagging_writer_tick, leading_reader_tick, 5), 100);
    assert_int_equal(race.reader_cycle, 99);
    whylate_sim_destroy(race.sim);
}

static void *stop_when_under_way(void *state)
{
    struct race *race = state;
    while (race->reader_cycle < 100) {
        sched_yield();
    }
    whylate_sim_stop(race->sim, 9, "outside");
    return NULL;
}

static void another_thread_can_stop_a_run(void **unused)
{
    (void)unused;
    struct race race = {0};
    struct whylate_sim *sim = build_race(&race, idle_tick, leading_reader_tick, 2);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, stop_when_under_way, &race), 0);
    assert_int_equal(whylate_sim_run_batches(sim, UINT64_MAX), WHYLATE_SIM_STOPPED);
    pthread_join(thread, NULL);
    assert_int_equal(whylate_sim_termination(sim)->code, 9);
    assert_int_equal(whylate_sim_termination(sim)->cycle, race.reader_cycle + 1);
    whylate_sim_destroy(sim);
}

static uint64_t host_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * GHZ + (uint64_t)now.tv_nsec;
}

static void costly_tick(struct whylate_unit *unit, void *state)
{
    (void)unit;
    const uint64_t cost_ns = *(const uint64_t *)state;
    for (const uint64_t start_ns = host_ns(); host_ns() - start_ns < cost_ns;) {
    }
}

/* Unconnected units u0, u1, ..., each in a domain of its own. */
static struct whylate_sim *build_loners(struct whylate_unit **units, size_t count,
                                        const uint64_t *mhz, uint64_t *costs_ns)
{
    struct whylate_sim *sim = whylate_sim_create();
    for (size_t i = 0; i < count; i++) {
        const char path[] = {'u', (char)('0' + i), '\0'};
        units[i] = whylate_sim_add_unit(sim, add_domain(sim, i, mhz[i] * MHZ, 0), path, costly_tick,
                                        &costs_ns[i]);
    }
    return sim;
}

static void placement_weighs_seeded_costs_by_edge_rate(void **unused)
{
    (void)unused;
    static const uint64_t mhz[] = {100, 3000, 100, 100};
    static const double seeds_ns[] = {1000, 100, 1000, 1000};
    struct whylate_unit *units[4];
    uint64_t costs_ns[4] = {0};
    struct whylate_sim *sim = build_loners(units, 4, mhz, costs_ns);
    for (size_t i = 0; i < 4; i++) {
        assert_true(whylate_unit_set_cost(units[i], seeds_ns[i]));
    }
    whylate_sim_set(sim, WHYLATE_SIM_WORKERS, 2);
    whylate_sim_set(sim, WHYLATE_SIM_REBALANCE_BATCHES, 0);
    run_batches(sim, 2000);
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(whylate_unit_worker(units[i]) == whylate_unit_worker(units[1]), i == 1);
    }
    assert_int_equal(whylate_sim_move_count(sim), 0);

    /* A move is logged, and outlasts the run that made it. */
    const uint32_t from = whylate_unit_worker(units[0]);
    whylate_unit_pin(units[0], 1 - from);
    run_batches(sim, 2000);
    run_batches(sim, 2000);
    const struct whylate_sim_move *move = whylate_sim_move_at(sim, 0);
    assert_true(move->unit == units[0] && move->from_worker == from && move->to_worker == 1 - from);
    assert_null(whylate_sim_move_at(sim, 1));
    assert_int_equal(whylate_unit_worker(units[0]), 1 - from);
    whylate_sim_destroy(sim);
}

static void samples_mend_a_bad_placement(void **unused)
{
    (void)unused;
    static const uint64_t mhz[] = {1000, 1000, 1000, 1000};
    struct whylate_unit *units[4];
    uint64_t costs_ns[4] = {20000, 0, 20000, 0};
    struct whylate_sim *sim = build_loners(units, 4, mhz, costs_ns);
    whylate_sim_set(sim, WHYLATE_SIM_WORKERS, 2);
    run_batches(sim, 1);
    assert_int_equal(whylate_unit_worker(units[0]), whylate_unit_worker(units[2]));
    for (int i = 0; i < 20 && whylate_unit_worker(units[0]) == whylate_unit_worker(units[2]); i++) {
        run_batches(sim, 500);
    }
    assert_int_not_equal(whylate_unit_worker(units[0]), whylate_unit_worker(units[2]));
    whylate_sim_destroy(sim);
}

static void the_default_follows_measured_cost(void **unused)
{
    (void)unused;
    static const uint64_t mhz[] = {1000, 1000};
    struct whylate_unit *units[2];
    uint64_t costs_ns[2] = {0, 0};
    struct whylate_sim *sim = build_loners(units, 2, mhz, costs_ns);
    run_batches(sim, 10);
    assert_int_equal(whylate_sim_workers(sim), 1);
    assert_contains(whylate_sim_workers_reason(sim), "serial: ");

    cpu_set_t cores;
    assert_int_equal(sched_getaffinity(0, sizeof cores, &cores), 0);
    if (CPU_COUNT(&cores) > 1) {
        /* Dear ticks make it try, and since one unit has all the work it then goes back. */
        costs_ns[0] = 10000;
        for (int i = 0; i < 50 && !strstr(whylate_sim_workers_reason(sim), "was tried"); i++) {
            run_batches(sim, 4000);
        }
        assert_contains(whylate_sim_workers_reason(sim), "serial: parallel was tried");
        assert_int_equal(whylate_unit_cycle(units[0]), whylate_sim_batches(sim));
        assert_int_equal(whylate_sim_batches(sim) % 4000, 10);
    }
    whylate_sim_destroy(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_end_as_in_serial),
        cmocka_unit_test(stops_have_the_serial_winner_and_settle),
        cmocka_unit_test(a_request_found_while_settling_wins_if_earlier),
        cmocka_unit_test(stages_let_a_side_run_ahead),
        cmocka_unit_test(another_thread_can_stop_a_run),
        cmocka_unit_test(placement_weighs_seeded_costs_by_edge_rate),
        cmocka_unit_test(samples_mend_a_bad_placement),
        cmocka_unit_test(the_default_follows_measured_cost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
