/* A binary heap in an array, with the first item on top.
 *
 *     WLY_DEFINE_HEAP(jobs, struct job, comes_first)
 *
 * defines jobs_raise() and jobs_lower(), given
 * `bool comes_first(const void *context, const struct job *a, const struct job *b)`. It is a macro
 * so that the comparison is inlined, since every record of an input goes through it.
 */
#ifndef WLY_BASE_HEAP_H
#define WLY_BASE_HEAP_H

#include <stddef.h>

#define WLY_DEFINE_HEAP(name, type, comes_first)                                                  \
    /* Adds `item` to a heap of `count` items that has room for it. */                            \
    __attribute__((unused)) static inline void name##_raise(                                      \
        const void *context, __typeof__(type) *items, size_t count, type item)                    \
    {                                                                                             \
        size_t at = count;                                                                        \
        for (; at > 0 && comes_first(context, &item, &items[(at - 1) / 2]); at = (at - 1) / 2) {  \
            items[at] = items[(at - 1) / 2];                                                      \
        }                                                                                         \
        items[at] = item;                                                                         \
    }                                                                                             \
                                                                                                  \
    /* Puts `item` in place of the one at `at`, or as far below as it belongs. */                 \
    static inline void name##_lower(const void *context, __typeof__(type) *items, size_t count,   \
                                    size_t at, type item)                                         \
    {                                                                                             \
        for (size_t child = 2 * at + 1; child < count; child = 2 * at + 1) {                      \
            child += child + 1 < count && comes_first(context, &items[child + 1], &items[child]); \
            if (!comes_first(context, &items[child], &item)) {                                    \
                break;                                                                            \
            }                                                                                     \
            items[at] = items[child];                                                             \
            at = child;                                                                           \
        }                                                                                         \
        items[at] = item;                                                                         \
    }

#endif
