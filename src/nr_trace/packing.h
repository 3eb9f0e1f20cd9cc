/* What one UE did in one data slot, and the two ways of recording it: as the rows that it makes in
 * the tables, or packed into one record. Packing loses nothing. */
#ifndef WHYLATE_NR_PACKING_H
#define WHYLATE_NR_PACKING_H

#include "nr_trace/story.h"

#include <string.h>

/* It was silent if it had no RBGs, and then the members from `process` on are 0. */
struct nr_sighting {
    int robot, direction, cell, access;
    int64_t queue_bytes;
    float sinr_db, wideband_db;
    int process, transmission, mcs, rbgs, prbs;
    int64_t lo, bytes, bits;
    bool is_new, is_decoded;
};

enum {
    NR_PACKED_WORDS = 5
};

/* A capture stores the difference from the record before, so what changes most lies lowest. */
/* clang-format off */
#define NR_SHAPE_BITS(X) \
    X(mcs, 0, 5) X(is_new, 5, 1) X(is_decoded, 6, 1) X(rbgs, 7, 7) X(prbs, 14, 9) X(robot, 23, 12) \
    X(transmission, 35, 7) X(process, 42, 5) X(direction, 47, 1) X(cell, 48, 3)
/* clang-format on */
#define NR_ACCESS_SHIFT 51
#define NR_SPARE_SHIFT 16 /* a block has fewer than 2^16 bytes */

static inline void nr_pack(const struct nr_sighting *seen, uint64_t words[NR_PACKED_WORDS])
{
    uint32_t sinr_bits[2];
    memcpy(&sinr_bits[0], &seen->sinr_db, sizeof(float));
    memcpy(&sinr_bits[1], &seen->wideband_db, sizeof(float));
#define NR_PUT_BITS(member, shift, width) | (uint64_t)seen->member << (shift)
    words[0] = (uint64_t)(seen->access + 1) << NR_ACCESS_SHIFT NR_SHAPE_BITS(NR_PUT_BITS);
#undef NR_PUT_BITS
    words[1] = (uint64_t)seen->lo;
    words[2] = (uint64_t)seen->bytes | (uint64_t)(seen->bits - 8 * seen->bytes) << NR_SPARE_SHIFT;
    words[3] = (uint64_t)seen->queue_bytes;
    words[4] = (uint64_t)sinr_bits[1] << 32 | sinr_bits[0];
}

struct nr_sighting wly_nr_unpack(const uint64_t words[NR_PACKED_WORDS]);

/* Writes its sample, after its grant, block and result if it has them. */
void wly_nr_tell_sighting(const struct nr_teller *teller, uint64_t ticks, uint64_t block,
                          uint64_t channel, const struct nr_sighting *seen);

#endif
