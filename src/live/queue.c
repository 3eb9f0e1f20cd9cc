#include "live/queue.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/error.h"
#include "base/map.h"
#include "base/memory.h"

#define MEMORY_BYTES (32U << 20)
#define AMPLE_BYTES (4U << 20)

/* A batch in one piece: its records, then their values. Until it is taken, a record's `values`
 * holds an offset in words, so that the piece can go through the file. */
struct chunk {
    struct chunk *next;
    struct whylate_record *records; /* NULL while they are in the file */
    size_t count, bytes;
    off_t offset;
    uint64_t frontier_ns;
};

/* What one stream has lost since the last chunk. */
struct gap {
    struct whylate_record record;
    uint64_t values[2];
};

struct wly_queue {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    struct chunk *head, **tail;
    size_t bytes, limit_bytes;
    bool is_closed;
    int file; /* -1 until it is needed */

    /* The putter's own. */
    off_t file_end;
    WLY_ARRAY(struct gap) gaps; /* in time order */
    struct wly_map gap_of_stream;
    uint64_t missed, frontier_ns;

    struct chunk *taken;
};

struct wly_queue *wly_queue_new(size_t limit_bytes)
{
    struct wly_queue *queue = wly_allocate(1, sizeof *queue);
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->filled, NULL);
    queue->tail = &queue->head;
    queue->limit_bytes = limit_bytes;
    queue->file = -1;
    return queue;
}

static void free_chunk(struct chunk *chunk)
{
    if (chunk) {
        free(chunk->records);
        free(chunk);
    }
}

