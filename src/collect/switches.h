/* Stores the scheduler's states of the threads that stamp, and evidence about those that are late,
 * each in its own process's file. */
#ifndef WLY_COLLECT_SWITCHES_H
#define WLY_COLLECT_SWITCHES_H

#include "collect/family.h"
#include "format/drain.h"

struct wly_switches;

/* Covers the calling thread, any `others`, and all that they start. If the kernel refuses, it notes
 * why in each process's file instead. */
struct wly_switches *wly_switches_open(const struct wly_tasks *others);
void wly_switches_close(struct wly_switches *switches);

/* Whether it is one of those, outside this process. */
bool wly_switches_cover(const struct wly_switches *switches, uint32_t tid);

/* Empties the kernel's buffers. Call it with every poll, before the drains'. */
void wly_switches_poll(struct wly_switches *switches);

/* Looks at the threads that hold up a message. Call it after the drains' polls. */
void wly_switches_look(struct wly_switches *switches);

/* From a drain's start until before it is finished. */
void wly_switches_attach(struct wly_switches *switches, struct wly_drain *drain);
void wly_switches_detach(struct wly_switches *switches, struct wly_drain *drain);

/* Whether detaching would now wait for the names of stacks, which can take seconds. */
bool wly_switches_is_naming(const struct wly_switches *switches, const struct wly_drain *drain);

/* The thread is back at an earlier record's message, as when a call within a call has returned. */
void wly_switches_resume(struct wly_switches *switches, const struct wly_sighting *sighting);

/* Stores what happened before `time_ns`, and returns how far everything is stored. Leave it well
 * behind the polls, so that by then the drains have met the threads that it concerns. */
uint64_t wly_switches_store(struct wly_switches *switches, uint64_t time_ns);

#endif
