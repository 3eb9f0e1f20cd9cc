/*
 * A send is recorded after the tick, so that a unit that peeks, sends and then receives still has
 * its stages in the order in which the transaction passed them.
 */
#include "sim/port_trace.h"

#include "sim/events.h"
#include "sim/hindsight.h"
#include "sim/reasons.h"
#include "sim/trace.h"

#include <stdio.h>

#define EVENT_NAME_BYTES ((size_t)4 * WLY_SIM_NAME_BYTES)

static struct whylate_event event_of(const char *port_name, enum wly_port_event which,
                                     char name[EVENT_NAME_BYTES])
{
    static const struct whylate_field field = {.name = WLY_PORT_FIELD, .type = WHYLATE_TYPE_U64};
    static const char *const endings[] = {"offer", "send", "put", "receive", "get"};
    const bool is_note = which == WLY_PORT_PUT || which == WLY_PORT_GET;
    snprintf(name, EVENT_NAME_BYTES, "%s.%s", is_note ? "port" : port_name, endings[which]);
    return (struct whylate_event){
        .name = name,
        .kind = is_note ? WHYLATE_KIND_NOTE : WHYLATE_KIND_STAGE,
        .fields = &field,
        .field_count = 1,
        .cause = which == WLY_PORT_RECEIVE ? wly_wait_cause_name(WLY_WAIT_IN_FLIGHT) : NULL,
        .place = which == WLY_PORT_OFFER  ? WHYLATE_PLACE_MAY_BEGIN
                 : which == WLY_PORT_SEND ? WHYLATE_PLACE_MIDDLE
                                          : WHYLATE_PLACE_INFERRED,
    };
}

size_t wly_port_events_bytes(const char *name)
{
    size_t bytes = 0;
    for (enum wly_port_event which = 0; which < WLY_PORT_EVENT_COUNT; which++) {
        char event_name[EVENT_NAME_BYTES];
        const struct whylate_event event = event_of(name, which, event_name);
        bytes += event.kind == WHYLATE_KIND_STAGE ? wly_event_bytes(&event) : 0;
    }
    return bytes;
}

static void define_events(struct whylate_port *port, const char *port_name)
{
    for (enum wly_port_event which = 0; which < WLY_PORT_EVENT_COUNT; which++) {
        char name[EVENT_NAME_BYTES];
        struct whylate_event event = event_of(port_name, which, name);
        event.phase = (which < WLY_PORT_RECEIVE ? port->sender : port->receiver)->first_phase;
        wly_trace_define(port->sender->sim, &port->trace->probes[which], &event);
    }
}

bool wly_port_trace_open(struct whylate_port *port, uint64_t link, const char *name)
{
    struct whylate_sim *sim = port->sender->sim;
    struct wly_port_trace *trace = wly_sim_allocate(sim, sizeof *trace);
    struct wly_port_entry *entries = wly_sim_allocate(sim, port->capacity * sizeof *entries);
    if (sim->failed) {
        return false;
    }
    trace->entries = entries;
    trace->output = (struct wly_output){.link = link, .receiver = port->receiver, .port = port};
    trace->input = (struct wly_input){.link = link, .sender = port->sender, .port = port};
    *WLY_APPEND(&port->sender->waits->outputs) = &trace->output;
    *WLY_APPEND(&port->receiver->waits->inputs) = &trace->input;
    wly_port_set_trace(port, trace);
    define_events(port, name);
    return !sim->failed;
}

void wly_port_trace_close(struct whylate_port *port)
{
    wly_port_set_trace(port, NULL);
}

static void put(const struct whylate_unit *unit, const struct wly_port_trace *trace,
                enum wly_port_event event, uint64_t id, uint64_t link)
{
    whylate_stream_write(unit->stream, &trace->probes[event], unit->cycle, id, &link, 1);
}

/*
 * A send that names nothing carries a transaction on if its payload begins with the id of one that
 * is at the unit. Not if it goes back to where that came from, since it may be an acknowledgement.
 */
static struct wly_wait *recognise(const struct whylate_port *port, const void *payload)
{
    uint64_t id;
    if (port->payload_bytes < sizeof id) {
        return NULL;
    }
    memcpy(&id, payload, sizeof id);
    struct wly_wait *wait = wly_waits_find(port->sender->waits, id);
    const bool goes_back = wait && wait->input && wait->input->sender == port->receiver;
    return wait && !wait->is_passed && !goes_back ? wait : NULL;
}

