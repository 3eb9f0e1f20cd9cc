#include <signal.h>
#include <unistd.h>

#include "base/output.h"
#include "cli/command.h"
#include "consume/export/exporter.h"

static struct whylate_pass *running_pass;

static bool is_for_some_exporter(const char *flag)
{
    for (const struct wly_exporter *const *each = wly_exporters; *each; each++) {
        if (wly_exporter_takes(*each, flag)) {
            return true;
        }
    }
    return false;
}

static int check_usage(const struct wly_arguments *arguments, const struct wly_exporter *exporter,
                       const char *path)
{
    for (size_t i = 0; i < arguments->flags.count; i++) {
        const char *flag = arguments->flags.items[i].key;
        if (!wly_exporter_takes(exporter, flag) && is_for_some_exporter(flag)) {
            return wly_complain("--%s does not apply to the format %s; leave it out", flag,
                                exporter->name);
        }
    }
    for (size_t i = 0; i < arguments->operand_count; i++) {
        if (wly_output_would_replace(path, arguments->operands[i])) {
            return wly_complain("%s: the output would replace the input; give -o another path",
                                path);
        }
    }
    if (exporter->is_binary && strcmp(path, "-") == 0 && isatty(STDOUT_FILENO)) {
        return wly_complain("%s is not for a terminal; give -o a file", exporter->name);
    }
    return WLY_EXIT_DONE;
}

static void stop_pass(int number)
{
    (void)number;
    whylate_pass_stop(running_pass);
}

/* The first Ctrl-C ends a followed export with what it has. A second one ends the process. */
static void on_interrupt(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static int export_input(const struct wly_arguments *arguments, struct whylate_reader *reader,
                        const char *format, const char *path)
{
    struct whylate_export_options options = {.settings = arguments->flags.items,
                                             .setting_count = arguments->flags.count};
    struct whylate_error error;
    struct whylate_consumer consumer;
    int status = WLY_EXIT_DONE;
    running_pass = whylate_pass_new(reader, NULL);
    if (wly_flag(arguments, "follow")) {
        on_interrupt(stop_pass);
    }
    if (whylate_export_consumer(&consumer, format, path, &options, &error) < 0 ||
        whylate_pass_add(running_pass, &consumer, &error) < 0 ||
        whylate_pass_run(running_pass, &error) < 0) {
        status = wly_complain("%s", error.message);
    }
    on_interrupt(SIG_DFL);
    const char *warning;
    for (size_t i = 0; (warning = whylate_pass_warning(running_pass, i)); i++) {
        wly_complain("warning: %s", warning);
    }
    whylate_pass_free(running_pass);
    return status;
}

static int run(const struct wly_arguments *arguments)
{
    const char *path = wly_flag(arguments, "output");
    if (!path) {
        return wly_complain("export needs -o PATH, such as -o run.parquet, or -o - to print");
    }
    const char *format = wly_flag(arguments, "format");
    if (!format && strcmp(path, "-") == 0) {
        format = "csv";
    }
    struct whylate_error error;
    const struct wly_exporter *exporter = wly_exporter_find(format, path, &error);
    if (!exporter) {
        return wly_complain("%s", error.message);
    }
    if (check_usage(arguments, exporter, path) != WLY_EXIT_DONE) {
        return WLY_EXIT_BAD_INPUT;
    }
    struct whylate_reader *reader = wly_open_operands(arguments, 0, arguments->operand_count,
                                                      wly_flag(arguments, "follow") != NULL);
    if (!reader) {
        return WLY_EXIT_BAD_INPUT;
    }
    int status = export_input(arguments, reader, exporter->name, path);
    wly_close_input(reader);
    return status;
}

const struct wly_command wly_command_export = {
    .name = "export",
    .summary = "Write an input as a table, a Perfetto trace or another tool's files",
    .operands = "INPUT...",
    .examples = "whylate export run -o run.parquet\n"
                "whylate export run --table hops -o hops.csv\n"
                "whylate export run --worst 20 -o worst.pftrace\n"
                "whylate export run --format chronon -o logs\n",
    .options = wly_export_options,
    .reads_input = true,
    .explains = true,
    .run = run,
};
