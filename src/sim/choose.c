/*
 * Choosing between the serial and the parallel scheduler.
 *
 * Unless told, a simulation starts serial and times its real work in stretches. It goes parallel
 * when ticks are dear enough and the run long enough, keeps comparing its pace with the serial one,
 * and comes back if it gains nothing. Each return doubles the time before the next try.
 */
#include "sim/actor.h"
#include "sim/cores.h"
#include "sim/team.h"
#include "sim/trace.h"

#include <stdio.h>

#define FIRST_STRETCH_BATCHES 16
#define STRETCH_NS 2000000 /* stretches grow until they take this long */

/* Below this, passing cache lines between cores eats the gain. */
#define DEAR_TICK_NS 200.0

/* One dear stretch can be a preemption, and a few short ones a cold start. Those that follow the
 * first must together last this long. */
#define DEAR_PROOF_NS 100000

#define SHORTEST_PARALLEL_RUN_NS 300000.0
#define SHORTEST_PARALLEL_SIMULATION_NS 20000000.0

#define PERIOD_NS 2000000
#define LEAST_SPEEDUP 1.1
#define POOR_PERIODS 5 /* enough for a few moves to mend a bad placement */
#define FIRST_RETRY_DELAY_NS UINT64_C(100000000)
#define LONGEST_RETRY_DELAY_NS UINT64_C(10000000000)

static void run_serial_because(struct whylate_sim *sim, uint64_t max_batches,
                               enum wly_reason reason)
{
    sim->choice.workers = 1;
    sim->choice.reason = reason;
    wly_run_serial(sim, max_batches);
}

static double ticks_so_far(const struct whylate_sim *sim)
{
    double ticks = 0;
    for (size_t i = 0; i < sim->calendar.clock_count; i++) {
        ticks += (double)sim->calendar.cycles[i] * (double)sim->first_units[i]->domain->unit_count;
    }
    return ticks;
}

/* A clock that stands still while a slow consumer of the trace holds the simulation up. */
static uint64_t working_ns(const struct whylate_sim *sim)
{
    return wly_host_ns() - wly_trace_waited_ns(sim);
}

static uint64_t run_timed_stretch(struct whylate_sim *sim, uint64_t max_batches)
{
    struct wly_choice *choice = &sim->choice;
    const double ticks_before = ticks_so_far(sim);
    const uint64_t start_ns = working_ns(sim);
    const uint64_t batches = wly_run_serial(sim, max_batches);
    const uint64_t elapsed_ns = working_ns(sim) - start_ns;
    choice->workers = 1;
    choice->serial_ns += elapsed_ns;
    if (batches >= FIRST_STRETCH_BATCHES) {
        choice->tick_ns = (double)elapsed_ns / (ticks_so_far(sim) - ticks_before);
        choice->batch_ns = (double)elapsed_ns / (double)batches;
        const bool is_dear = choice->tick_ns >= DEAR_TICK_NS;
        choice->dear_ns = is_dear && choice->was_dear ? choice->dear_ns + elapsed_ns : 0;
        choice->was_dear = is_dear;
        if (batches == choice->stretch_batches && elapsed_ns < STRETCH_NS) {
            choice->stretch_batches *= 2;
        }
    }
    return batches;
}

/* An upper bound, since it counts edges. */
static double batches_to_come(const struct whylate_sim *sim, uint64_t max_batches)
{
    double edges = 0;
    for (size_t i = 0; i < sim->calendar.clock_count; i++) {
        if (sim->limits[i] > sim->calendar.cycles[i]) {
            edges += (double)(sim->limits[i] - sim->calendar.cycles[i]);
        }
    }
    return WLY_MIN(edges, (double)max_batches);
}

