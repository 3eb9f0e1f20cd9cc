/*
 * Puts the edges of several clocks into exact time order.
 *
 * Comparing fractions costs two wide multiplications, so edges are first sorted by an integer key
 * that is known to lie close to their time. Keys more than TOLERANCE apart prove the order. Closer
 * ones prove nothing, and the exact times decide both order and coincidence. Keys are derived
 * afresh from the exact times at each refill, so their error never accumulates.
 *
 * A key counts 2^-32 of the shortest period from the earliest pending edge, above KEY_SHIFT bits
 * that hold the clock's index. Its error is under 2 at a refill and grows by under 2 with each
 * step, of which there are at most 8193. A run of close keys is far shorter than a period (4096
 * clocks times the tolerance is 2^27), so it holds each clock at most once.
 *
 * The sort is by buckets, which costs the same per edge however many clocks there are.
 */
#include "sim/calendar.h"

#include "base/memory.h"

#include <string.h>

#define KEY_SHIFT 12
#define KEYS_PER_PERIOD 0x1p32
#define PERIOD_KEY (UINT64_C(1) << (32 + KEY_SHIFT))
#define TOLERANCE (UINT64_C(1) << (15 + KEY_SHIFT))
#define LONGEST_RUN (PERIOD_KEY / 16)
#define KEY_CEILING 0x1p49 /* stands for anything later, and lies past every refill */
#define MIN_CHUNK 2048
#define LEAST_WORTHWHILE_CHUNK 128
#define BUCKETS_PER_KEY 4 /* at most */
#define LONGEST_INSERTION 64

static double period_seconds(const struct whylate_sim_clock *clock)
{
    return (double)clock->period / (double)clock->denominator;
}

static uint64_t key_of_seconds(const struct wly_calendar *calendar, double seconds)
{
    const double key = seconds / calendar->shortest_period_s * KEYS_PER_PERIOD;
    return (uint64_t)(key < KEY_CEILING ? key : KEY_CEILING) << KEY_SHIFT;
}

void wly_calendar_init(struct wly_calendar *calendar, const struct whylate_sim_clock *clocks,
                       size_t clock_count)
{
    const size_t chunk = WLY_MAX(2 * clock_count, MIN_CHUNK);
    const size_t most_keys = chunk + chunk / 16 + clock_count + 1;
    *calendar = (struct wly_calendar){
        .clock_count = clock_count,
        .clocks = wly_copy(clocks, clock_count * sizeof *clocks),
        .cycles = wly_allocate(clock_count, sizeof(uint64_t)),
        .shortest_period_s = period_seconds(&clocks[0]),
        .steps = wly_allocate(clock_count, sizeof(uint64_t)),
        .first_keys = wly_allocate(clock_count, sizeof(uint64_t)),
        .counted = wly_allocate(clock_count, sizeof(uint64_t)),
        .keys = wly_allocate(most_keys, sizeof(uint64_t)),
        .sorted_keys = wly_allocate(most_keys, sizeof(uint64_t)),
        .buckets = wly_allocate(BUCKETS_PER_KEY * most_keys, sizeof(uint16_t)),
        .entries = wly_allocate(most_keys, sizeof(wly_entry)),
    };
    for (size_t i = 1; i < clock_count; i++) {
        calendar->shortest_period_s =
            WLY_MIN(calendar->shortest_period_s, period_seconds(&clocks[i]));
    }
    double edges_per_second = 0;
    for (size_t i = 0; i < clock_count; i++) {
        calendar->steps[i] = key_of_seconds(calendar, period_seconds(&clocks[i]));
        edges_per_second += 1 / period_seconds(&clocks[i]);
    }
    calendar->span = key_of_seconds(calendar, (double)chunk / edges_per_second);
}

void wly_calendar_free(struct wly_calendar *calendar)
{
    free(calendar->clocks);
    free(calendar->cycles);
    free(calendar->steps);
    free(calendar->first_keys);
    free(calendar->counted);
    free(calendar->keys);
    free(calendar->sorted_keys);
    free(calendar->buckets);
    free(calendar->entries);
}

