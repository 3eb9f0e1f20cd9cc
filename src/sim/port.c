/*
 * Ports and pipeline registers.
 *
 * The two ends of a port share no counter. Each slot says from which edge it can be received, and
 * from which it can be filled again. An end that runs ahead on another thread can only turn "never"
 * into an edge that is still in the other end's future, so the other end sees the same either way.
 */
#include "sim/port.h"

#include "sim/port_trace.h"

#include <inttypes.h>

#define NEVER UINT64_MAX
#define MAX_CAPACITY (UINT32_C(1) << 30)

struct whylate_register {
    struct whylate_unit *owner;
    size_t payload_bytes;
    uint64_t written_cycle; /* when the other half was written, or NEVER */
    unsigned shown;         /* the half that reads give */
    bool valid[2];
    _Alignas(max_align_t) char halves[];
};

static bool is_ticking(const struct whylate_unit *owner, const char *call)
{
    return wly_unit_is_ticking(owner) ||
           wly_sim_fail(owner->sim, "%s: only the tick of unit %s may do this", call, owner->path);
}

struct whylate_port *whylate_sim_add_port(struct whylate_sim *sim, struct whylate_unit *sender,
                                          struct whylate_unit *receiver, size_t payload_bytes,
                                          uint32_t delay, uint32_t capacity)
{
    if (!wly_sim_is_open(sim, __func__) || !wly_sim_check_unit(sim, __func__, sender) ||
        !wly_sim_check_unit(sim, __func__, receiver) ||
        !wly_sim_check_payload(sim, __func__, payload_bytes)) {
        return NULL;
    }
    if (sender->domain != receiver->domain) {
        wly_sim_fail(sim, "port from %s to %s: it crosses from domain %s to %s; use a FIFO",
                     sender->path, receiver->path, sender->domain->name, receiver->domain->name);
        return NULL;
    }
    if (capacity == 0 || capacity > MAX_CAPACITY) {
        wly_sim_fail(sim, "port from %s to %s: capacity %" PRIu32 " is outside 1 to 2^30",
                     sender->path, receiver->path, capacity);
        return NULL;
    }
    const size_t slot_bytes = sizeof(struct wly_slot) + wly_padded_payload(payload_bytes);
    struct whylate_port *port = wly_sim_allocate(sim, sizeof *port);
    char *slots = wly_sim_allocate(sim, capacity * slot_bytes);
    if (!port || !slots) {
        return NULL;
    }
    *port = (struct whylate_port){
        .sender = sender,
        .receiver = receiver,
        .next_output = sender->outputs,
        .next_input = receiver->inputs,
        .slots = slots,
        .slot_bytes = slot_bytes,
        .payload_bytes = payload_bytes,
        .delay = delay,
        .capacity = capacity,
        .serial = sim->ports.count,
    };
    wly_port_set_trace(port, NULL);
    sender->outputs = port;
    receiver->inputs = port;
    *WLY_APPEND(&sim->ports) = port;
    return port;
}

bool whylate_port_leave_untraced(struct whylate_port *port)
{
    if (!port || !wly_sim_is_open(port->sender->sim, __func__)) {
        return false;
    }
    port->is_left_untraced = true;
    return true;
}

void wly_port_set_trace(struct whylate_port *port, struct wly_port_trace *trace)
{
    static const uint64_t nobodys_cycle;
    port->trace = trace;
    port->plain_sender = trace ? &nobodys_cycle : &port->sender->cycle;
    port->plain_receiver = trace ? &nobodys_cycle : &port->receiver->cycle;
}

WLY_ALWAYS_INLINE uint32_t slot_after(const struct whylate_port *port, uint32_t index)
{
    return index + 1 < port->capacity ? index + 1 : 0;
}

WLY_ALWAYS_INLINE bool send(struct whylate_port *port, const void *payload)
{
    const uint64_t cycle = *whylate_ticking_cycle;
    struct wly_slot *slot = wly_slot_at(port, port->tail);
    if (wly_slot_free_from(slot) > cycle) {
        return false;
    }
    const uint64_t arrival = cycle + port->delay;
    port->tail = slot_after(port, port->tail);
    wly_copy_payload(slot->payload, payload, port->payload_bytes);
    atomic_store_explicit(&slot->free_from, NEVER, memory_order_relaxed);
    atomic_store_explicit(&slot->inverted_arrival, ~arrival, memory_order_release);
    return true;
}

WLY_ALWAYS_INLINE struct wly_slot *arrived_slot(const struct whylate_port *port)
{
    struct wly_slot *slot = wly_slot_at(port, port->head);
    return wly_slot_arrival(slot) <= *whylate_ticking_cycle ? slot : NULL;
}

WLY_ALWAYS_INLINE bool receive(struct whylate_port *port, void *payload)
{
    const uint64_t cycle = *whylate_ticking_cycle;
    struct wly_slot *slot = wly_slot_at(port, port->head);
    if (wly_slot_arrival(slot) > cycle) {
        return false;
    }
    port->head = slot_after(port, port->head);
    port->noticed -= port->noticed > 0;
    if (payload) {
        wly_copy_payload(payload, slot->payload, port->payload_bytes);
    }
    atomic_store_explicit(&slot->inverted_arrival, ~NEVER, memory_order_relaxed);
    atomic_store_explicit(&slot->free_from, cycle + 1, memory_order_release);
    return true;
}

/* Each slow path is for a traced port, or a misuse. */
#define SLOW_PATH __attribute__((noinline)) static

