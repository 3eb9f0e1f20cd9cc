/* What a recording process shares with whoever drains it. These layouts are host-only: they live in
 * shared memory and are never stored. ring.pml is a model of the protocol.
 *
 * A recorder has one directory in shared memory, with an area (its definitions) and its rings.
 * A ring is a header and a circle of blocks. A block is
 *
 *     word 0   fill: records << 32 | words in use
 *     word 1   sequence: the block's number in the ring's life, plus 1; 0 while it is being reset
 *     then     a marker, and records; none crosses a block's end
 *
 * The writer starts block b by setting its sequence to 0, a release fence, resetting it, setting
 * the sequence to b + 1, and publishing `blocks_started`. A reader copies a block that it knows to
 * be started, and keeps the copy only if, after an acquire fence, the sequence is still b + 1. So
 * any number of readers can look on, and none can hold up a writer that overwrites.
 *
 * Block b lies in place b modulo the ring's size. A ring that can grow has a table of places
 * instead, between its header and its blocks, since new places join the circle wherever the writer
 * is. The sequence vouches for the table too: a stale entry leads to a block with another one.
 *
 *     block   0 1 2 3 4 5 | 6 7 | 8 9 10 11 12      two places are added after block 5
 *     place   0 1 2 3 0 1 | 4 5 | 2 3  0  1  4
 *
 * Loss is not counted where it happens. Every marker gives the ordinal of the next record, so
 * whatever went missing, and however, shows as a gap in the ordinals.
 */
#ifndef WLY_FORMAT_RING_H
#define WLY_FORMAT_RING_H

#include <stdalign.h>

#include <whylate/stream.h>

#include "format/chunk.h"
#include "format/clock.h"

/* "WLYAREA2". The digit is the layouts' version; they have only grown, into what was zero. */
#define WLY_AREA_MAGIC UINT64_C(0x3241455241594C57)
#define WLY_OLDEST_AREA_MAGIC UINT64_C(0x3141455241594C57)
#define WLY_AREA_FILE "area"

#define WLY_MAX_RINGS 16384U
#define WLY_DEFINITION_BYTES (1U << 20)
#define WLY_PATH_BYTES 4096

#define WLY_BLOCK_BYTES 8192U
#define WLY_BLOCK_WORDS (WLY_BLOCK_BYTES / 8)
#define WLY_BLOCK_HEAD_WORDS 2U
#define WLY_MIN_BLOCKS 4U
#define WLY_RING_HEADER_BYTES 8192U
#define WLY_KEPT_TENANTS 48U
#define WLY_KEPT_PAUSES 64U

/* Making even the smallest ring takes over 100 µs, so this many are made before they are needed. */
#define WLY_SPARE_RINGS 32U
#define WLY_MAX_ORDERED_BLOCKS (1U << 17)

/* A record's header: the event's number, then its length in words, then flags. */
#define WLY_HEADER_EVENT(header) ((uint32_t)((header)&0xFFFFU))
#define WLY_HEADER_WORDS(header) ((uint32_t)((header) >> WHYLATE_HEADER_WORDS_SHIFT & 0xFFFFU))
#define WLY_HEADER(event, words) \
    ((uint64_t)(event) | (uint64_t)(words) << WHYLATE_HEADER_WORDS_SHIFT)
#define WLY_HEADER_DEFERRED (UINT64_C(1) << 33) /* stamped in a signal handler, stored later */

/* Entries of the ring's own, which have no ordinal. */
#define WLY_EVENT_MARKER 0xFFFFU
#define WLY_EVENT_CALIBRATION 0xFFFEU /* header, ticks, monotonic ns */
#define WLY_CALIBRATION_WORDS 3U

/* A heartbeat that never goes stale, for a collector inside the recording process. */
#define WLY_HEARTBEAT_FOREVER UINT64_MAX

/* One of the streams that use a ring in turn. */
struct wly_tenant {
    uint32_t number; /* from 1 in each ring */
    uint32_t tid;    /* 0 for an explicit stream */
    uint32_t clock;  /* its exact clock's definition, plus 1; 0 for the host's clock */
    uint32_t unused;
    uint64_t first_ordinal; /* ordinals run on across a ring's tenants */
    uint64_t begin_ns;
    char role[WHYLATE_MAX_ROLE_BYTES + 1];
};

struct wly_marker {
    uint64_t header;
    uint64_t ordinal;
    uint64_t dropped; /* the ring's count so far, which `ordinal` includes */
    struct wly_tenant tenant;
    uint64_t check; /* a stray store here would otherwise misnumber every later record */
};
#define WLY_MARKER_WORDS ((uint32_t)(sizeof(struct wly_marker) / 8))

static inline uint64_t wly_marker_check(const struct wly_marker *marker)
{
    uint64_t check = 0;
    for (size_t at = 0; at < offsetof(struct wly_marker, check); at += sizeof check) {
        uint64_t word;
        __builtin_memcpy(&word, (const char *)marker + at, sizeof word);
        check = (check << 7 | check >> 57) + word;
    }
    return check;
}

/* Time that a thread spent in the recorder: preparing its ring, enlarging it, or waiting for room.
 */
