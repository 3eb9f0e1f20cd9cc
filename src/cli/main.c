/* The whylate command: finds the subcommand and runs it. */
#include <errno.h>
#include <malloc.h>

#include "base/names.h"
#include "base/progress.h"
#include "cli/arguments.h"
#include "cli/help.h"

static const struct wly_command *find_command(const char *name)
{
    WLY_ARRAY(const char *) names = {0};
    const struct wly_command *found = NULL;
    for (const struct wly_command *const *command = wly_commands; *command; command++) {
        *WLY_APPEND(&names) = (*command)->name;
        found = strcmp((*command)->name, name) == 0 ? *command : found;
    }
    const char *nearest = found ? NULL : wly_nearest_name(name, names.items, names.count);
    if (nearest) {
        wly_complain("there is no command '%s'; did you mean `whylate %s`?", name, nearest);
    } else if (!found) {
        wly_complain("there is no command '%s'; `whylate --help` lists them", name);
    }
    free(names.items);
    return found;
}

static int run_command(int argc, char **argv, bool wants_help)
{
    struct wly_arguments arguments = {.command = find_command(argv[0])};
    int status = WLY_EXIT_BAD_INPUT;
    if (arguments.command && wly_parse_arguments(&arguments, argc, argv)) {
        if (wants_help || wly_flag(&arguments, "help")) {
            wly_print_help(arguments.command);
            status = WLY_EXIT_DONE;
        } else {
            status = arguments.command->run(&arguments);
        }
    }
    free(arguments.flags.items);
    return status;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        wly_print_overview(stderr);
        return WLY_EXIT_BAD_INPUT;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("whylate " WHYLATE_VERSION);
        return WLY_EXIT_DONE;
    }
    if (strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0 &&
        strcmp(argv[1], "help") != 0) {
        return run_command(argc - 1, argv + 1, false);
    }
    if (argc > 2) {
        return run_command(argc - 2, argv + 2, true);
    }
    wly_print_overview(stdout);
    return WLY_EXIT_DONE;
}

int main(int argc, char **argv)
{
#ifdef M_TOP_PAD
    /* Each small step by which one thread's heap grows would stop the others. */
    mallopt(M_TOP_PAD, 8 << 20);
#endif
    wly_progress_enable(true);
    int status = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
        return wly_complain("standard output: %s; the output is not whole", strerror(errno));
    }
    return status;
}
