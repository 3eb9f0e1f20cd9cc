#include "collect/states.h"

#include <linux/sched.h>
#include <sched.h>
#include <unistd.h>

#include "collect/hidden_quota.h"
#include "collect/runs.h"
#include "collect/schedule.h"

#define SHORTEST_WAKE_UP_WAIT_NS 100000U
#define FAULT_RECORD_SPACING_NS 50000U

/* The kernel holds real-time threads back once they have had 950 ms of a second. */
#define LEAST_REAL_TIME_BUDGET_NS (500 * WLY_NS_PER_MS)

void wly_states_close_statistics(struct wly_states *states, struct wly_thread *thread)
{
    if (thread->now.statistics > 0) {
        close(thread->now.statistics);
        states->open_statistics--;
    }
    thread->now.statistics = 0;
}

void wly_states_forget(struct wly_states *states, struct wly_thread *thread)
{
    wly_states_close_statistics(states, thread);
    wly_turns_forget_waiter(&states->turns, thread);
    wly_thread_forget(&states->threads, thread);
}

const char *wly_states_name_if_seen(struct wly_states *states, uint32_t tid)
{
    if (!tid || !wly_perf_reach(states->perf)->sees_all_tasks) {
        return "";
    }
    /* The kernel gives -1 for a task that has already been reaped. */
    return tid == UINT32_MAX ? "an ending task"
                             : wly_thread_name(wly_thread_of(&states->threads, tid));
}

