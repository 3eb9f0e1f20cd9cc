#include "collect/evidence/namer.h"

#include <inttypes.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/thread.h"
#include "collect/courtesy.h"
#include "collect/evidence/sockets.h"
#include "collect/evidence/stack.h"

#define QUEUE_GLIMPSES 2048U /* 17 MiB, if it ever fills */

#define PYTHONS_LOCK "Python's interpreter lock"

#define NUDGE_PERIOD_NS (20 * WLY_NS_PER_MS)

/* A tenth of a CPU that the program wants too. At idle priority it would have none for seconds, in
 * which it may hold the process's address space; and an ordinary user cannot raise it again. */
#define STACKS_NICENESS 10

/* The collector must never wait for a thread of lower priority. So they share no lock, not even
 * malloc's: each frees only what it has allocated, a worker when it comes to this place again. */
struct job {
    struct wly_thread_glimpse *glimpse; /* the collector's, until it is stored */
    char *file;
    const char *texts[WLY_EVIDENCE_FIELDS];
};

/* A stack can wait. A socket has its address only while it is open, so files have a thread too. */
enum {
    FILES,
    STACKS,
    WORKERS
};

struct worker {
    struct wly_namer *namer;
    void (*name)(struct wly_namer *namer, struct job *job);
    int niceness;
    pthread_t thread;
    pid_t tid; /* 0 until it has begun */
    bool has_thread, should_stop;
    uint64_t urgent; /* the jobs before this one are waited for, and done without `niceness` */
    sem_t has_work;
    uint64_t named;
};

/* Jobs are added, named and stored in one order, so counts make the queue. */
struct wly_namer {
    struct worker workers[WORKERS];
    uint64_t added, stored;
    uint64_t nudged, nudged_ns;
    uint32_t lacking_pid;
    struct job jobs[QUEUE_GLIMPSES];
    struct wly_programs *programs; /* these two are the workers' */
    struct wly_sockets sockets;
};

static void free_glimpse(struct wly_thread_glimpse *glimpse)
{
    free(glimpse->maps);
    free(glimpse);
}

static void free_texts(struct job *job)
{
    for (size_t field = 0; field < WLY_EVIDENCE_FIELDS; field++) {
        free((char *)job->texts[field]);
    }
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

static void name_stack(struct wly_namer *namer, struct job *job)
{
    struct wly_thread_glimpse *glimpse = job->glimpse;
    struct wly_evidence *evidence = &glimpse->evidence;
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
    }
    free_texts(job);
    memcpy(job->texts, evidence->texts, sizeof job->texts);
}

static void name_file(struct wly_namer *namer, struct job *job)
{
    uint32_t pid = (uint32_t)job->glimpse->evidence.numbers[WLY_EVIDENCE_PID];
    free(job->file);
    job->file = wly_name_file(&namer->sockets, pid, job->glimpse->file);
}

/* Also where the collector has been given a real-time policy, this work is no more urgent. */
static void *run(void *argument)
{
    struct worker *worker = argument;
    struct wly_namer *namer = worker->namer;
    wly_give_way(0);
    __atomic_store_n(&worker->tid, gettid(), __ATOMIC_RELAXED);
    for (uint64_t named = worker->named;
         !__atomic_load_n(&worker->should_stop, __ATOMIC_ACQUIRE);) {
        if (named == __atomic_load_n(&namer->added, __ATOMIC_ACQUIRE)) {
            sem_wait(&worker->has_work);
        } else {
            if (named == worker->urgent) {
                (void)!nice(worker->niceness); /* on Linux, of this thread alone */
            }
            worker->name(namer, &namer->jobs[named % QUEUE_GLIMPSES]);
            __atomic_store_n(&worker->named, ++named, __ATOMIC_RELEASE);
        }
    }
    return NULL;
}

struct wly_namer *wly_namer_new(void)
{
    struct wly_namer *namer = wly_allocate(1, sizeof *namer);
    namer->workers[FILES] = (struct worker){.namer = namer, .name = name_file};
    namer->workers[STACKS] =
        (struct worker){.namer = namer, .name = name_stack, .niceness = STACKS_NICENESS};
    for (size_t i = 0; i < WORKERS; i++) {
        sem_init(&namer->workers[i].has_work, false, 0);
    }
    namer->programs = wly_programs_new();
    return namer;
}

static bool start(struct worker *worker)
{
    if (!worker->has_thread && wly_thread_start(&worker->thread, run, worker) == 0) {
        worker->has_thread = true;
        pthread_setname_np(worker->thread, "whylate-name");
    }
    return worker->has_thread;
}

