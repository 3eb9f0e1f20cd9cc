/* Programs that misbehave in the ways that real ones do: `scenario NAME COUNT [ARGUMENT]`.
 * Each prints how many stamps it made, where the test cannot know that beforehand. */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <whylate/record.h>
#include <whylate/stream.h>

#include "record/ring.h"

#define HAND_OVER_BATCH 20000

static uint64_t count;
static const char *argument = "";

/* A record is whole if its field is this function of its id. */
static uint64_t check_of(uint64_t id)
{
    return id * 2654435761U % 1000003;
}

static void stamp(uint64_t id)
{
    WHYLATE_STAMP("tick", id, WHYLATE_U64("check", check_of(id)));
}

static void stamp_many(uint64_t first)
{
    for (uint64_t i = 0; i < count; i++) {
        stamp(first + i);
    }
}

static uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void plain(void)
{
    whylate_thread_begin("plain.worker");
    stamp_many(0);
}

static void bare(void)
{
    whylate_thread_begin("bare");
    for (uint64_t i = 0; i < count; i++) {
        WHYLATE_STAMP("tick", i);
    }
}

static void killed(void)
{
    plain();
    raise(SIGKILL);
}

/* The file `argument`, mapped, shows how far it got before it was killed. */
static void endless(void)
{
    FILE *file = fopen(argument, "r+");
    volatile uint64_t *done =
        file ? mmap(NULL, 8, PROT_WRITE, MAP_SHARED, fileno(file), 0) : MAP_FAILED;
    if (done == MAP_FAILED) {
        exit(3);
    }
    whylate_thread_begin("endless");
    for (uint64_t id = 0; id < count; id++) {
        stamp(id);
        *done = id + 1;
    }
}

static void fields(void)
{
    char long_text[400] = "x";
    for (int i = 0; i < 100; i++) {
        memcpy(&long_text[1 + 2 * i], "é", sizeof "é");
    }
    WHYLATE_STAMP("typed", UINT64_MAX, WHYLATE_U64("u", UINT64_MAX, "B", "a size"),
                  WHYLATE_I64("i", INT64_MIN), WHYLATE_F64("f", -0.1),
                  WHYLATE_ENUM("e", 7, "idle,busy,failed=7"), WHYLATE_TEXT("t", "12345678"),
                  WHYLATE_TEXT("none", NULL), WHYLATE_TEXT("long", long_text));
#define FIVE(prefix, base)                                                        \
    WHYLATE_U64(prefix "0", base), WHYLATE_U64(prefix "1", (base) + 1),           \
        WHYLATE_U64(prefix "2", (base) + 2), WHYLATE_U64(prefix "3", (base) + 3), \
        WHYLATE_U64(prefix "4", (base) + 4)
    whylate_set_current(42);
    WHYLATE_NOTE("wide", whylate_current(), FIVE("a", 0), FIVE("b", 5), FIVE("c", 10),
                 FIVE("d", 15));
}

/* Each stamp carries a reading of the clock from before it; the next one's is from after it. */
static void clocked(void)
{
    for (uint64_t i = 0; i < count; i++) {
        uint64_t before_ns = monotonic_ns();
        WHYLATE_STAMP("now", before_ns);
        WHYLATE_STAMP_AT(0, "after", monotonic_ns());
        usleep(20000);
    }
}

static void forks(void)
{
    plain();
    pid_t child = fork();
    stamp_many(child ? count : 2 * count);
    WHYLATE_STAMP("unique", whylate_unique_id());
    if (!child) {
        char count_text[24];
        snprintf(count_text, sizeof count_text, "%" PRIu64, count);
        execl("/proc/self/exe", "scenario", "plain", count_text, (char *)NULL);
    }
    wait(NULL);
}

static sem_t has_stamped;

static void *stamp_and_stay(void *id)
{
    stamp(*(uint64_t *)id);
    sem_post(&has_stamped);
    pause();
    return NULL;
}

/* Threads come one by one and stay, in a process that can no longer make a ring's file. */
static void keeps_hiring(void)
{
    const struct wly_area *area = whylate_recorder_default()->area;
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
    sem_init(&has_stamped, 0, 0);
    for (uint64_t id = 0; id < count; id++) {
        while (__atomic_load_n(&area->delivered_rings, __ATOMIC_ACQUIRE) < area->ordered_rings) {
            usleep(200);
        }
        pthread_t thread;
        pthread_create(&thread, NULL, stamp_and_stay, &id);
        sem_wait(&has_stamped);
    }
}

/* Each child stamps when it can no longer open a file, or else runs another program. */
static void forks_many(void)
{
    for (uint64_t id = 0; id < count; id++) {
        if (fork() == 0) {
            if (*argument) {
                execl(argument, argument, (char *)NULL);
            }
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
            stamp(id);
            _exit(0);
        }
        wait(NULL);
    }
    stamp(count);
}

