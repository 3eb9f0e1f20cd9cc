/* A circular array under a mutex. */
#include "queue.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline.h"

#define CAPACITY 16384U

void queue_init(struct queue *queue, size_t item_bytes)
{
    *queue = (struct queue){.items = calloc(CAPACITY, item_bytes), .item_bytes = item_bytes};
    if (!queue->items) {
        fail("making a queue");
    }
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
}

bool queue_push(struct queue *queue, const void *item)
{
    pthread_mutex_lock(&queue->lock);
    bool has_room = queue->pushed - queue->popped < CAPACITY;
    if (has_room) {
        memcpy(queue->items + queue->pushed++ % CAPACITY * queue->item_bytes, item,
               queue->item_bytes);
    }
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
    return has_room;
}

bool queue_pop(struct queue *queue, void *item)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->pushed == queue->popped && !queue->is_closed) {
        pthread_cond_wait(&queue->changed, &queue->lock);
    }
    bool has_item = queue->pushed != queue->popped;
    if (has_item) {
        memcpy(item, queue->items + queue->popped++ % CAPACITY * queue->item_bytes,
               queue->item_bytes);
    }
    pthread_mutex_unlock(&queue->lock);
    return has_item;
}

void queue_close(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->is_closed = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
}

void queue_destroy(struct queue *queue)
{
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
    free(queue->items);
}