static enum wly_reason weigh(const struct whylate_sim *sim, uint64_t max_batches)
{
    const struct wly_choice *choice = &sim->choice;
    if (choice->dear_ns < DEAR_PROOF_NS) {
        const bool is_cheap = !choice->was_dear && choice->tick_ns > 0;
        return is_cheap ? WLY_REASON_CHEAP_TICKS : WLY_REASON_NOT_MEASURED;
    }
    if (choice->serial_ns < choice->retry_at_serial_ns) {
        return WLY_REASON_DID_NOT_PAY;
    }
    const double run_ns = batches_to_come(sim, max_batches) * choice->batch_ns;
    if (run_ns < SHORTEST_PARALLEL_RUN_NS ||
        run_ns + (double)choice->serial_ns < SHORTEST_PARALLEL_SIMULATION_NS) {
        return WLY_REASON_SHORT_RUNS;
    }
    return WLY_REASON_DEAR_TICKS;
}

/*
 * Credits the edges run since the last call. The serial figure is out of date if ticks have become
 * cheaper, and the samples are too high if cores are shared, so the lower of the two counts.
 */
static void credit_edges(struct whylate_sim *sim, uint64_t now_ns)
{
    struct wly_choice *choice = &sim->choice;
    double by_samples_ns = 0;
    double by_serial_ns = 0;
    for (size_t i = 0; i < sim->actors->count; i++) {
        struct wly_actor *actor = &sim->actors->items[i];
        const uint64_t cycle = wly_actor_next(actor);
        const double edges = (double)(cycle - actor->watched_cycle);
        by_samples_ns += edges * wly_actor_cost_ns(actor);
        by_serial_ns += edges * (double)actor->unit_count * choice->tick_ns;
        actor->watched_cycle = cycle;
    }
    choice->useful_ns += WLY_MIN(by_samples_ns, by_serial_ns);
    choice->watched_ns += now_ns - choice->watched_from_ns;
    choice->watched_from_ns = now_ns;
}

bool wly_choice_parallel_pays(struct whylate_sim *sim)
{
    struct wly_choice *choice = &sim->choice;
    const uint64_t now_ns = wly_host_ns();
    if (choice->poor_periods < POOR_PERIODS &&
        choice->watched_ns + (now_ns - choice->watched_from_ns) >= PERIOD_NS) {
        credit_edges(sim, now_ns);
        choice->speedup = choice->useful_ns / (double)choice->watched_ns;
        choice->poor_periods = choice->speedup < LEAST_SPEEDUP ? choice->poor_periods + 1 : 0;
        choice->useful_ns = 0;
        choice->watched_ns = 0;
    }
    return choice->poor_periods < POOR_PERIODS;
}

static void put_off_parallel(struct wly_choice *choice)
{
    choice->retry_delay_ns = WLY_MAX(choice->retry_delay_ns * 2, FIRST_RETRY_DELAY_NS);
    choice->retry_delay_ns = WLY_MIN(choice->retry_delay_ns, LONGEST_RETRY_DELAY_NS);
    choice->retry_at_serial_ns = choice->serial_ns + choice->retry_delay_ns;
    choice->poor_periods = 0;
}

/* Takes its batches from *left, and leaves 0 there unless it gave up. */
static void try_parallel(struct whylate_sim *sim, uint64_t *left)
{
    struct wly_choice *choice = &sim->choice;
    const uint32_t workers =
        (uint32_t)WLY_MIN(WLY_MIN(choice->cores, sim->actors->count), WHYLATE_SIM_MAX_WORKERS);
    if (wly_team_gather(sim, workers) != 0) {
        run_serial_because(sim, *left, WLY_REASON_NO_THREADS);
        *left = 0;
        return;
    }
    choice->workers = workers;
    choice->watched_from_ns = wly_host_ns();
    *left -= wly_run_parallel(sim, *left, true);
    credit_edges(sim, wly_host_ns());
    if (choice->poor_periods == POOR_PERIODS) {
        put_off_parallel(choice);
    } else {
        *left = 0;
    }
}

