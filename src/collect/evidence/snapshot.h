/* Reads a blocked thread's system call and stack from outside, which costs the thread nothing. */
#ifndef WLY_COLLECT_EVIDENCE_SNAPSHOT_H
#define WLY_COLLECT_EVIDENCE_SNAPSHOT_H

#include "collect/evidence/glimpse.h"

/* Returns 0, -EAGAIN if the thread can run, or another negative errno value. The thread may have
 * moved on meanwhile, so check the result against the switch records. */
int wly_take_snapshot(uint32_t tid, struct wly_thread_glimpse *glimpse);

/* For a thread whose blocks are shorter than a snapshot takes, as in fdatasync on a fast disk. It
 * waits briefly for one, and vouches for the result itself: call and stack must read the same
 * twice. */
int wly_catch_snapshot(uint32_t tid, struct wly_thread_glimpse *glimpse);

#endif
