/* What `whylate record` needs of the collector beyond <whylate/collect.h>. */
#ifndef WLY_COLLECT_COLLECTOR_H
#define WLY_COLLECT_COLLECTOR_H

#include <stddef.h>

#include <whylate/collect.h>

/* How many recorders it is draining or waiting for. */
size_t wly_collector_recorder_count(const struct whylate_collector *collector);

/* Whether it has taken a record from some ring. */
bool wly_collector_has_had_records(const struct whylate_collector *collector);

#endif
