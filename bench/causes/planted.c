/* planted KIND MS COUNT: a pipeline in which COUNT messages are held up for MS by one kind of root.
 *
 * `source` sends a message each millisecond through a pipe to `worker`. For each fault it prints
 * the message's id, and the root's thread, state and function, which it knows without whylate: the
 * state comes from that thread's clocks and schedstat. It is built as programs usually are, with
 * -O2 and no frame pointers. For the kind `quota`, standard input is the cgroup.procs of a cgroup
 * to join.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include <whylate/record.h>

#define NS_PER_MS UINT64_C(1000000)
#define QUIET_MESSAGES 25U /* between faults */
#define BACKENDS 4
#define SEPARATE __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

static const char *kind;
static uint64_t fault_ns, message_count;
static int messages[2];
static sem_t is_served;
static volatile uint64_t sink;

static bool is(const char *name)
{
    return strcmp(kind, name) == 0;
}

static bool is_faulty(uint64_t id)
{
    return id % QUIET_MESSAGES == 0 && id > QUIET_MESSAGES;
}

static SEPARATE uint64_t clock_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000 * NS_PER_MS + (uint64_t)time.tv_nsec;
}

struct stopwatch {
    uint64_t wall_ns, cpu_ns;
    uint64_t delay_ns; /* in which it could run, and did not */
};

static struct stopwatch since(struct stopwatch start)
{
    char text[96] = "";
    int file = open("/proc/thread-self/schedstat", O_RDONLY);
    if (file < 0 || read(file, text, sizeof text - 1) <= 0) {
        err(1, "schedstat");
    }
    close(file);
    return (struct stopwatch){clock_ns(CLOCK_MONOTONIC) - start.wall_ns,
                              clock_ns(CLOCK_THREAD_CPUTIME_ID) - start.cpu_ns,
                              strtoull(text + strcspn(text, " "), NULL, 10) - start.delay_ns};
}

static struct stopwatch start_stopwatch(void)
{
    return since((struct stopwatch){0});
}

/* The state is the one with most of the time. */
static void tell(uint64_t id, const char *role, struct stopwatch start, const char *function)
{
    struct stopwatch took = since(start);
    bool ran_most = took.cpu_ns > took.delay_ns;
    uint64_t most_ns = ran_most ? took.cpu_ns : took.delay_ns;
    const char *state = ran_most ? "running" : "preempted";
    if (took.wall_ns > took.cpu_ns + took.delay_ns + most_ns) {
        state = "blocked";
    }
    state = is("quota") && took.wall_ns > 2 * took.cpu_ns ? "throttled" : state;
    dprintf(1, "%" PRIu64 " %s %s %s\n", id, role, state, function);
}

/* Macros, so that the time is spent in the function that uses them. Each use differs, or the
 * compiler would keep one function for all. */
#define WORK_WHILE(condition)                            \
    do {                                                 \
        uint64_t mixed = sink + __LINE__;                \
        for (unsigned step = 0; step < 20000; step++) {  \
            mixed = mixed * 6364136223846793005U + step; \
            mixed ^= mixed >> 29;                        \
        }                                                \
        sink = mixed;                                    \
    } while (condition)
#define WORK_FOR(ns)                                        \
    do {                                                    \
        uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + (ns); \
        WORK_WHILE(clock_ns(CLOCK_MONOTONIC) < end_ns);     \
    } while (0)
#define SLEEP_FOR(ns) (sink += __LINE__ + (uint64_t)usleep((useconds_t)((ns) / 1000)))

static SEPARATE void nap(void)
{
    SLEEP_FOR(fault_ns);
}

static SEPARATE void save_journal(void)
{
    static int journal;
    journal = journal ? journal : open("journal.db", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    static char page[4096];
    for (uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + fault_ns;
         clock_ns(CLOCK_MONOTONIC) < end_ns;) {
        if (write(journal, page, sizeof page) < 0 || fdatasync(journal) != 0) {
            err(1, "journal.db");
        }
    }
}

static SEPARATE void touch_pages(void)
{
    const size_t bytes = 1U << 20;
    for (uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + fault_ns;
         clock_ns(CLOCK_MONOTONIC) < end_ns;) {
        volatile char *memory =
            mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t at = 0; at < bytes; at += 4096) {
            memory[at] = 1;
        }
        munmap((void *)memory, bytes);
    }
}

static INLINED void checksum(void)
{
    WORK_FOR(fault_ns);
}