static struct whylate_sim_time next_time(const struct wly_calendar *calendar, size_t clock)
{
    return wly_edge_time(&calendar->clocks[clock], calendar->cycles[clock]);
}

static void find_first_keys(struct wly_calendar *calendar)
{
    struct whylate_sim_time earliest = next_time(calendar, 0);
    for (size_t i = 1; i < calendar->clock_count; i++) {
        if (wly_time_before(next_time(calendar, i), earliest)) {
            earliest = next_time(calendar, i);
        }
    }
    for (size_t i = 0; i < calendar->clock_count; i++) {
        const struct whylate_sim_time time = next_time(calendar, i);
        const wly_wide ahead = (wly_wide)time.numerator * earliest.denominator -
                               (wly_wide)earliest.numerator * time.denominator;
        const double scale = (double)time.denominator * (double)earliest.denominator;
        calendar->first_keys[i] = key_of_seconds(calendar, (double)ahead / scale) | i;
    }
}

/* Lists every key below `end`, clock by clock, and returns their number. */
static size_t list_keys(struct wly_calendar *calendar, uint64_t end)
{
    uint64_t *next = calendar->keys;
    for (size_t i = 0; i < calendar->clock_count; i++) {
        const uint64_t step = calendar->steps[i];
        for (uint64_t key = calendar->first_keys[i]; key < end; key += step) {
            *next++ = key;
        }
    }
    return (size_t)(next - calendar->keys);
}

/* A counting sort by the keys' top bits. */
static void sort_roughly(struct wly_calendar *calendar, size_t count, uint64_t end)
{
    const uint64_t *const keys = calendar->keys;
    uint64_t *const sorted = calendar->sorted_keys;
    uint16_t *const buckets = calendar->buckets;
    const int shift = 64 - __builtin_clzll(end / (BUCKETS_PER_KEY * count));
    const size_t bucket_count = (end >> shift) + 1;
    memset(buckets, 0, bucket_count * sizeof *buckets);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        buckets[keys[i] >> shift]++;
    }
    uint16_t place = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < bucket_count; i++) {
        const uint16_t size = buckets[i];
        buckets[i] = place;
        place += size;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        sorted[buckets[keys[i] >> shift]++] = keys[i];
    }
}

