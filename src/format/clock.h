/* The host's clocks, and the conversion from counter ticks to CLOCK_MONOTONIC. */
#ifndef WLY_FORMAT_CLOCK_H
#define WLY_FORMAT_CLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "format/exact_clock.h"

#define WLY_NS_PER_MS UINT64_C(1000000)

static inline uint64_t wly_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * WLY_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t wly_now_ns(void)
{
    return wly_clock_ns(CLOCK_MONOTONIC);
}

void wly_sleep_ns(uint64_t ns);

/* How far this process's CLOCK_MONOTONIC is ahead of the kernel's own, in a time namespace. */
int64_t wly_time_namespace_offset_ns(void);

/* Readings of both clocks at one instant. */
struct wly_clock_pair {
    uint64_t ticks, ns;
};

struct wly_clock_pair wly_clock_pair_now(void);

/* Whether the counter runs at one rate, agrees across CPUs, and may be read by this process. */
bool wly_counter_is_trusted(void);

/* A quarter of a second in ticks, within a factor of two. */
uint64_t wly_counter_calibration_ticks(void);

/* The line through a series of pairs. Interpolating between them, rather than using one rate,
 * follows the slewing of CLOCK_MONOTONIC. */
#define WLY_CLOCK_MAP_PAIRS 65536U
struct wly_clock_map {
    struct wly_clock_pair (*sample)(void); /* gives a new pair when ticks pass the last one */
    /* The segment used last: ns = from.ns + ((ticks - from.ticks) * rate >> 32). */
    struct wly_clock_pair from;
    uint64_t span_ticks, rate;
    uint64_t steps; /* times that the counter was found to have gone back */
    size_t count;
    struct wly_clock_pair pairs[WLY_CLOCK_MAP_PAIRS];
};

/* Adds a pair taken earlier, unless the map has one near it. */
void wly_clock_map_add_past(struct wly_clock_map *map, struct wly_clock_pair pair);

/* Adds a pair taken now. */
void wly_clock_map_sample(struct wly_clock_map *map);

uint64_t wly_clock_map_convert_slow(struct wly_clock_map *map, uint64_t ticks);

static inline uint64_t wly_clock_map_convert(struct wly_clock_map *map, uint64_t ticks)
{
    uint64_t since = ticks - map->from.ticks;
    if (__builtin_expect(since >= map->span_ticks, 0)) {
        return wly_clock_map_convert_slow(map, ticks);
    }
    return map->from.ns + (uint64_t)((unsigned __int128)since * map->rate >> 32);
}

#endif
