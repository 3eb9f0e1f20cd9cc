/* Figures and the report page. Build with `pkg-config whylate-draw`.
 *
 *     struct whylate_figures *figures = whylate_figures_read(reader, NULL, &error);
 *     whylate_figure_save(figures, "waterfall", NULL, "worst.pdf", &error);
 *     whylate_report_save(figures, "report.html", &error);
 *     whylate_figures_free(figures);
 *
 * docs/report.md describes each figure and setting.
 */
#ifndef WHYLATE_DRAW_H
#define WHYLATE_DRAW_H

#include <whylate/read.h>

#ifdef __cplusplus
extern "C" {
#endif

struct whylate_draw_options {
    /* The flags of `whylate plot` and `whylate report` without their dashes, such as {"id", "217"},
     * {"from", "enqueue"}, {"ue", "0:3"} or {"theme", "dark"}. {"command", "whylate report run"}
     * begins the commands that the page suggests. Other keys are ignored. */
    const struct whylate_property *settings;
    size_t setting_count;
};

/* What one reading of an input gathered, from which any of its figures can be drawn. */
struct whylate_figures;

/* Reads the whole input, from a reader that is new or rewound. The reader must outlive the result.
 * `options` may be NULL. */
struct whylate_figures *whylate_figures_read(struct whylate_reader *reader,
                                             const struct whylate_draw_options *options,
                                             struct whylate_error *error);

/* The figures that this input has, the most telling first; NULL after the last. They are among
 * "waterfall", "latency", "distribution", "hops", "causes", "flame", and for a slot trace
 * "timeline" and "slots". Below, a `name` of NULL means the first. */
const char *whylate_figure_name(const struct whylate_figures *figures, size_t index);

/* The figure as the text of an SVG file. Release it with free(). */
char *whylate_figure_svg(const struct whylate_figures *figures, const char *name,
                         struct whylate_error *error);

/* `format` is "svg", "png", "pdf", or NULL to go by the path's ending. PNG and PDF need cairo. */
int whylate_figure_save(const struct whylate_figures *figures, const char *name, const char *format,
                        const char *path, struct whylate_error *error);

/* The report as the text of an HTML page, under 5 MB. Release it with free(). */
char *whylate_report_html(const struct whylate_figures *figures, struct whylate_error *error);

int whylate_report_save(const struct whylate_figures *figures, const char *path,
                        struct whylate_error *error);

void whylate_figures_free(struct whylate_figures *figures);

#ifdef __cplusplus
}
#endif
#endif
