/* Doing slow work inside somebody else's program without disturbing it. */
#ifndef WLY_RECORD_HOST_H
#define WLY_RECORD_HOST_H

#include <signal.h>
#include <stdbool.h>

/* Between begin and end no signal handler runs and the thread cannot be cancelled. Afterwards errno
 * is as it was, and a SIGPIPE or SIGXFSZ that our own writes raised is gone. */
struct wly_guard {
    sigset_t mask, pending;
    int cancel_state;
    int saved_errno;
};

void wly_guard_begin(struct wly_guard *guard);
void wly_guard_end(const struct wly_guard *guard);

/* Each of these is said once in a process. */
enum wly_trouble {
    WLY_TROUBLE_START,
    WLY_TROUBLE_SETTING,
    WLY_TROUBLE_RING,
    WLY_TROUBLE_DEFINITIONS,
    WLY_TROUBLE_SAVE,
    WLY_TROUBLE_COUNTER,
    WLY_TROUBLE_FORK
};

/* One line on standard error, if the program still has that. */
void wly_report(enum wly_trouble trouble, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* As strerror(), but it neither allocates nor translates. */
const char *wly_error_text(int error);

#endif
