/* Admitting and retiring the steps of a parallel run, and settling a stop. */
#include "sim/window.h"

#include <whylate/record.h>

#include "sim/placement.h"

#include <sched.h>

/* However short the batches, planning takes no noticeable share of the time. */
#define LEAST_REBALANCE_INTERVAL_NS 200000

static bool is_recorded(const struct whylate_sim *sim)
{
    return sim->options[WHYLATE_SIM_RECORD_SCHEDULER] != 0;
}

/* Steps count from 1, so step `retired_steps` is the latest that has retired. */
static struct wly_step *step_at(struct wly_window *window, uint64_t number)
{
    return &window->steps[number % WLY_COUNT_OF(window->steps)];
}

static size_t cycles_bytes(const struct whylate_sim *sim)
{
    return sim->calendar.clock_count * sizeof(uint64_t);
}

bool wly_window_init(struct wly_window *window, struct whylate_sim *sim)
{
    window->sim = sim;
    window->admitted = wly_sim_allocate(sim, cycles_bytes(sim));
    for (size_t i = 0; i < WLY_COUNT_OF(window->steps); i++) {
        window->steps[i].cycles = wly_sim_allocate(sim, cycles_bytes(sim));
    }
    return !sim->failed;
}

static void publish_step(struct wly_window *window, uint64_t number, uint64_t batches)
{
    const struct wly_calendar *calendar = &window->sim->calendar;
    struct wly_step *step = step_at(window, number);
    step->batches = batches;
    for (size_t i = 0; i < calendar->clock_count; i++) {
        step->cycles[i] = calendar->cycles[i];
        atomic_store_explicit(&window->admitted[i], calendar->cycles[i], memory_order_relaxed);
    }
    window->admitted_steps = number;
}

static void admit(struct wly_window *window)
{
    struct whylate_sim *sim = window->sim;
    const uint64_t lookahead = sim->options[WHYLATE_SIM_LOOKAHEAD_BATCHES];
    const uint64_t most_steps = WLY_MIN(lookahead, WLY_WINDOW_STEPS);
    while (window->batches_left > 0 && !wly_sim_halted(sim) &&
           window->admitted_steps - window->retired_steps < most_steps) {
        const uint64_t wanted = WLY_MIN(lookahead / most_steps, window->batches_left);
        const uint64_t batches = wly_calendar_pass(&sim->calendar, sim->limits, wanted);
        window->batches_left = batches < wanted ? 0 : window->batches_left - batches;
        if (batches > 0) {
            const uint64_t latest = window->admitted_steps;
            if (is_recorded(sim)) {
                WHYLATE_STAMP_IN("sim.step", "sim.step.admit", latest + 1,
                                 WHYLATE_U64("batches", batches));
            }
            publish_step(window, latest + 1, step_at(window, latest)->batches + batches);
        }
    }
}

/* If some actor is not through the step, arranges for its owner to come back when it is. */
static bool is_complete(struct wly_window *window, const struct wly_step *step)
{
    const struct wly_actors *actors = window->sim->actors;
    for (; window->actors_through < actors->count; window->actors_through++) {
        struct wly_actor *actor = &actors->items[window->actors_through];
        const uint64_t needed = step->cycles[actor->clock_index];
        if (wly_actor_next(actor) < needed) {
            actor->report_at = needed;
            return false;
        }
        if (actor->report_at != UINT64_MAX) {
            actor->report_at = UINT64_MAX;
        }
    }
    window->actors_through = 0;
    return true;
}

