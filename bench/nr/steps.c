/* Times the steps of 256 envs of 16 saturated UEs, in several arms that take turns.
 *
 *     nr-steps DIRECTORY ROUNDS ARM...      an arm is TRACED[,KEY=VALUE]..., as in two,simd=avx2
 *
 * TRACED is none, two or all. Every arm runs the same seed, so each round does the same work in all
 * of them. Prints a line for each round and arm: its index, the wall time and the process's CPU
 * time, in ns. The CPU time runs on until the collector has gone quiet, so it holds all that a
 * trace costs.
 */
#include <whylate/nr.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MOST_ARMS = 16,
    WARM_STEPS = 3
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
    const char *traced = strsep(&arm, ",");
    for (char *value; (value = strsep(&arm, ",")) != NULL;) {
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

/* Sleeps until the other threads use less than half of a core. */
static void wait_for_quiet(void)
{
    const int64_t nap_ns = 2000000;
    int64_t before_ns;
    do {
        before_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
        nanosleep(&(struct timespec){.tv_nsec = nap_ns}, NULL);
    } while (now_ns(CLOCK_PROCESS_CPUTIME_ID) - before_ns > nap_ns / 2);
}

int main(int argc, char **argv)
{
    int count = argc - 3;
    if (count < 1 || count > MOST_ARMS) {
        fputs("usage: nr-steps DIRECTORY ROUNDS ARM...\n", stderr);
        return 2;
    }
    struct whylate_nr *arms[MOST_ARMS];
    for (int i = 0; i < count; i++) {
        arms[i] = make_arm(argv[3 + i], argv[1], i);
    }
    for (long round = -WARM_STEPS; round < strtol(argv[2], NULL, 10); round++) {
        for (int turn = 0; turn < count; turn++) {
            int arm = (int)((turn + round + WARM_STEPS) % count);
            int64_t cpu_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
            int64_t wall_ns = now_ns(CLOCK_MONOTONIC);
            whylate_nr_step(arms[arm]);
            wall_ns = now_ns(CLOCK_MONOTONIC) - wall_ns;
            wait_for_quiet();
            cpu_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns;
            if (round >= 0) {
                printf("%d %" PRId64 " %" PRId64 "\n", arm, wall_ns, cpu_ns);
            }
        }
    }
    for (int i = 0; i < count; i++) {
        require(whylate_nr_trace_close(arms[i], &error) == 0);
        whylate_nr_free(arms[i]);
    }
    return 0;
}
