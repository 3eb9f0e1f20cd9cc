/* Windows of time, and chosen journeys. */
#include "export/scope.h"

#include "analysis/explainer.h"
#include "analysis/options.h"
#include "base/error.h"
#include "base/units.h"
#include "format/evidence.h"
#include "stream/selection.h"

#define MAX_EARLY_RECORDS (1U << 18) /* past this, the older ones are forgotten */

const char *wly_scope_filter_flag(const struct wly_scope *scope)
{
    static const char *const flags[] = {"events", "streams", "where"};
    for (size_t i = 0; i < WLY_COUNT_OF(flags); i++) {
        if (wly_export_setting(scope->export, flags[i])) {
            return flags[i];
        }
    }
    return NULL;
}

static bool in_window(const struct wly_scope *scope, uint64_t time_ns)
{
    return wly_window_has(scope->window, time_ns);
}

static void on_journey(const struct whylate_journey *journey, void *context)
{
    struct wly_scope *scope = context;
    if (!scope->has_failed && in_window(scope, journey->start_ns)) {
        scope->has_handed_on = true;
        scope->has_failed = scope->calls.journey(scope->export, journey, &scope->failure) < 0;
    }
}

static int start_explainer(struct wly_scope *scope, struct whylate_error *error)
{
    if (wly_scope_filter_flag(scope)) {
        return wly_fail(error, "--%s would take records out of journeys; see --from and --to",
                        wly_scope_filter_flag(scope));
    }
    if (!wly_scope_chooses(scope)) {
        scope->options.on_journey = on_journey;
        scope->options.context = scope;
        scope->options.only_on_journey = true;
    }
    scope->explainer =
        wly_explainer_new(scope->reader, &scope->options, scope->export->drive, error);
    return scope->explainer ? 0 : -1;
}

static int start(struct wly_scope *scope, const struct whylate_record *first,
                 struct whylate_error *error)
{
    scope->has_started = true;
    scope->window = wly_window_of(&scope->options, first->time_ns);
    scope->options.since_is_relative = scope->options.until_is_relative = false;
    scope->options.since_ns = scope->window.since_ns;
    scope->options.until_ns = scope->options.until_ns ? scope->window.until_ns : 0;
    if (scope->options.until_ns && scope->window.until_ns <= scope->window.since_ns) {
        return wly_fail(error, "--until is not after --since; a bare number is a value of time_ns");
    }
    if (scope->calls.start && scope->calls.start(scope->export, first, error) < 0) {
        return -1;
    }
    return scope->calls.journey || wly_scope_chooses(scope) ? start_explainer(scope, error) : 0;
}

/* The first of the program's own records, or NULL. */
static const struct whylate_record *first_of(const struct wly_scope *scope,
                                             const struct whylate_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct whylate_event *event =
            whylate_reader_event(scope->reader, batch->records[i].event);
        if (event->kind != WHYLATE_KIND_LOSS && !wly_is_collectors(event)) {
            return &batch->records[i];
        }
    }
    return NULL;
}

/* An explainer must begin before the pass, and a filter would hide the first record. */
static int start_ahead(struct wly_scope *scope, struct whylate_error *error)
{
    struct whylate_batch batch;
    const struct whylate_record *found = NULL;
    int result = 0;
    while (!found && (result = whylate_reader_next(scope->reader, &batch, error)) > 0) {
        found = first_of(scope, &batch);
    }
    struct whylate_record first = found ? *found : (struct whylate_record){0};
    first.values = NULL;
    if (result < 0 || whylate_reader_rewind(scope->reader, error) < 0) {
        return -1;
    }
    return found ? start(scope, &first, error) : 0;
}

int wly_scope_begin(struct wly_scope *scope, struct wly_export *export,
                    struct whylate_reader *reader, struct whylate_error *error)
{
    scope->export = export;
    scope->reader = reader;
    if (wly_explain_options_parse(&scope->options, export->options.settings,
                                  export->options.setting_count, error) < 0) {
        return -1;
    }
    bool needs_first = scope->calls.start || scope->calls.journey || wly_scope_chooses(scope) ||
                       scope->options.since_is_relative || scope->options.until_is_relative;
    if (!needs_first) {
        return start(scope, &(struct whylate_record){0}, error);
    }
    return whylate_reader_is_live(reader) ? 0 : start_ahead(scope, error);
}

/* Gaps and the kernel's records alone leave an export empty. */
static void count_handed_on(struct wly_scope *scope, const struct whylate_batch *run)
{
    scope->has_handed_on = scope->has_handed_on || first_of(scope, run);
    for (size_t i = 0; i < run->count; i++) {
        const struct whylate_record *record = &run->records[i];
        scope->gaps += record->event == WHYLATE_EVENT_LOSS &&
                       !whylate_reader_stream(scope->reader, record->stream)->is_kernel;
    }
}

