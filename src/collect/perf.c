/* An event that threads inherit can be mapped only if it is bound to a CPU, so there is a buffer
 * for each CPU. Faults have buffers of their own, lest a storm of them crowd out the switches. */
#include "collect/perf.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "collect/perf_buffer.h"
#include "collect/proc.h"
#include "format/directory.h"

/* Faults get a quarter as much. Together they stay within the 516 KiB a CPU that any user may lock,
 * with room for samples. */
#define SWITCH_BUFFER_BYTES (256U << 10)
#define LEAST_BUFFER_BYTES (16U << 10)

/* A buffer that gets the switches of every task on its CPU fills at the host's pace. */
#define MOST_BUFFER_BYTES (4U << 20)
#define MOST_BYTES_OF_ALL_CPUS (64U << 20)

#define LONGEST_RECORD_BYTES 96U /* with the notice of loss that may go before it */

#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU /* the kernel's PROC_PID_INIT_INO */

struct buffer {
    struct wly_perf_buffer mapped;
    uint16_t cpu;
    bool holds_switches;
    bool was_offline;
    uint64_t latest_ns;
    WLY_ARRAY(int) followers; /* the events of other threads that write here */
};

struct wly_perf {
    WLY_ARRAY(struct buffer) buffers;
    struct wly_perf_reach reach;
    uint64_t lost_switches;
    const struct wly_tasks *others; /* while it is being opened */
};

/* A sample is this alone, and every other record ends in it. */
struct sample_id {
    uint32_t pid, tid;
    uint64_t time_ns;
};

union kernel_record {
    struct {
        struct perf_event_header header;
        union {
            struct {
                uint32_t pid, parent_pid, tid, parent_tid;
            } fork;
            struct {
                uint32_t pid, tid;
                char name[WLY_TASK_NAME_BYTES];
            } renaming;
            struct {
                uint64_t id, count;
            } lost;
        };
    };
    char bytes[LONGEST_RECORD_BYTES];
};

static int open_buffer(struct wly_perf *perf, uint16_t cpu, bool holds_switches, size_t bytes)
{
    bool of_all_tasks = holds_switches && perf->reach.sees_all_tasks;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = holds_switches ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_PAGE_FAULTS,
        .sample_period = 1,
        .inherit = !of_all_tasks,
        .exclude_kernel = 1,
        .comm = holds_switches,
        .task = holds_switches,
        .context_switch = holds_switches,
    };
    struct buffer buffer = {
        .cpu = cpu, .holds_switches = holds_switches, .latest_ns = wly_now_ns()};
    int file = wly_perf_event_open(attributes, of_all_tasks ? -1 : 0, cpu);
    int result = wly_perf_buffer_map(&buffer.mapped, file, bytes, bytes);
    if (result < 0) {
        return result;
    }
    size_t others = perf->others && !of_all_tasks ? perf->others->all.count : 0;
    for (size_t i = 0; i < others && result == 0; i++) {
        file = wly_perf_event_open_into(&buffer.mapped, attributes,
                                        (int)perf->others->all.items[i].tid, cpu);
        if (file >= 0) {
            *WLY_APPEND(&buffer.followers) = file;
        }
        result = file >= 0 || file == -ESRCH ? 0 : file;
    }
    wly_perf_buffer_close_file(&buffer.mapped);
    *WLY_APPEND(&perf->buffers) = buffer;
    return result;
}

static void close_buffers_from(struct wly_perf *perf, size_t first)
{
    while (perf->buffers.count > first) {
        struct buffer *buffer = &perf->buffers.items[--perf->buffers.count];
        for (size_t i = 0; i < buffer->followers.count; i++) {
            close(buffer->followers.items[i]);
        }
        free(buffer->followers.items);
        wly_perf_buffer_close(&buffer->mapped);
    }
}

/* For every CPU or for none: with one left out, a thread that ran there would seem blocked. Without
 * a list of CPUs, it goes on until the kernel knows no more. */
static int open_on_each_cpu(struct wly_perf *perf, const struct wly_cpus *cpus, bool holds_switches,
                            size_t bytes)
{
    size_t first = perf->buffers.count;
    int result = 0;
    for (size_t i = 0; result == 0 && i < (cpus->online.count ? cpus->online.count : UINT16_MAX);
         i++) {
        result = open_buffer(perf, cpus->online.count ? cpus->online.items[i] : (uint16_t)i,
                             holds_switches, bytes);
        result = result == -ENODEV ? 0 : result;
    }
    if (result == 0 || (result == -EINVAL && !cpus->online.count && perf->buffers.count > first)) {
        return 0;
    }
    close_buffers_from(perf, first);
    return result;
}

