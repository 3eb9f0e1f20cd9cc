/* A bounded queue of items of one size, between threads. */
#ifndef SLOT_PIPELINE_QUEUE_H
#define SLOT_PIPELINE_QUEUE_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    char *items;
    size_t item_bytes;
    size_t pushed, popped;
    bool is_closed;
};

void queue_init(struct queue *queue, size_t item_bytes);

/* Returns false if the queue is full. */
bool queue_push(struct queue *queue, const void *item);

/* Waits for an item. Returns false once the queue is closed and empty. */
bool queue_pop(struct queue *queue, void *item);

void queue_close(struct queue *queue);
void queue_destroy(struct queue *queue);

#endif