SLOW_PATH bool can_send_slow(struct whylate_port *port)
{
    if (!is_ticking(port->sender, "whylate_port_can_send")) {
        return false;
    }
    const bool has_room = wly_port_has_room(port);
    if (!has_room) {
        wly_waits_find_full(port->sender->waits, &port->trace->output);
    }
    return has_room;
}

SLOW_PATH bool send_slow(struct whylate_port *port, uint64_t transaction, const void *payload,
                         bool is_named)
{
    if (!is_ticking(port->sender, is_named ? "whylate_port_send_as" : "whylate_port_send")) {
        return false;
    }
    const bool has_room = wly_port_has_room(port);
    wly_port_trace_send(port, is_named ? &transaction : NULL, payload, has_room);
    return has_room && send(port, payload);
}

SLOW_PATH const void *peek_slow(struct whylate_port *port)
{
    const struct wly_slot *slot =
        is_ticking(port->receiver, "whylate_port_peek") ? arrived_slot(port) : NULL;
    if (slot) {
        wly_port_trace_peek(port);
    }
    return slot ? slot->payload : NULL;
}

SLOW_PATH bool receive_slow(struct whylate_port *port, void *payload)
{
    if (!is_ticking(port->receiver, "whylate_port_receive") || !arrived_slot(port)) {
        return false;
    }
    wly_port_trace_receive(port);
    return receive(port, payload);
}

bool whylate_port_can_send(struct whylate_port *port)
{
    return port->plain_sender == whylate_ticking_cycle ? wly_port_has_room(port)
                                                       : can_send_slow(port);
}

bool whylate_port_send(struct whylate_port *port, const void *payload)
{
    return port->plain_sender == whylate_ticking_cycle ? send(port, payload)
                                                       : send_slow(port, 0, payload, false);
}

bool whylate_port_send_as(struct whylate_port *port, uint64_t transaction_id, const void *payload)
{
    return port->plain_sender == whylate_ticking_cycle
               ? send(port, payload)
               : send_slow(port, transaction_id, payload, true);
}

void whylate_port_hold_back(struct whylate_port *port, uint64_t transaction_id)
{
    if (is_ticking(port->sender, __func__) && port->trace) {
        wly_port_trace_send(port, &transaction_id, NULL, false);
    }
}

const void *whylate_port_peek(struct whylate_port *port)
{
    if (WLY_UNLIKELY(port->plain_receiver != whylate_ticking_cycle)) {
        return peek_slow(port);
    }
    const struct wly_slot *slot = wly_slot_at(port, port->head);
    return wly_slot_arrival(slot) <= *whylate_ticking_cycle ? slot->payload : NULL;
}

bool whylate_port_receive(struct whylate_port *port, void *payload)
{
    return port->plain_receiver == whylate_ticking_cycle ? receive(port, payload)
                                                         : receive_slow(port, payload);
}

static bool message_arrives(struct whylate_port *port, uint64_t cycle)
{
    for (; port->noticed < port->capacity; port->noticed++) {
        const uint64_t edge = wly_port_arrival(port, port->noticed);
        if (edge >= cycle) {
            return edge == cycle;
        }
    }
    return false;
}

bool wly_ports_wake(const struct whylate_unit *unit)
{
    for (struct whylate_port *port = unit->inputs; port; port = port->next_input) {
        if (message_arrives(port, unit->cycle)) {
            return true;
        }
    }
    for (const struct whylate_port *port = unit->outputs; port; port = port->next_output) {
        if (unit->cycle > 0 && wly_slot_free_from(wly_slot_at(port, port->tail)) == unit->cycle) {
            return true;
        }
    }
    return false;
}

struct whylate_register *whylate_sim_add_register(struct whylate_sim *sim,
                                                  struct whylate_unit *owner, size_t payload_bytes)
{
    if (!wly_sim_is_open(sim, __func__) || !wly_sim_check_unit(sim, __func__, owner) ||
        !wly_sim_check_payload(sim, __func__, payload_bytes)) {
        return NULL;
    }
    struct whylate_register *reg =
        wly_sim_allocate(sim, sizeof *reg + 2 * wly_padded_payload(payload_bytes));
    if (reg) {
        reg->owner = owner;
        reg->payload_bytes = payload_bytes;
        reg->written_cycle = NEVER;
    }
    return reg;
}

/* A register is clocked when it is next used, so idle ones cost nothing. */
static void clock_register(struct whylate_register *reg)
{
    if (reg->written_cycle < reg->owner->cycle) {
        reg->shown ^= 1;
        reg->written_cycle = NEVER;
    }
}

static char *half(struct whylate_register *reg, unsigned index)
{
    return reg->halves + index * wly_padded_payload(reg->payload_bytes);
}

const void *whylate_register_read(struct whylate_register *reg)
{
    if (!is_ticking(reg->owner, __func__)) {
        return NULL;
    }
    clock_register(reg);
    return reg->valid[reg->shown] ? half(reg, reg->shown) : NULL;
}

void whylate_register_write(struct whylate_register *reg, const void *payload)
{
    if (!is_ticking(reg->owner, __func__)) {
        return;
    }
    clock_register(reg);
    const unsigned hidden = reg->shown ^ 1;
    reg->written_cycle = reg->owner->cycle;
    reg->valid[hidden] = payload != NULL;
    if (payload) {
        wly_copy_payload(half(reg, hidden), payload, reg->payload_bytes);
    }
}
