#include "live/incidents/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "analysis/explainer.h"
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
#define CYCLES_THAT_SHOW_A_PERIOD 32U
/* Only what a loop does next tells how late its cycles were, but history is kept meanwhile. */
#define LONGEST_UNSETTLED_NS (10 * WLY_NS_PER_SECOND)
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
    uint64_t last_ns; /* of any record, the kernel's too */
    bool has_read_all;
    struct wly_shelf shelf;
    const char *unseen_stages[2]; /* --from and --to, until a record has had them */
    bool has_told_of_unseen, has_told_of_period;
    struct wly_map stopped_ns; /* by series: its last cycle, once its silence has been a trigger */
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

static void fire(struct wly_keeper *keeper, struct wly_trigger trigger)
{
    static const char *const notices[] = {
        [WLY_TRIGGER_IN_WARM_UP] = "not saved, in the warm-up (see --warm-up)",
        [WLY_TRIGGER_IN_HOLD_OFF] = "not saved, in the hold-off after one as bad (see --hold-off)",
        [WLY_TRIGGER_IN_INCIDENT] = "within an incident that has another reason"};
    const char *notice = notices[wly_trigger_fire(&keeper->policy, &trigger)];
    if (notice) {
        char *message = wly_format_text("%s: %s", notice, trigger.reason);
        keeper->options.on_trouble(message);
        free(message);
    }
}

/* Takes over `reason`. */
static void fire_for(struct wly_keeper *keeper, uint64_t id, struct wly_trigger trigger,
                     char *reason)
{
    char buffer[WHYLATE_ID_TEXT_BYTES];
    trigger.id = whylate_reader_id_text(keeper->reader, id, buffer);
    trigger.reason = reason;
    fire(keeper, trigger);
    free(reason);
}

/* A message does not age once its end cannot be seen. */
static bool is_given_up(const struct wly_keeper *keeper, const struct whylate_journey *journey)
{
    return journey->is_given_up &&
           journey->start_ns + keeper->give_up_ns <= wly_reader_detached_ns(keeper->reader);
}

static bool is_cut_off(const struct wly_keeper *keeper, const struct whylate_journey *journey)
{
    return (keeper->has_read_all || (journey->is_given_up && !is_given_up(keeper, journey))) &&
           journey->status == WHYLATE_INCOMPLETE && !journey->first_stage_missing &&
           !(journey->flags & WHYLATE_JOURNEY_LOSSY);
}

