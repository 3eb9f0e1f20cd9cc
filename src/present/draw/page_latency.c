/* The latency figure in the page, with what page.js needs to point at its dots and to zoom. */
#include <inttypes.h>

#include "present/draw/page.h"

#define HEIGHT_STEPS 10000
#define MAX_ID_BYTES 700000 /* of all dots; past this, a dot has only its times */

static void lay_out(struct wly_picture *picture, const struct whylate_figures *figures,
                    const void *subject)
{
    (void)subject;
    wly_lay_out_latency(picture, figures);
}

/* A line of: start in ns, height, whether late, the place among held journeys or nothing, the
 * total, and the id. */
static void write_dots(const struct wly_page *page)
{
    const struct whylate_figures *figures = page->figures;
    const struct whylate_summary *summary = page->analysis->summary;
    struct wly_axis height = wly_latency_axis(figures, 0, HEIGHT_STEPS);
    long id_bytes = 0;
    fprintf(page->file, "<div id=\"dots\" hidden data-counted=\"%s\" data-stretch=\"%s\">",
            wly_durations_shown_as(),
            figures->dots.is_thinned ? wly_duration((uint64_t)1 << figures->dots.shift).text : "");
    for (size_t i = 0; i < figures->dots.all.count; i++) {
        const struct wly_dot *dot = &figures->dots.all.items[i];
        size_t place = wly_held_place(
            &figures->held,
            &(struct whylate_journey){.id = dot->id, .start_ns = dot->start_ns, .kind = dot->kind});
        fprintf(page->file, "%" PRIu64 "\t%.0f\t%d\t%.*zu\t%s\t",
                wly_since_origin(figures, dot->start_ns), wly_axis_at(&height, (double)dot->span),
                wly_dot_is_late(summary, dot), place != SIZE_MAX, place == SIZE_MAX ? 0 : place,
                wly_span_words(summary, dot->span).text);
        char buffer[WHYLATE_ID_TEXT_BYTES];
        long before = ftell(page->file);
        wly_page_text(page, "", "\n", "%s",
                      id_bytes < MAX_ID_BYTES
                          ? whylate_reader_id_text(page->analysis->reader, dot->id, buffer)
                          : "");
        id_bytes += ftell(page->file) - before;
    }
    fputs("</div>\n", page->file);
}

void wly_page_latency(const struct wly_page *page)
{
    wly_page_figure(page, lay_out, NULL);
    fputs(
        "<div class=\"controls\" hidden><button id=\"zoom-in\">Zoom in</button>"
        "<button id=\"zoom-out\">Zoom out</button><button id=\"earlier\">Earlier</button>"
        "<button id=\"later\">Later</button><span class=\"muted\">Drag across the figure to zoom. "
        "A click on a dot opens its message.</span></div>"
        "<p id=\"window\" class=\"muted\" role=\"status\"></p><p id=\"picked\" "
        "role=\"status\"></p>\n",
        page->file);
    write_dots(page);
}
