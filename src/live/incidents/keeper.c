#include "live/incidents/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include <whylate/explain.h>

#include "analysis/journey_times.h"
#include "base/error.h"
#include "base/names.h"
#include "base/thread.h"
#include "base/units.h"
#include "collect/capture.h"
#include "collect/excerpt.h"
#include "format/evidence.h"
#include "live/incidents/shelf.h"

#define TRIGGER_EVENT "whylate.trigger"
#define CHORE_PERIOD_NS (20 * WLY_NS_PER_MS)
#define UNSEEN_STAGE_NS WLY_NS_PER_SECOND
#define FORGET_PERIOD_NS WLY_NS_PER_SECOND

/* The explainer's warm-up and lingering delay a late journey's report by up to this. */
#define EXPLAINER_LAG_NS (3 * WLY_NS_PER_SECOND)

struct wly_keeper {
    struct wly_keeper_options options;
    char *recent_path;
    int recent;
    struct whylate_reader *reader;
    struct whylate_explainer *explainer;
    struct wly_trigger_policy policy;
    struct wly_forgetting forgetting;
    uint64_t give_up_ns, forgotten_ns;
    struct wly_shelf shelf;
    const char *unseen_stages[2]; /* --from and --to, until a record has had them */
    bool has_told_of_unseen;
    struct wly_keeper_report report;
    pthread_t thread;
    uint64_t stop_ns; /* 0 until it is told to stop */
    bool has_failed;
};

static int signals_pending;

void wly_keeper_signal(void)
{
    __atomic_store_n(&signals_pending, 1, __ATOMIC_RELAXED);
}

/* The caller frees it. */
static char *word_miss(const struct wly_keeper *keeper, const struct whylate_journey *journey,
                       uint64_t lived_ns)
{
    char buffer[WHYLATE_ID_TEXT_BYTES];
    const char *id = whylate_reader_id_text(keeper->reader, journey->id, buffer);
    if (journey->is_given_up) {
        return wly_format_text("message %s had not got past %s after %s", id,
                               journey->last_stage ? journey->last_stage : "a link",
                               wly_duration(keeper->give_up_ns).text);
    }
    if (journey->first_stage_missing && journey->status == WHYLATE_INCOMPLETE) {
        return wly_format_text("message %s came to %s long after its last stage, or without any",
                               id, journey->first_stage ? journey->first_stage : "a link");
    }
    if (journey->status == WHYLATE_DROPPED) {
        return wly_format_text("message %s was dropped (%s) after %s", id, journey->drop_reason,
                               wly_duration(lived_ns).text);
    }
    return wly_format_text("message %s took %s", id, wly_duration(lived_ns).text);
}

static void on_journey(const struct whylate_journey *journey, void *context)
{
    struct wly_keeper *keeper = context;
    uint64_t deadline_ns = keeper->options.deadline_ns;
    uint64_t lived_ns = journey->total_ns + wly_last_stage_to_drop_ns(keeper->reader, journey);
    /* A message is forgotten once it has seemed finished for several deadlines. If it goes on after
     * that, what is left of it has no beginning. */
    uint64_t forgotten_ns = keeper->give_up_ns + EXPLAINER_LAG_NS;
    bool is_remainder = journey->first_stage_missing && journey->status == WHYLATE_INCOMPLETE &&
                        !(journey->flags & WHYLATE_JOURNEY_LOSSY) &&
                        journey->start_ns > keeper->policy.first_ns + keeper->give_up_ns;
    /* With a mistyped stage every message would seem stuck, and push out real incidents. */
    if ((lived_ns <= deadline_ns && !journey->is_given_up && !is_remainder) ||
        keeper->unseen_stages[0] || keeper->unseen_stages[1]) {
        return;
    }
    char *reason = word_miss(keeper, journey, lived_ns);
    size_t pending = keeper->policy.pending.count;
    wly_trigger_fire(&keeper->policy,
                     journey->start_ns -
                         (is_remainder ? WLY_MIN(journey->start_ns, forgotten_ns) : 0),
                     journey->start_ns + WLY_MAX(lived_ns, deadline_ns), false, reason);
    if (keeper->policy.pending.count > pending) {
        char buffer[WHYLATE_ID_TEXT_BYTES];
        keeper->policy.pending.items[pending].id =
            wly_copy_text(whylate_reader_id_text(keeper->reader, journey->id, buffer));
    }
    free(reason);
}

