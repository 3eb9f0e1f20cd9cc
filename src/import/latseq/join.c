/* Decides which waiting lines each line takes on.
 *
 * Lines are used up, so a repeated id multiplies nothing. Where ids leave a choice, lengths and
 * order make it; where those leave doubt, the join is marked.
 */
#include "import/latseq/edges.h"

#define SEARCH_LINES 64   /* how far from its turn a line is looked for by its length */
#define RFI_ENDS_INSIDE 1 /* LTE's framing bits: the unit ends, or begins, inside a packet */
#define RFI_BEGINS_INSIDE 2
#define COMPRESSED_BYTES 60       /* the most that header compression saves */
#define HARQ_ROUND_NS 1000000000U /* far longer than any, also by satellite */
#define RLC_HEADER_BYTES 6        /* at most, for a unit with one packet */

/* The lines that wait in a queue are waiting[head] to waiting[tail - 1]. */
struct queue_state {
    uint32_t head, tail;
    uint32_t last_taken, last_taker;
    /* Since the queue was last empty: its newest edge plus one, and whether its order failed. */
    uint32_t newest_edge;
    bool is_doubtful;
    bool keeps_length; /* its last taker had the length of the line taken */
    uint64_t last_taken_ns;
};

struct lane_state {
    uint32_t last_served; /* a queue */
    uint32_t newest_served;
    int64_t next_number; /* the sequence number after that queue's; 0 before the first */
    int64_t next_psn;    /* that reassembly should give; 0 before the first */
};

struct usage {
    uint32_t count, bytes; /* of the lines that took it on */
    bool tail_is_taken;    /* by a packet that ended in a later RLC unit */
};

struct joiner {
    struct wly_latseq_log *log;
    struct wly_latseq_queues queues;
    struct queue_state *states;
    uint32_t *waiting;
    struct lane_state *lanes;
    struct usage *usages;
    struct wly_map unit_by_rsn, block_by_process, retry_by_process;
    WLY_ARRAY(struct wly_latseq_edge) edges; /* in the order of their later lines */
};

static int64_t length_of(const struct joiner *joiner, uint32_t line)
{
    return wly_latseq_length(joiner->log, line);
}

static uint64_t time_of(const struct joiner *joiner, uint32_t line)
{
    return joiner->log->lines.items[line].time_ns;
}

static uint32_t bytes_of(const struct joiner *joiner, uint32_t line)
{
    return (uint32_t)WLY_MAX(length_of(joiner, line), 0);
}

static void add_edge(struct joiner *joiner, uint32_t before, uint32_t after, bool is_doubtful)
{
    *WLY_APPEND(&joiner->edges) = (struct wly_latseq_edge){before, after, 0, is_doubtful};
}

/* The sequence number that ties two lines, or -1. */
static int64_t shared_number(const struct joiner *joiner, uint32_t before, uint32_t after)
{
    const struct wly_latseq_shape *giver = wly_latseq_shape_of(joiner->log, before);
    const struct wly_latseq_shape *taker = wly_latseq_shape_of(joiner->log, after);
    int item = giver->psn >= 0 && taker->psn >= 0 ? taker->psn : giver->rsn >= 0 ? taker->rsn : -1;
    return wly_latseq_value(joiner->log, after, item);
}

/* Whether the number is the next in its bearer's count, which wraps at a power of two. */
static bool comes_next(const struct lane_state *lane, int64_t number)
{
    int64_t next = lane->next_number;
    return next > 0 && (number == next || (number == 0 && (next & (next - 1)) == 0));
}

