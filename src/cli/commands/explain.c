#include "base/units.h"
#include "cli/journey.h"
#include "cli/terminal.h"
#include "present/advice.h"
#include "present/chain.h"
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

static void print_text(const struct wly_analysis *analysis, const struct wly_arguments *arguments,
                       bool is_ranked)
{
    const struct whylate_journey *journey;
    for (size_t i = 0; (journey = whylate_explainer_kept(analysis->explainer, i)); i++) {
        wly_print_journey(analysis, journey, is_ranked ? i + 1 : 0);
        putchar('\n');
    }
    journey = whylate_explainer_kept(analysis->explainer, 0);
    const struct whylate_verdict *verdict = &journey->verdict;
    if (is_ranked && !whylate_journey_is_late(analysis->explainer, journey) &&
        !analysis->summary->standstill_count) {
        puts("Nothing was late: even the worst message is near the typical one. If you have a "
             "deadline, give it with --late.");
    }
    wly_print_doubts(analysis, is_ranked ? WHYLATE_SEVERITY_NOTE : WHYLATE_SEVERITY_FATAL);
    if (verdict->hop && is_much_unknown(verdict) && !wly_flag(arguments, "no-causes") &&
        whylate_reader_stream(analysis->reader, verdict->hop->to_record->stream)->is_thread) {
        wly_print_why_unknown(analysis);
    }
    wly_print_sentence(wly_word_why_no_place(analysis, journey), "\n");
    if (is_ranked && analysis->summary->incident_count &&
        analysis->summary->incidents->late_count > 1 &&
        analysis->summary->incidents->episodes == 1) {
        printf("%s messages were late in this incident.\n",
               wly_count(analysis->summary->incidents->late_count).text);
    }
    const struct whylate_step *root = wly_root_of(journey);
    if (root && root->has_id && root->id != journey->id) {
        wly_print_next_explain(analysis, arguments, root->id);
    } else if (verdict->behind && verdict->behind->id != journey->id &&
               !(root && root->shared_by)) {
        wly_print_next_explain(analysis, arguments, verdict->behind->id);
    } else if (verdict->hop && verdict->hop->is_merge &&
               verdict->hop->last_input_id != journey->id) {
        wly_print_next_explain(analysis, arguments, verdict->hop->last_input_id);
    }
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
    if (is_json) {
        wly_json_explanation(&(struct wly_json){.file = stdout}, analysis);
    } else if (!is_empty) {
        wly_print_reading(analysis);
        print_text(analysis, arguments, !id);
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
            {"json", NULL, "print JSON", 0},
            {0}},
    .reads_input = true,
    .explains = true,
    .run = run,
};
