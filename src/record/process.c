/* The life of the default recorder: its start, a fork, and the save at exit. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include <whylate/record.h>

#include "format/variables.h"
#include "record/counter.h"
#include "record/gates.h"
#include "record/host.h"
#include "record/thread.h"

#define UNIQUE_COUNTER_BITS 40

enum state {
    UNDECIDED, /* nobody has asked yet */
    STARTING,
    OFF,
    ON,
    FORKED, /* on, but the area is still the parent's */
    ENDED   /* saved, or failed to start in a child */
};

uint8_t whylate_undefined_gate = WHYLATE_GATE_ON | WHYLATE_GATE_UNDEFINED;
struct whylate_recorder wly_process_recorder;

/* The library of --sockets defines this. It is loaded into every process of a tree, and starts the
 * recorder only in servers. Those may lose the right to open the capture, or any file. */
extern __attribute__((weak, visibility("hidden"))) const bool wly_is_preloaded;

static enum state state;
static uint64_t unique_ids_given, prefix_while_off;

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
    *result = wly_recorder_start(&wly_process_recorder, false);
    if (*result == 0) {
        wly_gates_publish(&wly_process_recorder);
        return ON;
    }
    /* After a fork the probes are bound to the parent's area, so there is no fresh start. */
    return before == FORKED ? ENDED : OFF;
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
    if (now == UNDECIDED || now == STARTING || now == FORKED) {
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
    if (recorder) {
        return (uint64_t)recorder->number << UNIQUE_COUNTER_BITS | count;
    }
    uint64_t prefix = __atomic_load_n(&prefix_while_off, __ATOMIC_RELAXED);
    if (!prefix) {
        prefix = WLY_MAX_PROCESSES + (uint64_t)getpid();
        __atomic_store_n(&prefix_while_off, prefix, __ATOMIC_RELAXED);
    }
    return prefix << UNIQUE_COUNTER_BITS | count;
}

/* Most children exec at once, so this only lets go. The first stamp makes the child's own area. */
static void on_fork_in_child(void)
{
    struct whylate_recorder *recorder = &wly_process_recorder;
    wly_threads_forget_parent();
    wly_pool_forget_parent(recorder);
    unique_ids_given = prefix_while_off = 0;
    if (state == ON || state == STARTING) {
        state = recorder->capture_path[0] ? FORKED : UNDECIDED;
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
            wly_pool_make_spares(&wly_process_recorder);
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
    if (__atomic_load_n(&state, __ATOMIC_ACQUIRE) != ON ||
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
