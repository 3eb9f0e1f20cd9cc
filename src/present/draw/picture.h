/* A figure that has been laid out: paths and lines of text, in pixels from the top left.
 *
 * Each figure is a function that fills a picture. The page and the files only copy a picture out,
 * so they cannot differ. Hatching and markers are paths too, which keeps every writer small.
 */
#ifndef WLY_PRESENT_DRAW_PICTURE_H
#define WLY_PRESENT_DRAW_PICTURE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

/* Colours by role. Each has a light and a dark form. */
enum wly_ink {
    WLY_INK_NONE,
    WLY_INK_PAPER,
    WLY_INK_TEXT,
    WLY_INK_MUTED,
    WLY_INK_GRID,
    WLY_INK_WASH,
    WLY_INK_GREY,
    WLY_INK_BLUE,
    WLY_INK_SKY,
    WLY_INK_RED,
    WLY_INK_AMBER,
    WLY_INK_GREEN,
    WLY_INK_PURPLE,
    WLY_INK_COUNT
};

uint32_t wly_ink_rgb(enum wly_ink ink, bool is_dark);

struct wly_point {
    double x, y;
};

struct wly_box {
    double left, top, right, bottom;
};

struct wly_pen {
    enum wly_ink fill, stroke;
    double width; /* of the stroke; 0 means 1 */
    bool is_dashed, is_round;
};

enum wly_anchor {
    WLY_ANCHOR_START,
    WLY_ANCHOR_MIDDLE,
    WLY_ANCHOR_END
};

/* `y` is the middle of the line of text. */
struct wly_label {
    double x, y;
    enum wly_anchor anchor;
    enum wly_ink ink; /* none means text */
    double size;      /* 0 means WLY_TEXT_SIZE */
    double max_width; /* longer text loses its middle; 0 means the picture's width */
    bool is_bold, is_upward;
};

enum wly_pen_move {
    WLY_STEP_MOVE,
    WLY_STEP_LINE,
    WLY_STEP_CLOSE
};

struct wly_vertex {
    struct wly_point at;
    enum wly_pen_move step;
};

struct wly_item {
    bool is_text;
    char *text; /* of a path: what a pointer over it shows, or NULL */
    struct wly_label label;
    struct wly_pen pen;
    size_t first_vertex, vertex_count;
    const char *part;
};

struct wly_picture {
    double width, height; /* the height so far: a figure grows downward */
    bool is_untitled;     /* the heading is left to a page or a caption */
    char *title;
    const char *part;    /* what items that are added now are to the page's script, or NULL */
    struct wly_box plot; /* where the script may zoom, if it is not empty, */
    double left_value, right_value; /* and what its ends stand for */
    WLY_ARRAY(struct wly_item) items;
    WLY_ARRAY(struct wly_vertex) vertices;
};

#define WLY_TEXT_SIZE 12
#define WLY_SMALL_TEXT_SIZE 11
#define WLY_BASELINE 0.35 /* below the middle of a line, in text sizes */
#define WLY_MARGIN 14

/* Names then stand above their bars, not beside them. */
static inline bool wly_picture_is_narrow(const struct wly_picture *picture)
{
    return picture->width < 480;
}

void wly_picture_free(struct wly_picture *picture);

/* Begins a path, to which the next four add. */
void wly_path(struct wly_picture *picture, struct wly_pen pen);
void wly_move_to(struct wly_picture *picture, double x, double y);
void wly_line_to(struct wly_picture *picture, double x, double y);
void wly_add_box(struct wly_picture *picture, struct wly_box box);
void wly_add_dot(struct wly_picture *picture, double x, double y); /* as wide as its round pen */

/* A text that a pointer over the box shows, where the format has pointers. */
void wly_tip_over(struct wly_picture *picture, struct wly_box box, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void wly_line(struct wly_picture *picture, struct wly_pen pen, double x0, double y0, double x1,
              double y1);

/* Whatever colour tells apart, hatching or shape does too. */
enum wly_hatch {
    WLY_HATCH_NONE = 0,
    WLY_HATCH_RISING = 1 << 0,
    WLY_HATCH_FALLING = 1 << 1,
    WLY_HATCH_UPRIGHT = 1 << 2,
    WLY_HATCH_LEVEL = 1 << 3
};

struct wly_paint {
    enum wly_ink ink;
    unsigned hatch;
    bool is_hollow; /* ink on paper, not paper on ink */
};

void wly_bar(struct wly_picture *picture, struct wly_box box, struct wly_paint paint);

enum wly_marker {
    WLY_MARKER_DOT,
    WLY_MARKER_DIAMOND,
    WLY_MARKER_TRIANGLE,
    WLY_MARKER_CROSS,
    WLY_MARKER_SQUARE, /* hollow */
    WLY_MARKER_TICK
};

void wly_marker(struct wly_picture *picture, enum wly_marker marker, enum wly_ink ink,
                struct wly_point at, double radius);

/* Returns the width that the text takes. */
double wly_text(struct wly_picture *picture, struct wly_label label, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* These go below what is there, across the whole width. A figure has one heading. */
void wly_heading(struct wly_picture *picture, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void wly_subheading(struct wly_picture *picture, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void wly_note(struct wly_picture *picture, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