/* It finishes the job at hand first, at the caller's priority if the kernel allows that. */
static void ask_to_stop(struct worker *worker)
{
    if (!worker->has_thread || worker->should_stop) {
        return;
    }
    pid_t tid = __atomic_load_n(&worker->tid, __ATOMIC_RELAXED);
    if (tid) {
        setpriority(PRIO_PROCESS, (id_t)tid, getpriority(PRIO_PROCESS, 0));
    }
    __atomic_store_n(&worker->should_stop, true, __ATOMIC_RELEASE);
    sem_post(&worker->has_work);
}

/* On a full host, a second's work at that niceness takes a minute, for which the recording's end
 * would wait. Only a new thread can be rid of it. Call this until the old one has gone. */
static void hurry(struct worker *worker)
{
    ask_to_stop(worker);
    if (worker->has_thread && pthread_tryjoin_np(worker->thread, NULL) != 0) {
        return;
    }
    worker->has_thread = worker->should_stop = false;
    worker->tid = 0;
    worker->urgent = worker->namer->added;
    while (!start(worker) && worker->named < worker->urgent) {
        worker->name(worker->namer, &worker->namer->jobs[worker->named++ % QUEUE_GLIMPSES]);
    }
}

static void wake_workers(struct wly_namer *namer)
{
    for (size_t i = 0; i < WORKERS; i++) {
        sem_post(&namer->workers[i].has_work);
    }
}

static uint64_t count_named(const struct wly_namer *namer)
{
    uint64_t files = __atomic_load_n(&namer->workers[FILES].named, __ATOMIC_ACQUIRE);
    uint64_t stacks = __atomic_load_n(&namer->workers[STACKS].named, __ATOMIC_ACQUIRE);
    return WLY_MIN(files, stacks);
}

bool wly_namer_is_full(const struct wly_namer *namer)
{
    return namer->added - namer->stored == QUEUE_GLIMPSES;
}

void wly_namer_add(struct wly_namer *namer, struct wly_thread_glimpse *glimpse)
{
    if (!start(&namer->workers[FILES]) || !start(&namer->workers[STACKS])) {
        free_glimpse(glimpse);
        return;
    }
    namer->jobs[namer->added % QUEUE_GLIMPSES].glimpse = glimpse;
    __atomic_store_n(&namer->added, namer->added + 1, __ATOMIC_RELEASE);
    if (wly_socket_of_link(glimpse->file)) {
        sem_post(&namer->workers[FILES].has_work);
    }
}

void wly_namer_nudge(struct wly_namer *namer, uint64_t now_ns)
{
    if (namer->nudged < namer->added && now_ns > namer->nudged_ns + NUDGE_PERIOD_NS) {
        namer->nudged = namer->added;
        namer->nudged_ns = now_ns;
        wake_workers(namer);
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
        needed = namer->jobs[i % QUEUE_GLIMPSES].glimpse->track == track ? i + 1 : needed;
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
    struct worker *stacks = &namer->workers[STACKS];
    if (needed > stacks->urgent || stacks->should_stop) {
        hurry(stacks);
    }
    uint64_t named = count_named(namer);
    if (named < needed) {
        wake_workers(namer);
    }
    for (; namer->stored < named; namer->stored++) {
        const struct job *job = &namer->jobs[namer->stored % QUEUE_GLIMPSES];
        struct wly_thread_glimpse *glimpse = job->glimpse;
        if (!glimpse->futex) {
            glimpse->evidence.texts[WLY_EVIDENCE_ON] = job->file;
        }
        wly_track_store(glimpse->track, &glimpse->evidence);
        free_glimpse(glimpse);
    }
    uint64_t earliest_ns = UINT64_MAX;
    for (uint64_t i = named; i < namer->added; i++) {
        earliest_ns =
            WLY_MIN(earliest_ns, namer->jobs[i % QUEUE_GLIMPSES].glimpse->evidence.time_ns);
    }
    return earliest_ns;
}

/* Every track has ended by now, so no job is left. */
void wly_namer_free(struct wly_namer *namer)
{
    for (struct worker *worker = namer->workers; worker < namer->workers + WORKERS; worker++) {
        ask_to_stop(worker);
        if (worker->has_thread) {
            pthread_join(worker->thread, NULL);
        }
        sem_destroy(&worker->has_work);
    }
    for (size_t i = 0; i < WLY_MIN(namer->added, QUEUE_GLIMPSES); i++) {
        free(namer->jobs[i].file);
        free_texts(&namer->jobs[i]);
    }
    wly_programs_free(namer->programs);
    wly_sockets_free(&namer->sockets);
    free(namer);
}
