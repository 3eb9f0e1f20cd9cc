#include <inttypes.h>
#include <math.h>

#include "base/units.h"
#include "base/waits.h"
#include "cli/journey.h"
#include "cli/terminal.h"
#include "present/advice.h"
#include "present/digest.h"

#define BAR_CELLS 20
#define FIELD_LINE_BYTES 160

/* A hop's main cause is shown if the hop is at least this part of the journey. */
#define NOTABLE_PART 10

static void add_bar(struct wly_columns *columns, uint64_t span, uint64_t longest)
{
    char bar[BAR_CELLS * sizeof "█"] = "▏";
    char *end = bar;
    for (int cells = longest ? (int)((double)span / (double)longest * BAR_CELLS + 0.5) : 0;
         cells > 0; cells--) {
        end = stpcpy(end, "█");
    }
    wly_cell(columns, "%s", bar);
}

static const struct whylate_cause_time *main_cause(const struct whylate_hop *hop)
{
    const struct whylate_cause_time *largest = NULL;
    for (const struct whylate_cause_time *cause = hop->causes;
         cause < hop->causes + hop->cause_count; cause++) {
        largest = !largest || cause->ns + cause->ps > largest->ns + largest->ps ? cause : largest;
    }
    return largest && largest->cause != WHYLATE_CAUSE_UNKNOWN ? largest : NULL;
}

static void add_hop_row(struct wly_columns *columns, const struct wly_analysis *analysis,
                        const struct whylate_journey *journey, const struct whylate_hop *hop,
                        uint64_t longest)
{
    uint64_t uncertainty_ns = wly_hop_uncertainty_ns(analysis->reader, hop);
    uint64_t cycles;
    wly_cell(columns, "%s → %s", hop->from, hop->to);
    double slots;
    if (wly_hop_slots(analysis->reader, hop, &slots) && hop->ns) {
        wly_cell(columns, "%s (%.12g slot%s)", wly_time(hop->ns, hop->ps).text,
                 round(slots * 100) / 100, slots == 1 ? "" : "s");
    } else if (wly_hop_cycles(analysis->reader, hop, &cycles) && cycles) {
        const char *clock =
            whylate_reader_stream(analysis->reader, hop->to_record->stream)->clock->name;
        wly_cell(columns, "%s (%" PRIu64 " %s cycle%s)", wly_time(hop->ns, hop->ps).text, cycles,
                 clock, wly_plural(cycles));
    } else {
        wly_cell(columns, "%s%s%s", wly_time(hop->ns, hop->ps).text, uncertainty_ns ? " ± " : "",
                 uncertainty_ns ? wly_duration(uncertainty_ns).text : "");
    }
    wly_cell(columns, "%s",
             hop->is_rare ? "rare" : wly_time(hop->typical_ns, hop->typical_ps).text);
    add_bar(columns, journey->total_ps ? hop->ps : hop->ns, longest);
    const struct whylate_cause_time *cause = main_cause(hop);
    if (cause && hop->ns >= journey->total_ns / NOTABLE_PART) {
        wly_cell(columns, "%s %s", whylate_cause_name(analysis->explainer, cause->cause),
                 wly_time(cause->ns, cause->ps).text);
    } else {
        wly_cell(columns, "%s", "");
    }
}

static enum wly_link_step link_step_at(const struct wly_analysis *analysis,
                                       const struct whylate_record *record)
{
    return wly_link_step_of(whylate_reader_event(analysis->reader, record->event));
}

/* A FIFO's hops from its write on are one row, unless the verdict is among them. Returns how many
 * hops the row stands for. */
