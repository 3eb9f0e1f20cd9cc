/* One end of the E3 interface: the part that libe3 plays in a real system, with its stamps. */
#ifndef SLOT_PIPELINE_ENDPOINT_H
#define SLOT_PIPELINE_ENDPOINT_H

#include "pipeline.h"
#include "queue.h"

#define PAYLOAD_BYTES 128

enum pdu_type {
    PDU_INDICATION = 5,
    PDU_CONTROL = 6,
    PDU_RELEASE = 9,
    PDU_ACK = 10
};

struct pdu {
    uint64_t seq;  /* this process's number for it, which never crosses the wire */
    uint64_t slot; /* of an indication that is being sent, to plant a fault on */
    uint16_t message_id;
    uint8_t type;
    uint8_t dapp; /* whom it is for, or from */
    char payload[PAYLOAD_BYTES];
};

struct endpoint {
    const struct settings *settings;
    void *context, *out_socket, *in_socket;
    struct queue send_queue;
    pthread_t sender;
    pthread_barrier_t started;
};

/* The controller's end broadcasts, and returns once every dApp listens. */
void endpoint_open(struct endpoint *endpoint, const struct settings *settings, bool is_controller);

/* Queues the PDU for the sender. Its origin is the calling thread's latrec_ctx(). */
void endpoint_emit(struct endpoint *endpoint, struct pdu *pdu);

/* Waits for the next PDU, and makes it the thread's latrec_ctx(). */
void endpoint_receive(struct endpoint *endpoint, struct pdu *pdu);

/* Sends what is queued first. */
void endpoint_close(struct endpoint *endpoint);

void start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
