#include "collect/evidence/lookout.h"

#include <errno.h>
#include <unistd.h>

#include "collect/evidence/namer.h"
#include "collect/evidence/old_hops.h"
#include "collect/evidence/sampler.h"
#include "collect/evidence/snapshot.h"
#include "collect/evidence/steal.h"
#include "collect/evidence/wakers.h"
#include "collect/proc.h"

#define MAX_SAMPLERS 8U
#define MAX_HOLDERS_FOLLOWED 8U

/* Snapshots may take a tenth of the collector's time, and 5 ms at once. */
#define BUDGET_SHARE 10
#define MOST_BUDGET_NS 5000000

/* A long wait is looked at again, so that an excerpt or a short window has a snapshot of it. */
#define SNAPSHOT_FRESH_NS (500 * WLY_NS_PER_MS)

/* On a host that is short of CPUs many hops grow old in short waits of all sorts, and looking at
 * those would only add to the shortage. What is worth a look has been going on for a while. */
#define LONG_RUN_NS 400000U
#define LONG_BLOCK_NS 400000U
#define LONG_SUSPICION_NS WLY_NS_PER_MS
#define BLOCK_THAT_NEEDS_WAKERS_NS (3 * WLY_NS_PER_MS / 2)

/* Reading them takes a lock of the process. Sooner only if a stack led outside them. */
#define MAPS_FRESH_NS WLY_NS_PER_SECOND
#define LACKING_MAPS_FRESH_NS (20 * WLY_NS_PER_MS)
#define STEAL_PERIOD_NS (100 * WLY_NS_PER_MS)
#define STEAL_WATCH_NS (5 * WLY_NS_PER_MS)
#define REFUSAL_PAUSE_NS (100 * WLY_NS_PER_MS)

struct watch {
    struct wly_sampler sampler;
    char *statistics; /* /proc/stat at `statistics_ns`, or NULL */
    uint64_t statistics_ns;
};

struct wly_lookout {
    struct wly_threads *threads;
    const struct wly_perf_reach *reach;
    uint32_t pid;
    struct wly_old_hops *hops;
    struct wly_suspects suspects;
    struct wly_perf_records added; /* to the kernel's, at the next poll */
    uint64_t since_ns;             /* when this round's oldest hop began */
    struct wly_namer *namer;
    WLY_ARRAY(struct wly_thread_glimpse *) unconfirmed;
    WLY_ARRAY(struct watch) watches;
    struct wly_map maps_read_ns; /* by pid */
    struct wly_wakers wakers;
    bool has_sought_wakers, has_told_of_refusal;
    uint64_t now_ns, previous_ns, wakers_wanted_ns;
    int64_t budget_ns;
};

struct wly_lookout *wly_lookout_new(struct wly_threads *threads, const struct wly_perf_reach *reach)
{
    struct wly_lookout *lookout = wly_allocate(1, sizeof *lookout);
    lookout->threads = threads;
    lookout->reach = reach;
    lookout->pid = (uint32_t)getpid();
    lookout->hops = wly_old_hops_new();
    lookout->namer = wly_namer_new();
    return lookout;
}

void wly_lookout_free(struct wly_lookout *lookout)
{
    for (size_t i = 0; i < lookout->watches.count; i++) {
        wly_sampler_close(&lookout->watches.items[i].sampler);
        free(lookout->watches.items[i].statistics);
    }
    wly_wakers_close(&lookout->wakers);
    wly_namer_free(lookout->namer);
    wly_old_hops_free(lookout->hops);
    wly_map_free(&lookout->maps_read_ns);
    free(lookout->suspects.all.items);
    free(lookout->added.all.items);
    free(lookout->unconfirmed.items);
    free(lookout->watches.items);
    free(lookout);
}

void wly_lookout_sight(struct wly_lookout *lookout, struct wly_track *track,
                       const struct wly_sighting *sightings, size_t count)
{
    wly_old_hops_sight(lookout->hops, lookout->threads, track, sightings, count);
}

