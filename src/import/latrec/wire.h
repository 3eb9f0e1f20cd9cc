/* Matching received PDUs to sent ones.
 *
 * Each endpoint numbers its messages from 1 to 1000 and then starts again, so an id names many
 * sends. Between two threads the wire keeps order: a reception is the first send with its id and
 * type after the one matched last, among those that were framed before it arrived.
 */
#ifndef WLY_IMPORT_LATREC_WIRE_H
#define WLY_IMPORT_LATREC_WIRE_H

#include "import/latrec/push.h"

/* One end of a PDU's way over the wire. */
struct wly_latrec_transfer {
    struct wly_latrec_branch branch; /* at SEND_DONE, or at RECV */
    uint64_t framed_ns;              /* of a send: the earliest that it can have left */
    uint64_t message_id;
    uint64_t bytes; /* 0 if unknown */
    uint8_t type;
};

struct wly_latrec_wire_counts {
    uint64_t joined, ambiguous, unjoined;
};

struct wly_latrec_wire;

struct wly_latrec_wire *wly_latrec_wire_new(struct wly_latrec_pusher *pusher);
void wly_latrec_wire_send(struct wly_latrec_wire *wire, const struct wly_latrec_transfer *send);

/* Receptions wait, because their senders may stamp SEND_DONE later than they stamp RECV. */
void wly_latrec_wire_receive(struct wly_latrec_wire *wire,
                             const struct wly_latrec_transfer *reception);

/* Links the receptions before `until_ns`. Returns the time of the next one, or UINT64_MAX. */
uint64_t wly_latrec_wire_settle(struct wly_latrec_wire *wire, uint64_t until_ns);

struct wly_latrec_wire_counts wly_latrec_wire_counts(const struct wly_latrec_wire *wire);
void wly_latrec_wire_free(struct wly_latrec_wire *wire);

#endif
