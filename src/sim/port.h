/* A port: a queue with a delay, between two units of one domain. */
#ifndef WLY_SIM_PORT_H
#define WLY_SIM_PORT_H

#include "sim/model.h"

/* A slot of zeros is free from edge 0 and holds nothing. */
struct wly_slot {
    _Atomic uint64_t free_from;
    _Atomic uint64_t inverted_arrival; /* ~edge */
    _Alignas(max_align_t) char payload[];
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): keeps threads' lines apart */
struct whylate_port {
    /* The two units' cycles, unless the port is traced. So one comparison with the ticking unit's
     * keeps both misuse and tracing off the fast path. */
    const uint64_t *plain_sender, *plain_receiver;
    struct whylate_unit *sender;
    struct whylate_unit *receiver;
    char *slots;
    size_t slot_bytes;
    size_t payload_bytes;
    uint32_t delay;
    uint32_t capacity;
    struct whylate_port *next_output; /* of the sender */
    struct whylate_port *next_input;  /* of the receiver */
    struct wly_port_trace *trace;
    size_t serial; /* in order of making */
    bool is_left_untraced;

    _Alignas(WLY_CACHE_LINE) uint32_t tail; /* the slot to fill next */

    _Alignas(WLY_CACHE_LINE) uint32_t head; /* the slot to empty next */
    uint32_t noticed;                       /* messages from the head on that are known as old */
};

void wly_port_set_trace(struct whylate_port *port, struct wly_port_trace *trace);

static inline struct wly_slot *wly_slot_at(const struct whylate_port *port, uint32_t index)
{
    return (struct wly_slot *)(port->slots + index * port->slot_bytes);
}

/* Acquire, in these two: the other end's use of the payload comes before what they report. */
static inline uint64_t wly_slot_free_from(const struct wly_slot *slot)
{
    return atomic_load_explicit(&slot->free_from, memory_order_acquire);
}

static inline uint64_t wly_slot_arrival(const struct wly_slot *slot)
{
    return ~atomic_load_explicit(&slot->inverted_arrival, memory_order_acquire);
}

/* The index of the slot that is `place` after the head. */
static inline uint32_t wly_port_slot(const struct whylate_port *port, uint32_t place)
{
    const uint32_t index = port->head + place;
    return index < port->capacity ? index : index - port->capacity;
}

static inline uint64_t wly_port_arrival(const struct whylate_port *port, uint32_t place)
{
    return wly_slot_arrival(wly_slot_at(port, wly_port_slot(port, place)));
}

static inline bool wly_port_has_room(const struct whylate_port *port)
{
    return wly_slot_free_from(wly_slot_at(port, port->tail)) <= port->sender->cycle;
}

/* Whether one of a sleeping unit's ports has news for it at its current edge. */
bool wly_ports_wake(const struct whylate_unit *unit);

#endif
