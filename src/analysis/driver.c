#include "analysis/driver.h"

#include <sched.h>

#include "analysis/options.h"
#include "base/error.h"
#include "base/progress.h"
#include "base/thread.h"

#define BATCHES_BETWEEN_POLLS 1024U
#define MOST_SHAPES 4U /* evidence that keeps changing its shape is left at the last */
#define MENDINGS_IN_SLICES 3U
#define MOST_MENDINGS 12U

static unsigned worker_count(const struct wly_engine *engine, size_t job_count)
{
    cpu_set_t cpus;
    unsigned count = engine->options.threads;
    if (!count) {
        count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
    }
    return (unsigned)WLY_MIN(WLY_MIN(count, WLY_MAX_THREADS), job_count);
}

int wly_work_next(struct wly_work *work, unsigned worker, struct wly_cursor *cursor,
                  struct whylate_batch *batch, struct whylate_error *error)
{
    const struct wly_drive *drive = work->drive;
    if (worker == 0 && ++work->batches % BATCHES_BETWEEN_POLLS == 0) {
        size_t count = work->job_count;
        size_t begun = __atomic_load_n(&work->next_job, __ATOMIC_RELAXED);
        if (wly_reader_is_seekable(work->engine->reader)) {
            wly_progress_show(whylate_reader_path(work->engine->reader),
                              (double)(WLY_MIN(begun, count) - 1) / (double)count);
        }
        if (drive->poll && drive->poll(drive->context) < 0) {
            return wly_fail(error, "the analysis was interrupted");
        }
    }
    return __atomic_load_n(&work->has_failed, __ATOMIC_RELAXED)
               ? 0
               : wly_cursor_next(cursor, batch, error);
}

struct worker {
    struct wly_work *work;
    unsigned number;
    pthread_t thread;
    bool is_started;
    int status;
    struct whylate_error error;
};

static void *work_on(void *argument)
{
    struct worker *worker = argument;
    struct wly_work *work = worker->work;
    size_t job;
    while (worker->status == 0 &&
           (job = __atomic_fetch_add(&work->next_job, 1, __ATOMIC_RELAXED)) < work->job_count) {
        worker->status = work->run(work, job, worker->number, &worker->error);
    }
    if (worker->status < 0) {
        __atomic_store_n(&work->has_failed, true, __ATOMIC_RELAXED);
    }
    return NULL;
}

/* A thread that cannot be started leaves its share to the others. */
int wly_work_in_parallel(struct wly_work *work, struct whylate_error *error)
{
    unsigned count = worker_count(work->engine, work->job_count);
    struct worker *workers = wly_allocate(count, sizeof *workers);
    for (unsigned i = 0; i < count; i++) {
        workers[i] = (struct worker){.work = work, .number = i};
        workers[i].is_started =
            i && wly_thread_start(&workers[i].thread, work_on, &workers[i]) == 0;
    }
    work_on(workers);
    int status = 0;
    for (unsigned i = 0; i < count; i++) {
        if (workers[i].is_started) {
            pthread_join(workers[i].thread, NULL);
        }
        status = status == 0 && workers[i].status < 0
                     ? wly_fail(error, "%s", workers[i].error.message)
                     : status;
    }
    free(workers);
    wly_progress_clear();
    return status;
}

int wly_work_scan(struct wly_work *work, unsigned worker, struct wly_scan *scan,
                  struct wly_window read, struct whylate_error *error)
{
    struct wly_cursor *cursor = wly_cursor_open(work->engine->reader, read, WLY_CURSOR_ORDERED);
    if (work->engine->options.threads != 1 && !work->engine->options.keep_id) {
        wly_cursor_read_ahead(cursor);
    }
    struct whylate_batch batch;
    int status;
    while ((status = wly_work_next(work, worker, cursor, &batch, error)) > 0) {
        wly_scan_feed(scan, &batch);
    }
    wly_tracker_finish(&scan->tracker, read.until_ns == UINT64_MAX);
    wly_cursor_close(cursor);
    return status;
}

