#include "live/lane.h"

#include <dlfcn.h>

#include "base/units.h"
#include "format/evidence.h"
#include "format/pattern.h"
#include "stream/view.h"

void wly_lane_free(struct wly_lane *lane)
{
    if (lane->consumer.free) {
        lane->consumer.free(lane->consumer.state);
    }
    if (lane->queue) {
        wly_queue_free(lane->queue);
        wly_view_free(lane->reader);
    }
    if (lane->library) {
        dlclose(lane->library);
    }
    for (size_t i = 0; i < lane->selections.count; i++) {
        wly_selection_free(lane->selections.items[i]);
        free(lane->event_patterns.items[i]);
    }
    free(lane->selections.items);
    free(lane->event_patterns.items);
    free(lane->subscribed.takes.items);
    free(lane->subscribed.kept.items);
    free(lane->accepted.takes.items);
    free(lane->accepted.kept.items);
    free(lane->name);
    free(lane);
}

int wly_lane_narrow(struct wly_lane *lane, const char *events, const char *streams,
                    const char *where, struct whylate_error *error)
{
    struct wly_selection *selection = wly_selection_new(events, streams, where, error);
    if (!selection) {
        return -1;
    }
    *WLY_APPEND(&lane->selections) = selection;
    *WLY_APPEND(&lane->event_patterns) = wly_copy_text(events);
    lane->looks_at_records |= wly_selection_looks_at_records(selection);
    return 0;
}

static void meet(struct wly_sieve *sieve, bool takes)
{
    *WLY_APPEND(&sieve->takes) = takes;
    sieve->refuses_some |= !takes;
}

/* Whether the consumer asks for the event, as far as its being the kernel's goes. */
static bool is_asked_for(const struct wly_lane *lane, const struct whylate_event *event)
{
    bool is_asked = !wly_is_collectors(event) || lane->consumer.all_records;
    for (size_t i = 0; !is_asked && i < lane->selections.count; i++) {
        is_asked = wly_selection_names(lane->selections.items[i], event);
    }
    return is_asked;
}

/* The consuming end */

static void tell_of_failure(const struct wly_lane *lane, const struct whylate_error *error)
{
    const struct whylate_pass_options *options = lane->options;
    if (lane->queue && options->on_failure) {
        options->on_failure(lane->name, error->message, options->context);
    }
}

bool wly_lane_succeeded(struct wly_lane *lane, int status)
{
    if (status < 0) {
        tell_of_failure(lane, &lane->error);
        lane->failed = true;
        atomic_store(&lane->is_done, true);
    }
    return status >= 0;
}

void wly_lane_begin(struct wly_lane *lane)
{
    const struct whylate_consumer *consumer = &lane->consumer;
    if (consumer->begin) {
        wly_lane_succeeded(lane, consumer->begin(consumer->state, lane->reader, &lane->error));
    }
}

static bool offer_to_consumer(struct wly_lane *lane, uint32_t number)
{
    const struct whylate_consumer *consumer = &lane->consumer;
    const struct whylate_event *event = whylate_reader_event(lane->reader, number);
    if (number == WHYLATE_EVENT_LOSS || !consumer->event || !is_asked_for(lane, event)) {
        return true;
    }
    for (size_t i = 0; i < lane->event_patterns.count; i++) {
        if (!wly_patterns_match(lane->event_patterns.items[i], event->name)) {
            return true; /* the reading end has taken its records out */
        }
    }
    int status = consumer->event(consumer->state, number, event, &lane->error);
    return wly_lane_succeeded(lane, status) && status != WHYLATE_CONSUMER_SKIP;
}

static void offer_new_events(struct wly_lane *lane)
{
    struct wly_sieve *sieve = &lane->accepted;
    while (!lane->failed && sieve->takes.count < whylate_reader_event_count(lane->reader)) {
        meet(sieve, offer_to_consumer(lane, (uint32_t)sieve->takes.count));
    }
}

void wly_lane_deliver(struct wly_lane *lane, struct whylate_batch batch)
{
    offer_new_events(lane);
    if (lane->failed || !lane->consumer.batch) {
        return;
    }
    struct wly_sieve *sieve = &lane->accepted;
    if (sieve->refuses_some) {
        WLY_RESERVE(&sieve->kept, batch.count + 1); /* an empty batch has an address too */
        size_t count = 0;
        for (size_t i = 0; i < batch.count; i++) {
            sieve->kept.items[count] = batch.records[i];
            count += sieve->takes.items[batch.records[i].event];
        }
        batch = (struct whylate_batch){sieve->kept.items, count, batch.frontier_ns};
    }
    int status = lane->consumer.batch(lane->consumer.state, &batch, &lane->error);
    if (wly_lane_succeeded(lane, status) && status == WHYLATE_CONSUMER_SKIP) {
        atomic_store(&lane->is_done, true);
    }
}

