/* Building and running small models: ports, registers, sleep, limits, stops and mistakes. */
#include "check.h"

#include <whylate/counter.h>

#include <sys/wait.h>
#include <unistd.h>

static struct whylate_sim *sim;
static struct whylate_domain *domain;
static char log_text[512];

static int set_up(void **unused)
{
    (void)unused;
    sim = whylate_sim_create();
    whylate_sim_set(sim, WHYLATE_SIM_WORKERS, 1);
    domain = add_domain(sim, 5, GHZ, 0);
    log_text[0] = '\0';
    return 0;
}

static int tear_down(void **unused)
{
    (void)unused;
    whylate_sim_destroy(sim);
    return 0;
}

/* Appends "path@cycle ". */
static void log_tick(struct whylate_unit *unit, void *state)
{
    (void)state;
    const size_t length = strlen(log_text);
    snprintf(log_text + length, sizeof log_text - length, "%s@%ju ", whylate_unit_path(unit),
             whylate_unit_cycle(unit));
}

static struct whylate_unit *add_logger(const char *path)
{
    return whylate_sim_add_unit(sim, domain, path, log_tick, NULL);
}

/* Checks the failure, and starts afresh. */
static void assert_fails(const char *message)
{
    assert_int_equal(whylate_sim_run_batches(sim, 1), WHYLATE_SIM_FAILED);
    assert_contains(whylate_sim_error(sim), message);
    tear_down(NULL);
    set_up(NULL);
}

static void zero_delay_ports_order_the_ticks(void **unused)
{
    (void)unused;
    struct whylate_unit *d = add_logger("d"), *a = add_logger("a"), *c = add_logger("c"),
                        *b = add_logger("b");
    whylate_sim_add_port(sim, c, a, 0, 0, 1);
    whylate_sim_add_port(sim, d, b, 0, 1, 1);
    whylate_sim_add_port(sim, a, c, 0, 1, 1);
    run_batches(sim, 1);
    assert_string_equal(log_text, "b@0 c@0 a@0 d@0 ");
}

/* Both ends are as eager as can be, and sleep whenever they are stuck. */
static void sender_tick(struct whylate_unit *unit, void *state)
{
    struct whylate_port *port = *(struct whylate_port **)state;
    const uint64_t cycle = whylate_unit_cycle(unit);
    assert_true(whylate_port_can_send(port));
    while (whylate_port_send(port, &cycle)) {
        log_tick(unit, NULL);
    }
    whylate_unit_sleep_until(unit, WHYLATE_SIM_FOREVER);
}

static void receiver_tick(struct whylate_unit *unit, void *state)
{
    struct whylate_port *port = *(struct whylate_port **)state;
    for (const uint64_t *first = whylate_port_peek(port); first; first = whylate_port_peek(port)) {
        const uint64_t peeked = *first;
        uint64_t received = UINT64_MAX;
        assert_true(whylate_port_receive(port, &received));
        assert_int_equal(received, peeked);
        log_tick(unit, NULL);
    }
    whylate_unit_sleep_until(unit, WHYLATE_SIM_FOREVER);
}

static void assert_port_traffic(const char *sender, const char *receiver, uint32_t delay,
                                uint32_t capacity, uint64_t batches, const char *expected)
{
    struct whylate_port *port;
    struct whylate_unit *from = whylate_sim_add_unit(sim, domain, sender, sender_tick, &port);
    struct whylate_unit *to = whylate_sim_add_unit(sim, domain, receiver, receiver_tick, &port);
    port = whylate_sim_add_port(sim, from, to, sizeof(uint64_t), delay, capacity);
    run_batches(sim, batches);
    assert_string_equal(log_text, expected);
    tear_down(NULL);
    set_up(NULL);
}

static void ports_keep_delay_and_capacity_whichever_end_ticks_first(void **unused)
{
    (void)unused;
    assert_port_traffic("s", "r", 3, 2, 8, "s@0 s@0 r@3 r@3 s@4 s@4 r@7 r@7 ");
    assert_port_traffic("s", "t", 3, 2, 8, "s@0 s@0 t@3 t@3 s@4 s@4 t@7 t@7 ");
    assert_port_traffic("s", "r", 0, 1, 2, "s@0 r@0 s@1 r@1 ");
}

