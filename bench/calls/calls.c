/* Prints the nanoseconds that a call of a small function takes, and then a thread's start. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#define CALLS 20000
#define THREADS 500

static volatile int sink;

void handle(int number);

__attribute__((noinline)) void handle(int number)
{
    sink += number;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static double now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(void)
{
    double start_ns = now_ns();
    for (int i = 0; i < CALLS; i++) {
        handle(i);
    }
    double middle_ns = now_ns();
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL)) {
            return 1;
        }
    }
    printf("%f %f\n", (middle_ns - start_ns) / CALLS, (now_ns() - middle_ns) / THREADS);
    return 0;
}
