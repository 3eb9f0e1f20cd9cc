/* `first_stamps THREADS` prints how many µs the first stamp of each thread took, the main thread's
 * first. They begin 2 ms apart and stay, so that none inherits a ring. With a second argument they
 * are forked children instead. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <whylate/record.h>

#include "format/clock.h"

static sem_t stamped;

static void stamp_once(void)
{
    uint64_t begin_ns = wly_now_ns();
    WHYLATE_STAMP("first", begin_ns);
    printf("%.1f\n", (double)(wly_now_ns() - begin_ns) / 1000);
}

static void *stamp_and_stay(void *unused)
{
    stamp_once();
    sem_post(&stamped);
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    sem_init(&stamped, 0, 0);
    wly_now_ns();
    stamp_once();
    for (long left = argc > 1 ? atol(argv[1]) - 1 : 0; left > 0; left--) {
        usleep(2000);
        if (argc > 2) {
            fflush(stdout);
            if (fork() == 0) {
                stamp_once();
                return 0;
            }
            wait(NULL);
            continue;
        }
        pthread_t thread;
        if (pthread_create(&thread, NULL, stamp_and_stay, NULL) != 0) {
            return 1;
        }
        sem_wait(&stamped);
    }
    return 0;
}
