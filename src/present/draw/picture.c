#include "present/draw/picture.h"

#include <math.h>

#include "present/draw/letters.h"

#define HATCH_PITCH 5.0
#define HEADING_SIZE 15
#define LINE_SPACING 1.4

uint32_t wly_ink_rgb(enum wly_ink ink, bool is_dark)
{
    static const uint32_t colours[WLY_INK_COUNT][2] = {
        [WLY_INK_PAPER] = {0xFFFFFF, 0x14171C}, [WLY_INK_TEXT] = {0x1B1F24, 0xE6E9ED},
        [WLY_INK_MUTED] = {0x57606A, 0xA3ACB8}, [WLY_INK_GRID] = {0xDFE3E8, 0x30363F},
        [WLY_INK_WASH] = {0xF3F5F7, 0x1E232A},  [WLY_INK_GREY] = {0xA9B1BA, 0x66707C},
        [WLY_INK_BLUE] = {0x0B5FA5, 0x62AEF0},  [WLY_INK_SKY] = {0x8EC1E8, 0x35648F},
        [WLY_INK_RED] = {0xC8410B, 0xFF8552},   [WLY_INK_AMBER] = {0xE69F00, 0xE3AE3A},
        [WLY_INK_GREEN] = {0x00805D, 0x3CC79B}, [WLY_INK_PURPLE] = {0x9A4D9E, 0xD193D6},
    };
    return colours[ink][is_dark];
}

void wly_picture_free(struct wly_picture *picture)
{
    for (size_t i = 0; i < picture->items.count; i++) {
        free(picture->items.items[i].text);
    }
    free(picture->items.items);
    free(picture->vertices.items);
    free(picture->title);
}

static struct wly_item *last_item(struct wly_picture *picture)
{
    return &picture->items.items[picture->items.count - 1];
}

void wly_path(struct wly_picture *picture, struct wly_pen pen)
{
    pen.width = pen.width > 0 ? pen.width : 1;
    *WLY_APPEND(&picture->items) = (struct wly_item){
        .pen = pen, .first_vertex = picture->vertices.count, .part = picture->part};
}

static void add_vertex(struct wly_picture *picture, enum wly_pen_move step, double x, double y)
{
    *WLY_APPEND(&picture->vertices) = (struct wly_vertex){{x, y}, step};
    last_item(picture)->vertex_count++;
}

void wly_move_to(struct wly_picture *picture, double x, double y)
{
    add_vertex(picture, WLY_STEP_MOVE, x, y);
}

void wly_line_to(struct wly_picture *picture, double x, double y)
{
    add_vertex(picture, last_item(picture)->vertex_count ? WLY_STEP_LINE : WLY_STEP_MOVE, x, y);
}

static void add_polygon(struct wly_picture *picture, const struct wly_point *corners, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        add_vertex(picture, i ? WLY_STEP_LINE : WLY_STEP_MOVE, corners[i].x, corners[i].y);
    }
    add_vertex(picture, WLY_STEP_CLOSE, corners->x, corners->y);
}

void wly_add_box(struct wly_picture *picture, struct wly_box box)
{
    struct wly_point corners[] = {
        {box.left, box.top}, {box.right, box.top}, {box.right, box.bottom}, {box.left, box.bottom}};
    add_polygon(picture, corners, WLY_COUNT_OF(corners));
}

static void add_segment(struct wly_picture *picture, double x0, double y0, double x1, double y1)
{
    wly_move_to(picture, x0, y0);
    wly_line_to(picture, x1, y1);
}

void wly_add_dot(struct wly_picture *picture, double x, double y)
{
    add_segment(picture, x, y, x, y);
}

void wly_tip_over(struct wly_picture *picture, struct wly_box box, const char *format, ...)
{
    wly_path(picture, (struct wly_pen){0});
    wly_add_box(picture, box);
    va_list arguments;
    va_start(arguments, format);
    last_item(picture)->text = wly_clean_format(format, arguments);
    va_end(arguments);
}

void wly_line(struct wly_picture *picture, struct wly_pen pen, double x0, double y0, double x1,
              double y1)
{
    wly_path(picture, pen);
    add_segment(picture, x0, y0, x1, y1);
}

static void add_diagonals(struct wly_picture *picture, struct wly_box box, bool is_rising)
{
    double width = box.right - box.left;
    double height = box.bottom - box.top;
    double base = is_rising ? box.top : box.bottom;
    double down = is_rising ? 1 : -1;
    /* Each line joins the points whose distances from a corner, across and along, have one sum. */
    for (int i = 1; i * HATCH_PITCH < width + height; i++) {
        double sum = i * HATCH_PITCH;
        double near = fmax(0, sum - height);
        double far = fmin(width, sum);
        add_segment(picture, box.left + near, base + down * (sum - near), box.left + far,
                    base + down * (sum - far));
    }
}

