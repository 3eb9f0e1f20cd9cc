#include "cause/chain.h"

#include "format/clock.h"

/* Read before and after, for the stamps that bound a silence and the fields of its message. */
#define MARGIN_NS (2 * WLY_NS_PER_MS)

/* From a sender's call to its receiver's running, and to the sender's next stamp or sleep. */
#define HAND_OVER_NS 300000U
#define SHORTEST_STALL_NS (4 * HAND_OVER_NS)

struct chain {
    const struct wly_history *history;
    struct wly_step_store *store;
    uint32_t input;
    struct whylate_step *steps;
    size_t count;
};

void wly_chain_times(const struct whylate_journey *journey, uint64_t *since_ns, uint64_t *until_ns)
{
    const struct whylate_hop *hop = journey->verdict.hop;
    const struct whylate_backlog *backlog = wly_backlog_of(&journey->verdict);
    *since_ns = hop->from_record->time_ns;
    if (backlog && backlog->end_ns) {
        *since_ns = WLY_MIN(*since_ns, backlog->start_ns);
    }
    *since_ns -= WLY_MIN(*since_ns, MARGIN_NS);
    *until_ns = WLY_MIN(hop->to_record->time_ns, UINT64_MAX - MARGIN_NS) + MARGIN_NS;
}

static struct whylate_step *add_step(struct chain *chain, enum whylate_tie tie, uint64_t start_ns,
                                     uint64_t end_ns)
{
    struct whylate_step *step = &chain->steps[chain->count++];
    *step = (struct whylate_step){.tie = tie,
                                  .cause = WLY_ANY_CAUSE,
                                  .start_ns = start_ns,
                                  .end_ns = WLY_MAX(start_ns, end_ns)};
    return step;
}

/* Returns its thread, if anything is known of that. */
static const struct wly_thread_history *place_on_stream(const struct chain *chain,
                                                        struct whylate_step *step, uint32_t stream)
{
    const struct whylate_stream_info *info = whylate_reader_stream(chain->history->reader, stream);
    step->role = info->role;
    step->pid = info->pid;
    step->tid = info->tid;
    return info->tid ? wly_history_thread(chain->history, info->input, (uint64_t)info->tid) : NULL;
}

static const struct wly_thread_history *place_on_thread(const struct chain *chain,
                                                        struct whylate_step *step, uint32_t tid)
{
    const struct whylate_reader *reader = chain->history->reader;
    const struct wly_thread_history *thread = wly_history_thread(chain->history, chain->input, tid);
    for (uint32_t stream = whylate_reader_stream_count(reader); stream-- > 0;) {
        const struct whylate_stream_info *info = whylate_reader_stream(reader, stream);
        if (info->tid == tid && info->input == chain->input) {
            return place_on_stream(chain, step, stream);
        }
    }
    step->role = thread ? thread->task : NULL;
    step->pid = thread ? thread->pid : 0;
    step->tid = tid;
    return thread;
}

static void keep_records(struct chain *chain, struct whylate_step *step,
                         const struct wly_fields *fields)
{
    const size_t head_words = sizeof(struct whylate_record) / sizeof(uint64_t);
    uint64_t *words =
        wly_step_store_copy(chain->store, fields->words, fields->word_count * sizeof *words);
    const struct whylate_record *records[WLY_KEPT_FIELD_WORDS];
    for (size_t at = 0; at < fields->word_count;) {
        struct whylate_record *record = (struct whylate_record *)(words + at);
        record->values = words + at + head_words;
        records[step->record_count++] = record;
        at += head_words + whylate_record_words(
                               whylate_reader_event(chain->history->reader, record->event), record);
    }
    step->records = wly_step_store_copy(chain->store, records, step->record_count * sizeof(void *));
}

/* Between two stamps of one message, the thread was serving it. Work that comes after stamps of one
 * stage, and before a run of another's, served them all:
 *
 *     applied 6, applied 7, ...50 ms..., reply 0, reply 1, and so on
 */
static void find_message(struct chain *chain, const struct wly_thread_history *thread,
                         struct whylate_step *step)
{
    const struct wly_silence *silence = wly_silence_over(thread, step->start_ns, step->end_ns);
    if (!silence || (step->activity && step->tie == WHYLATE_TIE_AHEAD)) {
        return;
    }
    if (silence->since_ns && silence->id_before == silence->id_after) {
        step->has_id = true;
        step->id = silence->id_after;
    } else if (silence->since_ns && silence->event_before != silence->event_after &&
               silence->burst > 1) {
        step->shared_by = silence->burst;
        step->has_id &= step->tie == WHYLATE_TIE_NONE;
    }
    if (step->has_id && step->id == silence->id_after && silence->fields &&
        step->tie != WHYLATE_TIE_NONE) {
        keep_records(chain, step, silence->fields);
    }
}

