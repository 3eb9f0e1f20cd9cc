/* latrec's stage catalog, shared by <libe3/latrec.h> and the reader of its files. */
#ifndef WHYLATE_DETAIL_LATREC_STAGES_H
#define WHYLATE_DETAIL_LATREC_STAGES_H

/* The id space of stamps made through <libe3/latrec.h>, whose fields are aux, aux2 and cpu. */
#define WHYLATE_LATREC_SPACE "latrec"

/* A capture with this property holds such stamps. */
#define WHYLATE_LATREC_PROPERTY "latrec_catalog"

#define WHYLATE_LATREC_STAGES(X) \
    X(RECORD_BEGIN, 0x10)        \
    X(PROCESS_BEGIN, 0x11)       \
    X(ENCODE_E3SM_BEGIN, 0x18)   \
    X(ENCODE_E3SM_DONE, 0x19)    \
    X(DECODE_E3SM_BEGIN, 0x1A)   \
    X(DECODE_E3SM_DONE, 0x1B)    \
    X(EMIT_ENTER, 0x20)          \
    X(ENQUEUE, 0x21)             \
    X(DEQUEUE, 0x22)             \
    X(ENCODE_E3AP_DONE, 0x23)    \
    X(SEND_DONE, 0x24)           \
    X(RECV, 0x25)                \
    X(DECODE_E3AP_DONE, 0x26)    \
    X(DELIVER_BEGIN, 0x27)       \
    X(DELIVER_DONE, 0x28)        \
    X(REPORT_QUEUED, 0x29)       \
    X(REPORT_DONE, 0x2A)         \
    X(SESSION_QUEUED, 0x2B)      \
    X(SESSION_POLLED, 0x2C)      \
    X(DROP, 0x2F)                \
    X(SETUP_BEGIN, 0x30)         \
    X(SETUP_DONE, 0x31)          \
    X(SUB_BEGIN, 0x32)           \
    X(SUB_DONE, 0x33)            \
    X(SM_START, 0x34)            \
    X(SM_STOP, 0x35)             \
    X(SM_STATUS_BEGIN, 0x36)     \
    X(SM_STATUS_DONE, 0x37)      \
    X(PROCESS_DONE, 0x40)        \
    X(CREATE_OUTPUT, 0x41)       \
    X(APPLY_POLICY_DONE, 0x42)   \
    X(ADMITTED, 0x43)            \
    X(APPLY_CONTROL_DONE, 0x48)  \
    X(LIVE_ON_AIR, 0x49)         \
    X(ACK_SENT, 0x4A)            \
    X(ACK_RECV, 0x4B)            \
    X(BRIDGE_IN, 0x50)           \
    X(BRIDGE_OUT, 0x51)          \
    X(ENCODE_E2AP_BEGIN, 0x58)   \
    X(ENCODE_E2AP_DONE, 0x59)    \
    X(DECODE_E2AP_BEGIN, 0x5A)   \
    X(DECODE_E2AP_DONE, 0x5B)    \
    X(DECODE_E2SM_BEGIN, 0x60)   \
    X(DECODE_E2SM_DONE, 0x61)    \
    X(XAPP_PROCESS_DONE, 0x62)   \
    X(ENCODE_E2SM_BEGIN, 0x63)   \
    X(ENCODE_E2SM_DONE, 0x64)    \
    X(WAIT_ENTER, 0x70)          \
    X(SKIPPED, 0x71)             \
    X(CONTEXT, 0x72)

/* The aux2 of SKIPPED. */
#define WHYLATE_LATREC_SKIPS(X) \
    X(SKIP_NO_SUBSCRIBERS, 1)   \
    X(SKIP_ENCODE, 2)           \
    X(SKIP_COALESCED, 3)        \
    X(SKIP_NO_SHM, 4)           \
    X(SKIP_RANGES_LOST, 5)

/* The aux2 of DROP. */
#define WHYLATE_LATREC_DROPS(X) \
    X(DROP_QUEUE_PUSH, 1)       \
    X(DROP_ENCODE, 2)           \
    X(DROP_SEND, 3)             \
    X(DROP_DECODE, 4)           \
    X(DROP_REPORT_QUEUE, 5)     \
    X(DROP_NO_HANDLER, 6)       \
    X(DROP_SESSION_QUEUE, 7)    \
    X(DROP_FILTERED, 8)         \
    X(DROP_SHUTDOWN, 9)

/* The aux2 of ADMITTED. */
#define WHYLATE_LATREC_OUTCOMES(X) \
    X(OUT_PROCESSED, 0)            \
    X(OUT_SHED_AGE, 1)             \
    X(OUT_SHED_LAG, 2)             \
    X(OUT_NO_RANGE, 3)

#endif