static void note_stage(struct wly_keeper *keeper, const char *name)
{
    for (size_t i = 0; i < WLY_COUNT_OF(keeper->unseen_stages); i++) {
        if (keeper->unseen_stages[i] && strcmp(keeper->unseen_stages[i], name) == 0) {
            keeper->unseen_stages[i] = NULL;
        }
    }
}

static void tell_of_unseen(const struct wly_keeper *keeper, const char *stage)
{
    WLY_ARRAY(const char *) names = {0};
    for (uint32_t i = 0; i < whylate_reader_event_count(keeper->reader); i++) {
        const struct whylate_event *event = whylate_reader_event(keeper->reader, i);
        if (event->kind == WHYLATE_KIND_STAGE) {
            *WLY_APPEND(&names) = event->name;
        }
    }
    const char *nearest = wly_nearest_name(stage, names.items, names.count);
    nearest = nearest && strcmp(nearest, stage) != 0 ? nearest : NULL;
    struct whylate_error error;
    wly_error_set(&error,
                  "no message has reached a stage '%s' so far, and until one does, the deadline "
                  "triggers nothing; %s%s%s",
                  stage, nearest ? "did you mean '" : "check --from and --to",
                  nearest ? nearest : "", nearest ? "'?" : "");
    keeper->options.on_trouble(error.message);
    free(names.items);
}

static void check_stages(struct wly_keeper *keeper, uint64_t frontier_ns)
{
    if (keeper->has_told_of_unseen || !keeper->policy.first_ns || frontier_ns == UINT64_MAX ||
        frontier_ns < keeper->policy.first_ns + UNSEEN_STAGE_NS + keeper->options.deadline_ns) {
        return;
    }
    keeper->has_told_of_unseen = true;
    for (size_t i = 0; i < WLY_COUNT_OF(keeper->unseen_stages); i++) {
        if (keeper->unseen_stages[i]) {
            tell_of_unseen(keeper, keeper->unseen_stages[i]);
        }
    }
}

static void look_at_records(struct wly_keeper *keeper, const struct whylate_batch *batch)
{
    for (const struct whylate_record *record = batch->records;
         record < batch->records + batch->count; record++) {
        const struct whylate_event *event = whylate_reader_event(keeper->reader, record->event);
        if (!keeper->policy.first_ns && !wly_is_collectors(event)) {
            keeper->policy.first_ns = record->time_ns;
        }
        if (event->kind == WHYLATE_KIND_STAGE) {
            note_stage(keeper, event->name);
        }
        if (event->kind == WHYLATE_KIND_NOTE && event->field_count &&
            event->fields->type == WHYLATE_TYPE_TEXT && strcmp(event->name, TRIGGER_EVENT) == 0) {
            wly_trigger_fire(&keeper->policy, record->time_ns, record->time_ns, false,
                             whylate_record_text(record, 0));
        }
    }
}

static void look_for_requests(struct wly_keeper *keeper, uint64_t now_ns)
{
    if (__atomic_exchange_n(&signals_pending, 0, __ATOMIC_RELAXED)) {
        wly_trigger_fire(&keeper->policy, now_ns, now_ns, true, "a signal");
    }
    int file = wly_open_file(keeper->recent, WLY_TRIGGER_FILE, O_RDONLY);
    if (file >= 0) {
        char reason[WHYLATE_MAX_TEXT_BYTES + 1] = "";
        unlinkat(keeper->recent, WLY_TRIGGER_FILE, 0);
        wly_trigger_fire(&keeper->policy, now_ns, now_ns, true,
                         read(file, reason, sizeof reason - 1) > 0 ? reason : "a command");
        close(file);
    }
}

