#include <unistd.h>

#include "cli/consuming.h"
#include "export/exporter.h"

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
    if (exporter->is_binary && strcmp(path, "-") == 0 && isatty(STDOUT_FILENO)) {
        return wly_complain("%s is not for a terminal; give -o a file", exporter->name);
    }
    return WLY_EXIT_DONE;
}

static const char *format_of(const struct wly_arguments *arguments, const char *path)
{
    const char *format = wly_flag(arguments, "format");
    return !format && strcmp(path, "-") == 0 ? "csv" : format;
}

static int add_export(struct whylate_pass *pass, const struct wly_arguments *arguments,
                      const char *path)
{
    struct whylate_export_options options = {.settings = arguments->flags.items,
                                             .setting_count = arguments->flags.count};
    return wly_add_export(pass, arguments, format_of(arguments, path), path, &options);
}

static int run(const struct wly_arguments *arguments)
{
    const char *path = wly_flag(arguments, "output");
    if (!path) {
        return wly_complain("export needs -o PATH, such as -o run.parquet, or -o - to print");
    }
    struct whylate_error error;
    const struct wly_exporter *exporter =
        wly_exporter_find(format_of(arguments, path), path, &error);
    if (!exporter) {
        return wly_complain("%s", error.message);
    }
    if (check_usage(arguments, exporter, path) != WLY_EXIT_DONE) {
        return WLY_EXIT_BAD_INPUT;
    }
    return wly_run_consumers(arguments, WLY_ONE_CONSUMER, add_export);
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