static void take(struct joiner *joiner, uint32_t before, uint32_t after)
{
    bool is_doubtful = false;
    uint32_t number = joiner->queues.takers[after].queue;
    const struct wly_latseq_queue *queue = &joiner->queues.queues.items[number];
    struct lane_state *lane = &joiner->lanes[queue->lane];
    int64_t sequence_number = shared_number(joiner, before, after);
    if (number >= lane->newest_served) {
        lane->newest_served = number;
        lane->next_number = sequence_number % INT64_MAX + 1;
    } else if (comes_next(lane, sequence_number)) {
        return; /* its own earlier line is lost, and this one has the same number a wrap before */
    } else {
        /* It is sent again or overtaken, unless several lines are lost. */
        is_doubtful = sequence_number >= 0;
    }
    if (queue->by_frame && !queue->by_packet &&
        time_of(joiner, after) - time_of(joiner, before) > WLY_LATSEQ_HALF_WRAP_NS) {
        if (lane->last_served > number) {
            return; /* later frames have passed it: this is the same number, a wrap later */
        }
        is_doubtful = true;
    }
    /* Before reassembly, nothing grows on the way up. */
    is_doubtful |= queue->by_frame && !queue->by_packet && !queue->reassembles &&
                   wly_latseq_shape_of(joiner->log, after)->kind == 'U' &&
                   bytes_of(joiner, before) && bytes_of(joiner, after) > bytes_of(joiner, before);
    add_edge(joiner, before, after, is_doubtful);
    joiner->log->lines.items[before].taken_from = number;
    joiner->usages[before].count++;
    joiner->usages[before].bytes += bytes_of(joiner, after);
    lane->last_served = number;
    joiner->states[number].last_taken = before;
    joiner->states[number].last_taker = after;
    joiner->states[number].last_taken_ns = time_of(joiner, after);
}

/* Whether a line that has been taken can give a further segment, or a further packet. */
static bool has_more(const struct joiner *joiner, uint32_t before, uint32_t after,
                     const struct wly_latseq_queue *queue)
{
    const struct usage *usage = &joiner->usages[before];
    const struct wly_latseq_shape *giver = wly_latseq_shape_of(joiner->log, before);
    if (giver->kind == 'D' && giver->psn < 0 && giver->rsn < 0 &&
        wly_latseq_shape_of(joiner->log, after)->psn >= 0) {
        return false; /* a packet gets one number */
    }
    if (giver->sn >= 0 && wly_latseq_shape_of(joiner->log, after)->sn >= 0 &&
        wly_latseq_shape_of(joiner->log, after)->so < 0) {
        return false; /* in NR, one number is one packet */
    }
    if (giver->kind == 'D') {
        return !queue->by_frame || usage->bytes < bytes_of(joiner, before);
    }
    bool went_whole = usage->count == 1 && usage->bytes && usage->bytes == bytes_of(joiner, before);
    return queue->reassembles || !went_whole;
}

/* Signalling counts its own numbers, on a logical channel of its own. */
static bool is_on_other_channel(const struct wly_latseq_log *log, uint32_t a, uint32_t b)
{
    return wly_latseq_shape_of(log, a)->psn >= 0 &&
           log->lines.items[a].shape == log->lines.items[b].shape &&
           wly_latseq_value(log, a, wly_latseq_shape_of(log, a)->lcid) !=
               wly_latseq_value(log, b, wly_latseq_shape_of(log, b)->lcid);
}

/* With nothing waiting, the line comes from the last one taken, unless its ids have wrapped. */
static void take_again(struct joiner *joiner, uint32_t line, uint32_t number)
{
    const struct wly_latseq_queue *queue = &joiner->queues.queues.items[number];
    const struct queue_state *state = &joiner->states[number];
    bool is_fresh = time_of(joiner, line) - state->last_taken_ns <= WLY_LATSEQ_HALF_WRAP_NS;
    bool is_latest = joiner->lanes[queue->lane].last_served == number;
    /* RLC delivers in order, but may send an old unit again. */
    bool is_same_use = queue->reassembles ? is_latest : is_fresh || (is_latest && !queue->by_frame);
    if (state->last_taken != WLY_LATSEQ_NONE && is_same_use &&
        !is_on_other_channel(joiner->log, state->last_taker, line) &&
        has_more(joiner, state->last_taken, line, queue)) {
        take(joiner, state->last_taken, line);
    }
}

