/* A view is a reader without records: a copy of another reader's events, streams, properties and
 * warnings, which a second thread can look into while the first reads on. It shares what never
 * changes with that reader, and so must not outlive it. */
#ifndef WLY_STREAM_VIEW_H
#define WLY_STREAM_VIEW_H

#include <whylate/read.h>

/* Call it on the reader's thread. */
struct whylate_reader *wly_view_new(const struct whylate_reader *reader);

/* Catches up with the reader or with another view of it, which must not change meanwhile. */
void wly_view_update(struct whylate_reader *view, const struct whylate_reader *from);

void wly_view_free(struct whylate_reader *view);

#endif
