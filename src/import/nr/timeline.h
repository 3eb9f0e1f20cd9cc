/* Puts a saved slot trace's rows back in the order in which they happened, on one clock through all
 * runs, and adds the moments that the tables only imply. */
#ifndef WLY_IMPORT_NR_TIMELINE_H
#define WLY_IMPORT_NR_TIMELINE_H

#include "import/nr/saved.h"

/* In the order of one instant. */
enum wly_nr_moment_kind {
    WLY_NR_IN_ORDER, /* a delivery, before the processing offset */
    WLY_NR_STEP_END,
    WLY_NR_STEP_START,
    WLY_NR_CAUSE,      /* a row of the table of causes */
    WLY_NR_RESUMED,    /* the end of a handover's interruption */
    WLY_NR_SLOT_START, /* requests, grants and retransmissions */
    WLY_NR_SLOT_EVENT,
    WLY_NR_SLOT_SAMPLE,
    WLY_NR_NEXT_ACCESS /* the state that the UE's next sample will show */
};

struct wly_nr_moment {
    int64_t time_ns, origin_ns; /* the latter is the start of its run */
    int64_t run, episode;
    enum wly_nr_moment_kind kind;
    uint32_t row; /* of the causes, of the samples for the last two kinds, or else of the events */
};

struct wly_nr_timeline {
    WLY_ARRAY(struct wly_nr_moment) moments;
    int64_t offset_ns, interruption_ns, tick_ns;
    bool is_offset_unsure; /* it was inferred, and may be up to a slot too short */
};

/* False if the runs together are too long for the clock. */
bool wly_nr_timeline_build(struct wly_nr_timeline *timeline, const struct wly_nr_saved *saved);

#endif
