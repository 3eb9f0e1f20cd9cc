/* Counters in the manner of a PMU, for a program that acts on its own events. Part of the probe
 * library.
 *
 *     struct whylate_counter *misses = whylate_counter_new();
 *     whylate_counter_select(misses, &miss_probe, &miss_event, "kind == write", NULL);
 *     whylate_counter_on_overflow(misses, 1000, raise_interrupt, core);
 *     ...
 *     uint64_t count = whylate_counter_reset(misses);
 *
 * A counter counts inside the call that writes the record, so it is never behind and never loses
 * one. It counts the same whether the event is recorded, switched off or sampled, or recording is
 * off: a probe without a recorder may be written to a NULL stream.
 */
#ifndef WHYLATE_COUNTER_H
#define WHYLATE_COUNTER_H

#include <whylate/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

struct whylate_counter;

/* The record that made a counter overflow. It is valid during the callback. */
struct whylate_overflow {
    struct whylate_counter *counter;
    uint64_t count; /* with this record */
    uint64_t ticks; /* its edge; for a thread's stamp, nanoseconds on CLOCK_MONOTONIC */
    uint64_t id;
    const uint64_t *values;
};

/* It counts nothing until it selects. NULL if there is no memory. */
struct whylate_counter *whylate_counter_new(void);

/* From now on it counts the records of `probe`, which whylate_probe_define() made from `event`, in
 * place of what it counted before; with a NULL probe, nothing. `filter` is NULL or like
 * "bytes >= 64 and kind == write". `weight` is NULL, or a u64 field to add in place of 1.
 *
 * Returns 0, or -EINVAL with whylate_counter_problem(), and then changes nothing. While a probe is
 * selected, do not move it or define it again. Do not select or free during a write of the probe:
 * neither on another thread, nor in an overflow callback. */
int whylate_counter_select(struct whylate_counter *counter, struct whylate_probe *probe,
                           const struct whylate_event *event, const char *filter,
                           const char *weight);

/* The same for the macros of <whylate/record.h> that have this name, wherever they are in the
 * process. Fields are known only when a macro
 * runs: one that does not suit the filter or the weight is left out, with one line on standard
 * error and whylate_counter_problem(). Do not select or free during a stamp of that name. */
int whylate_counter_select_named(struct whylate_counter *counter, const char *name,
                                 const char *filter, const char *weight);

const char *whylate_counter_problem(const struct whylate_counter *counter);

/* Calls back whenever the count reaches or passes a multiple of `period`; 0 stops that. The call
 * comes on the writing thread, after every counter of the probe has counted the record. It may read
 * and reset counters, and write records. */
void whylate_counter_on_overflow(struct whylate_counter *counter, uint64_t period,
                                 void (*callback)(const struct whylate_overflow *overflow,
                                                  void *context),
                                 void *context);

/* These are safe on any thread. Resetting returns the count, and loses no record. */
uint64_t whylate_counter_value(const struct whylate_counter *counter);
uint64_t whylate_counter_reset(struct whylate_counter *counter);

/* The count as edge `ticks` began, whichever units have already run at that edge. For a probe that
 * is written on one clock, by one thread at a time, and not yet at a later edge. */
uint64_t whylate_counter_value_before(const struct whylate_counter *counter, uint64_t ticks);

void whylate_counter_free(struct whylate_counter *counter);

/* For simulator kernels: counts a record without recording it, even if the probe's recorder has
 * been closed. */
void whylate_count(const struct whylate_probe *probe, uint64_t ticks, uint64_t id,
                   const uint64_t *values);

#ifdef __cplusplus
}
#endif
#endif
