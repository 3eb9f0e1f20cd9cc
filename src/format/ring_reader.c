/* The program may have scribbled on its ring, so every length in it is checked, and on a copy. */
#include "format/ring_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/columns.h"
#include "format/pauses.h"

/* Loss this long after the previous loss is another episode, which a ring need not hold as well. */
#define EPISODE_NS WLY_NS_PER_SECOND

struct wly_ring_reader {
    struct wly_drain *drain;
    struct wly_ring_header *header;
    const uint64_t *blocks;
    const uint32_t *table; /* NULL if blocks lie in order */
    uint64_t block_count;  /* that its file has room for */
    size_t mapped_bytes;

    uint64_t next_block; /* and the next word in it */
    uint32_t next_word;
    uint64_t unwritten_block; /* the first with records that are only in the encoder */
    uint64_t dropped_at_marker;
    uint64_t last_ticks;
    uint64_t pauses_taken;
    bool is_announced; /* a chunk has named the current tenant */
    bool is_adrift;    /* the next record's ordinal is unknown until a marker comes */

    uint64_t dropped_words_seen, episode_lost_blocks, last_loss_ns;

    uint64_t copy[WLY_BLOCK_WORDS + 1]; /* a word more, to read any record's first value */
    struct wly_sighting sightings[WLY_BLOCK_WORDS / WHYLATE_RECORD_HEAD_WORDS];
    struct wly_encoder encoder;
};

/* Copies the block's words from `from` on. Returns where they end, or 0 if it was overwritten or
 * makes no sense. */
static uint32_t copy_block(struct wly_ring_reader *ring, uint64_t number, uint32_t from)
{
    uint64_t place = number % ring->block_count;
    if (ring->table) {
        place = __atomic_load_n(&ring->table[place], __ATOMIC_RELAXED) % ring->block_count;
    }
    const uint64_t *block = ring->blocks + place * WLY_BLOCK_WORDS;
    uint32_t end = (uint32_t)__atomic_load_n(&block[0], __ATOMIC_ACQUIRE);
    bool is_sane = end >= from && end <= WLY_BLOCK_WORDS;
    if (is_sane) {
        memcpy(&ring->copy[from], &block[from], (end - from) * sizeof *block);
    }
    /* The copy's loads must come before the load that vouches for them. */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (__atomic_load_n(&block[1], __ATOMIC_RELAXED) != number + 1) {
        return 0;
    }
    return is_sane ? end : 0;
}

static bool entry_fits(uint64_t header, uint32_t words_left)
{
    uint32_t words = WLY_HEADER_WORDS(header);
    return words >= WHYLATE_RECORD_HEAD_WORDS && words <= words_left;
}

static uint64_t oldest_block(const struct wly_ring_reader *ring, uint64_t started)
{
    uint64_t least = started > ring->block_count ? started - ring->block_count : 0;
    uint64_t greatest = started > WLY_MIN_BLOCKS ? started - WLY_MIN_BLOCKS : 0;
    uint64_t oldest =
        ring->table ? __atomic_load_n(&ring->header->oldest_block, __ATOMIC_RELAXED) : least;
    return oldest < least ? least : oldest > greatest ? greatest : oldest;
}

static uint64_t usable_blocks(const struct wly_ring_reader *ring)
{
    uint64_t blocks = __atomic_load_n(&ring->header->usable_blocks, __ATOMIC_RELAXED);
    return blocks && blocks < ring->block_count ? blocks : ring->block_count;
}

/* A program without a collector calibrates its own counter, and leaves the pairs in its rings. */
static void gather_calibrations(struct wly_ring_reader *ring)
{
    uint64_t started = __atomic_load_n(&ring->header->blocks_started, __ATOMIC_ACQUIRE);
    for (uint64_t number = oldest_block(ring, started); number < started; number++) {
        uint32_t end = copy_block(ring, number, WLY_BLOCK_HEAD_WORDS);
        for (uint32_t at = WLY_BLOCK_HEAD_WORDS; at < end && entry_fits(ring->copy[at], end - at);
             at += WLY_HEADER_WORDS(ring->copy[at])) {
            if (WLY_HEADER_EVENT(ring->copy[at]) == WLY_EVENT_CALIBRATION) {
                struct wly_clock_pair pair = {ring->copy[at + 1],
                                              ring->copy[at + 2] + ring->drain->shift_ns};
                wly_clock_map_add_past(ring->drain->clock_map, pair);
            }
        }
    }
}

