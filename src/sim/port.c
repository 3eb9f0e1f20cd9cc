/*
 * Ports and pipeline registers.
 *
 * The two ends of a port share no counter. Each slot says from which edge it can be received, and
 * from which it can be filled again. An end that runs ahead on another thread can only turn "never"
 * into an edge that is still in the other end's future, so the other end sees the same either way.
 */
#include "sim/port.h"

#include <inttypes.h>

#define NEVER UINT64_MAX
#define MAX_CAPACITY (UINT32_C(1) << 30)

/* A slot of zeros is free from edge 0 and holds nothing. */
struct slot {
    _Atomic uint64_t free_from;
    _Atomic uint64_t inverted_arrival; /* ~edge */
    _Alignas(max_align_t) char payload[];
};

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
    const size_t slot_bytes = sizeof(struct slot) + wly_padded_payload(payload_bytes);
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
    };
    sender->outputs = port;
    receiver->inputs = port;
    *WLY_APPEND(&sim->ports) = port;
    return port;
}

static struct slot *slot_at(const struct whylate_port *port, uint32_t index)
{
    return (struct slot *)(port->slots + index * port->slot_bytes);
}

static uint32_t wrapped(const struct whylate_port *port, uint32_t index)
{
    return index < port->capacity ? index : index - port->capacity;
}

/* Acquire: the other end's use of the payload comes before what these two report. */
static uint64_t free_from(const struct whylate_port *port, uint32_t index)
{
    return atomic_load_explicit(&slot_at(port, index)->free_from, memory_order_acquire);
}

static uint64_t arrival(const struct whylate_port *port, uint32_t index)
{
    return ~atomic_load_explicit(&slot_at(port, index)->inverted_arrival, memory_order_acquire);
}

static bool has_room(const struct whylate_port *port)
{
    return free_from(port, port->tail) <= port->sender->cycle;
}

static bool has_message(const struct whylate_port *port)
{
    return arrival(port, port->head) <= port->receiver->cycle;
}

bool whylate_port_can_send(struct whylate_port *port)
{
    return is_ticking(port->sender, __func__) && has_room(port);
}

bool whylate_port_send(struct whylate_port *port, const void *payload)
{
    if (!is_ticking(port->sender, __func__) || !has_room(port)) {
        return false;
    }
    struct slot *slot = slot_at(port, port->tail);
    wly_copy_payload(slot->payload, payload, port->payload_bytes);
    atomic_store_explicit(&slot->free_from, NEVER, memory_order_relaxed);
    atomic_store_explicit(&slot->inverted_arrival, ~(port->sender->cycle + port->delay),
                          memory_order_release);
    port->tail = wrapped(port, port->tail + 1);
    return true;
}

const void *whylate_port_peek(struct whylate_port *port)
{
    if (!is_ticking(port->receiver, __func__) || !has_message(port)) {
        return NULL;
    }
    return slot_at(port, port->head)->payload;
}

bool whylate_port_receive(struct whylate_port *port, void *payload)
{
    if (!is_ticking(port->receiver, __func__) || !has_message(port)) {
        return false;
    }
    struct slot *slot = slot_at(port, port->head);
    if (payload) {
        wly_copy_payload(payload, slot->payload, port->payload_bytes);
    }
    atomic_store_explicit(&slot->inverted_arrival, ~NEVER, memory_order_relaxed);
    atomic_store_explicit(&slot->free_from, port->receiver->cycle + 1, memory_order_release);
    port->head = wrapped(port, port->head + 1);
    port->noticed -= port->noticed > 0;
    return true;
}

static bool message_arrives(struct whylate_port *port, uint64_t cycle)
{
    for (; port->noticed < port->capacity; port->noticed++) {
        const uint64_t edge = arrival(port, wrapped(port, port->head + port->noticed));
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
        if (unit->cycle > 0 && free_from(port, port->tail) == unit->cycle) {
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
