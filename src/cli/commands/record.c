#include <unistd.h>

#include "base/units.h"
#include "cli/attaching.h"
#include "cli/inventory.h"
#include "cli/recording.h"
#include "cli/sockets.h"
#include "cli/terminal.h"
#include "collect/capture.h"
#include "collect/executable.h"
#include "format/directory.h"
#include "format/variables.h"
#include "stream/capture/census.h"

static bool is_privileged_command(const char *word)
{
    char *path = wly_find_command(word);
    bool is_privileged = path && wly_gains_privileges(path);
    free(path);
    return is_privileged;
}

/* Any word, since the program may follow taskset or the like. NULL if there is none. */
static const char *privileged_operand(const struct wly_arguments *arguments)
{
    for (size_t i = 0; i < arguments->operand_count; i++) {
        if (is_privileged_command(arguments->operands[i])) {
            return arguments->operands[i];
        }
    }
    return NULL;
}

static bool has_place_for_rings(void)
{
    return access(wly_shared_root(), W_OK | X_OK) == 0;
}

static void explain_no_records(const struct whylate_reader *reader,
                               const struct wly_arguments *arguments)
{
    if (wly_explain_no_calls(arguments)) {
        return;
    }
    const char *program = arguments->operands[0];
    const char *switched = whylate_reader_property(reader, "switched.1");
    const char *privileged = privileged_operand(arguments);
    if (!has_place_for_rings()) {
        wly_complain("0 records: rings cannot be made in %s; set WHYLATE_SHM_DIR to a tmpfs that "
                     "you can write to",
                     wly_shared_root());
    } else if (switched) {
        wly_complain("0 records: nothing that %s stamped matched \"%s\"; check the spelling, or "
                     "record everything",
                     program, switched);
    } else if (privileged) {
        wly_complain("0 records: %s gains privileges as it starts, and such a program ignores "
                     "WHYLATE_DIR. One with only capabilities such as cap_sys_nice obeys it once "
                     "root has put its path in " WLY_RECORDABLE_LIST
                     "; record any other as the user "
                     "that it runs as",
                     privileged);
    } else {
        wly_complain("0 records: %s stamped nothing. Check that it has probes, and was not built "
                     "with -DWHYLATE_DISABLE",
                     program);
    }
}

static void report(const char *path, const struct wly_arguments *arguments)
{
    struct whylate_error error;
    uint64_t stored_bytes;
    struct whylate_reader *reader = wly_capture_census(path, &stored_bytes, &error);
    if (!reader) {
        wly_complain("%s", error.message);
        return;
    }
    struct wly_inventory inventory = wly_inventory_of(reader);
    bool is_empty = !inventory.records && !inventory.lost;
    bool is_explained = has_place_for_rings() && wly_report_sockets(arguments, reader, !is_empty);
    if (is_empty) {
        if (!is_explained) {
            explain_no_records(reader, arguments);
        }
    } else {
        wly_complain(
            "%s record%s from %s stream%s, %s lost%s; %s in %s", wly_count(inventory.records).text,
            wly_plural(inventory.records), wly_count(inventory.streams).text,
            wly_plural(inventory.streams), wly_count(inventory.lost).text,
            inventory.loss_unknown ? " and perhaps more" : "", wly_size(stored_bytes).text, path);
        wly_print_loss_advice(reader, stderr);
        wly_print(stderr, "Next: whylate explain %s\n", wly_shell_word(path).text);
    }
    wly_close_input(reader);
}

static int run(const struct wly_arguments *arguments)
{
    const char *path = wly_flag(arguments, "output");
    if (!path || (!arguments->operand_count && !wly_flag(arguments, "pid"))) {
        return wly_complain("record needs a capture and a program: whylate record -o CAPTURE -- "
                            "PROGRAM..., or -p PID in its place");
    }
    struct whylate_collect_options options = {
        .replace = wly_flag(arguments, "force") != NULL,
        .append = wly_flag(arguments, "append") != NULL,
    };
    if (options.replace && wly_is_capture(path) && !has_place_for_rings()) {
        return wly_complain("%s was not replaced, since rings cannot be made in %s; set "
                            "WHYLATE_SHM_DIR to a tmpfs that you can write to",
                            path, wly_shared_root());
    }
    struct whylate_collector *collector = wly_start_recording(arguments, path, options);
    if (!collector) {
        return WLY_EXIT_BAD_INPUT;
    }
    bool has_run;
    int status = wly_record_program(arguments, collector, NULL, &has_run);
    if (has_run && !wly_flag(arguments, "quiet")) {
        report(path, arguments);
    }
    return status;
}

const struct wly_command wly_command_record = {
    .name = "record",
    .summary = "Run a program, and drain the rings of all its processes into a capture",
    .operands = "-o CAPTURE -- PROGRAM...",
    .examples =
        "whylate record -o run -- ./pipeline --slots 10000\n"
        "whylate record --sockets -o run -- redis-server\n"
        "whylate record -o run --force --ring-size 32M --ring-size logger=1M -- ./pipeline\n"
        "whylate record -o run --function handle_request -- ./server\n"
        "whylate record -o run --function parse@arg1 --function reply@arg1 -p 4711\n",
    .options =
        (const struct wly_option[]){
            {"output", "CAPTURE", "the directory to make", 'o'},
            {"force", NULL, "replace the capture that is there, once the program stamps", 'f'},
            {"append", NULL, "add to the capture that is there", 0},
            {"quiet", NULL, "print no counts at the end", 'q'},
            {0}},
    .runs_program = true,
    .run = run,
};
