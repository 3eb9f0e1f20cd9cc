/* Domains and FIFOs from YAML: exact values, and errors that name the line. */
#include "check.h"

#include "sim/load.h"

static struct whylate_sim *load(const char *text)
{
    struct whylate_sim *sim = whylate_sim_create();
    struct wly_yaml *root = wly_yaml_parse("clocks.yaml", text, strlen(text), NULL);
    assert_non_null(root);
    wly_sim_load_tree(sim, root);
    wly_yaml_free(root);
    return sim;
}

static void spellings_give_exact_clocks(void **unused)
{
    (void)unused;
    static const struct {
        const char *text;
        uint64_t period, phase, denominator;
    } cases[] = {
        {"frequency: 1326 MHz, phase: 137 ps", 500000, 90831, 663000000000000},
        {"Frequency: 1.326ghz, phase: 0.137ns", 500000, 90831, 663000000000000},
        {"frequency: 914000000, phase: 0", 1, 0, 914000000},
        {"frequency: 9.14e8", 1, 0, 914000000},
        {"frequency: 5/3 Hz, phase: 1 / 5 s", 3, 1, 5},
        {"frequency: 400/3 MHz", 3, 0, 400000000},
        {"period: 1.25 ns", 1, 0, 800000000},
        {"period: 2 \u00b5s, phase: 1 us", 2, 1, 1000000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[200];
        snprintf(text, sizeof text, "domains: [{id: 3, name: core, %s}]", cases[i].text);
        struct whylate_sim *sim = load(text);
        assert_null(whylate_sim_error(sim));
        const struct whylate_sim_clock *clock =
            whylate_domain_clock(whylate_sim_find_domain(sim, "core"));
        assert_int_equal(clock->period, cases[i].period);
        assert_int_equal(clock->phase, cases[i].phase);
        assert_int_equal(clock->denominator, cases[i].denominator);
        whylate_sim_destroy(sim);
    }
}

static void fifos_take_their_shape_from_the_file(void **unused)
{
    (void)unused;
    struct whylate_sim *sim = load("fifos:\n- {id: 9, name: up, depth: 32, stages: 3}\n");
    struct whylate_unit *unit =
        whylate_sim_add_unit(sim, add_domain(sim, 1, GHZ, 0), "u", idle_tick, NULL);
    struct whylate_fifo *fifo = whylate_sim_find_fifo(sim, "up");
    struct whylate_fifo_diagnostics state;
    assert_true(whylate_fifo_connect(fifo, unit, unit, 8));
    assert_true(whylate_fifo_diagnose(fifo, &state));
    assert_true(state.depth == 32 && state.stages == 3);
    whylate_sim_destroy(sim);
}

static void mistakes_name_the_line(void **unused)
{
    (void)unused;
    static const char *const cases[][2] = {
        {"domains:\n- {id: 1, name: a, frequncy: 1}", "frequency"},
        {"domains:\n- {id: 1, name: a}", "either a frequency or a period"},
        {"domains:\n- {id: 1, name: a, frequency: 1, period: 1 s}", "either"},
        {"domains:\n- {name: a, frequency: 1}", "\"id\" is missing"},
        {"domains:\n- {id: 4294967297, name: a, frequency: 1}", "below 2^32"},
        {"domains:\n- {id: 1, name: a, frequency: 1, phase: 137}", "write it like 137 ps"},
        {"domains:\n- {id: 1, name: a, frequency: \"1,5 GHz\"}", "cannot read"},
        {"domains:\n- {id: 1, name: a, frequency: -1 GHz}", "cannot read"},
        {"domains:\n- {id: 1, name: a, frequency: 1/0}", "cannot read"},
        {"domains:\n- {id: 1, name: a, frequency: 1e30}", "64-bit"},
        {"domains:\n- {id: 1, name: a, period: 0}", "above zero"},
        {"fifos:\n- {id: 1, name: a, depth: 12}", "power of two"},
        {"fifos:\n- {id: 1, name: a}", "\"depth\" is missing"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct whylate_sim *sim = load(cases[i][0]);
        assert_contains(whylate_sim_error(sim), "clocks.yaml:2: ");
        assert_contains(whylate_sim_error(sim), cases[i][1]);
        assert_false(whylate_sim_start(sim));
        whylate_sim_destroy(sim);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_give_exact_clocks),
        cmocka_unit_test(fifos_take_their_shape_from_the_file),
        cmocka_unit_test(mistakes_name_the_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
