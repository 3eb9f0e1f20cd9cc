#include <limits.h>

#include "base/units.h"
#include "cli/journey.h"
#include "cli/terminal.h"
#include "present/advice.h"
#include "present/digest.h"

#define FIELD_LINE_BYTES 160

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
    if (cause == WHYLATE_CAUSE_PREEMPTED && evidence->preempted_by &&
        !(journey->chain_count && journey->chain->task_count > 1)) {
        return wly_format_text("by %s", evidence->preempted_by);
    }
    if (cause == WHYLATE_CAUSE_RUNNING && evidence->cpu >= 0 && evidence->faults_are_unknown) {
        const char *refusal = whylate_reader_property(analysis->reader, "faults_refused");
        return wly_format_text("on CPU %d; %u migration%s; page faults are unknown: %s",
                               evidence->cpu, evidence->migrations,
                               wly_plural(evidence->migrations),
                               refusal ? refusal : "the kernel's records do not cover the hop");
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
        wly_say(stdout, "\nWhat filled %s → %s:\n", hop->from, hop->to);
        wly_print_columns(&columns, stdout);
    }
    wly_clear_columns(&columns);
}

/* Fields say what the message was: its size, its topic, its instruction. */
static void print_fields(const struct wly_analysis *analysis, const struct whylate_journey *journey,
                         bool shows_all)
{
    const struct whylate_record *records[] = {journey->hops->from_record,
                                              journey->verdict.hop->from_record,
                                              journey->verdict.hop->to_record};
    const char *before = "\n";
    for (size_t i = 0; i < WLY_COUNT_OF(records); i++) {
        bool is_shown = i && records[i] == records[i - 1];
        char *fields = is_shown ? NULL : wly_digest_record(analysis->reader, records[i]);
        if (fields) {
            bool is_cut = !shows_all && strlen(fields) > FIELD_LINE_BYTES;
            const char *last = is_cut ? memrchr(fields, ';', FIELD_LINE_BYTES) : NULL;
            int bytes = last ? (int)(last - fields) + 2 : is_cut ? FIELD_LINE_BYTES : INT_MAX;
            fputs(before, stdout);
            wly_say(stdout, "At %s: %.*s%s\n",
                    whylate_reader_event(analysis->reader, records[i]->event)->name, bytes, fields,
                    is_cut ? "..." : "");
            before = "";
        }
        free(fields);
    }
}

void wly_print_journey(const struct wly_analysis *analysis, const struct whylate_journey *journey,
                       const char *after_headline, bool shows_all)
{
    wly_print_sentence(wly_word_journey(analysis, journey), after_headline);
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
    wly_print_picture(analysis, journey, shows_all);
    if (journey->hop_count) {
        print_causes(analysis, journey, journey->verdict.hop);
        print_fields(analysis, journey, shows_all);
    }
}
