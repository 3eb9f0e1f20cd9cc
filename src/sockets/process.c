/* The library's life in a process: its loading, forks, and the giving up of rights. */
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/directory.h"
#include "format/sockets.h"
#include "format/variables.h"
#include "sockets/arrival.h"
#include "sockets/descriptors.h"
#include "sockets/lock.h"
#include "sockets/next.h"
#include "sockets/pointers.h"
#include "sockets/requests.h"
#include "sockets/thread.h"

#define SYSTEM_CALL_ARGUMENTS 6

static bool is_off;

static void on_fork_in_parent(void)
{
    __atomic_fetch_add(&wly_forks, 1, __ATOMIC_RELAXED);
}

static void on_fork_in_child(void)
{
    wly_forks++;
    wly_lock_mark++;
    wly_thread_forget_parent();
    wly_stamps_forget_parent();
    if (!is_off) {
        wly_descriptors_own();
        wly_connections_turn_on();
    }
}

static void visit_descriptor(int directory, const char *name, void *visit)
{
    char *end;
    long descriptor = strtol(name, &end, 10);
    if (!*end && descriptor != directory) {
        (*(void (**)(int))visit)((int)descriptor);
    }
}

/* By the kernel's list, which is right also after exec and in the child of vfork(). */
static void visit_descriptors(void (*visit)(int descriptor))
{
    int saved_errno = errno;
    int directory = wly_open_directory("/proc/self/fd", false);
    if (directory >= 0) {
        wly_list_directory(directory, visit_descriptor, &visit);
        WLY_NEXT(close)(directory);
    }
    errno = saved_errno;
}

/* After the recorder's own, whose handler of forks must run first. */
__attribute__((constructor(102))) static void on_load(void)
{
    int saved_errno = errno;
    wly_find_all_next();
    const char *directory = wly_variable("WHYLATE_DIR");
    if (directory && *directory) {
        wly_stamps_prepare(directory);
        wly_descriptors_own();
        wly_connections_turn_on();
        pthread_atfork(wly_requests_prepare_fork, on_fork_in_parent, on_fork_in_child);
        visit_descriptors(wly_descriptor_inherited);
    }
    errno = saved_errno;
}

/* A server may leave it to its end to close a connection, as after a client's farewell. */
__attribute__((destructor(102))) static void on_unload(void)
{
    wly_descriptors_abandoned();
}

WLY_STANDS_IN void _exit(int status)
{
    wly_descriptors_abandoned();
    WLY_NEXT(_exit)(status);
    __builtin_unreachable();
}

static void hide_times(int descriptor)
{
    if (!(WLY_NEXT(fcntl)(descriptor, F_GETFD) & FD_CLOEXEC) &&
        wly_is_marked_accepted(descriptor)) {
        wly_mark_accepted(descriptor, false);
    }
}

