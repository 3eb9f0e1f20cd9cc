#include "collect/switches.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <whylate/read.h>

#include "base/map.h"
#include "collect/perf.h"
#include "collect/schedule.h"
#include "format/columns.h"

#define MAX_OPEN_STATISTICS 256U
#define RUN_DELAY_READ_NS 30000U /* a reading that takes longer is not used */
#define RUN_DELAY_ATTEMPTS 3U
#define SWEEP_PERIOD_NS (10 * WLY_NS_PER_SECOND)
#define SHORTEST_WAKE_UP_WAIT_NS 100000U
#define FAULT_RECORD_SPACING_NS 50000U
#define REFUSAL_PROPERTY "switches_refused"

/* One process's stream of switch records. */
struct track {
    struct wly_switches *switches;
    struct wly_drain *drain;
    struct wly_encoder encoder;
};

struct thread {
    struct track *track; /* NULL until it is known to stamp */
    enum whylate_thread_state state;
    uint16_t cpu;
    uint32_t faults;
    uint64_t stored_ns;
    char name[WLY_TASK_NAME_BYTES];
    uint64_t named_ns;

    int statistics; /* its schedstat file; 0 until it is opened, -1 if it cannot be */
    bool has_run_delay;
    uint64_t polled_ns, switched_ns, switched_in_ns;
    uint64_t run_delay_ns, off_cpu_ns; /* the last reading, and its time off the CPU since */
};

struct wly_switches {
    struct wly_perf *perf;
    char *refusal;
    uint64_t pid_namespace;
    struct wly_perf_records pending;
    struct wly_map threads; /* by tid */
    WLY_ARRAY(struct track *) tracks;
    uint64_t stored_ns, swept_ns;
    unsigned open_statistics;
    unsigned overflows; /* that have begun and not ended */
};

static struct thread *thread_of(struct wly_switches *switches, uint32_t tid)
{
    struct thread *thread = wly_map_get_pointer(&switches->threads, tid, 0);
    if (!thread) {
        thread = wly_allocate(1, sizeof *thread);
        thread->state = WHYLATE_STATE_UNKNOWN;
        wly_map_put(&switches->threads, tid, 0, (uintptr_t)thread);
    }
    return thread;
}

struct wly_switches *wly_switches_open(void)
{
    struct wly_switches *switches = wly_allocate(1, sizeof *switches);
    switches->perf = wly_perf_open();
    switches->refusal = switches->perf ? NULL : wly_perf_refusal(errno);
    switches->pid_namespace = wly_pid_namespace();
    switches->stored_ns = wly_now_ns();
    thread_of(switches, (uint32_t)gettid())->state = WHYLATE_STATE_RUNNING;
    return switches;
}

static void close_statistics(struct wly_switches *switches, struct thread *thread)
{
    if (thread->statistics > 0) {
        close(thread->statistics);
        switches->open_statistics--;
    }
    thread->statistics = 0;
}

void wly_switches_close(struct wly_switches *switches)
{
    if (!switches) {
        return;
    }
    for (size_t i = 0; i < switches->threads.capacity; i++) {
        free((void *)(uintptr_t)switches->threads.slots[i].value);
    }
    wly_map_free(&switches->threads);
    wly_perf_close(switches->perf);
    free(switches->tracks.items);
    free(switches->pending.all.items);
    free(switches->refusal);
    free(switches);
}

/* The first reading after a pause finds the caches cold, and may well be too slow. */
static void read_run_delay(struct wly_switches *switches, struct thread *thread, uint32_t tid)
{
    char text[96];
    if (!thread->statistics && switches->open_statistics < MAX_OPEN_STATISTICS) {
        snprintf(text, sizeof text, "/proc/%u/task/%u/schedstat", tid, tid);
        int file = open(text, O_RDONLY | O_CLOEXEC);
        thread->statistics = file > 0 ? file : -1;
        switches->open_statistics += file > 0;
    }
    uint64_t before_ns;
    ssize_t length;
    unsigned attempts = 0;
    do {
        before_ns = wly_now_ns();
        length = thread->statistics > 0 ? pread(thread->statistics, text, sizeof text - 1, 0) : 0;
        thread->polled_ns = wly_now_ns();
    } while (thread->polled_ns - before_ns >= RUN_DELAY_READ_NS && ++attempts < RUN_DELAY_ATTEMPTS);
    const char *second_number = length > 0 ? memchr(text, ' ', (size_t)length) : NULL;
    if (second_number && thread->polled_ns - before_ns < RUN_DELAY_READ_NS) {
        text[length] = '\0';
        *WLY_APPEND(&switches->pending.all) = (struct wly_perf_record){
            thread->polled_ns, tid, 0, WLY_RUN_DELAY_READ, {strtoull(second_number, NULL, 10)}};
    }
}

