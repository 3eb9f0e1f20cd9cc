#include "analysis/period_cycles.h"

#include <string.h>

/* A loop that stays within half a period of a grid for this long is neither catching up nor falling
 * behind: two clocks differ by far less, and a loop that hurries gains far more. */
#define STEADY_INTERVALS 32U

/* A skipping loop's 2 ms may measure 1.98. */
#define FORGIVEN_PART 8U

#define MAX_UNSETTLED 65536U
#define LEAST_DROPPED 256U /* fewer are not worth moving the rest */
#define MAX_ASKED_FOR 16U

/* A value of `halves` is a time, and below it one of these. */
enum half {
    LATENESS = 1,
    TOTAL,
    NO_TOTAL,
    HALVES = 4
};

void wly_cycles_init(struct wly_cycles *series, uint32_t stage, uint32_t stream, uint64_t period_ns)
{
    *series = (struct wly_cycles){.stage = stage,
                                  .stream = stream,
                                  .period_ns = period_ns,
                                  .intervals = whylate_histogram_new(),
                                  .jitter = whylate_histogram_new(),
                                  .lateness = whylate_histogram_new(),
                                  .from_due = whylate_histogram_new()};
}

static void free_runs(struct wly_cycles *series)
{
    for (; series->runs.count; series->runs.count--) {
        struct wly_run *run = &series->runs.items[series->runs.count - 1];
        free(run->head.items);
        free(run->cycles.items);
        *run = (struct wly_run){0};
    }
}

