#include "record/host.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void wly_guard_begin(struct wly_guard *guard)
{
    guard->saved_errno = errno;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &guard->mask);
    sigpending(&guard->pending);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard->cancel_state);
}

static void consume_if_new(const struct wly_guard *guard, const sigset_t *pending, int signal)
{
    if (sigismember(pending, signal) && !sigismember(&guard->pending, signal)) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, signal);
        sigtimedwait(&only, NULL, &(struct timespec){0});
    }
}

void wly_guard_end(const struct wly_guard *guard)
{
    sigset_t pending;
    sigpending(&pending);
    consume_if_new(guard, &pending, SIGPIPE);
    consume_if_new(guard, &pending, SIGXFSZ);
    pthread_setcancelstate(guard->cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
    errno = guard->saved_errno;
}

/* Names and paths must not steer the terminal. In UTF-8, C1 controls are C2 80 to 9F, and the line
 * separators and overrides are E2 80 A8 to AE and E2 81 A6 to A9. */
static void blank_controls(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        bool is_override = *at == 0xE2 && ((at[1] == 0x80 && at[2] >= 0xA8 && at[2] <= 0xAE) ||
                                           (at[1] == 0x81 && at[2] >= 0xA6 && at[2] <= 0xA9));
        bool is_c1 = *at == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F;
        memset(at, '?', is_override ? 3 : is_c1 ? 2 : *at < ' ' || *at == 0x7F);
    }
}

void wly_report(enum wly_trouble trouble, const char *format, ...)
{
    static unsigned reported;
    if (__atomic_fetch_or(&reported, 1U << trouble, __ATOMIC_RELAXED) & 1U << trouble) {
        return;
    }
    struct wly_guard guard;
    wly_guard_begin(&guard);
    char line[768] = "whylate: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    blank_controls(line);
    length = strlen(line);
    line[length++] = '\n';
    (void)!write(STDERR_FILENO, line, length);
    wly_guard_end(&guard);
}

const char *wly_error_text(int error)
{
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 32)
    const char *text = strerrordesc_np(error);
    return text ? text : "unknown error";
#else
    return strerror(error);
#endif
}
