/* What the slow journeys have in common: incidents, and fields that set them apart. */
#ifndef WLY_ANALYSIS_DIAGNOSIS_H
#define WLY_ANALYSIS_DIAGNOSIS_H

#include "analysis/keep.h"

/* Incidents are found among this many of the slowest journeys, and fields are compared with a
 * random sample of all. */
#define WLY_DIAGNOSED_JOURNEYS 4096U
#define WLY_SAMPLED_JOURNEYS 1024U

struct wly_diagnosis {
    WLY_ARRAY(struct whylate_incident) incidents;
    WLY_ARRAY(struct whylate_finding) findings;
    struct wly_names texts;
};

/* The total above which a journey with these peers is late. */
uint64_t wly_late_threshold_ns(const struct whylate_histogram *peers);

/* `slowest` is judged and sorted. `late_ns` is the user's threshold, or 0. Sets the summary's part.
 */
void wly_find_incidents(struct wly_diagnosis *diagnosis, struct wly_tally *tally,
                        const struct wly_journeys *slowest, uint64_t late_ns);
void wly_find_telling_fields(struct wly_diagnosis *diagnosis, struct wly_tally *tally,
                             const struct wly_journeys *slowest, const struct wly_journeys *sample);

#endif
