/* The times for which the kernel's records of page faults are missing. */
#ifndef WLY_CAUSE_UNCOUNTED_H
#define WLY_CAUSE_UNCOUNTED_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct wly_uncounted_time {
    uint64_t since_ns, until_ns;
};

struct wly_uncounted {
    WLY_ARRAY(struct wly_uncounted_time) times;
};

void wly_uncounted_add(struct wly_uncounted *uncounted, uint64_t since_ns, uint64_t until_ns);
bool wly_uncounted_touches(const struct wly_uncounted *uncounted, uint64_t since_ns,
                           uint64_t until_ns);

#endif
