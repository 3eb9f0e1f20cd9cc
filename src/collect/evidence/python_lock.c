#include "collect/evidence/python_lock.h"

#include <stdbool.h>
#include <stddef.h>

#include "collect/proc.h"

/* The same from Python 3.7 to 3.13. */
struct lock {
    uint64_t interval_us;
    uint64_t holders_state;
    uint32_t is_locked;
    uint64_t switches;
};

#define LONGEST_INTERVAL_US 1000000000U

/* A thread's state differs from version to version, but its pthread_t is within this many words,
 * and from 3.11 on its tid comes next. */
#define STATE_WORDS 32U

/* In what glibc's pthread_t points to. */
#if defined(__x86_64__)
#define TID_OFFSET 0x2D0U
#else
#define TID_OFFSET 0xD0U
#endif

/* On x86-64 a thread's descriptor begins with its own address. */
static uint32_t thread_in(uint32_t tid, const uint64_t state[STATE_WORDS])
{
    for (size_t i = 0; i + 1 < STATE_WORDS; i++) {
        uint32_t found = 0;
        uint64_t first = 0;
        if (state[i] > UINT32_MAX && state[i] % 16 == 0 &&
            wly_read_memory(tid, state[i] + TID_OFFSET, &found, sizeof found) && found &&
            (state[i + 1] == found ||
             (wly_read_memory(tid, state[i], &first, sizeof first) && first == state[i] &&
              wly_read_memory(tid, state[i] + 16, &first, sizeof first) && first == state[i]))) {
            return found;
        }
    }
    return 0;
}

uint32_t wly_python_lock_holder(uint32_t tid, uint64_t futex)
{
    /* A condition's two futexes are 40 bytes into it, or 32 from glibc 2.41 on. */
    for (uint64_t offset = 40; offset >= 32; offset -= 8) {
        struct lock lock;
        uint64_t state[STATE_WORDS];
        if (wly_read_memory(tid, (futex & ~UINT64_C(7)) - offset - sizeof lock, &lock,
                            sizeof lock) &&
            lock.is_locked == 1 && lock.interval_us <= LONGEST_INTERVAL_US &&
            wly_read_memory(tid, lock.holders_state, state, sizeof state)) {
            return thread_in(tid, state);
        }
    }
    return 0;
}
