#include "analysis/slice.h"

#include "analysis/excess.h"
#include "cause/spells.h"
#include "journey/steps.h"

#define SWITCHES_BETWEEN_FORGETTING 65536U

/* Earlier slices' journeys reach no further in than the longest of all, and neither open journeys
 * nor later ones further back than their backlogs. */
static void tidy_incidents(struct wly_scan *scan)
{
    const struct wly_tracker *tracker = &scan->tracker;
    const struct wly_tally *baseline = scan->engine->plan.baseline;
    uint64_t since_ns = tracker->own.since_ns;
    for (uint32_t i = 0; tracker->own.since_ns && i < baseline->kinds.count; i++) {
        const struct wly_kind_tally *kind = wly_tally_kind(baseline, i);
        uint64_t longest_ns = kind ? whylate_histogram_max(kind->times.ns) : 0;
        since_ns = WLY_MAX(since_ns, tracker->own.since_ns +
                                         WLY_MIN(longest_ns, UINT64_MAX - tracker->own.since_ns));
    }
    uint64_t open_ns = tracker->oldest ? tracker->oldest->first_ns : tracker->now_ns;
    size_t count = scan->timelines.by_stream.count;
    struct wly_window *settled = wly_allocate(count, sizeof *settled);
    for (size_t i = 0; i < count; i++) {
        settled[i] = (struct wly_window){
            since_ns, wly_timeline_backlog_start(&scan->timelines.by_stream.items[i],
                                                 WLY_MIN(open_ns, tracker->own.until_ns))};
    }
    wly_incidents_tidy(&scan->yield->incidents, settled);
    free(settled);
}

static void take_path(void *context, struct wly_path *path)
{
    struct wly_scan *scan = context;
    struct wly_yield *yield = scan->yield;
    const struct wly_plan *plan = &scan->engine->plan;
    struct whylate_journey *journey = &path->journey;
    bool is_shown = wly_window_has(plan->shown, journey->start_ns);
    struct wly_tally *tally = is_shown ? &yield->shown : &yield->hidden;
    if (plan->has_ps && path->waypoints.count) {
        journey->total_ps = wly_ps_between(&scan->builder, path->waypoints.items,
                                           &path->waypoints.items[path->waypoints.count - 1]);
    }
    if (path->numbered_by != tally) {
        wly_tally_number(tally, path);
    }
    if (scan->counts) {
        wly_tally_add(tally, path, &scan->builder);
    }
    if (!is_shown) {
        return;
    }
    if (scan->engine->options.period_ns && scan->counts_cycles) {
        wly_periodic_add_journey(&yield->periodic, scan->engine, path);
    }
    if (scan->keeps) {
        wly_shortlist_consider(
            &yield->shortlist, path, &scan->builder, tally,
            journey->kind < plan->floors.count ? plan->floors.items[journey->kind] : 0);
    } else if (plan->baseline && journey->status == WHYLATE_COMPLETE &&
               wly_journey_is_late(plan->baseline, journey)) {
        struct whylate_journey *copy = wly_keep_journey(path, &scan->builder, tally);
        wly_journey_judge(copy, plan->baseline);
        wly_incidents_add(&yield->incidents, copy, &scan->engine->vocabulary, scan->engine->reader);
        if (!scan->is_past_own && wly_incidents_are_untidy(&yield->incidents)) {
            tidy_incidents(scan);
        }
    }
    if (scan->show) {
        scan->show(scan->context, path, tally);
    }
}

void wly_scan_begin(struct wly_scan *scan, struct wly_engine *engine, struct wly_yield *yield,
                    enum wly_tracking tracking, struct wly_window own)
{
    const struct whylate_explain_options *options = &engine->options;
    bool is_whole =
        (tracking == WLY_TRACKS_SLICE || tracking == WLY_TRACKS_LIVE) && !engine->plan.baseline;
    *scan = (struct wly_scan){
        .engine = engine,
        .yield = yield,
        .tracker = {.vocabulary = &engine->vocabulary,
                    .rules = &engine->plan.rules,
                    .tracking = tracking,
                    .tracer = {.finds_side_hops = options->with_side_hops},
                    .own = own,
                    .loose = &yield->loose,
                    .hand_on = take_path,
                    .context = scan},
        .timelines = {.reader = engine->reader, .other_tasks = yield->texts.items[0]},
        .builder = {.vocabulary = &engine->vocabulary,
                    .timelines = &scan->timelines,
                    .exact = engine->plan.has_ps ? wly_reader_catalog(engine->reader) : NULL,
                    .with_causes = !options->without_causes && tracking != WLY_TRACKS_SAMPLE &&
                                   !(tracking == WLY_TRACKS_SLICE && options->only_on_journey)},
        .counts = is_whole || tracking == WLY_TRACKS_SAMPLE,
        .counts_cycles = is_whole,
        .keeps = is_whole && !options->only_on_journey,
    };
    wly_tracker_update(&scan->tracker);
}

