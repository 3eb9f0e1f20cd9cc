/* A lock for a few instructions, which cannot hang the program that it is in. */
#ifndef WLY_SOCKETS_LOCK_H
#define WLY_SOCKETS_LOCK_H

#include <stdbool.h>
#include <stdint.h>

/* What a lock holds while it is taken. A forked child has another, so for it all locks are free. */
extern uint32_t wly_lock_mark;

void wly_lock_slow(uint32_t *lock);

static inline void wly_lock_take(uint32_t *lock)
{
    if (__atomic_exchange_n(lock, wly_lock_mark, __ATOMIC_ACQUIRE) == wly_lock_mark) {
        wly_lock_slow(lock);
    }
}

static inline void wly_lock_release(uint32_t *lock)
{
    __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
}

#endif
