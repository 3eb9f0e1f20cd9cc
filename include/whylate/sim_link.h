/*
 * How simulated units pass data: registers inside a unit, ports inside a domain, and asynchronous
 * FIFOs between domains. Part of <whylate/sim.h>.
 *
 * Each copies payloads of a declared size, at most WHYLATE_SIM_MAX_PAYLOAD_BYTES, into storage of
 * its own. An end may be used only inside the tick of the unit that owns it; any other use fails
 * the simulation.
 */
#ifndef WHYLATE_SIM_LINK_H
#define WHYLATE_SIM_LINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WHYLATE_SIM_MAX_PAYLOAD_BYTES 65536

struct whylate_sim;
struct whylate_unit;
struct whylate_register;
struct whylate_port;
struct whylate_fifo;

/*
 * A two-phase pipeline register. A read gives what was written at an earlier edge, whatever has
 * been written at this one, so a unit may evaluate its stages in any order. It starts empty and
 * holds its value until written again.
 */
struct whylate_register *whylate_sim_add_register(struct whylate_sim *sim,
                                                  struct whylate_unit *owner, size_t payload_bytes);

/* NULL when empty. The pointer is good until the end of the tick. */
const void *whylate_register_read(struct whylate_register *reg);

/* A NULL payload empties the register. */
void whylate_register_write(struct whylate_register *reg, const void *payload);

/*
 * A queue between two units of one domain. What is sent at edge n can be received from edge
 * n + delay. With no delay the sender ticks before the receiver, and a cycle of such ports is
 * refused. `capacity` counts messages in flight and waiting; a place that is freed at one edge can
 * be filled from the next.
 */
struct whylate_port *whylate_sim_add_port(struct whylate_sim *sim, struct whylate_unit *sender,
                                          struct whylate_unit *receiver, size_t payload_bytes,
                                          uint32_t delay, uint32_t capacity);

bool whylate_port_can_send(struct whylate_port *port);
bool whylate_port_send(struct whylate_port *port, const void *payload); /* false when full */
const void *whylate_port_peek(struct whylate_port *port); /* NULL when nothing has arrived */
bool whylate_port_receive(struct whylate_port *port, void *payload); /* payload may be NULL */

/* A send that names the payload in traces. Keep the id when forwarding, and give each thing that is
 * under way an id of its own. */
bool whylate_port_send_as(struct whylate_port *port, uint64_t transaction_id, const void *payload);

/* Tells a trace that the transaction wants the port at this edge, and that the unit itself keeps it
 * back: another has won the port, or there is no credit. It counts as a refused send. */
void whylate_port_hold_back(struct whylate_port *port, uint64_t transaction_id);

/*
 * An asynchronous FIFO: Gray pointers, synchronizers of 2 to 64 stages, registered flags and a
 * registered read. The depth is a power of two from 2 to 2^30. The id and the name must be unique;
 * a name is spelled like a domain's. Every FIFO must be connected before the start.
 */
struct whylate_fifo *whylate_sim_add_fifo(struct whylate_sim *sim, uint32_t id, const char *name,
                                          uint32_t depth, uint32_t stages);
struct whylate_fifo *whylate_sim_find_fifo(struct whylate_sim *sim, const char *name);
bool whylate_fifo_connect(struct whylate_fifo *fifo, struct whylate_unit *writer,
                          struct whylate_unit *reader, size_t payload_bytes);

/*
 * The writer's side: at most one write an edge, refused while the full flag is set. The transaction
 * id names the payload in traces: keep it when forwarding, and do not reuse it for something else.
 */
bool whylate_fifo_full(struct whylate_fifo *fifo);
bool whylate_fifo_write(struct whylate_fifo *fifo, uint64_t transaction, const void *payload);

/*
 * The reader's side. A read moves the oldest entry to the output register, from which it can be
 * taken at a later edge. It is refused while the empty flag is set or the register is occupied, so
 * take first and then read. `transaction` and `payload` may be NULL.
 */
bool whylate_fifo_empty(struct whylate_fifo *fifo);
bool whylate_fifo_read(struct whylate_fifo *fifo);
bool whylate_fifo_output_valid(struct whylate_fifo *fifo);
bool whylate_fifo_take(struct whylate_fifo *fifo, uint64_t *transaction, void *payload);

#define WHYLATE_FIFO_MAX_STAGES 64

struct whylate_fifo_diagnostics {
    uint64_t writes; /* writes - reads entries are in the RAM */
    uint64_t reads;
    uint64_t takes;
    uint32_t depth;
    uint32_t stages;
    uint32_t write_gray;
    uint32_t read_gray;
    uint32_t write_gray_chain[WHYLATE_FIFO_MAX_STAGES]; /* in the reader's domain, newest first */
    uint32_t read_gray_chain[WHYLATE_FIFO_MAX_STAGES];  /* in the writer's domain */
    bool full;
    bool empty;
    bool output_valid;
};

/* Between runs only. */
bool whylate_fifo_diagnose(const struct whylate_fifo *fifo,
                           struct whylate_fifo_diagnostics *diagnostics);

#ifdef __cplusplus
}
#endif

#include <whylate/detail/fifo.h>

#endif
