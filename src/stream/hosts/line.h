/* One clock's time as a straight line over another's. */
#ifndef WLY_STREAM_HOSTS_LINE_H
#define WLY_STREAM_HOSTS_LINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Two clocks are assumed to differ in rate by no more than this, the most that NTP corrects. */
#define WLY_MAX_DRIFT 500e-6

/* All zero is the same clock. */
struct wly_line {
    __int128 origin_ns, offset_ns;
    double drift;
};

static inline __int128 wly_line_at(const struct wly_line *line, __int128 time_ns)
{
    return time_ns + line->offset_ns + (int64_t)(line->drift * (double)(time_ns - line->origin_ns));
}

struct wly_line wly_line_through(__int128 from_a, __int128 to_a, __int128 from_b, __int128 to_b);

/* What one message says: at `time_ns` of its own, a clock must be moved by at least `offset_ns` if
 * it received the message, and by at most that if it sent it. */
struct wly_limit {
    __int128 offset_ns;
    uint64_t time_ns;
    bool is_upper;
};

enum wly_fit {
    WLY_FIT_ONE_WAY, /* or no way: there are not limits of both kinds */
    WLY_FIT_CONTRADICTED,
    WLY_FIT_BOUNDED
};

/* The offsets, at the first and the last time, of all lines that keep within the limits. */
struct wly_band {
    __int128 least_ns[2], most_ns[2];
    bool must_drift;
};

enum wly_fit wly_line_fit(const struct wly_limit *limits, size_t count, const uint64_t span_ns[2],
                          struct wly_band *band);

/* The greater of the shares of the lower and of the upper limits that `line` breaks. */
double wly_line_breaches(const struct wly_line *line, const struct wly_limit *limits, size_t count);

#endif
