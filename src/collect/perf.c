/* An event that threads inherit can be mapped only if it is bound to a CPU, so there is a buffer
 * for each CPU. Faults have buffers of their own, lest a storm of them crowd out the switches. */
#include "collect/perf.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Together they stay within the 516 KiB a CPU that any user may lock. */
#define SWITCH_BUFFER_BYTES (256U << 10)
#define FAULT_BUFFER_BYTES (64U << 10)

struct buffer {
    int file;
    struct perf_event_mmap_page *control;
    size_t mapped_bytes;
    uint16_t cpu;
    bool holds_switches;
    uint64_t latest_ns;
};

struct wly_perf {
    WLY_ARRAY(struct buffer) buffers;
    bool sees_all_tasks;
};

/* A sample is this alone, and every other record ends in it. */
struct sample_id {
    uint32_t pid, tid;
    uint64_t time_ns;
};

static int open_buffer(struct wly_perf *perf, uint16_t cpu, bool holds_switches, bool of_all_tasks)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = holds_switches ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_PAGE_FAULTS,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .inherit = !of_all_tasks,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .comm = of_all_tasks,
        .task = holds_switches,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .context_switch = holds_switches,
    };
    int file = (int)syscall(SYS_perf_event_open, &attributes, of_all_tasks ? -1 : 0, cpu, -1,
                            PERF_FLAG_FD_CLOEXEC);
    if (file < 0) {
        return -errno;
    }
    size_t bytes =
        (size_t)sysconf(_SC_PAGESIZE) + (holds_switches ? SWITCH_BUFFER_BYTES : FAULT_BUFFER_BYTES);
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED) {
        close(file);
        return -ENOMEM;
    }
    *WLY_APPEND(&perf->buffers) = (struct buffer){file, memory, bytes, cpu, holds_switches, 0};
    return 0;
}

struct wly_perf *wly_perf_open(void)
{
    struct wly_perf *perf = wly_allocate(1, sizeof *perf);
    perf->sees_all_tasks = true;
    uint16_t cpu_count = (uint16_t)sysconf(_SC_NPROCESSORS_CONF);
    for (uint16_t cpu = 0; cpu < cpu_count; cpu++) {
        int result = open_buffer(perf, cpu, true, perf->sees_all_tasks);
        if (!perf->buffers.count && (result == -EACCES || result == -EPERM)) {
            perf->sees_all_tasks = false;
            result = open_buffer(perf, cpu, true, false);
        }
        /* A CPU that is offline may be skipped. With any other left out, states would be wrong. */
        if (result < 0 && result != -ENODEV) {
            wly_perf_close(perf);
            errno = -result;
            return NULL;
        }
    }
    for (uint16_t cpu = 0; cpu < cpu_count; cpu++) {
        open_buffer(perf, cpu, false, false);
    }
    return perf;
}

bool wly_perf_sees_all_tasks(const struct wly_perf *perf)
{
    return perf->sees_all_tasks;
}

static void copy_out(const struct buffer *buffer, uint64_t position, void *out, size_t bytes)
{
    const char *data = (const char *)buffer->control + buffer->control->data_offset;
    size_t offset = position % buffer->control->data_size;
    size_t before_wrap = WLY_MIN(bytes, buffer->control->data_size - offset);
    memcpy(out, data + offset, before_wrap);
    memcpy((char *)out + before_wrap, data, bytes - before_wrap);
}

/* The record names its task itself, since one task may rename another. */
static void take_name(const struct buffer *buffer, uint64_t position, size_t record_bytes,
                      struct wly_perf_record *record)
{
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        char name[WLY_TASK_NAME_BYTES];
    } renaming = {0};
    copy_out(buffer, position, &renaming, WLY_MIN(record_bytes, sizeof renaming));
    record->happening = WLY_RENAMED;
    record->tid = renaming.tid;
    memcpy(record->name, renaming.name, sizeof record->name);
    record->name[sizeof record->name - 1] = '\0';
}

static void take_record(struct buffer *buffer, uint64_t position,
                        const struct perf_event_header *header, struct sample_id id,
                        struct wly_perf_records *records)
{
    struct wly_perf_record record = {id.time_ns, id.tid, buffer->cpu, WLY_HAPPENING_USED, {0}};
    if (header->type == PERF_RECORD_SWITCH || header->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        uint16_t way_out =
            header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? WLY_PREEMPTED : WLY_BLOCKED;
        record.happening = header->misc & PERF_RECORD_MISC_SWITCH_OUT ? way_out : WLY_SWITCHED_IN;
    } else if (header->type == PERF_RECORD_SAMPLE) {
        record.happening = WLY_FAULTED;
    } else if (header->type == PERF_RECORD_EXIT) {
        record.happening = WLY_EXITED;
    } else if (header->type == PERF_RECORD_COMM) {
        take_name(buffer, position, header->size, &record);
    } else if (header->type == PERF_RECORD_LOST && buffer->holds_switches) {
        *WLY_APPEND(&records->all) =
            (struct wly_perf_record){buffer->latest_ns, 0, buffer->cpu, WLY_OVERFLOW_BEGAN, {0}};
        record.happening = WLY_OVERFLOW_ENDED;
    }
    if (record.happening != WLY_HAPPENING_USED) {
        *WLY_APPEND(&records->all) = record;
        buffer->latest_ns = id.time_ns;
    }
}

void wly_perf_read(struct wly_perf *perf, struct wly_perf_records *records)
{
    for (size_t i = 0; i < perf->buffers.count; i++) {
        struct buffer *buffer = &perf->buffers.items[i];
        uint64_t head = __atomic_load_n(&buffer->control->data_head, __ATOMIC_ACQUIRE);
        struct perf_event_header header;
        struct sample_id id;
        for (uint64_t at = buffer->control->data_tail; at < head;
             at += WLY_MAX(header.size, sizeof header)) {
            copy_out(buffer, at, &header, sizeof header);
            if (header.size >= sizeof header + sizeof id) {
                copy_out(buffer, at + header.size - sizeof id, &id, sizeof id);
                take_record(buffer, at, &header, id, records);
            }
        }
        /* Release: the kernel may reuse the room only after it has been read. */
        __atomic_store_n(&buffer->control->data_tail, head, __ATOMIC_RELEASE);
    }
}

void wly_perf_close(struct wly_perf *perf)
{
    for (size_t i = 0; perf && i < perf->buffers.count; i++) {
        munmap(perf->buffers.items[i].control, perf->buffers.items[i].mapped_bytes);
        close(perf->buffers.items[i].file);
    }
    if (perf) {
        free(perf->buffers.items);
    }
    free(perf);
}

char *wly_perf_refusal(int error)
{
    const char *remedy = "this kernel, or the sandbox, does not offer context-switch records";
    if (error == EACCES || error == EPERM) {
        remedy = "allow it with `sudo sysctl kernel.perf_event_paranoid=2`, and in a container "
                 "with the capability PERFMON";
    } else if (error == ENOMEM) {
        remedy =
            "its buffers need more locked memory: raise `ulimit -l`, or kernel.perf_event_mlock_kb";
    } else if (error == EMFILE) {
        remedy = "it needs two descriptors for each CPU: raise `ulimit -n`";
    }
    return wly_format_text("the kernel refused perf_event_open (%s); %s.", strerror(error), remedy);
}
