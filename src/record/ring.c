#include "record/ring.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "record/host.h"

#define STALE_HEARTBEAT_NS (5 * WLY_NS_PER_SECOND)
#define YIELDS_BEFORE_SLEEPING 16
#define SHORTEST_SLEEP_NS 50000
#define LONGEST_SLEEP_NS WLY_NS_PER_MS
#define SLEEP_PER_BLOCK_NS 1000 /* a collector takes longer than this to drain one */
#define LOCK_CHECK_NS (10 * WLY_NS_PER_MS)
#define GROWTH_RETRY_NS WLY_NS_PER_SECOND

uint64_t wly_ring_next_ordinal(const struct whylate_writer *writer)
{
    const struct wly_ring *ring = writer->ring;
    return ring->stored + writer->fill / WHYLATE_FILL_ONE_RECORD + ring->dropped;
}

static uint32_t words_left(const struct whylate_writer *writer)
{
    return writer->block ? WLY_BLOCK_WORDS - (uint32_t)writer->fill : 0;
}

static void put_marker(struct whylate_writer *writer)
{
    struct wly_ring *ring = writer->ring;
    struct wly_marker marker = {WLY_HEADER(WLY_EVENT_MARKER, WLY_MARKER_WORDS),
                                wly_ring_next_ordinal(writer), ring->dropped, ring->tenant, 0};
    marker.check = wly_marker_check(&marker);
    memcpy(writer->block + (uint32_t)writer->fill, &marker, sizeof marker);
    wly_ring_commit(writer, WLY_MARKER_WORDS, 0);
    ring->needs_marker = false;
    writer->limit_words = WLY_BLOCK_WORDS;
}

/* A new place if there is one, and otherwise that of the oldest block. */
static uint64_t take_place(struct wly_ring *ring)
{
    uint64_t number = ring->blocks_started;
    if (!ring->table) {
        return number % ring->block_count;
    }
    uint64_t place =
        ring->block_count < ring->ready_blocks
            ? ring->block_count++
            : ring->table[(number - ring->block_count) % ring->max_blocks] % ring->block_count;
    __atomic_store_n(&ring->table[number % ring->max_blocks], (uint32_t)place, __ATOMIC_RELAXED);
    return place;
}

static void start_block(struct whylate_writer *writer)
{
    struct wly_ring *ring = writer->ring;
    uint64_t *block = ring->blocks + take_place(ring) * WLY_BLOCK_WORDS;
    __atomic_store_n(&block[1], 0, __ATOMIC_RELAXED);
    /* A reader that sees any later store to this block must also see that its sequence changed. */
    __atomic_thread_fence(__ATOMIC_RELEASE);
    ring->stored += writer->fill / WHYLATE_FILL_ONE_RECORD;
    writer->block = block;
    writer->fill = WLY_BLOCK_HEAD_WORDS;
    put_marker(writer);
    ring->blocks_started++;
    __atomic_store_n(&block[1], ring->blocks_started, __ATOMIC_RELEASE);
    if (ring->table) {
        __atomic_store_n(&ring->header->oldest_block, ring->blocks_started - ring->block_count,
                         __ATOMIC_RELAXED);
    }
    __atomic_store_n(&ring->header->blocks_started, ring->blocks_started, __ATOMIC_RELEASE);
}

static bool has_free_block(const struct wly_ring *ring)
{
    return ring->block_count < ring->ready_blocks ||
           ring->blocks_started - __atomic_load_n(&ring->header->blocks_read, __ATOMIC_ACQUIRE) <
               ring->block_count;
}

void wly_ring_note_pause(struct wly_ring *ring, uint64_t since_ns, uint64_t until_ns)
{
    struct wly_ring_header *header = ring->header;
    if (ring->tenant.tid) {
        uint64_t count = header->pause_count;
        header->pauses[count % WLY_KEPT_PAUSES] =
            (struct wly_pause){since_ns, until_ns, ring->tenant.tid};
        __atomic_store_n(&header->pause_count, count + 1, __ATOMIC_RELEASE);
    }
}

