/* Which first stages keep a period, judging by a sample. */
#include "analysis/slice.h"

#define LEAST_INTERVALS 16U
#define MOST_INTERVALS 32768U
#define SORTED_INTERVALS 512U /* enough for a median */

/* Arrivals at random have a sixth of their intervals near the median, and a loop on a busy
 * host two thirds. */
#define LEAST_NEAR_SHARE 0.6
#define NEAR_RATIO 1.25

/* What repeats faster is more likely a loop that runs flat out. */
#define SHORTEST_PERIOD_NS 10000U

/* So is a stage that comes at once when its thread is done with the message before: within this
 * time, or this part of the interval. Equal calls back to back keep pace, but none is ever due. */
#define AT_ONCE_NS 5000U
#define AT_ONCE_PART 32U

/* The starts of one stage, on one stream or on all. */
struct starts {
    struct wly_beat beat; /* with its measured period */
    uint64_t last_ns, last_id, count;
    uint64_t waited_ns, unwaited_ns; /* the intervals with a pause at their end, and without */
    WLY_ARRAY(uint64_t) intervals_ns;
    double near_share;
};

struct census {
    WLY_ARRAY(struct starts) all;
    struct wly_map index;
    WLY_ARRAY(struct stamp {
        uint64_t time_ns;
        uint64_t id;
    })
    latest_by_stream;
};

static bool is_first(const struct wly_engine *engine, const struct wly_term *term)
{
    const struct wly_shape *shape = &engine->plan.rules.shape;
    if (term->kind != WHYLATE_KIND_STAGE || shape->from != WLY_NO_STAGE) {
        return term->kind == WHYLATE_KIND_STAGE && term->stage == shape->from;
    }
    return term->place == WHYLATE_PLACE_FIRST ||
           wly_shape_traits(shape, WLY_ANY_KIND, term->stage) & WLY_TRAIT_FIRST;
}

static void add_start(struct census *census, uint32_t stage, uint32_t stream,
                      const struct whylate_record *record)
{
    uint64_t time_ns = record->time_ns;
    uint64_t number = wly_map_get(&census->index, stage, stream);
    if (!number) {
        *WLY_APPEND(&census->all) =
            (struct starts){.beat = {stage, stream, 0}, .last_ns = time_ns, .last_id = record->id};
        wly_map_put(&census->index, stage, stream, census->all.count);
        return;
    }
    struct starts *starts = &census->all.items[number - 1];
    uint64_t interval_ns = time_ns - WLY_MIN(time_ns, starts->last_ns);
    if (starts->intervals_ns.count < MOST_INTERVALS) {
        *WLY_APPEND(&starts->intervals_ns) = interval_ns;
    }
    const struct stamp *latest = WLY_AT(&census->latest_by_stream, record->stream);
    bool is_at_once = latest->id == starts->last_id && latest->time_ns > starts->last_ns &&
                      time_ns - latest->time_ns < WLY_MAX(AT_ONCE_NS, interval_ns / AT_ONCE_PART);
    *(is_at_once ? &starts->unwaited_ns : &starts->waited_ns) += interval_ns;
    starts->last_ns = time_ns;
    starts->last_id = record->id;
    starts->count++;
}

