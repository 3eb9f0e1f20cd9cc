#include "collect/host_check.h"

#include <errno.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "collect/attach/definitions.h"
#include "collect/evidence/object.h"
#include "collect/evidence/snapshot.h"
#include "collect/evidence/wakers.h"
#include "collect/perf.h"
#include "format/directory.h"

#define SLOW_CLOCK_NS 200
#define ENOUGH_SHARED_BYTES (256U << 20)

struct word {
    char text[64];
};

/* The first word of a file, or "". It frees `path`. */
static struct word word_in(char *path)
{
    struct word word = {""};
    FILE *file = fopen(path, "re");
    if (file) {
        (void)!fscanf(file, "%63s", word.text);
        fclose(file);
    }
    free(path);
    return word;
}

static uint64_t clock_cost_ns(void)
{
    const int reads = 1000;
    uint64_t least_ns = UINT64_MAX;
    for (int round = 0; round < 5; round++) {
        uint64_t start_ns = wly_now_ns();
        uint64_t end_ns = 0;
        for (int i = 0; i < reads; i++) {
            end_ns = wly_now_ns();
        }
        least_ns = WLY_MIN(least_ns, (end_ns - start_ns) / reads);
    }
    return least_ns;
}

static struct wly_host_check check_clock(const char *sysfs)
{
    struct word source = word_in(
        wly_format_text("%s/devices/system/clocksource/clocksource0/current_clocksource", sysfs));
    uint64_t cost_ns = clock_cost_ns();
    bool is_trusted = wly_counter_is_trusted();
    const char *advice = "stamps read the cycle counter";
    if (!is_trusted) {
        advice = "the cycle counter is not steady here, so each stamp pays that. In a virtual "
                 "machine, expose an invariant TSC; otherwise see `dmesg | grep -i tsc`";
    } else if (cost_ns > SLOW_CLOCK_NS) {
        advice = "that slows the program's own clock reads and blurs calibration. Choose the "
                 "source tsc or arch_sys_counter";
    }
    return (struct wly_host_check){
        "clock", is_trusted && cost_ns <= SLOW_CLOCK_NS,
        wly_format_text("the source is %s, and clock_gettime takes %s; %s.",
                        *source.text ? source.text : "unknown", wly_duration(cost_ns).text,
                        advice)};
}

static struct wly_host_check check_shared_memory(void)
{
    const char *root = wly_shared_root();
    struct statfs space;
    if (statfs(root, &space) != 0 || access(root, W_OK) != 0) {
        return (struct wly_host_check){
            "shared memory", false,
            wly_format_text("%s: %s; nothing can be recorded. Set WHYLATE_SHM_DIR to a tmpfs that "
                            "you can write to.",
                            root, strerror(errno))};
    }
    uint64_t free_bytes = space.f_bavail * (uint64_t)space.f_bsize;
    const char *advice = NULL;
    if (space.f_type != TMPFS_MAGIC && space.f_type != RAMFS_MAGIC) {
        advice = " It is on a disk, where write-back makes stamps fault; set WHYLATE_SHM_DIR to a "
                 "tmpfs.";
    } else if (space.f_blocks && free_bytes < ENOUGH_SHARED_BYTES) {
        advice = " Later threads will get smaller rings; run `whylate clean`, enlarge it (docker "
                 "run --shm-size), or lower WHYLATE_RING_SIZE.";
    }
    return (struct wly_host_check){
        "shared memory", !advice,
        wly_format_text("%s has %s free, and a thread takes up to 8 MiB.%s", root,
                        wly_size(free_bytes).text, advice ? advice : "")};
}

static struct wly_host_check check_switches(const struct wly_perf *perf, int error)
{
    const char *name = "context switches";
    if (!perf) {
        return (struct wly_host_check){name, false, wly_perf_refusal(error)};
    }
    const struct wly_perf_reach *reach = wly_perf_reach(perf);
    const char *finding = "they can be recorded. To name other programs' tasks that preempt, set "
                          "kernel.perf_event_paranoid to 0.";
    if (!reach->flags_preemption) {
        finding = "before Linux 4.17 they do not tell preempted from blocked, so both are unknown.";
    } else if (!reach->counts_faults) {
        finding = "they can be recorded, but page faults cannot be counted: raise `ulimit -l`, or "
                  "kernel.perf_event_mlock_kb.";
    } else if (reach->sees_all_tasks) {
        finding = "they can be recorded, with the task that preempts.";
    }
    return (struct wly_host_check){name, reach->flags_preemption && reach->counts_faults,
                                   wly_copy_text(finding)};
}

