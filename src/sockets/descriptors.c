#include "sockets/descriptors.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/un.h>
#include <unistd.h>

#include "sockets/arrival.h"
#include "sockets/calls.h"
#include "sockets/lock.h"
#include "sockets/next.h"
#include "sockets/pointers.h"
#include "sockets/requests.h"
#include "sockets/thread.h"

/* The kernel's counts include SYN, FIN and an urgent byte. */
#define UNCOUNTED_BYTES 3U

/* Old C libraries do not declare these. */
int close_range(unsigned fd, unsigned max_fd, int flags);
void closefrom(int lowfd);

static pid_t owner;
static bool has_accepted;

void wly_descriptors_own(void)
{
    owner = getpid();
}

bool wly_descriptors_are_ours(void)
{
    return wly_connections_are_on() && getpid() == owner;
}

bool wly_has_accepted(void)
{
    return __atomic_load_n(&has_accepted, __ATOMIC_RELAXED) && wly_connections_are_on();
}

/* Returns errno for leave(), or -1. */
static int enter(void)
{
    return wly_descriptors_are_ours() && wly_enter() ? errno : -1;
}

static void leave(int saved_errno)
{
    wly_leave();
    errno = saved_errno;
}

/* Without printf(), since accept() and connect() may be called in signal handlers. */
static char *put_number(char *at, unsigned number)
{
    char digits[10];
    size_t count = 0;
    do {
        digits[count++] = (char)('0' + number % 10);
    } while (number /= 10);
    while (count) {
        *at++ = digits[--count];
    }
    *at = '\0';
    return at;
}

static char *put_ipv4(char *at, const uint8_t *bytes)
{
    for (size_t i = 0; i < 4; i++) {
        at = put_number(i ? stpcpy(at, ".") : at, bytes[i]);
    }
    return at;
}

/* A long path keeps its end. */
static void name_path(char *name, const struct sockaddr_un *address, size_t length)
{
    const char *path = address->sun_path;
    bool is_abstract = length && !*path;
    length = strnlen(path += is_abstract, length - is_abstract);
    char *at = stpcpy(name, is_abstract ? "unix @" : "unix ");
    size_t room = WLY_PEER_BYTES - 1 - (size_t)(at - name);
    size_t skipped = length > room ? length - room : 0;
    *(char *)mempcpy(at, path + skipped, length - skipped) = '\0';
}

/* Returns false for a family that is not recorded. */
static bool name_address(char *name, const struct sockaddr_storage *address, socklen_t bytes)
{
    const struct sockaddr_in *four = (const void *)address;
    const struct sockaddr_in6 *six = (const void *)address;
    if (address->ss_family == AF_UNIX) {
        name_path(name, (const void *)address, bytes - offsetof(struct sockaddr_un, sun_path));
        return true;
    }
    if (address->ss_family == AF_INET) {
        name = put_ipv4(name, (const uint8_t *)&four->sin_addr);
    } else if (address->ss_family != AF_INET6) {
        return false;
    } else if (IN6_IS_ADDR_V4MAPPED(&six->sin6_addr)) {
        name = put_ipv4(name, &six->sin6_addr.s6_addr[12]);
    } else {
        inet_ntop(AF_INET6, &six->sin6_addr, stpcpy(name, "["), INET6_ADDRSTRLEN);
        name = stpcpy(name + strlen(name), "]");
    }
    put_number(stpcpy(name, ":"), ntohs(four->sin_port));
    return true;
}