static bool may_lock_without_limit(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 && sets->effective & CAP_TO_MASK(CAP_IPC_LOCK);
}

/* Most of a limit is left for samples, wakers and calls. */
static size_t wanted_bytes(const struct wly_perf *perf, const struct wly_cpus *cpus)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    uint64_t all_bytes = may_lock_without_limit()
                             ? MOST_BYTES_OF_ALL_CPUS
                             : WLY_MIN(limit.rlim_cur / 4, MOST_BYTES_OF_ALL_CPUS);
    size_t bytes = SWITCH_BUFFER_BYTES;
    while (perf->reach.sees_all_tasks && cpus->online.count && bytes < MOST_BUFFER_BYTES &&
           2 * bytes * cpus->online.count <= all_bytes) {
        bytes *= 2;
    }
    return bytes;
}

/* Other recorders of this user count towards the same limit on locked memory. Both sorts of buffer
 * shrink together, and at the last the faults go uncounted. */
static int open_as_large_as_allowed(struct wly_perf *perf, const struct wly_cpus *cpus)
{
    for (size_t bytes = wanted_bytes(perf, cpus);; bytes /= 2) {
        int result = open_on_each_cpu(perf, cpus, true, bytes);
        size_t fault_bytes = WLY_MIN(bytes, SWITCH_BUFFER_BYTES) / 4;
        int faults = result == 0 ? open_on_each_cpu(perf, cpus, false, fault_bytes) : result;
        perf->reach.counts_faults = faults == 0;
        if (faults != -ENOMEM || bytes == LEAST_BUFFER_BYTES) {
            return result;
        }
        close_buffers_from(perf, 0);
    }
}

static bool kernel_flags_preemption(void)
{
    struct utsname system;
    uname(&system);
    char *rest = NULL;
    unsigned long major = strtoul(system.release, &rest, 10);
    return major > 4 || (major == 4 && *rest && strtoul(rest + 1, NULL, 10) >= 17);
}

struct wly_perf *wly_perf_open(const struct wly_tasks *others)
{
    struct wly_perf *perf = wly_allocate(1, sizeof *perf);
    perf->others = others;
    perf->reach = (struct wly_perf_reach){.sees_all_tasks = true,
                                          .flags_preemption = kernel_flags_preemption(),
                                          .clock_offset_ns = wly_time_namespace_offset_ns()};
    struct wly_cpus cpus = wly_online_cpus("/sys");
    int result = open_as_large_as_allowed(perf, &cpus);
    if (result == -EACCES || result == -EPERM) {
        perf->reach.sees_all_tasks = false;
        result = open_as_large_as_allowed(perf, &cpus);
    }
    free(cpus.online.items);
    perf->reach.sees_idle =
        perf->reach.sees_all_tasks && wly_pid_namespace() == INITIAL_PID_NAMESPACE;
    if (result < 0) {
        wly_perf_close(perf);
        errno = -result;
        return NULL;
    }
    return perf;
}

const struct wly_perf_reach *wly_perf_reach(const struct wly_perf *perf)
{
    return &perf->reach;
}

uint64_t wly_perf_lost_switches(const struct wly_perf *perf)
{
    return perf->lost_switches;
}

bool wly_perf_misses_a_cpu(struct wly_perf *perf)
{
    struct wly_cpus cpus = wly_online_cpus("/sys");
    size_t watched = 0; /* both lists ascend */
    for (size_t i = 0; i < perf->buffers.count && perf->buffers.items[i].holds_switches; i++) {
        struct buffer *buffer = &perf->buffers.items[i];
        bool is_online = watched < cpus.online.count && cpus.online.items[watched] == buffer->cpu;
        /* A CPU's own events end when it goes; those of tasks do not. */
        buffer->was_offline |= !is_online && cpus.online.count && perf->reach.sees_all_tasks;
        watched += is_online && !buffer->was_offline;
    }
    free(cpus.online.items);
    return watched < cpus.online.count;
}

