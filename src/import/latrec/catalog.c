/* latrec's catalog as tables. */
#include "import/latrec/catalog.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

#define NAME_AT(name, value) [value] = #name,
static const char *const stage_names[WLY_LATREC_STAGE_COUNT] = {WHYLATE_LATREC_STAGES(NAME_AT)};
static const char *const skip_names[] = {WHYLATE_LATREC_SKIPS(NAME_AT)};
static const char *const drop_names[] = {WHYLATE_LATREC_DROPS(NAME_AT)};
static const char *const outcome_names[] = {WHYLATE_LATREC_OUTCOMES(NAME_AT)};

#define LOCAL_COUNTER "a counter of its own"
#define REQUEST_ID "the request's message id, which repeats"
#define INBOUND_SEQ "that of the inbound row"

/* The order is that of the columns in latrec's tables. */
const struct wly_latrec_leg wly_latrec_legs[WLY_LATREC_LEG_COUNT] = {
    {"source", "the source's counter",
     .chain = {LATREC_RECORD_BEGIN, LATREC_PROCESS_BEGIN, LATREC_ENCODE_E3SM_BEGIN,
               LATREC_ENCODE_E3SM_DONE},
     .extras = {LATREC_WAIT_ENTER, LATREC_SKIPPED},
     .extra_hop = {LATREC_ENCODE_E3SM_DONE, LATREC_WAIT_ENTER}},
    {"outbound", "the process's counter, drawn when the PDU is emitted",
     .chain = {LATREC_ENQUEUE, LATREC_DEQUEUE, LATREC_ENCODE_E3AP_DONE, LATREC_SEND_DONE},
     .extras = {LATREC_EMIT_ENTER, LATREC_DROP}, .extra_hop = {LATREC_EMIT_ENTER, LATREC_ENQUEUE}},
    {"inbound", "the process's counter, drawn when the PDU is received",
     .chain = {LATREC_RECV, LATREC_DECODE_E3AP_DONE}, .extras = {LATREC_DROP}},
    {"deliver", INBOUND_SEQ, .chain = {LATREC_DELIVER_BEGIN, LATREC_DELIVER_DONE}},
    {"report_q", INBOUND_SEQ, .chain = {LATREC_REPORT_QUEUED, LATREC_REPORT_DONE}},
    {"session", "the counter of the binding's queue",
     .chain = {LATREC_SESSION_QUEUED, LATREC_SESSION_POLLED}, .extras = {LATREC_DROP},
     .is_journey = true},
    {"consume", "the handler's key for the message",
     .chain = {LATREC_DECODE_E3SM_BEGIN, LATREC_DECODE_E3SM_DONE, LATREC_PROCESS_DONE,
               LATREC_CREATE_OUTPUT},
     .extras = {LATREC_ADMITTED}},
    {"apply_ctrl", "the control's message id, which repeats",
     .chain = {LATREC_APPLY_CONTROL_DONE, LATREC_LIVE_ON_AIR}},
    {"apply_pol", REQUEST_ID, .chain = {LATREC_APPLY_POLICY_DONE}},
    {"ack", "the message id that is acknowledged", .chain = {LATREC_ACK_SENT, LATREC_ACK_RECV}},
    {"setup", REQUEST_ID, .chain = {LATREC_SETUP_BEGIN, LATREC_SETUP_DONE}},
    {"subscribe", REQUEST_ID, .chain = {LATREC_SUB_BEGIN, LATREC_SUB_DONE}},
    {"sm_start", LOCAL_COUNTER, .chain = {LATREC_SM_START}},
    {"sm_stop", LOCAL_COUNTER, .chain = {LATREC_SM_STOP}},
    {"sm_status", LOCAL_COUNTER, .chain = {LATREC_SM_STATUS_BEGIN, LATREC_SM_STATUS_DONE}},
    {"bridge", LOCAL_COUNTER, .chain = {LATREC_BRIDGE_IN, LATREC_BRIDGE_OUT}, .is_journey = true},
    {"e2ap_out", LOCAL_COUNTER, .chain = {LATREC_ENCODE_E2AP_BEGIN, LATREC_ENCODE_E2AP_DONE},
     .is_journey = true},
    {"e2ap_in", LOCAL_COUNTER, .chain = {LATREC_DECODE_E2AP_BEGIN, LATREC_DECODE_E2AP_DONE},
     .is_journey = true},
    {"e2sm_in", LOCAL_COUNTER,
     .chain = {LATREC_DECODE_E2SM_BEGIN, LATREC_DECODE_E2SM_DONE, LATREC_XAPP_PROCESS_DONE},
     .is_journey = true},
    {"e2sm_out", LOCAL_COUNTER, .chain = {LATREC_ENCODE_E2SM_BEGIN, LATREC_ENCODE_E2SM_DONE},
     .is_journey = true},
    {"context", "always 0", .chain = {LATREC_CONTEXT}},
};

