/* whylate stats: counts, sums, distributions, rates and ratios. */
#include "cli/consuming.h"

static int run(const struct wly_arguments *arguments)
{
    return wly_run_consumers(arguments, WLY_ONE_CONSUMER, wly_add_statistics);
}

const struct wly_command wly_command_stats = {
    .name = "stats",
    .summary = "Count events and describe their fields, as gem5's stats.txt, JSON or CSV",
    .operands = "INPUT...",
    .examples = "whylate stats run\n"
                "whylate stats run --declare cache.yaml -o stats.txt\n"
                "whylate stats run --follow --period 1s --reset -o rates.csv\n",
    .options =
        (const struct wly_option[]){
            WLY_STATISTICS_OPTIONS,
            {"output", "PATH", "write to this file", 'o'},
            {"format", "FORMAT", "gem5, json or csv (default: by the file's ending, or gem5)", 0},
            {"json", NULL, "the same as --format json", 0},
            WLY_SELECTION_OPTIONS,
            WLY_FOLLOW_OPTION,
            {0}},
    .reads_input = true,
    .run = run,
};