static bool has_same_length(const struct joiner *joiner, uint32_t place, uint32_t line)
{
    return length_of(joiner, line) >= 0 &&
           length_of(joiner, joiner->waiting[place]) == length_of(joiner, line);
}

/* The place of the line of the same length that is nearest to its turn; else `turn` itself. */
static uint32_t find_by_length(const struct joiner *joiner, uint32_t line,
                               const struct queue_state *state, uint32_t turn)
{
    for (uint32_t place = turn; place < state->tail && place < turn + SEARCH_LINES; place++) {
        if (has_same_length(joiner, place, line)) {
            return place;
        }
    }
    for (uint32_t place = turn; place-- > state->head;) {
        if (has_same_length(joiner, place, line)) {
            return place;
        }
    }
    return turn;
}

/* Whether ids, order and length fail to agree on the line at `place`. */
static bool is_contested(const struct joiner *joiner, uint32_t line,
                         const struct queue_state *state, uint32_t place, uint32_t turn)
{
    bool is_same = has_same_length(joiner, place, line);
    for (uint32_t rival = state->head; rival < turn; rival++) {
        if (rival != place && !joiner->usages[joiner->waiting[rival]].count &&
            (!is_same || has_same_length(joiner, rival, line))) {
            return true;
        }
    }
    return place > turn || (state->keeps_length && !is_same);
}

/* One missing line shifts every join by order, back to when the queue was last empty. */
static void doubt_order(struct joiner *joiner, struct queue_state *state)
{
    while (state->newest_edge) {
        struct wly_latseq_edge *edge = &joiner->edges.items[state->newest_edge - 1];
        edge->is_doubtful = true;
        state->newest_edge = edge->earlier;
    }
    state->is_doubtful = true;
}

/* First in, first out, after passing over the oldest lines if more wait than will be taken. */
static void take_one(struct joiner *joiner, uint32_t line, struct queue_state *state,
                     uint32_t surplus)
{
    struct wly_latseq_taker taker = joiner->queues.takers[line];
    uint32_t *waiting = joiner->waiting;
    uint32_t count = state->tail - state->head;
    uint32_t turn = state->head + surplus;
    state->head = surplus > SEARCH_LINES ? turn - SEARCH_LINES : state->head;
    uint32_t place = find_by_length(joiner, line, state, turn);
    size_t edge_count = joiner->edges.count;
    take(joiner, waiting[place], line);
    if (joiner->edges.count > edge_count) {
        joiner->edges.items[edge_count].earlier = state->newest_edge;
        state->newest_edge = (uint32_t)joiner->edges.count;
    }
    if (state->is_doubtful || is_contested(joiner, line, state, place, turn)) {
        doubt_order(joiner, state);
    }
    joiner->log->lines.items[line].is_joined_by_order = !surplus && count > 1;
    state->keeps_length =
        joiner->queues.queues.items[taker.queue].by_packet && has_same_length(joiner, place, line);

    /* Lines that it overtook may still be taken, if enough takers are to come. */
    state->head = WLY_MIN(turn, place);
    memmove(&waiting[state->head + 1], &waiting[state->head],
            (place - state->head) * sizeof *waiting);
    if (++state->head == state->tail) {
        state->is_doubtful = false;
        state->newest_edge = 0;
    }
}

/* The line of the RLC unit before `unit`, if the rest of a packet may still wait in it. */
static uint32_t previous_unit(const struct joiner *joiner, uint32_t unit, uint32_t lane)
{
    /* Sequence numbers have 5, 6, 10, 12, 16 or 18 bits, and the log does not say which. */
    static const uint64_t highest[] = {262143, 65535, 4095, 1023, 63, 31};
    uint64_t rsn =
        (uint64_t)wly_latseq_value(joiner->log, unit, wly_latseq_shape_of(joiner->log, unit)->rsn);
    uint64_t found = wly_map_get(&joiner->unit_by_rsn, rsn - 1, lane);
    for (size_t i = 0; !rsn && !found && i < WLY_COUNT_OF(highest); i++) {
        found = wly_map_get(&joiner->unit_by_rsn, highest[i], lane);
    }
    return found && !joiner->usages[found - 1].tail_is_taken ? (uint32_t)found - 1
                                                             : WLY_LATSEQ_NONE;
}

