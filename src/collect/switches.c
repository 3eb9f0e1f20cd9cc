#include "collect/switches.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collect/evidence/lookout.h"
#include "collect/proc.h"
#include "collect/quota.h"
#include "collect/schedule.h"
#include "collect/states.h"

#define MAX_OPEN_STATISTICS 256U
#define RUN_DELAY_ATTEMPTS 3U
#define SWEEP_PERIOD_NS (2 * WLY_NS_PER_SECOND)
#define POLICY_FRESH_NS (20 * WLY_NS_PER_MS) /* for a thread that only wakes from short blocks */
#define NAMING_POLL_NS (WLY_NS_PER_MS / 5)
#define QUOTA_FRESH_NS (250 * WLY_NS_PER_MS)
#define LONGEST_THROTTLING_NS (2 * WLY_NS_PER_SECOND) /* a quota's period is at most a second */

#define REFUSAL_PROPERTY "switches_refused"

struct wly_switches {
    struct wly_states states;
    struct wly_quotas *quotas;
    struct wly_lookout *lookout;
    bool looks;
    char *refusal;
    uint32_t pid;
    uint64_t pid_namespace;
    uint64_t swept_ns;
};

/* One that is running already may not be switched for a long time. */
static void meet(struct wly_threads *threads, struct wly_task task)
{
    struct wly_thread *thread = wly_thread_of(threads, task.tid);
    thread->pid = task.pid;
    wly_thread_make_ours(threads, thread);
    uint64_t now_ns = wly_now_ns();
    char state = wly_task_state(task.tid);
    if (state == 'R') {
        thread->stored.state = WHYLATE_STATE_RUNNING;
    } else if (state) {
        thread->stored.state = WHYLATE_STATE_BLOCKED;
        thread->now.happening = WLY_BLOCKED;
        thread->now.since_ns = now_ns;
    }
}

bool wly_switches_cover(const struct wly_switches *switches, uint32_t tid)
{
    const struct wly_thread *thread = wly_thread_find(&switches->states.threads, tid);
    return thread && thread->is_ours && thread->pid != switches->pid;
}

struct wly_switches *wly_switches_open(const struct wly_tasks *others)
{
    struct wly_switches *switches = wly_allocate(1, sizeof *switches);
    struct wly_states *states = &switches->states;
    states->threads.stored_ns = wly_now_ns();
    states->perf = wly_perf_open(others);
    if (!states->perf) {
        switches->refusal = wly_perf_refusal(errno);
        return switches;
    }
    switches->pid = (uint32_t)getpid();
    switches->pid_namespace = wly_pid_namespace();
    const char *stacks = getenv("WHYLATE_STACKS");
    switches->looks = !stacks || strcmp(stacks, "off") != 0;
    switches->quotas = wly_quotas_new();
    switches->lookout = wly_lookout_new(&states->threads, wly_perf_reach(states->perf));
    struct wly_thread *starter = wly_thread_of(&states->threads, (uint32_t)gettid());
    starter->pid = switches->pid;
    starter->now.cgroup = wly_cgroup_of(starter->tid);
    starter->stored.state = WHYLATE_STATE_RUNNING;
    wly_thread_make_ours(&states->threads, starter);
    for (size_t i = 0; others && i < others->all.count; i++) {
        meet(&states->threads, others->all.items[i]);
    }
    return switches;
}

void wly_switches_close(struct wly_switches *switches)
{
    if (!switches) {
        return;
    }
    struct wly_states *states = &switches->states;
    if (states->perf) {
        wly_lookout_free(switches->lookout);
        wly_quotas_free(switches->quotas);
        wly_perf_close(states->perf);
    }
    wly_threads_free(&states->threads);
    wly_map_free(&states->throttled_ns);
    free(states->turns.cpus.items);
    free(states->pending.all.items);
    free(switches->refusal);
    free(switches);
}

