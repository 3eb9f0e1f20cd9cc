#include "cause/link_history.h"

#include <inttypes.h>

#define LEAST_ITEMS_FORGOTTEN 65536U

struct wly_link_term {
    enum wly_link_step step;
    bool is_wait;
    bool has_cause; /* one of the waits' causes */
    bool has_id, is_of_journeys;
    enum wly_wait_cause cause;
    int behind, activity; /* fields, or -1 */
};

struct transaction {
    struct whylate_record last; /* without its values */
    struct wly_hold longest;    /* all zero if there is none */
    uint64_t came_ticks;        /* to the unit of `last`; 0 if that was before this stretch */
    struct wly_link_past *came_by;
};

/* When a unit last sent anything, and the pause before that which is most worth remembering. */
struct wly_sending {
    double last_ns;
    double pause_since_ns, pause_until_ns;
};

bool wly_has_links(const struct whylate_reader *reader)
{
    for (uint32_t i = 0; i < whylate_reader_event_count(reader); i++) {
        if (wly_link_step_of(whylate_reader_event(reader, i))) {
            return true;
        }
    }
    return false;
}

static struct wly_link_term make_term(const struct whylate_event *event)
{
    struct wly_link_term term = {
        .step = wly_link_step_of(event),
        .has_id = event->kind != WHYLATE_KIND_NOTE,
        .is_of_journeys = !*event->space &&
                          (event->kind == WHYLATE_KIND_STAGE || event->kind == WHYLATE_KIND_CAUSE),
        .behind = whylate_event_find_field(event, "behind"),
    };
    enum wly_wait_detail detail = WLY_DETAIL_NONE;
    term.has_cause = term.is_wait = wly_is_wait(event, &term.cause, &detail);
    term.activity = term.is_wait && detail == WLY_DETAIL_ACTIVITY ? WLY_WAIT_DETAIL : -1;
    for (enum wly_wait_cause cause = 0; term.step && cause < WLY_WAIT_CAUSE_COUNT; cause++) {
        if (strcmp(event->cause, wly_wait_cause_name(cause)) == 0) {
            term.has_cause = true;
            term.cause = cause;
        }
    }
    return term;
}

static const struct wly_link_term *term_of(struct wly_link_history *history, uint32_t event)
{
    while (history->terms.count <= event) {
        const struct wly_link_term term =
            make_term(whylate_reader_event(history->reader, (uint32_t)history->terms.count));
        *WLY_APPEND(&history->terms) = term;
    }
    return &history->terms.items[event];
}

static const struct whylate_stream_info *stream_of(const struct wly_link_history *history,
                                                   uint32_t stream)
{
    return whylate_reader_stream(history->reader, stream);
}

bool wly_is_one_unit(const struct wly_link_history *history, uint32_t stream, uint32_t other)
{
    const struct whylate_stream_info *a = stream_of(history, stream);
    const struct whylate_stream_info *b = stream_of(history, other);
    return stream == other || (a->input == b->input && strcmp(a->role, b->role) == 0);
}

static const char *keep(const struct wly_link_history *history, const char *text)
{
    const uint32_t number = wly_names_add(history->texts, text);
    return history->texts->texts.items[number];
}

/* A stage says what a wait would: a FIFO's write was refused by it, its read was queued in it, and
 * otherwise its head was left waiting. */
static void place_stage(const struct wly_link_term *term, uint64_t link, struct wly_hold *hold)
{
    const bool is_left = term->cause == WLY_WAIT_BACKPRESSURE && term->step != WLY_LINK_ENTERED;
    hold->link = is_left || term->cause == WLY_WAIT_IN_FLIGHT ? link : WLY_NO_LINK;
    hold->on = hold->link == WLY_NO_LINK && term->cause != WLY_WAIT_OWN ? link : WLY_NO_LINK;
}

