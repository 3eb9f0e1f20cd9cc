/* Pictures as PNG and PDF, through cairo, which is loaded at the first use. */
#include "base/error.h"
#include "present/draw/writers.h"

#ifdef WLY_HAS_CAIRO

#include <cairo-pdf.h>
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>

#include "present/draw/letters.h"

#define PNG_SCALE 2
#define POINTS_PER_PIXEL 0.75

/* clang-format off */
#define FUNCTIONS(X)                                                                               \
    X(close_path) X(create) X(destroy) X(fill_preserve) X(image_surface_create) X(line_to)         \
    X(move_to) X(new_path) X(paint) X(pdf_surface_create_for_stream) X(restore) X(rotate) X(save)  \
    X(scale) X(select_font_face) X(set_dash) X(set_font_size) X(set_line_cap) X(set_line_join)     \
    X(set_line_width) X(set_source_rgb) X(show_text) X(status) X(status_to_string)                 \
    X(stroke_preserve) X(surface_destroy) X(surface_finish) X(surface_status)                      \
    X(surface_write_to_png_stream) X(text_extents) X(translate) X(font_options_create)             \
    X(font_options_destroy) X(font_options_set_antialias) X(font_options_set_hint_metrics)         \
    X(font_options_set_hint_style) X(set_font_options)
/* clang-format on */

static struct {
#define DECLARE(name) __typeof__(cairo_##name) *(name);
    FUNCTIONS(DECLARE)
    bool is_loaded;
} cairo;

static void load_cairo(void)
{
    void *library = dlopen("libcairo.so.2", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        return;
    }
    cairo.is_loaded = true;
#define LOAD(name)                               \
    cairo.name = dlsym(library, "cairo_" #name); \
    cairo.is_loaded &= cairo.name != NULL;
    FUNCTIONS(LOAD)
}

int wly_need_cairo(struct whylate_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_cairo);
    if (!cairo.is_loaded) {
        return wly_fail(error, "PNG and PDF need libcairo.so.2, which could not be loaded; install "
                               "it (libcairo2 on Debian), or write SVG");
    }
    return 0;
}

static void set_ink(cairo_t *context, enum wly_ink ink, bool is_dark)
{
    uint32_t rgb = wly_ink_rgb(ink, is_dark);
    cairo.set_source_rgb(context, (rgb >> 16) / 255.0, (rgb >> 8 & 0xFF) / 255.0,
                         (rgb & 0xFF) / 255.0);
}

static void draw_path(cairo_t *context, const struct wly_picture *picture,
                      const struct wly_item *item, bool is_dark)
{
    for (size_t i = 0; i < item->vertex_count; i++) {
        const struct wly_vertex *vertex = &picture->vertices.items[item->first_vertex + i];
        if (vertex->step == WLY_STEP_MOVE) {
            cairo.move_to(context, vertex->at.x, vertex->at.y);
        } else if (vertex->step == WLY_STEP_LINE) {
            cairo.line_to(context, vertex->at.x, vertex->at.y);
        } else {
            cairo.close_path(context);
        }
    }
    if (item->pen.fill) {
        set_ink(context, item->pen.fill, is_dark);
        cairo.fill_preserve(context);
    }
    if (item->pen.stroke) {
        set_ink(context, item->pen.stroke, is_dark);
        cairo.set_line_width(context, item->pen.width);
        cairo.set_line_cap(context,
                           item->pen.is_round ? CAIRO_LINE_CAP_ROUND : CAIRO_LINE_CAP_BUTT);
        cairo.set_dash(context, (const double[]){4, 3}, item->pen.is_dashed ? 2 : 0, 0);
        cairo.stroke_preserve(context);
    }
}

