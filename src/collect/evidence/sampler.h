/* Samples of one running thread's stack. They cost the thread some microseconds each, so a sampler
 * exists only while the thread holds up a message. */
#ifndef WLY_COLLECT_EVIDENCE_SAMPLER_H
#define WLY_COLLECT_EVIDENCE_SAMPLER_H

#include "collect/evidence/glimpse.h"
#include "collect/perf_buffer.h"

struct wly_sampler {
    uint32_t tid;
    struct wly_perf_buffer buffer;
    int faults; /* a second event, or -1 */
    int64_t clock_offset_ns;
    uint64_t opened_ns, period_ns, latest_ns;
    bool sees_the_kernel;
    uint64_t covered_ns, counted_ns; /* of its running time, by samples; and when that was read */
};

/* Returns 0 or a negative errno value. */
int wly_sampler_open(struct wly_sampler *sampler, uint32_t tid, const struct wly_perf_reach *reach);
void wly_sampler_close(struct wly_sampler *sampler);

/* Sets the glimpse's registers, stack, time and span. False if no more have come. */
bool wly_sampler_next(struct wly_sampler *sampler, struct wly_thread_glimpse *glimpse);

/* The longer a stall lasts, the fewer samples a second it needs. */
void wly_sampler_pace(struct wly_sampler *sampler, uint64_t now_ns);

/* Running time of which the kernel gave no sample, in equal parts that lie between two times. */
struct wly_unsampled {
    uint64_t since_ns, until_ns;
    uint64_t count, each_ns;
};

/* Since the last call. Take the samples first. */
struct wly_unsampled wly_sampler_unsampled(struct wly_sampler *sampler);

#endif
