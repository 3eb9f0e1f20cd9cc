/* Who wakes whom, from the tracepoint sched_waking. It needs root, and it slows every wake-up on
 * the host a little, so it is on only while a late thread waits. */
#ifndef WLY_COLLECT_EVIDENCE_WAKERS_H
#define WLY_COLLECT_EVIDENCE_WAKERS_H

#include "collect/perf_buffer.h"
#include "collect/threads.h"

struct wly_wakers {
    uint64_t tracepoint; /* 0 if wakers cannot be seen here */
    size_t wakee_offset;
    int64_t clock_offset_ns;
    WLY_ARRAY(struct wly_perf_buffer) buffers; /* none until they are first turned on */
    bool are_on;
};

struct wly_wakers wly_wakers_find(const struct wly_perf_reach *reach);
void wly_wakers_turn(struct wly_wakers *wakers, bool on);

/* Appends a WLY_WOKEN for each wake-up of a stored thread that another task's code made. */
void wly_wakers_read(struct wly_wakers *wakers, const struct wly_threads *threads,
                     struct wly_perf_records *records);
void wly_wakers_close(struct wly_wakers *wakers);

#endif
