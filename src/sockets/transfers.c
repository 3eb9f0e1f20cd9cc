/* The calls that read and write. On a descriptor that is no connection, each costs two loads. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "sockets/arrival.h"
#include "sockets/calls.h"
#include "sockets/descriptors.h"
#include "sockets/lock.h"
#include "sockets/next.h"
#include "sockets/pointers.h"
#include "sockets/requests.h"
#include "sockets/thread.h"

/* What _FORTIFY_SOURCE makes of the calls. */
ssize_t __read_chk(int fd, void *buf, size_t nbytes, size_t buflen);
ssize_t __recv_chk(int fd, void *buf, size_t n, size_t buflen, int flags);
ssize_t __recvfrom_chk(int fd, void *buf, size_t n, size_t buflen, int flags, __SOCKADDR_ARG addr,
                       socklen_t *addr_len);
int __dprintf_chk(int fd, int flag, const char *fmt, ...);
int __vdprintf_chk(int fd, int flag, const char *fmt, va_list arg);

/* These take nothing of a request out of the socket. */
#define NOT_READING (MSG_PEEK | MSG_OOB | MSG_ERRQUEUE)

#define MOST_UNTIMED_READS 4U

/* One call on a connection. */
struct transfer {
    struct wly_connection *connection; /* NULL if the descriptor is none */
    uint32_t serial;
    int descriptor;
    uint64_t realtime_ns;
    struct wly_writing writing;
    const struct iovec *first; /* of a write's buffers, or NULL */
};

static inline struct transfer transfer_on(int descriptor)
{
    struct wly_connection *connection = wly_connection_of(descriptor);
    return (struct transfer){
        .connection = connection,
        .serial = connection ? __atomic_load_n(&connection->serial, __ATOMIC_RELAXED) : 0,
        .descriptor = descriptor};
}

/* Returns false, having locked nothing, if the connection has been closed meanwhile. */
static bool lock(const struct transfer *transfer)
{
    wly_lock_take(&transfer->connection->lock);
    if (transfer->connection->serial != transfer->serial) {
        wly_lock_release(&transfer->connection->lock);
        return false;
    }
    return true;
}

/* A thread that waits for its own call's return has not turned to anything else. */
static inline struct transfer begin_reading(int descriptor)
{
    struct transfer transfer = transfer_on(descriptor);
    struct wly_connection *connection = transfer.connection;
    if (connection) {
        __atomic_store_n(&connection->is_being_read, true, __ATOMIC_RELAXED);
    }
    if (connection && (connection->is_accepted || wly_server_thread.is_loop) && wly_enter()) {
        int saved_errno = errno;
        wly_thread_turn_to(connection->is_accepted ? connection : connection->caller.connection);
        if (connection->is_accepted) {
            wly_stamps_attach();
        }
        errno = saved_errno;
        wly_leave();
    }
    return transfer;
}

/* A child may have turned the times off for a program that then had no use for the connection. */
static void keep_times_on(const struct transfer *transfer)
{
    struct wly_connection *connection = transfer->connection;
    if (transfer->realtime_ns) {
        connection->untimed_reads = 0;
    } else if (connection->has_arrivals && connection->untimed_reads < MOST_UNTIMED_READS) {
        connection->untimed_reads++;
        wly_mark_accepted(transfer->descriptor, true);
    }
}

static void note_read(const struct transfer *transfer, const struct wly_received *received)
{
    struct wly_connection *connection = transfer->connection;
    __atomic_fetch_add(&connection->read_bytes, received->bytes, __ATOMIC_RELAXED);
    if (!wly_enter()) {
        return;
    }
    int saved_errno = errno;
    if (lock(transfer)) {
        if (connection->is_accepted) {
            wly_request_read(connection, transfer->descriptor, received);
            keep_times_on(transfer);
        } else {
            wly_call_return(connection);
        }
        wly_lock_release(&connection->lock);
    }
    errno = saved_errno;
    wly_leave();
}

