/* The kernel's records of context switches and page faults, through perf_event_open(2). */
#ifndef WLY_COLLECT_PERF_H
#define WLY_COLLECT_PERF_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

#define WLY_TASK_NAME_BYTES 16U

enum wly_happening {
    WLY_SWITCHED_IN,
    WLY_PREEMPTED,
    WLY_BLOCKED,
    WLY_FAULTED,
    WLY_EXITED,
    WLY_RENAMED,        /* by exec or prctl */
    WLY_RUN_DELAY_READ, /* added by the caller: see schedule.h */
    WLY_OVERFLOW_BEGAN, /* switches on this CPU are missing from here... */
    WLY_OVERFLOW_ENDED, /* ...to here */
    WLY_HAPPENING_USED  /* for the caller to cross one out */
};

struct wly_perf_record {
    uint64_t time_ns; /* on CLOCK_MONOTONIC */
    uint32_t tid;
    uint16_t cpu;
    uint16_t happening;
    union {
        uint64_t run_delay_ns;
        char name[WLY_TASK_NAME_BYTES];
    };
};

struct wly_perf_records {
    WLY_ARRAY(struct wly_perf_record) all;
};

struct wly_perf;

/* Watches the calling thread and all that it starts from now on. Where the kernel allows, it sees
 * the switches of every other task too. NULL, with errno set, if the kernel refuses. */
struct wly_perf *wly_perf_open(void);
bool wly_perf_sees_all_tasks(const struct wly_perf *perf);

/* Appends what has come, in order for each CPU only. */
void wly_perf_read(struct wly_perf *perf, struct wly_perf_records *records);
void wly_perf_close(struct wly_perf *perf);

/* Why wly_perf_open() failed, and how to allow it. The caller frees it. */
char *wly_perf_refusal(int error);

#endif