static void shift_tick(struct whylate_unit *unit, void *state)
{
    struct whylate_register **stages = state;
    const uint64_t cycle = whylate_unit_cycle(unit);
    if (cycle != 3) {
        whylate_register_write(stages[0], cycle == 1 ? NULL : &cycle);
    }
    whylate_register_write(stages[1], whylate_register_read(stages[0]));
    const uint64_t *last = whylate_register_read(stages[1]);
    log_text[cycle] = (char)(last ? '0' + *last : '-');
    log_text[cycle + 1] = '\0';
}

static void registers_show_the_previous_edge_and_hold(void **unused)
{
    (void)unused;
    struct whylate_register *stages[2];
    struct whylate_unit *unit = whylate_sim_add_unit(sim, domain, "u", shift_tick, stages);
    stages[0] = whylate_sim_add_register(sim, unit, sizeof(uint64_t));
    stages[1] = whylate_sim_add_register(sim, unit, sizeof(uint64_t));
    whylate_sim_add_unit(sim, add_domain(sim, 6, 3 * GHZ, 1), "other", idle_tick, NULL);
    assert_int_equal(whylate_sim_run_cycles(sim, domain, 8), WHYLATE_SIM_DONE);
    assert_string_equal(log_text, "--0-2245");
}

static void napping_tick(struct whylate_unit *unit, void *state)
{
    log_tick(unit, state);
    whylate_unit_sleep_until(unit, whylate_unit_cycle(unit) + 10);
}

static void sleepers_keep_counting_edges(void **unused)
{
    (void)unused;
    struct whylate_unit *unit = whylate_sim_add_unit(sim, domain, "u", napping_tick, NULL);
    run_batches(sim, 15);
    assert_int_equal(whylate_unit_cycle(unit), 15);
    assert_time(whylate_unit_time(unit), 3, 200 * MHZ);
    whylate_unit_sleep_until(unit, 0);
    run_batches(sim, 11);
    assert_string_equal(log_text, "u@0 u@10 u@15 u@25 ");
}

static bool has_ten_cycles(void *state)
{
    return whylate_domain_cycles(state) >= 10;
}

static void limits_are_exact(void **unused)
{
    (void)unused;
    struct whylate_domain *fast = add_domain(sim, 1, 2 * GHZ, 0);
    struct whylate_domain *unused_domain = add_domain(sim, 2, 9 * GHZ, 0);
    whylate_sim_add_unit(sim, domain, "slow", idle_tick, NULL);
    whylate_sim_add_unit(sim, fast, "fast", idle_tick, NULL);
    assert_time(whylate_sim_now(sim), 0, 1);
    assert_int_equal(whylate_sim_run_to_time(sim, whylate_sim_nanoseconds(2)), WHYLATE_SIM_DONE);
    assert_time(whylate_sim_now(sim), 3, 2 * GHZ);
    assert_int_equal(whylate_sim_run_to_time(sim, whylate_sim_nanoseconds(1)), WHYLATE_SIM_DONE);
    assert_int_equal(whylate_sim_batches(sim), 4);

    assert_int_equal(whylate_sim_run_cycles(sim, domain, 2), WHYLATE_SIM_DONE);
    assert_int_equal(whylate_domain_cycles(domain), 4);
    assert_int_equal(whylate_domain_cycles(fast), 7);
    assert_int_equal(whylate_domain_cycles(unused_domain), 0);
    assert_int_equal(whylate_sim_run_cycles(sim, unused_domain, 1), WHYLATE_SIM_FAILED);
    assert_contains(whylate_sim_error(sim), "no units");

    assert_int_equal(whylate_sim_run_until(sim, has_ten_cycles, domain, 1, 3),
                     WHYLATE_SIM_OUT_OF_BATCHES);
    assert_int_equal(whylate_sim_run_until(sim, has_ten_cycles, domain, 4, 100), WHYLATE_SIM_DONE);
    assert_int_equal(whylate_sim_batches(sim), 22);
    assert_null(whylate_sim_termination(sim));
}

static void stop_at_2_ns(struct whylate_unit *unit, void *state)
{
    (void)state;
    if (whylate_sim_time_compare(whylate_unit_time(unit), whylate_sim_nanoseconds(2)) == 0) {
        log_tick(unit, NULL);
        whylate_unit_stop(unit, 7, whylate_unit_path(unit));
    }
}

