#include "collect/hidden_quota.h"

/* The switch between two turns, or a kernel thread that passes by, takes less than this. */
#define SHORTEST_PART_NS 20000U

/* A stretch of a wait that has one state. */
struct part {
    enum whylate_thread_state state;
    uint64_t since_ns;
    uint32_t rival; /* the one with the longest turn */
    uint64_t rival_ns;
};

struct wait {
    struct wly_states *states;
    struct wly_thread *thread;
    uint64_t throttled_until_ns;
    uint64_t judged_ns; /* up to here */
    struct part part;   /* not stored yet; RUNNING stands for none */
};

static bool is_switch_on(const struct wly_perf_record *record, uint16_t cpu)
{
    return record->cpu == cpu && record->happening <= WLY_BLOCKED;
}

static bool is_rival(const struct wait *wait, uint32_t tid)
{
    const struct wly_thread *other = tid ? wly_thread_find(&wait->states->threads, tid) : NULL;
    return other && (other->now.is_above_quotas ||
                     (other->now.cgroup && other->now.cgroup == wait->thread->now.cgroup));
}

/* NULL if the thread has not run again yet. */
static const struct wly_perf_record *end_of_wait(const struct wly_perf_records *records,
                                                 const struct wly_perf_record *record)
{
    for (uint32_t tid = record->tid; record < records->all.items + records->all.count; record++) {
        if (record->tid == tid && record->happening == WLY_SWITCHED_IN) {
            return record;
        }
    }
    return NULL;
}

/* When a CPU was last idle in the wait, or 0. It also goes idle after the thread has been moved to
 * another's queue, so if the thread comes back elsewhere it must have gone idle at once, and it is
 * the other CPU that tells for how long. */
static uint64_t idle_until_ns(const struct wly_perf_record *out, const struct wly_perf_record *in)
{
    const struct wly_perf_record *next = out + 1;
    while (next < in && !is_switch_on(next, out->cpu)) {
        next++;
    }
    for (const struct wly_perf_record *record = in;
         record > out && (in->cpu == out->cpu || !next->tid); record--) {
        if (is_switch_on(record, in->cpu) && record->happening != WLY_SWITCHED_IN && !record->tid) {
            return record->time_ns;
        }
    }
    return 0;
}

static void store_part(struct wait *wait)
{
    struct wly_thread *thread = wait->thread;
    thread->stored.state = wait->part.state;
    wly_thread_store_state(thread, wait->part.since_ns,
                           wly_states_name_if_seen(wait->states, wait->part.rival));
    if (wait->part.state == WHYLATE_STATE_UNKNOWN && !thread->track->has_undecided_wait) {
        thread->track->has_undecided_wait = true;
        wly_sink_write_property(&thread->track->drain->sink, "quotas_hidden",
                                "not every cgroup above the program can be read");
    }
}

static void extend(struct wait *wait, enum whylate_thread_state state, uint32_t rival,
                   uint64_t until_ns)
{
    uint64_t ns = until_ns - WLY_MIN(until_ns, wait->judged_ns);
    if (!ns || (state != WHYLATE_STATE_PREEMPTED && ns < SHORTEST_PART_NS)) {
        return;
    }
    if (wait->part.state != state && wait->part.state != WHYLATE_STATE_RUNNING) {
        store_part(wait);
        wait->part = (struct part){.since_ns = wait->judged_ns};
    }
    wait->part.state = state;
    if (ns > wait->part.rival_ns) {
        wait->part.rival = rival;
        wait->part.rival_ns = ns;
    }
    wait->judged_ns = until_ns;
}

/* Time in which no rival ran. After a throttling, the thread may take a moment to get its CPU. */
static void extend_without_rival(struct wait *wait, uint64_t until_ns)
{
    bool is_throttled = wait->throttled_until_ns > wait->judged_ns &&
                        until_ns < wait->throttled_until_ns + WLY_SHORTEST_TELLING_WAIT_NS;
    extend(wait, WHYLATE_STATE_THROTTLED, 0, is_throttled ? until_ns : wait->throttled_until_ns);
    extend(wait, WHYLATE_STATE_UNKNOWN, 0, until_ns);
}

void wly_store_wait_by_turns(struct wly_states *states, struct wly_thread *thread,
                             const struct wly_perf_record *bound, uint64_t since_ns,
                             uint64_t throttled_ns)
{
    struct wait wait = {states, thread, since_ns + throttled_ns, since_ns, {.since_ns = since_ns}};
    const struct wly_perf_record *in = end_of_wait(&states->pending, bound);
    if (in && in != bound && wly_perf_reach(states->perf)->sees_idle) {
        uint64_t idle_ns = idle_until_ns(bound, in);
        wait.throttled_until_ns = WLY_MAX(wait.throttled_until_ns, idle_ns);
    }
    const struct wly_perf_record *record = bound;
    while (record > states->pending.all.items && record->time_ns > since_ns) {
        record--;
    }
    for (uint64_t turn_ns = record->time_ns; in && ++record < in;) {
        if (!is_switch_on(record, bound->cpu)) {
            continue;
        }
        if (record->happening != WLY_SWITCHED_IN && is_rival(&wait, record->tid)) {
            extend_without_rival(&wait, turn_ns);
            extend(&wait, WHYLATE_STATE_PREEMPTED, record->tid, record->time_ns);
        }
        turn_ns = record->time_ns;
    }
    extend_without_rival(&wait, in ? in->time_ns : wly_now_ns());
    if (wait.part.state == WHYLATE_STATE_RUNNING) {
        wait.part.state = WHYLATE_STATE_PREEMPTED; /* too short to be anything but a switch */
    }
    store_part(&wait);
}
