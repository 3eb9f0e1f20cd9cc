/* Running processes and their threads, as /proc lists them. */
#ifndef WLY_COLLECT_FAMILY_H
#define WLY_COLLECT_FAMILY_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct wly_task {
    uint32_t pid, tid;
};

struct wly_tasks {
    WLY_ARRAY(struct wly_task) all;
};

/* Appends a process and its descendants, each as its first thread; never whylate or its own. */
void wly_list_family(uint32_t pid, struct wly_tasks *processes);
void wly_list_threads(uint32_t pid, struct wly_tasks *threads);

bool wly_descends_from(uint32_t pid, uint32_t ancestor);

/* The letter of its state, such as 'R' or 'S'; 0 if it has gone. */
char wly_task_state(uint32_t tid);

/* Or has ended. */
bool wly_task_is_ending(uint32_t tid);

/* False once all its threads have ended, whether or not it has been waited for. */
bool wly_process_runs(uint32_t pid);

/* One that has not ended, or else `pid`. Once the first thread has, /proc/PID has no memory, root
 * or executable, though the process runs on. */
uint32_t wly_living_thread(uint32_t pid);

/* As the kernel has it, or "" if it has gone. */
void wly_task_name(uint32_t tid, char name[16]);

#endif
