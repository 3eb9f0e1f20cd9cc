/* A binary heap with one cursor for each sorted run. */
#include "stream/merge.h"

#include "base/heap.h"

#define MAX_SPARE_RUNS 16
#define MOVES_PER_RECORD 8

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

static inline int compare_records(const void *left, const void *right, void *catalog)
{
    const struct whylate_record *a = left;
    const struct whylate_record *b = right;
    return a->time_ns != b->time_ns ? WLY_COMPARE(a->time_ns, b->time_ns)
                                    : compare_within_ns(catalog, a, b);
}

static inline bool comes_first(const void *catalog, const struct wly_merge_cursor *a,
                               const struct wly_merge_cursor *b)
{
    if (__builtin_expect(a->time_ns == b->time_ns, 0)) {
        return compare_within_ns(catalog, a->next, b->next) < 0;
    }
    return a->time_ns < b->time_ns;
}

WLY_DEFINE_HEAP(cursors, struct wly_merge_cursor, comes_first)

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

/* Most runs are sorted but for a few back-dated records, which insertion mends in one sweep. When
 * that turns out to take long, the general sort takes over. */
static void sort_run(const struct wly_merge *merge, struct wly_run *run)
{
    struct whylate_record *records = run->records.items;
    void *catalog = (void *)merge->catalog;
    size_t moves_left = MOVES_PER_RECORD * run->records.count;
    for (size_t i = 1; i < run->records.count; i++) {
        if (compare_records(&records[i - 1], &records[i], catalog) <= 0) {
            continue;
        }
        struct whylate_record early = records[i];
        size_t at = i;
        do {
            records[at] = records[at - 1];
        } while (--at > 0 && compare_records(&records[at - 1], &early, catalog) > 0);
        records[at] = early;
        if (i - at > moves_left) {
            qsort_r(records, run->records.count, sizeof *records, compare_records, catalog);
            return;
        }
        moves_left -= i - at;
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
    cursors_raise(merge->catalog, merge->heap.items, merge->heap.count++, cursor);
}

static inline void sift_down(struct wly_merge *merge, size_t at, struct wly_merge_cursor cursor)
{
    cursors_lower(merge->catalog, merge->heap.items, merge->heap.count, at, cursor);
}

/* While the two earliest runs are ahead of all others, merges them without the heap, and without a
 * branch on which is next: for busy threads that is a coin toss. Ties are left to the heap. */
static size_t take_from_two(struct wly_merge *merge, uint64_t frontier_ns,
                            struct whylate_record *out, size_t capacity)
{
    struct wly_merge_cursor *heap = merge->heap.items;
    size_t runs = merge->heap.count;
    size_t second = runs > 2 && heap[2].time_ns < heap[1].time_ns ? 2 : 1;
    const size_t rivals[] = {3 - second, 2 * second + 1, 2 * second + 2};
    uint64_t limit_ns = frontier_ns;
    for (size_t i = 0; i < WLY_COUNT_OF(rivals); i++) {
        limit_ns = rivals[i] < runs ? WLY_MIN(limit_ns, heap[rivals[i]].time_ns) : limit_ns;
    }
    const struct whylate_record *a = heap[0].next;
    const struct whylate_record *b = heap[second].next;
    const struct whylate_record *a_last = heap[0].end - 1;
    const struct whylate_record *b_last = heap[second].end - 1;
    size_t count = 0;
    while (count < capacity && a < a_last && b < b_last && a->time_ns != b->time_ns) {
        bool a_is_next = a->time_ns < b->time_ns;
        const struct whylate_record *next = a_is_next ? a : b;
        if (next->time_ns >= limit_ns) {
            break;
        }
        out[count++] = *next;
        a += a_is_next;
        b += !a_is_next;
    }
    if (count) {
        struct wly_merge_cursor top = {a->time_ns, a, heap[0].end, heap[0].run};
        sift_down(merge, second,
                  (struct wly_merge_cursor){b->time_ns, b, heap[second].end, heap[second].run});
        sift_down(merge, 0, top);
    }
    return count;
}

size_t wly_merge_take(struct wly_merge *merge, uint64_t frontier_ns, struct whylate_record *out,
                      size_t capacity)
{
    while (merge->spent.count) {
        recycle(merge, merge->spent.items[--merge->spent.count]);
    }
    size_t count = 0;
    size_t pause = 0;
    while (count < capacity && merge->heap.count) {
        struct wly_merge_cursor top = merge->heap.items[0];
        if (top.time_ns >= frontier_ns && frontier_ns != UINT64_MAX) {
            break;
        }
        out[count++] = *top.next++;
        if (top.next < top.end) {
            top.time_ns = top.next->time_ns;
        } else {
            *WLY_APPEND(&merge->spent) = top.run;
            top = merge->heap.items[--merge->heap.count];
        }
        sift_down(merge, 0, top);
        if (merge->heap.count > 1 && pause-- == 0) {
            size_t taken = take_from_two(merge, frontier_ns, out + count, capacity - count);
            count += taken;
            pause = taken < 4 ? 64 : 0; /* many runs, or many ties: the heap alone is faster */
        }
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
