#include <errno.h>
#include <inttypes.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "collect/clean.h"
#include "format/directory.h"

static void say_kept(const struct wly_kept_rings *rings)
{
    wly_print(stdout, "Kept %s (%s)", rings->shared_path, wly_size(rings->bytes).text);
    if (!rings->capture_path) {
        wly_print(stdout, ": %s\n",
                  rings->error == EPROTO ? "another version of whylate wrote it"
                                         : strerror(rings->error));
    } else if (rings->error == ENOENT) {
        wly_print(stdout, " of %s: its capture is no longer at %s\n", rings->program,
                  rings->capture_path);
    } else {
        wly_print(stdout, " of %s: %s: %s\n", rings->program, rings->capture_path,
                  strerror(rings->error));
    }
}

static int run(const struct wly_arguments *arguments)
{
    if (arguments->operand_count) {
        return wly_complain("clean takes no operand; it goes through all of your shared memory");
    }
    struct wly_cleaning cleaning =
        wly_clean_shared_memory(wly_flag(arguments, "discard") != NULL, say_kept);
    wly_print(stdout,
              "Freed %s in %s: saved %" PRIu64
              " ended programs' rings into their captures, and removed %" PRIu64 ". %" PRIu64
              " are in use.\n",
              wly_size(cleaning.freed_bytes).text, wly_shared_root(), cleaning.saved,
              cleaning.removed, cleaning.in_use);
    if (cleaning.homeless) {
        puts("If a capture was moved, `whylate info NEW_PATH` saves its rings. If it is gone, "
             "`whylate clean --discard` gives them up.");
    }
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
    .examples = "whylate clean\nwhylate clean --discard\n",
    .options =
        (const struct wly_option[]){
            {"discard", NULL, "also remove what cannot be saved, or whose capture is gone", 0},
            {0}},
    .run = run,
};
