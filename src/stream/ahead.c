#include "stream/ahead.h"

#include <sched.h>

#include "base/thread.h"
#include "stream/held.h"
#include "stream/reader.h"

#define SLOTS 8U
#define SLOT_RECORDS 4096U

struct slot {
    struct wly_held_records held;
    struct whylate_batch batch;
};

struct wly_read_ahead {
    struct whylate_reader *reader;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t filled, released; /* counts of slots */
    bool is_taken;             /* the caller has slot `released` */
    bool is_stopped;
    int result; /* 1 until the reader has ended */
    struct whylate_error error;
    struct slot slots[SLOTS];
};

static int fill(struct wly_read_ahead *ahead, struct slot *slot)
{
    struct whylate_batch batch = {0};
    int result = 1;
    while (slot->held.records.count < SLOT_RECORDS &&
           (result = whylate_reader_next(ahead->reader, &batch, &ahead->error)) > 0) {
        wly_hold_records(&slot->held, ahead->reader, &batch);
    }
    slot->batch = wly_release_records(&slot->held);
    slot->batch.frontier_ns = batch.frontier_ns;
    return result;
}

static void *read_on(void *argument)
{
    struct wly_read_ahead *ahead = argument;
    for (int result = 1; result > 0;) {
        result = fill(ahead, &ahead->slots[ahead->filled % SLOTS]);
        pthread_mutex_lock(&ahead->lock);
        ahead->filled++;
        ahead->result = result;
        pthread_cond_signal(&ahead->changed);
        while (result > 0 && ahead->filled - ahead->released == SLOTS && !ahead->is_stopped) {
            pthread_cond_wait(&ahead->changed, &ahead->lock);
        }
        result = ahead->is_stopped ? 0 : result;
        pthread_mutex_unlock(&ahead->lock);
    }
    return NULL;
}

struct wly_read_ahead *wly_read_ahead_start(struct whylate_reader *reader)
{
    cpu_set_t cpus;
    bool has_second_cpu = sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) > 1;
    if (!has_second_cpu || reader->source_count > 1 || !reader->sources->streams_complete ||
        !reader->catalog.events_complete || reader->rewriter) {
        return NULL;
    }
    struct wly_read_ahead *ahead = wly_allocate(1, sizeof *ahead);
    ahead->reader = reader;
    ahead->result = 1;
    pthread_mutex_init(&ahead->lock, NULL);
    pthread_cond_init(&ahead->changed, NULL);
    reader->catalog.is_frozen = true;
    if (wly_thread_start(&ahead->thread, read_on, ahead) != 0) {
        reader->catalog.is_frozen = false;
        free(ahead);
        return NULL;
    }
    return ahead;
}

int wly_read_ahead_next(struct wly_read_ahead *ahead, struct whylate_batch *batch,
                        struct whylate_error *error)
{
    pthread_mutex_lock(&ahead->lock);
    ahead->released += ahead->is_taken;
    /* Only when half are free, so that it wakes seldom. */
    if (ahead->filled - ahead->released <= SLOTS / 2) {
        pthread_cond_signal(&ahead->changed);
    }
    while (ahead->filled == ahead->released && ahead->result > 0) {
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    }
    ahead->is_taken = ahead->filled > ahead->released;
    int result = ahead->is_taken ? 1 : ahead->result;
    pthread_mutex_unlock(&ahead->lock);
    if (result > 0) {
        *batch = ahead->slots[ahead->released % SLOTS].batch;
    } else if (result < 0 && error) {
        *error = ahead->error;
    }
    return result;
}

void wly_read_ahead_stop(struct wly_read_ahead *ahead)
{
    if (!ahead) {
        return;
    }
    pthread_mutex_lock(&ahead->lock);
    ahead->is_stopped = true;
    pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    pthread_join(ahead->thread, NULL);
    ahead->reader->catalog.is_frozen = false;
    for (unsigned i = 0; i < SLOTS; i++) {
        wly_held_records_free(&ahead->slots[i].held);
    }
    pthread_cond_destroy(&ahead->changed);
    pthread_mutex_destroy(&ahead->lock);
    free(ahead);
}
