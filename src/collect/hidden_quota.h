/* What switch records alone show of a wait for a CPU, where a quota may apply whose sum cannot be
 * read. A throttled thread leaves its CPU just as a preempted one does, so it is who then has the
 * CPU that tells:
 *
 *     the CPU went idle                                  throttled: it would have been picked
 *     a task of its own cgroup ran, or a real-time one   preempted: it could not have run anyway
 *     any other task ran, or one that is not seen        either, and so unknown
 */
#ifndef WLY_COLLECT_HIDDEN_QUOTA_H
#define WLY_COLLECT_HIDDEN_QUOTA_H

#include "collect/states.h"

/* Stores all of a wait from `since_ns` on, of which sums show the first `throttled_ns` to be
 * throttled. `bound` is the pending record that begins or ends it. */
void wly_store_wait_by_turns(struct wly_states *states, struct wly_thread *thread,
                             const struct wly_perf_record *bound, uint64_t since_ns,
                             uint64_t throttled_ns);

#endif
