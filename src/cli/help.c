#include "cli/help.h"

#include "cli/terminal.h"

void wly_print_overview(FILE *file)
{
    fputs("whylate says why a message was late.\n\n"
          "  whylate record -o run -- ./program    record a program that has probes\n"
          "  whylate explain run                   explain its slowest message\n"
          "  whylate explain times.csv             the same for a table or trace that you have\n\n"
          "Commands:\n",
          file);
    for (const struct wly_command *const *command = wly_commands; *command; command++) {
        fprintf(file, "  %-11s %s\n", (*command)->name, (*command)->summary);
    }
    fputs("\n`whylate COMMAND --help` gives a command's flags and examples.\n", file);
}

static void add_option(struct wly_columns *columns, const struct wly_option *option)
{
    wly_cell(columns, "%c%c%c --%s %s", option->letter ? '-' : ' ',
             option->letter ? option->letter : ' ', option->letter ? ',' : ' ', option->name,
             option->value ? option->value : "");
    wly_cell(columns, "%s", option->help);
}

void wly_print_help(const struct wly_command *command)
{
    wly_say(stdout, "Usage: whylate %s [FLAGS] %s\n\n%s.\n\nFlags:\n", command->name,
            command->operands ? command->operands : "", command->summary);
    struct wly_columns columns = {.alignment = "kl"};
    struct wly_option *options = wly_command_options(command);
    for (const struct wly_option *option = options; option->name; option++) {
        add_option(&columns, option);
    }
    wly_print_columns(&columns, stdout);
    free(options);
    if (command->examples) {
        puts("\nExamples:");
    }
    for (const char *line = command->examples; line && *line;) {
        int length = (int)strcspn(line, "\n");
        printf("  %.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
}