static int compare_keys(const void *a, const void *b)
{
    return WLY_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* An insertion sort, unless many clocks crowd into one bucket. */
static void finish_sort(uint64_t *keys, size_t count)
{
    /* Most of the disorder is swapped neighbours, which this mends without a branch. */
    uint64_t largest = keys[0];
    uint64_t placed = 0;
    for (size_t i = 1; i < count; i++) {
        const uint64_t key = WLY_MIN(keys[i], largest);
        largest = WLY_MAX(keys[i], largest);
        keys[i - 1] = key;
        if (__builtin_expect(key >= placed, 1)) {
            placed = key;
            continue;
        }
        size_t place = i - 1;
        for (; place > 0 && keys[place - 1] > key; place--) {
            keys[place] = keys[place - 1];
        }
        keys[place] = key;
        if (i - place > LONGEST_INSERTION) {
            keys[i] = largest;
            qsort(keys, count, sizeof *keys, compare_keys);
            return;
        }
    }
    keys[count - 1] = largest;
}

/* The exact order of the latest entries of two clocks. */
static int compare_entries(const struct wly_calendar *calendar, wly_entry a, wly_entry b)
{
    a &= WLY_ENTRY_CLOCK;
    b &= WLY_ENTRY_CLOCK;
    const struct whylate_sim_time a_time =
        wly_edge_time(&calendar->clocks[a], calendar->counted[a] - 1);
    const struct whylate_sim_time b_time =
        wly_edge_time(&calendar->clocks[b], calendar->counted[b] - 1);
    return (int)wly_time_before(b_time, a_time) - (int)wly_time_before(a_time, b_time);
}

/*
 * Moves the latest entry back to its exact place in the run of close keys that starts at `first`,
 * and joins it to the entry before if they coincide.
 */
__attribute__((noinline)) static void place_exactly(const struct wly_calendar *calendar,
                                                    const wly_entry *first, wly_entry *place)
{
    const wly_entry entry = *place;
    int order = 0;
    while (place > first && (order = compare_entries(calendar, place[-1], entry)) > 0) {
        *place = place[-1];
        place--;
    }
    *place = entry;
    if (place > first && order == 0) {
        place[-1] |= WLY_ENTRY_JOINED;
    }
}

/* Writes the entries of every run of close keys that starts within the span, and returns their end.
 */
static wly_entry *sort_edges(struct wly_calendar *calendar)
{
    const uint64_t span = calendar->span;
    const size_t count = list_keys(calendar, span + LONGEST_RUN);
    sort_roughly(calendar, count, span + LONGEST_RUN);
    finish_sort(calendar->sorted_keys, count);
    calendar->sorted_keys[count] = UINT64_MAX;

    uint64_t *const counted = calendar->counted;
    const uint64_t *key = calendar->sorted_keys;
    wly_entry *entry = calendar->entries;
    memcpy(counted, calendar->cycles, calendar->clock_count * sizeof *counted);
    while (*key < span) {
        const wly_entry *run = entry;
        *entry = *key++ & WLY_ENTRY_CLOCK;
        counted[*entry++]++;
        while (__builtin_expect(key[0] - key[-1] <= TOLERANCE, 0)) {
            *entry = *key++ & WLY_ENTRY_CLOCK;
            counted[*entry]++;
            place_exactly(calendar, run, entry++);
        }
    }
    return entry;
}

/*
 * Two clocks need no sort. The faster one's step is the key's unit, so a shift tells how many of
 * its edges precede each of the slower one's. This ends before the first pair of close keys, and
 * returns the number of entries.
 */
static size_t interleave_two(struct wly_calendar *calendar)
{
    const wly_entry fast = calendar->steps[1] < calendar->steps[0];
    const wly_entry slow = !fast;
    const uint64_t slow_step = calendar->steps[slow];
    wly_entry *const entries = calendar->entries;
    if (calendar->first_keys[fast] >= PERIOD_KEY) {
        return 0; /* the faster clock may not have begun */
    }
    for (size_t i = 0; i < MIN_CHUNK; i++) {
        entries[i] = fast;
    }
    /* Counted from the fast edge before the next, and widened by the tolerance. */
    uint64_t key = calendar->first_keys[slow] + PERIOD_KEY - calendar->first_keys[fast] + TOLERANCE;
    const uint64_t place_step = slow_step + PERIOD_KEY; /* each slow edge takes a place itself */
    for (;; key += place_step) {
        const size_t place = key / PERIOD_KEY;
        if (place > MIN_CHUNK) {
            return MIN_CHUNK;
        }
        if (key % PERIOD_KEY <= 2 * TOLERANCE) {
            return place > 0 ? place - 1 : 0;
        }
        entries[place] = slow;
    }
}

void wly_calendar_refill(struct wly_calendar *calendar)
{
    calendar->next = calendar->entries;
    if (calendar->clock_count == 1) {
        calendar->end = calendar->entries + MIN_CHUNK; /* they are all zero, and stay so */
        return;
    }
    find_first_keys(calendar);
    const size_t count = calendar->clock_count == 2 ? interleave_two(calendar) : 0;
    calendar->end =
        count >= LEAST_WORTHWHILE_CHUNK ? calendar->entries + count : sort_edges(calendar);
}

uint64_t wly_calendar_pass(struct wly_calendar *calendar, const uint64_t *limits,
                           uint64_t max_batches)
{
    uint64_t *cycles = calendar->cycles;
    uint64_t batches = 0;
    for (; batches < max_batches; batches++) {
        if (calendar->next == calendar->end) {
            wly_calendar_refill(calendar);
        }
        const wly_entry *last = wly_batch_last(calendar->next);
        for (const wly_entry *entry = calendar->next; entry <= last; entry++) {
            if (cycles[*entry & WLY_ENTRY_CLOCK] >= limits[*entry & WLY_ENTRY_CLOCK]) {
                return batches;
            }
        }
        for (const wly_entry *entry = calendar->next; entry <= last; entry++) {
            cycles[*entry & WLY_ENTRY_CLOCK]++;
        }
        calendar->next = last + 1;
    }
    return batches;
}
