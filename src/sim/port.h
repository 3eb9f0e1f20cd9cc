/* A port: a queue with a delay, between two units of one domain. */
#ifndef WLY_SIM_PORT_H
#define WLY_SIM_PORT_H

#include "sim/model.h"

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): keeps threads' lines apart */
struct whylate_port {
    struct whylate_unit *sender;
    struct whylate_unit *receiver;
    struct whylate_port *next_output; /* of the sender */
    struct whylate_port *next_input;  /* of the receiver */
    char *slots;
    size_t slot_bytes;
    size_t payload_bytes;
    uint32_t delay;
    uint32_t capacity;

    _Alignas(WLY_CACHE_LINE) uint32_t tail; /* the slot to fill next */

    _Alignas(WLY_CACHE_LINE) uint32_t head; /* the slot to empty next */
    uint32_t noticed;                       /* messages from the head on that are known as old */
};

/* Whether one of a sleeping unit's ports has news for it at its current edge. */
bool wly_ports_wake(const struct whylate_unit *unit);

#endif