static size_t join_crossing(const struct wly_analysis *analysis,
                            const struct whylate_journey *journey, size_t first,
                            struct whylate_hop *row)
{
    const struct whylate_hop *hops = journey->hops;
    size_t last = first;
    while (last + 1 < journey->hop_count &&
           link_step_at(analysis, hops[last].to_record) == WLY_LINK_INSIDE) {
        last++;
    }
    *row = hops[first];
    if (link_step_at(analysis, row->from_record) != WLY_LINK_ENTERED || last == first ||
        (journey->verdict.hop >= &hops[first] && journey->verdict.hop <= &hops[last] &&
         whylate_journey_is_late(analysis->explainer, journey))) {
        return 1;
    }
    for (const struct whylate_hop *hop = &hops[first + 1]; hop <= &hops[last]; hop++) {
        row->to = hop->to;
        row->to_record = hop->to_record;
        row->ns += hop->ns;
        row->ps += hop->ps;
        row->typical_ns += hop->typical_ns;
        row->typical_ps += hop->typical_ps;
        const struct whylate_cause_time *cause = main_cause(hop);
        const struct whylate_cause_time *known = main_cause(row);
        if (cause && (!known || cause->ns + cause->ps > known->ns + known->ps)) {
            row->causes = hop->causes;
            row->cause_count = hop->cause_count;
        }
    }
    return last + 1 - first;
}

/* From one link into the next at the same edge. */
static bool is_handed_on(const struct wly_analysis *analysis, const struct whylate_hop *hop)
{
    return !hop->ns && !hop->ps && link_step_at(analysis, hop->from_record) == WLY_LINK_LEFT &&
           link_step_at(analysis, hop->to_record) == WLY_LINK_ENTERED;
}

static void print_hops(const struct wly_analysis *analysis, const struct whylate_journey *journey)
{
    uint64_t longest = 0;
    for (size_t i = 0; i < journey->hop_count; i++) {
        longest = WLY_MAX(longest, journey->total_ps ? journey->hops[i].ps : journey->hops[i].ns);
    }
    struct wly_columns columns = {.alignment = "lrrll"};
    wly_titles(&columns, "hop|time|typical");
    for (size_t i = 0; i < journey->hop_count;) {
        struct whylate_hop row;
        i += join_crossing(analysis, journey, i, &row);
        if (!is_handed_on(analysis, &row)) {
            add_hop_row(&columns, analysis, journey, &row,
                        WLY_MAX(longest, journey->total_ps ? row.ps : row.ns));
        }
    }
    wly_print_columns(&columns, stdout);
}

static char *those_ahead(const struct wly_analysis *analysis,
                         const struct whylate_evidence *evidence)
{
    char *text = wly_format_text("behind %s hop%s of", wly_count(evidence->ahead_count).text,
                                 wly_plural(evidence->ahead_count));
    for (uint32_t i = 0; i < evidence->ahead_id_count; i++) {
        char buffer[WHYLATE_ID_TEXT_BYTES];
        char *longer = wly_format_text(
            "%s%s %s%s", text, i ? "," : "",
            whylate_reader_id_text(analysis->reader, evidence->ahead_ids[i], buffer),
            i + 1 == WHYLATE_NAMED_AHEAD && evidence->ahead_count > WHYLATE_NAMED_AHEAD ? ", ..."
                                                                                        : "");
        free(text);
        text = longer;
    }
    return text;
}

