/* The workload: two threads and a queue, five stamps a message, with uneven work between them. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <whylate/record.h>

#define QUEUE_DEPTH 64

static uint64_t message_count;
static _Atomic uint64_t enqueued, dequeued;

/* Spins for a random while, and returns a random packet size. */
static uint64_t work(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    for (volatile unsigned spins = *seed >> 55; spins > 0; spins--) {
    }
    return 64 + (*seed >> 32) % 1437;
}

static void *receive(void *unused)
{
    whylate_thread_begin("receiver");
    uint64_t seed = 1;
    for (uint64_t id = 0; id < message_count; id++) {
        while (id - dequeued >= QUEUE_DEPTH) {
            sched_yield();
        }
        WHYLATE_STAMP("receive", id);
        uint64_t bytes = work(&seed);
        WHYLATE_STAMP("decode", id, WHYLATE_U64("bytes", bytes));
        work(&seed);
        WHYLATE_STAMP("enqueue", id);
        enqueued = id + 1;
    }
    return unused;
}

static void *send(void *unused)
{
    whylate_thread_begin("sender");
    uint64_t seed = 2;
    for (uint64_t id = 0; id < message_count; id++) {
        while (enqueued <= id) {
            sched_yield();
        }
        WHYLATE_STAMP("dequeue", id);
        uint64_t bytes = work(&seed);
        WHYLATE_STAMP("send", id, WHYLATE_U64("bytes", bytes));
        dequeued = id + 1;
    }
    return unused;
}

int main(int argc, char **argv)
{
    message_count = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    pthread_t receiver;
    if (pthread_create(&receiver, NULL, receive, NULL) != 0) {
        return 2;
    }
    send(NULL);
    return pthread_join(receiver, NULL);
}