/* Only when the alternative is to lose records, so a thread whose collector keeps up never pays. */
static bool grow(struct whylate_writer *writer)
{
    struct wly_ring *ring = writer->ring;
    if (ring->ready_blocks == ring->max_blocks || ring->grow_from_ns == UINT64_MAX) {
        return false;
    }
    uint64_t start_ns = wly_now_ns();
    if (start_ns < ring->grow_from_ns) {
        return false;
    }
    struct wly_guard guard;
    wly_guard_begin(&guard);
    ptrdiff_t block_at = writer->block - ring->blocks;
    bool has_grown = wly_pool_grow(ring);
    writer->block = ring->blocks + block_at;
    ring->grow_from_ns = has_grown ? 0 : start_ns + GROWTH_RETRY_NS;
    wly_ring_note_pause(ring, start_ns, wly_now_ns());
    wly_guard_end(&guard);
    return has_grown;
}

/* The heartbeat is for a collector that is stopped or stuck. */
bool wly_collector_is_beating(const struct wly_area *area)
{
    uint64_t beat_ns = __atomic_load_n(&area->heartbeat_ns, __ATOMIC_RELAXED);
    return beat_ns &&
           (beat_ns == WLY_HEARTBEAT_FOREVER || wly_now_ns() < beat_ns + STALE_HEARTBEAT_NS);
}

/* The lock is for one that was killed, and tells sooner. */
static void check_collector_lock(const struct whylate_recorder *recorder)
{
    int capture = wly_open_directory(recorder->capture_path, false);
    if (capture >= 0) {
        if (!wly_capture_has_collector(capture)) {
            __atomic_store_n(&recorder->area->heartbeat_ns, 0, __ATOMIC_RELAXED);
        }
        close(capture);
    }
}

static bool wait_for_block(struct wly_ring *ring)
{
    if (ring->when_full != WHYLATE_FULL_WAIT || !wly_collector_is_beating(ring->recorder->area)) {
        return false;
    }
    struct wly_guard guard;
    wly_guard_begin(&guard);
    uint64_t start_ns = wly_now_ns();
    uint64_t checked_ns = start_ns;
    /* A large ring keeps its collector busy for long. Going on as soon as one block is free would
     * cost the writer a wait for each block, so it sleeps while a good part of the ring drains. */
    uint64_t sleep_ns = ring->block_count * SLEEP_PER_BLOCK_NS;
    unsigned yields = sleep_ns < SHORTEST_SLEEP_NS ? YIELDS_BEFORE_SLEEPING : 0;
    sleep_ns = sleep_ns < SHORTEST_SLEEP_NS ? SHORTEST_SLEEP_NS : sleep_ns;
    sleep_ns = sleep_ns > LONGEST_SLEEP_NS ? LONGEST_SLEEP_NS : sleep_ns;
    while (!has_free_block(ring) && wly_collector_is_beating(ring->recorder->area)) {
        if (yields > 0) {
            yields--;
            sched_yield();
        } else if (wly_now_ns() - checked_ns < LOCK_CHECK_NS) {
            wly_sleep_ns(sleep_ns);
        } else {
            checked_ns = wly_now_ns();
            check_collector_lock(ring->recorder);
            /* A long wait must not keep Ctrl-C out. */
            wly_guard_end(&guard);
            wly_guard_begin(&guard);
        }
    }
    ring->counts.waits++;
    uint64_t end_ns = wly_now_ns();
    ring->counts.waited_ns += end_ns - start_ns;
    wly_ring_note_pause(ring, start_ns, end_ns);
    wly_guard_end(&guard);
    return has_free_block(ring);
}

static bool make_room(struct whylate_writer *writer, uint32_t words, bool may_wait)
{
    struct wly_ring *ring = writer->ring;
    if (words + (ring->needs_marker ? WLY_MARKER_WORDS : 0) <= words_left(writer)) {
        if (ring->needs_marker) {
            put_marker(writer);
        }
        return true;
    }
    if (!has_free_block(ring) && !grow(writer) && ring->when_full != WHYLATE_FULL_OVERWRITE &&
        !(may_wait && wait_for_block(ring))) {
        return false;
    }
    start_block(writer);
    return true;
}

void wly_ring_prepare(struct whylate_writer *writer)
{
    make_room(writer, 0, false);
}

