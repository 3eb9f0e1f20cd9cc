/* whylate print: one line for each record. */
#include "cli/consuming.h"

static int run(const struct wly_arguments *arguments)
{
    return wly_run_consumers(arguments, WLY_ONE_CONSUMER, wly_add_text);
}

const struct wly_command wly_command_print = {
    .name = "print",
    .summary = "Print records, one a line",
    .operands = "INPUT...",
    .examples = "whylate print run --events 'decode.*' --where 'bytes > 1500'\n"
                "whylate print run --follow --where 'id == 217'\n"
                "whylate print run -e l1.miss --line '{ticks}: miss at {address:x}'\n",
    .options = (const struct wly_option[]){WLY_SELECTION_OPTIONS,
                                           WLY_TEXT_OPTIONS,
                                           {"all-records", NULL,
                                            "also context switches and inferred links", 0},
                                           WLY_FOLLOW_OPTION,
                                           {"output", "PATH", "write to this file", 'o'},
                                           {0}},
    .reads_input = true,
    .run = run,
};
