/* The graph of nodes: making, linking, opening, closing and freeing them. */
#include "analysis/tracker.h"

#define SLAB_NODES 256
#define CACHE_LINE_BYTES 64U
#define PREFETCHED_STEPS 8U
#define KEPT_STEP_CAPACITY 64 /* a freed node keeps arrays up to this size for its next use */

static void list_append(struct wly_node_list *list, struct wly_node *node)
{
    node->previous = list->last;
    node->next = NULL;
    *(list->last ? &list->last->next : &list->first) = node;
    list->last = node;
}

static void list_remove(struct wly_node_list *list, const struct wly_node *node)
{
    *(node->previous ? &node->previous->next : &list->first) = node->next;
    *(node->next ? &node->next->previous : &list->last) = node->previous;
}

static void enlist_root(struct wly_tracker *tracker, struct wly_node *root)
{
    list_append(root->is_open ? &tracker->open_roots : &tracker->lingering_roots, root);
    tracker->lingering_count += !root->is_open;
    root->listed_at = tracker->records;
    root->listed_ns = tracker->now_ns;
}

static void delist_root(struct wly_tracker *tracker, const struct wly_node *root)
{
    list_remove(root->is_open ? &tracker->open_roots : &tracker->lingering_roots, root);
    tracker->lingering_count -= !root->is_open;
}

static void join_cohort(struct wly_tracker *tracker, struct wly_node *node)
{
    if (!tracker->cohorts[!tracker->young_cohort].alive) {
        tracker->young_cohort = !tracker->young_cohort;
        tracker->cohorts[tracker->young_cohort].since_ns = tracker->now_ns;
    }
    struct wly_cohort *young = &tracker->cohorts[tracker->young_cohort];
    young->alive++;
    young->since_ns = WLY_MIN(young->since_ns, tracker->now_ns);
    node->cohort = (uint8_t)tracker->young_cohort;
}

struct wly_node *wly_node_new(struct wly_tracker *tracker, uint64_t id, uint64_t subkey)
{
    if (!tracker->free_nodes) {
        struct wly_node *slab = wly_allocate(SLAB_NODES, sizeof *slab);
        *WLY_APPEND(&tracker->slabs) = slab;
        for (size_t i = 0; i + 1 < SLAB_NODES; i++) {
            slab[i].next = &slab[i + 1];
        }
        tracker->free_nodes = slab;
    }
    struct wly_node *node = tracker->free_nodes;
    tracker->free_nodes = node->next;
    memset(node, 0, offsetof(struct wly_node, steps));
    node->id = node->message_id = id;
    node->subkey = subkey;
    node->serial = node->journey = ++tracker->serials;
    node->kind = node->opener = node->last_stage = WLY_NO_STAGE;
    node->is_current = node->is_open = true;
    node->is_kept_open = wly_map_get(&tracker->kept_open, id, subkey);
    wly_map_put(&tracker->node_by_id, id, subkey, (uintptr_t)node);
    enlist_root(tracker, node);
    join_cohort(tracker, node);
    return node;
}

struct wly_step *wly_node_add_step(struct wly_tracker *tracker, struct wly_node *node,
                                   const struct wly_term *term, const struct whylate_record *record)
{
    struct wly_timeline *timeline = &tracker->timelines->by_stream.items[record->stream];
    timeline->open_steps++;
    tracker->timelines->open_steps++;
    struct wly_step *step = WLY_APPEND(&node->steps);
    if (record->flags & WHYLATE_RECORD_LATE) {
        for (; step > node->steps.items && step[-1].record.time_ns > record->time_ns; step--) {
            *step = step[-1];
        }
    }
    step->record = *record;
    step->spell = timeline->spells.count;
    step->free_ns = timeline->free_ns;
    step->words_at = (uint32_t)node->words.count;
    size_t words = term->has_text ? whylate_record_words(term->event, record) : term->field_count;
    if (words) {
        WLY_RESERVE(&node->words, node->words.count + words);
        memcpy(node->words.items + node->words.count, record->values, words * sizeof(uint64_t));
        node->words.count += words;
    }
    return step;
}

/* A carrier without stages of its own takes nothing over from the holder of its bytes. */
static bool has_handed_on(const struct wly_node *node)
{
    for (size_t i = node->children.count; i-- > 0;) {
        const struct wly_node *child = node->children.items[i].child;
        if (!child->is_carrier || child->opener != WLY_NO_STAGE) {
            return true;
        }
    }
    return false;
}

