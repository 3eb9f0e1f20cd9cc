/* The life of the default recorder: its start, a fork, and the save at exit. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <whylate/record.h>

#include "format/variables.h"
#include "record/counter.h"
#include "record/gates.h"
#include "record/host.h"
#include "record/thread.h"

#define UNIQUE_COUNTER_BITS 40

/* Children on standby take a twelfth of the shared memory at most. */
#define MAX_STANDBYS 256U
#define POOL_BYTES_FOR_A_STANDBY (UINT64_C(12) * (320U << 10))
#define STANDBY_SPARES 2U

enum state {
    UNDECIDED, /* nobody has asked yet */
    STARTING,
    OFF,
    ON,
    FORKED,  /* on, but the area is still the parent's */
    STANDBY, /* forked, with an area of its own that it has not needed yet */
    ENDED    /* saved, or failed to start in a child */
};

uint8_t whylate_undefined_gate = WHYLATE_GATE_ON | WHYLATE_GATE_UNDEFINED;
struct whylate_recorder wly_process_recorder;

/* The library of --sockets defines this. It is loaded into every process of a tree, and starts the
 * recorder only in servers. Those may lose the right to open the capture, or any file. */
extern __attribute__((weak, visibility("hidden"))) const bool wly_is_preloaded;

static enum state state;
static uint64_t unique_ids_given, prefix_while_off;

/* Forked children that were prepared, less those that have stamped. All forks share it. */
static int32_t *standbys;

static int confinement_at_load;

/* A relative WHYLATE_DIR means what it meant before the program could change directory. */
static char starting_directory[WLY_PATH_BYTES];

/* The variable's value is not printed, since it is not to be trusted. */
static void tell_if_distrusted(void)
{
    enum wly_trust trust = wly_trust_in_variables();
    const char *directory = getenv("WHYLATE_DIR");
    if (trust == WLY_TRUSTED || !directory || !*directory) {
        return;
    }
    wly_report(WLY_TROUBLE_START,
               trust == WLY_UNLISTED
                   ? "this program has file capabilities, such as cap_sys_nice, so it ignores "
                     "WHYLATE_DIR and nothing is recorded. Root can allow it: `mkdir -p "
                     "/etc/whylate; realpath PROGRAM >> " WLY_RECORDABLE_LIST "`"
                   : "this program is set-user-id or has powerful capabilities, so it ignores "
                     "WHYLATE_DIR and nothing is recorded. Record it as the user that it runs as, "
                     "or have it call whylate_start() with a directory of its own");
}

static enum state start_from(enum state before, const char *directory, int *result)
{
    if (before != FORKED) {
        const char *variable = before == UNDECIDED ? wly_variable("WHYLATE_DIR") : NULL;
        bool has_variable = variable && *variable;
        if (!has_variable && !directory) {
            tell_if_distrusted();
            return OFF;
        }
        *result = wly_recorder_set_path(&wly_process_recorder, has_variable ? variable : directory,
                                        has_variable ? starting_directory : NULL);
        if (*result < 0) {
            wly_report(WLY_TROUBLE_START, "%s: %s; nothing is recorded",
                       has_variable ? variable : directory, wly_error_text(-*result));
            return OFF;
        }
    }
    *result = wly_recorder_start(&wly_process_recorder, WLY_START_DEFAULT);
    if (*result == 0) {
        wly_gates_publish(&wly_process_recorder);
        return ON;
    }
    if (before == FORKED && wly_process_recorder.is_shut_out && !&wly_is_preloaded) {
        return ON;
    }
    /* After a fork the probes are bound to the parent's area, so there is no fresh start. */
    return before == FORKED ? ENDED : OFF;
}

