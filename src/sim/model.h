/* A simulation, its domains and its units, as every part of the library sees them. */
#ifndef WLY_SIM_MODEL_H
#define WLY_SIM_MODEL_H

#include <whylate/error.h>
#include <whylate/sim.h>

#include "base/memory.h"
#include "sim/calendar.h"
#include "sim/choose.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define WLY_SIM_NAME_BYTES 64
#define WLY_SIM_MESSAGE_BYTES 256
#define WLY_SIM_OPTION_COUNT (WHYLATE_SIM_RECORD_SCHEDULER + 1)
#define WLY_CACHE_LINE 64

#define WLY_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define WLY_ALWAYS_INLINE __attribute__((always_inline)) static inline

struct whylate_domain {
    struct whylate_sim *sim;
    struct whylate_sim_clock clock;
    uint32_t id;
    uint32_t index; /* in the calendar, which holds only the domains that have units */
    size_t unit_count;
    char name[WLY_SIM_NAME_BYTES];
};

struct whylate_unit {
    uint64_t cycle; /* first, so that its address costs nothing to find */
    whylate_tick_function *tick;
    void *state;
    uint64_t wake_cycle;
    struct wly_fifo_side *sides; /* in order of FIFO id */
    struct whylate_unit *next_in_domain;
    /* The wake cycle of a unit that is alone in its domain with at most one FIFO side, and else
     * never. Then what the serial scheduler needs of the first side, or stand-ins. */
    uint64_t plain_from;
    uint32_t *first_samples;
    const uint32_t *first_remote_gray;
    struct wly_fifo_side *further_sides;
    struct whylate_unit *next_in_actor;
    struct whylate_stream *stream; /* NULL unless traced */
    struct wly_waits *waits;       /* likewise */

    struct whylate_sim *sim;
    struct whylate_domain *domain;
    struct whylate_port *inputs;
    struct whylate_port *outputs;
    struct wly_actor *actor;
    size_t rank;          /* its place in the canonical order, from the start on */
    uint32_t first_phase; /* of its records: see links.c */
    uint32_t activity_depth;
    double seed_cost_ns; /* 0 if unknown */
    char path[WLY_SIM_NAME_BYTES];
};

struct wly_stop_request {
    bool made;
    struct whylate_sim_termination record;
    char message[WLY_SIM_MESSAGE_BYTES];
};

struct whylate_sim {
    /* From the start on, FIFOs are sorted by id, and units are in canonical order. */
    WLY_ARRAY(struct whylate_domain *) domains;
    WLY_ARRAY(struct whylate_unit *) units;
    WLY_ARRAY(struct whylate_port *) ports;
    WLY_ARRAY(struct whylate_fifo *) fifos;
    WLY_ARRAY(struct whylate_sim_event *) events;
    WLY_ARRAY(void *) allocations;
    uint64_t options[WLY_SIM_OPTION_COUNT];
    bool started;
    bool running;
    bool has_fifo_inside_domain;

    struct wly_calendar calendar;      /* between runs, its cycles count the completed edges */
    struct whylate_unit **first_units; /* for each clock of the calendar */
    uint64_t *limits;                  /* likewise: the cycle at which this run ends */
    uint64_t batches;
    uint32_t spare_samples[WHYLATE_FIFO_SAMPLES_];

    struct wly_choice choice;
    struct wly_actors *actors;
    struct wly_team *team;
    struct wly_trace *trace;

    /* Nonzero ends a run of plain edges: the simulation halts, or a unit has gone to sleep. It is
     * ORed into the calendar's entries. */
    atomic_uint interruption;
    atomic_bool halt;     /* a stop has been requested, or the simulation has failed */
    pthread_mutex_t lock; /* guards the rest, which ticks and other threads may set */
    struct wly_stop_request stop;
    bool stop_settled;
    atomic_bool failed;
    struct whylate_error error;
};

static inline bool wly_unit_is_ticking(const struct whylate_unit *unit)
{
    return &unit->cycle == whylate_ticking_cycle;
}

/* Both set the message and return false. After a failure the simulation never runs again. */
bool wly_sim_fail(struct whylate_sim *sim, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));
bool wly_sim_refuse(struct whylate_sim *sim, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

/* Whether the model may still be changed by `call`. */
bool wly_sim_is_open(struct whylate_sim *sim, const char *call);

/* Each of these fails the simulation, in the name of `what`, unless its argument is usable. */
bool wly_sim_check_name(struct whylate_sim *sim, const char *what, const char *name);
bool wly_sim_check_unit(struct whylate_sim *sim, const char *what, const struct whylate_unit *unit);
bool wly_sim_check_payload(struct whylate_sim *sim, const char *what, size_t payload_bytes);

/* Fails for a NULL argument, and passes on the refusal (a failed look-up, say) behind it. */
bool wly_sim_fail_on_null(struct whylate_sim *sim, const char *what, const char *missing);

/*
 * Zeroed memory that lives as long as the simulation and shares no cache line with anything else.
 * Pages of a large block are not touched. On NULL the simulation has failed.
 */
void *wly_sim_allocate(struct whylate_sim *sim, size_t bytes);

/* Sorts the units into canonical order: by domain id, then along zero-delay ports, then by path. */
bool wly_sim_order_units(struct whylate_sim *sim);

/* The time of the latest edge that any unit has completed, or zero; not in lowest terms. */
struct whylate_sim_time wly_sim_latest_edge(const struct whylate_sim *sim);

/* Runs on this thread up to the limits, max_batches or a halt. Returns the batches completed. */
uint64_t wly_run_serial(struct whylate_sim *sim, uint64_t max_batches);

static inline void wly_sim_interrupt(struct whylate_sim *sim)
{
    if (!sim->interruption) { /* so that the workers of a parallel run only read it */
        sim->interruption = WLY_ENTRY_JOINED;
    }
}

static inline bool wly_sim_halted(const struct whylate_sim *sim)
{
    return atomic_load_explicit(&sim->halt, memory_order_relaxed);
}

/* Payloads are aligned for any type. */
static inline size_t wly_padded_payload(size_t payload_bytes)
{
    const size_t alignment = _Alignof(max_align_t);
    return (payload_bytes + alignment - 1) / alignment * alignment;
}

/* One word is the usual payload, and worth saving the call for. */
static inline void wly_copy_payload(void *to, const void *from, size_t payload_bytes)
{
    if (__builtin_expect(payload_bytes == sizeof(uint64_t), 1)) {
        memcpy(to, from, sizeof(uint64_t));
    } else if (payload_bytes > 0) {
        memcpy(to, from, payload_bytes);
    }
}

#endif
