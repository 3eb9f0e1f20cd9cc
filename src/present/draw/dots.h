/* The complete messages that the latency figure draws one by one, and that the page can point at.
 */
#ifndef WLY_PRESENT_DRAW_DOTS_H
#define WLY_PRESENT_DRAW_DOTS_H

#include <whylate/explain.h>

#include "base/memory.h"

/* Of more messages than this, only the worst of each stretch of time keeps its dot. */
#define WLY_MAX_DOTS 10000

struct wly_dot {
    uint64_t start_ns, span, id;
    uint32_t kind;
};

/* All zero is empty. */
struct wly_dots {
    WLY_ARRAY(struct wly_dot) all;
    bool is_thinned;
    unsigned shift; /* then a stretch is 2^shift ns */
};

void wly_dots_add(struct wly_dots *dots, const struct whylate_summary *summary, struct wly_dot dot);

/* Leaves at most WLY_MAX_DOTS, in order of time. */
void wly_dots_finish(struct wly_dots *dots, const struct whylate_summary *summary);

/* By the threshold of its own kind. */
bool wly_dot_is_late(const struct whylate_summary *summary, const struct wly_dot *dot);

#endif
