#include "cli/summary.h"

static int run(const struct wly_arguments *arguments)
{
    struct whylate_explain_options options;
    if (!wly_explain_options(arguments, &options)) {
        return WLY_EXIT_BAD_INPUT;
    }
    options.diagnose = true;
    struct wly_analysis analysis;
    bool is_read = wly_analyse(&analysis, arguments, 0, arguments->operand_count, &options);
    if (is_read && wly_flag(arguments, "json")) {
        wly_json_summary(&(struct wly_json){.file = stdout}, &analysis);
        if (!analysis.summary->complete) {
            wly_print_why_empty(&analysis, stderr);
        }
    } else if (is_read) {
        wly_print_reading(&analysis);
        wly_print_summary(&analysis, arguments);
    }
    wly_analysis_close(&analysis);
    return is_read ? WLY_EXIT_DONE : WLY_EXIT_BAD_INPUT;
}

const struct wly_command wly_command_summary = {
    .name = "summary",
    .summary = "Rank the roots of lateness, and show the incidents and each hop's percentiles",
    .operands = "INPUT...",
    .examples = "whylate summary run\n"
                "whylate summary run --from enqueue --to deliver --late 500us\n",
    .options =
        (const struct wly_option[]){
            {"late", "DURATION", "a longer total counts as late (default: from the typical one)",
             0},
            {"period", "DURATION", "a cycle is due this often (default: a period is sought)", 0},
            {"all", NULL, "show every root, incident, kind and hop, and whole names", 0},
            {"json", NULL, "print JSON", 0},
            {0}},
    .reads_input = true,
    .explains = true,
    .run = run,
};
