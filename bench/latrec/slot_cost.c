/* slot_cost DIRECTORY: what it costs to record one slot, as five stamps and as a flushed CSV row.
 *
 * Prints the median of interleaved batches for each arm, in nanoseconds a slot. The floor is the
 * loop alone. Both arms get the radio's times for free, and take the handler's three themselves.
 */
#include "slot_trace.h"

#define BATCHES 15
#define BATCH_SLOTS 20000U
#define SLOT_NS 500000U

enum arm {
    ARM_FLOOR,
    ARM_CSV,
    ARM_STAMPS,
    ARM_COUNT
};

static inline __attribute__((always_inline)) double time_batch(enum arm arm, struct slot_csv *csv)
{
    static uint64_t number;
    uint64_t start_ns = latrec_now_ns();
    for (unsigned i = 0; i < BATCH_SLOTS; i++) {
        uint64_t hook_ns = start_ns - SLOT_NS + i;
        number++;
        struct slot slot = {number,         number % 20,     183456,         hook_ns,
                            hook_ns + 4500, hook_ns + 71000, hook_ns + 75000};
        __asm__ __volatile__("" : : "r"(&slot) : "memory");
        if (arm == ARM_CSV) {
            csv_slot_begin(csv);
            csv_slot_encoded(csv);
            csv_slot_end(csv, &slot, 57, 2);
        } else if (arm == ARM_STAMPS) {
            trace_slot_begin(&slot);
            trace_slot_encoded(&slot, 57);
            trace_slot_end(&slot, 2);
        }
    }
    return (double)(latrec_now_ns() - start_ns) / BATCH_SLOTS;
}

static int compare_times(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

int main(int count, char **arguments)
{
    if (count != 2 || chdir(arguments[1]) != 0) {
        fputs("usage: slot_cost DIRECTORY\n", stderr);
        return 2;
    }
    struct slot_csv csv = {.file = fopen("slots.csv", "w")};
    latrec_set_output_dir("capture");
    if (!csv.file || !latrec_tls_open_as("e3controller.l1_kpm")->enabled) {
        fprintf(stderr, "slot_cost: cannot write in %s\n", arguments[1]);
        return 1;
    }
    double times_ns[ARM_COUNT][BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        times_ns[ARM_FLOOR][batch] = time_batch(ARM_FLOOR, &csv);
        times_ns[ARM_CSV][batch] = time_batch(ARM_CSV, &csv);
        times_ns[ARM_STAMPS][batch] = time_batch(ARM_STAMPS, &csv);
    }
    for (int arm = 0; arm < ARM_COUNT; arm++) {
        qsort(times_ns[arm], BATCHES, sizeof(double), compare_times);
    }
    printf("{\"floor\": %.2f, \"csv\": %.2f, \"stamps\": %.2f, \"written\": %" PRIu64 "}\n",
           times_ns[ARM_FLOOR][BATCHES / 2], times_ns[ARM_CSV][BATCHES / 2],
           times_ns[ARM_STAMPS][BATCHES / 2], latrec_tls->idx);
    return fclose(csv.file) == 0 ? 0 : 1;
}
