/* Which first stages keep a period, judging by a sample. */
#include "analysis/slice.h"

#define LEAST_INTERVALS 16U

/* Arrivals at random have a sixth of their intervals near the median, and a loop on a busy
 * host two thirds. */
#define LEAST_NEAR_SHARE 0.6
#define NEAR_RATIO 1.25

/* What repeats faster is more likely a loop that runs flat out. */
#define SHORTEST_PERIOD_NS 10000U

/* The starts of one stage, on one stream or on all. */
struct starts {
    struct wly_beat beat; /* with its measured period */
    uint64_t last_ns;
    WLY_ARRAY(uint64_t) intervals_ns;
    double near_share;
};

struct census {
    WLY_ARRAY(struct starts) all;
    struct wly_map index;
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

static void add_start(struct census *census, uint32_t stage, uint32_t stream, uint64_t time_ns)
{
    uint64_t number = wly_map_get(&census->index, stage, stream);
    if (!number) {
        *WLY_APPEND(&census->all) = (struct starts){.beat = {stage, stream, 0}, .last_ns = time_ns};
        wly_map_put(&census->index, stage, stream, census->all.count);
        return;
    }
    struct starts *starts = &census->all.items[number - 1];
    *WLY_APPEND(&starts->intervals_ns) = time_ns - WLY_MIN(time_ns, starts->last_ns);
    starts->last_ns = time_ns;
}

static int ascending(const void *left, const void *right)
{
    return WLY_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void measure(struct starts *starts)
{
    const uint64_t *intervals_ns = starts->intervals_ns.items;
    size_t count = starts->intervals_ns.count;
    if (!count) {
        return;
    }
    uint64_t *sorted_ns = wly_copy(intervals_ns, count * sizeof *intervals_ns);
    qsort(sorted_ns, count, sizeof *sorted_ns, ascending);
    uint64_t median_ns = sorted_ns[count / 2];
    free(sorted_ns);
    uint64_t near_count = 0;
    uint64_t calm_count = 0;
    uint64_t calm_sum_ns = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_near = wly_is_near(intervals_ns[i], median_ns);
        bool is_calm = is_near && (!i || wly_is_near(intervals_ns[i - 1], median_ns));
        near_count += is_near;
        calm_count += is_calm;
        calm_sum_ns += is_calm ? intervals_ns[i] : 0;
    }
    starts->beat.period_ns = calm_count ? calm_sum_ns / calm_count : median_ns;
    starts->near_share = (double)near_count / (double)count;
}

static bool is_steady(const struct starts *starts)
{
    return starts->intervals_ns.count >= LEAST_INTERVALS &&
           starts->near_share >= LEAST_NEAR_SHARE && starts->beat.period_ns >= SHORTEST_PERIOD_NS;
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
        if (all->intervals_ns.count > own->intervals_ns.count && own->beat.period_ns &&
            all->near_share >= own->near_share && misfit(all, own->beat.period_ns) < NEAR_RATIO) {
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

void wly_beats_find(struct wly_engine *engine, const struct whylate_batch *sample)
{
    uint64_t period_ns = engine->options.period_ns;
    struct census census = {0};
    for (const struct whylate_record *record = sample->records;
         record < sample->records + sample->count; record++) {
        const struct wly_term *term = &engine->vocabulary.terms.items[record->event];
        /* All that a simulation does falls on the edges of its clocks. */
        if (is_first(engine, term) &&
            (period_ns || !whylate_reader_stream(engine->reader, record->stream)->clock)) {
            add_start(&census, term->stage, record->stream, record->time_ns);
            add_start(&census, term->stage, WLY_ALL_STREAMS, record->time_ns);
        }
    }
    for (size_t i = 0; i < census.all.count; i++) {
        measure(&census.all.items[i]);
    }
    find_loops_that_move(&census);
    if (!period_ns) {
        infer(&engine->plan.beats, &census);
    } else if (census.all.count) {
        apply(&engine->plan.beats, &census, period_ns);
    }
    for (size_t i = 0; i < census.all.count; i++) {
        free(census.all.items[i].intervals_ns.items);
    }
    free(census.all.items);
    wly_map_free(&census.index);
}
