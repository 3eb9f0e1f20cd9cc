/*
 * three_domains: runs loads through a core, a cache and a memory, and prints the outcome as JSON.
 *
 *     three_domains --trace run && whylate explain run
 */
#include "machine.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USAGE \
    "usage: three_domains [--loads N] [--clocks FILE.yaml] [--workers N] [--trace CAPTURE]\n"
#define DRAIN_BATCHES 1000000

struct settings {
    uint64_t loads;
    uint64_t workers;
    const char *clocks;
    const char *trace;
};

static bool read_number(const char *text, uint64_t *value)
{
    char *end;
    *value = strtoull(text, &end, 10);
    return end != text && *end == '\0' && *value <= INT64_MAX;
}

static bool read_flag(const char *name, const char *value, struct settings *settings)
{
    if (strcmp(name, "--clocks") == 0) {
        settings->clocks = value;
        return true;
    }
    if (strcmp(name, "--trace") == 0) {
        settings->trace = value;
        return true;
    }
    if (strcmp(name, "--loads") == 0) {
        return read_number(value, &settings->loads) && settings->loads > 0;
    }
    return strcmp(name, "--workers") == 0 && read_number(value, &settings->workers);
}

static bool run(struct whylate_sim *sim, const struct settings *settings)
{
    static struct machine machine;
    if (settings->clocks) {
        whylate_sim_load(sim, settings->clocks);
    } else {
        machine_add_default_clocks(sim);
    }
    if (settings->trace) {
        whylate_sim_trace(sim, settings->trace, NULL);
    }
    machine_build(&machine, sim, settings->loads);
    if (!whylate_sim_set(sim, WHYLATE_SIM_WORKERS, settings->workers) ||
        whylate_sim_run_batches(sim, UINT64_MAX) != WHYLATE_SIM_STOPPED) {
        return false;
    }
    const uint64_t core_cycles = whylate_sim_termination(sim)->cycle;
    whylate_sim_resume(sim);
    const bool drained = whylate_sim_drain(sim, DRAIN_BATCHES) == WHYLATE_SIM_DONE;
    if (!whylate_sim_close_trace(sim)) {
        return false;
    }
    printf("{\"loads\": %" PRIu64 ", \"hits\": %" PRIu64 ", \"misses\": %" PRIu64
           ", \"wrong\": %" PRIu64 ", \"core_cycles\": %" PRIu64 ", \"drained\": %s}\n",
           machine.core.retired, machine.cache.hits, machine.cache.misses,
           machine.core.wrong_replies, core_cycles, drained ? "true" : "false");
    return true;
}

int main(int argc, char **argv)
{
    struct settings settings = {.loads = 10000};
    for (int i = 1; i < argc; i += 2) {
        if (strcmp(argv[i], "--help") == 0) {
            fputs(USAGE, stdout);
            return 0;
        }
        if (i + 1 == argc || !read_flag(argv[i], argv[i + 1], &settings)) {
            fprintf(stderr, "three_domains: cannot use \"%s\" like that\n" USAGE, argv[i]);
            return 2;
        }
    }
    struct whylate_sim *sim = whylate_sim_create();
    const bool ok = run(sim, &settings);
    if (!ok) {
        fprintf(stderr, "three_domains: %s\n", whylate_sim_error(sim));
    }
    whylate_sim_destroy(sim);
    return ok ? 0 : 2;
}
