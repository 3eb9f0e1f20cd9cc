/* Building a simulation: domains, units, options and errors, up to the start that freezes it. */
#include "sim/model.h"

#include "sim/actor.h"
#include "sim/fifo.h"
#include "sim/team.h"
#include "sim/trace.h"
#include "sim/unit.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

__thread const uint64_t *whylate_ticking_cycle __attribute__((tls_model("initial-exec")));

static const struct {
    const char *name;
    uint64_t initial, least, most;
} options[WLY_SIM_OPTION_COUNT] = {
    [WHYLATE_SIM_WORKERS] = {"WHYLATE_SIM_WORKERS", 0, 0, WHYLATE_SIM_MAX_WORKERS},
    [WHYLATE_SIM_LOOKAHEAD_BATCHES] = {"WHYLATE_SIM_LOOKAHEAD_BATCHES", 1024, 1, 1 << 20},
    [WHYLATE_SIM_REBALANCE_BATCHES] = {"WHYLATE_SIM_REBALANCE_BATCHES", 128, 0, UINT32_MAX},
    [WHYLATE_SIM_COOLDOWN_BATCHES] = {"WHYLATE_SIM_COOLDOWN_BATCHES", 256, 0, UINT32_MAX},
    [WHYLATE_SIM_MIN_GAIN_PERCENT] = {"WHYLATE_SIM_MIN_GAIN_PERCENT", 4, 0, 100},
    [WHYLATE_SIM_RECORD_SCHEDULER] = {"WHYLATE_SIM_RECORD_SCHEDULER", 0, 0, 1},
};

struct whylate_sim *whylate_sim_create(void)
{
    struct whylate_sim *sim = wly_allocate(1, sizeof *sim);
    pthread_mutex_init(&sim->lock, NULL);
    for (size_t i = 0; i < WLY_SIM_OPTION_COUNT; i++) {
        sim->options[i] = options[i].initial;
    }
    return sim;
}

void whylate_sim_destroy(struct whylate_sim *sim)
{
    if (!sim) {
        return;
    }
    wly_team_dismiss(sim);
    whylate_sim_close_trace(sim);
    wly_calendar_free(&sim->calendar);
    for (size_t i = 0; i < sim->allocations.count; i++) {
        free(sim->allocations.items[i]);
    }
    free(sim->allocations.items);
    free(sim->domains.items);
    free(sim->units.items);
    free(sim->ports.items);
    free(sim->fifos.items);
    free(sim->events.items);
    pthread_mutex_destroy(&sim->lock);
    free(sim);
}

/* The first failure is the cause of any later ones, so its message stays. */
__attribute__((format(printf, 3, 0))) static void set_error(struct whylate_sim *sim, bool fatal,
                                                            const char *format, va_list arguments)
{
    pthread_mutex_lock(&sim->lock);
    if (!sim->failed) {
        vsnprintf(sim->error.message, sizeof sim->error.message, format, arguments);
    }
    if (fatal) {
        sim->failed = true;
        sim->halt = true;
        wly_sim_interrupt(sim);
    }
    pthread_mutex_unlock(&sim->lock);
}

bool wly_sim_fail(struct whylate_sim *sim, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error(sim, true, format, arguments);
    va_end(arguments);
    return false;
}

bool wly_sim_refuse(struct whylate_sim *sim, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error(sim, false, format, arguments);
    va_end(arguments);
    return false;
}

const char *whylate_sim_error(const struct whylate_sim *sim)
{
    return sim->error.message[0] ? sim->error.message : NULL;
}

bool wly_sim_is_open(struct whylate_sim *sim, const char *call)
{
    if (sim->started) {
        return wly_sim_refuse(sim, "%s: the model is frozen once it has started; build another",
                              call);
    }
    return !sim->failed;
}

bool wly_sim_check_name(struct whylate_sim *sim, const char *what, const char *name)
{
    const size_t length = name ? strlen(name) : 0;
    if (length == 0 || length >= WLY_SIM_NAME_BYTES || strspn(name, NAME_CHARACTERS) != length) {
        return wly_sim_fail(sim, "%s \"%.80s\": a name takes 1 to %d letters, digits, _, - and .",
                            what, name ? name : "", WLY_SIM_NAME_BYTES - 1);
    }
    return true;
}

