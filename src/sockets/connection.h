/* The connections of this process, by descriptor.
 *
 * Their memory is reused and never given back, so a thread may hold one across a call that blocks
 * while another closes it. The serial number then tells. */
#ifndef WLY_SOCKETS_CONNECTION_H
#define WLY_SOCKETS_CONNECTION_H

#include "sockets/framing.h"
#include "sockets/stamps.h"
#include "sockets/tls.h"

#define WLY_PEER_BYTES 56U /* "[IPv6]:port" */
#define WLY_PAGE_DESCRIPTORS 4096U
#define WLY_MAX_DESCRIPTORS (1U << 24)

/* The latest request on an accepted connection. */
struct wly_request {
    uint64_t id; /* 0 before the first */
    uint64_t bytes, reply_bytes;
    struct wly_framing frame;
    enum wly_socket_doubt doubt;
    uint64_t read_ns;
    uint64_t stamped_ns;    /* the time of its latest stage */
    uint64_t piece_bytes;   /* of the latest read */
    uint64_t waiting_bytes; /* known to have been in the socket after it */
    bool came_in_pieces;
    bool is_at_reply;           /* as its latest stage */
    bool is_answered;           /* a write has begun */
    bool has_ended_unanswered;  /* as its client asked */
    bool may_have_only_tickets; /* of TLS, for a reply */
    bool was_refused;           /* a write found the client gone */
    bool is_cut;                /* the socket did not take all of the latest */
    bool may_pause; /* the latest write was small and whole, so it may have been the last */
    uint64_t write_began_ns, write_ended_ns, paused_ns, away_ns;
    uint64_t writers_turn;
    uint32_t forks;
    uint32_t *unattended; /* the count that it is in while it may yet call a server, or NULL */
};

/* For the stages of its reply or its end, by when its framing is as well known as it will be. */
static inline enum wly_socket_doubt wly_final_doubt(const struct wly_request *request)
{
    bool is_unframed = request->frame.extent == WLY_EXTENT_UNKNOWN && !request->frame.is_one_line;
    return !request->doubt && is_unframed ? WLY_MAY_BE_SEVERAL : request->doubt;
}

/* Short records of TLS 1.3 that may have been a request and a reply, at their times or 0. Nothing
 * follows an alert, so what comes next tells. */
struct wly_short_records {
    uint64_t arrival_ns, read_ns, write_ns;
    bool were_replies; /* some earlier ones on this connection */
};

struct wly_request_ref {
    struct wly_connection *connection;
    uint64_t id;
};

struct wly_connection {
    uint32_t lock, serial, descriptors;
    struct wly_connection *next_free;

    bool is_accepted, is_tcp;
    bool has_arrivals;     /* the kernel attaches times, which the program must not see */
    bool is_shared;        /* another process may use it too */
    uint8_t untimed_reads; /* in a row */
    bool is_being_read, is_being_written; /* so that the counts below may lag */
    uint32_t forks;
    uint64_t read_bytes, written_bytes;
    char peer[WLY_PEER_BYTES];

    /* An accepted one's. */
    uint64_t requests;
    bool is_multiplexed;
    bool has_read_end;   /* the latest read gave the end of the stream, a reset or a TLS alert */
    bool was_shut_first; /* by the server, before it could know that the client left */
    struct wly_tls tls;
    struct wly_short_records shorts;
    struct wly_request request;

    /* Of one to another server. It is multiplexed if it has had two callers at once. */
    struct wly_request_ref caller;
    bool awaits_return;
};

/* NULL in a process that was forked without the C library's handlers, which records nothing. */
extern struct wly_connection ***volatile *wly_connection_table;

static inline struct wly_connection *wly_connection_of(int descriptor)
{
    struct wly_connection ***pages = *wly_connection_table;
    unsigned number = (unsigned)descriptor;
    struct wly_connection **page =
        pages && number < WLY_MAX_DESCRIPTORS
            ? __atomic_load_n(&pages[number / WLY_PAGE_DESCRIPTORS], __ATOMIC_ACQUIRE)
            : NULL;
    return page ? __atomic_load_n(&page[number % WLY_PAGE_DESCRIPTORS], __ATOMIC_ACQUIRE) : NULL;
}

static inline bool wly_connections_are_on(void)
{
    return *wly_connection_table != NULL;
}

/* At loading, and again in a forked child. */
void wly_connections_turn_on(void);
void wly_connections_turn_off(void);

/* Blank, and with no descriptor yet. NULL without memory. */
struct wly_connection *wly_connection_new(void);
void wly_connection_free(struct wly_connection *connection);

/* Makes the descriptor stand for `connection`, which may be NULL. Returns the connection that it
 * stood for, if that now has no descriptor. Without room for it, that is `connection` itself. */
struct wly_connection *wly_connection_bind(int descriptor, struct wly_connection *connection);

/* The first descriptor from `first` up that stands for a connection, or -1. */
int wly_next_connected(unsigned first);

#endif
