/* Sorting what is in order already but for its seams: the records of a few CPUs or threads, one
 * poll after another. qsort() would be a tenth of the collector's work. */
#ifndef WLY_COLLECT_RUNS_H
#define WLY_COLLECT_RUNS_H

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

/* Where merging has moved each item this often, the runs are too many. */
#define WLY_MOST_MOVES_PER_ITEM 16U

/* Merges each run into all before it, from the back, so that only their overlap moves. It is inline
 * so that `compare` is. */
static inline __attribute__((always_inline)) void
wly_sort_runs(void *items, size_t count, size_t bytes, int (*compare)(const void *, const void *))
{
    char *const first = items;
    char *const last = count ? first + count * bytes : first;
    WLY_ARRAY(char) run = {0};
    size_t moves = 0;
    for (char *start = first, *end; start < last; start = end) {
        for (end = start + bytes; end < last && compare(end - bytes, end) <= 0;) {
            end += bytes;
        }
        if (start == first || compare(start - bytes, start) <= 0) {
            continue;
        }
        if (moves > WLY_MOST_MOVES_PER_ITEM * count) {
            qsort(items, count, bytes, compare);
            break;
        }
        size_t left = (size_t)(end - start);
        WLY_RESERVE(&run, left);
        memcpy(run.items, start, left);
        for (char *to = end; left; moves++) {
            bool takes_earlier =
                start > first && compare(start - bytes, run.items + left - bytes) > 0;
            start -= takes_earlier ? bytes : 0;
            left -= takes_earlier ? 0 : bytes;
            to -= bytes;
            memcpy(to, takes_earlier ? start : run.items + left, bytes);
        }
    }
    free(run.items);
}

#endif
