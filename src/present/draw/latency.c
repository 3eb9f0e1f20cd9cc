/* Each message's total against the time at which it began, with loss and doubt below. */
#include <math.h>

#include "base/units.h"
#include "present/draw/figures.h"

#define PLOT_LEFT 84
#define PLOT_HEIGHT 220
#define STRIP_HEIGHT 15
#define MAX_THRESHOLDS 6

struct plot {
    struct wly_picture *picture;
    const struct whylate_figures *figures;
    struct wly_axis time, total;
};

static const struct wly_pen late_pen = {.stroke = WLY_INK_RED, .is_dashed = true};
static const struct wly_pen median_pen = {.stroke = WLY_INK_TEXT, .width = 1.3};

static double x_of(const struct plot *plot, uint64_t time_ns)
{
    return wly_axis_at(&plot->time, (double)wly_since_origin(plot->figures, time_ns));
}

static double y_of(const struct plot *plot, uint64_t span)
{
    return wly_axis_at(&plot->total, (double)span);
}

/* A column's place across the plot, wide enough to be seen. One outside it counts as empty. */
static const struct wly_column *place_column(const struct plot *plot,
                                             const struct wly_series *series, size_t index,
                                             struct wly_box *box)
{
    uint64_t first_ns;
    uint64_t last_ns;
    const struct wly_column *column = wly_series_column(series, index, &first_ns, &last_ns);
    box->left = x_of(plot, first_ns);
    box->right = fmax(x_of(plot, last_ns), box->left + 1.2);
    static const struct wly_column empty;
    bool is_outside = box->left >= plot->time.to || x_of(plot, last_ns) <= plot->time.from;
    return is_outside ? &empty : column;
}

/* Where columns stand for the others, the page's script adds those when it zooms. */
static void draw_dots(const struct plot *plot, bool are_late)
{
    const struct wly_dots *dots = &plot->figures->dots;
    plot->picture->part = are_late ? "late" : "timely";
    wly_path(plot->picture,
             (struct wly_pen){.stroke = are_late ? WLY_INK_RED : WLY_INK_BLUE,
                              .width = dots->all.count > 600 && !are_late ? 2.2 : 3.6,
                              .is_round = true});
    for (size_t i = 0; (are_late || !dots->is_thinned) && i < dots->all.count; i++) {
        const struct wly_dot *dot = &dots->all.items[i];
        if (wly_dot_is_late(plot->figures->analysis.summary, dot) == are_late) {
            wly_add_dot(plot->picture, x_of(plot, dot->start_ns), y_of(plot, dot->span));
        }
    }
    plot->picture->part = NULL;
}

/* In each column, from the fastest message up to a quantile. */
static void draw_band(const struct plot *plot, double fraction, enum wly_ink ink)
{
    const struct wly_series *series = &plot->figures->journeys;
    wly_path(plot->picture, (struct wly_pen){.fill = ink});
    for (size_t i = 0; i < wly_series_length(series); i++) {
        struct wly_box box;
        const struct whylate_histogram *totals = place_column(plot, series, i, &box)->totals;
        if (totals) {
            box.top = y_of(plot, whylate_histogram_quantile(totals, fraction));
            box.bottom = fmax(y_of(plot, whylate_histogram_min(totals)), box.top + 1.5);
            wly_add_box(plot->picture, box);
        }
    }
}

static void draw_medians_and_maxima(const struct plot *plot, bool are_maxima)
{
    const struct wly_series *series = &plot->figures->journeys;
    struct wly_pen dot_pen = {.stroke = WLY_INK_BLUE, .width = 2.6, .is_round = true};
    wly_path(plot->picture, are_maxima ? dot_pen : median_pen);
    bool is_joined = false;
    for (size_t i = 0; i < wly_series_length(series); i++) {
        struct wly_box box;
        const struct whylate_histogram *totals = place_column(plot, series, i, &box)->totals;
        double x = (box.left + box.right) / 2;
        if (totals && are_maxima) {
            wly_add_dot(plot->picture, x, y_of(plot, whylate_histogram_max(totals)));
        } else if (totals) {
            double y = y_of(plot, whylate_histogram_quantile(totals, 0.5));
            if (!is_joined) {
                wly_move_to(plot->picture, box.left, y);
            }
            wly_line_to(plot->picture, x, y);
        }
        is_joined = totals != NULL;
    }
}

