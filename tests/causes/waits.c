/* waits MODE: message 24 waits for `holder`, which sleeps in flush_log. MODE says by what means. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <whylate/record.h>

static const char *mode;
static pthread_mutex_t table_lock;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static sem_t is_wanted, is_held;
static volatile bool is_done;

static bool is(const char *name)
{
    return strcmp(mode, name) == 0;
}

static __attribute__((noinline)) void flush_log(void)
{
    usleep(is("vain") ? 600000 : 150000);
    is_done = true;
}

static void *hold(void *nothing)
{
    whylate_thread_begin("holder");
    sem_post(&is_held);
    sem_wait(&is_wanted);
    if (is("vain")) {
        flush_log();
        pthread_mutex_lock(&table_lock);
    } else {
        pthread_mutex_lock(&table_lock);
        sem_post(&is_held);
        pthread_cond_broadcast(&changed);
        flush_log();
    }
    pthread_mutex_unlock(&table_lock);
    pthread_cond_broadcast(&changed);
    return nothing;
}

/* It stops well before the holder is done. Each wait is long enough to be seen on a full host. */
static void *wake_in_vain(void *nothing)
{
    for (int i = 0; i < 4; i++) {
        usleep(100000);
        pthread_cond_broadcast(&changed);
    }
    return nothing;
}

static void wait_for(pthread_t holder)
{
    struct timespec never = {time(NULL) + 100, 0};
    if (is("vain") || is("retaken")) {
        pthread_mutex_lock(&table_lock);
        sem_post(&is_wanted);
        while (!is_done) {
            pthread_cond_wait(&changed, &table_lock);
        }
        return;
    }
    sem_post(&is_wanted);
    sem_wait(&is_held);
    if (is("join")) {
        pthread_join(holder, NULL);
    } else if (is("timed")) {
        pthread_mutex_timedlock(&table_lock, &never);
    } else {
        pthread_mutex_lock(&table_lock);
    }
}

int main(int argc, char **argv)
{
    mode = argc > 1 ? argv[1] : "";
    pthread_mutexattr_t sort;
    pthread_mutexattr_init(&sort);
    pthread_mutexattr_setprotocol(&sort, is("inherit") ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
    pthread_mutexattr_setrobust(&sort, is("robust") ? PTHREAD_MUTEX_ROBUST : PTHREAD_MUTEX_STALLED);
    pthread_mutex_init(&table_lock, &sort);
    sem_init(&is_wanted, false, 0);
    sem_init(&is_held, false, 0);
    pthread_t holder, ticker;
    pthread_create(&holder, NULL, hold, NULL);
    sem_wait(&is_held);
    whylate_thread_begin("server");
    for (uint64_t id = 0; id < 48; id++) {
        if (id == 24 && is("vain")) {
            pthread_create(&ticker, NULL, wake_in_vain, NULL);
        }
        WHYLATE_STAMP("begin", id);
        if (id == 24) {
            wait_for(holder);
        }
        WHYLATE_STAMP("end", id);
        usleep(1000);
    }
    return 0;
}
