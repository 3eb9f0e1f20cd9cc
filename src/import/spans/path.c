/* The critical path of one trace, from its latest end back to its earliest start.
 *
 * A span waited for the child that ended last, and before that child's start for the one that ended
 * last by then, and so on. The rest is its own time. Here B is off the path:
 *
 *     root  |==--------==------==|
 *     A       |========|
 *     B            |------|
 *     C                  |======|
 */
#include "import/spans/spans.h"

#define NONE UINT32_MAX
#define MAX_DEPTH 1000 /* a span this deep counts as having no children */

/* The last node stands for the trace itself, and has the spans without a parent as children. */
struct node {
    uint32_t parent;
    uint32_t first_child, next_sibling; /* latest end first */
    uint32_t toward_end;                /* the child under which the trace ends, or NONE */
};

struct walk {
    const struct wly_span *spans;
    struct node *nodes;
    uint32_t count;
    struct wly_span_path *path;
    uint64_t cursor_ns;          /* the path is known from here on */
    const struct wly_span *next; /* the span that starts at the cursor, or NULL */
};

static int compare_by_end(const void *left, const void *right)
{
    const struct wly_span *a = left;
    const struct wly_span *b = right;
    if (a->end_ns != b->end_ns) {
        return WLY_COMPARE(a->end_ns, b->end_ns);
    }
    return a->start_ns != b->start_ns ? WLY_COMPARE(b->start_ns, a->start_ns)
                                      : memcmp(a, b, sizeof *a);
}

/* Exporters send a batch again if its answer was lost. */
static size_t drop_repeats(struct wly_span *spans, size_t count)
{
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (memcmp(&spans[i], &spans[kept - 1], sizeof *spans) != 0) {
            spans[kept++] = spans[i];
        }
    }
    return kept;
}

/* Where a client and a server share an id, the server is the client's child, and the parent of what
 * its own service does. */
static uint32_t find_parent(const struct walk *walk, const struct wly_map *by_id, uint32_t child)
{
    const struct wly_span *span = &walk->spans[child];
    uint64_t client = wly_map_get(by_id, span->id, 0);
    if ((span->flags & WLY_SPAN_SHARED) && client) {
        return (uint32_t)client - 1;
    }
    client = span->parent ? wly_map_get(by_id, span->parent, 0) : 0;
    uint64_t server = span->parent ? wly_map_get(by_id, span->parent, WLY_SPAN_SHARED) : 0;
    bool is_clients = client && (!server || (walk->spans[client - 1].service == span->service &&
                                             walk->spans[server - 1].service != span->service));
    uint64_t found = is_clients ? client : server;
    walk->path->orphans += span->parent && !found;
    return found ? (uint32_t)found - 1 : walk->count;
}

/* Parents that lead in a circle are cut, where the circle closes. */
static void cut_circles(struct walk *walk)
{
    uint32_t *seen_from = wly_allocate(walk->count, sizeof *seen_from);
    for (uint32_t i = 0; i < walk->count; i++) {
        uint32_t at = i;
        for (; at != walk->count && !seen_from[at]; at = walk->nodes[at].parent) {
            seen_from[at] = i + 1;
        }
        if (at != walk->count && seen_from[at] == i + 1) {
            walk->nodes[at].parent = walk->count;
        }
    }
    free(seen_from);
}

static void find_parents(struct walk *walk)
{
    struct wly_map by_id = {0};
    walk->path->orphans = 0;
    for (uint32_t i = 0; i < walk->count; i++) {
        wly_map_put(&by_id, walk->spans[i].id, walk->spans[i].flags & WLY_SPAN_SHARED, i + 1);
    }
    for (uint32_t i = 0; i <= walk->count; i++) {
        walk->nodes[i] =
            (struct node){i < walk->count ? find_parent(walk, &by_id, i) : NONE, NONE, NONE, NONE};
    }
    wly_map_free(&by_id);
    cut_circles(walk);
}

/* The least that `child` must move, modulo 2^64, if another clock has put it where it cannot be:
 * before its parent, or as a server beyond a client that was long enough to wait for it. */
static uint64_t skew_ns(const struct wly_span *parent, const struct wly_span *child)
{
    bool serves = child->flags & (WLY_SPAN_SERVES | WLY_SPAN_SHARED);
    if (child->start_ns < parent->start_ns && (serves || child->service != parent->service)) {
        return parent->start_ns - child->start_ns;
    }
    bool fits = child->end_ns - child->start_ns <= parent->end_ns - parent->start_ns;
    return serves && fits && !(child->flags & WLY_SPAN_FOLLOWS) && child->end_ns > parent->end_ns
               ? parent->end_ns - child->end_ns
               : 0;
}

static void move_span(struct wly_span *span, uint64_t by_ns)
{
    span->start_ns += by_ns;
    span->end_ns += by_ns;
}