void wly_lookout_add_records(struct wly_lookout *lookout, struct wly_perf_records *records)
{
    wly_wakers_read(&lookout->wakers, lookout->threads, records);
    for (size_t i = 0; i < lookout->added.all.count; i++) {
        *WLY_APPEND(&records->all) = lookout->added.all.items[i];
    }
    lookout->added.all.count = 0;
}

void wly_lookout_forget_maps(struct wly_lookout *lookout, uint32_t pid)
{
    wly_map_remove(&lookout->maps_read_ns, pid, 0);
}

/* The maps are read here, since the process may have gone by the time that names are sought. */
static void send_for_naming(struct wly_lookout *lookout, struct wly_thread *thread,
                            struct wly_thread_glimpse *glimpse)
{
    if (wly_namer_is_full(lookout->namer)) {
        free(glimpse);
        return;
    }
    uint64_t fresh_ns = wly_namer_lacks_maps_of(lookout->namer) == thread->pid
                            ? LACKING_MAPS_FRESH_NS
                            : MAPS_FRESH_NS;
    if (wly_map_get(&lookout->maps_read_ns, thread->pid, 0) + fresh_ns < lookout->now_ns) {
        glimpse->maps = wly_read_whole_text("/proc/%u/maps", thread->tid);
        wly_map_put(&lookout->maps_read_ns, thread->pid, 0, lookout->now_ns);
    }
    if (glimpse->interpreter) {
        thread->seen.held_since_ns = thread->seen.last_stamp.time_ns;
        thread->seen.held_ns = glimpse->evidence.time_ns;
    }
    glimpse->track = thread->track;
    glimpse->evidence.tid = thread->tid;
    glimpse->evidence.numbers[WLY_EVIDENCE_PID] = thread->pid;
    memcpy(glimpse->task, wly_thread_name(thread), sizeof glimpse->task);
    wly_namer_add(lookout->namer, glimpse);
}

/* A number that was read from a lock counts only if it is one of the program's other threads. */
static uint32_t if_ours(const struct wly_lookout *lookout, uint32_t tid, uint32_t waiter)
{
    const struct wly_thread *thread = wly_thread_find(lookout->threads, tid);
    return thread && thread->is_ours && tid != waiter ? tid : 0;
}

static void tell_of_refusal(struct wly_lookout *lookout, struct wly_track *track)
{
    if (!lookout->has_told_of_refusal) {
        lookout->has_told_of_refusal = true;
        wly_sink_write_property(
            &track->drain->sink, "stacks_refused",
            "the kernel did not let the collector read the program's stack. That needs the same "
            "user, no file capabilities, and kernel.yama.ptrace_scope below 2; or else root.");
    }
}

/* Returns false if the thread turns out to be waiting only for a CPU. */
static bool look_at_blocked(struct wly_lookout *lookout, struct wly_thread *thread)
{
    /* A lock may pass to another holder while its waiter sleeps on. */
    uint64_t half_its_age_ns = (thread->seen.snapshot_ns - thread->now.since_ns) / 2;
    uint64_t fresh_ns =
        thread->seen.holder ? WLY_MIN(half_its_age_ns, SNAPSHOT_FRESH_NS) : SNAPSHOT_FRESH_NS;
    if (thread->seen.snapshot_ns > thread->now.since_ns &&
        thread->seen.snapshot_ns + fresh_ns > lookout->now_ns) {
        return true;
    }
    thread->seen.holder = 0;
    thread->seen.is_asleep = false;
    if (lookout->budget_ns <= 0) {
        return true;
    }
    uint64_t start_ns = wly_now_ns();
    struct wly_thread_glimpse *glimpse = wly_allocate(1, sizeof *glimpse);
    int result = wly_take_snapshot(thread->tid, glimpse);
    lookout->budget_ns -= (int64_t)WLY_MIN(wly_now_ns() - start_ns, WLY_NS_PER_MS / 4);
    if (result == -EAGAIN) {
        *WLY_APPEND(&lookout->added.all) =
            (struct wly_perf_record){.time_ns = wly_now_ns(),
                                     .tid = thread->tid,
                                     .happening = WLY_FOUND_AWAKE,
                                     .blocked_ns = thread->now.since_ns};
    } else {
        thread->seen.snapshot_ns = start_ns;
    }
    if (result == -EPERM || result == -EACCES) {
        tell_of_refusal(lookout, thread->track);
    }
    if (result < 0) {
        free(glimpse);
        return result != -EAGAIN;
    }
    glimpse->evidence.sort = WLY_SEEN_WAITING;
    glimpse->evidence.tid = thread->tid;
    glimpse->evidence.numbers[WLY_EVIDENCE_SINCE_NS] = thread->now.since_ns;
    glimpse->owner = if_ours(lookout, glimpse->owner, thread->tid);
    glimpse->writer = if_ours(lookout, glimpse->writer, thread->tid);
    glimpse->joined = if_ours(lookout, glimpse->joined, thread->tid);
    glimpse->interpreter = if_ours(lookout, glimpse->interpreter, thread->tid);
    thread->seen.holder = glimpse->interpreter ? glimpse->interpreter
                          : glimpse->owner     ? glimpse->owner
                          : glimpse->writer    ? glimpse->writer
                                               : glimpse->joined;
    thread->seen.is_asleep = glimpse->call && strstr(glimpse->call, "nanosleep");
    *WLY_APPEND(&lookout->unconfirmed) = glimpse;
    return true;
}

