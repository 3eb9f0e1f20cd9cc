/* A program without probes. Its first argument chooses a scene, and each has one slow call. */
#define _GNU_SOURCE
#define _SDT_HAS_SEMAPHORES 1
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define SLOW_US 100000

static volatile long sink;

static void check(int failure)
{
    if (failure) {
        abort();
    }
}

static long long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

APART void write_journal(int sleep_us)
{
    usleep((useconds_t)sleep_us); /* the sleep */
    sink++;
}

APART void handle(int number, int is_slow)
{
    if (is_slow) {
        write_journal(SLOW_US);
    }
    sink += number;
}

static void handle_some(int count, int slow)
{
    for (int i = 0; i < count; i++) {
        handle(i, i == slow);
    }
}

/* Prints the program's own readings of the clock, around each call. */
static void timed(void)
{
    for (int i = 0; i < 200; i++) {
        long long before_ns = now_ns();
        handle(i, i == 150);
        printf("%lld %lld\n", before_ns, now_ns());
    }
}

static void *handle_three(void *unused)
{
    handle_some(3, -1);
    return unused;
}

static void threads(void)
{
    for (int i = 0; i < 50; i++) {
        pthread_t pair[2];
        check(pthread_create(&pair[0], NULL, handle_three, NULL));
        check(pthread_create(&pair[1], NULL, handle_three, NULL));
        pthread_join(pair[0], NULL);
        pthread_join(pair[1], NULL);
    }
    handle(0, 1);
}

APART int spawn(void)
{
    int pid = fork();
    check(pid < 0);
    sink++;
    return pid;
}

static void forks(void)
{
    for (int i = 0; i < 6; i++) {
        if (spawn() == 0) {
            handle_some(5, i == 3 ? 2 : -1);
            if (i % 2) {
                execl("/proc/self/exe", "scenes", "three", NULL);
            }
            _exit(0);
        }
        int status;
        check(wait(&status) < 0 || status);
    }
}

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

APART void look_up(void)
{
    pthread_mutex_lock(&table_lock);
    pthread_mutex_unlock(&table_lock);
    sink++;
}

static void *hold(void *unused)
{
    pthread_setname_np(pthread_self(), "holder");
    usleep(50000);
    pthread_mutex_lock(&table_lock);
    write_journal(2 * SLOW_US);
    pthread_mutex_unlock(&table_lock);
    return unused;
}

static void lock(void)
{
    pthread_t holder;
    check(pthread_create(&holder, NULL, hold, NULL));
    for (int i = 0; i < 150; i++) {
        look_up();
        usleep(1000);
    }
    pthread_join(holder, NULL);
}

APART long descend(int depth)
{
    if (!depth) {
        write_journal(SLOW_US);
        return 0;
    }
    long below = descend(depth - 1);
    sink++;
    return below + sink;
}

/* Quick calls all through it, and then its own sleep. */
APART void batch(int is_slow)
{
    for (int i = 0; i < 10; i++) {
        handle(i, 0);
        if (is_slow) {
            write_journal(SLOW_US / 10);
        }
    }
    sink++;
}

static void batches(void)
{
    for (int i = 0; i < 30; i++) {
        batch(i == 20);
        usleep(1000);
    }
}

static void recursion(void)
{
    sink = descend((int)sink + 4);
}

APART void shared_ending(int sleep_us)
{
    if (sleep_us) {
        write_journal(sleep_us);
    }
    sink++;
}

APART void ends_within(int sleep_us)
{
    sink++;
    shared_ending(sleep_us);
}

APART void ends_in_libc(int sleep_us)
{
    sink++;
    usleep((useconds_t)sleep_us);
}

APART void ends_by_pointer(void (*ending)(int), int sleep_us)
{
    sink++;
    ending(sleep_us);
}

int in_library(int sleep_us);

static void tails(void)
{
    void (*volatile within)(int) = ends_within;
    void (*volatile ending)(int) = shared_ending;
    for (int i = 0; i < 20; i++) {
        int sleep_us = i == 0 ? SLOW_US : 0;
        within(sleep_us);
        shared_ending(0);
        ends_in_libc(sleep_us);
        ends_by_pointer(ending, sleep_us);
        in_library(sleep_us);
    }
}