static int scan_slice(struct wly_work *work, size_t number, unsigned worker,
                      struct whylate_error *error)
{
    struct wly_yield *yield = &((struct wly_yield *)work->context)[worker];
    struct wly_slice slice = work->engine->plan.slices.items[number];
    struct wly_scan scan;
    wly_scan_begin(&scan, work->engine, yield, WLY_TRACKS_SLICE, slice.own);
    int status = wly_work_scan(work, worker, &scan, slice.read, error);
    *WLY_AT(&yield->own_last_ns, number) = scan.tracker.own_last_ns;
    wly_scan_free(&scan);
    return status;
}

static int scan_here(struct wly_engine *engine, const struct wly_drive *drive,
                     struct wly_yield *yield, struct whylate_error *error)
{
    unsigned count = worker_count(engine, engine->plan.slices.count);
    struct wly_yield *yields = wly_allocate(count, sizeof *yields);
    for (unsigned i = 0; i < count; i++) {
        wly_yield_init(&yields[i], engine);
        yields[i].shortlist.most_suspect_bytes /= count;
    }
    struct wly_work work = {.engine = engine,
                            .drive = drive,
                            .context = yields,
                            .job_count = engine->plan.slices.count,
                            .run = scan_slice};
    int status = wly_work_in_parallel(&work, error);
    for (unsigned i = 0; i < count; i++) {
        wly_yield_merge(yield, &yields[i], engine);
    }
    free(yields);
    return status;
}

/* Events and streams go by number, so both sides must have the same. */
static void pack_task(struct wly_pack *pack, struct wly_engine *engine, struct wly_tally *baseline,
                      struct wly_names *texts)
{
    uint64_t ours[] = {
        wly_reader_is_seekable(engine->reader) ? wly_reader_count_records(engine->reader) : 0,
        whylate_reader_event_count(engine->reader), whylate_reader_stream_count(engine->reader),
        sizeof(struct whylate_journey)};
    uint64_t theirs[WLY_COUNT_OF(ours)];
    memcpy(theirs, ours, sizeof ours);
    WLY_PACK(pack, &theirs);
    pack->is_broken |= memcmp(theirs, ours, sizeof ours) != 0;
    wly_plan_pack(pack, &engine->plan);
    bool has_baseline = engine->plan.baseline;
    WLY_PACK(pack, &has_baseline);
    if (has_baseline) {
        baseline->has_ps = engine->plan.has_ps;
        wly_tally_pack(pack, baseline, &engine->vocabulary, texts);
        engine->plan.baseline = baseline;
    }
}

static int refuse_foreign(const struct wly_engine *engine, struct whylate_error *error)
{
    return wly_fail(error,
                    "%s is not the same on all workers; install one version of whylate on all, and "
                    "wait until the capture has ended",
                    whylate_reader_path(engine->reader));
}

int wly_scan_packed_slice(struct whylate_reader *reader,
                          const struct whylate_explain_options *options, struct wly_pack *task,
                          size_t slice, struct wly_pack *packed, struct whylate_error *error)
{
    struct wly_engine engine = {.reader = reader, .options = *options};
    wly_vocabulary_init(&engine.vocabulary, reader);
    struct wly_tally baseline = {.vocabulary = &engine.vocabulary};
    struct wly_names texts = {0};
    pack_task(task, &engine, &baseline, &texts);
    wly_tally_find_typical(&baseline, options);
    int status =
        task->is_broken || slice >= engine.plan.slices.count ? refuse_foreign(&engine, error) : 0;
    if (status == 0) {
        struct wly_yield yield;
        wly_yield_init(&yield, &engine);
        struct wly_work work = {
            .engine = &engine, .drive = &(struct wly_drive){0}, .context = &yield, .job_count = 1};
        /* Damage is for the driver to deal with. */
        bool is_whole = scan_slice(&work, slice, 0, error) == 0;
        WLY_PACK(packed, &is_whole);
        wly_yield_pack(packed, &yield, &engine);
        wly_yield_free(&yield);
    }
    wly_tally_free(&baseline);
    wly_plan_free(&engine.plan);
    wly_vocabulary_free(&engine.vocabulary);
    wly_names_free(&texts);
    return status;
}

