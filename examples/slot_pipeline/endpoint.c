/* Framing, the sender thread and the sockets. A frame is four bytes and then the payload's text. */
#include "endpoint.h"

#include <errno.h>
#include <zmq.h>

#include <libe3/latrec.h>

#define HEAD_BYTES 4
#define LAST_MESSAGE_ID 1000
#define RAN_FUNCTION_ID 2
#define PATIENCE_MS 20000 /* for a peer that has died */

void start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    errno = pthread_create(thread, NULL, run, argument);
    if (errno != 0) {
        fail("starting a thread");
    }
}

static size_t frame(const struct pdu *pdu, uint8_t *bytes)
{
    size_t payload_bytes = strlen(pdu->payload);
    bytes[0] = pdu->type;
    bytes[1] = pdu->dapp;
    bytes[2] = pdu->message_id >> 8;
    bytes[3] = pdu->message_id & 0xFF;
    memcpy(bytes + HEAD_BYTES, pdu->payload, payload_bytes);
    return HEAD_BYTES + payload_bytes;
}

static void *run_sender(void *argument)
{
    struct endpoint *endpoint = argument;
    uint16_t message_id = 0;
    struct pdu pdu;
    latrec_tls_open_as("libe3.outbound");
    pthread_barrier_wait(&endpoint->started);
    while (queue_pop(&endpoint->send_queue, &pdu)) {
        latrec_tstamp(pdu.seq, LATREC_DEQUEUE, 0, pdu.type);
        if (pdu.type == PDU_INDICATION && pdu.dapp == 1) {
            stall_if_planted(endpoint->settings, STALL_SEND, pdu.slot);
        }
        pdu.message_id = message_id = message_id % LAST_MESSAGE_ID + 1;
        uint8_t bytes[HEAD_BYTES + PAYLOAD_BYTES];
        size_t size = frame(&pdu, bytes);
        latrec_tstamp(pdu.seq, LATREC_ENCODE_E3AP_DONE, size, 0);
        if (zmq_send(endpoint->out_socket, bytes, size, 0) < 0) {
            latrec_tstamp(pdu.seq, LATREC_DROP, 0, LATREC_DROP_SEND);
        } else {
            latrec_tstamp(pdu.seq, LATREC_SEND_DONE, pdu.message_id, 0);
        }
    }
    return NULL;
}

static void set_option(void *socket, int option, int value)
{
    if (zmq_setsockopt(socket, option, &value, sizeof value) != 0) {
        fail("setting up a socket");
    }
}

/* Without a high-water mark, so that a stalled peer makes messages late and never loses them. */
static void *open_socket(void *context, int type, const char *address, bool binds)
{
    void *socket = zmq_socket(context, type);
    if (!socket) {
        fail("making a socket");
    }
    set_option(socket, ZMQ_SNDHWM, 0);
    set_option(socket, ZMQ_RCVHWM, 0);
    set_option(socket, ZMQ_RCVTIMEO, PATIENCE_MS);
    /* Only the controller's last release has no answer to show that it arrived. */
    set_option(socket, ZMQ_LINGER, type == ZMQ_XPUB ? PATIENCE_MS : 0);
    set_option(socket, ZMQ_RECONNECT_IVL, 5);
    if (type == ZMQ_XPUB) {
        set_option(socket, ZMQ_XPUB_VERBOSE, 1);
    }
    if ((type == ZMQ_SUB && zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0) != 0) ||
        (binds ? zmq_bind(socket, address) : zmq_connect(socket, address)) != 0) {
        fail(address);
    }
    return socket;
}

static size_t receive(void *socket, void *bytes, size_t capacity)
{
    int size;
    while ((size = zmq_recv(socket, bytes, capacity, 0)) < 0) {
        if (errno != EINTR) {
            fail("waiting for the other end");
        }
    }
    return (size_t)size < capacity ? (size_t)size : capacity;
}

void endpoint_open(struct endpoint *endpoint, const struct settings *settings, bool is_controller)
{
    void *context = zmq_ctx_new();
    *endpoint = (struct endpoint){.settings = settings, .context = context};
    if (is_controller) {
        endpoint->in_socket = open_socket(context, ZMQ_PULL, settings->up_address, true);
        endpoint->out_socket = open_socket(context, ZMQ_XPUB, settings->down_address, true);
    } else {
        endpoint->out_socket = open_socket(context, ZMQ_PUSH, settings->up_address, false);
    }
    queue_init(&endpoint->send_queue, sizeof(struct pdu));
    for (unsigned dapp = 0; is_controller && dapp < DAPP_COUNT; dapp++) {
        uint8_t subscription;
        receive(endpoint->out_socket, &subscription, sizeof subscription);
    }
    pthread_barrier_init(&endpoint->started, NULL, 2);
    start_thread(&endpoint->sender, run_sender, endpoint);
    pthread_barrier_wait(&endpoint->started);
    if (!is_controller) {
        endpoint->in_socket = open_socket(context, ZMQ_SUB, settings->down_address, false);
    }
}

void endpoint_emit(struct endpoint *endpoint, struct pdu *pdu)
{
    pdu->seq = latrec_seq_next();
    if (pdu->type != PDU_RELEASE) {
        latrec_tstamp(pdu->seq, LATREC_EMIT_ENTER, latrec_ctx(), RAN_FUNCTION_ID);
    }
    latrec_tstamp(pdu->seq, LATREC_ENQUEUE, 0, pdu->type);
    if (!queue_push(&endpoint->send_queue, pdu)) {
        latrec_tstamp(pdu->seq, LATREC_DROP, 0, LATREC_DROP_QUEUE_PUSH);
    }
}

void endpoint_receive(struct endpoint *endpoint, struct pdu *pdu)
{
    uint8_t bytes[HEAD_BYTES + PAYLOAD_BYTES - 1];
    size_t size;
    do {
        size = receive(endpoint->in_socket, bytes, sizeof bytes);
        *pdu = (struct pdu){.seq = latrec_seq_next()};
        latrec_tstamp(pdu->seq, LATREC_RECV, size, 0);
        if (size < HEAD_BYTES) {
            latrec_tstamp(pdu->seq, LATREC_DROP, 0, LATREC_DROP_DECODE);
        }
    } while (size < HEAD_BYTES);
    pdu->type = bytes[0];
    pdu->dapp = bytes[1];
    pdu->message_id = (uint16_t)(bytes[2] << 8 | bytes[3]);
    memcpy(pdu->payload, bytes + HEAD_BYTES, size - HEAD_BYTES);
    latrec_tstamp(pdu->seq, LATREC_DECODE_E3AP_DONE, pdu->message_id, pdu->type);
    latrec_ctx_set(pdu->seq);
}

void endpoint_close(struct endpoint *endpoint)
{
    queue_close(&endpoint->send_queue);
    pthread_join(endpoint->sender, NULL);
    pthread_barrier_destroy(&endpoint->started);
    queue_destroy(&endpoint->send_queue);
    zmq_close(endpoint->out_socket);
    zmq_close(endpoint->in_socket);
    zmq_ctx_term(endpoint->context);
}