void wly_port_trace_send(struct whylate_port *port, const uint64_t *transaction,
                         const void *payload, bool is_accepted)
{
    struct wly_waits *waits = port->sender->waits;
    struct wly_wait *wait =
        transaction ? wly_waits_need(waits, *transaction) : recognise(port, payload);
    if (!is_accepted) {
        wly_waits_refuse(waits, &port->trace->output, wait);
        return;
    }
    wly_waits_accept(waits, &port->trace->output, wait);
    const struct wly_port_entry entry = {
        .id = wait ? wait->id : 0,
        .naming = transaction ? WLY_NAMED
                  : wait      ? WLY_RECOGNISED
                              : WLY_ANONYMOUS,
    };
    port->trace->entries[port->tail] = entry;
    *WLY_APPEND(&waits->sends) = (struct wly_port_send){port, entry.id, entry.naming};
}

void wly_port_trace_offer(const struct whylate_port *port, struct wly_wait *wait)
{
    put(port->sender, port->trace, WLY_PORT_OFFER, wait->id, port->trace->output.link);
    wait->is_new = false;
}

void wly_port_trace_commit_send(struct wly_waits *waits, const struct wly_port_send *send)
{
    const struct whylate_port *port = send->port;
    struct wly_wait *wait = send->naming == WLY_NAMED ? wly_waits_held(waits, send->id) : NULL;
    if (wait && wait->is_new) {
        wly_port_trace_offer(port, wait);
    }
    put(port->sender, port->trace, send->naming == WLY_NAMED ? WLY_PORT_SEND : WLY_PORT_PUT,
        send->id, port->trace->output.link);
    if (send->naming != WLY_ANONYMOUS) {
        wly_waits_forget(waits, send->id);
    }
}

/* The wait of the message that is `place` from the head, as it is when it arrives. */
static struct wly_wait flight_of(struct wly_input *input, uint32_t place)
{
    const struct whylate_port *port = input->port;
    const struct wly_port_entry *entry = &port->trace->entries[wly_port_slot(port, place)];
    return (struct wly_wait){.id = entry->id,
                             .naming = entry->naming,
                             .since = wly_port_arrival(port, place) - port->delay,
                             .reason = wly_plain_reason(WLY_WAIT_IN_FLIGHT),
                             .input = input};
}

bool wly_port_trace_find_head(struct wly_input *input)
{
    const struct whylate_port *port = input->port;
    if (wly_port_arrival(port, 0) > port->receiver->cycle) {
        return false;
    }
    input->has_head = true;
    input->head = flight_of(input, 0);
    input->head.is_head = true;
    if (port->trace->arrived > 0) {
        input->head.since += port->delay;
        input->head.reason = wly_queued_reason(input);
    } else {
        port->trace->arrived = 1;
    }
    return true;
}

void wly_port_trace_queue_arrivals(const struct wly_waits *waits, struct wly_input *input)
{
    const struct whylate_port *port = input->port;
    uint32_t *arrived = &port->trace->arrived;
    for (; *arrived < port->capacity && wly_port_arrival(port, *arrived) <= waits->unit->cycle;
         ++*arrived) {
        const struct wly_wait flight = flight_of(input, *arrived);
        wly_waits_put(waits, &flight, waits->unit->cycle, false);
    }
}

void wly_port_trace_put_queued(const struct wly_waits *waits, struct wly_input *input)
{
    for (uint32_t place = 1; place < input->port->trace->arrived; place++) {
        const struct wly_wait ahead = flight_of(input, place - 1);
        struct wly_wait wait = flight_of(input, place);
        wait.since += input->port->delay;
        wait.reason = (struct wly_wait_reason){.cause = WLY_WAIT_QUEUED,
                                               .on = input->link,
                                               .has_behind = ahead.naming != WLY_ANONYMOUS,
                                               .behind = ahead.id};
        wly_waits_put(waits, &wait, waits->unit->cycle, true);
    }
}

void wly_port_trace_peek(struct whylate_port *port)
{
    struct wly_waits *waits = port->receiver->waits;
    waits->peek_count += waits->peek_count == 0 || waits->peeked != &port->trace->input;
    waits->peeked = &port->trace->input;
}

void wly_port_trace_receive(struct whylate_port *port)
{
    struct wly_port_trace *trace = port->trace;
    struct wly_undecided *undecided = wly_waits_take(port->receiver->waits, &trace->input);
    trace->arrived--;
    const struct wly_wait *taken = &trace->input.head;
    wly_write_after(port->receiver->waits, undecided,
                    &trace->probes[taken->naming == WLY_NAMED ? WLY_PORT_RECEIVE : WLY_PORT_GET],
                    taken->naming == WLY_ANONYMOUS ? 0 : taken->id, &trace->input.link, NULL, 1);
}