/* Each such snapshot stands for a round's time, as a sample does. */
static void look_at_flickering(struct wly_lookout *lookout, struct wly_thread *thread)
{
    if (lookout->budget_ns <= 0) {
        return;
    }
    uint64_t start_ns = wly_now_ns();
    struct wly_thread_glimpse *glimpse = wly_allocate(1, sizeof *glimpse);
    int result = wly_catch_snapshot(thread->tid, glimpse);
    lookout->budget_ns -= (int64_t)WLY_MIN(wly_now_ns() - start_ns, WLY_NS_PER_MS / 4);
    if (result < 0) {
        free(glimpse);
        return;
    }
    /* Holders change as quickly; but a long wait for Python's lock is a series of short ones. */
    glimpse->owner = glimpse->writer = glimpse->joined = 0;
    glimpse->interpreter = if_ours(lookout, glimpse->interpreter, thread->tid);
    glimpse->evidence.sort = WLY_SEEN_WAITING;
    glimpse->evidence.numbers[WLY_EVIDENCE_NS] =
        WLY_MIN(lookout->now_ns - lookout->previous_ns, WLY_NS_PER_MS);
    send_for_naming(lookout, thread, glimpse);
}

void wly_lookout_confirm(struct wly_lookout *lookout)
{
    for (size_t i = 0; i < lookout->unconfirmed.count; i++) {
        struct wly_thread_glimpse *glimpse = lookout->unconfirmed.items[i];
        struct wly_thread *thread = wly_thread_find(lookout->threads, glimpse->evidence.tid);
        if (thread && thread->track &&
            thread->now.since_ns == glimpse->evidence.numbers[WLY_EVIDENCE_SINCE_NS]) {
            send_for_naming(lookout, thread, glimpse);
            continue;
        }
        free(glimpse);
        /* It may be in a new block, which began before the snapshot and so would count as seen. */
        if (thread) {
            thread->seen.snapshot_ns = 0;
        }
    }
    lookout->unconfirmed.count = 0;
}

static void begin_sampling(struct wly_lookout *lookout, struct wly_thread *thread)
{
    for (size_t i = 0; i < lookout->watches.count; i++) {
        if (lookout->watches.items[i].sampler.tid == thread->tid) {
            return;
        }
    }
    if (lookout->watches.count == MAX_SAMPLERS ||
        thread->seen.refused_ns + REFUSAL_PAUSE_NS > lookout->now_ns) {
        return;
    }
    struct watch watch = {0};
    int result = wly_sampler_open(&watch.sampler, thread->tid, lookout->reach);
    if (result == 0) {
        *WLY_APPEND(&lookout->watches) = watch;
    } else {
        thread->seen.refused_ns = lookout->now_ns;
    }
    if (result == -EPERM || result == -EACCES) {
        tell_of_refusal(lookout, thread->track);
    }
}