static void run_by_measurement(struct whylate_sim *sim, uint64_t left)
{
    struct wly_choice *choice = &sim->choice;
    choice->stretch_batches = WLY_MAX(choice->stretch_batches, FIRST_STRETCH_BATCHES);
    while (left > 0 && !wly_sim_halted(sim)) {
        choice->reason = weigh(sim, left);
        if (choice->reason == WLY_REASON_DEAR_TICKS) {
            try_parallel(sim, &left);
        } else {
            const uint64_t wanted = WLY_MIN(left, choice->stretch_batches);
            left = run_timed_stretch(sim, wanted) == wanted ? left - wanted : 0;
        }
    }
}

static void run_as_asked(struct whylate_sim *sim, uint64_t max_batches, uint32_t workers)
{
    const int error = wly_team_gather(sim, workers);
    if (error != 0) {
        wly_sim_fail(sim, "cannot start %u workers: %s; ask for fewer", workers, strerror(error));
        return;
    }
    sim->choice.workers = workers;
    sim->choice.reason = WLY_REASON_ASKED_FOR;
    wly_run_parallel(sim, max_batches, false);
}

void wly_choose_and_run(struct whylate_sim *sim, uint64_t max_batches)
{
    const uint32_t asked = (uint32_t)sim->options[WHYLATE_SIM_WORKERS];
    if (max_batches == 0) {
        return;
    }
    if (sim->choice.cores == 0) {
        sim->choice.cores = wly_usable_cores();
    }
    if (asked == 1) {
        run_serial_because(sim, max_batches, WLY_REASON_ASKED_FOR);
    } else if (sim->actors->count == 1) {
        run_serial_because(sim, max_batches, WLY_REASON_ONE_ACTOR);
    } else if (asked > 1) {
        run_as_asked(sim, max_batches, asked);
    } else if (sim->choice.cores == 1) {
        run_serial_because(sim, max_batches, WLY_REASON_ONE_CORE);
    } else if (max_batches < FIRST_STRETCH_BATCHES) {
        run_serial_because(sim, max_batches, WLY_REASON_SHORT_RUNS);
    } else {
        run_by_measurement(sim, max_batches);
    }
}

uint32_t whylate_sim_workers(const struct whylate_sim *sim)
{
    return WLY_MAX(sim->choice.workers, 1);
}

const char *whylate_sim_workers_reason(struct whylate_sim *sim)
{
    struct wly_choice *choice = &sim->choice;
    switch (choice->reason) {
    case WLY_REASON_NOT_MEASURED:
        return "serial: too little has run to tell what a tick costs";
    case WLY_REASON_ASKED_FOR:
        return choice->workers > 1 ? "parallel: the number of workers was set"
                                   : "serial: the number of workers was set to 1";
    case WLY_REASON_ONE_ACTOR:
        return "serial: the model is one unit, or one cluster of zero-delay ports";
    case WLY_REASON_ONE_CORE:
        return "serial: the process may use only one core";
    case WLY_REASON_NO_THREADS:
        return "serial: no worker thread could be started";
    case WLY_REASON_SHORT_RUNS:
        return "serial: the run is too short to repay waking other threads";
    case WLY_REASON_CHEAP_TICKS:
        snprintf(choice->text, sizeof choice->text,
                 "serial: a tick takes %.0f ns, and parallel runs pay from about %.0f ns",
                 choice->tick_ns, DEAR_TICK_NS);
        break;
    case WLY_REASON_DID_NOT_PAY:
        snprintf(choice->text, sizeof choice->text,
                 "serial: parallel was tried and ran at %.2f times the serial speed",
                 choice->speedup);
        break;
    case WLY_REASON_DEAR_TICKS:
        snprintf(choice->text, sizeof choice->text,
                 "parallel: a tick takes %.0f ns, and parallel runs pay from about %.0f ns",
                 choice->tick_ns, DEAR_TICK_NS);
        break;
    }
    return choice->text;
}