static int ascending(const void *left, const void *right)
{
    return WLY_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* The short intervals in which a loop makes up for a gap do not count against its period. */
static void try_period(struct starts *starts, uint64_t period_ns)
{
    const uint64_t *intervals_ns = starts->intervals_ns.items;
    uint64_t count = 0;
    uint64_t near_count = 0;
    uint64_t calm_count = 0;
    uint64_t calm_sum_ns = 0;
    uint64_t behind_ns = 0;
    for (size_t i = 0; i < starts->intervals_ns.count; i++) {
        bool is_near = wly_is_near(intervals_ns[i], period_ns);
        bool is_calm = is_near && (!i || wly_is_near(intervals_ns[i - 1], period_ns));
        behind_ns += intervals_ns[i];
        behind_ns -= WLY_MIN(behind_ns, period_ns);
        count += intervals_ns[i] > period_ns / 2 || behind_ns < period_ns;
        near_count += is_near;
        calm_count += is_calm;
        calm_sum_ns += is_calm ? intervals_ns[i] : 0;
    }
    double near_share = (double)near_count / (double)WLY_MAX(count, 1);
    if (!starts->beat.period_ns ||
        (near_share > starts->near_share && near_count >= LEAST_INTERVALS / 2)) {
        starts->beat.period_ns = calm_count ? calm_sum_ns / calm_count : period_ns;
        starts->near_share = near_share;
    }
}

/* After a long stall those may be most of the intervals, and the median is then one of them. */
static void measure(struct starts *starts)
{
    const uint64_t *intervals_ns = starts->intervals_ns.items;
    size_t count = starts->intervals_ns.count;
    if (!count) {
        return;
    }
    uint64_t sum_ns = 0;
    for (size_t i = 0; i < count; i++) {
        sum_ns += intervals_ns[i];
    }
    /* Steps of a prime visit every place in turn, and follow no pattern of the program's. */
    const size_t prime = 104729;
    uint64_t sorted_ns[SORTED_INTERVALS];
    size_t sorted = WLY_MIN(count, SORTED_INTERVALS);
    for (size_t i = 0; i < sorted; i++) {
        sorted_ns[i] = intervals_ns[i * prime % count];
    }
    qsort(sorted_ns, sorted, sizeof *sorted_ns, ascending);
    try_period(starts, sorted_ns[sorted / 2]);
    size_t first = 0;
    while (first + 1 < sorted && sorted_ns[first] < sum_ns / count / 2) {
        first++;
    }
    if (first > sorted / 2) {
        try_period(starts, sorted_ns[(first + sorted) / 2]);
    }
}

static bool is_steady(const struct starts *starts)
{
    return starts->intervals_ns.count >= LEAST_INTERVALS &&
           starts->unwaited_ns < starts->waited_ns && starts->near_share >= LEAST_NEAR_SHARE &&
           starts->beat.period_ns >= SHORTEST_PERIOD_NS;
}

/* How many times longer the one is than the other. */
static double misfit(const struct starts *starts, uint64_t period_ns)
{
    double ratio = (double)WLY_MAX(starts->beat.period_ns, 1) / (double)period_ns;
    return starts->intervals_ns.count ? WLY_MAX(ratio, 1 / ratio) : 1e30;
}

static bool has_beat(const struct wly_beats *beats, size_t count, uint32_t stage)
{
    for (size_t i = 0; i < count; i++) {
        if (beats->all.items[i].stage == stage) {
            return true;
        }
    }
    return false;
}

/* A loop on each thread, or one that moves between threads? It is one if all its starts together
 * keep the same period, and better. The thread's own then no longer count. */
static void find_loops_that_move(struct census *census)
{
    for (size_t i = 0; i < census->all.count; i++) {
        struct starts *own = &census->all.items[i];
        const struct starts *all =
            &census->all.items[wly_map_get(&census->index, own->beat.stage, WLY_ALL_STREAMS) - 1];
        if (all->count > own->count && own->beat.period_ns && all->near_share >= own->near_share &&
            misfit(all, own->beat.period_ns) < NEAR_RATIO) {
            own->intervals_ns.count = 0;
        }
    }
}

static void infer(struct wly_beats *beats, const struct census *census)
{
    size_t known = beats->all.count;
    for (int of_all = 0; of_all <= 1; of_all++) {
        for (size_t i = 0; i < census->all.count; i++) {
            const struct starts *starts = &census->all.items[i];
            if ((starts->beat.stream == WLY_ALL_STREAMS) == of_all && is_steady(starts) &&
                !has_beat(beats, known, starts->beat.stage)) {
                *WLY_APPEND(&beats->all) = starts->beat;
            }
        }
        known = beats->all.count;
    }
}

/* A given period is that of each stage that comes near it, and else of the nearest. Threads that
 * keep another period with the same stage are left out. */
static void apply(struct wly_beats *beats, const struct census *census, uint64_t period_ns)
{
    size_t known = beats->all.count;
    const struct starts *end = census->all.items + census->all.count;
    const struct starts *nearest = census->all.items;
    for (const struct starts *starts = nearest; starts < end; starts++) {
        nearest = misfit(starts, period_ns) < misfit(nearest, period_ns) ? starts : nearest;
    }
    double allowed = known ? NEAR_RATIO : WLY_MAX(NEAR_RATIO, misfit(nearest, period_ns));
    for (int of_all = 0; of_all <= 1; of_all++) {
        for (const struct starts *starts = census->all.items; starts < end; starts++) {
            uint32_t stage = starts->beat.stage;
            if ((starts->beat.stream == WLY_ALL_STREAMS) != of_all ||
                misfit(starts, period_ns) > allowed || has_beat(beats, beats->all.count, stage)) {
                continue;
            }
            for (const struct starts *other = census->all.items; !of_all && other < end; other++) {
                if (other->beat.stage == stage && other->beat.stream != WLY_ALL_STREAMS &&
                    is_steady(other) && misfit(other, period_ns) > allowed * NEAR_RATIO) {
                    *WLY_APPEND(&beats->all) = (struct wly_beat){stage, other->beat.stream, 0};
                }
            }
            *WLY_APPEND(&beats->all) =
                (struct wly_beat){stage, of_all ? WLY_ALL_STREAMS : WLY_EACH_STREAM, period_ns};
        }
    }
}

static void take_starts(struct census *census, const struct wly_engine *engine,
                        const struct whylate_batch *batch)
{
    uint64_t period_ns = engine->options.period_ns;
    for (const struct whylate_record *record = batch->records;
         record < batch->records + batch->count; record++) {
        const struct wly_term *term = &engine->vocabulary.terms.items[record->event];
        /* All that a simulation does falls on the edges of its clocks. */
        if (is_first(engine, term) &&
            (period_ns || !whylate_reader_stream(engine->reader, record->stream)->clock)) {
            add_start(census, term->stage, record->stream, record);
            add_start(census, term->stage, WLY_ALL_STREAMS, record);
        }
        if (term->kind == WHYLATE_KIND_STAGE) {
            *WLY_AT(&census->latest_by_stream, record->stream) =
                (struct stamp){record->time_ns, record->id};
        }
    }
}

/* Frees the census. */
static void conclude(struct wly_engine *engine, struct census *census)
{
    uint64_t period_ns = engine->options.period_ns;
    for (size_t i = 0; i < census->all.count; i++) {
        const struct starts *starts = &census->all.items[i];
        measure(&census->all.items[i]);
        if (starts->intervals_ns.count >= LEAST_INTERVALS) {
            wly_map_put(&engine->plan.beats.sampled, starts->beat.stage, 0, 1);
        }
    }
    find_loops_that_move(census);
    if (!period_ns) {
        infer(&engine->plan.beats, census);
    } else if (census->all.count) {
        apply(&engine->plan.beats, census, period_ns);
    }
    for (size_t i = 0; i < census->all.count; i++) {
        free(census->all.items[i].intervals_ns.items);
    }
    free(census->all.items);
    free(census->latest_by_stream.items);
    wly_map_free(&census->index);
}

void wly_beats_find(struct wly_engine *engine, const struct whylate_batch *sample)
{
    struct census census = {0};
    take_starts(&census, engine, sample);
    conclude(engine, &census);
}

int wly_beats_find_late(struct wly_engine *engine, const struct wly_yield *yield,
                        struct whylate_error *error)
{
    struct wly_beats *beats = &engine->plan.beats;
    bool is_any_late = false;
    for (uint32_t stage = 0; engine->options.period_ns && stage < engine->vocabulary.stages.count;
         stage++) {
        const struct wly_kind_tally *kind = wly_tally_kind(&yield->shown, stage);
        is_any_late |= kind && whylate_histogram_count(kind->times.ns) > LEAST_INTERVALS &&
                       !wly_map_get(&beats->sampled, stage, 0);
    }
    if (!is_any_late && (!engine->options.period_ns || beats->all.count)) {
        return 0;
    }
    struct census census = {0};
    struct wly_cursor *cursor = wly_cursor_open(engine->reader, WLY_ALL_TIME, WLY_CURSOR_ORDERED);
    struct whylate_batch batch;
    int status;
    while ((status = wly_cursor_next(cursor, &batch, error)) > 0) {
        wly_vocabulary_update(&engine->vocabulary);
        take_starts(&census, engine, &batch);
    }
    wly_cursor_close(cursor);
    beats->all.count = 0;
    conclude(engine, &census);
    return status < 0 ? -1 : beats->all.count > 0;
}
