/*
 * Recording a simulation. Part of <whylate/sim.h>.
 *
 * Each unit is a stream on its domain's exact clock, and links record their own events. Recording
 * changes no result, and the merged records are the same however the simulation is scheduled.
 */
#ifndef WHYLATE_SIM_TRACE_H
#define WHYLATE_SIM_TRACE_H

#include <whylate/event.h>

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

struct whylate_fifo;
struct whylate_port;
struct whylate_probe;
struct whylate_recorder;
struct whylate_sim;
struct whylate_sim_event;
struct whylate_unit;

/* All zero is lossless: a full ring makes the host wait, and simulated time does not notice. */
struct whylate_sim_trace_options {
    size_t ring_bytes; /* of each unit; 0: as WHYLATE_RING_SIZE says, or by the number of units */
    bool lossy;        /* drop and count records when a ring is full */
    bool replace;      /* a capture that is already in the directory */
    /* Also written while the simulation runs, in the capture's directory. */
    bool text;     /* text/, with a log for each domain */
    bool perfetto; /* timeline.pftrace */
};

/* Before the start: records into a capture directory. `options` may be NULL. */
bool whylate_sim_trace(struct whylate_sim *sim, const char *capture_directory,
                       const struct whylate_sim_trace_options *options);

/*
 * The same through a recorder of <whylate/stream.h>, for live readers. The caller provides the
 * collector or reader, and closes the recorder after whylate_sim_close_trace(). It adds its own
 * exports too, so `text` and `perfetto` are refused.
 */
bool whylate_sim_trace_into(struct whylate_sim *sim, struct whylate_recorder *recorder,
                            const struct whylate_sim_trace_options *options);

/*
 * Ends the recording; the simulation can run on without it. Returns false if the capture could not
 * be written, or a lossless one lost records. whylate_sim_destroy() closes too, but cannot report.
 */
bool whylate_sim_close_trace(struct whylate_sim *sim);

/* Before the start: keeps the link's own events out of the trace. */
bool whylate_fifo_leave_untraced(struct whylate_fifo *fifo);
bool whylate_port_leave_untraced(struct whylate_port *port);

/* Before the start, and after whylate_sim_trace() if there is to be a trace. */
struct whylate_sim_event *whylate_sim_add_event(struct whylate_sim *sim,
                                                const struct whylate_event *event);

/* In the unit's tick. `values` has a word for each field, as in <whylate/stream.h>. */
void whylate_unit_record(struct whylate_unit *unit, const struct whylate_sim_event *event,
                         uint64_t transaction, const uint64_t *values);

/*
 * In the unit's tick: from this edge on it is busy with work that belongs to no transaction, such
 * as "refresh". Whatever it keeps waiting meanwhile names that. The end is at the first edge that
 * is no part of it. Activities may nest, and the end is that of the innermost.
 */
void whylate_unit_begin_activity(struct whylate_unit *unit, const char *name);
void whylate_unit_end_activity(struct whylate_unit *unit);

/*
 * For whylate_counter_select() of <whylate/counter.h>, which counts with or without a trace. Free
 * the counter before the simulation. Like any state, it must not be shared between units.
 */
struct whylate_probe *whylate_sim_event_probe(struct whylate_sim_event *event);

/* For skipping work that only a record needs. */
bool whylate_unit_is_traced(const struct whylate_unit *unit);

#ifdef __cplusplus
}
#endif

#endif