static void wait_for_success(void)
{
    int status;
    if (wait(&status) < 0 || status != 0) {
        exit(3);
    }
}

static void forbid(unsigned call, unsigned action)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
        exit(3);
    }
}

/* Its children never stamp, and could not join. */
static void forks_confined(void)
{
    plain();
    if (strcmp(argument, "seccomp") == 0) {
        forbid(SYS_ftruncate, SECCOMP_RET_KILL_PROCESS);
    } else {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096});
    }
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            _exit(0);
        }
        wait_for_success();
    }
}

/* Its child is killed in a recorder's start, at the step that `count` chooses. */
static void dies_joining(void)
{
    stamp(0);
    if (fork() == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        const unsigned calls[] = {SYS_lseek, SYS_getrandom, SYS_ftruncate, SYS_pwrite64};
        forbid(calls[count], SECCOMP_RET_KILL_PROCESS);
        whylate_recorder_open(getenv("WHYLATE_DIR"));
        _exit(0);
    }
    int status;
    if (wait(&status) < 0 || !WIFSIGNALED(status)) {
        exit(3);
    }
}

static void give_up_rights_if(const char *who)
{
    const uid_t nobody = 65534;
    const char *jail = getenv("JAIL");
    if (strcmp(argument, who) == 0 && (jail ? chroot(jail) : setuid(nobody)) != 0) {
        exit(3);
    }
}

static void gives_up_rights(void)
{
    give_up_rights_if("parent");
    if (fork() == 0) {
        give_up_rights_if("worker");
        stamp_many(0);
        exit(0);
    }
    wait_for_success();
}

/* The helper stamps only when its input ends. */
static void leaves_a_helper(void)
{
    plain();
    if (fork() == 0) {
        getchar();
        stamp_many(count);
    }
}

static void daemonises(void)
{
    plain();
    if (daemon(0, 0) != 0) {
        exit(3);
    }
    for (int file = 0; file < 1024; file++) {
        close(file);
    }
    usleep(100000);
    stamp_many(count);
    usleep(100000);
    stamp_many(2 * count);
}

static void *short_lived(void *id)
{
    whylate_thread_begin("short");
    stamp(*(uint64_t *)id);
    return NULL;
}

static long mappings_named(const char *part)
{
    FILE *file = fopen("/proc/self/maps", "r");
    long lines = 0;
    for (char line[4096]; file && fgets(line, sizeof line, file);) {
        lines += strstr(line, part) != NULL;
    }
    if (file) {
        fclose(file);
    }
    return lines;
}

static void threads(void)
{
    for (uint64_t id = 0; id < count; id++) {
        pthread_t thread;
        pthread_create(&thread, NULL, short_lived, &id);
        pthread_join(thread, NULL);
    }
    printf("%ld %d\n", mappings_named(""), dup(0));
}

static void *first_then_second(void *role)
{
    whylate_thread_begin(role);
    stamp_many(0);
    return NULL;
}

static void roles(void)
{
    const char *names[] = {"small.one", "large", "small.one"};
    for (size_t i = 0; i < 3; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, first_then_second, (void *)names[i]);
        pthread_join(thread, NULL);
    }
}

static volatile uint64_t handled;

static void on_timer(int signal)
{
    (void)signal;
    /* NOLINTNEXTLINE(bugprone-signal-handler): that probes are safe here is what is tested. */
    WHYLATE_STAMP("timer", handled, WHYLATE_U64("check", check_of(handled)),
                  WHYLATE_TEXT("t", "x"));
    handled++;
}

static void signals(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    uint64_t id = 0;
    while (handled < count) {
        stamp(id++);
    }
    signal(SIGALRM, SIG_IGN);
    printf("%" PRIu64 " %" PRIu64 "\n", id, handled);
}

static void *load_and_unload(void *unused)
{
    for (uint64_t id = 0; id < count; id++) {
        void *plugin = dlopen(argument, RTLD_NOW);
        void (*work)(uint64_t) = NULL;
        *(void **)&work = plugin ? dlsym(plugin, "plugin_work") : NULL;
        if (!work) {
            exit(3);
        }
        work(id);
        dlclose(plugin);
    }
    return unused;
}

static void plugins(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, load_and_unload, NULL);
    pthread_join(thread, NULL);
    printf("%ld\n", mappings_named("/ring-"));
}

/* Its data file, in the working directory, gets the number of standard error. */
static void reuses_standard_error(void)
{
    close(STDERR_FILENO);
    if (open("data", O_WRONLY | O_CREAT, 0600) != STDERR_FILENO) {
        exit(3);
    }
    if (*argument) {
        load_and_unload(NULL);
    } else {
        plain();
    }
}

