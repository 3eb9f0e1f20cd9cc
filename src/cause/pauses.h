/* The time that a thread spent in the recorder, which is not the program's to answer for. */
#ifndef WLY_CAUSE_PAUSES_H
#define WLY_CAUSE_PAUSES_H

#include <stdint.h>

#include "base/memory.h"

/* Time without a CPU stays `preempted` or `throttled`, so these may sum to less than the span. */
struct wly_pause_parts {
    uint64_t running_ns, blocked_ns, unknown_ns;
};

struct wly_thread_pause {
    uint64_t since_ns, until_ns;
    struct wly_pause_parts parts;
};

struct wly_thread_pauses {
    WLY_ARRAY(struct wly_thread_pause) all; /* in order, and apart */
};

/* One that does not follow the last has been stored twice, and is left out. */
void wly_thread_pauses_add(struct wly_thread_pauses *pauses, struct wly_thread_pause pause);
void wly_thread_pauses_forget(struct wly_thread_pauses *pauses, uint64_t before_ns);

struct wly_pause_parts wly_thread_pauses_between(const struct wly_thread_pauses *pauses,
                                                 uint64_t start_ns, uint64_t end_ns);

#endif
