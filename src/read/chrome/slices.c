/* The slices of each thread: what encloses what, and when the thread was busy. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "read/chrome/trace.h"

struct open_slice {
    const struct wly_chrome_point *point;
    bool is_message;
    uint64_t id;
    uint32_t key;
};

struct stack {
    WLY_ARRAY(struct open_slice) open;
    uint32_t next_name; /* plus one */
};

struct nester {
    struct wly_chrome_trace *trace;
    const char *pattern; /* of the slices that are messages, or NULL */
    WLY_ARRAY(struct stack) stacks;
    WLY_ARRAY(struct wly_chrome_point) added;
    uint64_t message_count;
};

/* At one instant, slices with a duration come first and outermost first, to enclose the rest. */
static int compare_points(const void *left, const void *right)
{
    const struct wly_chrome_point *a = left;
    const struct wly_chrome_point *b = right;
    if (a->time_ns != b->time_ns) {
        return WLY_COMPARE(a->time_ns, b->time_ns);
    }
    uint64_t a_end = a->kind == WLY_CHROME_SLICE ? a->end_ns : 0;
    uint64_t b_end = b->kind == WLY_CHROME_SLICE ? b->end_ns : 0;
    return a_end != b_end ? WLY_COMPARE(b_end, a_end) : WLY_COMPARE(a->order, b->order);
}

static void sort_points(struct wly_chrome_trace *trace)
{
    if (trace->points.count) {
        qsort(trace->points.items, trace->points.count, sizeof *trace->points.items,
              compare_points);
    }
}

/* Gives each begin its end, so that from here on all slices are alike. */
static void pair_begins_with_ends(struct nester *nester)
{
    struct wly_chrome_trace *trace = nester->trace;
    for (size_t i = 0; i < trace->points.count; i++) {
        struct wly_chrome_point *point = &trace->points.items[i];
        struct stack *stack = WLY_AT(&nester->stacks, point->stream);
        if (point->kind == WLY_CHROME_SLICE_BEGIN) {
            point->end_ns = UINT64_MAX;
            WLY_APPEND(&stack->open)->point = point;
        } else if (point->kind == WLY_CHROME_SLICE_END && stack->open.count) {
            size_t begin = stack->open.items[--stack->open.count].point - trace->points.items;
            trace->points.items[begin].end_ns = point->time_ns;
        }
    }
    for (size_t i = 0; i < nester->stacks.count; i++) {
        nester->stacks.items[i].open.count = 0;
    }
}

static bool is_slice(const struct wly_chrome_point *point)
{
    return point->kind == WLY_CHROME_SLICE || point->kind == WLY_CHROME_SLICE_BEGIN;
}

static void bind_to_next_slices(struct nester *nester)
{
    for (size_t i = nester->trace->points.count; i-- > 0;) {
        struct wly_chrome_point *point = &nester->trace->points.items[i];
        struct stack *stack = &nester->stacks.items[point->stream];
        if (is_slice(point)) {
            stack->next_name = point->name + 1;
        } else if (point->binds_to_next) {
            point->slice = stack->next_name - 1;
        }
    }
}

/* Adds a point for the stack's top slice, if it or its parent is a message. */
static void add_async(struct nester *nester, const struct stack *stack, enum wly_chrome_kind kind)
{
    const struct open_slice *top = &stack->open.items[stack->open.count - 1];
    const struct open_slice *message = top->is_message || stack->open.count == 1 ? top : top - 1;
    uint64_t time_ns = kind == WLY_CHROME_ASYNC_BEGIN ? top->point->time_ns : top->point->end_ns;
    if (message->is_message && time_ns != UINT64_MAX) {
        struct wly_chrome_point *point = WLY_APPEND(&nester->added);
        *point = *top->point;
        point->time_ns = WLY_MIN(time_ns, message->point->end_ns);
        point->order = (uint32_t)(nester->trace->points.count + nester->added.count);
        point->kind = (uint8_t)kind;
        point->id = message->id;
        point->key = message->key;
        point->can_nest = true;
    }
}

static void close_slices(struct nester *nester, struct stack *stack, uint64_t before_ns)
{
    for (; stack->open.count; stack->open.count--) {
        if (stack->open.items[stack->open.count - 1].point->end_ns >= before_ns) {
            return;
        }
        add_async(nester, stack, WLY_CHROME_ASYNC_END);
    }
}

