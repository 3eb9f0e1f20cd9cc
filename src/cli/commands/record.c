#include "base/units.h"
#include "cli/inventory.h"
#include "cli/recording.h"
#include "cli/terminal.h"
#include "stream/capture/census.h"

static void report(const char *path, const char *program)
{
    struct whylate_error error;
    uint64_t stored_bytes;
    struct whylate_reader *reader = wly_capture_census(path, &stored_bytes, &error);
    if (!reader) {
        wly_complain("%s", error.message);
        return;
    }
    struct wly_inventory inventory = wly_inventory_of(reader);
    if (!inventory.records && !inventory.lost && whylate_reader_property(reader, "switched.1")) {
        wly_complain("0 records: nothing that %s stamped matched \"%s\"; check the spelling, or "
                     "record everything",
                     program, whylate_reader_property(reader, "switched.1"));
    } else if (!inventory.records && !inventory.lost) {
        wly_complain("0 records: %s stamped nothing. Check that it has probes, and was not built "
                     "with -DWHYLATE_DISABLE",
                     program);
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
    if (!path || !arguments->operand_count) {
        return wly_complain(
            "record needs a capture and a program: whylate record -o CAPTURE -- PROGRAM...");
    }
    struct whylate_collect_options options = {
        .replace = wly_flag(arguments, "force") != NULL,
        .append = wly_flag(arguments, "append") != NULL,
    };
    struct whylate_collector *collector = wly_start_recording(arguments, path, options);
    if (!collector) {
        return WLY_EXIT_BAD_INPUT;
    }
    bool has_run;
    int status = wly_record_program(arguments, collector, NULL, &has_run);
    if (has_run && !wly_flag(arguments, "quiet")) {
        report(path, arguments->operands[0]);
    }
    return status;
}

const struct wly_command wly_command_record = {
    .name = "record",
    .summary = "Run a program, and drain the rings of all its processes into a capture",
    .operands = "-o CAPTURE -- PROGRAM...",
    .examples =
        "whylate record -o run -- ./pipeline --slots 10000\n"
        "whylate record -o run --force --ring-size 32M --ring-size logger=1M -- ./pipeline\n",
    .options =
        (const struct wly_option[]){{"output", "CAPTURE", "the directory to make", 'o'},
                                    {"force", NULL, "replace the capture that is there", 'f'},
                                    {"append", NULL, "add to the capture that is there", 0},
                                    {"quiet", NULL, "print no counts at the end", 'q'},
                                    {0}},
    .runs_program = true,
    .run = run,
};