static int open_shared_file(const struct wly_drain *drain, struct wly_file_name name)
{
    char path[WLY_SHARED_PATH_BYTES + sizeof name];
    snprintf(path, sizeof path, "%s/%s", drain->shared.path, name.text);
    return wly_open_file(AT_FDCWD, path, O_RDWR);
}

static int open_ring_file(const struct wly_drain *drain, uint32_t number)
{
    int file = open_shared_file(drain, wly_ring_name(number));
    for (uint32_t spare = 0; file == -ENOENT && spare < WLY_SPARE_RINGS; spare++) {
        file = open_shared_file(drain, wly_spare_ring_name(spare));
        uint64_t published_as;
        if (file >= 0 &&
            (pread(file, &published_as, sizeof published_as,
                   offsetof(struct wly_ring_header, published_as)) != sizeof published_as ||
             published_as != number + UINT64_C(1))) {
            close(file);
            file = -ENOENT;
        }
    }
    return file;
}

static void *map_ring_file(const struct wly_drain *drain, uint32_t number, size_t *bytes)
{
    int file = open_ring_file(drain, number);
    if (file < 0) {
        errno = -file;
        return NULL;
    }
    struct stat status;
    void *memory = MAP_FAILED;
    errno = EPROTO;
    if (fstat(file, &status) == 0 &&
        status.st_size >= WLY_RING_HEADER_BYTES + WLY_MIN_BLOCKS * WLY_BLOCK_BYTES &&
        status.st_size % WLY_BLOCK_BYTES == 0) {
        *bytes = (size_t)status.st_size;
        memory = mmap(NULL, *bytes, PROT_NONE, MAP_SHARED, file, 0);
    }
    close(file);
    /* In a program that has called mlockall(), a plain mapping would fill the file's holes. */
    if (memory != MAP_FAILED) {
        munlock(memory, *bytes);
        if (mprotect(memory, *bytes, PROT_READ | PROT_WRITE) != 0) {
            munmap(memory, *bytes);
            return NULL;
        }
    }
    return memory == MAP_FAILED ? NULL : memory;
}

struct wly_ring_reader *wly_ring_reader_open(struct wly_drain *drain, uint32_t number)
{
    size_t bytes = 0;
    char *memory = map_ring_file(drain, number, &bytes);
    struct wly_ring_reader *ring = memory ? wly_map_memory(sizeof *ring) : NULL;
    if (!ring) {
        if (memory) {
            munmap(memory, bytes);
        }
        return NULL;
    }
    ring->drain = drain;
    ring->header = (struct wly_ring_header *)memory;
    ring->mapped_bytes = bytes;
    uint64_t all_blocks = (bytes - WLY_RING_HEADER_BYTES) / WLY_BLOCK_BYTES;
    uint64_t table_blocks = ring->header->table_blocks;
    if (table_blocks > all_blocks - WLY_MIN_BLOCKS ||
        table_blocks != wly_table_blocks(all_blocks - table_blocks)) {
        table_blocks = 0;
    }
    ring->table = table_blocks ? (const uint32_t *)(memory + WLY_RING_HEADER_BYTES) : NULL;
    ring->blocks =
        (const uint64_t *)(memory + WLY_RING_HEADER_BYTES + table_blocks * WLY_BLOCK_BYTES);
    ring->block_count = all_blocks - table_blocks;
    ring->next_word = WLY_BLOCK_HEAD_WORDS;
    ring->is_announced = ring->is_adrift = true;
    ring->encoder.head.ring = number;
    wly_encoder_reset(&ring->encoder);
    if (drain->uses_counter) {
        gather_calibrations(ring);
    }
    return ring;
}

void wly_ring_reader_close(struct wly_ring_reader *ring)
{
    munmap(ring->header, ring->mapped_bytes);
    munmap(ring, sizeof *ring);
}

