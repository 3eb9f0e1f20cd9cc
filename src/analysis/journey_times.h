/* Times of a journey that its hops and total do not state. */
#ifndef WLY_ANALYSIS_JOURNEY_TIMES_H
#define WLY_ANALYSIS_JOURNEY_TIMES_H

#include <whylate/explain.h>

/* The time of each of the summary's causes in these hops. The caller frees it. */
uint64_t *wly_sum_causes(const struct whylate_summary *summary, const struct whylate_hop *hops,
                         size_t count);

/* The drop of a dropped journey's last branch. NULL for any other journey. */
const struct whylate_record *wly_final_drop(const struct whylate_reader *reader,
                                            const struct whylate_journey *journey);

/* From the last stage to that drop, or 0. A drop is no stage, so this is not part of the total. */
uint64_t wly_last_stage_to_drop_ns(const struct whylate_reader *reader,
                                   const struct whylate_journey *journey);

#endif