static void save(struct wly_keeper *keeper, const struct wly_pending_incident *pending)
{
    uint64_t number = wly_shelf_next_number(&keeper->shelf);
    char *path = wly_shelf_path(&keeper->shelf, number);
    struct whylate_error error;
    if (wly_capture_excerpt(keeper->recent, path, pending->window, pending->reason, &error) < 0) {
        keeper->options.on_trouble(error.message);
    } else {
        keeper->report.saved++;
        free(keeper->report.latest_id);
        keeper->report.latest_id = pending->id ? wly_copy_text(pending->id) : NULL;
        keeper->report.removed += wly_shelf_add(&keeper->shelf, number, keeper->options.max_bytes);
        keeper->options.on_saved(path, pending->reason);
    }
    free(path);
}

/* Returns the earliest time that an incident which is still pending needs. */
static uint64_t save_ripe(struct wly_keeper *keeper, uint64_t frontier_ns)
{
    uint64_t needed_ns = UINT64_MAX;
    size_t kept = 0;
    for (size_t i = 0; i < keeper->policy.pending.count; i++) {
        struct wly_pending_incident pending = keeper->policy.pending.items[i];
        if (pending.window.until_ns < frontier_ns) {
            save(keeper, &pending);
            free(pending.reason);
            free(pending.id);
        } else {
            needed_ns = WLY_MIN(needed_ns, pending.window.since_ns);
            keeper->policy.pending.items[kept++] = pending;
        }
    }
    keeper->policy.pending.count = kept;
    return needed_ns;
}

static void do_chores(struct wly_keeper *keeper, uint64_t now_ns, uint64_t frontier_ns)
{
    look_for_requests(keeper, now_ns);
    check_stages(keeper, frontier_ns);
    uint64_t needed_ns = save_ripe(keeper, frontier_ns);
    uint64_t history_ns =
        keeper->options.rules.before_ns + 2 * keeper->give_up_ns + EXPLAINER_LAG_NS;
    needed_ns = WLY_MIN(needed_ns, frontier_ns - WLY_MIN(frontier_ns, history_ns));
    if (needed_ns > keeper->forgotten_ns + FORGET_PERIOD_NS && frontier_ns < now_ns) {
        int result = wly_capture_forget(keeper->recent, &keeper->forgetting, needed_ns);
        keeper->forgotten_ns = result < 0 ? UINT64_MAX - FORGET_PERIOD_NS : needed_ns;
        if (result < 0) {
            struct whylate_error error;
            wly_error_set(&error,
                          "%s: cannot free its past (%s), so it will grow; use a file system that "
                          "can punch holes, such as ext4, XFS or tmpfs",
                          keeper->recent_path, strerror(-result));
            keeper->options.on_trouble(error.message);
        }
    }
}

static int open_recent(struct wly_keeper *keeper, struct whylate_error *error)
{
    while (!wly_capture_has_begun(keeper->recent_path) &&
           !__atomic_load_n(&keeper->stop_ns, __ATOMIC_ACQUIRE)) {
        wly_sleep_ns(CHORE_PERIOD_NS);
    }
    keeper->reader = whylate_reader_open(keeper->recent_path,
                                         &(struct whylate_read_options){.follow = true}, error);
    if (!keeper->reader || !keeper->options.deadline_ns) {
        return keeper->reader ? 1 : -1;
    }
    struct whylate_explain_options options = {
        .from = keeper->options.from,
        .to = keeper->options.to,
        .without_causes = true,
        .only_on_journey = true,
        .give_up_ns = keeper->give_up_ns,
        .on_journey = on_journey,
        .context = keeper,
    };
    keeper->explainer = whylate_explainer_new(keeper->reader, &options, error);
    return keeper->explainer ? 1 : -1;
}

