/* `soak PROCESSES MESSAGES`: each process stamps so many messages of five stages as fast as it can,
 * and prints its peak memory in KiB. A field of noise keeps the capture from compressing well. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <whylate/record.h>

static uint64_t noise(void)
{
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 32;
}

static void stamp_messages(uint64_t count)
{
    whylate_thread_begin("soak");
    for (uint64_t i = 0; i < count; i++) {
        uint64_t id = whylate_unique_id();
        WHYLATE_STAMP("receive", id, WHYLATE_U64("noise", noise()));
        WHYLATE_STAMP("decode", id, WHYLATE_U64("noise", noise()));
        WHYLATE_STAMP("decide", id, WHYLATE_U64("noise", noise()));
        WHYLATE_STAMP("encode", id, WHYLATE_U64("noise", noise()));
        WHYLATE_STAMP("send", id, WHYLATE_U64("noise", noise()));
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        return 2;
    }
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        if (fork() == 0) {
            stamp_messages(strtoull(argv[2], NULL, 10));
            return 0;
        }
    }
    int failures = 0;
    for (int status; wait(&status) > 0;) {
        failures += status != 0;
    }
    return failures != 0;
}
