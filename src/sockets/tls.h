/* Tells requests and replies from the handshake and the farewell, and HTTP/2 from HTTP/1.1, by the
 * heads of the records, which are not encrypted. */
#ifndef WLY_SOCKETS_TLS_H
#define WLY_SOCKETS_TLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WLY_TLS_HEAD_BYTES 5U

/* In version 1.3 an alert looks just like two bytes of data. Either is a "short" record. */
#define WLY_TLS_SHORT_BYTES 24U

enum wly_tls_phase {
    WLY_TLS_NONE,
    WLY_TLS_HELLO,
    WLY_TLS_CHANGED_CIPHER,
    WLY_TLS_FINISHING, /* 1.3, whose last records of the handshake pass for data */
    WLY_TLS_OPEN_1_2,
    WLY_TLS_OPEN_1_3
};

/* Where the reading of the client's hello stands. */
struct wly_tls_hello {
    uint8_t field, field_bytes;
    uint32_t latest; /* the last four bytes */
    uint32_t skip_bytes, extension_bytes;
    bool is_in_protocols;
};

struct wly_tls {
    struct wly_tls_hello hello;
    bool offers_http1, offers_http2, offers_resumption; /* what the server takes up is encrypted */
    enum wly_tls_phase phase;
    uint8_t head[WLY_TLS_HEAD_BYTES], head_bytes;
    uint8_t finishing_records;
    bool is_in_data;
    bool has_short_record; /* since the caller cleared this */
    uint32_t left_bytes;   /* of the current record */

    uint8_t overhead_bytes; /* of a record's length, beyond its text */
    uint8_t data_records;   /* the client's first few */
    bool is_answered;       /* the client's next record begins a request */
    bool may_be_preface;    /* by its length the first is HTTP/2's, and nothing has answered it */
    bool has_http2_frame;   /* some record had a length that HTTP/1.1 hardly explains */

    /* In version 1.3 the server writes session tickets once it has read Finished. If a request was
     * in the same read, they come where its reply would, and pass for data. */
    bool awaits_tickets;
    uint32_t tickets, ticket_bytes;
};

enum wly_tls_writing {
    WLY_TLS_REPLY,
    WLY_TLS_ALERTS, /* such as that it closes */
    WLY_TLS_SHORT,
    WLY_TLS_TICKETS,
    WLY_TLS_TICKETS_OR_REPLY
};

static inline bool wly_tls_may_be_http2(const struct wly_tls *tls)
{
    return tls->offers_http2 && (!tls->offers_http1 || tls->has_http2_frame);
}

bool wly_tls_is_hello(const uint8_t *bytes, size_t count);

/* Takes the next bytes from the client, and returns how many are of records with data. If they turn
 * out not to be TLS, the phase becomes WLY_TLS_NONE. */
size_t wly_tls_take(struct wly_tls *tls, const uint8_t *bytes, size_t count);

/* What the bytes of one of the server's writes are. */
enum wly_tls_writing wly_tls_take_written(struct wly_tls *tls, const uint8_t *bytes, size_t count);

#endif
