/* The schema of each record. A field that is named like a table's column fills that column. */
#include "nr_trace/vocabulary.h"

/* clang-format off */
#define FIELD(key, kind, ...) {.name = (key), .type = WHYLATE_TYPE_##kind, __VA_ARGS__}
#define INTEGER(key, measure, words) FIELD(key, I64, .unit = (measure), .description = (words))
#define REAL(key, measure, words) FIELD(key, F64, .unit = (measure), .description = (words))
#define LABELLED(key, choices) FIELD(key, ENUM, .labels = (choices))
#define FIELDS(...)                                        \
    .fields = (const struct whylate_field[]){__VA_ARGS__}, \
    .field_count = sizeof((struct whylate_field[]){__VA_ARGS__}) / sizeof(struct whylate_field)

/* Runs of fields that several records share. */
#define ROBOT INTEGER("robot", NULL, "the UE")
#define LINK ROBOT, LABELLED("dir", "ul,dl")
#define RANGE INTEGER("lo", "bytes", "first byte"), INTEGER("hi", "bytes", "end of the range")
#define CHANNEL FIELD("channel", U64, .description = "the link's byte stream")
#define BYTES INTEGER("bytes", "bytes", NULL)
#define SIZE INTEGER("size", "bytes", "of the block's data")
#define FRAME LINK, INTEGER("fidx", NULL, "place in the queue"), BYTES, RANGE
#define PROCESS INTEGER("pid", NULL, "HARQ process"), INTEGER("ntx", NULL, "transmission, from 1")
#define BEHIND {.name = "behind", .type = WHYLATE_TYPE_U64}
#define MCS INTEGER("mcs", NULL, NULL)
#define RBGS INTEGER("n_rbg", NULL, NULL)
#define GRANT LINK, PROCESS, MCS, RBGS, INTEGER("n_prb", NULL, NULL)
#define BLOCK CHANNEL, RANGE, GRANT, BYTES, INTEGER("tbs", "bits", NULL), \
              REAL("value", "dB", "SINR on the granted RBGs")
#define STATE INTEGER("queue_bytes", "bytes", "not yet in order"), INTEGER("cell", NULL, NULL), \
              LABELLED("access", "off=-1,idle=0,rach=1,connected=2,dormant=3")

