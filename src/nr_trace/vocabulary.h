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
    NR_RECORD_REFUSED, /* the only record of a frame that found no room */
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
    NR_RECORD_WAIT_REPORT,
    NR_RECORD_WAIT_TAIL,
    NR_RECORD_WAIT_OVERTAKEN,
    NR_RECORD_WAIT_SCHEDULER,

    /* Those of a control loop, which only a capture of a network with an edge has. */
    NR_RADIO_RECORDS,
    NR_RECORD_LOOP_BEGIN = NR_RADIO_RECORDS, /* in place of `arrival`, so that loops are a kind */
    NR_RECORD_EDGE_ARRIVE,                   /* in place of `delivered` */
    NR_RECORD_EDGE_START,
    NR_RECORD_EDGE_DONE,
    NR_RECORD_COMMAND_LINK,
    NR_RECORD_COMMAND_QUEUED, /* in place of `arrival` */
    NR_RECORD_COMMAND_ARRIVED,
    NR_RECORD_EDGE_FULL,
    NR_RECORD_EDGE_DEADLINE,
    NR_RECORD_SUPERSEDED,
    NR_RECORD_COMMAND_REFUSED,
    NR_RECORD_COMMAND_REPLACED,
    NR_RECORD_WAIT_JOB,
    NR_RECORD_WAIT_SERVER, /* behind a job that the trace has no frame for */
    NR_RECORD_WAIT_SHARED,
    NR_RECORD_SERVICE,
    NR_RECORD_WAIT_RETURN,
    NR_RECORD_WAIT_STEP,

    /* Those of a large trace, in place of four records for each transmission and one for each
     * silence: see packing.h. */
    NR_RECORD_PACKED,
    NR_RECORD_STILL_SILENT,

    /* Only from tables that lack their causes */
    NR_RECORD_WAIT_UNEXPLAINED,
    NR_RECORD_WAIT_MAYBE_RETRY,
    NR_RECORDS
};

extern const struct whylate_event wly_nr_records[NR_RECORDS];

/* Whether the record belongs to a frame's journey, and so has the frame's number as its id. */
static inline bool nr_is_frame_record(int64_t record)
{
    return record == WHYLATE_NR_EVENT_ARRIVAL ||
           (record >= WHYLATE_NR_EVENT_DELIVERED && record < WHYLATE_NR_EVENT_KINDS) ||
           (record >= NR_RECORD_FRAME_BYTES && record < NR_RECORD_PACKED);
}

/* The kind of row that the record is in the events table, or else the record itself. */
static inline int nr_row_kind_of(int record)
{
    if (record == NR_RECORD_LOOP_BEGIN || record == NR_RECORD_COMMAND_QUEUED) {
        return WHYLATE_NR_EVENT_ARRIVAL;
    }
    return record == NR_RECORD_EDGE_ARRIVE ? WHYLATE_NR_EVENT_DELIVERED : record;
}

/* Refused frames are numbered apart, as the tables number only those that entered a queue. */
#define NR_FIRST_REFUSED_NUMBER INT64_C(1000000000000)

enum {
    NR_SYMBOLS_PER_SLOT = 14
};

/* Why a new block was not larger. */
enum nr_limit {
    NR_LIMIT_NONE,
    NR_LIMIT_HEADROOM,
    NR_LIMIT_BUFFER_REPORT,
    NR_LIMIT_OTHER_UES,
    NR_LIMIT_CARRIER,
    NR_LIMIT_ESTIMATE,
    NR_LIMIT_UNKNOWN, /* saved tables do not say */
    NR_LIMIT_PRIORITY,
    NR_LIMIT_TAIL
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

/* Why the gNB grants nothing to a UE that has bytes to send. */
enum nr_hold {
    NR_HOLD_NONE,
    NR_HOLD_REPORT,
    NR_HOLD_TAIL
};

static inline enum nr_wait nr_wait_of_access(int64_t access)
{
    if (access == NR_IDLE || access == NR_IN_RACH) {
        return NR_WAIT_RACH;
    }
    return access == NR_DORMANT ? NR_WAIT_DRX : NR_WAIT_NONE;
}

/* Each env has one stream. Its clock ticks once a slot, unless some times lie between slots. */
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
#define NR_PROPERTY_REFUSED "nr.refused"
#define NR_PROPERTY_GRANT_MODEL "nr.ul_grant_model"
#define NR_PROPERTY_INFERRED "nr.causes_inferred"

#define NR_TRUNCATION_WARNING                                                                    \
    "the slot trace was truncated at its cap, so its last frames are incomplete and later ones " \
    "are missing; trace fewer UEs, or raise max_events"

#endif
