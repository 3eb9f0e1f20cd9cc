#include "sockets/lock.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "sockets/next.h"

#define SPINS 200U
#define NAP_NS 20000

/* A holder that has left through longjmp() never releases it. After about a second it is taken
 * anyway, which can at worst spoil one request's records. */
#define MOST_NAPS 10000U

uint32_t wly_lock_mark = 1;

/* It sleeps, since the holder may have a lower priority; and not at a cancellation point. */
void wly_lock_slow(uint32_t *lock)
{
    int saved_errno = errno;
    for (unsigned tries = 0; tries < SPINS + MOST_NAPS; tries++) {
        if (__atomic_load_n(lock, __ATOMIC_RELAXED) != wly_lock_mark &&
            __atomic_exchange_n(lock, wly_lock_mark, __ATOMIC_ACQUIRE) != wly_lock_mark) {
            break;
        }
        if (tries >= SPINS) {
            WLY_NEXT(syscall)(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
        }
    }
    errno = saved_errno;
}
