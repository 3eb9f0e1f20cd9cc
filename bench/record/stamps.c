/* The cost of recording, for each arm in turn: `stamps DIRECTORY HOT_ROUNDS COLD_SLOTS CPU`.
 *
 * A slot is five stamps. Hot, slots run back to back. Cold, each follows 500 µs of work that evicts
 * the caches, and is timed by itself; an arm has a stretch of such slots. Rare is the same with a
 * turn after each slot, so that milliseconds of that work lie between an arm's slots. It prints a
 * line for each measurement, for run.py.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <whylate/record.h>

#include "format/clock.h"

#ifdef WITH_LTTNG
#include "lttng_probes.h"
#endif
#ifdef WITH_BARECTF
#include "barectf.h"
#endif

#define STAMPS_PER_SLOT 5
#define RING_BYTES (8U << 20)
#define EVICTED_BYTES (64U << 20)
#define HOT_NS (20 * WLY_NS_PER_MS)
#define COLD_WORK_NS 500000
#define COLD_STRETCH_SLOTS 25

/* Defines a slot of five stamps, and a loop over slots in which they are inlined. */
#define ARM(name, STAMP)                                                                  \
    static inline __attribute__((always_inline)) void name##_slot(uint64_t id)            \
    {                                                                                     \
        STAMP(0, "a", id);                                                                \
        STAMP(1, "b", id);                                                                \
        STAMP(2, "c", id);                                                                \
        STAMP(3, "d", id);                                                                \
        STAMP(4, "e", id);                                                                \
    }                                                                                     \
    __attribute__((noinline, aligned(64))) static void name(uint64_t first, uint64_t end) \
    {                                                                                     \
        for (uint64_t id = first; id < end; id++) {                                       \
            name##_slot(id);                                                              \
        }                                                                                 \
    }

#define KEEP(value) __asm__ __volatile__("" : : "r"(value))

static inline uint64_t bare_counter_read(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

#define BARE_COUNTER(stage, name, id) KEEP(bare_counter_read() + (id))
#define NOTHING(stage, name, id) KEEP(id)
#define COUNTER(stage, name, id) KEEP(whylate_counter_read() + (id))
#define TWO_FIELDS(stage, name, id) \
    WHYLATE_STAMP(name, id, WHYLATE_U64("first", (id) + (stage)), WHYLATE_U64("second", 1500))
#define NO_FIELDS(stage, name, id) WHYLATE_STAMP("bare." name, id)
#define GIVEN_TIME(stage, name, id)                                                            \
    WHYLATE_STAMP_AT(start_ns + (id), "given." name, id, WHYLATE_U64("first", (id) + (stage)), \
                     WHYLATE_U64("second", 1500))
#define OFF(stage, name, id) TWO_FIELDS(stage, "off." name, id)

static uint64_t start_ns;

ARM(nothing, NOTHING)
ARM(bare_counter, BARE_COUNTER)
ARM(counter, COUNTER)
ARM(two_fields, TWO_FIELDS)
ARM(no_fields, NO_FIELDS)
ARM(given_time, GIVEN_TIME)
ARM(off, OFF)

/* As latrec records: clock_gettime and four stores, into a file on disk whose pages were touched.
 */
struct disk_ring {
    uint64_t (*records)[4];
    uint64_t count;
    int file;
};

static struct disk_ring quiet_ring, synced_ring;

static inline void disk_ring_stamp(struct disk_ring *ring, uint64_t stage, uint64_t id)
{
    uint64_t time_ns = wly_now_ns();
    uint64_t *record = ring->records[ring->count++ % (RING_BYTES / sizeof *ring->records)];
    record[0] = stage << 56 | id;
    record[2] = id + stage;
    record[3] = 1500;
    __atomic_store_n(&record[1], time_ns, __ATOMIC_RELEASE);
}

#define QUIET_RING(stage, name, id) disk_ring_stamp(&quiet_ring, stage, id)
#define SYNCED_RING(stage, name, id) disk_ring_stamp(&synced_ring, stage, id)
ARM(latrec_style, QUIET_RING)
ARM(latrec_style_written_back, SYNCED_RING)

static void open_disk_ring(struct disk_ring *ring, const char *path)
{
    ring->file = open(path, O_RDWR | O_CREAT, 0600);
    void *memory = ftruncate(ring->file, RING_BYTES) == 0
                       ? mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, ring->file, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED) {
        perror(path);
        exit(1);
    }
    ring->records = memset(memory, 0, RING_BYTES);
}

static void *write_back(void *unused)
{
    for (;;) {
        usleep(100000);
        fdatasync(synced_ring.file);
    }
    return unused;
}

static FILE *csv_file;

static inline void csv_stamp(unsigned stage, uint64_t id)
{
    fprintf(csv_file, "%" PRIu64 ",%u,%" PRIu64 ",%" PRIu64 ",1500\n", wly_now_ns(), stage, id,
            id + stage);
    if (stage == STAMPS_PER_SLOT - 1) {
        fflush(csv_file);
    }
}

#define CSV(stage, name, id) csv_stamp(stage, id)
ARM(flushed_csv, CSV)

#ifdef WITH_LTTNG
#define LTTNG(stage_number, name, id) \
    lttng_ust_tracepoint(bench, stage, stage_number, id, (id) + (stage_number), 1500)
ARM(lttng, LTTNG)
#endif

#ifdef WITH_BARECTF
/* Its packets go round a ring of the same size, in memory, and nobody reads them. */
#define PACKET_BYTES 65536U

static struct barectf_default_ctx barectf_context;
static uint8_t *barectf_ring;
static size_t barectf_offset;

