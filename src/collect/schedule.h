/* Questions about a stretch of the kernel's records, sorted by time. */
#ifndef WLY_COLLECT_SCHEDULE_H
#define WLY_COLLECT_SCHEDULE_H

#include "collect/perf.h"

/* A reading of a thread's total wait that takes longer is not used. */
#define WLY_RUN_DELAY_READ_NS 30000U

/* How long the wait that begins at `index` lasts, as far as the records go. */
uint64_t wly_wait_ns(const struct wly_perf_records *records, size_t index);

/* `index` is the switch that gave it a CPU. */
bool wly_blocks_again_at_once(const struct wly_perf_records *records, size_t index);

/* The task that had the CPU for longest while a thread waited for it; the first to take it may be a
 * passer-by. `index` is the thread's preemption, or else the switch that ended a wait of `wait_ns`.
 * Returns 0 if no task had it for long. */
uint32_t wly_preemptor_after(const struct wly_perf_records *records, size_t index);
uint32_t wly_preemptor_before(const struct wly_perf_records *records, size_t index,
                              uint64_t wait_ns);

/* Switch records do not say when a blocked thread was woken, so its wait for a CPU looks like more
 * blocking. But the kernel sums such waits, and that sum is read now and then.
 *
 * `index` is a switch that ended a block. Given the previous reading, and the thread's other time
 * off the CPU since then, this is the least that it must have waited for a CPU at the end of the
 * block. */
uint64_t wly_least_wake_up_wait_ns(const struct wly_perf_records *records, size_t index,
                                   uint64_t run_delay_ns, uint64_t other_off_cpu_ns);

#endif
