/* The threads that step the envs. Each has a share of its own, which keeps an env in one core's
 * cache from step to step, and then helps with what is left of the others' shares. */
#include "base/error.h"
#include "model.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct worker {
    _Alignas(NR_CACHE_LINE) atomic_int next_env;
    int end_env;
    int index;
    pthread_t thread;
    struct nr_workers *all;
};

struct nr_workers {
    struct whylate_nr *nr;
    pid_t process; /* that has the threads; a forked child steps alone */
    pthread_mutex_t lock;
    pthread_cond_t begun, finished;
    uint64_t steps; /* begun so far */
    int unfinished;
    bool stopping;
    int running; /* with the caller's thread, which is worker 0 */
    struct worker each[];
};

static void step_envs(struct nr_workers *workers, int index)
{
    struct whylate_nr *nr = workers->nr;
    for (int i = 0; i < nr->info.threads; i++) {
        struct worker *owner = &workers->each[(index + i) % nr->info.threads];
        for (;;) {
            int env = atomic_fetch_add_explicit(&owner->next_env, 1, memory_order_relaxed);
            if (env >= owner->end_env) {
                break;
            }
            wly_nr_env_step(nr, &nr->envs[env], &nr->work[index]);
        }
    }
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    struct nr_workers *workers = worker->all;
    pthread_mutex_lock(&workers->lock);
    for (uint64_t served = 0;; served++) {
        while (workers->steps == served && !workers->stopping) {
            pthread_cond_wait(&workers->begun, &workers->lock);
        }
        if (workers->stopping) {
            break;
        }
        pthread_mutex_unlock(&workers->lock);
        step_envs(workers, worker->index);
        pthread_mutex_lock(&workers->lock);
        if (--workers->unfinished == 0) {
            pthread_cond_signal(&workers->finished);
        }
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

/* Signals are the host program's business, so the new threads block them all. */
static int start_threads(struct nr_workers *workers)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = 0;
    while (status == 0 && workers->running < workers->nr->info.threads) {
        struct worker *worker = &workers->each[workers->running];
        worker->index = workers->running;
        worker->all = workers;
        status = pthread_create(&worker->thread, NULL, serve, worker);
        workers->running += status == 0;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

struct nr_workers *wly_nr_workers_start(struct whylate_nr *nr, struct whylate_error *error)
{
    size_t bytes = sizeof(struct nr_workers) + nr->info.threads * sizeof(struct worker);
    struct nr_workers *workers = aligned_alloc(NR_CACHE_LINE, bytes);
    if (workers == NULL) {
        wly_error_set(error, "out of memory for the threads; lower `threads`");
        return NULL;
    }
    memset(workers, 0, bytes);
    workers->nr = nr;
    workers->process = getpid();
    workers->running = 1;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->begun, NULL);
    pthread_cond_init(&workers->finished, NULL);
    int status = start_threads(workers);
    if (status != 0) {
        wly_error_set(error, "cannot start %d threads: %s; lower `threads`", nr->info.threads,
                      strerror(status));
        wly_nr_workers_stop(workers);
        return NULL;
    }
    return workers;
}

void wly_nr_workers_step(struct nr_workers *workers)
{
    const struct whylate_nr_info *info = &workers->nr->info;
    for (int i = 0; i < info->threads; i++) {
        atomic_store_explicit(&workers->each[i].next_env, info->envs * i / info->threads,
                              memory_order_relaxed);
        workers->each[i].end_env = info->envs * (i + 1) / info->threads;
    }
    if (info->threads == 1 || workers->process != getpid()) {
        step_envs(workers, 0);
        return;
    }
    pthread_mutex_lock(&workers->lock);
    workers->unfinished = info->threads - 1;
    workers->steps++;
    pthread_cond_broadcast(&workers->begun);
    pthread_mutex_unlock(&workers->lock);

    step_envs(workers, 0);

    pthread_mutex_lock(&workers->lock);
    while (workers->unfinished > 0) {
        pthread_cond_wait(&workers->finished, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
}

void wly_nr_workers_stop(struct nr_workers *workers)
{
    if (workers == NULL || workers->process != getpid()) {
        free(workers);
        return;
    }
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->begun);
    pthread_mutex_unlock(&workers->lock);
    for (int i = 1; i < workers->running; i++) {
        pthread_join(workers->each[i].thread, NULL);
    }
    pthread_cond_destroy(&workers->finished);
    pthread_cond_destroy(&workers->begun);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}
