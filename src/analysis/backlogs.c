#include "analysis/backlogs.h"

#include "analysis/excess.h"

/* Any pipeline makes a transaction wait for a few cycles, and a stall has a backlog only if it is
 * much longer. */
#define LEAST_STALL_CYCLES 5U
#define LEAST_CYCLES_WITH_BACKLOG 16U

/* So many like waits in a row show how long a unit takes over a transaction. */
#define LEAST_ROW 3U

/* Messages that are not late still carry a backlog on, for a part of the stall's length. */
#define AFTERMATH_PART 4U

/* The episodes of one root at one time. */
struct group {
    size_t first, end;
    const struct wly_episode *worst;
    const struct whylate_step *root; /* of the worst; NULL unless it is hardware */
    uint64_t start_ns, drained_ns;
    bool is_stall;
    size_t joins;     /* the group that it belongs to, or its own number */
    bool *is_reached; /* by unit, once it is needed */
};

struct edge {
    uint32_t sender, receiver;
};

struct joining {
    struct wly_episode *episodes;
    WLY_ARRAY(struct group) groups; /* by their starts */
    struct wly_names units;
    struct wly_map pace_cycles;   /* by unit: the longest that it takes over each of a row */
    WLY_ARRAY(struct edge) edges; /* by sender */
    size_t *first_edges;          /* by unit, and one more */
};

static uint32_t unit_of(struct joining *joining, const struct whylate_step *step)
{
    return wly_names_add(&joining->units, step->role ? step->role : "");
}

static uint64_t excess_ns(const struct group *group)
{
    const struct whylate_journey *worst = group->worst->worst;
    return worst->total_ns - WLY_MIN(worst->total_ns, worst->typical_ns);
}

static void add_episode(struct joining *joining, size_t number)
{
    const struct wly_episode *episode = &joining->episodes[number];
    if (!episode->joins_previous) {
        *WLY_APPEND(&joining->groups) = (struct group){.first = number, .start_ns = UINT64_MAX};
    }
    struct group *group = &joining->groups.items[joining->groups.count - 1];
    group->end = number + 1;
    const struct whylate_step *root = episode->is_of_hardware ? wly_episode_root(episode) : NULL;
    if (!root) {
        return;
    }
    group->start_ns = WLY_MIN(group->start_ns, episode->start_ns);
    group->drained_ns = WLY_MAX(group->drained_ns, episode->drained_ns);
    if (!group->worst || wly_compare_worst_first(episode->worst, group->worst->worst) < 0) {
        group->worst = episode;
        group->root = root;
    }
    for (size_t i = 0; i < episode->worst->chain_count; i++) {
        unit_of(joining, &episode->worst->chain[i]);
    }
    const uint32_t unit = unit_of(joining, root);
    if (wly_episode_is_congestion(episode) && !root->is_busy && episode->late_count >= LEAST_ROW &&
        root->cycles > wly_map_get(&joining->pace_cycles, unit, 0)) {
        wly_map_put(&joining->pace_cycles, unit, 0, root->cycles);
    }
}

static int by_start(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    const int order = WLY_COMPARE(a->start_ns, b->start_ns);
    return order ? order : WLY_COMPARE(a->first, b->first);
}

static int by_sender(const void *left, const void *right)
{
    return WLY_COMPARE(((const struct edge *)left)->sender, ((const struct edge *)right)->sender);
}

static void index_links(struct joining *joining, const struct wly_links *links)
{
    for (size_t i = 0; i < links->all.count; i++) {
        const uint32_t sender = wly_names_add(&joining->units, links->all.items[i].sender);
        const uint32_t receiver = wly_names_add(&joining->units, links->all.items[i].receiver);
        *WLY_APPEND(&joining->edges) = (struct edge){sender, receiver};
    }
    qsort(joining->edges.items, joining->edges.count, sizeof(struct edge), by_sender);
    joining->first_edges = wly_allocate(joining->units.texts.count + 1, sizeof(size_t));
    for (size_t unit = 0, i = 0; unit <= joining->units.texts.count; unit++) {
        while (i < joining->edges.count && joining->edges.items[i].sender < unit) {
            i++;
        }
        joining->first_edges[unit] = i;
    }
}

/* A backlog flows from the units in which the stall's messages waited to all that lie downstream.
 */
static bool *reach_of(struct joining *joining, const struct group *stall)
{
    bool *is_reached = wly_allocate(joining->units.texts.count, sizeof *is_reached);
    WLY_ARRAY(uint32_t) next = {0};
    for (size_t i = stall->first; i < stall->end; i++) {
        *WLY_APPEND(&next) = unit_of(joining, joining->episodes[i].worst->chain);
    }
    while (next.count) {
        const uint32_t unit = next.items[--next.count];
        for (size_t i = joining->first_edges[unit];
             !is_reached[unit] && i < joining->first_edges[unit + 1]; i++) {
            *WLY_APPEND(&next) = joining->edges.items[i].receiver;
        }
        is_reached[unit] = true;
    }
    free(next.items);
    return is_reached;
}

