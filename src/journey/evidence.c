#include "journey/evidence.h"

/* A stage's order is noted against this many before it on other streams, and the last one's against
 * all. */
#define STAGES_COMPARED 12U

static uint64_t key_of(struct wly_fact fact)
{
    return (uint64_t)fact.kind << 32 | fact.stage;
}

static uint64_t subkey_of(struct wly_fact fact)
{
    return (uint64_t)fact.other << 32 | (uint32_t)fact.sort << 1 | fact.is_lossy;
}

void wly_evidence_add(struct wly_map *evidence, struct wly_fact fact, uint64_t count)
{
    wly_map_add(evidence, key_of(fact), subkey_of(fact), count);
}

uint64_t wly_evidence_count(const struct wly_map *evidence, struct wly_fact fact)
{
    return wly_map_get(evidence, key_of(fact), subkey_of(fact));
}

struct wly_fact wly_fact_of(const struct wly_map_slot *slot)
{
    return (struct wly_fact){(uint32_t)(slot->key >> 32), (uint32_t)slot->key,
                             (uint32_t)(slot->subkey >> 32), (uint16_t)slot->subkey >> 1,
                             slot->subkey & 1};
}

struct listing {
    const struct wly_node *node;
    struct wly_facts *facts;
    bool is_lossy, has_handed_on;
};

static void list(const struct listing *listing, enum wly_fact_sort sort, uint32_t stage,
                 uint32_t other)
{
    uint32_t kind = sort == WLY_FACT_BEFORE ? WLY_ANY_KIND : listing->node->kind;
    *WLY_APPEND(&listing->facts->all) =
        (struct wly_fact){kind, stage, other, (uint16_t)sort, listing->is_lossy};
}

static uint32_t stage_after(const struct wly_node *node, uint32_t at)
{
    return at + 1 < node->steps.count ? node->steps.items[at + 1].next_stage : WLY_NO_STEP;
}

static bool is_again(const struct wly_step *step)
{
    return step->marks & (WLY_STEP_REPEATS | WLY_STEP_SPREADS);
}

static void list_orders(const struct listing *listing, uint32_t at)
{
    const struct wly_step *steps = listing->node->steps.items;
    uint32_t earlier = at;
    bool is_last = stage_after(listing->node, at) == WLY_NO_STEP;
    for (unsigned n = 0; n < STAGES_COMPARED || is_last; n++) {
        earlier = wly_node_stage_before(listing->node, earlier, UINT64_MAX);
        if (earlier == WLY_NO_STEP) {
            break;
        }
        if (!is_again(&steps[earlier]) &&
            (!n || is_last || steps[earlier].record.stream != steps[at].record.stream)) {
            list(listing, WLY_FACT_BEFORE, steps[earlier].stage, steps[at].stage);
        }
    }
}

/* The first stage after `sender`'s on another stream, if that stream has only now been reached or
 * has waited for all of the sender's visit. Otherwise WLY_NO_STEP. */
static uint32_t receiver_of(const struct wly_node *node, uint32_t sender)
{
    const struct wly_step *steps = node->steps.items;
    uint32_t at = sender;
    for (unsigned n = 0; n < STAGES_COMPARED && (at = stage_after(node, at)) != WLY_NO_STEP; n++) {
        if (steps[at].record.stream != steps[sender].record.stream) {
            bool has_waited = steps[at].own_before == WLY_NO_STEP ||
                              steps[at].own_before < steps[sender].own_first;
            return has_waited && !is_again(&steps[at]) ? at : WLY_NO_STEP;
        }
    }
    return WLY_NO_STEP;
}

/* `send sent | receive` in one message, and `send | receive | sent` in another. A sender has begun
 * the message or has worked on it; a stream with one stage before this one may be a mere sibling.
 */
static void list_hand_over(const struct listing *listing, uint32_t at)
{
    const struct wly_step *steps = listing->node->steps.items;
    uint32_t before = steps[at].own_before;
    if (before == WLY_NO_STEP ||
        (steps[at].own_first != steps->next_stage && steps[before].own_before == WLY_NO_STEP)) {
        return;
    }
    uint32_t receiver = receiver_of(listing->node, before);
    if (receiver != WLY_NO_STEP && receiver > at) {
        list(listing, WLY_FACT_SENDS, steps[at].stage, steps[receiver].stage);
    }
}

