/* A dApp: it looks for an interferer in each slot, and now and then asks the RAN to avoid it. */
#include <libe3/latrec.h>

#include "endpoint.h"

static const struct {
    uint64_t every_slots;
    const char *name;
} controls[DAPP_COUNT + 1] = {[1] = {4, "block_prb"}, [2] = {10, "keep_clear_of_prb"}};

static void send_control(struct endpoint *endpoint, const struct pdu *indication, unsigned prb)
{
    struct pdu control = {.type = PDU_CONTROL, .dapp = indication->dapp};
    latrec_tstamp(indication->seq, LATREC_CREATE_OUTPUT, sizeof prb, 0);
    latrec_tstamp(indication->seq, LATREC_ENCODE_E3SM_BEGIN, 0, PDU_CONTROL);
    int bytes = snprintf(control.payload, sizeof control.payload, "{\"%s\":%u}",
                         controls[control.dapp].name, prb);
    latrec_tstamp(indication->seq, LATREC_ENCODE_E3SM_DONE, (uint64_t)bytes, PDU_CONTROL);
    endpoint_emit(endpoint, &control);
}

static void handle_indication(struct endpoint *endpoint, const struct grid_rows *rows,
                              const struct pdu *pdu)
{
    latrec_tstamp(pdu->seq, LATREC_DECODE_E3SM_BEGIN, strlen(pdu->payload), PDU_INDICATION);
    const char *value = strchr(pdu->payload, ':');
    uint64_t slot = value ? strtoull(value + 1, NULL, 10) : 0;
    latrec_tstamp(pdu->seq, LATREC_DECODE_E3SM_DONE, GRID_PRBS, PDU_INDICATION);

    unsigned prb = 0;
    if (!grid_find_loudest_prb(rows, slot, &prb)) {
        latrec_tstamp(pdu->seq, LATREC_ADMITTED, 0, LATREC_OUT_NO_RANGE);
        return;
    }
    if (pdu->dapp == 1) {
        stall_if_planted(endpoint->settings, STALL_DAPP, slot);
    }
    latrec_tstamp(pdu->seq, LATREC_PROCESS_DONE, 0, 0);
    if (slot % controls[pdu->dapp].every_slots == 0) {
        send_control(endpoint, pdu, prb);
    }
}

void run_dapp(const struct settings *settings, const struct grid_rows *rows, uint8_t dapp)
{
    struct endpoint endpoint;
    latrec_tls_open_as("libe3.inbound");
    endpoint_open(&endpoint, settings, false);
    for (unsigned releases = 0; releases < 2;) {
        struct pdu pdu;
        endpoint_receive(&endpoint, &pdu);
        if (pdu.type == PDU_INDICATION && pdu.dapp != dapp) {
            latrec_tstamp(pdu.seq, LATREC_DROP, 0, LATREC_DROP_FILTERED);
        } else if (pdu.type == PDU_INDICATION) {
            latrec_tstamp(pdu.seq, LATREC_DELIVER_BEGIN, 0, 0);
            handle_indication(&endpoint, rows, &pdu);
            latrec_tstamp(pdu.seq, LATREC_DELIVER_DONE, 0, 0);
        } else if (pdu.type == PDU_ACK && pdu.dapp == dapp) {
            latrec_tstamp(strtoull(pdu.payload, NULL, 10), LATREC_ACK_RECV, 0, 0);
        } else if (pdu.type == PDU_RELEASE && releases++ == 0) {
            endpoint_emit(&endpoint, &(struct pdu){.type = PDU_RELEASE, .dapp = dapp});
        }
    }
    endpoint_close(&endpoint);
}
