#include "cli/drawing.h"

#include <unistd.h>

#include "base/output.h"
#include "cli/analysis.h"
#include "cli/terminal.h"
#include "present/draw/figures.h"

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
    struct whylate_draw_options options = {arguments->flags.items, arguments->flags.count};
    struct whylate_error error;
    struct whylate_figures *figures = whylate_figures_read(reader, &options, &error);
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