static void free_blocks_before(struct wly_ring_reader *ring, uint64_t number)
{
    if (ring->drain->is_owner) {
        /* Release: the writer may reuse earlier blocks only after they have been copied. */
        __atomic_store_n(&ring->header->blocks_read, number, __ATOMIC_RELEASE);
    }
}

void wly_ring_reader_flush(struct wly_ring_reader *ring)
{
    if (ring->encoder.cursor.count || !ring->is_announced) {
        ring->encoder.head.ring_bytes = usable_blocks(ring) * WLY_BLOCK_BYTES;
        wly_drain_write_definitions(ring->drain);
        wly_encoder_flush(&ring->encoder, &ring->drain->sink);
        ring->is_announced = true;
    }
    ring->unwritten_block = ring->next_block;
    free_blocks_before(ring, ring->next_block);
}

static void change_tenant(struct wly_ring_reader *ring, const struct wly_tenant *tenant)
{
    wly_ring_reader_flush(ring);
    struct wly_records_head *head = &ring->encoder.head;
    head->tenant = tenant->number;
    head->tid = tenant->tid;
    head->clock = tenant->clock;
    head->tenant_first_ordinal = head->first_ordinal = tenant->first_ordinal;
    head->begin_ns = tenant->begin_ns + ring->drain->shift_ns;
    memcpy(ring->encoder.role, tenant->role, WHYLATE_MAX_ROLE_BYTES);
    ring->is_announced = false;
    if (tenant->tid && ring->drain->on_thread) {
        ring->drain->on_thread(ring->drain->on_thread_context, tenant->tid);
    }
}

/* Names the tenants before `number` whose markers were never read, as far as the header has them.
 */
static void recall_tenants(struct wly_ring_reader *ring, uint64_t number)
{
    uint64_t next = (uint64_t)ring->encoder.head.tenant + 1;
    for (next = next + WLY_KEPT_TENANTS < number ? number - WLY_KEPT_TENANTS : next; next < number;
         next++) {
        const struct wly_tenant *kept = &ring->header->tenants[next % WLY_KEPT_TENANTS];
        bool was_there = __atomic_load_n(&kept->number, __ATOMIC_ACQUIRE) == next;
        struct wly_tenant tenant = *kept;
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (was_there && __atomic_load_n(&kept->number, __ATOMIC_RELAXED) == next) {
            change_tenant(ring, &tenant);
        }
    }
}

static void continue_at_ordinal(struct wly_ring_reader *ring, uint64_t ordinal)
{
    if (ordinal != ring->encoder.head.first_ordinal + ring->encoder.cursor.count) {
        if (ring->encoder.cursor.count) {
            wly_ring_reader_flush(ring);
        }
        ring->encoder.head.first_ordinal = ordinal;
        ring->is_announced = false;
    }
}

static bool take_marker(struct wly_ring_reader *ring, const uint64_t *words)
{
    struct wly_marker marker;
    memcpy(&marker, words, sizeof marker);
    if (marker.check != wly_marker_check(&marker)) {
        return false;
    }
    if (marker.tenant.number != ring->encoder.head.tenant) {
        recall_tenants(ring, marker.tenant.number);
        change_tenant(ring, &marker.tenant);
    }
    continue_at_ordinal(ring, marker.ordinal);
    ring->dropped_at_marker = marker.dropped;
    ring->is_adrift = false;
    return true;
}