static void draw_text(cairo_t *context, const struct wly_item *item, bool is_dark)
{
    const struct wly_label *label = &item->label;
    cairo_text_extents_t extents;
    set_ink(context, label->ink, is_dark);
    cairo.select_font_face(context, "Helvetica", CAIRO_FONT_SLANT_NORMAL,
                           label->is_bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
    cairo.set_font_size(context, label->size);
    cairo.text_extents(context, item->text, &extents);
    cairo.translate(context, label->x, label->y);
    cairo.rotate(context, label->is_upward ? -M_PI / 2 : 0);
    /* A wider font may stand in for Helvetica. It is narrowed to the room that the layout gave. */
    double room = wly_text_width(item->text, label->size, label->is_bold);
    if (room > 0 && extents.x_advance > room * 1.03) {
        cairo.scale(context, room / extents.x_advance, 1);
    }
    cairo.move_to(context, -extents.x_advance * label->anchor / 2, WLY_BASELINE * label->size);
    cairo.show_text(context, item->text);
}

/* Hinting would change the widths of text with the scale. */
static void set_plain_fonts(cairo_t *context)
{
    cairo_font_options_t *options = cairo.font_options_create();
    cairo.font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo.font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo.font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
    cairo.set_font_options(context, options);
    cairo.font_options_destroy(options);
}

static cairo_status_t draw_picture(cairo_surface_t *surface, const struct wly_picture *picture,
                                   double scale, bool is_dark)
{
    cairo_t *context = cairo.create(surface);
    set_plain_fonts(context);
    cairo.scale(context, scale, scale);
    cairo.set_line_join(context, CAIRO_LINE_JOIN_ROUND);
    set_ink(context, WLY_INK_PAPER, is_dark);
    cairo.paint(context);
    for (size_t i = 0; i < picture->items.count; i++) {
        const struct wly_item *item = &picture->items.items[i];
        cairo.save(context);
        cairo.new_path(context);
        if (item->is_text) {
            draw_text(context, item, is_dark);
        } else {
            draw_path(context, picture, item, is_dark);
        }
        cairo.restore(context);
    }
    cairo_status_t status = cairo.status(context);
    cairo.destroy(context);
    return status;
}

/* The output keeps its first failure, and reports it at the commit. */
static cairo_status_t write_bytes(void *file, const unsigned char *bytes, unsigned count)
{
    fwrite(bytes, 1, count, file);
    return CAIRO_STATUS_SUCCESS;
}

int wly_write_with_cairo(FILE *file, const struct wly_picture *picture, enum wly_theme theme,
                         bool is_pdf, struct whylate_error *error)
{
    if (wly_need_cairo(error) < 0) {
        return -1;
    }
    double scale = is_pdf ? POINTS_PER_PIXEL : PNG_SCALE;
    double width = picture->width * scale;
    double height = picture->height * scale;
    cairo_surface_t *surface =
        is_pdf ? cairo.pdf_surface_create_for_stream(write_bytes, file, width, height)
               : cairo.image_surface_create(CAIRO_FORMAT_RGB24, (int)width, (int)height);
    cairo_status_t status = draw_picture(surface, picture, scale, theme == WLY_THEME_DARK);
    if (!status && !is_pdf) {
        status = cairo.surface_write_to_png_stream(surface, write_bytes, file);
    }
    cairo.surface_finish(surface);
    status = status ? status : cairo.surface_status(surface);
    cairo.surface_destroy(surface);
    if (status) {
        return wly_fail(error, "cairo could not draw the figure: %s; write SVG instead",
                        cairo.status_to_string(status));
    }
    return 0;
}

#else

int wly_need_cairo(struct whylate_error *error)
{
    return wly_fail(error, "PNG and PDF need cairo, and this whylate was built without it; install "
                           "its headers (libcairo2-dev on Debian) and build again, or write SVG");
}

int wly_write_with_cairo(FILE *file, const struct wly_picture *picture, enum wly_theme theme,
                         bool is_pdf, struct whylate_error *error)
{
    (void)file;
    (void)picture;
    (void)theme;
    (void)is_pdf;
    return wly_need_cairo(error);
}

#endif