static void rebalance(struct wly_window *window, uint64_t batches)
{
    const struct whylate_sim *sim = window->sim;
    const uint64_t interval = sim->options[WHYLATE_SIM_REBALANCE_BATCHES];
    if (interval == 0 || batches < WLY_MAX(interval, window->next_rebalance_batches) ||
        (window->moving && window->moving->wanted_owner != WLY_NO_WORKER)) {
        return;
    }
    const uint64_t now_ns = wly_host_ns();
    if (now_ns < window->next_rebalance_ns) {
        return;
    }
    const double min_gain = (double)sim->options[WHYLATE_SIM_MIN_GAIN_PERCENT] / 100;
    window->moving = wly_request_move(sim->actors, min_gain);
    const uint64_t cooldown = window->moving ? sim->options[WHYLATE_SIM_COOLDOWN_BATCHES] : 0;
    window->next_rebalance_batches = batches + WLY_MAX(interval, cooldown);
    window->next_rebalance_ns = now_ns + LEAST_REBALANCE_INTERVAL_NS;
}

static void roll(struct wly_window *window)
{
    admit(window);
    while (window->retired_steps < window->admitted_steps) {
        const struct wly_step *oldest = step_at(window, window->retired_steps + 1);
        if (!is_complete(window, oldest)) {
            return;
        }
        window->retired_steps++;
        if (is_recorded(window->sim)) {
            WHYLATE_STAMP_IN("sim.step", "sim.step.retire", window->retired_steps);
        }
        if (window->may_give_up && !wly_choice_parallel_pays(window->sim)) {
            window->batches_left = 0;
        }
        admit(window);
        rebalance(window, oldest->batches);
    }
    window->finished = true;
}

void wly_window_open(struct wly_window *window, uint64_t max_batches, bool may_give_up)
{
    window->finished = false;
    window->batches_left = max_batches;
    window->may_give_up = may_give_up;
    window->actors_through = 0;
    window->retired_steps = window->admitted_steps;
    publish_step(window, window->retired_steps, window->sim->batches);
    roll(window);
}

const struct wly_actor *wly_window_roll(struct wly_window *window)
{
    if (atomic_exchange_explicit(&window->busy, true, memory_order_acquire)) {
        sched_yield(); /* the holder may be waiting for this core */
        return NULL;
    }
    roll(window);
    const struct wly_actor *awaited = &window->sim->actors->items[window->actors_through];
    atomic_store_explicit(&window->busy, false, memory_order_release);
    return window->finished ? NULL : awaited;
}

/* The earliest pending edge depends on nothing, so each round makes progress. */
static void run_to_limits(struct whylate_sim *sim)
{
    const struct wly_actors *actors = sim->actors;
    for (bool progress = true; progress && !sim->failed;) {
        progress = false;
        for (struct wly_actor *actor = actors->items; actor < actors->items + actors->count;
             actor++) {
            while (actor->units->cycle < sim->limits[actor->clock_index] &&
                   wly_actor_is_ready(actor)) {
                wly_actor_run_edge(actor);
                progress = true;
            }
        }
    }
}

/* Sets the limits to just after the latest edge run, if any has run since the step. */
static void limit_to_latest_edge(struct whylate_sim *sim, const struct wly_step *retired)
{
    bool ran = false;
    for (size_t i = 0; i < sim->actors->count; i++) {
        const struct wly_actor *actor = &sim->actors->items[i];
        ran |= actor->units->cycle > retired->cycles[actor->clock_index];
    }
    const struct whylate_sim_time latest = wly_sim_latest_edge(sim);
    for (size_t i = 0; i < sim->calendar.clock_count; i++) {
        sim->limits[i] =
            ran ? wly_edges_through(&sim->calendar.clocks[i], latest) : retired->cycles[i];
    }
}

void wly_window_close(struct wly_window *window)
{
    struct whylate_sim *sim = window->sim;
    const struct wly_step *retired = step_at(window, window->retired_steps);
    sim->batches = retired->batches;
    if (window->finished || sim->failed) {
        return;
    }
    limit_to_latest_edge(sim, retired);
    run_to_limits(sim);

    /* The calendar stands at the window's far end; wind it back and count forward. */
    memcpy(sim->calendar.cycles, retired->cycles, cycles_bytes(sim));
    sim->calendar.next = sim->calendar.end;
    sim->batches += wly_calendar_pass(&sim->calendar, sim->limits, UINT64_MAX);
}
