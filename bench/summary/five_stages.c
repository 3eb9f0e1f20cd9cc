/* Records a made-up pipeline of five stages on three threads: `five_stages MESSAGES [N]`.
 *
 * A message starts every 20 µs. Hops take 2 to 10 µs at random, and one in a thousand takes up to
 * 2 ms more, so messages overlap and overtake. Each thread works out the same times for itself.
 * With N, one message in N is never delivered.
 */
#include <pthread.h>
#include <stdlib.h>

#include <whylate/record.h>

static uint64_t messages, unfinished_period;

static void times_of(uint64_t id, uint64_t times_ns[5])
{
    uint64_t random = id;
    times_ns[0] = 1000000000 + id * 20000;
    for (int stage = 1; stage < 5; stage++) {
        random = (random + 0x9E3779B97F4A7C15U) * 0xBF58476D1CE4E5B9U;
        random ^= random >> 29;
        random *= 0x94D049BB133111EBU;
        uint64_t stall_ns = (random >> 54) == 0 ? (random >> 8) % 2000000 : 0;
        times_ns[stage] = times_ns[stage - 1] + 2000 + (random >> 20) % 8000 + stall_ns;
    }
}

static void *stamp_stages(void *argument)
{
    const char *role = argument;
    whylate_thread_begin(role);
    for (uint64_t id = 0; id < messages; id++) {
        uint64_t times_ns[5];
        times_of(id, times_ns);
        if (role[0] == 's') {
            WHYLATE_STAMP_AT(times_ns[0], "produce", id);
            WHYLATE_STAMP_AT(times_ns[1], "enqueue", id);
        } else if (role[0] == 'w') {
            WHYLATE_STAMP_AT(times_ns[2], "dequeue", id);
            WHYLATE_STAMP_AT(times_ns[3], "send", id);
        } else if (!unfinished_period || id % unfinished_period) {
            WHYLATE_STAMP_AT(times_ns[4], "deliver", id);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    messages = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    unfinished_period = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    char *roles[] = {"source", "worker", "receiver"};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        pthread_create(&threads[i], NULL, stamp_stages, roles[i]);
    }
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
    }
    return 0;
}