static void the_first_unit_of_the_lowest_domain_wins_a_stop(void **unused)
{
    (void)unused;
    struct whylate_domain *low = add_domain(sim, 4, 2 * GHZ, 0);
    whylate_sim_add_unit(sim, domain, "a", stop_at_2_ns, NULL);
    struct whylate_unit *b = whylate_sim_add_unit(sim, low, "b", stop_at_2_ns, NULL);
    struct whylate_unit *c = whylate_sim_add_unit(sim, low, "c", stop_at_2_ns, NULL);
    whylate_sim_add_port(sim, c, b, 0, 0, 1);
    assert_int_equal(whylate_sim_run_batches(sim, 100), WHYLATE_SIM_STOPPED);
    assert_int_equal(whylate_sim_run_batches(sim, 100), WHYLATE_SIM_STOPPED);
    assert_int_equal(strlen(log_text), strlen("c@4 b@4 a@2 "));

    const struct whylate_sim_termination *stop = whylate_sim_termination(sim);
    assert_true(stop->unit == c && stop->domain_id == 4 && stop->cycle == 4 && stop->code == 7);
    assert_string_equal(stop->message, "c");
    assert_time(stop->time, 1, 500 * MHZ);
    assert_time(stop->settled_time, 1, 500 * MHZ);

    whylate_sim_resume(sim);
    assert_null(whylate_sim_termination(sim));
    run_batches(sim, 2);
    assert_time(whylate_sim_now(sim), 3, GHZ);
}

static void a_pending_external_stop_runs_nothing(void **unused)
{
    (void)unused;
    add_logger("u");
    run_batches(sim, 2);
    whylate_sim_stop(sim, 3, "enough");
    assert_int_equal(whylate_sim_drain(sim, 10), WHYLATE_SIM_STOPPED);
    assert_int_equal(whylate_sim_run_batches(sim, 10), WHYLATE_SIM_STOPPED);
    const struct whylate_sim_termination *stop = whylate_sim_termination(sim);
    assert_true(!stop->unit && stop->domain_id == WHYLATE_SIM_EXTERNAL && stop->cycle == 2);
    assert_time(stop->time, 1, GHZ);
    assert_time(stop->settled_time, 1, GHZ);
    assert_string_equal(log_text, "u@0 u@1 ");
}

static void recording_tick(struct whylate_unit *unit, void *event)
{
    const uint64_t cycle = whylate_unit_cycle(unit);
    whylate_unit_record(unit, event, 0, &cycle);
}

static void events_are_counted_without_a_trace(void **unused)
{
    (void)unused;
    const struct whylate_field field = {.name = "cycle", .type = WHYLATE_TYPE_U64};
    const struct whylate_event definition = {.name = "tick", .fields = &field, .field_count = 1};
    struct whylate_sim_event *event = whylate_sim_add_event(sim, &definition);
    struct whylate_counter *counter = whylate_counter_new();
    assert_false(
        whylate_unit_is_traced(whylate_sim_add_unit(sim, domain, "u", recording_tick, event)));
    assert_int_equal(whylate_counter_select(counter, whylate_sim_event_probe(event), &definition,
                                            "cycle >= 3", NULL),
                     0);
    run_batches(sim, 10);
    assert_int_equal(whylate_counter_value(counter), 7);
    whylate_counter_free(counter);
}

