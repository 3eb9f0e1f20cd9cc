#include "analysis/budget.h"

#include "base/error.h"
#include "base/names.h"
#include "base/units.h"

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
        !wly_parse_duration(equals + 1, &budget->limit_ns)) {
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

void wly_budget_add(struct wly_budget *budget, const struct whylate_journey *journey)
{
    uint64_t worst_ns = 0;
    uint64_t ns = 0;
    bool is_within = false;
    bool is_found = false;
    for (size_t i = 0;
         budget->from && journey->status == WHYLATE_COMPLETE && i < journey->hop_count; i++) {
        const struct whylate_hop *hop = &journey->hops[i];
        /* In picoseconds a span is rounded up, so that a broken budget never passes. */
        uint64_t span = journey->total_ps ? hop->ps : hop->ns;
        ns = is_within ? ns + span : span;
        is_within |= strcmp(hop->from, budget->from) == 0;
        if (is_within && strcmp(hop->to, budget->to) == 0) {
            worst_ns = WLY_MAX(worst_ns, journey->total_ps ? (ns + 999) / 1000 : ns);
            is_found = true;
            is_within = false;
        }
    }
    if (is_found) {
        budget->times = budget->times ? budget->times : whylate_histogram_new();
        whylate_histogram_add(budget->times, worst_ns);
    }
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
                      "no complete journey has the hop %s, or those two stages in that order on "
                      "its critical path; `whylate summary` lists the hops",
                      wanted);
    }
    free(wanted);
    wly_names_free(&hops);
    return -1;
}

int wly_budget_measure(const struct wly_budget *budget, const struct whylate_summary *summary,
                       uint64_t *ns, struct whylate_error *error)
{
    if (budget->from && !budget->times) {
        return refuse_span(budget, summary, error);
    }
    *ns = budget->from ? whylate_histogram_quantile(budget->times, budget->fraction)
          : summary->has_ps
              ? (whylate_histogram_quantile(summary->total_ps.histogram, budget->fraction) + 999) /
                    1000
              : whylate_histogram_quantile(summary->total.histogram, budget->fraction);
    return 0;
}

void wly_budget_free(struct wly_budget *budget)
{
    free(budget->from);
    free(budget->to);
    whylate_histogram_free(budget->times);
}
