/* Tells a TLS client's requests from its handshake and its farewell, by the heads of its records,
 * which are not encrypted. */
#ifndef WLY_SOCKETS_TLS_H
#define WLY_SOCKETS_TLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WLY_TLS_HEAD_BYTES 5U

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
    bool offers_http2; /* whether the server takes that up is encrypted */
    enum wly_tls_phase phase;
    uint8_t head[WLY_TLS_HEAD_BYTES], head_bytes;
    uint8_t finishing_records;
    bool is_in_data;
    uint32_t left_bytes; /* of the current record */
};

bool wly_tls_is_hello(const uint8_t *bytes, size_t count);

/* Takes the next bytes from the client, and returns how many are of records with data. If they turn
 * out not to be TLS, the phase becomes WLY_TLS_NONE. */
size_t wly_tls_take(struct wly_tls *tls, const uint8_t *bytes, size_t count);

/* Whether the server's `count` bytes are one alert, such as that it closes. */
bool wly_tls_is_alert(const struct wly_tls *tls, const uint8_t *bytes, size_t count);

#endif
