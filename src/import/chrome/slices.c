/* Follows the slices of each thread in time order: what encloses what, and what a flow binds to. */
#include <fnmatch.h>

#include "base/error.h"
#include "import/chrome/waits.h"

struct open_slice {
    struct wly_chrome_point point;
    uint64_t id; /* 0 unless it is a message */
};

struct thread {
    WLY_ARRAY(struct open_slice) open;
    struct wly_chrome_points unbound; /* the finishes that wait for its next slice */
    struct wly_chrome_work work;
};

struct follower {
    struct wly_chrome_trace *trace;
    WLY_ARRAY(struct thread) threads; /* by stream */
    struct wly_chrome_points instant;
    struct wly_chrome_waits waits;
    uint64_t message_count, async_count;
};

static struct open_slice *top_of(const struct thread *thread)
{
    return thread->open.count ? &thread->open.items[thread->open.count - 1] : NULL;
}

static void end_begun_slice(struct follower *follower, struct thread *thread, uint64_t end_ns)
{
    struct wly_chrome_point *slice = &thread->open.items[--thread->open.count].point;
    slice->kind = WLY_CHROME_SLICE;
    slice->end_ns = end_ns;
    wly_chrome_spool_by_time(follower->trace->by_time, slice);
}

/* Gives each begin its end, so that from here on all slices are alike. */
static int pair_edges(struct follower *follower, struct whylate_error *error)
{
    struct wly_spool *edges = follower->trace->edges;
    int status = wly_spool_rewind(edges, error);
    while (status >= 0 && (status = wly_chrome_next_points(edges, &follower->instant, error)) > 0) {
        for (size_t i = 0; i < follower->instant.count; i++) {
            const struct wly_chrome_point *edge = &follower->instant.items[i];
            struct thread *thread = WLY_AT(&follower->threads, edge->stream);
            if (edge->kind == WLY_CHROME_SLICE_BEGIN) {
                WLY_APPEND(&thread->open)->point = *edge;
            } else if (thread->open.count) {
                end_begun_slice(follower, thread, edge->time_ns);
            }
        }
    }
    for (size_t i = 0; i < follower->threads.count; i++) {
        while (follower->threads.items[i].open.count) {
            end_begun_slice(follower, &follower->threads.items[i], UINT64_MAX);
        }
    }
    return status;
}

/* Adds an async point for the thread's innermost slice, if it or its parent is a message. */
static void add_async(struct follower *follower, const struct thread *thread,
                      enum wly_chrome_kind kind)
{
    const struct open_slice *top = top_of(thread);
    const struct open_slice *message = top->id || thread->open.count == 1 ? top : top - 1;
    uint64_t time_ns = kind == WLY_CHROME_ASYNC_BEGIN ? top->point.time_ns : top->point.end_ns;
    if (message->id && time_ns != UINT64_MAX) {
        struct wly_chrome_point point = top->point;
        point.time_ns = WLY_MIN(time_ns, message->point.end_ns);
        point.order = ++follower->async_count;
        point.kind = (uint8_t)kind;
        point.id = message->id;
        point.can_nest = true;
        wly_chrome_spool_by_id(follower->trace->by_id, &point);
    }
}

static void close_slices(struct follower *follower, struct thread *thread, uint64_t before_ns)
{
    while (thread->open.count && top_of(thread)->point.end_ns < before_ns) {
        add_async(follower, thread, WLY_CHROME_ASYNC_END);
        thread->open.count--;
    }
}

/* "Step#1" and "Step#2" are one kind of message, "Step#*", which is to have one typical time. */
static uint32_t name_without_number(struct wly_chrome_trace *trace, uint32_t name)
{
    char *pattern = wly_chrome_pattern_of(wly_chrome_name(trace, name));
    uint32_t number = wly_names_add(&trace->names, pattern);
    free(pattern);
    return number;
}

