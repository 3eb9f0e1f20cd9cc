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
    static const int of_silence[] = {[NR_SILENCE_LOST_BLOCK] = NR_RECORD_WAIT_SCHEDULER,
                                     [NR_SILENCE_LOST_RETRY] = NR_RECORD_WAIT_SCHEDULER,
                                     [NR_SILENCE_MAYBE_RETRY] = NR_RECORD_WAIT_MAYBE_RETRY,
                                     [NR_SILENCE_UNEXPLAINED] = NR_RECORD_WAIT_UNEXPLAINED};
    if (story->wait != NR_WAIT_NONE) {
        return of_wait[story->wait];
    }
    if (story->hold != NR_HOLD_NONE && story->sent < frame->hi) {
        return story->hold == NR_HOLD_TAIL ? NR_RECORD_WAIT_TAIL : NR_RECORD_WAIT_REPORT;
    }
    if (!frame->started && frame->passed_by >= 0) {
        return NR_RECORD_WAIT_OVERTAKEN;
    }
    if (frame->silence != NR_SILENCE_UNASKED) {
        return of_silence[frame->silence];
    }
    if (frame->started) {
        bool awaits_block = story->sent < frame->hi && !frame->is_prepaid;
        return awaits_block ? NR_RECORD_WAIT_GRANT : NR_RECORD_WAIT_HARQ;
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
        int64_t behind = frame->passed_by >= 0 ? frame->passed_by : frame->ahead;
        tell(story, frame, current_wait(story, frame), ticks, (const uint64_t[]){behind});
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

/* Moves the frame at `place` forward to where its bytes lie. */
static void sort_in(struct nr_story *story, size_t place)
{
    struct nr_open_frame *frames = story->frames.items;
    struct nr_open_frame frame = frames[place];
    for (; place > 0 && frames[place - 1].lo > frame.lo; place--) {
        frames[place] = frames[place - 1];
        story->is_reordered = true;
    }
    frames[place] = frame;
}

/* Frames that came later are not ahead of it, wherever they lie: they overtake it. NULL if it has
 * none ahead, and then it keeps the name of the last that was. */
static const struct nr_open_frame *name_ahead(const struct nr_story *story,
                                              struct nr_open_frame *frame)
{
    for (const struct nr_open_frame *other = frame; other > story->frames.items;) {
        other--;
        if (other->number < frame->number) {
            frame->ahead = other->number;
            return other;
        }
    }
    return NULL;
}

/* It queues only if those ahead are being sent; while they wait for a first grant, so does it. */
static void look_ahead(const struct nr_story *story, struct nr_open_frame *frame)
{
    const struct nr_open_frame *other = name_ahead(story, frame);
    frame->queued = other != NULL && other->hi > story->sent && (other->started || other->queued);
}

void wly_nr_story_arrive(struct nr_story *story, uint64_t ticks, int64_t number, int64_t lo,
                         int64_t hi)
{
    story->is_reordered &= story->frames.count > 0;
    struct nr_open_frame *frame = WLY_APPEND(&story->frames);
    *frame = (struct nr_open_frame){
        .number = number, .lo = lo, .hi = hi, .ahead = -1, .passed_by = -1, .told_ticks = ticks};
    sort_in(story, story->frames.count - 1);
    while (frame->number != number) {
        frame--;
    }
    story->is_reordered |= frame > story->frames.items && frame[-1].number > number;
    look_ahead(story, frame);
}

void wly_nr_story_move(struct nr_story *story, int64_t number, int64_t lo, int64_t hi)
{
    struct nr_open_frame *frame = find(story, number);
    if (frame != NULL) {
        frame->lo = lo;
        frame->hi = hi;
    }
}

void wly_nr_story_reorder(struct nr_story *story)
{
    struct nr_open_frame *frames = story->frames.items;
    for (size_t i = 0; i < story->frames.count; i++) {
        sort_in(story, i);
    }
    /* One that has seen a block go by since it was last told of has been queueing in any case. */
    for (size_t i = 0; story->is_reordered && i < story->frames.count; i++) {
        if (!frames[i].started && story->after_block_ticks <= frames[i].told_ticks) {
            look_ahead(story, &frames[i]);
        }
    }
}

/* A frame is overtaken from the first block of a later one. With frames 0, 2 and 1 in that order,
 * and blocks of them at 4.5, 7 and 9.5 ms, frame 1 is queued from 4.5, and overtaken from 7. */
static void note_overtaking(struct nr_story *story, uint64_t ticks, size_t first_waiting,
                            int64_t latest_sent)
{
    for (size_t i = first_waiting; i < story->frames.count; i++) {
        struct nr_open_frame *frame = &story->frames.items[i];
        int64_t passed_by = latest_sent > frame->number ? latest_sent : -1;
        if (passed_by != frame->passed_by) {
            catch_up(story, frame, ticks);
            frame->passed_by = passed_by;
        }
    }
}

/* A frame queues from the first block of an earlier one that has no room for it. */
static void note_queueing(struct nr_story *story, uint64_t ticks, size_t first_waiting,
                          int64_t latest_sent)
{
    for (size_t i = first_waiting; latest_sent >= 0 && i < story->frames.count; i++) {
        struct nr_open_frame *frame = &story->frames.items[i];
        if (!frame->queued && latest_sent < frame->number) {
            catch_up(story, frame, ticks);
            frame->queued = true;
        }
    }
}

/* Whether a silent slot can matter to the frame at `place` or to a later one. In a queue that
 * keeps its order, all behind a frame that is queued are queued too. */
static bool is_near_front(const struct nr_story *story, size_t place)
{
    if (place >= story->frames.count) {
        return false;
    }
    const struct nr_open_frame *frame = &story->frames.items[place];
    return frame->started || !frame->queued || story->is_reordered;
}

static void end_silence_of(const struct nr_story *story, struct nr_open_frame *frame,
                           uint64_t ticks)
{
    if (frame->silence != NR_SILENCE_UNASKED) {
        catch_up(story, frame, ticks);
        frame->silence = NR_SILENCE_UNASKED;
    }
}

static void end_silence(struct nr_story *story, uint64_t ticks)
{
    for (size_t i = 0; story->has_silence && is_near_front(story, i); i++) {
        end_silence_of(story, &story->frames.items[i], ticks);
    }
    story->has_silence = false;
}

/* The time up to a lost slot goes to the block that would have been sent in it. Should a
 * retransmission be sent instead, it gets the time after it, so that each slot counts once:
 *
 *     slot    new         lost         resent      new
 *     cause      transmit     scheduler      retry
 */
static bool begin_silence_of(const struct nr_story *story, struct nr_open_frame *frame,
                             uint64_t ticks, enum nr_silence silence, bool has_failure)
{
    int wait = current_wait(story, frame);
    bool is_retry = silence == NR_SILENCE_LOST_RETRY || silence == NR_SILENCE_MAYBE_RETRY;
    bool is_held_up = frame->started && (is_retry || story->sent < frame->hi) &&
                      (wait == NR_RECORD_WAIT_GRANT || wait == NR_RECORD_WAIT_HARQ);
    if (frame->in_order || !(is_held_up || wait == NR_RECORD_WAIT_ACCESS)) {
        return false;
    }
    /* A wait for a buffer report would have begun with the last block, and a frame that a
     * retransmission passes has been queued since it was last told of. */
    bool covers_gap = frame->started ? silence == NR_SILENCE_UNEXPLAINED
                                     : silence >= NR_SILENCE_MAYBE_RETRY && has_failure;
    if (ticks > frame->told_ticks && !covers_gap) {
        wait = is_held_up && is_retry ? NR_RECORD_WAIT_HARQ : wait;
        tell(story, frame, wait, ticks, (const uint64_t[]){0});
        frame->is_prepaid |= wait == NR_RECORD_WAIT_GRANT;
    }
    frame->silence = silence;
    return true;
}

/* Once those ahead of a frame have been sent or purged, it no longer waits for them. Later frames
 * that lie before it do not count, unless one of them has overtaken it. */
static void end_queueing(const struct nr_story *story, uint64_t ticks)
{
    int64_t earliest = INT64_MAX; /* of the frames before it that have bytes to send */
    for (size_t i = 0; i < story->frames.count; i++) {
        struct nr_open_frame *frame = &story->frames.items[i];
        if (frame->hi <= story->sent) {
            continue;
        }
        bool is_clear = frame->passed_by >= 0 ? earliest == INT64_MAX : frame->number < earliest;
        if (is_clear && !frame->started &&
            (frame->queued || frame->passed_by >= 0 ||
             story->after_block_ticks > frame->told_ticks)) {
            catch_up(story, frame, ticks);
            frame->queued = false;
            frame->passed_by = -1;
        }
        if (!story->is_reordered) {
            return;
        }
        earliest = WLY_MIN(earliest, frame->number);
    }
}

bool wly_nr_story_silence(struct nr_story *story, uint64_t ticks, struct nr_silences silences)
{
    if (silences.unsent == NR_SILENCE_UNASKED && silences.sent == NR_SILENCE_UNASKED) {
        end_silence(story, ticks);
        return false;
    }
    if (story->after_block_ticks > ticks) {
        return false; /* it sent in an earlier mini-slot, so the slot is not lost */
    }
    end_queueing(story, ticks);
    bool is_unknown = false;
    for (size_t i = 0; is_near_front(story, i); i++) {
        struct nr_open_frame *frame = &story->frames.items[i];
        enum nr_silence silence = frame->hi > story->sent ? silences.unsent : silences.sent;
        if (frame->silence == silence) {
            continue;
        }
        end_silence_of(story, frame, ticks);
        if (silence != NR_SILENCE_UNASKED &&
            begin_silence_of(story, frame, ticks, silence, silences.has_failure)) {
            story->has_silence = true;
            is_unknown |= silence >= NR_SILENCE_MAYBE_RETRY;
        }
    }
    return is_unknown;
}

static void send_new(struct nr_story *story, uint64_t ticks, const struct nr_sent_block *block)
{
    const uint64_t values[] = {block->hi - block->lo, block->rbgs, block->mcs, block->limit};
    struct nr_open_frame *frames = story->frames.items;
    int64_t latest_sent = -1;
    size_t i = 0;
    for (; i < story->frames.count && frames[i].lo < block->hi; i++) {
        if (frames[i].hi <= block->lo || frames[i].in_order) {
            continue;
        }
        if (!frames[i].started) {
            catch_up(story, &frames[i], ticks);
            tell(story, &frames[i], NR_RECORD_FRAME_BYTES, ticks,
                 (const uint64_t[]){story->channel, frames[i].lo, frames[i].hi});
            frames[i].started = true;
        } else if (frames[i].is_prepaid) {
            catch_up(story, &frames[i], ticks);
            frames[i].is_prepaid = false;
        }
        tell(story, &frames[i], NR_RECORD_WAIT_BLOCK, ticks, values);
        latest_sent = WLY_MAX(latest_sent, frames[i].number);
    }
    note_queueing(story, ticks, i, latest_sent);
    if (story->is_reordered) {
        note_overtaking(story, ticks, i, latest_sent);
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
    end_silence(story, ticks);
    if (block->hi == block->lo) {
        return; /* an empty block belongs to no frame */
    }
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
        story->frames.items[i].silence = NR_SILENCE_UNASKED;
    }
    story->wait = wait;
}

void wly_nr_story_hold(struct nr_story *story, uint64_t ticks, enum nr_hold hold)
{
    for (size_t i = 0; hold != story->hold && i < story->frames.count; i++) {
        if (story->frames.items[i].hi > story->sent) {
            catch_up(story, &story->frames.items[i], ticks);
        }
    }
    story->hold = hold;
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
        /* With classes a frame can be purged from the middle, and those before it are still there.
         */
        for (size_t i = 0; story->is_reordered && i < later; i++) {
            if (frame[i].ahead == number) {
                name_ahead(story, &frame[i]);
            }
        }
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
    story->hold = NR_HOLD_NONE;
}