static void add_hatching(struct wly_picture *picture, struct wly_box box, unsigned hatch)
{
    if (hatch & WLY_HATCH_RISING) {
        add_diagonals(picture, box, true);
    }
    if (hatch & WLY_HATCH_FALLING) {
        add_diagonals(picture, box, false);
    }
    for (int i = 1; hatch & WLY_HATCH_UPRIGHT && box.left + i * HATCH_PITCH < box.right - 1; i++) {
        double x = box.left + i * HATCH_PITCH;
        add_segment(picture, x, box.top, x, box.bottom);
    }
    for (int i = 1; hatch & WLY_HATCH_LEVEL && i < 3; i++) {
        double y = box.top + (box.bottom - box.top) * i / 3;
        add_segment(picture, box.left, y, box.right, y);
    }
}

void wly_bar(struct wly_picture *picture, struct wly_box box, struct wly_paint paint)
{
    wly_path(picture, (struct wly_pen){.fill = paint.is_hollow ? WLY_INK_PAPER : paint.ink,
                                       .stroke = paint.is_hollow ? paint.ink : WLY_INK_NONE});
    wly_add_box(picture, box);
    if (paint.hatch && box.right - box.left >= 2) {
        wly_path(picture, (struct wly_pen){.stroke = paint.is_hollow ? paint.ink : WLY_INK_PAPER,
                                           .width = 0.9});
        add_hatching(picture, box, paint.hatch);
    }
}

void wly_marker(struct wly_picture *picture, enum wly_marker marker, enum wly_ink ink,
                struct wly_point at, double radius)
{
    struct wly_box box = {at.x - radius, at.y - radius, at.x + radius, at.y + radius};
    struct wly_point diamond[] = {
        {box.left, at.y}, {at.x, box.top}, {box.right, at.y}, {at.x, box.bottom}};
    struct wly_point triangle[] = {
        {box.left, box.bottom}, {at.x, box.top}, {box.right, box.bottom}};
    switch (marker) {
    case WLY_MARKER_DOT:
        wly_path(picture, (struct wly_pen){.stroke = ink, .width = 2 * radius, .is_round = true});
        wly_add_dot(picture, at.x, at.y);
        break;
    case WLY_MARKER_DIAMOND:
        wly_path(picture, (struct wly_pen){.fill = ink});
        add_polygon(picture, diamond, WLY_COUNT_OF(diamond));
        break;
    case WLY_MARKER_TRIANGLE:
        wly_path(picture, (struct wly_pen){.fill = ink});
        add_polygon(picture, triangle, WLY_COUNT_OF(triangle));
        break;
    case WLY_MARKER_CROSS:
        wly_path(picture, (struct wly_pen){.stroke = ink, .width = 1.4});
        add_segment(picture, box.left, box.top, box.right, box.bottom);
        add_segment(picture, box.left, box.bottom, box.right, box.top);
        break;
    case WLY_MARKER_SQUARE:
        wly_path(picture, (struct wly_pen){.stroke = ink, .width = 1.1});
        wly_add_box(picture, box);
        break;
    case WLY_MARKER_TICK:
        wly_line(picture, (struct wly_pen){.stroke = ink, .width = 2}, at.x, box.top, at.x,
                 box.bottom);
        break;
    }
}

double wly_text(struct wly_picture *picture, struct wly_label label, const char *format, ...)
{
    label.size = label.size > 0 ? label.size : WLY_TEXT_SIZE;
    label.ink = label.ink ? label.ink : WLY_INK_TEXT;
    va_list arguments;
    va_start(arguments, format);
    char *text = wly_shorten(wly_clean_format(format, arguments), label.size, label.is_bold,
                             label.max_width > 0 ? label.max_width : picture->width);
    va_end(arguments);
    *WLY_APPEND(&picture->items) =
        (struct wly_item){.is_text = true, .text = text, .label = label, .part = picture->part};
    return wly_text_width(text, label.size, label.is_bold);
}

static void add_paragraph(struct wly_picture *picture, struct wly_label label, const char *text)
{
    label.x = WLY_MARGIN;
    while (*text) {
        size_t bytes =
            wly_line_bytes(text, label.size, label.is_bold, picture->width - 2 * WLY_MARGIN);
        label.y = picture->height + label.size * LINE_SPACING / 2;
        wly_text(picture, label, "%.*s", (int)bytes, text);
        picture->height += label.size * LINE_SPACING;
        text += bytes + (text[bytes] == ' ');
    }
    picture->height += 3;
}

void wly_heading(struct wly_picture *picture, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    picture->title = wly_clean_format(format, arguments);
    va_end(arguments);
    if (!picture->is_untitled) {
        add_paragraph(picture, (struct wly_label){.size = HEADING_SIZE, .is_bold = true},
                      picture->title);
    }
}

void wly_subheading(struct wly_picture *picture, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = wly_clean_format(format, arguments);
    va_end(arguments);
    if (!picture->is_untitled) {
        add_paragraph(picture, (struct wly_label){.size = WLY_TEXT_SIZE + 1}, text);
    }
    free(text);
}

void wly_note(struct wly_picture *picture, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = wly_clean_format(format, arguments);
    va_end(arguments);
    add_paragraph(picture, (struct wly_label){.size = WLY_SMALL_TEXT_SIZE, .ink = WLY_INK_MUTED},
                  text);
    free(text);
}
