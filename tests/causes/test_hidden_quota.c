/* Waits under a hidden quota, on made-up switch records: a test cannot make a real CPU idle. What
 * the judge calls to store its states is replaced here. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <string.h>

#include "collect/hidden_quota.h"

enum task {
    IDLE,
    WAITER,
    SIBLING,
    BYSTANDER,
    REAL_TIME,
    TASKS
};

static struct wly_perf_reach reach;
static char stored[256];

const struct wly_perf_reach *wly_perf_reach(const struct wly_perf *perf)
{
    (void)perf;
    return &reach;
}

const char *wly_states_name_if_seen(struct wly_states *states, uint32_t tid)
{
    (void)states;
    static const char *const names[] = {"", "", " by sibling", " by bystander", " by real-time"};
    return names[tid];
}

void wly_thread_store_state(struct wly_thread *thread, uint64_t time_ns, const char *other)
{
    static const char *const names[] = {"running", "preempted", "blocked", "unknown", "throttled"};
    size_t length = strlen(stored);
    snprintf(stored + length, sizeof stored - length, "%u %s%s; ",
             (unsigned)(time_ns / WLY_NS_PER_MS), names[thread->stored.state], other);
}

struct change {
    unsigned ms;
    uint16_t cpu;
    enum task from, to;
};

/* The first change takes the waiter off its CPU, and the last gives it one. */
static const char *judge(bool sees_idle, unsigned throttled_ms, const struct change *changes)
{
    static struct wly_track track = {.has_undecided_wait = true};
    struct wly_states states = {0};
    struct wly_thread threads[TASKS] = {
        [WAITER] = {.tid = WAITER, .track = &track, .now.cgroup = 1},
        [SIBLING].now.cgroup = 1,
        [BYSTANDER].now.cgroup = 2,
        [REAL_TIME].now = {.cgroup = 2, .is_above_quotas = true}};
    for (uint32_t tid = WAITER; tid < TASKS; tid++) {
        wly_map_put(&states.threads.by_tid, tid, 0, (uintptr_t)&threads[tid]);
    }
    do {
        struct wly_perf_record record = {changes->ms * WLY_NS_PER_MS, changes->from,
                                         .cpu = changes->cpu, .happening = WLY_PREEMPTED};
        *WLY_APPEND(&states.pending.all) = record;
        record.tid = changes->to;
        record.happening = WLY_SWITCHED_IN;
        *WLY_APPEND(&states.pending.all) = record;
    } while (changes++->to != WAITER);
    reach.sees_idle = sees_idle;
    stored[0] = '\0';
    wly_store_wait_by_turns(&states, &threads[WAITER], states.pending.all.items,
                            states.pending.all.items->time_ns, throttled_ms * WLY_NS_PER_MS);
    free(states.pending.all.items);
    wly_map_free(&states.threads.by_tid);
    return stored;
}

static void test_idle_time_shows_throttling_up_to_its_end(void **state)
{
    (void)state;
    const struct change changes[] = {{1, 0, WAITER, BYSTANDER},
                                     {20, 0, BYSTANDER, IDLE},
                                     {80, 0, IDLE, BYSTANDER},
                                     {90, 0, BYSTANDER, WAITER}};
    assert_string_equal(judge(true, 0, changes), "1 throttled; 80 unknown; ");
    assert_string_equal(judge(false, 0, changes), "1 unknown; ");
}

static void test_only_rivals_preempt(void **state)
{
    (void)state;
    const struct change changes[] = {{1, 0, WAITER, SIBLING},
                                     {5, 0, SIBLING, BYSTANDER},
                                     {60, 0, BYSTANDER, REAL_TIME},
                                     {70, 0, REAL_TIME, WAITER}};
    assert_string_equal(judge(true, 0, changes),
                        "1 preempted by sibling; 5 unknown; 60 preempted by real-time; ");
    assert_string_equal(
        judge(true, 29, changes),
        "1 preempted by sibling; 5 throttled; 30 unknown; 60 preempted by real-time; ");
}

static void test_a_cpu_that_the_thread_has_left_may_idle(void **state)
{
    (void)state;
    const struct change moved[] = {
        {1, 0, WAITER, BYSTANDER}, {5, 0, BYSTANDER, IDLE}, {50, 1, IDLE, WAITER}};
    const struct change throttled[] = {{1, 0, WAITER, IDLE}, {50, 1, IDLE, WAITER}};
    assert_string_equal(judge(true, 0, moved), "1 unknown; ");
    assert_string_equal(judge(true, 0, throttled), "1 throttled; ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_idle_time_shows_throttling_up_to_its_end),
        cmocka_unit_test(test_only_rivals_preempt),
        cmocka_unit_test(test_a_cpu_that_the_thread_has_left_may_idle)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
