#include "collect/evidence/sampler.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define FIRST_PERIOD_NS 250000U
#define LONGEST_PERIOD_NS WLY_NS_PER_SECOND
#define SAMPLES_AT_ONE_PERIOD 64U
#define FAULTS_PER_SAMPLE 128U
#define MOST_UNSAMPLED_PARTS 64U
#define BUFFER_BYTES (128U << 10)
#define LEAST_BUFFER_BYTES (16U << 10)

/* The DWARF numbers of the registers that are asked for, in the order in which they come. */
#define PC 0xFF
#if defined(__x86_64__)
#define REGISTER_MASK UINT64_C(0xFF01FF)
static const uint8_t register_numbers[] = {0, 3, 2,  1,  4,  5,  6,  7, PC,
                                           8, 9, 10, 11, 12, 13, 14, 15};
#else
#define REGISTER_MASK UINT64_C(0x1FFF80000)
static const uint8_t register_numbers[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, PC};
#endif

struct sample {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time_ns;
    uint64_t abi;
    uint64_t registers[sizeof register_numbers];
    uint64_t stack_room;
    uint8_t stack[WLY_GLIMPSE_STACK_BYTES];
    uint64_t stack_bytes;
};

static int open_event(uint32_t tid, uint64_t config, uint64_t period, bool in_kernel_too)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = config,
        .sample_period = period,
        .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = REGISTER_MASK,
        .sample_stack_user = WLY_GLIMPSE_STACK_BYTES,
        .exclude_kernel = !in_kernel_too,
    };
    return wly_perf_event_open(attributes, (int)tid, -1);
}

int wly_sampler_open(struct wly_sampler *sampler, uint32_t tid, const struct wly_perf_reach *reach)
{
    *sampler = (struct wly_sampler){.tid = tid,
                                    .faults = -1,
                                    .clock_offset_ns = reach->clock_offset_ns,
                                    .period_ns = FIRST_PERIOD_NS};
    sampler->opened_ns = sampler->latest_ns = sampler->counted_ns = wly_now_ns();
    int file = open_event(tid, PERF_COUNT_SW_CPU_CLOCK, FIRST_PERIOD_NS, true);
    bool sees_the_kernel = sampler->sees_the_kernel = file >= 0;
    file =
        sees_the_kernel ? file : open_event(tid, PERF_COUNT_SW_CPU_CLOCK, FIRST_PERIOD_NS, false);
    int result = wly_perf_buffer_map(&sampler->buffer, file, BUFFER_BYTES, LEAST_BUFFER_BYTES);
    /* A thread that touches new pages is nearly always in the kernel, where the clock gives an
     * ordinary user no sample. */
    if (result == 0 && !sees_the_kernel) {
        sampler->faults = open_event(tid, PERF_COUNT_SW_PAGE_FAULTS, FAULTS_PER_SAMPLE, false);
        ioctl(sampler->faults, PERF_EVENT_IOC_SET_OUTPUT, file);
    }
    return result;
}

void wly_sampler_close(struct wly_sampler *sampler)
{
    if (sampler->faults >= 0) {
        close(sampler->faults);
    }
    wly_perf_buffer_close(&sampler->buffer);
}

bool wly_sampler_next(struct wly_sampler *sampler, struct wly_thread_glimpse *glimpse)
{
    struct sample sample;
    do {
        if (!wly_perf_buffer_next(&sampler->buffer, &sample, sizeof sample)) {
            return false;
        }
    } while (sample.header.type != PERF_RECORD_SAMPLE || sample.header.size != sizeof sample ||
             sample.abi != PERF_SAMPLE_REGS_ABI_64);
    for (size_t i = 0; i < sizeof register_numbers; i++) {
        if (register_numbers[i] == PC) {
            glimpse->registers.pc = sample.registers[i];
        } else {
            glimpse->registers.values[register_numbers[i]] = sample.registers[i];
            glimpse->registers.known |= 1U << register_numbers[i];
        }
    }
    glimpse->stack_bytes = WLY_MIN(sample.stack_bytes, sizeof sample.stack);
    memcpy(glimpse->stack, sample.stack, glimpse->stack_bytes);
    uint64_t time_ns = sample.time_ns + (uint64_t)sampler->clock_offset_ns;
    glimpse->evidence.time_ns = time_ns;
    glimpse->evidence.numbers[WLY_EVIDENCE_NS] =
        WLY_MIN(time_ns - sampler->latest_ns, sampler->period_ns);
    sampler->covered_ns += glimpse->evidence.numbers[WLY_EVIDENCE_NS];
    sampler->latest_ns = time_ns;
    return true;
}

/* The event counts all the time that the thread runs, also where it may not sample. Samples that a
 * full buffer lost say nothing of where the thread was. */
struct wly_unsampled wly_sampler_unsampled(struct wly_sampler *sampler)
{
    struct wly_unsampled unsampled = {sampler->counted_ns, wly_now_ns(), 0, 0};
    uint64_t ran_ns = 0;
    if (sampler->sees_the_kernel ||
        read(sampler->buffer.file, &ran_ns, sizeof ran_ns) != sizeof ran_ns) {
        return unsampled;
    }
    bool was_full = wly_perf_buffer_was_full(&sampler->buffer, sizeof(struct sample));
    uint64_t due_ns = ran_ns - WLY_MIN(ran_ns, sampler->period_ns); /* one is still to come */
    uint64_t ns = due_ns - WLY_MIN(due_ns, sampler->covered_ns);
    if (!was_full && ns >= sampler->period_ns) {
        unsampled.count =
            WLY_MIN(ns / WLY_MAX(4 * sampler->period_ns, 1) + 1, MOST_UNSAMPLED_PARTS);
        unsampled.each_ns = ns / unsampled.count;
    }
    if (was_full || unsampled.count) {
        sampler->covered_ns += ns;
    }
    sampler->counted_ns = unsampled.until_ns;
    return unsampled;
}

void wly_sampler_pace(struct wly_sampler *sampler, uint64_t now_ns)
{
    if (now_ns - sampler->opened_ns > sampler->period_ns * SAMPLES_AT_ONE_PERIOD * 2 &&
        sampler->period_ns < LONGEST_PERIOD_NS) {
        sampler->period_ns *= 2;
        ioctl(sampler->buffer.file, PERF_EVENT_IOC_PERIOD, &sampler->period_ns);
        uint64_t faults = FAULTS_PER_SAMPLE * sampler->period_ns / FIRST_PERIOD_NS;
        ioctl(sampler->faults, PERF_EVENT_IOC_PERIOD, &faults);
    }
}
