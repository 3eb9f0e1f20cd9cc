/* Turns what happens on one link into the causes of its frames' delays.
 *
 * A cause record explains the time since the frame's previous one, so each is written when the wait
 * ends: a new block ends `access`, `queued` or `transmit`, and a retransmission ends `retry`. While
 * the UE cannot be scheduled at all, the reason for that takes the time instead. Times are ticks.
 */
#ifndef WHYLATE_NR_STORY_H
#define WHYLATE_NR_STORY_H

#include "nr_trace/vocabulary.h"

#include "base/memory.h"

struct nr_teller {
    void (*write)(void *context, int record, uint64_t ticks, uint64_t id, const uint64_t *values);
    void *context;
    uint64_t slot_ticks;
};

/* Why a link sent nothing in a data slot. */
enum nr_silence {
    NR_SILENCE_UNASKED,     /* the gNB had nothing that it could have served */
    NR_SILENCE_LOST_BLOCK,  /* other UEs had the RBGs that a new block could have used */
    NR_SILENCE_LOST_RETRY,  /* the same for a retransmission */
    NR_SILENCE_MAYBE_RETRY, /* saved tables do not say whether a retransmission was due */
    NR_SILENCE_UNEXPLAINED  /* nor whether a new block could have been sent */
};

/* What a silent slot was to frames with bytes yet to be sent, and to those without. */
struct nr_silences {
    enum nr_silence unsent, sent;
    bool has_failure; /* a block is yet to be resent; it matters only where they are not known */
};

struct nr_open_frame {
    int64_t number, lo, hi;
    int64_t ahead;     /* the frame before it in the queue, or -1 */
    int64_t passed_by; /* the later frame that is being sent before it, or -1 */
    uint64_t told_ticks;
    bool queued, started, in_order;
    bool is_prepaid;         /* the `transmit` before its next new block has been told */
    enum nr_silence silence; /* of the slots since `told_ticks` */
};

/* All zero, with `teller` and `channel`, is a link with an empty queue. */
struct nr_story {
    const struct nr_teller *teller;
    uint64_t channel;
    WLY_ARRAY(struct nr_open_frame) frames; /* by their bytes */
    int64_t sent;
    uint64_t after_block_ticks; /* one past the latest transmission */
    enum nr_wait wait;
    enum nr_hold hold;
    bool has_silence;  /* some frame's `silence` may be other than unasked */
    bool is_reordered; /* some frame may lie before one with a lower number */
};

struct nr_sent_block {
    int64_t lo, hi, rbgs, mcs, transmission;
    enum nr_limit limit;
    bool is_new;
};

/* Tells apart the byte streams of all links. `resets` is the env's run plus its episode. */
static inline uint64_t nr_channel(int64_t env, int64_t robot, int64_t direction, int64_t resets)
{
    return (uint64_t)resets << 37 | (uint64_t)env << 17 | (uint64_t)robot << 1 |
           (uint64_t)direction;
}

static inline uint64_t nr_channel_of(const struct whylate_nr_event *row)
{
    return nr_channel(row->env, row->robot, row->dir, row->run + row->episode);
}

/* Call it after writing the frame's arrival. */
void wly_nr_story_arrive(struct nr_story *story, uint64_t ticks, int64_t number, int64_t lo,
                         int64_t hi);

/* For frames that have not begun: give each its new bytes, and then settle their order. */
void wly_nr_story_move(struct nr_story *story, int64_t number, int64_t lo, int64_t hi);
void wly_nr_story_reorder(struct nr_story *story);

/* Call it before writing the block. A frame says which bytes it holds when the first are sent, as
 * until then they may move. */
void wly_nr_story_send(struct nr_story *story, uint64_t ticks, const struct nr_sent_block *block);

/* Call it for each data slot without a block. Returns whether it begins an `unknown` wait. */
bool wly_nr_story_silence(struct nr_story *story, uint64_t ticks, struct nr_silences silences);
void wly_nr_story_wait(struct nr_story *story, uint64_t ticks, enum nr_wait wait);
void wly_nr_story_hold(struct nr_story *story, uint64_t ticks, enum nr_hold hold);
void wly_nr_story_in_order(struct nr_story *story, uint64_t ticks, int64_t number);

/* Call it before writing the frame's end. */
void wly_nr_story_leave(struct nr_story *story, uint64_t ticks, int64_t number);

/* Drops the open frames, and starts on a new channel. */
void wly_nr_story_reset(struct nr_story *story, uint64_t ticks, uint64_t channel);

#endif