static void label_worst(const struct plot *plot)
{
    const struct whylate_figures *figures = plot->figures;
    const struct whylate_journey *worst = figures->held.first;
    if (!worst || worst->status != WHYLATE_COMPLETE) {
        return;
    }
    uint64_t span = wly_span_from(figures->analysis.summary, worst->total_ns, worst->total_ps);
    struct wly_point at = {x_of(plot, worst->start_ns), y_of(plot, span)};
    bool is_on_left = at.x < (plot->time.from + plot->time.to) / 2;
    char buffer[WHYLATE_ID_TEXT_BYTES];
    plot->picture->part = "whole";
    wly_marker(plot->picture, WLY_MARKER_DIAMOND, WLY_INK_TEXT, at, 4.5);
    wly_text(plot->picture,
             (struct wly_label){at.x + (is_on_left ? -4 : 4), at.y - 13,
                                is_on_left ? WLY_ANCHOR_START : WLY_ANCHOR_END,
                                .size = WLY_SMALL_TEXT_SIZE,
                                .max_width = (plot->time.to - plot->time.from) / 2 + WLY_MARGIN},
             "message %s: %s", whylate_reader_id_text(figures->analysis.reader, worst->id, buffer),
             wly_span_words(figures->analysis.summary, span).text);
    plot->picture->part = NULL;
}

/* Returns the box for its marks. */
static struct wly_box begin_strip(const struct plot *plot, double top, const char *name)
{
    struct wly_box box = {plot->time.from, top + 2, plot->time.to, top + STRIP_HEIGHT - 2};
    wly_bar(plot->picture, box, (struct wly_paint){.ink = WLY_INK_WASH});
    wly_text(plot->picture,
             (struct wly_label){box.left - 6, top + STRIP_HEIGHT / 2.0, WLY_ANCHOR_END,
                                .size = WLY_SMALL_TEXT_SIZE},
             "%s", name);
    return box;
}

/* The stall or the start of the pile-up with which each began. Returns the strip's bottom. */
static double draw_incidents(const struct plot *plot, double top)
{
    const struct whylate_summary *summary = plot->figures->analysis.summary;
    if (!summary->incident_count) {
        return top;
    }
    struct wly_box box = begin_strip(plot, top, "incidents");
    plot->picture->part = "incidents";
    wly_path(plot->picture, (struct wly_pen){.fill = WLY_INK_AMBER});
    for (size_t i = 0; i < summary->incident_count; i++) {
        box.left = x_of(plot, summary->incidents[i].origin.start_ns);
        box.right = fmax(x_of(plot, summary->incidents[i].origin.end_ns), box.left + 2);
        wly_add_box(plot->picture, box);
    }
    plot->picture->part = NULL;
    return top + STRIP_HEIGHT;
}

/* A row for each kind of trouble that occurred. Returns the bottom of the last. */
static double draw_strips(const struct plot *plot, double top)
{
    static const char *const names[] = {"dropped", "incomplete", "flagged", "records lost"};
    const struct whylate_figures *figures = plot->figures;
    for (unsigned trouble = 0; trouble < WLY_TROUBLE_COUNT; trouble++) {
        if (!figures->troubles[trouble]) {
            continue;
        }
        const struct wly_series *series =
            trouble == WLY_TROUBLE_LOSS ? &figures->losses : &figures->journeys;
        struct wly_box box = begin_strip(plot, top, names[trouble]);
        plot->picture->part = "strip";
        wly_path(plot->picture, (struct wly_pen){.fill = WLY_INK_RED});
        for (size_t i = 0; i < wly_series_length(series); i++) {
            if (place_column(plot, series, i, &box)->troubles >> trouble & 1) {
                wly_add_box(plot->picture, box);
            }
        }
        plot->picture->part = NULL;
        top += STRIP_HEIGHT;
    }
    return top;
}

