/* Axes and legends. */
#ifndef WLY_PRESENT_DRAW_AXIS_H
#define WLY_PRESENT_DRAW_AXIS_H

#include "present/draw/picture.h"

enum wly_quantity {
    WLY_NANOSECONDS,
    WLY_PICOSECONDS,
    WLY_NUMBER,
    WLY_SHARE /* of 1, shown in per cent */
};

/* Puts `low` at the pixel `from`, and `high`, which is greater, at `to`. */
struct wly_axis {
    double low, high, from, to;
    enum wly_quantity quantity;
    bool is_log;
};

/* A logarithmic axis with some room around these durations. */
struct wly_axis wly_log_time_axis(enum wly_quantity unit, uint64_t least, uint64_t most,
                                  double from, double to);

/* Values beyond the axis are put at its ends. */
double wly_axis_at(const struct wly_axis *axis, double value);

/* Grid lines from `top` to `bottom`. */
void wly_x_grid(struct wly_picture *picture, const struct wly_axis *axis, double top,
                double bottom);

/* The line at `y`, with ticks and the title below it. The picture grows to hold them. */
void wly_x_axis(struct wly_picture *picture, const struct wly_axis *axis, double y,
                const char *title);

/* Grid lines from `left` to `right`, and labels and the title on the left. */
void wly_y_axis(struct wly_picture *picture, const struct wly_axis *axis, double left, double right,
                const char *title);

/* A second scale, on the right of `x`. */
void wly_right_axis(struct wly_picture *picture, const struct wly_axis *axis, double x,
                    const char *title);

/* Entries flow in rows below what is there. Start with {.picture = picture}. */
struct wly_legend {
    struct wly_picture *picture;
    double x;
};

void wly_legend_bar(struct wly_legend *legend, struct wly_paint paint, const char *text);
void wly_legend_line(struct wly_legend *legend, struct wly_pen pen, const char *text);
void wly_legend_marker(struct wly_legend *legend, enum wly_marker marker, enum wly_ink ink,
                       const char *text);

#endif
