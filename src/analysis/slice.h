/* The scan of one slice of time. Threads and Dask workers run the same slices, and a live input is
 * one endless slice. */
#ifndef WLY_ANALYSIS_SLICE_H
#define WLY_ANALYSIS_SLICE_H

#include "analysis/incidents.h"
#include "analysis/period.h"
#include "analysis/shortlist.h"
#include "journey/tracker.h"

#define WLY_MOST_SUSPECT_BYTES (32U << 20)

/* Of two times, either of which may be 0 for none. */
static inline uint64_t wly_earlier_ns(uint64_t a_ns, uint64_t b_ns)
{
    return a_ns && b_ns ? WLY_MIN(a_ns, b_ns) : a_ns | b_ns;
}

struct wly_slice {
    struct wly_window own;  /* it has the journeys that begin here */
    struct wly_window read; /* which holds `own` */
};

/* All that a slice's result depends on, besides the input and the options. */
struct wly_plan {
    struct wly_rules_of_joining rules;
    struct wly_map reuse; /* the sample's evidence on ids that come again */
    WLY_ARRAY(struct wly_slice) slices;
    uint64_t overlap_ns;
    bool has_ps;
    struct wly_window shown;    /* the user's window */
    WLY_ARRAY(uint64_t) floors; /* by kind: a journey with a longer span may turn out late */
    struct wly_beats beats;
    /* If it is set, slices only look for the journeys that are late against it. */
    struct wly_tally *baseline;
};

/* What slices give. Those of several can be merged in any order. */
struct wly_yield {
    struct wly_tally shown, hidden; /* inside the user's window, and outside */
    struct wly_shortlist shortlist;
    struct wly_incidents incidents;
    struct wly_periodic periodic;
    struct wly_loose_ends loose;
    struct wly_gaps gaps;
    WLY_ARRAY(uint64_t) own_last_ns;                   /* by slice */
    uint64_t last_ns, first_switch_ns, last_switch_ns; /* 0 without any */
    bool ends_backdated;                 /* the program gave the time of its last record */
    WLY_ARRAY(struct wly_names *) texts; /* that journeys point into; never empty */
};

/* What all slices of an input share. */
struct wly_engine {
    struct whylate_reader *reader;
    struct whylate_explain_options options;
    struct wly_vocabulary vocabulary;
    struct wly_plan plan;
};

struct wly_scan {
    struct wly_engine *engine;
    struct wly_yield *yield;
    struct wly_tracker tracker;
    struct wly_timelines timelines;
    struct wly_builder builder;
    /* Gets each journey in the user's window, after `tally` has numbered it. May be NULL. */
    void (*show)(void *context, const struct wly_path *path, const struct wly_tally *tally);
    void *context;
    bool counts, counts_cycles, keeps, is_past_own;
    uint64_t switches;
    WLY_ARRAY(uint64_t) old_times_ns;
};

void wly_yield_init(struct wly_yield *yield, struct wly_engine *engine);
void wly_yield_free(struct wly_yield *yield);

/* Frees `from`. */
void wly_yield_merge(struct wly_yield *into, struct wly_yield *from, struct wly_engine *engine);

/* Adds one tally to another, whose names `texts` then owns. */
void wly_tally_merge(struct wly_tally *into, struct wly_tally *from, struct wly_engine *engine,
                     struct wly_names *texts);

/* Unpack into one that has just been initialised. */
void wly_yield_pack(struct wly_pack *pack, struct wly_yield *yield, struct wly_engine *engine);

/* Without the baseline. Unpack into an empty one. */
void wly_plan_pack(struct wly_pack *pack, struct wly_plan *plan);
void wly_plan_free(struct wly_plan *plan);

void wly_scan_begin(struct wly_scan *scan, struct wly_engine *engine, struct wly_yield *yield,
                    enum wly_tracking tracking, struct wly_window own);
void wly_scan_feed(struct wly_scan *scan, const struct whylate_batch *batch);
void wly_scan_free(struct wly_scan *scan);

#endif
