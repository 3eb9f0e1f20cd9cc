/* Following a program: one endless slice, whose plan is made as it goes and cannot be mended. */
#include "analysis/explainer.h"

#define HELD_RECORDS (1U << 18)
#define HELD_NS WLY_NS_PER_SECOND
#define LEAST_RECORDS_PER_STAGE 8U

/* A journey that seems finished waits this long for more, so that the view is not minutes behind.
 */
#define QUIET_NS WLY_NS_PER_SECOND
#define HURRY_PERIOD_NS (WLY_NS_PER_SECOND / 10)
#define CONCLUDE_PERIOD_NS WLY_NS_PER_SECOND

static void release_held(struct whylate_explainer *explainer, bool has_ended)
{
    struct wly_engine *engine = &explainer->engine;
    struct whylate_batch held = wly_release_records(&explainer->live.held);
    explainer->live.is_holding = false;
    wly_find_given_stages(engine, NULL);
    wly_tracker_flush_routes(&explainer->scan.tracker);
    wly_infer_shape(engine, &held, has_ended, &explainer->yield.loose.evidence);
    wly_tracker_flush_routes(&explainer->scan.tracker);
    wly_scan_feed(&explainer->scan, &held);
}

static bool is_ripe(const struct whylate_explainer *explainer, uint64_t frontier_ns)
{
    const struct wly_held_records *held = &explainer->live.held;
    bool is_enough =
        held->records.count >= LEAST_RECORDS_PER_STAGE * explainer->engine.vocabulary.stages.count;
    /* A slow program's deadline cannot wait for enough of them. */
    uint64_t wait_ns = is_enough ? HELD_NS : explainer->engine.options.give_up_ns;
    return held->records.count >= HELD_RECORDS ||
           (wait_ns && held->records.count && frontier_ns != UINT64_MAX &&
            frontier_ns > explainer->live.held_since_ns + wait_ns);
}

static uint64_t before(uint64_t time_ns, uint64_t ns)
{
    return time_ns - WLY_MIN(time_ns, ns);
}

static void keep_up(struct whylate_explainer *explainer, uint64_t frontier_ns)
{
    struct wly_live *live = &explainer->live;
    struct wly_engine *engine = &explainer->engine;
    uint64_t give_up_ns = engine->options.give_up_ns;
    if (frontier_ns > live->hurried_ns + HURRY_PERIOD_NS) {
        live->hurried_ns = frontier_ns;
        wly_tracker_hurry(&explainer->scan.tracker,
                          before(frontier_ns, WLY_MAX(QUIET_NS, give_up_ns)),
                          give_up_ns ? before(frontier_ns, give_up_ns) : 0);
    }
    if (frontier_ns > live->concluded_ns + CONCLUDE_PERIOD_NS) {
        live->concluded_ns = frontier_ns;
        wly_tracker_flush_routes(&explainer->scan.tracker);
        wly_shape_conclude(&engine->plan.rules.shape, &explainer->yield.loose.evidence,
                           &engine->plan.reuse, &engine->vocabulary);
        wly_tracker_flush_routes(&explainer->scan.tracker);
    }
}

void wly_live_feed(struct whylate_explainer *explainer, const struct whylate_batch *batch)
{
    struct wly_live *live = &explainer->live;
    wly_vocabulary_update(&explainer->engine.vocabulary);
    for (size_t i = 0; i < batch->count && !live->is_holding; i++) {
        uint32_t stage = explainer->engine.vocabulary.terms.items[batch->records[i].event].stage;
        live->is_holding =
            stage != WLY_NO_STAGE &&
            !wly_shape_traits(&explainer->engine.plan.rules.shape, WLY_ANY_KIND, stage) &&
            !wly_map_get(&live->stages_met, stage, 0);
        live->held_since_ns = batch->records[i].time_ns;
        if (live->is_holding) {
            wly_map_put(&live->stages_met, stage, 0, 1);
        }
    }
    if (!live->is_holding) {
        wly_scan_feed(&explainer->scan, batch);
    } else {
        wly_hold_records(&live->held, explainer->engine.reader, batch);
        if (is_ripe(explainer, batch->frontier_ns)) {
            release_held(explainer, false);
        }
    }
    if (!live->is_holding && batch->frontier_ns != UINT64_MAX) {
        keep_up(explainer, batch->frontier_ns);
    }
}

void wly_live_finish(struct whylate_explainer *explainer)
{
    if (explainer->live.is_holding) {
        release_held(explainer, true);
    }
}