/* A child needs its recorder now. Returns ON, or FORKED if it has yet to make one. */
static enum state call_up(enum state before)
{
    struct whylate_recorder *recorder = &wly_process_recorder;
    if (standbys && __atomic_load_n(standbys, __ATOMIC_RELAXED) > 0) {
        __atomic_fetch_sub(standbys, 1, __ATOMIC_RELAXED);
    }
    uint32_t standby = WLY_STANDING_BY;
    if (before == STANDBY &&
        __atomic_compare_exchange_n(&recorder->area->standby, &standby, WLY_NO_STANDBY, false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
        wly_name_process(&recorder->area->process);
        return ON;
    }
    if (before == STANDBY) {
        wly_pool_forget_parent(recorder);
        munmap(recorder->life_lock, 1);
    }
    return FORKED;
}

/* Signals are blocked meanwhile, so whoever finds STARTING is another thread, and may wait. */
static int settle(const char *directory)
{
    struct wly_guard guard;
    wly_guard_begin(&guard);
    uint64_t since_ns = wly_now_ns();
    int result = 0;
    enum state before = __atomic_load_n(&state, __ATOMIC_ACQUIRE);
    while (before == STARTING ||
           (before != ON && before != ENDED &&
            !__atomic_compare_exchange_n(&state, &before, STARTING, false, __ATOMIC_ACQUIRE,
                                         __ATOMIC_ACQUIRE))) {
        wly_sleep_ns(20000);
        before = __atomic_load_n(&state, __ATOMIC_ACQUIRE);
    }
    if ((before == FORKED || before == STANDBY) && (before = call_up(before)) == ON) {
        __atomic_store_n(&state, ON, __ATOMIC_RELEASE);
        wly_guard_end(&guard);
        return 0;
    }
    if (before == ENDED) {
        result = -EIO;
    } else if (before != ON) {
        enum state after = start_from(before, directory, &result);
        bool must_ask = after == ON || wly_has_counted_by_name();
        uint8_t gate = must_ask ? WHYLATE_GATE_ON | WHYLATE_GATE_UNDEFINED : 0;
        __atomic_store_n(&whylate_undefined_gate, gate, __ATOMIC_RELAXED);
        __atomic_store_n(&state, after, __ATOMIC_RELEASE);
    }
    wly_thread_note_start(since_ns);
    wly_guard_end(&guard);
    return result;
}

struct whylate_recorder *wly_default_recorder(void)
{
    enum state now = __atomic_load_n(&state, __ATOMIC_ACQUIRE);
    if (now == UNDECIDED || now == STARTING || now == FORKED || now == STANDBY) {
        settle(NULL);
        now = __atomic_load_n(&state, __ATOMIC_ACQUIRE);
    }
    return now == ON ? &wly_process_recorder : NULL;
}

struct whylate_recorder *whylate_recorder_default(void)
{
    return wly_default_recorder();
}

int whylate_start(const char *capture_directory)
{
    return capture_directory && *capture_directory ? settle(capture_directory) : -EINVAL;
}

/* Processes that do not record may talk to those that do, so their ids stay apart too. */
uint64_t whylate_unique_id(void)
{
    uint64_t count = __atomic_fetch_add(&unique_ids_given, 1, __ATOMIC_RELAXED);
    const struct whylate_recorder *recorder = wly_default_recorder();
    if (recorder && !recorder->is_shut_out) {
        return (uint64_t)recorder->number << UNIQUE_COUNTER_BITS | count;
    }
    uint64_t prefix = __atomic_load_n(&prefix_while_off, __ATOMIC_RELAXED);
    if (!prefix) {
        prefix = WLY_MAX_PROCESSES + (uint64_t)getpid();
        __atomic_store_n(&prefix_while_off, prefix, __ATOMIC_RELAXED);
    }
    return prefix << UNIQUE_COUNTER_BITS | count;
}

/* It changes when the program installs a seccomp filter, which may kill for any call of ours. A
 * container has a filter from the start, and there the flag that must come with a new one tells. */
static int confinement(void)
{
    return 2 * prctl(PR_GET_SECCOMP, 0, 0, 0, 0) + prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0);
}

/* Joining the capture takes most of a millisecond, which is better spent in fork() than in a stamp.
 * It is wasted on a child that only calls exec, so it stops once many have not stamped. */
