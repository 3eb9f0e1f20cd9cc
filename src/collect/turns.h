/* Who had a CPU while a recorded thread waited for it. Records come in order of time. */
#ifndef WLY_COLLECT_TURNS_H
#define WLY_COLLECT_TURNS_H

#include "collect/threads.h"

struct wly_turns {
    WLY_ARRAY(struct wly_cpu_turns) cpus;
    const struct wly_track *only; /* if set, no other track's threads count as waiting */
};

/* Call it for every switch of every task, before the thread's stored state changes. */
void wly_turns_take(struct wly_turns *turns, struct wly_threads *threads,
                    const struct wly_perf_record *record);

/* It turns out that `thread` had been waiting for `cpu` since `since_ns`, up to `now_ns`. */
void wly_turns_recall(struct wly_turns *turns, struct wly_threads *threads,
                      const struct wly_thread *thread, uint16_t cpu, uint64_t since_ns,
                      uint64_t now_ns);

void wly_turns_forget_waiter(struct wly_turns *turns, struct wly_thread *thread);

/* A copy that takes over one track's waiters, to run ahead with before that track ends. */
struct wly_turns wly_turns_split_off(struct wly_turns *turns, struct wly_threads *threads,
                                     struct wly_track *track);
void wly_turns_end_split(struct wly_turns *split, struct wly_threads *threads);

/* Switches were lost, so the turns that are under way may have ended. */
void wly_turns_interrupt(struct wly_turns *turns);

#endif
