/* A binary heap with one cursor for each sorted run. */
#include "read/merge.h"

#define MAX_SPARE_RUNS 16

static int compare_edges(const struct wly_clock *a, uint64_t a_ticks, const struct wly_clock *b,
                         uint64_t b_ticks)
{
    if (!a || !b) {
        return WLY_COMPARE(a != NULL, b != NULL);
    }
    return a == b ? WLY_COMPARE(a_ticks, b_ticks)
                  : wly_edge_compare_within_ns(&a->scale, a_ticks, &b->scale, b_ticks);
}

static int compare_within_ns(const struct wly_catalog *catalog, const struct whylate_record *a,
                             const struct whylate_record *b)
{
    const struct wly_stream *a_stream = catalog->streams.items[a->stream];
    const struct wly_stream *b_stream = catalog->streams.items[b->stream];
    int order = compare_edges(a_stream->clock, a->ticks, b_stream->clock, b->ticks);
    if (!order) {
        order = WLY_COMPARE(catalog->events.items[a->event]->phase,
                            catalog->events.items[b->event]->phase);
    }
    /* A simulation's streams may be opened in any order, which must not show. */
    if (!order && a_stream->clock && a_stream->info.role != b_stream->info.role) {
        order = strcmp(a_stream->info.role, b_stream->info.role);
    }
    if (!order) {
        order = WLY_COMPARE(a->stream, b->stream);
    }
    return order ? order : WLY_COMPARE(a->ordinal, b->ordinal);
}

static int compare_records(const void *left, const void *right, void *catalog)
{
    const struct whylate_record *a = left;
    const struct whylate_record *b = right;
    return a->time_ns != b->time_ns ? WLY_COMPARE(a->time_ns, b->time_ns)
                                    : compare_within_ns(catalog, a, b);
}

static inline bool comes_first(const struct wly_merge *merge, const struct wly_merge_cursor *a,
                               const struct wly_merge_cursor *b)
{
    if (__builtin_expect(a->time_ns == b->time_ns, 0)) {
        return compare_within_ns(merge->catalog, a->next, b->next) < 0;
    }
    return a->time_ns < b->time_ns;
}

static void free_run(struct wly_run *run)
{
    free(run->records.items);
    free(run->words.items);
    free(run);
}

static void recycle(struct wly_merge *merge, struct wly_run *run)
{
    if (merge->spare.count < MAX_SPARE_RUNS) {
        *WLY_APPEND(&merge->spare) = run;
    } else {
        free_run(run);
    }
}

struct wly_run *wly_merge_new_run(struct wly_merge *merge)
{
    if (!merge->spare.count) {
        return wly_allocate(1, sizeof(struct wly_run));
    }
    struct wly_run *run = merge->spare.items[--merge->spare.count];
    run->records.count = run->words.count = 0;
    run->is_sorted = false;
    return run;
}

static void sort_run(const struct wly_merge *merge, struct wly_run *run)
{
    struct whylate_record *records = run->records.items;
    void *catalog = (void *)merge->catalog;
    for (size_t i = 1; i < run->records.count; i++) {
        if (compare_records(&records[i - 1], &records[i], catalog) > 0) {
            qsort_r(records, run->records.count, sizeof *records, compare_records, catalog);
            return;
        }
    }
}

void wly_merge_add(struct wly_merge *merge, struct wly_run *run)
{
    struct whylate_record *records = run->records.items;
    if (!run->records.count) {
        recycle(merge, run);
        return;
    }
    if (!run->is_sorted) {
        sort_run(merge, run);
    }
    for (size_t i = 0; i < run->records.count && records[i].time_ns < merge->given_ns; i++) {
        records[i].flags |= WHYLATE_RECORD_LATE;
    }
    merge->held_records += run->records.count;

    struct wly_merge_cursor cursor = {records->time_ns, records, records + run->records.count, run};
    WLY_RESERVE(&merge->heap, merge->heap.count + 1);
    size_t at = merge->heap.count++;
    for (; at > 0 && comes_first(merge, &cursor, &merge->heap.items[(at - 1) / 2]);
         at = (at - 1) / 2) {
        merge->heap.items[at] = merge->heap.items[(at - 1) / 2];
    }
    merge->heap.items[at] = cursor;
}

static inline void replace_top(struct wly_merge *merge, struct wly_merge_cursor cursor)
{
    struct wly_merge_cursor *heap = merge->heap.items;
    size_t count = merge->heap.count;
    size_t at = 0;
    for (size_t child = 1; child < count; child = 2 * at + 1) {
        child += child + 1 < count && comes_first(merge, &heap[child + 1], &heap[child]);
        if (!comes_first(merge, &heap[child], &cursor)) {
            break;
        }
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = cursor;
}

size_t wly_merge_take(struct wly_merge *merge, uint64_t frontier_ns, struct whylate_record *out,
                      size_t capacity)
{
    while (merge->spent.count) {
        recycle(merge, merge->spent.items[--merge->spent.count]);
    }
    size_t count = 0;
    while (count < capacity && merge->heap.count) {
        struct wly_merge_cursor top = merge->heap.items[0];
        if (top.time_ns >= frontier_ns && frontier_ns != UINT64_MAX) {
            break;
        }
        /* Records come in bursts, so take all that are before any other run's next. */
        uint64_t limit_ns = frontier_ns;
        for (size_t child = 1; child <= 2 && child < merge->heap.count; child++) {
            limit_ns = WLY_MIN(limit_ns, merge->heap.items[child].time_ns);
        }
        do {
            out[count++] = *top.next++;
        } while (count < capacity && top.next < top.end && top.next->time_ns < limit_ns);
        if (top.next < top.end) {
            top.time_ns = top.next->time_ns;
        } else {
            *WLY_APPEND(&merge->spent) = top.run;
            top = merge->heap.items[--merge->heap.count];
        }
        replace_top(merge, top);
    }
    if (count) {
        merge->given_ns = WLY_MAX(merge->given_ns, out[count - 1].time_ns);
    }
    merge->held_records -= count;
    return count;
}

void wly_merge_clear(struct wly_merge *merge)
{
    for (size_t i = 0; i < merge->heap.count; i++) {
        free_run(merge->heap.items[i].run);
    }
    for (size_t i = 0; i < merge->spent.count; i++) {
        free_run(merge->spent.items[i]);
    }
    for (size_t i = 0; i < merge->spare.count; i++) {
        free_run(merge->spare.items[i]);
    }
    free(merge->heap.items);
    free(merge->spent.items);
    free(merge->spare.items);
    *merge = (struct wly_merge){.catalog = merge->catalog};
}