static const struct {
    const char *name;
    const char *prefixes[10];
} components[WLY_LATREC_COMPONENT_COUNT] = {
    {"oai", {"oai", "gnb", "phy", "mac", "l1_kpm", "spectrum"}},
    {"ocudu", {"ocudu", "jbpf", "e3controller"}},
    {"cubb", {"cubb", "aerial"}},
    {"dapp", {"dapp"}},
    {"xapp", {"xapp", "xdevsm"}},
    {"flexric", {"flexric", "e2agent", "ric"}},
    {"examples", {"sm_simple", "bench"}},
    {"libe3",
     {"libe3", "outbound", "inbound", "report", "setup", "session", "context", "ex", "ctx"}},
    {"other", {NULL}},
};

struct wly_words wly_latrec_stage_name(uint8_t stage)
{
    struct wly_words name;
    if (stage_names[stage]) {
        snprintf(name.text, sizeof name.text, "%s", stage_names[stage]);
    } else {
        snprintf(name.text, sizeof name.text, "0x%02X", stage);
    }
    return name;
}

int wly_latrec_find_stage(const char *name)
{
    for (int stage = 0; stage < WLY_LATREC_STAGE_COUNT; stage++) {
        if (strcmp(wly_latrec_stage_name(stage).text, name) == 0) {
            return stage;
        }
    }
    return -1;
}

const char *wly_latrec_reason_name(uint8_t stage, uint64_t reason)
{
    switch (stage) {
    case LATREC_SKIPPED:
        return reason < WLY_COUNT_OF(skip_names) ? skip_names[reason] : NULL;
    case LATREC_DROP:
        return reason < WLY_COUNT_OF(drop_names) ? drop_names[reason] : NULL;
    case LATREC_ADMITTED:
        return reason < WLY_COUNT_OF(outcome_names) ? outcome_names[reason] : NULL;
    default:
        return NULL;
    }
}

int wly_latrec_first_leg(uint8_t stage)
{
    for (int index = 0; stage != 0 && index < WLY_LATREC_LEG_COUNT; index++) {
        const struct wly_latrec_leg *leg = &wly_latrec_legs[index];
        if (memchr(leg->chain, stage, sizeof leg->chain) ||
            memchr(leg->extras, stage, sizeof leg->extras)) {
            return index;
        }
    }
    return -1;
}

unsigned wly_latrec_component_of(const char *ring_name)
{
    const char *last_dot = strrchr(ring_name, '.');
    size_t role_bytes = last_dot ? (size_t)(last_dot - ring_name) : strlen(ring_name);
    for (unsigned component = 0; component < WLY_LATREC_COMPONENT_COUNT; component++) {
        for (const char *const *prefix = components[component].prefixes; *prefix; prefix++) {
            size_t bytes = strlen(*prefix);
            if (bytes <= role_bytes && strncasecmp(ring_name, *prefix, bytes) == 0 &&
                (bytes == role_bytes || ring_name[bytes] == '.' || ring_name[bytes] == '_')) {
                return component;
            }
        }
    }
    return WLY_LATREC_COMPONENT_COUNT - 1;
}

const char *wly_latrec_component_name(unsigned component)
{
    return components[component].name;
}
