#include "collect/turns.h"

/* Every hand-over between two threads on one CPU is a shorter turn. */
#define SHORTEST_TURN_NS 100000U
#define KEPT_TURNS 64U

struct turn {
    uint32_t tid; /* 0 for none */
    uint64_t since_ns, until_ns;
};

struct wly_cpu_turns {
    struct turn current;
    struct turn unstored[KEPT_TURNS]; /* the latest, by count modulo the size */
    uint32_t unstored_count;
    uint32_t waiters;
    struct wly_track *track; /* the latest waiter's */
};

static void store_turn(struct wly_threads *threads, struct wly_track *track, uint16_t cpu,
                       struct turn turn, uint64_t now_ns)
{
    struct wly_evidence evidence =
        wly_evidence_of(WLY_SEEN_TURN, wly_thread_of(threads, turn.tid), now_ns);
    evidence.numbers[WLY_EVIDENCE_CPU] = cpu;
    evidence.numbers[WLY_EVIDENCE_SINCE_NS] = turn.since_ns;
    evidence.numbers[WLY_EVIDENCE_NS] = turn.until_ns - turn.since_ns;
    wly_track_store(track, &evidence);
}

static void cut_turn(struct wly_turns *turns, struct wly_threads *threads, uint16_t number,
                     uint64_t now_ns)
{
    struct wly_cpu_turns *cpu = WLY_AT(&turns->cpus, number);
    if (!cpu->current.tid || now_ns < cpu->current.since_ns + SHORTEST_TURN_NS) {
        return;
    }
    cpu->current.until_ns = now_ns;
    if (cpu->waiters && cpu->track) {
        store_turn(threads, cpu->track, number, cpu->current, now_ns);
    } else {
        cpu->unstored[cpu->unstored_count++ % KEPT_TURNS] = cpu->current;
    }
    cpu->current.since_ns = now_ns;
}

void wly_turns_forget_waiter(struct wly_turns *turns, struct wly_thread *thread)
{
    if (thread->stored.is_waiter) {
        turns->cpus.items[thread->stored.awaited_cpu].waiters--;
        thread->stored.is_waiter = false;
    }
}

void wly_turns_take(struct wly_turns *turns, struct wly_threads *threads,
                    const struct wly_perf_record *record)
{
    struct wly_thread *thread = wly_thread_find(threads, record->tid);
    thread = thread && turns->only && thread->track != turns->only ? NULL : thread;
    if (thread && thread->stored.is_waiter) {
        if (thread->stored.awaited_cpu != record->cpu) {
            cut_turn(turns, threads, thread->stored.awaited_cpu, record->time_ns);
        }
        wly_turns_forget_waiter(turns, thread);
    }
    struct wly_cpu_turns *cpu = WLY_AT(&turns->cpus, record->cpu);
    if (record->happening == WLY_SWITCHED_IN) {
        /* The kernel gives -1 for a task that has already been reaped. */
        uint32_t tid = record->tid == UINT32_MAX ? 0 : record->tid;
        cpu->current = (struct turn){tid, record->time_ns, 0};
        return;
    }
    /* A thread that ends has been reaped by the time that it leaves its CPU. */
    if (cpu->current.tid == record->tid || record->tid == UINT32_MAX) {
        cut_turn(turns, threads, record->cpu, record->time_ns);
    }
    cpu->current.tid = 0;
    if (record->happening == WLY_PREEMPTED && thread && thread->track && !record->is_taken) {
        thread->stored.awaited_cpu = record->cpu;
        thread->stored.is_waiter = true;
        cpu->waiters++;
        cpu->track = thread->track;
    }
}

void wly_turns_recall(struct wly_turns *turns, struct wly_threads *threads,
                      const struct wly_thread *thread, uint16_t cpu, uint64_t since_ns,
                      uint64_t now_ns)
{
    struct turn *unstored = WLY_AT(&turns->cpus, cpu)->unstored;
    for (struct turn *turn = unstored; turn < unstored + KEPT_TURNS; turn++) {
        if (turn->tid && turn->until_ns > since_ns) {
            store_turn(threads, thread->track, cpu, *turn, now_ns);
            turn->tid = 0;
        }
    }
}

struct wly_turns wly_turns_split_off(struct wly_turns *turns, struct wly_threads *threads,
                                     struct wly_track *track)
{
    struct wly_turns split = {.only = track};
    for (size_t i = 0; i < turns->cpus.count; i++) {
        struct wly_cpu_turns *cpu = &turns->cpus.items[i];
        struct wly_cpu_turns *copy = WLY_APPEND(&split.cpus);
        *copy = *cpu;
        copy->waiters = 0;
        copy->track = track;
        cpu->track = cpu->track == track ? NULL : cpu->track;
    }
    for (size_t i = 0; i < threads->ours.count; i++) {
        const struct wly_thread *thread = threads->ours.items[i];
        if (thread->stored.is_waiter && thread->track == track) {
            WLY_AT(&turns->cpus, thread->stored.awaited_cpu)->waiters--;
            WLY_AT(&split.cpus, thread->stored.awaited_cpu)->waiters++;
        }
    }
    return split;
}

void wly_turns_end_split(struct wly_turns *split, struct wly_threads *threads)
{
    for (size_t i = 0; i < threads->ours.count; i++) {
        if (threads->ours.items[i]->track == split->only) {
            threads->ours.items[i]->stored.is_waiter = false;
        }
    }
    free(split->cpus.items);
}

void wly_turns_interrupt(struct wly_turns *turns)
{
    for (size_t i = 0; i < turns->cpus.count; i++) {
        turns->cpus.items[i].current.tid = 0;
    }
}
