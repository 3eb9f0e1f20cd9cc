/* The calls in which an event loop waits. They end its work on the request that it has just read,
 * and tell the collector when the loop is busy. */
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "sockets/next.h"
#include "sockets/thread.h"

/* Old C libraries do not declare the first, and the others are of _FORTIFY_SOURCE. */
int epoll_pwait2(int epfd, struct epoll_event *events, int maxevents,
                 const struct timespec *timeout, const sigset_t *ss);
int __poll_chk(struct pollfd *fds, nfds_t nfds, int timeout, size_t fdslen);
int __ppoll_chk(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const sigset_t *ss,
                size_t fdslen);

/* Returns whether the end of the wait is to be noted. */
static bool begin_wait(bool may_sleep)
{
    struct wly_server_thread *thread = &wly_server_thread;
    thread->is_loop = true;
    if (!thread->serves || !wly_connections_are_on() || !wly_enter()) {
        return false;
    }
    int saved_errno = errno;
    wly_thread_turn_to(NULL);
    if (may_sleep) {
        thread->latest = (struct wly_request_ref){0};
        wly_stamp_loop(true);
    }
    errno = saved_errno;
    wly_leave();
    return may_sleep;
}

/* A wait for one descriptor is a blocking call with a time limit, and one for none a sleep. */
static bool begin_poll(nfds_t count, bool may_sleep)
{
    return count > 1 && begin_wait(may_sleep);
}

static bool begin_select(int limit, const fd_set *reading, const fd_set *writing, bool may_sleep)
{
    nfds_t count = 0;
    for (int descriptor = 0; count < 2 && descriptor < limit && descriptor < FD_SETSIZE;
         descriptor++) {
        count += (reading && FD_ISSET(descriptor, reading)) ||
                 (writing && FD_ISSET(descriptor, writing));
    }
    return begin_poll(count, may_sleep);
}

static int end_wait(bool is_noted, int result)
{
    if (is_noted && wly_connections_are_on() && wly_enter()) {
        int saved_errno = errno;
        wly_stamp_loop(false);
        errno = saved_errno;
        wly_leave();
    }
    return result;
}

static bool may_sleep_for(const struct timespec *timeout)
{
    return !timeout || timeout->tv_sec || timeout->tv_nsec;
}

WLY_STANDS_IN int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    bool is_noted = begin_wait(timeout != 0);
    return end_wait(is_noted, WLY_NEXT(epoll_wait)(epfd, events, maxevents, timeout));
}

WLY_STANDS_IN int epoll_pwait(int epfd, struct epoll_event *events, int maxevents, int timeout,
                              const sigset_t *ss)
{
    bool is_noted = begin_wait(timeout != 0);
    return end_wait(is_noted, WLY_NEXT(epoll_pwait)(epfd, events, maxevents, timeout, ss));
}

WLY_STANDS_IN int epoll_pwait2(int epfd, struct epoll_event *events, int maxevents,
                               const struct timespec *timeout, const sigset_t *ss)
{
    bool is_noted = begin_wait(may_sleep_for(timeout));
    return end_wait(is_noted, WLY_NEXT(epoll_pwait2)(epfd, events, maxevents, timeout, ss));
}

WLY_STANDS_IN int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    bool is_noted = begin_poll(nfds, timeout != 0);
    return end_wait(is_noted, WLY_NEXT(poll)(fds, nfds, timeout));
}

WLY_STANDS_IN int __poll_chk(struct pollfd *fds, nfds_t nfds, int timeout, size_t fdslen)
{
    bool is_noted = begin_poll(nfds, timeout != 0);
    return end_wait(is_noted, WLY_NEXT(__poll_chk)(fds, nfds, timeout, fdslen));
}

WLY_STANDS_IN int ppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout,
                        const sigset_t *ss)
{
    bool is_noted = begin_poll(nfds, may_sleep_for(timeout));
    return end_wait(is_noted, WLY_NEXT(ppoll)(fds, nfds, timeout, ss));
}

WLY_STANDS_IN int __ppoll_chk(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout,
                              const sigset_t *ss, size_t fdslen)
{
    bool is_noted = begin_poll(nfds, may_sleep_for(timeout));
    return end_wait(is_noted, WLY_NEXT(__ppoll_chk)(fds, nfds, timeout, ss, fdslen));
}

WLY_STANDS_IN int select(int nfds, fd_set *restrict readfds, fd_set *restrict writefds,
                         fd_set *restrict exceptfds, struct timeval *restrict timeout)
{
    bool is_noted =
        begin_select(nfds, readfds, writefds, !timeout || timeout->tv_sec || timeout->tv_usec);
    return end_wait(is_noted, WLY_NEXT(select)(nfds, readfds, writefds, exceptfds, timeout));
}

WLY_STANDS_IN int pselect(int nfds, fd_set *restrict readfds, fd_set *restrict writefds,
                          fd_set *restrict exceptfds, const struct timespec *restrict timeout,
                          const sigset_t *restrict sigmask)
{
    bool is_noted = begin_select(nfds, readfds, writefds, may_sleep_for(timeout));
    return end_wait(is_noted,
                    WLY_NEXT(pselect)(nfds, readfds, writefds, exceptfds, timeout, sigmask));
}