void wly_queue_free(struct wly_queue *queue)
{
    if (!queue) {
        return;
    }
    while (queue->head) {
        struct chunk *next = queue->head->next;
        free_chunk(queue->head);
        queue->head = next;
    }
    free_chunk(queue->taken);
    if (queue->file >= 0) {
        close(queue->file);
    }
    free(queue->gaps.items);
    wly_map_free(&queue->gap_of_stream);
    pthread_cond_destroy(&queue->filled);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

static size_t queued_bytes(struct wly_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    size_t bytes = queue->bytes;
    pthread_mutex_unlock(&queue->lock);
    return bytes;
}

bool wly_queue_is_ample(struct wly_queue *queue)
{
    return queued_bytes(queue) >= WLY_MIN(queue->limit_bytes, AMPLE_BYTES);
}

uint64_t wly_queue_missed(const struct wly_queue *queue)
{
    return queue->missed;
}

static void append(struct wly_queue *queue, struct chunk *chunk)
{
    pthread_mutex_lock(&queue->lock);
    *queue->tail = chunk;
    queue->tail = &chunk->next;
    queue->bytes += sizeof *chunk + chunk->bytes;
    pthread_cond_signal(&queue->filled);
    pthread_mutex_unlock(&queue->lock);
}

static struct chunk *new_chunk(size_t count, size_t value_words, uint64_t frontier_ns)
{
    struct chunk *chunk = wly_allocate(1, sizeof *chunk);
    chunk->count = count;
    chunk->bytes = count * sizeof *chunk->records + value_words * sizeof(uint64_t);
    chunk->records = wly_resize(NULL, chunk->bytes, 1);
    chunk->frontier_ns = frontier_ns;
    return chunk;
}

static void pack(struct chunk *chunk, size_t index, const struct whylate_record *record,
                 size_t first_word, size_t words)
{
    chunk->records[index] = *record;
    chunk->records[index].values = (const uint64_t *)(uintptr_t)first_word;
    if (words > 0) {
        uint64_t *values = (uint64_t *)(chunk->records + chunk->count);
        memcpy(values + first_word, record->values, words * sizeof *values);
    }
}

static size_t words_of(const struct whylate_reader *reader, const struct whylate_record *record)
{
    return whylate_record_words(whylate_reader_event(reader, record->event), record);
}

static struct chunk *pack_batch(const struct whylate_reader *reader,
                                const struct whylate_batch *batch)
{
    size_t total_words = 0;
    for (size_t i = 0; i < batch->count; i++) {
        total_words += words_of(reader, &batch->records[i]);
    }
    struct chunk *chunk = new_chunk(batch->count, total_words, batch->frontier_ns);
    for (size_t i = 0, first_word = 0; i < batch->count; i++) {
        size_t words = words_of(reader, &batch->records[i]);
        pack(chunk, i, &batch->records[i], first_word, words);
        first_word += words;
    }
    return chunk;
}

static void miss(struct wly_queue *queue, const struct whylate_record *record)
{
    bool is_loss = record->event == WHYLATE_EVENT_LOSS;
    uint64_t count = is_loss ? record->values[WHYLATE_LOSS_COUNT] : 1;
    uint64_t until_ns = is_loss ? record->values[WHYLATE_LOSS_UNTIL_NS] : record->time_ns;
    /* A loss of unknown size stays a record of its own. */
    uint64_t number = wly_map_get(&queue->gap_of_stream, record->stream, count == 0);
    if (!number) {
        struct gap *gap = WLY_APPEND(&queue->gaps);
        *gap = (struct gap){.record = *record};
        gap->record.event = WHYLATE_EVENT_LOSS;
        gap->record.id = 0;
        number = queue->gaps.count;
        wly_map_put(&queue->gap_of_stream, record->stream, count == 0, number);
    }
    uint64_t *values = queue->gaps.items[number - 1].values;
    values[WHYLATE_LOSS_COUNT] += count;
    values[WHYLATE_LOSS_UNTIL_NS] = WLY_MAX(values[WHYLATE_LOSS_UNTIL_NS], until_ns);
    queue->missed += !is_loss;
}

static void append_gaps(struct wly_queue *queue)
{
    size_t count = queue->gaps.count;
    if (count == 0) {
        return;
    }
    struct chunk *chunk = new_chunk(count, count * 2, queue->frontier_ns);
    for (size_t i = 0; i < count; i++) {
        struct gap *gap = &queue->gaps.items[i];
        gap->record.values = gap->values;
        pack(chunk, i, &gap->record, i * 2, 2);
        wly_map_remove(&queue->gap_of_stream, gap->record.stream,
                       gap->values[WHYLATE_LOSS_COUNT] == 0);
    }
    queue->gaps.count = 0;
    append(queue, chunk);
}

static bool move_to_file(struct wly_queue *queue, struct chunk *chunk)
{
    if (queue->file < 0) {
        const char *directory = secure_getenv("TMPDIR");
        queue->file = open(directory ? directory : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    }
    if (queue->file < 0 || pwrite(queue->file, chunk->records, chunk->bytes, queue->file_end) !=
                               (ssize_t)chunk->bytes) {
        return false;
    }
    chunk->offset = queue->file_end;
    /* Whole pages, since only those are given back when the chunk has been read. */
    queue->file_end += (off_t)((chunk->bytes + 4095) & ~(size_t)4095);
    free(chunk->records);
    chunk->records = NULL;
    return true;
}

void wly_queue_put(struct wly_queue *queue, const struct whylate_reader *reader,
                   const struct whylate_batch *batch)
{
    size_t bytes = queued_bytes(queue);
    if (batch->count == 0 && bytes > 0) {
        return; /* it would only say that time has passed, as a later batch will */
    }
    struct chunk *chunk = bytes < queue->limit_bytes ? pack_batch(reader, batch) : NULL;
    if (chunk && (bytes < MEMORY_BYTES || move_to_file(queue, chunk))) {
        append_gaps(queue);
        append(queue, chunk);
    } else {
        free_chunk(chunk);
        for (size_t i = 0; i < batch->count; i++) {
            miss(queue, &batch->records[i]);
        }
    }
    queue->frontier_ns = batch->frontier_ns;
}

void wly_queue_close(struct wly_queue *queue)
{
    append_gaps(queue);
    pthread_mutex_lock(&queue->lock);
    queue->is_closed = true;
    pthread_cond_signal(&queue->filled);
    pthread_mutex_unlock(&queue->lock);
}

static int read_back(const struct wly_queue *queue, struct chunk *chunk,
                     struct whylate_error *error)
{
    chunk->records = wly_resize(NULL, chunk->bytes, 1);
    errno = EIO;
    if (pread(queue->file, chunk->records, chunk->bytes, chunk->offset) != (ssize_t)chunk->bytes) {
        return wly_fail(error, "cannot read its backlog from the temporary file: %s; check TMPDIR",
                        strerror(errno));
    }
    (void)fallocate(queue->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, chunk->offset,
                    (off_t)((chunk->bytes + 4095) & ~(size_t)4095));
    return 0;
}

int wly_queue_take(struct wly_queue *queue, struct whylate_batch *batch,
                   struct whylate_error *error)
{
    free_chunk(queue->taken);
    pthread_mutex_lock(&queue->lock);
    while (!queue->head && !queue->is_closed) {
        pthread_cond_wait(&queue->filled, &queue->lock);
    }
    struct chunk *chunk = queue->taken = queue->head;
    if (chunk) {
        queue->head = chunk->next;
        queue->tail = queue->head ? queue->tail : &queue->head;
        queue->bytes -= sizeof *chunk + chunk->bytes;
    }
    pthread_mutex_unlock(&queue->lock);
    if (!chunk) {
        return 0;
    }
    if (!chunk->records && read_back(queue, chunk, error) < 0) {
        return -1;
    }
    const uint64_t *values = (const uint64_t *)(chunk->records + chunk->count);
    for (size_t i = 0; i < chunk->count; i++) {
        chunk->records[i].values = values + (uintptr_t)chunk->records[i].values;
    }
    *batch = (struct whylate_batch){chunk->records, chunk->count, chunk->frontier_ns};
    return 1;
}
