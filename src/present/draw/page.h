/* Writing the report's HTML, in which names stay text and the size has a bound. */
#ifndef WLY_PRESENT_DRAW_PAGE_H
#define WLY_PRESENT_DRAW_PAGE_H

#include "present/draw/figures.h"

struct wly_page {
    FILE *file; /* in memory */
    const struct whylate_figures *figures;
    const struct wly_analysis *analysis;
    enum wly_theme theme;
};

/* Everything up to the body's first element. */
void wly_page_head(const struct wly_page *page, const char *title);

/* Writes `before` as markup, the rest as text, and `after` as markup. */
void wly_page_text(const struct wly_page *page, const char *before, const char *after,
                   const char *format, ...) __attribute__((format(printf, 4, 5)));

/* The same for a sentence of explain/wording.h, which it frees. NULL writes nothing. */
void wly_page_sentence(const struct wly_page *page, const char *before, const char *after,
                       char *sentence);

/* Whether things of which there may be many can still be added. */
bool wly_page_has_room(const struct wly_page *page);

struct wly_picture wly_page_picture(void);

/* Writes the picture if it fits, and otherwise says that it did not. Frees it. */
void wly_page_figure(const struct wly_page *page, struct wly_picture *picture);

/* What was lost, what is in doubt, and what reading went past. */
void wly_page_doubt(const struct wly_page *page);

#endif
