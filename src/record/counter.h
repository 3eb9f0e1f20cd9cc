/* How counters hook into probes.
 *
 * A selected probe's gate points at a byte that sends every record down the slow path, and its
 * `event` points at its first counter. The probes of macros cannot be reached from outside, but
 * their gates can: WHYLATE_GATE_UNDEFINED there makes them ask whether their name is counted.
 */
#ifndef WLY_RECORD_COUNTER_H
#define WLY_RECORD_COUNTER_H

#include <stdbool.h>

#include <whylate/counter.h>

#define WLY_GATE_COUNTED 0x08U
#define WLY_MAX_COUNTERS 64 /* on one probe, and by name */

/* For a counted probe: the gate that it would have otherwise, which says whether to record. */
const uint8_t *wly_recording_gate(const struct whylate_probe *probe);

void wly_count_by_name(const struct whylate_event *event, uint64_t time_ns, uint64_t id,
                       const uint64_t *values);

/* counter_names.c. `name` must last while the counter is listed. False if the list is full. */
bool wly_counter_enlist(struct whylate_counter *counter, const char *name);
void wly_counter_unlist(const struct whylate_counter *counter);
/* Start with `*place` at 0. NULL after the last. */
struct whylate_counter *wly_next_counter_named(const char *name, unsigned *place);
bool wly_has_counted_by_name(void); /* ever, in this process */
bool wly_is_counted_by_name(const struct whylate_event *event);

#endif
