/*
 * cdc: sends 1, 2, 3, ... across a clock-domain crossing, and prints what arrived as JSON.
 *
 *     cdc --write-hz 2000000000 --batches 10000 --trace run && whylate explain run
 */
#include "model.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct settings {
    struct cdc_shape shape;
    uint64_t batches;
    uint64_t workers;
    uint64_t ring_bytes;
    uint64_t lossy;
    uint64_t record_scheduler;
    uint64_t statistics;
    const char *trace;
};

/* A flag whose `most` is 0 takes no value. */
struct flag {
    const char *name;
    size_t offset;
    uint64_t least, most;
    const char *help;
};

#define AT(member) offsetof(struct settings, member)

static const struct flag flags[] = {
    {"--write-hz", AT(shape.write_hz), 1, INT64_MAX, "the sources' clock"},
    {"--read-hz", AT(shape.read_hz), 1, INT64_MAX, "the sinks' clock"},
    {"--read-phase-ps", AT(shape.read_phase_ps), 0, UINT64_MAX, "its first edge"},
    {"--depth", AT(shape.depth), 2, 1 << 30, "entries of each FIFO, a power of two"},
    {"--stages", AT(shape.stages), 2, WHYLATE_FIFO_MAX_STAGES, "of each synchronizer"},
    {"--batches", AT(batches), 0, UINT64_MAX, "instants to simulate"},
    {"--pairs", AT(shape.pairs), 1, 100000, "of source and sink"},
    {"--domains", AT(shape.domains), 2, WHYLATE_SIM_MAX_DOMAINS, "to spread the pairs over, even"},
    {"--work", AT(shape.work), 0, UINT32_MAX, "mixing iterations in each tick"},
    {"--skew", AT(shape.skew), 1, UINT32_MAX, "multiplies the first pair's work"},
    {"--workers", AT(workers), 0, WHYLATE_SIM_MAX_WORKERS, "threads; 0 chooses by itself"},
    {"--ring-bytes", AT(ring_bytes), 0, 1 << 30, "of each unit's trace; 0 chooses by itself"},
    {"--lossy", AT(lossy), 0, 0, "drop trace records rather than wait"},
    {"--record-scheduler", AT(record_scheduler), 0, 0, "stamp its waits, for `whylate record`"},
    {"--stats", AT(statistics), 0, 0, "add the speed and the scheduler's choice to the output"},
};

#define FLAG_COUNT (sizeof flags / sizeof flags[0])

static uint64_t *value_of(struct settings *settings, const struct flag *flag)
{
    return (uint64_t *)((char *)settings + flag->offset);
}

static struct settings default_settings(void)
{
    return (struct settings){.shape = cdc_default_shape, .batches = 500000};
}

static void print_help(void)
{
    struct settings defaults = default_settings();
    puts("usage: cdc [FLAG]...\nSends 1, 2, 3, ... through asynchronous FIFOs.\n");
    for (const struct flag *flag = flags; flag < flags + FLAG_COUNT; flag++) {
        if (flag->most > 0) {
            printf("  %s %-*s%s (%" PRIu64 ")\n", flag->name, 19 - (int)strlen(flag->name), "N",
                   flag->help, *value_of(&defaults, flag));
        } else {
            printf("  %-20s%s\n", flag->name, flag->help);
        }
    }
    puts("  --trace CAPTURE     record into this directory");
}

static bool read_number(const struct flag *flag, const char *text, uint64_t *value)
{
    errno = 0;
    *value = strtoull(text, NULL, 10);
    if (text[0] == '\0' || text[strspn(text, "0123456789")] != '\0' || errno != 0 ||
        *value < flag->least || *value > flag->most) {
        fprintf(stderr,
                "cdc: %s takes a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"\n",
                flag->name, flag->least, flag->most, text);
        return false;
    }
    return true;
}

