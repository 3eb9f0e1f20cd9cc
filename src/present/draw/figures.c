/* The list of figures, and one of them as text or as a file. */
#include "present/draw/figures.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/names.h"
#include "base/output.h"

struct figure {
    const char *name;
    bool (*applies)(const struct whylate_figures *figures);
    void (*lay_out)(struct wly_picture *picture, const struct whylate_figures *figures);
};

static bool has_slots(const struct whylate_figures *figures)
{
    return figures->radio.tables && figures->radio.tables->pair_count;
}

static bool has_journey(const struct whylate_figures *figures)
{
    return whylate_explainer_kept(figures->analysis.explainer, 0) != NULL;
}

static bool has_totals(const struct whylate_figures *figures)
{
    return figures->analysis.summary->complete > 0;
}

static void lay_out_waterfall(struct wly_picture *picture, const struct whylate_figures *figures)
{
    size_t count = 0;
    while (figures->settings.has_id && whylate_explainer_kept(figures->analysis.explainer, count)) {
        count++;
    }
    wly_lay_out_journey(picture, figures, figures->held.first, false);
    if (count > 1) {
        wly_note(picture, "This is the slowest of %zu journeys that had this id.", count);
    }
}

static const struct figure all_figures[] = {
    {"timeline", has_slots, wly_lay_out_timeline},
    {"slots", has_slots, wly_lay_out_slots},
    {"waterfall", has_journey, lay_out_waterfall},
    {"latency", has_totals, wly_lay_out_latency},
    {"distribution", has_totals, wly_lay_out_distribution},
    {"hops", has_totals, wly_lay_out_hops},
    {"causes", has_totals, wly_lay_out_causes},
    {"flame", wly_has_flame, wly_lay_out_flame},
};

const char *whylate_figure_name(const struct whylate_figures *figures, size_t index)
{
    for (size_t i = 0; i < WLY_COUNT_OF(all_figures); i++) {
        if (all_figures[i].applies(figures) && index-- == 0) {
            return all_figures[i].name;
        }
    }
    return NULL;
}

static const struct figure *find_figure(const char *name, struct whylate_error *error)
{
    const char *names[WLY_COUNT_OF(all_figures)];
    char list[128];
    char *end = list;
    for (size_t i = 0; i < WLY_COUNT_OF(all_figures); i++) {
        names[i] = all_figures[i].name;
        if (strcasecmp(name, names[i]) == 0) {
            return &all_figures[i];
        }
        end = stpcpy(stpcpy(end, i ? ", " : ""), names[i]);
    }
    const char *nearest = wly_nearest_name(name, names, WLY_COUNT_OF(names));
    if (nearest) {
        wly_error_set(error, "there is no figure '%s'; did you mean '%s'?", name, nearest);
    } else {
        wly_error_set(error, "there is no figure '%s'; give one of %s", name, list);
    }
    return NULL;
}

int wly_check_figure_name(const char *name, struct whylate_error *error)
{
    return !name || find_figure(name, error) ? 0 : -1;
}

struct wly_words wly_moment_words(const struct whylate_figures *figures, uint64_t time_ns)
{
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    const struct wly_series *series = &figures->journeys;
    uint64_t gap_ns =
        (series->last_ns - series->first_ns) / WLY_MAX(figures->analysis.summary->messages, 1);
    uint64_t ns = wly_since_origin(figures, time_ns);
    uint64_t unit_ns = 1;
    size_t unit = 0;
    for (; ns / unit_ns >= 1000 && unit + 1 < WLY_COUNT_OF(units); unit++) {
        unit_ns *= 1000;
    }
    int digits = 0;
    uint64_t step_ns = unit_ns;
    for (; step_ns > WLY_MAX(gap_ns / 10, 1); step_ns /= 10) {
        digits++;
    }
    struct wly_words words = {"the start"};
    if (ns && *wly_durations_shown_as()) {
        words = wly_duration(ns);
    } else if (ns) {
        snprintf(words.text, sizeof words.text, "%" PRIu64 "%s%.*" PRIu64 " %s", ns / unit_ns,
                 digits ? "." : "", digits, ns % unit_ns / step_ns, units[unit]);
    }
    return words;
}

