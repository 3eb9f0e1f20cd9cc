#include "journey/gaps.h"

static size_t first_that_reaches(const struct wly_gaps *gaps, uint64_t time_ns)
{
    size_t low = 0;
    size_t high = gaps->all.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (gaps->all.items[middle].until_ns >= time_ns) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

bool wly_gaps_touch(const struct wly_gaps *gaps, uint64_t since_ns, uint64_t until_ns)
{
    size_t at = first_that_reaches(gaps, since_ns);
    return at < gaps->all.count && gaps->all.items[at].since_ns <= until_ns;
}

bool wly_gaps_add(struct wly_gaps *gaps, struct wly_gap gap)
{
    WLY_RESERVE(&gaps->all, gaps->all.count + 1);
    struct wly_gap *all = gaps->all.items;
    size_t first = first_that_reaches(gaps, gap.since_ns);
    size_t end = first;
    for (; end < gaps->all.count && all[end].since_ns <= gap.until_ns; end++) {
        if (all[end].since_ns <= gap.since_ns && all[end].until_ns >= gap.until_ns) {
            return false;
        }
        gap.since_ns = WLY_MIN(gap.since_ns, all[end].since_ns);
        gap.until_ns = WLY_MAX(gap.until_ns, all[end].until_ns);
    }
    memmove(&all[first + 1], &all[end], (gaps->all.count - end) * sizeof gap);
    all[first] = gap;
    gaps->all.count += first + 1 - end;
    return true;
}