void wly_switches_poll(struct wly_switches *switches)
{
    size_t first_new = switches->pending.all.count;
    if (switches->perf) {
        wly_perf_read(switches->perf, &switches->pending);
    }
    for (size_t i = first_new, end = switches->pending.all.count; i < end; i++) {
        struct wly_perf_record record = switches->pending.all.items[i];
        struct thread *thread = record.happening == WLY_SWITCHED_IN
                                    ? wly_map_get_pointer(&switches->threads, record.tid, 0)
                                    : NULL;
        if (thread && thread->track && thread->polled_ns < record.time_ns) {
            read_run_delay(switches, thread, record.tid);
        }
    }
}

static void store_state(struct thread *thread, uint32_t tid, uint64_t time_ns, const char *other)
{
    enum {
        FIELDS = WHYLATE_SWITCH_OTHER + 1
    };
    struct wly_encoder *encoder = &thread->track->encoder;
    size_t length = strlen(other);
    uint64_t values[FIELDS + WLY_TASK_NAME_BYTES / 8] = {
        [WHYLATE_SWITCH_STATE] = thread->state,
        [WHYLATE_SWITCH_CPU] = thread->cpu,
        [WHYLATE_SWITCH_FAULTS] = thread->faults,
        [WHYLATE_SWITCH_OTHER] = FIELDS * sizeof(uint64_t) << 32 | length,
    };
    memcpy(&values[FIELDS], other, length + 1);
    uint32_t words = FIELDS + (uint32_t)length / 8 + 1;
    if (!wly_encoder_has_room(&encoder->cursor, words)) {
        wly_encoder_flush(encoder, &thread->track->drain->sink);
    }
    wly_encoder_put_unchecked(encoder, &encoder->cursor, 0, false, time_ns, tid, values, words);
    thread->faults = 0;
    thread->stored_ns = time_ns;
}

/* Nothing more will be stored of it. Readers would take its last state to go on for ever. */
static void end_states(struct thread *thread, uint32_t tid, uint64_t time_ns)
{
    if (thread && thread->track) {
        thread->state = WHYLATE_STATE_UNKNOWN;
        store_state(thread, tid, WLY_MAX(time_ns, thread->stored_ns), "");
        thread->track = NULL;
    }
}

static void on_thread(void *context, uint32_t tid)
{
    struct track *track = context;
    struct thread *thread = thread_of(track->switches, tid);
    bool is_new = thread->track != track;
    thread->track = track;
    if (is_new && thread->state != WHYLATE_STATE_UNKNOWN) {
        thread->faults = 0;
        store_state(thread, tid, track->switches->stored_ns, "");
    }
}

void wly_switches_attach(struct wly_switches *switches, struct wly_drain *drain)
{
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
    struct track *track = wly_map_memory(sizeof *track);
    if (!track) {
        return;
    }
    track->switches = switches;
    track->drain = drain;
    track->encoder.head = (struct wly_records_head){
        .tenant = 1, .flags = WLY_RECORDS_KERNEL, .begin_ns = switches->stored_ns};
    snprintf(track->encoder.role, sizeof track->encoder.role, "(kernel)");
    wly_encoder_reset(&track->encoder);
    *WLY_APPEND(&switches->tracks) = track;
    drain->on_thread = on_thread;
    drain->on_thread_context = track;
}

/* Read again now and then, in case its renaming was lost. A task that has ended keeps what it had.
 */
static const char *name_of(struct wly_switches *switches, uint32_t tid)
{
    struct thread *thread = thread_of(switches, tid);
    if (thread->named_ns + WLY_NS_PER_SECOND < switches->stored_ns) {
        thread->named_ns = switches->stored_ns;
        char path[32];
        char name[WLY_TASK_NAME_BYTES] = "";
        snprintf(path, sizeof path, "/proc/%u/comm", tid);
        int file = open(path, O_RDONLY | O_CLOEXEC);
        if (file >= 0 && read(file, name, sizeof name - 1) > 0) {
            snprintf(thread->name, sizeof thread->name, "%.*s", (int)strcspn(name, "\n"), name);
        } else if (!thread->name[0]) {
            snprintf(thread->name, sizeof thread->name, "tid %u", tid);
        }
        if (file >= 0) {
            close(file);
        }
    }
    return thread->name;
}

static const char *name_if_seen(struct wly_switches *switches, uint32_t tid)
{
    if (!tid || !wly_perf_sees_all_tasks(switches->perf)) {
        return "";
    }
    /* The kernel gives -1 for a task that has already been reaped. */
    return tid == UINT32_MAX ? "an ending task" : name_of(switches, tid);
}

