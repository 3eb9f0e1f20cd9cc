#include "analysis/budget.h"

#include "analysis/driver.h"
#include "base/error.h"
#include "base/names.h"
#include "base/units.h"
#include "stream/catalog.h"

static bool parse_statistic(const char *text, size_t length, double *fraction)
{
    if (length == 3 && strncasecmp(text, "max", length) == 0) {
        *fraction = 1;
        return true;
    }
    if (length < 2 || (text[0] != 'p' && text[0] != 'P') ||
        strspn(text + 1, "0123456789.") != length - 1) {
        return false;
    }
    char *end;
    *fraction = strtod(text + 1, &end) / 100;
    return end == text + length && *fraction > 0 && *fraction <= 1;
}

int wly_budget_parse(const char *text, struct wly_budget *budget, struct whylate_error *error)
{
    *budget = (struct wly_budget){0};
    /* From the right, since stages may have colons in their names. */
    const char *equals = strrchr(text, '=');
    const char *colon = strrchr(text, ':');
    const char *dots = strstr(text, "..");
    const char *statistic = colon ? colon + 1 : text;
    bool names_hop = !colon || (dots && dots > text && dots + 2 < colon);
    if (!equals || equals < statistic || !names_hop ||
        !parse_statistic(statistic, (size_t)(equals - statistic), &budget->fraction) ||
        !wly_parse_time(equals + 1, &budget->limit_ns, &budget->limit_ps)) {
        return wly_fail(error,
                        "'%s' is no budget; write p99=2ms or max=1s for the total, and "
                        "FROM..TO:p99.9=100us for a hop",
                        text);
    }
    if (colon) {
        budget->from = wly_format_text("%.*s", (int)(dots - text), text);
        budget->to = wly_format_text("%.*s", (int)(colon - dots - 2), dots + 2);
    }
    return 0;
}

/* One journey against one budget. */
struct measuring {
    const struct wly_budget *budget;
    const struct whylate_reader *reader;
    struct wly_map waited_for; /* by a stage's record: the one before it, on any branch */
    uint64_t worst_span;
    bool has_ps, is_found;
};

static bool is_stage(const struct measuring *measuring, const struct whylate_record *record,
                     const char *name)
{
    const struct whylate_event *event = whylate_reader_event(measuring->reader, record->event);
    return event->kind == WHYLATE_KIND_STAGE && strcmp(event->name, name) == 0;
}

static void measure(struct measuring *measuring, const struct whylate_record *from,
                    const struct whylate_record *to)
{
    const struct wly_catalog *catalog = wly_reader_catalog(measuring->reader);
    uint64_t span = to->time_ns - from->time_ns;
    if (measuring->has_ps) {
        span = span * 1000 + wly_record_extra_ps(catalog, to);
        span -= WLY_MIN(span, wly_record_extra_ps(catalog, from));
    }
    measuring->worst_span = WLY_MAX(measuring->worst_span, span);
    measuring->is_found = true;
}

/* The earliest FROM on the way back from a TO, as far as the TO before it. */
static const struct whylate_record *start_of_stretch(const struct measuring *measuring,
                                                     const struct whylate_record *record)
{
    const struct whylate_record *start = NULL;
    for (size_t left = measuring->waited_for.count; left > 0; left--) {
        record = wly_map_get_pointer(&measuring->waited_for, (uintptr_t)record, 0);
        start = record && is_stage(measuring, record, measuring->budget->from) ? record : start;
        if (!record || is_stage(measuring, record, measuring->budget->to)) {
            break;
        }
    }
    return start;
}

/* The earliest record of a stage that is not before `after`, which may be NULL. */
static const struct whylate_record *earliest(const struct measuring *measuring,
                                             const struct whylate_journey *journey,
                                             const char *name, const struct whylate_record *after)
{
    const struct whylate_record *found = NULL;
    for (size_t i = 0; i < journey->record_count; i++) {
        const struct whylate_record *record = journey->records[i];
        if (record != after && (!after || record->time_ns >= after->time_ns) &&
            (!found || record->time_ns < found->time_ns) && is_stage(measuring, record, name)) {
            found = record;
        }
    }
    return found;
}

