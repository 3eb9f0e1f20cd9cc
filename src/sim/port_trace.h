/* What ports record. docs/hardware.md lists the events. */
#ifndef WLY_SIM_PORT_TRACE_H
#define WLY_SIM_PORT_TRACE_H

#include "sim/port.h"
#include "sim/waits.h"

enum wly_port_event {
    WLY_PORT_OFFER,
    WLY_PORT_SEND,
    WLY_PORT_PUT, /* a send that names no transaction */
    WLY_PORT_RECEIVE,
    WLY_PORT_GET,
    WLY_PORT_EVENT_COUNT
};

/* What is in a slot. It is handed over with the payload. */
struct wly_port_entry {
    uint64_t id;
    enum wly_naming naming;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): keeps threads' lines apart */
struct wly_port_trace {
    struct wly_port_entry *entries;
    struct whylate_probe probes[WLY_PORT_EVENT_COUNT];
    _Alignas(WLY_CACHE_LINE) struct wly_output output;
    _Alignas(WLY_CACHE_LINE) struct wly_input input;
    uint32_t arrived; /* messages from the head on whose flight is over, and accounted for */
};

/* `name` is the port's own, or the one that ports share. */
bool wly_port_trace_open(struct whylate_port *port, uint64_t link, const char *name);
size_t wly_port_events_bytes(const char *name); /* of those that are named after it */
void wly_port_trace_close(struct whylate_port *port);

/* The traced halves of the calls of a tick. Each comes before the port changes. `transaction` is
 * NULL if the caller names none. */
void wly_port_trace_send(struct whylate_port *port, const uint64_t *transaction,
                         const void *payload, bool is_accepted);
void wly_port_trace_peek(struct whylate_port *port);
void wly_port_trace_receive(struct whylate_port *port);

/* For waits.c. */
bool wly_port_trace_find_head(struct wly_input *input);
void wly_port_trace_offer(const struct whylate_port *port, struct wly_wait *wait);
void wly_port_trace_commit_send(struct wly_waits *waits, const struct wly_port_send *send);
void wly_port_trace_queue_arrivals(const struct wly_waits *waits, struct wly_input *input);
void wly_port_trace_put_queued(const struct wly_waits *waits, struct wly_input *input);

#endif
