/* Fields that set slow journeys apart. */
#ifndef WLY_ANALYSIS_FINDINGS_H
#define WLY_ANALYSIS_FINDINGS_H

#include "analysis/keep.h"

/* This many of the worst journeys, at most, are compared with a random sample of each kind. */
#define WLY_SLOW_JOURNEYS_STUDIED 256U
#define WLY_SAMPLED_JOURNEYS 512U

struct wly_findings {
    WLY_ARRAY(struct whylate_finding) all;
    struct wly_names texts;
};

/* Both sets are judged, and `worst` is sorted. */
void wly_find_telling_fields(struct wly_findings *findings, const struct wly_vocabulary *vocabulary,
                             const struct wly_journeys *worst, const struct wly_journeys *sample,
                             uint64_t complete);

#endif
