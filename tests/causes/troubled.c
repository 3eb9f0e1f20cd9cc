/* One thread that does what its arguments say, in real time. Each message passes `begin` and `end`,
 * and they are numbered from 0.
 *
 *     plain:N      N messages, one a millisecond       flood:N    100 a millisecond for N ms
 *     sleep:MS     one that sleeps                     spin:MS    one that uses that much CPU time
 *     hog:MS       one that shares its CPU with a hog  touch:N    one that touches N new pages
 *     migrate:0    one that moves to another CPU       stuck:0    one that never ends
 *     deadline:MS  SCHED_DEADLINE, with MS in each 50  naps:N     one that sleeps N times
 *     tokens:N     N that pass `end` twice             gap:MS     one that sleeps between the two
 *     call:0       WHYLATE_TRIGGER                     pause:0    print a line, and wait for one
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <whylate/record.h>

static uint64_t next_id;
static cpu_set_t allowed_cpus;

static uint64_t now_ms(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_nsec / 1000000;
}

static void spin(uint64_t ms)
{
    for (uint64_t end = now_ms(CLOCK_THREAD_CPUTIME_ID) + ms;
         now_ms(CLOCK_THREAD_CPUTIME_ID) <= end;) {
    }
}

static void pin_to(int cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

/* The hog is a real-time task if it may be, and is gone before anybody can look up its name. */
static void share_cpu(uint64_t ms)
{
    pin_to(sched_getcpu());
    volatile int *is_done =
        mmap(NULL, sizeof *is_done, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork() == 0) {
        prctl(PR_SET_NAME, "hog");
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
        usleep(1000);
        spin(ms);
        *is_done = 1;
        _exit(0);
    }
    (void)!nice(10);
    while (!*is_done) {
        sched_yield();
    }
    wait(NULL);
}

static void take_deadline_budget(uint64_t ms)
{
    struct {
        uint32_t size, policy;
        uint64_t flags, priorities, runtime_ns, deadline_ns, period_ns;
    } attributes = {sizeof attributes, 6, 0, 0, ms * 1000000, 50000000, 50000000};
    if (syscall(SYS_sched_setattr, 0, &attributes, 0) != 0) {
        perror("sched_setattr");
        exit(77);
    }
}

static void switch_often(uint64_t times)
{
    pin_to(sched_getcpu());
    prctl(PR_SET_TIMERSLACK, 1);
    for (uint64_t i = 0; i < times; i++) {
        usleep(20);
    }
}

static void migrate(void)
{
    cpu_set_t others = allowed_cpus;
    CPU_CLR(sched_getcpu(), &others);
    sched_setaffinity(0, sizeof others, &others);
}

static void touch(uint64_t pages)
{
    size_t bytes = pages * (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    memset(memory, 1, bytes);
}

static void send_one(const char *verb, uint64_t amount)
{
    uint64_t id = next_id++;
    WHYLATE_STAMP("begin", id, WHYLATE_U64("noise", id * id * 0x9E3779B97F4A7C15U));
    if (strcmp(verb, "sleep") == 0) {
        usleep((useconds_t)amount * 1000);
    } else if (strcmp(verb, "spin") == 0) {
        spin(amount);
    } else if (strcmp(verb, "hog") == 0) {
        share_cpu(amount);
    } else if (strcmp(verb, "touch") == 0) {
        touch(amount);
    } else if (strcmp(verb, "naps") == 0) {
        switch_often(amount);
    } else if (strcmp(verb, "migrate") == 0) {
        migrate();
    } else if (strcmp(verb, "tokens") == 0 || strcmp(verb, "gap") == 0) {
        WHYLATE_STAMP("end", id);
        usleep((useconds_t)amount * 1000);
    } else if (strcmp(verb, "stuck") == 0) {
        return;
    }
    WHYLATE_STAMP("end", id);
}

static void send_steadily(uint64_t ms, unsigned per_ms)
{
    for (uint64_t i = 0; i < ms; i++) {
        for (unsigned n = 0; n < per_ms; n++) {
            send_one("", 0);
        }
        usleep(1000);
    }
}

int main(int argc, char **argv)
{
    sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus);
    whylate_thread_begin("worker");
    for (int i = 1; i < argc; i++) {
        const char *verb = strsep(&argv[i], ":");
        uint64_t amount = argv[i] ? strtoull(argv[i], NULL, 10) : 0;
        if (strcmp(verb, "plain") == 0 || strcmp(verb, "flood") == 0) {
            send_steadily(amount, *verb == 'f' ? 100 : 1);
        } else if (strcmp(verb, "tokens") == 0) {
            for (uint64_t n = 0; n < amount; n++, usleep(1000)) {
                send_one(verb, 0);
            }
        } else if (strcmp(verb, "deadline") == 0) {
            take_deadline_budget(amount);
        } else if (strcmp(verb, "call") == 0) {
            WHYLATE_TRIGGER("the program asked");
        } else if (strcmp(verb, "pause") == 0) {
            puts("paused");
            fflush(stdout);
            getchar();
        } else {
            send_one(verb, amount);
        }
    }
    return 0;
}
