/* How the stages of recorded calls are told from a program's own. */
#ifndef WLY_FORMAT_CALLS_H
#define WLY_FORMAT_CALLS_H

#include <stdbool.h>
#include <string.h>

#include <whylate/event.h>

#define WLY_CALLS_SPACE "whylate.calls" /* a pid may follow */
#define WLY_CALL_END_PHASE 1U

/* A property: the time from which a process ran on unseen. The kernel's records of its threads, and
 * its file's last wall clock, are later by as long as it took to remove the probes. */
#define WLY_DETACHED_PROPERTY "detached_monotonic_ns"

static inline bool wly_is_end_of_call(const struct whylate_event *event)
{
    return event->phase == WLY_CALL_END_PHASE && event->space &&
           strncmp(event->space, WLY_CALLS_SPACE, strlen(WLY_CALLS_SPACE)) == 0;
}

#endif
