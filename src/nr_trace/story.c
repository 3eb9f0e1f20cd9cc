/* The causes of a link's delays. */
#include "nr_trace/story.h"

#include <string.h>

static void tell(const struct nr_story *story, struct nr_open_frame *frame, int record,
                 uint64_t ticks, const uint64_t *values)
{
    story->teller->write(story->teller->context, record, ticks, frame->number, values);
    frame->told_ticks = ticks;
}

static int current_wait(const struct nr_story *story, const struct nr_open_frame *frame)
{
    static const int of_wait[] = {[NR_WAIT_HANDOVER] = NR_RECORD_WAIT_HANDOVER,
                                  [NR_WAIT_RLF] = NR_RECORD_WAIT_RLF,
                                  [NR_WAIT_RACH] = NR_RECORD_WAIT_RACH,
                                  [NR_WAIT_DRX] = NR_RECORD_WAIT_DRX};
    if (story->wait != NR_WAIT_NONE) {
        return of_wait[story->wait];
    }
    if (frame->started) {
        return story->sent < frame->hi ? NR_RECORD_WAIT_GRANT : NR_RECORD_WAIT_HARQ;
    }
    bool passed_over = story->after_block_ticks > frame->told_ticks;
    if (frame->queued || passed_over) {
        return frame->ahead >= 0 ? NR_RECORD_WAIT_BEHIND : NR_RECORD_WAIT_QUEUED;
    }
    return NR_RECORD_WAIT_ACCESS;
}

/* Accounts for the frame's time up to now. */
static void catch_up(const struct nr_story *story, struct nr_open_frame *frame, uint64_t ticks)
{
    if (!frame->in_order && ticks > frame->told_ticks) {
        tell(story, frame, current_wait(story, frame), ticks, (const uint64_t[]){frame->ahead});
    }
}

static struct nr_open_frame *find(const struct nr_story *story, int64_t number)
{
    for (size_t i = 0; i < story->frames.count; i++) {
        if (story->frames.items[i].number == number) {
            return &story->frames.items[i];
        }
    }
    return NULL;
}

void wly_nr_story_arrive(struct nr_story *story, uint64_t ticks, int64_t number, int64_t lo,
                         int64_t hi)
{
    struct nr_open_frame frame = {.number = number, .lo = lo, .hi = hi, .ahead = -1};
    if (story->frames.count > 0) {
        const struct nr_open_frame *previous = &story->frames.items[story->frames.count - 1];
        frame.ahead = previous->number;
        frame.queued = previous->hi > story->sent;
    }
    tell(story, &frame, NR_RECORD_FRAME_BYTES, ticks, (const uint64_t[]){story->channel, lo, hi});
    *WLY_APPEND(&story->frames) = frame;
}

static void send_new(struct nr_story *story, uint64_t ticks, const struct nr_sent_block *block)
{
    const uint64_t values[] = {block->hi - block->lo, block->rbgs, block->mcs, block->limit};
    struct nr_open_frame *frames = story->frames.items;
    for (size_t i = 0; i < story->frames.count && frames[i].lo < block->hi; i++) {
        if (frames[i].hi <= block->lo || frames[i].in_order) {
            continue;
        }
        if (!frames[i].started) {
            catch_up(story, &frames[i], ticks);
            frames[i].started = true;
        }
        tell(story, &frames[i], NR_RECORD_WAIT_BLOCK, ticks, values);
    }
    story->sent = block->hi;
}

/* A retransmission holds up every frame that has begun: it takes their slot, or their bytes wait
 * for it to come into order. */
static void send_again(struct nr_story *story, uint64_t ticks, const struct nr_sent_block *block)
{
    const uint64_t values[] = {block->hi - block->lo, block->transmission};
    struct nr_open_frame *frames = story->frames.items;
    for (size_t i = 0; i < story->frames.count && frames[i].lo < story->sent; i++) {
        if (frames[i].started && !frames[i].in_order) {
            tell(story, &frames[i], NR_RECORD_WAIT_RESEND, ticks, values);
        }
    }
}

void wly_nr_story_send(struct nr_story *story, uint64_t ticks, const struct nr_sent_block *block)
{
    if (block->is_new) {
        send_new(story, ticks, block);
    } else {
        send_again(story, ticks, block);
    }
    story->after_block_ticks = ticks + 1;
}

void wly_nr_story_wait(struct nr_story *story, uint64_t ticks, enum nr_wait wait)
{
    for (size_t i = 0; wait != story->wait && i < story->frames.count; i++) {
        catch_up(story, &story->frames.items[i], ticks);
    }
    story->wait = wait;
}

void wly_nr_story_in_order(struct nr_story *story, uint64_t ticks, int64_t number)
{
    struct nr_open_frame *frame = find(story, number);
    if (frame == NULL) {
        return;
    }
    /* More than a slot after the last block, it waited for earlier bytes to be given up. */
    bool waited = ticks - frame->told_ticks > story->teller->slot_ticks;
    int late = frame->ahead >= 0 ? NR_RECORD_WAIT_BEHIND : NR_RECORD_WAIT_QUEUED;
    tell(story, frame, waited ? late : NR_RECORD_IN_ORDER, ticks, (const uint64_t[]){frame->ahead});
    frame->in_order = true;
}

static void give_up(const struct nr_story *story, struct nr_open_frame *frame, uint64_t ticks)
{
    catch_up(story, frame, ticks);
    tell(story, frame, NR_RECORD_GIVEN_UP, ticks, (const uint64_t[]){0});
}

void wly_nr_story_leave(struct nr_story *story, uint64_t ticks, int64_t number)
{
    struct nr_open_frame *frame = find(story, number);
    if (frame != NULL) {
        if (!frame->in_order) {
            give_up(story, frame, ticks);
        }
        size_t later = story->frames.items + --story->frames.count - frame;
        memmove(frame, frame + 1, later * sizeof *frame);
    }
}

void wly_nr_story_reset(struct nr_story *story, uint64_t ticks, uint64_t channel)
{
    for (size_t i = 0; i < story->frames.count; i++) {
        give_up(story, &story->frames.items[i], ticks);
        tell(story, &story->frames.items[i], NR_RECORD_FLUSHED, ticks, (const uint64_t[]){0});
    }
    story->frames.count = 0;
    story->channel = channel;
    story->sent = 0;
    story->after_block_ticks = 0;
    story->wait = NR_WAIT_NONE;
}