static int scan_elsewhere(struct wly_engine *engine, const struct wly_drive *drive,
                          struct wly_yield *yield, struct whylate_error *error)
{
    struct wly_pack task = {0};
    struct wly_pack answers = {0};
    size_t count = engine->plan.slices.count;
    pack_task(&task, engine, engine->plan.baseline, NULL);
    int status = drive->scan_elsewhere(drive->context, &task, count, &answers, error);
    struct wly_pack packed = wly_unpacker_of(answers.bytes.items, answers.bytes.count);
    for (size_t i = 0; status == 0 && i < count; i++) {
        struct wly_yield one;
        bool is_whole;
        wly_yield_init(&one, engine);
        WLY_PACK(&packed, &is_whole);
        wly_yield_pack(&packed, &one, engine);
        wly_yield_merge(yield, &one, engine);
        status = packed.is_broken || !is_whole ? refuse_foreign(engine, error) : 0;
        if (!packed.is_broken && !is_whole) {
            wly_reader_distrust_index(engine->reader);
        }
    }
    free(task.bytes.items);
    free(answers.bytes.items);
    return status;
}

int wly_scan_slices(struct wly_engine *engine, const struct wly_drive *drive,
                    struct wly_yield *yield, struct whylate_error *error)
{
    wly_yield_init(yield, engine);
    return drive->scan_elsewhere && engine->plan.slices.count > 1
               ? scan_elsewhere(engine, drive, yield, error)
               : scan_here(engine, drive, yield, error);
}

/* Whether the scan has shown the plan to be wrong about the input itself. */
static bool learn_of_input(struct wly_engine *engine, const struct wly_yield *yield)
{
    struct wly_plan *plan = &engine->plan;
    bool is_news = plan->has_ps != wly_reader_has_ps(engine->reader);
    plan->has_ps |= is_news;
    for (size_t i = 0; i < yield->gaps.all.count; i++) {
        is_news |= wly_gaps_add(&plan->rules.gaps, yield->gaps.all.items[i]);
    }
    plan->rules.patience = WLY_MAX(plan->rules.patience, yield->loose.patience);
    plan->rules.longest_quiet = yield->loose.longest_quiet;
    return is_news;
}

int wly_drive_to_the_end(struct wly_engine *engine, const struct wly_drive *drive,
                         struct wly_yield *yield, struct whylate_error *error)
{
    struct wly_plan *plan = &engine->plan;
    for (unsigned mendings = 0, shapes = 1;; wly_yield_free(yield)) {
        bool was_seekable = wly_reader_is_seekable(engine->reader);
        int changed = wly_scan_slices(engine, drive, yield, error);
        if (changed == 0) {
            bool is_news = learn_of_input(engine, yield);
            changed = wly_mend(engine, drive, yield, error);
            mendings += changed > 0;
            changed = changed < 0 ? -1 : changed || is_news;
        }
        if (changed < 0 && (!was_seekable || wly_reader_is_seekable(engine->reader))) {
            return -1;
        }
        if (changed < 0 || (changed && mendings >= MENDINGS_IN_SLICES)) {
            wly_plan_one_slice(plan);
        }
        if (changed && mendings > MOST_MENDINGS) {
            return wly_fail(error,
                            "%s: its records keep joining ever more distant ones; declare where "
                            "messages begin and end, or give --from and --to",
                            whylate_reader_path(engine->reader));
        }
        if (!changed && (shapes++ >= MOST_SHAPES ||
                         !wly_shape_conclude(&plan->rules.shape, &yield->loose.evidence,
                                             &plan->reuse, &engine->vocabulary))) {
            return 0;
        }
        mendings = changed ? mendings : 0;
    }
}