static inline ssize_t end_reading(const struct transfer *transfer, ssize_t count,
                                  const struct iovec *buffers, size_t buffer_count, int flags)
{
    if (transfer->connection && count > 0 && !(flags & NOT_READING)) {
        note_read(transfer, &(struct wly_received){flags & MSG_TRUNC ? NULL : buffers, buffer_count,
                                                   (size_t)count, transfer->realtime_ns});
    }
    if (transfer->connection && (count < 0 ? errno == ECONNRESET : !count)) {
        __atomic_store_n(&transfer->connection->has_read_end, true, __ATOMIC_RELAXED);
    }
    if (transfer->connection) {
        __atomic_store_n(&transfer->connection->is_being_read, false, __ATOMIC_RELEASE);
    }
    return count;
}

static inline bool is_timed(const struct transfer *transfer)
{
    return transfer->connection && transfer->connection->has_arrivals;
}

static size_t total_bytes(const struct iovec *buffers, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes =
            buffers[i].iov_len > INT_MAX || bytes > INT_MAX ? SIZE_MAX : bytes + buffers[i].iov_len;
    }
    return bytes;
}

/* Only recvmsg() gives the time of arrival. It does what the other calls do, but for a length of 0
 * and for arguments that they refuse. Returns false if the program's own call is to be made. */
static bool receive_instead(struct transfer *transfer, struct msghdr *message, int flags,
                            ssize_t *count)
{
    size_t bytes = total_bytes(message->msg_iov, message->msg_iovlen);
    if (!bytes || bytes > INT_MAX) {
        return false;
    }
    int saved_errno = errno;
    *count = wly_receive_timed(transfer->descriptor, message, flags, &transfer->realtime_ns);
    if (*count < 0 && errno == ENOTSOCK) {
        wly_descriptor_stale(transfer->descriptor);
        transfer->connection = NULL;
        errno = saved_errno;
        return false;
    }
    return true;
}

static inline bool read_instead(struct transfer *transfer, const struct iovec *buffers,
                                size_t buffer_count, int flags, ssize_t *count)
{
    return is_timed(transfer) &&
           receive_instead(
               transfer,
               &(struct msghdr){.msg_iov = (struct iovec *)buffers, .msg_iovlen = buffer_count},
               flags, count);
}

static ssize_t read_one(int descriptor, void *bytes, size_t room)
{
    struct transfer transfer = begin_reading(descriptor);
    struct iovec buffer = {bytes, room};
    ssize_t count;
    if (!read_instead(&transfer, &buffer, 1, 0, &count)) {
        count = WLY_NEXT(read)(descriptor, bytes, room);
    }
    return end_reading(&transfer, count, &buffer, 1, 0);
}

WLY_STANDS_IN ssize_t read(int fd, void *buf, size_t nbytes)
{
    return wly_connection_of(fd) ? read_one(fd, buf, nbytes) : WLY_NEXT(read)(fd, buf, nbytes);
}

WLY_STANDS_IN ssize_t __read_chk(int fd, void *buf, size_t nbytes, size_t buflen)
{
    return wly_connection_of(fd) && nbytes <= buflen
               ? read_one(fd, buf, nbytes)
               : WLY_NEXT(__read_chk)(fd, buf, nbytes, buflen);
}

WLY_STANDS_IN ssize_t readv(int fd, const struct iovec *iovec, int count)
{
    struct transfer transfer = begin_reading(fd);
    ssize_t bytes;
    bool may_be_timed = is_timed(&transfer) && (size_t)count <= IOV_MAX &&
                        wly_is_readable(iovec, (size_t)count * sizeof *iovec);
    if (!may_be_timed || !read_instead(&transfer, iovec, (size_t)count, 0, &bytes)) {
        bytes = WLY_NEXT(readv)(fd, iovec, count);
    }
    return end_reading(&transfer, bytes, iovec, (size_t)count, 0);
}

WLY_STANDS_IN ssize_t preadv2(int fp, const struct iovec *iovec, int count, off_t offset, int flags)
{
    struct transfer transfer = begin_reading(fp);
    return end_reading(&transfer, WLY_NEXT(preadv2)(fp, iovec, count, offset, flags), iovec,
                       (size_t)count, 0);
}

WLY_STANDS_IN ssize_t preadv64v2(int fp, const struct iovec *iovec, int count, off64_t offset,
                                 int flags)
{
    struct transfer transfer = begin_reading(fp);
    return end_reading(&transfer, WLY_NEXT(preadv64v2)(fp, iovec, count, offset, flags), iovec,
                       (size_t)count, 0);
}

