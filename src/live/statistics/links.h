/* The statistics that each traced link of a simulation or a waveform gets without a declaration. */
#ifndef WLY_LIVE_STATISTICS_LINKS_H
#define WLY_LIVE_STATISTICS_LINKS_H

#include "base/waits.h"
#include "live/statistics/statistic.h"
#include "stream/link_names.h"

/* What an event's records say of a link. */
struct wly_link_meaning {
    enum wly_link_step step;
    bool is_wait;
    bool is_backpressure;
    bool is_in_flight;
    bool is_queued;
};

/* Set the first two, and zero the rest. */
struct wly_link_tallies {
    struct wly_statistics *statistics;
    const struct whylate_reader *reader;
    struct wly_map links;   /* by number and input */
    struct wly_map refused; /* the same, by the transaction last refused and the stream */
    struct wly_link_names labels;
    struct wly_names names;
};

struct wly_link_meaning wly_link_meaning_of(const struct whylate_event *event);

void wly_link_tallies_count(struct wly_link_tallies *tallies, struct wly_link_meaning meaning,
                            const struct whylate_record *record);
void wly_link_tallies_free(struct wly_link_tallies *tallies);

#endif
