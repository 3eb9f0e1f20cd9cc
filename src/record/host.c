#include "record/host.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <whylate/detail/warn.h>

#include "format/characters.h"
#include "record/standard_error.h"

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

__attribute__((format(printf, 1, 0))) static void warn(const char *format, va_list arguments)
{
    struct wly_guard guard;
    wly_guard_begin(&guard);
    char line[768] = "whylate: ";
    size_t length = strlen(line);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    wly_make_harmless(line, '\0');
    length = strlen(line);
    line[length++] = '\n';
    if (wly_may_report()) {
        (void)!write(STDERR_FILENO, line, length);
    }
    wly_guard_end(&guard);
}

void whylate_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    warn(format, arguments);
    va_end(arguments);
}

void wly_report(enum wly_trouble trouble, const char *format, ...)
{
    static unsigned reported;
    if (!(__atomic_fetch_or(&reported, 1U << trouble, __ATOMIC_RELAXED) & 1U << trouble)) {
        va_list arguments;
        va_start(arguments, format);
        warn(format, arguments);
        va_end(arguments);
    }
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
