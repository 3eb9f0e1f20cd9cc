/* Starting a helper thread inside somebody else's program. */
#ifndef WLY_BASE_THREAD_H
#define WLY_BASE_THREAD_H

#include <pthread.h>
#include <signal.h>

/* Signals stay with the program's own threads. Returns 0 or an errno value. */
static inline int wly_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

#endif
