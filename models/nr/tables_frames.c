/* The table of frames: each arrival with its end, and with every transmission of the blocks that
 * the explainer linked to it. */
#include "tables.h"

#include "base/map.h"

#include <math.h>

static void add_frames(struct nr_tables *tables)
{
    struct wly_map by_number = {0};
    for (size_t i = 0; i < tables->events.count; i++) {
        const struct whylate_nr_event *event = &tables->events.items[i];
        if (event->event == WHYLATE_NR_EVENT_ARRIVAL) {
            *WLY_APPEND(&tables->frames) = (struct whylate_nr_frame){
                .frame = event->frame,
                .run = event->run,
                .episode = event->episode,
                .env = event->env,
                .robot = event->robot,
                .dir = event->dir,
                .fidx = event->fidx,
                .arrival_ms = event->t_ms,
                .bytes = event->bytes,
                .lo = event->lo,
                .hi = event->hi,
                .status = WHYLATE_NR_QUEUED,
                .end_ms = NAN,
                .delay_ms = NAN,
            };
            wly_map_put(&by_number, event->frame, 0, tables->frames.count);
        }
        uint64_t found = event->event >= WHYLATE_NR_EVENT_DELIVERED
                             ? wly_map_get(&by_number, event->frame, 0)
                             : 0;
        if (found != 0) {
            struct whylate_nr_frame *frame = &tables->frames.items[found - 1];
            frame->status = WHYLATE_NR_DELIVERED + (event->event - WHYLATE_NR_EVENT_DELIVERED);
            frame->end_ms = event->t_ms;
            frame->delay_ms = event->delay_ms;
        }
    }
    wly_map_free(&by_number);
}

static int compare_frames(const void *left, const void *right)
{
    const struct whylate_nr_frame *a = left;
    const struct whylate_nr_frame *b = right;
    NR_ORDER_BY(a, b, dir)
    NR_ORDER_BY(a, b, run)
    NR_ORDER_BY(a, b, arrival_ms)
    return WLY_COMPARE(a->frame, b->frame);
}

static int compare_carriages(const void *left, const void *right)
{
    const struct nr_carriage *a = left;
    const struct nr_carriage *b = right;
    NR_ORDER_BY(a, b, frame)
    return WLY_COMPARE(a->block, b->block);
}

static int compare_indexes(const void *left, const void *right)
{
    return WLY_COMPARE(*(const size_t *)left, *(const size_t *)right);
}

/* Chains through the events: from a block to its last transmission, and from each to the one
 * before. Indexes are stored plus one. */
struct transmissions {
    struct wly_map last;
    size_t *previous;
};

static struct transmissions chain_transmissions(const struct nr_tables *tables)
{
    struct transmissions chains = {.previous =
                                       wly_allocate(tables->rows.count + 1, sizeof(size_t))};
    for (size_t i = 0; i < tables->rows.count; i++) {
        const struct nr_event_row *row = &tables->rows.items[i];
        if (row->row.event == WHYLATE_NR_EVENT_TB_NEW ||
            row->row.event == WHYLATE_NR_EVENT_TB_RETX) {
            chains.previous[i] = wly_map_get(&chains.last, row->block, 0);
            wly_map_put(&chains.last, row->block, 0, i + 1);
        }
    }
    return chains;
}

/* A block that outlives the frame, in the next one's bytes, still counts all its transmissions. */
static void list_blocks(struct nr_tables *tables, const struct transmissions *chains,
                        struct whylate_nr_frame *frame, size_t first_carriage)
{
    const struct nr_carriage *carriages = tables->carriages.items;
    size_t first = tables->frame_blocks.count;
    for (size_t i = first_carriage;
         i < tables->carriages.count && carriages[i].frame == (uint64_t)frame->frame; i++) {
        if (i > first_carriage && carriages[i].block == carriages[i - 1].block) {
            continue;
        }
        for (size_t at = wly_map_get(&chains->last, carriages[i].block, 0); at != 0;
             at = chains->previous[at - 1]) {
            *WLY_APPEND(&tables->frame_blocks) = at - 1;
        }
    }
    frame->tb_count = tables->frame_blocks.count - first;
    if (frame->tb_count > 1) {
        qsort(tables->frame_blocks.items + first, frame->tb_count, sizeof(size_t), compare_indexes);
    }
}

void wly_nr_join_frames(struct nr_tables *tables)
{
    add_frames(tables);
    NR_SORT(&tables->frames, compare_frames);
    NR_SORT(&tables->carriages, compare_carriages);
    struct wly_map first_carriage = {0};
    for (size_t i = tables->carriages.count; i > 0; i--) {
        wly_map_put(&first_carriage, tables->carriages.items[i - 1].frame, 0, i);
    }
    struct transmissions chains = chain_transmissions(tables);
    for (size_t i = 0; i < tables->frames.count; i++) {
        uint64_t found = wly_map_get(&first_carriage, tables->frames.items[i].frame, 0);
        if (found != 0) {
            list_blocks(tables, &chains, &tables->frames.items[i], found - 1);
        }
    }
    size_t listed = 0;
    for (size_t i = 0; listed < tables->frame_blocks.count; i++) {
        tables->frames.items[i].tbs = tables->frame_blocks.items + listed;
        listed += tables->frames.items[i].tb_count;
    }
    wly_map_free(&first_carriage);
    wly_map_free(&chains.last);
    free(chains.previous);
}