static char *detail_of(const struct wly_analysis *analysis, const struct whylate_journey *journey,
                       const struct whylate_hop *hop, uint32_t cause)
{
    const struct whylate_evidence *evidence = hop->evidence;
    char *digest = wly_digest_cause(analysis->reader, journey, hop,
                                    whylate_cause_name(analysis->explainer, cause));
    if (digest || !evidence) {
        return digest;
    }
    if (cause == WHYLATE_CAUSE_QUEUED && evidence->ahead_id_count) {
        return those_ahead(analysis, evidence);
    }
    if (cause == WHYLATE_CAUSE_PREEMPTED &&
        whylate_reader_property(analysis->reader, "quotas_hidden")) {
        return wly_copy_text("or throttled, by a quota that the container cannot see");
    }
    if (cause == WHYLATE_CAUSE_PREEMPTED && evidence->preempted_by &&
        !(journey->chain_count && journey->chain->task_count > 1)) {
        return wly_format_text("by %s", evidence->preempted_by);
    }
    if (cause == WHYLATE_CAUSE_RUNNING && evidence->cpu >= 0 && evidence->faults_are_unknown) {
        const char *refusal = whylate_reader_property(analysis->reader, "faults_refused");
        return wly_format_text("on CPU %d; %u migration%s; page faults are unknown: %s",
                               evidence->cpu, evidence->migrations,
                               wly_plural(evidence->migrations),
                               refusal ? refusal : "the kernel dropped some");
    }
    if (cause == WHYLATE_CAUSE_RUNNING && evidence->cpu >= 0) {
        return wly_format_text("on CPU %d; %u migration%s and %u page fault%s in the hop",
                               evidence->cpu, evidence->migrations,
                               wly_plural(evidence->migrations), evidence->page_faults,
                               wly_plural(evidence->page_faults));
    }
    return NULL;
}

static void print_causes(const struct wly_analysis *analysis, const struct whylate_journey *journey,
                         const struct whylate_hop *hop)
{
    struct wly_columns columns = {.alignment = "lrl"};
    bool says_more = hop->cause_count > 1;
    for (uint32_t i = 0; i < hop->cause_count; i++) {
        char *detail = detail_of(analysis, journey, hop, hop->causes[i].cause);
        wly_cell(&columns, "%s", whylate_cause_name(analysis->explainer, hop->causes[i].cause));
        wly_cell(&columns, "%s", wly_time(hop->causes[i].ns, hop->causes[i].ps).text);
        wly_cell(&columns, "%s", detail ? detail : "");
        says_more |= detail != NULL;
        free(detail);
    }
    if (says_more) {
        wly_print(stdout, "\nWhat filled %s → %s:\n", hop->from, hop->to);
        wly_print_columns(&columns, stdout);
    }
    wly_clear_columns(&columns);
}

/* Fields say what the message was: its size, its topic, its instruction. */
static void print_fields(const struct wly_analysis *analysis, const struct whylate_journey *journey)
{
    const struct whylate_record *records[] = {journey->hops->from_record,
                                              journey->verdict.hop->from_record,
                                              journey->verdict.hop->to_record};
    const char *before = "\n";
    for (size_t i = 0; i < WLY_COUNT_OF(records); i++) {
        bool is_shown = i && records[i] == records[i - 1];
        char *fields = is_shown ? NULL : wly_digest_record(analysis->reader, records[i]);
        if (fields) {
            fputs(before, stdout);
            wly_print(stdout, "At %s: %.*s%s\n",
                      whylate_reader_event(analysis->reader, records[i]->event)->name,
                      FIELD_LINE_BYTES, fields, strlen(fields) > FIELD_LINE_BYTES ? "..." : "");
            before = "";
        }
        free(fields);
    }
}

void wly_print_journey(const struct wly_analysis *analysis, const struct whylate_journey *journey,
                       size_t rank)
{
    wly_print_sentence(wly_word_journey(analysis, journey), "");
    if (rank == 1) {
        printf(" (worst of %s)", wly_count(analysis->summary->complete).text);
    } else if (rank) {
        printf(" (number %zu of %s)", rank, wly_count(analysis->summary->complete).text);
    }
    putchar('\n');
    const struct whylate_doubt *doubt;
    for (size_t i = 0; (doubt = whylate_journey_doubt(analysis->explainer, journey, i)); i++) {
        wly_print_sentence(wly_word_doubt(doubt), "\n");
    }
    char *verdict = wly_word_verdict(analysis, journey);
    if (verdict) {
        putchar('\n');
        wly_print_sentence(verdict, "\n");
    }
    if (!journey->hop_count) {
        return;
    }
    putchar('\n');
    print_hops(analysis, journey);
    print_causes(analysis, journey, journey->verdict.hop);
    print_fields(analysis, journey);
}
