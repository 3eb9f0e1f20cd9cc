#include "record/thread.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <whylate/record.h>

#include "record/host.h"
#include "record/settings.h"

__thread struct whylate_writer whylate_thread_writer;

/* Trying again at each stamp would slow the program down for nothing. */
static __thread bool was_refused_a_ring __attribute__((tls_model("initial-exec")));

/* The recorder's start, if this thread waited for it, until there is a ring to note that in. */
static __thread struct wly_pause start_pause __attribute__((tls_model("initial-exec")));

static pthread_key_t exit_key;
static bool has_exit_key;

/* A forked child's thread goes on as the same kind of stream. */
static struct whylate_stream_options inherited;
static char inherited_role[WHYLATE_MAX_ROLE_BYTES + 1];

static void leave_ring(void)
{
    struct wly_ring *ring = whylate_thread_writer.ring;
    if (ring) {
        whylate_flush_deferred();
        wly_ring_move_out(&whylate_thread_writer);
        wly_pool_return(ring);
    }
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    struct wly_guard guard;
    wly_guard_begin(&guard);
    leave_ring();
    wly_guard_end(&guard);
}

static bool already_is(const struct whylate_stream_options *options)
{
    const struct wly_ring *ring = whylate_thread_writer.ring;
    return ring && ring->grow_from_ns == UINT64_MAX && ring->asked_bytes == options->ring_bytes &&
           ring->when_full == options->when_full &&
           strncmp(ring->tenant.role, options->role, WHYLATE_MAX_ROLE_BYTES) == 0;
}

void wly_thread_note_start(uint64_t since_ns)
{
    start_pause = (struct wly_pause){.since_ns = since_ns, .until_ns = wly_now_ns()};
}

static void note_pauses(uint64_t since_ns)
{
    struct wly_ring *ring = whylate_thread_writer.ring;
    if (start_pause.until_ns) {
        wly_ring_note_pause(ring, start_pause.since_ns, start_pause.until_ns);
        start_pause.until_ns = 0;
    }
    wly_ring_note_pause(ring, since_ns, wly_now_ns());
}

static void take_ring(struct whylate_recorder *recorder, struct whylate_stream_options options,
                      bool may_grow)
{
    char thread_name[17] = "";
    if (!options.role || !*options.role) {
        prctl(PR_GET_NAME, thread_name);
        options.role = thread_name;
    }
    options = wly_settle_options(&options);
    if (already_is(&options)) {
        return;
    }
    leave_ring();
    struct wly_ring *ring = wly_pool_take(recorder, &options, may_grow);
    was_refused_a_ring = !ring;
    if (ring) {
        wly_ring_move_in(ring, &whylate_thread_writer, &options, (uint32_t)gettid(), 0);
        if (__atomic_load_n(&has_exit_key, __ATOMIC_ACQUIRE)) {
            pthread_setspecific(exit_key, ring);
        }
    }
}

void whylate_thread_begin_with(const struct whylate_stream_options *options)
{
    struct whylate_recorder *recorder = wly_default_recorder();
    struct whylate_writer *writer = &whylate_thread_writer;
    if (!recorder || writer->busy) {
        return;
    }
    struct wly_guard guard;
    wly_guard_begin(&guard);
    take_ring(recorder, *options, false);
    if (writer->ring) {
        wly_ring_prepare(writer);
        if (recorder->uses_counter) {
            wly_ring_calibrate_if_due(writer, whylate_counter_read());
        }
    }
    wly_guard_end(&guard);
}

void whylate_thread_begin(const char *role)
{
    whylate_thread_begin_with(&(struct whylate_stream_options){.role = role});
}

bool wly_thread_attach(bool is_timed_now)
{
    struct whylate_recorder *recorder = wly_default_recorder();
    if (recorder && !was_refused_a_ring) {
        uint64_t since_ns = wly_now_ns();
        struct wly_guard guard;
        wly_guard_begin(&guard);
        /* A signal handler may have done it by now. */
        if (!whylate_thread_writer.ring) {
            take_ring(recorder,
                      gettid() == getpid() ? inherited : (struct whylate_stream_options){0},
                      wly_collector_is_beating(recorder->area));
            if (whylate_thread_writer.ring && is_timed_now) {
                note_pauses(since_ns);
            }
        }
        wly_guard_end(&guard);
    }
    if (recorder && !whylate_thread_writer.ring) {
        __atomic_fetch_add(&recorder->area->unrecorded, 1, __ATOMIC_RELAXED);
    }
    return whylate_thread_writer.ring != NULL;
}

void wly_threads_start(void)
{
    __atomic_store_n(&has_exit_key, pthread_key_create(&exit_key, on_thread_exit) == 0,
                     __ATOMIC_RELEASE);
}

/* A plug-in with its own copy of the library may be unloaded while its threads live on. */
void wly_threads_stop(void)
{
    if (__atomic_exchange_n(&has_exit_key, false, __ATOMIC_ACQ_REL)) {
        pthread_key_delete(exit_key);
    }
}

void wly_threads_forget_parent(void)
{
    struct whylate_writer *writer = &whylate_thread_writer;
    const struct wly_ring *ring = writer->ring;
    if (ring) {
        memcpy(inherited_role, ring->tenant.role, sizeof inherited_role);
        inherited = (struct whylate_stream_options){
            .role = inherited_role, .ring_bytes = ring->asked_bytes, .when_full = ring->when_full};
    }
    *writer = (struct whylate_writer){.current_id = writer->current_id};
    was_refused_a_ring = false;
    start_pause.until_ns = 0;
}