void wly_ring_count_dropped(struct whylate_writer *writer, uint64_t records, uint32_t words)
{
    struct wly_ring *ring = writer->ring;
    ring->dropped += records;
    if (words) {
        const uint32_t usable_words = WLY_BLOCK_WORDS - WLY_BLOCK_HEAD_WORDS - WLY_MARKER_WORDS;
        ring->dropped_words += WLY_BLOCK_WORDS / (usable_words / words) + 1;
    }
    ring->counts.dropped += records;
    __atomic_store_n(&ring->header->dropped, ring->dropped, __ATOMIC_RELAXED);
    __atomic_store_n(&ring->header->dropped_words, ring->dropped_words, __ATOMIC_RELAXED);
    /* The next record must follow a marker, or it would take the dropped one's ordinal. */
    ring->needs_marker = true;
    writer->limit_words = 0;
}

uint64_t *wly_ring_reserve(struct whylate_writer *writer, uint32_t words)
{
    if (!make_room(writer, words, true)) {
        wly_ring_count_dropped(writer, 1, words);
        return NULL;
    }
    return writer->block + (uint32_t)writer->fill;
}

void wly_ring_calibrate_if_due(struct whylate_writer *writer, uint64_t ticks)
{
    struct wly_ring *ring = writer->ring;
    uint64_t period_ticks = ring->recorder->calibration_ticks;
    if (ticks - ring->calibrated_ticks < period_ticks) {
        return;
    }
    ring->calibrated_ticks = ticks;
    uint64_t beat_ticks = __atomic_load_n(&ring->recorder->area->heartbeat_ticks, __ATOMIC_RELAXED);
    if (beat_ticks && (int64_t)(ticks - beat_ticks) < (int64_t)(4 * period_ticks)) {
        /* The collector calibrates. Whether it still does is looked at when a block fills. */
        writer->calibrate_at_ticks = UINT64_MAX;
        return;
    }
    writer->calibrate_at_ticks = ticks + period_ticks;
    if (make_room(writer, WLY_CALIBRATION_WORDS, false)) {
        struct wly_clock_pair pair = wly_clock_pair_now();
        uint64_t entry[] = {WLY_HEADER(WLY_EVENT_CALIBRATION, WLY_CALIBRATION_WORDS), pair.ticks,
                            pair.ns};
        memcpy(writer->block + (uint32_t)writer->fill, entry, sizeof entry);
        wly_ring_commit(writer, WLY_CALIBRATION_WORDS, 0);
    }
}

static void publish_tenant(struct wly_ring *ring)
{
    struct wly_tenant *kept = &ring->header->tenants[ring->tenant.number % WLY_KEPT_TENANTS];
    struct wly_tenant unnumbered = ring->tenant;
    unnumbered.number = 0;
    __atomic_store_n(&kept->number, 0, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    *kept = unnumbered;
    __atomic_store_n(&kept->number, ring->tenant.number, __ATOMIC_RELEASE);
    __atomic_store_n(&ring->header->tenant_count, ring->tenant.number, __ATOMIC_RELEASE);
}

void wly_ring_move_in(struct wly_ring *ring, struct whylate_writer *writer,
                      const struct whylate_stream_options *options, uint32_t tid, uint32_t clock)
{
    writer->fill = ring->stream.writer.fill;
    writer->block = ring->stream.writer.block;
    writer->ring = ring;
    if (writer != &ring->stream.writer) {
        ring->stream.writer.block = NULL;
    }
    writer->limit_words = 0;
    writer->calibrate_at_ticks = ring->calibrated_ticks = 0;
    ring->needs_marker = true;
    ring->when_full = options->when_full;
    ring->counts =
        (struct whylate_stream_counts){.ring_bytes = ring->ready_blocks * WLY_BLOCK_BYTES};
    ring->tenant = (struct wly_tenant){
        .number = ring->tenant.number + 1,
        .tid = tid,
        .clock = clock,
        .first_ordinal = wly_ring_next_ordinal(writer),
        .begin_ns = wly_now_ns(),
    };
    memcpy(ring->tenant.role, options->role, strnlen(options->role, WHYLATE_MAX_ROLE_BYTES));
    __atomic_store_n(&ring->header->watermark_ns, clock ? 0 : UINT64_MAX, __ATOMIC_RELEASE);
    publish_tenant(ring);
}

void wly_ring_move_out(struct whylate_writer *writer)
{
    struct wly_ring *ring = writer->ring;
    ring->stream.writer.fill = writer->fill;
    ring->stream.writer.block = writer->block;
    writer->limit_words = 0;
    writer->ring = NULL;
    __atomic_store_n(&ring->header->watermark_ns, UINT64_MAX, __ATOMIC_RELEASE);
}
