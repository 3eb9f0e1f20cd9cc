/* The naming threads name every glimpse, and give way except while a recording's end waits. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <dirent.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collect/evidence/namer.h"
#include "collect/proc.h"

static struct wly_track track;

static void add_glimpses(struct wly_namer *namer, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct wly_thread_glimpse *glimpse = wly_allocate(1, sizeof *glimpse);
        glimpse->track = &track;
        glimpse->maps = wly_read_whole_text("/proc/self/maps");
        glimpse->evidence.numbers[WLY_EVIDENCE_PID] = (uint64_t)getpid();
        glimpse->registers.pc = (uintptr_t)add_glimpses + 1;
        wly_namer_add(namer, glimpse);
    }
}

static int greatest_niceness(void)
{
    int greatest = -20;
    DIR *tasks = opendir("/proc/self/task");
    for (const struct dirent *task; tasks && (task = readdir(tasks));) {
        int niceness = getpriority(PRIO_PROCESS, (id_t)strtoul(task->d_name, NULL, 10));
        greatest = WLY_MAX(greatest, niceness);
    }
    if (tasks) {
        closedir(tasks);
    }
    return greatest;
}

/* A thread is replaced while the collector goes on, so that may take some rounds. */
static void name_until_niceness_is(struct wly_namer *namer, const struct wly_track *ending,
                                   int niceness)
{
    uint64_t deadline_ns = wly_now_ns() + 100 * WLY_NS_PER_SECOND;
    do {
        wly_encoder_reset(&track.evidence);
        add_glimpses(namer, 4);
        while (wly_namer_has_work_for(namer, &track)) {
            assert_true(wly_now_ns() < deadline_ns);
            wly_namer_nudge(namer, wly_now_ns());
            wly_namer_store(namer, ending);
            wly_sleep_ns(WLY_NS_PER_MS);
        }
    } while (greatest_niceness() != niceness);
}

static void names_at_leisure_until_the_end_waits(void **state)
{
    (void)state;
    int own = getpriority(PRIO_PROCESS, 0);
    struct wly_namer *namer = wly_namer_new();
    for (int round = 0; round < 3; round++) {
        name_until_niceness_is(namer, NULL, WLY_MIN(own + 10, 19));
        name_until_niceness_is(namer, &track, own);
    }
    wly_namer_free(namer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_at_leisure_until_the_end_waits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
