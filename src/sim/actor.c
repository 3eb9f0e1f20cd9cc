/*
 * Dividing a model into actors, and running one edge of an actor.
 *
 * A FIFO side commits edge n with the sample of edge n - stages, so it can run that many edges
 * ahead of the other side. It cannot take that sample by looking, since the other side is elsewhere
 * in time. Instead each side notes the edge of each write or read beside the RAM slot concerned,
 * and the sample is the number of those that fell before the sampling instant. A note is not
 * overwritten before it has been counted, because the slot cannot be used again until then.
 */
#include "sim/actor.h"

#include "sim/fifo.h"
#include "sim/fifo_trace.h"
#include "sim/port.h"
#include "sim/unit.h"

#define UNKNOWN_TICK_NS 1000.0

/* The first edges are all timed. The intervals are prime so as not to follow a periodic load. */
#define FIRST_SAMPLES 4
#define DEAR_EDGE_NS 2000.0
#define DEAR_EDGE_INTERVAL 7
#define CHEAP_EDGE_INTERVAL 61
#define SAMPLE_WEIGHT (1.0 / 16)

/* A longer sample is more likely a preemption than a tick, and counts only as this long. */
#define OUTLIER_FACTOR 8.0
#define OUTLIER_FLOOR_NS 50000.0

static size_t find_root(size_t *parents, size_t rank)
{
    while (parents[rank] != rank) {
        parents[rank] = parents[parents[rank]];
        rank = parents[rank];
    }
    return rank;
}

/* Returns a forest over the ranks, with a tree for each cluster. Its root is the lowest rank. */
static size_t *find_clusters(const struct whylate_sim *sim, size_t *cluster_count)
{
    size_t *parents = wly_allocate(sim->units.count, sizeof *parents);
    for (size_t rank = 0; rank < sim->units.count; rank++) {
        parents[rank] = rank;
    }
    *cluster_count = sim->units.count;
    for (size_t i = 0; i < sim->ports.count; i++) {
        const struct whylate_port *port = sim->ports.items[i];
        const size_t a = find_root(parents, port->sender->rank);
        const size_t b = find_root(parents, port->receiver->rank);
        if (port->delay == 0 && a != b) {
            parents[WLY_MAX(a, b)] = WLY_MIN(a, b);
            --*cluster_count;
        }
    }
    return parents;
}

static void assign_units(struct whylate_sim *sim, size_t *parents)
{
    struct whylate_unit **units = sim->units.items;
    struct wly_actor *unused = sim->actors->items;
    for (size_t rank = 0; rank < sim->units.count; rank++) {
        const size_t root = find_root(parents, rank);
        units[rank]->actor = root == rank ? unused++ : units[root]->actor;
    }
    for (size_t rank = sim->units.count; rank-- > 0;) {
        struct whylate_unit *unit = units[rank];
        struct wly_actor *actor = unit->actor;
        unit->next_in_actor = actor->units;
        actor->units = unit;
        actor->unit_count++;
        actor->clock = unit->domain->clock;
        actor->clock_index = unit->domain->index;
        actor->wanted_owner = WLY_NO_WORKER;
        actor->pinned_owner = WLY_NO_WORKER;
        actor->cost_ns = wly_actor_cost_ns(actor) +
                         (unit->seed_cost_ns > 0 ? unit->seed_cost_ns : UNKNOWN_TICK_NS);
    }
}

/* Only counts, while the actor has no array yet. */
static void depend(const struct whylate_unit *unit, const struct whylate_unit *on, uint64_t slack)
{
    struct wly_actor *actor = unit->actor;
    if (actor == on->actor) {
        return;
    }
    if (actor->dependencies) {
        actor->dependencies[actor->dependency_count] =
            (struct wly_dependency){.on = on->actor, .slack = slack, .reached = {0, 1}};
    }
    actor->dependency_count++;
}

static void list_dependencies(const struct whylate_sim *sim)
{
    for (size_t i = 0; i < sim->ports.count; i++) {
        /* Messages take `delay` edges, and freed places one. */
        const struct whylate_port *port = sim->ports.items[i];
        depend(port->receiver, port->sender, port->delay - 1);
        depend(port->sender, port->receiver, 0);
    }
    for (size_t i = 0; i < sim->fifos.count; i++) {
        const struct whylate_fifo *fifo = sim->fifos.items[i];
        depend(fifo->reader.unit, fifo->writer.unit, fifo->reader.circuit.stages);
        depend(fifo->writer.unit, fifo->reader.unit, fifo->writer.circuit.stages);
    }
}

bool wly_actors_build(struct whylate_sim *sim)
{
    size_t count;
    size_t *parents = find_clusters(sim, &count);
    struct wly_actor *items = wly_sim_allocate(sim, count * sizeof *items);
    sim->actors = wly_sim_allocate(sim, sizeof *sim->actors);
    if (!sim->failed) {
        sim->actors->items = items;
        sim->actors->count = count;
        assign_units(sim, parents);
        list_dependencies(sim);
    }
    free(parents);
    for (size_t i = 0; i < count && !sim->failed; i++) {
        items[i].dependencies =
            wly_sim_allocate(sim, items[i].dependency_count * sizeof(struct wly_dependency));
        items[i].dependency_count = 0;
    }
    if (!sim->failed) {
        list_dependencies(sim);
    }
    return !sim->failed;
}

