/* The page of `whylate diff`. */
#ifndef WLY_PRESENT_DRAW_COMPARISON_PAGE_H
#define WLY_PRESENT_DRAW_COMPARISON_PAGE_H

#include "analysis/comparison.h"
#include "present/wording.h"

struct wly_comparison {
    const struct wly_analysis *runs; /* before and after */
    const struct wly_differences *differences;
    const struct wly_root_differences *roots;
    const char *finding;
    const char *const *change_names;
};

int wly_comparison_page_save(const struct wly_comparison *comparison, const char *path,
                             struct whylate_error *error);

#endif
