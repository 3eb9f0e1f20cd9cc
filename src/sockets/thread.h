/* What the calling thread is doing for which request. */
#ifndef WLY_SOCKETS_THREAD_H
#define WLY_SOCKETS_THREAD_H

#include "sockets/connection.h"

#define WLY_MAX_UNCLAIMED_CALLS 8U

/* A call by a thread that has read no request, such as a worker of a pool. */
struct wly_unclaimed_call {
    uint64_t call_ns, return_ns;
    char server[WLY_PEER_BYTES];
};

struct wly_server_thread {
    bool is_inside;            /* this library, so that a signal handler's calls pass it by */
    bool serves;               /* it has listened, accepted or read a request */
    bool is_loop;              /* it has waited for several descriptors at once */
    bool has_heard_of_hang_up; /* of any descriptor, in its latest wait */

    /* The request that it last read, or got a return for, since it last waited. */
    struct wly_request_ref latest;
    bool holds_latest; /* it has done nothing else that shows since */

    uint64_t turn; /* changes whenever it turns to something else, and is no other thread's */
    const struct wly_connection *turned_to;
    uint32_t *unattended; /* counts its requests that are neither answered nor in a call */

    uint32_t call_count;
    struct wly_unclaimed_call calls[WLY_MAX_UNCLAIMED_CALLS];
};

extern __thread struct wly_server_thread wly_server_thread
    __attribute__((tls_model("initial-exec")));

/* Between these the thread may take locks and stamp. Returns false in a signal handler that has
 * interrupted that. Neither changes errno. */
static inline bool wly_enter(void)
{
    if (wly_server_thread.is_inside) {
        return false;
    }
    wly_server_thread.is_inside = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

static inline void wly_leave(void)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    wly_server_thread.is_inside = false;
}

/* The rest are for use between those two. */

/* The thread turns to a connection, or with NULL to anything else. */
void wly_thread_turn_to(const struct wly_connection *connection);

/* With the request's connection locked. */
void wly_thread_take_up(struct wly_connection *connection);
void wly_request_attend(struct wly_request *request);

/* Locks the connection if the request is still unanswered. */
struct wly_request *wly_lock_unanswered(struct wly_request_ref ref);

/* For the stages of one request, which must not go back in time. With its connection locked. */
void wly_request_stamp(struct wly_request *request, enum wly_socket_stage stage, uint64_t time_ns,
                       const char *text);

void wly_thread_forget_parent(void);

#endif