static struct wly_lead describe(struct chain *chain, const struct wly_thread_history *thread,
                                struct whylate_step *step)
{
    if (!thread) {
        step->ns = step->cause == WLY_ANY_CAUSE ? step->end_ns - step->start_ns : step->ns;
        step->cause = step->cause == WLY_ANY_CAUSE ? WHYLATE_CAUSE_UNKNOWN : step->cause;
        return (struct wly_lead){0};
    }
    struct wly_lead lead = wly_describe_step(chain->history, thread, chain->store, step);
    find_message(chain, thread, step);
    if (!step->activity && step->tie > WHYLATE_TIE_AHEAD) {
        step->activity = wly_activity_over(thread, step->start_ns, step->end_ns);
    }
    step->on = step->on ? step->on : step->activity;
    return lead;
}

static bool is_in_chain(const struct chain *chain, uint32_t tid)
{
    for (size_t i = 0; i < chain->count; i++) {
        if (chain->steps[i].tid == tid) {
            return true;
        }
    }
    return false;
}

static void follow(struct chain *chain, struct wly_lead lead)
{
    while (lead.tie && chain->count < WLY_MAX_STEPS && !is_in_chain(chain, lead.tid)) {
        struct whylate_step *step = add_step(chain, lead.tie, lead.start_ns, lead.end_ns);
        lead = describe(chain, place_on_thread(chain, step, lead.tid), step);
    }
}

/* An event loop is woken for many messages. The last waking before this one's stamp is for it if
 * nothing else was stamped in between, and its waker had been busy with it if it woke the loop for
 * nothing else meanwhile. */
static struct wly_lead find_backend(const struct wly_thread_history *loop, uint64_t start_ns,
                                    uint64_t end_ns)
{
    size_t silence = WLY_FIRST_AFTER(&loop->silences, end_ns);
    size_t at = WLY_FIRST_AFTER(&loop->wakings, end_ns);
    if (!silence || loop->silences.items[silence - 1].time_ns != end_ns || !at ||
        loop->wakings.items[at - 1].time_ns <
            WLY_MAX(start_ns, loop->silences.items[silence - 1].since_ns)) {
        return (struct wly_lead){0};
    }
    struct wly_waking last = loop->wakings.items[--at];
    while (at-- > 0 && loop->wakings.items[at].time_ns > start_ns + (end_ns - start_ns) / 4) {
        if (loop->wakings.items[at].waker == last.waker) {
            return (struct wly_lead){0};
        }
    }
    return (struct wly_lead){WHYLATE_TIE_WAKER, last.waker, start_ns, last.time_ns};
}

/* The start or the end of the receiver's last span in `state` within its step, or 0. */
static uint64_t last_ns_in(const struct wly_thread_history *receiver,
                           const struct whylate_step *own, enum whylate_thread_state state,
                           bool wants_end)
{
    for (size_t i = WLY_FIRST_AFTER(&receiver->spans, own->end_ns);
         i-- > 0 && wly_span_end_ns(receiver, i) > own->start_ns;) {
        if (receiver->spans.items[i].state == state) {
            return wants_end ? wly_span_end_ns(receiver, i) : receiver->spans.items[i].time_ns;
        }
    }
    return 0;
}

/* When the sender's silence since its stamp ended: UINT64_MAX if it goes on. */
static uint64_t silent_until_ns(const struct wly_thread_history *sender, uint64_t stamp_ns)
{
    size_t at = WLY_FIRST_AFTER(&sender->silences, stamp_ns);
    const struct wly_silence *silence =
        at < sender->silences.count ? &sender->silences.items[at] : &sender->open;
    if (silence->since_ns > stamp_ns + HAND_OVER_NS) {
        return stamp_ns;
    }
    return silence == &sender->open ? UINT64_MAX : silence->time_ns;
}

/* Without a waker, the sender is known by its timing: it has been silent since its stamp, and comes
 * to life or to rest just as the receiver is woken. One that handed over at once and then slept, or
 * went on polling, does neither. Returns when it handed over, or 0. */
static uint64_t hand_over_to_sleeper(const struct wly_thread_history *sender, uint64_t silent_ns,
                                     uint64_t woken_ns)
{
    uint64_t earliest_ns = woken_ns - WLY_MIN(woken_ns, HAND_OVER_NS);
    for (size_t i = wly_span_at(sender, earliest_ns);
         silent_ns >= earliest_ns && i < sender->spans.count &&
         sender->spans.items[i].time_ns <= woken_ns;
         i++) {
        const struct wly_span *span = &sender->spans.items[i];
        bool has_just_woken =
            span->time_ns > earliest_ns && i && span[-1].state == WHYLATE_STATE_BLOCKED;
        if (span->state == WHYLATE_STATE_RUNNING &&
            (has_just_woken ||
             WLY_MIN(wly_span_end_ns(sender, i), silent_ns) < woken_ns + HAND_OVER_NS)) {
            return woken_ns;
        }
    }
    return 0;
}