/* No search of the code finds this caller. */
static void hidden_caller(void)
{
    void (*volatile function)(int) = ends_in_libc;
    for (volatile int i = 0; i < 100; i++) {
        function(i == 99 ? SLOW_US : 0);
        usleep(8000);
    }
}

/* Its loop, and its tail call of itself, go back to its first instruction. */
void count_down(long turns);
__asm__(".text; .globl count_down; .type count_down, @function\n"
        "count_down: .cfi_startproc; dec %rdi; jg count_down; ret; .cfi_endproc\n"
        ".size count_down, . - count_down\n"
        ".globl holds_data; .type holds_data, @function\n"
        "holds_data: movzbl 1f(%rip), %eax; ret; 1: .byte 0xC3\n"
        ".size holds_data, . - holds_data");

static void loops(void)
{
    for (int i = 0; i < 10; i++) {
        count_down(5);
    }
}

static jmp_buf escape;

APART void may_escape(int does)
{
    if (does) {
        longjmp(escape, 1);
    }
    sink++;
}

static void escapes(void)
{
    for (volatile int i = 0; i < 10; i++) {
        if (!setjmp(escape)) {
            may_escape(i == 4);
        } else {
            usleep(SLOW_US);
        }
    }
}

static ucontext_t scheduler, coroutines[2];

APART void suspend(int number)
{
    swapcontext(&coroutines[number], &scheduler);
    sink++;
}

static void run_coroutine(int number)
{
    suspend(number);
    sink++;
}

static void *resume_first(void *unused)
{
    swapcontext(&scheduler, &coroutines[0]);
    return unused;
}

/* The first call to begin ends first, and on another thread. */
static void switches(void)
{
    static char stacks[2][65536];
    for (int i = 0; i < 2; i++) {
        getcontext(&coroutines[i]);
        coroutines[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        coroutines[i].uc_link = &scheduler;
        makecontext(&coroutines[i], (void (*)(void))run_coroutine, 1, i);
        swapcontext(&scheduler, &coroutines[i]);
    }
    pthread_t thread;
    check(pthread_create(&thread, NULL, resume_first, NULL));
    pthread_join(thread, NULL);
    usleep(SLOW_US);
    swapcontext(&scheduler, &coroutines[1]);
}

struct request {
    long bytes, other;
};

/* Compilers make copies of it with other arguments. */
static APART void cloned(int mode, const struct request *request, int number)
{
    if (__builtin_expect(number == 7, 0)) {
        write_journal(SLOW_US);
    }
    sink += mode * request->bytes + number;
}

__attribute__((cold)) APART void complain(void)
{
    write_journal(SLOW_US);
}

APART int has_cold_part(int number)
{
    if (number == 7) {
        complain();
        sink += 2;
        return 3;
    }
    return (int)sink;
}

void partly_inlined(int number)
{
    sink += number;
}

static inline __attribute__((always_inline)) void wholly_inlined(int number)
{
    sink -= number;
}

static void copies(void)
{
    void (*volatile by_pointer)(int) = partly_inlined;
    for (int i = 0; i < 10; i++) {
        cloned(3, &(struct request){sink, 0}, i);
        sink = has_cold_part(i);
        partly_inlined(i);
        by_pointer(i);
        wholly_inlined(i);
    }
}

APART void parse(int number)
{
    sink += number;
}

APART void reply(double weight, const char *text, int number)
{
    sink += (long)weight + *text + number;
}

static int queue[2];

static void *work(void *text)
{
    pthread_setname_np(pthread_self(), "worker");
    for (long word; read(queue[0], &word, sizeof word) > 0;) {
        if ((int)word == 1020) {
            write_journal(SLOW_US);
        }
        reply((double)sink, text, (int)word); /* with other bits above the number */
    }
    return NULL;
}

static void stages(void)
{
    pthread_t worker;
    char text[] = "ok";
    check(pipe(queue) || pthread_create(&worker, NULL, work, text));
    for (long number = 1000; number < 1040; number++) {
        long word = number | 5L << 40;
        parse((int)number);
        check(write(queue[1], &word, sizeof word) < 0);
        usleep(2000);
    }
    close(queue[1]);
    pthread_join(worker, NULL);
}

volatile unsigned short shop_order_semaphore __attribute__((section(".probes")));
volatile unsigned short shop_shipped_semaphore __attribute__((section(".probes")));
int last_order;

APART void ship(const int *number)
{
    STAP_PROBE3(shop, shipped, 9, *number, last_order);
}

static void order(int number, int is_slow)
{
    if (shop_order_semaphore) {
        STAP_PROBE1(shop, order, number);
    }
    handle(number, is_slow);
    last_order = number;
    ship(&number);
}

static void marks(void)
{
    for (int i = 500; i < 520; i++) {
        order(i, i == 510);
    }
}

static void plugin(void)
{
    int (*function)(int) = (int (*)(int))dlsym(dlopen("./plugin.so", RTLD_NOW), "in_plugin");
    for (int i = 0; i < 20; i++) {
        function(0);
    }
}

/* Leaves a daemon behind, which makes its calls long after. */
static void daemonize(void)
{
    if (fork() == 0) {
        usleep(2500000);
        handle_some(3, -1);
    }
}

/* Each generation takes turns with its parent on one CPU, and makes its calls once that has gone.
 */
static void relay(void)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    check(sched_setaffinity(0, sizeof one, &one));
    for (int i = 0; i < 20; i++) {
        int parent = getpid();
        if (fork() != 0) {
            for (int turn = 0; turn < i % 4; turn++) {
                sched_yield();
            }
            _exit(0);
        }
        while (getppid() == parent) {
            sched_yield();
        }
        usleep(15000);
        handle_some(3, -1);
    }
}