static SEPARATE void compact(void)
{
    WORK_FOR(fault_ns);
}

static SEPARATE void compress_message(void)
{
    WORK_FOR(fault_ns);
}

static SEPARATE void fill_cache(void)
{
    WORK_FOR(fault_ns);
}

static SEPARATE void rebuild_index(uint64_t rounds)
{
    WORK_WHILE(rounds-- > 0);
}

static SEPARATE void wait_for_replica(void)
{
    SLEEP_FOR(fault_ns);
}

static SEPARATE void slow_query(void)
{
    SLEEP_FOR(fault_ns);
}

static SEPARATE void exceed_quota(struct stopwatch start)
{
    WORK_WHILE(clock_ns(CLOCK_MONOTONIC) - start.wall_ns <
               (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start.cpu_ns) * 2 + fault_ns);
}

/* A thread that never stamps. It holds the lock, or keeps the worker waiting for a condition. */
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t cache_is_full = PTHREAD_COND_INITIALIZER;
static sem_t is_wanted, has_begun, hog_is_wanted;
static uint64_t wanted_for, filled_for;

static void keep_one_cpu(bool is_last)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0; CPU_COUNT(&cpus) > 1; cpu++) {
        CPU_CLR(is_last ? cpu : CPU_SETSIZE - 1 - cpu, &cpus);
    }
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static void *hog(void *nothing)
{
    prctl(PR_SET_NAME, "hog");
    keep_one_cpu(true);
    while (sem_wait(&hog_is_wanted) == 0) {
        WORK_FOR(fault_ns);
    }
    return nothing;
}

static void hold_lock(uint64_t id, uint64_t round_ns)
{
    pthread_mutex_lock(&table_lock);
    struct stopwatch start = start_stopwatch();
    sem_post(&has_begun);
    if (is("holder-preempted")) {
        sem_post(&hog_is_wanted);
        sched_yield();
    }
    if (is("holder-sleeps")) {
        wait_for_replica();
        tell(id, "maintenance", start, "wait_for_replica");
    } else {
        rebuild_index((is("holder-runs") ? fault_ns : fault_ns / 3) / round_ns);
        tell(id, "maintenance", start, "rebuild_index");
    }
    pthread_mutex_unlock(&table_lock);
}

static void *maintain(void *nothing)
{
    prctl(PR_SET_NAME, "maintenance");
    struct stopwatch trial = start_stopwatch();
    rebuild_index(49);
    uint64_t round_ns = since(trial).cpu_ns / 50 + 1;
    if (is("holder-preempted")) {
        keep_one_cpu(true);
        setpriority(PRIO_PROCESS, (id_t)gettid(), 10);
    }
    while (sem_wait(&is_wanted) == 0) {
        if (!is("condition")) {
            hold_lock(wanted_for, round_ns);
            continue;
        }
        struct stopwatch start = start_stopwatch();
        fill_cache();
        tell(wanted_for, "maintenance", start, "fill_cache");
        pthread_mutex_lock(&table_lock);
        filled_for = wanted_for;
        pthread_mutex_unlock(&table_lock);
        pthread_cond_signal(&cache_is_full);
    }
    return nothing;
}

static SEPARATE void lookup_route(uint64_t id)
{
    wanted_for = id;
    sem_post(&is_wanted);
    if (!is("condition")) {
        sem_wait(&has_begun);
    }
    pthread_mutex_lock(&table_lock);
    while (is("condition") && filled_for != id) {
        pthread_cond_wait(&cache_is_full, &table_lock);
    }
    sink += (uint64_t)pthread_mutex_unlock(&table_lock);
}

static void suffer(uint64_t id)
{
    struct stopwatch start = start_stopwatch();
    if (is("sleep")) {
        nap();
        tell(id, "worker", start, "nap");
    } else if (is("fsync")) {
        save_journal();
        tell(id, "worker", start, "save_journal");
    } else if (is("page-faults")) {
        touch_pages();
        tell(id, "worker", start, "touch_pages");
    } else if (is("inlined-loop")) {
        checksum();
        tell(id, "worker", start, "checksum");
    } else if (is("quota")) {
        exceed_quota(start);
        tell(id, "worker", start, "exceed_quota");
    } else if (is("activity")) {
        WHYLATE_ACTIVITY_BEGIN("compaction");
        compact();
        WHYLATE_ACTIVITY_END("compaction");
        tell(id, "worker", start, "compact");
    } else if (strncmp(kind, "holder-", 7) == 0 || is("condition")) {
        lookup_route(id);
    } else if (!is("late-sender")) {
        errx(1, "no such kind: %s", kind);
    }
}