static uint64_t barectf_clock(void *unused)
{
    (void)unused;
    return whylate_counter_read();
}

static int barectf_is_full(void *unused)
{
    (void)unused;
    return 0;
}

static void barectf_open(void *unused)
{
    (void)unused;
    barectf_default_open_packet(&barectf_context);
}

static void barectf_close(void *unused)
{
    (void)unused;
    barectf_default_close_packet(&barectf_context);
    barectf_offset = (barectf_offset + PACKET_BYTES) % RING_BYTES;
    barectf_packet_set_buf(&barectf_context, barectf_ring + barectf_offset, PACKET_BYTES);
}

static void start_barectf(void)
{
    struct barectf_platform_callbacks callbacks = {barectf_clock, barectf_is_full, barectf_open,
                                                   barectf_close};
    barectf_ring = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    barectf_init(&barectf_context, barectf_ring, PACKET_BYTES, callbacks, NULL);
    barectf_open(NULL);
}

#define BARECTF(stage, name, id) \
    barectf_default_trace_stage(&barectf_context, stage, id, (id) + (stage), 1500)
ARM(barectf, BARECTF)
#endif

#define ENTRY(name)    \
    {                  \
#name, name, 0 \
    }
static struct arm {
    const char *name;
    void (*run)(uint64_t first, uint64_t end);
    uint64_t slots;
} arms[] = {
    ENTRY(nothing),     ENTRY(bare_counter), ENTRY(counter),
    ENTRY(two_fields),  ENTRY(no_fields),    ENTRY(given_time),
    ENTRY(off),         ENTRY(latrec_style), ENTRY(latrec_style_written_back),
    ENTRY(flushed_csv),
#ifdef WITH_LTTNG
    ENTRY(lttng),
#endif
#ifdef WITH_BARECTF
    ENTRY(barectf),
#endif
};
#define ARM_COUNT (sizeof arms / sizeof *arms)

static void measure_hot(struct arm *arm)
{
    const uint64_t batch = 1000;
    uint64_t first = arm->slots;
    uint64_t begin_ns = wly_now_ns();
    uint64_t elapsed_ns;
    do {
        arm->run(arm->slots, arm->slots + batch);
        arm->slots += batch;
    } while ((elapsed_ns = wly_now_ns() - begin_ns) < HOT_NS);
    printf("hot %s %.3f 0\n", arm->name,
           (double)elapsed_ns / (double)(arm->slots - first) / STAMPS_PER_SLOT);
    usleep(10000); /* what it left for other threads must not fall on the next arm */
}

static void evict_caches(void)
{
    static volatile char memory[EVICTED_BYTES];
    static size_t at;
    for (uint64_t end_ns = wly_now_ns() + COLD_WORK_NS; wly_now_ns() < end_ns;) {
        for (int line = 0; line < 256; line++, at = (at + 64) % EVICTED_BYTES) {
            memory[at]++;
        }
    }
}

static long page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

/* These would keep the ring and the gates warm for two_fields, as nothing does for its peers. */
static bool is_hot_only(const struct arm *arm)
{
    return arm->run == no_fields || arm->run == given_time;
}

static void measure_slot(struct arm *arm, const char *load)
{
    long faults = page_faults();
    wly_now_ns();
    uint64_t begin_ns = wly_now_ns();
    arm->run(arm->slots, arm->slots + 1);
    uint64_t elapsed_ns = wly_now_ns() - begin_ns;
    faults = page_faults() - faults;
    arm->slots++;
    printf("%s %s %.1f %ld\n", load, arm->name, (double)elapsed_ns / STAMPS_PER_SLOT, faults);
}

static void measure_cold(struct arm *arm)
{
    for (int slot = 0; slot < COLD_STRETCH_SLOTS && !is_hot_only(arm); slot++) {
        evict_caches();
        measure_slot(arm, "cold");
    }
}

static void measure_rare(struct arm *arm)
{
    evict_caches();
    if (!is_hot_only(arm)) {
        measure_slot(arm, "rare");
    }
}

/* In an order that changes, so that no arm always follows the same other. */
static void take_turns(void (*measure)(struct arm *arm), long rounds)
{
    unsigned seed = 1;
    for (long round = 0; round < rounds; round++) {
        for (size_t i = ARM_COUNT; i > 1; i--) {
            size_t other = (size_t)rand_r(&seed) % i;
            struct arm swapped = arms[i - 1];
            arms[i - 1] = arms[other];
            arms[other] = swapped;
        }
        for (size_t i = 0; i < ARM_COUNT; i++) {
            measure(&arms[i]);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc != 5 || chdir(argv[1]) != 0 || !(csv_file = fopen("stamps.csv", "w"))) {
        return 2;
    }
    open_disk_ring(&quiet_ring, "quiet.ring");
    open_disk_ring(&synced_ring, "synced.ring");
    pthread_t thread;
    pthread_create(&thread, NULL, write_back, NULL);
    cpu_set_t own_cpu;
    CPU_ZERO(&own_cpu);
    CPU_SET(atoi(argv[4]), &own_cpu);
    sched_setaffinity(0, sizeof own_cpu, &own_cpu);
    whylate_thread_begin("stamps");
#ifdef WITH_BARECTF
    start_barectf();
#endif
    start_ns = wly_now_ns();
    take_turns(measure_hot, atol(argv[2]));
    for (int i = 0; i < 200; i++) {
        evict_caches();
    }
    take_turns(measure_cold, atol(argv[3]) / COLD_STRETCH_SLOTS);
    take_turns(measure_rare, atol(argv[3]));
    return 0;
}
