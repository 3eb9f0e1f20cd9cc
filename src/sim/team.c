/*
 * The parallel scheduler's workers.
 *
 * Each worker sweeps over the actors that it owns and runs those that can. With nothing to run it
 * spins briefly and then sleeps, until a neighbour of one of its actors or the window moves. There
 * is no barrier between the start and the end of a run.
 */
#include "sim/team.h"

#include <whylate/record.h>
#include <whylate/stream.h>

#include "sim/cores.h"
#include "sim/placement.h"
#include "sim/window.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* So that one actor with a long way to go does not keep others' neighbours waiting. */
#define EDGES_PER_VISIT 16

/* A spin that ends in sleep anyway halves the next, as happens when the cores are shared. */
#define LONGEST_SPIN_NS 200000
#define SHORTEST_SPIN_NS 1000

/* Wakers use no fence, so a wake-up can be missed, rarely. Sleep therefore has an end. */
#define FIRST_SLEEP_NS 1000000
#define LONGEST_SLEEP_NS 64000000

#define NUDGE_INTERVAL_NS 1000000

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): keeps threads' lines apart */
struct worker {
    _Alignas(WLY_CACHE_LINE) _Atomic uint32_t asleep; /* a futex */
    atomic_bool has_actors;
    _Atomic int core; /* where it last woke, or -1 */

    _Alignas(WLY_CACHE_LINE) struct wly_team *team;
    uint32_t index;
    pthread_t thread;
    WLY_ARRAY(struct wly_actor *) actors;
    uint64_t listed_placement;
    uint64_t spin_ns;
    uint64_t next_nudge_ns;
    uint64_t runs_joined;
    bool named;
};

struct wly_team {
    struct wly_window window;

    _Alignas(WLY_CACHE_LINE) struct whylate_sim *sim;
    struct worker *workers;
    uint32_t worker_count;
    pid_t process; /* that has the threads */
    bool has_enough_cores;
    _Atomic uint64_t placement; /* changes whenever an owner does */
    _Atomic uint32_t sleepers;

    _Alignas(WLY_CACHE_LINE) pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    uint64_t runs;
    uint32_t working; /* threads that have yet to leave the run */
    bool dismissed;
};