bool wly_hold_of(struct wly_link_history *history, const struct whylate_record *record,
                 const struct whylate_record *previous, struct wly_hold *hold)
{
    const struct wly_link_term *term = term_of(history, record->event);
    const struct whylate_exact_clock *clock = stream_of(history, record->stream)->clock;
    if (!term->has_cause || !clock) {
        return false;
    }
    const uint64_t *values = record->values;
    *hold = (struct wly_hold){.until_ticks = record->ticks,
                              .stream = record->stream,
                              .cause = term->cause,
                              .id = record->id,
                              .has_id = term->has_id,
                              .behind = term->behind < 0 ? 0 : values[term->behind],
                              .has_behind = term->behind >= 0};
    if (term->is_wait) {
        hold->since_ticks = values[WLY_WAIT_SINCE];
        hold->until_ticks = WLY_MIN(values[WLY_WAIT_UNTIL], record->ticks);
        hold->link = values[WLY_WAIT_LINK];
        hold->is_unshown = values[WLY_WAIT_ON] == WLY_UNSHOWN_LINK;
        hold->on = hold->is_unshown ? WLY_NO_LINK : values[WLY_WAIT_ON];
        hold->is_open = values[WLY_WAIT_OPEN];
        hold->activity =
            term->activity < 0 ? NULL : keep(history, whylate_record_text(record, term->activity));
    } else if (previous && stream_of(history, previous->stream)->clock &&
               stream_of(history, previous->stream)->clock->id == clock->id) {
        hold->since_ticks = previous->ticks;
        place_stage(term, values[0], hold);
    } else {
        return false;
    }
    if (hold->since_ticks >= hold->until_ticks) {
        return false;
    }
    hold->since_ns = (double)wly_fine_ns(clock, hold->since_ticks);
    hold->until_ns = (double)wly_fine_ns(clock, hold->until_ticks);
    return true;
}

const struct wly_link_past *wly_link_past_of(const struct wly_link_history *history,
                                             uint32_t stream, uint64_t link)
{
    return wly_map_get_pointer(&history->by_number, link, stream_of(history, stream)->input);
}

static struct wly_link_past *need_link(struct wly_link_history *history, uint32_t input,
                                       uint64_t number)
{
    struct wly_link_past *link = wly_map_get_pointer(&history->by_number, number, input);
    if (!link) {
        link = *WLY_APPEND(&history->links) = wly_allocate(1, sizeof *link);
        link->number = number;
        link->input = input;
        wly_map_put(&history->by_number, number, input, (uintptr_t)link);
    }
    return link;
}

static void note_sending(struct wly_sending *sending, double now_ns)
{
    const double worth_ns = 2 * sending->pause_until_ns - sending->pause_since_ns - now_ns;
    if (now_ns - sending->last_ns > worth_ns) {
        sending->pause_since_ns = sending->last_ns;
        sending->pause_until_ns = now_ns;
    }
    sending->last_ns = now_ns;
}

static void take_step(struct wly_link_history *history, const struct whylate_record *record,
                      const struct wly_link_term *term, const struct whylate_stream_info *stream,
                      struct transaction *transaction)
{
    struct wly_link_past *link = need_link(history, stream->input, record->values[0]);
    *(term->step >= WLY_LINK_INSIDE ? &link->receiver : &link->sender) = record->stream + 1;
    link->is_channel |= term->step == WLY_LINK_VALID;
    if (term->step == WLY_LINK_LEFT) {
        struct wly_passages *passages =
            term->has_id || record->id ? &link->passages : &link->signals;
        if (transaction) {
            transaction->came_by = link;
        }
        *WLY_APPEND(passages) =
            (struct wly_passage){(double)wly_fine_ns(stream->clock, record->ticks), record->id};
        history->items++;
    } else if (term->step == WLY_LINK_ENTERED || term->step == WLY_LINK_VALID) {
        note_sending(WLY_AT(&history->sendings, record->stream),
                     (double)wly_fine_ns(stream->clock, record->ticks));
    }
}

