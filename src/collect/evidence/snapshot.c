#include "collect/evidence/snapshot.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/words.h"
#include "collect/evidence/python_lock.h"
#include "collect/proc.h"

#define ARGUMENTS 6
#define PATIENCE_NS 200000U
#define PIECE_BYTES 4096U

/* glibc's pthread_mutex_t begins {lock, count, owner, users}. Its waiters expect the lock to be 2.
 */
#define MUTEX_OWNER_OFFSET 8U
#define MUTEX_USERS_OFFSET 12U
#define MUTEX_CONTENDED 2U

/* Its pthread_rwlock_t has futexes at 8 and 12, and the writer at 24. */
#define RWLOCK_WRITER_OFFSET 16U

struct call {
    long number;
    const char *name;
    bool takes_descriptor; /* as its first argument */
};

#define CALL(name)               \
    {                            \
        SYS_##name, #name, false \
    }
#define FILE_CALL(name)         \
    {                           \
        SYS_##name, #name, true \
    }

/* Those that may wait for long. */
/* clang-format off */
static const struct call calls[] = {
    FILE_CALL(read), FILE_CALL(readv), FILE_CALL(pread64), FILE_CALL(preadv), FILE_CALL(preadv2),
    FILE_CALL(write), FILE_CALL(writev), FILE_CALL(pwrite64), FILE_CALL(pwritev),
    FILE_CALL(pwritev2), FILE_CALL(fsync), FILE_CALL(fdatasync), FILE_CALL(syncfs),
    FILE_CALL(sync_file_range), FILE_CALL(fallocate), FILE_CALL(ftruncate), FILE_CALL(flock),
    FILE_CALL(fcntl), FILE_CALL(ioctl), FILE_CALL(close), FILE_CALL(getdents64),
    FILE_CALL(sendfile), FILE_CALL(splice), FILE_CALL(copy_file_range), FILE_CALL(accept),
    FILE_CALL(accept4), FILE_CALL(connect), FILE_CALL(recvfrom), FILE_CALL(recvmsg),
    FILE_CALL(recvmmsg), FILE_CALL(sendto), FILE_CALL(sendmsg), FILE_CALL(sendmmsg),
    FILE_CALL(mq_timedreceive), FILE_CALL(mq_timedsend), FILE_CALL(fstat),
    CALL(futex), CALL(nanosleep), CALL(clock_nanosleep), CALL(ppoll), CALL(pselect6),
    CALL(epoll_pwait), CALL(wait4), CALL(waitid), CALL(rt_sigtimedwait), CALL(rt_sigsuspend),
    CALL(openat), CALL(newfstatat), CALL(statx), CALL(unlinkat), CALL(renameat), CALL(renameat2),
    CALL(mkdirat), CALL(sync), CALL(msync), CALL(mmap), CALL(munmap), CALL(mremap), CALL(mprotect),
    CALL(madvise), CALL(mlock), CALL(mlockall), CALL(brk), CALL(clone), CALL(execve), CALL(semop),
    CALL(semtimedop), CALL(msgrcv), CALL(msgsnd), CALL(io_getevents), CALL(io_submit),
    CALL(getrandom), CALL(sched_setaffinity), CALL(restart_syscall),
    {426, "io_uring_enter", false}, {435, "clone3", false}, {441, "epoll_pwait2", false},
    {449, "futex_waitv", false},
#if defined(__x86_64__)
    CALL(poll), CALL(select), CALL(epoll_wait), CALL(pause), CALL(open), CALL(stat), CALL(unlink),
    CALL(rename), CALL(mkdir), CALL(vfork),
#endif
    {-1, "a page fault", false}, /* blocked outside any call */
};
/* clang-format on */

static uint32_t word_at(uint32_t tid, uint64_t address)
{
    uint32_t word = 0;
    return wly_read_memory(tid, address, &word, sizeof word) ? word : 0;
}

/* Which of these readings holds is settled later, by the function that waits. */
static void read_lock(uint32_t tid, const uint64_t *arguments, struct wly_thread_glimpse *glimpse)
{
    uint64_t address = glimpse->futex = arguments[0];
    const int lock_pi2 = 13;
    int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    uint32_t expected = (uint32_t)arguments[2];
    if (operation == FUTEX_LOCK_PI || operation == lock_pi2 || expected & FUTEX_WAITERS) {
        glimpse->owner = word_at(tid, address) & FUTEX_TID_MASK;
    } else if (expected == MUTEX_CONTENDED && word_at(tid, address + MUTEX_USERS_OFFSET)) {
        glimpse->owner = word_at(tid, address + MUTEX_OWNER_OFFSET);
    }
    glimpse->writer = word_at(tid, (address & ~UINT64_C(7)) + RWLOCK_WRITER_OFFSET);
    /* The kernel's wake-up at a thread's end is not a private one. */
    glimpse->joined = arguments[1] & FUTEX_PRIVATE_FLAG ? 0 : expected;
    glimpse->is_bitset_wait = operation == FUTEX_WAIT_BITSET;
    if (glimpse->is_bitset_wait && arguments[3]) {
        glimpse->interpreter = wly_python_lock_holder(tid, address); /* its waits are timed */
    }
}

