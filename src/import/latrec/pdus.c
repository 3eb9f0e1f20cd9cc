/* The library's stages: a PDU's way from its origin through the send queue, and in from the wire.
 */
#include "import/latrec/join.h"

/* Setup, subscription and release belong to no message, and are not joined. */
static uint8_t space_of_type(uint64_t type)
{
    return type < WLY_PDU_INDICATION || type == WLY_PDU_RELEASE ? WLY_SPACE_NOTE : WLY_SPACE_PDU;
}

static void stamp_branch(struct wly_latrec_join *join, const struct wly_latrec_record *record,
                         struct wly_latrec_branch *branch)
{
    wly_latrec_push_stamp(&join->pusher, record, branch, WLY_SUB_HOP_NONE);
    branch->time_ns = record->time_ns;
    branch->ring = record->ring;
}

static bool is_named_by(const struct wly_latrec_message *message, uint64_t context)
{
    return message->branch.generation != 0 &&
           (message->branch.id == context || message->key == context);
}

/* The message that this thread last worked on under that number, or NULL. */
static const struct wly_latrec_message *own_origin(const struct wly_latrec_thread *thread,
                                                   uint64_t context)
{
    if (wly_latrec_is_open(&thread->received) && thread->handler_key == context) {
        return &thread->received;
    }
    const struct wly_latrec_message *choices[] = {&thread->received, &thread->source,
                                                  &thread->work};
    const struct wly_latrec_message *latest = NULL;
    for (size_t i = 0; i < WLY_COUNT_OF(choices); i++) {
        if (is_named_by(choices[i], context) &&
            (!latest || choices[i]->branch.time_ns > latest->branch.time_ns)) {
            latest = choices[i];
        }
    }
    return latest;
}

/* The message that the process knows by that number. Several can be, and then the latest wins. */
static const struct wly_latrec_message *other_origin(const struct wly_latrec_join *join,
                                                     uint32_t process, uint64_t context,
                                                     uint32_t *flags)
{
    static const uint8_t kinds[] = {WLY_KEY_SOURCE, WLY_KEY_WORK, WLY_KEY_RECEIVED,
                                    WLY_KEY_CONTROL};
    const struct wly_latrec_message *latest = NULL;
    for (size_t i = 0; i < WLY_COUNT_OF(kinds); i++) {
        const struct wly_latrec_message *known =
            wly_latrec_recall(&join->recent, process, kinds[i], context);
        if (known && latest && latest->branch.space != WLY_SPACE_WORK) {
            *flags |= WHYLATE_RECORD_AMBIGUOUS;
        }
        if (known && (!latest || known->branch.time_ns > latest->branch.time_ns)) {
            latest = known;
        }
    }
    return latest;
}

static void stamp_emit(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                       const struct wly_latrec_record *given)
{
    struct wly_latrec_record record = *given;
    uint32_t link_flags = 0;
    if (thread->source.branch.generation != 0 && thread->source.branch.id != record.aux) {
        /* In a backlog, the back-dated stamps of later slots fall between those of this one. */
        const struct wly_latrec_message *source =
            wly_latrec_recall(&join->recent, thread->process, WLY_KEY_SOURCE, record.aux);
        if (source && source->branch.ring == record.ring) {
            thread->source = *source;
        }
    }
    const struct wly_latrec_message *origin = record.aux ? own_origin(thread, record.aux) : NULL;
    if (origin && (origin->is_closed || origin->is_given_up)) {
        /* The context outlives its message, and names it for whatever the thread emits next. */
        record.flags |= WHYLATE_RECORD_AMBIGUOUS;
        join->stale_origins++;
        origin = NULL;
    } else if (!origin && record.aux) {
        origin = other_origin(join, thread->process, record.aux, &link_flags);
    }
    thread->emitted = wly_latrec_new_message(join, WLY_SPACE_PDU, &record).branch;
    if (origin) {
        struct wly_latrec_branch parent = origin->branch;
        parent.time_ns = record.time_ns;
        parent.ring = record.ring;
        wly_latrec_push_link(&join->pusher, &parent, &thread->emitted, link_flags);
    }
    stamp_branch(join, &record, &thread->emitted);
}