/* Tries it on a child, as the collector would: Yama, seccomp and others each have their say. */
static bool may_read_a_stack(void)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;) {
            pause();
        }
    }
    struct wly_thread_glimpse *glimpse = wly_allocate(1, sizeof *glimpse);
    for (int attempt = 0;
         child > 0 && attempt < 5000 && wly_take_snapshot((uint32_t)child, glimpse) == -EAGAIN;
         attempt++) {
        wly_sleep_ns(WLY_NS_PER_MS);
    }
    bool has_stack = glimpse->stack_bytes > 0;
    free(glimpse);
    if (child > 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    return has_stack;
}

static struct wly_host_check check_stacks(const struct wly_perf *perf)
{
    const char *problem = NULL;
    if (!perf) {
        problem = "without context switches, no late thread is looked at.";
    } else if (!wly_objects_can_be_read) {
        problem = "this whylate was built without libdw, so it names calls and files, and no "
                  "functions or holders. Install libdw-dev and build it again.";
    } else if (!may_read_a_stack()) {
        problem =
            "a blocked thread's cannot be read, so only running ones get their functions. Set "
            "kernel.yama.ptrace_scope to 1, or give the container SYS_PTRACE.";
    }
    return (struct wly_host_check){
        "stacks", !problem,
        wly_copy_text(problem ? problem
                              : "a thread that is over a millisecond late gets its function, its "
                                "call, and the holder of its mutex.")};
}

/* Not seeing them is the ordinary case, and no warning. */
static struct wly_host_check check_wakers(const struct wly_perf *perf)
{
    struct wly_wakers wakers =
        perf ? wly_wakers_find(wly_perf_reach(perf)) : (struct wly_wakers){0};
    wly_wakers_turn(&wakers, true);
    const char *finding =
        wakers.tracepoint
            ? "a wait on a condition variable, a pipe or a socket is followed to whoever ends it."
            : "a wait is followed to a mutex's holder or the message's sender. To follow others, "
              "such as one on a condition variable, record as root, outside any pid namespace.";
    wly_wakers_close(&wakers);
    return (struct wly_host_check){"wakers", true, wly_copy_text(finding)};
}

/* Lacking the privilege is the ordinary case, and no warning. */
static struct wly_host_check check_calls(void)
{
    char *refusal = wly_probing_refusal();
    char *finding = refusal ? wly_format_text("--function and --usdt cannot be used: %s.", refusal)
                            : wly_copy_text("--function and --usdt can be used.");
    free(refusal);
    return (struct wly_host_check){"calls", true, finding};
}

static struct wly_host_check check_governor(const char *sysfs)
{
    bool has_governor = false;
    struct wly_cpus cpus = wly_online_cpus(sysfs);
    cpus = cpus.online.count ? cpus : wly_online_cpus("/sys");
    for (size_t i = 0; i < cpus.online.count; i++) {
        long cpu = cpus.online.items[i];
        struct word governor = word_in(
            wly_format_text("%s/devices/system/cpu/cpu%ld/cpufreq/scaling_governor", sysfs, cpu));
        if (*governor.text && strcmp(governor.text, "performance") != 0) {
            free(cpus.online.items);
            return (struct wly_host_check){
                "CPU governor", false,
                wly_format_text(
                    "CPU %ld runs under '%s', so its speed follows its load, and quiet pipelines "
                    "look slow. Run `sudo cpupower frequency-set -g performance`.",
                    cpu, governor.text)};
        }
        has_governor |= *governor.text != '\0';
    }
    free(cpus.online.items);
    return (struct wly_host_check){
        "CPU governor", true,
        wly_copy_text(has_governor
                          ? "every CPU runs under 'performance'."
                          : "there is none to see. In a virtual machine, time that the "
                            "host takes shows as running, unless it reports over 20 ms of it.")};
}

void wly_check_host(const char *sysfs, struct wly_host_check checks[WLY_HOST_CHECKS])
{
    checks[0] = check_clock(sysfs);
    checks[1] = check_shared_memory();
    struct wly_perf *perf = wly_perf_open(NULL);
    checks[2] = check_switches(perf, errno);
    checks[3] = check_governor(sysfs);
    checks[4] = check_stacks(perf);
    checks[5] = check_wakers(perf);
    wly_perf_close(perf);
    checks[6] = check_calls();
}
