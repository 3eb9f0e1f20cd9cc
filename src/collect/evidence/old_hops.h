/* Which threads are holding up a message right now.
 *
 * This is a rough join of the records as the drains meet them. It learns, for each stage, whether
 * messages usually go on from it, how soon, and on which threads. It only decides where to look, so
 * a mistake costs some evidence or some work, and never an answer. */
#ifndef WLY_COLLECT_EVIDENCE_OLD_HOPS_H
#define WLY_COLLECT_EVIDENCE_OLD_HOPS_H

#include "collect/threads.h"

struct wly_suspect {
    struct wly_thread *thread;
    uint64_t since_ns;
    bool was_overtaken; /* later messages have passed, so the thread is not what this one lacks */
};

struct wly_suspects {
    WLY_ARRAY(struct wly_suspect) all;
};

struct wly_old_hops;

struct wly_old_hops *wly_old_hops_new(void);
void wly_old_hops_free(struct wly_old_hops *hops);

/* The records of one thread, in its order. */
void wly_old_hops_sight(struct wly_old_hops *hops, struct wly_threads *threads,
                        struct wly_track *track, const struct wly_sighting *sightings,
                        size_t count);

/* Joins what has been sighted since the last call. Then appends the threads that have been silent
 * since they began a hop that is now old, and those that usually end one. A thread may come twice.
 */
void wly_old_hops_find(struct wly_old_hops *hops, const struct wly_threads *threads,
                       uint64_t now_ns, struct wly_suspects *suspects);

void wly_old_hops_forget(struct wly_old_hops *hops, const struct wly_threads *threads,
                         struct wly_track *track);

#endif
