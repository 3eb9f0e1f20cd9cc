/* Mending what crosses a cut or comes late. See journey/tracker.h for loose ends.
 *
 * One quick pass over the ids finds the nearest record on the loose side of each end. Usually there
 * is none, and the journey that was counted stands. Otherwise the id is pinned until that record,
 * and the slices on both sides are made to read all the time between.
 */
#include "analysis/driver.h"

#define FILTER_BITS_PER_END 16U

/* Past this many readings of the input in all, one slice is quicker than overlapping ones. */
#define MOST_READINGS 3U

struct search {
    struct wly_loose_end *ends; /* sorted */
    size_t count;
    uint64_t *filter; /* a bit for each end's id, which other ids may share */
    unsigned filter_shift;
    struct wly_window window;
};

static int compare_ends(const void *left, const void *right)
{
    const struct wly_loose_end *a = left;
    const struct wly_loose_end *b = right;
    int order = WLY_COMPARE(a->id, b->id);
    order = order ? order : WLY_COMPARE(a->subkey, b->subkey);
    return order ? order : WLY_COMPARE(a->time_ns, b->time_ns);
}

/* Neighbouring ids share a word, so that a counter stays in the cache. */
static uint64_t *filter_word(const struct search *search, uint64_t id)
{
    return &search->filter[id / 8 * 0x9E3779B97F4A7C15U >> search->filter_shift];
}

static uint64_t filter_bit(uint64_t id)
{
    return UINT64_C(1) << (id + (id / 8 * 0xD6E8FEB86659FD93U >> 58)) % 64;
}

