#include "collect/evidence/wakers.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "collect/proc.h"
#include "collect/tracefs.h"

#define BUFFER_BYTES (128U << 10)
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU /* the tracepoint gives tids as numbered there */

/* In the flags of every trace record. */
#define FLAGS_OFFSET 2U
#define IN_INTERRUPT 0x48U
#define IN_SOFT_INTERRUPT 0x10U

struct wly_wakers wly_wakers_find(const struct wly_perf_reach *reach)
{
    struct wly_wakers wakers = {.clock_offset_ns = reach->clock_offset_ns};
    bool may_trace = reach->sees_all_tasks && wly_pid_namespace() == FIRST_PID_NAMESPACE;
    int tracefs = may_trace ? wly_tracefs_open() : -1;
    if (tracefs >= 0) {
        char text[2048];
        wly_read_text(text, sizeof text, "/proc/self/fd/%d/events/sched/sched_waking/format",
                      tracefs);
        wakers.wakee_offset = wly_number_after(text, "pid_t pid;\toffset:");
        wakers.tracepoint = wakers.wakee_offset ? wly_number_after(text, "ID: ") : 0;
        close(tracefs);
    }
    return wakers;
}

static void open_buffers(struct wly_wakers *wakers)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_TRACEPOINT,
        .config = wakers->tracepoint,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER,
        .sample_regs_user = 1,
        .disabled = 1,
    };
    struct wly_cpus cpus = wly_online_cpus("/sys");
    for (size_t i = 0; i < cpus.online.count; i++) {
        struct wly_perf_buffer buffer;
        int file = wly_perf_event_open(attributes, -1, cpus.online.items[i]);
        if (wly_perf_buffer_map(&buffer, file, BUFFER_BYTES, 0) == 0) {
            *WLY_APPEND(&wakers->buffers) = buffer;
        }
    }
    free(cpus.online.items);
    wakers->tracepoint = wakers->buffers.count ? wakers->tracepoint : 0;
}

void wly_wakers_turn(struct wly_wakers *wakers, bool on)
{
    if (on && wakers->tracepoint && !wakers->buffers.count) {
        open_buffers(wakers);
    }
    for (size_t i = 0; on != wakers->are_on && i < wakers->buffers.count; i++) {
        ioctl(wakers->buffers.items[i].file, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
              0);
    }
    wakers->are_on = on;
}

struct sample {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time_ns;
    uint32_t raw_bytes;
    uint8_t rest[228]; /* the raw record, the task's ABI, and its first register */
};

/* An interrupt borrows whichever task has the CPU, and a kernel thread ends I/O for others. But
 * data sent over loopback arrives in a soft interrupt, within the sender's own call; on x86-64 the
 * first register holds -ENOSYS for as long as a call lasts. A task that is ending, and so frees its
 * locks and wakes its parent, has no registers any more, like a kernel thread. */
static bool is_the_tasks_doing(const struct sample *sample, bool is_ours)
{
    uint64_t abi_and_register[2];
    memcpy(abi_and_register, sample->rest + sample->raw_bytes, sizeof abi_and_register);
    uint8_t flags = sample->rest[FLAGS_OFFSET];
    return sample->tid && (is_ours || abi_and_register[0] != PERF_SAMPLE_REGS_ABI_NONE) &&
           !(flags & IN_INTERRUPT) &&
           (!(flags & IN_SOFT_INTERRUPT) || abi_and_register[1] == (uint64_t)-ENOSYS);
}

void wly_wakers_read(struct wly_wakers *wakers, const struct wly_threads *threads,
                     struct wly_perf_records *records)
{
    struct sample sample = {0};
    for (size_t i = 0; i < wakers->buffers.count; i++) {
        while (wly_perf_buffer_next(&wakers->buffers.items[i], &sample, sizeof sample)) {
            uint32_t wakee = 0;
            if (sample.header.type != PERF_RECORD_SAMPLE ||
                sample.raw_bytes > sizeof sample.rest - 2 * sizeof(uint64_t) ||
                sample.raw_bytes < wakers->wakee_offset + sizeof wakee) {
                continue;
            }
            memcpy(&wakee, sample.rest + wakers->wakee_offset, sizeof wakee);
            const struct wly_thread *thread = wly_thread_find(threads, wakee);
            const struct wly_thread *waker = wly_thread_find(threads, sample.tid);
            bool is_ours = waker && waker->is_ours;
            bool may_be_a_bystander = sample.rest[FLAGS_OFFSET] & IN_SOFT_INTERRUPT && !is_ours;
            if (thread && thread->track && wakee != sample.tid && !may_be_a_bystander &&
                is_the_tasks_doing(&sample, is_ours)) {
                *WLY_APPEND(&records->all) = (struct wly_perf_record){
                    .time_ns = sample.time_ns + (uint64_t)wakers->clock_offset_ns,
                    .tid = wakee,
                    .happening = WLY_WOKEN,
                    .other = {sample.tid, sample.pid}};
            }
        }
    }
}

void wly_wakers_close(struct wly_wakers *wakers)
{
    for (size_t i = 0; i < wakers->buffers.count; i++) {
        wly_perf_buffer_close(&wakers->buffers.items[i]);
    }
    free(wakers->buffers.items);
}
