#include "collect/schedule.h"

#include "format/evidence.h"

#define MAX_RECORDS_SEARCHED 1024U
#define SHORTEST_NAMED_RUN_NS 100000U

static uint32_t longest_runner(const struct wly_perf_record *first,
                               const struct wly_perf_record *last, uint16_t cpu, uint64_t since_ns)
{
    uint32_t longest_tid = 0;
    uint64_t longest_ns = SHORTEST_NAMED_RUN_NS;
    uint32_t running_tid = 0;
    for (const struct wly_perf_record *record = first; record <= last; record++) {
        bool is_switch = record->cpu == cpu && record->happening <= WLY_BLOCKED;
        /* Whoever leaves the CPU has had it since the last switch, even one before `first`. */
        running_tid = is_switch && record->happening != WLY_SWITCHED_IN ? record->tid : running_tid;
        if (running_tid && record->time_ns > since_ns + longest_ns) {
            longest_ns = record->time_ns - since_ns;
            longest_tid = running_tid;
        }
        if (is_switch) {
            running_tid = record->happening == WLY_SWITCHED_IN ? record->tid : 0;
            since_ns = WLY_MAX(since_ns, record->time_ns);
        }
    }
    return longest_tid;
}

static const struct wly_perf_record *search_end(const struct wly_perf_records *records,
                                                size_t index)
{
    return records->all.items + WLY_MIN(records->all.count, index + MAX_RECORDS_SEARCHED);
}

static const struct wly_perf_record *end_of_wait(const struct wly_perf_records *records,
                                                 size_t index)
{
    const struct wly_perf_record *out = &records->all.items[index];
    const struct wly_perf_record *last = out;
    while (last + 1 < search_end(records, index) &&
           !(last->tid == out->tid && last->happening == WLY_SWITCHED_IN)) {
        last++;
    }
    return last;
}

uint64_t wly_wait_ns(const struct wly_perf_records *records, size_t index)
{
    return end_of_wait(records, index)->time_ns - records->all.items[index].time_ns;
}

bool wly_blocks_again_at_once(const struct wly_perf_records *records, size_t index)
{
    const struct wly_perf_record *in = &records->all.items[index];
    for (const struct wly_perf_record *next = in + 1;
         next < search_end(records, index) && next->time_ns < in->time_ns + WLY_RENEWAL_NS;
         next++) {
        if (next->tid == in->tid && next->happening == WLY_BLOCKED) {
            return true;
        }
    }
    return false;
}

uint32_t wly_preemptor_after(const struct wly_perf_records *records, size_t index)
{
    const struct wly_perf_record *out = &records->all.items[index];
    return longest_runner(out + 1, end_of_wait(records, index), out->cpu, out->time_ns);
}

uint32_t wly_preemptor_before(const struct wly_perf_records *records, size_t index,
                              uint64_t wait_ns)
{
    const struct wly_perf_record *in = &records->all.items[index];
    const struct wly_perf_record *first = in;
    while (first > records->all.items && in - first < MAX_RECORDS_SEARCHED &&
           first->time_ns > in->time_ns - wait_ns) {
        first--;
    }
    return longest_runner(first, in, in->cpu, in->time_ns - wait_ns);
}

uint64_t wly_least_wake_up_wait_ns(const struct wly_perf_records *records, size_t index,
                                   uint64_t run_delay_ns, uint64_t other_off_cpu_ns)
{
    const struct wly_perf_record *in = &records->all.items[index];
    uint64_t out_ns = 0;
    for (const struct wly_perf_record *next = in + 1; next < search_end(records, index); next++) {
        if (next->tid != in->tid) {
            continue;
        }
        if (next->happening == WLY_PREEMPTED || next->happening == WLY_BLOCKED) {
            out_ns = next->time_ns;
        } else if (next->happening == WLY_SWITCHED_IN) {
            other_off_cpu_ns += next->time_ns - out_ns;
        } else if (next->happening == WLY_RUN_DELAY_READ) {
            uint64_t explained_ns = run_delay_ns + other_off_cpu_ns;
            return next->run_delay_ns > explained_ns ? next->run_delay_ns - explained_ns : 0;
        }
    }
    return 0;
}