static void hot(void)
{
    handle_some(200000000, -1);
}

/* Obeys each line of its input, and answers with the semaphore and the first byte of handle(). */
static void *obey(void *unused)
{
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        if (*line == 'c') {
            for (int i = 0; i < 20; i++) {
                order(i, i == 15);
            }
        } else if (*line == 't') {
            threads();
        } else if (*line == 'f') {
            forks();
        } else if (*line == 'l') {
            lock();
        } else if (*line == 'm') {
            handle_some(3000, -1);
        }
        printf("%d %d\n", shop_order_semaphore, *(volatile unsigned char *)handle);
        fflush(stdout);
    }
    return unused;
}

static void serve(void)
{
    pthread_t server;
    check(pthread_create(&server, NULL, obey, NULL));
    pthread_join(server, NULL);
}

/* The process outlives its first thread. */
static void headless(void)
{
    pthread_t server;
    check(pthread_create(&server, NULL, obey, NULL));
    pthread_exit(NULL);
}

/* It is nearly always within a call. */
static void steady(void)
{
    for (;;) {
        write_journal(1000);
    }
}

static void hang(void)
{
    (void)!getchar();
    for (int i = 0; i < 20; i++) {
        write_journal(1000);
    }
    write_journal(600 * SLOW_US);
}

/* One call is under way while another function grows too hot. */
APART void burst(void)
{
    handle_some(1000000, -1);
    usleep(15 * SLOW_US);
    sink++;
}

static void three(void)
{
    handle_three(NULL);
}

int main(int count, char **words)
{
#define SCENE(name) \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(timed),    SCENE(threads), SCENE(forks),         SCENE(lock),
                  SCENE(tails),    SCENE(loops),   SCENE(recursion),     SCENE(escapes),
                  SCENE(switches), SCENE(copies),  SCENE(hidden_caller), SCENE(stages),
                  SCENE(marks),    SCENE(plugin),  SCENE(daemonize),     SCENE(hot),
                  SCENE(relay),    SCENE(serve),   SCENE(three),         SCENE(batches),
                  SCENE(headless), SCENE(steady),  SCENE(hang),          SCENE(burst)};
    for (size_t i = 0; count > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(words[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    if (count == 1) { /* the guide's server */
        lock();
        three();
        stages();
        marks();
        plugin();
    }
    return count != 1;
}