/* The first reading after a pause finds the caches cold, and may well be too slow. */
static void read_run_delay(struct wly_states *states, struct wly_thread *thread)
{
    char text[96];
    if (!thread->now.statistics && states->open_statistics < MAX_OPEN_STATISTICS) {
        snprintf(text, sizeof text, "/proc/%u/task/%u/schedstat", thread->tid, thread->tid);
        int file = open(text, O_RDONLY | O_CLOEXEC);
        thread->now.statistics = file > 0 ? file : -1;
        states->open_statistics += file > 0;
    }
    int statistics = thread->now.statistics;
    uint64_t took_ns;
    ssize_t length;
    unsigned attempts = 0;
    do {
        uint64_t before_ns = wly_now_ns();
        length = statistics > 0 ? pread(statistics, text, sizeof text - 1, 0) : 0;
        thread->now.run_delay_read_ns = wly_now_ns();
        took_ns = thread->now.run_delay_read_ns - before_ns;
    } while (took_ns >= WLY_RUN_DELAY_READ_NS && ++attempts < RUN_DELAY_ATTEMPTS);
    const char *second_number = length > 0 ? memchr(text, ' ', (size_t)length) : NULL;
    if (second_number && took_ns < WLY_RUN_DELAY_READ_NS) {
        text[length] = '\0';
        *WLY_APPEND(&states->pending.all) =
            (struct wly_perf_record){.time_ns = thread->now.run_delay_read_ns,
                                     .tid = thread->tid,
                                     .happening = WLY_RUN_DELAY_READ,
                                     .run_delay_ns = strtoull(second_number, NULL, 10)};
    }
}

/* From the start of its exit on, /proc shows a thread in the root of a version 1 hierarchy. */
static bool is_ending(uint32_t tid)
{
    const unsigned long exiting_flag = 4; /* the kernel's PF_EXITING */
    const int words_before_flags = 7;
    char text[256];
    wly_read_text(text, sizeof text, "/proc/%u/task/%u/stat", tid, tid);
    const char *word = strrchr(text, ')');
    for (int i = 0; word && i < words_before_flags; i++) {
        word = strchr(word + 1, ' ');
    }
    return !word || (strtoul(word, NULL, 10) & exiting_flag);
}

static void find_quota(struct wly_switches *switches, struct wly_thread *thread, uint64_t now_ns)
{
    if (!thread->now.quota_read_ns || now_ns > thread->now.quota_read_ns + QUOTA_FRESH_NS) {
        struct wly_quota *quota = wly_quota_of(switches->quotas, thread->tid);
        /* One that has ended may have waits that are still to be read. */
        if (quota && quota != thread->now.quota) {
            thread->now.quota = quota;
            thread->now.throttled_ns = thread->now.throttled_periods = 0;
        } else if (!quota && thread->now.quota && !is_ending(thread->tid)) {
            thread->now.quota = NULL;
        }
        thread->now.quota_read_ns = now_ns;
    }
}

/* Now, since a passing task has gone by the time that the waits which it caused are stored. */
static void find_cgroup(struct wly_thread *thread, uint64_t now_ns)
{
    if (!thread->now.cgroup_read_ns || now_ns > thread->now.cgroup_read_ns + QUOTA_FRESH_NS) {
        thread->now.cgroup_read_ns = now_ns;
        uint64_t cgroup = wly_cgroup_of(thread->tid);
        int policy = sched_getscheduler((pid_t)thread->tid) & ~SCHED_RESET_ON_FORK;
        if (cgroup && policy >= 0) {
            thread->now.cgroup = cgroup;
            thread->now.is_above_quotas =
                policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
        }
    }
}

struct waits {
    uint64_t count, sum_ns, longest_ns;
};

static void add_wait(struct waits *waits, uint64_t out_ns, uint64_t in_ns, uint64_t least_ns)
{
    if (out_ns && in_ns > out_ns + least_ns) {
        waits->count++;
        waits->sum_ns += in_ns - out_ns;
        waits->longest_ns = WLY_MAX(waits->longest_ns, in_ns - out_ns);
    }
}

/* The thread's waits of more than `least_ns` after the record at `index`. The last may still go on:
 * when a throttling ends, the collector often has a CPU before the thread does. */
