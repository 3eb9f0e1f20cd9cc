/* The canonical order of units, which makes results independent of the order of creation. */
#include "sim/model.h"
#include "sim/port.h"

#include <stdio.h>

struct ordering {
    struct whylate_unit **sorted; /* by domain id and path; a unit's rank is its place here */
    size_t *senders_left;         /* zero-delay inputs whose senders are not yet placed */
    size_t *heap;                 /* the ranks of the units that could come next */
    size_t heap_count;
};

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(struct whylate_unit *const *)a)->path,
                  (*(struct whylate_unit *const *)b)->path);
}

static int compare_domains_then_paths(const void *a, const void *b)
{
    const uint32_t a_id = (*(struct whylate_unit *const *)a)->domain->id;
    const uint32_t b_id = (*(struct whylate_unit *const *)b)->domain->id;
    return a_id != b_id ? WLY_COMPARE(a_id, b_id) : compare_paths(a, b);
}

static void push(struct ordering *ordering, size_t rank)
{
    size_t place = ordering->heap_count++;
    while (place > 0 && ordering->heap[(place - 1) / 2] > rank) {
        ordering->heap[place] = ordering->heap[(place - 1) / 2];
        place = (place - 1) / 2;
    }
    ordering->heap[place] = rank;
}

static size_t pop_lowest(struct ordering *ordering)
{
    size_t *heap = ordering->heap;
    const size_t lowest = heap[0];
    const size_t moved = heap[--ordering->heap_count];
    size_t place = 0;
    for (size_t child = 1; child < ordering->heap_count; child = 2 * place + 1) {
        if (child + 1 < ordering->heap_count && heap[child + 1] < heap[child]) {
            child++;
        }
        if (moved < heap[child]) {
            break;
        }
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = moved;
    return lowest;
}

/* Every unit that could not be placed has such a sender. */
static struct whylate_unit *unplaced_sender(const struct ordering *ordering,
                                            const struct whylate_unit *unit)
{
    const struct whylate_port *port = unit->inputs;
    while (port->delay != 0 || ordering->senders_left[port->sender->rank] == 0) {
        port = port->next_input;
    }
    return port->sender;
}

static bool fail_on_cycle(struct whylate_sim *sim, const struct ordering *ordering)
{
    size_t rank = 0;
    while (ordering->senders_left[rank] == 0) {
        rank++;
    }
    /* Walking back as many steps as there are units must end inside a cycle. */
    const struct whylate_unit *first = ordering->sorted[rank];
    for (size_t i = 0; i < sim->units.count; i++) {
        first = unplaced_sender(ordering, first);
    }
    char cycle[768];
    size_t length = (size_t)snprintf(cycle, sizeof cycle, "%s", first->path);
    const struct whylate_unit *unit = first;
    do {
        unit = unplaced_sender(ordering, unit);
        length += (size_t)snprintf(cycle + length, sizeof cycle - length, " <- %s", unit->path);
    } while (unit != first && length < sizeof cycle);
    return wly_sim_fail(sim, "zero-delay ports form a cycle: %s; give one of them a delay", cycle);
}

/* Kahn's algorithm, always taking the lowest rank. Returns the number of units placed. */
static size_t place_units(struct whylate_sim *sim, struct ordering *ordering)
{
    for (size_t i = 0; i < sim->ports.count; i++) {
        const struct whylate_port *port = sim->ports.items[i];
        ordering->senders_left[port->receiver->rank] += port->delay == 0;
    }
    for (size_t rank = 0; rank < sim->units.count; rank++) {
        if (ordering->senders_left[rank] == 0) {
            push(ordering, rank);
        }
    }
    size_t placed = 0;
    while (ordering->heap_count > 0) {
        struct whylate_unit *unit = ordering->sorted[pop_lowest(ordering)];
        sim->units.items[placed++] = unit;
        for (const struct whylate_port *port = unit->outputs; port; port = port->next_output) {
            if (port->delay == 0 && --ordering->senders_left[port->receiver->rank] == 0) {
                push(ordering, port->receiver->rank);
            }
        }
    }
    return placed;
}

static void rank_units(struct whylate_sim *sim)
{
    for (size_t i = 0; i < sim->units.count; i++) {
        sim->units.items[i]->rank = i;
    }
}

bool wly_sim_order_units(struct whylate_sim *sim)
{
    struct whylate_unit **units = sim->units.items;
    const size_t count = sim->units.count;
    const size_t pointer_bytes = sizeof(struct whylate_unit *);
    qsort(units, count, pointer_bytes, compare_paths);
    for (size_t i = 1; i < count; i++) {
        if (compare_paths(&units[i - 1], &units[i]) == 0) {
            return wly_sim_fail(sim, "two units have the path %s; paths must be unique",
                                units[i]->path);
        }
    }
    qsort(units, count, pointer_bytes, compare_domains_then_paths);
    rank_units(sim);

    struct ordering ordering = {
        .sorted = wly_copy(units, count * pointer_bytes),
        .senders_left = wly_allocate(count, sizeof(size_t)),
        .heap = wly_allocate(count, sizeof(size_t)),
    };
    if (place_units(sim, &ordering) == count) {
        rank_units(sim);
    } else {
        fail_on_cycle(sim, &ordering);
        memcpy(units, ordering.sorted, count * pointer_bytes);
    }
    free(ordering.sorted);
    free(ordering.senders_left);
    free(ordering.heap);
    return !sim->failed;
}