struct wly_picture wly_picture_begin(double width, bool is_untitled)
{
    return (struct wly_picture){.width = width, .height = 10, .is_untitled = is_untitled};
}

void wly_picture_end(struct wly_picture *picture)
{
    picture->height = ceil(picture->height + 8);
}

static int lay_out(struct wly_picture *picture, const struct whylate_figures *figures,
                   const char *name, struct whylate_error *error)
{
    const char *path = whylate_reader_path(figures->analysis.reader);
    name = name ? name : whylate_figure_name(figures, 0);
    const struct figure *figure = find_figure(name ? name : "waterfall", error);
    if (!figure) {
        return -1;
    }
    if (figure->applies == has_slots && !has_slots(figures)) {
        return wly_fail(error,
                        "%s is not a slot trace, which the figure '%s' needs; record one "
                        "with `whylate-nr --trace`",
                        path, figure->name);
    }
    if (figure->applies == wly_has_flame && has_totals(figures) && !wly_has_flame(figures)) {
        return wly_fail(error,
                        "%s has no late message with a known cause, which the figure 'flame' "
                        "needs; see `whylate summary`",
                        path);
    }
    if (!figure->applies(figures)) {
        return wly_fail(error, "%s has no complete journey to draw; %s", path,
                        figures->settings.has_window ? "widen --since and --until"
                                                     : "`whylate summary` says why");
    }
    *picture = wly_picture_begin((double)figures->settings.width, figures->settings.is_untitled);
    figure->lay_out(picture, figures);
    wly_picture_end(picture);
    return 0;
}

char *whylate_figure_svg(const struct whylate_figures *figures, const char *name,
                         struct whylate_error *error)
{
    struct wly_picture picture;
    if (lay_out(&picture, figures, name, error) < 0) {
        return NULL;
    }
    char *text = NULL;
    size_t bytes;
    FILE *file = open_memstream(&text, &bytes);
    if (file) {
        wly_write_svg(file, &picture, figures->settings.theme, false);
        fclose(file);
    }
    if (!text) {
        wly_error_set(error, "there is no memory for the figure");
    }
    wly_picture_free(&picture);
    return text;
}

const char *wly_figure_format(const char *format, const char *path, struct whylate_error *error)
{
    static const char *const formats[] = {"svg", "png", "pdf"};
    const char *dot = strrchr(path, '.');
    const char *wanted = format ? format : dot ? dot + 1 : strcmp(path, "-") == 0 ? "svg" : "";
    for (size_t i = 0; i < WLY_COUNT_OF(formats); i++) {
        if (strcasecmp(wanted, formats[i]) == 0) {
            return i == 0 || wly_need_cairo(error) == 0 ? formats[i] : NULL;
        }
    }
    if (format) {
        wly_error_set(error, "there is no picture format '%s'; give svg, png or pdf", format);
    } else {
        wly_error_set(error, "%s: the name does not tell the format; end it in .svg, .png or .pdf",
                      path);
    }
    return NULL;
}

static int save_picture(const struct wly_picture *picture, enum wly_theme theme, const char *format,
                        const char *path, struct whylate_error *error)
{
    struct wly_output *output = wly_output_open(path, error);
    if (!output) {
        return -1;
    }
    FILE *file = wly_output_file(output);
    if (strcmp(format, "svg") == 0) {
        wly_write_svg(file, picture, theme, false);
    } else if (wly_write_with_cairo(file, picture, theme, strcmp(format, "pdf") == 0, error) < 0) {
        wly_output_discard(output);
        return -1;
    }
    return wly_output_commit(output, error);
}

int whylate_figure_save(const struct whylate_figures *figures, const char *name, const char *format,
                        const char *path, struct whylate_error *error)
{
    struct wly_picture picture;
    format = wly_figure_format(format, path, error);
    if (!format || lay_out(&picture, figures, name, error) < 0) {
        return -1;
    }
    int result = save_picture(&picture, figures->settings.theme, format, path, error);
    wly_picture_free(&picture);
    return result;
}
