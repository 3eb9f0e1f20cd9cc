/* The frame of the join, the source's stages, and the legs that stand alone. */
#include "import/latrec/join.h"

void wly_latrec_join_init(struct wly_latrec_join *join, struct wly_source *source,
                          const struct wly_latrec_input *input)
{
    *join = (struct wly_latrec_join){.pusher = {.source = source, .input = input}};
    join->wire = wly_latrec_wire_new(&join->pusher);
}

struct wly_latrec_message wly_latrec_new_message(struct wly_latrec_join *join, uint8_t space,
                                                 const struct wly_latrec_record *record)
{
    join->last_generation = join->last_generation % UINT32_MAX + 1;
    return (struct wly_latrec_message){
        .branch = {record->seq, record->time_ns, join->last_generation, record->ring, space},
        .key = record->seq,
        .first_stage = record->stage};
}

void wly_latrec_stamp_note(struct wly_latrec_join *join, const struct wly_latrec_record *record)
{
    struct wly_latrec_branch note = {.id = record->seq, .space = WLY_SPACE_NOTE};
    wly_latrec_push_stamp(&join->pusher, record, &note, WLY_SUB_HOP_NONE);
}

static void stamp_ending(struct wly_latrec_join *join, const struct wly_latrec_record *record,
                         struct wly_latrec_message *message, enum wly_latrec_sub_hop ends)
{
    if (message->is_given_up) {
        wly_latrec_stamp_note(join, record);
        return;
    }
    wly_latrec_push_stamp(&join->pusher, record, &message->branch, ends);
    message->branch.time_ns = record->time_ns;
    message->branch.ring = record->ring;
    message->last_stage = record->stage;
    message->is_given_up = wly_latrec_gives_up(record);
}

void wly_latrec_stamp_message(struct wly_latrec_join *join, const struct wly_latrec_record *record,
                              struct wly_latrec_message *message)
{
    stamp_ending(join, record, message, WLY_SUB_HOP_NONE);
}

struct wly_latrec_message *wly_latrec_recall_source(const struct wly_latrec_join *join,
                                                    enum wly_latrec_key kind, uint64_t key)
{
    struct wly_latrec_message *begun = wly_latrec_recall(&join->recent, 0, kind, key);
    if (!begun) {
        return NULL;
    }
    uint32_t process = join->threads.items[begun->branch.ring].process;
    struct wly_latrec_message *now =
        wly_latrec_recall(&join->recent, process, WLY_KEY_SOURCE, begun->branch.id);
    return now && now->branch.generation == begun->branch.generation ? now : begun;
}

static bool continues(const struct wly_latrec_message *source,
                      const struct wly_latrec_record *record)
{
    return source && wly_latrec_is(&source->branch, record->seq) && !source->is_closed &&
           record->stage != source->first_stage;
}

/* Makes the message that the stamp belongs to the thread's source. Returns false if that took a
 * seq of another process, which may be chance. */
static bool take_up_source(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                           const struct wly_latrec_record *record)
{
    if (record->stage == LATREC_RECORD_BEGIN) {
        thread->source = wly_latrec_new_message(join, WLY_SPACE_SOURCE, record);
        wly_latrec_remember(&join->recent, 0, WLY_KEY_SOURCE_ANYWHERE, record->seq,
                            &thread->source);
        wly_latrec_remember(&join->recent, 0, WLY_KEY_SLOT, record->aux, &thread->source);
        return true;
    }
    if (continues(&thread->source, record)) {
        return true;
    }
    const struct wly_latrec_message *known =
        wly_latrec_recall(&join->recent, thread->process, WLY_KEY_SOURCE, record->seq);
    if (continues(known, record)) {
        thread->source = *known;
        return true;
    }
    known = wly_latrec_recall_source(join, WLY_KEY_SOURCE_ANYWHERE, record->seq);
    bool is_handed_over = continues(known, record) && known->last_stage < record->stage;
    thread->source =
        is_handed_over ? *known : wly_latrec_new_message(join, WLY_SPACE_SOURCE, record);
    return !is_handed_over;
}

