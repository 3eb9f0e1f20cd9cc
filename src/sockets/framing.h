/* Whether the bytes of one read are a request, a part of one, or several.
 *
 * Only lengths and separators are looked at, and only to raise a doubt or to spare one. Nothing of
 * the bytes is kept. */
#ifndef WLY_SOCKETS_FRAMING_H
#define WLY_SOCKETS_FRAMING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum wly_extent {
    WLY_EXTENT_UNKNOWN,
    WLY_EXTENT_WHOLE, /* once `missing_bytes` have come */
    WLY_EXTENT_PART,  /* and how much is missing is unknown */
    WLY_EXTENT_SEVERAL,
    WLY_EXTENT_MULTIPLEXED /* as all on this connection will be */
};

struct wly_framing {
    enum wly_extent extent;
    bool has_no_pushes; /* whatever the server writes before the next request is the reply */
    uint64_t missing_bytes;
};

/* `bytes` are the first `seen` of the `count` that were read. */
struct wly_framing wly_framing_of(const uint8_t *bytes, size_t seen, size_t count);

/* Whether a server's bytes begin HTTP's "408 Request Timeout". */
bool wly_is_http_timeout(const uint8_t *bytes, size_t count);

#endif