#define RECORD(key, sort, words, ...) \
    {.name = (key), .kind = WHYLATE_KIND_##sort, .description = (words), __VA_ARGS__}
#define NOTE(key, words, ...) RECORD(key, NOTE, words, FIELDS(__VA_ARGS__))
#define CARRIER(key, words) RECORD(key, RANGE_CARRIED, words, .space = "block", FIELDS(BLOCK))
#define DROP(key, words) RECORD(key, DROP, words, FIELDS(FRAME))
#define STAGE(key, where, words, ...) \
    RECORD(key, STAGE, words, .place = WHYLATE_PLACE_##where, __VA_ARGS__)
#define CAUSE(key, why, words, ...) RECORD(key, CAUSE, words, .cause = (why), __VA_ARGS__)
/* clang-format on */

const struct whylate_event wly_nr_records[NR_RECORDS] = {
    [WHYLATE_NR_EVENT_RESET] = NOTE("reset", "the env was reset", LINK),
    [WHYLATE_NR_EVENT_ARRIVAL] =
        {
            .name = "arrival",
            .place = WHYLATE_PLACE_FIRST,
            .description = "the frame entered its queue",
            FIELDS(FRAME),
        },
    [WHYLATE_NR_EVENT_SR] = NOTE("sr", "the UE asked for a grant", LINK),
    [WHYLATE_NR_EVENT_SR_GRANT] = NOTE("sr_grant", "the gNB acted on the request", LINK),
    [WHYLATE_NR_EVENT_CQI] =
        NOTE("cqi", "a channel report", LINK, REAL("value", "dB", "the gNB's estimate")),
    [WHYLATE_NR_EVENT_GRANT] = NOTE("grant", "the UE was scheduled", GRANT),
    [WHYLATE_NR_EVENT_TB_NEW] = CARRIER("tb_new", "a new transport block"),
    [WHYLATE_NR_EVENT_TB_RETX] = CARRIER("tb_retx", "a block was sent again"),
    [WHYLATE_NR_EVENT_ACK] = NOTE("ack", "the block was decoded", LINK, PROCESS, MCS, RANGE),
    [WHYLATE_NR_EVENT_NACK] = NOTE("nack", "the block was not decoded", LINK, PROCESS, MCS, RANGE),
    [WHYLATE_NR_EVENT_RLC_RETX] =
        NOTE("rlc_retx", "HARQ gave up; RLC will try again", LINK, PROCESS, RANGE),
    [WHYLATE_NR_EVENT_HARQ_DROP] =
        NOTE("harq_drop", "HARQ gave up; the bytes are lost", LINK, PROCESS, RANGE),
    [WHYLATE_NR_EVENT_TPC] = NOTE("tpc", "a power command", LINK, REAL("value", "dB", NULL)),
    [WHYLATE_NR_EVENT_HANDOVER] =
        NOTE("handover", "the serving cell changed", LINK, INTEGER("value", NULL, "the new cell")),
    [WHYLATE_NR_EVENT_RLF] = NOTE("rlf", "the radio link failed", LINK),
    [WHYLATE_NR_EVENT_RLF_END] = NOTE("rlf_end", "the radio link is back", LINK),
    [WHYLATE_NR_EVENT_ACCESS] = NOTE("access", "the access state changed", LINK,
                                     LABELLED("value", "idle,rach,connected,dormant")),
    [WHYLATE_NR_EVENT_RACH_PREAMBLE] =
        NOTE("rach_preamble", "preambles in the step", LINK, INTEGER("value", NULL, NULL)),
    [WHYLATE_NR_EVENT_DELIVERED] =
        {
            .name = "delivered",
            .place = WHYLATE_PLACE_END,
            .cause = "processing",
            .description = "the frame reached the application",
            FIELDS(FRAME, REAL("delay_ms", "ms", NULL)),
        },
    [WHYLATE_NR_EVENT_TIMEOUT] = DROP("timeout", "purged at its deadline"),
    [WHYLATE_NR_EVENT_DROPPED] = DROP("dropped", "lost by HARQ or in a handover"),

    [NR_RECORD_SAMPLE] =
        NOTE("sample", "a UE in a data slot", LINK, STATE, LABELLED("tx", "silent,new,retx"),
             REAL("sinr_db", "dB", "on the granted RBGs"), REAL("sinr_wb_db", "dB", "on all RBGs"),
             MCS, RBGS),
    [NR_RECORD_SILENT_SAMPLE] = NOTE("sample", "a UE in a data slot", LINK, STATE),
    [NR_RECORD_EPISODE] = NOTE("episode", "the run and episode of the records that follow",
                               INTEGER("run", NULL, "full resets"),
                               INTEGER("episode", NULL, "resets of this env alone"),
                               INTEGER("origin_ns", "ns", "when the run began")),
    [NR_RECORD_ATTACH] = NOTE("attach", "the UE is traced from here on", ROBOT),
    [NR_RECORD_FRAME_BYTES] =
        {
            .name = "frame.bytes",
            .kind = WHYLATE_KIND_RANGE_HELD,
            .description = "the bytes that the frame owns",
            FIELDS(CHANNEL, RANGE),
        },
    [NR_RECORD_GIVEN_UP] =
        {
            .name = "given_up",
            .place = WHYLATE_PLACE_MIDDLE,
            .description = "the frame is about to be dropped",
        },
    [NR_RECORD_FLUSHED] =
        {
            .name = "flushed",
            .kind = WHYLATE_KIND_DROP,
            .description = "still queued when its env was reset",
        },
    [NR_RECORD_REFUSED] = RECORD("refused", DROP, "its queue had no room for it", FIELDS(LINK)),

    [NR_RECORD_IN_ORDER] = CAUSE("in_order", "transmit", "The last block takes its own slot", ),
    [NR_RECORD_WAIT_ACCESS] = CAUSE("wait.access", "access", "waiting for its first grant", ),
    [NR_RECORD_WAIT_BEHIND] =
        CAUSE("wait.queued", "queued", "earlier frames were being sent", FIELDS(BEHIND)),
    [NR_RECORD_WAIT_QUEUED] = CAUSE("wait.queued", "queued", "earlier bytes were in the way", ),
    [NR_RECORD_WAIT_BLOCK] =
        CAUSE("block", "transmit", "new transport block",
              FIELDS(SIZE, RBGS, MCS,
                     LABELLED("capped_by", "nothing,power_headroom,buffer_report,other_ues,carrier,"
                                           "rate_estimate,unknown,higher_priority,rlc_tail"))),
    [NR_RECORD_WAIT_GRANT] = CAUSE("wait.grant", "transmit", "waiting for its next grant", ),
    [NR_RECORD_WAIT_RESEND] = CAUSE("retransmission", "retry", "a failed block was sent again",
                                    FIELDS(SIZE, INTEGER("ntx", NULL, "transmission, from 1"))),
    [NR_RECORD_WAIT_HARQ] = CAUSE("wait.harq", "retry", "waiting for a retransmission", ),
    [NR_RECORD_WAIT_HANDOVER] = CAUSE("wait.handover", "handover", "the UE was changing cells", ),
    [NR_RECORD_WAIT_RLF] = CAUSE("wait.rlf", "rlf", "the radio link had failed", ),
    [NR_RECORD_WAIT_RACH] = CAUSE("wait.rach", "rach", "the UE was idle or in random access", ),
    [NR_RECORD_WAIT_DRX] = CAUSE("wait.drx", "drx", "the UE was asleep", ),
    [NR_RECORD_WAIT_REPORT] =
        CAUSE("wait.report", "buffer_report", "the gNB did not yet know of its bytes", ),
    [NR_RECORD_WAIT_TAIL] =
        CAUSE("wait.tail", "buffer_report", "RLC had kept its last bytes back", ),
    [NR_RECORD_WAIT_OVERTAKEN] =
        CAUSE("wait.overtaken", "overtaken", "later frames of a more urgent class went first",
              FIELDS(BEHIND)),
    [NR_RECORD_WAIT_SCHEDULER] =
        CAUSE("wait.scheduler", "scheduler", "the gNB knew of its bytes, but served other UEs", ),

    [NR_RECORD_LOOP_BEGIN] =
        STAGE("loop.begin", FIRST, "a frame for the edge entered its queue", FIELDS(FRAME)),
    [NR_RECORD_EDGE_ARRIVE] =
        STAGE("edge.arrive", MIDDLE, "the frame reached the edge", .cause = "processing",
              FIELDS(FRAME, REAL("delay_ms", "ms", NULL))),
    [NR_RECORD_EDGE_START] = STAGE("edge.start", MIDDLE, "a server took the job", ),
    [NR_RECORD_EDGE_DONE] = STAGE("edge.done", MIDDLE, "the result is ready", ),
    [NR_RECORD_COMMAND_LINK] = RECORD("command", LINK, "the downlink frame that carries the result",
                                      FIELDS(FIELD("frame", U64, ))),
    [NR_RECORD_COMMAND_QUEUED] =
        STAGE("command.queued", MIDDLE, "the command entered the downlink queue",
              .cause = "next_step", FIELDS(FRAME)),
    [NR_RECORD_COMMAND_ARRIVED] = STAGE("command.arrived", END, "the command reached the UE", ),
    [NR_RECORD_EDGE_FULL] = RECORD("edge.full", DROP, "the edge had no room for the job", ),
    [NR_RECORD_EDGE_DEADLINE] = RECORD("edge.deadline", DROP, "the job missed its deadline", ),
    [NR_RECORD_SUPERSEDED] = STAGE("superseded", END, "a newer result became the command", ),
    [NR_RECORD_COMMAND_REFUSED] =
        RECORD("command.refused", DROP, "the downlink queue refused the command", ),
    [NR_RECORD_COMMAND_REPLACED] =
        RECORD("command.replaced", DROP, "too many newer commands were under way", ),
    [NR_RECORD_WAIT_JOB] =
        CAUSE("wait.edge", "edge_queue", "earlier jobs had the servers", FIELDS(BEHIND)),
    [NR_RECORD_WAIT_SERVER] =
        CAUSE("wait.edge", "edge_queue", "jobs that are not traced had the servers", ),
    [NR_RECORD_WAIT_SHARED] =
        CAUSE("wait.shared", "edge_queue", "it shared the servers with other jobs", ),
    [NR_RECORD_SERVICE] = CAUSE("service", "service", "the edge worked on it", ),
    [NR_RECORD_WAIT_RETURN] = CAUSE("wait.return", "return", "the command was on its way back", ),
    [NR_RECORD_WAIT_STEP] =
        CAUSE("wait.step", "next_step", "the result waited for the end of its step", ),

    [NR_RECORD_PACKED] =
        NOTE("packed", "a sample, and any grant, block and result, which the tables unpack",
             FIELD("shape", U64, ), FIELD("start", U64, ), FIELD("sizes", U64, ),
             FIELD("queue", U64, ), FIELD("sinrs", U64, )),
    [NR_RECORD_STILL_SILENT] =
        NOTE("still_silent", "silent uplink samples that are otherwise like each UE's last",
             INTEGER("first", NULL, "the UE of bit 0"), FIELD("mask", U64, )),

    [NR_RECORD_WAIT_UNEXPLAINED] = CAUSE(
        "wait.unknown", "unknown", "the tables do not say whether the gNB could have served it", ),
    [NR_RECORD_WAIT_MAYBE_RETRY] =
        CAUSE("wait.harq_or_scheduler", "unknown",
              "a retransmission was not yet due, or other UEs had its slot", ),
};

struct whylate_exact_clock wly_nr_clock(int64_t slot_ns, int64_t offset_ns)
{
    int64_t tick_ns = slot_ns;
    while (offset_ns != 0) {
        int64_t remainder = tick_ns % offset_ns;
        tick_ns = offset_ns;
        offset_ns = remainder;
    }
    return (struct whylate_exact_clock){
        .name = NR_CLOCK_NAME, .period_num = tick_ns, .period_den = 1000000000, .phase_den = 1};
}
