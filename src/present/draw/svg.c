/* Pictures as SVG. Text stays text, and nothing has an id, so that figures can share a page. */
#include <math.h>

#include "present/draw/letters.h"
#include "present/draw/writers.h"

struct writer {
    FILE *file;
    enum wly_theme theme;
    bool is_in_page;
};

static long hundredths(double value)
{
    return lround(value * 100);
}

/* Not with %f, whose decimal point follows the locale of the program that we are part of. */
static void write_number(FILE *file, const char *before, double value)
{
    long whole = labs(hundredths(value)) / 100;
    long fraction = labs(hundredths(value)) % 100;
    fprintf(file, "%s%s%ld", before, hundredths(value) < 0 ? "-" : "", whole);
    if (fraction % 10) {
        fprintf(file, ".%02ld", fraction);
    } else if (fraction) {
        fprintf(file, ".%ld", fraction / 10);
    }
}

static void write_attribute(FILE *file, const char *name, double value)
{
    fprintf(file, " %s=", name);
    write_number(file, "\"", value);
    fputc('"', file);
}

static void write_inks(const struct writer *writer, enum wly_ink fill, enum wly_ink stroke)
{
    bool is_dark = writer->theme == WLY_THEME_DARK;
    if (fill) {
        fprintf(writer->file, " fill=\"#%06x\"", wly_ink_rgb(fill, is_dark));
    }
    if (stroke) {
        fprintf(writer->file, " stroke=\"#%06x\"", wly_ink_rgb(stroke, is_dark));
    }
    if (writer->theme == WLY_THEME_AUTO) {
        fprintf(writer->file, " class=\"wf%d ws%d\"", fill, stroke);
    }
}

static void write_part(const struct writer *writer, const struct wly_item *item)
{
    if (writer->is_in_page && item->part) {
        fprintf(writer->file, " data-part=\"%s\"", item->part);
    }
}

static void write_plot(FILE *file, const struct wly_picture *picture)
{
    write_number(file, " data-plot=\"", picture->plot.left);
    write_number(file, " ", picture->plot.top);
    write_number(file, " ", picture->plot.right);
    write_number(file, " ", picture->plot.bottom);
    fprintf(file, " %.0f %.0f\"", picture->left_value, picture->right_value);
}

void wly_write_dark_rules(FILE *file)
{
    fputs("@media screen and (prefers-color-scheme:dark){", file);
    for (int ink = WLY_INK_PAPER; ink < WLY_INK_COUNT; ink++) {
        uint32_t rgb = wly_ink_rgb(ink, true);
        fprintf(file, ".wf%d{fill:#%06x}.ws%d{stroke:#%06x}", ink, rgb, ink, rgb);
    }
    fputs("}", file);
}

static void write_steps(FILE *file, const struct wly_vertex *vertices, size_t count)
{
    struct wly_point last = {0};
    for (const struct wly_vertex *vertex = vertices; vertex < vertices + count; vertex++) {
        bool is_line = vertex->step == WLY_STEP_LINE;
        if (vertex->step == WLY_STEP_CLOSE) {
            fputc('z', file);
        } else if (is_line && hundredths(vertex->at.y) == hundredths(last.y)) {
            write_number(file, "H", vertex->at.x);
        } else if (is_line && hundredths(vertex->at.x) == hundredths(last.x)) {
            write_number(file, "V", vertex->at.y);
        } else {
            write_number(file, is_line ? "L" : "M", vertex->at.x);
            write_number(file, " ", vertex->at.y);
        }
        last = vertex->at;
    }
}

static void write_path(const struct writer *writer, const struct wly_picture *picture,
                       const struct wly_item *item)
{
    FILE *file = writer->file;
    fputs("<path d=\"", file);
    if (item->vertex_count) {
        write_steps(file, picture->vertices.items + item->first_vertex, item->vertex_count);
    }
    fputc('"', file);
    write_inks(writer, item->pen.fill, item->pen.stroke);
    write_part(writer, item);
    if (item->pen.width != 1) {
        write_attribute(file, "stroke-width", item->pen.width);
    }
    fputs(item->pen.is_dashed ? " stroke-dasharray=\"4 3\"" : "", file);
    fputs(item->pen.is_round ? " stroke-linecap=\"round\"" : "", file);
    if (item->text) {
        fputs(" pointer-events=\"all\"><title>", file);
        wly_write_escaped(file, item->text);
        fputs("</title></path>\n", file);
    } else {
        fputs("/>\n", file);
    }
}

static void write_text(const struct writer *writer, const struct wly_item *item)
{
    static const char *const anchors[] = {"", " text-anchor=\"middle\"", " text-anchor=\"end\""};
    FILE *file = writer->file;
    const struct wly_label *label = &item->label;
    fputs("<text", file);
    write_attribute(file, "x", label->x);
    write_attribute(file, "y", label->y + WLY_BASELINE * label->size);
    if (label->size != WLY_TEXT_SIZE) {
        write_attribute(file, "font-size", label->size);
    }
    if (label->is_upward) {
        write_number(file, " transform=\"rotate(-90 ", label->x);
        write_number(file, " ", label->y);
        fputs(")\"", file);
    }
    write_inks(writer, label->ink, WLY_INK_NONE);
    write_part(writer, item);
    fprintf(file, "%s%s>", anchors[label->anchor], label->is_bold ? " font-weight=\"bold\"" : "");
    wly_write_escaped(file, item->text);
    fputs("</text>\n", file);
}

void wly_write_svg(FILE *file, const struct wly_picture *picture, enum wly_theme theme,
                   bool is_in_page)
{
    struct writer writer = {file, theme, is_in_page};
    int width = (int)picture->width;
    int height = (int)picture->height;
    fprintf(file,
            "<svg%s width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" role=\"img\" fill=\"none\" "
            "stroke-linejoin=\"round\" font-size=\"%d\" "
            "font-family=\"Helvetica,Arial,'Liberation Sans',sans-serif\" aria-label=\"",
            is_in_page ? "" : " xmlns=\"http://www.w3.org/2000/svg\"", width, height, width, height,
            WLY_TEXT_SIZE);
    wly_write_escaped(file, picture->title);
    fputc('"', file);
    if (is_in_page && picture->plot.right > 0) {
        write_plot(file, picture);
    }
    fputs(">\n", file);
    if (theme == WLY_THEME_AUTO && !is_in_page) {
        fputs("<style>", file);
        wly_write_dark_rules(file);
        fputs("</style>\n", file);
    }
    fprintf(file, "<rect width=\"%d\" height=\"%d\"", width, height);
    write_inks(&writer, WLY_INK_PAPER, WLY_INK_NONE);
    fputs("/>\n", file);
    for (size_t i = 0; i < picture->items.count; i++) {
        const struct wly_item *item = &picture->items.items[i];
        if (item->is_text) {
            write_text(&writer, item);
        } else if (item->vertex_count || (is_in_page && item->part)) {
            write_path(&writer, picture, item);
        }
    }
    fputs("</svg>\n", file);
}