/* Stolen time is the thread's only if it had that CPU from one reading to the next. */
static void check_for_steal(struct wly_lookout *lookout, struct watch *watch,
                            struct wly_thread *thread, bool is_last)
{
    bool is_due = watch->statistics
                      ? is_last || lookout->now_ns > watch->statistics_ns + STEAL_PERIOD_NS
                      : !is_last && lookout->now_ns > watch->sampler.opened_ns + STEAL_WATCH_NS;
    if (!is_due) {
        return;
    }
    char *statistics = wly_read_whole_text("/proc/stat");
    bool kept_its_cpu = thread->now.happening == WLY_SWITCHED_IN
                            ? thread->now.since_ns < watch->statistics_ns
                            : thread->now.ran_since_ns < watch->statistics_ns &&
                                  thread->now.since_ns + 2 * WLY_NS_PER_MS > lookout->now_ns;
    uint64_t ns = statistics && watch->statistics && kept_its_cpu
                      ? wly_stolen_ns(watch->statistics, statistics, thread->now.cpu)
                      : 0;
    if (ns) {
        struct wly_evidence evidence = wly_evidence_of(WLY_SEEN_STOLEN, thread, lookout->now_ns);
        evidence.numbers[WLY_EVIDENCE_CPU] = thread->now.cpu;
        evidence.numbers[WLY_EVIDENCE_SINCE_NS] = watch->statistics_ns;
        evidence.numbers[WLY_EVIDENCE_NS] = ns;
        wly_track_store(thread->track, &evidence);
    }
    free(watch->statistics);
    watch->statistics = statistics;
    watch->statistics_ns = lookout->now_ns;
}

static void take_samples(struct wly_lookout *lookout, struct watch *watch,
                         struct wly_thread *thread)
{
    struct wly_thread_glimpse *glimpse = wly_allocate(1, sizeof *glimpse);
    while (wly_sampler_next(&watch->sampler, glimpse)) {
        glimpse->evidence.sort = WLY_SEEN_RUNNING;
        send_for_naming(lookout, thread, glimpse);
        glimpse = wly_allocate(1, sizeof *glimpse);
    }
    free(glimpse);
    struct wly_unsampled unsampled = wly_sampler_unsampled(&watch->sampler);
    for (uint64_t i = 1; i <= unsampled.count; i++) {
        struct wly_evidence evidence = wly_evidence_of(
            WLY_SEEN_RUNNING, thread,
            unsampled.since_ns + (unsampled.until_ns - unsampled.since_ns) * i / unsampled.count);
        evidence.numbers[WLY_EVIDENCE_NS] = unsampled.each_ns;
        evidence.texts[WLY_EVIDENCE_CALL] = WLY_UNSAMPLED;
        wly_track_store(thread->track, &evidence);
    }
}

/* Ends those that this round has not wanted, and all those of `ending`. */
static void serve_watches(struct wly_lookout *lookout, const struct wly_track *ending)
{
    for (size_t i = 0; i < lookout->watches.count;) {
        struct watch *watch = &lookout->watches.items[i];
        struct wly_thread *thread = wly_thread_find(lookout->threads, watch->sampler.tid);
        bool is_stored = thread && thread->track;
        bool goes_on =
            is_stored && thread->track != ending && thread->seen.sampled_ns == lookout->now_ns;
        if (is_stored) {
            take_samples(lookout, watch, thread);
            check_for_steal(lookout, watch, thread, !goes_on);
        }
        if (goes_on) {
            wly_sampler_pace(&watch->sampler, lookout->now_ns);
            i++;
        } else {
            wly_sampler_close(&watch->sampler);
            free(watch->statistics);
            *watch = lookout->watches.items[--lookout->watches.count];
        }
    }
}

/* A thread that never stamps is stored with its own process if that records, else with `host`. */
static void take_as_guest(struct wly_lookout *lookout, struct wly_thread *thread,
                          struct wly_track *host)
{
    for (size_t i = 0; i < lookout->threads->tracks.count; i++) {
        struct wly_track *track = lookout->threads->tracks.items[i];
        host = track->drain->shared.area->process.pid == thread->pid ? track : host;
    }
    thread->track = host;
    thread->seen.snapshot_ns = 0;
}