/* In pieces that cross no page, since the stack may end sooner. */
static void read_stack(uint32_t tid, uint64_t top, struct wly_thread_glimpse *glimpse)
{
    struct iovec local = {glimpse->stack, sizeof glimpse->stack};
    struct iovec remote[WLY_GLIMPSE_STACK_BYTES / PIECE_BYTES + 1];
    size_t count = 0;
    for (uint64_t at = top, end = top + sizeof glimpse->stack; at < end; count++) {
        size_t bytes = WLY_MIN(PIECE_BYTES - at % PIECE_BYTES, end - at);
        remote[count] = (struct iovec){(void *)(uintptr_t)at, bytes};
        at += bytes;
    }
    ssize_t bytes = process_vm_readv((pid_t)tid, &local, 1, remote, count, 0);
    glimpse->stack_bytes = bytes > 0 ? (size_t)bytes : 0;
}

/* "running", "-1 SP PC", or "NUMBER ARGUMENT... SP PC" */
struct call_text {
    char text[256];
};

/* Tries until `deadline_ns`, and at least once. `time_ns` is when the thread was found blocked. */
static int read_call(uint32_t tid, uint64_t deadline_ns, struct call_text *call, uint64_t *time_ns)
{
    do {
        if (!wly_read_text(call->text, sizeof call->text, "/proc/%u/task/%u/syscall", tid, tid)) {
            return -errno;
        }
        *time_ns = wly_now_ns();
    } while (*call->text == 'r' && *time_ns < deadline_ns);
    return *call->text == 'r' ? -EAGAIN : 0;
}

static void read_file_name(uint32_t tid, int descriptor, struct wly_thread_glimpse *glimpse)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%u/fd/%d", tid, descriptor);
    (void)!readlink(path, glimpse->file, sizeof glimpse->file - 1);
}

static void describe(uint32_t tid, const char *text, struct wly_thread_glimpse *glimpse)
{
    char *at = NULL;
    long number = strtol(text, &at, 10);
    uint64_t arguments[ARGUMENTS] = {0};
    for (int i = 0; number >= 0 && i < ARGUMENTS; i++) {
        arguments[i] = strtoull(at, &at, 16);
    }
    uint64_t top = glimpse->registers.values[WLY_STACK_POINTER] = strtoull(at, &at, 16);
    glimpse->registers.known = 1U << WLY_STACK_POINTER;
    glimpse->registers.pc = strtoull(at, &at, 16);
    glimpse->is_in_a_call = number >= 0;
    read_stack(tid, top, glimpse);
    for (const struct call *call = calls; call < calls + WLY_COUNT_OF(calls); call++) {
        if (call->number == number) {
            glimpse->call = call->name;
        }
        if (call->number == number && call->takes_descriptor) {
            read_file_name(tid, (int)arguments[0], glimpse);
        }
    }
    /* That is how a client with a timeout waits for its one connection. */
    int polled = 0;
    if (glimpse->call && wly_is_one_of(glimpse->call, "poll ppoll") && arguments[1] == 1 &&
        wly_read_memory(tid, arguments[0], &polled, sizeof polled)) {
        read_file_name(tid, polled, glimpse);
    }
    if (number == SYS_futex) {
        read_lock(tid, arguments, glimpse);
    }
}

int wly_take_snapshot(uint32_t tid, struct wly_thread_glimpse *glimpse)
{
    struct call_text call;
    int result = read_call(tid, 0, &call, &glimpse->evidence.time_ns);
    if (result == 0) {
        describe(tid, call.text, glimpse);
    }
    return result;
}

int wly_catch_snapshot(uint32_t tid, struct wly_thread_glimpse *glimpse)
{
    uint64_t deadline_ns = wly_now_ns() + PATIENCE_NS;
    struct wly_thread_glimpse *again = wly_allocate(1, sizeof *again);
    int result;
    do {
        struct call_text first, second;
        memset(glimpse, 0, offsetof(struct wly_thread_glimpse, stack));
        result = read_call(tid, deadline_ns, &first, &glimpse->evidence.time_ns);
        if (result == 0) {
            describe(tid, first.text, glimpse);
            result = read_call(tid, deadline_ns, &second, &again->evidence.time_ns);
        }
        if (result == 0) {
            read_stack(tid, glimpse->registers.values[WLY_STACK_POINTER], again);
            bool is_same = strcmp(first.text, second.text) == 0 &&
                           again->stack_bytes == glimpse->stack_bytes &&
                           memcmp(again->stack, glimpse->stack, again->stack_bytes) == 0;
            result = is_same ? 0 : -EAGAIN;
        }
    } while (result == -EAGAIN && wly_now_ns() < deadline_ns);
    free(again);
    return result;
}