/* Rebuilds the side's samples for the edges before `end`. */
static inline void sample_before(struct wly_fifo_side *side, const struct whylate_sim_clock *clock,
                                 uint64_t end)
{
    const uint32_t slot_mask = side->circuit.pointer_mask / 2;
    for (; side->sampled_until < end; side->sampled_until++) {
        const struct whylate_sim_time instant = wly_edge_time(clock, side->sampled_until);
        for (;;) {
            /* Acquire: the other side's use of the RAM slot comes before ours. */
            const uint64_t until = atomic_load_explicit(
                &side->remote_notes[side->remote_count & slot_mask], memory_order_acquire);
            const bool is_from_an_earlier_lap = until <= side->remote_until;
            if (is_from_an_earlier_lap ||
                !wly_time_before(wly_edge_time(side->remote_clock, until - 1), instant)) {
                break;
            }
            side->remote_until = until;
            side->remote_count++;
        }
        wly_side_set_sample(side, side->sampled_until,
                            whylate_fifo_gray_of_(&side->circuit, side->remote_count));
    }
}

void wly_actors_enter(struct wly_actors *actors)
{
    for (struct wly_actor *actor = actors->items; actor < actors->items + actors->count; actor++) {
        actor->next = actor->units->cycle;
        actor->watched_cycle = actor->units->cycle;
        actor->report_at = UINT64_MAX;
        for (const struct whylate_unit *unit = actor->units; unit; unit = unit->next_in_actor) {
            for (struct wly_fifo_side *side = unit->sides; side; side = side->next_in_unit) {
                side->sampled_until = unit->cycle;
                side->remote_count = side->remote->circuit.count;
                side->remote_until = side->remote->unit->cycle;
            }
        }
    }
}

void wly_actors_leave(struct wly_actors *actors)
{
    for (struct wly_actor *actor = actors->items; actor < actors->items + actors->count; actor++) {
        if (actor->pinned_owner == WLY_NO_WORKER) {
            actor->wanted_owner = WLY_NO_WORKER;
        }
        for (const struct whylate_unit *unit = actor->units; unit; unit = unit->next_in_actor) {
            for (struct wly_fifo_side *side = unit->sides; side; side = side->next_in_unit) {
                sample_before(side, &actor->clock, unit->cycle);
            }
        }
    }
}

static inline bool is_met(struct wly_dependency *dependency, const struct whylate_sim_clock *clock,
                          uint64_t cycle)
{
    if (cycle < dependency->slack) {
        return true;
    }
    const struct whylate_sim_time needed = wly_edge_time(clock, cycle - dependency->slack);
    if (!wly_time_before(dependency->reached, needed)) {
        return true;
    }
    dependency->reached = wly_edge_time(&dependency->on->clock, wly_actor_next(dependency->on));
    return !wly_time_before(dependency->reached, needed);
}

static inline void commit(struct wly_fifo_side *side, const struct whylate_sim_clock *clock,
                          uint64_t cycle)
{
    if (wly_side_acted_at(side, cycle)) {
        const uint64_t slot = (side->circuit.count - 1) & (side->circuit.pointer_mask / 2);
        atomic_store_explicit(&side->notes[slot], cycle + 1, memory_order_release);
    }
    if (cycle >= side->circuit.stages) {
        sample_before(side, clock, cycle - side->circuit.stages + 1);
    }
    wly_trace_commit(side, cycle);
}

static void run_edge(struct wly_actor *actor, uint64_t cycle)
{
    for (struct whylate_unit *unit = actor->units; unit; unit = unit->next_in_actor) {
        wly_unit_tick(unit);
        if (unit->waits) {
            wly_trace_waits(unit);
        }
        for (struct wly_fifo_side *side = unit->sides; side; side = side->next_in_unit) {
            commit(side, &actor->clock, cycle);
        }
        unit->cycle = cycle + 1;
    }
}

static void learn_cost(struct wly_actor *actor, double sample_ns)
{
    double cost_ns = wly_actor_cost_ns(actor);
    if (actor->sample_count < FIRST_SAMPLES) {
        /* Cold caches only ever add, so the least of the first samples is the best. */
        cost_ns = actor->sample_count == 0 ? sample_ns : WLY_MIN(cost_ns, sample_ns);
        actor->sample_count++;
    } else {
        const double longest_ns = WLY_MAX(cost_ns * OUTLIER_FACTOR, OUTLIER_FLOOR_NS);
        cost_ns += (WLY_MIN(sample_ns, longest_ns) - cost_ns) * SAMPLE_WEIGHT;
    }
    if (actor->sample_count == FIRST_SAMPLES) {
        actor->edges_to_sample =
            (cost_ns > DEAR_EDGE_NS ? DEAR_EDGE_INTERVAL : CHEAP_EDGE_INTERVAL) - 1;
    }
    atomic_store_explicit(&actor->cost_ns, cost_ns, memory_order_relaxed);
}

bool wly_actor_is_ready(struct wly_actor *actor)
{
    const uint64_t cycle = actor->units->cycle;
    for (size_t i = 0; i < actor->dependency_count; i++) {
        if (!is_met(&actor->dependencies[i], &actor->clock, cycle)) {
            actor->waits_for = actor->dependencies[i].on;
            return false;
        }
    }
    return true;
}

void wly_actor_run_edge(struct wly_actor *actor)
{
    const uint64_t cycle = actor->units->cycle;
    if (actor->edges_to_sample > 0) {
        actor->edges_to_sample--;
        run_edge(actor, cycle);
    } else {
        const uint64_t start_ns = wly_host_ns();
        run_edge(actor, cycle);
        learn_cost(actor, (double)(wly_host_ns() - start_ns));
    }
    atomic_store_explicit(&actor->next, cycle + 1, memory_order_release);
}