static struct waits later_waits(const struct wly_states *states, size_t index, uint64_t least_ns,
                                bool counts_blocks)
{
    const struct wly_perf_record *records = states->pending.all.items;
    struct waits waits = {0};
    uint64_t out_ns = 0;
    bool is_preempted = false;
    for (size_t i = index + 1; i < states->pending.all.count; i++) {
        if (records[i].tid != records[index].tid || records[i].happening > WLY_BLOCKED) {
            continue;
        }
        if (records[i].happening == WLY_SWITCHED_IN && (is_preempted || counts_blocks)) {
            add_wait(&waits, out_ns, records[i].time_ns, least_ns);
        }
        is_preempted = records[i].happening == WLY_PREEMPTED;
        out_ns = records[i].happening == WLY_SWITCHED_IN ? 0 : records[i].time_ns;
    }
    if (is_preempted) {
        add_wait(&waits, out_ns, wly_now_ns(), least_ns);
    }
    return waits;
}

/* A collector under the same quota stands still with the program, so one reading may cover several
 * waits. Each spent period explains one, the longest first, and a short wait gets only what longer
 * ones do not explain. For waits of 24, 64 and 60 ms, and a gain of 250 ms on two CPUs in two
 * periods, the first was no throttling. */
static uint64_t share_of_gain(const struct wly_states *states, size_t index, uint64_t wait_ns,
                              bool was_blocked, struct wly_throttling gain)
{
    if (wait_ns < WLY_SHORTEST_TELLING_WAIT_NS) {
        return gain.ns < later_waits(states, index, wait_ns, true).sum_ns + wait_ns / 2
                   ? 0
                   : WLY_MIN(gain.ns, wait_ns);
    }
    uint64_t others_ns = later_waits(states, index, WLY_SHORTEST_TELLING_WAIT_NS, false).sum_ns;
    /* A block may be long for reasons of its own. */
    if (was_blocked && others_ns > gain.ns / 2) {
        return gain.ns - WLY_MIN(gain.ns, others_ns);
    }
    struct waits longer = later_waits(states, index, wait_ns, false);
    if (gain.periods && longer.count >= gain.periods && gain.ns > longer.longest_ns / 4 * 3) {
        return 0;
    }
    others_ns = gain.periods == 1 ? 0 : others_ns;
    return gain.ns - WLY_MIN(others_ns, gain.ns - WLY_MIN(gain.ns, wait_ns));
}

/* The quota's sum has been read since this switch, and grows when a throttling ends. So what it has
 * gained since the thread left the CPU is the most that the thread can have been throttled. */
static void note_throttling(struct wly_states *states, struct wly_thread *thread, size_t index)
{
    uint64_t out_ns = thread->now.since_ns;
    uint64_t in_ns = states->pending.all.items[index].time_ns;
    if (!thread->now.quota || !out_ns || in_ns <= out_ns) {
        return;
    }
    struct wly_throttling before = wly_quota_throttling(thread->now.quota, out_ns);
    before.ns = WLY_MAX(before.ns, thread->now.throttled_ns);
    before.periods = WLY_MAX(before.periods, thread->now.throttled_periods);
    struct wly_throttling sums = wly_quota_throttling(thread->now.quota, UINT64_MAX);
    if (sums.ns <= before.ns) {
        return;
    }
    uint64_t wait_ns = in_ns - out_ns;
    struct wly_throttling gain = {sums.ns - before.ns, sums.periods - before.periods};
    bool was_blocked = thread->now.happening == WLY_BLOCKED;
    uint64_t share_ns = share_of_gain(states, index, wait_ns, was_blocked, gain);
    if (share_ns) {
        thread->now.throttled_ns = before.ns + share_ns;
        thread->now.throttled_periods = before.periods + (gain.periods && !was_blocked &&
                                                          wait_ns >= WLY_SHORTEST_TELLING_WAIT_NS);
        wly_map_put(&states->throttled_ns, out_ns, thread->tid, share_ns);
    }
}

