#include "collect/program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "format/clock.h"

/* A daemon gets this long to begin recording. One that begins later saves its rings itself. */
#define GRACE_NS (2 * WLY_NS_PER_SECOND)
#define PAUSE_NS (5 * WLY_NS_PER_MS)

static const int passed_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};

static volatile sig_atomic_t running_pid;
static volatile sig_atomic_t should_stop_waiting;
static void (*user_signal_handler)(void);

static void pass_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    if (signal == SIGUSR1 && user_signal_handler) {
        user_signal_handler();
    } else if (!running_pid) {
        should_stop_waiting |= signal != SIGUSR1 && signal != SIGUSR2;
    } else if (info->si_code != SI_KERNEL) {
        /* The terminal's own signals reach the program by themselves. */
        kill(running_pid, signal);
    }
    errno = saved_errno;
}

/* systemd says which process its listening sockets and its watchdog are for, and that is us. */
static void inherit_from_systemd(void)
{
    static const char *const names[] = {"LISTEN_PID", "WATCHDOG_PID"};
    for (size_t i = 0; i < WLY_COUNT_OF(names); i++) {
        const char *pid = getenv(names[i]);
        if (pid && strtol(pid, NULL, 10) == getppid()) {
            char own[16];
            snprintf(own, sizeof own, "%d", (int)getpid());
            setenv(names[i], own, 1);
        }
    }
}

/* The pipe closes at exec, so whatever comes through it is the reason why that failed. */
static void run_child(char *const *argv, int error_pipe, const sigset_t *mask)
{
    sigprocmask(SIG_SETMASK, mask, NULL);
    inherit_from_systemd();
    execvp(argv[0], argv);
    int error = errno;
    (void)!write(error_pipe, &error, sizeof error);
    _exit(error == ENOENT ? 127 : 126);
}

/* Under nohup, a hang-up stays ignored, as it does in the program. */
void wly_program_catch_signals(const struct wly_program_hooks *hooks)
{
    user_signal_handler = hooks->on_user_signal;
    struct sigaction action = {.sa_sigaction = pass_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < WLY_COUNT_OF(passed_signals); i++) {
        struct sigaction before;
        sigaction(passed_signals[i], NULL, &before);
        if (running_pid || passed_signals[i] != SIGHUP || before.sa_handler != SIG_IGN) {
            sigaction(passed_signals[i], &action, NULL);
        }
    }
}

bool wly_program_was_told_to_stop(void)
{
    return should_stop_waiting;
}

void wly_allow_many_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void wait_for_leave(const int *gate)
{
    char byte;
    close(gate[1]);
    if (read(gate[0], &byte, 1) != 1) {
        _exit(126);
    }
}

static int wait_for(pid_t pid)
{
    int status = 0;
    pid_t ended;
    do {
        ended = wait(&status); /* orphans come here too */
    } while (ended != pid && (ended >= 0 || errno == EINTR));
    running_pid = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* It reaps the orphans that have ended, and leaves the program to wait_for(). */
static bool is_running(pid_t pid)
{
    for (siginfo_t info = {0}; waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
         info.si_pid = 0) {
        if (!info.si_pid || info.si_pid == pid) {
            return !info.si_pid;
        }
        waitpid(info.si_pid, NULL, WNOHANG);
    }
    return false;
}

/* An exec that works proves little: `python3 typo.py` and a wrong flag fail after it. */
static bool wait_for_start(pid_t pid, const struct whylate_collector *collector)
{
    for (; is_running(pid); wly_sleep_ns(PAUSE_NS)) {
        if (wly_collector_has_had_records(collector)) {
            return true;
        }
    }
    return false;
}

struct wly_program_end wly_program_run(char *const *argv, const struct wly_program_hooks *hooks)
{
    int error_pipe[2];
    int gate[2];
    if (pipe2(error_pipe, O_CLOEXEC) != 0 || pipe2(gate, O_CLOEXEC) != 0) {
        return (struct wly_program_end){126, errno, false};
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    pid_t pid = fork();
    if (pid == 0) {
        wait_for_leave(gate);
        run_child(argv, error_pipe[1], &mask);
    }
    struct wly_program_end end = {126, pid < 0 ? errno : 0, false};
    running_pid = pid < 0 ? 0 : pid;
    /* After the fork, so that the program inherits none of it. */
    wly_program_catch_signals(hooks);
    signal(SIGCHLD, SIG_DFL);
    wly_allow_many_files();
    end.was_held_back = pid > 0 && hooks->before_exec && !hooks->before_exec(pid);
    (void)!write(gate[1], "", !end.was_held_back);
    close(gate[0]);
    close(gate[1]);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    close(error_pipe[1]);
    (void)!read(error_pipe[0], &end.error, sizeof end.error);
    close(error_pipe[0]);
    if (hooks->on_start && !end.error && !end.was_held_back &&
        wait_for_start(pid, hooks->collector)) {
        hooks->on_start();
    }
    end.status = pid < 0 ? end.status : wait_for(pid);
    return end;
}

static bool has_descendants(void)
{
    pid_t ended;
    do {
        ended = waitpid(-1, NULL, WNOHANG);
    } while (ended > 0);
    return ended == 0;
}

void wly_program_wait_for_descendants(const struct whylate_collector *collector,
                                      void (*on_waiting)(size_t recorders))
{
    uint64_t start_ns = wly_now_ns();
    uint64_t deadline_ns = start_ns + GRACE_NS;
    while (has_descendants() && !should_stop_waiting && wly_now_ns() < deadline_ns) {
        size_t recorders = wly_collector_recorder_count(collector);
        if (recorders) {
            deadline_ns = wly_now_ns() + GRACE_NS;
        }
        if (recorders && on_waiting && wly_now_ns() - start_ns > GRACE_NS) {
            on_waiting(recorders);
            on_waiting = NULL;
        }
        wly_sleep_ns(PAUSE_NS);
    }
}