void wly_lane_finish(struct wly_lane *lane)
{
    const struct whylate_consumer *consumer = &lane->consumer;
    if (atomic_load(&lane->filter_failed)) {
        return;
    }
    if (!atomic_load(&lane->is_done)) {
        offer_new_events(lane);
    }
    lane->finished = !lane->failed &&
                     (!consumer->finish ||
                      wly_lane_succeeded(lane, consumer->finish(consumer->state, &lane->error)));
}

/* The reading end */

bool wly_lane_is_open(struct wly_lane *lane)
{
    return !atomic_load(&lane->is_done) && !atomic_load(&lane->filter_failed);
}

static bool subscribe_to_new_events(struct wly_lane *lane)
{
    const struct whylate_reader *reader = lane->source;
    struct wly_sieve *sieve = &lane->subscribed;
    while (sieve->takes.count < whylate_reader_event_count(reader)) {
        uint32_t number = (uint32_t)sieve->takes.count;
        const struct whylate_event *event = whylate_reader_event(reader, number);
        int takes = is_asked_for(lane, event);
        for (size_t i = 0; number != WHYLATE_EVENT_LOSS && takes > 0 && i < lane->selections.count;
             i++) {
            takes =
                wly_selection_offer(lane->selections.items[i], number, event, &lane->filter_error);
        }
        if (takes < 0) {
            tell_of_failure(lane, &lane->filter_error);
            atomic_store(&lane->filter_failed, true);
            return false;
        }
        meet(sieve, takes);
        lane->takes_switches |= takes && event->kind == WHYLATE_KIND_SWITCH;
    }
    return true;
}

/* A derived record, or a gap in context switches, that the consumer has not asked for. */
static bool is_unasked(const struct wly_lane *lane, const struct whylate_record *record)
{
    if (lane->consumer.all_records) {
        return false;
    }
    return (record->flags & WHYLATE_RECORD_DERIVED) ||
           (record->event == WHYLATE_EVENT_LOSS && !lane->takes_switches &&
            whylate_reader_stream(lane->source, record->stream)->is_kernel);
}

static bool holds_unasked(const struct wly_lane *lane, const struct whylate_batch *batch)
{
    for (size_t i = 0; !lane->consumer.all_records && i < batch->count; i++) {
        if (is_unasked(lane, &batch->records[i])) {
            return true;
        }
    }
    return false;
}

static bool is_subscribed(struct wly_lane *lane, const struct whylate_record *record)
{
    bool takes = lane->subscribed.takes.items[record->event] && !is_unasked(lane, record);
    for (size_t i = 0; takes && lane->looks_at_records && i < lane->selections.count; i++) {
        takes = wly_selection_takes(lane->selections.items[i], lane->source, record);
    }
    return takes;
}

void wly_lane_feed(struct wly_lane *lane, struct whylate_batch batch)
{
    if (!wly_lane_is_open(lane) || !subscribe_to_new_events(lane)) {
        return;
    }
    struct wly_sieve *sieve = &lane->subscribed;
    if (sieve->refuses_some || lane->looks_at_records || holds_unasked(lane, &batch)) {
        WLY_RESERVE(&sieve->kept, batch.count + 1); /* an empty batch has an address too */
        size_t count = 0;
        for (size_t i = 0; i < batch.count; i++) {
            if (is_subscribed(lane, &batch.records[i])) {
                sieve->kept.items[count++] = batch.records[i];
            }
        }
        batch = (struct whylate_batch){sieve->kept.items, count, batch.frontier_ns};
    }
    if (lane->queue) {
        wly_queue_put(lane->queue, lane->source, &batch);
    } else {
        wly_lane_deliver(lane, batch);
    }
}

void wly_lane_warn(struct wly_lane *lane, bool has_read_all, struct wly_texts *warnings)
{
    /* Names in the part that was not read may well exist. */
    bool saw_all = !atomic_load(&lane->is_done) && has_read_all;
    for (size_t i = 0; saw_all && i < lane->selections.count; i++) {
        wly_selection_warn(lane->selections.items[i], lane->source, lane->name, warnings);
    }
    if (lane->queue && wly_queue_missed(lane->queue) > 0) {
        wly_texts_take(warnings,
                       wly_format_text("%s: it fell behind and missed %s records; narrow its "
                                       "subscription, or run it on the finished capture",
                                       lane->name, wly_count(wly_queue_missed(lane->queue)).text));
    }
    const struct whylate_consumer *consumer = &lane->consumer;
    const char *text;
    for (size_t i = 0; consumer->warning && (text = consumer->warning(consumer->state, i)); i++) {
        wly_texts_take(warnings, wly_format_text("%s: %s", lane->name, text));
    }
}
