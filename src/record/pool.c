/* Making rings, and passing them from ended streams to new ones. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "record/host.h"
#include "record/ring.h"

/* A ring that changes role may overwrite the old role's history, so a few may stand idle first. */
#define IDLE_RINGS_KEPT_FOR_THEIR_ROLE 4

static size_t file_bytes(uint64_t block_count)
{
    return WLY_RING_HEADER_BYTES + block_count * WLY_BLOCK_BYTES;
}

static struct wly_ring *find_idle(struct whylate_recorder *recorder,
                                  const struct whylate_stream_options *options, unsigned idle_kept)
{
    struct wly_ring *found = NULL;
    unsigned idle = 0;
    pthread_mutex_lock(&recorder->lock);
    for (struct wly_ring *ring = recorder->rings; ring; ring = ring->next) {
        if (ring->is_in_use || ring->asked_bytes != options->ring_bytes) {
            continue;
        }
        if (strncmp(ring->tenant.role, options->role, WHYLATE_MAX_ROLE_BYTES) == 0) {
            found = ring;
            break;
        }
        found = ++idle > idle_kept ? ring : NULL;
    }
    if (found) {
        found->is_in_use = true;
    }
    pthread_mutex_unlock(&recorder->lock);
    return found;
}

/* The program may need shared memory too, so a ring takes at most half of what is free. */
static uint64_t blocks_that_fit(const struct whylate_recorder *recorder, uint64_t wanted)
{
    struct statvfs space;
    if (statvfs(recorder->shared_path, &space) != 0 || !space.f_blocks) {
        return wanted;
    }
    uint64_t allowed = (uint64_t)space.f_bavail * space.f_frsize / 2 / WLY_BLOCK_BYTES;
    return wanted < allowed ? wanted : allowed;
}

static int publish(struct whylate_recorder *recorder, struct wly_ring *ring, const char *new_name)
{
    pthread_mutex_lock(&recorder->lock);
    uint32_t number = recorder->area->ring_count;
    int result = number < WLY_MAX_RINGS
                     ? wly_recorder_rename(recorder, new_name, wly_ring_name(number).text)
                     : -EMFILE;
    if (result == 0) {
        ring->next = recorder->rings;
        /* Release: a child forked meanwhile walks this list without the lock. */
        __atomic_store_n(&recorder->rings, ring, __ATOMIC_RELEASE);
        __atomic_store_n(&recorder->area->ring_count, number + 1, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&recorder->lock);
    return result;
}

static struct wly_ring *make_ring(struct whylate_recorder *recorder,
                                  const struct whylate_stream_options *options)
{
    uint64_t wanted = (options->ring_bytes + WLY_BLOCK_BYTES - 1) / WLY_BLOCK_BYTES;
    wanted = wanted < WLY_MIN_BLOCKS ? WLY_MIN_BLOCKS : wanted;
    uint64_t block_count = blocks_that_fit(recorder, wanted);
    uint32_t ring_count = __atomic_load_n(&recorder->area->ring_count, __ATOMIC_RELAXED);
    if (block_count < WLY_MIN_BLOCKS || ring_count >= WLY_MAX_RINGS) {
        errno = block_count < WLY_MIN_BLOCKS ? ENOSPC : EMFILE;
        return NULL;
    }
    struct wly_ring *ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (ring == MAP_FAILED) {
        return NULL;
    }
    struct wly_file_name new_name;
    snprintf(new_name.text, sizeof new_name.text, "ring-new-%d", gettid());
    char *memory = wly_recorder_map_new(recorder, new_name.text, file_bytes(block_count), NULL);
    int result = memory ? 0 : -errno;
    ring->recorder = recorder;
    ring->is_in_use = true;
    ring->asked_bytes = options->ring_bytes;
    ring->header = (struct wly_ring_header *)memory;
    ring->block_count = block_count;
    if (memory) {
        ring->blocks = (uint64_t *)(memory + WLY_RING_HEADER_BYTES);
        result = publish(recorder, ring, new_name.text);
    }
    if (result < 0) {
        wly_ring_unmap(ring);
        errno = -result;
        return NULL;
    }
    if (block_count < wanted) {
        wly_report(WLY_TROUBLE_RING,
                   "%s is nearly full, so '%s' and later streams get smaller rings or none. "
                   "Enlarge it, run `whylate clean`, or lower WHYLATE_RING_SIZE",
                   wly_shared_root(), options->role);
    }
    return ring;
}

struct wly_ring *wly_pool_take(struct whylate_recorder *recorder,
                               const struct whylate_stream_options *options)
{
    struct wly_ring *ring = find_idle(recorder, options, IDLE_RINGS_KEPT_FOR_THEIR_ROLE);
    ring = ring ? ring : make_ring(recorder, options);
    int error = errno;
    ring = ring ? ring : find_idle(recorder, options, 0);
    if (!ring) {
        wly_report(WLY_TROUBLE_RING,
                   "%s: no ring for '%s': %s. Its stamps count as lost; make room there (`whylate "
                   "clean`), or lower WHYLATE_RING_SIZE",
                   wly_shared_root(), options->role, wly_error_text(error));
        errno = error;
    }
    return ring;
}

void wly_pool_return(struct wly_ring *ring)
{
    pthread_mutex_lock(&ring->recorder->lock);
    ring->is_in_use = false;
    pthread_mutex_unlock(&ring->recorder->lock);
}

void wly_ring_unmap(struct wly_ring *ring)
{
    if (ring->header) {
        munmap(ring->header, file_bytes(ring->block_count));
    }
    munmap(ring, sizeof *ring);
}

void wly_pool_forget_parent(struct whylate_recorder *recorder)
{
    for (struct wly_ring *ring = recorder->rings, *next; ring; ring = next) {
        next = ring->next;
        if (ring->is_in_use && !ring->tenant.tid) {
            munmap(ring->header, file_bytes(ring->block_count));
            ring->header = NULL;
            ring->stream.writer.limit_words = 0;
        } else {
            wly_ring_unmap(ring);
        }
    }
    recorder->rings = NULL;
}

void wly_pool_give_back_memory(struct whylate_recorder *recorder)
{
    for (struct wly_ring *ring = __atomic_load_n(&recorder->rings, __ATOMIC_ACQUIRE); ring;
         ring = ring->next) {
        /* A mapping that is replaced in one call is never absent. */
        (void)mmap(ring->header, file_bytes(ring->block_count), PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    }
}