static void open_slice(struct follower *follower, struct thread *thread,
                       const struct wly_chrome_point *point)
{
    struct wly_chrome_trace *trace = follower->trace;
    for (size_t i = 0; i < thread->unbound.count; i++) {
        wly_chrome_add_stage(trace, &thread->unbound.items[i], point->name);
    }
    thread->unbound.count = 0;
    if (!thread->open.count) {
        wly_chrome_begin_work(&thread->work, point);
    }
    bool is_message = trace->slice_pattern && !(point->is_gpu_copy && trace->has_original) &&
                      fnmatch(trace->slice_pattern, wly_chrome_name(trace, point->name), 0) == 0;
    *WLY_APPEND(&thread->open) =
        (struct open_slice){*point, is_message ? ++follower->message_count : 0};
    if (is_message && strpbrk(trace->slice_pattern, "*?[")) {
        top_of(thread)->point.name = name_without_number(trace, point->name);
    }
    add_async(follower, thread, WLY_CHROME_ASYNC_BEGIN);
}

static void bind_flow(struct follower *follower, struct thread *thread,
                      const struct wly_chrome_point *point)
{
    struct wly_chrome_trace *trace = follower->trace;
    const struct open_slice *top = top_of(thread);
    bool begins_slice = top && top->point.time_ns == point->time_ns;
    if (point->launches && begins_slice) {
        wly_chrome_note_launch(&follower->waits, point, top->point.end_ns);
    }
    wly_chrome_end_wait(&follower->waits, &thread->work, point);
    if (point->is_own_slice) {
        wly_chrome_add_stage(trace, point, point->name);
    } else if (!point->binds_to_next || begins_slice) {
        wly_chrome_add_stage(trace, point, top ? top->point.name : WLY_NO_NAME);
    } else if (*WLY_AT(&trace->last_slice_ns, point->stream) > point->time_ns) {
        *WLY_APPEND(&thread->unbound) = *point;
    } else {
        wly_chrome_add_stage(trace, point, WLY_NO_NAME);
    }
}

/* At one instant, slices come first and outermost first, to enclose the rest. */
static int compare_at_instant(const void *left, const void *right)
{
    const struct wly_chrome_point *a = left;
    const struct wly_chrome_point *b = right;
    if ((a->kind == WLY_CHROME_SLICE) != (b->kind == WLY_CHROME_SLICE)) {
        return a->kind == WLY_CHROME_SLICE ? -1 : 1;
    }
    return a->end_ns != b->end_ns ? WLY_COMPARE(b->end_ns, a->end_ns)
                                  : WLY_COMPARE(a->order, b->order);
}

static void follow_instant(struct follower *follower)
{
    struct wly_chrome_points *points = &follower->instant;
    qsort(points->items, points->count, sizeof *points->items, compare_at_instant);
    for (size_t i = 0; i < points->count; i++) {
        const struct wly_chrome_point *point = &points->items[i];
        struct thread *thread = WLY_AT(&follower->threads, point->stream);
        /* A slice still encloses a flow's point at its very end, but no other slice. */
        close_slices(follower, thread, point->time_ns + (point->kind == WLY_CHROME_SLICE));
        if (point->kind == WLY_CHROME_SLICE) {
            open_slice(follower, thread, point);
        } else if (point->kind == WLY_CHROME_WAIT) {
            wly_chrome_begin_wait(&follower->waits, &thread->work, point);
        } else {
            bind_flow(follower, thread, point);
        }
    }
}

int wly_chrome_follow_slices(struct wly_chrome_trace *trace, struct whylate_error *error)
{
    struct follower follower = {.trace = trace, .waits.trace = trace};
    int status = pair_edges(&follower, error) < 0 ? -1 : wly_spool_rewind(trace->by_time, error);
    while (status >= 0 &&
           (status = wly_chrome_next_points(trace->by_time, &follower.instant, error)) > 0) {
        follow_instant(&follower);
    }
    for (size_t i = 0; i < follower.threads.count; i++) {
        close_slices(&follower, &follower.threads.items[i], UINT64_MAX);
        free(follower.threads.items[i].open.items);
        free(follower.threads.items[i].unbound.items);
    }
    free(follower.threads.items);
    free(follower.instant.items);
    wly_map_free(&follower.waits.facts);
    if (status == 0 && trace->slice_pattern && !follower.message_count) {
        const char *path = wly_source_path(trace->source);
        return wly_fail(error, "%s: no slice is called \"%s\"; `whylate info %s` lists the names",
                        path, trace->slice_pattern, path);
    }
    return status;
}
