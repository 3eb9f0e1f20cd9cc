/* The totals as a histogram, above their tail: the share of messages that took at least so long. */
#include <math.h>

#include "base/units.h"
#include "present/draw/figures.h"

#define PLOT_LEFT 92
#define BINS 80
#define HISTOGRAM_HEIGHT 84
#define PLOT_GAP 22
#define TAIL_HEIGHT 170

static struct wly_words bin_edge(const struct whylate_summary *summary, const struct wly_axis *time,
                                 int bin)
{
    return wly_span_words(
        summary,
        (uint64_t)fmin(round(time->low * pow(time->high / time->low, (double)bin / BINS)), 0x1p63));
}

static void draw_histogram(struct wly_picture *picture, const struct whylate_summary *summary,
                           const struct wly_axis *time, double top)
{
    const struct whylate_distribution *total = wly_total_spans(summary);
    double shares[BINS] = {0};
    double largest = 0;
    double bin_width = (time->to - time->from) / BINS;
    uint64_t value;
    uint64_t count;
    for (size_t cursor = 0; whylate_histogram_next(total->histogram, &cursor, &value, &count);) {
        size_t bin = (size_t)((wly_axis_at(time, (double)value) - time->from) / bin_width);
        bin = WLY_MIN(bin, BINS - 1);
        shares[bin] += (double)count / (double)total->count;
        largest = fmax(largest, shares[bin]);
    }
    double bottom = top + HISTOGRAM_HEIGHT;
    struct wly_axis share = {0, largest, bottom, top, .quantity = WLY_SHARE};
    wly_x_grid(picture, time, top, bottom);
    wly_y_axis(picture, &share, time->from, time->to, "messages");
    wly_path(picture, (struct wly_pen){.fill = WLY_INK_BLUE});
    for (int bin = 0; bin < BINS; bin++) {
        if (shares[bin] > 0) {
            double left = time->from + bin * bin_width;
            wly_add_box(picture,
                        (struct wly_box){left + 0.5,
                                         fmin(wly_axis_at(&share, shares[bin]), bottom - 1.2),
                                         left + bin_width - 0.5, bottom});
        }
    }
    double remaining = 1;
    for (int bin = 0; bin < BINS; bin++) {
        double left = time->from + bin * bin_width;
        if (shares[bin] > 0) {
            wly_tip_over(
                picture,
                (struct wly_box){left, top, left + bin_width, bottom + PLOT_GAP + TAIL_HEIGHT},
                "%s took %s to %s; %s took at least %s",
                wly_count((uint64_t)round(shares[bin] * (double)total->count)).text,
                bin_edge(summary, time, bin).text, bin_edge(summary, time, bin + 1).text,
                wly_count((uint64_t)round(remaining * (double)total->count)).text,
                bin_edge(summary, time, bin).text);
        }
        remaining -= shares[bin];
    }
}

static void draw_tail(struct wly_picture *picture, const struct whylate_distribution *total,
                      const struct wly_axis *time, const struct wly_axis *share)
{
    uint64_t remaining = total->count;
    uint64_t value;
    uint64_t count;
    struct wly_point last = {time->from, share->to};
    wly_path(picture, (struct wly_pen){.stroke = WLY_INK_BLUE, .width = 1.8});
    wly_move_to(picture, last.x, last.y);
    for (size_t cursor = 0; whylate_histogram_next(total->histogram, &cursor, &value, &count);) {
        remaining -= count;
        struct wly_point next = {wly_axis_at(time, (double)value),
                                 wly_axis_at(share, (double)remaining / (double)total->count)};
        /* Steps too small to see are taken together. */
        if (!remaining || next.x - last.x + next.y - last.y >= 0.5) {
            wly_line_to(picture, next.x, last.y);
            wly_line_to(picture, next.x, next.y);
            last = next;
        }
    }
}

static void mark_percentiles(struct wly_picture *picture, const struct whylate_summary *summary,
                             const struct wly_axis *time, const struct wly_axis *share)
{
    const struct whylate_distribution *total = wly_total_spans(summary);
    double one = 1 / (double)total->count;
    const struct {
        const char *name;
        uint64_t span;
        double share;
        enum wly_marker marker;
    } marks[] = {{"median", total->p50_ns, 0.5, WLY_MARKER_DOT},
                 {"p99", total->p99_ns, 0.01, WLY_MARKER_TRIANGLE},
                 {"p99.9", total->p999_ns, 0.001, WLY_MARKER_SQUARE},
                 {"slowest", total->max_ns, one, WLY_MARKER_DIAMOND}};
    struct wly_legend legend = {.picture = picture};
    for (size_t i = 0; i < WLY_COUNT_OF(marks); i++) {
        if (marks[i].share < one) {
            continue; /* too few messages for this percentile */
        }
        char text[64];
        snprintf(text, sizeof text, "%s %s", marks[i].name,
                 wly_span_words(summary, marks[i].span).text);
        struct wly_point at = {wly_axis_at(time, (double)marks[i].span),
                               wly_axis_at(share, marks[i].share)};
        wly_marker(picture, marks[i].marker, WLY_INK_TEXT, at, i % 2 ? 5 : 3.6);
        wly_legend_marker(&legend, marks[i].marker, WLY_INK_TEXT, text);
    }
}

void wly_lay_out_distribution(struct wly_picture *picture, const struct whylate_figures *figures)
{
    const struct whylate_summary *summary = figures->analysis.summary;
    const struct whylate_distribution *total = wly_total_spans(summary);
    wly_heading(picture, "The distribution of %s total%s, and its tail",
                wly_count(total->count).text, wly_plural(total->count));
    struct wly_axis time = wly_log_time_axis(wly_span_unit(summary), total->min_ns, total->max_ns,
                                             PLOT_LEFT, picture->width - WLY_MARGIN);
    double top = picture->height + 8;
    draw_histogram(picture, summary, &time, top);
    top += HISTOGRAM_HEIGHT + PLOT_GAP;
    double bottom = top + TAIL_HEIGHT;
    struct wly_axis share = {0.5 / (double)total->count, 1, bottom, top, WLY_SHARE, true};
    wly_x_grid(picture, &time, top, bottom);
    wly_y_axis(picture, &share, time.from, time.to, "at least this slow");
    wly_x_axis(picture, &time, bottom, "total (log scale)");
    draw_tail(picture, total, &time, &share);
    mark_percentiles(picture, summary, &time, &share);
    wly_note_left_out(picture, figures);
}
