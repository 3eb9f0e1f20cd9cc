/* What every thread did in a short stretch of an input, in detail. Feed it that stretch's records
 * in order; earlier switches and evidence may come first, and tell how the stretch began. */
#ifndef WLY_CAUSE_HISTORY_H
#define WLY_CAUSE_HISTORY_H

#include "base/names.h"
#include "cause/evidence.h"

/* A state, which lasts until the next span. */
struct wly_span {
    uint64_t time_ns;
    enum whylate_thread_state state;
    uint32_t cpu;
};

/* A snapshot or a sample. Texts are NULL if unknown, and equal texts are the same pointer. */
struct wly_sight {
    uint64_t time_ns;
    uint64_t ns; /* that a sample stands for, or a snapshot of one of many short blocks */
    uint32_t holder;
    uint32_t line;
    const char *function, *file, *call, *on, *stack;
};

struct wly_waking {
    uint64_t time_ns;
    uint32_t waker;
};

/* Some time within a longer one: a task's turn on a CPU, stolen time, or an activity. */
struct wly_period {
    uint64_t time_ns; /* its end */
    uint64_t since_ns, ns;
    uint32_t input, cpu, pid;
    const char *name;
};

struct wly_periods {
    WLY_ARRAY(struct wly_period) all;
};

#define WLY_KEPT_FIELD_WORDS 96U

/* One message's latest records that have fields: for each a struct whylate_record, and its values.
 */
struct wly_fields {
    uint64_t id;
    const char *space;
    size_t word_count;
    uint64_t words[WLY_KEPT_FIELD_WORDS];
};

/* The time between two stamps of a thread, where that is long. */
struct wly_silence {
    uint64_t time_ns; /* its end */
    uint64_t since_ns;
    uint64_t id_before, id_after;
    uint32_t event_before, event_after;
    uint32_t burst;            /* stamps of `event_after` in a row */
    struct wly_fields *fields; /* of `id_after`; may be NULL */
};

/* Every array is in order of `time_ns`, with which every item begins. */
struct wly_thread_history {
    uint32_t input, tid, pid;
    const char *task;
    WLY_ARRAY(struct wly_span) spans;
    WLY_ARRAY(struct wly_sight) snapshots, samples;
    WLY_ARRAY(struct wly_waking) wakings;
    WLY_ARRAY(struct wly_silence) silences;
    struct wly_periods stolen, activities, open_activities;
    struct wly_silence open; /* since its last stamp, if `since_ns` is set */
    size_t burst_after;      /* the silence whose burst goes on, plus 1 */
};

struct wly_history {
    const struct whylate_reader *reader;
    uint64_t since_ns;
    struct wly_names *texts; /* the caller's */
    struct wly_notes notes;
    struct wly_map threads; /* by tid and input */
    WLY_ARRAY(struct wly_thread_history *) by_stream;
    struct wly_periods turns;
    struct wly_map fields; /* by a hash of the id */
    uint64_t unknown_until_ns;
};

void wly_history_take(struct wly_history *history, const struct whylate_record *record);

/* Begins a later stretch. Only what tells how that begins is kept. */
void wly_history_move_to(struct wly_history *history, uint64_t since_ns);

/* The kernel's records that come next do not follow on from the last. */
void wly_history_forget_states(struct wly_history *history);

void wly_history_free(struct wly_history *history);

/* NULL if nothing is known of it. */
const struct wly_thread_history *wly_history_thread(const struct wly_history *history,
                                                    uint32_t input, uint64_t tid);

/* The index of the first item whose time is after `time_ns`, or the count. */
size_t wly_first_after(const void *items, size_t count, size_t item_bytes, uint64_t time_ns);
#define WLY_FIRST_AFTER(array, time_ns) \
    wly_first_after((array)->items, (array)->count, sizeof *(array)->items, time_ns)

#endif
