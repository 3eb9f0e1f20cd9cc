/* What applications stamp on a message that they received. Each keys these stamps as it likes: on
 * the PDU's seq, on its message id, or on the slot key. */
#include "import/latrec/join.h"

static bool is_keyed_on_message_id(const struct wly_latrec_record *record)
{
    return record->stage == LATREC_APPLY_CONTROL_DONE || record->stage == LATREC_ACK_SENT ||
           record->stage == LATREC_APPLY_POLICY_DONE || record->stage == LATREC_DEQUEUE ||
           (record->stage <= LATREC_DECODE_E3SM_DONE && record->stage >= LATREC_DECODE_E3SM_BEGIN &&
            record->aux2 == WLY_PDU_DAPP_CONTROL);
}

/* The message of another thread that the stamp takes up, or NULL. */
static const struct wly_latrec_message *find_handed_over(const struct wly_latrec_join *join,
                                                         const struct wly_latrec_thread *thread,
                                                         const struct wly_latrec_record *record)
{
    const struct wly_latrec_message *control =
        wly_latrec_recall(&join->recent, thread->process, WLY_KEY_CONTROL, record->seq);
    if (control && is_keyed_on_message_id(record)) {
        return control;
    }
    const struct wly_latrec_message *received =
        wly_latrec_recall(&join->recent, thread->process, WLY_KEY_RECEIVED, record->seq);
    return received ? received : control;
}

static bool goes_on_with_work(const struct wly_latrec_thread *thread,
                              const struct wly_latrec_record *record)
{
    return wly_latrec_is(&thread->work.branch, record->seq) && !thread->work.is_closed &&
           thread->work.branch.space == WLY_SPACE_WORK && record->stage != thread->work.first_stage;
}

/* A worker's stamps are a branch of their own, since the receiving thread stamps on meanwhile. */
static void begin_work(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                       const struct wly_latrec_record *record,
                       const struct wly_latrec_message *parent, uint32_t flags)
{
    thread->work = wly_latrec_new_message(join, WLY_SPACE_WORK, record);
    if (parent) {
        wly_latrec_push_link(&join->pusher, &parent->branch, &thread->work.branch, flags);
    }
}

static struct wly_latrec_message *message_of(struct wly_latrec_join *join,
                                             struct wly_latrec_thread *thread,
                                             const struct wly_latrec_record *record)
{
    struct wly_latrec_message *received = &thread->received;
    bool is_receiving = wly_latrec_is_open(received);
    if (is_receiving && (thread->in_handler || received->branch.id == record->seq ||
                         received->key == record->seq)) {
        return received;
    }
    if (goes_on_with_work(thread, record)) {
        return &thread->work;
    }
    const struct wly_latrec_message *parent = find_handed_over(join, thread, record);
    uint32_t flags = thread->is_doubtful ? WHYLATE_RECORD_AMBIGUOUS : 0;
    if (!parent && is_receiving) {
        return received;
    }
    if (!parent && record->stage == LATREC_PROCESS_DONE && received->branch.generation == 0) {
        /* That the key is a slot key is only a guess. */
        parent = wly_latrec_recall_source(join, WLY_KEY_SLOT, record->seq);
        flags = WHYLATE_RECORD_AMBIGUOUS;
    }
    begin_work(join, thread, record, parent, flags);
    return &thread->work;
}

static void note_install(struct wly_latrec_join *join, const struct wly_latrec_thread *thread,
                         const struct wly_latrec_record *record,
                         const struct wly_latrec_message *control)
{
    wly_latrec_remember(&join->recent, thread->process, WLY_KEY_INSTALLED, record->seq, control);
    memmove(join->installs + 1, join->installs, sizeof join->installs - sizeof *join->installs);
    join->installs[0] = (struct wly_latrec_install){thread->process, control->branch};
}

/* The stamp names the newest control, and counts in aux2 the installs that this slot is the first
 * to use. Those before it go on air here too. */
static void stamp_on_air(struct wly_latrec_join *join, const struct wly_latrec_thread *thread,
                         const struct wly_latrec_record *record)
{
    struct wly_latrec_message *named =
        wly_latrec_recall(&join->recent, thread->process, WLY_KEY_INSTALLED, record->seq);
    if (record->seq == 0) {
        wly_latrec_stamp_note(join, record);
        return;
    }
    uint32_t flags = thread->is_doubtful ? WHYLATE_RECORD_AMBIGUOUS : 0;
    struct wly_latrec_message on_air = wly_latrec_new_message(join, WLY_SPACE_CONTROL, record);
    if (named && !named->is_closed) {
        named->is_closed = true;
        wly_latrec_push_link(&join->pusher, &named->branch, &on_air.branch, flags);
        uint64_t merged = 1;
        for (size_t i = 0; i < WLY_LATREC_KEPT_INSTALLS; i++) {
            struct wly_latrec_branch *install = &join->installs[i].branch;
            if (install->generation == 0 || join->installs[i].process != thread->process ||
                install->time_ns > named->branch.time_ns) {
                continue;
            }
            if (install->generation != named->branch.generation && merged++ < record->aux2) {
                struct wly_latrec_message own =
                    wly_latrec_new_message(join, WLY_SPACE_CONTROL, record);
                struct wly_latrec_record copy = *record;
                copy.flags |= WHYLATE_RECORD_DERIVED;
                wly_latrec_push_link(&join->pusher, install, &own.branch, flags);
                wly_latrec_stamp_message(join, &copy, &own);
            }
            install->generation = 0;
        }
    }
    wly_latrec_stamp_message(join, record, &on_air);
}

static void stamp_ack_received(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                               const struct wly_latrec_record *record)
{
    join->has_ack_stamps = true;
    if (wly_latrec_is_open(&thread->received) && thread->received_type == WLY_PDU_ACK) {
        thread->awaits_ack = false;
        wly_latrec_stamp_message(join, record, &thread->received);
    } else {
        wly_latrec_stamp_note(join, record);
    }
}

void wly_latrec_stamp_handler(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                              const struct wly_latrec_record *record)
{
    if (record->stage == LATREC_LIVE_ON_AIR) {
        stamp_on_air(join, thread, record);
        return;
    }
    if (record->stage == LATREC_ACK_RECV) {
        stamp_ack_received(join, thread, record);
        return;
    }
    struct wly_latrec_message *message = message_of(join, thread, record);
    wly_latrec_stamp_message(join, record, message);
    if (message == &thread->work) {
        message->is_closed = record->stage == LATREC_WAIT_ENTER;
        wly_latrec_remember(&join->recent, thread->process, WLY_KEY_WORK, record->seq, message);
    } else {
        thread->handler_key = record->seq;
    }
    if (record->stage == LATREC_APPLY_CONTROL_DONE) {
        note_install(join, thread, record, message);
    }
}