struct wly_pause {
    uint64_t since_ns, until_ns;
    uint64_t tid;
};

struct wly_ring_header {
    /* The writer's. */
    alignas(64) uint64_t blocks_started;
    uint64_t dropped;
    uint64_t dropped_words; /* with their share of the blocks' heads and unused ends */
    uint64_t deferred;      /* records from signal handlers that are not in a block yet */
    uint64_t watermark_ns;  /* of an open stream on an exact clock; otherwise UINT64_MAX */
    uint64_t tenant_count;
    uint64_t oldest_block; /* of a ring with a table; stored before `blocks_started` */
    uint64_t pause_count;
    /* The collector's. */
    alignas(64) uint64_t blocks_read;
    /* The latest tenants, by number modulo the count, so that their loss can be told apart even
     * when all their markers are overwritten. An entry's number is 0 while it changes. */
    alignas(64) struct wly_tenant tenants[WLY_KEPT_TENANTS];
    uint64_t table_blocks;                    /* the room that the table takes; 0 without one */
    uint64_t usable_blocks;                   /* 0 while the ring may still reach its file's size */
    struct wly_pause pauses[WLY_KEPT_PAUSES]; /* by number modulo the count */
    /* Its number plus 1, if it is a spare whose process may no longer rename its file. */
    uint64_t published_as;
};
_Static_assert(sizeof(struct wly_ring_header) <= WLY_RING_HEADER_BYTES, "the header must fit");

/* A table has a uint32_t for each block. */
static inline uint64_t wly_table_blocks(uint64_t block_count)
{
    return (block_count * sizeof(uint32_t) + WLY_BLOCK_BYTES - 1) / WLY_BLOCK_BYTES;
}

/* What a recorder takes of shared memory; see record/budget.h. */
struct wly_usage {
    uint64_t claimed_bytes, committed_bytes;
    uint64_t rings;
};

/* A definition in the area: this, then its encoded bytes, padded to a multiple of 8. */
struct wly_area_definition {
    uint64_t hash;
    uint64_t bytes;
};

/* A recorder that is made in fork() stands by until its process needs it. Others may dismiss it
 * before that, and the process then makes another. Both change this by compare-and-swap. */
enum wly_standby {
    WLY_NO_STANDBY,
    WLY_STANDING_BY,
    WLY_DISMISSED
};

struct wly_area {
    uint64_t magic;
    uint64_t number;                        /* of this recorder in its capture */
    uint64_t capture_device, capture_inode; /* tell the capture from a copy of it */
    uint64_t pid_namespace;
    struct wly_process process;
    struct wly_clock_pair start;
    char capture_path[WLY_PATH_BYTES];

    /* The recorder's. */
    alignas(64) uint32_t ring_count;
    uint32_t is_private; /* from whylate_recorder_open() */
    uint32_t is_closed;
    uint32_t definition_count, definition_bytes; /* reserved so far; either may pass its limit */
    uint32_t sparse_definition_bytes; /* so many at their end have no pages until they are needed */
    struct wly_usage usage;
    int64_t time_namespace_offset_ns;
    uint64_t first_ring_realtime_ns;
    alignas(64) uint64_t unrecorded;             /* stamps of threads that got no ring */
    uint32_t ordered_rings, ordered_ring_blocks; /* see collect/spares.h */
    uint32_t standby;                            /* a wly_standby */

    /* The collector's. The heartbeat is 0 without one. */
    alignas(64) uint64_t heartbeat_ns;
    uint64_t heartbeat_ticks;
    struct wly_progress stored; /* how far the process's file is complete */
    uint32_t is_stand_in;       /* the collector made it, for a process that has not joined */
    uint32_t delivered_rings;

    /* Room for the rules that switch events and choose ids. */
    alignas(64) uint8_t selection[16383];

    uint8_t undefined_gate; /* as gates[WHYLATE_UNDEFINED_SITE] */
    alignas(64) uint8_t gates[WLY_MAX_DEFINITIONS];
    uint32_t offsets[WLY_MAX_DEFINITIONS];     /* plus 1; 0 until the definition is whole */
    uint16_t by_hash[2 * WLY_MAX_DEFINITIONS]; /* numbers plus 1 */
    alignas(8) uint8_t definitions[WLY_DEFINITION_BYTES];
};

_Static_assert(offsetof(struct wly_area, undefined_gate) + 1 == offsetof(struct wly_area, gates),
               "it must come just before them");

/* The encoded definition `number`, or NULL if it is not whole yet or does not lie in the area. */
static inline const uint8_t *wly_area_definition(const struct wly_area *area, uint32_t number,
                                                 struct wly_area_definition *head)
{
    uint32_t offset = __atomic_load_n(&area->offsets[number], __ATOMIC_ACQUIRE) - 1;
    if (offset > WLY_DEFINITION_BYTES - sizeof *head) {
        return NULL;
    }
    __builtin_memcpy(head, &area->definitions[offset], sizeof *head);
    offset += sizeof *head;
    return head->bytes <= WLY_DEFINITION_BYTES - offset ? &area->definitions[offset] : NULL;
}

#endif