/* A receiver that polls gives no such moment, and may really have been busy. So the sender must
 * have gone back to sleep without a stamp, as it would not for a new message, and that just before
 * the receiver's last chance to look, after a stall of its own. */
static uint64_t hand_over_to_poller(const struct wly_thread_history *sender, uint64_t silent_ns,
                                    const struct whylate_step *own, uint64_t earliest_ns)
{
    uint64_t latest_ns = WLY_MIN(own->end_ns + HAND_OVER_NS, silent_ns);
    for (size_t i = WLY_FIRST_AFTER(&sender->spans, own->start_ns + HAND_OVER_NS);
         i < sender->spans.count && sender->spans.items[i].time_ns < latest_ns; i++) {
        if (sender->spans.items[i].state == WHYLATE_STATE_BLOCKED) {
            uint64_t time_ns = sender->spans.items[i].time_ns;
            return time_ns >= earliest_ns ? WLY_MIN(time_ns, own->end_ns) : 0;
        }
    }
    return 0;
}

static uint64_t hand_over_ns(const struct wly_thread_history *sender,
                             const struct wly_thread_history *receiver,
                             const struct whylate_hop *hop, const struct whylate_step *own)
{
    uint64_t silent_ns = silent_until_ns(sender, hop->from_record->time_ns);
    if (own->cause == WHYLATE_CAUSE_AWAITING) {
        return hand_over_to_sleeper(sender, silent_ns,
                                    last_ns_in(receiver, own, WHYLATE_STATE_BLOCKED, true));
    }
    if (own->cause > WHYLATE_CAUSE_PREEMPTED || own->running_ns < SHORTEST_STALL_NS) {
        return 0;
    }
    bool was_kept_off =
        last_ns_in(receiver, own, WHYLATE_STATE_PREEMPTED, true) + HAND_OVER_NS > own->end_ns;
    uint64_t looked_ns =
        was_kept_off ? last_ns_in(receiver, own, WHYLATE_STATE_PREEMPTED, false) : own->end_ns;
    return hand_over_to_poller(sender, silent_ns, own,
                               looked_ns - WLY_MIN(looked_ns, HAND_OVER_NS));
}

static struct wly_lead find_sender(const struct chain *chain, const struct whylate_hop *hop,
                                   const struct wly_thread_history *receiver, struct wly_lead lead)
{
    const struct whylate_step *own = chain->steps;
    const struct whylate_stream_info *from =
        whylate_reader_stream(chain->history->reader, hop->from_record->stream);
    const struct wly_thread_history *sender =
        from->input == chain->input && from->tid != own->tid && from->tid
            ? wly_history_thread(chain->history, from->input, (uint64_t)from->tid)
            : NULL;
    if (lead.tie == WHYLATE_TIE_WAKER && sender && lead.tid == sender->tid) {
        lead.tie = WHYLATE_TIE_SENDER;
    }
    uint64_t time_ns = !lead.tie && sender ? hand_over_ns(sender, receiver, hop, own) : 0;
    if (time_ns > own->start_ns + WLY_MAX(SHORTEST_STALL_NS, (own->end_ns - own->start_ns) / 2)) {
        return (struct wly_lead){WHYLATE_TIE_SENDER, sender->tid, own->start_ns, time_ns};
    }
    return lead;
}

static void follow_own_hop(struct chain *chain, const struct whylate_hop *hop,
                           const struct wly_thread_history *thread)
{
    struct whylate_step *own = chain->steps;
    const struct wly_silence *silence =
        thread ? wly_silence_over(thread, own->start_ns, own->end_ns) : NULL;
    if (silence && silence->time_ns == own->end_ns) {
        own->start_ns = WLY_MAX(own->start_ns, silence->since_ns); /* past any that were ahead */
    }
    struct wly_lead lead = describe(chain, thread, own);
    if (thread && hop->evidence && hop->evidence->was_overtaken) {
        lead = find_backend(thread, own->start_ns, own->end_ns);
        own->ending = WHYLATE_ENDS_AT_EDGE;
    }
    lead = thread ? find_sender(chain, hop, thread, lead) : lead;
    follow(chain, lead);
    if (lead.tie == WHYLATE_TIE_SENDER && chain->count > 1 && !chain->steps[1].has_id) {
        chain->steps[1].has_id = true;
        chain->steps[1].id = own->id;
    }
}

static bool is_a_state(uint32_t cause)
{
    return cause <= WHYLATE_CAUSE_UNKNOWN || cause == WHYLATE_CAUSE_THROTTLED;
}

