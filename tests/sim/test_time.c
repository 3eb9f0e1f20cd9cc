/* Exact time, and the order in which the scheduler runs edges, against plain wide arithmetic. */
#include "check.h"
#include "dice.h"

typedef unsigned __int128 wide;

static void times_are_reduced_and_never_wrap(void **unused)
{
    (void)unused;
    struct whylate_sim_time sum;
    uint64_t ns;
    assert_time(whylate_sim_picoseconds(250), 1, 4 * GHZ);
    assert_time(whylate_sim_nanoseconds(0), 0, 1);
    assert_true(whylate_sim_time_add(whylate_sim_seconds(1, 6), whylate_sim_seconds(1, 3), &sum));
    assert_time(sum, 1, 2);
    assert_false(
        whylate_sim_time_add(whylate_sim_seconds(UINT64_MAX, 1), whylate_sim_seconds(1, 1), &sum));
    assert_false(
        whylate_sim_time_add(whylate_sim_seconds(1, UINT64_MAX), whylate_sim_seconds(1, 2), &sum));
    assert_false(whylate_sim_time_add(whylate_sim_seconds(1, 0), whylate_sim_seconds(1, 2), &sum));
    assert_true(whylate_sim_time_floor_ns(whylate_sim_seconds(2, 3), &ns));
    assert_int_equal(ns, 666666666);
    assert_false(whylate_sim_time_floor_ns(whylate_sim_seconds(UINT64_MAX, 1), &ns));

    /* These differ by 2^-128, which no floating-point type can tell. */
    assert_true(whylate_sim_time_compare(whylate_sim_seconds(UINT64_MAX - 2, UINT64_MAX - 1),
                                         whylate_sim_seconds(UINT64_MAX - 1, UINT64_MAX)) < 0);
}

static void a_far_edge_maps_exactly(void **unused)
{
    (void)unused;
    const uint64_t far = UINT64_C(1000000000000);
    struct whylate_sim_clock clock;
    struct whylate_sim_time time;
    uint64_t edge;
    assert_true(whylate_sim_clock_init(&clock, 1326 * MHZ, 1, whylate_sim_picoseconds(137)));
    assert_int_equal(clock.denominator, UINT64_C(663000000000000));
    assert_int_equal(clock.period, 500000);
    assert_true(whylate_sim_clock_edge(&clock, far, &time));
    assert_time(time, UINT64_C(500000000000090831), UINT64_C(663000000000000));
    assert_true(whylate_sim_clock_edge_at_or_after(&clock, time, &edge));
    assert_int_equal(edge, far);
    assert_true(whylate_sim_clock_edge_after(&clock, time, &edge));
    assert_int_equal(edge, far + 1);
    assert_true(whylate_sim_clock_edge_after(&clock, whylate_sim_picoseconds(136), &edge));
    assert_int_equal(edge, 0);

    assert_true(whylate_sim_clock_edge(&clock, clock.last_edge, &time));
    assert_false(whylate_sim_clock_edge(&clock, clock.last_edge + 1, &time));
    assert_false(whylate_sim_clock_edge_after(&clock, whylate_sim_seconds(8 * 3600, 1), &edge));
    assert_false(whylate_sim_clock_init(&clock, 0, 1, whylate_sim_seconds(0, 1)));
    assert_false(whylate_sim_clock_init(&clock, 1, 0, whylate_sim_seconds(0, 1)));
    assert_false(whylate_sim_clock_init(&clock, UINT64_MAX, 1, whylate_sim_seconds(1, 2)));
}

static void look_ups_agree_with_a_search(void **unused)
{
    (void)unused;
    uint64_t dice = 1;
    for (int i = 0; i < 20000; i++) {
        const uint64_t hz = 1 + roll(&dice, 9), divisor = 1 + roll(&dice, 5),
                       thirds = roll(&dice, 7);
        const uint64_t numerator = roll(&dice, 40), denominator = 1 + roll(&dice, 6);
        uint64_t before = 0, through = 0, edge;
        for (uint64_t n = 0; n < 400; n++) {
            const uint64_t scaled_edge = (thirds * hz + 3 * n * divisor) * denominator;
            before += scaled_edge < numerator * 3 * hz;
            through += scaled_edge <= numerator * 3 * hz;
        }
        struct whylate_sim_clock clock;
        const struct whylate_sim_time time = {numerator, denominator};
        assert_true(whylate_sim_clock_init(&clock, hz, divisor, whylate_sim_seconds(thirds, 3)));
        assert_true(whylate_sim_clock_edge_at_or_after(&clock, time, &edge) && edge == before);
        assert_true(whylate_sim_clock_edge_after(&clock, time, &edge) && edge == through);
    }
}

/* Ticks must come in time order, and the batches must be the distinct instants. */
struct order {
    struct whylate_sim_time latest;
    uint64_t instants, inversions;
};

struct watched_clock {
    struct order *order;
    uint64_t phase, period, denominator;
    uint64_t ticks;
};

static int compare_next_edge(const struct watched_clock *clock)
{
    const wide next =
        (wide)(clock->phase + clock->ticks * clock->period) * clock->order->latest.denominator;
    const wide latest = (wide)clock->order->latest.numerator * clock->denominator;
    return (next > latest) - (next < latest);
}