static void follow_switch(struct wly_switches *switches, struct wly_thread *thread, size_t index,
                          uint64_t now_ns)
{
    struct wly_states *states = &switches->states;
    struct wly_perf_record *record = &states->pending.all.items[index];
    uint64_t time_ns = record->time_ns;
    enum wly_happening happening = record->happening;
    uint16_t cpu = record->cpu;
    uint64_t fresh_ns = happening == WLY_SWITCHED_IN && thread->now.happening == WLY_BLOCKED &&
                                time_ns < thread->now.since_ns + POLICY_FRESH_NS / 8
                            ? POLICY_FRESH_NS
                            : 0;
    if (thread->track && happening != WLY_BLOCKED &&
        thread->now.policy_read_ns + fresh_ns < now_ns) {
        int policy = sched_getscheduler((pid_t)thread->tid);
        thread->now.policy = policy < 0 ? thread->now.policy : policy & ~SCHED_RESET_ON_FORK;
        thread->now.policy_read_ns = now_ns;
    }
    record->policy = thread->now.policy;
    if (thread->track && happening == WLY_PREEMPTED) {
        find_quota(switches, thread, now_ns);
    } else if (thread->track && happening == WLY_SWITCHED_IN) {
        note_throttling(states, thread, index);
        if (thread->now.run_delay_read_ns < time_ns &&
            (thread->has_stamped || time_ns < thread->seen.wanted_ns + WLY_GUEST_STAY_NS)) {
            read_run_delay(states, thread);
        }
    }
    if (time_ns >= thread->now.since_ns && thread->now.happening != WLY_EXITED) {
        if (thread->now.happening == WLY_BLOCKED || !thread->now.awake_since_ns) {
            thread->now.awake_since_ns = time_ns;
        }
        thread->now.happening = happening;
        thread->now.cpu = cpu;
        thread->now.ran_since_ns =
            happening == WLY_SWITCHED_IN ? time_ns : thread->now.ran_since_ns;
        thread->now.since_ns = time_ns;
    }
}

static void follow_fork(struct wly_switches *switches, const struct wly_perf_record *record)
{
    struct wly_threads *threads = &switches->states.threads;
    const struct wly_thread *parent = wly_thread_find(threads, record->other.tid);
    struct wly_thread *child = wly_thread_find(threads, record->tid);
    if (child && child->now.happening == WLY_EXITED) {
        wly_thread_take_off_track(child, child->now.since_ns); /* its number is used again */
        wly_states_forget(&switches->states, child);
    }
    if (parent && parent->is_ours) {
        child = wly_thread_of(threads, record->tid);
        child->pid = record->pid;
        child->now.cgroup = parent->now.cgroup;
        memcpy(child->name, parent->name, sizeof child->name);
        wly_thread_make_ours(threads, child);
    }
}

void wly_switches_poll(struct wly_switches *switches)
{
    struct wly_states *states = &switches->states;
    if (!states->perf) {
        return;
    }
    size_t first_new = states->pending.all.count;
    wly_perf_read(states->perf, &states->pending);
    wly_lookout_add_records(switches->lookout, &states->pending);
    wly_quotas_poll(switches->quotas);
    states->may_have_hidden_quota = wly_quotas_may_be_hidden(switches->quotas);
    wly_states_sort(states, first_new);
    uint64_t now_ns = wly_now_ns();
    for (size_t i = first_new, end = states->pending.all.count; i < end; i++) {
        const struct wly_perf_record *record = &states->pending.all.items[i];
        if (states->may_have_hidden_quota && record->happening <= WLY_BLOCKED && record->tid &&
            record->tid != UINT32_MAX) {
            find_cgroup(wly_thread_of(&states->threads, record->tid), now_ns);
        }
        struct wly_thread *thread = wly_thread_find(&states->threads, record->tid);
        if (record->happening == WLY_FORKED) {
            follow_fork(switches, record);
        } else if (record->happening == WLY_RENAMED) {
            /* A short-lived task has gone by the time that its name is wanted. */
            thread = wly_thread_of(&states->threads, record->tid);
            memcpy(thread->name, record->name, sizeof thread->name);
            thread->now.cgroup_read_ns = 0; /* a launcher may have changed that, or its policy */
            wly_lookout_forget_maps(switches->lookout, record->pid); /* it may have been an exec */
        } else if (thread && record->happening == WLY_EXITED) {
            thread->now.happening = WLY_EXITED;
            thread->now.since_ns = record->time_ns;
        } else if (thread && thread->is_ours && record->happening <= WLY_BLOCKED) {
            follow_switch(switches, thread, i, now_ns);
        }
    }
}