static void wake(struct worker *worker)
{
    if (worker->asleep && atomic_exchange(&worker->asleep, 0)) {
        syscall(SYS_futex, &worker->asleep, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    }
}

static bool anyone_sleeps(const struct wly_team *team)
{
    return atomic_load_explicit(&team->sleepers, memory_order_relaxed) > 0;
}

static void wake_neighbours(struct wly_team *team, const struct wly_actor *actor)
{
    for (size_t i = 0; i < actor->dependency_count; i++) {
        wake(&team->workers[wly_actor_owner(actor->dependencies[i].on)]);
    }
}

static void roll_window(struct wly_team *team)
{
    const uint64_t steps_before = team->window.admitted_steps;
    const struct wly_actor *awaited = wly_window_roll(&team->window);
    if (awaited) {
        wake(&team->workers[wly_actor_owner(awaited)]);
    }
    if (team->window.admitted_steps != steps_before) {
        for (uint32_t i = 0; i < team->worker_count; i++) {
            if (team->workers[i].has_actors) {
                wake(&team->workers[i]);
            }
        }
    }
}

static bool is_recorded(const struct wly_team *team)
{
    return team->sim->options[WHYLATE_SIM_RECORD_SCHEDULER] != 0;
}

static bool run_is_over(const struct wly_team *team)
{
    return team->window.finished || wly_sim_halted(team->sim);
}

static void list_own_actors(struct worker *worker)
{
    const struct wly_actors *actors = worker->team->sim->actors;
    worker->listed_placement = worker->team->placement;
    worker->actors.count = 0;
    for (size_t i = 0; i < actors->count; i++) {
        if (wly_actor_owner(&actors->items[i]) == worker->index) {
            *WLY_APPEND(&worker->actors) = &actors->items[i];
        }
    }
    worker->has_actors = worker->actors.count > 0;
}

static void hand_over(struct worker *worker, struct wly_actor *actor)
{
    struct wly_team *team = worker->team;
    const uint32_t to = wly_hand_over(team->sim, actor);
    if (to == worker->index) {
        return;
    }
    team->placement++;
    wake(&team->workers[to]);
    if (is_recorded(team)) {
        WHYLATE_NOTE("sim.move", actor->units->rank, WHYLATE_TEXT("unit", actor->units->path),
                     WHYLATE_U64("from_worker", worker->index), WHYLATE_U64("to_worker", to));
    }
}

/* Once for each step of the window, which is how far a live reader can fall behind. */
static void advance_streams(const struct wly_window *window, struct wly_actor *actor)
{
    const uint64_t step = atomic_load_explicit(&window->admitted_steps, memory_order_relaxed);
    if (actor->advanced_in_step != step) {
        actor->advanced_in_step = step;
        for (const struct whylate_unit *unit = actor->units; unit; unit = unit->next_in_actor) {
            whylate_stream_advance(unit->stream, unit->cycle);
        }
    }
}

/* Returns whether anything was done. */
static bool visit(struct worker *worker, struct wly_actor *actor)
{
    struct wly_team *team = worker->team;
    const uint64_t first = actor->units->cycle;
    const uint64_t count = WLY_MIN(wly_window_end(&team->window, actor) - first, EDGES_PER_VISIT);
    uint64_t done = 0;
    actor->waits_for = NULL;
    while (done < count && !wly_sim_halted(team->sim) && wly_actor_is_ready(actor)) {
        wly_actor_run_edge(actor);
        done++;
        if (anyone_sleeps(team)) {
            wake_neighbours(team, actor);
        }
    }
    if (actor->units->stream) {
        advance_streams(&team->window, actor);
    }
    const bool window_waits = first + done >= actor->report_at;
    if (window_waits) {
        roll_window(team);
    }
    const bool moves = actor->wanted_owner != WLY_NO_WORKER;
    if (moves) {
        hand_over(worker, actor);
    }
    return done > 0 || window_waits || moves;
}

static bool sweep(struct worker *worker)
{
    if (worker->listed_placement != worker->team->placement) {
        list_own_actors(worker);
    }
    bool progress = false;
    for (size_t i = 0; i < worker->actors.count; i++) {
        progress |= visit(worker, worker->actors.items[i]);
    }
    return progress;
}

/* Whether a sweep would do anything. */
static bool has_work(struct worker *worker)
{
    const struct wly_team *team = worker->team;
    if (run_is_over(team) || worker->listed_placement != team->placement) {
        return true;
    }
    for (size_t i = 0; i < worker->actors.count; i++) {
        struct wly_actor *actor = worker->actors.items[i];
        const uint64_t cycle = actor->units->cycle;
        if ((cycle < wly_window_end(&team->window, actor) && wly_actor_is_ready(actor)) ||
            cycle >= actor->report_at || actor->wanted_owner != WLY_NO_WORKER) {
            return true;
        }
    }
    return false;
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ __volatile__("yield");
#endif
}

static uint64_t longest_spin_ns(const struct wly_team *team)
{
    return team->has_enough_cores ? LONGEST_SPIN_NS : SHORTEST_SPIN_NS;
}

/* Notes the worker's core, and leaves it if another's is the same. Worker 0 is not ours to move. */
static void keep_apart(struct worker *worker)
{
    const struct wly_team *team = worker->team;
    worker->core = sched_getcpu();
    if (worker->index == 0 || !team->has_enough_cores || wly_host_ns() < worker->next_nudge_ns) {
        return;
    }
    cpu_set_t taken;
    CPU_ZERO(&taken);
    for (uint32_t i = 0; i < team->worker_count; i++) {
        if (i != worker->index) {
            CPU_SET(team->workers[i].core, &taken);
        }
    }
    if (CPU_ISSET(worker->core, &taken)) {
        wly_leave_cores(&taken);
        worker->core = sched_getcpu();
        worker->next_nudge_ns = wly_host_ns() + NUDGE_INTERVAL_NS;
        worker->spin_ns = LONGEST_SPIN_NS;
    }
}

static bool spin_for_work(struct worker *worker)
{
    const uint64_t end_ns = wly_host_ns() + worker->spin_ns;
    do {
        relax();
        if (has_work(worker)) {
            worker->spin_ns = WLY_MIN(worker->spin_ns * 2, longest_spin_ns(worker->team));
            return true;
        }
    } while (wly_host_ns() < end_ns);
    worker->spin_ns = WLY_MAX(worker->spin_ns / 2, SHORTEST_SPIN_NS);
    return false;
}

static void sleep_for_work(struct worker *worker)
{
    struct wly_team *team = worker->team;
    struct timespec timeout = {.tv_nsec = FIRST_SLEEP_NS};
    team->sleepers++;
    for (;;) {
        /* Whoever makes work after the look below sees the flag. */
        worker->asleep = 1;
        if (has_work(worker)) {
            break;
        }
        syscall(SYS_futex, &worker->asleep, FUTEX_WAIT_PRIVATE, 1, &timeout, NULL, 0);
        timeout.tv_nsec = WLY_MIN(timeout.tv_nsec * 2, LONGEST_SLEEP_NS);
    }
    worker->asleep = 0;
    team->sleepers--;
    keep_apart(worker);
}

/* Names the actor that is furthest behind, and what holds it. */
static void stamp_wait(const struct worker *worker, uint64_t id)
{
    const struct wly_actor *last = worker->actors.items[0];
    for (size_t i = 1; i < worker->actors.count; i++) {
        const struct wly_actor *actor = worker->actors.items[i];
        if (wly_time_before(wly_edge_time(&actor->clock, actor->units->cycle),
                            wly_edge_time(&last->clock, last->units->cycle))) {
            last = actor;
        }
    }
    WHYLATE_STAMP_IN(
        "sim.wait", "sim.wait.begin", id, WHYLATE_TEXT("unit", last->units->path),
        WHYLATE_U64("cycle", last->units->cycle),
        WHYLATE_TEXT("waits_for", last->waits_for ? last->waits_for->units->path : "(window)"));
}

static void wait_for_work(struct worker *worker)
{
    const bool recorded = is_recorded(worker->team) && worker->actors.count > 0;
    const uint64_t id = recorded ? whylate_unique_id() : 0;
    if (recorded) {
        stamp_wait(worker, id);
    }
    if (!spin_for_work(worker)) {
        sleep_for_work(worker);
    }
    if (recorded) {
        WHYLATE_STAMP_IN("sim.wait", "sim.wait.end", id);
    }
}

static void work(struct worker *worker)
{
    struct wly_team *team = worker->team;
    if (is_recorded(team) && worker->index > 0 && !worker->named) {
        char role[32];
        snprintf(role, sizeof role, "sim.worker.%u", worker->index);
        whylate_thread_begin(role);
        worker->named = true;
    }
    worker->spin_ns = longest_spin_ns(team);
    keep_apart(worker);
    list_own_actors(worker);
    while (!run_is_over(team)) {
        if (!sweep(worker)) {
            wait_for_work(worker);
        }
    }
    for (uint32_t i = 0; i < team->worker_count; i++) {
        wake(&team->workers[i]);
    }
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    struct wly_team *team = worker->team;
    pthread_mutex_lock(&team->lock);
    while (!team->dismissed) {
        if (worker->runs_joined == team->runs) {
            pthread_cond_wait(&team->changed, &team->lock);
            continue;
        }
        worker->runs_joined = team->runs;
        pthread_mutex_unlock(&team->lock);
        work(worker);
        pthread_mutex_lock(&team->lock);
        if (--team->working == 0) {
            pthread_cond_broadcast(&team->changed);
        }
    }
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

/* For a new team, and for a forked child, which inherits no threads. */
static void claim_for_this_process(struct wly_team *team)
{
    if (team->process != getpid()) {
        team->process = getpid();
        team->worker_count = 1;
        pthread_mutex_init(&team->lock, NULL);
        pthread_cond_init(&team->changed, NULL);
    }
}

static void end_threads(struct wly_team *team)
{
    pthread_mutex_lock(&team->lock);
    team->dismissed = true;
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
    for (uint32_t i = 1; i < team->worker_count; i++) {
        pthread_join(team->workers[i].thread, NULL);
    }
    team->dismissed = false;
    team->worker_count = 1;
}

void wly_team_dismiss(struct whylate_sim *sim)
{
    struct wly_team *team = sim->team;
    if (team) {
        claim_for_this_process(team);
        end_threads(team);
        for (size_t i = 0; i < WHYLATE_SIM_MAX_WORKERS; i++) {
            free(team->workers[i].actors.items);
        }
        pthread_cond_destroy(&team->changed);
        pthread_mutex_destroy(&team->lock);
        sim->team = NULL;
    }
}

static bool found_team(struct whylate_sim *sim)
{
    struct wly_team *team = wly_sim_allocate(sim, sizeof *team);
    struct worker *workers = wly_sim_allocate(sim, WHYLATE_SIM_MAX_WORKERS * sizeof *workers);
    if (!team || !workers || !wly_window_init(&team->window, sim)) {
        return false;
    }
    team->sim = sim;
    team->workers = workers;
    workers[0].team = team;
    sim->team = team;
    return true;
}

int wly_team_gather(struct whylate_sim *sim, uint32_t workers)
{
    if (!sim->team && !found_team(sim)) {
        return ENOMEM;
    }
    struct wly_team *team = sim->team;
    claim_for_this_process(team);
    if (team->worker_count == workers) {
        return 0;
    }
    end_threads(team);
    team->has_enough_cores = workers <= wly_usable_cores();
    for (; team->worker_count < workers; team->worker_count++) {
        struct worker *worker = &team->workers[team->worker_count];
        worker->team = team;
        worker->index = team->worker_count;
        worker->runs_joined = team->runs;
        worker->named = false;
        worker->core = -1;
        const int error = pthread_create(&worker->thread, NULL, serve, worker);
        if (error != 0) {
            end_threads(team);
            return error;
        }
        if (team->has_enough_cores) {
            wly_send_elsewhere(worker->thread);
        }
    }
    return 0;
}

static void work_together(struct wly_team *team)
{
    team->workers[0].core = sched_getcpu();
    pthread_mutex_lock(&team->lock);
    team->runs++;
    team->working = team->worker_count - 1;
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);

    work(&team->workers[0]);

    pthread_mutex_lock(&team->lock);
    while (team->working > 0) {
        pthread_cond_wait(&team->changed, &team->lock);
    }
    pthread_mutex_unlock(&team->lock);
}

uint64_t wly_run_parallel(struct whylate_sim *sim, uint64_t max_batches, bool may_give_up)
{
    struct wly_team *team = sim->team;
    const uint64_t batches_before = sim->batches;
    if (sim->actors->placed_workers != team->worker_count) {
        wly_place_actors(sim->actors, team->worker_count);
    }
    wly_actors_enter(sim->actors);
    wly_window_open(&team->window, max_batches, may_give_up);
    if (!run_is_over(team)) {
        work_together(team);
    }
    wly_window_close(&team->window);
    wly_actors_leave(sim->actors);
    return sim->batches - batches_before;
}
