/* The C library's own functions, or those of a library that was preloaded after this one. */
#ifndef WLY_SOCKETS_NEXT_H
#define WLY_SOCKETS_NEXT_H

#define WLY_STANDS_IN __attribute__((visibility("default")))

// clang-format off
#define WLY_EACH_CALL(apply)                                                                       \
    apply(read) apply(readv) apply(recv) apply(recvfrom) apply(recvmsg) apply(recvmmsg)            \
    apply(__read_chk) apply(__recv_chk) apply(__recvfrom_chk) apply(preadv2) apply(preadv64v2)     \
    apply(write) apply(writev) apply(send) apply(sendto) apply(sendmsg) apply(sendmmsg)            \
    apply(pwritev2) apply(pwritev64v2) apply(sendfile) apply(sendfile64) apply(splice)             \
    apply(vdprintf) apply(__vdprintf_chk)                                                          \
    apply(listen) apply(accept) apply(accept4) apply(connect) apply(setsockopt) apply(getsockopt)  \
    apply(dup) apply(dup2) apply(dup3) apply(fcntl) apply(fcntl64) apply(fdopen)                   \
    apply(close) apply(fclose) apply(close_range) apply(closefrom) apply(shutdown)                 \
    apply(epoll_wait) apply(epoll_pwait) apply(epoll_pwait2) apply(poll) apply(ppoll)              \
    apply(__poll_chk) apply(__ppoll_chk) apply(select) apply(pselect)                              \
    apply(setuid) apply(seteuid) apply(setreuid) apply(setresuid) apply(chroot) apply(_exit)       \
    apply(prctl) apply(syscall) apply(execve) apply(execv) apply(execvp) apply(execvpe)
// clang-format on

#define WLY_CALL_NUMBER(name) WLY_CALL_##name,
enum wly_call {
    WLY_EACH_CALL(WLY_CALL_NUMBER) WLY_CALL_COUNT
};

typedef void wly_function(void);
extern wly_function *wly_next_functions[WLY_CALL_COUNT];

wly_function *wly_find_next(enum wly_call call);

/* At loading, since a later search would not be safe in a signal handler. */
void wly_find_all_next(void);

/* Another library's constructor may call before this one's has run. */
static inline wly_function *wly_next(enum wly_call call)
{
    wly_function *function = __atomic_load_n(&wly_next_functions[call], __ATOMIC_RELAXED);
    return __builtin_expect(function != 0, 1) ? function : wly_find_next(call);
}

#define WLY_NEXT(name) ((__typeof__(&(name)))wly_next(WLY_CALL_##name))

#endif