static long page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

static void faults(void)
{
    whylate_thread_begin("faults");
    stamp(0);
    page_faults();
    long before = page_faults();
    errno = EDOM;
    stamp_many(1);
    printf("%ld %d\n", page_faults() - before, errno == EDOM);
}

/* From the filter on, any system call but exit kills the process. */
static void no_system_calls(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    whylate_thread_begin("confined");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
        exit(3);
    }
    stamp_many(0);
    WHYLATE_STAMP("text", 0, WHYLATE_TEXT("t", "hello"));
    syscall(SYS_exit_group, 0);
}

static void named_later(void)
{
    pthread_setname_np(pthread_self(), "confined");
    for (uint64_t id = 0; id < 10; id++) {
        stamp(id);
    }
    no_system_calls();
}

/* Stamps as often as each line of its input says, and answers with the count so far. */
static void bursts(void)
{
    if (strcmp(argument, "locked") == 0 && mlockall(MCL_CURRENT | MCL_FUTURE) != 0) {
        exit(3);
    }
    uint64_t first = 0;
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        count = strtoull(line, NULL, 10);
        stamp_many(first);
        first += count;
        printf("%" PRIu64 "\n", first);
        fflush(stdout);
    }
}

/* A stray store into the part of the ring that `argument` names, after five blocks and a half. */
static void scribbles(void)
{
    plain();
    const uint64_t garbage = UINT64_C(0x0123456789ABCDEF);
    uint64_t *block = whylate_thread_writer.block;
    uint64_t *earlier = block - (ptrdiff_t)2 * WLY_BLOCK_WORDS;
    if (strcmp(argument, "header") == 0) {
        ((struct wly_ring *)whylate_thread_writer.ring)->header->blocks_started = garbage;
    } else if (strcmp(argument, "sequence") == 0) {
        block[1] = garbage;
    } else if (strcmp(argument, "fill") == 0) {
        block[0] = garbage;
    } else if (strcmp(argument, "marker") == 0) {
        ((struct wly_marker *)&earlier[WLY_BLOCK_HEAD_WORDS])->ordinal = garbage;
    } else {
        earlier[WLY_BLOCK_HEAD_WORDS + WLY_MARKER_WORDS] = garbage;
    }
}

/* No test can move the counter, so this moves what the latest stamp read. */
static void steps_back(void)
{
    plain();
    const uint32_t time_from_end = 3;
    whylate_thread_writer.block[(uint32_t)whylate_thread_writer.fill - time_from_end] -= 1000000;
}

static struct {
    alignas(128) uint64_t sent;
    alignas(128) uint64_t seen;
} hand_over;

static void pin_to_allowed_cpu(int index)
{
    cpu_set_t allowed;
    sched_getaffinity(getppid(), sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && index-- != 0) {
            CPU_CLR(cpu, &allowed);
        }
    }
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void *poll_for_messages(void *unused)
{
    pin_to_allowed_cpu(1);
    whylate_thread_begin("receiver");
    for (uint64_t last = 0; last < count;) {
        uint64_t id = __atomic_load_n(&hand_over.sent, __ATOMIC_ACQUIRE);
        if (id != last) {
            WHYLATE_STAMP("receive", id);
            last = id;
            if (id % HAND_OVER_BATCH == 0) {
                __atomic_store_n(&hand_over.seen, id, __ATOMIC_RELEASE);
            }
        }
    }
    return unused;
}

/* The receiver's load misses the cache, and a bare counter read would run ahead of it. */
static void hands_over(void)
{
    pthread_t receiver;
    pthread_create(&receiver, NULL, poll_for_messages, NULL);
    pin_to_allowed_cpu(0);
    whylate_thread_begin("sender");
    for (uint64_t id = 1; id <= count; id++) {
        WHYLATE_STAMP("send", id);
        __atomic_store_n(&hand_over.sent, id, __ATOMIC_RELEASE);
        while (id % HAND_OVER_BATCH == 0 &&
               __atomic_load_n(&hand_over.seen, __ATOMIC_ACQUIRE) < id) {
        }
    }
    pthread_join(receiver, NULL);
}

static void *serve(void *id)
{
    WHYLATE_STAMP("start", *(uint64_t *)id);
    return NULL;
}

/* The last message is served by a new thread, as a library's would be. */
static void spawns(void)
{
    whylate_thread_begin("acceptor");
    for (uint64_t id = 0; id < count; id++) {
        WHYLATE_STAMP("accept", id);
        pthread_t thread;
        if (id + 1 < count) {
            serve(&id);
        } else if (pthread_create(&thread, NULL, serve, &id) == 0) {
            pthread_join(thread, NULL);
        }
    }
}