static void stand_by(struct whylate_recorder *recorder)
{
    uint64_t most = recorder->budget.pool_bytes / POOL_BYTES_FOR_A_STANDBY;
    if (!wly_collector_is_beating(recorder->area) || confinement() != confinement_at_load ||
        __atomic_load_n(standbys, __ATOMIC_RELAXED) >=
            (int32_t)(most < MAX_STANDBYS ? most : MAX_STANDBYS)) {
        return;
    }
    __atomic_fetch_add(standbys, 1, __ATOMIC_RELAXED);
    struct wly_guard guard;
    wly_guard_begin(&guard);
    uint64_t since_ns = wly_now_ns();
    if (faccessat(AT_FDCWD, recorder->capture_path, W_OK, AT_EACCESS) == 0 &&
        wly_recorder_start(recorder, WLY_START_STANDBY) == 0) {
        wly_gates_publish(recorder);
        wly_pool_make_spares(recorder, STANDBY_SPARES);
        __atomic_store_n(&recorder->area->standby, WLY_STANDING_BY, __ATOMIC_RELEASE);
        state = STANDBY;
        wly_thread_note_start(since_ns);
    }
    wly_guard_end(&guard);
}

/* Unless the child stands by, its first stamp makes its own area. */
static void on_fork_in_child(void)
{
    struct whylate_recorder *recorder = &wly_process_recorder;
    wly_threads_forget_parent();
    wly_pool_forget_parent(recorder);
    unique_ids_given = prefix_while_off = 0;
    if (state == ON || state == STARTING || state == STANDBY) {
        state = recorder->capture_path[0] ? FORKED : UNDECIDED;
    }
    if (state == FORKED && standbys) {
        int saved_errno = errno;
        stand_by(recorder);
        errno = saved_errno;
    }
}

/* Starting takes milliseconds, which no stamp should have to wait for. */
static void start_if_collected(const char *directory)
{
    struct wly_guard guard;
    wly_guard_begin(&guard);
    int capture = wly_open_directory(directory, false);
    if (capture >= 0) {
        if (wly_capture_has_collector(capture) && wly_default_recorder()) {
            wly_pool_make_spares(&wly_process_recorder, WLY_SPARE_RINGS);
            void *shared = mmap(NULL, sizeof *standbys, PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0);
            confinement_at_load = confinement();
            standbys = shared == MAP_FAILED ? NULL : shared;
        }
        close(capture);
    }
    wly_guard_end(&guard);
}

/* Priority 101 runs before the program's own constructors, and after its destructors. */
__attribute__((constructor(101))) static void on_load(void)
{
    const char *directory = wly_variable("WHYLATE_DIR");
    if (directory && directory[0] != '/' &&
        !getcwd(starting_directory, sizeof starting_directory)) {
        starting_directory[0] = '\0';
    }
    wly_threads_start();
    pthread_atfork(NULL, NULL, on_fork_in_child);
    if (directory && !&wly_is_preloaded) {
        start_if_collected(directory);
    }
}

/* Nothing is unmapped, since other threads may still be stamping. */
__attribute__((destructor(101))) static void on_unload(void)
{
    wly_threads_stop();
    /* The child of a raw clone() has not been through the fork handler. */
    if (__atomic_load_n(&state, __ATOMIC_ACQUIRE) != ON || wly_process_recorder.is_shut_out ||
        (&wly_is_preloaded && wly_collector_is_beating(wly_process_recorder.area)) ||
        wly_process_recorder.area->process.pid != (uint32_t)getpid()) {
        return;
    }
    struct wly_guard guard;
    wly_guard_begin(&guard);
    wly_recorder_save(&wly_process_recorder);
    if (access(wly_process_recorder.shared_path, F_OK) != 0) {
        __atomic_store_n(&state, ENDED, __ATOMIC_RELEASE);
        wly_pool_give_back_memory(&wly_process_recorder);
    }
    wly_guard_end(&guard);
}
