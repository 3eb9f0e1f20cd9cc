/* Durations, sizes and counts as people write and read them. */
#ifndef WLY_BASE_UNITS_H
#define WLY_BASE_UNITS_H

#include <stdbool.h>
#include <stdint.h>

/* Returned by value, so that it can be used in place: printf("%s", wly_duration(ns).text). */
struct wly_words {
    char text[32];
};

struct wly_words wly_duration(uint64_t ns);          /* "41.7 ms" */
struct wly_words wly_time(uint64_t ns, uint64_t ps); /* from `ps` unless that is 0: "250 ps" */
struct wly_words wly_size(uint64_t bytes);           /* "8 MiB" */
struct wly_words wly_count(uint64_t count);          /* "120,000" */

/* From now on a nanosecond stands for one of these, such as "ticks", whose length is not known. It
 * holds for the whole process, so only a command may call it. */
void wly_show_durations_as(const char *counted);
const char *wly_durations_shown_as(void); /* "" for real times */

/* "" for one, otherwise "s". */
static inline const char *wly_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* "250us", "1.5 ms", "2s", "10min", "1h". A unit is required, except after 0. */
bool wly_parse_duration(const char *text, uint64_t *ns);

/* Also in picoseconds, or 0 if those are too many. */
bool wly_parse_time(const char *text, uint64_t *ns, uint64_t *ps);

/* Decimal, or hexadecimal after 0x. */
bool wly_parse_u64(const char *text, uint64_t *value);

#endif