/* Only evidence names a thread that never stamps, and a holder without a CPU gives no other. */
static void name_holder(const struct wly_lookout *lookout, struct wly_thread *thread)
{
    struct wly_evidence empty_turn = wly_evidence_of(WLY_SEEN_TURN, thread, lookout->now_ns);
    empty_turn.numbers[WLY_EVIDENCE_SINCE_NS] = lookout->now_ns;
    wly_track_store(thread->track, &empty_turn);
}

static bool has_blocked_for(const struct wly_lookout *lookout, const struct wly_thread *thread,
                            uint64_t ns)
{
    return thread->now.happening == WLY_BLOCKED && thread->now.since_ns + ns < lookout->now_ns;
}

/* It has just blocked, or has just been blocked. */
static bool flickers(const struct wly_lookout *lookout, const struct wly_thread *thread)
{
    uint64_t since_ns =
        thread->now.happening == WLY_BLOCKED ? thread->now.since_ns : thread->now.awake_since_ns;
    return since_ns + LONG_BLOCK_NS >= lookout->now_ns;
}

/* That is no single short wait, so it is worth a look at once: 5 ms allow only a few. */
static bool blocks_again_in_its_hop(const struct wly_lookout *lookout,
                                    const struct wly_thread *thread)
{
    uint64_t stamp_ns = thread->seen.last_stamp.time_ns;
    return stamp_ns >= lookout->since_ns && thread->now.awake_since_ns > stamp_ns + LONG_BLOCK_NS;
}

/* It may be off its CPU only because the collector is on it. */
static bool has_run_long(const struct wly_lookout *lookout, const struct wly_thread *thread)
{
    uint64_t until_ns =
        thread->now.happening == WLY_SWITCHED_IN ? lookout->now_ns : thread->now.since_ns;
    return thread->now.happening <= WLY_PREEMPTED &&
           thread->now.ran_since_ns + LONG_RUN_NS < until_ns;
}

/* Goes on to the holder of the lock that it waits for, and so on. Returns whether it ends at a
 * thread that has long been blocked, and may be waiting for some other. */
static bool look_at(struct wly_lookout *lookout, struct wly_thread *thread, struct wly_track *host,
                    bool may_sample)
{
    for (unsigned depth = 0; depth < MAX_HOLDERS_FOLLOWED && thread->now.happening != WLY_EXITED;
         depth++) {
        if (!thread->track) {
            take_as_guest(lookout, thread, host);
        }
        if (thread->seen.wanted_ns < lookout->previous_ns) {
            thread->seen.suspected_since_ns = lookout->now_ns;
            if (depth && !thread->has_stamped) {
                name_holder(lookout, thread);
            }
        }
        bool is_first_look = thread->seen.wanted_ns != lookout->now_ns;
        if (!thread->has_stamped && is_first_look) {
            *WLY_APPEND(&lookout->added.all) = (struct wly_perf_record){
                .time_ns = WLY_MAX(lookout->since_ns, thread->seen.wanted_ns),
                .tid = thread->tid,
                .happening = WLY_WANTED,
                .until_ns = lookout->now_ns + WLY_GUEST_STAY_NS};
        }
        thread->seen.wanted_ns = lookout->now_ns;
        thread->seen.sampled_ns = may_sample ? lookout->now_ns : thread->seen.sampled_ns;
        bool is_stuck = thread->seen.suspected_since_ns + LONG_SUSPICION_NS < lookout->now_ns;
        if ((is_stuck || blocks_again_in_its_hop(lookout, thread)) && is_first_look &&
            flickers(lookout, thread)) {
            look_at_flickering(lookout, thread);
        }
        if (!has_blocked_for(lookout, thread, depth ? 0 : LONG_BLOCK_NS) ||
            !look_at_blocked(lookout, thread)) {
            if (may_sample && (depth || has_run_long(lookout, thread) ||
                               (is_stuck && flickers(lookout, thread)))) {
                begin_sampling(lookout, thread);
            }
            return false;
        }
        struct wly_thread *holder = wly_thread_find(lookout->threads, thread->seen.holder);
        if (!holder) {
            return has_blocked_for(lookout, thread, BLOCK_THAT_NEEDS_WAKERS_NS) &&
                   !thread->seen.is_asleep;
        }
        thread = holder;
        may_sample = true;
    }
    return false;
}

