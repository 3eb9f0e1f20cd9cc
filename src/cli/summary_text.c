#include "cli/summary.h"

#include "base/units.h"
#include "cli/terminal.h"
#include "present/chain.h"
#include "present/cycles.h"
#include "present/stalls.h"

#define MAX_LISTED 5

/* With more hops than this, those that are neither common nor in the tail are left to --json. */
#define HOPS_ALWAYS_SHOWN 24
#define COMMON_PART 5
#define NOTABLE_SHARE 0.02

/* Totals with more values than this have percentiles that are not exact. */
#define EXACT_VALUES 8192

static void print_names(const char *before, const char *const *names)
{
    for (size_t i = 0; names[i]; i++) {
        if (i == 2 && names[i + 1]) {
            fputs(" or others", stdout);
            break;
        }
        wly_print(stdout, "%s%s", i ? " or " : before, names[i]);
    }
}

static void print_counts(const struct wly_analysis *analysis)
{
    const struct whylate_summary *summary = analysis->summary;
    printf("%s message%s", wly_count(summary->messages).text, wly_plural(summary->messages));
    print_names(" from ", summary->first_stages);
    print_names(" to ", summary->end_stages);
    printf(": %s complete, %s dropped, %s incomplete\n", wly_count(summary->complete).text,
           wly_count(summary->dropped).text, wly_count(summary->incomplete).text);
    for (size_t i = 0; i < summary->outcome_count && i < MAX_LISTED; i++) {
        fputs("  ", stdout);
        wly_print_sentence(wly_word_outcome(analysis, &summary->outcomes[i]), "\n");
    }
    wly_print_doubts(analysis, WHYLATE_SEVERITY_NOTE);
}

static void add_distribution(struct wly_columns *columns, const struct whylate_distribution *time,
                             const struct whylate_distribution *exact)
{
    wly_cell(columns, "%s", wly_count(time->count).text);
    wly_cell(columns, "%s", wly_time(time->p50_ns, exact->p50_ns).text);
    wly_cell(columns, "%s", wly_time(time->p99_ns, exact->p99_ns).text);
    wly_cell(columns, "%s", wly_time(time->max_ns, exact->max_ns).text);
}

static void end_total(struct wly_columns *columns, bool has_cycles)
{
    for (int i = 0; i <= has_cycles; i++) {
        wly_cell(columns, "%s", "");
    }
}

static void add_cycles(struct wly_columns *columns, const struct whylate_hop_summary *hop)
{
    if (!hop->clock) {
        wly_cell(columns, "%s", "");
        return;
    }
    wly_cell(columns, "%s, %s, %s %s",
             wly_count(wly_cycles_of(hop, hop->time.p50_ns, hop->time_ps.p50_ns)).text,
             wly_count(wly_cycles_of(hop, hop->time.p99_ns, hop->time_ps.p99_ns)).text,
             wly_count(wly_cycles_of(hop, hop->time.max_ns, hop->time_ps.max_ns)).text, hop->clock);
}

static void print_hops(const struct whylate_summary *summary)
{
    size_t count;
    size_t hidden = 0;
    uint32_t *numbers = wly_hops_in_order(summary->hops, summary->hop_count, &count);
    bool has_cycles = false;
    for (size_t i = 0; i < count; i++) {
        has_cycles |= summary->hops[numbers[i]].clock != NULL;
    }
    struct wly_columns columns = {.alignment = has_cycles ? "lrrrrrl" : "lrrrrr"};
    wly_titles(&columns, has_cycles ? "hop|count|p50|p99|max|of the tail|in cycles"
                                    : "hop|count|p50|p99|max|of the tail");
    for (size_t i = 0; i < count; i++) {
        const struct whylate_hop_summary *hop = &summary->hops[numbers[i]];
        if (count > HOPS_ALWAYS_SHOWN && hop->time.count < summary->complete / COMMON_PART &&
            hop->tail_share < NOTABLE_SHARE) {
            hidden++;
            continue;
        }
        if (hop->occurrence) {
            wly_cell(&columns, "%s → %s (%u)", hop->from, hop->to, hop->occurrence + 1);
        } else {
            wly_cell(&columns, "%s → %s", hop->from, hop->to);
        }
        add_distribution(&columns, &hop->time, &hop->time_ps);
        wly_cell(&columns, "%.0f%%", 100 * hop->tail_share);
        if (has_cycles) {
            add_cycles(&columns, hop);
        }
    }
    for (size_t i = 0; summary->kind_count > 1 && i < WLY_MIN(summary->kind_count, MAX_LISTED);
         i++) {
        wly_cell(&columns, "total from %s", summary->kinds[i].first_stage);
        add_distribution(&columns, &summary->kinds[i].total, &summary->kinds[i].total_ps);
        end_total(&columns, has_cycles);
    }
    wly_cell(&columns, "total");
    add_distribution(&columns, &summary->total, &summary->total_ps);
    end_total(&columns, has_cycles);
    wly_print_columns(&columns, stdout);
    if (hidden) {
        printf("  %zu rarer hops are left out; --json has them.\n", hidden);
    }
    if (summary->total.count > EXACT_VALUES) {
        puts("  Percentiles are at most 0.4% too high; counts and maxima are exact.");
    }
    free(numbers);
}

