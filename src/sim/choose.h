/* Choosing between the serial and the parallel scheduler. */
#ifndef WLY_SIM_CHOOSE_H
#define WLY_SIM_CHOOSE_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct whylate_sim;

enum wly_reason {
    WLY_REASON_NOT_MEASURED,
    WLY_REASON_ASKED_FOR,
    WLY_REASON_ONE_ACTOR,
    WLY_REASON_ONE_CORE,
    WLY_REASON_NO_THREADS,
    WLY_REASON_CHEAP_TICKS,
    WLY_REASON_SHORT_RUNS,
    WLY_REASON_DID_NOT_PAY,
    WLY_REASON_DEAR_TICKS
};

/* All zero is the state before the first run. */
struct wly_choice {
    enum wly_reason reason;
    uint32_t workers; /* in the latest run; 0 counts as 1 */
    uint32_t cores;   /* 0 until needed */

    /* From serial stretches. */
    uint64_t stretch_batches;
    bool was_dear;
    uint64_t dear_ns; /* of the dear stretches in a row, but for the first */
    double tick_ns;
    double batch_ns;
    uint64_t serial_ns; /* all of them together */
    uint64_t retry_at_serial_ns;
    uint64_t retry_delay_ns;

    /* From parallel runs. */
    uint64_t watched_from_ns;
    uint64_t watched_ns; /* of the current period, in runs that have ended */
    double useful_ns;    /* what the period's edges would have taken in serial */
    double speedup;
    uint32_t poor_periods; /* in a row */

    char text[200];
};

/* Runs up to the limits, max_batches or a halt. */
void wly_choose_and_run(struct whylate_sim *sim, uint64_t max_batches);

/* For the holder of the window, during a parallel run that was not asked for. */
bool wly_choice_parallel_pays(struct whylate_sim *sim);

static inline uint64_t wly_host_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#endif
