/*
 * Placing actors on workers, and moving them.
 *
 * An actor's load is its cost per edge times its edge rate: the host time that a simulated second
 * takes. A dependency on another worker's actor adds the cost of passing cache lines at each edge.
 */
#include "sim/placement.h"

#include <math.h>

#define CROSSING_NS 40.0
#define MOST_REFINEMENTS 256
#define LEAST_REFINEMENT_GAIN 0.01

/* A connected group stays on one worker up to this multiple of an even share. */
#define GROUP_ALLOWANCE 1.05

struct move {
    struct wly_actor *actor;
    uint32_t to;
    double gain; /* as a share of the busiest worker's load */
};

/* A run of the array of members. */
struct group {
    size_t first, count;
    double load;
};

static double edge_rate(const struct wly_actor *actor)
{
    return (double)actor->clock.denominator / (double)actor->clock.period;
}

static bool is_pinned(const struct wly_actor *actor)
{
    return atomic_load_explicit(&actor->pinned_owner, memory_order_relaxed) != WLY_NO_WORKER;
}

static void sum_loads(const struct wly_actors *actors, double *loads)
{
    memset(loads, 0, actors->placed_workers * sizeof *loads);
    for (size_t i = 0; i < actors->count; i++) {
        const struct wly_actor *actor = &actors->items[i];
        loads[actor->planned_owner] += actor->load;
        for (size_t j = 0; j < actor->dependency_count; j++) {
            if (actor->dependencies[j].on->planned_owner != actor->planned_owner) {
                loads[actor->planned_owner] += CROSSING_NS * edge_rate(actor);
            }
        }
    }
}

/* The larger of the two workers' loads after the move. */
static double load_after(const struct wly_actor *actor, uint32_t to, const double *loads)
{
    const uint32_t from = actor->planned_owner;
    const double own_crossing = CROSSING_NS * edge_rate(actor);
    double from_load = loads[from] - actor->load;
    double to_load = loads[to] + actor->load;
    for (size_t i = 0; i < actor->dependency_count; i++) {
        const struct wly_actor *other = actor->dependencies[i].on;
        const double other_crossing = CROSSING_NS * edge_rate(other);
        from_load += other->planned_owner == from ? other_crossing : -own_crossing;
        to_load += other->planned_owner == to ? -other_crossing : own_crossing;
    }
    return WLY_MAX(from_load, to_load);
}

static struct move best_move(const struct wly_actors *actors)
{
    double loads[WHYLATE_SIM_MAX_WORKERS];
    sum_loads(actors, loads);
    uint32_t busiest = 0;
    for (uint32_t worker = 1; worker < actors->placed_workers; worker++) {
        busiest = loads[worker] > loads[busiest] ? worker : busiest;
    }
    struct move best = {0};
    for (struct wly_actor *actor = actors->items; actor < actors->items + actors->count; actor++) {
        if (actor->planned_owner != busiest || is_pinned(actor)) {
            continue;
        }
        for (uint32_t to = 0; to < actors->placed_workers; to++) {
            const double gain =
                to == busiest ? 0 : 1 - load_after(actor, to, loads) / loads[busiest];
            if (gain > best.gain) {
                best = (struct move){actor, to, gain};
            }
        }
    }
    return best;
}

/* Appends the actor and all that are connected to it. An owner of 0 marks an actor as seen. */
static struct group gather_group(struct wly_actor *actor, struct wly_actor **members, size_t first)
{
    struct group group = {.first = first, .count = 1};
    members[first] = actor;
    actor->planned_owner = 0;
    for (size_t i = 0; i < group.count; i++) {
        const struct wly_actor *member = members[first + i];
        group.load += member->load;
        for (size_t j = 0; j < member->dependency_count; j++) {
            struct wly_actor *other = member->dependencies[j].on;
            if (other->planned_owner == WLY_NO_WORKER) {
                other->planned_owner = 0;
                members[first + group.count++] = other;
            }
        }
    }
    return group;
}

/* Lists the connected groups, with those that are too heavy split into single actors. */
static size_t list_groups(struct wly_actors *actors, struct wly_actor **members,
                          struct group *groups)
{
    double total = 0;
    for (size_t i = 0; i < actors->count; i++) {
        total += actors->items[i].load;
        actors->items[i].planned_owner = WLY_NO_WORKER;
    }
    size_t member_count = 0;
    size_t group_count = 0;
    for (size_t i = 0; i < actors->count; i++) {
        if (actors->items[i].planned_owner != WLY_NO_WORKER) {
            continue;
        }
        const struct group group = gather_group(&actors->items[i], members, member_count);
        if (group.load <= GROUP_ALLOWANCE * total / actors->placed_workers) {
            groups[group_count++] = group;
        } else {
            for (size_t j = group.first; j < group.first + group.count; j++) {
                groups[group_count++] = (struct group){j, 1, members[j]->load};
            }
        }
        member_count += group.count;
    }
    return group_count;
}

static int heaviest_first(const void *a, const void *b)
{
    const struct group *left = a;
    const struct group *right = b;
    const int order = WLY_COMPARE(right->load, left->load);
    return order != 0 ? order : WLY_COMPARE(left->first, right->first);
}