/* The caller frees it. */
static char *word_miss(const struct wly_keeper *keeper, const struct whylate_journey *journey,
                       uint64_t lived_ns)
{
    char buffer[WHYLATE_ID_TEXT_BYTES];
    const char *id = whylate_reader_id_text(keeper->reader, journey->id, buffer);
    const char *last_stage = journey->last_stage ? journey->last_stage : "a link";
    if (is_given_up(keeper, journey) && journey->flags & WHYLATE_JOURNEY_LOSSY) {
        return wly_format_text("message %s has no record after %s, and some were lost", id,
                               last_stage);
    }
    if (is_given_up(keeper, journey) || is_cut_off(keeper, journey)) {
        return wly_format_text(
            "message %s had not got past %s after %s", id, last_stage,
            wly_duration(is_given_up(keeper, journey) ? keeper->give_up_ns : lived_ns).text);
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
    if (!deadline_ns || (keeper->options.period_ns && journey->status == WHYLATE_COMPLETE)) {
        return;
    }
    uint64_t lived_ns = journey->total_ns + wly_last_stage_to_drop_ns(keeper->reader, journey);
    if (is_cut_off(keeper, journey)) {
        uint64_t until_ns = WLY_MIN(keeper->last_ns, wly_reader_detached_ns(keeper->reader));
        lived_ns = until_ns - WLY_MIN(until_ns, journey->start_ns);
    }
    /* A message is forgotten once it has seemed finished for several deadlines. If it goes on after
     * that, what is left of it has no beginning. */
    uint64_t forgotten_ns = keeper->give_up_ns + EXPLAINER_LAG_NS;
    bool is_remainder = journey->first_stage_missing && journey->status == WHYLATE_INCOMPLETE &&
                        !(journey->flags & WHYLATE_JOURNEY_LOSSY) &&
                        journey->start_ns > keeper->policy.first_ns + keeper->give_up_ns;
    /* With a mistyped stage every message would seem stuck, and push out real incidents. */
    if ((lived_ns <= deadline_ns && !is_given_up(keeper, journey) && !is_remainder) ||
        keeper->unseen_stages[0] || keeper->unseen_stages[1]) {
        return;
    }
    struct wly_trigger trigger = {
        .start_ns =
            journey->start_ns - (is_remainder ? WLY_MIN(journey->start_ns, forgotten_ns) : 0),
        .end_ns = journey->start_ns + WLY_MAX(lived_ns, deadline_ns),
        .late_ns = WLY_MAX(lived_ns,
                           is_given_up(keeper, journey) || is_remainder ? keeper->give_up_ns : 0)};
    fire_for(keeper, journey->id, trigger, word_miss(keeper, journey, lived_ns));
}

/* With a period, complete journeys come here, once it is known when they were due. */
static void on_total(void *context, uint64_t id, uint64_t start_ns, uint64_t late_ns,
                     uint64_t total_ns)
{
    struct wly_keeper *keeper = context;
    if (!keeper->options.deadline_ns || late_ns + total_ns <= keeper->options.deadline_ns) {
        return;
    }
    char buffer[WHYLATE_ID_TEXT_BYTES];
    const char *text = whylate_reader_id_text(keeper->reader, id, buffer);
    fire_for(keeper, id,
             (struct wly_trigger){.start_ns = start_ns - late_ns,
                                  .end_ns = start_ns + total_ns,
                                  .late_ns = late_ns + total_ns},
             late_ns ? wly_format_text("cycle %s ended %s after it was due", text,
                                       wly_duration(late_ns + total_ns).text)
                     : wly_format_text("message %s took %s", text, wly_duration(total_ns).text));
}

/* With a deadline, that alone says how late a cycle may be. */
static void on_cycle(void *context, const struct wly_late_cycle *late)
{
    struct wly_keeper *keeper = context;
    uint64_t deadline_ns = keeper->options.deadline_ns;
    uint64_t ns = late->has_slipped ? late->behind_ns : late->late_ns;
    if (deadline_ns ? ns <= deadline_ns : !late->missed) {
        return;
    }
    char buffer[WHYLATE_ID_TEXT_BYTES];
    const char *id = whylate_reader_id_text(keeper->reader, late->cycle.id, buffer);
    fire_for(keeper, late->cycle.id,
             (struct wly_trigger){.start_ns = late->previous_ns,
                                  .end_ns = late->cycle.start_ns,
                                  .late_ns = WLY_MAX(ns, 1)},
             late->has_slipped
                 ? wly_format_text("the loop ran slow, and was %s behind by cycle %s",
                                   wly_duration(ns).text, id)
                 : wly_format_text("cycle %s began %s late", id, wly_duration(ns).text));
}

/* A loop that has stopped has no next cycle to show it. Returns the earliest time that a cycle
 * which is not settled may need. */
static uint64_t check_loops(struct wly_keeper *keeper, uint64_t frontier_ns)
{
    struct wly_periodic *periodic = &keeper->explainer->yield.periodic;
    uint64_t period_ns = keeper->options.period_ns;
    uint64_t unsettled_ns = UINT64_MAX;
    frontier_ns = WLY_MIN(frontier_ns, wly_reader_detached_ns(keeper->reader));
    for (size_t i = 0; i < periodic->series.count; i++) {
        struct wly_cycles *series = periodic->series.items[i];
        uint64_t since_ns = wly_cycles_hurry(
            series, &periodic->settling, frontier_ns - WLY_MIN(frontier_ns, LONGEST_UNSETTLED_NS));
        unsettled_ns = WLY_MIN(unsettled_ns, since_ns);
        const struct wly_cycle *last = wly_cycles_last(series);
        const char *stage = keeper->explainer->engine.vocabulary.stages.items[series->stage].name;
        if (last && frontier_ns > last->start_ns + keeper->give_up_ns &&
            wly_map_get(&keeper->stopped_ns, i, 0) != last->start_ns) {
            wly_cycles_hurry(series, &periodic->settling, UINT64_MAX);
            last = wly_cycles_last(series);
            wly_map_put(&keeper->stopped_ns, i, 0, last->start_ns);
            fire_for(keeper, last->id,
                     (struct wly_trigger){.start_ns = last->start_ns,
                                          .end_ns = last->start_ns + period_ns,
                                          .late_ns = keeper->give_up_ns},
                     wly_format_text("no cycle came to %s for %s", stage,
                                     wly_duration(keeper->give_up_ns).text));
        }
        if (!keeper->has_told_of_period && series->cycles >= CYCLES_THAT_SHOW_A_PERIOD &&
            series->near_count < series->cycles / 4) {
            keeper->has_told_of_period = true;
            struct whylate_error error;
            wly_error_set(&error,
                          "%s comes every %s, not every %s; if that is as it should be, check "
                          "--period and --from",
                          stage,
                          wly_duration(whylate_histogram_quantile(series->intervals, 0.5)).text,
                          wly_duration(period_ns).text);
            keeper->options.on_trouble(error.message);
        }
    }
    return unsettled_ns - WLY_MIN(unsettled_ns, keeper->options.rules.before_ns);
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
        keeper->last_ns = WLY_MAX(keeper->last_ns, record->time_ns);
        if (!keeper->policy.first_ns && !wly_is_collectors(event)) {
            keeper->policy.first_ns = record->time_ns;
        }
        if (event->kind == WHYLATE_KIND_STAGE) {
            note_stage(keeper, event->name);
        }
        if (event->kind == WHYLATE_KIND_NOTE && event->field_count &&
            event->fields->type == WHYLATE_TYPE_TEXT && strcmp(event->name, TRIGGER_EVENT) == 0) {
            fire(keeper, (struct wly_trigger){.start_ns = record->time_ns,
                                              .end_ns = record->time_ns,
                                              .reason = whylate_record_text(record, 0)});
        }
    }
}