static void take_record(struct wly_perf *perf, struct buffer *buffer,
                        const union kernel_record *taken, struct wly_perf_records *records)
{
    const struct perf_event_header *header = &taken->header;
    struct sample_id id;
    if (header->size < sizeof *header + sizeof id || header->size > sizeof *taken) {
        return;
    }
    memcpy(&id, taken->bytes + header->size - sizeof id, sizeof id);
    struct wly_perf_record record = {.time_ns = id.time_ns + (uint64_t)perf->reach.clock_offset_ns,
                                     .tid = id.tid,
                                     .pid = id.pid,
                                     .cpu = buffer->cpu};
    if (header->type == PERF_RECORD_SWITCH || header->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        uint16_t way_out =
            header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? WLY_PREEMPTED : WLY_BLOCKED;
        record.happening = header->misc & PERF_RECORD_MISC_SWITCH_OUT ? way_out : WLY_SWITCHED_IN;
    } else if (header->type == PERF_RECORD_SAMPLE) {
        record.happening = WLY_FAULTED;
    } else if (header->type == PERF_RECORD_EXIT) {
        record.happening = WLY_EXITED;
    } else if (header->type == PERF_RECORD_FORK) {
        record.happening = WLY_FORKED;
        record.tid = taken->fork.tid;
        record.pid = taken->fork.pid;
        record.other.tid = id.tid;
        record.other.pid = id.pid;
    } else if (header->type == PERF_RECORD_COMM) {
        /* The record names its task itself, since one task may rename another. */
        record.happening = WLY_RENAMED;
        record.tid = taken->renaming.tid;
        record.pid = taken->renaming.pid;
        memcpy(record.name, taken->renaming.name, sizeof record.name - 1);
    } else {
        bool counts = header->type == PERF_RECORD_LOST && buffer->holds_switches;
        perf->lost_switches += counts ? taken->lost.count : 0;
        return;
    }
    *WLY_APPEND(&records->all) = record;
    buffer->latest_ns = record.time_ns;
}

/* The kernel's own notice of loss comes with the CPU's next record, which may be never. */
static void note_overflow(const struct buffer *buffer, struct wly_perf_records *records)
{
    struct wly_perf_record began = {.time_ns = buffer->latest_ns + 1,
                                    .cpu = buffer->cpu,
                                    .happening = WLY_FAULTS_LOST,
                                    .until_ns = wly_now_ns()};
    if (buffer->holds_switches) {
        began.happening = WLY_OVERFLOW_BEGAN;
        *WLY_APPEND(&records->all) = (struct wly_perf_record){
            .time_ns = began.until_ns, .cpu = buffer->cpu, .happening = WLY_OVERFLOW_ENDED};
    }
    *WLY_APPEND(&records->all) = began;
}

void wly_perf_read(struct wly_perf *perf, struct wly_perf_records *records)
{
    for (size_t i = 0; i < perf->buffers.count; i++) {
        struct buffer *buffer = &perf->buffers.items[i];
        union kernel_record taken;
        while (wly_perf_buffer_next(&buffer->mapped, &taken, sizeof taken)) {
            take_record(perf, buffer, &taken, records);
        }
        if (wly_perf_buffer_was_full(&buffer->mapped, LONGEST_RECORD_BYTES)) {
            note_overflow(buffer, records);
        }
    }
}

void wly_perf_close(struct wly_perf *perf)
{
    if (perf) {
        close_buffers_from(perf, 0);
        free(perf->buffers.items);
    }
    free(perf);
}

char *wly_perf_refusal(int error)
{
    char paranoia[16];
    wly_read_text(paranoia, sizeof paranoia, "/proc/sys/kernel/perf_event_paranoid");
    const char *remedy = "this kernel, or the sandbox, does not offer context-switch records";
    if ((error == EACCES || error == EPERM) && strtol(paranoia, NULL, 10) > 2) {
        remedy = "allow it with `sudo sysctl kernel.perf_event_paranoid=2`. Above that level, "
                 "Debian's and Ubuntu's kernels ask for the capability SYS_ADMIN";
    } else if (error == EACCES || error == EPERM) {
        remedy = "it needs kernel.perf_event_paranoid=2 or less, and in a container the capability "
                 "PERFMON or a seccomp profile that allows the call";
    } else if (error == ENOMEM) {
        remedy =
            "its buffers need more locked memory: raise `ulimit -l`, or kernel.perf_event_mlock_kb";
    } else if (error == EMFILE) {
        remedy = "no descriptor is free: raise `ulimit -n`";
    }
    return wly_format_text("the kernel refused perf_event_open (%s); %s.", strerror(error), remedy);
}
