/* Allocation and growable arrays for the reading side.
 *
 * These end the process with a message when the heap is exhausted, so sizes that come from an input
 * must be checked against a limit first. The probe library does not use them.
 */
#ifndef WLY_BASE_MEMORY_H
#define WLY_BASE_MEMORY_H

#include <stddef.h>
#include <stdlib.h>

#define WLY_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define WLY_MIN(a, b) ((a) < (b) ? (a) : (b))
#define WLY_MAX(a, b) ((a) > (b) ? (a) : (b))
#define WLY_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* For the few paths that every record takes. */
#define WLY_ALWAYS_INLINE __attribute__((always_inline)) static inline
#define WLY_RARELY(condition) __builtin_expect(!!(condition), 0)

void *wly_allocate(size_t count, size_t item_bytes) __attribute__((returns_nonnull)); /* zeroed */
void *wly_resize(void *memory, size_t count, size_t item_bytes) __attribute__((returns_nonnull));
void *wly_copy(const void *memory, size_t bytes) __attribute__((returns_nonnull));
char *wly_copy_text(const char *text) __attribute__((returns_nonnull)); /* NULL gives "" */
char *wly_format_text(const char *format, ...)
    __attribute__((format(printf, 1, 2), returns_nonnull));

/* All zero is an empty array. Free `items` when done. Arguments are evaluated more than once. */
#define WLY_ARRAY(type)          \
    struct {                     \
        __typeof__(type) *items; \
        size_t count, capacity;  \
    }

void *wly_grow(void *items, size_t *capacity, size_t needed, size_t item_bytes)
    __attribute__((returns_nonnull));

/* Room for `needed` items in all. New room is zeroed. */
#define WLY_RESERVE(array, needed)                                                        \
    (WLY_RARELY((needed) > (array)->capacity)                                             \
         ? (void)((array)->items = wly_grow((array)->items, &(array)->capacity, (needed), \
                                            sizeof(__typeof__(*(array)->items))))         \
         : (void)0)

/* A pointer to a new last item. It is zeroed unless the array has been longer before. */
#define WLY_APPEND(array) \
    (WLY_RESERVE(array, (array)->count + 1), &(array)->items[(array)->count++])

/* A pointer to item `index`, after lengthening the array to hold it if need be. */
#define WLY_AT(array, index)                                                                       \
    ((size_t)(index) >= (array)->count                                                             \
         ? (WLY_RESERVE(array, (size_t)(index) + 1), (void)((array)->count = (size_t)(index) + 1)) \
         : (void)0,                                                                                \
     &(array)->items[index])

#endif
