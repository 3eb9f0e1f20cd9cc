#include "collect/host_check.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/units.h"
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
    return (struct wly_host_check){"shared memory", !advice,
                                   wly_format_text("%s has %s free, and a thread takes 8 MiB.%s",
                                                   root, wly_size(free_bytes).text,
                                                   advice ? advice : "")};
}

static struct wly_host_check check_switches(void)
{
    struct wly_perf *perf = wly_perf_open();
    struct wly_host_check check = {"context switches", perf != NULL, NULL};
    if (perf) {
        check.finding = wly_copy_text(wly_perf_sees_all_tasks(perf)
                                          ? "they can be recorded, with the task that preempts."
                                          : "they can be recorded. To name the task that preempts, "
                                            "set kernel.perf_event_paranoid to 0.");
    } else {
        check.finding = wly_perf_refusal(errno);
    }
    wly_perf_close(perf);
    return check;
}

static struct wly_host_check check_governor(const char *sysfs)
{
    bool has_governor = false;
    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        struct word governor = word_in(
            wly_format_text("%s/devices/system/cpu/cpu%ld/cpufreq/scaling_governor", sysfs, cpu));
        if (*governor.text && strcmp(governor.text, "performance") != 0) {
            return (struct wly_host_check){
                "CPU governor", false,
                wly_format_text(
                    "CPU %ld runs under '%s', so its speed follows its load, and quiet pipelines "
                    "look slow. Run `sudo cpupower frequency-set -g performance`.",
                    cpu, governor.text)};
        }
        has_governor |= *governor.text != '\0';
    }
    return (struct wly_host_check){
        "CPU governor", true,
        wly_copy_text(has_governor ? "every CPU runs under 'performance'."
                                   : "there is none to see. In a virtual machine, time that the "
                                     "host takes shows as running.")};
}

void wly_check_host(const char *sysfs, struct wly_host_check checks[WLY_HOST_CHECKS])
{
    checks[0] = check_clock(sysfs);
    checks[1] = check_shared_memory();
    checks[2] = check_switches();
    checks[3] = check_governor(sysfs);
}
