/* How hardware says why a transaction waited. The simulator and the waveform reader write these
 * events; the chain and the statistics read them. docs/hardware.md is the manual.
 *
 * A link (a port, a FIFO or a valid/ready pair) has a number, and its stages have that number as
 * field 0. A wait is one record, in the stream of the unit where it happened, at the edge that
 * ended it, or at a later one that showed its reason. With `dram` not taking from `req`, and `r1`
 * refused by `req`:
 *
 *     dram  wait.backpressure  id 7   since 400  link req     on none
 *     r1    wait.backpressure  id 12  since 410  link r0->r1  on req
 */
#ifndef WLY_BASE_WAITS_H
#define WLY_BASE_WAITS_H

#include <stdbool.h>

#include <whylate/event.h>

#include "base/bytes.h"

#define WLY_NO_LINK UINT64_MAX /* -1 */

/* -2, as `on`: an output may have held it up, but nothing shows which, or whether. */
#define WLY_UNSHOWN_LINK (UINT64_MAX - 1)

/* A clock of this name counts steps of time, and no cycles. */
#define WLY_TICK_CLOCK "tick"

#define WLY_FIFO_FIELD "fifo_id"
#define WLY_PORT_FIELD "port_id"

enum wly_wait_cause {
    WLY_WAIT_OWN,
    WLY_WAIT_IN_FLIGHT,
    WLY_WAIT_QUEUED,
    WLY_WAIT_BACKPRESSURE,
    WLY_WAIT_ARBITRATION,
    WLY_WAIT_CAUSE_COUNT
};

enum wly_wait_field {
    WLY_WAIT_SINCE,
    WLY_WAIT_UNTIL,
    WLY_WAIT_LINK,
    WLY_WAIT_ON,
    WLY_WAIT_OPEN,
    WLY_WAIT_DETAIL /* if the event has one */
};

enum wly_wait_detail {
    WLY_DETAIL_NONE,
    WLY_DETAIL_BEHIND,
    WLY_DETAIL_ACTIVITY,
    WLY_DETAIL_COUNT
};

const char *wly_wait_cause_name(enum wly_wait_cause cause);

/* A wait of something that has no id is a note: it explains others, and is in no journey. The event
 * points to `fields`. */
struct whylate_event wly_wait_event(enum wly_wait_cause cause, enum wly_wait_detail detail,
                                    bool has_id, struct whylate_field fields[WLY_WAIT_DETAIL + 1]);

/* Whether the event is a wait, and then which. */
bool wly_is_wait(const struct whylate_event *event, enum wly_wait_cause *cause,
                 enum wly_wait_detail *detail);

/* What a record of the event does to the link in its field 0. */
enum wly_link_step {
    WLY_NOT_OF_A_LINK,
    WLY_LINK_OFFERED, /* by the sender, like the next four */
    WLY_LINK_REFUSED,
    WLY_LINK_VALID, /* these two are a waveform's */
    WLY_LINK_WITHDRAWN,
    WLY_LINK_ENTERED,
    WLY_LINK_INSIDE, /* by the receiver, like the next */
    WLY_LINK_LEFT
};

enum wly_link_step wly_link_step_of(const struct whylate_event *event);

/* An event that is never recorded, and whose labels name the links. It points to `field`, and that
 * to `labels`. */
void wly_add_link_label(struct wly_bytes *labels, const char *name, uint64_t link);
struct whylate_event wly_links_event(const char *labels, struct whylate_field *field);
bool wly_is_links_event(const struct whylate_event *event);

#endif
