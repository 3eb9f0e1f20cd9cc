/* The events that are part of the capture format, and so have no stored definition. */
#ifndef WLY_STREAM_BUILTIN_H
#define WLY_STREAM_BUILTIN_H

#include "format/evidence.h"

extern const struct whylate_event wly_switch_event;
extern const struct whylate_event wly_evidence_events[WLY_EVIDENCE_SORTS];

#endif
