/* The first plan: a guess from the input's start, which the scan of the whole then puts to the
 * test. */
#include <stdio.h>

#include "analysis/driver.h"
#include "analysis/options.h"
#include "base/error.h"
#include "stream/held.h"

#define SAMPLE_RECORDS (1U << 15)
#define SAMPLE_ROUNDS 4U

/* Slices are long enough for their overlaps to cost little, and many enough to share out evenly. */
#define SLICE_RECORDS (1U << 20)
#define LEAST_RECORDS_TO_SLICE (1U << 16)
#define MOST_SLICES_BY_SIZE 256U
#define OVERLAPS_PER_SLICE 128U
/* The last slice is cut further, so that no thread waits long for another. */
#define LEAST_SLICES_TO_TAPER 8U
#define TAPERED_PARTS 4U

static int refuse_stage(const struct wly_engine *engine, const char *name,
                        struct whylate_error *error)
{
    const struct wly_names *stages = &engine->vocabulary.stage_names;
    const char *path = whylate_reader_path(engine->reader);
    const char *nearest =
        wly_nearest_name(name, (const char *const *)stages->texts.items, stages->texts.count);
    if (nearest) {
        return wly_fail(error, "%s has no stage '%s'; did you mean '%s'?", path, name, nearest);
    }
    char list[600] = "";
    for (size_t i = 0; i < stages->texts.count; i++) {
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "", stages->texts.items[i]);
    }
    return wly_fail(error, "%s has no stage '%s'; give one of its stages: %s", path, name,
                    *list ? list : "(it has none)");
}

int wly_find_given_stages(struct wly_engine *engine, struct whylate_error *error)
{
    const char *names[] = {engine->options.to, engine->options.from};
    uint32_t *stages[] = {&engine->plan.rules.shape.to, &engine->plan.rules.shape.from};
    int status = 0;
    wly_vocabulary_update(&engine->vocabulary);
    for (size_t i = 0; i < WLY_COUNT_OF(names); i++) {
        *stages[i] =
            names[i] ? wly_vocabulary_find_stage(&engine->vocabulary, names[i]) : WLY_NO_STAGE;
        if (names[i] && *stages[i] == WLY_NO_STAGE) {
            status = refuse_stage(engine, names[i], error);
        }
    }
    return status;
}

bool wly_reader_has_ps(const struct whylate_reader *reader)
{
    const struct wly_catalog *catalog = wly_reader_catalog(reader);
    for (size_t i = 0; i < catalog->clocks.count; i++) {
        if (catalog->clocks.items[i]->scale.period_rest ||
            catalog->clocks.items[i]->scale.phase_rest) {
            return true;
        }
    }
    return false;
}

/* A floor lies well below the sample's threshold, since the whole input's will differ. */
static void take_times(struct wly_engine *engine, struct wly_tally *tally)
{
    struct wly_plan *plan = &engine->plan;
    wly_tally_find_typical(tally, &engine->options);
    for (uint32_t i = 0; i < tally->kinds.count; i++) {
        const struct wly_kind_tally *kind = wly_tally_kind(tally, i);
        uint64_t margin = kind && !tally->late_span ? kind->late_span - kind->typical_span : 0;
        *WLY_AT(&plan->floors, i) = kind ? kind->late_span - margin / 3 : 0;
        uint64_t longest_ns = kind ? whylate_histogram_max(kind->times.ns) : 0;
        plan->overlap_ns = WLY_MAX(plan->overlap_ns, WLY_MIN(longest_ns, UINT64_MAX / 2) * 2);
    }
}

void wly_infer_shape(struct wly_engine *engine, const struct whylate_batch *sample, bool is_all,
                     struct wly_map *evidence)
{
    struct wly_plan *plan = &engine->plan;
    for (unsigned round = 1;; round++) {
        struct wly_yield yield;
        struct wly_scan scan;
        wly_yield_init(&yield, engine);
        wly_scan_begin(&scan, engine, &yield, WLY_TRACKS_SAMPLE, WLY_ALL_TIME);
        wly_scan_feed(&scan, sample);
        wly_tracker_finish(&scan.tracker, is_all);
        wly_scan_free(&scan);
        if (evidence) {
            wly_map_add_all(&yield.loose.evidence, evidence);
        }
        wly_map_free(&plan->reuse);
        wly_map_add_all(&plan->reuse, &yield.loose.reuse);
        bool is_last = !wly_shape_conclude(&plan->rules.shape, &yield.loose.evidence, &plan->reuse,
                                           &engine->vocabulary) ||
                       round == SAMPLE_ROUNDS;
        if (is_last) {
            take_times(engine, &yield.shown);
            wly_beats_find(engine, sample);
        }
        if (is_last && evidence) {
            wly_map_free(evidence);
            wly_map_add_all(evidence, &yield.loose.evidence);
        }
        wly_yield_free(&yield);
        if (is_last) {
            return;
        }
    }
}

static bool is_named_exactly(const struct wly_engine *engine, const char *name)
{
    return !name || wly_names_find(&engine->vocabulary.stage_names, name) != WLY_NO_NAME;
}

