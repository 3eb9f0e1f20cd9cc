/* Spans on a figure's axes. */
#ifndef WLY_PRESENT_DRAW_SPANS_H
#define WLY_PRESENT_DRAW_SPANS_H

#include "present/draw/axis.h"
#include "present/spans.h"

static inline enum wly_quantity wly_span_unit(const struct whylate_summary *summary)
{
    return summary->has_ps ? WLY_PICOSECONDS : WLY_NANOSECONDS;
}

#endif
