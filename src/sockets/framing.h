/* Whether the bytes read so far are a request, a part of one, or several, wherever the reads end.
 *
 * Only lengths and separators are looked at, and none of the bytes is recorded. */
#ifndef WLY_SOCKETS_FRAMING_H
#define WLY_SOCKETS_FRAMING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WLY_KEPT_LINE_BYTES 56U

enum wly_extent {
    WLY_EXTENT_UNKNOWN,
    WLY_EXTENT_WHOLE,
    WLY_EXTENT_PART,
    WLY_EXTENT_SEVERAL,
    WLY_EXTENT_MULTIPLEXED /* as all on this connection will be */
};

enum wly_framing_step {
    WLY_FRAMING_BEGINNING,
    WLY_FRAMING_FIRST_LINE,
    WLY_FRAMING_HEADER,
    WLY_FRAMING_CHUNK_SIZE,
    WLY_FRAMING_TRAILER,
    WLY_FRAMING_ITEM_SIZE,
    WLY_FRAMING_END,
    WLY_FRAMING_SETTLED /* no further byte changes the extent */
};

/* All zero before a request's first byte. */
struct wly_framing {
    enum wly_extent extent;
    bool has_no_pushes; /* whatever the server writes before the next request is the reply */
    bool wants_no_reply;
    bool is_one_line; /* of text, and nothing else: one request, though its extent is unknown */

    bool is_chunked, ignores_empty_lines;
    enum wly_framing_step step;
    uint64_t data_bytes; /* to pass over before that step */
    uint64_t announced;  /* bytes of the body, or items still to come */

    /* A line that a read ended in. A long one keeps its beginning and its end. */
    bool is_abridged;
    uint8_t line_bytes, line[WLY_KEPT_LINE_BYTES];
};

/* `bytes` is NULL if they did not pass through the program. */
void wly_framing_take(struct wly_framing *frame, const uint8_t *bytes, size_t count);

/* Whether a server's bytes begin HTTP's "408 Request Timeout". */
bool wly_is_http_timeout(const uint8_t *bytes, size_t count);

#endif
