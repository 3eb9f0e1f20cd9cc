/* The ways to run a simulation, its progress, and the termination record. */
#include "sim/model.h"
#include "sim/trace.h"

#include <inttypes.h>
#include <stdio.h>

uint64_t whylate_sim_batches(const struct whylate_sim *sim)
{
    return sim->batches;
}

struct whylate_sim_time wly_sim_latest_edge(const struct whylate_sim *sim)
{
    struct whylate_sim_time latest = {0, 1};
    for (size_t i = 0; i < sim->units.count; i++) {
        const struct whylate_unit *unit = sim->units.items[i];
        if (unit->cycle > 0) {
            const struct whylate_sim_time time =
                wly_edge_time(&unit->domain->clock, unit->cycle - 1);
            latest = wly_time_before(latest, time) ? time : latest;
        }
    }
    return latest;
}

struct whylate_sim_time whylate_sim_now(const struct whylate_sim *sim)
{
    const struct whylate_sim_time now = wly_sim_latest_edge(sim);
    return whylate_sim_seconds(now.numerator, now.denominator);
}

uint64_t whylate_domain_cycles(const struct whylate_domain *domain)
{
    const struct whylate_sim *sim = domain->sim;
    return sim->started && domain->unit_count > 0 ? sim->first_units[domain->index]->cycle : 0;
}

const struct whylate_sim_clock *whylate_domain_clock(const struct whylate_domain *domain)
{
    return &domain->clock;
}

/* The canonical order sorts by domain id first, so the rank settles every tie. */
static bool beats(const struct whylate_sim_termination *request,
                  const struct whylate_sim_termination *standing)
{
    if (!request->unit || !standing->unit) {
        return request->unit != NULL;
    }
    const int order = whylate_sim_time_compare(request->time, standing->time);
    return order != 0 ? order < 0 : request->unit->rank < standing->unit->rank;
}

static void request_stop(struct whylate_sim *sim, struct whylate_sim_termination request)
{
    struct wly_stop_request *stop = &sim->stop;
    pthread_mutex_lock(&sim->lock);
    if (!stop->made || beats(&request, &stop->record)) {
        snprintf(stop->message, sizeof stop->message, "%s", request.message ? request.message : "");
        stop->record = request;
        stop->record.message = stop->message;
        stop->made = true;
    }
    sim->halt = true;
    wly_sim_interrupt(sim);
    pthread_mutex_unlock(&sim->lock);
}

void whylate_unit_stop(struct whylate_unit *unit, int code, const char *message)
{
    if (!wly_unit_is_ticking(unit)) {
        wly_sim_fail(unit->sim, "%s: only the tick of unit %s may do this; see whylate_sim_stop()",
                     __func__, unit->path);
        return;
    }
    request_stop(unit->sim, (struct whylate_sim_termination){.unit = unit,
                                                             .domain_id = unit->domain->id,
                                                             .code = code,
                                                             .cycle = unit->cycle,
                                                             .time = whylate_unit_time(unit),
                                                             .message = message});
}

void whylate_sim_stop(struct whylate_sim *sim, int code, const char *message)
{
    request_stop(sim, (struct whylate_sim_termination){
                          .domain_id = WHYLATE_SIM_EXTERNAL, .code = code, .message = message});
}

const struct whylate_sim_termination *whylate_sim_termination(const struct whylate_sim *sim)
{
    return sim->stop_settled ? &sim->stop.record : NULL;
}

void whylate_sim_resume(struct whylate_sim *sim)
{
    if (sim->running) {
        wly_sim_refuse(sim, "%s: call it between runs", __func__);
        return;
    }
    pthread_mutex_lock(&sim->lock);
    sim->stop.made = false;
    sim->stop_settled = false;
    sim->halt = sim->failed;
    pthread_mutex_unlock(&sim->lock);
}

static enum whylate_sim_status settle_stop(struct whylate_sim *sim)
{
    struct whylate_sim_termination *record = &sim->stop.record;
    pthread_mutex_lock(&sim->lock);
    record->settled_time = whylate_sim_now(sim);
    if (!record->unit) {
        record->time = record->settled_time;
        record->cycle = sim->batches;
    }
    sim->stop_settled = true;
    pthread_mutex_unlock(&sim->lock);
    return WHYLATE_SIM_STOPPED;
}

static bool can_run(struct whylate_sim *sim)
{
    if (sim->running) {
        return wly_sim_fail(sim, "a tick tried to run its own simulation; return from it instead");
    }
    return whylate_sim_start(sim);
}

/*
 * Limits every clock to `count_edges` of `end`, or only to its range when that is NULL. An edge
 * runs only if its successor has a time. Returns whether the range cut a limit short.
 */
