#include <inttypes.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "collect/capture.h"

static int run(const struct wly_arguments *arguments)
{
    if (arguments->operand_count) {
        return wly_complain("clean takes no operand; it goes through all of your shared memory");
    }
    struct wly_cleaning cleaning = wly_clean_shared_memory(wly_flag(arguments, "discard") != NULL);
    wly_print(stdout,
              "Freed %s in %s: saved %" PRIu64
              " ended programs' rings into their captures, and removed %" PRIu64 ". %" PRIu64
              " are in use.\n",
              wly_size(cleaning.freed_bytes).text, wly_shared_root(), cleaning.saved,
              cleaning.removed, cleaning.in_use);
    if (cleaning.failed) {
        return wly_complain(
            "%" PRIu64
            " could not be saved; make room in their captures, or give them up with --discard",
            cleaning.failed);
    }
    return WLY_EXIT_DONE;
}

const struct wly_command wly_command_clean = {
    .name = "clean",
    .summary = "Save what killed programs left in shared memory, and free it",
    .examples = "whylate clean\n",
    .options =
        (const struct wly_option[]){{"discard", NULL, "also remove what cannot be saved", 0}, {0}},
    .run = run,
};