static void watch_tick(struct whylate_unit *unit, void *state)
{
    (void)unit;
    struct watched_clock *clock = state;
    struct order *order = clock->order;
    const int sign = order->instants == 0 ? 1 : compare_next_edge(clock);
    order->instants += sign > 0;
    order->inversions += sign < 0;
    order->latest = (struct whylate_sim_time){clock->phase + clock->ticks++ * clock->period,
                                              clock->denominator};
}

static void assert_exact_order(struct watched_clock *clocks, uint32_t count, uint64_t batches)
{
    struct order order = {0};
    struct whylate_sim *sim = whylate_sim_create();
    whylate_sim_set(sim, WHYLATE_SIM_WORKERS, 1);
    for (uint32_t i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "c%u", i);
        clocks[i].order = &order;
        const struct whylate_sim_time phase =
            whylate_sim_seconds(clocks[i].phase, clocks[i].denominator);
        struct whylate_domain *domain =
            whylate_sim_add_domain(sim, i, name, clocks[i].denominator, clocks[i].period, phase);
        whylate_sim_add_unit(sim, domain, name, watch_tick, &clocks[i]);
    }
    run_batches(sim, batches / 3);
    run_batches(sim, batches - batches / 3);
    assert_int_equal(order.inversions, 0);
    assert_int_equal(order.instants, batches);
    assert_int_equal(whylate_sim_time_compare(whylate_sim_now(sim), order.latest), 0);
    for (uint32_t i = 0; i < count; i++) {
        assert_true(compare_next_edge(&clocks[i]) > 0);
    }
    whylate_sim_destroy(sim);
}

static void a_million_batches_stay_in_order(void **unused)
{
    (void)unused;
    struct watched_clock clocks[] = {
        {.period = 1, .denominator = 914 * MHZ},
        {.phase = 90831, .period = 500000, .denominator = 663000000000000}};
    assert_exact_order(clocks, 2, 1000000);
}

static struct watched_clock clock_of(uint64_t phase, uint64_t period, uint64_t denominator)
{
    return (struct watched_clock){.phase = phase, .period = period, .denominator = denominator};
}

static struct watched_clock random_clock(uint64_t *dice, uint64_t family)
{
    const uint64_t attoseconds = UINT64_C(1000000000000000000);
    switch (family) {
    case 0: /* coincide all the time */
        return clock_of(roll(dice, 3), 1 + roll(dice, 4), 1 + roll(dice, 6));
    case 1: /* closer together than the calendar's keys can tell */
        return clock_of(roll(dice, 3), 1000000000000 + roll(dice, 3), attoseconds);
    case 2: /* drift through one another */
        return clock_of(roll(dice, 9000000), 1000000000 + roll(dice, 9000), attoseconds);
    case 3: /* from hertz to terahertz, and some start late */
        return clock_of(roll(dice, 2) << roll(dice, 48), 1 + roll(dice, 2) * (1 + roll(dice, 999)),
                        UINT64_C(1) << roll(dice, 40));
    default: /* no common lattice within 64 bits */
        return clock_of(roll(dice, 9), 1 + roll(dice, 3), GHZ + roll(dice, GHZ));
    }
}

static void awkward_clocks_stay_in_order(void **unused)
{
    (void)unused;
    static const uint32_t counts[] = {1, 2, 2, 2, 2, 2, 3, 7, 32, 200};
    static struct watched_clock clocks[WHYLATE_SIM_MAX_DOMAINS];
    for (uint64_t seed = 0; seed < 201; seed++) {
        uint64_t dice = seed;
        const uint32_t count =
            seed == 200 ? WHYLATE_SIM_MAX_DOMAINS : counts[seed / 5 % COUNT_OF(counts)];
        for (uint32_t i = 0; i < count; i++) {
            clocks[i] = random_clock(&dice, seed == 200 ? 2 : seed % 5);
        }
        assert_exact_order(clocks, count, count == 200 ? 1000 : 9000);
    }
}

static void running_out_of_time_is_an_error(void **unused)
{
    (void)unused;
    for (uint64_t workers = 1; workers <= 2; workers++) {
        struct whylate_sim *sim = whylate_sim_create();
        struct whylate_domain *slow =
            whylate_sim_add_domain(sim, 1, "slow", 3, UINT64_C(1) << 61, whylate_sim_seconds(0, 1));
        whylate_sim_add_unit(sim, slow, "a", idle_tick, NULL);
        whylate_sim_add_unit(sim, slow, "b", idle_tick, NULL);
        whylate_sim_set(sim, WHYLATE_SIM_WORKERS, workers);
        run_batches(sim, 7);
        assert_int_equal(whylate_sim_run_batches(sim, 1), WHYLATE_SIM_FAILED);
        assert_contains(whylate_sim_error(sim), "domain slow: time overflows");
        assert_int_equal(whylate_domain_cycles(slow), 7);
        whylate_sim_resume(sim);
        assert_int_equal(whylate_sim_run_batches(sim, 0), WHYLATE_SIM_FAILED);
        whylate_sim_destroy(sim);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_reduced_and_never_wrap),
        cmocka_unit_test(a_far_edge_maps_exactly),
        cmocka_unit_test(look_ups_agree_with_a_search),
        cmocka_unit_test(a_million_batches_stay_in_order),
        cmocka_unit_test(awkward_clocks_stay_in_order),
        cmocka_unit_test(running_out_of_time_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
