#include "record/counter.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/filter.h"
#include "record/host.h"

#define MAX_NAME_BYTES 127
#define PROBLEM_BYTES 256
#define NO_WEIGHT (-1)

/* What a counter's filter and weight mean for one event. */
struct binding {
    struct wly_bound_filter filter;
    int weight;
};

struct whylate_counter {
    struct whylate_event hook; /* first: what the probe's `event` points at */
    struct whylate_counter *next;
    struct whylate_probe *probe;
    const uint8_t *recording_gate;
    struct wly_filter filter;
    struct binding binding;

    /* By name. Each macro has fields of its own, so there the binding is made for each record. */
    char name[MAX_NAME_BYTES + 1], weight_name[MAX_NAME_BYTES + 1];
    bool has_misfit;

    uint64_t count;
    uint64_t latest_ticks, count_before_latest;
    uint64_t period;
    void (*callback)(const struct whylate_overflow *overflow, void *context);
    void *context;
    char problem[PROBLEM_BYTES];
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
    if (counter->name[0]) {
        wly_counter_unlist(counter);
        counter->name[0] = '\0';
    }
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

#define REFUSE(problem, ...) (snprintf(problem, PROBLEM_BYTES, __VA_ARGS__), -EINVAL)

static int parse_filter(const char *text, struct wly_filter *filter, char *problem)
{
    const char *stop;
    const char *expected = wly_filter_parse(filter, text, &stop);
    return expected ? REFUSE(problem, "filter \"%.100s\": expected %s at \"%.40s\"", text, expected,
                             stop)
                    : 0;
}

/* A name that matches nothing would count 0 for ever, so it is refused. */
static int bind_to(const struct wly_filter *filter, const char *weight,
                   const struct whylate_event *event, struct binding *binding, char *problem)
{
    binding->weight = weight ? wly_subject_named(event, weight) : NO_WEIGHT;
    if (weight &&
        (binding->weight < 0 || event->fields[binding->weight].type != WHYLATE_TYPE_U64)) {
        return REFUSE(problem, "%.60s has no u64 field \"%.60s\"; give one as the weight, or NULL",
                      event->name, weight);
    }
    const struct wly_condition *misfit = wly_filter_bind(filter, event, &binding->filter);
    if (misfit) {
        return REFUSE(problem, "field \"%.60s\" of %.60s is not text; compare it with a number",
                      misfit->field, event->name);
    }
    for (unsigned i = 0; i < filter->count; i++) {
        int subject = binding->filter.conditions[i].subject;
        if (subject == WLY_SUBJECT_ABSENT || subject == WLY_SUBJECT_TIME_NS) {
            return REFUSE(problem, "%.60s has no field \"%.60s\"; use one of its own, id or ticks",
                          event->name, filter->conditions[i].field);
        }
        if (binding->filter.conditions[i].is_unknown_label) {
            return REFUSE(problem, "%.60s has no label \"%.60s\"; use one of %.80s", event->name,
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
    if (others == WLY_MAX_COUNTERS) {
        return REFUSE(counter->problem, "%.60s has 64 counters already; free one", event->name);
    }
    struct wly_filter parsed;
    struct binding binding = {0};
    if (parse_filter(filter, &parsed, counter->problem) < 0 ||
        bind_to(&parsed, weight, event, &binding, counter->problem) < 0) {
        return -EINVAL;
    }
    unhook(counter);
    counter->filter = parsed;
    counter->binding = binding;
    hook(counter, probe);
    return 0;
}

int whylate_counter_select_named(struct whylate_counter *counter, const char *name,
                                 const char *filter, const char *weight)
{
    weight = weight ? weight : "";
    if (!name || !*name || strlen(name) > MAX_NAME_BYTES || strlen(weight) > MAX_NAME_BYTES) {
        return REFUSE(counter->problem, "give a name, and any weight, of 1 to %d bytes",
                      MAX_NAME_BYTES);
    }
    struct wly_filter parsed;
    if (parse_filter(filter, &parsed, counter->problem) < 0) {
        return -EINVAL;
    }
    unhook(counter);
    counter->filter = parsed;
    counter->has_misfit = false;
    counter->problem[0] = '\0';
    memcpy(counter->name, name, strlen(name) + 1);
    memcpy(counter->weight_name, weight, strlen(weight) + 1);
    return wly_counter_enlist(counter, counter->name)
               ? 0
               : REFUSE(counter->problem, "64 counters select by name already; free one");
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

/* The counters that one record has made overflow. */
struct overflows {
    struct whylate_counter *counters[WLY_MAX_COUNTERS];
    uint64_t counts[WLY_MAX_COUNTERS];
    size_t count;
};

static void count_record(struct whylate_counter *counter, const struct binding *binding,
                         const struct wly_filtered_record *record, struct overflows *overflows)
{
    if (!wly_filter_passes(&counter->filter, &binding->filter, record)) {
        return;
    }
    uint64_t amount = binding->weight == NO_WEIGHT ? 1 : record->values[binding->weight];
    uint64_t before = __atomic_fetch_add(&counter->count, amount, __ATOMIC_RELAXED);
    if (__atomic_load_n(&counter->latest_ticks, __ATOMIC_RELAXED) != record->ticks) {
        __atomic_store_n(&counter->latest_ticks, record->ticks, __ATOMIC_RELAXED);
        __atomic_store_n(&counter->count_before_latest, before, __ATOMIC_RELAXED);
    }
    uint64_t period = counter->period;
    if (period && amount >= period - before % period) {
        overflows->counters[overflows->count] = counter;
        overflows->counts[overflows->count++] = before + amount;
    }
}

static void call_back(const struct overflows *overflows, const struct wly_filtered_record *record)
{
    for (size_t i = 0; i < overflows->count; i++) {
        struct whylate_counter *counter = overflows->counters[i];
        const struct whylate_overflow overflow = {counter, overflows->counts[i], record->ticks,
                                                  record->id, record->values};
        if (counter->period) {
            counter->callback(&overflow, counter->context);
        }
    }
}

void whylate_count(const struct whylate_probe *probe, uint64_t ticks, uint64_t id,
                   const uint64_t *values)
{
    const struct wly_filtered_record record = {
        .id = id, .ticks = ticks, .values = values, .text_is_pointer = true};
    struct overflows overflows;
    overflows.count = 0;
    for (struct whylate_counter *counter = first_counter(probe); counter; counter = counter->next) {
        count_record(counter, &counter->binding, &record, &overflows);
    }
    call_back(&overflows, &record);
}

void wly_count_by_name(const struct whylate_event *event, uint64_t time_ns, uint64_t id,
                       const uint64_t *values)
{
    const struct wly_filtered_record record = {
        .id = id, .ticks = time_ns, .values = values, .text_is_pointer = true};
    struct overflows overflows;
    overflows.count = 0;
    struct whylate_counter *counter;
    for (unsigned place = 0; (counter = wly_next_counter_named(event->name, &place));) {
        const char *weight = counter->weight_name[0] ? counter->weight_name : NULL;
        struct binding binding;
        char problem[PROBLEM_BYTES];
        if (bind_to(&counter->filter, weight, event, &binding, problem) == 0) {
            count_record(counter, &binding, &record, &overflows);
        } else if (!__atomic_exchange_n(&counter->has_misfit, true, __ATOMIC_RELAXED)) {
            memcpy(counter->problem, problem, strlen(problem) + 1);
            wly_report(WLY_TROUBLE_COUNTER, "a counter leaves out stamps: %s", problem);
        }
    }
    call_back(&overflows, &record);
}
