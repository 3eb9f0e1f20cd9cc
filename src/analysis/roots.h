/* The roots that episodes share, ranked. */
#ifndef WLY_ANALYSIS_ROOTS_H
#define WLY_ANALYSIS_ROOTS_H

#include "analysis/incidents.h"
#include "cause/step.h"

struct wly_root_list {
    struct whylate_root *items;
    size_t count, capacity;
};

/* All zero to begin with. */
struct wly_roots {
    struct wly_step_store store; /* for episodes that kept no journey */
    struct wly_root_list ranked, by_stack;
};

/* From answered episodes that have been grouped by root, by the lateness that they caused. */
void wly_roots_rank(struct wly_roots *roots, const struct wly_incidents *incidents,
                    const struct whylate_reader *reader);

/* By role, function, call and activity, which also hold from one run to another. */
int wly_compare_places(const struct whylate_step *a, const struct whylate_step *b);

void wly_roots_free(struct wly_roots *roots);

#endif
