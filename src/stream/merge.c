/* A binary heap with one cursor for each sorted run. */
#include "stream/merge.h"

#include "base/heap.h"

#define MAX_SPARE_RUNS 16
#define MOVES_PER_RECORD 8
#define MOST_PLAYERS 16U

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
        if (records[i - 1].time_ns < records[i].time_ns ||
            compare_records(&records[i - 1], &records[i], catalog) <= 0) {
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

/* A knock-out among the runs. A key is a time, from the earliest on, and then a run's place. */
struct tournament {
    uint64_t base_ns, limit_ns;
    uint64_t
        losers[MOST_PLAYERS]; /* of the match above places 2n and 2n + 1; the winner is first */
    struct {
        const struct whylate_record *next, *last;
        uint64_t following; /* the key after that of `next`, worked out while others play */
    } players[MOST_PLAYERS];
};

static inline uint64_t key_of(const struct tournament *tournament, uint64_t time_ns, size_t player)
{
    return (WLY_MIN(time_ns, tournament->limit_ns) - tournament->base_ns) * MOST_PLAYERS + player;
}

/* It stops before a run's last two records, and before records of two runs with one time. */
__attribute__((always_inline)) static inline size_t
play(struct tournament *tournament, size_t places, struct whylate_record *out, size_t capacity)
{
    uint64_t limit = key_of(tournament, tournament->limit_ns, 0);
    uint64_t winner = tournament->losers[0];
    uint64_t previous = winner;
    struct whylate_record *to = out;
    for (; winner < limit; to++) {
        size_t player = winner % MOST_PLAYERS;
        const struct whylate_record *next = tournament->players[player].next;
        if ((winner ^ previous) - 1 < MOST_PLAYERS - 1 ||
            next >= tournament->players[player].last || to == out + capacity) {
            /* Amid one time, another run's records of that time may be still unseen. */
            for (; to > out && to[-1].time_ns == next->time_ns; to--) {
                tournament->players[previous % MOST_PLAYERS].next--;
            }
            break;
        }
        *to = *next;
        tournament->players[player].next = next + 1;
        previous = winner;
        winner = tournament->players[player].following;
        tournament->players[player].following = key_of(tournament, next[2].time_ns, player);
        for (size_t matches = places / 2; matches > 0; matches /= 2) {
            player /= 2;
            uint64_t rival = tournament->losers[matches + player];
            tournament->losers[matches + player] = WLY_MAX(winner, rival);
            winner = WLY_MIN(winner, rival);
        }
    }
    return (size_t)(to - out);
}

/* Merges the earliest few runs while they are ahead of all others, without a branch on which is
 * next: for busy threads that is a coin toss. Ties are left to the heap. */
static size_t take_from_few(struct wly_merge *merge, uint64_t frontier_ns,
                            struct whylate_record *out, size_t capacity)
{
    struct tournament tournament;
    struct wly_merge_cursor cursors[MOST_PLAYERS];
    uint64_t base_ns = tournament.base_ns = merge->heap.items->time_ns;
    uint64_t limit_ns =
        base_ns + WLY_MIN(frontier_ns - WLY_MIN(frontier_ns, base_ns), UINT64_MAX / MOST_PLAYERS);
    size_t count = 0;
    for (; count < MOST_PLAYERS && merge->heap.count && merge->heap.items->time_ns < limit_ns;
         count++) {
        cursors[count] = *merge->heap.items;
        merge->heap.count--;
        sift_down(merge, 0, merge->heap.items[merge->heap.count]);
    }
    tournament.limit_ns =
        merge->heap.count ? WLY_MIN(limit_ns, merge->heap.items->time_ns) : limit_ns;
    for (size_t i = 0; i < count; i++) {
        const struct whylate_record *next = tournament.players[i].next = cursors[i].next;
        bool is_short = cursors[i].end - next < 3;
        tournament.players[i].last = is_short ? next : cursors[i].end - 2;
        tournament.players[i].following = is_short ? 0 : key_of(&tournament, next[1].time_ns, i);
    }
    size_t places = count <= 2 ? 2 : count <= 4 ? 4 : MOST_PLAYERS;
    uint64_t winners[2 * MOST_PLAYERS];
    for (size_t i = 0; i < places; i++) {
        winners[places + i] = key_of(&tournament, i < count ? cursors[i].time_ns : UINT64_MAX, i);
    }
    for (size_t match = places; --match > 0;) {
        winners[match] = WLY_MIN(winners[2 * match], winners[2 * match + 1]);
        tournament.losers[match] = WLY_MAX(winners[2 * match], winners[2 * match + 1]);
    }
    tournament.losers[0] = winners[1];
    size_t taken = places == 2   ? play(&tournament, 2, out, capacity)
                   : places == 4 ? play(&tournament, 4, out, capacity)
                                 : play(&tournament, MOST_PLAYERS, out, capacity);
    for (size_t i = 0; i < count; i++) {
        cursors[i].next = tournament.players[i].next;
        cursors[i].time_ns = cursors[i].next->time_ns;
        cursors_raise(merge->catalog, merge->heap.items, merge->heap.count++, cursors[i]);
    }
    return taken;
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
        if (merge->heap.count && pause-- == 0) {
            size_t taken = take_from_few(merge, frontier_ns, out + count, capacity - count);
            count += taken;
            pause = taken < MOST_PLAYERS
                        ? 32
                        : 2; /* many runs, or many ties: the heap alone is faster */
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
