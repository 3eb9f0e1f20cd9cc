/* When each cycle of a periodic stage was due, and how late it began.
 *
 * A cycle is due one period after the one before was due. But a loop may catch up after a gap, skip
 * what it missed, or drift, and only its later starts tell which. With a period of 10:
 *
 *     begins    0  10  45  46  47  50  60         begins    0  10  45  50  60
 *     due       0  10  20  30  40  50  60         due       0  10  20  50  60
 *
 * So a cycle's *place* is the latest time at which it can have been due: judging by the starts
 * before it (each at least its own place), or by those after it, whichever allows more. The next is
 * due one period after that.
 *
 * A cycle that ends a steady run is an *anchor*: its place is its start, and all before it can be
 * settled. That depends on a few neighbours only, so a slice settles what lies between its first
 * anchor and its last, and leaves both ends to be joined with its neighbours'.
 */
#ifndef WLY_ANALYSIS_PERIOD_CYCLES_H
#define WLY_ANALYSIS_PERIOD_CYCLES_H

#include <whylate/explain.h>

#include "base/pack.h"
#include "journey/gaps.h"
#include "stream/cursor.h"

#define WLY_KEPT_GAPS 5U

/* An interval is *near* if it is within a quarter of the period, and *calm* if the one before it is
 * too. The mean of the calm ones is the period however the loop jitters: the last, short interval
 * of catching up is not among them. */
static inline bool wly_is_near(uint64_t interval_ns, uint64_t period_ns)
{
    return WLY_MAX(interval_ns, period_ns) - WLY_MIN(interval_ns, period_ns) <= period_ns / 4;
}

struct wly_cycle {
    uint64_t start_ns, id;
    uint32_t stream, event;
};

/* A cycle that has been settled. */
struct wly_late_cycle {
    struct wly_cycle cycle;
    uint64_t previous_ns, late_ns, missed;
    uint64_t behind_ns; /* its lateness, had the loop been meant to catch up since its anchor */
    bool skips_ids;     /* by as many as were missed */
    bool has_slipped;   /* it is missed for the sake of many slow intervals, not of one gap */
};

/* Consecutive cycles. Those up to `anchor` are settled, and the last few of them are kept. */
struct wly_run {
    WLY_ARRAY(struct wly_cycle) head; /* up to and with the first anchor; not settled */
    WLY_ARRAY(struct wly_cycle) cycles;
    size_t anchor;
    bool has_anchor;
    uint64_t slice_ns; /* where its slice begins */
    /* The last cycles lie no further before and after a grid, on which the last is at `grid_ns`. */
    bool has_grid;
    uint64_t grid_ns;
    int64_t earliest_ns, latest_ns;
};

/* One periodic stage, on one stream or on all. */
struct wly_cycles {
    uint32_t stage, stream;
    uint64_t period_ns;
    WLY_ARRAY(struct wly_run) runs;
    struct wly_cycle last; /* from wly_cycles_finish() */
    struct whylate_histogram *jitter, *lateness;
    struct whylate_histogram *intervals, *from_due; /* only with `counts_from_due` */
    uint64_t cycles, missed, near_count;
    uint64_t hurried_count; /* short intervals of a loop that was catching up */
    uint64_t calm_count, calm_sum_ns;
    WLY_ARRAY(struct wly_late_cycle) gaps;      /* the longest first */
    WLY_ARRAY(struct wly_late_cycle) asked_for; /* in pairs: the gap, and the cycle with the id */
    /* By start and id: a cycle's lateness or its journey's total, until the other is known. */
    struct wly_map halves;
};

/* What settling goes by. */
struct wly_settling {
    const struct whylate_reader *reader;
    const struct wly_gaps *losses;
    struct wly_window shown;
    const char *keep_id;
    bool counts_from_due;
    /* Both may be NULL. The second gets each complete journey, with `counts_from_due`. */
    void (*on_cycle)(void *context, const struct wly_late_cycle *cycle);
    void (*on_total)(void *context, uint64_t id, uint64_t start_ns, uint64_t late_ns,
                     uint64_t total_ns);
    void *context;
};

void wly_cycles_init(struct wly_cycles *series, uint32_t stage, uint32_t stream,
                     uint64_t period_ns);
void wly_cycles_free(struct wly_cycles *series);

/* Cycles come in order of time within each slice. */
void wly_cycles_add(struct wly_cycles *series, const struct wly_settling *settling,
                    uint64_t slice_ns, struct wly_cycle cycle);

/* The journey of a cycle has been handed on. */
void wly_cycles_add_journey(struct wly_cycles *series, const struct wly_settling *settling,
                            const struct whylate_journey *journey);

/* Live: settles all that has come, if some of it has waited since before `time_ns`. Returns
 * the start of what is still unsettled, or UINT64_MAX. */
uint64_t wly_cycles_hurry(struct wly_cycles *series, const struct wly_settling *settling,
                          uint64_t time_ns);

/* The latest cycle of its latest run, or NULL. */
const struct wly_cycle *wly_cycles_last(const struct wly_cycles *series);

/* Unpacking adds to what is there. */
void wly_cycles_pack(struct wly_pack *pack, struct wly_cycles *series);

/* Joins the slices' runs, and settles the rest. */
void wly_cycles_finish(struct wly_cycles *series, const struct wly_settling *settling);

#endif
