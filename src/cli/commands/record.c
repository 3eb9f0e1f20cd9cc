#include <errno.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/inventory.h"
#include "cli/terminal.h"
#include "collect/program.h"
#include "format/narrowing.h"
#include "format/ring_options.h"
#include "read/capture/census.h"

/* Sets `variable` from VALUE, or its form for one role from ROLE=VALUE. Returns the value. */
static const char *set_for_role(const char *variable, const char *argument)
{
    const char *equals = strrchr(argument, '=');
    char name[WLY_SETTING_NAME_BYTES];
    if (equals) {
        wly_role_setting_name(name, variable, argument, (size_t)(equals - argument));
    }
    const char *value = equals ? equals + 1 : argument;
    setenv(equals ? name : variable, value, 1);
    return value;
}

static bool pass_ring_flags(const struct wly_arguments *arguments)
{
    for (size_t i = 0; i < arguments->flags.count; i++) {
        const struct whylate_property *flag = &arguments->flags.items[i];
        size_t bytes;
        enum whylate_when_full when_full;
        if (strcmp(flag->key, "ring-size") == 0 &&
            !wly_parse_size(set_for_role("WHYLATE_RING_SIZE", flag->value), &bytes)) {
            wly_complain("--ring-size takes a size such as 512K, 64M or decoder=1G, not '%s'",
                         flag->value);
            return false;
        }
        if (strcmp(flag->key, "when-full") == 0 &&
            !wly_parse_when_full(set_for_role("WHYLATE_WHEN_FULL", flag->value), &when_full)) {
            wly_complain("--when-full takes overwrite, drop or wait, not '%s'", flag->value);
            return false;
        }
    }
    return true;
}

static bool pass_narrowing_flags(const struct wly_arguments *arguments)
{
    struct wly_narrowing narrowing = {0};
    for (size_t i = 0; i < WLY_NARROWING_SETTINGS; i++) {
        const struct wly_narrowing_setting *setting = &wly_narrowing_settings[i];
        const char *value = wly_flag(arguments, setting->name);
        const char *remedy = value ? wly_narrowing_set(&narrowing, setting->name, value) : NULL;
        if (remedy) {
            wly_complain("--%s %.80s: %s", setting->name, value, remedy);
            return false;
        }
        if (value) {
            setenv(setting->variable, value, 1);
        }
    }
    return true;
}

static void say_waiting(size_t recorders)
{
    wly_complain("the program has ended, but %zu of its processes still record; Ctrl-C stops "
                 "waiting for them",
                 recorders);
}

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

static int run_program(const struct wly_arguments *arguments, struct whylate_collector *collector,
                       bool *has_run)
{
    struct wly_program program;
    int result = wly_program_fork(&program, arguments->operands);
    if (result < 0) {
        return wly_complain("cannot start %s: %s", arguments->operands[0], strerror(-result));
    }
    int error = wly_program_start(&program);
    int status = wly_program_wait(&program);
    if (error) {
        wly_complain("%s: %s; check the program's path and permissions", arguments->operands[0],
                     strerror(error));
    }
    wly_program_wait_for_descendants(collector, say_waiting);
    *has_run = !error;
    return status;
}

static int run(const struct wly_arguments *arguments)
{
    const char *path = wly_flag(arguments, "output");
    if (!path || !arguments->operand_count) {
        return wly_complain(
            "record needs a capture and a program: whylate record -o CAPTURE -- PROGRAM...");
    }
    if (!pass_ring_flags(arguments) || !pass_narrowing_flags(arguments)) {
        return WLY_EXIT_BAD_INPUT;
    }
    struct whylate_collect_options options = {
        .replace = wly_flag(arguments, "force") != NULL,
        .append = wly_flag(arguments, "append") != NULL,
        .without_switches = wly_flag(arguments, "no-switches") != NULL,
    };
    struct whylate_error error;
    struct whylate_collector *collector = whylate_collector_start(path, &options, &error);
    if (!collector) {
        return wly_complain("%s%s", error.message,
                            strstr(error.message, "a capture here already")
                                ? " (--force replaces it, --append adds to it)"
                                : "");
    }
    char *absolute = realpath(path, NULL);
    setenv("WHYLATE_DIR", absolute ? absolute : path, 1);
    free(absolute);

    bool has_run = false;
    int status = run_program(arguments, collector, &has_run);
    if (whylate_collector_stop(collector, &error) < 0) {
        wly_complain("%s", error.message);
    }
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
        (const struct wly_option[]){
            {"output", "CAPTURE", "the directory to make", 'o'},
            {"force", NULL, "replace the capture that is there", 'f'},
            {"append", NULL, "add to the capture that is there", 0},
            {"ring-size", "[ROLE=]SIZE", "of each ring, or those of one role (default: 8M)", 0},
            {"when-full", "[ROLE=]POLICY", "overwrite (default), drop, or wait", 0},
            {"events", "PATTERNS", "record only these events, such as 'l1.*,!*.hit'", 'e'},
            {"entities", "FIELD=VALUES", "record only these, such as ue=3,10-19 or id=217", 0},
            {"one-in", "N", "record one id in N, the same ones in every process", 0},
            {"no-switches", NULL, "leave out the kernel's context-switch records", 0},
            {"quiet", NULL, "print no counts at the end", 'q'},
            {0}},
    .runs_program = true,
    .run = run,
};
