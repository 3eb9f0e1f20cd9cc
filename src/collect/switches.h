/* Stores the scheduler's states of the threads that stamp, and evidence about those that are late,
 * each in its own process's file. */
#ifndef WLY_COLLECT_SWITCHES_H
#define WLY_COLLECT_SWITCHES_H

#include "format/drain.h"

struct wly_switches;

/* Covers the calling thread and all that it starts. If the kernel refuses, it notes why in each
 * process's file instead. */
struct wly_switches *wly_switches_open(void);
void wly_switches_close(struct wly_switches *switches);

/* Empties the kernel's buffers. Call it with every poll, before the drains'. */
void wly_switches_poll(struct wly_switches *switches);

/* Looks at the threads that hold up a message. Call it after the drains' polls. */
void wly_switches_look(struct wly_switches *switches);

/* From a drain's start until before it is finished. */
void wly_switches_attach(struct wly_switches *switches, struct wly_drain *drain);
void wly_switches_detach(struct wly_switches *switches, struct wly_drain *drain);

/* Stores what happened before `time_ns`, and returns how far everything is stored. Leave it well
 * behind the polls, so that by then the drains have met the threads that it concerns. */
uint64_t wly_switches_store(struct wly_switches *switches, uint64_t time_ns);

#endif