void wly_budget_add(struct wly_budget *budget, const struct whylate_reader *reader,
                    const struct whylate_journey *journey)
{
    if (!budget->from || journey->status != WHYLATE_COMPLETE) {
        return;
    }
    struct measuring measuring = {
        .budget = budget, .reader = reader, .has_ps = wly_reader_has_ps(reader)};
    for (size_t i = 0; i < journey->hop_count; i++) {
        wly_map_put(&measuring.waited_for, (uintptr_t)journey->hops[i].to_record, 0,
                    (uintptr_t)journey->hops[i].from_record);
    }
    for (size_t i = 0; i < journey->side_hop_count; i++) {
        wly_map_put(&measuring.waited_for, (uintptr_t)journey->records[journey->side_hops[i].to], 0,
                    (uintptr_t)journey->records[journey->side_hops[i].from]);
    }
    for (size_t i = 0; i < journey->record_count; i++) {
        const struct whylate_record *to = journey->records[i];
        const struct whylate_record *from =
            is_stage(&measuring, to, budget->to) ? start_of_stretch(&measuring, to) : NULL;
        if (from) {
            measure(&measuring, from, to);
        }
    }
    /* A journey with both stages counts even if the second did not wait for the first. */
    const struct whylate_record *from =
        measuring.is_found ? NULL : earliest(&measuring, journey, budget->from, NULL);
    const struct whylate_record *to = from ? earliest(&measuring, journey, budget->to, from) : NULL;
    if (to) {
        measure(&measuring, from, to);
    }
    if (measuring.is_found) {
        budget->times = budget->times ? budget->times : whylate_histogram_new();
        whylate_histogram_add(budget->times, measuring.worst_span);
    }
    wly_map_free(&measuring.waited_for);
}

static int refuse_span(const struct wly_budget *budget, const struct whylate_summary *summary,
                       struct whylate_error *error)
{
    struct wly_names hops = {0};
    for (size_t i = 0; i < summary->hop_count; i++) {
        char *name = wly_format_text("%s..%s", summary->hops[i].from, summary->hops[i].to);
        if (summary->hops[i].time.count) {
            wly_names_add(&hops, name);
        }
        free(name);
    }
    char *wanted = wly_format_text("%s..%s", budget->from, budget->to);
    const char *nearest =
        wly_nearest_name(wanted, (const char *const *)hops.texts.items, hops.texts.count);
    if (nearest) {
        wly_error_set(error, "no complete journey has the hop %s; did you mean %s?", wanted,
                      nearest);
    } else {
        wly_error_set(error,
                      "no complete journey has the hop %s, or those two stages in that order; "
                      "`whylate summary` lists the hops",
                      wanted);
    }
    free(wanted);
    wly_names_free(&hops);
    return -1;
}

int wly_budget_measure(const struct wly_budget *budget, const struct whylate_summary *summary,
                       uint64_t *ns, uint64_t *ps, struct whylate_error *error)
{
    if (budget->from && !budget->times) {
        return refuse_span(budget, summary, error);
    }
    bool is_from_due = !budget->from && summary->from_due.count;
    bool has_ps = summary->has_ps && !is_from_due;
    const struct whylate_distribution *totals = is_from_due ? &summary->from_due
                                                : has_ps    ? &summary->total_ps
                                                            : &summary->total;
    uint64_t span = whylate_histogram_quantile(budget->from ? budget->times : totals->histogram,
                                               budget->fraction);
    *ns = has_ps ? (span + 999) / 1000 : span;
    *ps = has_ps ? span : 0;
    return 0;
}

void wly_budget_free(struct wly_budget *budget)
{
    free(budget->from);
    free(budget->to);
    whylate_histogram_free(budget->times);
}
