#include "base/units.h"
#include "cli/journey.h"
#include "cli/terminal.h"
#include "present/advice.h"
#include "present/chain.h"
#include "present/lanes.h"
#include "present/period.h"
#include "present/stalls.h"

static bool is_much_unknown(const struct whylate_verdict *verdict)
{
    for (uint32_t i = 0; !verdict->behind && i < verdict->hop->cause_count; i++) {
        const struct whylate_cause_time *part = &verdict->hop->causes[i];
        if (part->cause == WHYLATE_CAUSE_UNKNOWN && part->ns > verdict->hop->ns / 10) {
            return true;
        }
    }
    return (verdict->behind ? verdict->behind->cause : verdict->cause) == WHYLATE_CAUSE_UNKNOWN;
}

static int worst_first(const void *left, const void *right)
{
    const struct whylate_journey *a = *(const struct whylate_journey *const *)left;
    const struct whylate_journey *b = *(const struct whylate_journey *const *)right;
    int order = WLY_COMPARE(b->total_ns + a->typical_ns, a->total_ns + b->typical_ns);
    return order ? order : WLY_COMPARE(a->start_ns, b->start_ns);
}

/* Returns the first. Of several with one id, that is the worst, which a "Next:" line meant. */
static const struct whylate_journey *print_journeys(const struct wly_analysis *analysis,
                                                    bool is_ranked, bool shows_all)
{
    const struct whylate_summary *summary = analysis->summary;
    WLY_ARRAY(const struct whylate_journey *) all = {0};
    const struct whylate_journey *journey = whylate_explainer_kept(analysis->explainer, 0);
    do {
        *WLY_APPEND(&all) = journey;
    } while ((journey = whylate_explainer_kept(analysis->explainer, all.count)));
    if (!is_ranked && all.count > 1) {
        qsort(all.items, all.count, sizeof(void *), worst_first);
        printf("%s journeys had this id. The worst comes first.\n\n", wly_count(all.count).text);
    }
    for (size_t i = 0; i < all.count; i++) {
        char place[96] = "";
        if (is_ranked && i) {
            snprintf(place, sizeof place, " (number %zu of %s)", i + 1,
                     wly_count(summary->complete).text);
        } else if (is_ranked) {
            snprintf(place, sizeof place, " (worst of %s)", wly_count(summary->complete).text);
        } else if (all.count > 1) {
            uint64_t start_ns = WLY_MAX(all.items[i]->start_ns, summary->first_ns);
            snprintf(place, sizeof place, " (began at %s)",
                     wly_duration(start_ns - summary->first_ns).text);
        }
        wly_print_journey(analysis, all.items[i], place, shows_all);
        putchar('\n');
    }
    journey = all.items[0];
    free(all.items);
    return journey;
}

/* The message nearest to the root that this one waited for. False if there is none. */
static bool find_blamed(const struct whylate_journey *journey, uint64_t *id)
{
    const struct whylate_verdict *verdict = &journey->verdict;
    const struct whylate_step *root = wly_root_of(journey);
    if (root && wly_step_serves_another(journey, root, id)) {
        return true;
    }
    if (verdict->behind && verdict->behind->id != journey->id && !(root && root->shared_by)) {
        *id = verdict->behind->id;
        return true;
    }
    *id = verdict->hop && verdict->hop->is_merge ? verdict->hop->last_input_id : journey->id;
    return *id != journey->id;
}

/* Frees `later_gaps`, which may be NULL. */
static void print_text(const struct wly_analysis *analysis, const struct wly_arguments *arguments,
                       bool is_ranked, bool has_gaps, char *later_gaps)
{
    const struct whylate_journey *journey =
        print_journeys(analysis, is_ranked, wly_flag(arguments, "all") != NULL);
    wly_print_sentence(later_gaps, "\n\n");
    const struct whylate_verdict *verdict = &journey->verdict;
    if (is_ranked && !whylate_journey_is_late(analysis->explainer, journey) &&
        !analysis->summary->standstill_count && !has_gaps) {
        const struct whylate_summary *summary = analysis->summary;
        wly_say(stdout,
                "%s: even the worst %s is near the typical one. If you have a deadline, give it "
                "with --late.\n",
                summary->dropped ? "Messages were dropped (see below), but no other was late"
                                 : "Nothing was late",
                summary->complete < summary->messages ? "complete message" : "message");
    }
    wly_print_doubts(analysis, is_ranked ? WHYLATE_SEVERITY_NOTE : WHYLATE_SEVERITY_FATAL);
    if (verdict->hop && is_much_unknown(verdict) && !wly_flag(arguments, "no-causes") &&
        whylate_reader_stream(analysis->reader, verdict->hop->to_record->stream)->is_thread) {
        wly_print_why_unknown(analysis);
    }
    wly_print_sentence(wly_word_why_no_place(analysis, journey), "\n");
    const struct whylate_incident *incident = analysis->summary->incidents;
    if (is_ranked && analysis->summary->incident_count && incident->slowest->id == journey->id &&
        incident->late_count > 1 && incident->episodes == 1) {
        char buffer[WHYLATE_ID_TEXT_BYTES];
        wly_say(stdout, "Message %s is the worst of %s that were late in one incident.\n",
                whylate_reader_id_text(analysis->reader, journey->id, buffer),
                wly_count(incident->late_count).text);
    }
    uint64_t blamed_id;
    if (find_blamed(journey, &blamed_id)) {
        wly_print_next_explain(analysis, arguments, blamed_id);
    }
}

