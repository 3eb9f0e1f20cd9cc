/* The kernel's records of context switches and page faults, through perf_event_open(2). */
#ifndef WLY_COLLECT_PERF_H
#define WLY_COLLECT_PERF_H

#include <stdbool.h>
#include <stdint.h>

#include "collect/family.h"

#define WLY_TASK_NAME_BYTES 16U

enum wly_happening {
    WLY_SWITCHED_IN,
    WLY_PREEMPTED, /* it left the CPU while it could run, whatever the reason */
    WLY_BLOCKED,
    WLY_FAULTED,
    WLY_EXITED,
    WLY_FORKED,
    WLY_RENAMED, /* by exec or prctl */
    WLY_WOKEN,   /* added by the caller: see evidence/wakers.h */
    WLY_WANTED,  /* added by the caller: store this task, which never stamps, until `until_ns` */
    WLY_FOUND_AWAKE,    /* added by the caller: its block of `blocked_ns` had ended by now */
    WLY_RUN_DELAY_READ, /* added by the caller: see schedule.h */
    WLY_OVERFLOW_BEGAN, /* switches on this CPU are missing from here... */
    WLY_OVERFLOW_ENDED, /* ...to here */
    WLY_FAULTS_LOST     /* until `until_ns` */
};

struct wly_perf_record {
    uint64_t time_ns; /* on CLOCK_MONOTONIC */
    uint32_t tid, pid;
    uint16_t cpu;
    uint16_t happening;
    int16_t policy; /* these two are for the caller */
    bool is_taken;
    union {
        uint64_t run_delay_ns, until_ns, blocked_ns;
        struct {
            uint32_t tid, pid;
        } other; /* the parent, or the waker */
        char name[WLY_TASK_NAME_BYTES];
    };
};

struct wly_perf_records {
    WLY_ARRAY(struct wly_perf_record) all;
};

/* What the kernel and the limits of this user allow. */
struct wly_perf_reach {
    bool sees_all_tasks;
    bool sees_idle; /* as tid 0, which is also any task outside this pid namespace */
    bool counts_faults;
    bool flags_preemption;   /* else WLY_BLOCKED may be either way out */
    int64_t clock_offset_ns; /* to add to the kernel's times */
};

struct wly_perf;

/* Watches the calling thread, any `others`, and all that they start from now on. Where the kernel
 * allows, it sees the switches of every other task too. NULL, with errno set, if the kernel
 * refuses. */
struct wly_perf *wly_perf_open(const struct wly_tasks *others);
const struct wly_perf_reach *wly_perf_reach(const struct wly_perf *perf);

/* Appends what has come, in order for each CPU only. */
void wly_perf_read(struct wly_perf *perf, struct wly_perf_records *records);

/* The switch records that the kernel has said it dropped. It says so only with its next record. */
uint64_t wly_perf_lost_switches(const struct wly_perf *perf);

/* Whether a CPU has come online, or gone and come back, so that it is not watched. */
bool wly_perf_misses_a_cpu(struct wly_perf *perf);

void wly_perf_close(struct wly_perf *perf);

/* Why wly_perf_open() failed, and how to allow it. The caller frees it. */
char *wly_perf_refusal(int error);

#endif
