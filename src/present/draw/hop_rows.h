/* Figures with a row for each hop: which hops get one, and their names. */
#ifndef WLY_PRESENT_DRAW_HOP_ROWS_H
#define WLY_PRESENT_DRAW_HOP_ROWS_H

#include <whylate/explain.h>

#include "present/draw/picture.h"

/* At most `limit` of the hops that complete journeys took, in path order: those that weigh most in
 * the tail and in the whole. The caller frees `items`. */
struct wly_hop_choice {
    const struct whylate_hop_summary **items;
    size_t count, left_out;
};
struct wly_hop_choice wly_choose_hops(const struct whylate_summary *summary, size_t limit);

/* "a → b", with "(2)" for the pair's second time. The caller frees it. */
char *wly_hop_name(const struct whylate_hop_summary *hop);

/* The column of names at the left. Fit every name to it before drawing any: if one is too long,
 * rows grow, and it takes two lines. In a narrow picture it has no width, and each name stands
 * WLY_NAME_ABOVE above its bar. */
#define WLY_NAME_ABOVE 15
struct wly_name_column {
    double width, max_width, row_height;
    bool is_above;
};
struct wly_name_column wly_name_column(const struct wly_picture *picture);
void wly_fit_name(struct wly_name_column *column, const char *name, bool is_bold);

/* About how many characters of a name fit on one line. */
size_t wly_name_room(const struct wly_picture *picture);

/* Of the bar in a row that begins at `top`. */
double wly_bar_y(const struct wly_name_column *column, double top);

/* `y` is its bar's. */
void wly_draw_name(struct wly_picture *picture, const struct wly_name_column *column,
                   const char *name, double y, bool is_bold);

#endif
