#include "collect/evidence/namer.h"

#include <inttypes.h>
#include <sched.h>

#include "base/thread.h"
#include "collect/evidence/sockets.h"
#include "collect/evidence/stack.h"

#define QUEUE_GLIMPSES 2048U /* 17 MiB, if it ever fills */

#define PYTHONS_LOCK "Python's interpreter lock"

#define NUDGE_PERIOD_NS (20 * WLY_NS_PER_MS)

struct job {
    struct wly_thread_glimpse *glimpse; /* until it is named */
    struct wly_track *track;
    struct wly_evidence evidence; /* owns its texts */
};

/* Jobs are added, named and stored in one order, so three counts make the queue. */
struct wly_namer {
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    pthread_t thread;
    bool has_thread, should_stop;
    uint64_t added, named, stored;
    uint64_t nudged, nudged_ns;
    uint32_t lacking_pid;
    struct job jobs[QUEUE_GLIMPSES];
    struct wly_programs *programs; /* these two are the thread's */
    struct wly_sockets sockets;
};

struct wly_namer *wly_namer_new(void)
{
    struct wly_namer *namer = wly_allocate(1, sizeof *namer);
    pthread_mutex_init(&namer->lock, NULL);
    pthread_cond_init(&namer->has_changed, NULL);
    namer->programs = wly_programs_new();
    return namer;
}

struct futex {
    const char *sort;
    uint32_t holder;
};

/* Every other library reaches the kernel through syscall(). */
static bool is_glibcs_own_wait(const struct wly_stack *stack)
{
    return stack->count && stack->frames->is_runtime &&
           !(stack->frames->function && strcmp(stack->frames->function, "syscall") == 0);
}

/* The C library's function says what a futex is in. But joins, and mutexes that are timed, robust,
 * inherit priority or are taken again after a condition's wait, block in functions that have no
 * symbol. Those are known by the thread that their memory names. */
static struct futex futex_of(const struct wly_thread_glimpse *glimpse,
                             const struct wly_stack *stack)
{
    bool is_glibcs = is_glibcs_own_wait(stack);
    if (wly_stack_is_in(stack, "pthread_rwlock_")) {
        return (struct futex){"a read-write lock", glimpse->writer};
    }
    if (wly_stack_is_in(stack, "pthread_barrier_")) {
        return (struct futex){"a barrier", 0};
    }
    if (wly_stack_is_in(stack, "pthread_mutex_") || (is_glibcs && glimpse->owner)) {
        return (struct futex){"a mutex", glimpse->owner};
    }
    if (wly_stack_is_in(stack, "pthread_cond_")) {
        return (struct futex){glimpse->is_bitset_wait ? WLY_ON_A_CONDITION : "a mutex", 0};
    }
    if (wly_stack_is_in(stack, "sem_")) {
        return (struct futex){"a semaphore", 0};
    }
    return is_glibcs && glimpse->joined ? (struct futex){WLY_ON_A_JOIN, glimpse->joined}
                                        : (struct futex){"a futex", 0};
}

static void name_futex(struct wly_namer *namer, const struct wly_thread_glimpse *glimpse,
                       const struct wly_stack *stack, struct wly_evidence *evidence)
{
    struct futex futex = futex_of(glimpse, stack);
    bool is_condition = strcmp(futex.sort, WLY_ON_A_CONDITION) == 0;
    /* A condition's waiters take turns on two neighbouring words. */
    uint64_t address = is_condition ? glimpse->futex & ~UINT64_C(7) : glimpse->futex;
    char *variable = wly_programs_variable_at(
        namer->programs, (uint32_t)evidence->numbers[WLY_EVIDENCE_PID], address);
    const char **on = &evidence->texts[WLY_EVIDENCE_ON];
    if (strcmp(futex.sort, WLY_ON_A_JOIN) == 0) {
        *on = wly_copy_text(WLY_ON_A_JOIN);
    } else if (!variable) {
        *on = wly_format_text("%s at 0x%" PRIx64, futex.sort, address);
    } else if (!is_condition) {
        *on = wly_copy_text(variable);
    } else if (strncmp(variable, "_PyRuntime+", 11) == 0) {
        /* The interpreter's state has no other condition that threads wait long for. */
        *on = wly_copy_text(PYTHONS_LOCK);
        futex.holder = glimpse->interpreter;
    } else {
        *on = wly_format_text("%s (%s)", futex.sort, variable);
    }
    evidence->numbers[WLY_EVIDENCE_OTHER] = futex.holder;
    free(variable);
}