void wly_switches_look(struct wly_switches *switches)
{
    if (switches->looks && wly_lookout_look(switches->lookout)) {
        wly_switches_poll(switches);
        wly_lookout_confirm(switches->lookout);
    }
}

static void on_thread(void *context, uint32_t tid)
{
    struct wly_track *track = context;
    struct wly_threads *threads = &track->switches->states.threads;
    struct wly_thread *thread = wly_thread_of(threads, tid);
    thread->pid = track->drain->shared.area->process.pid;
    thread->has_stamped = true;
    thread->seen.last_stamp = (struct wly_sighting){0};
    wly_thread_make_ours(threads, thread);
    thread->stored.is_shown &= thread->track == track;
    thread->track = track;
    wly_thread_show(thread, threads->stored_ns);
    find_quota(track->switches, thread, wly_now_ns());
}

static void on_records(void *context, const struct wly_sighting *sightings, size_t count)
{
    struct wly_track *track = context;
    wly_lookout_sight(track->switches->lookout, track, sightings, count);
}

void wly_switches_resume(struct wly_switches *switches, const struct wly_sighting *sighting)
{
    wly_thread_of(&switches->states.threads, sighting->tid)->seen.last_stamp = *sighting;
}

static void begin_stream(struct wly_encoder *encoder, uint32_t flags, const char *role,
                         uint64_t begin_ns)
{
    encoder->head = (struct wly_records_head){.tenant = 1, .flags = flags, .begin_ns = begin_ns};
    snprintf(encoder->role, sizeof encoder->role, "%s", role);
    wly_encoder_reset(encoder);
}

void wly_switches_attach(struct wly_switches *switches, struct wly_drain *drain)
{
    struct wly_threads *threads = &switches->states.threads;
    if (switches->refusal) {
        wly_sink_write_property(&drain->sink, REFUSAL_PROPERTY, switches->refusal);
        return;
    }
    if (drain->shared.area->pid_namespace != switches->pid_namespace) {
        wly_sink_write_property(&drain->sink, REFUSAL_PROPERTY,
                                "a program ran in another pid namespace, where its threads have "
                                "other numbers; run `whylate record` inside the container.");
        return;
    }
    const struct wly_perf_reach *reach = wly_perf_reach(switches->states.perf);
    if (!reach->flags_preemption) {
        wly_sink_write_property(&drain->sink, REFUSAL_PROPERTY,
                                "before Linux 4.17, the kernel's records do not tell a preempted "
                                "thread from a blocked one; record on a later kernel.");
    }
    if (!switches->looks) {
        wly_sink_write_property(&drain->sink, "stacks_refused",
                                "it was recorded with --no-stacks.");
    }
    if (!reach->counts_faults) {
        wly_sink_write_property(&drain->sink, "faults_refused",
                                "their buffers need more locked memory: raise `ulimit -l`, or "
                                "kernel.perf_event_mlock_kb.");
    }
    struct wly_track *track = wly_map_memory(sizeof *track);
    if (!track) {
        return;
    }
    track->switches = switches;
    track->drain = drain;
    begin_stream(&track->states, WLY_RECORDS_KERNEL, "(kernel)", threads->stored_ns);
    begin_stream(&track->evidence, WLY_RECORDS_KERNEL | WLY_RECORDS_EVIDENCE, "(evidence)",
                 threads->stored_ns);
    *WLY_APPEND(&threads->tracks) = track;
    drain->on_thread = on_thread;
    drain->on_records = switches->looks ? on_records : NULL;
    drain->on_thread_context = track;
}

