/* What the collector knows of each task, and the streams in which it stores that. */
#ifndef WLY_COLLECT_THREADS_H
#define WLY_COLLECT_THREADS_H

#include <whylate/read.h>

#include "base/map.h"
#include "collect/perf.h"
#include "format/columns.h"
#include "format/drain.h"
#include "format/evidence.h"

/* The two streams that the collector adds to one process's file. */
struct wly_track {
    struct wly_switches *switches;
    struct wly_drain *drain;
    struct wly_encoder states, evidence;
    bool has_undecided_wait;              /* see hidden_quota.h */
    WLY_ARRAY(struct wly_stage *) stages; /* by definition; see evidence/old_hops.c */
};

struct wly_thread {
    uint32_t tid, pid;
    bool is_ours; /* it descends from the collector's starter, or has stamped */
    bool has_stamped;
    struct wly_track *track; /* NULL while its states are not stored */
    char name[WLY_TASK_NAME_BYTES];
    uint64_t named_ns;

    /* As of the latest poll. */
    struct {
        enum wly_happening happening; /* its last switch, or its exit */
        uint64_t since_ns;            /* 0 until there has been one */
        uint64_t awake_since_ns;      /* the end of its last block */
        uint64_t ran_since_ns;        /* when it last got a CPU */
        uint16_t cpu;
        int policy;
        uint64_t policy_read_ns;
        struct wly_quota *quota;
        uint64_t quota_read_ns;
        uint64_t throttled_ns,
            throttled_periods;           /* the quota's sums, as far as its waits took them */
        uint64_t cgroup, cgroup_read_ns; /* while quotas may be hidden; 0 if it is not known */
        bool is_above_quotas;            /* a real-time or deadline task, as of then */
        int statistics; /* its schedstat file; 0 until it is opened, -1 if it cannot be */
        uint64_t run_delay_read_ns;
    } now;

    /* As far as its states have been stored, which is well behind. */
    struct {
        enum whylate_thread_state state;
        uint16_t cpu;
        bool is_waiter; /* for `awaited_cpu`: see turns.h */
        uint16_t awaited_cpu;
        bool has_run_delay;
        bool is_shown;            /* for one that never stamps: its stored state is its true one, */
        uint64_t wanted_until_ns; /* and is kept so until then */
        uint32_t faults;
        uint64_t time_ns, switched_ns, switched_in_ns, woken_ns;
        uint64_t throttled_until_ns;
        uint64_t found_awake_ns; /* before the end of its present block; 0 if it was not */
        uint64_t run_delay_ns, off_cpu_ns; /* the last reading, and its time off the CPU since */
    } stored;

    /* The lookout's. */
    struct {
        struct wly_sighting last_stamp;
        uint64_t wanted_ns;          /* the last round that looked at it */
        uint64_t suspected_since_ns; /* in every round up to that one */
        uint64_t snapshot_ns;        /* the last attempt */
        uint32_t holder;             /* of the lock that it was then waiting for */
        bool is_asleep;              /* or whether it was waiting only for a timer */
        uint64_t held_ns;            /* when it was last seen waiting for Python's lock, */
        uint64_t held_since_ns;      /* and its last stamp then */
        uint64_t sampled_ns;         /* the last round that wanted samples */
        uint64_t refused_ns;         /* the kernel's last refusal of those */
        bool is_event_loop;          /* as --sockets says */
        uint64_t busy_since_ns;      /* such a loop's last record, or 0 while it waits */
    } seen;
};

struct wly_threads {
    struct wly_map by_tid;
    WLY_ARRAY(struct wly_thread *) ours;
    WLY_ARRAY(struct wly_track *) tracks;
    uint64_t stored_ns; /* how far states have been stored */
};

static inline struct wly_thread *wly_thread_find(const struct wly_threads *threads, uint32_t tid)
{
    return wly_map_get_pointer(&threads->by_tid, tid, 0);
}

struct wly_thread *wly_thread_of(struct wly_threads *threads, uint32_t tid);
void wly_thread_make_ours(struct wly_threads *threads, struct wly_thread *thread);
void wly_thread_forget(struct wly_threads *threads, struct wly_thread *thread);
void wly_threads_free(struct wly_threads *threads);

const char *wly_thread_name(struct wly_thread *thread);

/* Stores the state that it has, unless readers know that already. */
void wly_thread_show(struct wly_thread *thread, uint64_t time_ns);
void wly_thread_store_state(struct wly_thread *thread, uint64_t time_ns, const char *other);

/* Nothing more will be stored of it. Readers would take its last state to go on for ever. */
void wly_thread_take_off_track(struct wly_thread *thread, uint64_t time_ns);

struct wly_evidence {
    enum wly_evidence_sort sort;
    uint32_t tid;
    uint64_t time_ns;
    uint64_t numbers[WLY_EVIDENCE_NUMBERS];
    const char *texts[WLY_EVIDENCE_FIELDS]; /* by field; NULL is "" */
};

/* Evidence about `thread`, with its pid and name filled in. */
struct wly_evidence wly_evidence_of(enum wly_evidence_sort sort, struct wly_thread *thread,
                                    uint64_t time_ns);
void wly_track_store(struct wly_track *track, const struct wly_evidence *evidence);
void wly_track_flush(struct wly_track *track);

#endif
