/* Writing the report's HTML, in which names stay text and the size has a bound. */
#ifndef WLY_PRESENT_DRAW_PAGE_H
#define WLY_PRESENT_DRAW_PAGE_H

#include "present/draw/figures.h"

struct wly_page {
    FILE *file;                            /* in memory */
    const struct whylate_figures *figures; /* NULL in the page of a comparison */
    const struct wly_analysis *analysis;
    enum wly_theme theme;
};

/* Everything up to the body's first element. */
void wly_page_head(const struct wly_page *page, const char *title);

/* Writes `before` as markup, the rest as text, and `after` as markup. */
void wly_page_text(const struct wly_page *page, const char *before, const char *after,
                   const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Writes lines as one paragraph's text. An indented one is an item of a list, and keeps its line.
 */
void wly_page_lines(const struct wly_page *page, const char *text, size_t bytes);

/* A sentence of present/wording.h between two pieces of markup. It frees it. NULL writes nothing.
 */
void wly_page_sentence(const struct wly_page *page, const char *before, const char *after,
                       char *sentence);

/* Whether things of which there may be many can still be added. */
bool wly_page_has_room(const struct wly_page *page);

/* `subject` is the caller's. */
typedef void wly_layout(struct wly_picture *picture, const struct whylate_figures *figures,
                        const void *subject);

/* Writes the figure once for wide screens and once for narrow ones, or says that it did not fit. */
void wly_page_figure(const struct wly_page *page, wly_layout *lay_out, const void *subject);

/* The script, and the page's end. */
void wly_page_end(const struct wly_page *page);

/* Takes over `text`. */
int wly_page_save(char *text, const char *path, struct whylate_error *error);

/* page_doubt.c: the table of doubts, with what was lost and what reading went past. */
void wly_page_doubt(const struct wly_page *page);

/* page_journeys.c: sections, and the sentences of a journey with links to those that it blames. */
void wly_page_incidents(const struct wly_page *page);
void wly_page_worst(const struct wly_page *page);
void wly_page_verdict(const struct wly_page *page, const char *before,
                      const struct whylate_journey *journey);

/* Its hops that matter and its chain, as the terminal shows them. */
void wly_page_picture(const struct wly_page *page, const struct whylate_journey *journey);

/* Writes a link to a held journey, or else one that has the script give its command. */
void wly_page_link(const struct wly_page *page, uint64_t id, const struct whylate_journey *held);

/* page_latency.c: the figure, the controls of its zoom, and the dots that the script points at. */
void wly_page_latency(const struct wly_page *page);

#endif
