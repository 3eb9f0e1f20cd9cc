#include "cause/pauses.h"

#include <string.h>

void wly_thread_pauses_add(struct wly_thread_pauses *pauses, struct wly_thread_pause pause)
{
    size_t count = pauses->all.count;
    if (pause.since_ns < pause.until_ns &&
        (!count || pause.since_ns >= pauses->all.items[count - 1].until_ns)) {
        *WLY_APPEND(&pauses->all) = pause;
    }
}

static size_t first_ending_after(const struct wly_thread_pauses *pauses, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = pauses->all.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (pauses->all.items[middle].until_ns > time_ns) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

void wly_thread_pauses_forget(struct wly_thread_pauses *pauses, uint64_t before_ns)
{
    size_t old = first_ending_after(pauses, before_ns);
    if (old) {
        pauses->all.count -= old;
        memmove(pauses->all.items, pauses->all.items + old,
                pauses->all.count * sizeof *pauses->all.items);
    }
}

struct wly_pause_parts wly_thread_pauses_between(const struct wly_thread_pauses *pauses,
                                                 uint64_t start_ns, uint64_t end_ns)
{
    struct wly_pause_parts sum = {0};
    for (size_t i = first_ending_after(pauses, start_ns);
         i < pauses->all.count && pauses->all.items[i].since_ns < end_ns; i++) {
        const struct wly_thread_pause *pause = &pauses->all.items[i];
        /* Of one that began earlier, each part counts in proportion. */
        unsigned __int128 inside_ns =
            WLY_MIN(pause->until_ns, end_ns) - WLY_MAX(pause->since_ns, start_ns);
        uint64_t span_ns = pause->until_ns - pause->since_ns;
        sum.running_ns += (uint64_t)(pause->parts.running_ns * inside_ns / span_ns);
        sum.blocked_ns += (uint64_t)(pause->parts.blocked_ns * inside_ns / span_ns);
        sum.unknown_ns += (uint64_t)(pause->parts.unknown_ns * inside_ns / span_ns);
    }
    return sum;
}