/* Pushes the first part of a hop that E3Controller splits, and returns the second. */
static enum wly_latrec_sub_hop split_hop(struct wly_latrec_join *join,
                                         const struct wly_latrec_message *source,
                                         const struct wly_latrec_record *record)
{
    enum wly_latrec_sub_hop first = WLY_SUB_HOP_NONE;
    if (source->last_stage == LATREC_RECORD_BEGIN && record->stage == LATREC_PROCESS_BEGIN) {
        first = WLY_SUB_HOP_DISPATCH;
    } else if (source->last_stage == LATREC_PROCESS_BEGIN &&
               record->stage == LATREC_ENCODE_E3SM_BEGIN) {
        first = WLY_SUB_HOP_TRANSIT;
    }
    /* A clamp moves the stamps and not the payloads, which then fall outside their hop. */
    if (first == WLY_SUB_HOP_NONE || source->border_ns < source->branch.time_ns ||
        source->border_ns > record->time_ns) {
        return WLY_SUB_HOP_NONE;
    }
    wly_latrec_push_sub_hop(&join->pusher, &source->branch, first, source->border_ns);
    return first + 1;
}

static void stamp_source(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                         const struct wly_latrec_record *given)
{
    struct wly_latrec_record record = *given;
    struct wly_latrec_message *source = &thread->source;
    if (!take_up_source(join, thread, &record)) {
        record.flags |= WHYLATE_RECORD_AMBIGUOUS;
    }
    enum wly_latrec_sub_hop ends = WLY_SUB_HOP_NONE;
    if (thread->is_controller) {
        if (record.time_ns == thread->controller_ns + 1) {
            record.flags |= WHYLATE_RECORD_CLAMPED;
            join->clamped++;
        }
        thread->controller_ns = record.time_ns;
        ends = split_hop(join, source, &record);
    }
    stamp_ending(join, &record, source, ends);
    source->border_ns = record.stage == LATREC_RECORD_BEGIN ? record.aux2 : record.aux;
    source->is_closed = record.stage == LATREC_WAIT_ENTER;
    wly_latrec_remember(&join->recent, thread->process, WLY_KEY_SOURCE, record.seq, source);
}

/* The source's stages stand for operations, so handlers use them too: to encode a control, say. */
static bool is_handlers_use(const struct wly_latrec_thread *thread,
                            const struct wly_latrec_record *record)
{
    if (continues(&thread->source, record)) {
        return false;
    }
    bool encodes =
        record->stage == LATREC_ENCODE_E3SM_BEGIN || record->stage == LATREC_ENCODE_E3SM_DONE;
    if (encodes && (record->aux2 == WLY_PDU_DAPP_CONTROL || record->aux2 == WLY_PDU_DAPP_REPORT)) {
        return true;
    }
    return thread->in_handler ||
           (thread->work.branch.generation != 0 && thread->work.key == record->seq);
}

void wly_latrec_stamp_leg(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                          const struct wly_latrec_record *record, uint8_t first_stage)
{
    int leg = wly_latrec_first_leg(first_stage);
    if (leg < 0 || !wly_latrec_legs[leg].is_journey) {
        join->unknown_stages += leg < 0;
        wly_latrec_stamp_note(join, record);
        return;
    }
    const struct wly_latrec_message *known =
        wly_latrec_recall(&join->recent, thread->process, WLY_KEY_LEG + leg, record->seq);
    bool begins = !known || record->stage <= known->last_stage;
    struct wly_latrec_message message =
        begins ? wly_latrec_new_message(join, WLY_SPACE_LEG + leg, record) : *known;
    if (record->stage == LATREC_SESSION_QUEUED && wly_latrec_is_open(&thread->received)) {
        if (thread->received.branch.space == WLY_SPACE_NOTE) {
            message.branch.space = WLY_SPACE_NOTE;
        }
        wly_latrec_push_link(&join->pusher, &thread->received.branch, &message.branch, 0);
    }
    wly_latrec_stamp_message(join, record, &message);
    wly_latrec_remember(&join->recent, thread->process, WLY_KEY_LEG + leg, record->seq, &message);
}