static int64_t psn_of(const struct joiner *joiner, uint32_t line)
{
    return wly_latseq_value(joiner->log, line, wly_latseq_shape_of(joiner->log, line)->psn);
}

static int64_t framing_of(const struct joiner *joiner, uint32_t unit)
{
    return wly_latseq_value(joiner->log, unit, wly_latseq_shape_of(joiner->log, unit)->rfi);
}

/* Without framing bits, this is told by the bytes that no packet has accounted for. */
static bool ends_inside_packet(const struct joiner *joiner, uint32_t unit)
{
    const struct usage *usage = &joiner->usages[unit];
    return framing_of(joiner, unit) >= 0
               ? framing_of(joiner, unit) & RFI_ENDS_INSIDE
               : !usage->count || bytes_of(joiner, unit) >
                                      (uint64_t)usage->bytes + RLC_HEADER_BYTES + 2 * usage->count;
}

/* The line of a reassembled packet names only its last unit, which holds `bytes`. */
static void take_earlier_units(struct joiner *joiner, uint32_t line, uint32_t unit, uint32_t lane,
                               uint64_t bytes)
{
    uint64_t needed = bytes_of(joiner, line);
    /* After a gap in the packets' numbers, the earlier units may be a missing packet's. */
    int64_t psn = psn_of(joiner, line);
    bool follows_gap = psn && joiner->lanes[lane].next_psn && psn != joiner->lanes[lane].next_psn;
    for (bool is_last_unit = true;; is_last_unit = false) {
        int64_t framing = framing_of(joiner, unit);
        bool is_certain = framing >= 0 ? framing & RFI_BEGINS_INSIDE : bytes < needed;
        bool is_possible = framing < 0 && is_last_unit && bytes > needed + RLC_HEADER_BYTES;
        if (!is_certain && !is_possible) {
            return;
        }
        unit = previous_unit(joiner, unit, lane);
        if (unit == WLY_LATSEQ_NONE || !ends_inside_packet(joiner, unit)) {
            joiner->log->lines.items[line].is_doubtful |= is_certain;
            return;
        }
        add_edge(joiner, unit, line, !is_certain || follows_gap);
        joiner->usages[unit].tail_is_taken = true;
        if (!joiner->usages[unit].count) {
            joiner->log->lines.items[unit].taken_from = joiner->queues.takers[line].queue;
        }
        if (joiner->usages[unit].count) {
            return; /* a packet ended in it, so this one began there */
        }
        bytes += bytes_of(joiner, unit);
    }
}

static void reassemble(struct joiner *joiner, uint32_t line, struct queue_state *state,
                       uint32_t lane)
{
    uint32_t first = joiner->waiting[state->head];
    if (joiner->usages[first].tail_is_taken) {
        return; /* a later unit has finished it, so this is its number's next use */
    }
    uint64_t bytes = 0;
    while (state->head < state->tail) {
        uint32_t unit = joiner->waiting[state->head++];
        take(joiner, unit, line);
        bytes += bytes_of(joiner, unit);
    }
    take_earlier_units(joiner, line, first, lane, bytes);
}

/* NR's segments have their packet's `sn`, and their offset as `so`. The newest that cover the
 * packet are taken: older ones are copies that came after an earlier use of the number was done. */
static void gather_segments(struct joiner *joiner, uint32_t line, struct queue_state *state)
{
    uint64_t bytes = 0;
    uint32_t first = state->tail;
    bool has_beginning = false;
    for (; first > state->head && !(has_beginning && bytes >= bytes_of(joiner, line)); first--) {
        uint32_t segment = joiner->waiting[first - 1];
        has_beginning |= wly_latseq_value(joiner->log, segment,
                                          wly_latseq_shape_of(joiner->log, segment)->so) <= 0;
        bytes += bytes_of(joiner, segment);
    }
    for (; first < state->tail; first++) {
        take(joiner, joiner->waiting[first], line);
    }
    state->head = state->tail;
    joiner->log->lines.items[line].is_doubtful |=
        !has_beginning || (bytes && bytes < bytes_of(joiner, line));
}