/* The first end that is not before `wanted`. */
static size_t place_of(const struct search *search, struct wly_loose_end wanted)
{
    size_t low = 0;
    for (size_t high = search->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_ends(&search->ends[middle], &wanted) >= 0) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static void offer(struct search *search, size_t at, uint64_t id, uint64_t subkey, uint64_t time_ns)
{
    if (at >= search->count || search->ends[at].id != id || search->ends[at].subkey != subkey) {
        return;
    }
    struct wly_loose_end *end = &search->ends[at];
    uint64_t found_ns = __atomic_load_n(&end->found_ns, __ATOMIC_RELAXED);
    while ((found_ns == end->time_ns ||
            (subkey & WLY_SEEKS_EARLIER ? time_ns > found_ns : time_ns < found_ns)) &&
           !__atomic_compare_exchange_n(&end->found_ns, &found_ns, time_ns, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
    }
}

static inline void look_at(struct search *search, uint64_t id, uint64_t subkey, uint64_t time_ns)
{
    if (*filter_word(search, id) & filter_bit(id)) {
        offer(search, place_of(search, (struct wly_loose_end){id, subkey, time_ns, 0}) - 1, id,
              subkey, time_ns);
        subkey |= WLY_SEEKS_EARLIER;
        offer(search, place_of(search, (struct wly_loose_end){id, subkey, time_ns + 1, 0}), id,
              subkey, time_ns);
    }
}

static int search_slice(struct wly_work *work, size_t slice, unsigned worker,
                        struct whylate_error *error)
{
    struct search *search = work->context;
    struct wly_window own = work->engine->plan.slices.items[slice].own;
    struct wly_window window = {WLY_MAX(own.since_ns, search->window.since_ns),
                                WLY_MIN(own.until_ns, search->window.until_ns)};
    struct wly_cursor *cursor = wly_cursor_open(work->engine->reader, window, WLY_CURSOR_UNORDERED);
    struct whylate_batch batch;
    int status = window.since_ns < window.until_ns;
    while (status > 0 && (status = wly_work_next(work, worker, cursor, &batch, error)) > 0) {
        for (const struct whylate_record *record = batch.records;
             record < batch.records + batch.count; record++) {
            const struct wly_term *term = &work->engine->vocabulary.terms.items[record->event];
            if (term->kind == WHYLATE_KIND_LINK) {
                look_at(search, record->values[0], wly_child_subkey(term, record), record->time_ns);
            }
            if (term->kind != WHYLATE_KIND_NOTE && term->kind != WHYLATE_KIND_LOSS &&
                term->kind != WHYLATE_KIND_SWITCH) {
                look_at(search, record->id, wly_subkey(term, record), record->time_ns);
            }
        }
    }
    wly_cursor_close(cursor);
    return status;
}

static int find_neighbours(struct wly_engine *engine, const struct wly_drive *drive,
                           struct wly_loose_ends *loose, struct whylate_error *error)
{
    struct search search = {loose->ends.items, loose->ends.count, NULL, 63, {UINT64_MAX, 0}};
    qsort(search.ends, search.count, sizeof *search.ends, compare_ends);
    while ((UINT64_MAX >> search.filter_shift) * 64 <
           WLY_MAX(search.count, 4096) * FILTER_BITS_PER_END) {
        search.filter_shift--;
    }
    search.filter = wly_allocate((UINT64_MAX >> search.filter_shift) + 1, sizeof *search.filter);
    for (const struct wly_loose_end *end = search.ends; end < search.ends + search.count; end++) {
        bool seeks_earlier = end->subkey & WLY_SEEKS_EARLIER;
        *filter_word(&search, end->id) |= filter_bit(end->id);
        search.window.since_ns = seeks_earlier ? 0 : WLY_MIN(search.window.since_ns, end->time_ns);
        search.window.until_ns =
            seeks_earlier ? WLY_MAX(search.window.until_ns, end->time_ns) : UINT64_MAX;
    }
    struct wly_work work = {.engine = engine,
                            .drive = drive,
                            .context = &search,
                            .job_count = engine->plan.slices.count,
                            .run = search_slice};
    int status = wly_work_in_parallel(&work, error);
    free(search.filter);
    return status;
}

/* The slice that may own what begins then must see its end, and the one that meets its end must see
 * its beginning. Returns whether one did not. */
static bool cover(struct wly_plan *plan, const struct wly_yield *yield, struct wly_gap span)
{
    struct wly_window needed =
        wly_window_widened((struct wly_window){span.since_ns, span.until_ns + 1}, plan->overlap_ns);
    bool has_changed = false;
    for (size_t i = 0; i < plan->slices.count; i++) {
        struct wly_slice *slice = &plan->slices.items[i];
        struct wly_window concern = {slice->own.since_ns,
                                     WLY_MAX(slice->own.until_ns, yield->own_last_ns.items[i] + 1)};
        if (wly_window_has(concern, span.since_ns) && !wly_window_has(slice->read, span.until_ns)) {
            slice->read.until_ns = needed.until_ns > yield->last_ns ? UINT64_MAX : needed.until_ns;
            has_changed = true;
        }
        if (wly_window_has(concern, span.until_ns) && span.since_ns < slice->read.since_ns) {
            slice->read.since_ns = needed.since_ns;
            has_changed = true;
        }
    }
    return has_changed;
}

static bool reads_too_much(const struct wly_plan *plan)
{
    size_t slices_read = 0;
    for (size_t i = 0; i < plan->slices.count; i++) {
        const struct wly_slice *slices = plan->slices.items;
        for (size_t j = i + 1;
             j < plan->slices.count && slices[j].own.until_ns <= slices[i].read.until_ns; j++) {
            slices_read++;
        }
        for (size_t j = i + 1; j-- > 0 && slices[j].own.since_ns >= slices[i].read.since_ns;) {
            slices_read++;
        }
    }
    return slices_read > MOST_READINGS * plan->slices.count;
}

int wly_mend(struct wly_engine *engine, const struct wly_drive *drive, struct wly_yield *yield,
             struct whylate_error *error)
{
    struct wly_plan *plan = &engine->plan;
    struct wly_loose_ends *loose = &yield->loose;
    if (loose->ends.count && find_neighbours(engine, drive, loose, error) < 0) {
        return -1;
    }
    bool has_changed = false;
    for (size_t i = 0; i < loose->ends.count; i++) {
        const struct wly_loose_end *end = &loose->ends.items[i];
        struct wly_gap span = {WLY_MIN(end->time_ns, end->found_ns),
                               WLY_MAX(end->time_ns, end->found_ns)};
        uint64_t subkey = end->subkey & ~WLY_SEEKS_EARLIER;
        if (span.since_ns == span.until_ns) {
            continue;
        }
        has_changed |= cover(plan, yield, span);
        if (wly_map_get(&plan->rules.pins, end->id, subkey) <= span.until_ns) {
            wly_map_put(&plan->rules.pins, end->id, subkey, span.until_ns + 1);
            has_changed = true;
        }
    }
    for (size_t i = 0; i < loose->crossings.count; i++) {
        has_changed |= cover(plan, yield, loose->crossings.items[i]);
    }
    if (has_changed && reads_too_much(plan)) {
        wly_plan_one_slice(plan);
    }
    free(loose->ends.items);
    loose->ends = (__typeof__(loose->ends)){0};
    return has_changed;
}
