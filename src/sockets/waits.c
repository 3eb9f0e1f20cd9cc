/* The calls in which an event loop waits. They end its work on the request that it has just read,
 * and tell the collector when the loop is busy. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "sockets/next.h"
#include "sockets/pointers.h"
#include "sockets/thread.h"

/* Old C libraries do not declare the first, and the others are of _FORTIFY_SOURCE. */
int epoll_pwait2(int epfd, struct epoll_event *events, int maxevents,
                 const struct timespec *timeout, const sigset_t *ss);
int __poll_chk(struct pollfd *fds, nfds_t nfds, int timeout, size_t fdslen);
int __ppoll_chk(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const sigset_t *ss,
                size_t fdslen);

/* A time limit in any of its forms. It is looked at only in a thread that serves. */
struct limit {
    const void *start;
    size_t bytes;
};

#define LIMIT(pointer) ((struct limit){(pointer), sizeof *(pointer)})

static const struct timespec zero;

static struct limit in_ms(int timeout)
{
    return (struct limit){timeout ? NULL : &zero, 0};
}

static bool is_zero(struct limit limit)
{
    return limit.start && wly_is_readable(limit.start, limit.bytes) &&
           memcmp(limit.start, &zero, limit.bytes) == 0;
}

/* Returns whether the end of the wait is to be noted. */
static bool begin_wait(struct limit limit)
{
    struct wly_server_thread *thread = &wly_server_thread;
    thread->is_loop = true;
    if (!thread->serves || !wly_connections_are_on() || !wly_enter()) {
        return false;
    }
    int saved_errno = errno;
    bool may_sleep = !is_zero(limit);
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
static bool begin_poll(nfds_t count, struct limit limit)
{
    return count > 1 && begin_wait(limit);
}

static bool begin_select(int end, const fd_set *reading, const fd_set *writing, struct limit limit)
{
    end = end < FD_SETSIZE ? end : FD_SETSIZE;
    size_t bytes = end > 0 ? (size_t)(end + NFDBITS - 1) / NFDBITS * sizeof(fd_mask) : 0;
    if (!wly_connections_are_on() || (reading && !wly_is_readable(reading, bytes)) ||
        (writing && !wly_is_readable(writing, bytes))) {
        return false;
    }
    nfds_t count = 0;
    for (int descriptor = 0; count < 2 && descriptor < end; descriptor++) {
        count += (reading && FD_ISSET(descriptor, reading)) ||
                 (writing && FD_ISSET(descriptor, writing));
    }
    return begin_poll(count, limit);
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

static int end_epoll(bool is_noted, const struct epoll_event *events, int result)
{
    uint32_t all = 0;
    for (int i = 0; i < result; i++) {
        all |= events[i].events;
    }
    wly_server_thread.has_heard_of_hang_up = all & (EPOLLRDHUP | EPOLLHUP | EPOLLERR);
    return end_wait(is_noted, result);
}

static int end_poll(bool is_noted, const struct pollfd *descriptors, nfds_t count, int result)
{
    int all = 0;
    for (nfds_t i = 0; result > 0 && i < (unsigned)count; i++) {
        all |= descriptors[i].revents;
    }
    wly_server_thread.has_heard_of_hang_up = all & (POLLRDHUP | POLLHUP | POLLERR);
    return end_wait(is_noted, result);
}

WLY_STANDS_IN int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    bool is_noted = begin_wait(in_ms(timeout));
    return end_epoll(is_noted, events, WLY_NEXT(epoll_wait)(epfd, events, maxevents, timeout));
}

WLY_STANDS_IN int epoll_pwait(int epfd, struct epoll_event *events, int maxevents, int timeout,
                              const sigset_t *ss)
{
    bool is_noted = begin_wait(in_ms(timeout));
    return end_epoll(is_noted, events, WLY_NEXT(epoll_pwait)(epfd, events, maxevents, timeout, ss));
}

WLY_STANDS_IN int epoll_pwait2(int epfd, struct epoll_event *events, int maxevents,
                               const struct timespec *timeout, const sigset_t *ss)
{
    bool is_noted = begin_wait(LIMIT(timeout));
    return end_epoll(is_noted, events,
                     WLY_NEXT(epoll_pwait2)(epfd, events, maxevents, timeout, ss));
}

WLY_STANDS_IN int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    bool is_noted = begin_poll(nfds, in_ms(timeout));
    return end_poll(is_noted, fds, nfds, WLY_NEXT(poll)(fds, nfds, timeout));
}

WLY_STANDS_IN int __poll_chk(struct pollfd *fds, nfds_t nfds, int timeout, size_t fdslen)
{
    bool is_noted = begin_poll(nfds, in_ms(timeout));
    return end_poll(is_noted, fds, nfds, WLY_NEXT(__poll_chk)(fds, nfds, timeout, fdslen));
}

WLY_STANDS_IN int ppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout,
                        const sigset_t *ss)
{
    bool is_noted = begin_poll(nfds, LIMIT(timeout));
    return end_poll(is_noted, fds, nfds, WLY_NEXT(ppoll)(fds, nfds, timeout, ss));
}

WLY_STANDS_IN int __ppoll_chk(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout,
                              const sigset_t *ss, size_t fdslen)
{
    bool is_noted = begin_poll(nfds, LIMIT(timeout));
    return end_poll(is_noted, fds, nfds, WLY_NEXT(__ppoll_chk)(fds, nfds, timeout, ss, fdslen));
}

WLY_STANDS_IN int select(int nfds, fd_set *restrict readfds, fd_set *restrict writefds,
                         fd_set *restrict exceptfds, struct timeval *restrict timeout)
{
    bool is_noted = begin_select(nfds, readfds, writefds, LIMIT(timeout));
    return end_wait(is_noted, WLY_NEXT(select)(nfds, readfds, writefds, exceptfds, timeout));
}

WLY_STANDS_IN int pselect(int nfds, fd_set *restrict readfds, fd_set *restrict writefds,
                          fd_set *restrict exceptfds, const struct timespec *restrict timeout,
                          const sigset_t *restrict sigmask)
{
    bool is_noted = begin_select(nfds, readfds, writefds, LIMIT(timeout));
    return end_wait(is_noted,
                    WLY_NEXT(pselect)(nfds, readfds, writefds, exceptfds, timeout, sigmask));
}