static void concatenate(struct joiner *joiner, uint32_t line, struct queue_state *state,
                        uint32_t count)
{
    size_t first_edge = joiner->edges.count;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        bytes += bytes_of(joiner, joiner->waiting[state->head]);
        take(joiner, joiner->waiting[state->head++], line);
    }
    /* Units that a block has no room for were in an earlier one of the frame, whose line is lost.
     */
    bool by_frame = joiner->queues.queues.items[joiner->queues.takers[line].queue].by_frame;
    bool overflows = by_frame && bytes_of(joiner, line) && bytes > bytes_of(joiner, line);
    for (size_t i = first_edge; overflows && i < joiner->edges.count; i++) {
        joiner->edges.items[i].is_doubtful = true;
    }
}

static void take_from_queue(struct joiner *joiner, uint32_t line)
{
    struct wly_latseq_taker taker = joiner->queues.takers[line];
    const struct wly_latseq_queue *queue = &joiner->queues.queues.items[taker.queue];
    struct queue_state *state = &joiner->states[taker.queue];
    uint32_t count = state->tail - state->head;
    uint32_t surplus = count > taker.demand ? count - taker.demand : 0;
    bool continues = wly_latseq_continues(joiner->log, line) &&
                     state->last_taken != WLY_LATSEQ_NONE &&
                     length_of(joiner, state->last_taken) == length_of(joiner, line);
    if (!count || continues) {
        take_again(joiner, line, taker.queue);
    } else if (queue->reassembles) {
        reassemble(joiner, line, state, queue->lane);
    } else if (queue->gathers) {
        gather_segments(joiner, line, state);
    } else if (surplus && !queue->by_packet &&
               wly_latseq_shape_of(joiner->log, line)->kind == 'D') {
        concatenate(joiner, line, state, surplus + 1);
    } else {
        take_one(joiner, line, state, surplus);
    }
    if (queue->reassembles) {
        joiner->lanes[queue->lane].next_psn = psn_of(joiner, line) % INT64_MAX + 1;
    }
}

static void accept_offer(struct joiner *joiner, struct wly_latseq_offer offer)
{
    const struct wly_latseq_queue *queue = &joiner->queues.queues.items[offer.queue];
    joiner->waiting[joiner->states[offer.queue].tail++] = offer.line;
    if (queue->reassembles) {
        int rsn = wly_latseq_shape_of(joiner->log, offer.line)->rsn;
        wly_map_put(&joiner->unit_by_rsn, (uint64_t)wly_latseq_value(joiner->log, offer.line, rsn),
                    queue->lane, offer.line + 1);
    }
}

/* A transport block that comes in a later HARQ round follows its process's round before, if a line
 * has led from that back to the in point. Without one, the log does not show that the earlier round
 * carried the block: a phone that misses a grant sends new data on the next. */
static void follow_harq(struct joiner *joiner, uint32_t line)
{
    const struct wly_latseq_log *log = joiner->log;
    const struct wly_latseq_shape *shape = wly_latseq_shape_of(log, line);
    if (shape->kind != 'U' || shape->hqpid < 0 || shape->hqround < 0) {
        return;
    }
    uint64_t process = (uint64_t)wly_latseq_value(log, line, shape->hqpid);
    uint64_t user = (uint64_t)wly_latseq_value(log, line, shape->rnti);
    int64_t round = wly_latseq_value(log, line, shape->hqround);
    if (!shape->is_in) {
        if (shape->leads_back) {
            wly_map_put(&joiner->retry_by_process, process, user, line + 1);
        }
        return;
    }
    uint32_t before = (uint32_t)wly_map_get(&joiner->block_by_process, process, user) - 1;
    wly_map_put(&joiner->block_by_process, process, user, line + 1);
    if (round <= 0) {
        return;
    }
    if (before != WLY_LATSEQ_NONE &&
        time_of(joiner, line) - time_of(joiner, before) < HARQ_ROUND_NS &&
        wly_latseq_value(log, before, wly_latseq_shape_of(log, before)->hqround) == round - 1) {
        if (log->follows_process ||
            wly_map_get(&joiner->retry_by_process, process, user) > before) {
            add_edge(joiner, before, line, false);
        }
    } else {
        joiner->log->lines.items[line].is_doubtful = true; /* its first round left no line */
    }
}