static void look_for_requests(struct wly_keeper *keeper, uint64_t now_ns)
{
    struct wly_trigger trigger = {
        .start_ns = now_ns, .end_ns = now_ns, .is_by_hand = true, .reason = "a signal"};
    if (__atomic_exchange_n(&signals_pending, 0, __ATOMIC_RELAXED)) {
        fire(keeper, trigger);
    }
    int file = wly_open_file(keeper->recent, WLY_TRIGGER_FILE, O_RDONLY);
    if (file >= 0) {
        char reason[WHYLATE_MAX_TEXT_BYTES + 1] = "";
        unlinkat(keeper->recent, WLY_TRIGGER_FILE, 0);
        trigger.reason = read(file, reason, sizeof reason - 1) > 0 ? reason : "a command";
        fire(keeper, trigger);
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
    bool has_loops =
        keeper->options.period_ns && frontier_ns < now_ns && !keeper->explainer->live.is_holding;
    uint64_t unsettled_ns = has_loops ? check_loops(keeper, frontier_ns) : UINT64_MAX;
    uint64_t needed_ns = save_ripe(keeper, frontier_ns);
    needed_ns = WLY_MIN(needed_ns, unsettled_ns);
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
    if (!keeper->reader || !keeper->give_up_ns) {
        return keeper->reader ? 1 : -1;
    }
    struct whylate_explain_options options = {
        .from = keeper->options.from,
        .to = keeper->options.to,
        .without_causes = true,
        .only_on_journey = true,
        .give_up_ns = keeper->give_up_ns,
        .period_ns = keeper->options.period_ns,
        .on_journey = on_journey,
        .context = keeper,
    };
    keeper->explainer = whylate_explainer_new(keeper->reader, &options, error);
    if (keeper->explainer && options.period_ns) {
        keeper->explainer->yield.periodic.settling =
            (struct wly_settling){.on_cycle = on_cycle, .on_total = on_total, .context = keeper};
    }
    return keeper->explainer ? 1 : -1;
}

/* What led to a crash is worth keeping, whenever it came. Ctrl-C and a service's stop are none. */
static void note_crash(struct wly_keeper *keeper, int status)
{
    const int shells_base = 128;
    int signal = status > shells_base && status < shells_base + NSIG ? status - shells_base : 0;
    if (signal && signal != SIGINT && signal != SIGTERM && signal != SIGHUP && signal != SIGPIPE &&
        keeper->policy.first_ns) {
        char *reason =
            wly_format_text("the program died of signal %d (%s)", signal, strsignal(signal));
        fire(keeper, (struct wly_trigger){.start_ns = keeper->last_ns,
                                          .end_ns = keeper->last_ns,
                                          .is_by_hand = true,
                                          .reason = reason});
        free(reason);
    }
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
    keeper->has_read_all = true;
    if (result < 0 ||
        (keeper->explainer && whylate_explainer_finish(keeper->explainer, &error) < 0)) {
        keeper->options.on_trouble(error.message);
    }
    if (keeper->explainer && keeper->options.period_ns &&
        !whylate_explainer_summary(keeper->explainer)->period_count) {
        keeper->options.on_trouble("no first stage came twice, so --period had no cycles to judge");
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
    wly_map_free(&keeper->stopped_ns);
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
    uint64_t longer_ns = WLY_MAX(options->deadline_ns, options->period_ns);
    keeper->give_up_ns = longer_ns ? WLY_MAX(WLY_NS_PER_SECOND, 4 * longer_ns) : 0;
    int why_not = wly_thread_start(&keeper->thread, keep, keeper);
    if (why_not) {
        wly_error_set(error, "%s: cannot start watching it: %s", directory, strerror(why_not));
        free_keeper(keeper);
        return NULL;
    }
    return keeper;
}

struct wly_keeper_report wly_keeper_stop(struct wly_keeper *keeper, int status)
{
    __atomic_store_n(&keeper->stop_ns, wly_now_ns(), __ATOMIC_RELEASE);
    pthread_join(keeper->thread, NULL);
    note_crash(keeper, status);
    save_ripe(keeper, UINT64_MAX);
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
