/* Making rings, enlarging them, and passing them from ended streams to new ones. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "format/drain.h"
#include "record/host.h"
#include "record/ring.h"
#include "record/settings.h"

/* A ring that changes role may overwrite the old role's history, so a few may stand idle first. */
#define IDLE_RINGS_KEPT_FOR_THEIR_ROLE 4

#define SPARES_FOR_A_RING 4U

/* A process that is shut out of shared memory cannot see what the others take. All the spares of
 * all the standbys, each with this part of it, still stay within the budget. */
#define BLIND_RING_PART 2048U

/* A step of growth adds an eighth, within these bounds. */
#define MIN_STEP_BLOCKS 4U
#define MAX_STEP_BLOCKS 16U

struct lone_ring {
    struct wly_ring ring;
    uint64_t deferred[WLY_DEFERRED_WORDS];
};

/* A mapping and a page of its own would be a seventh of a first stamp. Batches are never freed. */
#define BATCH_RINGS 8U
struct wly_ring_batch {
    unsigned taken;
    struct wly_ring rings[BATCH_RINGS];
    uint64_t deferred[BATCH_RINGS][WLY_DEFERRED_WORDS];
};

static struct wly_ring *find_idle(struct whylate_recorder *recorder,
                                  const struct whylate_stream_options *options, unsigned idle_kept)
{
    struct wly_ring **found = NULL;
    unsigned idle = 0;
    pthread_mutex_lock(&recorder->lock);
    for (struct wly_ring **link = &recorder->idle_rings; *link; link = &(*link)->next_idle) {
        if ((*link)->asked_bytes != options->ring_bytes) {
            continue;
        }
        if (strncmp((*link)->tenant.role, options->role, WHYLATE_MAX_ROLE_BYTES) == 0) {
            found = link;
            break;
        }
        found = ++idle > idle_kept ? link : NULL;
    }
    struct wly_ring *ring = found ? *found : NULL;
    if (ring) {
        *found = ring->next_idle;
        ring->is_in_use = true;
    }
    pthread_mutex_unlock(&recorder->lock);
    return ring;
}

static uint64_t blocks_asked_for(size_t ring_bytes)
{
    uint64_t blocks = (ring_bytes + WLY_BLOCK_BYTES - 1) / WLY_BLOCK_BYTES;
    return blocks < WLY_MIN_BLOCKS ? WLY_MIN_BLOCKS : blocks;
}

static enum wly_need need_of(size_t ring_bytes)
{
    return ring_bytes > WLY_DEFAULT_RING_BYTES ? WLY_NEED_LARGE_RING : WLY_NEED_RING;
}

/* Shares of the default size shrink as a matter of course, and are told of only when small. */
static void tell_if_cut(const struct wly_ring *ring, const char *role)
{
    uint64_t asked = blocks_asked_for(ring->asked_bytes);
    if (ring->ready_blocks < (ring->asked_bytes == WLY_DEFAULT_RING_BYTES ? asked / 8 : asked)) {
        wly_report(WLY_TROUBLE_RING,
                   "to leave most of %s to the program, '%s' and later streams get smaller rings "
                   "(this one %llu KiB). If they lose records, enlarge it (docker run --shm-size) "
                   "or run `whylate clean`",
                   wly_shared_root(), role,
                   (unsigned long long)ring->ready_blocks * WLY_BLOCK_BYTES >> 10);
    }
}