static void find_edges(struct joiner *joiner)
{
    const struct wly_latseq_queues *queues = &joiner->queues;
    uint32_t start = 0;
    for (size_t i = 0; i < queues->queues.count; i++) {
        joiner->states[i] =
            (struct queue_state){.head = start, .tail = start, .last_taken = WLY_LATSEQ_NONE};
        start += queues->queues.items[i].size;
    }
    size_t offer = 0;
    for (uint32_t line = 0; line < joiner->log->lines.count; line++) {
        if (queues->takers[line].queue != WLY_LATSEQ_NONE) {
            take_from_queue(joiner, line);
        }
        follow_harq(joiner, line);
        for (; offer < queues->offers.count && queues->offers.items[offer].line == line; offer++) {
            accept_offer(joiner, queues->offers.items[offer]);
        }
    }
}

/* On the way down, what carries a line on is not shorter than it, but for header compression.
 * A line with an offset is an exception: its length is the whole packet's. */
static void doubt_missing_bytes(const struct joiner *joiner)
{
    for (uint32_t line = 0; line < joiner->log->lines.count; line++) {
        const struct wly_latseq_shape *shape = wly_latseq_shape_of(joiner->log, line);
        const struct usage *usage = &joiner->usages[line];
        if (shape->kind == 'D' && shape->rso < 0 && usage->bytes &&
            (uint64_t)usage->bytes + COMPRESSED_BYTES < bytes_of(joiner, line)) {
            joiner->log->lines.items[line].is_doubtful = true;
        }
    }
}

static void find_open(struct joiner *joiner)
{
    struct wly_latseq_queues *queues = &joiner->queues;
    for (uint32_t i = 0; i < queues->queues.count; i++) {
        struct wly_latseq_queue *queue = &queues->queues.items[i];
        uint32_t last_served = joiner->lanes[queue->lane].last_served;
        queue->is_latest |= last_served == i;
        queue->is_closed |= queue->by_frame && !queue->by_packet && last_served > i;
    }
    wly_latseq_find_open(joiner->log, queues, joiner->edges.items, joiner->edges.count);
}

int wly_latseq_join(struct wly_latseq_log *log, struct whylate_error *error)
{
    struct joiner joiner = {.log = log};
    int status = wly_latseq_queues_build(&joiner.queues, log, error);
    if (status == 0) {
        joiner.states = wly_allocate(joiner.queues.queues.count, sizeof *joiner.states);
        joiner.waiting = wly_allocate(joiner.queues.offers.count, sizeof *joiner.waiting);
        joiner.lanes = wly_allocate(joiner.queues.lane_count, sizeof *joiner.lanes);
        joiner.usages = wly_allocate(log->lines.count, sizeof *joiner.usages);
        find_edges(&joiner);
        doubt_missing_bytes(&joiner);
        wly_latseq_doubt_short_packets(log, joiner.edges.items, joiner.edges.count);
        wly_latseq_find_ways(log, joiner.edges.items, joiner.edges.count);
        if (!log->is_at_end) {
            find_open(&joiner);
        }
    }
    wly_latseq_queues_free(&joiner.queues);
    wly_map_free(&joiner.unit_by_rsn);
    wly_map_free(&joiner.block_by_process);
    wly_map_free(&joiner.retry_by_process);
    free(joiner.states);
    free(joiner.waiting);
    free(joiner.lanes);
    free(joiner.usages);
    free(joiner.edges.items);
    return status;
}
