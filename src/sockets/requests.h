/* From reads and writes on an accepted connection to requests.
 *
 * A request is what is read between two replies, and its reply all that is written until the next
 * request. Where that may not be so, the request gets a doubt.
 *
 * All but the first are for use between wly_enter() and wly_leave(), with the connection locked. */
#ifndef WLY_SOCKETS_REQUESTS_H
#define WLY_SOCKETS_REQUESTS_H

#include <sys/uio.h>

#include "sockets/connection.h"

extern uint32_t wly_forks; /* counts in the parent and in the child */

void wly_requests_prepare_fork(void);

struct wly_received {
    const struct iovec *buffers; /* NULL if the bytes did not pass through the program */
    size_t buffer_count, bytes;
    uint64_t realtime_ns; /* of their arrival, or 0 */
};

/* A write that is under way. The client may have its reply, and another thread have read its next
 * request, before the call returns. */
struct wly_writing {
    uint64_t id; /* 0 if it is no part of a reply */
    uint64_t request_bytes, reply_bytes, began_ns;
    enum wly_socket_doubt doubt;
    bool is_first;
    bool was_unaware;        /* of the client's leaving, as far as can be seen */
    bool follows_short_read; /* it has no id yet, but may be the reply to that */
};

struct wly_sent {
    size_t bytes;
    bool is_cut;     /* the socket would not take the rest for now */
    bool is_refused; /* the client is gone */
    bool is_of_a_file;
    const struct iovec *first; /* buffer, or NULL; it may be wild unless some bytes were sent */
};

void wly_request_read(struct wly_connection *connection, int descriptor,
                      const struct wly_received *received);

struct wly_writing wly_reply_begin(struct wly_connection *connection, int descriptor);

/* `connection` is NULL if it has been closed meanwhile. */
void wly_reply_end(struct wly_connection *connection, int descriptor,
                   const struct wly_writing *writing, struct wly_sent sent);

/* Or has shut its side: TCP does not tell which. */
bool wly_has_client_left(int descriptor);

/* `descriptor` is -1 if the socket is no longer there. */
void wly_request_close(struct wly_connection *connection, int descriptor);

#endif
