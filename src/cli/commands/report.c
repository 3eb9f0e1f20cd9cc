#include "base/output.h"
#include "cli/drawing.h"

static int write_report(const struct whylate_figures *figures,
                        const struct wly_arguments *arguments, const char *path,
                        struct whylate_error *error)
{
    (void)arguments;
    if (whylate_report_save(figures, path, error) < 0) {
        return -1;
    }
    wly_print_written(path);
    return 0;
}

static int run(const struct wly_arguments *arguments)
{
    const char *path = wly_flag(arguments, "output");
    if (!path) {
        return wly_complain("report needs -o PATH, such as -o report.html, or -o - to print");
    }
    if (wly_has_ending(path, ".pdf .png .svg")) {
        return wly_complain("%s: the report is a web page; end the name in .html, or draw pictures "
                            "with `whylate plot`",
                            path);
    }
    return wly_draw(arguments, path, write_report);
}

const struct wly_command wly_command_report = {
    .name = "report",
    .summary = "Write one web page with the verdict, the incidents and the figures",
    .operands = "INPUT...",
    .examples = "whylate report run -o report.html\n"
                "whylate report run --id 217 -o message.html\n"
                "whylate report run --late 500us --worst 30 -o report.html\n",
    .options =
        (const struct wly_option[]){
            {"output", "PATH", "the page to write, or - for standard output", 'o'},
            {"id", "ID", "the message to lead with (default: the worst)", 0},
            {"worst", "N", "show the N worst messages (default: 10; at most 100)", 0},
            {"period", "DURATION", "a cycle is due this often (default: a period is sought)", 0},
            {"theme", "light|dark|auto", "the colours (default: auto, as the browser prefers)", 0},
            WLY_DRAWING_OPTIONS{0}},
    .reads_input = true,
    .explains = true,
    .run = run,
};