static void draw_marks(const struct plot *plot, struct wly_legend *legend)
{
    const struct whylate_figures *figures = plot->figures;
    if (!figures->dots.is_thinned) {
        draw_dots(plot, false);
        draw_dots(plot, true);
        wly_legend_marker(legend, WLY_MARKER_DOT, WLY_INK_BLUE, "one message");
        return;
    }
    plot->picture->part = "whole";
    draw_band(plot, 0.99, WLY_INK_SKY);
    draw_medians_and_maxima(plot, false);
    draw_medians_and_maxima(plot, true);
    draw_dots(plot, false);
    draw_dots(plot, true);
    plot->picture->part = "whole";
    char text[64];
    snprintf(text, sizeof text, "slowest of each %s",
             wly_duration((uint64_t)1 << figures->journeys.shift).text);
    wly_legend_marker(legend, WLY_MARKER_DOT, WLY_INK_BLUE, text);
    wly_legend_bar(legend, (struct wly_paint){.ink = WLY_INK_SKY}, "fastest to 99th percentile");
    wly_legend_line(legend, median_pen, "median");
    plot->picture->part = NULL;
}

/* A line for each kind that has late messages. */
static void draw_thresholds(const struct plot *plot, struct wly_legend *legend)
{
    const struct whylate_summary *summary = plot->figures->analysis.summary;
    for (size_t i = 0, drawn = 0; i < summary->kind_count && drawn < MAX_THRESHOLDS; i++) {
        const struct whylate_kind_summary *kind = &summary->kinds[i];
        uint64_t span = wly_span_from(summary, kind->late_ns, kind->late_ps);
        if (!kind->late || (double)span <= plot->total.low) {
            continue;
        }
        bool is_named = summary->kind_count > 1;
        char *text = wly_format_text("late: %s over %s%s%s", wly_count(kind->late).text,
                                     wly_span_words(summary, span).text, is_named ? " from " : "",
                                     is_named ? kind->first_stage : "");
        double y = y_of(plot, span);
        wly_line(plot->picture, late_pen, plot->time.from, y, plot->time.to, y);
        wly_legend_line(legend, late_pen, text);
        free(text);
        drawn++;
    }
}

struct wly_axis wly_latency_axis(const struct whylate_figures *figures, double bottom, double top)
{
    const struct whylate_summary *summary = figures->analysis.summary;
    const struct whylate_distribution *total = wly_total_spans(summary);
    return wly_log_time_axis(wly_span_unit(summary), total->min_ns, total->max_ns, bottom, top);
}

void wly_lay_out_latency(struct wly_picture *picture, const struct whylate_figures *figures)
{
    wly_heading(picture, "Latency over time");
    double top = picture->height + 16;
    double right = picture->width - WLY_MARGIN;
    double first_ns = (double)(figures->journeys.first_ns - figures->origin_ns);
    double last_ns = (double)(figures->journeys.last_ns - figures->origin_ns);
    double room_ns = ceil(fmax((last_ns - first_ns) / 100, fmax(1, last_ns / 1e9)));
    struct plot plot = {
        picture, figures,
        .time = {first_ns - room_ns, last_ns + room_ns, PLOT_LEFT, right, .is_log = false},
        .total = wly_latency_axis(figures, top + PLOT_HEIGHT, top)};
    picture->plot = (struct wly_box){PLOT_LEFT, top, right, top + PLOT_HEIGHT};
    picture->left_value = plot.time.low;
    picture->right_value = plot.time.high;
    wly_y_axis(picture, &plot.total, PLOT_LEFT, right, "total (log scale)");
    double bottom = draw_strips(&plot, draw_incidents(&plot, top + PLOT_HEIGHT + 4));
    wly_x_axis(picture, &plot.time, bottom + 2,
               wly_picture_is_narrow(picture) ? "when the message began"
                                              : "when the message began, from the first record");
    struct wly_legend legend = {.picture = picture};
    draw_marks(&plot, &legend);
    draw_thresholds(&plot, &legend);
    label_worst(&plot);
    wly_note_left_out(picture, figures);
}