/* A visit ends early where its stream takes another turn, as a worker of a pool may. */
static uint32_t end_of_visit(const struct wly_node *node, uint32_t at)
{
    const struct wly_step *steps = node->steps.items;
    uint32_t stage = steps[at].stage;
    while (steps[at].own_after != WLY_NO_STEP && steps[steps[at].own_after].stage != stage) {
        at = steps[at].own_after;
    }
    return at;
}

static void list_first_occurrence(const struct listing *listing, uint32_t at)
{
    const struct wly_node *node = listing->node;
    const struct wly_step *step = &node->steps.items[at];
    bool opens = at == node->steps.items->next_stage;
    list(listing, WLY_FACT_SEEN, step->stage, 0);
    if (!opens || node->was_linked_late) {
        list(listing, WLY_FACT_FOLLOWS, step->stage, 0);
    }
    if (!node->is_linked) {
        list(listing, opens ? WLY_FACT_OPENS : WLY_FACT_SECOND, step->stage, 0);
    }
    list_orders(listing, at);
    list_hand_over(listing, at);
    bool repeats = false;
    bool spreads = false;
    bool crosses = false;
    uint32_t peer_end = step->marks & WLY_STEP_RECURS ? end_of_visit(node, at) : 0;
    for (uint32_t later = at + 1; step->marks & WLY_STEP_RECURS && later < node->steps.count;
         later++) {
        const struct wly_step *again = &node->steps.items[later];
        repeats |= again->stage == step->stage && again->marks & WLY_STEP_REPEATS;
        if (again->stage == step->stage && again->marks & WLY_STEP_SPREADS) {
            uint32_t end = again->own_first == later ? end_of_visit(node, later) : 0;
            crosses |= later < peer_end && end > peer_end;
            peer_end = end;
            spreads = true;
        }
    }
    const bool holds[] = {repeats, spreads, crosses};
    for (unsigned i = 0; i < WLY_COUNT_OF(holds); i++) {
        if (holds[i]) {
            list(listing, WLY_FACT_REPEATS + i, step->stage, 0);
        }
    }
    if (node->is_overlapped && (repeats || spreads)) {
        list(listing, WLY_FACT_SURPLUS, WLY_NO_STAGE, 0);
    }
}

static bool outlives_links(const struct wly_node *node, uint32_t at)
{
    uint32_t steps = node->edges.count ? node->edges.items[node->edges.count - 1].parent_steps : 0;
    return steps && steps <= at &&
           node->steps.items[steps - 1].record.stream == node->steps.items[at].record.stream;
}

static void list_last_occurrence(const struct listing *listing, uint32_t at, bool may_go_on)
{
    const struct wly_node *node = listing->node;
    const struct wly_step *step = &node->steps.items[at];
    uint32_t next = stage_after(node, at);
    if (at + 1 < node->steps.count || is_again(step)) {
        list(listing, WLY_FACT_TRAILED, step->stage, 0);
    }
    if (next != WLY_NO_STEP) {
        list(listing, listing->has_handed_on ? WLY_FACT_NEXT_LINKED : WLY_FACT_NEXT, step->stage,
             node->steps.items[next].stage);
        if (step->own_after == WLY_NO_STEP && node->steps.items[next].own_first == next &&
            stage_after(node, next) != WLY_NO_STEP) {
            list(listing, WLY_FACT_MOVES, step->stage, 0);
        }
    } else if (!may_go_on && !node->is_dropped) {
        /* A holder of bytes with only one stage has left the rest to its segments. */
        bool hands_on =
            listing->has_handed_on || (node->holds_range && step->stage == node->opener);
        list(listing, hands_on ? WLY_FACT_HANDS_ON : WLY_FACT_STOPS, step->stage, 0);
        if (hands_on && outlives_links(node, at)) {
            list(listing, WLY_FACT_OUTLIVES_LINKS, step->stage, 0);
        }
    }
}

