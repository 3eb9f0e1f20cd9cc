#include "cause/intervals.h"

void wly_intervals_add(struct wly_intervals *intervals, uint64_t start_ns, uint64_t end_ns,
                       double weight)
{
    if (end_ns > start_ns) {
        *WLY_APPEND(&intervals->all) = (struct wly_interval){start_ns, end_ns, weight};
    }
}

struct edge {
    uint64_t time_ns;
    double weight; /* negative where an interval ends */
    int opens;     /* 1 or -1 */
};

static int earliest_first(const void *left, const void *right)
{
    const struct edge *a = left;
    const struct edge *b = right;
    return a->time_ns != b->time_ns ? WLY_COMPARE(a->time_ns, b->time_ns)
                                    : WLY_COMPARE(a->weight, b->weight);
}

void wly_intervals_flatten(struct wly_intervals *intervals)
{
    size_t count = 2 * intervals->all.count;
    if (count <= 2) {
        return;
    }
    struct edge *edges = wly_allocate(count, sizeof *edges);
    for (size_t i = 0; i < intervals->all.count; i++) {
        const struct wly_interval *interval = &intervals->all.items[i];
        edges[2 * i] = (struct edge){interval->start_ns, interval->weight, 1};
        edges[2 * i + 1] = (struct edge){interval->end_ns, -interval->weight, -1};
    }
    qsort(edges, count, sizeof *edges, earliest_first);
    intervals->all.count = 0;
    double weight = 0;
    int open = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        open += edges[i].opens;
        weight = open ? WLY_MAX(weight + edges[i].weight, 0) : 0;
        if (open) {
            wly_intervals_add(intervals, edges[i].time_ns, edges[i + 1].time_ns, weight);
        }
    }
    free(edges);
}

uint64_t wly_intervals_ns(const struct wly_intervals *intervals)
{
    uint64_t sum_ns = 0;
    for (size_t i = 0; i < intervals->all.count; i++) {
        sum_ns += intervals->all.items[i].end_ns - intervals->all.items[i].start_ns;
    }
    return sum_ns;
}

double wly_intervals_weighted_ns(const struct wly_intervals *intervals)
{
    double sum_ns = 0;
    for (size_t i = 0; i < intervals->all.count; i++) {
        const struct wly_interval *interval = &intervals->all.items[i];
        sum_ns += (double)(interval->end_ns - interval->start_ns) * interval->weight;
    }
    return sum_ns;
}

struct wly_intervals wly_intervals_in_state(const struct wly_intervals *intervals,
                                            const struct wly_thread_history *thread,
                                            enum whylate_thread_state state)
{
    struct wly_intervals parts = {0};
    for (size_t n = 0; n < intervals->all.count; n++) {
        const struct wly_interval *whole = &intervals->all.items[n];
        for (size_t i = wly_span_at(thread, whole->start_ns);
             i < thread->spans.count && thread->spans.items[i].time_ns < whole->end_ns; i++) {
            if (thread->spans.items[i].state == state) {
                wly_intervals_add(&parts, WLY_MAX(whole->start_ns, thread->spans.items[i].time_ns),
                                  WLY_MIN(whole->end_ns, wly_span_end_ns(thread, i)),
                                  whole->weight);
            }
        }
    }
    return parts;
}
