/* The table of frames: each arrival with its end, and with every transmission whose bytes overlap
 * those that it finally held. */
#include "tables.h"

#include "base/map.h"
#include "nr_trace/story.h"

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
            frame->lo = event->lo >= 0 ? event->lo : frame->lo;
            frame->hi = event->lo >= 0 ? event->hi : frame->hi;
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

static int compare_indexes(const void *left, const void *right)
{
    return WLY_COMPARE(*(const size_t *)left, *(const size_t *)right);
}

struct transmission {
    uint64_t channel;
    int64_t lo, hi;
    size_t event;
};

typedef WLY_ARRAY(struct transmission) transmissions;

static int compare_transmissions(const void *left, const void *right)
{
    const struct transmission *a = left;
    const struct transmission *b = right;
    NR_ORDER_BY(a, b, channel)
    return WLY_COMPARE(a->hi, b->hi);
}

static transmissions sort_transmissions(const struct nr_tables *tables)
{
    transmissions sent = {0};
    for (size_t i = 0; i < tables->events.count; i++) {
        const struct whylate_nr_event *row = &tables->events.items[i];
        if ((row->event == WHYLATE_NR_EVENT_TB_NEW || row->event == WHYLATE_NR_EVENT_TB_RETX) &&
            row->hi > row->lo) {
            *WLY_APPEND(&sent) = (struct transmission){nr_channel_of(row), row->lo, row->hi, i};
        }
    }
    NR_SORT(&sent, compare_transmissions);
    return sent;
}

/* Two blocks of a link have the same bytes or none in common, so a frame's lie side by side. A
 * block that outlives the frame, in the next one's bytes, still counts all its transmissions. */
static void list_blocks(struct nr_tables *tables, const transmissions *sent,
                        struct whylate_nr_frame *frame)
{
    struct transmission start = {
        .channel = nr_channel(frame->env, frame->robot, frame->dir, frame->run + frame->episode),
        .hi = frame->lo};
    size_t low = 0;
    for (size_t high = sent->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_transmissions(&sent->items[middle], &start) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    size_t first = tables->frame_blocks.count;
    for (; low < sent->count && sent->items[low].channel == start.channel &&
           sent->items[low].lo < frame->hi;
         low++) {
        if (tables->events.items[sent->items[low].event].t_ms >= frame->arrival_ms) {
            *WLY_APPEND(&tables->frame_blocks) = sent->items[low].event;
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
    struct wly_map holdings = {0};
    for (size_t i = 0; i < tables->holdings.count; i++) {
        const struct nr_holding *holding = &tables->holdings.items[i];
        wly_map_put(&holdings, holding->frame, 0, (uintptr_t)holding);
    }
    transmissions sent = sort_transmissions(tables);
    for (size_t i = 0; i < tables->frames.count; i++) {
        struct whylate_nr_frame *frame = &tables->frames.items[i];
        const struct nr_holding *holding = wly_map_get_pointer(&holdings, frame->frame, 0);
        if (holding != NULL) {
            frame->lo = holding->lo;
            frame->hi = holding->hi;
            list_blocks(tables, &sent, frame);
        }
    }
    size_t listed = 0;
    for (size_t i = 0; listed < tables->frame_blocks.count; i++) {
        tables->frames.items[i].tbs = tables->frame_blocks.items + listed;
        listed += tables->frames.items[i].tb_count;
    }
    wly_map_free(&holdings);
    free(sent.items);
}