static bool read_arguments(char **arguments, struct settings *settings)
{
    for (; *arguments; arguments++) {
        const struct flag *flag = flags;
        while (flag < flags + FLAG_COUNT && strcmp(flag->name, *arguments) != 0) {
            flag++;
        }
        const bool is_trace = strcmp(*arguments, "--trace") == 0;
        if (!is_trace && flag == flags + FLAG_COUNT) {
            fprintf(stderr, "cdc: unknown argument \"%s\"; see cdc --help\n", *arguments);
            return false;
        }
        if (!is_trace && flag->most == 0) {
            *value_of(settings, flag) = 1;
        } else if (!arguments[1]) {
            fprintf(stderr, "cdc: %s needs a value\n", *arguments);
            return false;
        } else if (is_trace) {
            settings->trace = *++arguments;
        } else if (!read_number(flag, *++arguments, value_of(settings, flag))) {
            return false;
        }
    }
    if (settings->shape.domains % 2 != 0) {
        fputs("cdc: --domains takes an even number\n", stderr);
        return false;
    }
    return true;
}

static double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static uint64_t count_ticks(const struct cdc_pair *pairs, uint64_t pair_count)
{
    uint64_t ticks = 0;
    for (uint64_t i = 0; i < pair_count; i++) {
        ticks += whylate_unit_cycle(pairs[i].source.unit) + whylate_unit_cycle(pairs[i].sink.unit);
    }
    return ticks;
}

static bool run(struct whylate_sim *sim, const struct settings *settings,
                const struct cdc_pair *pairs)
{
    const struct whylate_sim_trace_options trace = {.ring_bytes = settings->ring_bytes,
                                                    .lossy = settings->lossy};
    whylate_sim_set(sim, WHYLATE_SIM_WORKERS, settings->workers);
    whylate_sim_set(sim, WHYLATE_SIM_RECORD_SCHEDULER, settings->record_scheduler);
    if ((settings->trace && !whylate_sim_trace(sim, settings->trace, &trace)) ||
        !whylate_sim_start(sim)) {
        return false;
    }
    const double start_s = seconds_of(CLOCK_MONOTONIC);
    const double thread_start_s = seconds_of(CLOCK_THREAD_CPUTIME_ID);
    if (whylate_sim_run_batches(sim, settings->batches) != WHYLATE_SIM_DONE) {
        return false;
    }
    const double thread_s = seconds_of(CLOCK_THREAD_CPUTIME_ID) - thread_start_s;
    if (!whylate_sim_close_trace(sim)) {
        return false;
    }
    const double elapsed_s = seconds_of(CLOCK_MONOTONIC) - start_s;

    const struct cdc_totals totals = cdc_add_up(pairs, settings->shape.pairs);
    printf("{\"sent\": %" PRIu64 ", \"received\": %" PRIu64 ", \"checksum\": %" PRIu64, totals.sent,
           totals.received, totals.checksum);
    if (settings->statistics) {
        printf(", \"ticks\": %" PRIu64 ", \"seconds\": %.9f, \"thread_seconds\": %.9f, "
               "\"workers\": %" PRIu32 ", \"moves\": %" PRIu64 ", \"reason\": \"%s\"",
               count_ticks(pairs, settings->shape.pairs), elapsed_s, thread_s,
               whylate_sim_workers(sim), whylate_sim_move_count(sim),
               whylate_sim_workers_reason(sim));
    }
    puts("}");
    return true;
}

int main(int argc, char **argv)
{
    if (argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        print_help();
        return 0;
    }
    struct settings settings = default_settings();
    if (!read_arguments(argv + 1, &settings)) {
        return 2;
    }
    struct whylate_sim *sim = whylate_sim_create();
    struct cdc_pair *pairs = cdc_build(sim, &settings.shape);
    const bool ok = pairs && run(sim, &settings, pairs);
    if (!ok) {
        fprintf(stderr, "cdc: %s\n", pairs ? whylate_sim_error(sim) : "out of memory");
    }
    whylate_sim_destroy(sim);
    free(pairs);
    return ok ? 0 : 2;
}
