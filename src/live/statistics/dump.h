/* Writing dumps of statistics as gem5's stats.txt, JSON or CSV. */
#ifndef WLY_LIVE_STATISTICS_DUMP_H
#define WLY_LIVE_STATISTICS_DUMP_H

#include <whylate/builtin.h>

#include "live/statistics/statistic.h"

struct wly_dumper;

struct wly_dumper *wly_dumper_open(const char *path, enum whylate_statistics_format format,
                                   struct whylate_error *error);
int wly_dump(struct wly_dumper *dumper, const struct wly_statistics *statistics,
             const struct wly_span *span, struct whylate_error *error);

/* Both free the dumper. */
int wly_dumper_commit(struct wly_dumper *dumper, struct whylate_error *error);
void wly_dumper_discard(struct wly_dumper *dumper); /* NULL is fine */

#endif