static ssize_t receive_one(int descriptor, void *bytes, size_t room, int flags)
{
    struct transfer transfer = begin_reading(descriptor);
    struct iovec buffer = {bytes, room};
    ssize_t count;
    if (!read_instead(&transfer, &buffer, 1, flags, &count)) {
        count = WLY_NEXT(recv)(descriptor, bytes, room, flags);
    }
    return end_reading(&transfer, count, &buffer, 1, flags);
}

WLY_STANDS_IN ssize_t recv(int fd, void *buf, size_t n, int flags)
{
    return receive_one(fd, buf, n, flags);
}

WLY_STANDS_IN ssize_t __recv_chk(int fd, void *buf, size_t n, size_t buflen, int flags)
{
    return wly_connection_of(fd) && n <= buflen ? receive_one(fd, buf, n, flags)
                                                : WLY_NEXT(__recv_chk)(fd, buf, n, buflen, flags);
}

static ssize_t receive_from(int descriptor, void *bytes, size_t room, int flags,
                            struct sockaddr *address, socklen_t *address_bytes)
{
    struct transfer transfer = begin_reading(descriptor);
    struct iovec buffer = {bytes, room};
    struct msghdr message = {.msg_name = address, .msg_iov = &buffer, .msg_iovlen = 1};
    ssize_t count;
    bool may_be_timed = is_timed(&transfer) &&
                        (!address || (wly_is_writable(address_bytes, sizeof *address_bytes) &&
                                      *address_bytes <= INT_MAX));
    message.msg_namelen = may_be_timed && address ? *address_bytes : 0;
    if (!may_be_timed || !receive_instead(&transfer, &message, flags, &count)) {
        count = WLY_NEXT(recvfrom)(descriptor, bytes, room, flags, address, address_bytes);
    } else if (address && count >= 0) {
        *address_bytes = message.msg_namelen;
    }
    return end_reading(&transfer, count, &buffer, 1, flags);
}

WLY_STANDS_IN ssize_t recvfrom(int fd, void *restrict buf, size_t n, int flags, __SOCKADDR_ARG addr,
                               socklen_t *restrict addr_len)
{
    return receive_from(fd, buf, n, flags, addr.__sockaddr__, addr_len);
}

WLY_STANDS_IN ssize_t __recvfrom_chk(int fd, void *buf, size_t n, size_t buflen, int flags,
                                     __SOCKADDR_ARG addr, socklen_t *addr_len)
{
    return wly_connection_of(fd) && n <= buflen
               ? receive_from(fd, buf, n, flags, addr.__sockaddr__, addr_len)
               : WLY_NEXT(__recvfrom_chk)(fd, buf, n, buflen, flags, addr, addr_len);
}

WLY_STANDS_IN ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    struct transfer transfer = begin_reading(fd);
    ssize_t count =
        is_timed(&transfer) && !(flags & MSG_ERRQUEUE) && wly_is_writable(message, sizeof *message)
            ? wly_receive_timed(fd, message, flags, &transfer.realtime_ns)
            : WLY_NEXT(recvmsg)(fd, message, flags);
    if (count < 0) {
        return end_reading(&transfer, count, NULL, 0, flags);
    }
    if (message->msg_controllen) {
        wly_descriptors_passed(message, true);
    }
    return end_reading(&transfer, count, message->msg_iov, message->msg_iovlen, flags);
}

WLY_STANDS_IN int recvmmsg(int fd, struct mmsghdr *vmessages, unsigned vlen, int flags,
                           struct timespec *tmo)
{
    struct transfer transfer = begin_reading(fd);
    wly_descriptor_drop_arrivals(fd);
    int count = WLY_NEXT(recvmmsg)(fd, vmessages, vlen, flags, tmo);
    if (count <= 0) {
        return (int)end_reading(&transfer, count, NULL, 0, flags);
    }
    for (int i = 0; i < count; i++) {
        const struct msghdr *message = &vmessages[i].msg_hdr;
        end_reading(&transfer, vmessages[i].msg_len, message->msg_iov, message->msg_iovlen, flags);
    }
    return count;
}