static bool set_limits(struct whylate_sim *sim, struct whylate_sim_time end,
                       uint64_t (*count_edges)(const struct whylate_sim_clock *,
                                               struct whylate_sim_time))
{
    bool cut_short = false;
    for (size_t i = 0; i < sim->calendar.clock_count; i++) {
        const struct whylate_sim_clock *clock = &sim->calendar.clocks[i];
        const uint64_t wanted = count_edges ? count_edges(clock, end) : UINT64_MAX;
        cut_short |= wanted > clock->last_edge;
        sim->limits[i] = WLY_MIN(wanted, clock->last_edge);
    }
    return cut_short;
}

static void fail_on_overflow(struct whylate_sim *sim)
{
    const struct whylate_domain *first = sim->first_units[0]->domain; /* whose range ends first */
    for (size_t i = 1; i < sim->calendar.clock_count; i++) {
        const struct whylate_domain *domain = sim->first_units[i]->domain;
        if (wly_time_before(wly_edge_time(&domain->clock, domain->clock.last_edge),
                            wly_edge_time(&first->clock, first->clock.last_edge))) {
            first = domain;
        }
    }
    wly_sim_fail(sim,
                 "domain %s: time overflows 64 bits after edge %" PRIu64
                 "; a rounder frequency or phase lasts longer",
                 first->name, first->clock.last_edge);
}

static enum whylate_sim_status run_to_limits(struct whylate_sim *sim, uint64_t max_batches,
                                             bool limits_cut_short)
{
    /* This thread may be inside a tick of another simulation. */
    const uint64_t *outer = whylate_ticking_cycle;
    sim->running = true;
    const uint64_t batches_before = sim->batches;
    wly_choose_and_run(sim, max_batches);
    sim->running = false;
    whylate_ticking_cycle = outer;
    wly_trace_advance_all(sim);

    if (!sim->halt && sim->batches - batches_before < max_batches && limits_cut_short) {
        fail_on_overflow(sim);
    }
    if (!sim->halt) {
        return WHYLATE_SIM_DONE;
    }
    return sim->failed ? WHYLATE_SIM_FAILED : settle_stop(sim);
}

enum whylate_sim_status whylate_sim_run_batches(struct whylate_sim *sim, uint64_t batches)
{
    if (!can_run(sim)) {
        return WHYLATE_SIM_FAILED;
    }
    return run_to_limits(sim, batches, set_limits(sim, (struct whylate_sim_time){0, 1}, NULL));
}

enum whylate_sim_status whylate_sim_run_to_time(struct whylate_sim *sim,
                                                struct whylate_sim_time end)
{
    if (!can_run(sim)) {
        return WHYLATE_SIM_FAILED;
    }
    if (end.denominator == 0) {
        wly_sim_refuse(sim, "%s: the time has a denominator of 0", __func__);
        return WHYLATE_SIM_FAILED;
    }
    return run_to_limits(sim, UINT64_MAX, set_limits(sim, end, wly_edges_before));
}

enum whylate_sim_status whylate_sim_run_cycles(struct whylate_sim *sim,
                                               const struct whylate_domain *domain, uint64_t cycles)
{
    if (!can_run(sim)) {
        return WHYLATE_SIM_FAILED;
    }
    if (!domain || domain->sim != sim || domain->unit_count == 0) {
        wly_sim_refuse(sim, "%s: the domain has no units in this simulation, so it never ticks",
                       __func__);
        return WHYLATE_SIM_FAILED;
    }
    if (cycles == 0) {
        return whylate_sim_run_batches(sim, 0);
    }
    const uint64_t done = whylate_domain_cycles(domain);
    const uint64_t last = done + WLY_MIN(cycles - 1, domain->clock.last_edge - done);
    const struct whylate_sim_time end = wly_edge_time(&domain->clock, last);
    return run_to_limits(sim, UINT64_MAX, set_limits(sim, end, wly_edges_through));
}

enum whylate_sim_status whylate_sim_run_until(struct whylate_sim *sim, bool (*done)(void *state),
                                              void *state, uint64_t poll_batches,
                                              uint64_t max_batches)
{
    enum whylate_sim_status status = whylate_sim_run_batches(sim, 0);
    while (status == WHYLATE_SIM_DONE && !done(state)) {
        if (max_batches == 0) {
            return WHYLATE_SIM_OUT_OF_BATCHES;
        }
        const uint64_t batches = WLY_MIN(WLY_MAX(poll_batches, 1), max_batches);
        status = whylate_sim_run_batches(sim, batches);
        max_batches -= batches;
    }
    return status;
}

static bool is_drained(void *sim)
{
    return whylate_sim_drained(sim);
}

enum whylate_sim_status whylate_sim_drain(struct whylate_sim *sim, uint64_t max_batches)
{
    return whylate_sim_run_until(sim, is_drained, sim, 1, max_batches);
}
