/* Durations in figures and tables are *spans*: picoseconds if the input has them, and otherwise
 * nanoseconds. */
#ifndef WLY_PRESENT_SPANS_H
#define WLY_PRESENT_SPANS_H

#include <whylate/explain.h>

#include "base/units.h"

/* Some times, such as a backlog's, are known only in nanoseconds: give 0 for their `ps`. */
static inline uint64_t wly_span_from(const struct whylate_summary *summary, uint64_t ns,
                                     uint64_t ps)
{
    return !summary->has_ps ? ns : ps ? ps : ns * 1000;
}

static inline struct wly_words wly_span_words(const struct whylate_summary *summary, uint64_t span)
{
    return !summary->has_ps ? wly_duration(span)
           : span           ? wly_time(0, span)
                            : (struct wly_words){"0 ps"};
}

static inline const struct whylate_distribution *
wly_total_spans(const struct whylate_summary *summary)
{
    return summary->has_ps ? &summary->total_ps : &summary->total;
}

static inline const struct whylate_distribution *
wly_hop_spans(const struct whylate_summary *summary, const struct whylate_hop_summary *hop)
{
    return summary->has_ps ? &hop->time_ps : &hop->time;
}

#endif
