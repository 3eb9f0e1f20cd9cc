#include "record/counter.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/filter.h"

#define MAX_COUNTERS_OF_PROBE 64
#define NO_WEIGHT (-1)

struct whylate_counter {
    struct whylate_event hook; /* first: what the probe's `event` points at */
    struct whylate_counter *next;
    struct whylate_probe *probe;
    const uint8_t *recording_gate;
    struct wly_filter filter;
    struct wly_bound_filter bound;
    int weight;

    uint64_t count;
    uint64_t latest_ticks, count_before_latest;
    uint64_t period;
    void (*callback)(const struct whylate_overflow *overflow, void *context);
    void *context;
    char problem[256];
};

static const uint8_t counted_gate = WHYLATE_GATE_ON | WHYLATE_GATE_SLOW | WLY_GATE_COUNTED;

static struct whylate_counter *first_counter(const struct whylate_probe *probe)
{
    return (struct whylate_counter *)probe->event;
}

const uint8_t *wly_recording_gate(const struct whylate_probe *probe)
{
    return first_counter(probe)->recording_gate;
}

struct whylate_counter *whylate_counter_new(void)
{
    return calloc(1, sizeof(struct whylate_counter));
}

static void unhook(struct whylate_counter *counter)
{
    struct whylate_probe *probe = counter->probe;
    if (!probe) {
        return;
    }
    struct whylate_counter *before = first_counter(probe);
    if (before == counter) {
        probe->event = counter->next ? &counter->next->hook : NULL;
        probe->gate = counter->next ? &counted_gate : counter->recording_gate;
    }
    for (; before; before = before->next) {
        before->next = before->next == counter ? counter->next : before->next;
    }
    counter->probe = NULL;
    counter->next = NULL;
}

/* At the end, so that callbacks come in the order of selection. */
static void hook(struct whylate_counter *counter, struct whylate_probe *probe)
{
    struct whylate_counter *last = first_counter(probe);
    counter->probe = probe;
    counter->recording_gate = last ? last->recording_gate : probe->gate;
    if (!last) {
        probe->event = &counter->hook;
        probe->gate = &counted_gate;
        return;
    }
    while (last->next) {
        last = last->next;
    }
    last->next = counter;
}

#define REFUSE(counter, ...) \
    (snprintf((counter)->problem, sizeof(counter)->problem, __VA_ARGS__), -EINVAL)

/* A name that matches nothing would count 0 for ever, so it is refused. */
static int bind_filter(struct whylate_counter *counter, const struct whylate_event *event,
                       const char *text, struct wly_filter *filter, struct wly_bound_filter *bound)
{
    const char *stop;
    const char *expected = wly_filter_parse(filter, text, &stop);
    if (expected) {
        return REFUSE(counter, "filter \"%.100s\": expected %s at \"%.40s\"", text, expected, stop);
    }
    const struct wly_condition *misfit = wly_filter_bind(filter, event, bound);
    if (misfit) {
        return REFUSE(counter, "field \"%.60s\" of %.60s is not text; compare it with a number",
                      misfit->field, event->name);
    }
    for (unsigned i = 0; i < filter->count; i++) {
        int subject = bound->conditions[i].subject;
        if (subject == WLY_SUBJECT_ABSENT || subject == WLY_SUBJECT_TIME_NS) {
            return REFUSE(counter, "%.60s has no field \"%.60s\"; use one of its own, id or ticks",
                          event->name, filter->conditions[i].field);
        }
        if (bound->conditions[i].is_unknown_label) {
            return REFUSE(counter, "%.60s has no label \"%.60s\"; use one of %.80s", event->name,
                          filter->conditions[i].value, event->fields[subject].labels);
        }
    }
    return 0;
}