static void print_tail_causes(const struct wly_analysis *analysis)
{
    size_t count;
    uint32_t *causes = wly_tail_causes_in_order(analysis->summary, &count);
    if (count > 1 || (count == 1 && causes[0] != WHYLATE_CAUSE_UNKNOWN)) {
        fputs("\nWhat the worst 1% take beyond typical:", stdout);
        for (size_t i = 0; i < count && analysis->summary->cause_tail_shares[causes[i]] >= 0.005;
             i++) {
            wly_print(stdout, "%s %s %.0f%%", i ? "," : "",
                      whylate_cause_name(analysis->explainer, causes[i]),
                      100 * analysis->summary->cause_tail_shares[causes[i]]);
        }
        putchar('\n');
    }
    free(causes);
}

static void print_incidents(const struct wly_analysis *analysis)
{
    const struct whylate_summary *summary = analysis->summary;
    const char *ending = summary->incident_count > MAX_LISTED ? ". The worst:\n" : ":\n";
    putchar('\n');
    wly_print_sentence(wly_word_lateness(summary), summary->incident_count ? ending : "\n");
    for (size_t i = 0; i < summary->incident_count && i < MAX_LISTED; i++) {
        fputs("  ", stdout);
        wly_print_sentence(wly_word_incident(analysis, &summary->incidents[i]), "\n");
    }
}

static void print_roots(const struct wly_analysis *analysis)
{
    const struct whylate_summary *summary = analysis->summary;
    if (!wly_roots_say_more(summary)) {
        return;
    }
    puts("\nThe roots, by the lateness that they caused:");
    struct wly_columns columns = {.alignment = "rrrl"};
    wly_titles(&columns, "lateness|late|episodes|root");
    for (size_t i = 0; i < summary->root_count && i < MAX_LISTED; i++) {
        const struct whylate_root *root = &summary->roots[i];
        char *words = wly_word_root(analysis, root->step);
        wly_cell(&columns, "%s", wly_duration(root->lateness_ns).text);
        wly_cell(&columns, "%s", wly_count(root->late_count).text);
        wly_cell(&columns, "%s", wly_count(root->episodes).text);
        wly_cell(&columns, "%s", words);
        free(words);
    }
    wly_print_columns(&columns, stdout);
}

static void print_findings(const struct whylate_summary *summary)
{
    if (summary->finding_count) {
        puts("\nWhat sets slow messages apart (it goes with slowness, and need not cause it):");
    }
    for (size_t i = 0; i < summary->finding_count && i < MAX_LISTED; i++) {
        fputs("  ", stdout);
        wly_print_sentence(wly_word_finding(&summary->findings[i]), "\n");
    }
}

void wly_print_summary(const struct wly_analysis *analysis, const struct wly_arguments *arguments)
{
    const struct whylate_summary *summary = analysis->summary;
    wly_print_sentence(wly_word_standstills(analysis), "\n");
    if (summary->hop_count || summary->dropped) {
        print_counts(analysis);
        putchar('\n');
    }
    if (!summary->complete) {
        wly_print_why_empty(analysis, stdout);
        return;
    }
    print_hops(summary);
    print_tail_causes(analysis);
    print_incidents(analysis);
    print_roots(analysis);
    print_findings(summary);
    if (summary->incident_count) {
        putchar('\n');
        if (summary->cause_tail_shares[WHYLATE_CAUSE_UNKNOWN] > 0.5 &&
            !wly_flag(arguments, "no-causes")) {
            wly_print_why_unknown(analysis);
        }
        wly_print_next_explain(analysis, arguments, summary->incidents->slowest->id);
    }
}
