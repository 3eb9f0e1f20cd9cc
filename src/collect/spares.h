/* Making a ring's file and its pages is most of what a thread's first stamp would cost. So a
 * recorder whose spare rings run low orders more, and the collector makes their files. */
#ifndef WLY_COLLECT_SPARES_H
#define WLY_COLLECT_SPARES_H

#include "format/directory.h"

void wly_deliver_spares(const struct wly_shared *shared);

#endif
