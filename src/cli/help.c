#include "cli/help.h"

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

static void print_option(const struct wly_option *option)
{
    char *usage = wly_format_text("%c%c%c --%s %s", option->letter ? '-' : ' ',
                                  option->letter ? option->letter : ' ', option->letter ? ',' : ' ',
                                  option->name, option->value ? option->value : "");
    printf("  %-28s %s\n", usage, option->help);
    free(usage);
}

void wly_print_help(const struct wly_command *command)
{
    printf("Usage: whylate %s [FLAGS] %s\n\n%s.\n\nFlags:\n", command->name,
           command->operands ? command->operands : "", command->summary);
    struct wly_option *options = wly_command_options(command);
    for (const struct wly_option *option = options; option->name; option++) {
        print_option(option);
    }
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