static int option_of(int descriptor, int name)
{
    int value = -1;
    WLY_NEXT(getsockopt)(descriptor, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

/* The client of a Unix socket seldom has a name. One that has reset its connection has no address,
 * but its request can still be read. */
static void name_client(struct wly_connection *connection, int descriptor)
{
    struct sockaddr_storage address = {0};
    socklen_t bytes = sizeof address;
    struct ucred client = {0};
    getpeername(descriptor, (struct sockaddr *)&address, &bytes);
    if (address.ss_family == AF_UNIX) {
        WLY_NEXT(getsockopt)
        (descriptor, SOL_SOCKET, SO_PEERCRED, &client, &(socklen_t){sizeof client});
        put_number(stpcpy(connection->peer, "pid "), (unsigned)client.pid);
    } else {
        connection->is_tcp = name_address(connection->peer, &address, bytes) &&
                             option_of(descriptor, SO_PROTOCOL) == IPPROTO_TCP;
    }
}

/* The kernel's counts show whether the program has used the socket in some way that was not seen.
 */
static void check_counts(const struct wly_connection *connection, int descriptor)
{
    struct tcp_info info = {0};
    int unread = 0;
    if (!connection->is_accepted || !connection->has_arrivals || connection->is_shared ||
        connection->is_being_read || connection->is_being_written ||
        connection->forks != wly_forks ||
        WLY_NEXT(getsockopt)(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info})) {
        return;
    }
    uint64_t read_bytes = connection->read_bytes + UNCOUNTED_BYTES;
    if (info.tcpi_bytes_acked > connection->written_bytes + UNCOUNTED_BYTES ||
        (info.tcpi_bytes_received > read_bytes && ioctl(descriptor, SIOCINQ, &unread) == 0 &&
         info.tcpi_bytes_received > read_bytes + (unsigned)unread)) {
        wly_tell_of_unseen("a connection was read or written through io_uring, stdio or bare "
                           "system calls, which --sockets cannot see");
    }
}

/* `open_descriptor` is -1 if the socket is no longer there. */
static void bind_descriptor(int descriptor, struct wly_connection *connection, int open_descriptor)
{
    struct wly_connection *ended = wly_connection_bind(descriptor, connection);
    if (!ended) {
        return;
    }
    if (ended == connection) {
        wly_tell_of_unseen("there was no memory to follow a connection");
    }
    if (ended->is_accepted) {
        wly_thread_turn_to(ended);
        wly_lock_take(&ended->lock);
        wly_request_close(ended, open_descriptor);
        wly_lock_release(&ended->lock);
    }
    if (open_descriptor >= 0) {
        check_counts(ended, open_descriptor);
    }
    wly_connection_free(ended);
}

static void add_accepted(int descriptor, bool is_shared)
{
    struct wly_connection *connection = wly_connection_new();
    if (!connection) {
        wly_tell_of_unseen("there was no memory to follow a connection");
        return;
    }
    __atomic_store_n(&has_accepted, true, __ATOMIC_RELAXED);
    connection->is_accepted = true;
    connection->is_shared = is_shared;
    connection->forks = wly_forks;
    name_client(connection, descriptor);
    connection->has_arrivals =
        wly_mark_accepted(descriptor, connection->is_tcp) && connection->is_tcp;
    bind_descriptor(descriptor, connection, -1);
}

void wly_descriptor_accepted(int descriptor)
{
    int saved_errno = descriptor < 0 ? -1 : enter();
    if (saved_errno >= 0) {
        add_accepted(descriptor, false);
        leave(saved_errno);
    }
}

void wly_descriptor_inherited(int descriptor)
{
    int saved_errno = enter();
    if (saved_errno >= 0) {
        if (wly_is_marked_accepted(descriptor)) {
            add_accepted(descriptor, true);
        }
        leave(saved_errno);
    }
}

void wly_descriptor_copied(int from, int to)
{
    struct wly_connection *connection = wly_connection_of(from);
    int saved_errno = to >= 0 && connection != wly_connection_of(to) ? enter() : -1;
    if (saved_errno >= 0) {
        bind_descriptor(to, connection, -1);
        leave(saved_errno);
    }
}

void wly_descriptor_stale(int descriptor)
{
    int saved_errno = enter();
    if (saved_errno >= 0) {
        struct wly_connection *connection = wly_connection_of(descriptor);
        if (connection) {
            connection->request.forks--; /* when it was closed is unknown */
        }
        bind_descriptor(descriptor, NULL, -1);
        leave(saved_errno);
    }
}

void wly_descriptors_closing(unsigned first, unsigned last)
{
    int at = first != last                   ? wly_next_connected(first)
             : wly_connection_of((int)first) ? (int)first
                                             : -1;
    int saved_errno = at >= 0 && (unsigned)at <= last ? enter() : -1;
    if (saved_errno >= 0) {
        for (; at >= 0 && (unsigned)at <= last;
             at = (unsigned)at < last ? wly_next_connected((unsigned)at + 1) : -1) {
            bind_descriptor(at, NULL, at);
        }
        leave(saved_errno);
    }
}

void wly_descriptors_abandoned(void)
{
    int saved_errno = enter();
    if (saved_errno < 0) {
        return;
    }
    for (int at = wly_next_connected(0); at >= 0; at = wly_next_connected((unsigned)at + 1)) {
        struct wly_connection *connection = wly_connection_of(at);
        if (connection && connection->is_accepted) {
            wly_thread_turn_to(connection);
            wly_lock_take(&connection->lock);
            wly_request_close(connection, at);
            connection->request.id = 0;
            wly_lock_release(&connection->lock);
            check_counts(connection, at);
        }
    }
    leave(saved_errno);
}

void wly_descriptor_drop_arrivals(int descriptor)
{
    struct wly_connection *connection = wly_connection_of(descriptor);
    if (connection && connection->has_arrivals) {
        int saved_errno = errno;
        wly_mark_accepted(descriptor, false);
        connection->has_arrivals = false;
        errno = saved_errno;
    }
}

void wly_descriptor_read_bare(int descriptor)
{
    const struct wly_connection *connection = wly_connection_of(descriptor);
    int saved_errno = connection && connection->has_arrivals ? enter() : -1;
    if (saved_errno >= 0) {
        wly_descriptor_drop_arrivals(descriptor);
        wly_tell_of_unseen(
            "a connection was read by a bare system call, which --sockets cannot see");
        leave(saved_errno);
    }
}

/* A receiver without this library would see the times, so it is for the receiver to turn them on.
 * Until the sender closes its copy, it strips whatever comes. */
static void send_away(int descriptor)
{
    struct wly_connection *connection = wly_connection_of(descriptor);
    if (connection && connection->is_accepted) {
        int saved_errno = errno;
        connection->is_shared = true;
        connection->request.forks--; /* the receiver may be the one to answer */
        wly_mark_accepted(descriptor, false);
        errno = saved_errno;
    }
}

void wly_descriptors_passed(const struct msghdr *message, bool were_received)
{
    for (struct cmsghdr *control = CMSG_FIRSTHDR(message); control;
         control = CMSG_NXTHDR((struct msghdr *)message, control)) {
        size_t room =
            message->msg_controllen - (size_t)((char *)control - (char *)message->msg_control);
        if (control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS ||
            control->cmsg_len > room) {
            continue;
        }
        for (size_t at = CMSG_LEN(0); at + sizeof(int) <= control->cmsg_len; at += sizeof(int)) {
            int descriptor;
            memcpy(&descriptor, (char *)control + at, sizeof descriptor);
            (were_received ? wly_descriptor_inherited : send_away)(descriptor);
        }
    }
}

WLY_STANDS_IN int listen(int fd, int n)
{
    int result = WLY_NEXT(listen)(fd, n);
    int saved_errno = result == 0 ? enter() : -1;
    if (saved_errno >= 0) {
        wly_stamps_start_serving();
        wly_stamps_attach();
        wly_server_thread.serves = true;
        leave(saved_errno);
    }
    return result;
}

/* A worker that has inherited its listener starts its recorder here, if it can before it waits. */
static void before_accept(void)
{
    if (wly_connections_are_on() && wly_enter()) {
        int saved_errno = errno;
        wly_thread_turn_to(NULL);
        wly_stamps_start();
        wly_server_thread.serves = true;
        leave(saved_errno);
    }
}

WLY_STANDS_IN int accept(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len)
{
    before_accept();
    int accepted = WLY_NEXT(accept)(fd, addr, addr_len);
    wly_descriptor_accepted(accepted);
    return accepted;
}

WLY_STANDS_IN int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len, int flags)
{
    before_accept();
    int accepted = WLY_NEXT(accept4)(fd, addr, addr_len, flags);
    wly_descriptor_accepted(accepted);
    return accepted;
}

