#include "format/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <whylate/detail/write.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#define NEAR_NS (50 * WLY_NS_PER_MS)

void wly_sleep_ns(uint64_t ns)
{
    struct timespec pause = {(time_t)(ns / WLY_NS_PER_SECOND), (long)(ns % WLY_NS_PER_SECOND)};
    nanosleep(&pause, NULL);
}

int64_t wly_time_namespace_offset_ns(void)
{
    char text[128] = ""; /* "monotonic -1 500000000" is half a second behind */
    int file = open("/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        (void)!read(file, text, sizeof text - 1);
        close(file);
    }
    char *at = text + strcspn(text, " ");
    int64_t seconds = strtoll(at, &at, 10);
    return seconds * (int64_t)WLY_NS_PER_SECOND + strtoll(at, NULL, 10);
}

/* The tightest of a few tries, since any one may be interrupted or meet cold caches. */
struct wly_clock_pair wly_clock_pair_now(void)
{
    struct wly_clock_pair best = {0};
    uint64_t best_width = UINT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t before = whylate_counter_read();
        uint64_t ns = wly_now_ns();
        uint64_t width = whylate_counter_read() - before;
        if (width <= best_width) {
            best_width = width;
            best = (struct wly_clock_pair){before + width / 2, ns};
        }
    }
    return best;
}

#if defined(__x86_64__)

/* The kernel takes the TSC off this list when it finds it unsteady or unequal across CPUs. */
static bool kernel_offers_tsc(void)
{
    char sources[256] = " ";
    int file = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                    O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    ssize_t length = read(file, sources + 1, sizeof sources - 2);
    close(file);
    return length > 0 && (strstr(sources, " tsc ") || strstr(sources, " tsc\n"));
}

bool wly_counter_is_trusted(void)
{
    const unsigned power_management_leaf = 0x80000007;
    const unsigned invariant_tsc = 1U << 8;
    const unsigned features_leaf = 0x80000001;
    const unsigned rdtscp = 1U << 27;
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    int access = PR_TSC_ENABLE;
    prctl(PR_GET_TSC, &access);
    return access == PR_TSC_ENABLE && __get_cpuid(power_management_leaf, &eax, &ebx, &ecx, &edx) &&
           (edx & invariant_tsc) && __get_cpuid(features_leaf, &eax, &ebx, &ecx, &edx) &&
           (edx & rdtscp) && kernel_offers_tsc();
}

uint64_t wly_counter_calibration_ticks(void)
{
    return UINT64_C(1) << 29;
}

#else

/* The architecture requires one steady counter for all CPUs. */
bool wly_counter_is_trusted(void)
{
    return true;
}

uint64_t wly_counter_calibration_ticks(void)
{
    uint64_t hertz;
    __asm__("mrs %0, cntfrq_el0" : "=r"(hertz));
    return hertz / 4;
}

#endif

/* The number of pairs at or before `ticks`. */
static size_t pairs_up_to(const struct wly_clock_map *map, uint64_t ticks)
{
    size_t low = 0;
    size_t high = map->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (map->pairs[middle].ticks <= ticks) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Every other pair of the older half goes, so the map stays dense where it is used. */
static void make_room(struct wly_clock_map *map)
{
    if (map->count < WLY_CLOCK_MAP_PAIRS) {
        return;
    }
    size_t kept = 0;
    for (size_t i = 0; i < map->count; i += i < map->count / 2 ? 2 : 1) {
        map->pairs[kept++] = map->pairs[i];
    }
    map->count = kept;
}

void wly_clock_map_add_past(struct wly_clock_map *map, struct wly_clock_pair pair)
{
    make_room(map);
    size_t at = pairs_up_to(map, pair.ticks);
    if ((at > 0 && pair.ns < map->pairs[at - 1].ns + NEAR_NS) ||
        (at < map->count && pair.ns + (at ? NEAR_NS : 1) > map->pairs[at].ns)) {
        return;
    }
    memmove(&map->pairs[at + 1], &map->pairs[at], (map->count++ - at) * sizeof pair);
    map->pairs[at] = pair;
    map->span_ticks = 0;
}

void wly_clock_map_sample(struct wly_clock_map *map)
{
    struct wly_clock_pair pair = map->sample();
    if (map->count && pair.ticks < map->pairs[map->count - 1].ticks) {
        map->steps++;
        map->count = map->span_ticks = 0;
    }
    if (!map->count || pair.ticks > map->pairs[map->count - 1].ticks) {
        make_room(map);
        map->pairs[map->count++] = pair;
    }
}

static uint64_t rate_between(struct wly_clock_pair a, struct wly_clock_pair b)
{
    return b.ticks > a.ticks
               ? (uint64_t)(((unsigned __int128)(b.ns - a.ns) << 32) / (b.ticks - a.ticks))
               : 0;
}

uint64_t wly_clock_map_convert_slow(struct wly_clock_map *map, uint64_t ticks)
{
    if (!map->count || ticks >= map->pairs[map->count - 1].ticks) {
        wly_clock_map_sample(map);
    }
    size_t at = pairs_up_to(map, ticks);
    if (at > 0 && at < map->count) {
        map->from = map->pairs[at - 1];
        map->span_ticks = map->pairs[at].ticks - map->from.ticks;
        map->rate = rate_between(map->from, map->pairs[at]);
        return map->from.ns +
               (uint64_t)((unsigned __int128)(ticks - map->from.ticks) * map->rate >> 32);
    }
    /* Outside the pairs: go on from the nearest at the mean rate. */
    struct wly_clock_pair nearest = map->pairs[at ? map->count - 1 : 0];
    __int128 rate = rate_between(map->pairs[0], map->pairs[map->count - 1]) & INT64_MAX;
    __int128 ns = nearest.ns + (int64_t)(ticks - nearest.ticks) * rate / ((__int128)1 << 32);
    return ns < 0 ? 0 : (uint64_t)ns;
}