void wly_list_facts(const struct wly_node *node, bool is_lossy, bool may_go_on,
                    struct wly_facts *facts)
{
    struct listing listing = {node, facts, is_lossy, wly_node_has_handed_on(node)};
    facts->all.count = 0;
    if (node->opener == WLY_NO_STAGE || node->is_discarded) {
        return;
    }
    list(&listing, WLY_FACT_SEEN, WLY_NO_STAGE, 0);
    struct wly_size size = wly_node_size(node);
    list(&listing, WLY_FACT_STEPS, WLY_NO_STAGE, size.steps);
    list(&listing, WLY_FACT_STREAMS, WLY_NO_STAGE, size.streams);
    if (size.declared_ends) {
        list(&listing, WLY_FACT_DECLARED_ENDS, WLY_NO_STAGE, size.declared_ends);
    }
    if (node->is_overlapped) {
        list(&listing, WLY_FACT_OVERLAPPED, WLY_NO_STAGE, 0);
    }
    if (node->parents > 1) {
        list(&listing, WLY_FACT_MERGED, WLY_NO_STAGE, 0);
    }
    for (uint32_t at = 0; at < node->steps.count; at++) {
        const struct wly_step *step = &node->steps.items[at];
        if (step->stage == WLY_NO_STAGE) {
            continue;
        }
        if (!is_again(step)) {
            list_first_occurrence(&listing, at);
        }
        if (!(step->marks & WLY_STEP_RECURS)) {
            list_last_occurrence(&listing, at, may_go_on);
        }
        if (step->own_after == WLY_NO_STEP) {
            list(&listing, WLY_FACT_LEAVES, step->stage, 0);
        } else if (!(step->marks & WLY_STEP_REPEATS)) {
            list(&listing, WLY_FACT_STAYS, step->stage, 0);
        }
    }
}

void wly_evidence_add_links(struct wly_map *evidence, const struct wly_node *node)
{
    if (node->link_event && !node->is_return && !node->is_discarded) {
        bool leads_on = node->steps.count || node->edges.count;
        wly_evidence_add(evidence,
                         (struct wly_fact){WLY_OF_LINKS, node->link_event, 0,
                                           leads_on ? WLY_FACT_SEEN : WLY_FACT_STOPS, 0},
                         1);
    }
    size_t last_edge = node->reach.last_edge ? node->reach.last_edge : node->edges.count;
    if (last_edge && node->opener != WLY_NO_STAGE &&
        node->edges.items[last_edge - 1].child->kind == node->kind) {
        wly_evidence_add(evidence,
                         (struct wly_fact){node->kind, node->last_stage, 0, WLY_FACT_CHAINS, 0}, 1);
    }
    if (node->reach.last.node == node && outlives_links(node, node->reach.last.step) &&
        wly_edge_end(&node->edges.items[node->edges.count - 1]).node) {
        wly_evidence_add(evidence,
                         (struct wly_fact){node->kind, node->last_stage, 0, WLY_FACT_CALLED, 0}, 1);
    }
    for (size_t i = 0; i < node->edges.count; i++) {
        const struct wly_edge *edge = &node->edges.items[i];
        uint32_t next = wly_edge_next_stage(node, edge, 0);
        struct wly_place end = wly_edge_end(edge);
        if (next == WLY_NO_STEP || !end.node || wly_edge_is_return(edge)) {
            continue;
        }
        uint32_t waiter = wly_edge_next_stage(node, edge, wly_step_at(end)->record.time_ns);
        struct wly_fact fact = {.kind = WLY_ANY_KIND, .stage = wly_step_at(end)->stage};
        const struct wly_edge *sibling = edge + 1;
        sibling += sibling < node->edges.items + node->edges.count && wly_edge_is_return(sibling);
        if (sibling < node->edges.items + node->edges.count && !wly_edge_is_return(sibling) &&
            sibling->child->opener != WLY_NO_STAGE) {
            bool is_in_turn = wly_step_at(end)->record.time_ns <= sibling->child->first_ns;
            fact.other = sibling->child->opener;
            fact.sort = is_in_turn ? WLY_FACT_AWAITED : WLY_FACT_NOT_AWAITED;
            wly_evidence_add(evidence, fact, 1);
        }
        /* Each stage that came before the branch's end has not waited for it. */
        for (unsigned n = 0; next != WLY_NO_STEP && n < STAGES_COMPARED; n++) {
            fact.other = node->steps.items[next].stage;
            fact.sort = next == waiter ? WLY_FACT_AWAITED : WLY_FACT_NOT_AWAITED;
            wly_evidence_add(evidence, fact, 1);
            next = next == waiter ? WLY_NO_STEP : stage_after(node, next);
        }
    }
}