static void *keep(void *argument)
{
    struct wly_keeper *keeper = argument;
    struct whylate_error error;
    struct whylate_batch batch;
    uint64_t chores_ns = 0;
    int result = open_recent(keeper, &error);
    while (result > 0 && (result = whylate_reader_next(keeper->reader, &batch, &error)) > 0) {
        look_at_records(keeper, &batch);
        if (keeper->explainer) {
            whylate_explainer_feed(keeper->explainer, &batch, NULL);
        }
        uint64_t now_ns = wly_now_ns();
        if (now_ns >= chores_ns) {
            chores_ns = now_ns + CHORE_PERIOD_NS;
            do_chores(keeper, now_ns, batch.frontier_ns);
        }
        /* A follower waits for the first program, and for those that outlive the collector. */
        uint64_t stop_ns = __atomic_load_n(&keeper->stop_ns, __ATOMIC_ACQUIRE);
        if (stop_ns && !batch.count &&
            (batch.frontier_ns > stop_ns || now_ns > stop_ns + EXPLAINER_LAG_NS ||
             !wly_capture_process_count(keeper->recent))) {
            break;
        }
    }
    if (result < 0 ||
        (keeper->explainer && whylate_explainer_finish(keeper->explainer, &error) < 0)) {
        keeper->options.on_trouble(error.message);
    }
    keeper->has_failed = result < 0;
    look_for_requests(keeper, wly_now_ns());
    save_ripe(keeper, UINT64_MAX);
    return NULL;
}

static void free_keeper(struct wly_keeper *keeper)
{
    whylate_explainer_free(keeper->explainer);
    whylate_reader_close(keeper->reader);
    wly_shelf_close(&keeper->shelf);
    if (keeper->recent >= 0) {
        close(keeper->recent);
    }
    free(keeper->policy.pending.items);
    free(keeper->policy.recent.items);
    free(keeper->forgetting.by_process.items);
    free(keeper->recent_path);
    free(keeper);
}

struct wly_keeper *wly_keeper_start(const char *directory, const struct wly_keeper_options *options,
                                    struct whylate_error *error)
{
    struct wly_keeper *keeper = wly_allocate(1, sizeof *keeper);
    keeper->options = *options;
    keeper->policy.rules = options->rules;
    keeper->unseen_stages[0] = options->from;
    keeper->unseen_stages[1] = options->to;
    wly_shelf_open(&keeper->shelf, directory);
    keeper->recent_path = wly_format_text("%s/" WLY_RECENT_DIRECTORY, directory);
    keeper->recent = wly_open_directory(keeper->recent_path, false);
    keeper->give_up_ns =
        options->deadline_ns ? WLY_MAX(WLY_NS_PER_SECOND, 4 * options->deadline_ns) : 0;
    int why_not = wly_thread_start(&keeper->thread, keep, keeper);
    if (why_not) {
        wly_error_set(error, "%s: cannot start watching it: %s", directory, strerror(why_not));
        free_keeper(keeper);
        return NULL;
    }
    return keeper;
}

struct wly_keeper_report wly_keeper_stop(struct wly_keeper *keeper)
{
    __atomic_store_n(&keeper->stop_ns, wly_now_ns(), __ATOMIC_RELEASE);
    pthread_join(keeper->thread, NULL);
    struct wly_keeper_report report = keeper->report;
    report.ignored = keeper->policy.counts;
    report.given_up = keeper->explainer ? whylate_explainer_summary(keeper->explainer)->evicted : 0;
    report.latest_path =
        report.saved ? wly_shelf_path(&keeper->shelf, keeper->shelf.latest_number) : NULL;
    for (uint32_t i = 0; keeper->reader && i < whylate_reader_stream_count(keeper->reader); i++) {
        const struct whylate_stream_info *stream = whylate_reader_stream(keeper->reader, i);
        report.records += stream->is_kernel ? 0 : stream->records;
        report.lost += stream->is_kernel ? 0 : stream->lost;
    }
    if (!keeper->has_failed) {
        wly_capture_remove(keeper->recent_path);
    }
    free_keeper(keeper);
    return report;
}
