/* Shared memory is sparse, and a store to a page for which there is no room is a SIGBUS. So each
 * page is asked for first, in a way that can fail. */
#ifndef WLY_FORMAT_PAGES_H
#define WLY_FORMAT_PAGES_H

#include <stddef.h>

/* Gets every page of a part of a mapping, so that no store to it will fault.
 * What it holds stays. It needs no descriptor. Returns 0 or a negative errno value. */
int wly_pages_commit(void *memory, size_t bytes);

#endif