static void note_writing(struct transfer *transfer)
{
    struct wly_connection *connection = transfer->connection;
    __atomic_store_n(&connection->is_being_written, true, __ATOMIC_RELAXED);
    if (!wly_enter()) {
        return;
    }
    int saved_errno = errno;
    if (connection->is_accepted) {
        wly_thread_turn_to(connection);
        wly_stamps_attach();
    }
    if (lock(transfer)) {
        if (connection->is_accepted) {
            transfer->writing = wly_reply_begin(connection, transfer->descriptor);
        } else {
            wly_call_begin(connection);
        }
        wly_lock_release(&connection->lock);
    }
    errno = saved_errno;
    wly_leave();
}

static inline struct transfer begin_writing(int descriptor, const struct iovec *first)
{
    struct transfer transfer = transfer_on(descriptor);
    if (transfer.connection) {
        transfer.first = first;
        note_writing(&transfer);
    }
    return transfer;
}

static void note_written(const struct transfer *transfer, struct wly_sent sent)
{
    struct wly_connection *connection = transfer->connection;
    __atomic_fetch_add(&connection->written_bytes, sent.bytes, __ATOMIC_RELAXED);
    if ((transfer->writing.id || transfer->writing.follows_short_read) && wly_enter()) {
        int saved_errno = errno;
        bool is_open = lock(transfer);
        wly_reply_end(is_open ? connection : NULL, transfer->descriptor, &transfer->writing, sent);
        if (is_open) {
            wly_lock_release(&connection->lock);
        }
        errno = saved_errno;
        wly_leave();
    }
    __atomic_store_n(&connection->is_being_written, false, __ATOMIC_RELEASE);
}

/* `wanted` is 0 where a short count says nothing, as at the end of a file. */
static inline ssize_t end_writing(const struct transfer *transfer, ssize_t count, size_t wanted,
                                  bool is_of_a_file)
{
    if (transfer->connection) {
        note_written(transfer,
                     (struct wly_sent){count > 0 ? (size_t)count : 0,
                                       count < 0 ? errno == EAGAIN : (size_t)count < wanted,
                                       count < 0 && (errno == EPIPE || errno == ECONNRESET),
                                       is_of_a_file, transfer->first});
    }
    return count;
}

static inline ssize_t end_writing_buffers(const struct transfer *transfer, ssize_t count,
                                          const struct iovec *buffers, size_t buffer_count)
{
    bool are_sound = transfer->connection && count >= 0;
    return end_writing(transfer, count, are_sound ? total_bytes(buffers, buffer_count) : 0, false);
}

WLY_STANDS_IN ssize_t write(int fd, const void *buf, size_t n)
{
    struct transfer transfer = begin_writing(fd, &(struct iovec){(void *)buf, n});
    return end_writing(&transfer, WLY_NEXT(write)(fd, buf, n), n, false);
}

WLY_STANDS_IN ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    struct transfer transfer = begin_writing(fd, &(struct iovec){(void *)buf, n});
    return end_writing(&transfer, WLY_NEXT(send)(fd, buf, n, flags), n, false);
}

WLY_STANDS_IN ssize_t sendto(int fd, const void *buf, size_t n, int flags,
                             __CONST_SOCKADDR_ARG addr, socklen_t addr_len)
{
    struct transfer transfer = begin_writing(fd, &(struct iovec){(void *)buf, n});
    return end_writing(&transfer, WLY_NEXT(sendto)(fd, buf, n, flags, addr, addr_len), n, false);
}

WLY_STANDS_IN ssize_t writev(int fd, const struct iovec *iovec, int count)
{
    struct transfer transfer = begin_writing(fd, iovec);
    return end_writing_buffers(&transfer, WLY_NEXT(writev)(fd, iovec, count), iovec, (size_t)count);
}

WLY_STANDS_IN ssize_t pwritev2(int fd, const struct iovec *iodev, int count, off_t offset,
                               int flags)
{
    struct transfer transfer = begin_writing(fd, iodev);
    return end_writing_buffers(&transfer, WLY_NEXT(pwritev2)(fd, iodev, count, offset, flags),
                               iodev, (size_t)count);
}