/* Encodes the records from `at` up to the next entry of another sort, and returns where that is. */
static uint32_t take_records(struct wly_ring_reader *ring, uint32_t at, uint32_t end)
{
    struct wly_clock_map *clock_map = ring->drain->uses_counter ? ring->drain->clock_map : NULL;
    struct wly_encoder_cursor cursor = ring->encoder.cursor;
    uint64_t last_ticks = ring->last_ticks;
    uint64_t shift_ns = ring->encoder.head.clock ? 0 : ring->drain->shift_ns;
    uint32_t tid = ring->encoder.head.tid;
    struct wly_sighting *sighting = ring->sightings;
    while (at < end) {
        const uint64_t *record = &ring->copy[at];
        uint64_t header = record[0];
        uint32_t value_words = WLY_HEADER_WORDS(header) - WHYLATE_RECORD_HEAD_WORDS;
        if (WLY_HEADER_EVENT(header) >= WLY_MAX_DEFINITIONS || !entry_fits(header, end - at) ||
            !wly_encoder_has_room(&cursor, value_words)) {
            break;
        }
        uint64_t time = record[1];
        bool is_given_time = header & WHYLATE_HEADER_GIVEN_TIME;
        if (clock_map && !is_given_time) {
            if (!(header & WLY_HEADER_DEFERRED)) {
                if (time < last_ticks) {
                    ring->drain->end.clock_steps++;
                }
                last_ticks = time;
            }
            time = wly_clock_map_convert(clock_map, time);
        } else {
            time += shift_ns;
        }
        wly_encoder_put_unchecked(&ring->encoder, &cursor, WLY_HEADER_EVENT(header), is_given_time,
                                  time, record[2], record + WHYLATE_RECORD_HEAD_WORDS, value_words);
        *sighting++ = (struct wly_sighting){time, record[2], record[WHYLATE_RECORD_HEAD_WORDS],
                                            WLY_HEADER_EVENT(header), tid};
        at += WHYLATE_RECORD_HEAD_WORDS + value_words;
    }
    if (ring->drain->on_records && tid && !ring->encoder.head.clock && sighting > ring->sightings) {
        ring->drain->on_records(ring->drain->on_thread_context, ring->sightings,
                                (size_t)(sighting - ring->sightings));
    }
    ring->drain->has_had_records = true;
    ring->encoder.cursor = cursor;
    ring->last_ticks = last_ticks;
    return at;
}

static void take_entries(struct wly_ring_reader *ring, uint32_t at, uint32_t end)
{
    while (at < end && entry_fits(ring->copy[at], end - at)) {
        uint32_t event = WLY_HEADER_EVENT(ring->copy[at]);
        uint32_t words = WLY_HEADER_WORDS(ring->copy[at]);
        if (event == WLY_EVENT_MARKER && words == WLY_MARKER_WORDS) {
            if (!take_marker(ring, &ring->copy[at])) {
                break;
            }
            at += words;
        } else if (event == WLY_EVENT_CALIBRATION) {
            at += words;
        } else if (event >= WLY_MAX_DEFINITIONS || ring->is_adrift) {
            break;
        } else if (wly_encoder_has_room(&ring->encoder.cursor, words - WHYLATE_RECORD_HEAD_WORDS)) {
            at = take_records(ring, at, end);
        } else {
            wly_ring_reader_flush(ring);
        }
    }
    ring->drain->end.bad_blocks += at < end;
    ring->is_adrift |= at < end;
}

/* A ring would have sufficed if it had held its present size and all that this episode lost. */
static void note_loss(struct wly_ring_reader *ring, uint64_t blocks)
{
    uint64_t now_ns = wly_now_ns();
    if (now_ns - ring->last_loss_ns > EPISODE_NS) {
        ring->episode_lost_blocks = 0;
    }
    ring->last_loss_ns = now_ns;
    ring->episode_lost_blocks += blocks;
    uint64_t needed_bytes = (usable_blocks(ring) + ring->episode_lost_blocks + 1) * WLY_BLOCK_BYTES;
    if (needed_bytes > ring->encoder.head.sufficient_ring_bytes) {
        ring->encoder.head.sufficient_ring_bytes = needed_bytes;
    }
}

/* A ring that is still small reuses a block within milliseconds. Were its records only in the
 * encoder then, they would die with a killed collector. So its blocks are freed once they are
 * written, and written before they are a quarter of it. */
static void go_to_block(struct wly_ring_reader *ring, uint64_t number)
{
    ring->next_block = number;
    ring->next_word = WLY_BLOCK_HEAD_WORDS;
    uint64_t started = __atomic_load_n(&ring->header->blocks_started, __ATOMIC_RELAXED);
    if (!ring->table || !ring->drain->is_owner) {
        free_blocks_before(ring, number);
    } else if (number - ring->unwritten_block >= (started - oldest_block(ring, started)) / 4) {
        wly_ring_reader_flush(ring);
    }
}