/* The call begins before the connect, which may itself be what takes long. */
static void add_outgoing(int descriptor, const struct sockaddr *given, socklen_t bytes)
{
    struct sockaddr_storage address = {0};
    char name[WLY_PEER_BYTES];
    if (!wly_is_readable(given, bytes)) {
        return;
    }
    memcpy(&address, given, bytes);
    struct wly_connection *connection =
        name_address(name, &address, bytes) && option_of(descriptor, SO_TYPE) == SOCK_STREAM
            ? wly_connection_new()
            : NULL;
    if (connection) {
        memcpy(connection->peer, name, sizeof name);
        wly_call_begin(connection);
        bind_descriptor(descriptor, connection, -1);
    }
}

WLY_STANDS_IN int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    bool is_new = len >= sizeof(sa_family_t) && len <= sizeof(struct sockaddr_storage) &&
                  !wly_connection_of(fd);
    int saved_errno = is_new ? enter() : -1;
    if (saved_errno >= 0) {
        add_outgoing(fd, addr.__sockaddr__, len);
        leave(saved_errno);
    }
    return WLY_NEXT(connect)(fd, addr, len);
}

WLY_STANDS_IN int setsockopt(int fd, int level, int optname, const void *optval, socklen_t optlen)
{
    struct wly_connection *connection = wly_connection_of(fd);
    /* With TLS in the kernel, read() and recvmsg() treat an alert differently. */
    bool changes_layer = level == IPPROTO_TCP && optname == TCP_ULP;
    int result = WLY_NEXT(setsockopt)(fd, level, optname, optval, optlen);
    if (connection && result == 0 && (changes_layer || wly_is_timestamp_option(level, optname))) {
        wly_descriptor_drop_arrivals(fd);
    }
    return result;
}

