#include "cause/chain.h"

#include "cause/sender.h"
#include "format/clock.h"

/* Read before and after, for the stamps that bound a silence and the fields of its message. */
#define MARGIN_NS (2 * WLY_NS_PER_MS)

/* For the last stamp of whoever is then waited for. A longer wait reads back as far as it lasted.
 */
#define LEAST_LEAD_NS (20 * WLY_NS_PER_MS)

#define MAX_LEADS_COMPARED 16U

struct chain {
    const struct wly_history *history;
    struct wly_step_store *store;
    const struct whylate_journey *journey;
    uint32_t input;
    struct whylate_step steps[WLY_MAX_STEPS];
    uint64_t
        stamps_ns[WLY_MAX_STEPS]; /* of the stamp that a step's id is from; 0 for a message's */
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
    uint64_t wait_ns = hop->to_record->time_ns - WLY_MIN(*since_ns, hop->to_record->time_ns);
    *since_ns -= WLY_MIN(*since_ns, WLY_MAX(LEAST_LEAD_NS, wait_ns));
    *until_ns = WLY_MIN(hop->to_record->time_ns, UINT64_MAX - MARGIN_NS) + MARGIN_NS;
}

static struct whylate_step *add_step(struct chain *chain, enum whylate_tie tie, uint64_t start_ns,
                                     uint64_t end_ns)
{
    chain->stamps_ns[chain->count] = 0;
    struct whylate_step *step = &chain->steps[chain->count++];
    *step = (struct whylate_step){.tie = tie,
                                  .cause = WLY_ANY_CAUSE,
                                  .start_ns = start_ns,
                                  .end_ns = WLY_MAX(start_ns, end_ns)};
    return step;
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
    bool is_within_one = silence->since_ns && silence->id_before == silence->id_after;
    bool is_known = step->has_id && silence->time_ns == step->end_ns; /* as the end of its hop */
    if (is_within_one && !is_known) {
        step->has_id = true;
        step->id = silence->id_after;
        chain->stamps_ns[step - chain->steps] = silence->time_ns;
    } else if (!is_within_one && silence->since_ns &&
               silence->event_before != silence->event_after && silence->burst > 1) {
        step->shared_by = silence->burst;
        step->has_id &= step->tie == WHYLATE_TIE_NONE;
    }
    if (step->has_id && (is_within_one || step->id == silence->id_after) && silence->fields &&
        step->tie != WHYLATE_TIE_NONE) {
        keep_records(chain, step, silence->fields);
    }
}

static struct wly_leads describe_times(struct chain *chain, const struct wly_thread_history *thread,
                                       const struct wly_intervals *times, uint64_t usual_ns,
                                       struct whylate_step *step)
{
    if (!thread) {
        step->ns = step->cause == WLY_ANY_CAUSE ? wly_intervals_ns(times) : step->ns;
        step->cause = step->cause == WLY_ANY_CAUSE ? WHYLATE_CAUSE_UNKNOWN : step->cause;
        return (struct wly_leads){0};
    }
    struct wly_leads leads =
        wly_describe_step(chain->history, thread, times, usual_ns, chain->store, step);
    find_message(chain, thread, step);
    if (!step->activity && step->tie > WHYLATE_TIE_AHEAD) {
        step->activity = wly_activity_over(thread, step->start_ns, step->end_ns);
    }
    step->on = step->on ? step->on : step->activity;
    return leads;
}