/* Frees `words`. The worst gap has its picture. */
static void print_gaps(const struct wly_analysis *analysis, char *words)
{
    size_t bytes = wly_first_gap_bytes(words);
    struct whylate_journey wait = wly_wait_in_gap(wly_worst_gap(analysis));
    wly_print_sentence(wly_format_text("%.*s", (int)bytes, words), "\n");
    wly_print_picture(analysis, &wait, false);
    wly_print_sentence(wly_copy_text(words + bytes + (words[bytes] != 0)),
                       words[bytes] ? "\n\n" : "\n");
    free(words);
}

static int show(const struct wly_analysis *analysis, const struct wly_arguments *arguments,
                const char *id)
{
    bool is_json = wly_flag(arguments, "json") != NULL;
    bool is_empty = !whylate_explainer_kept(analysis->explainer, 0);
    if (is_empty && id && analysis->summary->messages) {
        return wly_complain(
            "%s has no message with the id %s; without --id, explain shows the worst",
            whylate_reader_path(analysis->reader), id);
    }
    if (!is_json && !id) {
        wly_print_sentence(wly_word_standstills(analysis), "\n");
    }
    char *gaps = is_json ? NULL : wly_word_gaps(analysis);
    bool has_gaps = gaps != NULL;
    if (has_gaps && wly_gaps_lead(analysis)) {
        print_gaps(analysis, gaps);
        gaps = NULL;
    }
    /* Beside a gap, a message that was on time says nothing. */
    if (has_gaps && !id && !wly_flag(arguments, "worst") &&
        (is_empty || !whylate_journey_is_late(analysis->explainer,
                                              whylate_explainer_kept(analysis->explainer, 0)))) {
        wly_print_reading(analysis);
        wly_print_doubts(analysis, WHYLATE_SEVERITY_NOTE);
        return WLY_EXIT_DONE;
    }
    if (is_json) {
        wly_json_explanation(&(struct wly_json){.file = stdout}, analysis);
    } else if (!is_empty) {
        wly_print_reading(analysis);
        print_text(analysis, arguments, !id, has_gaps, gaps);
    }
    if (is_empty) {
        wly_print_why_empty(analysis, is_json ? stderr : stdout);
    }
    return WLY_EXIT_DONE;
}

static int run(const struct wly_arguments *arguments)
{
    struct whylate_explain_options options;
    if (!wly_explain_options(arguments, &options)) {
        return WLY_EXIT_BAD_INPUT;
    }
    options.keep_worst += !options.keep_id && !options.keep_worst;
    options.diagnose = options.keep_worst == 1 && !options.keep_id && !wly_flag(arguments, "json");
    struct wly_analysis analysis;
    int status = WLY_EXIT_BAD_INPUT;
    if (wly_analyse(&analysis, arguments, 0, arguments->operand_count, &options)) {
        status = show(&analysis, arguments, options.keep_id);
    }
    wly_analysis_close(&analysis);
    return status;
}

const struct wly_command wly_command_explain = {
    .name = "explain",
    .summary = "Say why the worst message, or a chosen one, was late",
    .operands = "INPUT...",
    .examples = "whylate explain run\n"
                "whylate explain run --id 48131\n"
                "whylate explain times.csv --id-column seqno --worst 5 --json\n",
    .options =
        (const struct wly_option[]){
            {"id", "ID", "every journey that had this id", 0},
            {"worst", "N",
             "the N messages that most exceed their kind's typical total (default: 1)", 0},
            {"late", "DURATION", "a longer total counts as late (default: from the typical one)",
             0},
            {"period", "DURATION", "a cycle is due this often (default: a period is sought)", 0},
            {"all", NULL, "show every hop, whole names and all fields", 0},
            {"json", NULL, "print JSON", 0},
            {0}},
    .reads_input = true,
    .explains = true,
    .run = run,
};
