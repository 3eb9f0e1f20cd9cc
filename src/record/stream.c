/* Private recorders and explicit streams. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "format/drain.h"
#include "record/host.h"
#include "record/ring.h"
#include "record/settings.h"

static struct whylate_recorder *open_recorders;

/* The pid of its holder, so that a forked child does not wait for a thread that it lacks. */
static pid_t list_lock;

static void lock_list(void)
{
    while (__atomic_exchange_n(&list_lock, getpid(), __ATOMIC_ACQUIRE) == getpid()) {
        wly_sleep_ns(20000);
    }
}

static void unlock_list(void)
{
    __atomic_store_n(&list_lock, 0, __ATOMIC_RELEASE);
}

static void unlist(const struct whylate_recorder *recorder)
{
    lock_list();
    struct whylate_recorder **link = &open_recorders;
    while (*link != recorder) {
        link = &(*link)->next_open;
    }
    *link = recorder->next_open;
    unlock_list();
}

static bool is_parents(const struct whylate_recorder *recorder)
{
    return recorder->area->process.pid != (uint32_t)getpid();
}

static void on_fork_in_child(void)
{
    for (struct whylate_recorder *recorder = open_recorders; recorder;
         recorder = recorder->next_open) {
        wly_pool_forget_parent(recorder);
    }
}

__attribute__((constructor(101))) static void on_load(void)
{
    pthread_atfork(NULL, NULL, on_fork_in_child);
}

/* Nothing is unmapped, since other threads may still be writing. */
__attribute__((destructor(101))) static void save_open_recorders(void)
{
    if (!__atomic_load_n(&open_recorders, __ATOMIC_RELAXED)) {
        return;
    }
    struct wly_guard guard;
    wly_guard_begin(&guard);
    lock_list();
    for (struct whylate_recorder *recorder = open_recorders; recorder;
         recorder = recorder->next_open) {
        if (!is_parents(recorder)) {
            wly_recorder_save(recorder);
        }
    }
    unlock_list();
    wly_guard_end(&guard);
}

struct whylate_recorder *whylate_recorder_open(const char *capture_directory)
{
    if (!capture_directory || !*capture_directory) {
        errno = EINVAL;
        return NULL;
    }
    struct wly_guard guard;
    wly_guard_begin(&guard);
    struct whylate_recorder *recorder = wly_map_memory(sizeof *recorder);
    int result = recorder ? wly_recorder_set_path(recorder, capture_directory, NULL) : -ENOMEM;
    if (result == 0) {
        result = wly_recorder_start(recorder, WLY_START_PRIVATE);
    }
    if (result == 0) {
        lock_list();
        recorder->next_open = open_recorders;
        open_recorders = recorder;
        unlock_list();
    } else if (recorder) {
        munmap(recorder, sizeof *recorder);
    }
    guard.saved_errno = result < 0 ? -result : guard.saved_errno;
    wly_guard_end(&guard);
    return result < 0 ? NULL : recorder;
}

int whylate_recorder_close(struct whylate_recorder *recorder)
{
    if (!recorder || recorder == &wly_process_recorder) {
        return recorder ? -EINVAL : 0;
    }
    struct wly_guard guard;
    wly_guard_begin(&guard);
    unlist(recorder);
    int result = 0;
    if (!is_parents(recorder)) {
        result = wly_recorder_save(recorder);
        __atomic_store_n(&recorder->area->is_closed, 1, __ATOMIC_RELEASE);
        munmap(recorder->life_lock, 1);
    }
    for (struct wly_ring *ring = recorder->rings, *next; ring; ring = next) {
        next = ring->next;
        wly_ring_unmap(ring);
    }
    munmap(recorder->area, sizeof *recorder->area);
    pthread_mutex_destroy(&recorder->lock);
    munmap(recorder, sizeof *recorder);
    wly_guard_end(&guard);
    return result;
}

/* Returns the tenant's clock number, or a negative errno value. */
static int define_clock(struct whylate_recorder *recorder, const struct whylate_exact_clock *clock,
                        struct wly_edge_scale *scale)
{
    if (!clock) {
        return 0;
    }
    if (!wly_edge_scale_init(scale, clock)) {
        return -EINVAL;
    }
    int number = wly_recorder_define(
        recorder, &(struct wly_definition){.type = WLY_DEFINES_CLOCK, .clock = *clock});
    return number < 0 ? number : number + 1;
}

struct whylate_stream *whylate_stream_open(struct whylate_recorder *recorder,
                                           const struct whylate_stream_options *options)
{
    recorder = recorder == &wly_process_recorder ? wly_default_recorder() : recorder;
    struct wly_edge_scale scale = {0};
    bool is_usable = recorder && !is_parents(recorder) && options->role;
    int clock = is_usable ? define_clock(recorder, options->clock, &scale) : -EINVAL;
    if (clock < 0) {
        errno = -clock;
        return NULL;
    }
    struct wly_guard guard;
    wly_guard_begin(&guard);
    struct whylate_stream_options settled = wly_settle_options(options);
    struct wly_ring *ring = wly_pool_take(recorder, &settled, false);
    if (ring) {
        ring->scale = scale;
        wly_ring_move_in(ring, &ring->stream.writer, &settled, 0, (uint32_t)clock);
        wly_ring_prepare(&ring->stream.writer);
    } else {
        guard.saved_errno = errno;
    }
    wly_guard_end(&guard);
    return ring ? &ring->stream : NULL;
}

void whylate_stream_advance(struct whylate_stream *stream, uint64_t ticks)
{
    struct wly_ring *ring = stream->writer.ring;
    if (ring->tenant.clock && ring->header) {
        /* Release: the records before the watermark must be seen before it is. */
        __atomic_store_n(&ring->header->watermark_ns, wly_edge_ns(&ring->scale, ticks),
                         __ATOMIC_RELEASE);
    }
}

struct whylate_stream_counts whylate_stream_counts(const struct whylate_stream *stream)
{
    const struct wly_ring *ring = stream->writer.ring;
    struct whylate_stream_counts counts = ring->counts;
    counts.written = wly_ring_next_ordinal(&stream->writer) - ring->tenant.first_ordinal;
    return counts;
}

void whylate_stream_close(struct whylate_stream *stream)
{
    if (!stream) {
        return;
    }
    struct wly_ring *ring = stream->writer.ring;
    struct wly_guard guard;
    wly_guard_begin(&guard);
    if (ring->header) {
        wly_ring_move_out(&stream->writer);
        wly_pool_return(ring);
    } else {
        wly_ring_unmap(ring);
    }
    wly_guard_end(&guard);
}