static void waits_for_room(void)
{
    whylate_thread_begin("writer");
    for (uint64_t id = 0; id < count; id++) {
        WHYLATE_BEGIN("begin", id);
        WHYLATE_STAMP("middle", id);
        WHYLATE_END("end", id);
    }
}

static void named(void)
{
    whylate_thread_begin(argument);
    stamp_many(0);
}

static void pauses(void)
{
    plain();
    puts("stamped");
    fflush(stdout);
    pause();
}

static void starts_twice(void)
{
    printf("%d\n", whylate_start("/dev/null/run"));
    stamp_many(0);
    printf("%d\n", whylate_start(argument));
    stamp_many(count);
}

/* The largest records there are, which leave almost half of each block unused. */
static void bulky(void)
{
    char text[WHYLATE_MAX_TEXT_BYTES + 1] = "";
    memset(text, 'x', WHYLATE_MAX_TEXT_BYTES);
    char names[WHYLATE_MAX_FIELDS][8];
    struct whylate_field texts[WHYLATE_MAX_FIELDS];
    uint64_t values[WHYLATE_MAX_FIELDS];
    for (int i = 0; i < WHYLATE_MAX_FIELDS; i++) {
        snprintf(names[i], sizeof names[i], "t%d", i);
        texts[i] = (struct whylate_field){.name = names[i], .type = WHYLATE_TYPE_TEXT};
        values[i] = whylate_word_of_text(text);
    }
    struct whylate_event event = {
        .name = "bulk", .fields = texts, .field_count = WHYLATE_MAX_FIELDS};
    struct whylate_probe probe;
    whylate_probe_define(whylate_recorder_default(), &probe, &event);
    for (uint64_t id = 0; id < count; id++) {
        whylate_stamp(&probe, id, values);
    }
}

/* The child goes on as if it were the parent, and the parent does the same after it. */
static void forks_with_a_stream(void)
{
    struct whylate_recorder *recorder = strcmp(argument, "private") == 0
                                            ? whylate_recorder_open(getenv("WHYLATE_DIR"))
                                            : whylate_recorder_default();
    struct whylate_probe probe;
    whylate_probe_define(recorder, &probe, &(struct whylate_event){.name = "edge"});
    const struct whylate_exact_clock clock = {.name = "core", .period_num = 1, .period_den = 3000};
    struct whylate_stream *stream = whylate_stream_open(
        recorder, &(struct whylate_stream_options){.role = "model", .clock = &clock});
    uint64_t id = 0;
    for (; id < count; id++) {
        whylate_stream_write(stream, &probe, id, id, NULL, 0);
    }
    pid_t child = fork();
    int status = 0;
    if (child && (wait(&status) < 0 || status != 0)) {
        exit(3);
    }
    for (; id < (child ? 2 : 9) * count; id++) {
        whylate_stream_write(stream, &probe, id, child ? id : 0, NULL, 0);
    }
    whylate_stream_advance(stream, id);
    whylate_stream_close(stream);
    whylate_recorder_close(recorder);
}

static void too_many_events(void)
{
    for (uint64_t i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "event.%" PRIu64, i);
        struct whylate_probe probe;
        whylate_probe_define(whylate_recorder_default(), &probe,
                             &(struct whylate_event){.name = name});
        whylate_stamp(&probe, i, NULL);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"plain", plain},
        {"bare", bare},
        {"killed", killed},
        {"endless", endless},
        {"fields", fields},
        {"clocked", clocked},
        {"forks", forks},
        {"keeps_hiring", keeps_hiring},
        {"forks_many", forks_many},
        {"forks_confined", forks_confined},
        {"dies_joining", dies_joining},
        {"gives_up_rights", gives_up_rights},
        {"leaves_a_helper", leaves_a_helper},
        {"daemonises", daemonises},
        {"threads", threads},
        {"roles", roles},
        {"signals", signals},
        {"plugins", plugins},
        {"reuses_standard_error", reuses_standard_error},
        {"faults", faults},
        {"no_system_calls", no_system_calls},
        {"named_later", named_later},
        {"bursts", bursts},
        {"scribbles", scribbles},
        {"steps_back", steps_back},
        {"hands_over", hands_over},
        {"spawns", spawns},
        {"waits_for_room", waits_for_room},
        {"named", named},
        {"pauses", pauses},
        {"starts_twice", starts_twice},
        {"bulky", bulky},
        {"forks_with_a_stream", forks_with_a_stream},
        {"too_many_events", too_many_events},
    };
    count = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    argument = argc > 3 ? argv[3] : argument;
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
