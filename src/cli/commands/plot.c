#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "cli/drawing.h"
#include "present/draw/figures.h"

static bool names_directory(const char *path)
{
    struct stat status;
    return (*path && path[strlen(path) - 1] == '/') ||
           (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static const char *format_of(const struct wly_arguments *arguments, const char *path,
                             struct whylate_error *error)
{
    const char *format = wly_flag(arguments, "format");
    return wly_figure_format(!format && names_directory(path) ? "svg" : format, path, error);
}

static int write_figure(const struct whylate_figures *figures, const char *name, const char *format,
                        const char *path, struct whylate_error *error)
{
    if (whylate_figure_save(figures, name, format, path, error) < 0) {
        return -1;
    }
    wly_print_written(path);
    return 0;
}

static int write_figures(const struct whylate_figures *figures,
                         const struct wly_arguments *arguments, const char *path,
                         struct whylate_error *error)
{
    const char *format = format_of(arguments, path, error);
    const char *only = wly_flag(arguments, "figure");
    /* Without any figure, this fails and says why. */
    if (!names_directory(path) || !whylate_figure_name(figures, 0)) {
        return write_figure(figures, only, format, path, error);
    }
    int result = wly_make_directories(path, error);
    const char *name = only ? only : whylate_figure_name(figures, 0);
    for (size_t next = 1; name && result == 0; next++) {
        char *file = wly_format_text("%s%s%s.%s", path, path[strlen(path) - 1] == '/' ? "" : "/",
                                     name, format);
        result = write_figure(figures, name, format, file, error);
        free(file);
        name = only ? NULL : whylate_figure_name(figures, next);
    }
    return result;
}

static int run(const struct wly_arguments *arguments)
{
    const char *path = wly_flag(arguments, "output");
    if (!path) {
        return wly_complain("plot needs -o PATH, such as -o worst.png, or -o figures/ for all");
    }
    struct whylate_error error;
    const char *format = format_of(arguments, path, &error);
    if (!format || wly_check_figure_name(wly_flag(arguments, "figure"), &error) < 0) {
        return wly_complain("%s", error.message);
    }
    if (strcmp(format, "svg") != 0 && strcmp(path, "-") == 0 && isatty(STDOUT_FILENO)) {
        return wly_complain("%s is not for a terminal; give -o a file", format);
    }
    return wly_draw(arguments, path, write_figures);
}

const struct wly_command wly_command_plot = {
    .name = "plot",
    .summary = "Draw a waterfall, the latencies or a slot timeline as SVG, PNG or PDF",
    .operands = "INPUT...",
    .examples = "whylate plot run -o worst.png\n"
                "whylate plot run --figure distribution --no-title -o tail.pdf\n"
                "whylate plot run --format png -o figures/\n"
                "whylate plot slots --ue 0:3 --since 40ms --until 120ms -o timeline.pdf\n",
    .options =
        (const struct wly_option[]){
            {"output", "PATH", "a .svg, .png or .pdf file, or a directory/ for every figure", 'o'},
            {"figure", "NAME",
             "waterfall (default), latency, distribution, hops, causes, flame; for slot traces "
             "also "
             "timeline (default), slots",
             0},
            {"format", "svg|png|pdf", "the format (default: by the name's ending, or svg)", 0},
            {"id", "ID", "the message to show (default: the worst)", 0},
            {"theme", "light|dark|auto", "the colours (default: light); auto is for SVG", 0},
            {"width", "PIXELS", "from 480 to 4000 (default: 760); a PNG has twice as many", 0},
            {"no-title", NULL, "leave out the heading, for a figure that gets a caption", 0},
            WLY_DRAWING_OPTIONS{0}},
    .reads_input = true,
    .explains = true,
    .run = run,
};