/* The end of a block that was really a wait for a CPU is stored as a preemption. */
static void end_wait(struct wly_switches *switches, struct thread *thread, size_t index)
{
    const struct wly_perf_record *in = &switches->pending.all.items[index];
    uint64_t off_cpu_ns = in->time_ns - thread->switched_ns;
    if (thread->track && thread->state == WHYLATE_STATE_BLOCKED && thread->has_run_delay &&
        off_cpu_ns >= SHORTEST_WAKE_UP_WAIT_NS) {
        uint64_t wait_ns = wly_least_wake_up_wait_ns(&switches->pending, index,
                                                     thread->run_delay_ns, thread->off_cpu_ns);
        wait_ns = WLY_MIN(wait_ns, in->time_ns - WLY_MIN(in->time_ns, WLY_MAX(thread->switched_ns,
                                                                              thread->stored_ns)));
        if (wait_ns >= SHORTEST_WAKE_UP_WAIT_NS) {
            thread->state = WHYLATE_STATE_PREEMPTED;
            thread->cpu = in->cpu;
            store_state(
                thread, in->tid, in->time_ns - wait_ns,
                name_if_seen(switches, wly_preemptor_before(&switches->pending, index, wait_ns)));
        }
    }
    thread->off_cpu_ns += off_cpu_ns;
}

/* A wait that ended just before the reading may be missing from it, so it goes on counting. */
static void take_run_delay(struct thread *thread, const struct wly_perf_record *record)
{
    thread->has_run_delay = true;
    thread->run_delay_ns = record->run_delay_ns;
    bool is_in_doubt = record->time_ns - thread->switched_in_ns < RUN_DELAY_READ_NS;
    thread->off_cpu_ns = is_in_doubt ? thread->off_cpu_ns : 0;
}

static void forget_thread(struct wly_switches *switches, uint32_t tid)
{
    struct thread *thread = wly_map_get_pointer(&switches->threads, tid, 0);
    if (thread) {
        close_statistics(switches, thread);
        free(thread);
        wly_map_remove(&switches->threads, tid, 0);
    }
}

/* A task may be switched in once more after its exit record, and nothing then says that it has
 * gone. Over weeks these would add up. */
static void forget_ended_threads(struct wly_switches *switches)
{
    WLY_ARRAY(uint32_t) ended = {0};
    for (size_t i = 0; i < switches->threads.capacity; i++) {
        const struct wly_map_slot *slot = &switches->threads.slots[i];
        const struct thread *thread = (void *)(uintptr_t)slot->value;
        if (thread && thread->switched_ns < switches->swept_ns &&
            sched_getscheduler((pid_t)slot->key) < 0) {
            *WLY_APPEND(&ended) = (uint32_t)slot->key;
        }
    }
    for (size_t i = 0; i < ended.count; i++) {
        forget_thread(switches, ended.items[i]);
    }
    free(ended.items);
    switches->swept_ns = switches->stored_ns;
}

/* A gap in the ordinals tells readers that no state is known until the next record. */
static void note_overflow(struct wly_switches *switches)
{
    for (size_t i = 0; i < switches->tracks.count; i++) {
        struct track *track = switches->tracks.items[i];
        wly_encoder_flush(&track->encoder, &track->drain->sink);
        track->encoder.head.first_ordinal++;
    }
}

