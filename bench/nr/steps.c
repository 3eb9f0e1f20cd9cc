/* Times the steps of 256 envs of 16 saturated UEs, in several arms that take turns.
 *
 *     nr-steps DIRECTORY ROUNDS STEPS ARM...      an arm is TRACED[;KEY=VALUE]..., as in
 * two;simd=avx2
 *
 * TRACED is none, two or all. In each round, each arm runs STEPS steps on end. Every arm has the
 * same seed, so a round does the same work in all that differ only in their trace. Prints a line
 * for each round and arm: its index, and the wall time and the process's CPU time of a step, in ns.
 * After a trace of all UEs, the CPU time runs on until the collector has stored everything, so it
 * holds all that the trace costs, and none of that falls into the next arm.
 */
#include <whylate/nr.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MOST_ARMS = 24,
    WARM_ROUNDS = 3
};

static struct whylate_error error;

static void require(bool succeeded)
{
    if (!succeeded) {
        fprintf(stderr, "nr-steps: %s\n", error.message);
        exit(2);
    }
}

static int64_t now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static struct whylate_nr *make_arm(char *arm, const char *directory, int index)
{
    static const char *const shared[][2] = {{"envs", "256"},
                                            {"ues", "16"},
                                            {"threads", "2"},
                                            {"message_bytes", "30000"},
                                            {"max_events", "2000000000"}};
    struct whylate_nr_scenario *scenario = whylate_nr_scenario_new();
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++) {
        require(whylate_nr_scenario_set(scenario, shared[i][0], shared[i][1], &error) == 0);
    }
    const char *traced = strsep(&arm, ";");
    for (char *value; (value = strsep(&arm, ";")) != NULL;) {
        const char *key = strsep(&value, "=");
        require(whylate_nr_scenario_set(scenario, key, value != NULL ? value : "", &error) == 0);
    }
    struct whylate_nr *nr = whylate_nr_new(scenario, &error);
    whylate_nr_scenario_free(scenario);
    require(nr != NULL);
    if (strcmp(traced, "none") != 0) {
        char capture[4096];
        snprintf(capture, sizeof capture, "%s/%d", directory, index);
        bool all = strcmp(traced, "all") == 0;
        require(whylate_nr_trace_open(nr, capture, &error) == 0 &&
                whylate_nr_trace_attach(nr, all ? WHYLATE_NR_ALL : 0, all ? WHYLATE_NR_ALL : 0,
                                        &error) == 0 &&
                whylate_nr_trace_attach(nr, 0, 3, &error) == 0);
    }
    return nr;
}

/* The collector keeps a chunk that is not full for up to 100 ms. */
static void wait_for_the_collector(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 150000000}, NULL);
}

int main(int argc, char **argv)
{
    int count = argc - 4;
    if (count < 1 || count > MOST_ARMS) {
        fputs("usage: nr-steps DIRECTORY ROUNDS STEPS ARM...\n", stderr);
        return 2;
    }
    long steps = strtol(argv[3], NULL, 10);
    struct whylate_nr *arms[MOST_ARMS];
    bool traces_all[MOST_ARMS];
    for (int i = 0; i < count; i++) {
        traces_all[i] = strncmp(argv[4 + i], "all", 3) == 0;
        arms[i] = make_arm(argv[4 + i], argv[1], i);
    }
    for (long round = -WARM_ROUNDS; steps > 0 && round < strtol(argv[2], NULL, 10); round++) {
        for (int turn = 0; turn < count; turn++) {
            int arm = (int)((turn + round + WARM_ROUNDS) % count);
            int64_t cpu_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
            int64_t wall_ns = now_ns(CLOCK_MONOTONIC);
            for (long step = 0; step < steps; step++) {
                whylate_nr_step(arms[arm]);
            }
            wall_ns = now_ns(CLOCK_MONOTONIC) - wall_ns;
            if (traces_all[arm]) {
                wait_for_the_collector();
            }
            cpu_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns;
            if (round >= 0) {
                printf("%d %" PRId64 " %" PRId64 "\n", arm, wall_ns / steps, cpu_ns / steps);
            }
        }
    }
    for (int i = 0; i < count; i++) {
        require(whylate_nr_trace_close(arms[i], &error) == 0);
        whylate_nr_free(arms[i]);
    }
    return 0;
}