bool wly_sim_check_unit(struct whylate_sim *sim, const char *what, const struct whylate_unit *unit)
{
    return (unit && unit->sim == sim) ||
           wly_sim_fail(sim, "%s: a unit is NULL or belongs to another simulation", what);
}

bool wly_sim_check_payload(struct whylate_sim *sim, const char *what, size_t payload_bytes)
{
    return payload_bytes <= WHYLATE_SIM_MAX_PAYLOAD_BYTES ||
           wly_sim_fail(sim, "%s: a payload of %zu bytes is over the limit of %d", what,
                        payload_bytes, WHYLATE_SIM_MAX_PAYLOAD_BYTES);
}

void *wly_sim_allocate(struct whylate_sim *sim, size_t bytes)
{
    char *block = calloc(1, bytes + 2 * WLY_CACHE_LINE);
    if (!block) {
        wly_sim_fail(sim, "out of memory for %zu bytes; use smaller depths, capacities or payloads",
                     bytes);
        return NULL;
    }
    *WLY_APPEND(&sim->allocations) = block;
    return block + (WLY_CACHE_LINE - (uintptr_t)block % WLY_CACHE_LINE);
}

bool whylate_sim_set(struct whylate_sim *sim, enum whylate_sim_option option, uint64_t value)
{
    if ((size_t)option >= WLY_SIM_OPTION_COUNT) {
        return wly_sim_refuse(sim, "whylate_sim_set: there is no option %d", (int)option);
    }
    if (sim->running) {
        return wly_sim_refuse(sim, "%s: options can be set only between runs",
                              options[option].name);
    }
    if (value < options[option].least || value > options[option].most) {
        return wly_sim_refuse(sim, "%s: %" PRIu64 " is outside %" PRIu64 " to %" PRIu64,
                              options[option].name, value, options[option].least,
                              options[option].most);
    }
    sim->options[option] = value;
    return true;
}

static bool check_new_domain(struct whylate_sim *sim, uint32_t id, const char *name)
{
    if (!wly_sim_check_name(sim, "domain", name)) {
        return false;
    }
    if (id == WHYLATE_SIM_EXTERNAL) {
        return wly_sim_fail(sim, "domain %s: id %" PRIu32 " is reserved; choose another", name, id);
    }
    if (sim->domains.count == WHYLATE_SIM_MAX_DOMAINS) {
        return wly_sim_fail(sim, "domain %s: a model has at most %d domains", name,
                            WHYLATE_SIM_MAX_DOMAINS);
    }
    for (size_t i = 0; i < sim->domains.count; i++) {
        const struct whylate_domain *other = sim->domains.items[i];
        if (other->id == id || strcmp(other->name, name) == 0) {
            return wly_sim_fail(sim,
                                "domain %s (id %" PRIu32 ") clashes with domain %s (id %" PRIu32
                                "); ids and names must be unique",
                                name, id, other->name, other->id);
        }
    }
    return true;
}

struct whylate_domain *whylate_sim_add_domain(struct whylate_sim *sim, uint32_t id,
                                              const char *name, uint64_t hz_numerator,
                                              uint64_t hz_denominator,
                                              struct whylate_sim_time phase)
{
    struct whylate_sim_clock clock;
    if (!wly_sim_is_open(sim, __func__) || !check_new_domain(sim, id, name)) {
        return NULL;
    }
    if (hz_numerator == 0 || hz_denominator == 0 || phase.denominator == 0) {
        wly_sim_fail(
            sim, "domain %s: the frequency must be above zero, and no denominator may be 0", name);
        return NULL;
    }
    if (!whylate_sim_clock_init(&clock, hz_numerator, hz_denominator, phase)) {
        wly_sim_fail(sim,
                     "domain %s: its period and phase overflow 64 bits over a common denominator; "
                     "use a rounder frequency or phase",
                     name);
        return NULL;
    }
    struct whylate_domain *domain = wly_sim_allocate(sim, sizeof *domain);
    if (domain) {
        *domain = (struct whylate_domain){.sim = sim, .clock = clock, .id = id};
        snprintf(domain->name, sizeof domain->name, "%s", name);
        *WLY_APPEND(&sim->domains) = domain;
    }
    return domain;
}

