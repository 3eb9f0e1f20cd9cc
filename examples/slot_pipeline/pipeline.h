/* A RAN controller on a 500 µs slot clock, and two dApps in processes of their own.
 *
 *     radio ─► slot handler ─► sender ══ ZeroMQ ══► each dApp's receiver and handler
 *       ▲                                                        │
 *       └─ next slot ◄─ receiver ◄══ ZeroMQ ══ sender ◄─ control ┘
 *
 * The IQ grid travels in shared memory, and an indication says which row holds it.
 */
#ifndef SLOT_PIPELINE_H
#define SLOT_PIPELINE_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "grid.h"

#define SLOT_NS 500000U
#define DAPP_COUNT 2U
#define MAX_STALLS 16U

enum stall_place {
    STALL_ENCODE, /* the controller's payload encoder */
    STALL_SEND,   /* its sender, before it frames the first subscriber's PDU */
    STALL_DAPP    /* the first dApp's handler */
};

struct stall {
    enum stall_place place;
    uint64_t slot;
    uint64_t ns;
};

struct settings {
    uint64_t slots;
    uint64_t skip_every; /* the encoder fails on every such slot; 0 for never */
    struct stall stalls[MAX_STALLS];
    unsigned stall_count;
    const char *csv_path;
    char down_address[128], up_address[128];
};

extern volatile sig_atomic_t is_interrupted;

/* Sleeps if a fault is planted there. */
void stall_if_planted(const struct settings *settings, enum stall_place place, uint64_t slot);

/* Prints the cause, as errno has it, and ends the process. */
_Noreturn void fail(const char *doing);

void run_controller(const struct settings *settings, struct grid_rows *rows);
void run_dapp(const struct settings *settings, const struct grid_rows *rows, uint8_t dapp);

#endif
