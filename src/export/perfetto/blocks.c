/* The hand-over of blocks to the compressing thread. */
#include "export/perfetto/blocks.h"

#include <errno.h>
#include <semaphore.h>

#include "base/thread.h"
#include "export/perfetto/deflate.h"
#include "export/perfetto/proto.h"

struct wly_blocks {
    struct wly_output *output;
    struct wly_deflater *deflater; /* NULL: plain packets */
    /* Between `handed_over` and `compressed` the deflater and these two are the thread's. */
    struct wly_bytes plain, packed;
    sem_t handed_over, compressed;
    bool has_thread, is_busy;
    pthread_t thread;
};

struct wly_blocks *wly_blocks_new(struct wly_output *output, bool compress)
{
    struct wly_blocks *blocks = wly_allocate(1, sizeof *blocks);
    blocks->output = output;
    blocks->deflater = compress ? wly_deflater_new() : NULL;
    sem_init(&blocks->handed_over, 0, 0);
    sem_init(&blocks->compressed, 0, 0);
    return blocks;
}

/* Should compression fail, `packed` stays empty, and the plain packets will do. */
static void pack(struct wly_blocks *blocks, const struct wly_bytes *plain)
{
    char *start =
        wly_bytes_room(&blocks->packed, wly_deflate_bound(plain->count) + WLY_NUMBER_BYTES);
    char *packet = wly_proto_open(start, WLY_TRACE_PACKET);
    char *body = wly_proto_open(packet, WLY_PACKET_COMPRESSED);
    char *end = wly_deflate(blocks->deflater, body, plain->items, plain->count);
    if (end) {
        wly_bytes_end_at(&blocks->packed, wly_proto_close(packet, wly_proto_close(body, end)));
    }
}

static void write_out(struct wly_blocks *blocks, struct wly_bytes *plain)
{
    const struct wly_bytes *ready = blocks->packed.count ? &blocks->packed : plain;
    fwrite(ready->items, 1, ready->count, wly_output_file(blocks->output));
    fflush(wly_output_file(blocks->output));
    plain->count = blocks->packed.count = 0;
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0 && errno == EINTR) {
    }
}

/* An empty block ends it. */
static void *compress_blocks(void *argument)
{
    struct wly_blocks *blocks = argument;
    for (await(&blocks->handed_over); blocks->plain.count; await(&blocks->handed_over)) {
        pack(blocks, &blocks->plain);
        sem_post(&blocks->compressed);
    }
    return NULL;
}

static void write_handed_over(struct wly_blocks *blocks)
{
    if (blocks->is_busy) {
        await(&blocks->compressed);
        blocks->is_busy = false;
        write_out(blocks, &blocks->plain);
    }
}

void wly_blocks_flush(struct wly_blocks *blocks, struct wly_bytes *block)
{
    write_handed_over(blocks);
    if (block->count) {
        if (blocks->deflater) {
            pack(blocks, block);
        }
        write_out(blocks, block);
    }
}

void wly_blocks_hand_over(struct wly_blocks *blocks, struct wly_bytes *block)
{
    if (blocks->deflater && !blocks->has_thread) {
        blocks->has_thread = wly_thread_start(&blocks->thread, compress_blocks, blocks) == 0;
    }
    if (!blocks->has_thread || !block->count) {
        wly_blocks_flush(blocks, block);
        return;
    }
    write_handed_over(blocks);
    WLY_RESERVE(&blocks->plain, block->capacity);
    struct wly_bytes empty = blocks->plain;
    blocks->plain = *block;
    *block = empty;
    blocks->is_busy = true;
    sem_post(&blocks->handed_over);
}

void wly_blocks_free(struct wly_blocks *blocks)
{
    if (!blocks) {
        return;
    }
    write_handed_over(blocks);
    if (blocks->has_thread) {
        sem_post(&blocks->handed_over);
        pthread_join(blocks->thread, NULL);
    }
    sem_destroy(&blocks->handed_over);
    sem_destroy(&blocks->compressed);
    wly_deflater_free(blocks->deflater);
    free(blocks->plain.items);
    free(blocks->packed.items);
    free(blocks);
}
