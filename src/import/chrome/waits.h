/* The causes of a flow's hops: what the receiving thread did while the flow waited for it. */
#ifndef WLY_IMPORT_CHROME_WAITS_H
#define WLY_IMPORT_CHROME_WAITS_H

#include "import/chrome/trace.h"

/* A thread's outermost slices. All zero is a thread that has had none. */
struct wly_chrome_work {
    uint64_t busy_ns, idle_since_ns; /* the sum of those that are over, and the end of the last */
    uint64_t begin_ns, end_ns;       /* of the newest */
    bool is_busy;                    /* the newest is not in `busy_ns` yet */
};

/* What is known of the hops that are under way, by the `order` of their ends. */
struct wly_chrome_waits {
    struct wly_chrome_trace *trace;
    struct wly_map facts;
};

/* These are called in time order, with the work of the point's stream. */
void wly_chrome_begin_work(struct wly_chrome_work *work, const struct wly_chrome_point *slice);
void wly_chrome_begin_wait(struct wly_chrome_waits *waits, struct wly_chrome_work *work,
                           const struct wly_chrome_point *wait);
void wly_chrome_note_launch(struct wly_chrome_waits *waits, const struct wly_chrome_point *start,
                            uint64_t returns_ns);

/* Adds the causes of the hop that a flow's point ends, if it ends one. */
void wly_chrome_end_wait(struct wly_chrome_waits *waits, struct wly_chrome_work *work,
                         const struct wly_chrome_point *point);

#endif