static bool is_real_time(int policy)
{
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

/* Only a task of its own class, or a higher one, can take the CPU from a deadline or a real-time
 * thread. If another had it, or none, the thread had spent its budget. */
static bool has_spent_its_budget(const struct wly_states *states, const struct wly_thread *thread,
                                 const struct wly_perf_record *record, uint32_t rival)
{
    bool has_run_long = is_real_time(record->policy) &&
                        wly_perf_reach(states->perf)->sees_all_tasks &&
                        record->time_ns - thread->stored.woken_ns > LEAST_REAL_TIME_BUDGET_NS;
    if (record->policy != SCHED_DEADLINE && !has_run_long) {
        return false;
    }
    int rivals_policy = rival ? sched_getscheduler((pid_t)rival) : SCHED_OTHER;
    if (record->policy == SCHED_DEADLINE) {
        return rivals_policy != SCHED_DEADLINE;
    }
    return rivals_policy >= 0 && rivals_policy != SCHED_DEADLINE && !is_real_time(rivals_policy) &&
           wly_wait_ns(&states->pending, (size_t)(record - states->pending.all.items)) >
               WLY_SHORTEST_TELLING_WAIT_NS;
}

static uint64_t throttled_ns_of(const struct wly_states *states, uint32_t tid, uint64_t out_ns)
{
    return wly_map_get(&states->throttled_ns, out_ns, tid);
}

static enum whylate_thread_state state_of_unexamined_wait(const struct wly_states *states,
                                                          const struct wly_thread *thread)
{
    return states->may_have_hidden_quota && !thread->now.is_above_quotas ? WHYLATE_STATE_UNKNOWN
                                                                         : WHYLATE_STATE_PREEMPTED;
}

/* The thread can run from `since_ns` on, and has no CPU. */
static void begin_wait(struct wly_states *states, struct wly_thread *thread,
                       const struct wly_perf_record *record, uint64_t since_ns, uint32_t rival)
{
    uint64_t throttled_ns = throttled_ns_of(states, thread->tid, thread->stored.switched_ns);
    thread->stored.cpu = record->cpu;
    if (states->may_have_hidden_quota && record->policy != SCHED_DEADLINE &&
        !is_real_time(record->policy)) {
        thread->stored.throttled_until_ns = UINT64_MAX;
        wly_store_wait_by_turns(states, thread, record, since_ns, throttled_ns);
        return;
    }
    bool is_throttled = throttled_ns || has_spent_its_budget(states, thread, record, rival);
    thread->stored.throttled_until_ns = throttled_ns ? since_ns + throttled_ns : UINT64_MAX;
    thread->stored.state = is_throttled ? WHYLATE_STATE_THROTTLED : WHYLATE_STATE_PREEMPTED;
    wly_thread_store_state(thread, since_ns,
                           is_throttled ? "" : wly_states_name_if_seen(states, rival));
}

/* A wait for Python's lock runs out every 5 ms. The thread then needs a CPU only to wait again, so
 * what it lacks is still the lock. */
static bool wakes_in_vain(const struct wly_states *states, const struct wly_thread *thread,
                          size_t index)
{
    uint64_t time_ns = states->pending.all.items[index].time_ns;
    return time_ns > thread->seen.held_since_ns && time_ns < thread->seen.held_ns &&
           wly_blocks_again_at_once(&states->pending, index);
}

/* The least that it waited for a CPU after it was woken: as its sum of such waits proves, or since
 * the lookout found it awake. A thread that never stamps has no sum until it is wanted. */
static uint64_t wake_up_wait_ns(const struct wly_states *states, const struct wly_thread *thread,
                                size_t index)
{
    uint64_t in_ns = states->pending.all.items[index].time_ns;
    uint64_t seen_ns = thread->stored.found_awake_ns ? in_ns - thread->stored.found_awake_ns : 0;
    uint64_t summed_ns =
        thread->stored.has_run_delay
            ? wly_least_wake_up_wait_ns(&states->pending, index, thread->stored.run_delay_ns,
                                        thread->stored.off_cpu_ns)
            : 0;
    return WLY_MAX(seen_ns, summed_ns);
}

/* The end of a block may really have been a wait for a CPU, and so may the end of a throttling. */
static void end_wait(struct wly_states *states, struct wly_thread *thread, size_t index)
{
    const struct wly_perf_record *in = &states->pending.all.items[index];
    uint64_t off_cpu_ns = in->time_ns - thread->stored.switched_ns;
    if (thread->track && thread->stored.state == WHYLATE_STATE_BLOCKED &&
        off_cpu_ns >= SHORTEST_WAKE_UP_WAIT_NS && !wakes_in_vain(states, thread, index)) {
        uint64_t wait_ns = wake_up_wait_ns(states, thread, index);
        uint64_t earliest_ns = WLY_MAX(thread->stored.switched_ns, thread->stored.time_ns);
        wait_ns = WLY_MIN(wait_ns, in->time_ns - WLY_MIN(in->time_ns, earliest_ns));
        if (wait_ns >= SHORTEST_WAKE_UP_WAIT_NS) {
            begin_wait(states, thread, in, in->time_ns - wait_ns,
                       wly_preemptor_before(&states->pending, index, wait_ns));
            wly_turns_recall(&states->turns, &states->threads, thread, in->cpu,
                             in->time_ns - wait_ns, in->time_ns);
        }
    }
    if (thread->track && thread->stored.state == WHYLATE_STATE_THROTTLED &&
        thread->stored.throttled_until_ns < in->time_ns - WLY_SHORTEST_TELLING_WAIT_NS) {
        uint64_t since_ns = WLY_MAX(thread->stored.throttled_until_ns, thread->stored.time_ns);
        uint32_t rival = wly_preemptor_before(&states->pending, index, in->time_ns - since_ns);
        thread->stored.state = WHYLATE_STATE_PREEMPTED;
        wly_thread_store_state(thread, since_ns, wly_states_name_if_seen(states, rival));
    }
    if (states->throttled_ns.count) {
        wly_map_remove(&states->throttled_ns, thread->stored.switched_ns, thread->tid);
    }
    thread->stored.off_cpu_ns += off_cpu_ns;
    thread->stored.switched_in_ns = in->time_ns;
    if (thread->stored.state == WHYLATE_STATE_BLOCKED || !thread->stored.woken_ns) {
        thread->stored.woken_ns = in->time_ns;
    }
}

/* A wait that ended just before the reading may be missing from it, so it goes on counting. */
static void take_run_delay(struct wly_thread *thread, const struct wly_perf_record *record)
{
    thread->stored.has_run_delay = true;
    thread->stored.run_delay_ns = record->run_delay_ns;
    bool is_in_doubt = record->time_ns - thread->stored.switched_in_ns < WLY_RUN_DELAY_READ_NS;
    thread->stored.off_cpu_ns = is_in_doubt ? thread->stored.off_cpu_ns : 0;
}

static bool has_a_thread(const struct wly_threads *threads, const struct wly_track *track)
{
    for (size_t i = 0; i < threads->ours.count; i++) {
        if (threads->ours.items[i]->track == track) {
            return true;
        }
    }
    return false;
}

/* A gap in the ordinals tells readers that no state is known until the next record. A process that
 * has ended loses nothing, as when its last stacks take long to name. */
static void note_overflow(struct wly_states *states)
{
    uint64_t lost = wly_perf_lost_switches(states->perf) - states->lost_switches;
    states->lost_switches += lost;
    for (size_t i = 0; i < states->threads.tracks.count; i++) {
        struct wly_track *track = states->threads.tracks.items[i];
        if (has_a_thread(&states->threads, track)) {
            wly_encoder_flush(&track->states, &track->drain->sink);
            track->states.head.first_ordinal += WLY_MAX(lost, 1);
        }
    }
    for (size_t i = 0; i < states->threads.ours.count; i++) {
        struct wly_thread *thread = states->threads.ours.items[i];
        thread->stored.state = WHYLATE_STATE_UNKNOWN;
        thread->stored.has_run_delay = false;
    }
    wly_turns_interrupt(&states->turns);
}

void wly_states_note_lost_faults(struct wly_track *track, const struct wly_perf_record *record,
                                 uint64_t stored_ns)
{
    struct wly_evidence evidence = {.sort = WLY_SEEN_UNCOUNTED,
                                    .time_ns = WLY_MAX(record->time_ns, stored_ns)};
    evidence.numbers[WLY_EVIDENCE_CPU] = record->cpu;
    evidence.numbers[WLY_EVIDENCE_SINCE_NS] = record->time_ns;
    evidence.numbers[WLY_EVIDENCE_NS] = record->until_ns - record->time_ns;
    wly_track_store(track, &evidence);
}

static void take_waking(struct wly_states *states, const struct wly_thread *thread,
                        const struct wly_perf_record *record)
{
    if (thread->track && thread->stored.is_shown && thread->stored.state == WHYLATE_STATE_BLOCKED) {
        struct wly_thread *waker = wly_thread_of(&states->threads, record->other.tid);
        waker->pid = record->other.pid;
        struct wly_evidence evidence = wly_evidence_of(WLY_SEEN_WAKING, waker, record->time_ns);
        evidence.numbers[WLY_EVIDENCE_OTHER] = thread->tid;
        wly_track_store(thread->track, &evidence);
    }
}

/* Faults that come close together share a record. The last of a burst gets one, or they would be
 * counted with the thread's next switch, however much later. */
static bool is_amid_faults(const struct wly_states *states, const struct wly_thread *thread,
                           size_t index)
{
    const struct wly_perf_record *records = states->pending.all.items;
    uint64_t until_ns = thread->stored.time_ns + FAULT_RECORD_SPACING_NS;
    for (size_t i = index + 1; i < states->pending.all.count && records[i].time_ns < until_ns;
         i++) {
        if (records[i].tid == thread->tid && records[i].happening == WLY_FAULTED) {
            return true;
        }
    }
    return false;
}

static void take_switch_or_fault(struct wly_states *states, struct wly_thread *thread, size_t index)
{
    const struct wly_perf_record *record = &states->pending.all.items[index];
    bool is_fault = record->happening == WLY_FAULTED;
    thread->stored.has_run_delay &= !states->overflows;
    if (record->happening == WLY_SWITCHED_IN) {
        end_wait(states, thread, index);
    }
    thread->stored.found_awake_ns = 0;
    thread->stored.switched_ns = is_fault ? thread->stored.switched_ns : record->time_ns;
    thread->stored.faults = states->overflows ? 0 : thread->stored.faults + is_fault;
    thread->stored.cpu = record->cpu;
    if (states->overflows ||
        (record->happening == WLY_BLOCKED && !wly_perf_reach(states->perf)->flags_preemption)) {
        thread->stored.state = WHYLATE_STATE_UNKNOWN;
    } else if (record->happening == WLY_PREEMPTED) {
        thread->stored.state = state_of_unexamined_wait(states, thread);
    } else {
        thread->stored.state =
            record->happening == WLY_BLOCKED ? WHYLATE_STATE_BLOCKED : WHYLATE_STATE_RUNNING;
    }
    if (!thread->track || states->overflows ||
        (is_fault && is_amid_faults(states, thread, index))) {
        return;
    }
    if (record->happening == WLY_PREEMPTED) {
        begin_wait(states, thread, record, record->time_ns,
                   wly_preemptor_after(&states->pending, index));
    } else {
        wly_thread_store_state(thread, record->time_ns, "");
    }
}

void wly_states_take(struct wly_states *states, size_t index)
{
    const struct wly_perf_record *record = &states->pending.all.items[index];
    if (record->happening <= WLY_BLOCKED) {
        wly_turns_take(&states->turns, &states->threads, record);
    }
    struct wly_thread *thread = record->happening == WLY_SWITCHED_IN && record->tid
                                    ? wly_thread_of(&states->threads, record->tid)
                                    : wly_thread_find(&states->threads, record->tid);
    if (record->happening == WLY_OVERFLOW_BEGAN && !states->overflows++) {
        note_overflow(states);
    } else if (record->happening == WLY_OVERFLOW_ENDED) {
        states->overflows -= states->overflows > 0;
    } else if (record->happening == WLY_FAULTS_LOST) {
        for (size_t i = 0; i < states->threads.tracks.count; i++) {
            wly_states_note_lost_faults(states->threads.tracks.items[i], record,
                                        states->threads.stored_ns);
        }
    } else if (!thread || record->is_taken) {
        return;
    } else if (record->happening == WLY_EXITED) {
        wly_turns_forget_waiter(&states->turns, thread);
        wly_thread_take_off_track(thread, record->time_ns);
    } else if (record->happening == WLY_FORKED && !thread->stored.switched_ns &&
               !states->overflows) {
        /* A new task can run at once. */
        thread->stored.state = state_of_unexamined_wait(states, thread);
        thread->stored.switched_ns = record->time_ns;
        thread->stored.cpu = record->cpu;
        wly_thread_show(thread, record->time_ns);
    } else if (record->happening == WLY_WOKEN) {
        take_waking(states, thread, record);
    } else if (record->happening == WLY_WANTED) {
        uint64_t since_ns = WLY_MAX(record->time_ns, states->threads.stored_ns);
        thread->stored.wanted_until_ns = WLY_MAX(thread->stored.wanted_until_ns, record->until_ns);
        wly_thread_show(thread, since_ns);
    } else if (record->happening == WLY_FOUND_AWAKE) {
        if (thread->stored.switched_ns == record->blocked_ns && !thread->stored.found_awake_ns) {
            thread->stored.found_awake_ns = record->time_ns;
        }
    } else if (record->happening == WLY_RUN_DELAY_READ) {
        take_run_delay(thread, record);
    } else if (record->happening <= WLY_FAULTED) {
        thread->pid = record->pid;
        take_switch_or_fault(states, thread, index);
    }
}

static int earliest_first(const void *left, const void *right)
{
    const struct wly_perf_record *a = left;
    const struct wly_perf_record *b = right;
    return a->time_ns != b->time_ns
               ? WLY_COMPARE(a->time_ns, b->time_ns)
               : WLY_COMPARE(a->happening == WLY_SWITCHED_IN, b->happening == WLY_SWITCHED_IN);
}

void wly_states_sort(struct wly_states *states, size_t first)
{
    if (states->pending.all.count > first) {
        wly_sort_runs(states->pending.all.items + first, states->pending.all.count - first,
                      sizeof(struct wly_perf_record), earliest_first);
    }
}
