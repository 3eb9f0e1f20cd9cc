/* Manual pages, from the tables that parsing and --help use. */
#include "base/manual.h"
#include "base/output.h"
#include "cli/command.h"

static void put_overview(FILE *file)
{
    wly_manual_head(file, "whylate", WHYLATE_VERSION, "say why a message was late");
    fputs(".SH SYNOPSIS\n\\fBwhylate\\fR \\fICOMMAND\\fR [\\fIFLAGS\\fR] \\fIOPERANDS\\fR\n"
          ".SH DESCRIPTION\n"
          "A flight recorder for real-time pipelines and simulators.\n"
          "An \\fIINPUT\\fR is a capture, a table of times or another tool's trace.\n"
          "It is recognised by its content.\n.SH COMMANDS\n",
          file);
    for (const struct wly_command *const *command = wly_commands; *command; command++) {
        wly_manual_line(file, ".TP\n\\fBwhylate\\-", (*command)->name, "\\fR(1)\n");
        wly_manual_line(file, "", (*command)->summary, ".\n");
    }
    wly_manual_examples(file, "whylate record -o run -- ./program\nwhylate explain run\n");
    fputs(".SH EXIT STATUS\n0 when done, 1 when a check failed, and 2 for bad usage or input.\n"
          "\\fBwhylate record\\fR returns the status of its program.\n",
          file);
}

static void put_command(FILE *file, const char *page, const struct wly_command *command)
{
    wly_manual_head(file, page, WHYLATE_VERSION, command->summary);
    wly_manual_line(file, ".SH SYNOPSIS\n\\fBwhylate ", command->name, "\\fR [\\fIFLAGS\\fR] ");
    wly_manual_line(file, "\\fI", command->operands ? command->operands : "",
                    "\\fR\n.SH OPTIONS\n");
    struct wly_option *options = wly_command_options(command);
    wly_manual_options(file, options);
    free(options);
    if (command->examples) {
        wly_manual_examples(file, command->examples);
    }
    fputs(".SH SEE ALSO\n\\fBwhylate\\fR(1)\n", file);
}

/* Without a command, the overview. */
static int write_page(const char *directory, const struct wly_command *command,
                      struct whylate_error *error)
{
    char *page = wly_format_text("whylate%s%s", command ? "-" : "", command ? command->name : "");
    char *path = wly_format_text("%s/%s.1", directory, page);
    struct wly_output *output = wly_output_open(path, error);
    if (output && command) {
        put_command(wly_output_file(output), page, command);
    } else if (output) {
        put_overview(wly_output_file(output));
    }
    free(page);
    free(path);
    return output ? wly_output_commit(output, error) : -1;
}

static int run(const struct wly_arguments *arguments)
{
    const char *directory = wly_flag(arguments, "output");
    if (!directory || arguments->operand_count) {
        return wly_complain("manual takes only -o DIRECTORY, such as -o ~/.local/share/man/man1");
    }
    struct whylate_error error;
    int status = wly_make_directories(directory, &error);
    for (const struct wly_command *const *each = wly_commands; status == 0 && *each; each++) {
        status = write_page(directory, *each, &error);
    }
    if (status < 0 || write_page(directory, NULL, &error) < 0) {
        return wly_complain("%s", error.message);
    }
    return WLY_EXIT_DONE;
}

const struct wly_command wly_command_manual = {
    .name = "manual",
    .summary = "Write the manual pages of these commands",
    .examples = "whylate manual -o ~/.local/share/man/man1\n",
    .options = (const struct wly_option[]){{"output", "DIRECTORY", "where to put them", 'o'}, {0}},
    .run = run,
};