static void skip_to_block(struct wly_ring_reader *ring, uint64_t number)
{
    if (number > ring->next_block) {
        note_loss(ring, number - ring->next_block);
        go_to_block(ring, number);
    }
}

/* The next block could not be copied, although `started` said that it was there. */
static void pass_lost_block(struct wly_ring_reader *ring, uint64_t started)
{
    /* Acquire: having seen the sequence change, see the count from at most one block before. */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    uint64_t started_now = __atomic_load_n(&ring->header->blocks_started, __ATOMIC_ACQUIRE);
    uint64_t oldest = oldest_block(ring, started_now);
    if (ring->next_block > oldest + 1) {
        /* The writer is nowhere near it, so no larger ring would have helped. */
        ring->drain->end.bad_blocks++;
        go_to_block(ring, ring->next_block + 1);
        return;
    }
    /* Step well clear of a running writer, or every block would go this way. */
    uint64_t clear = started_now == started ? 0 : oldest + (started_now - oldest) / 4;
    skip_to_block(ring, clear > ring->next_block ? clear : ring->next_block + 1);
}

uint64_t wly_ring_reader_poll(struct wly_ring_reader *ring)
{
    wly_pauses_take(ring->drain, ring->header, &ring->pauses_taken);
    uint64_t dropped_words = __atomic_load_n(&ring->header->dropped_words, __ATOMIC_RELAXED);
    if (dropped_words != ring->dropped_words_seen) {
        note_loss(ring, (dropped_words - ring->dropped_words_seen) / WLY_BLOCK_WORDS + 1);
        ring->dropped_words_seen = dropped_words;
    }
    uint64_t started = __atomic_load_n(&ring->header->blocks_started, __ATOMIC_ACQUIRE);
    if (started < ring->next_block) {
        /* The count is garbage, or was. Readers pass over what is stored twice. */
        ring->drain->end.bad_blocks++;
        go_to_block(ring, oldest_block(ring, started));
    }
    skip_to_block(ring, oldest_block(ring, started));
    uint64_t first_block = ring->next_block;
    while (ring->next_block < started) {
        uint32_t end = copy_block(ring, ring->next_block, ring->next_word);
        if (!end) {
            pass_lost_block(ring, started);
            continue;
        }
        take_entries(ring, ring->next_word, end);
        if (ring->next_block + 1 == started) {
            ring->next_word = end; /* the writer may add to this one */
            break;
        }
        go_to_block(ring, ring->next_block + 1);
    }
    return ring->next_block - first_block;
}

void wly_ring_reader_finish(struct wly_ring_reader *ring)
{
    /* A writer that is still running may have overtaken the last poll. */
    for (int attempt = 0; attempt < 8 && ring->next_word == WLY_BLOCK_HEAD_WORDS; attempt++) {
        wly_ring_reader_poll(ring);
    }
    const struct wly_ring_header *header = ring->header;
    uint64_t unmarked = __atomic_load_n(&header->dropped, __ATOMIC_RELAXED) -
                        ring->dropped_at_marker +
                        __atomic_load_n(&header->deferred, __ATOMIC_RELAXED);
    uint64_t last_ordinal =
        ring->encoder.head.first_ordinal + ring->encoder.cursor.count + unmarked;
    recall_tenants(ring, (uint32_t)__atomic_load_n(&header->tenant_count, __ATOMIC_ACQUIRE) +
                             UINT64_C(1));
    if (!ring->encoder.head.tenant) {
        return;
    }
    if (last_ordinal > ring->encoder.head.first_ordinal) {
        continue_at_ordinal(ring, last_ordinal);
    }
    /* An empty chunk ends the ring, so that damage to its last records shows as a gap too. */
    wly_ring_reader_flush(ring);
    ring->is_announced = false;
    wly_ring_reader_flush(ring);
}

uint64_t wly_ring_reader_watermark(const struct wly_ring_reader *ring)
{
    return __atomic_load_n(&ring->header->watermark_ns, __ATOMIC_ACQUIRE);
}

bool wly_ring_reader_has_host_time(const struct wly_ring_reader *ring)
{
    return ring->encoder.head.tenant && !ring->encoder.head.clock;
}
