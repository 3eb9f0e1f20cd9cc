/* Copying a picture out: as SVG, alone or within the page, and through cairo as PNG or PDF. */
#ifndef WLY_PRESENT_DRAW_WRITERS_H
#define WLY_PRESENT_DRAW_WRITERS_H

#include <stdio.h>

#include <whylate/error.h>

#include "present/draw/picture.h"

enum wly_theme {
    WLY_THEME_LIGHT,
    WLY_THEME_DARK,
    WLY_THEME_AUTO /* follows the viewer where the format can, and is otherwise light */
};

/* Within a page, the rules of wly_write_dark_rules() are left to the page. */
void wly_write_svg(FILE *file, const struct wly_picture *picture, enum wly_theme theme,
                   bool is_in_page);

/* The style rules that turn figures of the automatic theme dark. */
void wly_write_dark_rules(FILE *file);

/* Fails, saying what to install, unless PNG and PDF can be written. */
int wly_need_cairo(struct whylate_error *error);

int wly_write_with_cairo(FILE *file, const struct wly_picture *picture, enum wly_theme theme,
                         bool is_pdf, struct whylate_error *error);

#endif