static void take_hold(struct wly_link_history *history, const struct wly_hold *hold, uint32_t input)
{
    if (hold->on != WLY_NO_LINK && hold->cause == WLY_WAIT_BACKPRESSURE) {
        need_link(history, input, hold->on)->sender = hold->stream + 1;
    }
    if (hold->link == WLY_NO_LINK || hold->link == hold->on || hold->cause == WLY_WAIT_IN_FLIGHT) {
        return;
    }
    struct wly_link_past *link = need_link(history, input, hold->link);
    link->receiver = hold->stream + 1;
    *WLY_APPEND(&link->stalls.all) = *hold;
    history->items++;
}

/* A unit that works on each transaction for a while, and sends them all the time, is not stalled.
 */
static bool is_held_up(struct wly_link_history *history, const struct wly_hold *hold)
{
    if (hold->cause != WLY_WAIT_OWN || hold->activity) {
        return hold->cause != WLY_WAIT_IN_FLIGHT;
    }
    const struct wly_sending *sending = WLY_AT(&history->sendings, hold->stream);
    const double silent_ns =
        WLY_MAX(wly_hold_overlap_ns(hold, sending->last_ns, hold->until_ns),
                wly_hold_overlap_ns(hold, sending->pause_since_ns, sending->pause_until_ns));
    return 2 * silent_ns >= wly_hold_ns(hold);
}

bool wly_is_open_wait(struct wly_link_history *history, const struct whylate_record *record)
{
    return term_of(history, record->event)->is_wait && record->values[WLY_WAIT_OPEN];
}

void wly_link_history_take(struct wly_link_history *history, const struct whylate_record *record)
{
    const struct whylate_stream_info *stream = stream_of(history, record->stream);
    history->has_loss |= record->event == WHYLATE_EVENT_LOSS && stream->clock;
    if (!stream->clock || record->event == WHYLATE_EVENT_LOSS) {
        return;
    }
    const struct wly_link_term term = *term_of(history, record->event);
    struct transaction *transaction =
        term.is_of_journeys ? wly_map_get_pointer(&history->transactions, record->id, stream->input)
                            : NULL;
    struct wly_hold hold;
    const bool has_hold =
        wly_hold_of(history, record, transaction ? &transaction->last : NULL, &hold);
    if (has_hold) {
        take_hold(history, &hold, stream->input);
    }
    const bool is_new = term.is_of_journeys && !transaction;
    if (is_new) {
        transaction = wly_allocate(1, sizeof *transaction);
        wly_map_put(&history->transactions, record->id, stream->input, (uintptr_t)transaction);
        history->items++;
    }
    if (transaction) {
        if (!term.is_wait && term.step != WLY_LINK_ENTERED &&
            (is_new || term.step == WLY_LINK_LEFT || transaction->last.stream != record->stream)) {
            transaction->came_ticks = record->ticks;
        }
        transaction->last = *record;
        transaction->last.ticks = term.is_wait && has_hold ? hold.until_ticks : record->ticks;
    }
    if (transaction && has_hold && wly_hold_ns(&hold) > wly_hold_ns(&transaction->longest) &&
        is_held_up(history, &hold)) {
        transaction->longest = hold;
    }
    if (transaction && transaction->came_by && has_hold && hold.link == WLY_NO_LINK &&
        hold.cause != WLY_WAIT_IN_FLIGHT) {
        *WLY_APPEND(&transaction->came_by->stays.all) = hold;
        history->items++;
    }
    if (term.step) {
        take_step(history, record, &term, stream, transaction);
    }
    const bool is_refused = has_hold && hold.is_open && hold.cause == WLY_WAIT_BACKPRESSURE &&
                            hold.link == WLY_NO_LINK && hold.on != WLY_NO_LINK;
    if (is_refused || term.step == WLY_LINK_ENTERED) {
        struct wly_link_past *link =
            need_link(history, stream->input, is_refused ? hold.on : record->values[0]);
        if (!transaction && record->id) { /* a send that was recognised by its payload */
            transaction = wly_map_get_pointer(&history->transactions, record->id, stream->input);
        }
        const uint64_t came_ticks = transaction  ? transaction->came_ticks
                                    : is_refused ? 0
                                                 : record->ticks;
        link->latest_came_ticks = WLY_MAX(link->latest_came_ticks, came_ticks);
        link->refusal = is_refused && !link->refusal.is_open ? hold : link->refusal;
    }
}