static void take_record(struct wly_switches *switches, size_t index)
{
    static const enum whylate_thread_state states[] = {[WLY_SWITCHED_IN] = WHYLATE_STATE_RUNNING,
                                                       [WLY_PREEMPTED] = WHYLATE_STATE_PREEMPTED,
                                                       [WLY_BLOCKED] = WHYLATE_STATE_BLOCKED,
                                                       [WLY_FAULTED] = WHYLATE_STATE_RUNNING};
    struct wly_perf_record *record = &switches->pending.all.items[index];
    if (record->happening == WLY_OVERFLOW_BEGAN && !switches->overflows++) {
        note_overflow(switches);
    }
    switches->overflows -= record->happening == WLY_OVERFLOW_ENDED && switches->overflows;
    if (record->happening == WLY_EXITED) {
        end_states(wly_map_get_pointer(&switches->threads, record->tid, 0), record->tid,
                   record->time_ns);
        forget_thread(switches, record->tid);
        return;
    }
    /* A short-lived task has gone by the time that its name is wanted. */
    if (record->happening == WLY_RENAMED) {
        memcpy(thread_of(switches, record->tid)->name, record->name, sizeof record->name);
        return;
    }
    /* After its exit a task still leaves the CPU, which must not bring it back. */
    bool is_of_interest =
        record->happening == WLY_SWITCHED_IN || wly_map_get(&switches->threads, record->tid, 0);
    if (record->happening > WLY_RUN_DELAY_READ || !record->tid || !is_of_interest) {
        return;
    }
    struct thread *thread = thread_of(switches, record->tid);
    if (record->happening == WLY_RUN_DELAY_READ) {
        take_run_delay(thread, record);
        return;
    }
    thread->has_run_delay &= !switches->overflows;
    if (record->happening == WLY_SWITCHED_IN) {
        end_wait(switches, thread, index);
        thread->switched_in_ns = record->time_ns;
    }
    thread->switched_ns = record->happening == WLY_FAULTED ? thread->switched_ns : record->time_ns;
    thread->state = switches->overflows ? WHYLATE_STATE_UNKNOWN : states[record->happening];
    thread->cpu = record->cpu;
    thread->faults += record->happening == WLY_FAULTED;
    bool is_in_a_burst = record->happening == WLY_FAULTED &&
                         record->time_ns - thread->stored_ns < FAULT_RECORD_SPACING_NS;
    if (thread->track && !switches->overflows && !is_in_a_burst) {
        uint32_t preemptor =
            record->happening == WLY_PREEMPTED ? wly_preemptor_after(&switches->pending, index) : 0;
        store_state(thread, record->tid, record->time_ns, name_if_seen(switches, preemptor));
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

static void sort_pending(struct wly_switches *switches)
{
    if (switches->pending.all.count) {
        qsort(switches->pending.all.items, switches->pending.all.count,
              sizeof(struct wly_perf_record), earliest_first);
    }
}

static void flush_track(struct track *track)
{
    if (track->encoder.cursor.count) {
        wly_encoder_flush(&track->encoder, &track->drain->sink);
    }
}

void wly_switches_store(struct wly_switches *switches, uint64_t time_ns)
{
    sort_pending(switches);
    struct wly_perf_record *records = switches->pending.all.items;
    size_t done = 0;
    for (; done < switches->pending.all.count && records[done].time_ns < time_ns; done++) {
        take_record(switches, done);
    }
    switches->pending.all.count -= done;
    if (done) {
        memmove(records, records + done, switches->pending.all.count * sizeof *records);
    }
    switches->stored_ns = WLY_MAX(switches->stored_ns, WLY_MIN(time_ns, wly_now_ns()));
    if (switches->stored_ns > switches->swept_ns + SWEEP_PERIOD_NS) {
        forget_ended_threads(switches);
    }
    for (size_t i = 0; i < switches->tracks.count; i++) {
        flush_track(switches->tracks.items[i]);
    }
}

/* Its own threads' records are stored at once; those of others go on waiting. */
static void store_rest_of(struct wly_switches *switches, const struct track *track)
{
    wly_switches_poll(switches);
    sort_pending(switches);
    for (size_t i = 0; i < switches->pending.all.count; i++) {
        struct wly_perf_record *record = &switches->pending.all.items[i];
        struct thread *thread = wly_map_get_pointer(&switches->threads, record->tid, 0);
        if (record->happening == WLY_OVERFLOW_BEGAN) {
            wly_switches_store(switches, UINT64_MAX);
            return;
        }
        if (record->happening == WLY_RENAMED) {
            take_record(switches, i); /* and again in its turn, which does no harm */
        } else if (thread && thread->track == track && record->happening <= WLY_RUN_DELAY_READ) {
            take_record(switches, i);
            record->happening = WLY_HAPPENING_USED;
        }
    }
}

void wly_switches_detach(struct wly_switches *switches, struct wly_drain *drain)
{
    struct track *track = drain->on_thread_context;
    if (!track) {
        return;
    }
    store_rest_of(switches, track);
    /* Otherwise its threads have ended, or go on after an exec with another track. */
    bool outlives_collector = wly_shared_is_alive(&drain->shared);
    for (size_t i = 0; i < switches->threads.capacity; i++) {
        struct thread *thread = (void *)(uintptr_t)switches->threads.slots[i].value;
        if (thread && thread->track == track) {
            if (outlives_collector) {
                end_states(thread, (uint32_t)switches->threads.slots[i].key, wly_now_ns());
            }
            thread->track = NULL;
            close_statistics(switches, thread);
        }
    }
    flush_track(track);
    for (size_t i = 0; i < switches->tracks.count; i++) {
        if (switches->tracks.items[i] == track) {
            switches->tracks.items[i] = switches->tracks.items[--switches->tracks.count];
        }
    }
    drain->on_thread = NULL;
    drain->on_thread_context = NULL;
    munmap(track, sizeof *track);
}
