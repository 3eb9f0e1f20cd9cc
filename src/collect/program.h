/* Running a program, and waiting for those of its descendants that record. */
#ifndef WLY_COLLECT_PROGRAM_H
#define WLY_COLLECT_PROGRAM_H

#include "collect/collector.h"

struct wly_program_end {
    int status;         /* as a shell gives it */
    int error;          /* the errno value with which it could not be started, or 0 */
    bool was_held_back; /* by `before_exec` */
};

/* The functions may be NULL. */
struct wly_program_hooks {
    const struct whylate_collector *collector;
    void (*on_start)(void);       /* once it has stamped, unless it has ended */
    void (*on_user_signal)(void); /* from the handler of SIGUSR1, which is then not passed on */
    bool (*before_exec)(int pid); /* the child waits for it, and ends with 126 if it fails */
};

/* Runs `argv` to its end. Signals that are sent to this process meanwhile are passed on to it. */
struct wly_program_end wly_program_run(char *const *argv, const struct wly_program_hooks *hooks);

/* For a process that is no child: signals are not passed on, and most say that it is time to stop.
 */
void wly_program_catch_signals(const struct wly_program_hooks *hooks);
bool wly_program_was_told_to_stop(void);

/* The collector holds descriptors for each running process. A child would inherit this. */
void wly_allow_many_files(void);

/* Waits while what it left behind is recording. Calls `on_waiting` once, if that takes a while. */
void wly_program_wait_for_descendants(const struct whylate_collector *collector,
                                      void (*on_waiting)(size_t recorders));

#endif