static bool is_stall(struct joining *joining, const struct group *group)
{
    const struct whylate_step *root = group->root;
    const uint64_t pace_cycles = wly_map_get(&joining->pace_cycles, unit_of(joining, root), 0);
    const bool is_usual =
        root->cycles && (root->cycles < LEAST_STALL_CYCLES || root->cycles <= 2 * pace_cycles);
    return root->clock && !wly_episode_is_congestion(group->worst) && (root->activity || !is_usual);
}

static bool is_backlog_of(struct joining *joining, const struct group *group, struct group *stall)
{
    if (group->is_stall || excess_ns(group) / 2 > excess_ns(stall) ||
        (!group->root->is_busy && 2 * group->root->ns > stall->root->ns)) {
        return false;
    }
    stall->is_reached = stall->is_reached ? stall->is_reached : reach_of(joining, stall);
    return stall->is_reached[unit_of(joining, group->root)];
}

/* Of several stalls whose backlogs are under way, it is the worst's. */
static void find_stalls(struct joining *joining)
{
    struct group *groups = joining->groups.items;
    WLY_ARRAY(struct group *) draining = {0};
    for (size_t i = 0; i < joining->groups.count; i++) {
        struct group *group = &groups[i];
        struct group *chosen = group;
        group->is_stall = group->root && is_stall(joining, group);
        size_t kept = 0;
        for (size_t k = 0; k < draining.count; k++) {
            struct group *stall = draining.items[k];
            if (!group->root ||
                stall->drained_ns + stall->root->ns / AFTERMATH_PART < group->start_ns) {
                free(stall->is_reached);
                continue;
            }
            draining.items[kept++] = stall;
            if ((chosen == group || excess_ns(stall) > excess_ns(chosen)) &&
                is_backlog_of(joining, group, stall)) {
                chosen = stall;
            }
        }
        draining.count = kept;
        group->joins = (size_t)(chosen - groups);
        /* A lone wait may be anybody's, and those would prolong a backlog for ever. */
        if (group->root && (group->end - group->first > 1 || group->worst->late_count > 1)) {
            chosen->drained_ns = WLY_MAX(chosen->drained_ns, group->drained_ns);
        }
        if (group->is_stall &&
            (!group->root->cycles || group->root->cycles >= LEAST_CYCLES_WITH_BACKLOG)) {
            *WLY_APPEND(&draining) = group;
        }
    }
    for (size_t k = 0; k < draining.count; k++) {
        free(draining.items[k]->is_reached);
    }
    free(draining.items);
}

static void lead_on(struct whylate_journey *journey, const struct whylate_step *root,
                    struct wly_step_store *store)
{
    struct whylate_step *steps = wly_allocate(journey->chain_count + 1, sizeof *steps);
    memcpy(steps, journey->chain, journey->chain_count * sizeof *steps);
    steps[journey->chain_count] = *root;
    steps[journey->chain_count++].tie = WHYLATE_TIE_AHEAD;
    journey->chain = *WLY_APPEND(&store->blocks) = steps;
}

static int by_stall(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    int order = WLY_COMPARE(a->joins, b->joins);
    order = order ? order : WLY_COMPARE(b->is_stall, a->is_stall);
    return order ? order : WLY_COMPARE(a->first, b->first);
}

static void regroup(struct joining *joining, size_t count, struct wly_step_store *store)
{
    struct group *groups = joining->groups.items;
    qsort(groups, joining->groups.count, sizeof *groups, by_stall);
    struct wly_episode *before = wly_copy(joining->episodes, count * sizeof *before);
    struct wly_episode *next = joining->episodes;
    const struct group *stall = groups;
    for (const struct group *group = groups; group < groups + joining->groups.count; group++) {
        stall = group->joins == stall->joins ? stall : group;
        for (size_t i = group->first; i < group->end; i++, next++) {
            *next = before[i];
            if (group != stall) {
                next->joins_previous = true;
                lead_on(next->worst, stall->root, store);
            }
        }
    }
    free(before);
}

void wly_join_backlogs(struct wly_incidents *incidents, const struct wly_links *links,
                       struct wly_step_store *store)
{
    if (!links->all.count || !incidents->episodes.count) {
        return;
    }
    struct joining joining = {.episodes = incidents->episodes.items};
    for (size_t i = 0; i < incidents->episodes.count; i++) {
        add_episode(&joining, i);
    }
    qsort(joining.groups.items, joining.groups.count, sizeof(struct group), by_start);
    index_links(&joining, links);
    find_stalls(&joining);
    regroup(&joining, incidents->episodes.count, store);
    free(joining.groups.items);
    free(joining.edges.items);
    free(joining.first_edges);
    wly_map_free(&joining.pace_cycles);
    wly_names_free(&joining.units);
}
