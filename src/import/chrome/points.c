/* Points on their way into and out of spools. */
#include "import/chrome/trace.h"

enum point_word {
    WORD_OTHER_KEY, /* the id or the time: whichever the spool does not sort by */
    WORD_BITS,
    WORD_DURATION,
    WORD_ORDER,
    WORD_STREAM,
    WORD_PROCESS,
    WORD_NAME,
    WORD_KEY,
    WORD_QUEUED,
    WORD_EVENT,
    WORD_GENERATION,
    WORD_FLAGS,
    WORD_LAUNCHES,
    WORD_SHOWN_ID,
    WORD_COUNT
};

#define KIND_BITS 15U
#define IS_BY_ID 16U
#define IS_OWN_SLICE 32U
#define BINDS_TO_NEXT 64U
#define CAN_NEST 128U
#define IS_GPU_COPY 256U

static void spool_point(struct wly_spool *spool, const struct wly_chrome_point *point,
                        bool is_by_id)
{
    uint64_t words[WORD_COUNT] = {
        [WORD_OTHER_KEY] = is_by_id ? point->time_ns : point->id,
        [WORD_BITS] = point->kind | (is_by_id ? IS_BY_ID : 0) |
                      (point->is_own_slice ? IS_OWN_SLICE : 0) |
                      (point->binds_to_next ? BINDS_TO_NEXT : 0) |
                      (point->can_nest ? CAN_NEST : 0) | (point->is_gpu_copy ? IS_GPU_COPY : 0),
        [WORD_DURATION] = point->kind == WLY_CHROME_SLICE ? point->end_ns - point->time_ns : 0,
        [WORD_ORDER] = point->order,
        [WORD_STREAM] = point->stream,
        [WORD_PROCESS] = point->process,
        [WORD_NAME] = point->name,
        [WORD_KEY] = point->key,
        [WORD_QUEUED] = point->queued_ms,
        [WORD_EVENT] = point->event,
        [WORD_GENERATION] = point->generation,
        [WORD_FLAGS] = point->flags,
        [WORD_LAUNCHES] = point->launches,
        [WORD_SHOWN_ID] = point->shown_id,
    };
    wly_spool_add(spool, is_by_id ? point->id : point->time_ns, words, WORD_COUNT);
}

void wly_chrome_spool_by_id(struct wly_spool *spool, const struct wly_chrome_point *point)
{
    spool_point(spool, point, true);
}

void wly_chrome_spool_by_time(struct wly_spool *spool, const struct wly_chrome_point *point)
{
    spool_point(spool, point, false);
}

static struct wly_chrome_point point_of(const struct wly_spool_item *item)
{
    const uint64_t *words = item->words;
    bool is_by_id = words[WORD_BITS] & IS_BY_ID;
    uint64_t time_ns = is_by_id ? words[WORD_OTHER_KEY] : item->key;
    return (struct wly_chrome_point){
        .time_ns = time_ns,
        .end_ns = time_ns + words[WORD_DURATION],
        .id = is_by_id ? item->key : words[WORD_OTHER_KEY],
        .order = words[WORD_ORDER],
        .stream = (uint32_t)words[WORD_STREAM],
        .process = (uint32_t)words[WORD_PROCESS],
        .name = (uint32_t)words[WORD_NAME],
        .key = (uint32_t)words[WORD_KEY],
        .queued_ms = (uint32_t)words[WORD_QUEUED],
        .kind = (uint8_t)(words[WORD_BITS] & KIND_BITS),
        .is_own_slice = words[WORD_BITS] & IS_OWN_SLICE,
        .binds_to_next = words[WORD_BITS] & BINDS_TO_NEXT,
        .can_nest = words[WORD_BITS] & CAN_NEST,
        .event = (uint32_t)words[WORD_EVENT],
        .generation = (uint32_t)words[WORD_GENERATION],
        .flags = (uint32_t)words[WORD_FLAGS],
        .launches = words[WORD_LAUNCHES],
        .shown_id = words[WORD_SHOWN_ID],
        .is_gpu_copy = words[WORD_BITS] & IS_GPU_COPY,
    };
}

int wly_chrome_next_points(struct wly_spool *spool, struct wly_chrome_points *points,
                           struct whylate_error *error)
{
    struct wly_spool_item item;
    points->count = 0;
    do {
        int status = wly_spool_next(spool, &item, error);
        if (status <= 0) {
            return status;
        }
        *WLY_APPEND(points) = point_of(&item);
    } while (wly_spool_is_at(spool, item.key));
    return 1;
}

void wly_chrome_add_stage(struct wly_chrome_trace *trace, const struct wly_chrome_point *point,
                          uint32_t slice)
{
    uint64_t slice_name = (uintptr_t)wly_chrome_name(trace, slice);
    struct whylate_record record = {
        .time_ns = point->time_ns,
        .id = point->id,
        .values = &slice_name,
        .stream = point->stream,
        .event = point->event,
        .generation = point->generation,
        .flags = point->flags,
    };
    wly_spool_add_record(trace->records, &record);
}
