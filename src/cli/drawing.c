#include "cli/drawing.h"

#include <unistd.h>

#include "base/output.h"
#include "base/words.h"
#include "cli/analysis.h"
#include "cli/terminal.h"
#include "present/draw/figures.h"

/* The command that reads this input in the same way, to which a page adds --id or a window. */
static char *command_of(const struct wly_arguments *arguments)
{
    char *text = NULL;
    size_t bytes;
    FILE *file = open_memstream(&text, &bytes);
    if (!file) {
        abort();
    }
    fputs("whylate report", file);
    for (size_t i = 0; i < arguments->operand_count; i++) {
        fprintf(file, " %s", wly_shell_word(arguments->operands[i]).text);
    }
    for (size_t i = 0; i < arguments->flags.count; i++) {
        const struct whylate_property *flag = &arguments->flags.items[i];
        if (!wly_is_one_of(flag->key, "output id since until threads ue direction run")) {
            fprintf(file, " --%s%s%s", flag->key, *flag->value ? " " : "",
                    *flag->value ? wly_shell_word(flag->value).text : "");
        }
    }
    fclose(file);
    return text;
}

static struct whylate_figures *read_figures(struct whylate_reader *reader,
                                            const struct wly_arguments *arguments,
                                            struct whylate_error *error)
{
    size_t count = arguments->flags.count;
    struct whylate_property *settings = wly_allocate(count + 1, sizeof *settings);
    for (size_t i = 0; i < count; i++) {
        settings[i] = arguments->flags.items[i];
    }
    char *command = command_of(arguments);
    settings[count] = (struct whylate_property){"command", command};
    struct whylate_figures *figures =
        whylate_figures_read(reader, &(struct whylate_draw_options){settings, count + 1}, error);
    free(command);
    free(settings);
    return figures;
}

int wly_draw(const struct wly_arguments *arguments, const char *path,
             int (*write)(const struct whylate_figures *figures,
                          const struct wly_arguments *arguments, const char *path,
                          struct whylate_error *error))
{
    for (size_t i = 0; i < arguments->operand_count; i++) {
        if (wly_output_would_replace(path, arguments->operands[i])) {
            return wly_complain("%s: the output would replace the input; give -o another path",
                                path);
        }
    }
    struct whylate_reader *reader = wly_open_input(arguments);
    if (!reader) {
        return WLY_EXIT_BAD_INPUT;
    }
    struct whylate_error error;
    struct whylate_figures *figures = read_figures(reader, arguments, &error);
    if (figures && !figures->analysis.summary->complete && !figures->settings.has_window) {
        wly_print_why_empty(&figures->analysis, stderr);
    }
    int status = WLY_EXIT_DONE;
    if (!figures || write(figures, arguments, path, &error) < 0) {
        status = wly_complain("%s", error.message);
    }
    whylate_figures_free(figures);
    wly_close_input(reader);
    return status;
}

void wly_print_written(const char *path)
{
    if (strcmp(path, "-") != 0 && isatty(STDOUT_FILENO)) {
        wly_print(stdout, "Wrote %s\n", path);
    }
}
