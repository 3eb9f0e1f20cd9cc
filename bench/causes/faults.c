#include "faults.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND 1000000000U
#define PIPELINE_NICENESS 10
#define FALLING_ASLEEP_NS 300000U

static struct {
    sem_t wanted, started, is_awaited;
    uint64_t ns;
    atomic_bool is_done;
} * hog;

static int pipeline_cpu = -1, hog_cpu = -1;

uint64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

void sleep_until(uint64_t time_ns)
{
    struct timespec time = {(time_t)(time_ns / NS_PER_SECOND), (long)(time_ns % NS_PER_SECOND)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

void spin_for(uint64_t ns)
{
    for (uint64_t end_ns = now_ns() + ns; now_ns() < end_ns;) {
    }
}

static void move_to(int cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) {
        err(1, "sched_setaffinity");
    }
}

static void move_to_hog(void)
{
    move_to(hog_cpu);
}

void move_from_hog(void)
{
    move_to(pipeline_cpu);
}

static void be_hog(void)
{
    prctl(PR_SET_NAME, "hog");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    move_to_hog();
    sem_post(&hog->started);
    while (sem_wait(&hog->wanted) == 0) {
        sem_post(&hog->started);
        spin_for(hog->ns);
        hog->is_done = true;
    }
    _exit(0);
}

void start_hog(void)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE && hog_cpu < 0; cpu++) {
        if (CPU_ISSET(cpu, &cpus)) {
            *(pipeline_cpu < 0 ? &pipeline_cpu : &hog_cpu) = cpu;
        }
    }
    hog = mmap(NULL, sizeof *hog, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (hog_cpu < 0 || hog == MAP_FAILED) {
        errx(1, "needs two CPUs, and a page of shared memory");
    }
    sem_init(&hog->wanted, true, 0);
    sem_init(&hog->started, true, 0);
    sem_init(&hog->is_awaited, true, 0);
    if (fork() == 0) {
        be_hog();
    }
    sem_wait(&hog->started);
    move_from_hog();
    if (sched_getscheduler(0) == SCHED_FIFO) {
        sched_setparam(0, &(struct sched_param){.sched_priority = 1});
    } else {
        (void)!nice(PIPELINE_NICENESS);
    }
}

static void ask_hog(uint64_t ns)
{
    hog->ns = ns;
    hog->is_done = false;
    sem_post(&hog->wanted);
}

void await_hog(void)
{
    move_to_hog();
    sem_post(&hog->is_awaited);
}

void wake_hog(uint64_t ns)
{
    sem_wait(&hog->is_awaited);
    sleep_until(now_ns() + FALLING_ASLEEP_NS);
    ask_hog(ns);
    sem_wait(&hog->started);
}

/* The thread stays runnable throughout. */
void share_cpu_with_hog(uint64_t ns)
{
    move_to_hog();
    ask_hog(ns);
    while (!hog->is_done) {
        sched_yield();
    }
    sem_wait(&hog->started);
    move_from_hog();
}

/* On the other CPU, so that it holds up no other thread. */
void loop_busily(uint64_t ns)
{
    move_to_hog();
    spin_for(ns);
    move_from_hog();
}

struct holding {
    pthread_mutex_t lock;
    sem_t is_held;
    uint64_t ns;
};

static void *hold(void *argument)
{
    struct holding *holding = argument;
    pthread_mutex_lock(&holding->lock);
    sem_post(&holding->is_held);
    sleep_until(now_ns() + holding->ns);
    pthread_mutex_unlock(&holding->lock);
    return NULL;
}

void wait_for_held_lock(uint64_t ns)
{
    struct holding holding = {.lock = PTHREAD_MUTEX_INITIALIZER, .ns = ns};
    sem_init(&holding.is_held, false, 0);
    pthread_t holder;
    if (pthread_create(&holder, NULL, hold, &holding) != 0) {
        errx(1, "cannot start a thread");
    }
    sem_wait(&holding.is_held);
    pthread_mutex_lock(&holding.lock);
    pthread_mutex_unlock(&holding.lock);
    pthread_join(holder, NULL);
}
