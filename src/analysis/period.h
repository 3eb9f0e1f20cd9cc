/* Periodic work: which first stages keep a period, and what became of their cycles.
 *
 * The plan's sample finds them, so an input without any costs the scan one test for each batch. */
#ifndef WLY_ANALYSIS_PERIOD_H
#define WLY_ANALYSIS_PERIOD_H

#include "analysis/period_cycles.h"
#include "journey/path.h"

#define WLY_ALL_STREAMS UINT32_MAX       /* together */
#define WLY_EACH_STREAM (UINT32_MAX - 1) /* apart, unless it has a beat of its own */

/* Part of the plan. */
struct wly_beat {
    uint32_t stage, stream;
    uint64_t period_ns; /* 0: this stream has none */
};

struct wly_beats {
    WLY_ARRAY(struct wly_beat) all;
    struct wly_map sampled; /* the stages that came often enough to be judged */
};

/* Part of a yield. All zero is empty. */
struct wly_periodic {
    WLY_ARRAY(struct wly_cycles *) series;
    struct wly_map by_stage_and_stream; /* an index plus 2, or 1 for none */
    struct whylate_histogram *from_due; /* with a given period: the totals of other journeys */
    uint64_t last_ns;                   /* of any record, the collector's too */
    struct wly_settling settling;       /* the caller may set its callbacks */
    WLY_ARRAY(const struct whylate_record *) starts; /* of the batch at hand */

    /* From wly_periodic_conclude(). */
    WLY_ARRAY(struct whylate_period) found;
    WLY_ARRAY(struct wly_gap_question *) questions;
};

struct wly_engine;
struct wly_yield;
struct whylate_explainer;

/* Adds the beats of stages that have none yet. The shape has been concluded from this sample. */
void wly_beats_find(struct wly_engine *engine, const struct whylate_batch *sample);

/* After the scan. A given period may be that of a loop which began after the sample; then the whole
 * input is searched. Returns 1 if it must be scanned again, 0 if not, or -1. */
int wly_beats_find_late(struct wly_engine *engine, const struct wly_yield *yield,
                        struct whylate_error *error);

/* For a plan with beats. Only the records in `own` count. */
void wly_periodic_feed(struct wly_periodic *periodic, const struct wly_engine *engine,
                       struct wly_window own, const struct whylate_batch *batch);

/* With a given period, each journey that is shown. */
void wly_periodic_add_journey(struct wly_periodic *periodic, const struct wly_engine *engine,
                              const struct wly_path *path);

/* Unpacking adds to what is there. */
void wly_periodic_pack(struct wly_pack *pack, struct wly_periodic *periodic);
void wly_periodic_merge(struct wly_periodic *into, struct wly_periodic *from);

/* Before the second look, which it asks about the gaps; and after it. */
void wly_periodic_conclude(struct whylate_explainer *explainer);
void wly_periodic_take_answers(struct wly_periodic *periodic);

void wly_periodic_free(struct wly_periodic *periodic);

#endif