static struct wly_latrec_thread *thread_of(struct wly_latrec_join *join, uint32_t number)
{
    struct wly_latrec_thread *thread = WLY_AT(&join->threads, number);
    if (!thread->is_known) {
        const struct wly_latrec_ring *ring = join->pusher.input->rings.items[number];
        thread->is_known = true;
        thread->process = ring->process;
        thread->is_doubtful = ring->process_is_doubtful;
        thread->is_controller = strncmp(ring->role, "e3controller", strlen("e3controller")) == 0;
        thread->dequeues_controls = wly_latrec_dequeues_controls(ring);
    }
    return thread;
}

void wly_latrec_join_stamp(struct wly_latrec_join *join, const struct wly_latrec_record *record)
{
    struct wly_latrec_thread *thread = thread_of(join, record->ring);
    if (record->flags & WLY_LATREC_TORN) {
        wly_latrec_stamp_note(join, record);
        return;
    }
    if (record->flags & WLY_LATREC_AFTER_GAP) {
        /* What the thread was doing before the gap, it may not be doing now. */
        wly_latrec_release_recv(join, thread, NULL);
        *thread = (struct wly_latrec_thread){0};
        thread_of(join, record->ring);
    }
    if (thread->held_recv.stage) {
        bool decodes =
            record->stage == LATREC_DECODE_E3AP_DONE && record->seq == thread->held_recv.seq;
        wly_latrec_release_recv(join, thread, decodes ? record : NULL);
    }
    switch (record->stage) {
    case LATREC_RECORD_BEGIN:
        stamp_source(join, thread, record);
        break;
    case LATREC_PROCESS_BEGIN:
    case LATREC_ENCODE_E3SM_BEGIN:
    case LATREC_ENCODE_E3SM_DONE:
    case LATREC_WAIT_ENTER:
    case LATREC_SKIPPED:
        if (is_handlers_use(thread, record)) {
            wly_latrec_stamp_handler(join, thread, record);
        } else {
            stamp_source(join, thread, record);
        }
        break;
    case LATREC_EMIT_ENTER ... LATREC_REPORT_DONE:
    case LATREC_DROP:
        wly_latrec_stamp_pdu(join, thread, record);
        break;
    case LATREC_DECODE_E3SM_BEGIN:
    case LATREC_DECODE_E3SM_DONE:
    case LATREC_PROCESS_DONE ... LATREC_ADMITTED:
    case LATREC_APPLY_CONTROL_DONE ... LATREC_ACK_RECV:
        wly_latrec_stamp_handler(join, thread, record);
        break;
    default:
        wly_latrec_stamp_leg(join, thread, record, record->stage);
        break;
    }
}

uint64_t wly_latrec_join_settle(struct wly_latrec_join *join, uint64_t until_ns)
{
    uint64_t waiting_ns = wly_latrec_wire_settle(join->wire, until_ns);
    for (size_t i = 0; i < join->threads.count; i++) {
        struct wly_latrec_thread *thread = &join->threads.items[i];
        if (thread->held_recv.stage && thread->held_recv.time_ns > until_ns) {
            waiting_ns = WLY_MIN(waiting_ns, thread->held_recv.time_ns);
        } else {
            wly_latrec_release_recv(join, thread, NULL);
        }
        if (thread->awaits_ack && thread->received.branch.time_ns <= until_ns) {
            wly_latrec_leave_received(join, thread);
        }
    }
    return waiting_ns;
}

uint64_t wly_latrec_join_sending_since(const struct wly_latrec_join *join)
{
    uint64_t since_ns = UINT64_MAX;
    for (size_t i = 0; i < join->threads.count; i++) {
        const struct wly_latrec_transfer *sending = &join->threads.items[i].sending;
        if (sending->branch.generation != 0 && sending->framed_ns != 0) {
            since_ns = WLY_MIN(since_ns, sending->framed_ns);
        }
    }
    return since_ns;
}

void wly_latrec_join_free(struct wly_latrec_join *join)
{
    wly_latrec_wire_free(join->wire);
    wly_latrec_pusher_free(&join->pusher);
    wly_latrec_recent_free(&join->recent);
    wly_map_free(&join->queued);
    free(join->threads.items);
}