bool wly_node_awaits_more(const struct wly_tracker *tracker, const struct wly_node *node)
{
    const struct wly_shape *shape = tracker->shape;
    if (node->has_end || node->is_dropped || node->is_discarded || !node->is_current) {
        return false;
    }
    if (node->opener == WLY_NO_STAGE) {
        return !node->children.count && !node->is_carrier && node->parents.count;
    }
    if (shape->from != WLY_NO_STAGE && node->kind != shape->from) {
        return false;
    }
    unsigned traits = wly_shape_traits(shape, node->kind, node->last_stage);
    return !(traits & WLY_TRAIT_ALONE) && !(traits & WLY_TRAIT_RESTS && has_handed_on(node));
}

static bool update_openness(struct wly_tracker *tracker, struct wly_node *node)
{
    bool is_open = node->open_children || node->is_kept_open || wly_node_awaits_more(tracker, node);
    if (is_open == node->is_open) {
        return false;
    }
    if (!node->parents.count) {
        delist_root(tracker, node);
        node->is_open = is_open;
        enlist_root(tracker, node);
        return false;
    }
    node->is_open = is_open;
    return true;
}

void wly_node_reconsider(struct wly_tracker *tracker, struct wly_node *node)
{
    if (!update_openness(tracker, node)) {
        return;
    }
    size_t base = tracker->stack.count;
    *WLY_APPEND(&tracker->stack) = node;
    while (tracker->stack.count > base) {
        const struct wly_node *changed = tracker->stack.items[--tracker->stack.count];
        for (size_t i = 0; i < changed->parents.count; i++) {
            struct wly_node *parent = changed->parents.items[i];
            parent->open_children += changed->is_open ? 1 : UINT32_MAX;
            if (update_openness(tracker, parent)) {
                *WLY_APPEND(&tracker->stack) = parent;
            }
        }
    }
}

static void adopt(struct wly_tracker *tracker, struct wly_node *parent, struct wly_node *child)
{
    if (!child->parents.count) {
        delist_root(tracker, child);
    }
    bool is_same_journey = child->journey == parent->journey;
    /* A merge's output answers to the input that came last. */
    if (!child->parents.count || parent->last_ns >= child->input_ns) {
        child->message_id = parent->message_id;
        child->journey = parent->journey;
        child->kind = parent->kind == WLY_NO_STAGE ? child->kind : parent->kind;
        child->input_ns = parent->last_ns;
        child->last_input_id =
            child->parents.count && is_same_journey ? parent->id : parent->message_id;
        if (child->opener == WLY_NO_STAGE) {
            child->last_ns = parent->last_ns;
            child->last_stage = parent->last_stage;
        }
    }
    *WLY_APPEND(&child->parents) = parent;
    child->fresh_parents++;
    parent->open_children += child->is_open;
}

void wly_node_link(struct wly_tracker *tracker, struct wly_node *parent, struct wly_node *child)
{
    for (size_t i = child->parents.count; i-- > 0;) {
        if (child->parents.items[i] == parent) {
            return;
        }
    }
    child->was_linked_late |= child->opener != WLY_NO_STAGE && !child->parents.count;
    *WLY_APPEND(&parent->children) = (struct wly_edge){child, (uint32_t)parent->steps.count};
    adopt(tracker, parent, child);
    wly_node_reconsider(tracker, child);
    wly_node_reconsider(tracker, parent);
}

void wly_node_pass_fresh_parents(struct wly_tracker *tracker, struct wly_node *node,
                                 struct wly_node *successor)
{
    for (; node->fresh_parents && node->parents.count > 1; node->fresh_parents--) {
        struct wly_node *parent = node->parents.items[--node->parents.count];
        parent->open_children -= node->is_open;
        for (size_t i = 0; i < parent->children.count; i++) {
            if (parent->children.items[i].child == node) {
                parent->children.items[i].child = successor;
            }
        }
        adopt(tracker, parent, successor);
        wly_node_reconsider(tracker, parent);
    }
}

bool wly_node_is_ancestor(struct wly_tracker *tracker, const struct wly_node *node,
                          struct wly_node *of)
{
    if (!node->children.count) {
        return node == of;
    }
    size_t base = tracker->stack.count;
    uint64_t visit = ++tracker->visits;
    bool is_found = false;
    *WLY_APPEND(&tracker->stack) = of;
    while (tracker->stack.count > base && !is_found) {
        const struct wly_node *descendant = tracker->stack.items[--tracker->stack.count];
        is_found = descendant == node;
        for (size_t i = 0; i < descendant->parents.count; i++) {
            if (descendant->parents.items[i]->visit != visit) {
                descendant->parents.items[i]->visit = visit;
                *WLY_APPEND(&tracker->stack) = descendant->parents.items[i];
            }
        }
    }
    tracker->stack.count = base;
    return is_found;
}

