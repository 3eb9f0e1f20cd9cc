/* The records of a slot trace. The files of this directory are built into both the model and the
 * reader of saved tables, so that the two give one event stream. docs/nr-trace.md is the manual. */
#ifndef WHYLATE_NR_VOCABULARY_H
#define WHYLATE_NR_VOCABULARY_H

#include <whylate/nr_tables.h>

/* The first WHYLATE_NR_EVENT_KINDS records are the rows of the events table. */
enum nr_record {
    NR_RECORD_SAMPLE = WHYLATE_NR_EVENT_KINDS,
    NR_RECORD_SILENT_SAMPLE, /* without the fields that a silent uplink leaves empty */
    NR_RECORD_EPISODE,
    NR_RECORD_ATTACH,
    NR_RECORD_FRAME_BYTES,
    NR_RECORD_GIVEN_UP, /* a stage before each drop, so that the time until then is explained */
    NR_RECORD_FLUSHED,
    NR_RECORD_IN_ORDER,
    NR_RECORD_WAIT_ACCESS,
    NR_RECORD_WAIT_BEHIND,
    NR_RECORD_WAIT_QUEUED, /* behind bytes that the trace has no frame for */
    NR_RECORD_WAIT_BLOCK,
    NR_RECORD_WAIT_GRANT,
    NR_RECORD_WAIT_RESEND,
    NR_RECORD_WAIT_HARQ,
    NR_RECORD_WAIT_HANDOVER,
    NR_RECORD_WAIT_RLF,
    NR_RECORD_WAIT_RACH,
    NR_RECORD_WAIT_DRX,
    NR_RECORDS
};

extern const struct whylate_event wly_nr_records[NR_RECORDS];

/* Why a new block was not larger. */
enum nr_limit {
    NR_LIMIT_NONE,
    NR_LIMIT_HEADROOM,
    NR_LIMIT_BUFFER_REPORT,
    NR_LIMIT_OTHER_UES,
    NR_LIMIT_CARRIER,
    NR_LIMIT_ESTIMATE,
    NR_LIMIT_UNKNOWN /* saved tables do not say */
};

enum nr_access {
    NR_IDLE,
    NR_IN_RACH,
    NR_CONNECTED,
    NR_DORMANT
};

/* Why a UE cannot be scheduled. */
enum nr_wait {
    NR_WAIT_NONE,
    NR_WAIT_HANDOVER,
    NR_WAIT_RLF,
    NR_WAIT_RACH,
    NR_WAIT_DRX
};

static inline enum nr_wait nr_wait_of_access(int64_t access)
{
    if (access == NR_IDLE || access == NR_IN_RACH) {
        return NR_WAIT_RACH;
    }
    return access == NR_DORMANT ? NR_WAIT_DRX : NR_WAIT_NONE;
}

/* Each env has one stream. Its clock ticks once a slot, unless a processing offset needs more. */
#define NR_STREAM_ROLE "env "
#define NR_CLOCK_NAME "slot"
struct whylate_exact_clock wly_nr_clock(int64_t slot_ns, int64_t offset_ns);

/* The properties of a trace. */
#define NR_PROPERTY_SLOT "nr.slot_ns"
#define NR_PROPERTY_STEP "nr.slots_per_step"
#define NR_PROPERTY_HARQ "nr.n_harq"
#define NR_PROPERTY_CELLS "nr.n_cells"
#define NR_PROPERTY_DL "nr.dl"
#define NR_PROPERTY_HARQ_FAIL "nr.harq_fail"
#define NR_PROPERTY_OFFSET "nr.proc_offset_ns"
#define NR_PROPERTY_INTERRUPTION "nr.ho_interruption_ns"
#define NR_PROPERTY_TRUNCATED "nr.truncated"

#define NR_TRUNCATION_WARNING                                                                    \
    "the slot trace was truncated at its cap, so its last frames are incomplete and later ones " \
    "are missing; trace fewer UEs, or raise max_events"

#endif
