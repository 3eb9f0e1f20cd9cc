/* Matches each call with its end, from the hits at the sites that sites.h describes. */
#ifndef WLY_COLLECT_ATTACH_CALLS_H
#define WLY_COLLECT_ATTACH_CALLS_H

#include "collect/attach/placer.h"
#include "collect/attach/traced.h"

struct wly_calls {
    struct wly_traced traced;
    struct wly_placer *placer;
    uint64_t count;
    uint32_t seen, cut_short, unreturned; /* a bit for each wanted one */
};

/* Hits must come in order of time. */
void wly_calls_take(struct wly_calls *calls, const struct wly_site *site,
                    const struct wly_news *hit);

/* Those under way stay without an end. */
void wly_calls_forget(struct wly_traced_process *process);

#endif
