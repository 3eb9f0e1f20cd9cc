/* Turns the kernel's records into the stored states of threads. It runs well behind the polls, so
 * that it can see how a wait ended when it stores its beginning. */
#ifndef WLY_COLLECT_STATES_H
#define WLY_COLLECT_STATES_H

#include "collect/turns.h"

/* After a throttling, a thread may take this long to get an idle CPU. */
#define WLY_SHORTEST_TELLING_WAIT_NS 300000U

struct wly_states {
    struct wly_perf *perf;
    struct wly_threads threads;
    struct wly_perf_records pending;
    struct wly_map throttled_ns; /* of the waits that are pending, by their start and their tid */
    struct wly_turns turns;
    unsigned overflows;     /* that have begun and not ended */
    uint64_t lost_switches; /* that gaps have been stored for */
    unsigned open_statistics;
    bool may_have_hidden_quota;
};

void wly_states_sort(struct wly_states *states, size_t first);

/* Takes the pending record at `index`. */
void wly_states_take(struct wly_states *states, size_t index);

void wly_states_note_lost_faults(struct wly_track *track, const struct wly_perf_record *record,
                                 uint64_t stored_ns);

/* "" for none, and where the tasks of other programs are not seen. */
const char *wly_states_name_if_seen(struct wly_states *states, uint32_t tid);

void wly_states_close_statistics(struct wly_states *states, struct wly_thread *thread);
void wly_states_forget(struct wly_states *states, struct wly_thread *thread);

#endif