int whylate_counter_select(struct whylate_counter *counter, struct whylate_probe *probe,
                           const struct whylate_event *event, const char *filter,
                           const char *weight)
{
    if (!probe) {
        unhook(counter);
        return 0;
    }
    int others = 0;
    for (const struct whylate_counter *other = first_counter(probe); other; other = other->next) {
        others += other != counter;
    }
    if (others == MAX_COUNTERS_OF_PROBE) {
        return REFUSE(counter, "%.60s has 64 counters already; free one", event->name);
    }
    int weight_field = weight ? wly_subject_named(event, weight) : NO_WEIGHT;
    if (weight && (weight_field < 0 || event->fields[weight_field].type != WHYLATE_TYPE_U64)) {
        return REFUSE(counter, "%.60s has no u64 field \"%.60s\"; give one as the weight, or NULL",
                      event->name, weight);
    }
    struct wly_filter parsed;
    struct wly_bound_filter bound = {0};
    if (bind_filter(counter, event, filter, &parsed, &bound) < 0) {
        return -EINVAL;
    }
    unhook(counter);
    counter->filter = parsed;
    counter->bound = bound;
    counter->weight = weight_field;
    hook(counter, probe);
    return 0;
}

const char *whylate_counter_problem(const struct whylate_counter *counter)
{
    return counter->problem;
}

void whylate_counter_on_overflow(struct whylate_counter *counter, uint64_t period,
                                 void (*callback)(const struct whylate_overflow *overflow,
                                                  void *context),
                                 void *context)
{
    counter->period = callback ? period : 0;
    counter->callback = callback;
    counter->context = context;
}

uint64_t whylate_counter_value(const struct whylate_counter *counter)
{
    return __atomic_load_n(&counter->count, __ATOMIC_RELAXED);
}

uint64_t whylate_counter_reset(struct whylate_counter *counter)
{
    __atomic_store_n(&counter->count_before_latest, 0, __ATOMIC_RELAXED);
    return __atomic_exchange_n(&counter->count, 0, __ATOMIC_RELAXED);
}

uint64_t whylate_counter_value_before(const struct whylate_counter *counter, uint64_t ticks)
{
    if (__atomic_load_n(&counter->latest_ticks, __ATOMIC_RELAXED) == ticks) {
        return __atomic_load_n(&counter->count_before_latest, __ATOMIC_RELAXED);
    }
    return whylate_counter_value(counter);
}

void whylate_counter_free(struct whylate_counter *counter)
{
    if (counter) {
        unhook(counter);
        free(counter);
    }
}

/* Returns the new count if it overflowed, otherwise 0. */
static uint64_t count_record(struct whylate_counter *counter,
                             const struct wly_filtered_record *record)
{
    if (!wly_filter_passes(&counter->filter, &counter->bound, record)) {
        return 0;
    }
    uint64_t amount = counter->weight == NO_WEIGHT ? 1 : record->values[counter->weight];
    uint64_t before = __atomic_fetch_add(&counter->count, amount, __ATOMIC_RELAXED);
    if (__atomic_load_n(&counter->latest_ticks, __ATOMIC_RELAXED) != record->ticks) {
        __atomic_store_n(&counter->latest_ticks, record->ticks, __ATOMIC_RELAXED);
        __atomic_store_n(&counter->count_before_latest, before, __ATOMIC_RELAXED);
    }
    uint64_t period = counter->period;
    return period && amount >= period - before % period ? before + amount : 0;
}

void whylate_count(const struct whylate_probe *probe, uint64_t ticks, uint64_t id,
                   const uint64_t *values)
{
    const struct wly_filtered_record record = {
        .id = id, .ticks = ticks, .values = values, .text_is_pointer = true};
    struct {
        struct whylate_counter *counter;
        uint64_t count;
    } overflowed[MAX_COUNTERS_OF_PROBE];
    size_t overflows = 0;
    for (struct whylate_counter *counter = first_counter(probe); counter; counter = counter->next) {
        overflowed[overflows].counter = counter;
        overflowed[overflows].count = count_record(counter, &record);
        overflows += overflowed[overflows].count != 0;
    }
    for (size_t i = 0; i < overflows; i++) {
        struct whylate_counter *counter = overflowed[i].counter;
        const struct whylate_overflow overflow = {counter, overflowed[i].count, ticks, id, values};
        if (counter->period) {
            counter->callback(&overflow, counter->context);
        }
    }
}
