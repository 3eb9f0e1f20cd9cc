/* Whether a hop's thread was free all along, as an event loop is while one message awaits a reply.
 *
 *     call 100, call 101, reply 101, call 102, reply 102, ... call 299, reply 299, reply 100
 *
 * It was, if it got to messages that began well after the hop did, was not lately occupied by older
 * ones, and no one stall took most of the time. */
#ifndef WLY_CAUSE_OVERTAKING_H
#define WLY_CAUSE_OVERTAKING_H

#include "cause/timeline.h"

/* Shorter silences are left out of the search for a stall, which keeps a fast thread's stamps
 * cheap. */
#define WLY_SHORTEST_STALL_NS 100000U

void wly_timeline_note_silence(struct wly_timeline *timeline, uint64_t until_ns);

/* Call it for each stage, after its spell. */
static inline void wly_timeline_stamped(struct wly_timeline *timeline, uint64_t time_ns,
                                        bool begins_a_message)
{
    if (time_ns > timeline->stamped_ns + WLY_SHORTEST_STALL_NS) {
        wly_timeline_note_silence(timeline, time_ns);
    }
    timeline->stamped_ns = time_ns;
    if (begins_a_message) {
        timeline->youngest_ns = timeline->begun_ns = time_ns;
    }
}

bool wly_thread_was_free(const struct wly_timeline *timeline, uint64_t start_ns, uint64_t end_ns);

/* Before the hop's own spell is added. */
static inline bool wly_hop_was_overtaken(const struct wly_timeline *timeline,
                                         const struct wly_ended_hop *hop)
{
    return WLY_RARELY(timeline->youngest_ns > hop->start_ns) &&
           timeline->youngest_ns > hop->start_ns + (hop->end_ns - hop->start_ns) / 3 &&
           wly_thread_was_free(timeline, hop->start_ns, hop->end_ns);
}

#endif
