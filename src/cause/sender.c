#include "cause/sender.h"

/* From a sender's call to its receiver's running, and to the sender's next stamp or sleep. */
#define HAND_OVER_NS 300000U
#define SHORTEST_STALL_NS (4 * HAND_OVER_NS)

/* The thread that a hop waited for, up to `until_ns`. */
struct culprit {
    uint32_t tid; /* 0 for none */
    uint64_t until_ns;
};

/* An event loop is woken for many messages. The last waking before this one's stamp is for it if
 * nothing else was stamped in between, and its waker had been busy with it if it woke the loop for
 * nothing else meanwhile. */
static struct culprit find_backend(const struct wly_thread_history *loop, uint64_t start_ns,
                                   uint64_t end_ns)
{
    size_t silence = WLY_FIRST_AFTER(&loop->silences, end_ns);
    size_t at = WLY_FIRST_AFTER(&loop->wakings, end_ns);
    if (!silence || loop->silences.items[silence - 1].time_ns != end_ns || !at ||
        loop->wakings.items[at - 1].time_ns <
            WLY_MAX(start_ns, loop->silences.items[silence - 1].since_ns)) {
        return (struct culprit){0};
    }
    struct wly_waking last = loop->wakings.items[--at];
    while (at-- > 0 && loop->wakings.items[at].time_ns > start_ns + (end_ns - start_ns) / 4) {
        if (loop->wakings.items[at].waker == last.waker) {
            return (struct culprit){0};
        }
    }
    return (struct culprit){last.waker, last.time_ns};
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
                             const struct wly_thread_history *receiver, uint64_t sent_ns,
                             const struct whylate_step *own)
{
    uint64_t silent_ns = silent_until_ns(sender, sent_ns);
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

static void lead_to(struct wly_leads *leads, enum whylate_tie tie, struct culprit culprit,
                    uint64_t since_ns)
{
    wly_leads_free(leads);
    if (culprit.tid && culprit.until_ns > since_ns) {
        struct wly_lead *lead = WLY_APPEND(&leads->all);
        *lead = (struct wly_lead){.tie = tie, .tid = culprit.tid};
        wly_intervals_add(&lead->times, since_ns, culprit.until_ns, 1);
    }
}

void wly_find_sender(const struct wly_history *history, const struct wly_hand_over *hop,
                     const struct wly_thread_history *receiver, const struct whylate_step *own,
                     struct wly_leads *leads)
{
    if (hop->was_overtaken) {
        lead_to(leads, WHYLATE_TIE_WAKER, find_backend(receiver, own->start_ns, own->end_ns),
                own->start_ns);
    }
    const struct whylate_stream_info *from = whylate_reader_stream(history->reader, hop->stream);
    const struct wly_thread_history *sender =
        from->input == receiver->input && from->tid != own->tid && from->tid
            ? wly_history_thread(history, from->input, (uint64_t)from->tid)
            : NULL;
    for (size_t i = 0; sender && i < leads->all.count; i++) {
        struct wly_lead *lead = &leads->all.items[i];
        if (lead->tie == WHYLATE_TIE_WAKER && lead->tid == sender->tid) {
            lead->tie = WHYLATE_TIE_SENDER;
        }
    }
    if (sender && !leads->all.count) {
        uint64_t time_ns = hand_over_ns(sender, receiver, hop->sent_ns, own);
        uint64_t least_ns = WLY_MAX(SHORTEST_STALL_NS, (own->end_ns - own->start_ns) / 2);
        if (time_ns > own->start_ns + least_ns) {
            lead_to(leads, WHYLATE_TIE_SENDER, (struct culprit){sender->tid, time_ns},
                    own->start_ns);
        }
    }
}