/* The heaviest group that is left goes to the lightest worker. */
static void deal_groups(struct wly_actors *actors)
{
    struct wly_actor **members = wly_allocate(actors->count, sizeof(struct wly_actor *));
    struct group *groups = wly_allocate(actors->count, sizeof *groups);
    const size_t group_count = list_groups(actors, members, groups);
    qsort(groups, group_count, sizeof *groups, heaviest_first);
    double loads[WHYLATE_SIM_MAX_WORKERS] = {0};
    for (const struct group *group = groups; group < groups + group_count; group++) {
        uint32_t lightest = 0;
        for (uint32_t worker = 1; worker < actors->placed_workers; worker++) {
            lightest = loads[worker] < loads[lightest] ? worker : lightest;
        }
        for (size_t i = group->first; i < group->first + group->count; i++) {
            struct wly_actor *actor = members[i];
            actor->planned_owner =
                is_pinned(actor) ? actor->pinned_owner % actors->placed_workers : lightest;
            loads[actor->planned_owner] += actor->load;
        }
    }
    free(members);
    free(groups);
}

/* Planning works on copies, since owners go on sampling and moving meanwhile. */
static void take_stock(struct wly_actors *actors)
{
    for (struct wly_actor *actor = actors->items; actor < actors->items + actors->count; actor++) {
        actor->load = WLY_MAX(wly_actor_cost_ns(actor), 1.0) * edge_rate(actor);
        actor->planned_owner = wly_actor_owner(actor);
    }
}

void wly_place_actors(struct wly_actors *actors, uint32_t workers)
{
    actors->placed_workers = workers;
    take_stock(actors);
    deal_groups(actors);
    for (int i = 0; i < MOST_REFINEMENTS; i++) {
        const struct move move = best_move(actors);
        if (move.gain < LEAST_REFINEMENT_GAIN) {
            break;
        }
        move.actor->planned_owner = move.to;
    }
    for (size_t i = 0; i < actors->count; i++) {
        actors->items[i].owner = actors->items[i].planned_owner;
    }
}

struct wly_actor *wly_request_move(struct wly_actors *actors, double min_gain)
{
    take_stock(actors);
    const struct move move = best_move(actors);
    uint32_t none = WLY_NO_WORKER;
    if (move.actor && move.gain >= min_gain &&
        atomic_compare_exchange_strong(&move.actor->wanted_owner, &none, move.to)) {
        return move.actor;
    }
    return NULL;
}

uint32_t wly_hand_over(struct whylate_sim *sim, struct wly_actor *actor)
{
    struct wly_actors *actors = sim->actors;
    const uint32_t from = wly_actor_owner(actor);
    const uint32_t to =
        atomic_exchange(&actor->wanted_owner, WLY_NO_WORKER) % actors->placed_workers;
    if (to != from) {
        pthread_mutex_lock(&sim->lock);
        actors->moves[actors->move_count++ % WHYLATE_SIM_KEPT_MOVES] =
            (struct whylate_sim_move){.unit = actor->units,
                                      .cycle = actor->units->cycle,
                                      .from_worker = from,
                                      .to_worker = to};
        pthread_mutex_unlock(&sim->lock);
        /* Release: the new owner takes over the units, FIFO sides and streams as they are. */
        atomic_store_explicit(&actor->owner, to, memory_order_release);
    }
    return to;
}

bool whylate_unit_set_cost(struct whylate_unit *unit, double tick_ns)
{
    if (!unit || !wly_sim_is_open(unit->sim, __func__)) {
        return false;
    }
    if (!isfinite(tick_ns) || tick_ns <= 0) {
        return wly_sim_refuse(unit->sim, "unit %s: a cost must be a positive number of nanoseconds",
                              unit->path);
    }
    unit->seed_cost_ns = tick_ns;
    return true;
}

bool whylate_unit_pin(struct whylate_unit *unit, uint32_t worker)
{
    if (!unit) {
        return false;
    }
    if (!unit->sim->started || worker >= WHYLATE_SIM_MAX_WORKERS) {
        return wly_sim_refuse(unit->sim, "unit %s: pin it after the start, to a worker below %d",
                              unit->path, WHYLATE_SIM_MAX_WORKERS);
    }
    unit->actor->pinned_owner = worker;
    unit->actor->wanted_owner = worker;
    return true;
}

uint32_t whylate_unit_worker(const struct whylate_unit *unit)
{
    return unit->actor ? wly_actor_owner(unit->actor) : 0;
}

uint64_t whylate_sim_move_count(const struct whylate_sim *sim)
{
    return sim->actors ? sim->actors->move_count : 0;
}

const struct whylate_sim_move *whylate_sim_move_at(const struct whylate_sim *sim, uint64_t index)
{
    const uint64_t count = whylate_sim_move_count(sim);
    if (index >= count || count - index > WHYLATE_SIM_KEPT_MOVES) {
        return NULL;
    }
    return &sim->actors->moves[index % WHYLATE_SIM_KEPT_MOVES];
}
