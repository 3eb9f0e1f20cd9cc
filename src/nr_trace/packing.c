/* From a packed record to the rows that it stands for. */
#include "nr_trace/packing.h"

#include <whylate/stream.h>

struct nr_sighting wly_nr_unpack(const uint64_t words[NR_PACKED_WORDS])
{
    struct nr_sighting seen = {.access = (int)(words[0] >> NR_ACCESS_SHIFT) - 1,
                               .lo = (int64_t)(words[1] & (UINT64_MAX >> 2)),
                               .bytes = (int64_t)(words[2] & ((1U << NR_SPARE_SHIFT) - 1)),
                               .queue_bytes = (int64_t)words[3]};
    seen.bits = 8 * seen.bytes + ((int64_t)words[2] >> NR_SPARE_SHIFT);
#define TAKE_BITS(member, shift, width) \
    seen.member = (int)(words[0] >> (shift) & ((1U << (width)) - 1));
    NR_SHAPE_BITS(TAKE_BITS)
    const uint32_t sinr_bits[] = {(uint32_t)words[4], (uint32_t)(words[4] >> 32)};
    memcpy(&seen.sinr_db, &sinr_bits[0], sizeof(float));
    memcpy(&seen.wideband_db, &sinr_bits[1], sizeof(float));
    return seen;
}

#define TELL(record, id, ...) \
    teller->write(teller->context, record, ticks, id, (const uint64_t[]){__VA_ARGS__})

void wly_nr_tell_sighting(const struct nr_teller *teller, uint64_t ticks, uint64_t block,
                          uint64_t channel, const struct nr_sighting *seen)
{
    uint64_t sinr = whylate_word_of_f64(seen->sinr_db);
    int64_t hi = seen->lo + seen->bytes;
    bool is_silent = seen->rbgs == 0;
    if (!is_silent) {
        TELL(WHYLATE_NR_EVENT_GRANT, 0, seen->robot, seen->direction, seen->process,
             seen->transmission, seen->mcs, seen->rbgs, seen->prbs);
        TELL(seen->is_new ? WHYLATE_NR_EVENT_TB_NEW : WHYLATE_NR_EVENT_TB_RETX, block, channel,
             seen->lo, hi, seen->robot, seen->direction, seen->process, seen->transmission,
             seen->mcs, seen->rbgs, seen->prbs, seen->bytes, seen->bits, sinr);
        TELL(seen->is_decoded ? WHYLATE_NR_EVENT_ACK : WHYLATE_NR_EVENT_NACK, 0, seen->robot,
             seen->direction, seen->process, seen->transmission, seen->mcs, seen->lo, hi);
    }
    /* The record of a silent uplink takes only the first five. */
    TELL(is_silent && seen->direction == WHYLATE_NR_UL ? NR_RECORD_SILENT_SAMPLE : NR_RECORD_SAMPLE,
         0, seen->robot, seen->direction, seen->queue_bytes, seen->cell, seen->access,
         is_silent ? 0 : 2 - seen->is_new, sinr, whylate_word_of_f64(seen->wideband_db),
         is_silent ? -1 : seen->mcs, seen->rbgs);
}
