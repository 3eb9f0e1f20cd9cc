/* cmocka with what it needs, and the helpers that the simulator's tests share. */
#ifndef TESTS_SIM_CHECK_H
#define TESTS_SIM_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <whylate/sim.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MHZ UINT64_C(1000000)
#define GHZ UINT64_C(1000000000)

static inline void assert_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part)) {
        fail_msg("\"%s\" does not contain \"%s\"", text ? text : "(null)", part);
    }
}

static inline void assert_time(struct whylate_sim_time time, uint64_t numerator,
                               uint64_t denominator)
{
    assert_int_equal(time.numerator, numerator);
    assert_int_equal(time.denominator, denominator);
}

static inline void run_batches(struct whylate_sim *sim, uint64_t batches)
{
    if (whylate_sim_run_batches(sim, batches) != WHYLATE_SIM_DONE) {
        fail_msg("the run ended early: %s",
                 whylate_sim_error(sim) ? whylate_sim_error(sim) : "a stop");
    }
}

static inline void idle_tick(struct whylate_unit *unit, void *state)
{
    (void)unit;
    (void)state;
}

/* A domain whose id and name follow from a number. */
static inline struct whylate_domain *add_domain(struct whylate_sim *sim, uint32_t id, uint64_t hz,
                                                uint64_t phase_ps)
{
    char name[16];
    snprintf(name, sizeof name, "d%u", id);
    return whylate_sim_add_domain(sim, id, name, hz, 1, whylate_sim_picoseconds(phase_ps));
}

#endif
