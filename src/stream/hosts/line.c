/* Fitting lines between limits.
 *
 * For one drift, the offsets that keep within the limits are an interval. Its upper end is concave
 * in the drift and its lower end convex, so searches in the drift alone find the extremes.
 */
#include "stream/hosts/line.h"

#include <math.h>

#include "base/memory.h"

#define SEARCH_STEPS 64
#define ROUNDING_NS 2

struct point {
    double time, offset;
};

struct points {
    WLY_ARRAY(struct point) lower, upper;
};

/* A function of the drift: these weights on the two ends of the interval, at `time`. */
struct goal {
    double most_weight, least_weight, time;
};

struct wly_line wly_line_through(__int128 from_a, __int128 to_a, __int128 from_b, __int128 to_b)
{
    struct wly_line line = {.origin_ns = from_a, .offset_ns = to_a - from_a};
    if (from_b != from_a) {
        line.drift = (double)(to_b - from_b - line.offset_ns) / (double)(from_b - from_a);
    }
    return line;
}

static double score(const struct points *points, struct goal goal, double drift)
{
    double most = INFINITY;
    double least = -INFINITY;
    for (size_t i = 0; i < points->upper.count; i++) {
        const struct point *point = &points->upper.items[i];
        most = WLY_MIN(most, point->offset + drift * (goal.time - point->time));
    }
    for (size_t i = 0; i < points->lower.count; i++) {
        const struct point *point = &points->lower.items[i];
        least = WLY_MAX(least, point->offset + drift * (goal.time - point->time));
    }
    return goal.most_weight * most + goal.least_weight * least;
}

/* The drift in [low, high] with the highest score. */
static double best_drift(const struct points *points, struct goal goal, double low, double high)
{
    for (int step = 0; step < SEARCH_STEPS; step++) {
        double left = low + (high - low) * 0.45;
        double right = low + (high - low) * 0.55;
        if (score(points, goal, left) < score(points, goal, right)) {
            low = left;
        } else {
            high = right;
        }
    }
    return (low + high) / 2;
}

static const struct goal room = {1, -1, 0};

/* The drift between `inside` and `outside` at which the room runs out. */
static double last_drift(const struct points *points, double inside, double outside)
{
    for (int step = 0; step < SEARCH_STEPS; step++) {
        double middle = (inside + outside) / 2;
        *(score(points, room, middle) >= 0 ? &inside : &outside) = middle;
    }
    return outside;
}

static enum wly_fit fit_points(const struct points *points, double span, __int128 base_ns,
                               struct wly_band *band)
{
    if (!points->lower.count || !points->upper.count) {
        return WLY_FIT_ONE_WAY;
    }
    double roomiest = best_drift(points, room, -WLY_MAX_DRIFT, WLY_MAX_DRIFT);
    if (score(points, room, roomiest) < 0) {
        return WLY_FIT_CONTRADICTED;
    }
    double low = last_drift(points, roomiest, -WLY_MAX_DRIFT);
    double high = last_drift(points, roomiest, WLY_MAX_DRIFT);
    band->must_drift = low > 0 || high < 0;
    for (int end = 0; end < 2; end++) {
        struct goal up = {1, 0, end * span};
        struct goal down = {0, -1, end * span};
        double most = score(points, up, best_drift(points, up, low, high));
        double least = -score(points, down, best_drift(points, down, low, high));
        band->most_ns[end] = base_ns + (__int128)ceil(most) + ROUNDING_NS;
        band->least_ns[end] = base_ns + (__int128)floor(least) - ROUNDING_NS;
    }
    return WLY_FIT_BOUNDED;
}

enum wly_fit wly_line_fit(const struct wly_limit *limits, size_t count, const uint64_t span_ns[2],
                          struct wly_band *band)
{
    /* Taken from the first limit and the span's start, the numbers are small enough for doubles. */
    __int128 base_ns = count ? limits[0].offset_ns : 0;
    struct points points = {0};
    for (size_t i = 0; i < count; i++) {
        struct point point = {(double)((__int128)limits[i].time_ns - span_ns[0]),
                              (double)(limits[i].offset_ns - base_ns)};
        if (limits[i].is_upper) {
            *WLY_APPEND(&points.upper) = point;
        } else {
            *WLY_APPEND(&points.lower) = point;
        }
    }
    enum wly_fit fit = fit_points(&points, (double)(span_ns[1] - span_ns[0]), base_ns, band);
    free(points.lower.items);
    free(points.upper.items);
    return fit;
}

double wly_line_breaches(const struct wly_line *line, const struct wly_limit *limits, size_t count)
{
    double totals[2] = {0};
    double breaches[2] = {0};
    for (const struct wly_limit *limit = limits; limit < limits + count; limit++) {
        __int128 offset_ns = wly_line_at(line, limit->time_ns) - limit->time_ns;
        totals[limit->is_upper]++;
        breaches[limit->is_upper] +=
            limit->is_upper ? offset_ns > limit->offset_ns : offset_ns < limit->offset_ns;
    }
    return fmax(breaches[0] / fmax(totals[0], 1), breaches[1] / fmax(totals[1], 1));
}