/* A task may be switched in once more after its exit record, or that may be lost. */
static void forget_ended_threads(struct wly_switches *switches)
{
    struct wly_threads *threads = &switches->states.threads;
    WLY_ARRAY(struct wly_thread *) ended = {0};
    for (size_t i = 0; i < threads->by_tid.capacity; i++) {
        struct wly_thread *thread = (void *)(uintptr_t)threads->by_tid.slots[i].value;
        if (thread &&
            WLY_MAX(thread->stored.switched_ns, thread->now.since_ns) < switches->swept_ns &&
            sched_getscheduler((pid_t)thread->tid) < 0) {
            *WLY_APPEND(&ended) = thread;
        }
    }
    for (size_t i = 0; i < ended.count; i++) {
        wly_thread_take_off_track(ended.items[i], threads->stored_ns);
        wly_states_forget(&switches->states, ended.items[i]);
    }
    free(ended.items);
    switches->swept_ns = threads->stored_ns;
}

/* From the last check on, a thread may have run unseen. */
static void give_up_states(struct wly_switches *switches)
{
    struct wly_threads *threads = &switches->states.threads;
    switches->refusal = wly_copy_text(
        "a CPU came online during the recording, and threads on it were not seen; record again.");
    *WLY_APPEND(&switches->states.pending.all) =
        (struct wly_perf_record){.time_ns = threads->stored_ns, .happening = WLY_OVERFLOW_BEGAN};
    for (size_t i = 0; i < threads->tracks.count; i++) {
        wly_sink_write_property(&threads->tracks.items[i]->drain->sink, REFUSAL_PROPERTY,
                                switches->refusal);
    }
}

/* Whether a thread under a quota was throttled is known only once it runs again. */
static uint64_t first_undecided_wait_ns(const struct wly_states *states)
{
    const struct wly_threads *threads = &states->threads;
    uint64_t first_ns = UINT64_MAX;
    uint64_t now_ns = wly_now_ns();
    for (size_t i = 0; i < threads->ours.count; i++) {
        const struct wly_thread *thread = threads->ours.items[i];
        if (thread->track && (thread->now.quota || states->may_have_hidden_quota) &&
            thread->now.happening == WLY_PREEMPTED &&
            thread->now.since_ns + LONGEST_THROTTLING_NS > now_ns) {
            first_ns = WLY_MIN(first_ns, thread->now.since_ns);
        }
    }
    return first_ns;
}

static void store_until(struct wly_switches *switches, uint64_t time_ns)
{
    struct wly_states *states = &switches->states;
    if (!switches->refusal && wly_perf_misses_a_cpu(states->perf)) {
        give_up_states(switches);
    }
    wly_states_sort(states, 0);
    struct wly_perf_record *records = states->pending.all.items;
    size_t done = 0;
    for (; done < states->pending.all.count && records[done].time_ns < time_ns; done++) {
        wly_states_take(states, done);
    }
    states->pending.all.count -= done;
    if (done) {
        memmove(records, records + done, states->pending.all.count * sizeof *records);
    }
    states->threads.stored_ns = WLY_MAX(states->threads.stored_ns, WLY_MIN(time_ns, wly_now_ns()));
}

uint64_t wly_switches_store(struct wly_switches *switches, uint64_t time_ns)
{
    struct wly_threads *threads = &switches->states.threads;
    if (!switches->states.perf) {
        return time_ns;
    }
    time_ns = WLY_MIN(time_ns, first_undecided_wait_ns(&switches->states));
    store_until(switches, time_ns);
    for (size_t i = 0; i < threads->ours.count; i++) {
        struct wly_thread *thread = threads->ours.items[i];
        if (!thread->has_stamped &&
            thread->seen.wanted_ns + WLY_GUEST_STAY_NS < threads->stored_ns) {
            wly_thread_take_off_track(thread, threads->stored_ns);
            wly_states_close_statistics(&switches->states, thread);
        }
    }
    if (threads->stored_ns > switches->swept_ns + SWEEP_PERIOD_NS) {
        forget_ended_threads(switches);
    }
    uint64_t unnamed_ns = wly_lookout_store(switches->lookout, NULL);
    for (size_t i = 0; i < threads->tracks.count; i++) {
        wly_track_flush(threads->tracks.items[i]);
    }
    return WLY_MIN(time_ns, unnamed_ns);
}