static void a_forked_child_runs_on_with_workers_of_its_own(void **unused)
{
    (void)unused;
    whylate_sim_add_unit(sim, domain, "a", idle_tick, NULL);
    whylate_sim_add_unit(sim, domain, "b", idle_tick, NULL);
    whylate_sim_set(sim, WHYLATE_SIM_WORKERS, 2);
    run_batches(sim, 100);
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        whylate_sim_run_batches(sim, 100);
        const uint64_t cycles = whylate_domain_cycles(domain);
        whylate_sim_destroy(sim);
        _exit(cycles == 200 ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void a_started_model_is_frozen_but_usable(void **unused)
{
    (void)unused;
    struct whylate_unit *unit = add_logger("u");
    run_batches(sim, 1);
    assert_null(add_logger("late"));
    assert_null(add_domain(sim, 9, GHZ, 0));
    assert_null(whylate_sim_add_port(sim, unit, unit, 0, 1, 1));
    assert_null(whylate_sim_add_fifo(sim, 1, "late", 2, 2));
    assert_contains(whylate_sim_error(sim), "frozen");
    assert_false(whylate_sim_set(sim, WHYLATE_SIM_LOOKAHEAD_BATCHES, 0));
    run_batches(sim, 1);
    assert_string_equal(log_text, "u@0 u@1 ");
}

static void mistakes_in_domains_and_units_are_named(void **unused)
{
    (void)unused;
    assert_fails("no units");
    whylate_sim_add_domain(sim, 5, "twin", 1, 1, whylate_sim_seconds(0, 1));
    assert_fails("domain twin (id 5) clashes with domain d5");
    whylate_sim_add_domain(sim, 6, "../up", 1, 1, whylate_sim_seconds(0, 1));
    assert_fails("domain \"../up\"");
    add_domain(sim, WHYLATE_SIM_EXTERNAL, 1, 0);
    assert_fails("reserved");
    whylate_sim_add_unit(sim, add_domain(sim, 6, 0, 0), "u", idle_tick, NULL);
    assert_fails("above zero");
    add_domain(sim, 6, 999999937, 1);
    assert_fails("overflow 64 bits");
    whylate_sim_add_unit(sim, whylate_sim_find_domain(sim, "typo"), "u", idle_tick, NULL);
    assert_fails("no domain \"typo\"");
    add_logger("two words");
    assert_fails("no spaces");
    add_logger("u");
    whylate_sim_add_unit(sim, add_domain(sim, 6, GHZ, 0), "u", idle_tick, NULL);
    assert_fails("two units have the path u");
}

static void mistakes_in_links_are_named(void **unused)
{
    (void)unused;
    struct whylate_unit *twin =
        whylate_sim_add_unit(sim, add_domain(sim, 6, GHZ, 0), "b", idle_tick, NULL);
    whylate_sim_add_port(sim, add_logger("a"), twin, 8, 1, 1);
    assert_fails("crosses from domain d5 to d6; use a FIFO");

    struct whylate_unit *a = add_logger("a"), *b = add_logger("b"), *c = add_logger("c");
    whylate_sim_add_port(sim, b, a, 0, 0, 1);
    whylate_sim_add_port(sim, b, c, 0, 0, 1);
    whylate_sim_add_port(sim, c, b, 0, 0, 1);
    assert_fails("cycle: b <- c <- b;");

    whylate_sim_add_port(sim, add_logger("a"), add_logger("b"), 8, 1, 0);
    assert_fails("capacity 0");
    whylate_sim_add_register(sim, add_logger("a"), SIZE_MAX);
    assert_fails("over the limit");
    whylate_sim_add_fifo(sim, 1, "f", 12, 2);
    assert_fails("power of two");
    whylate_sim_add_fifo(sim, 1, "f", 16, 65);
    assert_fails("2 to 64 stages");
    whylate_sim_add_fifo(sim, 1, "f", 16, 2);
    add_logger("a");
    assert_fails("FIFO f has no ends");
    whylate_sim_add_fifo(sim, 1, "f", 16, 2);
    whylate_sim_add_fifo(sim, 1, "g", 16, 2);
    add_logger("a");
    assert_fails("clashes");
    whylate_fifo_connect(whylate_sim_find_fifo(sim, "typo"), add_logger("a"), add_logger("b"), 8);
    assert_fails("no FIFO \"typo\"");
}

static void trespassing_tick(struct whylate_unit *unit, void *state)
{
    (void)unit;
    assert_false(whylate_fifo_write(state, 1, NULL));
}

static void ends_work_only_in_their_owners_tick(void **unused)
{
    (void)unused;
    struct whylate_fifo *fifo = whylate_sim_add_fifo(sim, 1, "f", 2, 2);
    whylate_fifo_connect(fifo, add_logger("a"),
                         whylate_sim_add_unit(sim, domain, "b", trespassing_tick, fifo), 0);
    assert_fails("only the tick of unit a may use its write side");

    struct whylate_port *port =
        whylate_sim_add_port(sim, add_logger("z"), add_logger("b"), 0, 1, 1);
    run_batches(sim, 1);
    assert_false(whylate_port_send(port, NULL));
    assert_fails("only the tick of unit z");

    assert_false(whylate_fifo_write(whylate_sim_add_fifo(sim, 1, "loose", 2, 2), 1, NULL));
    assert_fails("FIFO loose");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(zero_delay_ports_order_the_ticks),
        TEST(ports_keep_delay_and_capacity_whichever_end_ticks_first),
        TEST(registers_show_the_previous_edge_and_hold),
        TEST(sleepers_keep_counting_edges),
        TEST(limits_are_exact),
        TEST(the_first_unit_of_the_lowest_domain_wins_a_stop),
        TEST(a_pending_external_stop_runs_nothing),
        TEST(events_are_counted_without_a_trace),
        TEST(a_forked_child_runs_on_with_workers_of_its_own),
        TEST(a_started_model_is_frozen_but_usable),
        TEST(mistakes_in_domains_and_units_are_named),
        TEST(mistakes_in_links_are_named),
        TEST(ends_work_only_in_their_owners_tick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