/* A program that will not have this library would see the times on the connections it inherits. */
static void before_exec(char *const *environment)
{
    if (!wly_has_accepted()) {
        return;
    }
    unsigned found = 0;
    for (; environment; environment++) {
        if (!wly_is_readable(environment, sizeof *environment) ||
            (*environment && !wly_is_readable_text(*environment))) {
            return; /* the call will fail */
        }
        if (!*environment) {
            break;
        }
        found |= strncmp(*environment, "WHYLATE_DIR=", strlen("WHYLATE_DIR=")) == 0 ? 1
                 : strncmp(*environment, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0 &&
                         strstr(*environment, WLY_SOCKETS_LIBRARY)
                     ? 2
                     : 0;
    }
    if (found != 3) {
        visit_descriptors(hide_times);
    }
}

WLY_STANDS_IN int execve(const char *path, char *const argv[], char *const envp[])
{
    before_exec(envp);
    return WLY_NEXT(execve)(path, argv, envp);
}

WLY_STANDS_IN int execv(const char *path, char *const argv[])
{
    before_exec(environ);
    return WLY_NEXT(execv)(path, argv);
}

WLY_STANDS_IN int execvp(const char *file, char *const argv[])
{
    before_exec(environ);
    return WLY_NEXT(execvp)(file, argv);
}

WLY_STANDS_IN int execvpe(const char *file, char *const argv[], char *const envp[])
{
    before_exec(envp);
    return WLY_NEXT(execvpe)(file, argv, envp);
}

/* Afterwards the capture is out of reach. */
static void before_becoming(uid_t uid)
{
    if (uid != 0 && uid != (uid_t)-1 && wly_descriptors_are_ours() && geteuid() == 0 &&
        wly_enter()) {
        wly_stamps_hand_to(uid);
        wly_leave();
    }
}

WLY_STANDS_IN int setuid(uid_t uid)
{
    before_becoming(uid);
    return WLY_NEXT(setuid)(uid);
}

WLY_STANDS_IN int seteuid(uid_t uid)
{
    before_becoming(uid);
    return WLY_NEXT(seteuid)(uid);
}

WLY_STANDS_IN int setreuid(uid_t ruid, uid_t euid)
{
    before_becoming(euid);
    return WLY_NEXT(setreuid)(ruid, euid);
}

WLY_STANDS_IN int setresuid(uid_t ruid, uid_t euid, uid_t suid)
{
    before_becoming(euid);
    return WLY_NEXT(setresuid)(ruid, euid, suid);
}

/* Afterwards shared memory is out of reach too, so other threads' stamps will count as lost. */
WLY_STANDS_IN int chroot(const char *path)
{
    if (wly_descriptors_are_ours() && wly_enter()) {
        wly_stamps_attach();
        wly_leave();
    }
    return WLY_NEXT(chroot)(path);
}

/* A filter that the program makes for itself may kill it for any call that it would not make. */
static void before_filter(void)
{
    if (!wly_descriptors_are_ours()) {
        return;
    }
    if (wly_stamps_have_started()) {
        wly_tell_of_unseen("a process restricted its system calls with seccomp, so recording it "
                           "was no longer safe");
    }
    for (int at = wly_next_connected(0); at >= 0; at = wly_next_connected((unsigned)at + 1)) {
        wly_descriptor_drop_arrivals(at);
    }
    is_off = true;
    wly_connections_turn_off();
    wly_stamps_stop();
}

/* libseccomp tries calls that must fail, to learn what the kernel has. */
static bool makes_a_filter(unsigned long mode, unsigned long strict, unsigned long filtering,
                           unsigned long program)
{
    return mode == strict || (mode == filtering && program);
}

WLY_STANDS_IN int prctl(int option, ...)
{
    unsigned long words[4];
    va_list arguments;
    va_start(arguments, option);
    for (size_t i = 0; i < 4; i++) {
        words[i] = va_arg(arguments, unsigned long);
    }
    va_end(arguments);
    if (option == PR_SET_SECCOMP &&
        makes_a_filter((unsigned)words[0], SECCOMP_MODE_STRICT, SECCOMP_MODE_FILTER, words[1])) {
        before_filter();
    }
    return WLY_NEXT(prctl)(option, words[0], words[1], words[2], words[3]);
}

/* libuv closes this way, and older programs reach accept4() so. Like the C library's own,
 * it takes six arguments whatever the caller has passed. */
__attribute__((no_sanitize_address)) WLY_STANDS_IN long syscall(long sysno, ...)
{
    long words[SYSTEM_CALL_ARGUMENTS];
    va_list arguments;
    va_start(arguments, sysno);
    for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++) {
        words[i] = va_arg(arguments, long);
    }
    va_end(arguments);
    if (sysno == SYS_close) {
        wly_descriptors_closing((unsigned)words[0], (unsigned)words[0]);
#ifdef SYS_close_range
    } else if (sysno == SYS_close_range && !(unsigned)words[2]) {
        wly_descriptors_closing((unsigned)words[0], (unsigned)words[1]);
#endif
    } else if (sysno == SYS_recvmsg || sysno == SYS_recvmmsg) {
        wly_descriptor_read_bare((int)words[0]);
    } else if (sysno == SYS_seccomp &&
               makes_a_filter((unsigned)words[0],
                              (unsigned)words[1] ? ~0UL : SECCOMP_SET_MODE_STRICT,
                              SECCOMP_SET_MODE_FILTER, (unsigned long)words[2])) {
        before_filter();
    }
    if (sysno != SYS_accept4 && sysno != SYS_dup3) {
        return WLY_NEXT(syscall)(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
    }
    long result = WLY_NEXT(syscall)(sysno, words[0], words[1], words[2], words[3]);
    if (sysno == SYS_accept4) {
        wly_descriptor_accepted((int)result);
    } else {
        wly_descriptor_copied((int)words[0], (int)result);
    }
    return result;
}
