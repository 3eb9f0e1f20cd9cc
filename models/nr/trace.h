/* The state of a slot trace: trace.c keeps it between steps, and observe.c writes during them. */
#ifndef WHYLATE_NR_TRACE_H
#define WHYLATE_NR_TRACE_H

#include "model.h"
#include "nr_trace/packing.h"

#include <whylate/collect.h>
#include <whylate/stream.h>

/* How much of a frame's life has been written. */
enum nr_told {
    NR_TOLD_NOTHING,
    NR_TOLD_ARRIVAL,
    NR_TOLD_IN_ORDER,
    NR_TOLD_DELIVERY
};

struct nr_link_watch {
    struct nr_story story;
    uint32_t finished_count; /* the link's, at the last sample */
    int64_t due_ns;          /* of its next arrival or delivery */
    int64_t refused;         /* the link's counter, as far as it has been told */
    uint64_t *blocks; /* the id of each process's block, or 0; NULL while records are packed */
};

/* One traced UE. */
struct nr_watch {
    int ue;
    bool sampled; /* since the last reset, so that the next three are known */
    int cell, access;
    bool in_rlf;
    int64_t ul_queue_bytes; /* in its last uplink sample; -1 if the next must be written out */
    int64_t preambles;
    struct nr_link_watch links[NR_DIRECTIONS];
};

/* Between steps, which each sort them again. */
#define NR_MAX_HELD_RECORDS 32768

struct nr_held_record {
    uint64_t ticks, id;
    uint32_t record, first_value;
};

struct nr_env_trace {
    struct whylate_stream *stream;
    const struct whylate_probe *probes;
    struct nr_teller teller;
    WLY_ARRAY(struct nr_watch) watches; /* by UE */
    int64_t tick_ns, origin_ticks;
    int64_t due_ns;
    uint64_t last_block;
    bool packs;
    int64_t allowed_rows, rows_left; /* of this step; the latter is negative once they ran out */

    /* The edge is simulated after the slots but shares their time, so with one a step's records are
     * held back until they can be put in order. */
    bool holds_back;
    uint64_t held_from_ticks; /* between steps, while it holds back */
    WLY_ARRAY(struct nr_held_record) held;
    WLY_ARRAY(uint64_t) held_values;
};

struct nr_trace {
    char *directory; /* NULL with the process's own recorder */
    struct whylate_collector *collector;
    struct whylate_recorder *recorder; /* NULL from a flush until there is more to record */
    struct whylate_error failure;      /* of going on after a flush, in a call that cannot fail */
    struct whylate_probe probes[NR_RECORDS];
    struct whylate_exact_clock clock;
    struct nr_env_trace **envs; /* NULL for an env that was never traced */
    int64_t stream_count, frames, rows, refused;
    bool truncated, has_failed;
};

static inline uint64_t nr_ticks(const struct nr_env_trace *trace, int64_t run_ns)
{
    return (uint64_t)(trace->origin_ticks + run_ns / trace->tick_ns);
}

/* Takes `count` rows from the allowance. Once it fails, the env records nothing more. */
static inline bool nr_take_rows(struct nr_env_trace *trace, int count)
{
    trace->rows_left -= count;
    return trace->rows_left >= 0;
}

void wly_nr_hold_back(struct nr_env_trace *trace, int record, uint64_t ticks, uint64_t id,
                      const uint64_t *values, unsigned count);

WHYLATE_INLINE_ void nr_write(struct nr_env_trace *trace, int record, uint64_t ticks, uint64_t id,
                              const uint64_t *values, unsigned count)
{
    if (trace->holds_back) {
        wly_nr_hold_back(trace, record, ticks, id, values, count);
    } else {
        whylate_stream_write(trace->stream, &trace->probes[record], ticks, id, values, count);
    }
}

#define NR_WRITE(trace, record, ticks, id, ...)                                        \
    do {                                                                               \
        const uint64_t values_[] = {__VA_ARGS__};                                      \
        nr_write(trace, record, ticks, id, values_, sizeof values_ / sizeof *values_); \
    } while (0)

/* The same for a row of the events or samples table, which counts against max_events. */
#define NR_WRITE_ROW(trace, ...)          \
    do {                                  \
        if (nr_take_rows(trace, 1)) {     \
            NR_WRITE(trace, __VA_ARGS__); \
        }                                 \
    } while (0)

#endif