static void follow_state_beneath(struct chain *chain, uint32_t stream, uint64_t start_ns,
                                 uint64_t end_ns)
{
    struct whylate_step *step = add_step(chain, WHYLATE_TIE_BENEATH, start_ns, end_ns);
    step->has_id = step[-1].has_id;
    step->id = step[-1].id;
    struct wly_lead lead = describe(chain, place_on_stream(chain, step, stream), step);
    if (step->cause == WHYLATE_CAUSE_UNKNOWN) {
        chain->count--;
    }
    follow(chain, lead);
}

/* The longest of the hop's stretches that were declared to be `cause`. False if there is none. */
static bool follow_declared(struct chain *chain, const struct whylate_journey *journey,
                            const char *cause)
{
    const struct whylate_hop *hop = journey->verdict.hop;
    const struct whylate_record *longest = NULL;
    uint64_t longest_ns = 0;
    uint64_t previous_ns = hop->from_record->time_ns;
    for (size_t i = 0; i < journey->record_count; i++) {
        const struct whylate_record *record = journey->records[i];
        const struct whylate_event *event =
            whylate_reader_event(chain->history->reader, record->event);
        if (!*event->cause || record->time_ns < previous_ns ||
            record->time_ns > hop->to_record->time_ns) {
            continue;
        }
        if (strcmp(event->cause, cause) == 0 && record->time_ns - previous_ns > longest_ns) {
            longest = record;
            longest_ns = record->time_ns - previous_ns;
        }
        previous_ns = record->time_ns;
    }
    if (longest) {
        follow_state_beneath(chain, longest->stream, longest->time_ns - longest_ns,
                             longest->time_ns);
    }
    return longest != NULL;
}

/* In a pile-up no one piece of work stands out, so the step is the whole wait. */
static void follow_backlog(struct chain *chain, const struct whylate_verdict *verdict,
                           struct whylate_step *step)
{
    const struct whylate_backlog *backlog = wly_backlog_of(verdict);
    bool is_pile_up = backlog->end_ns - backlog->start_ns < verdict->excess_ns / 2;
    if (!is_pile_up) {
        step->start_ns = backlog->start_ns;
        step->end_ns = backlog->end_ns;
        step->has_id = !backlog->is_activity;
        step->id = backlog->id;
    }
    if (!is_pile_up && backlog->is_activity) {
        uint32_t number =
            wly_names_add_bytes(&chain->store->texts, backlog->from,
                                (size_t)(strrchr(backlog->from, '.') - backlog->from));
        step->on = step->activity = chain->store->texts.texts.items[number];
    }
    const struct wly_thread_history *thread = place_on_stream(chain, step, backlog->stream);
    if (!is_pile_up && !(is_a_state(backlog->cause) && thread && thread->spans.count)) {
        step->cause = backlog->cause;
        step->ns = backlog->cause_ns;
        if (thread) {
            find_message(chain, thread, step);
        }
        if (thread && !is_a_state(step->cause)) {
            follow_state_beneath(chain, backlog->stream, step->start_ns, step->end_ns);
        }
        return;
    }
    follow(chain, describe(chain, thread, step));
    if (is_pile_up && step->cause == WHYLATE_CAUSE_UNKNOWN && step->tie == WHYLATE_TIE_AHEAD) {
        chain->count--;
    }
}

size_t wly_chain_follow(const struct wly_history *history, const struct whylate_journey *journey,
                        const char *cause, struct wly_step_store *store,
                        struct whylate_step steps[WLY_MAX_STEPS])
{
    const struct whylate_verdict *verdict = &journey->verdict;
    const struct whylate_hop *hop = verdict->hop;
    uint32_t stream = hop->to_record->stream;
    struct chain chain = {history, store, whylate_reader_stream(history->reader, stream)->input,
                          steps, 0};
    struct whylate_step *own =
        add_step(&chain, WHYLATE_TIE_NONE, hop->from_record->time_ns, hop->to_record->time_ns);
    const struct wly_thread_history *thread = place_on_stream(&chain, own, stream);
    own->has_id = true;
    own->id = journey->id;
    if (verdict->other_branch) {
        follow_backlog(&chain, verdict, own);
        return chain.count;
    }
    own->cause = verdict->cause;
    own->ns = verdict->cause_ns;
    const struct whylate_backlog *backlog = wly_backlog_of(verdict);
    if (backlog && backlog->from) {
        follow_backlog(&chain, verdict,
                       add_step(&chain, WHYLATE_TIE_AHEAD, own->start_ns, own->end_ns));
        own->on = own->activity = chain.count > 1 ? steps[1].activity : NULL;
    } else if (!follow_declared(&chain, journey, cause) &&
               (is_a_state(own->cause) || own->cause == WHYLATE_CAUSE_AWAITING)) {
        follow_own_hop(&chain, hop, thread);
    }
    return chain.count;
}