/* Hands on each run of records that lies in the window. */
static int hand_on_records(struct wly_scope *scope, const struct whylate_batch *batch,
                           struct whylate_error *error)
{
    for (size_t first = 0, end = 0; first < batch->count; first = ++end) {
        while (end < batch->count && in_window(scope, batch->records[end].time_ns)) {
            end++;
        }
        struct whylate_batch run = {.records = batch->records + first, .count = end - first};
        count_handed_on(scope, &run);
        if (run.count && scope->calls.records(scope->export, run.records, run.count, error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int report(const struct wly_scope *scope, int result, struct whylate_error *error)
{
    return scope->has_failed ? wly_fail(error, "%s", scope->failure.message) : result;
}

static int hand_on_batch(struct wly_scope *scope, const struct whylate_batch *batch,
                         struct whylate_error *error)
{
    if (scope->calls.records && !wly_scope_chooses(scope) &&
        hand_on_records(scope, batch, error) < 0) {
        return -1;
    }
    int result = scope->explainer ? whylate_explainer_feed(scope->explainer, batch, error) : 0;
    return report(scope, result, error);
}

/* Live, the kernel's records come before the program's first, and give its first hops their causes.
 * So they wait for it. A gap stands in for that record, as it would otherwise go unseen. */
static int start_or_hold(struct wly_scope *scope, const struct whylate_batch *batch,
                         struct whylate_error *error)
{
    const struct whylate_record *first = first_of(scope, batch);
    for (size_t i = 0; !first && i < batch->count; i++) {
        first = batch->records[i].event == WHYLATE_EVENT_LOSS ? &batch->records[i] : NULL;
    }
    if (!first) {
        if (scope->early.records.count > MAX_EARLY_RECORDS) {
            wly_release_records(&scope->early);
        }
        wly_hold_records(&scope->early, scope->reader, batch);
        return 0;
    }
    struct whylate_batch early = wly_release_records(&scope->early);
    return start(scope, first, error) < 0 ? -1 : hand_on_batch(scope, &early, error);
}

int wly_scope_feed(struct wly_scope *scope, const struct whylate_batch *batch,
                   struct whylate_error *error)
{
    if (!scope->has_started && whylate_reader_is_live(scope->reader) &&
        start_or_hold(scope, batch, error) < 0) {
        return -1;
    }
    return scope->has_started ? hand_on_batch(scope, batch, error) : 0;
}

/* Journeys that merge share records. One that the reader made has no ordinal to tell it by. */
static bool is_new(struct wly_scope *scope, const struct whylate_record *record)
{
    if (record->flags & WHYLATE_RECORD_DERIVED) {
        return true;
    }
    bool was_seen = wly_map_get(&scope->seen, record->ordinal, record->stream);
    wly_map_put(&scope->seen, record->ordinal, record->stream, 1);
    return !was_seen;
}

static int hand_on_chosen(struct wly_scope *scope, const struct whylate_journey *journey,
                          struct whylate_error *error)
{
    scope->has_handed_on = true;
    for (size_t i = 0; scope->calls.records && i < journey->record_count; i++) {
        const struct whylate_record *record = journey->records[i];
        if (is_new(scope, record) && scope->calls.records(scope->export, record, 1, error) < 0) {
            return -1;
        }
    }
    return scope->calls.journey ? scope->calls.journey(scope->export, journey, error) : 0;
}

static void warn_of_emptiness(const struct wly_scope *scope)
{
    const char *reason = "the input has no records; was recording on?";
    bool has_records = wly_has_records(scope->reader);
    if (has_records && scope->options.keep_id) {
        reason = "no journey had this --id; --table journeys lists them";
    } else if (has_records && (scope->options.since_ns || scope->options.until_ns)) {
        reason = "nothing is in the window; `whylate info` shows the input's span";
    } else if (has_records && scope->explainer) {
        reason = "there is no such journey; `whylate summary` says what there is";
    } else if (has_records) {
        reason = "no record matched; `whylate info` lists the events and streams";
    }
    wly_export_warn(scope->export, "it is empty, as %s", reason);
}

int wly_scope_finish(struct wly_scope *scope, struct whylate_error *error)
{
    if (scope->explainer &&
        report(scope, whylate_explainer_finish(scope->explainer, error), error) < 0) {
        return -1;
    }
    const struct whylate_journey *journey;
    for (size_t i = 0; scope->explainer && wly_scope_chooses(scope) &&
                       (journey = whylate_explainer_kept(scope->explainer, i));
         i++) {
        if (hand_on_chosen(scope, journey, error) < 0) {
            return -1;
        }
    }
    if (!scope->has_handed_on) {
        warn_of_emptiness(scope);
    }
    const struct whylate_summary *summary =
        scope->explainer ? whylate_explainer_summary(scope->explainer) : NULL;
    for (size_t i = 0; summary && i < summary->doubt_count; i++) {
        /* Each row has its status and its flags, and loss has a warning of its own. */
        const struct whylate_doubt *doubt = &summary->doubts[i];
        if (doubt->severity >= WHYLATE_SEVERITY_SERIOUS && !wly_doubt_has_own_check(doubt)) {
            wly_export_warn(scope->export, "%s. %s", doubt->finding, doubt->remedy);
        }
    }
    if (scope->gaps && !scope->shows_loss) {
        wly_export_warn(scope->export,
                        "records were lost in %s place%s, where `ordinal` jumps; `whylate info` "
                        "counts them",
                        wly_count(scope->gaps).text, wly_plural(scope->gaps));
    }
    return 0;
}

void wly_scope_free(struct wly_scope *scope)
{
    if (scope->explainer) {
        whylate_explainer_free(scope->explainer);
    }
    wly_held_records_free(&scope->early);
    wly_map_free(&scope->seen);
}