/* Parents first, since a span takes those below it along. Returns whether any has moved. */
static bool undo_skew(const struct walk *walk, struct wly_span *spans)
{
    struct move {
        uint64_t ns;
        uint32_t below; /* the way back down */
        bool is_done;
    } *moves = wly_allocate(walk->count + 1, sizeof *moves);
    moves[walk->count].is_done = true;
    bool has_moved = false;
    for (uint32_t i = 0; i < walk->count; i++) {
        uint32_t at = i;
        for (; !moves[at].is_done; at = walk->nodes[at].parent) {
            moves[walk->nodes[at].parent].below = at;
        }
        while (at != i) {
            uint32_t parent = at;
            at = moves[parent].below;
            moves[at].is_done = true;
            if (parent != walk->count) {
                move_span(&spans[at], moves[parent].ns);
                uint64_t own_ns = skew_ns(&spans[parent], &spans[at]);
                move_span(&spans[at], own_ns);
                moves[at].ns = moves[parent].ns + own_ns;
                has_moved |= own_ns != 0;
            }
        }
    }
    free(moves);
    return has_moved;
}

static void build_tree(struct walk *walk)
{
    struct wly_span_path *path = walk->path;
    for (uint32_t i = 0; i < walk->count; i++) {
        struct node *parent = &walk->nodes[walk->nodes[i].parent];
        const struct wly_span *span = &walk->spans[i];
        walk->nodes[i].next_sibling = parent->first_child;
        parent->first_child = i;
        path->start_ns = WLY_MIN(path->start_ns, span->start_ns);
        if (parent == &walk->nodes[walk->count] &&
            (!path->root || span->start_ns <= path->root->start_ns)) {
            path->root = span;
        }
    }
    /* Of the spans that end last, an outer one may have waited for more than the inner. */
    uint32_t last = walk->count - 1;
    for (uint32_t at = last; at != walk->count; at = walk->nodes[at].parent) {
        last = walk->spans[at].end_ns == walk->spans[last].end_ns ? at : last;
    }
    for (; last != walk->count; last = walk->nodes[last].parent) {
        walk->nodes[walk->nodes[last].parent].toward_end = last;
    }
}

/* Gives the time from `since_ns` up to the cursor to `owner`. */
static void step_back(struct walk *walk, const struct wly_span *owner, uint64_t since_ns)
{
    if (since_ns < walk->cursor_ns) {
        *WLY_APPEND(&walk->path->steps) =
            (struct wly_span_step){walk->cursor_ns, owner, walk->next};
        walk->cursor_ns = since_ns;
        walk->next = NULL;
    }
}

/* A child that outlasts the cursor ran beside what came next. But clocks differ, so a little may be
 * cut off; and a client has waited for its server in any case. */
static bool was_awaited(const struct walk *walk, const struct wly_span *parent,
                        const struct wly_span *child)
{
    if (child->start_ns >= walk->cursor_ns || (parent && (child->flags & WLY_SPAN_FOLLOWS))) {
        return false;
    }
    uint64_t beyond_ns = child->end_ns - WLY_MIN(child->end_ns, walk->cursor_ns);
    bool is_call = parent && (child->flags & WLY_SPAN_SERVES) &&
                   walk->cursor_ns == parent->end_ns &&
                   child->end_ns - child->start_ns <= parent->end_ns - parent->start_ns;
    return !parent || is_call || beyond_ns <= (child->end_ns - child->start_ns) / 100;
}

/* Own time, or nobody's where the span had ended, as before a child that it only set off. */
static void step_back_within(struct walk *walk, const struct wly_span *span, uint64_t since_ns)
{
    if (span) {
        step_back(walk, NULL, WLY_MAX(span->end_ns, since_ns));
    }
    step_back(walk, span, since_ns);
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it. */
static void walk_span(struct walk *walk, uint32_t number, uint64_t floor_ns, int depth)
{
    const struct node *node = &walk->nodes[number];
    const struct wly_span *span = NULL;
    if (number < walk->count) {
        span = &walk->spans[number];
        floor_ns = WLY_MAX(floor_ns, span->start_ns);
    }
    if (node->toward_end != NONE && depth < MAX_DEPTH) {
        walk_span(walk, node->toward_end, floor_ns, depth + 1);
    }
    for (uint32_t at = node->first_child;
         at != NONE && depth < MAX_DEPTH && walk->cursor_ns > floor_ns;
         at = walk->nodes[at].next_sibling) {
        const struct wly_span *child = &walk->spans[at];
        if (at != node->toward_end && child->end_ns > WLY_MAX(floor_ns, child->start_ns) &&
            was_awaited(walk, span, child)) {
            step_back_within(walk, span, child->end_ns);
            walk_span(walk, at, floor_ns, depth + 1);
        }
    }
    step_back_within(walk, span, floor_ns);
    walk->next = walk->next ? walk->next : span;
}

size_t wly_find_span_path(struct wly_span *spans, size_t count, struct wly_span_path *path)
{
    qsort(spans, count, sizeof *spans, compare_by_end);
    count = drop_repeats(spans, count);
    path->root = NULL;
    path->start_ns = UINT64_MAX;
    path->steps.count = 0;
    struct walk walk = {.spans = spans,
                        .nodes = wly_allocate(count + 1, sizeof *walk.nodes),
                        .count = (uint32_t)count,
                        .path = path};
    find_parents(&walk);
    if (undo_skew(&walk, spans)) {
        qsort(spans, count, sizeof *spans, compare_by_end);
        find_parents(&walk);
    }
    walk.cursor_ns = spans[count - 1].end_ns;
    build_tree(&walk);
    walk_span(&walk, walk.count, path->start_ns, 0);
    free(walk.nodes);
    return count;
}
