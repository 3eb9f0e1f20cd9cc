/* Programs that misbehave in the ways that real ones do: `scenario NAME COUNT [ARGUMENT]`.
 * Each prints how many stamps it made, where the test cannot know that beforehand. */

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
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

/* Stamps until it is killed or its input ends. The file `argument`, mapped, shows how far it got.
 */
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

static long lines_in(const char *path)
{
    FILE *file = fopen(path, "r");
    long lines = 0;
    for (int letter; file && (letter = getc(file)) != EOF;) {
        lines += letter == '\n';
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
    printf("%ld %d\n", lines_in("/proc/self/maps"), dup(0));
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

static void scribbles(void)
{
    plain();
    unsigned seed = 1;
    uint64_t *first_block = whylate_thread_writer.block - 4 * 1024;
    for (int i = 0; i < 40; i++) {
        first_block[rand_r(&seed) % 2048] = (uint64_t)rand_r(&seed) * 0x9E3779B97F4A7C15U;
    }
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
#define SCENARIO(name) \
    {                  \
#name, name    \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {SCENARIO(plain),     SCENARIO(bare),
                     SCENARIO(killed),    SCENARIO(endless),
                     SCENARIO(fields),    SCENARIO(clocked),
                     SCENARIO(forks),     SCENARIO(daemonises),
                     SCENARIO(threads),   SCENARIO(roles),
                     SCENARIO(signals),   SCENARIO(plugins),
                     SCENARIO(faults),    SCENARIO(no_system_calls),
                     SCENARIO(scribbles), SCENARIO(too_many_events)};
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