static void add_work(struct wly_chrome_trace *trace, const struct wly_chrome_point *slice)
{
    struct wly_chrome_thread *thread = WLY_AT(&trace->threads, slice->stream);
    struct wly_chrome_work work = {slice->time_ns, slice->end_ns, 0};
    if (thread->work.count) {
        const struct wly_chrome_work *last = &thread->work.items[thread->work.count - 1];
        work.busy_before_ns = last->busy_before_ns + (last->end_ns - last->begin_ns);
    }
    *WLY_APPEND(&thread->work) = work;
}

static void open_slice(struct nester *nester, struct stack *stack,
                       const struct wly_chrome_point *point)
{
    struct wly_chrome_trace *trace = nester->trace;
    if (!stack->open.count) {
        add_work(trace, point);
    }
    struct open_slice slice = {.point = point};
    if (nester->pattern && fnmatch(nester->pattern, wly_chrome_name(trace, point->name), 0) == 0) {
        char key[32];
        snprintf(key, sizeof key, "\n%" PRIu64, ++nester->message_count);
        slice.is_message = true;
        slice.key = wly_names_add(&trace->names, key);
        slice.id = wly_source_named_id(trace->source, key + 1);
    }
    *WLY_APPEND(&stack->open) = slice;
    add_async(nester, stack, WLY_CHROME_ASYNC_BEGIN);
}

static void sweep(struct nester *nester)
{
    for (size_t i = 0; i < nester->trace->points.count; i++) {
        struct wly_chrome_point *point = &nester->trace->points.items[i];
        struct stack *stack = &nester->stacks.items[point->stream];
        /* A slice still encloses a flow's point at its very end, but no other slice. */
        close_slices(nester, stack, point->time_ns + is_slice(point));
        if (is_slice(point)) {
            open_slice(nester, stack, point);
        } else if (stack->open.count) {
            const struct wly_chrome_point *top = stack->open.items[stack->open.count - 1].point;
            if (point->binds_to_next ? top->time_ns == point->time_ns
                                     : point->slice == WLY_NO_NAME) {
                point->slice = top->name;
                point->end_ns = top->time_ns == point->time_ns ? top->end_ns : point->time_ns;
            }
        }
    }
    for (size_t i = 0; i < nester->stacks.count; i++) {
        close_slices(nester, &nester->stacks.items[i], UINT64_MAX);
        free(nester->stacks.items[i].open.items);
    }
}

static int fail_on_pattern(const struct nester *nester, struct whylate_error *error)
{
    const struct wly_chrome_trace *trace = nester->trace;
    return wly_fail(error, "%s: no slice is called \"%s\"; `whylate info %s` lists the names",
                    wly_source_path(trace->source), nester->pattern,
                    wly_source_path(trace->source));
}

int wly_chrome_nest_slices(struct wly_chrome_trace *trace, struct whylate_error *error)
{
    struct nester nester = {.trace = trace, .pattern = wly_source_setting(trace->source, "slice")};
    sort_points(trace);
    pair_begins_with_ends(&nester);
    bind_to_next_slices(&nester);
    sweep(&nester);
    if (nester.pattern) {
        /* The chosen slices are the only messages. */
        free(trace->points.items);
        trace->points.items = nester.added.items;
        trace->points.count = trace->points.capacity = nester.added.count;
        sort_points(trace);
    }
    free(nester.stacks.items);
    return nester.pattern && !nester.message_count ? fail_on_pattern(&nester, error) : 0;
}

/* How many of the thread's outermost slices are over at `time_ns`. */
static size_t count_over(const struct wly_chrome_thread *thread, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = thread->work.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (thread->work.items[middle].end_ns <= time_ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

uint64_t wly_chrome_busy_ns(const struct wly_chrome_trace *trace, uint32_t stream,
                            uint64_t since_ns, uint64_t until_ns, uint64_t *end_ns)
{
    if (stream >= trace->threads.count) {
        return 0;
    }
    const struct wly_chrome_thread *thread = &trace->threads.items[stream];
    size_t from = count_over(thread, since_ns);
    size_t to = count_over(thread, until_ns);
    if (from >= to) {
        return 0;
    }
    const struct wly_chrome_work *first = &thread->work.items[from];
    const struct wly_chrome_work *last = &thread->work.items[to - 1];
    *end_ns = last->end_ns;
    return last->busy_before_ns + (last->end_ns - last->begin_ns) - first->busy_before_ns -
           (WLY_MAX(since_ns, first->begin_ns) - first->begin_ns);
}