WLY_STANDS_IN int getsockopt(int fd, int level, int optname, void *restrict optval,
                             socklen_t *restrict optlen)
{
    int result = WLY_NEXT(getsockopt)(fd, level, optname, optval, optlen);
    int flags;
    if (result == 0 && wly_is_timestamp_option(level, optname) && *optlen >= sizeof flags) {
        memcpy(&flags, optval, sizeof flags);
        flags = wly_is_our_timestamping(flags) ? 0 : flags;
        memcpy(optval, &flags, sizeof flags);
    }
    return result;
}

WLY_STANDS_IN int dup(int fd)
{
    int copy = WLY_NEXT(dup)(fd);
    wly_descriptor_copied(fd, copy);
    return copy;
}

WLY_STANDS_IN int dup2(int fd, int fd2)
{
    int copy = WLY_NEXT(dup2)(fd, fd2);
    wly_descriptor_copied(fd, copy);
    return copy;
}

WLY_STANDS_IN int dup3(int fd, int fd2, int flags)
{
    int copy = WLY_NEXT(dup3)(fd, fd2, flags);
    wly_descriptor_copied(fd, copy);
    return copy;
}

static int control(__typeof__(&fcntl) next, int descriptor, int command, va_list arguments)
{
    int result = next(descriptor, command, va_arg(arguments, void *));
    if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) {
        wly_descriptor_copied(descriptor, result);
    }
    return result;
}

WLY_STANDS_IN int fcntl(int fd, int cmd, ...)
{
    va_list arguments;
    va_start(arguments, cmd);
    int result = control(WLY_NEXT(fcntl), fd, cmd, arguments);
    va_end(arguments);
    return result;
}

WLY_STANDS_IN int fcntl64(int fd, int cmd, ...)
{
    va_list arguments;
    va_start(arguments, cmd);
    int result = control(WLY_NEXT(fcntl64), fd, cmd, arguments);
    va_end(arguments);
    return result;
}

/* The C library's streams read and write through names of its own. */
WLY_STANDS_IN FILE *fdopen(int fd, const char *modes)
{
    const struct wly_connection *connection = wly_connection_of(fd);
    int saved_errno = connection && connection->is_accepted ? enter() : -1;
    if (saved_errno >= 0) {
        wly_tell_of_unseen("a connection was given to stdio, which --sockets cannot see");
        leave(saved_errno);
    }
    return WLY_NEXT(fdopen)(fd, modes);
}

/* Afterwards the socket looks as if the client had left. */
WLY_STANDS_IN int shutdown(int fd, int how)
{
    struct wly_connection *connection = wly_connection_of(fd);
    int saved_errno = connection && connection->is_accepted ? enter() : -1;
    if (saved_errno >= 0) {
        wly_lock_take(&connection->lock);
        connection->was_shut_first |=
            !__atomic_load_n(&connection->has_read_end, __ATOMIC_RELAXED) &&
            !wly_has_client_left(fd);
        wly_lock_release(&connection->lock);
        leave(saved_errno);
    }
    return WLY_NEXT(shutdown)(fd, how);
}

WLY_STANDS_IN int close(int fd)
{
    wly_descriptors_closing((unsigned)fd, (unsigned)fd);
    return WLY_NEXT(close)(fd);
}

WLY_STANDS_IN int fclose(FILE *stream)
{
    int saved_errno = errno;
    unsigned descriptor = (unsigned)fileno(stream);
    errno = saved_errno;
    wly_descriptors_closing(descriptor, descriptor);
    return WLY_NEXT(fclose)(stream);
}

WLY_STANDS_IN int close_range(unsigned fd, unsigned max_fd, int flags)
{
    if (!flags) {
        wly_descriptors_closing(fd, max_fd);
    }
    return WLY_NEXT(close_range)(fd, max_fd, flags);
}

WLY_STANDS_IN void closefrom(int lowfd)
{
    wly_descriptors_closing(lowfd < 0 ? 0 : (unsigned)lowfd, WLY_MAX_DESCRIPTORS);
    WLY_NEXT(closefrom)(lowfd);
}