static void *work(void *nothing)
{
    whylate_thread_begin("worker");
    if (is("holder-preempted")) {
        keep_one_cpu(false);
    }
    sem_post(&is_served);
    for (uint64_t id; read(messages[0], &id, sizeof id) == sizeof id;) {
        WHYLATE_STAMP("receive", id);
        if (is_faulty(id)) {
            suffer(id);
        }
        WHYLATE_STAMP("done", id);
        if (is_faulty(id + QUIET_MESSAGES - 3)) {
            sem_post(&is_served);
        }
    }
    return nothing;
}

/* Three more messages queue behind a faulty one. Then it waits, so that faults do not overlap. */
static void run_pipeline(void)
{
    pthread_t worker, helper;
    if (pipe(messages) != 0 || pthread_create(&worker, NULL, work, NULL) != 0 ||
        pthread_create(&helper, NULL, maintain, NULL) != 0 ||
        pthread_create(&helper, NULL, hog, NULL) != 0) {
        err(1, "cannot start");
    }
    whylate_thread_begin("source");
    sem_wait(&is_served);
    for (uint64_t id = 1; id <= message_count; id++) {
        usleep(1000);
        WHYLATE_STAMP("send", id, WHYLATE_TEXT("cmd", is_faulty(id) ? "reroute" : "get"));
        if (is("late-sender") && is_faulty(id)) {
            struct stopwatch start = start_stopwatch();
            compress_message();
            tell(id, "source", start, "compress_message");
        }
        (void)!write(messages[1], &id, sizeof id);
        if (is_faulty(id + QUIET_MESSAGES - 3)) {
            sem_wait(&is_served);
        }
    }
    close(messages[1]);
    pthread_join(worker, NULL);
}

/* A process that never stamps, with one connection. */
static void serve_queries(int connection)
{
    prctl(PR_SET_NAME, "backend");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (uint64_t id; read(connection, &id, sizeof id) == sizeof id;) {
        if (is_faulty(id)) {
            struct stopwatch start = start_stopwatch();
            slow_query();
            tell(id, "backend", start, "slow_query");
        }
        (void)!write(connection, &id, sizeof id);
    }
    _exit(0);
}

/* One thread, which asks whichever backend is free. While one is slow, the others go on. */
static void run_event_loop(void)
{
    struct pollfd connections[BACKENDS];
    bool is_busy[BACKENDS] = {false};
    for (int i = 0; i < BACKENDS; i++) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) {
            err(1, "socketpair");
        }
        if (fork() == 0) {
            serve_queries(ends[1]);
        }
        connections[i] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    }
    whylate_thread_begin("loop");
    uint64_t next_id = 1;
    for (uint64_t replies = 0; replies < message_count;) {
        bool is_due = poll(connections, BACKENDS, 1) == 0 && next_id <= message_count;
        for (int i = 0; i < BACKENDS; i++) {
            uint64_t id;
            if (connections[i].revents && read(connections[i].fd, &id, sizeof id) == sizeof id) {
                WHYLATE_STAMP("reply", id);
                is_busy[i] = false;
                replies++;
            } else if (is_due && !is_busy[i]) {
                WHYLATE_STAMP("call", next_id);
                is_busy[i] = write(connections[i].fd, &next_id, sizeof next_id) > 0;
                is_due = false;
                next_id++;
            }
        }
    }
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        errx(2, "usage: planted KIND MS COUNT");
    }
    kind = argv[1];
    fault_ns = (uint64_t)(strtod(argv[2], NULL) * (double)NS_PER_MS);
    message_count = (strtoull(argv[3], NULL, 10) + 2) * QUIET_MESSAGES - 1;
    sem_t *semaphores[] = {&is_served, &is_wanted, &has_begun, &hog_is_wanted};
    for (size_t i = 0; i < sizeof semaphores / sizeof(sem_t *); i++) {
        sem_init(semaphores[i], false, 0);
    }
    if (is("quota") && write(0, "0", 1) != 1) {
        err(1, "cannot join the cgroup");
    }
    if (is("slow-backend")) {
        run_event_loop();
    } else {
        run_pipeline();
    }
    return 0;
}