const struct wly_hold *wly_longest_hold_of(const struct wly_link_history *history, uint32_t stream,
                                           uint64_t id)
{
    const struct transaction *transaction =
        wly_map_get_pointer(&history->transactions, id, stream_of(history, stream)->input);
    return transaction && transaction->longest.until_ticks ? &transaction->longest : NULL;
}

/* These two return how many are left. */
static size_t forget_holds(struct wly_holds *holds, double before_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < holds->all.count; i++) {
        holds->all.items[kept] = holds->all.items[i];
        kept += holds->all.items[i].until_ns >= before_ns || holds->all.items[i].is_open;
    }
    return holds->all.count = kept;
}

static size_t forget_passages(struct wly_passages *passages, double before_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < passages->count; i++) {
        passages->items[kept] = passages->items[i];
        kept += passages->items[i].time_ns >= before_ns;
    }
    return passages->count = kept;
}

static void forget_transactions(struct wly_map *transactions, uint64_t before_ns)
{
    struct wly_map kept = {0};
    for (size_t i = 0; i < transactions->capacity; i++) {
        const struct wly_map_slot *slot = &transactions->slots[i];
        struct transaction *transaction = (struct transaction *)(uintptr_t)slot->value;
        if (transaction && transaction->last.time_ns >= before_ns && before_ns != UINT64_MAX) {
            wly_map_put(&kept, slot->key, slot->subkey, slot->value);
        } else {
            free(transaction);
        }
    }
    wly_map_free(transactions);
    *transactions = kept;
}

void wly_link_history_forget(struct wly_link_history *history, uint64_t before_ns)
{
    if (history->items < 2 * history->items_kept + LEAST_ITEMS_FORGOTTEN) {
        return;
    }
    forget_transactions(&history->transactions, before_ns);
    history->items = history->transactions.count;
    for (size_t i = 0; i < history->links.count; i++) {
        struct wly_link_past *link = history->links.items[i];
        history->items += forget_holds(&link->stalls, (double)before_ns) +
                          forget_holds(&link->stays, (double)before_ns) +
                          forget_passages(&link->passages, (double)before_ns) +
                          forget_passages(&link->signals, (double)before_ns);
    }
    history->items_kept = history->items;
}

const char *wly_link_text(struct wly_link_history *history, uint32_t stream, uint64_t link)
{
    if (link == WLY_NO_LINK) {
        return NULL;
    }
    const char *label = wly_link_name(&history->names, history->reader, link);
    const struct wly_link_past *past = wly_link_past_of(history, stream, link);
    char *text = label ? wly_copy_text(label)
                 : past && past->sender && past->receiver
                     ? wly_format_text("%s->%s", stream_of(history, past->sender - 1)->role,
                                       stream_of(history, past->receiver - 1)->role)
                     : wly_format_text("link %" PRIu64, link);
    const char *kept = keep(history, text);
    free(text);
    return kept;
}

void wly_link_history_free(struct wly_link_history *history)
{
    forget_transactions(&history->transactions, UINT64_MAX);
    for (size_t i = 0; i < history->links.count; i++) {
        free(history->links.items[i]->stalls.all.items);
        free(history->links.items[i]->stays.all.items);
        free(history->links.items[i]->passages.items);
        free(history->links.items[i]->signals.items);
        free(history->links.items[i]);
    }
    free(history->links.items);
    free(history->terms.items);
    free(history->sendings.items);
    wly_map_free(&history->by_number);
    wly_link_names_free(&history->names);
}