static void free_arrays(struct wly_node *node)
{
    free(node->steps.items);
    free(node->words.items);
    free(node->children.items);
    free(node->parents.items);
}

static void recycle(struct wly_tracker *tracker, struct wly_node *node)
{
    if (node->is_current) {
        wly_map_remove(&tracker->node_by_id, node->id, node->subkey);
    }
    if (tracker->finds_stragglers) {
        wly_stragglers_note_handed_on(&tracker->stragglers, node->id, node->subkey);
    }
    for (size_t i = 0; i < node->steps.count; i++) {
        tracker->timelines->by_stream.items[node->steps.items[i].record.stream].open_steps--;
    }
    tracker->timelines->open_steps -= node->steps.count;
    tracker->cohorts[node->cohort].alive--;
    if (node->steps.capacity > KEPT_STEP_CAPACITY) {
        free_arrays(node);
        *node = (struct wly_node){0};
    }
    node->serial = node->steps.count = node->words.count = node->children.count = 0;
    node->next = tracker->free_nodes;
    tracker->free_nodes = node;
}

static void remove_parent(struct wly_node *child, const struct wly_node *parent)
{
    size_t at = 0;
    while (child->parents.items[at] != parent) {
        at++;
    }
    child->was_merged |= child->parents.count > 1;
    child->parents.count--;
    memmove(&child->parents.items[at], &child->parents.items[at + 1],
            (child->parents.count - at) * sizeof(struct wly_node *));
}

/* If it is a link that came late, its children have been handed on too. */
static void suspect_straggler(struct wly_tracker *tracker, const struct wly_node *root)
{
    wly_stragglers_suspect(&tracker->stragglers, root->id, root->subkey);
    for (size_t i = 0; i < root->children.count; i++) {
        const struct wly_node *child = root->children.items[i].child;
        wly_stragglers_suspect(&tracker->stragglers, child->id, child->subkey);
    }
}

/* Journeys linger for long enough to leave the cache. */
static void prefetch_next_to_retire(const struct wly_tracker *tracker)
{
    const struct wly_node *next = tracker->lingering_roots.first;
    if (!next || !next->next) {
        return;
    }
    for (size_t at = 0; at < sizeof *next; at += CACHE_LINE_BYTES) {
        __builtin_prefetch((const char *)next->next + at);
    }
    size_t step_bytes = WLY_MIN(next->steps.count, PREFETCHED_STEPS) * sizeof *next->steps.items;
    for (size_t at = 0; at < step_bytes; at += CACHE_LINE_BYTES) {
        __builtin_prefetch((const char *)next->steps.items + at);
    }
    const struct wly_map *map = &tracker->node_by_id;
    __builtin_prefetch(&map->slots[wly_map_home(map, next->id, next->subkey)]);
}

void wly_node_retire(struct wly_tracker *tracker, struct wly_node *root)
{
    delist_root(tracker, root);
    prefetch_next_to_retire(tracker);
    if (tracker->finds_stragglers && !root->has_first_stage) {
        suspect_straggler(tracker, root);
    }
    tracker->hand_on(tracker->context, root);
    size_t base = tracker->stack.count;
    for (struct wly_node *node = root; node;
         node = tracker->stack.count > base ? tracker->stack.items[--tracker->stack.count] : NULL) {
        for (size_t i = 0; i < node->children.count; i++) {
            struct wly_node *child = node->children.items[i].child;
            remove_parent(child, node);
            if (!child->parents.count) {
                *WLY_APPEND(&tracker->stack) = child;
            }
        }
        recycle(tracker, node);
    }
}

void wly_tracker_free(struct wly_tracker *tracker)
{
    for (size_t slab = 0; slab < tracker->slabs.count; slab++) {
        for (size_t i = 0; i < SLAB_NODES; i++) {
            free_arrays(&tracker->slabs.items[slab][i]);
        }
        free(tracker->slabs.items[slab]);
    }
    free(tracker->slabs.items);
    free(tracker->stack.items);
    free(tracker->gaps.items);
    wly_map_free(&tracker->node_by_id);
    wly_ranges_free(tracker->ranges);
    wly_stragglers_free(&tracker->stragglers);
    wly_map_free(&tracker->kept_open);
}