static void stamp_enqueue(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                          const struct wly_latrec_record *record)
{
    struct wly_latrec_branch branch =
        wly_latrec_is(&thread->emitted, record->seq)
            ? thread->emitted
            : wly_latrec_new_message(join, space_of_type(record->aux2), record).branch;
    thread->emitted.generation = 0;
    stamp_branch(join, record, &branch);
    wly_map_put(&join->queued, record->seq, thread->process,
                (uint64_t)branch.generation << 8 | branch.space);
}

/* Takes the PDU out of the process's send queue. Returns false if it is not there. */
static bool take_queued(struct wly_latrec_join *join, const struct wly_latrec_thread *thread,
                        uint64_t seq, struct wly_latrec_branch *branch)
{
    uint64_t queued = wly_map_get(&join->queued, seq, thread->process);
    if (queued) {
        wly_map_remove(&join->queued, seq, thread->process);
        *branch = (struct wly_latrec_branch){
            .id = seq, .generation = queued >> 8, .space = (uint8_t)queued};
    }
    return queued != 0;
}

/* DEQUEUE, ENCODE_E3AP_DONE or SEND_DONE. A sender may stamp any of them first. */
static void stamp_sending(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                          const struct wly_latrec_record *given)
{
    struct wly_latrec_record record = *given;
    struct wly_latrec_transfer *sending = &thread->sending;
    bool dequeues = record.stage == LATREC_DEQUEUE;
    if (dequeues || !wly_latrec_is(&sending->branch, record.seq)) {
        *sending = (struct wly_latrec_transfer){.type = dequeues ? record.aux2 : WLY_PDU_UNKNOWN};
        if (wly_latrec_is(&thread->emitted, record.seq)) {
            sending->branch = thread->emitted;
            thread->emitted.generation = 0;
        } else if (take_queued(join, thread, record.seq, &sending->branch)) {
            record.flags |= thread->is_doubtful ? WHYLATE_RECORD_AMBIGUOUS : 0;
        } else {
            sending->branch =
                wly_latrec_new_message(join, space_of_type(sending->type), &record).branch;
        }
    }
    if (record.stage == LATREC_ENCODE_E3AP_DONE) {
        sending->framed_ns = record.time_ns;
        sending->bytes = record.aux;
    } else if (record.stage == LATREC_SEND_DONE && sending->framed_ns == 0) {
        sending->framed_ns = sending->branch.time_ns ? sending->branch.time_ns : record.time_ns;
    }
    stamp_branch(join, &record, &sending->branch);
    if (record.stage == LATREC_SEND_DONE) {
        /* A dApp with its own E3 code keys its sends on the message id. */
        sending->message_id = record.aux ? record.aux : record.seq;
        if (sending->branch.space == WLY_SPACE_PDU) {
            wly_latrec_wire_send(join->wire, sending);
        }
        sending->branch.generation = 0;
    }
}

void wly_latrec_leave_received(struct wly_latrec_join *join, struct wly_latrec_thread *thread)
{
    if (thread->awaits_ack && join->has_ack_stamps) {
        wly_latrec_push_foreign_ack(&join->pusher, &thread->received.branch);
    }
    thread->received.is_closed = true;
    thread->awaits_ack = thread->in_handler = false;
}

void wly_latrec_release_recv(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                             const struct wly_latrec_record *decoded)
{
    struct wly_latrec_record *recv = &thread->held_recv;
    if (!recv->stage) {
        return;
    }
    if (decoded) {
        thread->received.branch.space = space_of_type(decoded->aux2);
    }
    wly_latrec_stamp_message(join, recv, &thread->received);
    recv->stage = 0;
}

static void note_decoded(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                         const struct wly_latrec_record *record)
{
    struct wly_latrec_message *received = &thread->received;
    received->key = record->aux;
    thread->received_type = record->aux2;
    if (received->branch.space == WLY_SPACE_PDU) {
        thread->awaits_ack = record->aux2 == WLY_PDU_ACK;
        struct wly_latrec_transfer reception = {
            .branch = received->branch,
            .message_id = record->aux,
            .bytes = received->last_stage == LATREC_RECV ? thread->held_recv.aux : 0,
            .type = record->aux2};
        wly_latrec_wire_receive(join->wire, &reception);
    }
}