/* Who will end a wait is known only once it has. So meanwhile, all that might are looked at. One
 * that stamps is not sampled, since it may be serving messages that are on time. */
static void look_for_wakers(struct wly_lookout *lookout, struct wly_track *host)
{
    if (!lookout->has_sought_wakers) {
        lookout->has_sought_wakers = true;
        lookout->wakers = wly_wakers_find(lookout->reach);
    }
    lookout->wakers_wanted_ns = lookout->now_ns;
    for (size_t i = 0; lookout->wakers.tracepoint && i < lookout->threads->ours.count; i++) {
        struct wly_thread *thread = lookout->threads->ours.items[i];
        bool is_the_collectors = thread->pid == lookout->pid && !thread->has_stamped;
        bool is_settled = has_blocked_for(lookout, thread, LONG_SUSPICION_NS) ||
                          (thread->now.happening <= WLY_PREEMPTED &&
                           thread->now.awake_since_ns + LONG_RUN_NS < lookout->now_ns);
        if (is_settled && !is_the_collectors && thread->seen.wanted_ns != lookout->now_ns) {
            look_at(lookout, thread, host, !thread->has_stamped);
        }
    }
}

bool wly_lookout_look(struct wly_lookout *lookout)
{
    uint64_t now_ns = wly_now_ns();
    uint64_t earned_ns = WLY_MIN((now_ns - lookout->now_ns) / BUDGET_SHARE, MOST_BUDGET_NS);
    lookout->budget_ns = WLY_MIN(lookout->budget_ns + (int64_t)earned_ns, MOST_BUDGET_NS);
    lookout->previous_ns = lookout->now_ns;
    lookout->now_ns = now_ns;
    lookout->suspects.all.count = 0;
    wly_old_hops_find(lookout->hops, lookout->threads, now_ns, &lookout->suspects);
    struct wly_track *waiting = NULL;
    lookout->since_ns = now_ns;
    for (size_t i = 0; i < lookout->suspects.all.count; i++) {
        lookout->since_ns = WLY_MIN(lookout->since_ns, lookout->suspects.all.items[i].since_ns);
    }
    for (size_t i = 0; i < lookout->suspects.all.count; i++) {
        struct wly_suspect suspect = lookout->suspects.all.items[i];
        bool may_wait =
            suspect.was_overtaken || look_at(lookout, suspect.thread, suspect.thread->track, true);
        /* An idle receiver has long been blocked when a hop has only just grown old. */
        if (may_wait && suspect.since_ns + BLOCK_THAT_NEEDS_WAKERS_NS < now_ns) {
            waiting = suspect.thread->track;
        }
    }
    if (waiting) {
        look_for_wakers(lookout, waiting);
    }
    /* A timed wait is renewed, and its end may come at any moment until the hop's. */
    bool is_same_stall = lookout->wakers.are_on && lookout->since_ns < lookout->wakers_wanted_ns;
    wly_wakers_turn(&lookout->wakers, waiting || is_same_stall);
    serve_watches(lookout, NULL);
    wly_namer_nudge(lookout->namer, now_ns);
    return lookout->unconfirmed.count > 0;
}

uint64_t wly_lookout_store(struct wly_lookout *lookout, const struct wly_track *ending)
{
    return wly_namer_store(lookout->namer, ending);
}

bool wly_lookout_is_naming(const struct wly_lookout *lookout, const struct wly_track *track)
{
    return wly_namer_has_work_for(lookout->namer, track);
}

void wly_lookout_detach(struct wly_lookout *lookout, struct wly_track *track)
{
    serve_watches(lookout, track);
    wly_old_hops_forget(lookout->hops, lookout->threads, track);
    wly_lookout_forget_maps(lookout, track->drain->shared.area->process.pid);
}
