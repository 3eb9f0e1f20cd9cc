/*
 * What a unit that seems to wait for nothing may have waited for. Credits, a limit on outstanding
 * requests and a bridge's wait for its slave leave no record, but their timing shows:
 *
 *     cycle      100 ... 130 ........ 299  300 ... 303
 *     dram       leaves the head of xbar->dram ---  takes it
 *     xbar               leaves its own head -------------  takes it
 *
 * docs/hardware.md gives the rules.
 */
#ifndef WLY_CAUSE_SUSPECTS_H
#define WLY_CAUSE_SUSPECTS_H

#include "cause/link_history.h"

struct wly_suspect {
    const struct wly_hold *hold; /* downstream, in another unit */
    bool is_telling;             /* it fits too well for chance */
};

struct wly_suspects {
    WLY_ARRAY(struct wly_suspect) all; /* at most one for each output */
    size_t output_count;
    bool was_signalled; /* the wait ended just as a credit or a response came back */
};

/* The caller frees `all`. */
struct wly_suspects wly_find_suspects(const struct wly_link_history *history,
                                      const struct wly_hold *hold);

#endif
