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

static int refuse_hop(const struct wly_budget *budget, const struct whylate_summary *summary,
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
                      "no complete journey has the hop %s; `whylate summary` lists the hops. For "
                      "stages further apart, give --from and --to and a budget for the total",
                      wanted);
    }
    free(wanted);
    wly_names_free(&hops);
    return -1;
}

int wly_budget_measure(const struct wly_budget *budget, const struct whylate_summary *summary,
                       uint64_t *ns, struct whylate_error *error)
{
    if (!budget->from) {
        *ns = whylate_histogram_quantile(summary->total.histogram, budget->fraction);
        return 0;
    }
    bool is_found = false;
    *ns = 0;
    for (const struct whylate_hop_summary *hop = summary->hops;
         hop < summary->hops + summary->hop_count; hop++) {
        if (hop->time.count && strcmp(hop->from, budget->from) == 0 &&
            strcmp(hop->to, budget->to) == 0) {
            uint64_t hop_ns = whylate_histogram_quantile(hop->time.histogram, budget->fraction);
            *ns = WLY_MAX(*ns, hop_ns);
            is_found = true;
        }
    }
    return is_found ? 0 : refuse_hop(budget, summary, error);
}
