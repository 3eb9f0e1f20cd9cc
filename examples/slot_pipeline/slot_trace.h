/* The two ways to record a slot: five stamps, or a flushed CSV row. The benchmark times these very
 * functions. */
#ifndef SLOT_PIPELINE_SLOT_TRACE_H
#define SLOT_PIPELINE_SLOT_TRACE_H

#include <inttypes.h>

#include <libe3/latrec.h>

#define TRACE_INDICATION 5

/* The radio takes the first times and sends them along, so it needs no ring on this path. */
struct slot {
    uint64_t number;
    uint64_t key; /* frame << 16 | slot in the frame */
    uint64_t grid_bytes;
    uint64_t hook_ns;   /* the grid is complete */
    uint64_t entry_ns;  /* its conversion begins */
    uint64_t submit_ns; /* it is in shared memory */
    uint64_t poll_ns;   /* the handler's thread has woken */
};

/* One is open if the row is wanted. */
struct slot_csv {
    FILE *file;
    uint64_t begin_ns, encoded_ns;
};

/* Unlike latrec's reader, whylate's takes times that step back, so nothing has to be clamped. */
static inline void trace_slot_begin(const struct slot *slot)
{
    latrec_tstamp_at(slot->number, LATREC_RECORD_BEGIN, slot->key, slot->entry_ns, slot->hook_ns);
    latrec_tstamp_at(slot->number, LATREC_PROCESS_BEGIN, slot->poll_ns, slot->grid_bytes,
                     slot->submit_ns);
    latrec_tstamp(slot->number, LATREC_ENCODE_E3SM_BEGIN, slot->grid_bytes, TRACE_INDICATION);
}

static inline void trace_slot_encoded(const struct slot *slot, uint64_t payload_bytes)
{
    latrec_tstamp(slot->number, LATREC_ENCODE_E3SM_DONE, payload_bytes, TRACE_INDICATION);
    latrec_ctx_set(slot->number);
}

static inline void trace_slot_end(const struct slot *slot, uint64_t subscribers)
{
    latrec_tstamp(slot->number, LATREC_WAIT_ENTER, subscribers, 0);
}

static inline void csv_slot_begin(struct slot_csv *csv)
{
    csv->begin_ns = csv->file ? latrec_now_ns() : 0;
}

static inline void csv_slot_encoded(struct slot_csv *csv)
{
    csv->encoded_ns = csv->file ? latrec_now_ns() : 0;
}

static inline void csv_slot_end(struct slot_csv *csv, const struct slot *slot,
                                uint64_t payload_bytes, uint64_t subscribers)
{
    if (csv->file) {
        fprintf(csv->file,
                "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64
                ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n",
                slot->number, slot->key, slot->hook_ns, slot->entry_ns - slot->hook_ns,
                slot->submit_ns - slot->entry_ns, slot->poll_ns - slot->submit_ns,
                csv->begin_ns - slot->poll_ns, csv->encoded_ns - csv->begin_ns,
                latrec_now_ns() - csv->encoded_ns, payload_bytes, subscribers);
        fflush(csv->file);
    }
}

#define SLOT_CSV_HEADER                                                                    \
    "slot,key,hook_ns,dispatch_ns,convert_ns,transit_ns,queue_ns,encode_ns,emit_ns,bytes," \
    "subscribers\n"

#endif
