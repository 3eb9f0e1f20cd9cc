/* Preloaded into whylate, it refuses the inherited events that Linux did before 6.12. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    const struct perf_event_attr *event = (const struct perf_event_attr *)a;
    if (number == SYS_perf_event_open && event->inherit && event->sample_type & PERF_SAMPLE_READ) {
        fputs("refused\n", stderr);
        errno = EINVAL;
        return -1;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, a, b, c, d, e, f);
}