static void name(struct wly_namer *namer, struct job *job)
{
    struct wly_thread_glimpse *glimpse = job->glimpse;
    struct wly_evidence *evidence = &job->evidence;
    uint32_t pid = (uint32_t)evidence->numbers[WLY_EVIDENCE_PID];
    if (glimpse->maps) {
        wly_programs_take_maps(namer->programs, pid, glimpse->maps);
    }
    struct wly_stack stack;
    wly_stack_unwind(namer->programs, pid, glimpse, &stack);
    if (stack.leaves_the_maps || glimpse->maps) {
        __atomic_store_n(&namer->lacking_pid, stack.leaves_the_maps && !glimpse->maps ? pid : 0,
                         __ATOMIC_RELAXED);
    }
    const struct wly_stack_frame *frame = wly_stack_own_frame(&stack);
    evidence->texts[WLY_EVIDENCE_TASK] = wly_copy_text(glimpse->task);
    evidence->texts[WLY_EVIDENCE_CALL] = wly_copy_text(glimpse->call);
    evidence->texts[WLY_EVIDENCE_STACK] = wly_stack_text(&stack);
    if (frame) {
        evidence->texts[WLY_EVIDENCE_FUNCTION] = wly_copy_text(frame->function);
        evidence->texts[WLY_EVIDENCE_FILE] = wly_copy_text(frame->file);
        evidence->numbers[WLY_EVIDENCE_LINE] = frame->line;
    }
    if (glimpse->futex) {
        name_futex(namer, glimpse, &stack, evidence);
    } else {
        evidence->texts[WLY_EVIDENCE_ON] = wly_name_file(&namer->sockets, pid, glimpse->file);
    }
    free(glimpse->maps);
    free(glimpse);
}

/* Also where the collector has been given a real-time policy, this work is no more urgent. */
static void *run(void *argument)
{
    struct wly_namer *namer = argument;
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    pthread_mutex_lock(&namer->lock);
    while (namer->named < namer->added || !namer->should_stop) {
        if (namer->named == namer->added) {
            pthread_cond_wait(&namer->has_changed, &namer->lock);
            continue;
        }
        struct job *job = &namer->jobs[namer->named % QUEUE_GLIMPSES];
        pthread_mutex_unlock(&namer->lock);
        name(namer, job);
        pthread_mutex_lock(&namer->lock);
        namer->named++;
        pthread_cond_broadcast(&namer->has_changed);
    }
    pthread_mutex_unlock(&namer->lock);
    return NULL;
}

bool wly_namer_is_full(const struct wly_namer *namer)
{
    return namer->added - namer->stored == QUEUE_GLIMPSES;
}

void wly_namer_add(struct wly_namer *namer, struct wly_thread_glimpse *glimpse)
{
    if (!namer->has_thread) {
        namer->has_thread = wly_thread_start(&namer->thread, run, namer) == 0;
        if (!namer->has_thread) {
            free(glimpse->maps);
            free(glimpse);
            return;
        }
        pthread_setname_np(namer->thread, "whylate-name");
    }
    namer->jobs[namer->added % QUEUE_GLIMPSES] =
        (struct job){glimpse, glimpse->track, glimpse->evidence};
    pthread_mutex_lock(&namer->lock);
    namer->added++;
    pthread_mutex_unlock(&namer->lock);
}

void wly_namer_nudge(struct wly_namer *namer, uint64_t now_ns)
{
    if (namer->nudged < namer->added && now_ns > namer->nudged_ns + NUDGE_PERIOD_NS) {
        namer->nudged = namer->added;
        namer->nudged_ns = now_ns;
        pthread_cond_broadcast(&namer->has_changed);
    }
}

uint32_t wly_namer_lacks_maps_of(const struct wly_namer *namer)
{
    return __atomic_load_n(&namer->lacking_pid, __ATOMIC_RELAXED);
}

/* The number of jobs up to the track's last one that is not stored, or 0. */
static uint64_t jobs_needed_by(const struct wly_namer *namer, const struct wly_track *track)
{
    uint64_t needed = 0;
    for (uint64_t i = namer->stored; track && i < namer->added; i++) {
        needed = namer->jobs[i % QUEUE_GLIMPSES].track == track ? i + 1 : needed;
    }
    return needed;
}

bool wly_namer_has_work_for(const struct wly_namer *namer, const struct wly_track *track)
{
    return jobs_needed_by(namer, track) != 0;
}

uint64_t wly_namer_store(struct wly_namer *namer, const struct wly_track *ending)
{
    uint64_t needed = jobs_needed_by(namer, ending);
    pthread_mutex_lock(&namer->lock);
    while (namer->named < needed) {
        pthread_cond_broadcast(&namer->has_changed);
        pthread_cond_wait(&namer->has_changed, &namer->lock);
    }
    uint64_t named = namer->named;
    pthread_mutex_unlock(&namer->lock);
    for (; namer->stored < named; namer->stored++) {
        struct job *job = &namer->jobs[namer->stored % QUEUE_GLIMPSES];
        wly_track_store(job->track, &job->evidence);
        for (size_t field = 0; field < WLY_EVIDENCE_FIELDS; field++) {
            free((char *)job->evidence.texts[field]);
        }
    }
    uint64_t earliest_ns = UINT64_MAX;
    for (uint64_t i = named; i < namer->added; i++) {
        earliest_ns = WLY_MIN(earliest_ns, namer->jobs[i % QUEUE_GLIMPSES].evidence.time_ns);
    }
    return earliest_ns;
}

/* Every track has ended by now, so no job is left. */
void wly_namer_free(struct wly_namer *namer)
{
    if (namer->has_thread) {
        pthread_mutex_lock(&namer->lock);
        namer->should_stop = true;
        pthread_cond_broadcast(&namer->has_changed);
        pthread_mutex_unlock(&namer->lock);
        pthread_join(namer->thread, NULL);
    }
    wly_programs_free(namer->programs);
    wly_sockets_free(&namer->sockets);
    pthread_cond_destroy(&namer->has_changed);
    pthread_mutex_destroy(&namer->lock);
    free(namer);
}