void wly_scan_free(struct wly_scan *scan)
{
    wly_tracker_free(&scan->tracker);
    wly_timelines_free(&scan->timelines);
    wly_builder_free(&scan->builder);
    free(scan->old_times_ns.items);
}

static int ascending(const void *left, const void *right)
{
    return WLY_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Threads' histories stay whole for the nodes that were born lately. The few that are older, and
 * the remains of earlier slices' journeys, need them only at the times of their own steps. */
static void forget_history(struct wly_scan *scan)
{
    const struct wly_tracker *tracker = &scan->tracker;
    uint64_t since_ns = tracker->now_ns;
    scan->switches = 0;
    uint64_t recent = 2 * WLY_MAX(tracker->patience, WLY_LEAST_PATIENCE);
    const struct wly_node *node = tracker->newest;
    for (; node && tracker->records - node->born_at <= recent &&
           (node->first_ns >= tracker->own.since_ns || node->is_linked || node->has_first_stage);
         node = node->older) {
        since_ns = WLY_MIN(since_ns, node->first_ns);
    }
    scan->old_times_ns.count = 0;
    for (; node; node = node->older) {
        for (size_t i = 0; i < node->steps.count && node->steps.items[i].record.time_ns < since_ns;
             i++) {
            *WLY_APPEND(&scan->old_times_ns) = node->steps.items[i].record.time_ns;
        }
    }
    if (scan->old_times_ns.count) {
        qsort(scan->old_times_ns.items, scan->old_times_ns.count, sizeof(uint64_t), ascending);
    }
    wly_timelines_forget(&scan->timelines, since_ns, scan->old_times_ns.items,
                         scan->old_times_ns.count);
}

WLY_ALWAYS_INLINE void take_stage(struct wly_scan *scan, const struct wly_term *term,
                                  const struct whylate_record *record)
{
    unsigned role = scan->tracker.roles.items[record->event];
    struct wly_node *node = wly_tracker_use_of(&scan->tracker, term, record, role);
    struct wly_step *step = wly_tracker_add_step(&scan->tracker, node, term, record);
    struct wly_timeline *timeline = &scan->timelines.by_stream.items[record->stream];
    step->spell = timeline->spell_count;
    step->free_ns = timeline->free_ns;
    bool has_spells = timeline->is_thread && scan->builder.with_causes;
    if (has_spells && node->ready_event) {
        bool is_retry =
            WLY_RARELY(term->stage == node->last_stage) && term->cause == WLY_NO_CAUSE &&
            !(wly_shape_traits(&scan->engine->plan.rules.shape, node->kind, term->stage) &
              (WLY_TRAIT_LOOPS | WLY_TRAIT_SPREADS));
        struct wly_ended_hop hop = {
            .start_ns = node->ready_ns,
            .end_ns = record->time_ns,
            .message_id = node->message_id,
            .born_ns = WLY_MIN(node->first_ns, node->ready_ns),
            .journey = (uint32_t)node->journey,
            .from_event = node->ready_event,
            .to_event = record->event,
            .cause = is_retry ? WHYLATE_CAUSE_RETRY : term->cause,
        };
        wly_timeline_add_spell(timeline, &hop);
    }
    if (term->is_arrival) {
        timeline->begun_ns = record->time_ns;
    } else if (has_spells) {
        wly_timeline_stamped(timeline, record->time_ns, !node->ready_event);
    }
    wly_tracker_passed(&scan->tracker, node, term, record, role);
}

static void take_gap(struct wly_scan *scan, const struct whylate_record *record)
{
    struct wly_gaps *known = &scan->engine->plan.rules.gaps;
    struct wly_gap gap = wly_gap_of(record);
    if (whylate_reader_stream(scan->engine->reader, record->stream)->is_kernel) {
        wly_timelines_forget_states(&scan->timelines, gap.since_ns, gap.until_ns);
    } else {
        wly_gaps_add(scan->tracker.tracking == WLY_TRACKS_LIVE ? known : &scan->yield->gaps, gap);
    }
}

/* A backlog crosses the slice's end just as a journey does: whoever explains later waits in it
 * must have seen its culprit. */
static void note_backlogs(struct wly_scan *scan)
{
    scan->is_past_own = true;
    if (scan->engine->plan.baseline && scan->tracker.tracking == WLY_TRACKS_SLICE) {
        tidy_incidents(scan);
    }
    for (size_t i = 0; i < scan->timelines.by_stream.count; i++) {
        const struct wly_timeline *timeline = &scan->timelines.by_stream.items[i];
        if (timeline->culprit_ns && timeline->wait_ns) {
            *WLY_APPEND(&scan->yield->loose.crossings) =
                (struct wly_gap){timeline->culprit_start_ns, scan->tracker.own.until_ns};
        }
    }
}

/* Takes a record that is no part of any journey, and returns whether it was one. */
__attribute__((noinline)) static bool take_context(struct wly_scan *scan, enum whylate_kind kind,
                                                   const struct whylate_record *record)
{
    struct wly_yield *yield = scan->yield;
    if (kind == WHYLATE_KIND_SWITCH) {
        yield->first_switch_ns = wly_earlier_ns(yield->first_switch_ns, record->time_ns);
        yield->last_switch_ns = WLY_MAX(yield->last_switch_ns, record->time_ns);
        if (scan->builder.with_causes) {
            wly_timelines_switch(&scan->timelines, record);
        }
        /* Before a slice begins, and while a program is idle, there are only switches. */
        if (++scan->switches > SWITCHES_BETWEEN_FORGETTING + scan->tracker.node_count) {
            scan->tracker.now_ns = record->time_ns;
            forget_history(scan);
        }
    } else if (kind == WHYLATE_KIND_LOSS) {
        take_gap(scan, record);
    } else if (kind == WHYLATE_KIND_NOTE && scan->builder.with_causes) {
        wly_timelines_note(&scan->timelines, record);
    }
    return kind == WHYLATE_KIND_SWITCH || kind == WHYLATE_KIND_LOSS || kind == WHYLATE_KIND_NOTE;
}

void wly_scan_feed(struct wly_scan *scan, const struct whylate_batch *batch)
{
    struct wly_tracker *tracker = &scan->tracker;
    struct wly_yield *yield = scan->yield;
    wly_vocabulary_update(&scan->engine->vocabulary);
    wly_tracker_update(tracker);
    wly_timelines_update(&scan->timelines);
    const struct wly_term *terms = scan->engine->vocabulary.terms.items;
    const struct whylate_record *last = NULL;
    const struct whylate_record *record = batch->records;
    for (size_t left = batch->count; left > 0; left--, record++) {
        const struct wly_term *term = &terms[record->event];
        bool is_stage = term->kind == WHYLATE_KIND_STAGE;
        if (!is_stage && take_context(scan, term->kind, record)) {
            continue;
        }
        if (WLY_RARELY(record->time_ns >= tracker->own.until_ns) && !scan->is_past_own) {
            note_backlogs(scan);
        }
        last = record;
        tracker->records++;
        tracker->now_ns = record->time_ns;
        if (is_stage) {
            take_stage(scan, term, record);
        } else {
            wly_tracker_other(tracker, term, record);
        }
        /* By the record, not the batch, so that results do not depend on where batches end. */
        if (WLY_RARELY(tracker->records >= tracker->sweep_at)) {
            wly_tracker_sweep(tracker);
            forget_history(scan);
        }
    }
    if (scan->engine->plan.beats.all.count && scan->counts_cycles) {
        wly_periodic_feed(&yield->periodic, scan->engine, tracker->own, batch);
    }
    if (last && last->time_ns >= yield->last_ns) {
        yield->last_ns = last->time_ns;
        yield->ends_backdated =
            (last->flags & WHYLATE_RECORD_BACKDATED && !terms[last->event].is_on_host_clock) ||
            whylate_reader_stream(scan->engine->reader, last->stream)->clock;
    }
}