WLY_STANDS_IN ssize_t pwritev64v2(int fd, const struct iovec *iodev, int count, off64_t offset,
                                  int flags)
{
    struct transfer transfer = begin_writing(fd, iodev);
    return end_writing_buffers(&transfer, WLY_NEXT(pwritev64v2)(fd, iodev, count, offset, flags),
                               iodev, (size_t)count);
}

WLY_STANDS_IN ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    /* Descriptors must be made ready before their receiver has them. TCP carries none. */
    const struct wly_connection *connection = wly_connection_of(fd);
    if (!(connection && connection->is_tcp) && wly_has_accepted() &&
        wly_is_readable(message, sizeof *message) && message->msg_controllen <= INT_MAX &&
        wly_is_readable(message->msg_control, message->msg_controllen)) {
        wly_descriptors_passed(message, false);
    }
    struct transfer transfer = begin_writing(fd, NULL);
    ssize_t count = WLY_NEXT(sendmsg)(fd, message, flags);
    if (count < 0) {
        return end_writing(&transfer, count, 0, false);
    }
    transfer.first = message->msg_iov;
    return end_writing_buffers(&transfer, count, message->msg_iov, message->msg_iovlen);
}

WLY_STANDS_IN int sendmmsg(int fd, struct mmsghdr *vmessages, unsigned vlen, int flags)
{
    struct transfer transfer = begin_writing(fd, NULL);
    int count = WLY_NEXT(sendmmsg)(fd, vmessages, vlen, flags);
    ssize_t bytes = count < 0 ? -1 : 0;
    for (int i = 0; i < count; i++) {
        bytes += vmessages[i].msg_len;
    }
    end_writing(&transfer, bytes, (unsigned)count < vlen ? SIZE_MAX : 0, false);
    return count;
}

WLY_STANDS_IN ssize_t sendfile(int out_fd, int in_fd, off_t *offset, size_t count)
{
    struct transfer transfer = begin_writing(out_fd, NULL);
    return end_writing(&transfer, WLY_NEXT(sendfile)(out_fd, in_fd, offset, count), 0, true);
}

WLY_STANDS_IN ssize_t sendfile64(int out_fd, int in_fd, off64_t *offset, size_t count)
{
    struct transfer transfer = begin_writing(out_fd, NULL);
    return end_writing(&transfer, WLY_NEXT(sendfile64)(out_fd, in_fd, offset, count), 0, true);
}

/* One side is a pipe. EAGAIN may be that side's, so it does not show that more is to come. */
WLY_STANDS_IN ssize_t splice(int fdin, off64_t *offin, int fdout, off64_t *offout, size_t len,
                             unsigned flags)
{
    struct transfer reading = begin_reading(fdin);
    struct transfer writing = begin_writing(fdout, NULL);
    ssize_t count = WLY_NEXT(splice)(fdin, offin, fdout, offout, len, flags);
    end_writing(&writing, count < 0 ? 0 : count, 0, true);
    return end_reading(&reading, count, NULL, 0, 0);
}

WLY_STANDS_IN int vdprintf(int fd, const char *restrict fmt, va_list arg)
{
    struct transfer transfer = begin_writing(fd, NULL);
    return (int)end_writing(&transfer, WLY_NEXT(vdprintf)(fd, fmt, arg), 0, false);
}

WLY_STANDS_IN int __vdprintf_chk(int fd, int flag, const char *fmt, va_list arg)
{
    struct transfer transfer = begin_writing(fd, NULL);
    return (int)end_writing(&transfer, WLY_NEXT(__vdprintf_chk)(fd, flag, fmt, arg), 0, false);
}

WLY_STANDS_IN int dprintf(int fd, const char *restrict fmt, ...)
{
    va_list arguments;
    va_start(arguments, fmt);
    int count = vdprintf(fd, fmt, arguments);
    va_end(arguments);
    return count;
}

WLY_STANDS_IN int __dprintf_chk(int fd, int flag, const char *fmt, ...)
{
    va_list arguments;
    va_start(arguments, fmt);
    int count = __vdprintf_chk(fd, flag, fmt, arguments);
    va_end(arguments);
    return count;
}