static void stamp_received(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                           const struct wly_latrec_record *record)
{
    struct wly_latrec_message *received = &thread->received;
    if (record->stage == LATREC_RECV || !wly_latrec_is(&received->branch, record->seq)) {
        wly_latrec_leave_received(join, thread);
        *received = wly_latrec_new_message(join, WLY_SPACE_PDU, record);
        thread->received_type = WLY_PDU_UNKNOWN;
        thread->handler_key = record->seq;
    }
    if (record->stage == LATREC_RECV) {
        thread->held_recv = *record;
        return;
    }
    if (record->stage == LATREC_DECODE_E3AP_DONE) {
        note_decoded(join, thread, record);
    }
    wly_latrec_stamp_message(join, record, received);
    thread->in_handler = record->stage == LATREC_DELIVER_BEGIN;
    if (record->stage == LATREC_DELIVER_BEGIN || record->stage == LATREC_REPORT_QUEUED) {
        thread->awaits_ack = false;
        wly_latrec_remember(&join->recent, thread->process, WLY_KEY_RECEIVED, record->seq,
                            received);
    } else if (record->stage != LATREC_DECODE_E3AP_DONE) {
        thread->awaits_ack = false;
        received->is_closed = true;
    }
    if (record->stage == LATREC_DECODE_E3AP_DONE &&
        (record->aux2 == WLY_PDU_DAPP_CONTROL || record->aux2 == WLY_PDU_XAPP_CONTROL)) {
        wly_latrec_remember(&join->recent, thread->process, WLY_KEY_CONTROL, record->aux, received);
    }
}

/* A report is passed to a worker, which goes on with it under the same seq. */
static bool stamp_passed_on(struct wly_latrec_join *join, const struct wly_latrec_thread *thread,
                            const struct wly_latrec_record *record)
{
    struct wly_latrec_message *known =
        wly_latrec_recall(&join->recent, thread->process, WLY_KEY_RECEIVED, record->seq);
    bool is_passed_on = known && known->last_stage != LATREC_DELIVER_DONE &&
                        known->branch.generation != thread->received.branch.generation;
    if (is_passed_on) {
        wly_latrec_stamp_message(join, record, known);
    }
    return is_passed_on;
}

static void stamp_drop(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                       const struct wly_latrec_record *record)
{
    struct wly_latrec_branch branch;
    if (record->aux2 == LATREC_DROP_SESSION_QUEUE) {
        wly_latrec_stamp_leg(join, thread, record, LATREC_SESSION_QUEUED);
    } else if (wly_latrec_is(&thread->received.branch, record->seq)) {
        stamp_received(join, thread, record);
    } else if (wly_latrec_is(&thread->sending.branch, record->seq)) {
        stamp_branch(join, record, &thread->sending.branch);
        thread->sending.branch.generation = 0;
    } else if (wly_latrec_is(&thread->emitted, record->seq)) {
        stamp_branch(join, record, &thread->emitted);
        thread->emitted.generation = 0;
    } else if (take_queued(join, thread, record->seq, &branch)) {
        stamp_branch(join, record, &branch);
    } else if (!stamp_passed_on(join, thread, record)) {
        branch = wly_latrec_new_message(join, WLY_SPACE_PDU, record).branch;
        stamp_branch(join, record, &branch);
    }
}

void wly_latrec_stamp_pdu(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                          const struct wly_latrec_record *record)
{
    switch (record->stage) {
    case LATREC_EMIT_ENTER:
        stamp_emit(join, thread, record);
        break;
    case LATREC_ENQUEUE:
        stamp_enqueue(join, thread, record);
        break;
    case LATREC_DEQUEUE ... LATREC_SEND_DONE:
        if (thread->dequeues_controls && record->stage == LATREC_DEQUEUE) {
            wly_latrec_stamp_handler(join, thread, record);
        } else {
            stamp_sending(join, thread, record);
        }
        break;
    case LATREC_DROP:
        stamp_drop(join, thread, record);
        break;
    default:
        if (record->stage < LATREC_DELIVER_BEGIN ||
            wly_latrec_is(&thread->received.branch, record->seq) ||
            !stamp_passed_on(join, thread, record)) {
            stamp_received(join, thread, record);
        }
        break;
    }
}
