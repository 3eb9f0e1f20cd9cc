#include "cause/uncounted.h"

#include <string.h>

#define MAX_TIMES 4096U

/* They stay apart and in order. When they are too many, the older half become one, so an old hop's
 * count may be unknown, but is never wrong. */
void wly_uncounted_add(struct wly_uncounted *uncounted, uint64_t since_ns, uint64_t until_ns)
{
    struct wly_uncounted_time *times = uncounted->times.items;
    size_t *count = &uncounted->times.count;
    for (; *count && times[*count - 1].until_ns >= since_ns; --*count) {
        since_ns = WLY_MIN(since_ns, times[*count - 1].since_ns);
        until_ns = WLY_MAX(until_ns, times[*count - 1].until_ns);
    }
    if (*count == MAX_TIMES) {
        times[MAX_TIMES / 2].since_ns = times->since_ns;
        *count = MAX_TIMES / 2;
        memmove(times, times + *count, *count * sizeof *times);
    }
    *WLY_APPEND(&uncounted->times) = (struct wly_uncounted_time){since_ns, until_ns};
}

bool wly_uncounted_touches(const struct wly_uncounted *uncounted, uint64_t since_ns,
                           uint64_t until_ns)
{
    size_t at = uncounted->times.count;
    while (at && uncounted->times.items[at - 1].since_ns > until_ns) {
        at--;
    }
    return at && uncounted->times.items[at - 1].until_ns >= since_ns;
}