/* Holds the records that make journeys, and notes gaps. Returns 0 if the input has ended. */
static int read_sample(struct wly_engine *engine, enum wly_cursor_mode mode,
                       struct wly_held_records *held, uint64_t *first_ns,
                       struct whylate_error *error)
{
    struct wly_cursor *cursor = wly_cursor_open(engine->reader, WLY_ALL_TIME, mode);
    struct whylate_batch batch;
    int status;
    bool is_cut = false;
    while ((status = wly_cursor_next(cursor, &batch, error)) > 0) {
        wly_vocabulary_update(&engine->vocabulary);
        for (size_t i = 0; i < batch.count; i++) {
            const struct whylate_record *record = &batch.records[i];
            enum whylate_kind kind = engine->vocabulary.terms.items[record->event].kind;
            if (whylate_reader_stream(engine->reader, record->stream)->is_kernel) {
                continue;
            }
            if (kind == WHYLATE_KIND_LOSS) {
                wly_gaps_add(&engine->plan.rules.gaps, wly_gap_of(record));
                continue;
            }
            *first_ns = *first_ns == UINT64_MAX ? record->time_ns : *first_ns;
            is_cut |= held->records.count == SAMPLE_RECORDS;
            if (kind != WHYLATE_KIND_NOTE && !is_cut) {
                wly_hold_records(held, engine->reader, &(struct whylate_batch){record, 1, 0});
            }
        }
        /* A prefix stands for a stage only if no other stage has it. */
        if (is_cut && (wly_reader_catalog(engine->reader)->events_complete ||
                       (is_named_exactly(engine, engine->options.from) &&
                        is_named_exactly(engine, engine->options.to)))) {
            break;
        }
    }
    wly_cursor_close(cursor);
    return status < 0 ? -1 : is_cut;
}

void wly_plan_one_slice(struct wly_plan *plan)
{
    plan->slices.count = 0;
    *WLY_APPEND(&plan->slices) = (struct wly_slice){WLY_ALL_TIME, WLY_ALL_TIME};
}

static void cut_into_slices(struct wly_engine *engine, const struct wly_drive *drive)
{
    struct wly_plan *plan = &engine->plan;
    uint64_t records = wly_reader_count_records(engine->reader);
    size_t wanted = records < LEAST_RECORDS_TO_SLICE ? 1 : 2;
    while (wanted < MOST_SLICES_BY_SIZE && records / wanted > SLICE_RECORDS) {
        wanted *= 2;
    }
    wanted = drive->slice_count ? drive->slice_count : wanted;
    size_t parts = !drive->slice_count && wanted >= LEAST_SLICES_TO_TAPER ? TAPERED_PARTS : 1;
    uint64_t *cuts_ns = wly_allocate(wanted * parts + 1, sizeof *cuts_ns);
    size_t count = wly_reader_cuts(engine->reader, wanted * parts, cuts_ns) - 1;
    uint64_t slice_ns = count ? (cuts_ns[count] - cuts_ns[0]) / count * parts : 0;
    plan->overlap_ns =
        drive->has_overlap
            ? drive->overlap_ns
            : WLY_MIN(WLY_MAX(plan->overlap_ns, slice_ns / OVERLAPS_PER_SLICE), slice_ns / 2);
    plan->slices.count = count > 1 ? 0 : 1;
    for (size_t i = 0, end; count > 1 && i < count; i = end) {
        end = i + (i + parts < count ? parts : 1);
        struct wly_window own = {i ? cuts_ns[i] : 0, end < count ? cuts_ns[end] : UINT64_MAX};
        *WLY_APPEND(&plan->slices) =
            (struct wly_slice){own, wly_window_widened(own, plan->overlap_ns)};
    }
    free(cuts_ns);
}

int wly_plan_from_sample(struct wly_engine *engine, const struct wly_drive *drive,
                         uint64_t *first_ns, struct whylate_error *error)
{
    struct wly_plan *plan = &engine->plan;
    struct wly_held_records held = {0};
    bool was_seekable = wly_reader_is_seekable(engine->reader);
    *first_ns = UINT64_MAX;
    int status = was_seekable ? read_sample(engine, WLY_CURSOR_GAPS, &held, first_ns, error) : 0;
    status = status < 0 ? -1 : read_sample(engine, WLY_CURSOR_ORDERED, &held, first_ns, error);
    if (status < 0 && was_seekable && !wly_reader_is_seekable(engine->reader)) {
        wly_release_records(&held);
        status = read_sample(engine, WLY_CURSOR_ORDERED, &held, first_ns, error);
    }
    if (status >= 0 && wly_find_given_stages(engine, error) < 0) {
        status = -1;
    }
    if (status >= 0) {
        *first_ns = *first_ns == UINT64_MAX ? 0 : *first_ns;
        plan->has_ps = wly_reader_has_ps(engine->reader);
        struct whylate_batch sample = wly_release_records(&held);
        wly_infer_shape(engine, &sample, status == 0, NULL);
        plan->shown = wly_window_of(&engine->options, *first_ns);
        wly_plan_one_slice(plan);
        /* Bytes tie ids together in a way that no loose end would show. */
        if (wly_reader_is_seekable(engine->reader) && !engine->vocabulary.has_ranges) {
            cut_into_slices(engine, drive);
        }
    }
    wly_held_records_free(&held);
    return status < 0 ? -1 : 0;
}