/* Its own threads' records are stored at once. The rest go on waiting, since their threads may not
 * have been met yet. */
static void store_rest_of(struct wly_switches *switches, struct wly_track *track)
{
    struct wly_states *states = &switches->states;
    wly_switches_poll(switches);
    store_until(switches, 0);
    bool has_overflow = false;
    for (size_t i = 0; i < states->pending.all.count; i++) {
        has_overflow |= states->pending.all.items[i].happening == WLY_OVERFLOW_BEGAN;
    }
    if (has_overflow) {
        store_until(switches, UINT64_MAX);
    }
    /* Other tasks' turns are followed on a copy, since they will come again. */
    struct wly_turns others = states->turns;
    states->turns = wly_turns_split_off(&others, &states->threads, track);
    for (size_t i = 0; i < states->pending.all.count; i++) {
        struct wly_perf_record *record = &states->pending.all.items[i];
        struct wly_thread *thread = wly_thread_find(&states->threads, record->tid);
        if (thread && thread->track == track && record->happening <= WLY_RUN_DELAY_READ) {
            wly_states_take(states, i);
            record->is_taken = true;
        } else if (record->happening <= WLY_BLOCKED) {
            wly_turns_take(&states->turns, &states->threads, record);
        } else if (record->happening == WLY_FAULTS_LOST) {
            wly_states_note_lost_faults(track, record, states->threads.stored_ns);
        }
    }
    wly_turns_end_split(&states->turns, &states->threads);
    states->turns = others;
}

bool wly_switches_is_naming(const struct wly_switches *switches, const struct wly_drain *drain)
{
    return drain->on_thread_context &&
           wly_lookout_is_naming(switches->lookout, drain->on_thread_context);
}

void wly_switches_detach(struct wly_switches *switches, struct wly_drain *drain)
{
    struct wly_threads *threads = &switches->states.threads;
    struct wly_track *track = drain->on_thread_context;
    if (!track) {
        return;
    }
    wly_lookout_detach(switches->lookout, track);
    /* Names may take seconds, in which the kernel's buffers must not overflow. */
    while (wly_lookout_is_naming(switches->lookout, track)) {
        wly_sleep_ns(NAMING_POLL_NS);
        wly_switches_poll(switches);
        wly_lookout_store(switches->lookout, track);
    }
    store_rest_of(switches, track);
    /* Otherwise its threads have ended, or go on after an exec with another track. */
    bool outlives_collector = wly_shared_is_alive(&drain->shared);
    for (size_t i = 0; i < threads->ours.count; i++) {
        struct wly_thread *thread = threads->ours.items[i];
        if (thread->track == track) {
            if (outlives_collector || !thread->has_stamped) {
                wly_thread_take_off_track(thread, wly_now_ns());
            }
            thread->track = NULL;
            thread->stored.is_shown = false;
            thread->has_stamped = false;
            wly_states_close_statistics(&switches->states, thread);
        }
    }
    wly_track_flush(track);
    if (track->states.head.first_ordinal) {
        wly_encoder_flush(&track->states, &drain->sink); /* shows a gap at the very end */
    }
    for (size_t i = 0; i < threads->tracks.count; i++) {
        if (threads->tracks.items[i] == track) {
            threads->tracks.items[i] = threads->tracks.items[--threads->tracks.count];
        }
    }
    drain->on_thread = NULL;
    drain->on_records = NULL;
    drain->on_thread_context = NULL;
    munmap(track, sizeof *track);
}