static struct wly_leads describe(struct chain *chain, const struct wly_thread_history *thread,
                                 uint64_t usual_ns, struct whylate_step *step)
{
    struct wly_interval whole = {step->start_ns, step->end_ns, 1};
    struct wly_intervals times = {.all = {.items = &whole, .count = 1}};
    return describe_times(chain, thread, &times, usual_ns, step);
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

static struct wly_leads describe_lead(struct chain *chain, const struct wly_lead *lead)
{
    const struct wly_interval *times = lead->times.all.items;
    struct whylate_step *step =
        add_step(chain, lead->tie, times->start_ns, times[lead->times.all.count - 1].end_ns);
    return describe_times(chain, wly_step_on_thread(chain->history, step, chain->input, lead->tid),
                          &lead->times, 0, step);
}

/* Several threads may have held a lock in turn. Those that did the same count together, and the
 * longest of them stands for them. NULL if all are in the chain already. */
static const struct wly_lead *choose_lead(struct chain *chain, const struct wly_leads *leads)
{
    struct wly_ballot doings = {0};
    for (size_t i = 0; i < WLY_MIN(leads->all.count, MAX_LEADS_COMPARED); i++) {
        const struct wly_lead *lead = &leads->all.items[i];
        if (is_in_chain(chain, lead->tid)) {
            continue;
        }
        if (leads->all.count == 1) {
            return lead;
        }
        struct wly_leads further = describe_lead(chain, lead);
        wly_leads_free(&further);
        const struct whylate_step *step = &chain->steps[--chain->count];
        wly_vote(&doings, wly_key_of_both(step->function, step->call), step->cause, lead,
                 wly_intervals_ns(&lead->times), 1);
    }
    const struct wly_lead *chosen = wly_ballot_count(&doings).item;
    wly_ballot_free(&doings);
    return chosen;
}

/* Frees the leads. */
static void follow(struct chain *chain, struct wly_leads leads)
{
    for (const struct wly_lead *lead;
         chain->count < WLY_MAX_STEPS && (lead = choose_lead(chain, &leads));) {
        struct wly_leads further = describe_lead(chain, lead);
        wly_leads_free(&leads);
        leads = further;
    }
    wly_leads_free(&leads);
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
    /* The usual time of a hop between two threads is not the receiver's work. */
    bool is_within = hop->from_record->stream == hop->to_record->stream && !hop->is_rare;
    struct wly_leads leads = describe(chain, thread, is_within ? hop->typical_ns : 0, own);
    struct wly_hand_over hand_over = {hop->from_record->time_ns, hop->from_record->stream,
                                      hop->evidence && hop->evidence->was_overtaken};
    if (thread) {
        wly_find_sender(chain->history, &hand_over, thread, own, &leads);
        own->ending = hand_over.was_overtaken ? WHYLATE_ENDS_AT_EDGE : own->ending;
    }
    follow(chain, leads);
    if (chain->count > 1 && chain->steps[1].tie == WHYLATE_TIE_SENDER && !chain->steps[1].has_id) {
        chain->steps[1].has_id = true;
        chain->steps[1].id = own->id;
        chain->stamps_ns[1] = chain->stamps_ns[0];
    }
}

static void follow_state_beneath(struct chain *chain, uint32_t stream, uint64_t start_ns,
                                 uint64_t end_ns)
{
    struct whylate_step *step = add_step(chain, WHYLATE_TIE_BENEATH, start_ns, end_ns);
    step->has_id = step[-1].has_id;
    step->id = step[-1].id;
    chain->stamps_ns[chain->count - 1] = chain->stamps_ns[chain->count - 2];
    struct wly_leads leads =
        describe(chain, wly_step_on_stream(chain->history, step, stream), 0, step);
    if (step->cause == WHYLATE_CAUSE_UNKNOWN) {
        chain->count--;
    }
    follow(chain, leads);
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
    bool is_pile_up = wly_backlog_is_a_pile_up(chain->journey, backlog);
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
    const struct wly_thread_history *thread =
        wly_step_on_stream(chain->history, step, backlog->stream);
    if (!is_pile_up && !(wly_is_a_state(backlog->cause) && thread && thread->spans.count)) {
        step->cause = backlog->cause;
        step->ns = backlog->cause_ns;
        if (thread) {
            find_message(chain, thread, step);
        }
        if (thread && !wly_is_a_state(step->cause)) {
            follow_state_beneath(chain, backlog->stream, step->start_ns, step->end_ns);
        }
        return;
    }
    follow(chain, describe(chain, thread, is_pile_up ? 0 : wly_usual_ns_of(chain->journey, backlog),
                           step));
    if (is_pile_up && step->cause == WHYLATE_CAUSE_UNKNOWN && step->tie == WHYLATE_TIE_AHEAD) {
        chain->count--;
    }
}

static void follow_verdict(struct chain *chain, const char *cause)
{
    const struct whylate_journey *journey = chain->journey;
    const struct whylate_verdict *verdict = &journey->verdict;
    const struct whylate_hop *hop = verdict->hop;
    struct whylate_step *own =
        add_step(chain, WHYLATE_TIE_NONE, hop->from_record->time_ns, hop->to_record->time_ns);
    const struct wly_thread_history *thread =
        wly_step_on_stream(chain->history, own, hop->to_record->stream);
    if (!hop->from) { /* a gap between two cycles */
        own->activity = thread ? wly_activity_over(thread, own->start_ns, own->end_ns) : NULL;
        follow(chain, describe(chain, thread, 0, own));
        return;
    }
    own->has_id = true;
    own->id = journey->id;
    if (verdict->other_branch) {
        follow_backlog(chain, verdict, own);
        return;
    }
    own->cause = verdict->cause;
    own->ns = verdict->cause_ns;
    const struct whylate_backlog *backlog = wly_backlog_of(verdict);
    if (backlog && backlog->from) {
        follow_backlog(chain, verdict,
                       add_step(chain, WHYLATE_TIE_AHEAD, own->start_ns, own->end_ns));
        own->on = own->activity = chain->count > 1 ? chain->steps[1].activity : NULL;
    } else if (!follow_declared(chain, journey, cause) &&
               (wly_is_a_state(own->cause) || own->cause == WHYLATE_CAUSE_AWAITING)) {
        follow_own_hop(chain, hop, thread);
    }
}

static bool has_stamp(const struct whylate_journey *journey, uint64_t time_ns, uint64_t id)
{
    for (size_t i = 0; i < journey->record_count; i++) {
        if (journey->records[i]->time_ns == time_ns && journey->records[i]->id == id) {
            return true;
        }
    }
    return false;
}

void wly_chain_follow(const struct wly_history *history, struct whylate_journey *journey,
                      const char *cause, struct wly_step_store *store)
{
    uint32_t stream = journey->verdict.hop->to_record->stream;
    struct chain chain = {.history = history,
                          .store = store,
                          .journey = journey,
                          .input = whylate_reader_stream(history->reader, stream)->input};
    follow_verdict(&chain, cause);
    struct whylate_step *steps =
        wly_step_store_copy(store, chain.steps, chain.count * sizeof *steps);
    for (size_t i = 0; i < chain.count; i++) {
        if (!steps[i].has_id || !chain.stamps_ns[i]) {
            continue;
        }
        if (has_stamp(journey, chain.stamps_ns[i], steps[i].id)) {
            steps[i].id = journey->id;
        } else {
            *WLY_APPEND(&store->stamped.all) = (struct wly_stamped_step){
                &steps[i].id, &steps[i].has_id, chain.stamps_ns[i], chain.stamps_ns[i]};
        }
    }
    journey->chain = steps;
    journey->chain_count = chain.count;
}