struct whylate_domain *whylate_sim_find_domain(struct whylate_sim *sim, const char *name)
{
    for (size_t i = 0; i < sim->domains.count; i++) {
        if (strcmp(sim->domains.items[i]->name, name) == 0) {
            return sim->domains.items[i];
        }
    }
    wly_sim_refuse(sim, "there is no domain \"%.80s\"; add or load it first", name);
    return NULL;
}

static bool is_path(const char *path)
{
    size_t length = 0;
    while (path && path[length] > ' ' && path[length] <= '~') {
        length++;
    }
    return length > 0 && length < WLY_SIM_NAME_BYTES && path[length] == '\0';
}

bool wly_sim_fail_on_null(struct whylate_sim *sim, const char *what, const char *missing)
{
    const struct whylate_error earlier = sim->error;
    return wly_sim_fail(sim, "%s: its %s is missing%s%.800s", what, missing,
                        earlier.message[0] ? ": " : "", earlier.message);
}

struct whylate_unit *whylate_sim_add_unit(struct whylate_sim *sim, struct whylate_domain *domain,
                                          const char *path, whylate_tick_function *tick,
                                          void *state)
{
    if (!wly_sim_is_open(sim, __func__)) {
        return NULL;
    }
    if (!is_path(path)) {
        wly_sim_fail(sim, "unit \"%.80s\": a path takes 1 to %d ASCII characters and no spaces",
                     path ? path : "", WLY_SIM_NAME_BYTES - 1);
        return NULL;
    }
    if (!tick || !domain || domain->sim != sim) {
        wly_sim_fail_on_null(sim, path, tick ? "domain" : "tick function");
        return NULL;
    }
    struct whylate_unit *unit = wly_sim_allocate(sim, sizeof *unit);
    if (unit) {
        *unit = (struct whylate_unit){.tick = tick, .state = state, .sim = sim, .domain = domain};
        snprintf(unit->path, sizeof unit->path, "%s", path);
        domain->unit_count++;
        *WLY_APPEND(&sim->units) = unit;
    }
    return unit;
}

/* Gives the calendar a clock for each domain that has units, and chains those units. */
static bool build_calendar(struct whylate_sim *sim)
{
    const size_t most = sim->domains.count;
    struct whylate_sim_clock *clocks = wly_sim_allocate(sim, most * sizeof *clocks);
    sim->first_units = wly_sim_allocate(sim, most * sizeof(struct whylate_unit *));
    sim->limits = wly_sim_allocate(sim, most * sizeof *sim->limits);
    if (sim->failed) {
        return false;
    }
    uint32_t count = 0;
    struct whylate_unit *previous = NULL;
    for (size_t i = 0; i < sim->units.count; i++) {
        struct whylate_unit *unit = sim->units.items[i];
        if (previous && previous->domain == unit->domain) {
            previous->next_in_domain = unit;
        } else {
            unit->domain->index = count;
            sim->first_units[count] = unit;
            clocks[count++] = unit->domain->clock;
        }
        previous = unit;
    }
    for (size_t i = 0; i < sim->units.count; i++) {
        wly_unit_set_wake_cycle(sim->units.items[i], sim->units.items[i]->wake_cycle);
    }
    wly_calendar_init(&sim->calendar, clocks, count);
    return true;
}

bool whylate_sim_start(struct whylate_sim *sim)
{
    if (sim->started || sim->failed) {
        return !sim->failed;
    }
    if (sim->units.count == 0) {
        return wly_sim_fail(sim, "the model has no units; add one with whylate_sim_add_unit()");
    }
    sim->started = wly_sim_order_units(sim) && wly_fifos_start(sim) && build_calendar(sim) &&
                   wly_actors_build(sim) && wly_trace_start(sim);
    return sim->started;
}
