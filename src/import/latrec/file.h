/* One .latrec file: a 4096-byte header, then a power of two of 32-byte slots.
 *
 * Record i goes to slot i mod `entries`. The header counts records only when the writer flushes, so
 * wrap and loss must be worked out from the header and the slots together.
 */
#ifndef WLY_IMPORT_LATREC_FILE_H
#define WLY_IMPORT_LATREC_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <whylate/error.h>

#define WLY_LATREC_MAGIC 0x31524C41U
#define WLY_LATREC_HEADER_BYTES 4096U
#define WLY_LATREC_SUFFIX ".latrec"

struct wly_latrec_header {
    uint32_t magic, version;
    uint64_t entries, rec_count;
    uint64_t t0_mono_ns, t0_real_ns; /* at open */
    char name[64];
    uint32_t rec_size, clock_ns_per_call; /* from here on, since version 2 */
    uint64_t t1_mono_ns, t1_real_ns;      /* at the last flush */
};

struct wly_latrec_slot {
    uint64_t packed;  /* stage << 56 | cpu << 48 | seq */
    uint64_t time_ns; /* 0 in an unused slot */
    uint64_t aux, aux2;
};

#define WLY_LATREC_SEQ_MASK ((UINT64_C(1) << 48) - 1)

struct wly_latrec_gap {
    uint64_t count; /* 0 if unknown */
    uint64_t since_ns, until_ns;
};

struct wly_latrec_file {
    struct wly_latrec_header header;
    const struct wly_latrec_slot *slots;
    uint64_t slot_count; /* fewer than `entries` if the file is cut short */
    uint64_t valid;      /* slots in use */
    void *map;
    size_t map_bytes;
    bool is_copy; /* the map is private memory, not the file */

    /* As latrec's reader has it, which takes a single step back in time for the wrap. */
    uint64_t descents;
    uint64_t reference_first_slot;

    /* As it was. */
    uint64_t first_slot;
    bool wrapped;
    bool loss_unknown;
    bool first_may_be_torn;
    struct wly_latrec_gap gaps[2]; /* overwritten records, and slots cut off the file */
    unsigned gap_count;
    uint64_t lost;
};

int wly_latrec_file_open(struct wly_latrec_file *file, const char *path,
                         struct whylate_error *error);
void wly_latrec_file_close(struct wly_latrec_file *file);

/* Gives the pages of slots before `end_slot` back to the kernel. They can still be read. A pass
 * calls it each time it has gone through this many. */
#define WLY_LATREC_RELEASE_SLOTS (UINT64_C(1) << 17)
void wly_latrec_file_release(const struct wly_latrec_file *file, uint64_t end_slot);

/* `time_ns` on the wall clock, by the header's two pairs of readings. */
uint64_t wly_latrec_wall_ns(const struct wly_latrec_header *header, uint64_t time_ns);

static inline bool wly_latrec_is_cut_short(const struct wly_latrec_file *file)
{
    return file->slot_count < file->header.entries;
}

#endif