static int publish(struct wly_ring *ring)
{
    struct whylate_recorder *recorder = ring->recorder;
    pthread_mutex_lock(&recorder->lock);
    uint32_t number = recorder->area->ring_count;
    int result = number < WLY_MAX_RINGS ? wly_recorder_rename(recorder, ring->unpublished_name.text,
                                                              wly_ring_name(number).text)
                                        : -EMFILE;
    /* As in a server's worker, which gives up root or changes its root after the fork. */
    if (result < 0 && number < WLY_MAX_RINGS && ring->is_spare) {
        ring->header->published_as = number + 1;
        result = 0;
    }
    if (result == 0) {
        if (number == 0) {
            recorder->area->first_ring_realtime_ns = wly_clock_ns(CLOCK_REALTIME);
        }
        ring->next = recorder->rings;
        /* Release: a child forked meanwhile walks this list without the lock. */
        __atomic_store_n(&recorder->rings, ring, __ATOMIC_RELEASE);
        __atomic_store_n(&recorder->area->ring_count, number + 1, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&recorder->lock);
    return result;
}

static uint64_t head_bytes_of(uint64_t table_blocks)
{
    return WLY_RING_HEADER_BYTES + table_blocks * WLY_BLOCK_BYTES;
}

static void point_into(struct wly_ring *ring, char *memory)
{
    ring->header = (struct wly_ring_header *)memory;
    ring->table = ring->table_blocks ? (uint32_t *)(memory + WLY_RING_HEADER_BYTES) : NULL;
    ring->blocks = (uint64_t *)(memory + head_bytes_of(ring->table_blocks));
}

static void give_up(struct wly_ring *ring, int error)
{
    wly_recorder_remove(ring->recorder, ring->unpublished_name.text);
    wly_ring_unmap(ring);
    errno = error;
}

/* What a ring is to be, before the budget has had its say. */
struct plan {
    size_t asked_bytes;
    uint64_t table_blocks; /* 0 for one that is made whole */
    uint64_t wanted_bytes, least_bytes;
    unsigned spare; /* its number among those that are made ahead, plus 1 */
};

static struct plan plan_ring(size_t asked_bytes, bool may_grow)
{
    uint64_t blocks = blocks_asked_for(asked_bytes);
    uint64_t table_blocks = may_grow && blocks > WLY_MIN_BLOCKS ? wly_table_blocks(blocks) : 0;
    uint64_t head_bytes = head_bytes_of(table_blocks);
    return (struct plan){asked_bytes, table_blocks,
                         head_bytes + (table_blocks ? WLY_MIN_BLOCKS : blocks) * WLY_BLOCK_BYTES,
                         head_bytes + (uint64_t)WLY_MIN_BLOCKS * WLY_BLOCK_BYTES, 0};
}

static struct wly_ring *map_lone_ring(void)
{
    struct lone_ring *lone = mmap(NULL, sizeof *lone, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (lone == MAP_FAILED) {
        return NULL;
    }
    lone->ring.deferred = lone->deferred;
    return &lone->ring;
}

static struct wly_ring *take_from_batch(struct whylate_recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    struct wly_ring_batch *batch = recorder->batch;
    if (!batch || batch->taken == BATCH_RINGS) {
        recorder->batch = batch = wly_map_memory(sizeof *batch);
    }
    struct wly_ring *ring = batch ? &batch->rings[batch->taken] : NULL;
    if (ring) {
        ring->is_in_batch = true;
        ring->deferred = batch->deferred[batch->taken++];
    }
    pthread_mutex_unlock(&recorder->lock);
    return ring;
}

static struct wly_file_name new_ring_name(struct whylate_recorder *recorder)
{
    struct wly_file_name name;
    snprintf(name.text, sizeof name.text, "ring-new-%u",
             __atomic_fetch_add(&recorder->rings_made, 1, __ATOMIC_RELAXED));
    return name;
}

/* Maps `claimed_bytes` of the file that the collector has `delivered`, or else of a new one. Nobody
 * else sees the ring yet. */
static struct wly_ring *make_ring(struct whylate_recorder *recorder, struct plan plan,
                                  uint64_t claimed_bytes, const struct wly_file_name *delivered)
{
    struct wly_ring *ring = plan.table_blocks ? take_from_batch(recorder) : map_lone_ring();
    if (!ring) {
        wly_budget_give_up(recorder, claimed_bytes);
        return NULL;
    }
    uint64_t head_bytes = head_bytes_of(plan.table_blocks);
    ring->recorder = recorder;
    ring->asked_bytes = plan.asked_bytes;
    ring->table_blocks = plan.table_blocks;
    ring->mapped_bytes = claimed_bytes;
    ring->ready_blocks = (claimed_bytes - head_bytes) / WLY_BLOCK_BYTES;
    ring->max_blocks = plan.table_blocks ? blocks_asked_for(plan.asked_bytes) : ring->ready_blocks;
    ring->block_count = plan.table_blocks ? 0 : ring->ready_blocks;
    char *memory = delivered ? wly_recorder_map(recorder, delivered->text, claimed_bytes) : NULL;
    ring->is_spare = plan.spare;
    if (memory) {
        ring->unpublished_name = *delivered;
    } else {
        ring->unpublished_name =
            plan.spare ? wly_spare_ring_name(plan.spare - 1) : new_ring_name(recorder);
        memory =
            wly_recorder_map_new(recorder, ring->unpublished_name.text,
                                 head_bytes + ring->max_blocks * WLY_BLOCK_BYTES, claimed_bytes);
    }
    if (!memory) {
        wly_budget_give_up(recorder, claimed_bytes);
        give_up(ring, errno);
        return NULL;
    }
    point_into(ring, memory);
    int result = wly_budget_commit(recorder, memory, claimed_bytes);
    if (result < 0) {
        give_up(ring, -result);
        return NULL;
    }
    ring->header->table_blocks = plan.table_blocks;
    return ring;
}

void wly_pool_make_spares(struct whylate_recorder *recorder, unsigned count)
{
    if (recorder->is_shut_out) {
        return;
    }
    recorder->spare_asked_bytes =
        wly_settle_options(&(struct whylate_stream_options){.role = ""}).ring_bytes;
    struct plan plan = plan_ring(recorder->spare_asked_bytes, true);
    uint64_t bytes = wly_budget_claim(recorder, WLY_NEED_SPARES, count * plan.least_bytes, 0);
    for (struct wly_ring *ring = NULL; bytes >= plan.least_bytes;) {
        bytes -= plan.least_bytes;
        plan.spare++;
        if (!(ring = make_ring(recorder, plan, plan.least_bytes, NULL))) {
            break;
        }
        pthread_mutex_lock(&recorder->lock);
        ring->next = recorder->spare_rings;
        __atomic_store_n(&recorder->spare_rings, ring, __ATOMIC_RELEASE);
        recorder->spare_count++;
        pthread_mutex_unlock(&recorder->lock);
    }
    wly_budget_give_up(recorder, bytes);
}

/* A program with few threads keeps few in stock. Call it with the lock. */
static uint32_t spares_lacking(const struct whylate_recorder *recorder)
{
    uint32_t wanted = SPARES_FOR_A_RING * recorder->area->ring_count;
    wanted = wanted < WLY_SPARE_RINGS ? wanted : WLY_SPARE_RINGS;
    uint32_t stock = recorder->spare_count + recorder->ordered_rings - recorder->fetched_rings;
    return stock < wanted - wanted / 4 ? wanted - stock : 0;
}

static void order_spares(struct whylate_recorder *recorder, struct plan plan, uint32_t count)
{
    uint64_t blocks = blocks_asked_for(plan.asked_bytes);
    if (!plan.table_blocks || blocks > WLY_MAX_ORDERED_BLOCKS ||
        __atomic_exchange_n(&recorder->is_ordering, true, __ATOMIC_ACQUIRE)) {
        return;
    }
    uint64_t bytes = wly_budget_claim(recorder, WLY_NEED_SPARES, count * plan.least_bytes, 0);
    wly_budget_give_up(recorder, bytes % plan.least_bytes);
    pthread_mutex_lock(&recorder->lock);
    recorder->ordered_rings += (uint32_t)(bytes / plan.least_bytes);
    recorder->area->ordered_ring_blocks = (uint32_t)blocks;
    __atomic_store_n(&recorder->area->ordered_rings, recorder->ordered_rings, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&recorder->lock);
    __atomic_store_n(&recorder->is_ordering, false, __ATOMIC_RELEASE);
}

/* One that is mapped already, or else one that the collector has made. */
static struct wly_ring *take_spare(struct whylate_recorder *recorder, size_t asked_bytes)
{
    if (asked_bytes != recorder->spare_asked_bytes) {
        return NULL;
    }
    pthread_mutex_lock(&recorder->lock);
    struct wly_ring *ring = recorder->spare_rings;
    uint32_t order = recorder->fetched_rings;
    bool fetches = !ring && order < recorder->ordered_rings &&
                   order < __atomic_load_n(&recorder->area->delivered_rings, __ATOMIC_ACQUIRE);
    if (ring) {
        recorder->spare_rings = ring->next;
        recorder->spare_count--;
    }
    recorder->fetched_rings += fetches;
    recorder->area->usage.rings += ring || fetches;
    uint32_t lacking = spares_lacking(recorder);
    pthread_mutex_unlock(&recorder->lock);
    struct plan plan = plan_ring(asked_bytes, true);
    if (lacking) {
        order_spares(recorder, plan, lacking);
    }
    if (fetches) {
        struct wly_file_name name = wly_ordered_ring_name(order);
        ring = make_ring(recorder, plan, plan.least_bytes, &name);
    }
    return ring;
}

static struct wly_ring *add_ring(struct whylate_recorder *recorder, size_t asked_bytes,
                                 bool may_grow)
{
    if (__atomic_load_n(&recorder->area->ring_count, __ATOMIC_RELAXED) >= WLY_MAX_RINGS) {
        errno = EMFILE;
        return NULL;
    }
    struct wly_ring *ring = may_grow ? take_spare(recorder, asked_bytes) : NULL;
    if (!ring) {
        struct plan plan = plan_ring(asked_bytes, may_grow);
        uint64_t bytes =
            wly_budget_claim(recorder, need_of(asked_bytes), plan.wanted_bytes, plan.least_bytes);
        errno = ENOSPC;
        ring = bytes ? make_ring(recorder, plan, bytes, NULL) : NULL;
        ring = ring ? ring : take_spare(recorder, asked_bytes);
    }
    if (!ring) {
        return NULL;
    }
    ring->is_in_use = true;
    int result = publish(ring);
    if (result < 0) {
        give_up(ring, -result);
        return NULL;
    }
    return ring;
}

/* Only what has pages is mapped: address space counts against the limit of mlockall(), which would
 * also fill the file's holes. */
static bool map_more(struct wly_ring *ring, size_t bytes)
{
    pthread_mutex_lock(&ring->recorder->lock);
    __atomic_store_n(&ring->is_moving, true, __ATOMIC_SEQ_CST);
    char *memory = mremap(ring->header, ring->mapped_bytes, bytes, MREMAP_MAYMOVE);
    if (memory != MAP_FAILED) {
        uint64_t **idle_block = &ring->stream.writer.block;
        ptrdiff_t block_at = *idle_block ? *idle_block - ring->blocks : 0;
        point_into(ring, memory);
        ring->mapped_bytes = bytes;
        *idle_block = *idle_block ? ring->blocks + block_at : NULL;
    }
    __atomic_store_n(&ring->is_moving, false, __ATOMIC_SEQ_CST);
    pthread_mutex_unlock(&ring->recorder->lock);
    return memory != MAP_FAILED;
}

static uint64_t blocks_left(const struct wly_ring *ring)
{
    uint64_t most = ring->max_blocks;
    if (ring->header->published_as) {
        pthread_mutex_lock(&ring->recorder->lock);
        uint64_t part = ring->recorder->budget.pool_bytes / BLIND_RING_PART / WLY_BLOCK_BYTES;
        pthread_mutex_unlock(&ring->recorder->lock);
        most = part < most ? part : most;
    }
    return most > ring->ready_blocks ? most - ring->ready_blocks : 0;
}

static bool enlarge(struct wly_ring *ring, enum wly_need need, uint64_t blocks)
{
    uint64_t left = blocks_left(ring);
    uint64_t ready_bytes = ring->ready_blocks * WLY_BLOCK_BYTES;
    if (!left) {
        return false;
    }
    uint64_t bytes =
        wly_budget_claim(ring->recorder, need, (blocks < left ? blocks : left) * WLY_BLOCK_BYTES,
                         need == WLY_NEED_GROWTH ? ready_bytes : 0);
    if (!bytes || !map_more(ring, head_bytes_of(ring->table_blocks) + ready_bytes + bytes)) {
        wly_budget_give_up(ring->recorder, bytes);
        return false;
    }
    if (wly_budget_commit(ring->recorder, (char *)ring->blocks + ready_bytes, bytes) < 0) {
        return false;
    }
    ring->ready_blocks += bytes / WLY_BLOCK_BYTES;
    return true;
}

bool wly_pool_grow(struct wly_ring *ring)
{
    uint64_t blocks = ring->ready_blocks / 8;
    blocks = blocks < MIN_STEP_BLOCKS ? MIN_STEP_BLOCKS : blocks;
    bool has_grown =
        enlarge(ring, WLY_NEED_GROWTH, blocks > MAX_STEP_BLOCKS ? MAX_STEP_BLOCKS : blocks);
    ring->header->usable_blocks = has_grown ? 0 : ring->ready_blocks;
    if (!has_grown) {
        tell_if_cut(ring, ring->tenant.role);
    }
    return has_grown;
}

static const char *remedy_for(int error)
{
    switch (error) {
    case EMFILE:
        return "raise the program's limit (ulimit -n)";
    case EACCES:
    case ENOENT:
        return "have it call whylate_thread_begin() before the program changes its user or root";
    default:
        return "enlarge it (docker run --shm-size), or run `whylate clean`";
    }
}

struct wly_ring *wly_pool_take(struct whylate_recorder *recorder,
                               const struct whylate_stream_options *options, bool may_grow)
{
    if (recorder->is_shut_out) {
        errno = EACCES;
        return NULL;
    }
    struct wly_ring *ring = find_idle(recorder, options, IDLE_RINGS_KEPT_FOR_THEIR_ROLE);
    ring = ring ? ring : add_ring(recorder, options->ring_bytes, may_grow);
    int error = errno;
    ring = ring ? ring : find_idle(recorder, options, 0);
    if (!ring) {
        wly_report(WLY_TROUBLE_RING, "%s: no ring for '%s': %s. Its stamps count as lost; %s",
                   wly_shared_root(), options->role, wly_error_text(error), remedy_for(error));
        errno = error;
        return NULL;
    }
    if (!may_grow) {
        /* One that was made to grow gets its share now, once. */
        if (ring->ready_blocks < ring->max_blocks && !ring->has_its_share) {
            enlarge(ring, need_of(ring->asked_bytes), ring->max_blocks);
            ring->has_its_share = true;
        }
        tell_if_cut(ring, options->role);
    }
    ring->grow_from_ns = may_grow ? 0 : UINT64_MAX;
    ring->header->usable_blocks = may_grow ? 0 : ring->ready_blocks;
    return ring;
}

void wly_pool_return(struct wly_ring *ring)
{
    struct whylate_recorder *recorder = ring->recorder;
    pthread_mutex_lock(&recorder->lock);
    ring->is_in_use = false;
    ring->next_idle = recorder->idle_rings;
    recorder->idle_rings = ring;
    pthread_mutex_unlock(&recorder->lock);
}

void wly_ring_unmap(struct wly_ring *ring)
{
    if (ring->header) {
        munmap(ring->header, ring->mapped_bytes);
    }
    if (!ring->is_in_batch) {
        munmap(ring, sizeof(struct lone_ring));
    }
}

void wly_pool_forget_parent(struct whylate_recorder *recorder)
{
    for (struct wly_ring *ring = recorder->rings, *next; ring; ring = next) {
        next = ring->next;
        if (ring->is_moving) {
            continue;
        }
        if (ring->is_in_use && !ring->tenant.tid) {
            munmap(ring->header, ring->mapped_bytes);
            ring->header = NULL;
            ring->stream.writer.limit_words = 0;
        } else {
            wly_ring_unmap(ring);
        }
    }
    for (struct wly_ring *ring = recorder->spare_rings, *next; ring; ring = next) {
        next = ring->next;
        wly_ring_unmap(ring);
    }
    recorder->rings = recorder->idle_rings = recorder->spare_rings = NULL;
    recorder->spare_count = recorder->ordered_rings = recorder->fetched_rings = 0;
    recorder->is_ordering = false;
    recorder->batch = NULL;
}

void wly_pool_give_back_memory(struct whylate_recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    for (struct wly_ring *ring = recorder->rings; ring; ring = ring->next) {
        /* A mapping that is replaced in one call is never absent. */
        (void)mmap(ring->header, ring->mapped_bytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    }
    pthread_mutex_unlock(&recorder->lock);
}
