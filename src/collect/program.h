/* Running a program, and waiting for those of its descendants that record. */
#ifndef WLY_COLLECT_PROGRAM_H
#define WLY_COLLECT_PROGRAM_H

#include <sys/types.h>

#include "collect/collector.h"

struct wly_program {
    pid_t pid;
    int start_pipe;  /* closing it lets the child go on to exec */
    int result_pipe; /* brings the errno value of an exec that failed */
};

/* Forks a child that waits before it runs `argv`, so that it can be watched from its first
 * instruction. From now on, signals that ask this process to end are passed on to it. */
int wly_program_fork(struct wly_program *program, char *const *argv);

/* Lets it run. Returns 0, or the errno value with which it could not. */
int wly_program_start(const struct wly_program *program);

/* Returns its exit status, as a shell gives it. */
int wly_program_wait(const struct wly_program *program);

/* Waits while what it left behind is recording. Calls `on_waiting` once, if that takes a while. */
void wly_program_wait_for_descendants(const struct whylate_collector *collector,
                                      void (*on_waiting)(size_t recorders));

#endif