void wly_cycles_free(struct wly_cycles *series)
{
    free_runs(series);
    free(series->runs.items);
    free(series->gaps.items);
    free(series->asked_for.items);
    wly_map_free(&series->halves);
    whylate_histogram_free(series->intervals);
    whylate_histogram_free(series->jitter);
    whylate_histogram_free(series->lateness);
    whylate_histogram_free(series->from_due);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

static uint64_t beyond(uint64_t a, uint64_t b)
{
    return a - WLY_MIN(a, b);
}

/* Two journeys may have one start and one id, so a half of the same sort may be waiting. */
static void add_half(struct wly_cycles *series, const struct wly_settling *settling,
                     uint64_t start_ns, uint64_t id, uint64_t half)
{
    uint64_t other = wly_map_get(&series->halves, start_ns, id);
    if (!other) {
        wly_map_put(&series->halves, start_ns, id, half);
        return;
    }
    uint64_t total = half % HALVES == LATENESS ? other : half;
    uint64_t lateness = half % HALVES == LATENESS ? half : other;
    bool is_pair = total % HALVES != LATENESS && lateness % HALVES == LATENESS;
    uint64_t late_ns = is_pair ? lateness / HALVES : 0;
    if (is_pair) {
        wly_map_remove(&series->halves, start_ns, id);
    }
    if (total % HALVES == TOTAL) {
        whylate_histogram_add(series->from_due, late_ns + total / HALVES);
        if (settling && settling->on_total) {
            settling->on_total(settling->context, id, start_ns, late_ns, total / HALVES);
        }
    }
}

static uint64_t half_of(uint64_t ns, enum half sort)
{
    return WLY_MIN(ns, UINT64_MAX / HALVES) * HALVES + sort;
}

void wly_cycles_add_journey(struct wly_cycles *series, const struct wly_settling *settling,
                            const struct whylate_journey *journey)
{
    add_half(series, settling, journey->start_ns, journey->id,
             half_of(journey->total_ns, journey->status == WHYLATE_COMPLETE ? TOTAL : NO_TOTAL));
}

static uint64_t interval_ns(const struct wly_late_cycle *late)
{
    return late->cycle.start_ns - late->previous_ns;
}

static bool is_longer(const struct wly_late_cycle *a, const struct wly_late_cycle *b)
{
    return interval_ns(a) != interval_ns(b) ? interval_ns(a) > interval_ns(b)
                                            : a->cycle.start_ns < b->cycle.start_ns;
}

static inline void consider_gap(struct wly_cycles *series, const struct wly_late_cycle *late)
{
    size_t at = series->gaps.count;
    if (at == WLY_KEPT_GAPS && !is_longer(late, &series->gaps.items[--at])) {
        return;
    }
    (void)WLY_AT(&series->gaps, at);
    for (; at && is_longer(late, &series->gaps.items[at - 1]); at--) {
        series->gaps.items[at] = series->gaps.items[at - 1];
    }
    series->gaps.items[at] = *late;
}

static bool is_asked_for(const struct wly_settling *settling, uint64_t id)
{
    char buffer[WHYLATE_ID_TEXT_BYTES];
    return settling->keep_id &&
           strcmp(whylate_reader_id_text(settling->reader, id, buffer), settling->keep_id) == 0;
}

/* `gap` is the one that it is still catching up from, or itself. */
WLY_ALWAYS_INLINE void count(struct wly_cycles *series, const struct wly_settling *settling,
                             const struct wly_late_cycle *late, const struct wly_late_cycle *gap,
                             bool has_previous, uint64_t interval_before_ns)
{
    if (!wly_window_has(settling->shown, late->cycle.start_ns)) {
        return;
    }
    series->cycles++;
    if (settling->counts_from_due) {
        add_half(series, settling, late->cycle.start_ns, late->cycle.id,
                 half_of(late->late_ns, LATENESS));
    }
    if (!has_previous) {
        return;
    }
    uint64_t jitter_ns = distance(interval_ns(late), series->period_ns);
    if (settling->counts_from_due) {
        whylate_histogram_add(series->intervals, interval_ns(late));
    }
    whylate_histogram_add(series->jitter, jitter_ns);
    whylate_histogram_add(series->lateness, late->late_ns);
    if (wly_is_near(interval_ns(late), series->period_ns)) {
        series->near_count++;
        if (wly_is_near(interval_before_ns, series->period_ns)) {
            series->calm_count++;
            series->calm_sum_ns += interval_ns(late);
        }
    }
    series->hurried_count += late->late_ns > series->period_ns / 4 &&
                             interval_ns(late) < series->period_ns - series->period_ns / 4;
    series->missed += late->missed;
    consider_gap(series, late);
    if (late->late_ns > series->period_ns / 2 && is_asked_for(settling, late->cycle.id)) {
        *WLY_APPEND(&series->asked_for) = *gap;
        *WLY_APPEND(&series->asked_for) = *late;
    }
    if (settling->on_cycle) {
        settling->on_cycle(settling->context, late);
    }
}

/* Cycles may have begun unseen between these two. */
static bool is_torn(const struct wly_settling *settling, const struct wly_cycle *second)
{
    return settling->losses->all.count &&
           wly_gaps_touch(settling->losses, second[-1].start_ns, second->start_ns);
}

WLY_ALWAYS_INLINE void settle_some(struct wly_cycles *series, const struct wly_settling *settling,
                                   const struct wly_run *run, size_t last)
{
    const struct wly_cycle *cycles = run->cycles.items + run->anchor;
    uint64_t period_ns = series->period_ns;
    uint64_t few[STEADY_INTERVALS];
    uint64_t *by_later_ns = last < WLY_COUNT_OF(few) ? few : wly_allocate(last + 1, sizeof *few);
    by_later_ns[last] = cycles[last].start_ns;
    for (size_t i = last; i-- > 0;) {
        by_later_ns[i] = is_torn(settling, &cycles[i + 1])
                             ? cycles[i].start_ns
                             : WLY_MIN(cycles[i].start_ns, beyond(by_later_ns[i + 1], period_ns));
    }
    uint64_t by_earlier_ns = cycles->start_ns;
    uint64_t slipped_ns = 0;
    struct wly_late_cycle gap = {0};
    for (size_t i = 1; i <= last; i++) {
        struct wly_late_cycle late = {.cycle = cycles[i], .previous_ns = cycles[i - 1].start_ns};
        bool has_previous = !is_torn(settling, &cycles[i]);
        uint64_t own_ns = beyond(interval_ns(&late), period_ns);
        if (has_previous) {
            uint64_t place_ns = WLY_MAX(by_earlier_ns, by_later_ns[i - 1]);
            late.late_ns = beyond(late.cycle.start_ns - place_ns, period_ns);
            uint64_t forgiven_ns = own_ns + period_ns / FORGIVEN_PART;
            late.missed = forgiven_ns < period_ns ? 0 : forgiven_ns / period_ns;
            late.skips_ids = late.missed && late.cycle.id - cycles[i - 1].id == late.missed + 1;
            late.behind_ns = beyond(late.cycle.start_ns - by_earlier_ns, period_ns);
        }
        /* At 1.2 ms for 1 ms, no one gap holds a missed cycle, yet one in six never runs. */
        if (has_previous && !late.missed && settling->counts_from_due) {
            slipped_ns += beyond(by_later_ns[i] - by_later_ns[i - 1], period_ns);
            late.has_slipped = slipped_ns >= period_ns;
            late.missed = late.has_slipped;
            slipped_ns -= late.has_slipped ? period_ns : 0;
        }
        gap = i == 1 || own_ns >= late.late_ns / 2 ? late : gap;
        const struct wly_cycle *previous = &cycles[i - 1];
        count(series, settling, &late, &gap, has_previous,
              previous > run->cycles.items ? previous->start_ns - previous[-1].start_ns
                                           : period_ns);
        by_earlier_ns = has_previous && late.cycle.start_ns - by_earlier_ns > period_ns
                            ? by_earlier_ns + period_ns
                            : late.cycle.start_ns;
    }
    if (by_later_ns != few) {
        free(by_later_ns);
    }
}

/* Makes the run's last cycle its anchor. Mostly that is just one more, which compiles to little. */
static void settle(struct wly_cycles *series, const struct wly_settling *settling,
                   struct wly_run *run)
{
    size_t last = run->cycles.count - 1 - run->anchor;
    if (last == 1) {
        settle_some(series, settling, run, 1);
    } else {
        settle_some(series, settling, run, last);
    }
    run->anchor += last;
    if (run->anchor > LEAST_DROPPED) {
        memmove(run->cycles.items, run->cycles.items + run->anchor - STEADY_INTERVALS,
                (STEADY_INTERVALS + 1) * sizeof(struct wly_cycle));
        run->anchor = STEADY_INTERVALS;
        run->cycles.count = STEADY_INTERVALS + 1;
    }
}

static inline void lay_on_grid(struct wly_run *run, uint64_t start_ns, uint64_t period_ns)
{
    run->grid_ns += period_ns;
    run->earliest_ns = WLY_MIN(run->earliest_ns, (int64_t)(start_ns - run->grid_ns));
    run->latest_ns = WLY_MAX(run->latest_ns, (int64_t)(start_ns - run->grid_ns));
}

/* By a grid from the first of its last cycles. While all lie within half a period of each other,
 * any of them would do, and the old grid is kept. */
static inline bool ends_steadily(struct wly_run *run, uint64_t period_ns)
{
    if (run->cycles.count <= STEADY_INTERVALS) {
        return false;
    }
    const struct wly_cycle *first = run->cycles.items + run->cycles.count - 1 - STEADY_INTERVALS;
    lay_on_grid(run, first[STEADY_INTERVALS].start_ns, period_ns);
    if (run->has_grid && (uint64_t)run->latest_ns - (uint64_t)run->earliest_ns <= period_ns / 2) {
        return true;
    }
    run->has_grid = true;
    run->grid_ns = first->start_ns;
    run->earliest_ns = run->latest_ns = 0;
    for (size_t i = 1; i <= STEADY_INTERVALS; i++) {
        lay_on_grid(run, first[i].start_ns, period_ns);
    }
    return WLY_MAX(-(uint64_t)run->earliest_ns, (uint64_t)run->latest_ns) <= period_ns / 2;
}

/* Not if it came too late to be put in order, and is flagged; nor if it is the last again, as where
 * a table repeats a row. */
static bool is_next(const struct wly_cycle *last, const struct wly_cycle *cycle)
{
    return cycle->start_ns == last->start_ns ? cycle->id != last->id
                                             : cycle->start_ns > last->start_ns;
}

/* With `is_first`, nothing comes before the run. */
static void extend(struct wly_cycles *series, const struct wly_settling *settling,
                   struct wly_run *run, struct wly_cycle cycle, bool is_first)
{
    if (run->cycles.count && !is_next(&run->cycles.items[run->cycles.count - 1], &cycle)) {
        return;
    }
    *WLY_APPEND(&run->cycles) = cycle;
    if (is_first && !run->has_anchor) {
        struct wly_late_cycle first = {.cycle = cycle, .previous_ns = cycle.start_ns};
        count(series, settling, &first, &first, false, 0);
        run->has_anchor = true;
    } else if (ends_steadily(run, series->period_ns) ||
               run->cycles.count - run->anchor > MAX_UNSETTLED) {
        if (run->has_anchor) {
            settle(series, settling, run);
            return;
        }
        run->head.items = wly_copy(run->cycles.items, run->cycles.count * sizeof cycle);
        run->head.count = run->head.capacity = run->cycles.count;
        run->anchor = run->cycles.count - 1;
        run->has_anchor = true;
    }
}

void wly_cycles_add(struct wly_cycles *series, const struct wly_settling *settling,
                    uint64_t slice_ns, struct wly_cycle cycle)
{
    if (!series->runs.count || series->runs.items[series->runs.count - 1].slice_ns != slice_ns) {
        WLY_APPEND(&series->runs)->slice_ns = slice_ns;
    }
    extend(series, settling, &series->runs.items[series->runs.count - 1], cycle, !slice_ns);
}

uint64_t wly_cycles_hurry(struct wly_cycles *series, const struct wly_settling *settling,
                          uint64_t time_ns)
{
    struct wly_run *run = series->runs.items;
    if (!series->runs.count || run->anchor + 1 >= run->cycles.count) {
        return UINT64_MAX;
    }
    if (run->cycles.items[run->anchor + 1].start_ns >= time_ns) {
        return run->cycles.items[run->anchor].start_ns;
    }
    settle(series, settling, run);
    return UINT64_MAX;
}

const struct wly_cycle *wly_cycles_last(const struct wly_cycles *series)
{
    const struct wly_run *run =
        series->runs.count ? &series->runs.items[series->runs.count - 1] : NULL;
    return run && run->cycles.count ? &run->cycles.items[run->cycles.count - 1] : NULL;
}

static void pack_gaps(struct wly_pack *pack, struct wly_cycles *series)
{
    for (size_t i = 0, count = wly_pack_count(pack, series->gaps.count); i < count; i++) {
        struct wly_late_cycle gap =
            pack->is_unpacking ? (struct wly_late_cycle){0} : series->gaps.items[i];
        WLY_PACK(pack, &gap);
        if (pack->is_unpacking) {
            consider_gap(series, &gap);
        }
    }
}

static void pack_halves(struct wly_pack *pack, struct wly_cycles *series)
{
    const struct wly_map_slot *next = NULL;
    for (size_t i = 0, count = wly_pack_count(pack, series->halves.count); i < count; i++) {
        next = pack->is_unpacking ? NULL : wly_map_next(&series->halves, next);
        struct wly_map_slot slot = next ? *next : (struct wly_map_slot){0};
        WLY_PACK(pack, &slot);
        if (pack->is_unpacking && slot.value) {
            add_half(series, NULL, slot.key, slot.subkey, slot.value);
        }
    }
}

void wly_cycles_pack(struct wly_pack *pack, struct wly_cycles *series)
{
    for (size_t i = 0, count = wly_pack_count(pack, series->runs.count); i < count; i++) {
        struct wly_run *run =
            pack->is_unpacking ? WLY_APPEND(&series->runs) : &series->runs.items[i];
        WLY_PACK_ARRAY(pack, &run->head);
        WLY_PACK_ARRAY(pack, &run->cycles);
        WLY_PACK(pack, &run->anchor);
        WLY_PACK(pack, &run->has_anchor);
        WLY_PACK(pack, &run->slice_ns);
    }
    struct whylate_histogram *histograms[] = {series->intervals, series->jitter, series->lateness,
                                              series->from_due};
    uint64_t *counts[] = {&series->cycles,        &series->missed,     &series->near_count,
                          &series->hurried_count, &series->calm_count, &series->calm_sum_ns};
    for (size_t i = 0; i < WLY_COUNT_OF(histograms); i++) {
        wly_pack_histogram(pack, histograms[i]);
    }
    for (size_t i = 0; i < WLY_COUNT_OF(counts); i++) {
        wly_pack_counts(pack, counts[i], 1);
    }
    pack_gaps(pack, series);
    WLY_PACK_MORE(pack, &series->asked_for);
    pack_halves(pack, series);
}

static int by_slice(const void *left, const void *right)
{
    return WLY_COMPARE(((const struct wly_run *)left)->slice_ns,
                       ((const struct wly_run *)right)->slice_ns);
}

static int by_second_of_pair(const void *left, const void *right)
{
    return WLY_COMPARE(((const struct wly_late_cycle *)left)[1].cycle.start_ns,
                       ((const struct wly_late_cycle *)right)[1].cycle.start_ns);
}

void wly_cycles_finish(struct wly_cycles *series, const struct wly_settling *settling)
{
    struct wly_run whole = {0};
    if (series->runs.count) {
        qsort(series->runs.items, series->runs.count, sizeof whole, by_slice);
    }
    for (size_t i = 0; i < series->runs.count; i++) {
        struct wly_run *run = &series->runs.items[i];
        const struct wly_cycle *head = run->has_anchor ? run->head.items : run->cycles.items;
        for (size_t n = 0; n < (run->has_anchor ? run->head.count : run->cycles.count); n++) {
            extend(series, settling, &whole, head[n], true);
        }
        if (run->has_anchor && whole.has_anchor) {
            settle(series, settling, &whole);
        }
        if (run->has_anchor) {
            struct wly_run done = whole;
            whole = *run;
            *run = done;
        }
    }
    if (whole.has_anchor) {
        settle(series, settling, &whole);
        series->last = whole.cycles.items[whole.anchor];
    }
    free(whole.head.items);
    free(whole.cycles.items);
    free_runs(series);
    WLY_MAP_EACH (slot, &series->halves) {
        if (slot->value % HALVES == TOTAL) {
            whylate_histogram_add(series->from_due, slot->value / HALVES);
        }
    }
    wly_map_free(&series->halves);
    if (series->asked_for.count) {
        qsort(series->asked_for.items, series->asked_for.count / 2,
              2 * sizeof *series->asked_for.items, by_second_of_pair);
    }
    series->asked_for.count = WLY_MIN(series->asked_for.count, 2 * MAX_ASKED_FOR);
}
